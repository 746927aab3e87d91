"""The best order and its confidence, from the posterior and from what acyclic votes imply."""

import math
from functools import cache

import attrs
import numpy as np

from duelrank.algorithms.inference import partial_order
from duelrank.algorithms.inference.config import EP
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.core.answers import Answers
from duelrank.core.utils.arrays import (
    BoolArray,
    FloatArray,
    IdArray,
    IntArray,
    argsort_descending,
)
from duelrank.core.utils.jit import jit_compile, jit_helper
from duelrank.core.utils.logistic import compute_logistic

# These are not in `EP`, because numba's cache would miss a change in another file.
_DISTANCE_STRATA = 32
_MAX_DIFFERENCE, _ROWS_PER_LOGIT = 16.0, 32
_DIFFERENCES = np.arange(-_MAX_DIFFERENCE, _MAX_DIFFERENCE + 1e-9, 1 / _ROWS_PER_LOGIT)


@attrs.frozen(eq=False)
class ConfidenceEstimate:
    """`confidence` is the expected recall of the top k, or fraction of correctly ordered pairs.

    `threshold` is the score at the boundary of the top k, and `variance` each score's, corrected
    for its tail beyond the threshold.

    If the votes are acyclic, `order` agrees with them all. `missing_pairs` then holds the (m, 2)
    pairs that would make them imply it, and `implied_confidence` is the confidence in that case.
    Items that ties connect count as one, so a win between two of them is a cycle.

    `tied_groups` has a number for each rank of `order`, which is equal where the judge ties.
    `order_discount` is what `confidence` loses to the possibility that the votes are random.
    """

    order: IdArray
    confidence: float
    variance: FloatArray
    threshold: float = 0.0
    is_acyclic: bool = False
    missing_pairs: IdArray = attrs.field(factory=lambda: np.zeros((0, 2), np.int32))
    implied_confidence: float = 0.0
    tied_groups: IntArray | None = None
    order_discount: float = 0.0

    @property
    def is_implied(self) -> bool:
        """Whether `confidence` comes from acyclic votes that imply the result."""
        return not len(self.missing_pairs) and self.confidence == self.implied_confidence > 0


def estimate_confidence(
    posterior: GaussianPosterior,
    deterministic_votes: Answers | None,
    k: int | None,
    unranked: IdArray | tuple[()] = (),
) -> ConfidenceEstimate:
    """Estimate the confidence in the top `k` of `posterior`, or in the whole order if k is None.

    `deterministic_votes` are all the votes if the judge would repeat each of them, or else None.
    The confidence leaves out the `unranked` items, which have no votes and will get none.
    """
    if len(unranked):
        posterior = posterior.copy_with_items_last(np.asarray(unranked))
    order, n = argsort_descending(posterior.mean), posterior.item_count
    if deterministic_votes is None:
        return _estimate_from_posterior(posterior, order, k, len(unranked))
    if (implied_order := partial_order.find_implied_order(deterministic_votes, order, k)) is None:
        return _estimate_from_posterior(posterior, order, k, len(unranked))
    order, missing, groups = implied_order.order, implied_order.missing_pairs, implied_order.groups
    estimate = _estimate_from_posterior(posterior, order, k, len(unranked), is_acyclic=True)
    if len(unranked):
        missing = missing[~np.isin(missing, unranked).any(axis=1)]
    winners, losers = (groups[items] for items in deterministic_votes.get_winners_and_losers())
    group_count = int(groups.max()) + 1
    # A tie between items that other ties had connected is a check too.
    check_count = partial_order.count_triangle_checks(winners, losers, group_count)
    check_count += posterior.tie_count - (n - group_count)
    # The loss is a multiple of the error rate: a top item must survive each halving of the items.
    multiple = max(1, math.log2(n) / 2.5)
    implied = 1 - (multiple if k else min(multiple, 1.5)) / (check_count + EP.prior_triangle_checks)
    return attrs.evolve(
        estimate,
        confidence=max(estimate.confidence, 0 if len(missing) else implied),
        is_acyclic=True,
        missing_pairs=missing,
        implied_confidence=implied,
        tied_groups=implied_order.tied_groups,
    )


