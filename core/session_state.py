"""The records of a session that the store persists."""

import enum
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from duelrank.core.answers import NO_ANSWERS, Answers
from duelrank.core.budget import Goal, Spend, StopReason
from duelrank.core.model import Estimate
from duelrank.core.outcomes import Outcome, Status
from duelrank.core.prior import PriorKnowledge
from duelrank.core.prior_arrays import ArrayBlock, assemble_prior
from duelrank.core.questions import Questions
from duelrank.core.release import VERSION
from duelrank.core.response_blocks import ContextKey, ResponseBlock, assemble_responses
from duelrank.core.responses import Responses
from duelrank.core.utils.arrays import IdArray, to_id_array


class RetractionKind(enum.StrEnum):
    UNDO = "undo"  # one answer
    EXCLUDE = "exclude"  # all answers of a judge
    READMIT = "readmit"  # reverses EXCLUDE
    WITHDRAW = "withdraw"  # all answers about an item
    RESTORE = "restore"  # reverses WITHDRAW


@attrs.frozen
class Retraction:
    """A logged event that takes answers out of the ranking, or puts them back.

    Depending on `kind`, its target is `answer` (an index into the log), `item_id` or `judge`.
    """

    kind: RetractionKind = attrs.field(converter=RetractionKind)
    answer: int | None = None
    item_id: int | None = None
    judge: str | None = None


@attrs.frozen
class RetractionState:
    """The undone `answers`, withdrawn `items` and excluded `judges` after some retractions."""

    answers: tuple[int, ...]
    items: frozenset[int]
    judges: frozenset[str]

    @classmethod
    def from_retractions(cls, retractions: Iterable[Retraction]) -> RetractionState:
        """Return the state after applying `retractions` in order."""
        answers, items, judges = [], {}, {}
        for retraction in retractions:
            if retraction.answer is not None:
                answers.append(retraction.answer)
            elif retraction.item_id is not None:
                items[retraction.item_id] = retraction.kind is RetractionKind.WITHDRAW
            elif retraction.judge is not None:
                judges[retraction.judge] = retraction.kind is RetractionKind.EXCLUDE
        return cls(
            tuple(answers),
            frozenset(item for item, is_withdrawn in items.items() if is_withdrawn),
            frozenset(judge for judge, is_excluded in judges.items() if is_excluded),
        )

    def get_positions(self, answers: Answers) -> frozenset[int]:
        """Return the indices of the retracted votes and skips in `answers`."""
        if not self.items and not self.judges:
            return frozenset(self.answers)
        # A list still orders its other items.
        is_undone = answers.has_any_item(list(self.items)) & ~answers.is_list
        judges = answers.get_detail("judge").tolist()
        is_undone |= np.array([judge in self.judges for judge in judges], bool)
        is_undone &= answers.has_status(Status.VOTED, Status.SKIPPED)
        return frozenset((*self.answers, *np.flatnonzero(is_undone).tolist()))


Pair = frozenset[int]
type QuestionKey = tuple[Pair, int | None]  # with the context id, whichever item is shown first


@attrs.frozen
class AssignedQuestion:
    """A question that is assigned to `judge`. `number` identifies it within its session.

    Only a leaderboard's question has a `context_id`.
    """

    number: int
    left: int
    right: int
    judge: str
    context_id: int | None = None

    @property
    def pair(self) -> Pair:
        return frozenset((self.left, self.right))

    @property
    def key(self) -> QuestionKey:
        return self.pair, self.context_id

    @property
    def question(self) -> Questions:
        question = Questions.from_pairs([self.left], [self.right], number=self.number)
        if self.context_id is None:
            return question
        return attrs.evolve(question, context_ids=to_id_array([self.context_id]))


@attrs.frozen
class Plan:
    """The settings that, together with the answers, determine a leg's questions."""

    goal: Goal
    item_count: int
    strategy: str
    options: Mapping[str, Any]
    seed: int
    max_call_cost: float | None
    release: str = VERSION
    method: str | None = None
    method_options: Mapping[str, Any] | None = None


