"""The value of the questions that a repeating judge has not answered yet."""

import math

import numpy as np

from duelrank.algorithms.inference.config import EP
from duelrank.algorithms.inference.ep.confidence import ConfidenceEstimate
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.core.question_index import QuestionIndex
from duelrank.core.utils.arrays import FloatArray, argsort_descending
from duelrank.core.utils.logistic import attenuate_logit

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(41)


def estimate_remaining_gain(
    posterior: GaussianPosterior, estimate: ConfidenceEstimate, pairs: QuestionIndex, k: int
) -> float:
    """Return the expected rise in recall at `k` if every question left in `pairs` were answered.

    This is the expected value of sample information. The answers can only help by moving an item
    across the threshold of `estimate`, and they move it by the share of its `posterior` variance
    they remove.
    """
    n, mean, variance = posterior.item_count, posterior.mean, estimate.variance
    distances = np.abs(mean - estimate.threshold) / np.sqrt(variance)
    items, others = np.split(argsort_descending(-distances), [EP.gain_items])
    counts, can_ask = pairs.get_counts(
        np.repeat(items, n), np.tile(np.arange(n, dtype=np.int32), len(items))
    )
    remaining = (can_ask * np.maximum(1, pairs.max_questions_per_pair - counts)).reshape(-1, n)
    slope = attenuate_logit(np.ones(n), variance[items, None] + variance)
    signal = 1 - 2 * posterior.noise.lapse_rate
    # A vote tells most where the difference is at the edge of a tie.
    excess = np.abs(mean[items, None] - mean) - posterior.tie_parameters[0]
    forecasts = np.tanh(slope * excess / 2)
    information = (signal * slope * (1 - forecasts**2)) ** 2 / (4 - 4 * (signal * forecasts) ** 2)
    # The ratio of the variance that the answers remove to the variance that stays.
    ratio = variance[items] * (remaining * information).sum(axis=1)
    shifts = np.sqrt(ratio)[:, None] * _NODES
    final_distances = np.abs((distances[items] * np.sqrt(1 + ratio))[:, None] + shifts)
    final_errors = _compute_tails(final_distances) @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
    gains = _compute_tails(distances[items]) - final_errors
    # The other items count as fully resolvable. Each miss is an error on both sides of the cut.
    return float(gains.sum() + _compute_tails(distances[others]).sum()) / (2 * k)


def _compute_tails(z: FloatArray) -> FloatArray:
    """Return the probability that a standard normal variable exceeds each of `z`."""
    return np.asarray(np.vectorize(math.erfc, otypes=[float])(z / math.sqrt(2)) / 2, np.float64)
