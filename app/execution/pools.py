"""Submission of concurrent oracle calls to threads, a process pool or another executor."""

import contextvars
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import lru_cache, partial
from typing import Any, NamedTuple
lazy from concurrent.futures.process import ProcessPoolExecutor

from duelrank.core.errors import InputError
from duelrank.core.oracle import Oracle
from duelrank.core.questions import Payloads, Questions
from duelrank.execution import calls
from duelrank.execution.calls import CallResult
lazy from duelrank.execution.dask import create_cluster_pool

MAX_WORKERS = 10_000

_LOAD_LOCK = threading.Lock()
_unpickle_cached: Callable[[bytes], Oracle] = lru_cache(maxsize=4)(pickle.loads)


class Pool(NamedTuple):
    """`submit(questions, payloads)` starts a call. At most `worker_count` run at a time.

    With `can_cancel`, a future that can be cancelled is known not to have started.
    """

    worker_count: int
    submit: Callable[[Questions, Payloads | None], Future[CallResult]]
    can_cancel: bool = False


def create_pool(oracle: Oracle, workers: int, executor: Executor | None) -> Pool | None:
    """Return the pool that makes concurrent calls, or None if they are sequential.

    Args:
        oracle: The oracle to call.
        workers: The number of concurrent calls. With an `executor`, 1 means all of its workers.
        executor: What runs the calls, or None for a thread per call.
    """
    if workers == 1 and executor is None:
        return None
    if type(executor).__module__.startswith("distributed."):
        return create_cluster_pool(oracle, workers, executor)
    if workers == 1:
        workers = getattr(executor, "_max_workers", 1)  # executors have no public size
    if executor is not None and isinstance(executor, ProcessPoolExecutor):
        pickled_oracle = pickle_oracle(oracle, pickle.dumps)
        task = partial(call_pickled_oracle, pickled_oracle)
    else:
        task = partial(calls.call_oracle, oracle)
    submit = (executor or DaemonThreadExecutor()).submit
    return Pool(
        workers, lambda questions, payloads: submit(task, questions, payloads), can_cancel=True
    )


def pickle_oracle(oracle: Oracle, dumps: Callable[[Any], bytes]) -> bytes:
    """Serialize `oracle` with `dumps`, so that a failure precedes any charge for a call."""
    try:
        return dumps(oracle)
    except Exception as error:
        raise InputError(f"The oracle cannot be pickled for its workers: {error!r}") from error


def call_pickled_oracle(
    pickled_oracle: bytes, questions: Questions, payloads: Payloads | None
) -> CallResult:
    """Ask `questions` about `payloads` in a worker process.

    Each process loads `pickled_oracle` once, so the oracle keeps its state between calls.
    """
    with _LOAD_LOCK:
        oracle = _unpickle_cached(pickled_oracle)
    return calls.call_oracle(oracle, questions, payloads)


class DaemonThreadExecutor(Executor):
    """Starts a thread per call. Unlike a pool's threads, these do not block interpreter exit."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        future.set_running_or_notify_cancel()

        def run_call() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        context = contextvars.copy_context()
        threading.Thread(
            target=run_call, name="duelrank-worker", daemon=True, context=context
        ).start()
        return future
