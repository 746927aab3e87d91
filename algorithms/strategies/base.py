"""Base classes for strategies that select a batch at a time, or are written as generators."""

from abc import abstractmethod
from collections.abc import Generator
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from duelrank.core.answer_pool import AnswerPool
from duelrank.core.answers import NO_ANSWERS, Answers
from duelrank.core.outcomes import Status
from duelrank.core.strategy import Round, Strategy, Task
from duelrank.core.utils.arrays import FloatArray, IdArray, to_id_array
from duelrank.core.utils.pair_table import PairTable

NO_PAIRS: IdArray = np.zeros((0, 2), np.int32)
_UNANSWERED = -1
_LEFT_SHARE_BY_OUTCOME = np.array([1.0, 0.0, 0.5, np.nan, np.nan])


class BatchStrategy(Strategy):
    """Returns all of one batch before it selects the next, so `limit` does not affect its pairs."""

    selects_batches = True

    def start(self, task: Task) -> None:
        super().start(task)
        self.queue = NO_PAIRS

    @abstractmethod
    def select_batch(self) -> IdArray:
        """Return the next batch, as an (m, 2) array of ids."""

    def ask(self, limit: int) -> IdArray:
        if not len(self.queue):
            self.queue = self.select_batch()
        pairs, self.queue = self.queue[:limit], self.queue[limit:]
        return pairs


@attrs.frozen(eq=False)
class Verdicts:
    """The answers to the pairs of one yield, in the same order.

    Attributes:
        answers: The answers, with their sides as they were shown to the judge.
        first_ids: The first id of each pair as it was yielded.
    """

    answers: Answers
    first_ids: IdArray

    @property
    def share(self) -> FloatArray:
        """1 where the pair's first item won, 0 where it lost, 0.5 for a tie, NaN for no vote."""
        share = _LEFT_SHARE_BY_OUTCOME[self.answers.outcome]
        return np.where(self.answers.left == self.first_ids, share, 1 - share)


type PairGenerator[T] = Generator[ArrayLike, Verdicts, T]


def build_pairs(items: IdArray, opponents: IdArray | int) -> IdArray:
    """Return an (m, 2) array that pairs `items` with `opponents`, elementwise or all with one."""
    pairs = np.empty((len(items), 2), np.int32)
    pairs[:, 0], pairs[:, 1] = items, opponents
    return pairs


class RoundBased(Strategy):
    """Adapts the generator `run` to ask and tell.

    In a new leg the generator restarts with the same `rng`, and is answered from the log for as
    long as the log has its pairs.
    """

    is_self_terminating = selects_batches = True

    @abstractmethod
    def run(self) -> PairGenerator[None]:
        """Yield lists of pairs and receive their `Verdicts`. A duplicate pair is asked once."""

    def close_round(
        self, survivors: ArrayLike, voters: IdArray | None = None, **extras: Any
    ) -> None:
        """End an elimination round, which the session stores.

        Args:
            survivors: The ids that are not eliminated.
            voters: The ids that the others were compared with, if any.
            extras: JSON values to store with the round.
        """
        if self.task.pairs.is_restricted:
            extras["listed"] = True  # for the audit, which cannot know which pairs were available
        self._closed_rounds.append(Round(to_id_array(survivors), voters, extras))

    def start(self, task: Task) -> None:
        super().start(task)
        self.rng = np.random.default_rng(task.seed)
        self._closed_rounds: list[Round] = []
        self._logged_votes = AnswerPool(NO_ANSWERS)
        self._generator: PairGenerator[None] | None = None
        self._batch: _PendingBatch | None = None

    def ask(self, limit: int) -> IdArray:
        if self._generator is None:
            self._generator = self.run()
            self._resume_generator(None)
        return self._batch.take_pairs(limit) if self._batch else NO_PAIRS

    def tell(self, answers: Answers) -> None:
        if self._generator is None:
            votes = Answers.concatenate([self._logged_votes.answers, answers.votes()])
            self._logged_votes = AnswerPool(votes)
        elif self._batch:
            self._batch.record_answers(answers)
            if not self._batch.unanswered_count:
                self._resume_generator(self._batch.get_verdicts())

    def survivors(self) -> ArrayLike | None:
        return self._closed_rounds[-1].survivors if self._closed_rounds else None

    def get_rounds(self) -> list[Round]:
        return self._closed_rounds

    def _resume_generator(self, verdicts: Verdicts | None) -> None:
        """Run until the generator returns, or yields a pair that the log does not answer."""
        generator, self._batch = self._generator, None
        assert generator is not None
        while True:
            try:
                pairs = next(generator) if verdicts is None else generator.send(verdicts)
            except StopIteration:
                return
            batch = _PendingBatch(to_id_array(pairs).reshape(-1, 2), self._logged_votes)
            if batch.unanswered_count:
                self._batch = batch
                return
            verdicts = batch.get_verdicts()


class _PendingBatch:
    """The distinct pairs of one yield, each in a slot, and the answers received so far."""

    def __init__(self, pairs: IdArray, logged_votes: AnswerPool) -> None:
        self._first_ids = pairs[:, 0]
        self._index = PairTable()
        self._slots = self._index.add(pairs[:, 0], pairs[:, 1])
        self.unanswered_count = len(self._index)
        self._pairs = np.empty((len(self._index), 2), np.int32)
        self._pairs[self._slots] = pairs
        self._received: list[Answers] = []
        self._received_count = 0
        self._row_by_slot = np.full(len(self._index), _UNANSWERED)  # a row of the received answers
        self._unasked_slots = to_id_array(np.arange(len(self._index)))
        if len(logged_votes.answers):
            self.record_answers(logged_votes.take(self._pairs[:, 0], self._pairs[:, 1]))
            self._unasked_slots = self._unasked_slots[self._row_by_slot == _UNANSWERED]

    def take_pairs(self, limit: int) -> IdArray:
        slots, self._unasked_slots = self._unasked_slots[:limit], self._unasked_slots[limit:]
        return self._pairs[slots]

    def record_answers(self, answers: Answers) -> None:
        slots = self._index.find(answers.left, answers.right)
        is_expected = slots >= 0
        is_expected[is_expected] = self._row_by_slot[slots[is_expected]] == _UNANSWERED
        if (
            needs_retry := is_expected
            & (answers.has_status(Status.FAILED, Status.WITHDRAWN, Status.UNSERVED))
        ).any():
            self._unasked_slots = np.concatenate((self._unasked_slots, slots[needs_retry]))
        rows = np.flatnonzero(is_expected & ~needs_retry)
        self._row_by_slot[slots[rows]] = self._received_count + rows
        self._received.append(answers)
        self._received_count += len(answers)
        self.unanswered_count -= len(rows)
        if self.unanswered_count <= 0:  # recount, because `answers` may contain a pair twice
            self.unanswered_count = int((self._row_by_slot == _UNANSWERED).sum())

    def get_verdicts(self) -> Verdicts:
        answers = Answers.concatenate(self._received)[self._row_by_slot[self._slots]]
        return Verdicts(answers, self._first_ids)
