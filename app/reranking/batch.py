"""Reranking many queries under one money cap, with a stored session for each."""

import logging
import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, cast

import attrs

from duelrank.analysis.cost_estimate import CostEstimate, estimate_cost
from duelrank.api import RunOptions
from duelrank.core.budget import Goal, StopReason
from duelrank.core.errors import DuelrankError, InputError, OracleError
from duelrank.core.items import Items
from duelrank.core.oracle import Oracle
from duelrank.core.result import Result
from duelrank.core.utils.digests import compute_digest
from duelrank.core.utils.text import escape_unprintable
from duelrank.execution import active_runs
from duelrank.execution.pools import create_pool
from duelrank.execution.signals import Interrupts, defer_interrupts
from duelrank.execution.sync_runner import Runner, validate_workers
from duelrank.reranking.api import DEFAULT_LIST_SIZE, create_rerank_config
from duelrank.session.config import RERANK_RUN_KEY, SessionConfig
from duelrank.session.controller import SessionController
from duelrank.session.shared_cap import SharedCap
from duelrank.storage.files.retrieval import Candidates
from duelrank.storage.store import Store

_MAX_CONSECUTIVE_FAILURES = 3  # queries, after which the oracle itself is taken to be failing
_POLL_INTERVAL = 0.2  # seconds

logger = logging.getLogger(__name__)


@attrs.frozen(eq=False)
class RerankedQuery:
    """The `result` for one query's `candidates`, and the `error` that ended it early, if any."""

    candidates: Candidates
    result: Result
    error: DuelrankError | None = None

    def list_document_ids(self) -> list[str]:
        """Return all the candidates' ids, best first. Those not reranked keep their order."""
        ranked = self.result.ranking if len(self.result.log.votes()) else []
        initial = self.candidates.document_ids
        known = set(initial)  # the session may have withdrawn documents too
        return list(dict.fromkeys([*(id_ for id_ in ranked if id_ in known), *initial]))


def create_run_name(source: str, oracle: Oracle) -> str:
    """Return a name that is the same whenever `oracle` reranks the candidates in `source`."""
    fingerprint = oracle.copy_for_run(DEFAULT_LIST_SIZE).fingerprint()
    return f"rerank-{compute_digest([source, fingerprint])[:8]}"


