"""Answers, as batches of NumPy arrays."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from duelrank.core.order import NO_RANK
from duelrank.core.outcomes import Outcome, Status
from duelrank.core.utils.arrays import (
    AnyArray,
    BoolArray,
    FloatArray,
    IdArray,
    IntArray,
    to_id_array,
    to_object_array,
)
from duelrank.core.utils.digests import to_canonical_json
from duelrank.core.utils.text import escape_unstorable

type RowSelector = slice | BoolArray | IntArray | IdArray
type CodeArray = NDArray[np.int8]

NO_ID = -1
"""Pads a question that is shorter than others in its batch, or that has no context."""


class DetailSpec(NamedTuple):
    """An optional column of an answer. Numbers are held as floats, with NaN for a missing value.

    Attributes:
        type: The type of a value.
        is_evidence: Whether models read it, so that a copy of the answer must keep it.
    """

    type: type
    is_evidence: bool = False


ANSWER_DETAILS: Mapping[str, DetailSpec] = {
    "cost": DetailSpec(float),
    "latency": DetailSpec(float),
    "probability": DetailSpec(float, is_evidence=True),
    "weight": DetailSpec(float, is_evidence=True),
    "round": DetailSpec(int),
    "reused_session_id": DetailSpec(int),
    "reused_seq": DetailSpec(int),
    "judge": DetailSpec(str, is_evidence=True),
    "group": DetailSpec(str, is_evidence=True),
    "note": DetailSpec(str),
    "extras": DetailSpec(str),
}
NUMBER_DETAILS = tuple(name for name, spec in ANSWER_DETAILS.items() if spec.type is not str)
TEXT_DETAILS = tuple(name for name, spec in ANSWER_DETAILS.items() if spec.type is str)
EVIDENCE_DETAILS = tuple(name for name, spec in ANSWER_DETAILS.items() if spec.is_evidence)

# Entries of an answer's extras, for `Answers.has_extra`.
NEUTRAL_GROUND = '"neutral_ground":true'  # neither item was first or at home
CONTINUATION = '"continuation":true'  # a further part of a comparison split between outcomes
NOT_REPEATABLE = '"repeatable":false'  # the oracle was sampling, despite its fingerprint

# The rows are the status, the left item's rank and the right item's rank.
_CODES_BY_OUTCOME = np.array(
    [(outcome.status, outcome is Outcome.RIGHT, outcome is Outcome.LEFT) for outcome in Outcome],
    np.int8,
).T.copy()
_VOTED = np.int8(Status.VOTED)
_TIE = np.int8(Outcome.TIE)
_LEFT_SHARE_BY_OUTCOME = np.array([1.0, 0.0, 0.5])


@attrs.frozen(eq=False)
class ItemBatch:
    """Rows that each list some items, in the order in which they are shown.

    Attributes:
        item_ids: An array for each position. `left` and `right` are the first two.
        context_ids: The query or prompt of each row, if any row has one.
    """

    item_ids: tuple[IdArray, ...]
    context_ids: IdArray | None = attrs.field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.item_ids[0])

    @property
    def left(self) -> IdArray:
        return self.item_ids[0]

    @property
    def right(self) -> IdArray:
        return self.item_ids[1]

    @property
    def is_list(self) -> BoolArray:
        """Whether each row has more than two items."""
        if len(self.item_ids) == 2:
            return np.zeros(len(self), bool)
        is_list: BoolArray = self.item_ids[2] != NO_ID
        return is_list

    @property
    def has_lists(self) -> bool:
        return len(self.item_ids) > 2 and bool(self.is_list.any())

    def get_id_matrix(self) -> IdArray:
        """Return `item_ids` as a (rows, positions) array."""
        return to_id_array(np.array(self.item_ids).T)

    def list_item_ids(self) -> list[list[int]]:
        """Return the ids of each row, without padding."""
        if len(self.item_ids) == 2:
            return list(map(list, zip(self.left.tolist(), self.right.tolist(), strict=True)))
        rows: list[list[int]] = self.get_id_matrix().tolist()
        return [row[: len(row) - row.count(NO_ID)] for row in rows]

    def count_items(self) -> IntArray:
        """Return the number of items in each row."""
        return np.asarray(np.count_nonzero(np.array(self.item_ids) != NO_ID, axis=0), np.int64)

    def count_pairs(self) -> int:
        """Return the number of pairs of items within the rows."""
        sizes = self.count_items()
        return int(sizes @ (sizes - 1)) // 2

    def has_any_item(self, ids: ArrayLike) -> BoolArray:
        """Return whether each row lists one of `ids`."""
        return np.asarray(np.isin(self.item_ids, ids).any(axis=0), bool)


@attrs.frozen(eq=False)
class Answers(ItemBatch):
    """Answers. For pairs, `outcome` combines the status and the verdict.

    Attributes:
        status: A `Status` value for each row.
        ranks: The verdict. For each position, how many of the row's items are, or may be, better
            than the one there. So tied items share their group's lowest rank, as in (0, 1, 1, 3),
            and items in no order share its highest, as in the best of four, (0, 3, 3, 3). An item
            that was not judged has `NO_RANK`. Ranks have no meaning unless the status is `VOTED`.
        details: Those of `ANSWER_DETAILS` that any row has.
    """

    status: CodeArray
    ranks: tuple[AnyArray, ...]
    details: Mapping[str, AnyArray] = attrs.field(factory=dict)

    @classmethod
    def from_pairs(
        cls,
        left: ArrayLike,
        right: ArrayLike,
        outcome: ArrayLike,
        details: Mapping[str, AnyArray] | None = None,
    ) -> Answers:
        """Return answers on `left` and `right`, with `outcome` values and optional `details`."""
        pairs = ItemBatch((to_id_array(left), to_id_array(right)))
        return cls.from_outcomes(pairs, np.ascontiguousarray(outcome, np.int8), details or {})

    @classmethod
    def from_orders(
        cls, item_ids: ArrayLike, ranks: ArrayLike, details: Mapping[str, AnyArray] | None = None
    ) -> Answers:
        """Return votes with optional `details`, from two (rows, positions) arrays.

        Shorter rows end in `NO_ID` in `item_ids`, and in `NO_RANK` in `ranks`.
        """
        positions = tuple(to_id_array(np.transpose(item_ids)))
        status = np.zeros(len(positions[0]), np.int8)
        rank_positions = tuple(np.ascontiguousarray(np.transpose(ranks), np.int16))
        return cls(positions, status, rank_positions, details or {})

    @classmethod
    def from_outcomes(
        cls, rows: ItemBatch, outcome: CodeArray, details: Mapping[str, AnyArray]
    ) -> Answers:
        """Return answers on the items of `rows`, with `outcome` values and optional `details`."""
        codes = _CODES_BY_OUTCOME.take(outcome, axis=1)
        status, left_rank, right_rank = codes[0], codes[1], codes[2]  # quicker than unpacking
        ranks = (left_rank, *[right_rank] * (len(rows.item_ids) - 1))
        answers = cls(rows.item_ids, status, ranks, details, context_ids=rows.context_ids)
        return answers._cache_outcome(outcome)

    def __getitem__(self, rows: RowSelector) -> Answers:
        return Answers(
            tuple([ids[rows] for ids in self.item_ids]),
            self.status[rows],
            tuple([ranks[rows] for ranks in self.ranks]),
            {name: column[rows] for name, column in self.details.items()},
            context_ids=None if self.context_ids is None else self.context_ids[rows],
        )._cache_outcome(self.outcome[rows])

    @staticmethod
    def concatenate(batches: Sequence[Answers]) -> Answers:
        """Return the rows of `batches` in order."""
        if len(batches) <= 1:
            return batches[0] if batches else NO_ANSWERS
        names = dict.fromkeys(name for batch in batches for name in batch.details)
        return Answers(
            concatenate_positions([batch.item_ids for batch in batches]),
            np.concatenate([batch.status for batch in batches]),
            concatenate_positions([batch.ranks for batch in batches]),
            {name: np.concatenate([batch.get_detail(name) for batch in batches]) for name in names},
            context_ids=concatenate_context_ids(batches),
        )

    def _cache_outcome(self, outcome: CodeArray) -> Answers:
        # Deriving it again would add a tenth to the cost of a question that is asked alone.
        object.__setattr__(self, "outcome", outcome)
        return self

    @cached_property
    def outcome(self) -> CodeArray:
        """The `Outcome` value of each row. That of a list only compares its first two items."""
        left_rank, right_rank = self.ranks[:2]
        verdict = (left_rank > right_rank) + _TIE * (left_rank == right_rank)
        if len(self.ranks) > 2:
            verdict[np.minimum(left_rank, right_rank) == NO_RANK] = _TIE
        # Each other status has the value of the outcome with the same name.
        return np.where(self.status, self.status, verdict)

    @property
    def is_vote(self) -> BoolArray:
        is_vote: BoolArray = self.status == _VOTED
        return is_vote

    @property
    def has_only_votes(self) -> bool:
        return not np.count_nonzero(self.status)  # several times as quick as `any`

    @property
    def left_share(self) -> FloatArray:
        """For votes: 1 where left won, 0 where right won, and 0.5 for a tie."""
        return _LEFT_SHARE_BY_OUTCOME[self.outcome]

    @property
    def weights(self) -> FloatArray:
        """The number of votes that each answer counts as."""
        return np.nan_to_num(self.get_detail("weight"), nan=1.0)

    @property
    def is_neutral_ground(self) -> BoolArray:
        return self.has_extra(NEUTRAL_GROUND)

    def get_rank_matrix(self) -> AnyArray:
        """Return `ranks` as a (rows, positions) array, with `NO_RANK` for the padding."""
        ranks = np.where(np.array(self.item_ids) == NO_ID, NO_RANK, self.ranks)
        return np.ascontiguousarray(ranks.T, np.int16)

    def trim_padding(self) -> Answers:
        """Return these answers without the positions that no row uses."""
        if len(self.item_ids) == 2:
            return self
        width = int(self.count_items().max(initial=2))
        return attrs.evolve(self, item_ids=self.item_ids[:width], ranks=self.ranks[:width])

    def has_status(self, *statuses: Status) -> BoolArray:
        """Return whether the status of each row is one of `statuses`."""
        matches: BoolArray = self.status == statuses[0].value
        for status in statuses[1:]:
            matches |= self.status == status.value
        return matches

    def has_extra(self, entry: str) -> BoolArray:
        """Return whether each answer's extras contain `entry`, a canonical JSON key and value."""
        if "extras" not in self.details:
            return np.zeros(len(self), bool)
        extras = self.details["extras"].tolist()
        return np.array([text is not None and entry in text for text in extras], bool)

    def get_detail(self, name: str) -> AnyArray:
        """Return the optional column `name`, with NaN or None for each missing value."""
        if name in self.details:
            return self.details[name]
        return np.full(len(self), np.nan if name in NUMBER_DETAILS else None)

    def with_details(self, **details: AnyArray) -> Answers:
        """Return these answers with the optional columns `details` added or replaced."""
        merged = {**self.details, **details}
        copy = Answers(self.item_ids, self.status, self.ranks, merged, context_ids=self.context_ids)
        return copy._cache_outcome(self.outcome)

    def with_outcome(self, outcome: ArrayLike) -> Answers:
        """Return these answers with one other `outcome` each, or for all."""
        return Answers.from_outcomes(self, np.full(len(self), outcome, np.int8), self.details)

    def remap_ids(self, new_ids: IdArray) -> Answers:
        """Replace each item id by `new_ids[id]`, and drop the rows in which any of those is -1."""
        item_ids = [new_ids[ids] for ids in self.item_ids]
        is_kept = (item_ids[0] >= 0) & (item_ids[1] >= 0)
        for old, new in zip(self.item_ids[2:], item_ids[2:], strict=True):
            is_kept &= (new >= 0) | (old == NO_ID)
            new[old == NO_ID] = NO_ID
        remapped = attrs.evolve(self, item_ids=tuple(map(to_id_array, item_ids)))
        return remapped if is_kept.all() else remapped[is_kept]

    def votes(self) -> Answers:
        """Return the rows whose status is `VOTED`."""
        return self[self.is_vote] if np.count_nonzero(self.status) else self

    def drop_continuations(self) -> Answers:
        """Return one answer for each comparison, for counting."""
        return self[~self.has_extra(CONTINUATION)] if "weight" in self.details else self

    def get_decisive_votes(self) -> Answers:
        """Return the votes on pairs that are not ties."""
        return self[self.outcome <= Outcome.RIGHT.value]

    def get_winners_and_losers(self) -> tuple[IdArray, IdArray]:
        """Return the ids of the winner and the loser of each decisive vote on a pair."""
        is_decisive = self.outcome <= Outcome.RIGHT.value
        left, right = self.left[is_decisive], self.right[is_decisive]
        left_won = self.outcome[is_decisive] == Outcome.LEFT.value
        return np.where(left_won, left, right), np.where(left_won, right, left)

    def count_by_item(self, item_count: int) -> IntArray:
        """Return the number of rows that each of `item_count` items appears in."""
        counts = np.bincount(self.left, minlength=item_count)
        counts += np.bincount(self.right, minlength=item_count)
        for ids in self.item_ids[2:]:
            counts += np.bincount(ids[ids != NO_ID], minlength=item_count)
        return counts


