"""Approximation set coding: how much of one data set's order another data set confirms.

I(beta) = (ln n! + ln Z12 - ln Z1 - ln Z2) / n, after Busse, Chehreghani and Buhmann.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from duelrank.algorithms.inference.config import PERMUTATIONS
from duelrank.algorithms.inference.permutations.win_counts import (
    WinCounts,
    are_counts,
    split_in_halves,
)
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Diagnostics, Estimate
from duelrank.core.utils.arrays import FloatArray
from duelrank.core.warnings import CodedWarning, WarningCode
lazy from duelrank.algorithms.inference.permutations import exact
lazy from duelrank.algorithms.inference.permutations.sampler import (
    GibbsSampler,
    estimate_sweep_costs,
)
lazy from duelrank.algorithms.inference.permutations.second_set import SecondSetSimulator


def create_beta_grid(wins: WinCounts) -> FloatArray:
    """Return a geometric grid of betas. It starts lower the more `wins` there are per item."""
    first, last = min(0.1, wins.item_count / (4 * max(1, wins.total))), PERMUTATIONS.max_beta
    step_count = math.ceil(math.log(last / first, PERMUTATIONS.beta_grid_ratio))
    return np.geomspace(first, last, 1 + step_count)


@attrs.frozen(eq=False)
class InformationCurve:
    """The `information`, in nats per item, at each of `betas`."""

    item_count: int
    betas: FloatArray
    information: FloatArray

    @property
    def has_no_order(self) -> bool:
        """n I is a log Bayes factor, to which one item that is certainly best contributes ln n."""
        n = self.item_count
        return n * self.find_peak()[1] <= max(min(2.5, 0.7 * math.log(n)), 0.01 * n)

    @property
    def has_plateau(self) -> bool:
        """Whether the maximum is at the end of the grid, or the curve is flat up to there."""
        floor = self.information.max() - PERMUTATIONS.plateau_tolerance
        return not self.has_no_order and bool(self.information[-1] >= floor)

    @property
    def beta(self) -> float:
        """beta*. On a plateau it is the greatest beta, since noise alone would locate the peak."""
        if self.find_peak()[1] < 1e-9:
            return float(self.betas[0])
        return PERMUTATIONS.max_beta if self.has_plateau else self.find_peak()[0]

    def select_beta(self, wins: WinCounts) -> float:
        """Return beta*, capped where `wins` are too few to support so low an error rate."""
        return min(self.beta, math.log(wins.total + 1))

    def find_peak(self) -> tuple[float, float]:
        """Return beta* and the capacity, by a parabola in ln beta through the best three points."""
        best = int(self.information.argmax())
        if not 0 < best < len(self.betas) - 1:
            return float(self.betas[best]), max(0.0, float(self.information[best]))
        before, peak, after = self.information[best - 1 : best + 2].tolist()
        shift = (after - before) / (2 * (2 * peak - before - after))
        beta = self.betas[best] * (self.betas[1] / self.betas[0]) ** shift
        return float(beta), max(0.0, peak + shift * (after - before) / 4)

    def to_parameters(self) -> dict[str, Any]:
        """Return the entries `beta`, `capacity` and `curve` of a result's `parameters`."""
        curve = {"beta": self.betas.tolist(), "information": self.information.tolist()}
        diagnostics = Diagnostics(beta=self.beta, capacity=self.find_peak()[1])
        return {**diagnostics.to_parameters(), "curve": curve}

    def get_warnings(self, has_disagreements: bool) -> list[str]:
        """Return warnings about the curve's shape.

        `has_disagreements` says that the ranking contradicts some vote. Noisy votes have a plateau
        too, if there are so many that every majority is certain.
        """
        if self.has_plateau:
            cause = "No noise detected"
            if has_disagreements:
                cause = "The halves always agree on the order"
            message = f"{cause}, so beta* is only a lower bound."
            return [CodedWarning(WarningCode.BETA_LOWER_BOUND, message)]
        message = (
            "No order detected: one half of the comparisons predicts the other no better than a "
            "coin."
        )
        return [CodedWarning(WarningCode.NO_ORDER, message)] if self.has_no_order else []


