"""The mean field of Busse, Chehreghani and Buhmann, "Approximate Sorting of Preference Data".

As printed, Equation 6 collapses onto one rank. Here its limit is k - 1 and not k + 1, a collision
at rank k counts half, and each step is scaled so that every rank is filled once.
"""

import math

import numpy as np

from duelrank.algorithms.inference.config import PERMUTATIONS
from duelrank.algorithms.inference.permutations import information
from duelrank.algorithms.inference.permutations.win_counts import WinCounts, split_in_halves
from duelrank.algorithms.models.gibbs import Gibbs
from duelrank.core.comparisons import Comparisons
from duelrank.core.rank_distribution import SampledRanks, compute_ranks
from duelrank.core.utils.arrays import FloatArray


class MeanField(Gibbs):
    """The paper's own approximation to gibbs: each item's rank is independent of the others'."""

    name = "mean-field"
    _max_items = 500

    def _estimate_curve(
        self, log: Comparisons, wins: WinCounts, rng: np.random.Generator
    ) -> information.InformationCurve:
        betas, n = information.create_beta_grid(wins), wins.item_count
        splits = split_in_halves(log, min(8, max(1, 400 // n)), rng)
        curves = [_compute_information(*split, betas) for split in splits]
        return information.InformationCurve(n, betas, np.mean(curves, axis=0))

    def _sample_ranks(
        self, wins: WinCounts, beta: float, rng: np.random.Generator
    ) -> tuple[SampledRanks, bool]:
        betas, solver = information.create_beta_grid(wins), MeanFieldSolver(wins)
        for step in (*betas[betas < beta], beta):
            converged = solver.solve(step)
        return solver.sample_ranks(rng), converged


class MeanFieldSolver:
    """`marginals` are the (items, ranks) probabilities. Each solve starts from the previous one."""

    def __init__(self, wins: WinCounts) -> None:
        self.marginals: FloatArray = np.full(
            (wins.item_count, wins.item_count), 1 / wins.item_count
        )
        self._net = wins.net.toarray().astype(np.float64)
        self._log_scales = np.zeros(wins.item_count)

    def solve(self, beta: float) -> bool:
        """Iterate toward the fixed point at `beta`. Return whether it converged."""
        for _ in range(PERMUTATIONS.mean_field_iterations):
            update = self.compute_update(beta)
            change = np.abs(update - self.marginals).max()
            self.marginals = (self.marginals + update) / 2
            if change < 1e-3 and np.abs(update.sum(axis=0) - 1).max() < 0.01:
                return True
        return False

    def compute_update(self, beta: float) -> FloatArray:
        """Return the undamped marginals after one iteration at `beta`."""
        costs = self._net @ (self.marginals.cumsum(axis=1) - self.marginals / 2)
        log_weights = self._log_scales - beta * costs
        # The floor prevents a division by zero for a rank that is improbable for every item.
        weights = np.exp(np.maximum(log_weights - log_weights.max(axis=1, keepdims=True), -60))
        scales = np.ones(len(weights))
        for _ in range(PERMUTATIONS.sinkhorn_iterations):
            column_sums = (1 / (weights @ scales)) @ weights * scales
            if np.abs(column_sums - 1).max() < 1e-3:
                break
            scales /= column_sums
        self._log_scales += np.log(scales)
        weights *= scales
        return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float64)

    def sample_ranks(self, rng: np.random.Generator) -> SampledRanks:
        """Sample each item's rank independently with `rng`, and break collisions at random."""
        n = len(self.marginals)
        uniforms = rng.random((n, PERMUTATIONS.sample_count))
        positions = [
            np.interp(row, [0, *marginal.cumsum()], np.arange(n + 1))
            for row, marginal in zip(uniforms, self.marginals, strict=True)
        ]
        return SampledRanks(compute_ranks(-np.transpose(positions)), self.marginals)


def _compute_information(first: WinCounts, second: WinCounts, betas: FloatArray) -> list[float]:
    """Evaluate Equation 14 with n**n assignments in place of n! orders, so that it starts at 0."""
    solvers, values = (MeanFieldSolver(first), MeanFieldSolver(second)), []
    for beta in betas:
        for solver in solvers:
            solver.solve(beta)
        overlap = (solvers[0].marginals * solvers[1].marginals).sum(axis=1)
        values.append(math.log(first.item_count) + float(np.log(overlap).mean()))
    return values