class BatchReranker:
    """Reranks each query in the session `name`/QUERY_ID of `store`.

    Args:
        oracle: The judge, which all the queries share.
        k: The number of top documents for each query.
        name: The name of the whole run. Running it again continues it.
        store: A SQLite path or a database URL.
        max_cost: The cap on the total cost of the run's sessions. None keeps the run's earlier cap,
            and `math.inf` lifts it.
        create_options: Returns the other options of `rerank`, anew for each query.
        command: The serialized command line, which each session stores.
    """

    def __init__(
        self,
        oracle: Oracle,
        k: int,
        name: str,
        store: str,
        max_cost: float | None,
        create_options: Callable[[], RunOptions],
        command: Mapping[str, Any],
    ) -> None:
        self._command = {**command, RERANK_RUN_KEY: name}
        self._previous_goal = Goal()
        self._oracle, self._k, self._name, self._store = oracle, k, name, store
        self._max_cost, self._create_options = max_cost, create_options
        self._shared_cap: SharedCap | None = None
        self._interrupts = Interrupts()
        self._failure_count = 0

    def create_config(self, candidates: Candidates) -> SessionConfig:
        """Return the session that reranks one query's `candidates`."""
        depth = len(candidates.texts)
        options = self._create_options()
        if options.get("budget") is None and self._previous_goal.has_budget:
            options["budget"] = self._previous_goal.budget
            options["confidence"] = options.get("confidence") or self._previous_goal.confidence
        options["store"], options["session"] = (
            self._store,
            f"{self._name}/{escape_unprintable(candidates.query_id)}",
        )
        options["initial_scores"], options["max_cost"] = candidates.scores[:depth], self._max_cost
        documents = Items(candidates.document_ids[:depth], candidates.texts)
        config = create_rerank_config(candidates.query, documents, self._oracle, self._k, options)
        config.shared_cap, config.command = self._shared_cap, self._command
        return config

    def estimate_cost(self, queries: Sequence[Candidates]) -> CostEstimate:
        """Return the sum of the estimates for `queries`, without asking or writing anything."""
        rows = [attrs.astuple(estimate_cost(self.create_config(query))) for query in queries]
        columns = dict(zip(attrs.fields_dict(CostEstimate), zip(*rows, strict=True), strict=True))
        totals: dict[str, Any] = {
            name: None if None in values else (max if name == "max_call_cost" else sum)(values)
            for name, values in columns.items()
        }
        if self._max_cost is not None and totals["most_cost"] is not None:
            remaining = max(0.0, self._max_cost - totals["spent"])
            totals["most_cost"] = min(totals["most_cost"], remaining)
        return CostEstimate(**totals)

    def run(
        self, queries: Sequence[Candidates], workers: int, on_done: Callable[[RerankedQuery], None]
    ) -> list[RerankedQuery]:
        """Rerank `queries`, `workers` at a time, and call `on_done` as each one ends."""
        validate_workers(self.create_config(queries[0]), workers, None)
        with self._lock_run(), active_runs.track_run(self._oracle):
            if workers == 1:  # a person answers, and Ctrl-C arrives, in this thread only
                return self._run_sequentially(queries, on_done)
            return self._run_concurrently(queries, workers, on_done)

    @contextmanager
    def _lock_run(self) -> Iterator[None]:
        """Keep a second process from spending the same cap, and read what the run has spent."""
        with Store(self._store, create=True) as store:
            # No session has a negative id.
            lock_id = -1 - zlib.crc32(self._name.encode()) % (2**31 - 1)
            with store.database.lock_session(lock_id, self._name):
                self._restore_caps(store)
                yield

    def _restore_caps(self, store: Store) -> None:
        costs, latest_time = {}, -1
        for session in store.list_group(self._name):
            with store.open_reader(session) as reader:
                costs[session.name] = reader.read_totals()[1]
                if (time := reader.read_last_leg_time()) > latest_time:
                    latest_time, self._previous_goal = time, reader.read_legs()[-1].plan.goal
        if self._max_cost is None:
            inherited_cap = self._previous_goal.max_cost
            # Infinite, so that no session falls back on a cap that the run has since lifted.
            self._max_cost = math.inf if inherited_cap is None else inherited_cap
        if self._max_cost < (total := round(sum(costs.values()), 12)):
            raise InputError(
                f"The run {self._name!r} has already spent {total:g}, and a cap covers all its "
                f"queries. To spend {self._max_cost:g} more, give "
                f"--max-cost {total + self._max_cost:g}."
            )
        if self._max_cost != math.inf:
            self._shared_cap = SharedCap(self._max_cost, costs)

    def _run_sequentially(
        self, queries: Sequence[Candidates], on_done: Callable[[RerankedQuery], None]
    ) -> list[RerankedQuery]:
        reranked = []
        for candidates in queries:
            with defer_interrupts(self._interrupts):
                reranked.append(self._rerank_query(candidates))
            self._interrupts.raise_if_requested()
            self._check_failures(reranked[-1])
            on_done(reranked[-1])
        return reranked

    def _run_concurrently(
        self, queries: Sequence[Candidates], workers: int, on_done: Callable[[RerankedQuery], None]
    ) -> list[RerankedQuery]:
        with ThreadPoolExecutor(workers, "duelrank-query") as executor:
            futures = [executor.submit(self._rerank_query, candidates) for candidates in queries]
            try:
                pending = set(futures)
                while pending:
                    # With no timeout, Ctrl-C does not end the wait once polars has been imported.
                    done, pending = wait(pending, _POLL_INTERVAL)
                    for future in done:
                        self._check_failures(future.result())
                        on_done(future.result())
            except BaseException:
                # The running queries log the calls that are already paid for, and then stop.
                self._interrupts.count += 1
                executor.shutdown(cancel_futures=True)
                raise
        reranked = [future.result() for future in futures]
        # Other queries' reservations may have stopped a query that the cap has room for.
        for index, query in enumerate(reranked):
            if query.result.stop_reason is StopReason.MAX_COST:
                (reranked[index],) = self._run_sequentially([query.candidates], lambda _: None)
                if reranked[index].result.stop_reason is StopReason.MAX_COST:
                    break
        return reranked

    def _rerank_query(self, candidates: Candidates) -> RerankedQuery:
        config, error = self.create_config(candidates), None
        workers = validate_workers(config, None, None)
        with SessionController(config) as controller:
            runner = Runner(controller, self._interrupts, lambda _: None)
            try:
                result = runner.run(lambda oracle: create_pool(oracle, workers, None))
            except OracleError as oracle_error:
                result, error = cast(Result, oracle_error.result), oracle_error
        if result.stop_reason is StopReason.QUIT:
            raise KeyboardInterrupt
        return RerankedQuery(candidates, result, error)

    def _check_failures(self, query: RerankedQuery) -> None:
        self._failure_count = 0 if query.error is None else self._failure_count + 1
        if query.error is not None:
            if self._failure_count >= _MAX_CONSECUTIVE_FAILURES:
                raise query.error
            logger.warning("Query %s ended early. %s", query.candidates.query_id, query.error)
