"""Approximate sorting by the Gibbs distribution, at the beta that two data sets agree on."""

import numpy as np

from duelrank.algorithms.inference import rank_statistics
from duelrank.algorithms.inference.config import PERMUTATIONS
from duelrank.algorithms.inference.graph import find_components
from duelrank.algorithms.inference.partial_order import sort_topologically
from duelrank.algorithms.inference.permutations import exact
from duelrank.algorithms.inference.permutations.information import InformationCurve, estimate_curve
from duelrank.algorithms.inference.permutations.sampler import GibbsSampler
from duelrank.algorithms.inference.permutations.win_counts import MAX_ROWS, WinCounts, count_wins
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Diagnostics, Estimate, InputKind, Model
from duelrank.core.rank_distribution import SampledRanks
from duelrank.core.utils.arrays import argsort_descending
from duelrank.core.utils.validation import validate_number
from duelrank.core.warnings import create_convergence_warning

_MAX_SAMPLED_RANKS = 5_000_000


class Gibbs(Model):
    """Weighs each order by the comparisons that it contradicts. Best where any pair may flip.

    `beta` is the cost of one contradiction in log odds. By default it is estimated from the data.
    """

    name = "gibbs"
    supported_inputs = frozenset({InputKind.WEIGHTS, InputKind.GROUPS})
    _max_items = 20_000

    def __init__(self, beta: float | None = None) -> None:
        self.beta = None if beta is None else validate_number("beta", beta, 0, 1000)
        if beta is not None:  # groups affect only the estimate of beta
            self.supported_inputs -= {InputKind.GROUPS}

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        votes, items = comparisons.votes(), comparisons.items
        wins = count_wins(comparisons, self.name, self._max_items, MAX_ROWS)
        beta, curve = self.beta, None
        if beta is None:
            curve = self._estimate_curve(comparisons, wins, rng)
            beta = curve.select_beta(wins)
        samples, converged = self._sample_ranks(wins, beta, rng)
        columns = rank_statistics.compute_rank_columns(samples, k, level, rng)
        components = find_components(votes.left, votes.right, len(items))
        warnings = rank_statistics.check_graph(votes, items, columns, components)
        if converged is False:
            warnings.append(create_convergence_warning(f"The method {self.name}"))
        # By expected rank, since the items' most probable ranks need not form a permutation.
        order = argsort_descending(-samples.mean_ranks)
        columns = rank_statistics.sort_columns(columns, order)
        orders = rank_statistics.add_component_offsets(samples, components, rng).select_items(order)
        parameters = {} if converged is None else {"converged": converged}
        estimate = Estimate(self.name, order, columns, parameters, tuple(warnings), orders)
        return add_curve_diagnostics(estimate, wins, curve, beta)

    def _estimate_curve(
        self, log: Comparisons, wins: WinCounts, rng: np.random.Generator
    ) -> InformationCurve:
        return estimate_curve(log, wins, rng)

    def _sample_ranks(
        self, wins: WinCounts, beta: float, rng: np.random.Generator
    ) -> tuple[SampledRanks, bool | None]:
        """Return the samples, and whether the solver converged (None if it has no criterion)."""
        return sample_gibbs_ranks(wins, beta, rng), None


def sample_gibbs_ranks(wins: WinCounts, beta: float, rng: np.random.Generator) -> SampledRanks:
    """Sample the Gibbs distribution of `wins` at `beta`: exactly, if there are few items.

    `rng` draws the samples.
    """
    sweeps = 2 * PERMUTATIONS.sample_count
    if wins.item_count <= exact.MAX_ITEMS:
        distribution = exact.ExactGibbs(wins, beta)
        marginals, mean_cost = distribution.compute_marginals()
        entropy = max(0.0, distribution.log_partition + beta * mean_cost)
        return SampledRanks(distribution.sample_ranks(sweeps, rng), marginals, entropy)
    sampler = GibbsSampler(wins, rng)
    sampler.burn_in(beta)
    count = min(PERMUTATIONS.sample_count, _MAX_SAMPLED_RANKS // wins.item_count)
    return SampledRanks(sampler.sample_ranks(beta, count, sweeps // count)[0])


def add_curve_diagnostics(
    estimate: Estimate, wins: WinCounts, curve: InformationCurve | None, beta: float
) -> Estimate:
    """Add `beta` and the disagreements with `wins` to `estimate`, and the results of `curve`."""
    cost = wins.compute_cost(estimate.order)
    estimate = estimate.extend({**Diagnostics(beta=beta).to_parameters(), "disagreements": cost})
    if curve is None:
        return estimate
    warnings = curve.get_warnings(cost > 0)
    if (
        curve.has_no_order
        and sort_topologically(wins.winners, wins.losers, estimate.order) is not None
    ):
        warnings = []  # no vote contradicts another, so the log is only short
    return estimate.extend(curve.to_parameters(), warnings)
