"""The leases of open questions to a study's judges. It is a client of the session controller."""

import enum
import sys
from collections.abc import Set
from contextlib import suppress
from itertools import count, takewhile
from time import monotonic

import attrs

from duelrank.core.budget import StopReason
from duelrank.core.errors import InputError, StrategyError
from duelrank.core.outcomes import Answer, Outcome
from duelrank.core.questions import Questions
from duelrank.core.session_state import (
    AssignedQuestion,
    Retraction,
    RetractionKind,
    RetractionState,
)
from duelrank.core.utils.arrays import AnyArray, to_object_array
from duelrank.core.utils.digests import to_canonical_json
from duelrank.session.controller import SessionController
from duelrank.web.judge_state import (
    SUSPENDED_QUESTION_KEY,
    ExcludedPairs,
    JudgeAnswer,
    JudgeState,
    find_held_questions,
    restore_judges,
)
from duelrank.web.question_space import QuestionSpace

_REBUILD_TIME_FRACTION = 0.05  # the maximum fraction of time spent on rebuilds after undos


class VoteStatus(enum.StrEnum):
    """The result of submitting a vote."""

    COUNTED = "counted"
    REPEATED = "repeated"  # the same answer is already logged
    SUPERSEDED = "superseded"  # this judge has answered otherwise, or has undone the answer
    CLOSED = "closed"  # a quota, the budget or a change to an item has closed the question


class UndoStatus(enum.StrEnum):
    """The result of a request to undo an answer."""

    UNDONE = "undone"
    REPEATED = "repeated"  # the answer was already undone
    OUTDATED = "outdated"  # the answer is not the judge's latest, so nothing was undone


