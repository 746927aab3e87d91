"""Reads the candidates of a retrieval run with their queries and texts, and writes TREC runs."""

import io
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_labels, format_value, normalize_name
from duelrank.storage.files import source
from duelrank.storage.files.formats.table import Table, parse_table

_NAMES_BY_ROLE = {
    "query_id": ("query_id", "qid", "topic_id", "topic", "question_id"),
    "query": ("query", "query_text", "question"),
    "document_id": ("document_id", "doc_id", "docid", "docno", "passage_id", "pid", "corpus_id"),
    "text": ("text", "document", "passage", "contents", "content", "body", "doc"),
    "title": ("title",),
    "score": ("score", "initial_score", "bm25"),
    "rank": ("rank",),
    "id": ("id",),
}
_KEYS_BY_ROLE = {role: [*map(normalize_name, names)] for role, names in _NAMES_BY_ROLE.items()}
_KNOWN_KEYS = frozenset(key for keys in _KEYS_BY_ROLE.values() for key in keys)
_TREC_LINE = re.compile(r"(\S+)\s+(?:Q0|q0|0)\s+(\S+)\s+(\d+)\s+(\S+)\s+\S+")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_BINARY_SIGNATURES = (source.PARQUET_SIGNATURE, *source.WORKBOOK_SIGNATURES)


@attrs.frozen
class Candidates:
    """One query's documents in the retriever's order, with its `scores`.

    Only the first of them, which are to be reranked, have `texts`.
    """

    query_id: str
    query: str
    document_ids: list[str]
    scores: list[float]
    texts: list[str]


class _Hit(NamedTuple):
    query_id: str
    document_id: str
    score: float
    rank: float
    query: str | None = None
    text: str | None = None


def read_candidates(
    location: str, queries_location: str | None, documents_location: str | None, depth: int
) -> list[Candidates]:
    """Return each query's candidates, in the order in which the queries first appear.

    Args:
        location: A TREC run, or a table with a row for each query and document.
        queries_location: The queries' ids and texts, unless the table has them.
        documents_location: The documents' ids and texts, unless the table has them.
        depth: The number of each query's best candidates that need a text.
    """
    source_name, hits_by_query = source.get_source_name(location), dict[str, dict[str, _Hit]]()
    for hit in _parse_hits(source_name, source.read_bytes(location)):
        if hits_by_query.setdefault(hit.query_id, {}).setdefault(hit.document_id, hit) != hit:
            raise InputError(
                f"{source_name} lists the document {format_value(hit.document_id)} twice for the "
                f"query {format_value(hit.query_id)}, with different values."
            )
    if not hits_by_query:
        raise InputError(f"{source_name} has no candidates.")
    groups = [_sort_hits(list(hits.values())) for hits in hits_by_query.values()]
    missing_queries = {hits[0].query_id: None for hits in groups if not _find_query(hits)}
    missing_texts = {
        hit.document_id: None for hits in groups for hit in hits[:depth] if not hit.text
    }
    queries = _read_texts(queries_location, "query", missing_queries, source_name)
    texts = _read_texts(documents_location, "document", missing_texts, source_name)
    return [
        Candidates(
            hits[0].query_id,
            _find_query(hits) or queries[hits[0].query_id],
            [hit.document_id for hit in hits],
            _list_scores(hits),
            [hit.text or texts[hit.document_id] for hit in hits[:depth]],
        )
        for hits in groups
    ]


def format_trec_lines(query_id: str, document_ids: Sequence[str], tag: str) -> Iterator[str]:
    """Yield the lines of a run called `tag`, for `document_ids` in order under `query_id`.

    Evaluation tools sort by the score and ignore the rank, so the scores count down.
    """
    for index, document_id in enumerate(document_ids):
        yield f"{query_id} Q0 {document_id} {index + 1} {len(document_ids) - index} {tag}"


def find_invalid_trec_id(queries: Sequence[Candidates]) -> str | None:
    """Return an id in `queries` that cannot be a field of a TREC run, if there is one."""
    ids = (id_ for query in queries for id_ in (query.query_id, *query.document_ids))
    return next((id_ for id_ in ids if id_.split() != [id_] or not id_.isprintable()), None)


def _sort_hits(hits: list[_Hit]) -> list[_Hit]:
    """Order `hits` by their ranks, or else by falling score, or else as they are."""
    if not any(math.isnan(hit.rank) for hit in hits) and len({hit.rank for hit in hits}) > 1:
        return sorted(hits, key=lambda hit: hit.rank)
    return sorted(hits, key=lambda hit: math.inf if math.isnan(hit.score) else -hit.score)


def _list_scores(hits: list[_Hit]) -> list[float]:
    """Return the scores of the sorted `hits` or, if those do not fall, their negated indices."""
    known = [hit.score for hit in hits if not math.isnan(hit.score)]
    if known and known[0] > known[-1]:
        return [hit.score for hit in hits]
    return [-float(index) for index in range(len(hits))]


def _find_query(hits: list[_Hit]) -> str | None:
    queries = {hit.query: None for hit in hits if hit.query}
    if len(queries) > 1:
        raise InputError(
            f"The query {format_value(hits[0].query_id)} has several texts: "
            f"{format_labels(list(queries))}."
        )
    return next(iter(queries), None)


def _iterate_lines(source_name: str, data: bytes) -> Iterator[tuple[int, str]]:
    """Yield each line of `data` that is not blank, with its number. A table's bytes have none."""
    if not data.startswith(_BINARY_SIGNATURES):
        for number, line in enumerate(io.BytesIO(source.normalize_utf8(source_name, data)), 1):
            if not line.isspace():
                yield number, line.decode().rstrip("\n")


