"""A money cap that several concurrent sessions share."""

import threading
from collections.abc import Mapping

from duelrank.core.budget import count_affordable_calls


class SharedCap:
    """Keeps the sum of the sessions' costs within `max_cost`. It is thread-safe.

    Args:
        max_cost: The cap.
        costs: By session name, what each has been charged so far.
    """

    def __init__(self, max_cost: float, costs: Mapping[str, float]) -> None:
        self.max_cost = max_cost
        self._costs = dict(costs)
        self._total = sum(costs.values())
        self._lock = threading.Lock()

    def reserve_calls(self, name: str, cost: float, count: int, max_call_cost: float) -> int:
        """Return how many of `count` more calls at `max_call_cost` the session `name` may make.

        They stay reserved until its next call of this method. `cost` is its charge without them.
        """
        with self._lock:
            others = self._total - self._costs.get(name, 0.0)
            granted = max(
                0, min(count, count_affordable_calls(self.max_cost, others + cost, max_call_cost))
            )
            self._costs[name] = cost + granted * max_call_cost
            self._total = others + self._costs[name]
            return granted
