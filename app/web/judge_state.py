"""The questions and answers of each judge, and their recovery from a session's log."""

import json
from collections.abc import Set
from itertools import takewhile

import attrs
import numpy as np

from duelrank.core.outcomes import Outcome
from duelrank.core.session_state import (
    AssignedQuestion,
    QuestionKey,
    RetractionState,
    SessionState,
)
from duelrank.web.question_space import QuestionSpace

# The extras key under which a stopping server logs the number of a question that a judge holds.
SUSPENDED_QUESTION_KEY = "suspended_question"


@attrs.frozen
class JudgeAnswer:
    """A vote or a skip on `assigned`. `position` is its index in the log."""

    position: int
    assigned: AssignedQuestion
    outcome: Outcome

    @property
    def is_vote(self) -> bool:
        return self.outcome is not Outcome.SKIP

    def is_equivalent(self, assigned: AssignedQuestion, outcome: Outcome) -> bool:
        """Return whether `outcome` says the same about `assigned`, whose sides may be swapped."""
        if outcome in (Outcome.LEFT, Outcome.RIGHT) and assigned.left != self.assigned.left:
            outcome = Outcome.RIGHT if outcome is Outcome.LEFT else Outcome.LEFT
        return outcome is self.outcome


@attrs.define(eq=False)
class JudgeState:
    """The questions and answers of one judge.

    Attributes:
        number: The judge's index in the study.
        name: The judge's unique name.
        assigned_questions: The judge's open questions, with the one on screen first.
        unanswered_questions: The open and released questions by number. Both accept a vote.
        closed_questions: The other questions by number.
        answers: The judge's answers that are not undone, by question and in log order.
        vote_count: How many of `answers` are votes.
    """

    number: int
    name: str
    assigned_questions: list[AssignedQuestion] = attrs.field(factory=list)
    unanswered_questions: dict[int, AssignedQuestion] = attrs.field(factory=dict)
    closed_questions: dict[int, AssignedQuestion] = attrs.field(factory=dict)
    answers: dict[QuestionKey, JudgeAnswer] = attrs.field(factory=dict)
    vote_count: int = 0

    @property
    def latest_answer(self) -> JudgeAnswer | None:
        return next(reversed(self.answers.values()), None)

    def add_answer(self, answer: JudgeAnswer) -> None:
        """Append `answer`, and update the vote count."""
        self.answers[answer.assigned.key] = answer
        self.vote_count += answer.is_vote

    def remove_answer(self, answer: JudgeAnswer) -> None:
        """Remove `answer`, and update the vote count."""
        del self.answers[answer.assigned.key]
        self.vote_count -= answer.is_vote

    def has_question(self, key: QuestionKey) -> bool:
        """Return whether the judge has answered or holds the question `key`."""
        return key in self.answers or any(key == held.key for held in self.assigned_questions)

    def close_questions(self, key: QuestionKey) -> None:
        """Reject late votes on earlier copies of the question `key`, which has been answered."""
        for number, assigned in list(self.unanswered_questions.items()):
            if assigned.key == key:
                self.closed_questions[number] = self.unanswered_questions.pop(number)


@attrs.frozen(eq=False)
class ExcludedPairs:
    """The pairs that have no question of `space` left for `judge`, or one of the `paused_items`."""

    judge: JudgeState
    space: QuestionSpace
    paused_items: Set[int]

    def __contains__(self, pair: object) -> bool:
        assert isinstance(pair, frozenset)
        return not self.paused_items.isdisjoint(pair) or all(
            self.judge.has_question((pair, context)) for context in self.space.list_contexts(pair)
        )

    def __bool__(self) -> bool:
        return bool(self.judge.answers or self.judge.assigned_questions or self.paused_items)


def restore_judges(state: SessionState) -> dict[str, JudgeState]:
    """Return each judge's state from the log `state`, with no assigned question."""
    undone = set(RetractionState.from_retractions(state.retractions).answers)
    judges = {name: JudgeState(number, name) for number, name in enumerate(state.judges)}
    answers = state.answers
    contexts = np.full(len(answers), None) if answers.context_ids is None else answers.context_ids
    columns = answers.left, answers.right, answers.outcome, answers.get_detail("judge"), contexts
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for position, (left, right, outcome, name, context_id) in enumerate(rows):
        if outcome <= Outcome.SKIP and position not in undone:
            assigned = AssignedQuestion(-1, left, right, name, context_id)
            judges[name].add_answer(JudgeAnswer(position, assigned, Outcome(outcome)))
    for assigned, outcome in state.assigned_questions:
        judges[assigned.judge].unanswered_questions[assigned.number] = assigned
        if outcome not in (None, Outcome.WITHDRAWN):
            judges[assigned.judge].close_questions(assigned.key)
    return judges


def find_held_questions(state: SessionState) -> list[AssignedQuestion]:
    """Return the question that each judge had on screen when the server that wrote `state` ended.

    A server that is killed leaves them open. One that is stopped logs them last, as suspended.
    """
    trailing_extras = takewhile(bool, state.answers.get_detail("extras")[::-1])
    suspended = {json.loads(extras).get(SUSPENDED_QUESTION_KEY) for extras in trailing_extras}
    held: dict[str, AssignedQuestion] = {}
    for assigned, outcome in reversed(state.assigned_questions):
        if outcome is None:  # a judge's earliest open question is on screen
            held[assigned.judge] = assigned
        elif assigned.number in suspended:
            held.setdefault(assigned.judge, assigned)
    return list(held.values())
