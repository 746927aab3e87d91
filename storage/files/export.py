"""Writes logs and tables so that a spreadsheet runs no formula and the reader loses nothing."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np
lazy import polars as pl

from duelrank.core.answers import ANSWER_DETAILS, NUMBER_DETAILS, TEXT_DETAILS, Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.order import NO_RANK
from duelrank.core.outcomes import Outcome
from duelrank.core.responses import LENGTH, Responses
from duelrank.core.utils.arrays import IntArray
from duelrank.core.utils.text import escape_unprintable
from duelrank.storage.files.source import normalize_text

# These columns identify a file as an export, whose escapes are removed when it is read.
EXPORT_COLUMNS = ("left_item", "right_item", "outcome")
STUDY_COLUMN = "browser_study"  # marks a study, so that its export is ranked as its page is
# A log with lists has these too, as JSON: the labels in the order shown, and `Answers.ranks`.
EXPORT_LIST_COLUMNS = ("shown", "ranks")

# Text that already has the apostrophe gets another, so that removing one is always correct.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def serialize_log(log: Comparisons, times: IntArray | None, file_format: str) -> bytes:
    """Return the content of an export file.

    Args:
        log: The answers to write, including those that are skipped or undone.
        times: Each answer's time in microseconds since 1970, if known.
        file_format: csv, tsv, json, jsonl or parquet.
    """
    return _serialize_frame(_build_frame(log, times, file_format), file_format)


def serialize_query_logs(
    logs: Mapping[str, tuple[Comparisons, IntArray | None]], file_format: str
) -> bytes:
    """As `serialize_log`, for the log and times of each query id in `logs`, in one file."""
    frames = (
        _build_frame(log, times, file_format).with_columns(
            query_id=pl.lit(_escape_formula(query_id, file_format))
        )
        for query_id, (log, times) in logs.items()
    )
    return _serialize_frame(pl.concat(frames, how="diagonal_relaxed"), file_format)


def _serialize_frame(frame: pl.DataFrame, file_format: str) -> bytes:
    buffer = io.BytesIO()
    if file_format == "parquet":
        frame.write_parquet(buffer)
    elif file_format == "json":
        frame.write_json(buffer)
    elif file_format == "jsonl":
        frame.write_ndjson(buffer)
    else:
        frame.write_csv(buffer, separator="\t" if file_format == "tsv" else ",")
    return buffer.getvalue()


def _build_frame(log: Comparisons, times: IntArray | None, file_format: str) -> pl.DataFrame:
    def build_text_column(texts: Iterable[str | None]) -> pl.Series:
        escaped = [text and _escape_formula(text, file_format) for text in texts]
        return pl.Series(escaped, dtype=pl.String)

    answers, labels = log.answers, build_text_column(map(_escape_label, log.items.labels))
    outcomes = pl.Series([str(outcome) for outcome in Outcome]).gather(answers.outcome)
    required = (labels.gather(answers.left), labels.gather(answers.right), outcomes)
    columns = dict(zip(EXPORT_COLUMNS, required, strict=True))
    if answers.has_lists:
        columns |= _build_list_columns(log, columns)
    if not log.sided:
        columns["neutral"] = pl.Series(np.ones(len(log), bool))
    if log.undone:
        columns["undone"] = pl.Series(np.isin(np.arange(len(log)), list(log.undone)))
    for name in NUMBER_DETAILS:
        if name in answers.details:
            numbers = pl.Series(answers.details[name], nan_to_null=True)
            columns[name] = (
                numbers if ANSWER_DETAILS[name].type is float else numbers.cast(pl.Int64)
            )
    if times is not None:
        timestamps = pl.Series(times).cast(pl.Datetime("us"))
        columns["answered_at"] = timestamps.dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
    for name in TEXT_DETAILS:
        if name in answers.details:
            columns[name] = build_text_column(answers.details[name].tolist())
    if (responses := log.responses) is not None and (ids := answers.context_ids) is not None:
        contexts = build_text_column(map(_escape_label, responses.contexts.labels)).gather(ids)
        columns |= {"context": contexts, "group": contexts}  # as the leaderboard is ranked
        if responses.categories is not None:
            columns["category"] = build_text_column(responses.categories.tolist()).gather(ids)
        columns |= _build_covariate_columns(responses, answers)
    frame = pl.DataFrame(columns)
    return frame.with_columns(pl.lit(True).alias(STUDY_COLUMN)) if log.is_study else frame


def _build_list_columns(log: Comparisons, pairs: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Return the `EXPORT_LIST_COLUMNS`, and the columns `pairs` without what a list has none of."""
    answers, labels = log.answers, log.items.labels
    id_lists, rank_lists = answers.list_item_ids(), answers.get_rank_matrix().tolist()
    shown = [json.dumps([labels[id_] for id_ in ids], ensure_ascii=False) for ids in id_lists]
    ranks = [
        json.dumps([None if rank == NO_RANK else rank for rank in row[: len(ids)]])
        if is_vote
        else None
        for ids, row, is_vote in zip(id_lists, rank_lists, answers.is_vote, strict=True)
    ]
    is_list = pl.Series(answers.is_list)
    return {
        "left_item": pairs["left_item"].set(is_list, None),
        "right_item": pairs["right_item"].set(is_list, None),
        "outcome": pairs["outcome"].set(is_list & pl.Series(answers.is_vote), "order"),
        "shown": pl.Series(shown, dtype=pl.String),
        "ranks": pl.Series(ranks, dtype=pl.String),
    }


