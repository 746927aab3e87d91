"""The Plackett-Luce likelihood of orders, for the Newton solver.

Its Hessian is a Laplacian on the pairs that share an order, so those pairs are its design matrix.
"""

import attrs
import numpy as np

from duelrank.algorithms.inference.choice_stages import StageBlock, build_stage_blocks
from duelrank.algorithms.inference.design_matrix import DesignMatrix, encode_rows, find_unique_keys
from duelrank.algorithms.inference.likelihood import Coefficients, Derivatives, ItemResiduals
from duelrank.algorithms.inference.observations import ADVANTAGE
from duelrank.core.answers import Answers
from duelrank.core.errors import InputError
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.arrays import FloatArray, IdArray, IntArray, to_id_array

MAX_PAIRS = 100_000_000


@attrs.frozen(eq=False)
class OrderLikelihood:
    """The `blocks` of orders, and the `design` that counts the pairs which they imply.

    For each block, `block_rows` has the design's rows that it touches, and `pair_indices` has each
    of its pairs' index among those.
    """

    design: DesignMatrix
    blocks: list[StageBlock]
    block_rows: list[IntArray]
    pair_indices: list[IdArray]

    @classmethod
    def from_votes(
        cls, votes: Answers, item_count: int, sided: bool, is_two_way: bool = False
    ) -> OrderLikelihood:
        """Return the likelihood of `votes` on `item_count` items.

        `sided` allows an advantage. `is_two_way` reads complete orders from both ends.
        """
        if (pair_count := votes.count_pairs()) > MAX_PAIRS:
            raise InputError(
                f"The method plackett-luce takes orders that hold up to {MAX_PAIRS:,} pairs of "
                f"items in all, got {pair_count:,}. Rank a sample of the orders."
            )
        blocks = list(build_stage_blocks(votes, sided, is_two_way))
        parts = [_count_pairs(block, item_count) for block in blocks]
        keys = np.concatenate([np.zeros(0, np.int64), *(part[0] for part in parts)])
        row_keys, rows = find_unique_keys(keys, 3 * item_count**2)
        block_rows = np.split(rows, np.cumsum([len(part[0]) for part in parts], dtype=int))[:-1]
        counts = np.zeros((3, len(row_keys)))
        for indices, part in zip(block_rows, parts, strict=True):
            counts[:, indices] += part[2]
        design = DesignMatrix.from_row_keys(item_count, row_keys, counts)
        return cls(design, blocks, block_rows, [part[1] for part in parts])

    def compute_log_likelihood(self, coefficients: Coefficients) -> float:
        scores, advantage = coefficients.scores, coefficients.shared.get(ADVANTAGE, 0.0)
        return sum(
            float(block.compute_log_likelihoods(scores, advantage).sum()) for block in self.blocks
        )

    def compute_derivatives(self, coefficients: Coefficients) -> Derivatives:
        scores, advantage = coefficients.scores, coefficients.shared.get(ADVANTAGE, 0.0)
        item_count, size = self.design.item_count, len(coefficients.shared)
        score_gradient, cross = np.zeros((2, item_count))
        curvature, gradient, hessian = np.zeros(len(self.design.low)), 0.0, 0.0
        for block, rows, indices in zip(
            self.blocks, self.block_rows, self.pair_indices, strict=True
        ):
            terms, ids = block.compute_terms(scores, advantage), block.ids.ravel()
            curvature[rows] += np.bincount(indices, terms.pair_curvature.ravel())
            np.add.at(score_gradient, ids, terms.residual.ravel())
            np.add.at(cross, ids, terms.position_product.ravel())
            gradient += float(np.vdot(terms.residual, block.positions))
            hessian += float(np.vdot(terms.position_product, block.positions))
        curvature = np.maximum(curvature, 1e-14)  # keeps the Laplacian's graph connected
        skew = curvature * np.tanh(self.design.multiply(scores) / 2) / 2  # as if each were a pair
        return Derivatives(
            score_gradient,
            np.full(size, gradient),
            skew,
            curvature,
            cross[:, None][:, :size],
            np.full((size, size), hessian),
        )

    def compute_residuals(self, coefficients: Coefficients) -> ItemResiduals:
        """Return each item's residual in each order, at `coefficients`."""
        scores, advantage = coefficients.scores, coefficients.shared.get(ADVANTAGE, 0.0)
        parts = [(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0), np.zeros(0))]
        for block in self.blocks:
            terms, rows = (
                block.compute_terms(scores, advantage),
                block.vote_rows.repeat(block.ids.shape[1]),
            )
            parts.append((rows, block.ids.ravel(), terms.residual.ravel(), terms.variance.ravel()))
        return ItemResiduals(*map(np.concatenate, zip(*parts, strict=True)))


def _count_pairs(block: StageBlock, item_count: int) -> tuple[IntArray, IdArray, FloatArray]:
    """Return the row keys of the pairs in `block`, each pair's index, and each key's counts."""
    first, second = block.pair_indices
    left, right = block.ids.take(first, axis=1), block.ids.take(second, axis=1)
    positions = block.positions.astype(np.float32)
    side = np.sign(positions.take(first, axis=1) - positions.take(second, axis=1)).astype(np.int8)
    swapped = left > right
    keys = encode_rows(left, right, side * (1 - 2 * swapped.view(np.int8)), item_count)
    row_keys, indices = find_unique_keys(keys.ravel(), 3 * item_count**2)
    is_tied = block.ends.take(first, axis=1) > second
    outcome = np.where(is_tied, np.int8(Outcome.TIE), swapped ^ (block.sign < 0))
    weights = block.weights[:, None] * block.is_ordered.take(first, axis=1)
    bins = indices + outcome.ravel().astype(np.int64) * len(row_keys)
    counts = np.bincount(bins, weights.ravel(), 3 * len(row_keys)).astype(np.float64).reshape(3, -1)
    return row_keys, to_id_array(indices), counts
