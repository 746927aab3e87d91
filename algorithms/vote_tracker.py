"""The base class of the trackers that estimate a run's progress from its votes."""

from abc import ABC, abstractmethod

from duelrank.core.answers import NO_ANSWERS, Answers
from duelrank.core.strategy import Progress


class VoteTracker(ABC):
    """Queues answers until the progress is requested, so that one update serves them all.

    A subclass calls `__init__` last, because that computes the progress with no votes.
    """

    def __init__(self) -> None:
        self._pending_answers: list[Answers] = []
        self._vote_batches: list[Answers] = []
        self._progress = self._add_votes(NO_ANSWERS)

    def record_answers(self, answers: Answers) -> None:
        """Queue `answers` for the next `update_progress`."""
        self._pending_answers.append(answers)

    def update_progress(self) -> Progress:
        """Update the estimate with the queued answers, and return the progress."""
        if self._pending_answers:
            votes, self._pending_answers = Answers.concatenate(self._pending_answers).votes(), []
            if len(votes):
                self._vote_batches.append(votes)
            self._progress = self._add_votes(votes)
        return self._progress

    @abstractmethod
    def _add_votes(self, votes: Answers) -> Progress:
        """Return the progress after the new `votes`, which `_concatenate_votes` includes."""

    def _concatenate_votes(self) -> Answers:
        if len(self._vote_batches) > 1:
            self._vote_batches = [Answers.concatenate(self._vote_batches)]
        return Answers.concatenate(self._vote_batches)
