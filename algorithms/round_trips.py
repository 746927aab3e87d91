"""The division of a run into at most `max_rounds` sequential round trips."""

import math
import sys
from collections.abc import Callable

from duelrank.core.budget import StopReason
from duelrank.core.questions import NO_QUESTIONS, Questions
from duelrank.core.strategy import Strategy, Task

# Without a budget, the rounds share what a typical judge needs for the default confidence.
_PLANNED_INFORMATION_PER_ITEM, _PLANNED_INFORMATION_PER_SYSTEM = 8, 100


def count_pair_equivalents(item_count: float) -> float:
    """Return roughly how many votes on pairs a full order of `item_count` items is worth."""
    return item_count * math.log2(item_count) / 2


class RoundTrips:
    """Selects all the questions of a round before any is answered, and waits for all the answers.

    Args:
        task: The task, whose goal has `max_rounds`.
        strategy: The started strategy. If it terminates by itself, it sets each round's size.
    """

    def __init__(self, task: Task, strategy: Strategy) -> None:
        assert task.goal.max_rounds is not None
        self._task, self._strategy = task, strategy
        self._remaining_rounds = task.goal.max_rounds
        self._queue = NO_QUESTIONS

    def select_questions(
        self, limit: int, select_new: Callable[[int], Questions | StopReason]
    ) -> Questions | StopReason:
        """Return at most `limit` questions of the current round, or why none is available.

        `select_new` opens and returns at most a given number of the strategy's questions.
        """
        if not len(self._queue) and (stop_reason := self._start_round(select_new)):
            return stop_reason
        questions, self._queue = self._queue[:limit], self._queue[limit:]
        return questions

    def _start_round(
        self, select_new: Callable[[int], Questions | StopReason]
    ) -> StopReason | None:
        if self._remaining_rounds < 0:
            return StopReason.MAX_ROUNDS
        if self._task.pairs.open_counts.any():
            return StopReason.COMPLETE
        batches: list[Questions] = []
        # With no round left, one question shows whether the run would have ended anyway.
        missing_count = self._compute_round_size() if self._remaining_rounds > 0 else 1
        while missing_count > 0:
            if isinstance(selected := select_new(missing_count), StopReason):
                if not batches:
                    return selected
                break
            batches.append(selected)
            missing_count -= len(selected)
        self._remaining_rounds -= 1
        if self._remaining_rounds < 0:
            return StopReason.MAX_ROUNDS
        self._queue = Questions.concatenate(batches)
        return None

    def _compute_round_size(self) -> int:
        task = self._task
        if self._strategy.is_self_terminating:
            return sys.maxsize if task.budget is None else max(1, task.remaining_budget or 0)
        total = self._strategy.get_planned_count() if task.budget is None else task.budget
        if total is not None:
            return max(1, math.ceil((total - task.pairs.asked_count) / self._remaining_rounds))
        assert task.goal.max_rounds is not None
        per_item = (
            _PLANNED_INFORMATION_PER_SYSTEM if task.responses else _PLANNED_INFORMATION_PER_ITEM
        )
        planned = per_item * task.n / count_pair_equivalents(task.max_items)
        return math.ceil(planned / task.goal.max_rounds)
