"""Bradley-Terry for a judge who lapses, favours a side, or repeats the same mistakes."""

import numpy as np

from duelrank.algorithms.inference import rank_statistics
from duelrank.algorithms.inference.config import EP, TIERS
from duelrank.algorithms.inference.ep.checked_fit import CheckedFit, fit_and_check
from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Diagnostics, Estimate, InputKind, Model
from duelrank.core.rank_distribution import RankDistribution, SampledRanks, compute_ranks
from duelrank.core.utils.arrays import FloatArray, IdArray
from duelrank.core.warnings import CodedWarning, WarningCode, create_convergence_warning
lazy from duelrank.algorithms.models.robust_orders import estimate_from_orders

_MAX_ADDED_VOTES = 1_000_000


class Robust(Model):
    """Bradley-Terry that also learns the judge's lapses, side bias and repeated mistakes."""

    name = "robust"
    supported_inputs = frozenset(InputKind) - {InputKind.GROUPS, InputKind.COVARIATES}

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        (votes, warnings), n = _expand_weights(comparisons.votes()), len(comparisons.items)
        if votes.has_lists:
            return estimate_from_orders(self.name, comparisons, votes, k, level, rng).extend(
                {}, warnings
            )
        fit = fit_and_check(
            votes,
            votes.weights,
            n,
            None if k == n else k,
            sided=comparisons.sided,
            ordered=comparisons.ordered,
            is_repeating=comparisons.fresh is False,
            prior=comparisons.prior,
        )
        posterior, estimate, noise = fit.posterior, fit.estimate, fit.posterior.noise
        order, is_all_ties = estimate.order, 0 < posterior.tie_count == len(votes)
        is_random = fit.has_order is False
        samples = _sample_ranks(fit, rng)
        columns = rank_statistics.compute_rank_columns(samples, k, level, rng)
        # The regression puts all items on one scale, whether or not votes connect them.
        components = np.zeros(n, np.int64) if posterior.regression else None
        warnings += rank_statistics.check_graph(votes, comparisons.items, columns, components)
        if abs(noise.advantage) >= 3 * noise.advantage_se:
            warnings.append(_create_bias_warning(noise.advantage, votes))
        if k is not None and k < n and fit.tiers is None:
            columns["p_top"] = _calibrate_p_top(columns["p_top"], order[:k], estimate.confidence)
        if is_random or is_all_ties:
            columns = rank_statistics.create_uniform_columns(n, k)
            samples = rank_statistics.sample_ranks(np.zeros(n), np.ones(n), rng)
        columns["score_se"] = np.sqrt(posterior.variance)
        columns = rank_statistics.sort_columns(columns, order)
        columns["score"] = rank_statistics.enforce_monotonic_scores(posterior.mean[order])
        if is_random:
            message = "No order detected: the votes agree no more than coin flips would."
            warnings.append(CodedWarning(WarningCode.NO_ORDER, message))
        elif not is_all_ties:
            if estimate.tied_groups is not None:
                warnings += rank_statistics.merge_tied_ranks(columns, estimate.tied_groups, k)
            warnings += _describe_misfit(fit)
        if not (fit.converged or estimate.is_implied):
            warnings.append(create_convergence_warning("Expectation propagation"))
        confidence = None if is_all_ties else estimate.confidence
        parameters = Diagnostics(confidence=confidence).to_parameters() | {
            "spread": noise.score_sd,
            "lapse": noise.lapse_rate,
            "first_advantage": noise.advantage if comparisons.sided else None,
            "repeat_correlation": posterior.repeat_correlation,
        }
        if posterior.probability_trust is not None:
            parameters["probability_trust"] = posterior.probability_trust
        if posterior.regression and len(votes):
            parameters |= posterior.regression.get_parameters()
        samples = samples.select_items(order)
        return Estimate(self.name, order, columns, parameters, tuple(warnings), samples)


def _expand_weights(votes: Answers) -> tuple[Answers, list[str]]:
    """Replace a vote of weight w with ceil(w) copies, whose weights are at most 1 and sum to w.

    A message is computed for one vote at a time, and is inaccurate if scaled up to represent many.
    Weights that would add over `_MAX_ADDED_VOTES` copies are scaled down, with a warning.
    """
    if "weight" not in votes.details:
        return votes, []
    weights = votes.weights
    warnings: list[str] = []
    if (divisor := weights.sum() / (len(votes) + _MAX_ADDED_VOTES)) > 1:
        weights = weights / divisor
        message = f"The method robust divided all weights by {divisor:.3g}, which widens intervals."
        warnings.append(CodedWarning(WarningCode.WEIGHTS_SCALED, message))
    copies = np.ceil(weights).astype(np.int64)
    rows = np.repeat(np.arange(len(votes)), copies)
    return votes[rows].with_details(weight=weights[rows] / copies[rows]), warnings


def _sample_ranks(fit: CheckedFit, rng: np.random.Generator) -> RankDistribution:
    if fit.tiers is not None:
        return SampledRanks(compute_ranks(fit.tiers.sample_scores(rng)))
    sd = np.sqrt(fit.estimate.variance)
    if not fit.has_order:
        sd *= EP.untested_sd_factor
    return rank_statistics.sample_ranks(fit.posterior.mean, sd, rng)


def _describe_misfit(fit: CheckedFit) -> list[str]:
    if fit.has_cycles:
        message = (
            "One scale fits poorly: the judge's preferences form cycles that noise does not "
            "explain. The confidence and the rank intervals allow for that."
        )
        return [CodedWarning(WarningCode.CYCLIC_PREFERENCES, message)]
    if fit.tier_log_odds > TIERS.warning_log_odds and fit.estimate.tied_groups is None:
        return [rank_statistics.TIERS_WARNING]
    return []


def _calibrate_p_top(p_top: FloatArray, top: IdArray, recall: float) -> FloatArray:
    """Sharpen `p_top` until its mean over `top` reaches `recall`, the more accurate estimate."""
    miss_rate = 1 - p_top[top].mean()
    if miss_rate <= 1 - recall:
        return p_top
    indicator = np.zeros(len(p_top))
    indicator[top] = 1
    return np.asarray(indicator + (p_top - indicator) * (1 - recall) / miss_rate, np.float64)


def _create_bias_warning(advantage: float, votes: Answers) -> CodedWarning:
    side = "first" if advantage > 0 else "second"
    win_rate = np.average(votes.left_share, weights=votes.weights)
    message = f"The judge favours the item shown {side}: the first won {win_rate:.0%} of the votes."
    return CodedWarning(WarningCode.POSITION_BIAS, f"{message} The ranks allow for that.")
