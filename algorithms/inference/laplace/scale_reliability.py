"""Separation and split-half reliability: the fraction of score variance that is not error."""

import attrs
import numpy as np

from duelrank.algorithms.inference.config import JUDGES
from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace import newton
from duelrank.algorithms.inference.laplace.covariance import estimate_covariance
from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.utils.arrays import BoolArray, IntArray

_MIN_ITEMS = 3
_MIN_SPLIT_FRACTION = 1 / 3


@attrs.frozen
class ScaleReliability:
    """Two estimates of the squared correlation with the true scores; None on too few votes.

    Adaptive pairing inflates `separation` far more than `split_half`, so prefer the latter.
    """

    separation: float | None = None
    split_half: float | None = None


def estimate_scale_reliability(log: Comparisons, rng: np.random.Generator) -> ScaleReliability:
    """Return the reliability for the items that have a vote in `log`, with all judges equal.

    `rng` is the source of randomness for the estimate.
    """
    compared = np.flatnonzero(log.votes().count_by_item(len(log.items))).astype(np.int32)
    votes, item_count = log.select_items(compared).answers, len(compared)
    if item_count < _MIN_ITEMS or len(votes) < 2 * item_count:
        return ScaleReliability()
    fit = newton.fit_with_prior(DesignMatrix.from_votes(votes, item_count, sided=False))
    return ScaleReliability(_estimate_separation(fit, rng), _estimate_split_half(fit, votes, rng))


def _estimate_separation(fit: newton.LaplaceFit, rng: np.random.Generator) -> float:
    """Return 1 minus the errors' fraction of the variance of the unshrunk scores."""
    fit = newton.refit_with_flat_prior(fit)
    error_variance = float(np.mean(estimate_covariance(fit, rng).se ** 2))
    return 1 - error_variance / max(float(fit.scores.var()), error_variance)


def _estimate_split_half(fit: newton.LaplaceFit, votes: Answers, rng: np.random.Generator) -> float:
    """Return the mean correlation of two halves' scores, with the Spearman-Brown correction."""
    judge_index = np.unique(votes.get_detail("judge").astype(str), return_inverse=True)[1]
    n, variance, correlations = fit.design.item_count, fit.prior_variance, []
    for _ in range(JUDGES.split_half_repeats):
        half = _sample_half(judge_index, rng)
        designs = (DesignMatrix.from_votes(votes[rows], n, sided=False) for rows in (half, ~half))
        a, b = (newton.fit_with_prior(design, prior_variance=variance).scores for design in designs)
        norm = float(np.linalg.norm(a) * np.linalg.norm(b))
        correlations.append(float(a @ b) / norm if norm > 1e-9 else 0.0)
    correlation = max(0.0, float(np.mean(correlations)))
    return 2 * correlation / (1 + correlation)


def _sample_half(judge_index: IntArray, rng: np.random.Generator) -> BoolArray:
    """Select the votes of half the judges or, if that split is too uneven, half the votes."""
    shuffled = rng.permutation(judge_index.max() + 1)
    fractions = np.cumsum(np.bincount(judge_index)[shuffled]) / len(judge_index)
    last = int(np.abs(fractions - 0.5).argmin())
    if _MIN_SPLIT_FRACTION <= fractions[last] <= 1 - _MIN_SPLIT_FRACTION:
        return np.isin(judge_index, shuffled[: last + 1])
    return rng.permutation(len(judge_index)) < len(judge_index) // 2
