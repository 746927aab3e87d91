"""A check for tiers: bands of the scores in which the items are level and the judge only guesses.

A Gaussian prior takes guesses for differences, and so overstates the confidence. The alternative
moves the prior's mass in a band to one score. Each item's votes amount to one Gaussian observation
of its score, so the evidence for a band has a closed form.
"""

import math

import attrs
import numpy as np
from scipy.special import ndtr, ndtri, softmax

from duelrank.algorithms.inference.ep.regression import compute_log_evidence
from duelrank.algorithms.inference.lists.config import LISTS
from duelrank.algorithms.inference.lists.posterior import ListPosterior
from duelrank.core.utils.arrays import BoolArray, FloatArray, IdArray, argsort_descending
from duelrank.core.utils.jit import jit_compile

_JITTER = 1e-6  # puts level items in random order


@attrs.frozen(eq=False)
class Tier:
    """With `probability`, the items between the scores `low` and `high` are all at `score`."""

    low: float
    high: float
    score: float
    probability: float


def find_tiers(posterior: ListPosterior, k: int | None) -> list[Tier]:
    """Return the disjoint tiers that `posterior` supports, for a top `k` or with None a sort."""
    n = posterior.item_count
    count = min(n, LISTS.tier_grid_size)
    fractions = np.linspace(0, 1, count + 1) if k is None else _list_top_fractions(k / n, count)
    edges = ndtri(fractions)
    scores = ndtri(np.interp(np.arange(1, 2 * count) / 2, np.arange(count + 1), fractions))
    items = argsort_descending(-posterior.variance)[: LISTS.max_tier_items]
    tables = _tabulate(posterior, edges, scores, items)
    ratios, is_free, tiers = np.ones(len(items)), np.ones(count, bool), list[Tier]()
    while True:
        evidence = np.full((count, count + 1, len(scores)), -np.inf)
        _add_band_evidence(*tables, ratios, is_free, evidence)
        if k is not None:  # only a tier that the cutoff falls in changes the recall
            cutoff = ndtri(1 - k / n)
            evidence[edges[:-1] >= cutoff] = evidence[:, edges <= cutoff] = -np.inf
        if not np.isfinite(best := evidence.max()):
            return tiers
        mean_ratio = np.exp(evidence[np.isfinite(evidence)] - best).mean()
        log_odds = best + math.log(mean_ratio) + LISTS.tier_log_odds
        if log_odds < LISTS.min_tier_log_odds:
            return tiers
        low, high, index = np.unravel_index(evidence.argmax(), evidence.shape)
        probability = (1 + math.tanh(log_odds / 2)) / 2
        tiers.append(Tier(edges[low], edges[high], scores[index], probability))
        masses, prior_masses, densities = tables
        ratios += (prior_masses[high] - prior_masses[low]) * densities[index]
        ratios -= masses[high] - masses[low]
        is_free[low:high] = False


