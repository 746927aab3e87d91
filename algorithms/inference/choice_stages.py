"""Orders as sequences of choices, and the Plackett-Luce terms of those.

At each stage the judge picks a remaining item, with probability proportional to exp(utility).
Items that an order leaves unordered are never picked. Those that it puts below the unordered ones,
as in best-worst scaling, are picked from the bottom, with utilities negated (Marley and Louviere
2005). Tied items are picked in turn by Efron's approximation, so a tied pair is half a win each.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.order import NO_RANK
from duelrank.core.orders import get_unordered_mask
from duelrank.core.utils.arrays import AnyArray, BoolArray, FloatArray, IdArray, IntArray

_MAX_BLOCK_PAIRS = 500_000  # small enough to stay in the processor's cache
_MAX_UTILITY = 300  # keeps the square of a sum of strengths finite


class StageTerms(NamedTuple):
    """The derivatives of a block's log likelihood in its utilities.

    Attributes:
        residual: The gradient, of shape (orders, length).
        variance: The diagonal of the negative Hessian, of that shape.
        position_product: The negative Hessian times the positions, of that shape.
        pair_curvature: The Hessian's entry for each pair of `np.triu_indices`, by order.
    """

    residual: FloatArray
    variance: FloatArray
    position_product: FloatArray
    pair_curvature: FloatArray


@attrs.frozen(eq=False)
class StageBlock:
    """Orders of one length. Matrices have shape (orders, length), with the items as picked.

    Attributes:
        vote_rows: Each order's index among the votes.
        sign: 1 if the best item is picked first, and -1 if the worst is.
        positions: The covariate of position: from 1/2 for the item shown first, to -1/2.
        starts: The index at which the item's group of ties starts. `ends` is one past its last.
        is_ordered: False for the items at the end that are in no order.
    """

    vote_rows: IntArray
    weights: FloatArray
    sign: int
    ids: IdArray
    positions: FloatArray
    starts: IntArray
    ends: IntArray
    is_ordered: BoolArray

    @cached_property
    def pair_indices(self) -> tuple[IntArray, IntArray]:
        first, second = np.triu_indices(self.ids.shape[1], 1)
        return first, second

    @cached_property
    def _has_ties(self) -> bool:
        return bool(((self.ends - self.starts > 1) & self.is_ordered).any())

    @cached_property
    def _stage_weights(self) -> FloatArray:
        stage_weights = self.weights[:, None] * self.is_ordered
        stage_weights[:, -1] = 0  # the last item is no choice
        return stage_weights

    @cached_property
    def _tie_fractions(self) -> FloatArray:
        """The fraction of its group of ties that remains at each stage."""
        remaining = self.ends - np.arange(self.ids.shape[1])
        return np.asarray(remaining / (self.ends - self.starts), np.float64)

    @cached_property
    def _picks(self) -> FloatArray:
        """The weight with which each item is picked. Tied items share their stages."""
        within = self._sum_stages(self._stage_weights, 0)[1]
        return np.asarray(within / (self.ends - self.starts), np.float64)

    def _sum_remaining(self, values: FloatArray) -> FloatArray:
        """Return the sum of `values` over the items that remain at each stage."""
        sums = np.cumsum(values[:, ::-1], axis=1)[:, ::-1]
        if not self._has_ties:
            return sums
        sums = np.pad(sums, ((0, 0), (0, 1)))
        with_group, without = (np.take_along_axis(sums, at, 1) for at in (self.starts, self.ends))
        return np.asarray(self._tie_fractions * with_group + (1 - self._tie_fractions) * without)

    def _sum_stages(self, values: FloatArray, power: int) -> tuple[FloatArray, FloatArray]:
        """Sum `values` over the stages before each item's group, and over those within it.

        The second sum is weighted by the remaining fraction of the group, to `power`.
        """
        if not self._has_ties:
            return np.pad(np.cumsum(values[:, :-1], axis=1), ((0, 0), (1, 0))), values
        plain, weighted = (
            np.pad(np.cumsum(terms, axis=1), ((0, 0), (1, 0)))
            for terms in (values, values * self._tie_fractions**power)
        )
        within = np.take_along_axis(weighted, self.ends, 1) - np.take_along_axis(
            weighted, self.starts, 1
        )
        return np.take_along_axis(plain, self.starts, 1), within

    def _compute_utilities(self, scores: FloatArray, advantage: float) -> FloatArray:
        utilities = self.sign * (scores[self.ids] + advantage * self.positions)
        utilities -= (utilities.max(axis=1) + utilities.min(axis=1))[:, None] / 2
        return np.asarray(utilities.clip(-_MAX_UTILITY, _MAX_UTILITY), np.float64)

    def compute_log_likelihoods(self, scores: FloatArray, advantage: float) -> FloatArray:
        """Return each order's weighted log likelihood at `scores` and position `advantage`."""
        utilities = self._compute_utilities(scores, advantage)
        log_totals = np.log(self._sum_remaining(np.exp(utilities)))
        return np.asarray((self._picks * utilities - self._stage_weights * log_totals).sum(axis=1))

    def compute_terms(self, scores: FloatArray, advantage: float) -> StageTerms:
        """Return the derivatives at `scores` and position `advantage`."""
        strengths = np.exp(self._compute_utilities(scores, advantage))
        totals = self._sum_remaining(strengths)
        rates = self._stage_weights / totals
        expected = strengths * np.add(*self._sum_stages(rates, 1))
        mean_positions = self._sum_remaining(strengths * self.positions) / totals
        position_product = expected * self.positions
        position_product -= strengths * np.add(*self._sum_stages(rates * mean_positions, 1))

        # Two items compete at each stage until the first of them is picked.
        with_later, with_tied = (
            strengths * np.add(*self._sum_stages(rates / totals, power)) for power in (1, 2)
        )
        first, second = self.pair_indices
        pair_curvature = with_later.take(first, axis=1)
        if self._has_ties:
            is_tied = self.ends.take(first, axis=1) > second
            pair_curvature = np.where(is_tied, with_tied.take(first, axis=1), pair_curvature)
        pair_curvature *= strengths.take(second, axis=1)
        residual, variance = self.sign * (self._picks - expected), expected - with_tied * strengths
        return StageTerms(residual, np.maximum(variance, 0), position_product, pair_curvature)


