"""Stopping a run whose oracle has stopped giving votes."""

from textwrap import shorten

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.errors import OracleError
from duelrank.core.item_failures import count_unexplained_failures
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.text import format_count
from duelrank.session.controller import SessionController

MAX_CONSECUTIVE_NON_VOTES = {Outcome.FAILED: 10, Outcome.SKIP: 100, Outcome.UNAVAILABLE: 100_000}
_MAX_FOR_LISTS = MAX_CONSECUTIVE_NON_VOTES | {Outcome.SKIP: 10}  # each costs as much as many pairs


class NonVoteMonitor:
    """Counts the answers that `controller` has logged since the last vote."""

    def __init__(self, controller: SessionController) -> None:
        self._controller = controller
        self._counts = np.zeros(len(Outcome), np.int64)

    def record_answers(self, answers: Answers) -> None:
        """Count `answers`, and raise `OracleError` after too many with no vote between them."""
        if np.count_nonzero(answers.status) < len(answers):  # some answer is a vote
            self._counts.fill(0)
            return
        self._counts += np.bincount(answers.outcome, minlength=len(Outcome))
        limits = _MAX_FOR_LISTS if answers.has_lists else MAX_CONSECUTIVE_NON_VOTES
        for outcome, limit in limits.items():
            count = int(self._counts[outcome])
            unexplained_count: float = count
            if outcome is Outcome.FAILED and count >= limit:
                logged = self._controller.log.state.answers
                # Rejections return sooner than votes, so each open question may still be a vote.
                unexplained_count = count_unexplained_failures(logged, count)
                unexplained_count -= len(self._controller.open_questions)
            if unexplained_count >= limit:
                raise self._create_error(outcome, count)

    def check_has_votes(self) -> None:
        """Raise `OracleError` if the session has failures and no vote, and so no ranking."""
        spend = self._controller.log.spend
        if spend.outcome_counts[Outcome.FAILED] and not spend.comparisons + spend.reused:
            raise self._create_error(Outcome.FAILED, spend.outcome_counts[Outcome.FAILED])

    def _create_error(self, outcome: Outcome, count: int) -> OracleError:
        answers = self._controller.log.state.answers
        note = answers.get_detail("note")[answers.outcome == outcome.value][-1]
        detail = f" The last: {shorten(note, 300, placeholder='...')}" if note else ""
        times = format_count(count, "time")
        return OracleError(f"The oracle replied '{outcome}' {times} with no vote.{detail}")
