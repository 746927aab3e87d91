"""The async runner. The oracle runs on the caller's event loop, and all else in a thread.

Strategies, models and commits can each block for seconds, so they cannot run on the loop.
"""

import asyncio
import inspect
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import Any

import numpy as np

from duelrank.core.oracle import Oracle
from duelrank.core.outcomes import Outcome
from duelrank.core.questions import Payloads, Questions
from duelrank.core.result import Result
from duelrank.execution import active_runs, calls
from duelrank.execution.calls import CallResult, Reply
from duelrank.execution.pools import DaemonThreadExecutor, Pool, create_pool
from duelrank.execution.signals import Interrupts
lazy from duelrank.execution.sync_runner import Runner, validate_workers
lazy from duelrank.session.config import SessionConfig
lazy from duelrank.session.controller import SessionController

CANCELLATION_TIMEOUT = 5.0
"""Seconds that a cancelled run with a store waits for the calls that are already paid for."""


async def run_session_async(
    create_config: Callable[[], SessionConfig], workers: int | None, executor: Executor | None
) -> Result:
    """Run a session without blocking the running loop.

    Args:
        create_config: Returns the session's arguments. It is called in the thread.
        workers: The number of concurrent calls, or None for the default.
        executor: Where the calls run, instead of on the loop.
    """
    run = _AsyncRun(workers, executor)
    thread: asyncio.Future[Result] = asyncio.wrap_future(
        DaemonThreadExecutor().submit(run.run_blocking, create_config)
    )
    try:
        await asyncio.wait([thread])  # which, if cancelled, does not cancel `thread`
    except asyncio.CancelledError as cancellation:
        await run.stop(thread)
        error = thread.exception()
        result = thread.result() if error is None else getattr(error, "result", None)
        cancellation.result = result  # type: ignore[attr-defined]
        raise
    finally:
        await run.close_oracle()
    return thread.result()


class _AsyncRun:
    def __init__(self, workers: int | None, executor: Executor | None) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task, self._initial_cancel_count = task, task.cancelling()
        self._requested_workers, self._workers, self._executor = workers, 1, executor
        self._interrupts = Interrupts()
        self._call_tasks: set[asyncio.Task[Any]] = set()
        self._config: SessionConfig | None = None

    def run_blocking(self, create_config: Callable[[], SessionConfig]) -> Result:
        config = create_config()
        assert isinstance(config.shared_oracle, Oracle)
        active_runs.add_run(config.shared_oracle, self._task.get_loop())
        self._config = config
        self._workers = validate_workers(config, self._requested_workers, self._executor)
        with SessionController(config) as controller:
            return Runner(controller, self._interrupts).run(self._create_pool)

    async def stop(self, thread: asyncio.Future[Result]) -> None:
        """Let the running calls finish if they can be stored, and wait for the `thread` to end."""
        self._interrupts.count += 1
        thread.add_done_callback(lambda _: thread.exception())  # it is expected, so not logged
        if self._config is not None and self._config.store is not None:
            with suppress(asyncio.CancelledError):  # cancelling again abandons the calls
                await asyncio.wait([thread], timeout=CANCELLATION_TIMEOUT)
        for task in self._call_tasks:
            task.cancel()
        while not thread.done():
            await asyncio.wait([thread], timeout=0.5)
            self._interrupts.count += 1  # an executor's calls cannot be cancelled, only abandoned

    async def close_oracle(self) -> None:
        """Close the oracle's connections on this loop, unless another run still uses them."""
        if self._config is None or not isinstance(oracle := self._config.shared_oracle, Oracle):
            return
        if active_runs.remove_run(oracle, self._task.get_loop()):
            await oracle.close_async()

    def _create_pool(self, oracle: Oracle) -> Pool | None:
        if self._executor is not None:
            return create_pool(oracle, self._workers, self._executor)

        def submit(questions: Questions, payloads: Payloads | None) -> Future[CallResult]:
            call = self._call_oracle(oracle, questions, payloads)
            return asyncio.run_coroutine_threadsafe(call, self._task.get_loop())

        return Pool(self._workers, submit)

    async def _call_oracle(
        self, oracle: Oracle, questions: Questions, payloads: Payloads | None
    ) -> CallResult:
        # `cancelling` changes as soon as cancel() is called, before the task itself resumes.
        if self._interrupts.count or self._task.cancelling() > self._initial_cancel_count:
            unsent = questions.to_answers(Outcome.WITHDRAWN, cost=np.zeros(len(questions)))
            return CallResult(questions, unsent)
        task = asyncio.current_task()
        assert task is not None
        self._call_tasks.add(task)
        task.add_done_callback(self._call_tasks.discard)
        start_time = time.perf_counter()
        try:
            if payloads is None:
                return calls.validate_batch(
                    questions, await _invoke(oracle.compare_batch, questions)
                )
            method, arguments = calls.get_method(oracle, payloads, prefer_async=True)
            answer = calls.convert_reply(oracle, payloads, await _invoke(method, *arguments))
        except (Exception, SystemExit) as error:
            return calls.create_failure(questions, error)
        return calls.combine_replies(questions, [Reply(answer, time.perf_counter() - start_time)])


async def _invoke(function: Callable[..., Any], *arguments: Any) -> Any:
    """Await `function` on this loop. A plain function may block, so it runs in a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    reply = await asyncio.wrap_future(DaemonThreadExecutor().submit(function, *arguments))
    return await reply if inspect.isawaitable(reply) else reply
