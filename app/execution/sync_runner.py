"""The blocking runner, which calls an oracle until its session ends."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from queue import Empty, SimpleQueue

from duelrank.core.budget import StopReason
from duelrank.core.errors import DuelrankError, InputError, Interrupted, OracleError
from duelrank.core.oracle import Oracle, Quit, Undo
from duelrank.core.questions import NO_QUESTIONS, Questions
from duelrank.core.result import Result
from duelrank.core.utils.text import format_count
from duelrank.core.utils.validation import validate_integer
from duelrank.execution import calls
from duelrank.execution.active_runs import track_run
from duelrank.execution.calls import CallResult, Reply
from duelrank.execution.dispatcher import Dispatcher
from duelrank.execution.pools import MAX_WORKERS, Pool, create_pool
from duelrank.execution.progress import ProgressCallback, ProgressLogger, format_progress
from duelrank.execution.signals import (
    DURING_CALL,
    DURING_COMMIT,
    DURING_COMPUTATION,
    Interrupts,
    defer_interrupts,
)
from duelrank.session.config import MAX_BATCH_SIZE, SessionConfig
from duelrank.session.controller import SessionController

_POLL_INTERVAL = 0.2  # maximum seconds between two checks for an interrupt
_MAX_CALLS_PER_COMMIT = 512  # with no store or money cap, to amortize the controller's overhead
_WORKERS_PER_ROUND = 64
_MAX_LATENCY_FOR_SHARED_COMMIT = 0.01  # seconds
_MAX_QUESTIONS_PER_WORKER = 1024  # in one call to a batched oracle

logger = logging.getLogger(__name__)


def run_session(
    config: SessionConfig,
    workers: int | None = None,
    executor: Executor | None = None,
    on_progress: ProgressCallback | None = None,
    undo_first: bool = False,
) -> Result:
    """Run the session of `config` in this thread, until it ends or Ctrl-C is pressed.

    Args:
        config: The session to start or continue.
        workers: The number of concurrent calls, or None for the default.
        executor: Where the calls run, instead of in threads.
        on_progress: Replaces the logging of progress.
        undo_first: Retract the latest vote before asking anything.
    """
    workers = validate_workers(config, workers, executor)
    interrupts = Interrupts()
    with defer_interrupts(interrupts), SessionController(config) as controller:
        runner = Runner(controller, interrupts, on_progress)
        return runner.run(lambda oracle: create_pool(oracle, workers, executor), undo_first)


def validate_workers(config: SessionConfig, workers: int | None, executor: Executor | None) -> int:
    """Return `workers`, or raise `InputError` if the oracle of `config` cannot use that many.

    `executor` is the requested kind of worker. None means 1 worker, or under `max_rounds` enough
    to send a round at once.
    """
    if workers is None:
        is_concurrent = (
            config.goal.max_rounds and executor is None and not config.oracle.interactive
        )
        return _WORKERS_PER_ROUND if is_concurrent else 1
    workers = validate_integer("workers", workers, 1, MAX_WORKERS)
    if config.oracle.interactive and (workers > 1 or executor is not None):
        raise InputError("A person at the terminal answers one question at a time: use workers=1.")
    return workers


class Runner:
    """Makes the calls of one run, and blocks while it waits for them.

    Args:
        controller: The open session.
        interrupts: Where requests to stop arrive.
        on_progress: Replaces the logging of progress.
    """

    def __init__(
        self,
        controller: SessionController,
        interrupts: Interrupts,
        on_progress: ProgressCallback | None = None,
    ) -> None:
        assert isinstance(controller.config.oracle, Oracle)
        self._oracle = controller.config.oracle
        self._controller, self._interrupts = controller, interrupts
        self._on_progress = on_progress or ProgressLogger()
        self._running_calls: dict[Future[CallResult], Questions] = {}
        self._finished_calls: SimpleQueue[Future[CallResult]] = SimpleQueue()

    def run(self, get_pool: Callable[[Oracle], Pool | None], undo_first: bool = False) -> Result:
        """Run to the end, and close the oracle.

        Args:
            get_pool: Returns where the calls run, or None to make them in this thread.
            undo_first: Retract the latest vote before asking anything.
        """
        controller, shared_oracle = self._controller, self._controller.config.shared_oracle
        assert isinstance(shared_oracle, Oracle)
        try:
            with track_run(shared_oracle) as pause:
                self._dispatcher = Dispatcher(controller, time.monotonic, pause)
                self._make_calls(get_pool, undo_first)
        except Quit:
            return controller.conclude(StopReason.QUIT)
        except KeyboardInterrupt:
            interrupted = Interrupted()
            interrupted.result = controller.conclude(StopReason.INTERRUPTED)
            raise interrupted from None
        except DuelrankError as error:
            error.result = controller.conclude(StopReason.FAILED)
            raise
        return controller.conclude()

    def _make_calls(self, get_pool: Callable[[Oracle], Pool | None], undo_first: bool) -> None:
        controller, oracle = self._controller, self._oracle
        if undo_first:
            self._dispatcher.undo_last_answer()
        self._on_progress(controller)
        # A pool would only slow a simulation down, and a person answers in this thread.
        is_inline = oracle.interactive or (oracle.batched and oracle.free)
        if not is_inline and (pool := get_pool(oracle)) is not None:
            self._run_concurrently(pool)
        elif oracle.batched:
            self._run_batches()
        else:
            self._run_sequentially()
        self._dispatcher.non_votes.check_has_votes()

    def _get_next_calls(self, limit: int) -> Questions:
        self._interrupts.max_deferred = DURING_COMPUTATION
        self._interrupts.raise_if_requested()
        return self._dispatcher.get_next_calls(limit)

    def _wait_for_next_calls(self, limit: int) -> Questions:
        """Wait for any retry before selecting new questions. An empty batch ends the run."""
        dispatcher = self._dispatcher
        while True:
            if delay := dispatcher.get_retry_delay():
                time.sleep(min(delay, _POLL_INTERVAL))
            questions = self._get_next_calls(0 if dispatcher.retry_count else limit)
            if len(questions) or not dispatcher.has_deferred_calls:
                return questions

    def _complete_calls(self, results: Sequence[CallResult]) -> None:
        self._interrupts.max_deferred = DURING_COMMIT
        self._dispatcher.complete_calls(results)
        self._on_progress(self._controller)

    def _run_batches(self) -> None:
        while len(questions := self._wait_for_next_calls(MAX_BATCH_SIZE)):
            self._interrupts.max_deferred = DURING_COMPUTATION if self._oracle.free else DURING_CALL
            result = calls.call_oracle(self._oracle, self._to_oracle_ids(questions), None)
            self._complete_calls([self._to_session_ids(questions, result)])

    def _to_oracle_ids(self, questions: Questions) -> Questions:
        """A batched oracle looks up its own items, which in a leaderboard are the responses."""
        responses = self._controller.log.responses
        return questions if responses is None else responses.to_response_ids(questions)

    def _to_session_ids(self, questions: Questions, result: CallResult) -> CallResult:
        """Reverse `_to_oracle_ids` for the `result` of `questions`."""
        if (responses := self._controller.log.responses) is None:
            return result
        return CallResult(questions, responses.to_item_ids(result.answers), result.error)

    def _run_sequentially(self) -> None:
        controller, spend = self._controller, self._controller.log.spend
        has_money_cap = controller.log.leg.plan.goal.max_cost is not None
        commits_each_call = self._oracle.interactive or controller.name or has_money_cap
        limit, questions = 1, NO_QUESTIONS
        while len(questions) or len(questions := self._wait_for_next_calls(limit)):
            expected_comparisons = spend.comparisons + len(questions)
            if self._oracle.interactive:
                self._oracle.show_progress(format_progress(controller))
            try:
                questions = self._call_each(questions)
            except Undo:
                self._dispatcher.undo_last_answer()
                questions = NO_QUESTIONS
            can_grow = spend.comparisons == expected_comparisons and not commits_each_call
            limit = min(2 * limit, _MAX_CALLS_PER_COMMIT) if can_grow else 1

    def _call_each(self, questions: Questions) -> Questions:
        """Ask `questions` one by one until an error, and log the replies together.

        Returns:
            The next question, if it was logged in the same commit.
        """
        oracle, interrupts = self._oracle, self._interrupts
        replies: list[Reply] = []
        sent_count = 0
        try:
            for payloads in self._controller.get_payloads(questions):
                interrupts.raise_if_requested()
                sent_count += 1
                interrupts.max_deferred = DURING_CALL
                replies.append(calls.ask_question(oracle, payloads))
                interrupts.max_deferred = DURING_COMMIT
                if replies[-1].error is not None:
                    break
        except BaseException as error:
            # An interrupted call may have been billed, so it stays open. A prompt costs nothing.
            is_free = oracle.interactive or isinstance(error, Undo | Quit)
            self._log_replies(questions, replies, len(replies) if is_free else sent_count)
            raise
        if not self._can_share_commit(replies[-1]):
            self._log_replies(questions, replies, sent_count)
            return NO_QUESTIONS

        def log_and_select() -> Questions:
            try:
                self._log_replies(questions, replies, sent_count)
                return self._get_next_calls(1)
            finally:
                interrupts.max_deferred = DURING_COMMIT

        return self._controller.run_in_one_commit(log_and_select)

    def _can_share_commit(self, reply: Reply) -> bool:
        """Return whether `reply` may wait for the commit of the next question.

        A kill before that commit loses the reply, as a kill during its call would have. So only a
        reply that is free, and about as quick to obtain again as to commit, waits.
        """
        return (
            self._controller.log.logs_questions
            and reply.error is None
            and reply.latency < _MAX_LATENCY_FOR_SHARED_COMMIT
            and not (reply.answer.cost or self._oracle.max_call_cost or self._oracle.interactive)
        )

    def _log_replies(self, questions: Questions, replies: list[Reply], sent_count: int) -> None:
        """Log `replies` to the first `questions`, and withdraw those from index `sent_count` on."""
        self._interrupts.max_deferred = DURING_COMMIT
        if sent_count < len(questions):
            self._controller.withdraw_questions(questions[sent_count:])
        if replies:
            error_index = len(replies) if replies[-1].error is None else len(replies) - 1
            parts = (slice(0, error_index), slice(error_index, len(replies)))
            self._complete_calls(
                [
                    calls.combine_replies(questions[part], replies[part])
                    for part in parts
                    if replies[part]
                ]
            )

    def _run_concurrently(self, pool: Pool) -> None:
        try:
            while self._submit_calls(pool):
                delay = self._dispatcher.get_retry_delay()
                self._collect_results(
                    _POLL_INTERVAL if delay is None else min(delay, _POLL_INTERVAL)
                )
        except BaseException:
            self._wait_for_running_calls(pool)
            raise

    def _submit_calls(self, pool: Pool) -> bool:
        """Give each idle worker a call. Return whether anything is left to wait for."""
        questions_per_worker = _MAX_QUESTIONS_PER_WORKER if self._oracle.batched else 1
        while True:
            # A call that is waiting to be retried keeps its worker.
            busy_count = len(self._running_calls) + self._dispatcher.retry_count
            idle_count = pool.worker_count - busy_count
            if not len(questions := self._get_next_calls(idle_count * questions_per_worker)):
                return bool(self._running_calls or self._dispatcher.has_deferred_calls)
            size = math.ceil(len(questions) / max(1, idle_count))
            for start in range(0, len(questions), size):
                try:
                    self._submit_call(pool, questions[start : start + size])
                except Exception as error:
                    self._controller.withdraw_questions(questions[start:])
                    raise OracleError(f"The executor rejected a call: {error!r}") from error

    def _submit_call(self, pool: Pool, questions: Questions) -> None:
        payloads = None if self._oracle.batched else self._controller.get_payloads(questions)[0]
        future = pool.submit(self._to_oracle_ids(questions), payloads)
        self._running_calls[future] = questions
        future.add_done_callback(self._finished_calls.put)

    def _collect_results(self, timeout: float) -> None:
        """Wait at most `timeout` seconds for a call to finish, and log all that have."""
        self._interrupts.max_deferred = DURING_COMPUTATION
        try:
            futures = [self._finished_calls.get(timeout=timeout)]
        except Empty:
            return
        self._interrupts.max_deferred = DURING_COMMIT
        futures += [self._finished_calls.get() for _ in range(self._finished_calls.qsize())]
        results = [
            self._to_session_ids(
                questions, _get_call_result(future, self._to_oracle_ids(questions))
            )
            for future in futures
            if (questions := self._running_calls.pop(future, None)) is not None
        ]
        if results:
            self._complete_calls(results)

    def _wait_for_running_calls(self, pool: Pool) -> None:
        """Log the calls that are already paid for, unless another interrupt arrives."""
        for future, questions in list(self._running_calls.items()):
            if pool.can_cancel and future.cancel():  # it was still queued
                del self._running_calls[future]
                with suppress(DuelrankError):
                    self._controller.withdraw_questions(questions)
        if self._running_calls:
            call_count = format_count(len(self._running_calls), "call")
            logger.info("Waiting for %s. Ctrl-C abandons them.", call_count)
        interrupt_count = self._interrupts.count
        while self._running_calls and self._interrupts.count == interrupt_count:
            with suppress(DuelrankError):
                self._collect_results(_POLL_INTERVAL)


def _get_call_result(future: Future[CallResult], questions: Questions) -> CallResult:
    try:
        return future.result()
    except BaseException as error:  # raised by the executor, for example if a worker died
        return calls.create_failure(questions, error)