def _build_covariate_columns(responses: Responses, answers: Answers) -> dict[str, pl.Series]:
    """Return the length and covariates of the two `responses` in each of `answers` on a pair."""
    lengths = {} if responses.lengths is None else {LENGTH: responses.lengths}
    return {
        f"{name}_{side}": pl.Series(
            np.where(answers.is_list, np.nan, values[ids, answers.context_ids]), nan_to_null=True
        )
        for name, values in {**lengths, **responses.covariates}.items()
        for side, ids in (("left", answers.left), ("right", answers.right))
    }


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Return `rows` as CSV, with formulas and control characters escaped."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_escape_cell, row) for row in rows)
    return buffer.getvalue()


def _escape_cell(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    return _escape_formula("\n".join(map(escape_unprintable, cell.split("\n"))), "csv")


def build_pair_rows(pairs: Iterable[Sequence[object]], file_format: str) -> list[dict[str, object]]:
    """Return an export row with no outcome for each of `pairs`, to be written as `file_format`."""

    def escape_item(item: object) -> str:
        label = _escape_label(str(item), printable_only=file_format == "csv")
        return _escape_formula(label, file_format) if file_format == "json" else label

    rows = [(escape_item(left), escape_item(right), None) for left, right in pairs]
    return [dict(zip(EXPORT_COLUMNS, row, strict=True)) for row in rows]


def _escape_formula(text: str, file_format: str) -> str:
    """Prefix an apostrophe if a spreadsheet would run `text`, or the reader would strip one."""
    if file_format not in ("csv", "tsv") and not text.startswith("'"):
        return text
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unescape_formulas(texts: pl.Series) -> pl.Series:
    """Return `texts` without the apostrophes that an export puts before formulas."""
    return texts.str.replace(f"^'({_FORMULA.pattern})", "$1")


def _escape_label(label: str, printable_only: bool = False) -> str:
    """Return `label`, or an apostrophe and its JSON string if the reader would change it.

    With `printable_only`, a label with a control character other than a line feed is escaped too.
    """
    is_preserved = "\r" not in label and normalize_text(label) == label == unescape_label(label)
    single_line = label.replace("\n", "")
    if (
        label
        and is_preserved
        and (not printable_only or escape_unprintable(single_line) == single_line)
    ):
        return label
    literal = json.dumps(label, ensure_ascii=False)
    if escape_unprintable(literal) == literal == normalize_text(literal):
        return f"'{literal}"
    return f"'{json.dumps(label)}"


def unescape_label(text: str) -> str:
    """Return the label that an export writes as `text`."""
    if text.startswith("'\""):
        with suppress(ValueError):
            if _escape_label(label := str(json.loads(text[1:])), printable_only=True) == text:
                return label
    return text
