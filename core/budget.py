"""A run's goal, its caps, and the accounting of what it has spent."""

import enum
import math
import sys
from collections import Counter

import attrs
import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.errors import InputError
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.validation import (
    MAX_COST,
    validate_integer,
    validate_number,
    validate_probability,
)


@attrs.frozen
class Goal:
    """What a run is to find, and when it stops.

    Attributes:
        k: The number of top items to find, or None for the full order.
        budget: The number of comparisons to spend.
        max_cost: The cap on the total cost.
        confidence: The confidence at which to stop.
        max_rounds: The maximum number of sequential round trips to the oracle in one run.
    """

    k: int | None = None
    budget: int | None = None
    max_cost: float | None = None
    confidence: float | None = None
    max_rounds: int | None = None

    def validate(self, item_count: int) -> Goal:
        """Return a validated copy for `item_count` items, or raise `InputError`."""
        k, budget, max_cost, confidence, max_rounds = attrs.astuple(self, recurse=False)
        return Goal(
            validate_k(k, item_count),
            None if budget is None else validate_integer("budget", budget, 0),
            None if max_cost is None else validate_number("max_cost", max_cost, 0, MAX_COST),
            None if confidence is None else validate_probability("confidence", confidence),
            None if max_rounds is None else validate_integer("max_rounds", max_rounds, 1),
        )

    @property
    def has_budget(self) -> bool:
        """Whether there is a budget to spend. `max_cost` is only a limit, so it does not count."""
        return self.budget is not None

    @property
    def has_stop_condition(self) -> bool:
        """Whether `budget` or `confidence` ends the run, and not the strategy's own criterion."""
        return self.has_budget or self.confidence is not None

    @property
    def target_confidence(self) -> float | None:
        """The confidence at which to stop, or None if only `budget` is set."""
        return self.confidence if self.has_stop_condition else self.default_confidence

    @property
    def default_confidence(self) -> float:
        return 0.95 if self.k is None else 0.9


class UnboundedGoal(Goal):
    """The goal of a study with no budget and no confidence, which runs until it is stopped."""

    @property
    def has_budget(self) -> bool:
        return True


def validate_k(k: object, item_count: int) -> int | None:
    """Return `k` as an int from 1 to `item_count`, or None if it is None."""
    if k is None:
        return None
    count = validate_integer("k", k, 1)
    if count > item_count:
        raise InputError(f"k must be at most the number of items, {item_count:,}, got {count:,}.")
    return count


class StopReason(enum.StrEnum):
    """Why a run ended."""

    BUDGET = "budget"
    MAX_COST = "max_cost"
    MAX_ROUNDS = "max_rounds"
    CONFIDENCE = "confidence"
    STALLED = "stalled"  # more answers no longer raised the confidence
    EXHAUSTED = "exhausted"  # the oracle has no answerable pair left
    COMPLETE = "complete"  # the strategy has no more questions
    QUIT = "quit"
    INTERRUPTED = "interrupted"
    FAILED = "failed"

    @property
    def is_final(self) -> bool:
        """Whether resuming with the same settings would ask no further question."""
        return self not in (StopReason.QUIT, StopReason.INTERRUPTED, StopReason.FAILED)

    __repr__ = str.__repr__


# Costs are summed as integers, so that five calls at 0.01 fit a cap of 0.05 exactly.
_FIXED_POINT_SCALE = 10**12


def _to_fixed_point(cost: float) -> int:
    return round(cost * _FIXED_POINT_SCALE)


def count_affordable_calls(max_cost: float, cost: float, max_call_cost: float) -> int:
    """Return how many calls at `max_call_cost` fit between `cost` and `max_cost`."""
    return _count_calls(_to_fixed_point(max_cost) - _to_fixed_point(cost), max_call_cost)


def _count_calls(fixed_point_amount: int, max_call_cost: float) -> int:
    return fixed_point_amount // max(1, _to_fixed_point(max_call_cost))


def check_call_costs(
    answers: Answers, goal: Goal, max_call_cost: float | None, error_type: type[Exception]
) -> None:
    """Raise `error_type` if `goal` has a `max_cost` and `answers` exceed `max_call_cost`."""
    if goal.max_cost is not None and max_call_cost is not None and "cost" in answers.details:
        cost = float(np.nan_to_num(answers.details["cost"]).max(initial=0))
        if _to_fixed_point(cost) > _to_fixed_point(max_call_cost):
            raise error_type(
                f"A call cost {cost:g}, which exceeds max_call_cost={max_call_cost:g}, "
                f"so max_cost={goal.max_cost:g} cannot be enforced. Raise max_call_cost."
            )


@attrs.define
class Spend:
    """A session's answer counts and total cost.

    Attributes:
        outcome_counts: The number of answers with each outcome, without the reused ones.
        unanswered_count: Questions that were sent and have no logged answer. They stay charged.
        reused: The number of answers that were copied from other sessions.
    """

    outcome_counts: Counter[int] = attrs.field(factory=Counter)
    unanswered_count: int = 0
    reused: int = 0
    _fixed_point_cost: int = 0

    @property
    def comparisons(self) -> int:
        counts = self.outcome_counts
        return counts[Outcome.LEFT] + counts[Outcome.RIGHT] + counts[Outcome.TIE]

    @property
    def cost(self) -> float:
        return self._fixed_point_cost / _FIXED_POINT_SCALE

    def add_unanswered(self, reservation: float | None, count: int = 1) -> None:
        """Charge `reservation` for each of `count` questions that have no answer."""
        self.unanswered_count += count
        self._fixed_point_cost += count * _to_fixed_point(reservation or 0)

    def add_answers(self, answers: Answers) -> None:
        """Add the outcomes and costs of `answers` to the totals."""
        outcomes = answers.outcome
        if "reused_seq" in answers.details:
            outcomes = outcomes[np.isnan(answers.details["reused_seq"])]
            self.reused += len(answers) - len(outcomes)
        for outcome, count in enumerate(np.bincount(outcomes).tolist()):
            self.outcome_counts[outcome] += count
        if "cost" in answers.details:
            costs = answers.details["cost"].tolist()
            self._fixed_point_cost += sum(
                _to_fixed_point(cost) for cost in costs if not math.isnan(cost)
            )

    def get_cost(self, open_count: int, max_call_cost: float | None) -> float:
        """Return `cost` plus `max_call_cost` for each of `open_count` open questions."""
        reserved = open_count * _to_fixed_point(max_call_cost or 0)
        return (self._fixed_point_cost + reserved) / _FIXED_POINT_SCALE

    def get_capacity(
        self, goal: Goal, open_count: int, max_call_cost: float | None
    ) -> tuple[int, StopReason]:
        """Return how many more questions the caps of `goal` allow, and the tighter cap.

        Each of the `open_count` open questions, and each new one, reserves `max_call_cost`.
        """
        capacity = sys.maxsize if goal.budget is None else goal.budget - self.comparisons
        if goal.max_cost is not None and max_call_cost:
            remaining = _to_fixed_point(goal.max_cost) - self._fixed_point_cost
            call_count = _count_calls(remaining, max_call_cost)
            if call_count < capacity:
                return call_count - open_count, StopReason.MAX_COST
        return capacity - open_count, StopReason.BUDGET
