"""The stored sessions of one `rerank` command, read without its oracle or its files."""

import os
from collections.abc import Iterable
from typing import Any

from duelrank.analysis.stored_result import load_or_compute_result
from duelrank.core.result import Result
from duelrank.sources import LoadedSource
from duelrank.storage.store import Store


def build_top_rows(
    query_id: str, document_ids: Iterable[str], result: Result | None
) -> list[dict[str, Any]]:
    """Return an output row for each of a query's top `document_ids`, with `result`'s `p_top`."""
    rows = [] if result is None else result.rows(everything=True)
    p_top = {row["item"]: row["p_top"] for row in rows}
    return [
        {"query_id": query_id, "rank": rank, "doc_id": id_, "p_top": p_top.get(id_)}
        for rank, id_ in enumerate(document_ids, start=1)
    ]


def load_top_rows(store: str | os.PathLike[str], name: str | None) -> list[dict[str, Any]]:
    """Return `build_top_rows` for each query of the run `name` in `store`, if there is one."""
    rows = []
    with Store(store) as open_store, open_store.database.transaction():
        for query_id, session in open_store.find_group(name).items():
            source = LoadedSource.from_session(open_store, session)
            log, k = source.log, source.resolve_k(None)
            result = load_or_compute_result(source) if len(log.votes()) else None
            # A query with no answer keeps its initial order.
            labels = log.drop_withdrawn_items().items.labels if result is None else result.ranking
            rows += build_top_rows(query_id, labels[:k], result)
    return rows