def _parse_hits(source_name: str, data: bytes) -> Iterator[_Hit]:
    _, first_line = next(_iterate_lines(source_name, data), (0, ""))
    if not _TREC_LINE.fullmatch(first_line.strip()):
        yield from _parse_table_hits(_parse_table(source_name, data))
        return
    for number, line in _iterate_lines(source_name, data):
        try:
            match = _TREC_LINE.fullmatch(source.normalize_text(line))
            if match is None or not math.isfinite(score := float(match[4])):
                raise ValueError(line)
        except ValueError:
            raise InputError(
                f"{source_name}, line {number:,} is {format_value(line)}, not a line of a TREC "
                "run: QUERY_ID Q0 DOCUMENT_ID RANK SCORE TAG."
            ) from None
        yield _Hit(match[1], match[2], score, int(match[3]))


def _parse_table(source_name: str, data: bytes) -> Table:
    def is_header(row: Sequence[str], _: Sequence[str]) -> bool:
        return sum(normalize_name(cell) in _KNOWN_KEYS for cell in row) >= 2

    table = parse_table(source_name, data, is_header, for_items=True)
    return (
        table.drop_blank_and_header_rows(table.frame.columns[0])[0]
        if table.frame.columns
        else table
    )


def _find_column(table: Table, *roles: str) -> str | None:
    names = {normalize_name(name): name for name in reversed(table.frame.columns)}
    for key in (key for role in roles for key in _KEYS_BY_ROLE[role] if key in names):
        table.check_unique_name(names[key])
        return names[key]
    return None


def _list_texts(table: Table, *roles: str) -> list[str | None]:
    """Return the first column with one of `roles`, with None for each cell that is empty."""
    if (name := _find_column(table, *roles)) is None:
        return [None] * len(table)
    return table.get_column(name).to_texts().tolist()  # type: ignore[no-any-return]


def _list_documents(table: Table) -> list[str | None]:
    parts = zip(_list_texts(table, "title"), _list_texts(table, "text"), strict=True)
    return ["\n".join(filter(None, pair)) or None for pair in parts]


def _list_ids(table: Table, *roles: str) -> list[str]:
    """Return the first column with one of `roles`. A text is its own id, if no column has one."""
    if (name := _find_column(table, *roles)) is None:
        raise InputError(
            f"{table.source_name} needs a column named {roles[0]} or {roles[-1]}, but has "
            f"{format_labels(table.frame.columns)}."
        )
    table.get_column(name).check_not_empty()
    return list(table.get_column(name).to_texts())


def _parse_table_hits(table: Table) -> Iterator[_Hit]:
    scores, ranks = (
        [math.nan] * len(table) if name is None else table.get_column(name).parse_numbers().tolist()
        for name in (_find_column(table, "score"), _find_column(table, "rank"))
    )
    # One NaN object, so that equal rows compare equal.
    scores, ranks = ([math.nan if math.isnan(x) else x for x in xs] for xs in (scores, ranks))
    ids = _list_ids(table, "query_id", "query"), _list_ids(table, "document_id", "id", "text")
    texts = _list_texts(table, "query"), _list_documents(table)
    return map(_Hit, *ids, scores, ranks, *texts, strict=True)


def _read_texts(
    location: str | None, kind: str, ids: Collection[str], candidates_name: str
) -> Mapping[str, str]:
    """Return the texts of `ids`, each a query or a document by `kind`, from the file `location`."""
    if not ids:
        return {}
    if location is None:
        option = "--queries" if kind == "query" else "--documents"
        raise InputError(
            f"{candidates_name} has no text for the {kind} {format_labels(list(ids))}. Give "
            f"{option} FILE, with an id and a text in each row."
        )
    source_name, texts = source.get_source_name(location), dict[str, str]()
    for id_, text in _parse_texts(source_name, source.read_bytes(location), kind):
        if (
            id_ in ids
            and text
            and texts.setdefault(id_, text := source.normalize_text(text)) != text
        ):
            raise InputError(f"{source_name} has several texts for the id {format_value(id_)}.")
    if missing := [id_ for id_ in ids if not texts.get(id_)]:
        raise InputError(f"{source_name} has no text for the {kind} {format_labels(missing)}.")
    return texts


def _parse_texts(source_name: str, data: bytes, kind: str) -> Iterator[tuple[str, str | None]]:
    _, first_line = next(_iterate_lines(source_name, data), (0, ""))
    first_cell, tab, _ = first_line.partition("\t")
    if tab and normalize_name(first_cell) not in _KNOWN_KEYS and first_cell.strip()[:1] not in "{[":
        # As in MS MARCO's files, which have no header, and quotes that are part of the text.
        yield from _split_tabbed_lines(line for _, line in _iterate_lines(source_name, data))
        return
    table = _parse_table(source_name, data)
    texts = (
        _list_texts(table, "query", "text", "title") if kind == "query" else _list_documents(table)
    )
    yield from zip(_list_ids(table, f"{kind}_id", "id"), texts, strict=True)


def _split_tabbed_lines(lines: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Yield the id and the text of each of `lines`. A quoted text may span several."""
    id_, _, text = next(lines).partition("\t")
    for line in lines:
        if "\t" not in line and text.startswith('"') and not _QUOTED_CELL.fullmatch(text.rstrip()):
            text += f"\n{line}"
            continue
        yield _unquote_cell(id_.strip()), _unquote_cell(text.rstrip())
        id_, _, text = line.partition("\t")
    yield _unquote_cell(id_.strip()), _unquote_cell(text.rstrip())


def _unquote_cell(cell: str) -> str:
    match = cell.startswith('"') and _QUOTED_CELL.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell
