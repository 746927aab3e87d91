"""Tracks the concurrent runs of one oracle, which share its resources and its rate limit."""

import threading
from collections import Counter
from collections.abc import Generator, Hashable
from contextlib import contextmanager

import attrs

from duelrank.core.oracle import Oracle
from duelrank.execution.retry import Pause


@attrs.define
class _SharedState:
    pause: Pause = attrs.Factory(Pause)
    run_counts: Counter[Hashable] = attrs.Factory(Counter)  # by scope


_lock = threading.RLock()
_states: dict[int, _SharedState] = {}  # by the oracle's id, since it need not be hashable


def add_run(oracle: Oracle, scope: Hashable) -> Pause:
    """Count a run that uses the resources of `oracle` in `scope`, and return its shared pause."""
    with _lock:
        state = _states.setdefault(id(oracle), _SharedState())
        state.run_counts[scope] += 1
        return state.pause


def remove_run(oracle: Oracle, scope: Hashable) -> bool:
    """Reverse `add_run(oracle, scope)`, and return whether no run remains in that scope."""
    with _lock:
        state = _states[id(oracle)]
        state.run_counts -= Counter([scope])
        if not state.run_counts:
            del _states[id(oracle)]
        return scope not in state.run_counts


@contextmanager
def track_run(oracle: Oracle) -> Generator[Pause]:
    """Yield the pause that the runs of `oracle` share. The last of them closes `oracle`."""
    pause = add_run(oracle, None)
    try:
        yield pause
    finally:
        with _lock:  # closing may end calls, so no other run may start meanwhile
            if remove_run(oracle, None):
                oracle.close()
