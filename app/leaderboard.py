"""`build_leaderboard`, which ranks systems by their responses to many prompts."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Unpack

from duelrank.api import RunOptions, create_config, resolve_model, run_job, run_job_async
from duelrank.core.oracle import Oracle
from duelrank.core.result import Result
lazy from duelrank.session.config import SessionConfig
lazy from duelrank.storage.files.responses import ResponseColumns, read_responses


def build_leaderboard(
    responses: Any,
    oracle: Oracle | Callable[..., Any],
    *,
    item: str = "model",
    context: str = "prompt",
    response: str = "response",
    k: int | None = None,
    covariates: str | Iterable[str] = (),
    by: str | None = None,
    reference: Any = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Rank systems by asking `oracle` to compare their responses to the same prompt.

    Args:
        responses: A table with a row for each response: a path, a pandas or polars frame, or a
            list of dicts.
        oracle: As for `top_k`. It is shown the responses, and never the names of their systems. A
            function with a parameter named `context` receives the prompt there.
        item: The column that names the system.
        context: The column that holds the prompt.
        response: The column that holds the response.
        k: The number of best systems to find. By default all are ordered.
        covariates: The numeric columns to control the ranking for. "length" needs no column.
        by: The column of each prompt's category. `by_group` then has a result for each category.
        reference: The system against which to give scores and win rates.
        **options: The options of `top_k`.
    """
    columns = ResponseColumns(item, context, response, covariates, by)
    return run_job(partial(_create_config, responses, oracle, columns, k, reference), options)


async def build_leaderboard_async(
    responses: Any,
    oracle: Oracle | Callable[..., Any],
    *,
    item: str = "model",
    context: str = "prompt",
    response: str = "response",
    k: int | None = None,
    covariates: str | Iterable[str] = (),
    by: str | None = None,
    reference: Any = None,
    **options: Unpack[RunOptions],
) -> Result:
    """As `build_leaderboard`, with the same arguments, and run as `top_k_async` is."""
    columns = ResponseColumns(item, context, response, covariates, by)
    return await run_job_async(
        partial(_create_config, responses, oracle, columns, k, reference), options
    )


def _create_config(
    table: Any,
    oracle: Oracle | Callable[..., Any],
    columns: ResponseColumns,
    k: int | None,
    reference: Any,
    options: RunOptions,
) -> SessionConfig:
    items, responses = read_responses(table, columns)
    if reference is not None:
        options["method"] = resolve_model(
            options.get("method", "auto"), {"reference": str(reference)}
        )
    config = create_config(items, oracle, k, options)
    config.responses = responses
    return config
