"""The controller, which counts questions, enforces the caps and writes the log."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Self

import attrs
import numpy as np

from duelrank.algorithms.scheduler import Scheduler, create_scheduler
from duelrank.core.answers import Answers
from duelrank.core.budget import Goal, StopReason, check_call_costs
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import OracleError
from duelrank.core.item_failures import drop_trailing_non_votes
from duelrank.core.items import Items
from duelrank.core.outcomes import Outcome, Status
from duelrank.core.prior_arrays import NO_PRIOR_UPDATE, PriorUpdate
from duelrank.core.questions import NO_QUESTIONS, Payloads, Questions
from duelrank.core.result import Result
from duelrank.core.session_state import LegResult, Retraction, RetractionKind
from duelrank.core.strategy import Progress
from duelrank.core.utils.arrays import AnyArray
from duelrank.plugins.registry import get_registry
from duelrank.session.caps import warn_of_inherited_cap
from duelrank.session.config import MAX_BATCH_SIZE, SessionConfig
from duelrank.session.open_questions import OpenQuestions
from duelrank.session.results import build_result, compute_conclusion
from duelrank.session.resume import StartMode, open_session

_MIN_PREFETCHED_COUNT = 32


class SessionController:
    """Connects a strategy, a judge and a log. It is not thread-safe.

    The runners, `Session` and browser studies are its clients: they take questions from
    `select_questions` and return answers to `record_answers`. Properties and `get_` methods have
    no side effects.

    Args:
        config: The session to start or continue.
    """

    def __init__(self, config: SessionConfig) -> None:
        self.config = config
        self.open_questions = OpenQuestions()
        self.stop_reason: StopReason | None = None
        """Why the last attempt to select a question gave none."""
        self._prefetched = NO_QUESTIONS  # selected by the scheduler, but not yet logged
        self._deferred_votes: list[Answers] = []  # the scheduler needs none until it selects again
        self._undone_answers: list[Answers] = []
        self._unscheduled_numbers: set[int] = set()  # of open questions unknown to the scheduler
        self._uncommitted_answers: list[Answers] | None = None
        with ExitStack() as resources:
            self._opened = open_session(config, resources)
            self.log, self.start_mode = self._opened.log, self._opened.start_mode
            self.start_notice = self._opened.notice
            self._scheduler = None if self.log.conclusion else self._restore_scheduler()
            self._emit_event("duelrank_started", plan=self.log.leg.plan)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the store. Questions that are still open stay charged."""
        self._resources.close()

    @property
    def name(self) -> str | None:
        return self.log.writer.name

    @property
    def cost(self) -> float:
        """The money spent, plus the reservations of the open questions."""
        return self.log.spend.get_cost(len(self.open_questions), self.config.oracle.max_call_cost)

    @property
    def progress(self) -> Progress | None:
        return self._scheduler.stopping_rule.progress if self._scheduler else None

    @property
    def is_finished(self) -> bool:
        return self._scheduler is None or (self.stop_reason is not None and not self.open_questions)

    def get_capacity(self) -> tuple[int, StopReason]:
        """Return how many more questions the caps allow, and which cap is the tighter."""
        goal, max_call_cost = self.log.leg.plan.goal, self.config.oracle.max_call_cost
        return self.log.spend.get_capacity(goal, len(self.open_questions), max_call_cost)

    def select_questions(
        self,
        limit: int,
        judge: str | None = None,
        excluded_pairs: Container[frozenset[int]] = frozenset(),
    ) -> Questions:
        """Log and charge at most `limit` questions. If none is available, set `stop_reason`.

        Args:
            limit: The maximum number of questions. It must be 1 with `excluded_pairs`.
            judge: The name of the judge who receives them, in a study.
            excluded_pairs: The pairs of item ids that this judge must not be asked.
        """
        while self._undone_answers and not len(self._prefetched) and self.get_capacity()[0] > 0:
            assert self._scheduler is not None
            undone = self._undone_answers.pop()
            context_id = None if undone.context_ids is None else int(undone.context_ids[0])
            self._prefetched = self._scheduler.reserve_questions(undone.get_id_matrix(), context_id)
        self.prefetch_questions(limit, excluded_pairs)
        if self.stop_reason is not None or not len(self._prefetched):
            return NO_QUESTIONS
        count = min(max(1, limit), len(self._prefetched), self.get_capacity()[0])
        if not (count := self._reserve_shared_cap(count)):
            self.stop_reason = StopReason.MAX_COST
            return NO_QUESTIONS
        questions, self._prefetched = self._prefetched, NO_QUESTIONS
        if count < len(questions):
            questions, self._prefetched = questions[:count], questions[count:]
        return self._open_questions(questions, judge)

    def _reserve_shared_cap(self, count: int) -> int:
        """Report the cost to the shared cap, if any. Return how many of `count` calls it allows."""
        cap, max_call_cost = self.config.shared_cap, self.config.oracle.max_call_cost
        if cap is None or not max_call_cost:
            return count
        return cap.reserve_calls(str(self.name), self.cost, count, max_call_cost)

    def get_payloads(self, questions: Questions) -> list[Payloads]:
        """Return what the judge is shown for each of `questions`."""
        if self.log.responses is not None:
            return self.log.responses.get_payloads(questions)
        payloads, query = self.log.items.payloads, self.config.query
        return [
            Payloads([payloads[item_id] for item_id in ids], query)
            for ids in questions.list_item_ids()
        ]

    def prefetch_questions(
        self, limit: int = 1, excluded_pairs: Container[frozenset[int]] = frozenset()
    ) -> None:
        """Run the strategy ahead of `select_questions`, to bring `stop_reason` up to date.

        `limit` and `excluded_pairs` are as for `select_questions`.
        """
        if self._scheduler is None or self.log.conclusion:
            return
        capacity, cap = self.get_capacity()
        self.stop_reason = cap if capacity <= 0 else None
        if capacity <= 0 or len(self._prefetched) or self._undone_answers:
            return
        self._flush_deferred_votes()
        if excluded_pairs:
            selected = self._scheduler.select_question_excluding(excluded_pairs)
        else:
            # The scheduler takes as long for one question as for dozens. A stored session does
            # without, so that a resumed run selects the same questions after a failure.
            if (
                self.name is None
                and not self.config.is_study
                and self._scheduler.strategy.selects_batches
            ):
                limit = max(limit, _MIN_PREFETCHED_COUNT)
            selected = self._scheduler.select_questions(min(limit, capacity))
        self._log_rounds()
        if isinstance(selected, StopReason):
            self.stop_reason = selected
        else:
            self._prefetched = selected

    def probe_stop_reason(self) -> StopReason | None:
        """Return why the strategy would select no question now, whatever the caps. Log nothing."""
        assert self._scheduler is not None
        if isinstance(selected := self._scheduler.select_questions(1), StopReason):
            return selected
        self._scheduler.record_answers(selected.to_answers(Outcome.WITHDRAWN))
        return None

    def retry_questions(self, questions: Questions) -> Questions:
        """Log and charge another attempt at those unserved `questions` that the caps allow."""
        assert self._scheduler is not None
        count = self._reserve_shared_cap(max(0, min(len(questions), self.get_capacity()[0])))
        if len(dropped := questions[count:]):
            self._scheduler.record_answers(dropped.to_answers(Outcome.WITHDRAWN))
        return self._open_questions(questions[:count], None) if count else NO_QUESTIONS

    def force_question(self, question: Questions, judge: str) -> Questions:
        """Log and charge a `question` that the strategy did not select. The caps must allow it.

        `judge` identifies the judge that it is assigned to.
        """
        opened = self._open_questions(question, judge)
        self._unscheduled_numbers.update(opened.number.tolist())
        return opened

    def record_answers(self, questions: Questions, answers: Answers) -> None:
        """Commit the `answers` to open `questions`, and then pass them to plugins and the strategy.

        For the strategy, an unserved question stays open until `retry_questions`.

        Raises:
            OracleError: If an answer cost more than its reservation under a money cap.
        """
        max_call_cost = self.config.oracle.max_call_cost
        if max_call_cost is not None:
            cost = answers.get_detail("cost")
            default_cost = np.where(answers.has_status(Status.UNAVAILABLE), 0, max_call_cost)
            answers = answers.with_details(cost=np.where(np.isnan(cost), default_cost, cost))
        self.log.add_answers(questions, answers)
        self.open_questions.remove(questions.number)
        self._reserve_shared_cap(0)
        self._emit_answers(answers)
        self._notify_scheduler(questions, answers)
        check_call_costs(answers, self.log.leg.plan.goal, max_call_cost, OracleError)

    def withdraw_questions(self, questions: Questions, **details: AnyArray) -> None:
        """Close open `questions` that incurred no cost, and log the optional columns `details`."""
        answers = questions.to_answers(Outcome.WITHDRAWN).with_details(**details)
        if self.log.logs_questions:
            self.log.add_answers(questions, answers)
        self.open_questions.remove(questions.number)
        self._notify_scheduler(questions, answers)

    def undo_last_answer(self) -> Answers:
        """Retract and return the latest vote or skip, if any, and ask its question next.

        No question may be open.
        """
        answers = self.log.state.answers
        candidates = np.flatnonzero(answers.has_status(Status.VOTED, Status.SKIPPED))
        latest = np.setdiff1d(candidates, list(self.log.get_comparisons().undone))[-1:]
        if len(latest):
            self.add_retraction(Retraction(RetractionKind.UNDO, answer=int(latest[0])))
            self.rebuild_scheduler()
            self._undone_answers.append(answers[latest].trim_padding())
        return answers[latest.astype(np.int64)]

    def add_retraction(self, retraction: Retraction) -> None:
        """Log `retraction` in a new leg. The strategy sees it after `rebuild_scheduler`."""
        self.open_leg(retraction.kind.value, [retraction])

    def open_leg(
        self,
        reason: str,
        retractions: Sequence[Retraction] = (),
        goal: Goal | None = None,
        edited_hashes: Mapping[str, str | None] | None = None,
    ) -> None:
        """Open a leg for `reason`. The strategy sees its changes after `rebuild_scheduler`.

        Args:
            reason: Why the leg is opened.
            retractions: The retractions to log before it.
            goal: Its goal, or None for that of the current leg.
            edited_hashes: The new content hash of each edited item, by label.
        """
        plan = self.log.leg.plan
        plan = attrs.evolve(plan, goal=goal or plan.goal, item_count=len(self.log.items))
        with self.log.writer.transaction():
            if retractions:
                self.log.add_retractions(retractions)
            self.log.add_leg(plan, reason, self.config.command, edited_hashes=edited_hashes)

    def add_items(
        self,
        items: Items,
        content_hashes: Sequence[str | None],
        reason: str,
        prior: PriorUpdate = NO_PRIOR_UPDATE,
    ) -> None:
        """Add `items`, with their `content_hashes` and `prior`, in a new leg with that `reason`."""
        self.log.add_items(items, content_hashes)
        self.log.add_prior_changes(self.log.find_prior_changes(prior))
        self.open_leg(reason)
        self.rebuild_scheduler()

    def rebuild_scheduler(self) -> None:
        """Restart the strategy from the current log, since it cannot forget an answer."""
        self._scheduler = self._create_scheduler(self.log.answer_count)
        self._scheduler.stopping_rule.check_stop()  # the slow first fit, which callers time
        self._unscheduled_numbers = set(self.open_questions.get_numbers().tolist())
        self._prefetched, self._deferred_votes, self.stop_reason = NO_QUESTIONS, [], None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit everything inside at once. After an error the controller must be closed."""
        pending: list[Answers] = []
        self._uncommitted_answers = pending
        try:
            with self.log.writer.transaction():
                yield
        finally:
            self._uncommitted_answers = None
        if pending:
            self._emit_answers(Answers.concatenate(pending))

    def run_in_one_commit[Value](self, action: Callable[[], Value]) -> Value:
        """Return `action()`. Whatever it logs is committed at its end, even if it raises."""
        with self.transaction():
            try:
                return action()
            except BaseException as error:
                deferred_error = error
        raise deferred_error

    def get_result(self) -> Result:
        """Return the stored result or, if the log has changed since, the ranking so far."""
        conclusion = self.log.conclusion or self._compute_conclusion(None)
        return self._build_result(conclusion)

    def conclude(self, stop_reason: StopReason | None = None) -> Result:
        """End the run, for `stop_reason` if it was cut short, and return its result.

        The result is stored if running again would add nothing to it, or if this is a study.
        """
        is_new = self.log.conclusion is None
        conclusion = self.log.conclusion or self._compute_conclusion(
            stop_reason or self.stop_reason
        )
        assert conclusion.stop is not None
        # The other sessions' reservations may have filled a shared cap only for the moment.
        is_paused = conclusion.stop is StopReason.MAX_COST and self.config.shared_cap is not None
        if is_new and not is_paused and (conclusion.stop.is_final or self.config.is_study):
            self.log.add_conclusion(conclusion)
        warn_of_inherited_cap(self.config, self.log.leg.plan.goal, conclusion.stop)
        result = self._build_result(conclusion)
        if is_new:
            self._emit_event("duelrank_finished", result=result)
        return result

    def _compute_conclusion(self, stop_reason: StopReason | None) -> LegResult:
        assert self._scheduler is not None
        self._flush_deferred_votes()
        return compute_conclusion(self.log, self.config, self._scheduler, stop_reason)

    def _build_result(self, conclusion: LegResult) -> Result:
        spend = attrs.evolve(self.log.spend)
        spend.add_unanswered(self.config.oracle.max_call_cost, len(self.open_questions))
        return build_result(
            conclusion, self.log.get_comparisons(), self.log.state, spend, self.name
        )

    def _open_questions(self, questions: Questions, judge: str | None) -> Questions:
        questions = self.log.add_questions(questions, judge)
        self.open_questions.add(questions)
        return questions

    def _notify_scheduler(self, questions: Questions, answers: Answers) -> None:
        assert self._scheduler is not None
        self.stop_reason = None
        if len(self._prefetched) and not self._unscheduled_numbers and answers.has_only_votes:
            self._deferred_votes.append(answers)
            return
        self._flush_deferred_votes()
        if self.config.is_study and self._scheduler.get_rounds() is None:
            # A pair that one judge skips stays available to the others.
            is_skip = answers.has_status(Status.SKIPPED)
            answers = answers.with_outcome(np.where(is_skip, Outcome.WITHDRAWN, answers.outcome))
        is_pending = ~answers.has_status(Status.UNSERVED)
        if self._unscheduled_numbers:
            is_unscheduled = np.isin(questions.number, list(self._unscheduled_numbers))
            self._unscheduled_numbers.difference_update(questions.number.tolist())
            is_pending &= ~is_unscheduled
            if len(
                replies := answers[
                    is_unscheduled & (answers.has_status(Status.VOTED, Status.SKIPPED))
                ]
            ):
                self._scheduler.record_answers(replies, were_open=False)
        if pending_count := np.count_nonzero(is_pending):
            self._scheduler.record_answers(
                answers if pending_count == len(answers) else answers[is_pending]
            )
        self._log_rounds()

    def _flush_deferred_votes(self) -> None:
        if self._deferred_votes and self._scheduler is not None:
            votes, self._deferred_votes = Answers.concatenate(self._deferred_votes), []
            self._scheduler.record_answers(votes)

    def _log_rounds(self) -> None:
        # A study's questions also depend on who is online, so an audit could not replay its rounds.
        if self._scheduler is not None and not self.config.is_study:
            self.log.add_rounds(self._scheduler.get_rounds())

    def _restore_scheduler(self) -> Scheduler:
        """Continue the last leg if the strategy reproduces its log, and otherwise open another."""
        leg, state = self.log.leg, self.log.state
        if leg.retractions_before == len(state.retractions):
            scheduler = self._create_scheduler(leg.answers_before)
            answers = state.answers[leg.answers_before :]
            limit = MAX_BATCH_SIZE if self.config.oracle.batched else 1
            # Failures after the last vote may be an outage. A new leg does not blame their items.
            trailing = answers[len(drop_trailing_non_votes(answers)) :]
            if scheduler.replay_log(answers, limit) and not (
                Status.FAILED in trailing.status and scheduler.task.pairs.failures.may_block_pairs
            ):
                return scheduler
        self.open_leg("resumed")
        self.start_mode = StartMode.NEW_LEG
        return self._create_scheduler(self.log.answer_count)

    def _create_scheduler(self, answer_count: int) -> Scheduler:
        previous_log = self.log.get_comparisons(answer_count)
        if (responses := previous_log.responses) is not None:
            askable = responses.drop_responses(self.config.oracle.rejected_items)
            previous_log = attrs.evolve(previous_log, responses=askable)
        return create_scheduler(
            self.log.leg.plan,
            self.log.leg_number,
            previous_log,
            self.config.strategy,
            self._opened.available_pairs,
            is_study=self.config.is_study,
            max_items=self.config.oracle.max_items,
        )

    def _emit_answers(self, answers: Answers) -> None:
        if self._uncommitted_answers is not None:
            self._uncommitted_answers.append(answers)
        elif get_registry().has_listeners("duelrank_answered"):
            log = Comparisons(self.log.items, answers, responses=self.log.responses)
            self._emit_event("duelrank_answered", answers=log)

    def _emit_event(self, event: str, **arguments: object) -> None:
        if self.config.emits_events:
            get_registry().emit_event(event, session=self.name, **arguments)
