"""The model `robust` on answers that order more than two items."""

import math

import numpy as np

from duelrank.algorithms.inference import rank_statistics
from duelrank.algorithms.inference.lists.fit import ListFit, fit_orders
from duelrank.algorithms.inference.lists.transitivity import reduce_to_pairs
from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Diagnostics, Estimate
from duelrank.core.outcomes import Outcome
from duelrank.core.rank_distribution import RankDistribution, SampledRanks
from duelrank.core.warnings import CodedWarning, WarningCode, create_convergence_warning

_LOGIT_PER_PROBIT = 1.702
_MIN_ORDER_PROBABILITY, _MIN_TIER_PROBABILITY = 0.2, 0.95


def estimate_from_orders(
    name: str,
    comparisons: Comparisons,
    votes: Answers,
    k: int | None,
    level: float,
    rng: np.random.Generator,
) -> Estimate:
    """Return the estimate of the model `name` from `votes`, whose weights are at most 1.

    `comparisons`, `k`, `level` and `rng` are as for `Model.fit`.
    """
    n = len(comparisons.items)
    cutoff = None if k == n else k
    fit = fit_orders(votes, n, cutoff, comparisons.sided, comparisons.prior)
    posterior, estimate, pairs = fit.posterior, fit.estimate, reduce_to_pairs(votes)
    order, is_all_ties = estimate.order, bool((pairs.outcome == Outcome.TIE).all())
    is_random = posterior.order_probability < _MIN_ORDER_PROBABILITY and not estimate.is_acyclic
    samples = _sample_ranks(fit, cutoff or n, rng)
    columns = rank_statistics.compute_rank_columns(samples, k, level, rng)
    # The regression puts all items on one scale, whether or not votes connect them.
    components = np.zeros(n, np.int64) if posterior.regression else None
    warnings = rank_statistics.check_graph(pairs, comparisons.items, columns, components)
    if is_random or is_all_ties:
        columns = rank_statistics.create_uniform_columns(n, k)
        samples = rank_statistics.sample_ranks(np.zeros(n), np.ones(n), rng)
    # One unit of score gives a pair these log odds.
    scale = _LOGIT_PER_PROBIT / (math.sqrt(2) * posterior.noise_sd)
    columns["score_se"] = scale * np.sqrt(posterior.variance)
    columns = rank_statistics.sort_columns(columns, order)
    columns["score"] = rank_statistics.enforce_monotonic_scores(scale * posterior.mean[order])
    if is_random:
        message = "No order detected: the votes agree no more than random orders would."
        warnings.append(CodedWarning(WarningCode.NO_ORDER, message))
    elif estimate.tied_groups is not None and not is_all_ties:
        warnings += rank_statistics.merge_tied_ranks(columns, estimate.tied_groups, k)
    elif fit.tier_probability > _MIN_TIER_PROBABILITY:
        warnings.append(rank_statistics.TIERS_WARNING)
    effect, effect_se = posterior.position_effect
    if abs(effect) >= 3 * effect_se:
        side = "first" if effect > 0 else "last"
        message = f"The judge favours the items shown {side}. The ranks allow for that."
        warnings.append(CodedWarning(WarningCode.POSITION_BIAS, message))
    if not fit.converged:
        warnings.append(create_convergence_warning("Expectation propagation"))
    confidence = None if is_all_ties else estimate.confidence
    parameters = Diagnostics(confidence=confidence).to_parameters() | {
        "spread": scale,
        "noise": posterior.noise_sd,
        "lapse": posterior.lapse_rate,
        "first_advantage": scale * effect if comparisons.sided else None,
    }
    if posterior.regression:
        parameters |= posterior.regression.get_parameters()
    samples = samples.select_items(order)
    return Estimate(name, order, columns, parameters, tuple(warnings), samples)


def _sample_ranks(fit: ListFit, top_count: int, rng: np.random.Generator) -> RankDistribution:
    """Sample the ranks. If the votes imply the first `top_count`, most samples agree with them."""
    if fit.tier_ranks is not None:
        return fit.tier_ranks
    estimate = fit.estimate
    samples = rank_statistics.sample_ranks(fit.posterior.mean, np.sqrt(estimate.variance), rng)
    if (
        not isinstance(samples, SampledRanks)
        or not estimate.is_acyclic
        or len(estimate.missing_pairs)
    ):
        return samples
    ranks = samples.ranks[: round(estimate.implied_confidence * len(samples.ranks))]
    ranks[:, estimate.order[:top_count]] = np.arange(-top_count, 0)
    ranks[:] = ranks.argsort().argsort()
    return samples