def estimate_widened_confidence(
    posterior: GaussianPosterior, estimate: ConfidenceEstimate, added_variance: float, k: int | None
) -> ConfidenceEstimate:
    """Return `estimate` for the top `k`, with `added_variance` in each score of `posterior`."""
    mean, variance, order = posterior.mean, estimate.variance + added_variance, estimate.order
    if k is None:
        confidence = estimate_pair_accuracy(mean, variance, order)
    else:
        p_top = np.empty(len(mean))
        find_threshold(mean, variance, k, p_top)
        confidence = float(p_top[order[:k]].mean())
    return attrs.evolve(
        estimate, confidence=min(estimate.confidence, confidence), variance=variance
    )


def compute_chance_confidence(item_count: int, k: int | None) -> float:
    """Return the confidence in a random top `k` of `item_count` items, or order if `k` is None."""
    return 0.5 if k is None else k / item_count


def _estimate_from_posterior(
    posterior: GaussianPosterior,
    order: IdArray,
    k: int | None,
    unranked_count: int,
    is_acyclic: bool = False,
) -> ConfidenceEstimate:
    mean, variance, threshold = posterior.mean, posterior.variance, 0.0
    if k is None:
        confidence = estimate_pair_accuracy(mean, variance, order)
        if unranked_count:
            ranked_pair_count = math.comb(max(2, len(mean) - unranked_count), 2)
            error_count = (1 - confidence) * math.comb(len(mean), 2)
            confidence = max(0.5, 1 - error_count / ranked_pair_count)
    else:
        p_top = np.empty(len(mean))
        variance = posterior.compute_tail_variance(find_threshold(mean, variance, k, p_top), k)
        threshold = find_threshold(mean, variance, k, p_top)
        is_selected = np.zeros(len(mean), bool)
        is_selected[order[:k]] = True
        confidence = 1 - _estimate_misses(posterior, p_top, is_selected) / k
    p_random = 0.0 if is_acyclic else 1 - posterior.order_test.order_probability
    discount = p_random * (confidence - compute_chance_confidence(len(mean), k))
    return ConfidenceEstimate(
        order, confidence - discount, variance, threshold, order_discount=discount
    )


@jit_helper
def _compute_normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2))


def find_threshold(mean: FloatArray, variance: FloatArray, k: int, p_top: FloatArray) -> float:
    """Bisect for the score that `k` items are expected to exceed, and fill `p_top` for it."""
    sd = np.sqrt(variance)
    return _bisect_threshold(mean, sd, k, (mean - 8 * sd).min(), (mean + 8 * sd).max(), p_top)


@jit_compile
def _bisect_threshold(
    mean: FloatArray, sd: FloatArray, k: int, low: float, high: float, p_top: FloatArray
) -> float:
    threshold = low
    for _ in range(60):
        threshold, total = (low + high) / 2, 0.0
        for item in range(len(mean)):
            z = (mean[item] - threshold) / sd[item]
            p_top[item] = _compute_normal_cdf(z) if z > -6 else 0.0
            total += p_top[item]
        if abs(total - k) < 1e-4 * k:
            break
        low, high = (threshold, high) if total > k else (low, threshold)
    return threshold


@jit_compile
def estimate_pair_accuracy(mean: FloatArray, variance: FloatArray, order: IdArray) -> float:
    """Return the expected fraction of pairs that `order` has right, for independent Gaussians.

    `mean`, `variance` and `order` have shape (items,). Pairs are sampled in strata of geometrically
    growing distance, since close pairs account for most of the errors.
    """
    n = len(order)
    if n < 2:
        return 1.0
    growth = n ** (1 / _DISTANCE_STRATA)
    inversions, near = 0.0, 1
    while near < n:
        far = min(n, max(near + 1, int(near * growth)))
        for upper in range(n - near):
            span = min(far, n - upper) - near
            first, second = order[upper], order[upper + near + upper % span]
            z = (mean[first] - mean[second]) / math.sqrt(variance[first] + variance[second])
            inversions += span * _compute_normal_cdf(-z)
        near = far
    return 1 - inversions / (n * (n - 1) / 2)


