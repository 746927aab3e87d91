"""A model of items in tiers, for votes that a Gaussian prior on the scores does not fit.

Under that prior no two items are equal, so coin flips within a tier look like an order. Here each
score is a cell of a grid, and a Dirichlet process lets items share a cell. Gibbs sampling gives a
lower bound on the evidence, and the same sampler with the Gaussian prior gives the bound to beat.
In both, an item's initial score and features weight the cells as they do in the posterior.
"""

import math

import attrs
import numpy as np

from duelrank.algorithms.inference.config import TIERS
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.algorithms.inference.ep.tier_sampler import (
    GAUSSIAN_CONCENTRATION,
    TierChain,
    build_vote_graph,
)
from duelrank.core.utils.arrays import FloatArray, IdArray


@attrs.frozen(eq=False)
class TierFit:
    """The tiers that the votes support.

    Attributes:
        cells: Samples of each item's cell, of shape (samples, items). Higher is better.
        are_tiers_tied: Whether the judge ties the items of one tier, instead of guessing.
    """

    cells: IdArray
    are_tiers_tied: bool

    def compute_confidence(self, order: IdArray, k: int | None) -> float:
        """Return the expected recall of `order` at `k`, or with None its fraction of right pairs.

        Items in one tier are equally right if the judge ties them, and otherwise in random order.
        """
        if k is None:
            inverted, level = _count_unordered_pairs(self.cells[:, order])
            error_count = inverted + (0 if self.are_tiers_tied else level / 2)
            return 1 - error_count / math.comb(len(order), 2)
        cutoff = np.partition(self.cells, -k, axis=1)[:, [-k]]
        is_above, is_level = self.cells > cutoff, self.cells == cutoff
        slot_count, level_count = k - is_above.sum(axis=1), is_level[:, order[:k]].sum(axis=1)
        if self.are_tiers_tied:
            expected_hits = np.minimum(level_count, slot_count)
        else:
            expected_hits = level_count * slot_count / is_level.sum(axis=1)
        return float(np.mean(is_above[:, order[:k]].sum(axis=1) + expected_hits)) / k

    def compute_tier_fraction(self, items: IdArray) -> float:
        """Return the mean fraction of all the items that share a tier with one of `items`."""
        fractions = [np.bincount(cells)[cells[items]].mean() / len(cells) for cells in self.cells]
        return float(np.mean(fractions))

    def sample_scores(self, rng: np.random.Generator) -> FloatArray:
        """Return scores of shape (samples, items), with each tier shuffled by `rng`."""
        repeat_count = np.clip(TIERS.max_sampled_cells // self.cells.size, 1, 10)
        cells = np.repeat(self.cells, repeat_count, axis=0)
        return np.asarray(cells + rng.random(cells.shape), np.float64)


def fit_tiers(posterior: GaussianPosterior, is_sort: bool) -> tuple[TierFit | None, float]:
    """Return the tiers if the votes of `posterior` favour them, and the log odds that they do.

    With `is_sort` every item has many votes, which can also show a finer order within the tiers.
    """
    n, graph = posterior.item_count, build_vote_graph(posterior)
    tie_rate = posterior.tie_count / posterior.vote_count
    sweep_count = int(np.clip(TIERS.evidence_draws // n, *TIERS.evidence_sweep_range))
    gaussian = TierChain(posterior, graph, tie_rate, GAUSSIAN_CONCENTRATION)
    gaussian.run_burn_in(TIERS.gaussian_burn_in_sweeps, 1.0)
    tiered = TierChain(posterior, graph, tie_rate, TIERS.concentration)
    tiered.run_burn_in(TIERS.merging_sweeps, TIERS.merging_exponent)
    tiered.run_burn_in(TIERS.gaussian_burn_in_sweeps, 1.0)
    evidence = tiered.estimate_evidence(sweep_count)
    log_odds = evidence - gaussian.estimate_evidence(sweep_count)
    log_odds += float(np.interp(n, TIERS.prior_item_counts, TIERS.prior_log_odds))
    if log_odds <= 0:
        return None, log_odds
    evidence = tiered.merge_tiers(evidence, sweep_count)
    if is_sort:  # Wide clusters also beat the Gaussian, but merging them discards their order.
        fine = TierChain(posterior, graph, tie_rate, TIERS.fine_concentration)
        fine.run_burn_in(TIERS.merging_sweeps, 1.0)
        bonus = min(TIERS.max_fine_log_odds, TIERS.fine_log_odds_per_item * n)
        if fine.estimate_evidence(sweep_count) + bonus > evidence:
            tiered = fine
    sample_count = int(np.clip(TIERS.sample_draws // n, *TIERS.sample_count_range))
    return TierFit(*tiered.sample_tiers(sample_count)), log_odds


def _count_unordered_pairs(cells: IdArray) -> tuple[float, float]:
    """Return the mean numbers of inverted and of level pairs in the rows of `cells`, best first."""
    inverted = level = 0
    for cell in np.flatnonzero(np.bincount(cells.ravel())):
        is_member = cells == cell
        inverted += int(np.cumsum(cells < cell, axis=1)[is_member].sum())
        sizes = is_member.sum(axis=1)
        level += int(sizes @ (sizes - 1)) // 2
    return inverted / len(cells), level / len(cells)