class Assignments:
    """Leases open questions to judges. It is not thread-safe.

    Args:
        controller: The study's session.
        lease_seconds: How long a judge keeps a question without asking for it again.

    Attributes:
        paused_items: The ids of the items that are not asked about, though their votes count.
    """

    def __init__(self, controller: SessionController, lease_seconds: float) -> None:
        self.controller = controller
        self.judges = restore_judges(controller.log.state)
        self._space = QuestionSpace(controller.log)
        self.paused_items: Set[int] = frozenset()
        self._lease_seconds = lease_seconds
        self._expiry_times: dict[JudgeState, float] = {}  # earliest first
        self._stop_reason: StopReason | None = None
        with controller.transaction():
            self._restore_leases()

    def _restore_leases(self) -> None:
        log = self.controller.log
        held_questions, logged = find_held_questions(log.state), log.state.assigned_questions
        if lost := [assigned.question for assigned, outcome in logged if outcome is None]:
            log.withdraw_lost_questions(Questions.concatenate(lost))
        self.rebuild_scheduler()  # runs the slow first fit before any judge waits for it
        for assigned in filter(self._can_ask, held_questions):
            self._reassign_question(judge := self.judges[assigned.judge], assigned)
            self._renew_lease(judge)

    @property
    def retracted(self) -> RetractionState:
        return self.controller.log.retracted

    @property
    def quota(self) -> int | None:
        """The maximum number of votes of each judge."""
        return (self.controller.log.leg.command or {}).get("quota") or None

    @property
    def reachable_quota(self) -> int | None:
        """`quota`, limited to the number of questions, since no judge gets one twice."""
        return None if self.quota is None else min(self.quota, self._space.count_questions())

    def add_judge(self, requested_name: str | None) -> JudgeState:
        """Add a judge. A `requested_name` that is in use gets a number appended."""
        if requested_name:
            names = (requested_name if n == 1 else f"{requested_name} ({n})" for n in count(1))
        else:
            names = (f"judge {n}" for n in count(len(self.judges) + 1))
        name = next(name for name in names if name not in self.judges)
        self.controller.log.add_judge(name)
        self.judges[name] = JudgeState(len(self.judges), name)
        return self.judges[name]

    def assign_questions(self, judge: JudgeState, limit: int) -> bool:
        """Bring the open questions of `judge` to at most `limit`, and renew their lease.

        Returns:
            Whether the judge has a question or can expect one later.
        """
        limit = min(limit, self._get_remaining_quota(judge))
        self._expiry_times.pop(judge, None)
        self._release_expired_questions()
        self._release_questions(judge, keep=limit)
        self._release_item_questions(judge, self.paused_items)
        if self._is_scheduler_stale and monotonic() > self._next_rebuild_time:
            self.rebuild_scheduler()
        stop_reason = self._fill_assignments(judge, limit)
        self._renew_lease(judge)
        # Other judges may release the questions that hold the rest of the budget, or of a round.
        if stop_reason in (StopReason.BUDGET, StopReason.COMPLETE):
            return len(self.controller.open_questions) > 0
        if stop_reason is StopReason.EXHAUSTED:
            return bool(self.paused_items - self.retracted.items)
        return len(judge.assigned_questions) > 0

    def record_vote(
        self, judge: JudgeState, number: int, outcome: Outcome, latency: float | None
    ) -> VoteStatus:
        """Log a vote or a skip. One whose lease has expired counts if the budget allows it.

        Args:
            judge: The judge who answered.
            number: The number of the question.
            outcome: The judge's choice.
            latency: The seconds that the judge took, if known.
        """
        answer = Answer(outcome, judge=judge.name, latency=latency)
        if (assigned := judge.unanswered_questions.get(number)) is None:
            closed = judge.closed_questions.get(number)
            if closed is None or (logged := judge.answers.get(closed.key)) is None:
                return VoteStatus.SUPERSEDED
            is_same = logged.is_equivalent(closed, outcome)
            return VoteStatus.REPEATED if is_same else VoteStatus.SUPERSEDED
        if not self._get_remaining_quota(judge) or not self._can_ask(assigned):
            return VoteStatus.CLOSED
        if assigned not in judge.assigned_questions:
            assigned = self._reassign_question(judge, assigned)
        if assigned is None:
            return VoteStatus.CLOSED
        # The judge is updated first, because the answer stays logged if the strategy raises.
        position, question = self.controller.log.answer_count, assigned.question
        judge.assigned_questions.remove(assigned)
        judge.add_answer(JudgeAnswer(position, assigned, outcome))
        judge.close_questions(assigned.key)
        self.controller.record_answers(question, question.collect_answers([answer]))
        if not self._get_remaining_quota(judge):
            self._probe_strategy()
        return VoteStatus.COUNTED

    def get_undoable_position(self, judge: JudgeState) -> int | None:
        """Return the log position of the latest answer of `judge`, if it can be undone."""
        answer = judge.latest_answer
        return answer.position if answer and judge.name not in self.retracted.judges else None

    def undo_answer(self, judge: JudgeState, position: int) -> UndoStatus:
        """Retract the latest answer of `judge` if it is at `position`, and reassign its pair."""
        if (answer := judge.latest_answer) is None or position != self.get_undoable_position(judge):
            is_undone = position in self.retracted.answers
            return UndoStatus.REPEATED if is_undone else UndoStatus.OUTDATED
        self._retract_answers([answer], RetractionKind.UNDO.value)
        self._is_scheduler_stale = True
        if self._can_ask(answer.assigned):
            self._reassign_question(judge, answer.assigned)
        return UndoStatus.UNDONE

    def replace_item(self, item_id: int, content_hash: str | None) -> None:
        """Log the new `content_hash` of `item_id`, and undo the answers about its old content."""
        outdated: list[JudgeAnswer] = []
        for judge in self.judges.values():
            self._release_item_questions(judge, {item_id})
            outdated += [answer for (pair, _), answer in judge.answers.items() if item_id in pair]
        label = self.controller.log.items.get_label(item_id)
        self._retract_answers(outdated, "edited items", {label: content_hash})
        self.rebuild_scheduler()

    def _retract_answers(
        self,
        answers: list[JudgeAnswer],
        reason: str,
        edited_hashes: dict[str, str | None] | None = None,
    ) -> None:
        """Undo `answers` in a new leg, whose budget has room to ask for each vote again."""
        goal = self.controller.log.leg.plan.goal
        if goal.budget is not None:
            goal = attrs.evolve(goal, budget=goal.budget + sum(each.is_vote for each in answers))
        for answer in answers:
            self.judges[answer.assigned.judge].remove_answer(answer)
        retractions = [Retraction(RetractionKind.UNDO, answer=each.position) for each in answers]
        self.controller.open_leg(reason, retractions, goal, edited_hashes)

    def set_excluded(self, judge: JudgeState, is_excluded: bool) -> None:
        """Retract the votes of `judge` if `is_excluded`, and otherwise restore them."""
        if is_excluded != (judge.name in self.retracted.judges):
            self._release_questions(judge)
            kind = RetractionKind.EXCLUDE if is_excluded else RetractionKind.READMIT
            self.controller.add_retraction(Retraction(kind, judge=judge.name))
            self.rebuild_scheduler()

    def set_withdrawn(self, item_id: int, is_withdrawn: bool) -> None:
        """Remove `item_id` from the study if `is_withdrawn`, and otherwise restore it."""
        if is_withdrawn == (item_id in self.retracted.items):
            return
        if is_withdrawn and len(self.controller.log.items) - len(self.retracted.items) <= 2:
            raise InputError("A study needs at least two items.")
        for judge in self.judges.values():
            self._release_item_questions(judge, {item_id})
        kind = RetractionKind.WITHDRAW if is_withdrawn else RetractionKind.RESTORE
        self.controller.add_retraction(Retraction(kind, item_id=item_id))
        self.rebuild_scheduler()

    def release_excess_questions(self) -> None:
        """Release the questions that a lowered budget has no room for, prefetched ones first."""
        holders = [judge for judge in self.judges.values() if judge.assigned_questions]
        while self.controller.get_capacity()[0] < 0:
            if not self._release_prefetched_question():
                self._release_questions(holders.pop())

    def suspend_leases(self) -> None:
        """Close every open question, and log those on screen for the next server to restore."""
        self._release_expired_questions()
        for judge in self.judges.values():
            self._release_questions(judge, keep=1)
        for judge in self.judges.values():
            if judge.assigned_questions:
                assigned = judge.assigned_questions.pop()
                extras = to_canonical_json({SUSPENDED_QUESTION_KEY: assigned.number})
                self._withdraw_question(assigned, extras=to_object_array([extras]))

    def get_strategy_stop_reason(self) -> StopReason | None:
        """Return why the strategy has no question for any judge, or None if it may have one."""
        is_round_open = self._stop_reason is StopReason.COMPLETE and self.controller.open_questions
        return None if is_round_open else self._stop_reason

    def rebuild_scheduler(self) -> None:
        """Restart the strategy, so that it sees every retraction and the current goal."""
        start_time = monotonic()
        self.controller.rebuild_scheduler()
        self._probe_strategy()
        self._is_scheduler_stale = False
        self._next_rebuild_time = start_time + (monotonic() - start_time) / _REBUILD_TIME_FRACTION

    def count_remaining_votes(self, judge: JudgeState) -> int:
        """Return how many more votes the quota and the number of questions allow `judge`."""
        withdrawn = self.retracted.items
        question_count = self._space.count_questions(withdrawn)
        answer_count = len(judge.answers)
        if withdrawn:
            answer_count = sum(withdrawn.isdisjoint(pair) for pair, _ in judge.answers)
        return min(self._get_remaining_quota(judge), question_count - answer_count)

    def _can_ask(self, assigned: AssignedQuestion) -> bool:
        is_withdrawn = not self.retracted.items.isdisjoint(assigned.pair)
        return not is_withdrawn and assigned.context_id in self._space.list_contexts(assigned.pair)

    def _get_remaining_quota(self, judge: JudgeState) -> int:
        if judge.name in self.retracted.judges:
            return 0
        return sys.maxsize if self.quota is None else max(0, self.quota - judge.vote_count)

    def _fill_assignments(self, judge: JudgeState, limit: int) -> StopReason | None:
        """Assign `judge` up to `limit` questions. If the judge has none, return why."""
        while len(judge.assigned_questions) < limit:
            excluded = ExcludedPairs(judge, self._space, self.paused_items)
            question = self.controller.select_questions(1, judge.name, excluded)
            stop_reason = self.controller.stop_reason
            if stop_reason not in (StopReason.BUDGET, StopReason.EXHAUSTED):  # not the strategy's
                self._stop_reason = stop_reason
            if len(question):
                self._add_assignment(judge, self._avoid_repeated_context(judge, question))
                continue
            if judge.assigned_questions:
                break
            if stop_reason is not StopReason.EXHAUSTED and self._is_scheduler_stale:
                self.rebuild_scheduler()
            elif stop_reason is StopReason.EXHAUSTED or not self._release_prefetched_question():
                return stop_reason
        return None

    def _reassign_question(
        self, judge: JudgeState, assigned: AssignedQuestion
    ) -> AssignedQuestion | None:
        """Replace the questions of `judge` by a copy of `assigned`, if the budget allows it."""
        self._release_questions(judge)
        self._release_expired_questions()
        while self.controller.get_capacity()[0] <= 0:
            if not self._release_prefetched_question():
                return None
        question = self.controller.force_question(assigned.question, judge.name)
        return self._add_assignment(judge, question)

    def _avoid_repeated_context(self, judge: JudgeState, question: Questions) -> Questions:
        """Return `question`, or its pair on another context if `judge` has had this one."""
        assigned = _to_assigned(question, judge)
        if not judge.has_question(assigned.key):
            return question
        self.controller.withdraw_questions(question)
        pair, contexts = assigned.pair, self._space.list_contexts(assigned.pair)
        remaining = [context for context in contexts if not judge.has_question((pair, context))]
        assigned = attrs.evolve(assigned, context_id=remaining[assigned.number % len(remaining)])
        return self.controller.force_question(assigned.question, judge.name)

    def _add_assignment(self, judge: JudgeState, question: Questions) -> AssignedQuestion:
        assigned = _to_assigned(question, judge)
        judge.assigned_questions.append(assigned)
        judge.unanswered_questions[assigned.number] = assigned
        return assigned

    def _release_questions(self, judge: JudgeState, keep: int = 0) -> None:
        while len(judge.assigned_questions) > keep:
            self._withdraw_question(judge.assigned_questions.pop())

    def _release_item_questions(self, judge: JudgeState, item_ids: Set[int]) -> None:
        """Release the questions of `judge`, from the first one about any of `item_ids` on."""
        for index, assigned in enumerate(judge.assigned_questions):
            if not item_ids.isdisjoint(assigned.pair):
                self._release_questions(judge, keep=index)

    def _renew_lease(self, judge: JudgeState) -> None:
        if judge.assigned_questions:
            self._expiry_times[judge] = monotonic() + self._lease_seconds

    def _release_expired_questions(self) -> None:
        now = monotonic()
        expired = takewhile(lambda judge: self._expiry_times[judge] < now, self._expiry_times)
        for judge in list(expired):
            del self._expiry_times[judge]
            self._release_questions(judge)

    def _release_prefetched_question(self) -> bool:
        """Release one assigned question that is not on screen. Return whether there was one."""
        for judge in self._expiry_times:
            if len(judge.assigned_questions) > 1:
                self._release_questions(judge, keep=1)
                return True
        return False

    def _withdraw_question(self, assigned: AssignedQuestion, **details: AnyArray) -> None:
        self.controller.withdraw_questions(assigned.question, **details)
        if self._stop_reason is StopReason.COMPLETE:  # the strategy needs this answer after all
            self._stop_reason = None

    def _probe_strategy(self) -> None:
        """Update the stop reason when no judge is about to ask the strategy for a question."""
        self._stop_reason = None
        with suppress(StrategyError):  # the next judge's request reports it
            self._stop_reason = self.controller.probe_stop_reason()


def _to_assigned(question: Questions, judge: JudgeState) -> AssignedQuestion:
    context_id = None if question.context_ids is None else question.context_ids.item()
    left, right = question.left.item(), question.right.item()
    return AssignedQuestion(question.number.item(), left, right, judge.name, context_id)
