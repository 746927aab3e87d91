"""The dispatcher, which decides what to send next and what each error means. It never blocks."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from duelrank.core.answers import Answers
from duelrank.core.errors import DuelrankError, OracleError, TryAgain, Unserved
from duelrank.core.outcomes import Outcome
from duelrank.core.questions import NO_QUESTIONS, Questions
from duelrank.core.utils.text import format_count, format_labels, format_value
from duelrank.execution.calls import CallResult
from duelrank.execution.retry import Pause, RetryQueue
from duelrank.session.controller import SessionController
from duelrank.session.non_votes import NonVoteMonitor

_RETRY_LOG_INTERVAL = 10  # seconds

logger = logging.getLogger(__name__)


class Dispatcher:
    """Stands between a `controller` and a runner, which makes the calls and does the waiting.

    Args:
        controller: The source of questions and the receiver of answers.
        clock: Returns the time in seconds on a monotonic clock.
        pause: The oracle's rate limit, if other runs share it.
    """

    def __init__(
        self, controller: SessionController, clock: Callable[[], float], pause: Pause | None = None
    ) -> None:
        self.controller = controller
        self.non_votes = NonVoteMonitor(controller)
        self._clock = clock
        self._retries = RetryQueue(pause or Pause())
        self._is_selection_deferred = False
        self._next_retry_log_time = -math.inf

    @property
    def retry_count(self) -> int:
        """The number of calls that are waiting for another attempt."""
        return len(self._retries)

    @property
    def has_deferred_calls(self) -> bool:
        """Whether `get_next_calls` may give calls later, although it last gave none."""
        return self._is_selection_deferred or self.retry_count > 0

    def get_retry_delay(self) -> float | None:
        """Return the seconds until a pause ends and a retry is due, or None if there is neither."""
        return self._retries.get_delay(self._clock())

    def get_next_calls(self, limit: int) -> Questions:
        """Log, charge and return a retry that is due, or else at most `limit` new questions."""
        now = self._clock()
        while (due := self._retries.pop_due_questions(now)) is not None:
            if len(questions := self.controller.retry_questions(due)):
                return questions
        self._is_selection_deferred = limit <= 0 or self._retries.is_paused(now)
        if self._is_selection_deferred:
            return NO_QUESTIONS
        return self.controller.select_questions(limit)

    def complete_calls(self, results: Sequence[CallResult]) -> None:
        """Log the `results` in one commit. Then raise the first error that is not retried."""
        results = [self._classify_error(result) for result in results]
        fatal = next((result for result in results if result.error is not None), None)
        answers = Answers.concatenate([result.answers for result in results])
        # The oracle's own error is more specific than the errors of these checks.
        with suppress(*(() if fatal is None else (OracleError,))):
            self.controller.record_answers(
                Questions.concatenate([result.questions for result in results]), answers
            )
            self.non_votes.record_answers(answers)
        if fatal is not None:
            error = fatal.error
            cause = (
                error if isinstance(error, DuelrankError) else f"{type(error).__name__}: {error}"
            )
            subject = self._format_items(fatal.questions) + self._format_context(fatal.questions)
            raise OracleError(f"The oracle failed on {subject}: {cause}") from error

    def undo_last_answer(self) -> None:
        if len(undone := self.controller.undo_last_answer()):
            # The question is asked again, and a leaderboard's judge must not learn the systems.
            is_blind = self.controller.log.responses is not None
            logger.info(
                "Took back %s.", "the last vote" if is_blind else self._format_items(undone)
            )
        else:
            logger.info("Nothing to undo.")

    def _classify_error(self, result: CallResult) -> CallResult:
        """Return `result` as it is to be logged, without its error if it will be retried."""
        questions, answers, error = result
        if not isinstance(error, Unserved):
            self._retries.record_success(questions)
            return result
        unserved = answers.with_outcome(Outcome.UNSERVED)
        if not isinstance(error, TryAgain):
            return CallResult(questions, unserved, error)
        now = self._clock()
        if (delay := self._retries.schedule_retry(questions, error, now)) is None:
            # If every attempt was billed, the question itself may be the cause.
            return result if error.billed else CallResult(questions, unserved, error)
        level = logging.WARNING if now >= self._next_retry_log_time else logging.DEBUG
        if level == logging.WARNING:
            self._next_retry_log_time = now + _RETRY_LOG_INTERVAL
        logger.log(level, "%s Trying again in %.1f s.", error, delay)
        return CallResult(questions, unserved)

    def _format_context(self, questions: Questions) -> str:
        responses = self.controller.log.responses
        if responses is None or questions.context_ids is None or len(questions) > 1:
            return ""
        return f" for {format_value(responses.contexts.get_label(questions.context_ids[0]))}"

    def _format_items(self, batch: Questions | Answers) -> str:
        if len(batch) > 1:
            return format_count(len(batch), "list" if batch.has_lists else "pair")
        get_label = self.controller.log.items.get_label
        if batch.has_lists:
            return f"the list {format_labels([*map(get_label, batch.list_item_ids()[0])])}"
        return " against ".join(format_value(get_label(ids[0])) for ids in batch.item_ids[:2])