def estimate_curve(log: Comparisons, wins: WinCounts, rng: np.random.Generator) -> InformationCurve:
    """Return the curve of `log`, whose counts are `wins`. A large log needs fewer random splits.

    `rng` draws the splits and the samples.
    """
    if log.fresh is not None:  # a strategy chose the pairs
        return estimate_adaptive_curve(log, wins, rng)
    split_count = min(8, max(2, PERMUTATIONS.max_split_work // min(estimate_sweep_costs(wins))))
    return compute_curve(wins, split_in_halves(log, split_count, rng), rng)


def compute_curve(
    wins: WinCounts,
    splits: Sequence[tuple[WinCounts, WinCounts]],
    rng: np.random.Generator,
    force_sampling: bool = False,
) -> InformationCurve:
    """Return the curve of `wins`, averaged over its `splits` into two halves.

    The partition functions are exact where that is fast, unless `force_sampling` is set. Otherwise
    they are sampled with `rng`.
    """
    betas, n = create_beta_grid(wins), wins.item_count
    halves = [half for split in splits for half in split]
    is_exact = not force_sampling and n <= exact.MAX_ITEMS
    is_exact = is_exact and (1 + len(halves)) * len(betas) * n * 2**n <= PERMUTATIONS.max_exact_work

    def compute_log_partitions(part: WinCounts, sweeps: int) -> FloatArray:
        if not is_exact:
            costs = _sample_mean_costs(GibbsSampler(part, rng), betas, sweeps)
            return -_integrate_over_beta(betas, costs, part.total / 2)
        values = [exact.ExactGibbs(part, beta).log_partition for beta in betas]
        return np.array([value - math.lgamma(n + 1) for value in values])

    joint_sweeps, half_sweeps = (200, 200) if len(splits) == 1 else (80, 20)
    joint = compute_log_partitions(wins, joint_sweeps)
    separate = np.sum([compute_log_partitions(half, half_sweeps) for half in halves], axis=0)
    return InformationCurve(n, betas, (joint - separate / len(splits)) / n)


def estimate_adaptive_curve(
    log: Comparisons, wins: WinCounts, rng: np.random.Generator
) -> InformationCurve:
    """Return the curve of a `log` whose pairs depend on earlier answers, with counts `wins`.

    Halves of such a log cannot serve: they are not independent, and a good strategy asks only what
    its other answers do not predict. So the whole log is the first data set, and the second is
    simulated from its posterior. `rng` draws that set and the samples.
    """
    n, betas = wins.item_count, create_beta_grid(wins)
    sweeps = int(np.clip(PERMUTATIONS.adaptive_moves // n, *PERMUTATIONS.adaptive_sweep_range))
    set_count = min(8, max(1, PERMUTATIONS.second_set_work // n))
    # The sparse sweep takes several times as long to compile, and imports SciPy.
    dense = True if n <= PERMUTATIONS.max_run_curve_items else None
    costs = _sample_mean_costs(GibbsSampler(wins, rng, dense), betas, sweeps * set_count)
    likelihood = _compute_likelihood_curve(wins, betas, costs)
    sampler, evidence = GibbsSampler(wins, rng, dense), n * likelihood.find_peak()[1]
    simulator = SecondSetSimulator(log, sampler, likelihood.beta, evidence)
    slopes = costs.copy()
    for _ in range(set_count):
        second = simulator.simulate_wins(wins.total, rng)
        for part, sign in ((second, 1), (WinCounts.from_sum(wins, second), -1)):
            part_costs = _sample_mean_costs(GibbsSampler(part, rng, dense), betas, sweeps)
            slopes += sign * part_costs / set_count
    information = np.minimum(_integrate_over_beta(betas, slopes, 0.0), math.lgamma(n + 1))
    return InformationCurve(n, betas, information / n)


def add_run_curve(estimate: Estimate, log: Comparisons, deferred: bool = False) -> Estimate:
    """Add the beta*, capacity and curve of a run's `log` to `estimate`, if that is quick.

    They depend on the votes alone, and not on a seed. A model's own values are kept. With
    `deferred`, they are computed only when a result's `parameters` are read.
    """
    if estimate.diagnostics.beta is not None or estimate.diagnostics.capacity is not None:
        return estimate
    if len(log.items) > PERMUTATIONS.max_run_curve_items or log.answers.has_lists:
        return estimate
    if deferred:
        return attrs.evolve(estimate, compute_deferred_parameters=partial(_describe_run_curve, log))
    return estimate.extend(_describe_run_curve(log))


def _describe_run_curve(log: Comparisons) -> dict[str, Any]:
    log = log.drop_withdrawn_items()
    wins = WinCounts.from_votes(log.votes(), len(log.items))
    if not wins.total or not are_counts(log.votes().weights):
        return {}
    curve = estimate_adaptive_curve(log, wins, np.random.default_rng(0))
    return curve.to_parameters() | Diagnostics(curve_is_supplementary=True).to_parameters()


def estimate_likelihood_beta(wins: WinCounts, rng: np.random.Generator) -> float:
    """Return the log odds of a correct vote that make `wins` most probable, over all orders.

    `rng` is used if the orders are sampled.
    """
    betas = create_beta_grid(wins)
    mean_costs = _sample_mean_costs(GibbsSampler(wins, rng), betas, 40)
    return _compute_likelihood_curve(wins, betas, mean_costs).beta


def _compute_likelihood_curve(
    wins: WinCounts, betas: FloatArray, mean_costs: FloatArray
) -> InformationCurve:
    """Return the log likelihood ratio per item of uniform flips at `betas`, against random votes.

    Its slope is the expected number of flips, minus the Gibbs distribution's `mean_costs`.
    """
    slopes = wins.total / (1 + np.exp(betas)) - mean_costs
    log_likelihood = _integrate_over_beta(betas, slopes, 0.0)
    return InformationCurve(wins.item_count, betas, log_likelihood / wins.item_count)


def _sample_mean_costs(sampler: GibbsSampler, betas: FloatArray, sweeps: int) -> FloatArray:
    """Return the mean cost over `sweeps` at each of `betas`, which is minus the slope of ln Z."""
    costs = []
    for beta in betas:
        # Near the uniform distribution, the chain mixes in a sweep or two.
        sampler.run_sweeps(beta, min(PERMUTATIONS.burn_in_sweeps, 2 + int(4 * beta)))
        costs.append(sampler.run_sweeps(beta, sweeps))
    return np.array(costs)


def _integrate_over_beta(betas: FloatArray, slopes: FloatArray, initial_slope: float) -> FloatArray:
    """Integrate `slopes` from beta 0, where the slope is `initial_slope`, to each of `betas`."""
    integrand = betas * slopes
    areas = (integrand[1:] + integrand[:-1]) / 2 * np.diff(np.log(betas))
    return np.cumsum([(integrand[0] + betas[0] * initial_slope) / 2, *areas])
