"""Oracle calls on a Dask cluster.

By default Dask merges identical calls into one task, interprets a tuple or a string among the
arguments as part of its graph, and reruns a task whose worker dies. This module prevents all three
from affecting the answers or the spend.
"""

import dis
import io
import pickle
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

from duelrank.core.errors import InputError, TryAgain, create_missing_extra_error
from duelrank.core.oracle import Oracle
from duelrank.core.questions import Payloads, Questions
from duelrank.execution import calls
from duelrank.execution.calls import CallResult
from duelrank.execution.pools import MAX_WORKERS, Pool, call_pickled_oracle, pickle_oracle
from duelrank.plugins.loaders import JUDGE_MODULE_PREFIX

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise create_missing_extra_error("A cluster", "Dask", "dask") from error


@contextmanager
def connect_to_cluster(address: str) -> Iterator[Executor]:
    """Connect to the scheduler at `address`, and provide an executor for its workers."""
    try:
        client = distributed.Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"There is no Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor()


def create_cluster_pool(oracle: Oracle, workers: int, executor: Any) -> Pool:
    """Return a pool that makes calls on a cluster.

    Args:
        oracle: The oracle to call.
        workers: The number of concurrent calls, or 1 for the cluster's thread count.
        executor: A Dask client, or the result of its `get_executor`.
    """
    if isinstance(executor, distributed.Client):
        executor = executor.get_executor()
    client = executor._client
    if workers == 1:
        workers = min(MAX_WORKERS, sum(client.nthreads().values()) or 1)
    for name in list(sys.modules):
        if name.startswith(JUDGE_MODULE_PREFIX):  # the workers cannot import these
            cloudpickle.register_pickle_by_value(sys.modules[name])
    pickled_oracle = pickle_oracle(oracle, _serialize)

    def submit_call(questions: Questions, payloads: Payloads | None) -> Future[CallResult]:
        arguments, call_id = _serialize((questions, payloads)), f"duelrank-{uuid4().hex}"
        is_paid = bool(oracle.max_call_cost)
        # A reservation pays for one attempt. The event is set until a worker starts that attempt,
        # and clearing it also removes it from the scheduler.
        reservation = distributed.Event(call_id, client)
        if is_paid:
            reservation.set()
        try:
            future: Future[CallResult] = executor.submit(
                _run_task, pickled_oracle, arguments, call_id, is_paid
            )
        except Exception:
            reservation.clear()
            raise
        return future

    return Pool(workers, submit_call)


def _run_task(pickled_oracle: bytes, arguments: bytes, call_id: str, is_paid: bool) -> CallResult:
    reservation = distributed.Event(call_id)
    is_rerun = is_paid and not reservation.is_set()
    if is_paid:
        reservation.clear()
    questions, payloads = pickle.loads(arguments)
    if is_rerun:
        return calls.create_failure(
            questions, TryAgain("A worker was lost during the call.", tries=3)
        )
    return call_pickled_oracle(pickled_oracle, questions, payloads)


class _LazyImportPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle copies a function's globals, and fails on an unresolved `lazy import`."""

    def reducer_override(self, obj: Any) -> Any:
        is_function = isinstance(obj, FunctionType)
        if is_function and super().reducer_override(obj) is not NotImplemented:  # by value
            _resolve_lazy_imports(obj.__code__, obj.__globals__)
        return super().reducer_override(obj)


def _serialize(value: object) -> bytes:
    buffer = io.BytesIO()
    _LazyImportPickler(buffer).dump(value)
    return buffer.getvalue()


def _resolve_lazy_imports(code: CodeType, namespace: dict[str, Any]) -> None:
    """Load the globals that `code` uses. `lazy import a.b` imports `a.b` only on access to `b`."""
    value = None
    for instruction in dis.get_instructions(code):
        operation, operand = instruction.opname, instruction.argval
        if operation == "LOAD_GLOBAL" and operand in namespace:
            value = eval(operand, namespace)  # unlike indexing, this resolves and rebinds the name
        elif operation == "LOAD_ATTR" and isinstance(value, ModuleType):
            value = getattr(value, operand, None)
        elif isinstance(operand, CodeType):
            _resolve_lazy_imports(operand, namespace)
        elif operation != "EXTENDED_ARG":
            value = None
