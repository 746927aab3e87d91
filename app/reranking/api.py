"""`rerank` and `rerank_async`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Unpack

from duelrank.api import OracleArgument, RunOptions, create_config, run_job, run_job_async
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.result import Result
from duelrank.core.utils.text import format_value
from duelrank.core.utils.validation import validate_integer
lazy from duelrank.session.config import SessionConfig

DEFAULT_LIST_SIZE = 20
DEFAULT_STRATEGY = "rerank"

type Documents = Iterable[Any] | Mapping[Any, Any] | Items


def rerank(
    query: Any,
    documents: Documents,
    oracle: OracleArgument,
    k: int = 10,
    **options: Unpack[RunOptions],
) -> Result:
    """Find the `k` of `documents` that best match `query`, in order.

    Args:
        query: What `oracle` receives as `context`.
        documents: As the items of `top_k`. A list of texts may repeat one.
        oracle: The judge. An `llm:` oracle gets lists of 20 unless it has `max_items`.
        k: The number of documents to return, or all of them if there are fewer.
        **options: Those of `top_k`. Pass the retriever's scores as `initial_scores`. Without
            `budget` or `confidence`, a listwise oracle gets at most a sliding window's calls.
    """
    return run_job(partial(create_rerank_config, query, documents, oracle, k), options)


async def rerank_async(
    query: Any,
    documents: Documents,
    oracle: OracleArgument,
    k: int = 10,
    **options: Unpack[RunOptions],
) -> Result:
    """As `rerank`, with the same `query`, `documents`, `oracle`, `k` and `options`.

    It runs as `top_k_async` does, so that many queries can share one oracle.
    """
    return await run_job_async(partial(create_rerank_config, query, documents, oracle, k), options)


def create_rerank_config(
    query: Any, documents: Documents, oracle: OracleArgument, k: int, options: RunOptions
) -> SessionConfig:
    """Return the session of `rerank` for `query`, `documents`, `oracle`, `k` and `options`."""
    if query is None or (isinstance(query, str) and not query.strip()):
        raise InputError(f"query must not be empty, got {format_value(query)}.")
    items = _convert_documents(documents)
    k = min(validate_integer("k", k, 1), len(items))
    options = {"strategy": DEFAULT_STRATEGY, **options}
    config = create_config(items, oracle, k, options, DEFAULT_LIST_SIZE)
    config.query = query
    return config


class _RepeatedText(str):
    """Equal to the text that it repeats. Its label has the `number` of the repeat."""

    number: int

    def __str__(self) -> str:
        return f"{super().__str__()} ({self.number})"


def _convert_documents(documents: Documents) -> Items:
    if not isinstance(documents, list | tuple) or not all(
        isinstance(text, str) for text in documents
    ):
        return Items.from_input(documents)
    keys, counts = list(documents), Counter[str]()
    for index, text in enumerate(documents):
        counts[text] += 1
        if counts[text] > 1:
            keys[index] = key = _RepeatedText(text)
            key.number = counts[text]
    return Items(keys, list(documents)).validate()