def sample_scores(
    posterior: ListPosterior, variance: FloatArray, tiers: list[Tier], rng: np.random.Generator
) -> FloatArray:
    """Draw (samples, items) scores from `posterior` with `variance` and `tiers`, using `rng`."""
    n = posterior.item_count
    shape = min(LISTS.max_samples, max(20, LISTS.max_sampled_scores // n)), n
    scores = posterior.mean + np.sqrt(variance) * rng.standard_normal(shape)
    for tier in tiers:
        means, variances, p_inside, p_widths = _fit_widths(posterior, tier)
        widths = rng.choice(len(p_widths), shape[0], p=p_widths)
        is_real = rng.random((shape[0], 1)) < tier.probability
        is_inside = is_real & (rng.random(shape) < p_inside[widths])
        # An item outside the tier that was drawn inside its band goes to the nearer end.
        is_displaced = is_real & (tier.low < scores) & (scores < tier.high)
        is_above = (scores > tier.score) & (tier.high < np.inf) | (tier.low == -np.inf)
        noise = rng.standard_normal(shape)
        ends = np.where(is_above, tier.high, tier.low).clip(-10, 10) + _JITTER * noise
        inside = means[widths] + np.sqrt(variances)[widths] * noise
        scores = np.where(is_inside, inside, np.where(is_displaced, ends, scores))
    return scores


def _fit_widths(
    posterior: ListPosterior, tier: Tier
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Weigh the spreads that the scores within `tier` may have, since a cluster looks like a tier.

    Returns three (widths, items) arrays: an item's mean and variance as a member, and the
    probability that it is one. The last array has the probability of each width.
    """
    precisions, shifts = posterior.get_sites()
    width_variances = (posterior.noise_sd * np.array(LISTS.tier_widths)[:, None] + _JITTER) ** 2
    prior_variances = 1 / posterior.prior_precision
    log_ratios = compute_log_evidence(precisions, shifts, tier.score, width_variances)
    log_ratios -= compute_log_evidence(
        precisions, shifts, posterior.prior_shift * prior_variances, prior_variances
    )
    masses, prior_masses, _ = _tabulate(
        posterior, np.array([tier.low, tier.high]), np.zeros(0), slice(None)
    )
    inside = (prior_masses[1] - prior_masses[0]) * np.exp(np.minimum(log_ratios, 50))
    ratios = inside + (1 - masses[1] + masses[0]).clip(1e-12)
    evidence = np.log(ratios).sum(axis=1) + np.log(LISTS.tier_width_weights)
    variances = 1 / (precisions + 1 / width_variances)
    return (
        (shifts + tier.score / width_variances) * variances,
        variances,
        inside / ratios,
        softmax(evidence),
    )


def _list_top_fractions(top_fraction: float, count: int) -> FloatArray:
    """Return `count` + 1 quantiles from 0 to 1, which are dense near the top `top_fraction`."""
    return np.append(1 - np.geomspace(1, top_fraction / 4, count), 1)


def _tabulate(
    posterior: ListPosterior, edges: FloatArray, scores: FloatArray, items: IdArray | slice
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return, for `items`, the posterior and prior CDFs at `edges`, and their density ratios."""
    mean, sd = posterior.mean[items], np.sqrt(posterior.variance[items])
    prior_sd = posterior.prior_precision[items] ** -0.5
    prior_mean = posterior.prior_shift[items] * prior_sd**2
    z, prior_z = (scores[:, None] - mean) / sd, (scores[:, None] - prior_mean) / prior_sd
    densities = np.exp(np.minimum((prior_z**2 - z**2) / 2, 50)) * prior_sd / sd
    masses, prior_masses = (
        ndtr((edges[:, None] - center) / scale)
        for center, scale in ((mean, sd), (prior_mean, prior_sd))
    )
    return masses, prior_masses, densities


@jit_compile
def _add_band_evidence(
    masses: FloatArray,
    prior_masses: FloatArray,
    densities: FloatArray,
    ratios: FloatArray,
    is_free: BoolArray,
    evidence: FloatArray,
) -> None:
    """Fill in the log Bayes factor of each band of free cells, with a few scores near its middle.

    `ratios` is each item's likelihood with the tiers found so far, relative to none.
    """
    for low in range(len(is_free)):
        for high in range(low + 1, len(is_free) + 1):
            if not is_free[high - 1]:
                break
            step = max(1, (high - low) // 3)
            for index in range(low + high - 1 - step, low + high + step, step):
                if 0 <= index < len(densities):
                    total, product = 0.0, 1.0
                    for item in range(len(ratios)):
                        change = masses[low, item] - masses[high, item]
                        change += (prior_masses[high, item] - prior_masses[low, item]) * densities[
                            index, item
                        ]
                        product *= max(1e-3, 1 + change / ratios[item])
                        if item % 16 == 15:  # one logarithm for many items is much faster
                            total, product = total + math.log(product), 1.0
                    evidence[low, high, index] = total + math.log(product)