def _estimate_misses(
    posterior: GaussianPosterior, p_top: FloatArray, is_selected: BoolArray
) -> float:
    """Return the expected number of selected items that are not in the true top k.

    Independent Gaussians cannot express "these two are close, but that one certainly won", so with
    a low-noise judge and a small k they stay uncertain. The scores of the few items at the boundary
    are therefore sampled jointly.
    """
    p_error = np.where(is_selected, 1 - p_top, p_top)
    independent = float(p_error[is_selected].sum())
    items = argsort_descending(p_error)[: EP.boundary_items]
    remainder = float(p_error.sum() - p_error[items].sum())
    if remainder > independent / 2:  # the uncertainty is spread over too many items
        return independent
    scores, sd = posterior.mean[items], np.sqrt(posterior.variance[items])
    mean, variance, counts = posterior.compute_cavity_marginals(items)
    steps, log_uniforms = _get_fixed_noise()
    samples = np.empty((len(steps), len(items)))
    model = mean, 0.5 / variance, counts, _tabulate_log_likelihoods(posterior)
    _sample_scores(scores, sd, *model, steps, log_uniforms, samples)
    selected = samples[:, is_selected[items]]
    cutoffs = np.sort(samples)[:, [-selected.shape[1]]]
    joint = np.count_nonzero(selected < cutoffs) / len(samples)
    return min(independent, joint + remainder)


@cache
def _get_fixed_noise() -> tuple[FloatArray, FloatArray]:
    """Return the same samples every time, so that frequent checks cannot exploit sampling noise."""
    rng = np.random.default_rng(0)
    shape = (EP.boundary_sweeps, EP.boundary_items)
    return rng.standard_normal(shape) * rng.choice([1.0, 3.0], shape), -rng.exponential(size=shape)


def _tabulate_log_likelihoods(posterior: GaussianPosterior) -> FloatArray:
    """Return the log likelihoods of a win, a loss and a tie, for each of `_DIFFERENCES`."""
    lapse_rate, (tie_margin, tie_fraction) = posterior.noise.lapse_rate, posterior.tie_parameters
    p_win = (1 - 2 * lapse_rate) * compute_logistic(_DIFFERENCES - tie_margin)
    p_win += lapse_rate * (1 - tie_fraction)
    p_tie = np.maximum(1 - p_win - p_win[::-1], 1e-12)
    return np.asarray(np.log(np.column_stack((p_win, p_win[::-1], p_tie))), np.float64)


@jit_helper
def _get_table_row(difference: float) -> np.uint64:
    """Return the index of the entry of `_DIFFERENCES` that is nearest `difference`."""
    clipped = min(_MAX_DIFFERENCE, max(-_MAX_DIFFERENCE, difference))
    return np.uint64((clipped + _MAX_DIFFERENCE) * _ROWS_PER_LOGIT + 0.5)


@jit_compile
def _sample_scores(
    scores: FloatArray,
    proposal_sd: FloatArray,
    mean: FloatArray,
    half_precision: FloatArray,
    counts: FloatArray,
    table: FloatArray,
    steps: FloatArray,
    log_uniforms: FloatArray,
    samples: FloatArray,
) -> None:
    """Fill `samples` by Metropolis from `scores`, with a Gaussian prior and `counts` of votes."""
    for sweep in range(len(steps)):
        for item in range(len(scores)):
            old = scores[item]
            new = old + proposal_sd[item] * steps[sweep, item]
            log_ratio = (old - new) * (old + new - 2 * mean[item]) * half_precision[item]
            for other in range(len(scores)):
                won, lost = counts[0, item, other], counts[0, other, item]
                tied = counts[1, item, other]
                if won + lost + tied:
                    i, j = _get_table_row(new - scores[other]), _get_table_row(old - scores[other])
                    log_ratio += (
                        won * (table[i, 0] - table[j, 0])
                        + lost * (table[i, 1] - table[j, 1])
                        + tied * (table[i, 2] - table[j, 2])
                    )
            if log_ratio > log_uniforms[sweep, item]:
                scores[item] = new
            samples[sweep, item] = scores[item]