def build_stage_blocks(votes: Answers, sided: bool, is_two_way: bool) -> Iterator[StageBlock]:
    """Yield the stages of `votes`. Unless `sided`, every position is 0.

    With `is_two_way`, a complete order is picked from the top and from the bottom, at half weight.
    """
    ranks, weights = votes.get_rank_matrix(), votes.weights
    width = ranks.shape[1]
    by_rank = np.argsort(np.where(ranks == NO_RANK, width, ranks), axis=1, kind="stable")
    is_unordered = np.take_along_axis(get_unordered_mask(ranks), by_rank, 1)
    ids, ranks = (
        np.take_along_axis(matrix, by_rank, 1) for matrix in (votes.get_id_matrix(), ranks)
    )
    last_positions = np.maximum(votes.count_items() - 1, 1)
    is_sided = sided & ~votes.is_neutral_ground
    sizes, has_unordered = np.count_nonzero(ranks != NO_RANK, axis=1), is_unordered.any(axis=1)
    top_counts = np.where(has_unordered, is_unordered.argmax(axis=1), sizes)
    bottom_counts = has_unordered * (sizes - width + is_unordered[:, ::-1].argmax(axis=1))
    is_doubled = is_two_way & ~has_unordered & (sizes > 2)  # a pair reads the same from both ends
    bottom_counts, weights = bottom_counts + sizes * is_doubled, weights / (1 + is_doubled)
    bottom_lengths = sizes - top_counts * has_unordered
    for sign, lengths, counts in ((1, sizes, top_counts), (-1, bottom_lengths, bottom_counts)):
        for rows, length in _group_by_length(lengths * ((counts > 0) & (weights > 0))):
            steps = np.arange(length)
            cells = rows[:, None], steps if sign > 0 else sizes[rows, None] - 1 - steps
            positions = is_sided[rows, None] * (0.5 - by_rank[cells] / last_positions[rows, None])
            is_ordered = steps < counts[rows, None]
            starts, ends = _find_runs(np.where(is_ordered, ranks[cells], NO_RANK))
            yield StageBlock(
                rows, weights[rows], sign, ids[cells], positions, starts, ends, is_ordered
            )


def _group_by_length(lengths: IntArray) -> Iterator[tuple[IntArray, int]]:
    """Yield the indices of each of `lengths` above 1, in blocks of a limited number of pairs."""
    for length in np.unique(lengths[lengths > 1]).tolist():
        rows = np.flatnonzero(lengths == length)
        step = max(1, 2 * _MAX_BLOCK_PAIRS // (length * (length - 1)))
        for start in range(0, len(rows), step):
            yield rows[start : start + step], length


def _find_runs(values: AnyArray) -> tuple[IntArray, IntArray]:
    """Return where the run of equal `values` around each cell starts in its row, and ends."""
    length = values.shape[1]
    is_boundary = np.pad(values[:, 1:] != values[:, :-1], ((0, 0), (1, 1)), constant_values=True)
    indices = np.arange(length + 1)
    starts = np.maximum.accumulate(is_boundary * indices, axis=1)[:, :-1]
    ends = np.minimum.accumulate(np.where(is_boundary, indices, length)[:, :0:-1], axis=1)[:, ::-1]
    return starts, ends
