"""`top_k`, `sort`, their async versions, and `rank`."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any, TypedDict, Unpack, cast

from duelrank.algorithms.models.selection import select_model
from duelrank.core.budget import Goal, validate_k
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.model import Model
from duelrank.core.oracle import Oracle
from duelrank.core.result import Result
from duelrank.core.strategy import Strategy
from duelrank.core.utils.validation import validate_integer, validate_probability
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.log_columns import CovariatesArgument, LogColumns
from duelrank.plugins.registry import get_registry
from duelrank.sources import load_session_log
lazy from duelrank.algorithms.ranking import rank_log
lazy from duelrank.execution.async_runner import run_session_async
lazy from duelrank.execution.sync_runner import run_session
lazy from duelrank.oracles.function import FunctionOracle
lazy from duelrank.priors.resolve import resolve_prior
lazy from duelrank.session.config import SessionConfig

type ItemsArgument = Iterable[Any] | Mapping[Any, Any] | Items | None
type OracleArgument = Oracle | Callable[[Any, Any], Any]


class RunOptions(TypedDict, total=False):
    """The keyword arguments that `top_k` documents."""

    initial_scores: Any
    features: Any
    strategy: str | Strategy
    method: str | Model
    budget: float | None
    max_cost: float | None
    confidence: float | None
    max_rounds: int | None
    store: str | os.PathLike[str] | None
    session: str | None
    seed: int | None
    accept_changes: bool
    workers: int | None
    executor: Executor | None


def top_k(
    items: ItemsArgument,
    oracle: OracleArgument,
    k: int = 10,
    *,
    initial_scores: Any = None,
    features: Any = None,
    strategy: str | Strategy = "auto",
    method: str | Model = "auto",
    budget: float | None = None,
    max_cost: float | None = None,
    confidence: float | None = None,
    max_rounds: int | None = None,
    store: str | os.PathLike[str] | None = None,
    session: str | None = None,
    seed: int | None = None,
    accept_changes: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Result:
    """Find the best `k` of `items` by asking `oracle` about pairs, or lists if it takes them.

    Args:
        items: A sequence, a mapping from label to payload, or a pandas or polars frame or Series.
            None uses the oracle's items.
        oracle: An `Oracle`, or a plain or async function that returns whether its first argument
            is better than its second.
        k: The number of items to find.
        initial_scores: A guess at each item's quality, where higher is better and NaN is unknown:
            numbers in the order of `items`, a mapping or Series by label, an earlier `Result`, or
            the name of a column of `items`, of a file, or of a session in `store`.
        features: Numbers that describe each item: an array with a row for each, a mapping, a frame,
            or names of columns and files. A session keeps both until they are replaced, and `{}`
            removes one.
        strategy: The strategy that selects the questions, or its name.
        method: The model that ranks the answers, or its name.
        budget: The number of answered questions to spend, whatever their size. With `confidence`
            it is only a limit.
        max_cost: The maximum total cost. It never makes a run cost more.
        confidence: The expected recall at which to stop. It is 0.9 unless `budget` is given.
        max_rounds: The most sequential round trips. The questions of one round go out together.
        store: A SQLite path or a database URL, where every answer is committed as it arrives.
        session: The name of the stored session to start or continue. Without it, the same call
            continues its session, unless `oracle` is a plain function. A session's `budget` and
            `max_cost` stay in force until another value is given. `math.inf` removes one.
        seed: The random seed, for a reproducible run.
        accept_changes: Continue `session` although the oracle's settings or the items have changed.
        workers: The number of concurrent calls. The default is 1, or 64 with `max_rounds`.
        executor: The executor for the calls. The default uses threads.
    """
    arguments = locals()
    options = cast(RunOptions, {name: arguments[name] for name in RunOptions.__optional_keys__})
    k = validate_integer("k", k, 1)
    return run_job(partial(create_config, items, oracle, k), options)


def sort(items: ItemsArgument, oracle: OracleArgument, **options: Unpack[RunOptions]) -> Result:
    """Order all `items` by asking `oracle` about pairs, or lists if it takes them.

    The `options` are those of `top_k`. Here `confidence` is the expected fraction of pairs in the
    right order, and is 0.95 unless `budget` is given.
    """
    return run_job(partial(create_config, items, oracle, None), options)


async def top_k_async(
    items: ItemsArgument, oracle: OracleArgument, k: int = 10, **options: Unpack[RunOptions]
) -> Result:
    """As `top_k`, with the same `items`, `oracle`, `k` and `options`, without blocking the loop.

    An async oracle runs on the caller's loop. After cancellation no further call starts.
    """
    k = validate_integer("k", k, 1)
    return await run_job_async(partial(create_config, items, oracle, k), options)


async def sort_async(
    items: ItemsArgument, oracle: OracleArgument, **options: Unpack[RunOptions]
) -> Result:
    """As `sort`, with the same `items`, `oracle` and `options`, and run as `top_k_async` is."""
    return await run_job_async(partial(create_config, items, oracle, None), options)


def run_job(build_config: Callable[[RunOptions], SessionConfig], options: RunOptions) -> Result:
    """Run the session that `build_config` makes of `options`, with their workers and executor."""
    return run_session(build_config(options), options.get("workers"), options.get("executor"))


async def run_job_async(
    build_config: Callable[[RunOptions], SessionConfig], options: RunOptions
) -> Result:
    """As `run_job(build_config, options)`, without blocking the running loop."""
    return await run_session_async(
        partial(build_config, options), options.get("workers"), options.get("executor")
    )


def create_config(
    items: ItemsArgument,
    oracle: OracleArgument,
    k: int | None,
    options: Mapping[str, Any],
    list_size: int | None = None,
) -> SessionConfig:
    """Return the session for `items`, `oracle`, `k`, `options` and `list_size`."""
    if unknown_names := options.keys() - RunOptions.__optional_keys__:
        raise TypeError(f"Unexpected keyword argument {min(unknown_names)!r}.")
    oracle = oracle if isinstance(oracle, Oracle) else FunctionOracle(oracle)
    if items is None and (items := oracle.own_items()) is None:
        raise InputError("items is None, but the oracle has no items of its own.")
    items = Items.from_input(items)
    return SessionConfig(
        items,
        oracle,
        Goal(k, *map(options.get, ("budget", "max_cost", "confidence", "max_rounds"))),
        options.get("strategy", "auto"),
        seed=options.get("seed"),
        store=options.get("store"),
        name=options.get("session"),
        model=options.get("method"),
        accept_changes=options.get("accept_changes", False),
        list_size=list_size,
        prior=resolve_prior(
            items, options.get("initial_scores"), options.get("features"), options.get("store")
        ),
    )


def rank(
    comparisons: Any,
    *,
    method: str | Model = "auto",
    k: int | None = None,
    level: float = 0.9,
    seed: int | None = None,
    covariates: CovariatesArgument = None,
    by: str | None = None,
    reference: Any = None,
    against: Any = None,
    columns: Mapping[str, str] | None = None,
    session: str | None = None,
    **options: Any,
) -> Result:
    """Rank from existing comparisons, without calling an oracle.

    Args:
        comparisons: A path, a pandas or polars frame, a list of those, a result's `log`, an
            iterable of (winner, loser), or a store.
        method: The ranking model, or its name.
        k: If given, also report each item's probability of being in the top `k`.
        level: The probability that a rank interval covers the true rank.
        seed: The random seed for sampling the intervals. The default is 0.
        covariates: What may sway the judge, as in {"length": ("length_a", "length_b")}. A left and
            a right column give (a - b) / (a + b), and one column is used as it is.
        by: A column of categories. The result's `by_group` has a ranking for each.
        reference: The item against which to give win rates and, with bradley-terry or
            plackett-luce, scores.
        against: A second data set on the same items. The ranking pools both, and their agreement
            determines beta* and the capacity. The default uses random halves of `comparisons`.
            `compare_rankings` compares two data sets without pooling them.
        columns: The column name for each role that is not detected, as in {"winner": "kept"}.
        session: The session to rank, if `comparisons` is a store that has several.
        **options: The model's options, such as ties="davidson", prior=False or scale="elo".
    """
    level = validate_probability("level", level)
    # A fixed default seed, so that the same log always gives the same intervals.
    seed = 0 if seed is None else validate_integer("seed", seed, 0)
    log_columns = LogColumns.from_arguments(covariates, by)
    if session is not None:
        comparisons = load_session_log(comparisons, session)
    log = log_columns.load_log(comparisons, columns)
    if not len(log.votes()):
        raise InputError("There are no comparisons to rank.")
    if against is not None:
        log = log.against(log_columns.load_log(against, columns))
    if method == "auto" and reference is not None:
        options["reference"] = reference
    model = resolve_model(method, options, log)
    k, categories = validate_k(k, len(log.items)), log_columns.get_categories(log)
    result = rank_log(log, model, k, level, seed, reference=reference, by=categories)
    if against is not None and result.estimate.diagnostics.capacity is None:
        message = (
            f"The method {result.method} only pools the two data sets. The method gibbs "
            "measures how far they agree."
        )
        result.warnings.append(CodedWarning(WarningCode.DATA_SETS_POOLED, message))
    return result


def resolve_model(
    method: str | Model, options: Mapping[str, Any], log: Comparisons | None = None
) -> Model:
    """Return the model that `method` names, built with `options`, or `method` if it is a model.

    For "auto" with `options`, the model that takes them depends on `log`.
    """
    if method == "auto" and options:
        selection = select_model(log, option_names=options)
        method, options = selection.name, {**selection.options, **options}
    if not isinstance(method, Model):
        return get_registry().create_model(method, options)
    if options:
        raise InputError(f"Pass {', '.join(options)} to the model itself, or name the method.")
    return method
