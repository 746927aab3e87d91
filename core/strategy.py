"""The strategy interface: what selects the items to compare."""

# attrs evaluates annotations that are not strings, which would import `QuestionIndex` and so numba.
from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from duelrank.core.answers import Answers
from duelrank.core.budget import Goal, StopReason
from duelrank.core.errors import StrategyError
from duelrank.core.prior import PriorKnowledge
from duelrank.core.responses import Responses
from duelrank.core.utils.arrays import IdArray
from duelrank.core.utils.options import get_constructor_options
lazy from duelrank.core.question_index import QuestionIndex


@attrs.frozen(eq=False)
class Task:
    """The input of a strategy.

    Attributes:
        n: The number of items, whose ids are 0 to n - 1.
        goal: The requested `k` (None for a sort), budget and confidence.
        budget: The maximum number of comparisons, including those of earlier legs, or None.
        fresh: Whether asking a pair again gives new evidence.
        ordered: Whether (a, b) and (b, a) are different questions.
        pairs: Which pairs have been asked, are open, and can be asked. Strategies only read it.
        rng: A random generator that differs between legs.
        seed: A seed that is the same in every leg.
        prior: The items' initial scores and features, if any.
        max_items: The most items in one question. It is 2 unless the strategy `supports_lists`.
        responses: In a leaderboard, the responses that can be asked about. The scheduler gives each
            question its context, so a strategy can ignore them and treat the judge as `fresh`.
    """

    n: int
    goal: Goal
    budget: int | None
    fresh: bool
    ordered: bool
    pairs: QuestionIndex
    rng: np.random.Generator
    seed: int
    prior: PriorKnowledge | None = attrs.field(default=None, kw_only=True)
    max_items: int = attrs.field(default=2, kw_only=True)
    responses: Responses | None = attrs.field(default=None, kw_only=True)

    @property
    def remaining_budget(self) -> int | None:
        """`budget` minus the votes and open questions, or None without a budget."""
        return None if self.budget is None else self.budget - self.pairs.asked_count

    @property
    def cutoff(self) -> int | None:
        """The number of top items to separate from the rest, or None if all are to be sorted."""
        return None if self.goal.k == self.n else self.goal.k

    def adjust_target(self, target: float | None) -> float | None:
        """Any guess at the top 95 of 100 has a high recall, so apply `target` to the other 5."""
        if target is None or self.cutoff is None:
            return target
        return max(target, 1 - (1 - target) * (self.n - self.cutoff) / self.cutoff)


@attrs.frozen
class Progress:
    """An estimate of the quality of the current result.

    Attributes:
        confidence: The expected recall of a top k, or fraction of correct pairs of a sort.
        is_verifying: Whether the run must continue regardless of `confidence`, because further
            answers could make the votes imply the result.
        is_stalled: Whether the questions that are left can hardly improve the result.
    """

    confidence: float
    is_verifying: bool = False
    is_stalled: bool = False


@attrs.frozen(eq=False)
class Round:
    """One elimination step.

    Attributes:
        survivors: The ids that are not eliminated.
        voters: The ids that the others were compared with, if any.
        extras: Strategy-specific JSON values.
    """

    survivors: IdArray
    voters: IdArray | None = None
    extras: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen
class Guarantee:
    """Whether a theoretical guarantee `applies`. `note` states it, or why it does not apply."""

    applies: bool
    note: str


@attrs.frozen(kw_only=True)
class StrategyDiagnostics:
    """What a strategy adds to the result.

    Attributes:
        survivor_recall: The expected fraction of the true top k that is among the survivors.
        guarantee: The status of the algorithm's theoretical guarantee, if it has one.
        warnings: Messages for the result's warnings.
    """

    survivor_recall: float | None = None
    guarantee: Guarantee | None = None
    warnings: Sequence[str] = ()

    def to_parameters(self) -> dict[str, Any]:
        """Return the entries of the result's `parameters`. The keys are stored data."""
        parameters: dict[str, Any] = {}
        if self.survivor_recall is not None:
            parameters["kept"] = self.survivor_recall
        if self.guarantee is not None:
            parameters["guarantee"] = self.guarantee.applies
            parameters["guarantee_note"] = self.guarantee.note
        return parameters


class Strategy(ABC):
    """An ask/tell state machine with no I/O.

    Its options are the constructor's parameters, each kept in an attribute of the same name.
    """

    name: str = ""

    is_self_terminating: bool = False
    """Whether it has a last question. If so, the default confidence does not stop it earlier."""

    returns_all_survivors: bool = False
    """Whether the result's `top` is all the survivors instead of k items."""

    selects_batches: bool = False
    """Whether `ask` hands out batches that neither its `limit` nor answers within them affect."""

    supports_lists: bool = False
    """Whether it can ask about more than two items, and `tell` accepts orders.

    If not, an order in the log reaches `tell` as the pairs that it implies.
    """

    task: Task

    def start(self, task: Task) -> None:
        """Reset all state for `task`. Any existing answers are then passed to `tell`."""
        self.task = task

    @abstractmethod
    def ask(self, limit: int) -> ArrayLike | None:
        """Return at most `limit` pairs of ids, each in either order.

        With `task.max_items` above 2, a row may have up to that many ids. They are shown in the
        order given, and a shorter row ends in -1.

        Earlier questions may still be open. None or no pairs means to wait for their answers or,
        if none is open, to stop.
        """

    def tell(self, answers: Answers) -> None:  # noqa: B027
        """Receive `answers` in any order, including non-votes and pairs that were not requested."""

    def survivors(self) -> ArrayLike | None:
        """Return the ids that are not eliminated, or None for all. Only these are ranked."""
        return None

    def get_progress(self) -> Progress | None:
        """Return the strategy's own estimate, or None to have the stopping rule compute one."""
        return None

    def get_planned_count(self) -> int | None:
        """Return how many questions it asks in all without a budget, if it knows in advance."""
        return None

    def get_stop_reason(self) -> StopReason:
        """Return why `ask` gave no pairs."""
        return StopReason.COMPLETE

    def get_rounds(self) -> Sequence[Round] | None:
        """Return the closed rounds for the session to store, or None if it has no rounds."""
        return None

    def get_diagnostics(self) -> StrategyDiagnostics:
        """Return what the result reports about this run."""
        return StrategyDiagnostics()

    def get_display_name(self) -> str:
        """Return the value of the result's `strategy`."""
        return self.name or type(self).__name__

    def get_options(self) -> Mapping[str, Any]:
        """Return the options that a stored session logs, as JSON values."""
        return get_constructor_options(self, StrategyError)
