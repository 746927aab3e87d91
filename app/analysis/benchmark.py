"""Run strategies against oracles with known true scores, and aggregate the metrics over seeds."""

import multiprocessing
import os
import shlex
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, lru_cache
from itertools import islice, product
from typing import Any, Protocol

import attrs
import numpy as np
lazy from threadpoolctl import threadpool_limits

from duelrank.algorithms.rank_agreement import compute_kendall_tau
from duelrank.analysis.peer import PeerStrategy
from duelrank.core.budget import Goal
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.oracle import Oracle
from duelrank.core.outcomes import Status
from duelrank.core.prior_arrays import NO_PRIOR_UPDATE, PriorUpdate
from duelrank.core.result import Result
from duelrank.core.utils.arrays import AnyArray, FloatArray, to_id_array
from duelrank.execution.sync_runner import run_session
from duelrank.oracles.simulated import NormalOracle
from duelrank.plugins.registry import get_registry
from duelrank.priors.resolve import resolve_prior
from duelrank.session.config import SessionConfig

Metrics = dict[str, float]

_METRICS_WITH_STANDARD_ERROR = ("per_item", "recall", "worst_rank", "kendall_distance")


class OracleFactory(Protocol):
    """Creates the oracle of each trial."""

    @property
    def name(self) -> str: ...

    def create_oracle(self, seed: int) -> tuple[Oracle, FloatArray]:
        """Return an oracle that provides its own items, and their true scores, for `seed`."""


@attrs.frozen
class SpecOracleFactory:
    """Creates oracles from `name`, "SPEC [KEY=VALUE]...". They must have `true_scores(ids)`."""

    name: str

    def create_oracle(self, seed: int) -> tuple[Oracle, FloatArray]:
        spec, options = _parse_spec(self.name)
        if spec.partition(":")[0] == "simulated":
            # Each seed generates a different true order.
            oracle = get_registry().create_oracle(spec, {"seed": seed, **options})
        else:
            oracle = _load_unseeded_oracle(self.name)
        if (items := oracle.own_items()) is None or not hasattr(oracle, "true_scores"):
            raise InputError(f"A benchmark needs an oracle with known true scores, got {spec!r}.")
        return oracle, np.asarray(
            oracle.true_scores(to_id_array(np.arange(len(items)))), np.float64
        )

    def resolve_prior(self, initial_scores: Any, features: Any) -> PriorUpdate:
        """Return `initial_scores` and `features`, as for `top_k`, for the oracle's items."""
        if initial_scores is None and features is None:
            return NO_PRIOR_UPDATE
        (oracle, true_scores), (_, other_scores) = self.create_oracle(0), self.create_oracle(1)
        if not np.array_equal(true_scores, other_scores):
            raise InputError(
                f"{self.name!r} has another true order for each seed, which no prior can "
                "describe. Fix the order with -o seed=0."
            )
        return resolve_prior(Items.from_input(oracle.own_items() or ()), initial_scores, features)


@attrs.frozen
class TrialConfig:
    """One row of a benchmark.

    Attributes:
        oracle_factory: Creates the oracle and the true scores for each seed.
        strategy: A strategy's name and options, as "NAME [KEY=VALUE]...".
        k: The number of top items to find, or None for a sort.
        budget_per_item: The budget in comparisons per item, or None for no budget.
        confidence: The confidence at which a trial stops.
        label: The row's "strategy" value, if it differs from `strategy`.
        prior: The initial scores and features of the oracle's items. By default, a simulation's
            own initial scores are used.
        max_rounds: The most sequential round trips.
        is_peer: Whether `strategy` is the command line of a `PeerStrategy`.
    """

    oracle_factory: OracleFactory
    strategy: str
    k: int | None
    budget_per_item: float | None
    confidence: float | None = None
    label: str | None = None
    prior: PriorUpdate = NO_PRIOR_UPDATE
    max_rounds: int | None = None
    is_peer: bool = False

    def build_session_config(self, seed: int) -> tuple[SessionConfig, FloatArray]:
        """Return the validated configuration for `seed`, and the items' true scores."""
        oracle, true_scores = self.oracle_factory.create_oracle(seed)
        per_item = self.budget_per_item
        budget = None if per_item is None else round(per_item * len(true_scores))
        goal = Goal(self.k, budget, None, self.confidence, self.max_rounds)
        strategy = (
            PeerStrategy(self.strategy)
            if self.is_peer
            else get_registry().create_strategy(*_parse_spec(self.strategy))
        )
        items, prior = Items.from_input(oracle.own_items() or ()), self.prior
        if prior is NO_PRIOR_UPDATE and isinstance(oracle, NormalOracle):
            prior = resolve_prior(items, oracle.get_initial_scores())
        session_config = SessionConfig(
            items, oracle, goal, strategy, seed, prior=prior, emits_events=False
        )
        return session_config, true_scores


