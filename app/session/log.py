"""A session's log in memory. Each change is committed to the store before it is applied."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.items import Items
from duelrank.core.oracle import OracleProperties
from duelrank.core.outcomes import Outcome
from duelrank.core.prior_arrays import ArrayBlock, PriorUpdate, find_changed_blocks
from duelrank.core.questions import Questions
from duelrank.core.response_blocks import ContextKey, ResponseBlock
from duelrank.core.responses import Responses
from duelrank.core.session_state import (
    Leg,
    LegResult,
    LoggedRound,
    Plan,
    Retraction,
    RetractionState,
    SessionState,
)
from duelrank.core.strategy import Round
from duelrank.core.utils.arrays import IntArray
lazy from duelrank.storage.session_writer import SessionWriter


class NullWriter:
    """The writer of a session with no store, and of a dry run."""

    name: str | None = None

    def transaction(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _discard(self, *_: object) -> None:
        pass

    add_items = add_contexts = add_judge = add_leg = add_questions = add_answers = _discard
    add_retraction = add_round = add_conclusion = add_array_block = add_responses = _discard


class SessionLog:
    """Appends to a session's `state`, and keeps its `spend`, `retracted` and `prior` up to date.

    Args:
        items: The items, in the order of their stored ids.
        oracle: The properties of the judge.
        state: What the session has logged so far.
    """

    def __init__(self, items: Items, oracle: OracleProperties, state: SessionState) -> None:
        self.items = items
        self.writer: SessionWriter | NullWriter = NullWriter()
        self.spend = state.compute_spend()
        self.retracted = RetractionState.from_retractions(state.retractions)
        self.answer_count = len(state.answers)
        self.prior = state.assemble_prior(len(items))
        self.responses: Responses | None = None
        """In a leaderboard, the run's responses, with the ids of `items`."""
        self._oracle = oracle
        self._state = state
        self._unmerged_answers: list[Answers] = []
        self._current_round: int | None = None

    @property
    def state(self) -> SessionState:
        """Everything logged. Batches of answers are concatenated only when this is read."""
        if self._unmerged_answers:
            self._state.answers = Answers.concatenate(
                [self._state.answers, *self._unmerged_answers]
            )
            self._unmerged_answers = []
        return self._state

    @property
    def leg(self) -> Leg:
        return self._state.legs[-1]

    @property
    def leg_number(self) -> int:
        return len(self._state.legs) - 1

    @property
    def conclusion(self) -> LegResult | None:
        """The stored result, unless the log has changed since."""
        return self._state.get_current_result(self.answer_count)

    @property
    def logs_questions(self) -> bool:
        """Whether a question is stored before it is sent. A free one can be asked again."""
        return self.writer.name is not None and not self._oracle.free

    def get_comparisons(self, answer_count: int | None = None) -> Comparisons:
        """Return the first `answer_count` answers, or all, with the current retractions."""
        answers = self.state.answers[:answer_count]
        return Comparisons(
            self.items,
            answers,
            self.retracted.get_positions(answers),
            self._oracle.sided,
            self._oracle.fresh,
            ordered=self._oracle.ordered,
            withdrawn=self.retracted.items,
            is_study=bool(self._state.judges),
            prior=self.prior,
            responses=self.responses,
        )

    def add_leg(
        self, plan: Plan, reason: str, command: Mapping[str, Any] | None, **changes: Any
    ) -> None:
        """Open a leg with `plan`, the `reason` for it and the `command` that started it.

        `changes` are the `Leg` fields that record an accepted change.
        """
        retraction_count = len(self._state.retractions)
        leg = Leg(plan, reason, self.answer_count, retraction_count, command, **changes)
        self.writer.add_leg(leg)
        self._state.legs.append(leg)

    def add_items(self, items: Items, content_hashes: Sequence[str | None]) -> None:
        """Append `items` with their `content_hashes`. They get the next ids."""
        self.writer.add_items(items.labels, content_hashes)
        self.items = Items([*self.items.keys, *items.keys], [*self.items.payloads, *items.payloads])
        self.prior = self._state.assemble_prior(len(self.items))

    def find_prior_changes(self, update: PriorUpdate) -> list[ArrayBlock]:
        """Return the rows of `update` that differ from `prior`, as blocks of the next leg."""
        updated = update.apply(self.items, self.prior)
        return list(find_changed_blocks(self.prior, updated, self.leg_number + 1))

    def add_prior_changes(self, blocks: Sequence[ArrayBlock]) -> None:
        """Log `blocks`, before the leg that they belong to."""
        for block in blocks:
            self.writer.add_array_block(block)
        if blocks:
            self._state.array_blocks.extend(blocks)
            self.prior = self._state.assemble_prior(len(self.items))

    def add_responses(self, contexts: Sequence[ContextKey], block: ResponseBlock) -> None:
        """Log new `contexts` and the responses of `block`, before the leg that they belong to."""
        self.writer.add_responses(contexts, block)
        self._state.contexts.extend(contexts)
        self._state.response_blocks.append(block)

    def add_judge(self, name: str) -> None:
        self.writer.add_judge(name)
        self._state.judges.append(name)

    def add_questions(self, questions: Questions, judge: str | None) -> Questions:
        """Return `questions` with their numbers. `judge` is who receives them in a study."""
        if self.logs_questions:
            self.writer.add_questions(self.leg_number, questions, self._oracle.max_call_cost, judge)
        first_number = self._state.question_count
        self._state.question_count += len(questions)
        numbers = np.arange(first_number, self._state.question_count)
        return Questions(
            questions.item_ids, questions.repeat, numbers, context_ids=questions.context_ids
        )

    def add_answers(self, questions: Questions, answers: Answers) -> None:
        """Log `answers`, which line up with `questions`."""
        numbers = questions.number if self.logs_questions else None
        self._append_answers(self.leg_number, answers, numbers, self._current_round)

    def add_reused_answers(self, answers: Answers) -> None:
        """Log other sessions' `answers`, before the leg that starts from them."""
        if len(answers):
            self._append_answers(self.leg_number + 1, answers, None, None)

    def withdraw_lost_questions(self, questions: Questions) -> None:
        """Close `questions` that an earlier process left open, and that are known to be free."""
        self.add_answers(questions, questions.to_answers(Outcome.WITHDRAWN))
        self.spend.unanswered_count -= len(questions)

    def _append_answers(
        self, leg_number: int, answers: Answers, numbers: IntArray | None, round_number: int | None
    ) -> None:
        self.writer.add_answers(leg_number, answers, numbers, round_number)
        self._unmerged_answers.append(answers)
        self.answer_count += len(answers)
        self.spend.add_answers(answers)

    def add_rounds(self, closed_rounds: Sequence[Round] | None) -> None:
        """Log those of this leg's `closed_rounds` that are not logged yet."""
        if closed_rounds is None:
            return
        self._current_round = len(closed_rounds)
        logged = self._state.rounds
        start = logged[-1].number + 1 if logged and logged[-1].leg == self.leg_number else 0
        for number, closed in enumerate(closed_rounds[start:], start=start):
            entry = LoggedRound(
                self.leg_number,
                number,
                self.answer_count,
                closed.survivors,
                closed.voters,
                closed.extras,
            )
            self.writer.add_round(entry)
            logged.append(entry)

    def add_retractions(self, retractions: Sequence[Retraction]) -> None:
        """Log `retractions`, and update `retracted`."""
        for retraction in retractions:
            self.writer.add_retraction(retraction)
        self._state.retractions.extend(retractions)
        self.retracted = RetractionState.from_retractions(self._state.retractions)

    def add_conclusion(self, conclusion: LegResult) -> None:
        self.writer.add_conclusion(conclusion)
        self._state.conclusion = conclusion
