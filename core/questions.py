"""Questions, as batches of NumPy arrays."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import ArrayLike

from duelrank.core.answers import (
    ANSWER_DETAILS,
    Answers,
    ItemBatch,
    RowSelector,
    concatenate_context_ids,
    concatenate_positions,
    to_detail_array,
)
from duelrank.core.order import Order
from duelrank.core.outcomes import Answer, Outcome
from duelrank.core.utils.arrays import IdArray, IntArray, to_id_array

_REPLY_FIELDS = [name for name in attrs.fields_dict(Answer) if name in ANSWER_DETAILS]
_get_reply_fields = attrgetter(*_REPLY_FIELDS)


class Payloads(NamedTuple):
    """What a judge is shown for one question: the `items` in order, and any query or prompt."""

    items: list[Any]
    context: Any = None


@attrs.frozen(eq=False)
class Questions(ItemBatch):
    """Questions for an oracle.

    Attributes:
        repeat: How often each question was asked before. An oracle that derives its randomness
            from this gives the same answers after a resume.
        number: Identifies each question within its session.
    """

    repeat: IdArray
    number: IntArray

    @classmethod
    def from_pairs(
        cls, left: ArrayLike, right: ArrayLike, repeat: ArrayLike = 0, number: ArrayLike = 0
    ) -> Questions:
        """Return questions on `left` and `right`. `repeat` and `number` may be scalars."""
        return cls.from_positions((to_id_array(left), to_id_array(right)), repeat, number)

    @classmethod
    def from_positions(
        cls, item_ids: tuple[IdArray, ...], repeat: ArrayLike = 0, number: ArrayLike = 0
    ) -> Questions:
        """Return questions on `item_ids`. `repeat` and `number` may be scalars."""
        count = len(item_ids[0])
        repeats, numbers = np.empty(count, np.int32), np.empty(count, np.int64)
        repeats[:], numbers[:] = repeat, number
        return cls(item_ids, repeats, numbers)

    def __getitem__(self, rows: RowSelector) -> Questions:
        return Questions(
            tuple([ids[rows] for ids in self.item_ids]),
            self.repeat[rows],
            self.number[rows],
            context_ids=None if self.context_ids is None else self.context_ids[rows],
        )

    @staticmethod
    def concatenate(batches: Sequence[Questions]) -> Questions:
        """Return the rows of `batches`, of which there must be at least one, in order."""
        if len(batches) == 1:
            return batches[0]
        return Questions(
            concatenate_positions([batch.item_ids for batch in batches]),
            np.concatenate([batch.repeat for batch in batches]),
            np.concatenate([batch.number for batch in batches]),
            context_ids=concatenate_context_ids(batches),
        )

    def to_answers(self, outcome: ArrayLike, **details: Any) -> Answers:
        """Return answers with one `outcome` each or for all, and the optional columns `details`.

        A question on more than two items can get only an outcome that is not a vote this way.
        """
        return Answers.from_outcomes(self, np.full(len(self), outcome, np.int8), details)

    def collect_answers(self, replies: Sequence[Answer]) -> Answers:
        """Return `replies`, one for each question, as a batch."""
        details = {}
        for name, values in zip(
            _REPLY_FIELDS, zip(*map(_get_reply_fields, replies), strict=True), strict=False
        ):
            if values.count(None) < len(values):
                details[name] = to_detail_array(name, values)
        verdicts = [reply.outcome for reply in replies]
        if Order not in map(type, verdicts):
            return Answers.from_outcomes(self, np.array(verdicts, np.int8), details)
        outcomes = [Outcome.TIE if isinstance(verdict, Order) else verdict for verdict in verdicts]
        answers = Answers.from_outcomes(self, np.array(outcomes, np.int8), details)
        ranks = answers.get_rank_matrix()
        for row, (verdict, size) in enumerate(zip(verdicts, self.count_items(), strict=True)):
            if isinstance(verdict, Order):
                ranks[row, :size] = verdict.compute_ranks(int(size))
        return attrs.evolve(answers, ranks=tuple(np.ascontiguousarray(ranks.T)))


NO_QUESTIONS = Questions.from_pairs([], [])
