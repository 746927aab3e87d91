"""The queue that serializes access to a study. Jobs that are queued together share one commit."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from duelrank.core.errors import DuelrankError, InputError, StoreError, StrategyError
from duelrank.core.result import Result
from duelrank.web.study import Study

type Job[T] = Callable[[Study], T]

logger = logging.getLogger(__name__)


class WriteQueue:
    """Runs jobs on `study` in one worker thread. Other threads must not modify `study`."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._is_study_open = True
        self._pending_jobs: SimpleQueue[tuple[Job[Any], Future[Any]]] = SimpleQueue()
        self._executor = ThreadPoolExecutor(1, "duelrank-write-queue")

    async def submit_job[T](self, job: Job[T]) -> T:
        """Call `job` with the study, and return its result once its writes are committed."""
        future: Future[T] = Future()
        self._pending_jobs.put((job, future))
        self._executor.submit(self._run_pending_jobs)
        return await asyncio.wrap_future(future)

    def close(self) -> Result | None:
        """Wait for pending jobs, store and return the result if any, and close the store."""
        self._executor.shutdown()
        self._ensure_study_open()
        with self.study.controller:
            return self.study.conclude()

    def _run_pending_jobs(self) -> None:
        batch = [self._pending_jobs.get() for _ in range(self._pending_jobs.qsize())]
        batch = [(job, future) for job, future in batch if future.set_running_or_notify_cancel()]
        if not batch:
            return
        try:
            self._ensure_study_open()
            with self.study.controller.transaction():
                results = [self._run_job(job) for job, _ in batch]
        except Exception as error:
            # Memory now has changes that were rolled back, so the next batch reloads the study.
            logger.error("Error: %s", error, exc_info=not isinstance(error, DuelrankError))
            self._is_study_open = False
            self.study.controller.close()
            results = [StoreError("The study cannot write to its store.")] * len(batch)
        for (_, future), result in zip(batch, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

    def _run_job(self, job: Job[Any]) -> Any:
        """Return the result of `job`, or its error if that needs no rollback of the batch."""
        try:
            return job(self.study)
        except InputError as error:
            return error
        except StrategyError as error:
            logger.error("Error: %s", error)
            return error

    def _ensure_study_open(self) -> None:
        if not self._is_study_open:
            self.study.reopen_session()
            self._is_study_open = True
