"""How far held-out pairs support mixing Gibbs into Bradley-Terry.

Votes on one pair are often correlated, and Gibbs would gain by memorizing each pair's majority. So
a pair is held out as a whole, and counts as one observation.
"""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.special import betainc

from duelrank.algorithms.inference.config import PERMUTATIONS
from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace.covariance import predict_held_out
from duelrank.algorithms.inference.laplace.newton import fit_with_prior
from duelrank.algorithms.inference.permutations.win_counts import (
    WinCounts,
    index_pairs,
    sample_pair_folds,
)
from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.utils.arrays import FloatArray, IdArray
lazy from duelrank.algorithms.inference.permutations.sampler import GibbsSampler

_WEIGHT_GRID = np.linspace(0, 1, 21)
_SCREEN_FLIP_RATES = (0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45)


class _Fold(NamedTuple):
    """Bradley-Terry's predictions from `training`. Each array has an entry per `held_out` vote.

    `p_left` is P(left wins), and `p_above` is P(left has the higher score).
    """

    training: Answers
    held_out: Answers
    weights: FloatArray
    p_left: FloatArray
    p_above: FloatArray

    def compute_gains(self, p_gibbs: FloatArray, gibbs_weights: FloatArray) -> FloatArray:
        """Return the gain in log likelihood from each of `gibbs_weights` on `p_gibbs`."""
        p_left = self.p_left + np.append(0, gibbs_weights)[:, None] * (p_gibbs - self.p_left)
        p_observed = np.where(self.held_out.left_share, p_left, 1 - p_left)
        log_likelihood = np.log(p_observed + 1e-12) @ self.weights
        return np.asarray(log_likelihood[1:] - log_likelihood[0], np.float64)


def could_gibbs_fit(log: Comparisons, wins: WinCounts, order: IdArray) -> bool:
    """Return False if uniform flips clearly misfit `log`. This samples no orders, so is quick.

    The posterior of Bradley-Terry's scores stands in for that of Gibbs. `wins` are the counts of
    `log`, and `order` is Bradley-Terry's.
    """
    folds = _create_folds(log, np.random.default_rng(0))
    weights = np.array([PERMUTATIONS.min_gibbs_weight, 1])
    gain = max(
        np.max(sum(fold.compute_gains(_apply_flips(fold.p_above, rate), weights) for fold in folds))
        for rate in _SCREEN_FLIP_RATES
    )
    majorities = np.triu(wins.tabulate_net_wins()[np.ix_(order, order)])
    # With hardly an upset, both models predict almost every vote, and the gain says little.
    max_upsets = PERMUTATIONS.max_consistent_upset_fraction * np.count_nonzero(majorities)
    is_consistent = np.count_nonzero(majorities < 0) <= max_upsets
    return bool(gain >= (PERMUTATIONS.min_consistent_screen_gain if is_consistent else 0))


def select_gibbs_weight(log: Comparisons, beta: float, rng: np.random.Generator) -> float:
    """Return the weight that best predicts held-out pairs of `log`, or 0 unless its gain is clear.

    Gibbs is sampled at `beta` with `rng`.
    """
    gains = np.zeros(len(_WEIGHT_GRID))
    for fold in _create_folds(log, rng):
        wins = WinCounts.from_votes(fold.training, len(log.items))
        p_gibbs = _predict_with_gibbs(wins, beta, fold.held_out, rng)
        gains += fold.compute_gains(p_gibbs, _WEIGHT_GRID)
    weight = round(float(_WEIGHT_GRID[gains.argmax()]), 2)
    is_clear = gains.max() >= PERMUTATIONS.min_blend_gain
    return weight if is_clear and weight >= PERMUTATIONS.min_gibbs_weight else 0.0


def _create_folds(log: Comparisons, rng: np.random.Generator) -> list[_Fold]:
    # Gibbs ignores ties. As half wins, they would shrink only Bradley-Terry's predictions.
    votes, n = log.votes().get_decisive_votes(), len(log.items)
    design = DesignMatrix.from_votes(votes, n, log.sided)
    full_fit = fit_with_prior(design, design.can_estimate_advantage())
    counts, pairs = sample_pair_folds(votes, PERMUTATIONS.blend_folds, rng), index_pairs(votes)
    pair_counts, folds = np.bincount(pairs, votes.weights)[pairs], []
    for fold_counts in counts:
        training_counts, is_held_out = counts.sum(axis=0) - fold_counts, fold_counts > 0
        if not is_held_out.any() or not training_counts.any():
            continue
        training = votes.with_details(weight=training_counts.astype(np.float64))
        held_out, design = votes[is_held_out], DesignMatrix.from_votes(training, n, log.sided)
        weights = held_out.weights / pair_counts[is_held_out]
        predictions = predict_held_out(full_fit, design, held_out)
        folds.append(_Fold(training, held_out, weights, *predictions))
    return folds


def _predict_with_gibbs(
    wins: WinCounts, beta: float, held_out: Answers, rng: np.random.Generator
) -> FloatArray:
    """Return P(left wins): the probability that it ranks higher, shrunk by the flip rate."""
    sampler = GibbsSampler(wins, rng)
    sampler.burn_in(beta)
    ranks, mean_cost = sampler.sample_ranks(beta, 80)
    flip_rate = min(0.5, (mean_cost + 1) / (wins.total + 2))
    p_above = (ranks[:, held_out.left] < ranks[:, held_out.right]).mean(axis=0)
    return _apply_flips(p_above, flip_rate)


def _apply_flips(p_above: FloatArray, flip_rate: float) -> FloatArray:
    return flip_rate + (1 - 2 * flip_rate) * p_above


def has_split_pair(votes: Answers) -> bool:
    """Return whether some pair's `votes` are too evenly split for one flip rate to explain.

    Gibbs assumes that no two items are equal, and would be certain of such a pair's majority.
    """
    pairs = index_pairs(votes)
    low_share = np.where(votes.left < votes.right, votes.left_share, 1 - votes.left_share)
    counts = np.bincount(pairs, votes.weights)
    low_wins = np.bincount(pairs, votes.weights * low_share)
    minority, is_repeated = np.minimum(low_wins, counts - low_wins), counts > 2
    if not is_repeated.any():
        return False
    minority, counts = minority[is_repeated], counts[is_repeated]
    # Minorities understate the flips where majorities are wrong. Agreement between votes does not.
    disagreement = np.mean(2 * minority * (counts - minority) / (counts * (counts - 1)))
    flip_rate = (1 - max(0.0, 1 - 2 * disagreement) ** 0.5) / 2
    threshold = PERMUTATIONS.split_pair_significance / len(counts)
    return any(
        # The lower bound usually spares the import of SciPy.
        _bound_binomial_tail(flips, count, flip_rate) < threshold
        and betainc(flips, count - flips + 1, flip_rate) < threshold
        for flips, count in set(zip(minority.tolist(), counts.tolist(), strict=True))
        if flips
    )


def _bound_binomial_tail(flips: float, count: float, flip_rate: float) -> float:
    """Return the first term of the tail's series, all of whose terms are positive."""
    log_ways = math.lgamma(count + 1) - math.lgamma(flips + 1) - math.lgamma(count - flips + 1)
    return math.exp(
        log_ways + flips * math.log(flip_rate) + (count - flips + 1) * math.log1p(-flip_rate)
    )
