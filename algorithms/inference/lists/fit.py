"""The best order and its confidence, from a posterior over orders."""

import hashlib
from weakref import WeakValueDictionary

import attrs
import numpy as np
from scipy.special import ndtr, ndtri

from duelrank.algorithms.inference.ep.confidence import (
    ConfidenceEstimate,
    compute_chance_confidence,
    estimate_pair_accuracy,
    find_threshold,
)
from duelrank.algorithms.inference.lists import tiers, transitivity
from duelrank.algorithms.inference.lists.config import LISTS
from duelrank.algorithms.inference.lists.posterior import ListPosterior
from duelrank.algorithms.inference.partial_order import find_implied_order
from duelrank.core.answers import Answers
from duelrank.core.orders import has_ties, to_pair_votes
from duelrank.core.outcomes import Outcome
from duelrank.core.prior import PriorKnowledge
from duelrank.core.rank_distribution import SampledRanks, compute_expected_accuracy, compute_ranks
from duelrank.core.utils.arrays import BoolArray, argsort_descending


@attrs.frozen(eq=False)
class ListFit:
    """A `posterior` that was fitted from the start, and its confidence `estimate`.

    If the items may form tiers, `tier_ranks` holds samples of their ranks that allow for it.
    """

    posterior: ListPosterior
    estimate: ConfidenceEstimate
    converged: bool
    tier_ranks: SampledRanks | None = None
    tier_probability: float = 0.0


# A run confirms its stop with this fit and keeps it, so its result need not compute it again.
_live_fits: WeakValueDictionary[tuple[object, ...], ListFit] = WeakValueDictionary()


def fit_orders(
    votes: Answers, item_count: int, k: int | None, sided: bool, prior: PriorKnowledge | None
) -> ListFit:
    """Fit `votes` from the start. The result depends on the arguments alone.

    Args:
        votes: The votes, in the order in which they arrived.
        item_count: The number of items.
        k: The number of top items, below `item_count`, or None for a sort.
        sided: Whether each vote lists its items in the order in which they were shown.
        prior: The items' initial scores and features, if any.
    """
    votes, digest = votes.trim_padding(), hashlib.sha256()
    for array in (votes.get_id_matrix(), votes.get_rank_matrix(), votes.weights):
        digest.update(array.tobytes())
    key = digest.digest(), len(votes), item_count, k, sided, prior
    if (fit := _live_fits.get(key)) is None:
        posterior = ListPosterior(item_count, sided, prior)
        posterior.add_votes(votes)
        converged = posterior.run_to_convergence()
        fit = ListFit(posterior, estimate_confidence(posterior, votes, k), converged)
        fit = _live_fits[key] = _allow_for_tiers(fit, votes, k)
    return fit


def _allow_for_tiers(fit: ListFit, votes: Answers, k: int | None) -> ListFit:
    posterior, estimate = fit.posterior, fit.estimate
    if estimate.is_implied:
        return fit
    if (tie_rate := _estimate_tie_rate(votes, posterior, estimate, k)) >= LISTS.min_tie_rate:
        confidence = 1 - (1 - estimate.confidence) * (1 - tie_rate)
        return attrs.evolve(fit, estimate=attrs.evolve(estimate, confidence=confidence))
    if not (found := tiers.find_tiers(posterior, k)):
        return fit
    scores = tiers.sample_scores(posterior, estimate.variance, found, np.random.default_rng(0))
    ranks = compute_ranks(scores)
    confidence = compute_expected_accuracy(ranks[:, estimate.order], k)
    estimate = attrs.evolve(estimate, confidence=min(estimate.confidence, confidence))
    probability = max(tier.probability for tier in found)
    return ListFit(posterior, estimate, fit.converged, SampledRanks(ranks), probability)


def _estimate_tie_rate(
    votes: Answers, posterior: ListPosterior, estimate: ConfidenceEstimate, k: int | None
) -> float:
    """Return the fraction of the expected errors that are between items which the judge ties."""
    pairs = to_pair_votes(votes[-LISTS.max_tie_votes :]) if has_ties(votes) else votes[:0]
    left, right, mean = pairs.left, pairs.right, posterior.mean
    sd = np.sqrt(estimate.variance[left] + estimate.variance[right])
    errors = ndtr(-np.abs(mean[left] - mean[right]) / sd)
    if k is not None:
        is_top = np.isin(np.arange(len(mean)), estimate.order[:k])
        errors *= is_top[left] != is_top[right]
    # Nothing is known of the ties of an item that the judge has not seen.
    seen_fraction = np.count_nonzero(posterior.appearance_counts) / len(mean)
    return float(seen_fraction * errors[pairs.outcome == Outcome.TIE].sum() / (errors.sum() + 1))


def estimate_confidence(
    posterior: ListPosterior,
    votes: Answers | None,
    k: int | None,
    is_unranked: BoolArray | None = None,
) -> ConfidenceEstimate:
    """Estimate the confidence in the top `k` of `posterior`, or in the whole order if k is None.

    `votes` are all the votes, or None if they are known to have a cycle. The items in the mask
    `is_unranked` have no votes and will get none, so they count as certainly last.
    """
    mean, n = posterior.mean, posterior.item_count
    variance = posterior.variance * np.where(posterior.appearance_counts, LISTS.variance_factor, 1)
    if is_unranked is not None:
        mean[is_unranked], variance[is_unranked] = mean.min() - 10, variance.min()
    order, implied = argsort_descending(mean), None
    if votes is not None and len(votes):
        implied = find_implied_order(transitivity.reduce_to_pairs(votes), order, k)
        order = order if implied is None else implied.order
    if k is None:
        threshold, confidence = 0.0, estimate_pair_accuracy(mean, variance, order)
    else:
        threshold = find_threshold(mean, variance, k, p_top := np.empty(n))
        if posterior.regression:
            # No vote shows that the predictors miss a few top items, until one is found.
            min_sd = (threshold - mean) / -ndtri(min(0.4, LISTS.top_outlier_rate * k / n))
            is_unseen = posterior.appearance_counts == 0
            if is_unranked is not None:
                is_unseen &= ~is_unranked
            variance = np.maximum(variance, (min_sd.clip(0) * is_unseen) ** 2)
            threshold = find_threshold(mean, variance, k, p_top)
        confidence = float(p_top[order[:k]].mean())
    if votes is None or implied is None:
        chance = compute_chance_confidence(n, k)
        confidence = chance + (confidence - chance) * posterior.order_probability
        return ConfidenceEstimate(
            order, confidence, variance, threshold, votes is not None and not len(votes)
        )
    missing = implied.missing_pairs
    if is_unranked is not None:
        missing = missing[~is_unranked[missing].any(axis=1)]
    implied_confidence = 1 - 1 / (transitivity.count_checks(votes, n) + LISTS.prior_checks)
    return ConfidenceEstimate(
        order,
        max(confidence, 0 if len(missing) else implied_confidence),
        variance,
        threshold,
        is_acyclic=True,
        missing_pairs=missing,
        implied_confidence=implied_confidence,
        tied_groups=implied.tied_groups,
    )