@lru_cache
def _load_unseeded_oracle(spec: str) -> Oracle:
    return get_registry().create_oracle(*_parse_spec(spec))


def _parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    try:
        name, *options = shlex.split(spec)
        return name, dict(option.split("=", 1) for option in options)
    except ValueError as error:
        raise InputError(f"Expected a name followed by KEY=VALUE options, got {spec!r}.") from error


def run_benchmark(
    configs: Sequence[TrialConfig], seeds: Sequence[int], jobs: int | None = None
) -> Iterator[dict[str, Any]]:
    """Yield a row of means and standard errors for each configuration, as its trials finish.

    Args:
        configs: The configurations to measure.
        seeds: The seeds of the trials. All configurations share them, and so the true scores.
        jobs: The number of worker processes, by default one per core. With 1, the trials run in
            the calling process.
    """
    for config in configs:
        config.build_session_config(0)  # Report invalid input before any trial runs.
    arguments = list(zip(*product(configs, seeds), strict=True))
    worker_count = min(jobs or os.cpu_count() or 1, len(configs) * len(seeds))
    if worker_count == 1:
        yield from _aggregate_trials(configs, map(_run_trial, *arguments, strict=True), len(seeds))
        return
    # Workers ignore Ctrl-C. This process handles it, and terminates them.
    context, ignore_sigint = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(worker_count, context, signal.signal, ignore_sigint) as pool:
        try:
            yield from _aggregate_trials(configs, pool.map(_run_in_worker, *arguments), len(seeds))
        except BaseException:
            pool.terminate_workers()
            raise


def _run_in_worker(config: TrialConfig, seed: int) -> Metrics:
    _limit_worker_threads()
    return _run_trial(config, seed)


@cache
def _limit_worker_threads() -> None:
    """Each worker has one core, so BLAS and OpenMP threads would only compete for it."""
    threadpool_limits(1)


def _run_trial(config: TrialConfig, seed: int) -> Metrics:
    session_config, true_scores = config.build_session_config(seed)
    # Progress is reported at the start, and after each batch of answers.
    reports, start_time = list[object](), time.perf_counter()
    result = run_session(session_config, 1, on_progress=reports.append)
    seconds = time.perf_counter() - start_time
    confidence = result.parameters.get("confidence")
    missing_count = np.count_nonzero(result.log.answers.has_status(Status.UNAVAILABLE))
    return {
        "per_item": result.comparisons / len(true_scores),
        "calls": result.comparisons,
        "items_shown": int(result.log.votes().count_items().sum()),
        "rounds": len(reports) - 1,
        **_measure_quality(result, true_scores),
        "claimed": np.nan if confidence is None else confidence,
        "missing": float(missing_count / max(1, len(result.log))),
        "seconds": seconds,
    }


def _measure_quality(result: Result, true_scores: FloatArray) -> Metrics:
    true_ranks = 1 + np.searchsorted(np.sort(-true_scores), -true_scores[result.order])
    if result.k is None:
        return {"kendall_distance": 1 - compute_agreement(true_ranks, None)}
    worst_rank = float(true_ranks[: len(result.top)].max())
    return {"recall": compute_agreement(true_ranks, result.k), "worst_rank": worst_rank}


def compute_agreement(true_ranks: AnyArray, k: int | None) -> float:
    """Return an order's recall at `k` or, if `k` is None, its fraction of concordant pairs.

    Args:
        true_ranks: The true rank, from 1, of each item in the order. Tied items share their
            lowest rank, so an item tied with the k-th counts as found.
        k: The number of top items.
    """
    if k is not None:
        return float(np.mean(true_ranks[:k] <= k))
    if (true_ranks == true_ranks[0]).all():
        return 1.0
    return (1 + compute_kendall_tau(true_ranks)) / 2


def _aggregate_trials(
    configs: Sequence[TrialConfig], metrics: Iterator[Metrics], seed_count: int
) -> Iterator[dict[str, Any]]:
    for config in configs:
        trials = list(islice(metrics, seed_count))
        row: dict[str, Any] = {
            "oracle": config.oracle_factory.name,
            "strategy": config.label or config.strategy,
            "budget": config.budget_per_item,
            "seeds": seed_count,
        }
        for name in trials[0]:
            values = np.array([trial[name] for trial in trials])
            row[name] = None if np.isnan(values).any() else float(values.mean())
            if name in _METRICS_WITH_STANDARD_ERROR:
                row[f"{name}_se"] = (
                    float(values.std(ddof=1) / seed_count**0.5) if seed_count > 1 else None
                )
        yield row
