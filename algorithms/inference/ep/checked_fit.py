"""The converged posterior of a log, with a confidence that allows for tiers, ties and cycles."""

import hashlib
import math
from weakref import WeakValueDictionary

import attrs
import numpy as np

from duelrank.algorithms.inference.config import TIERS
from duelrank.algorithms.inference.ep.confidence import (
    ConfidenceEstimate,
    estimate_confidence,
    estimate_widened_confidence,
)
from duelrank.algorithms.inference.ep.cycles import estimate_cyclic_variance
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.algorithms.inference.ep.tiers import TierFit, fit_tiers
from duelrank.core.answers import Answers
from duelrank.core.prior import PriorKnowledge
from duelrank.core.utils.arrays import FloatArray, argsort_descending


@attrs.frozen(eq=False)
class CheckedFit:
    """A `posterior` and its confidence `estimate`, after checks of the model's assumptions.

    Attributes:
        converged: Whether the posterior converged.
        has_cycles: Whether one scale fits poorly. The variances of `estimate` then allow for it.
        tiers: The tiers, if they fit the votes better than Gaussian scores do.
        tier_log_odds: The log odds in favour of tiers, or NaN if they were not tested.
    """

    posterior: GaussianPosterior
    estimate: ConfidenceEstimate
    converged: bool
    has_cycles: bool = False
    tiers: TierFit | None = None
    tier_log_odds: float = math.nan

    @property
    def is_tier_test_decisive(self) -> bool:
        """Whether the test of tiers overrules the order test, which close pairs can mislead.

        Random votes are a single tier, so a far better fit of any other model shows an order.
        """
        is_tied = self.tiers is not None and self.tiers.are_tiers_tied
        return TIERS.decisive_log_odds < abs(self.tier_log_odds) and not is_tied

    @property
    def has_order(self) -> bool | None:
        """Whether the votes differ from coin flips, or None if they are too few to tell."""
        test, tiers = self.posterior.order_test, self.tiers
        if self.estimate.is_acyclic or test.is_order_detected:
            return True
        if not self.is_tier_test_decisive:
            return False if test.is_order_rejected else None
        fraction = 0.0 if tiers is None else tiers.compute_tier_fraction(self.estimate.order)
        return fraction < TIERS.min_single_tier_fraction


# A run confirms its stop with this fit and keeps it, so its result need not compute it again.
_live_fits: WeakValueDictionary[tuple[object, ...], CheckedFit] = WeakValueDictionary()


def fit_and_check(
    votes: Answers,
    weights: FloatArray,
    item_count: int,
    k: int | None,
    *,
    sided: bool,
    ordered: bool,
    is_repeating: bool,
    prior: PriorKnowledge | None = None,
) -> CheckedFit:
    """Fit `votes` from the start. The result depends on the arguments alone.

    Args:
        votes: The votes, in the order in which they arrived.
        weights: The weight of each vote, in (0, 1].
        item_count: The number of items.
        k: The number of top items, below `item_count`, or None for a sort.
        sided: Whether the left item is the one that was shown first.
        ordered: Whether each item may have a position bias of its own.
        is_repeating: Whether the judge would repeat each vote.
        prior: The items' initial scores and features, if any.
    """
    digest = hashlib.sha256()
    for column in (votes.left, votes.right, votes.left_share, weights):
        digest.update(column.tobytes())
    digest.update(votes.get_detail("probability").tobytes())
    key = digest.digest(), item_count, k, sided, ordered, is_repeating, prior
    if (fit := _live_fits.get(key)) is None:
        posterior = GaussianPosterior(item_count, sided, ordered, prior)
        posterior.add_votes(votes, weights)
        converged = posterior.run_to_convergence()
        estimate = estimate_confidence(posterior, votes if is_repeating else None, k)
        fit = _live_fits[key] = _check_assumptions(CheckedFit(posterior, estimate, converged), k)
    return fit


def _check_assumptions(fit: CheckedFit, k: int | None) -> CheckedFit:
    posterior, estimate = fit.posterior, fit.estimate
    is_strict_order = estimate.is_acyclic and not posterior.tie_count
    if is_strict_order or posterior.item_count < 3 or posterior.vote_count < posterior.item_count:
        return fit
    tiers, log_odds = fit_tiers(posterior, is_sort=k is None)
    fit = attrs.evolve(fit, tiers=tiers, tier_log_odds=log_odds)
    if fit.is_tier_test_decisive:
        undiscounted = estimate.confidence + estimate.order_discount
        estimate = attrs.evolve(estimate, confidence=undiscounted, order_discount=0.0)
    fit = attrs.evolve(fit, estimate=_apply_tiers(estimate, tiers, k) if tiers else estimate)
    # Many thin tiers also fit the close pairs of a judge with cycles, so both are checked.
    may_have_cycles = not estimate.is_acyclic and (tiers is None or not tiers.are_tiers_tied)
    if may_have_cycles and (variance := estimate_cyclic_variance(posterior, k)):
        widened = estimate_widened_confidence(posterior, estimate, variance, k)
        if widened.confidence <= fit.estimate.confidence:
            return attrs.evolve(fit, estimate=widened, has_cycles=True, tiers=None)
    return fit


def _apply_tiers(estimate: ConfidenceEstimate, tiers: TierFit, k: int | None) -> ConfidenceEstimate:
    if estimate.is_implied:
        return estimate
    if not tiers.are_tiers_tied:
        confidence = tiers.compute_confidence(estimate.order, k)
        return attrs.evolve(estimate, confidence=min(estimate.confidence, confidence))
    order = estimate.order
    if not estimate.is_acyclic:
        order = order[argsort_descending(tiers.cells[:, order].mean(axis=0))]
    is_level = (tiers.cells[:, order[1:]] == tiers.cells[:, order[:-1]]).mean(axis=0)
    # A sample whose top tier is not exactly k items excuses some misses, though that size may be k.
    exponent = 1 if k is None else TIERS.tied_recall_exponent
    return attrs.evolve(
        estimate,
        order=order,
        confidence=tiers.compute_confidence(order, k) ** exponent,
        tied_groups=np.cumsum(np.append(0, is_level < TIERS.min_level_probability)),
    )