@attrs.frozen
class Leg:
    """A segment of a session that runs under one `plan`.

    Attributes:
        reason: Why the leg was opened.
        answers_before: The number of logged answers when the leg was opened.
        retractions_before: The number of logged retractions at that time.
        command: The serialized command line, from which `resume` rebuilds the run.
        fingerprint: The oracle's new fingerprint, if this leg accepted a change to it.
        edited_hashes: The new content hash of each edited item, by label.
    """

    plan: Plan
    reason: str
    answers_before: int
    retractions_before: int
    command: Mapping[str, Any] | None
    fingerprint: Mapping[str, Any] | None = None
    edited_hashes: Mapping[str, str | None] | None = None


@attrs.frozen(eq=False)
class LegResult:
    """The estimate from the first `answers_before` answers. It is stored when a leg finishes."""

    leg: int
    answers_before: int
    stop: StopReason | None
    strategy: str
    level: float
    estimate: Estimate


@attrs.frozen(eq=False)
class LoggedRound:
    """An elimination round that ended after `answers_before` answers.

    `number` counts from 0 within the `leg`.
    """

    leg: int
    number: int
    answers_before: int
    survivors: IdArray
    voters: IdArray | None
    extras: Mapping[str, Any]


@attrs.define(eq=False)
class SessionState:
    """Everything that is logged for one session.

    Attributes:
        unanswered_reservations: The reserved cost of each sent question that has no answer.
        conclusion: The most recently stored result.
        judges: The names of a study's judges.
        assigned_questions: A study's questions, each with its outcome, or None if unanswered.
        array_blocks: The changes to the initial scores and the features.
        contexts: A leaderboard's contexts, in the order of their ids.
        response_blocks: The changes to its responses.
    """

    legs: list[Leg] = attrs.field(factory=list)
    answers: Answers = attrs.field(default=NO_ANSWERS)
    retractions: list[Retraction] = attrs.field(factory=list)
    unanswered_reservations: list[float | None] = attrs.field(factory=list)
    question_count: int = 0
    conclusion: LegResult | None = None
    rounds: list[LoggedRound] = attrs.field(factory=list)
    judges: list[str] = attrs.field(factory=list)
    assigned_questions: list[tuple[AssignedQuestion, Outcome | None]] = attrs.field(factory=list)
    array_blocks: list[ArrayBlock] = attrs.field(factory=list)
    contexts: list[ContextKey] = attrs.field(factory=list)
    response_blocks: list[ResponseBlock] = attrs.field(factory=list)

    def assemble_responses(self, item_count: int, leg: int | None = None) -> Responses | None:
        """Return the responses of `item_count` items in `leg`, or by default in the last leg."""
        blocks = [block for block in self.response_blocks if leg is None or block.leg <= leg]
        return assemble_responses(blocks, self.contexts, item_count)

    def assemble_prior(self, item_count: int, leg: int | None = None) -> PriorKnowledge | None:
        """Return the prior of `item_count` items in `leg`, or by default in the last leg."""
        blocks = (block for block in self.array_blocks if leg is None or block.leg <= leg)
        return assemble_prior(blocks, item_count)

    def get_undone_positions(self, retraction_count: int | None = None) -> frozenset[int]:
        """Return the indices of the answers undone by the first `retraction_count` retractions.

        By default all retractions apply.
        """
        retractions = self.retractions[:retraction_count]
        return RetractionState.from_retractions(retractions).get_positions(self.answers)

    def get_current_result(self, answer_count: int) -> LegResult | None:
        """Return the stored result, or None if it is stale for a log of `answer_count` answers."""
        last = self.conclusion
        if last is None or (last.leg, last.answers_before) != (len(self.legs) - 1, answer_count):
            return None
        return last if len(self.retractions) == self.legs[-1].retractions_before else None

    def compute_spend(self) -> Spend:
        """Return the totals of the logged answers and the unanswered questions."""
        spend = Spend()
        spend.add_answers(self.answers)
        for reservation in self.unanswered_reservations:
            spend.add_unanswered(reservation)
        return spend