NO_ANSWERS: Answers = Answers.from_pairs([], [], [])


def to_detail_array(name: str, values: Sequence[Any]) -> AnyArray:
    """Return `values`, in which None is a missing value, as the optional column `name`."""
    if name in NUMBER_DETAILS:
        return np.array(values, np.float64)
    return to_object_array([None if value is None else _to_text(value) for value in values])


def _to_text(value: object) -> str:
    if isinstance(value, Mapping):
        return to_canonical_json(dict(value))
    return escape_unstorable(str(value))


def concatenate_positions(batches: Sequence[tuple[AnyArray, ...]]) -> tuple[AnyArray, ...]:
    """Concatenate `batches` position by position, padding the shorter ones with `NO_ID`."""
    width = max(map(len, batches))
    padded = [
        batch
        if len(batch) == width
        else batch + (np.full_like(batch[0], NO_ID),) * (width - len(batch))
        for batch in batches
    ]
    return tuple(map(np.concatenate, zip(*padded, strict=True)))


def concatenate_context_ids(batches: Sequence[ItemBatch]) -> IdArray | None:
    """Return the context ids of `batches` in order, or None if none has any."""
    if all(batch.context_ids is None for batch in batches):
        return None
    return np.concatenate(
        [
            np.full_like(batch.left, NO_ID) if batch.context_ids is None else batch.context_ids
            for batch in batches
        ]
    )
