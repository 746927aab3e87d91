"""Bradley-Terry, mixed with Gibbs where that clearly predicts held-out pairs better.

Gibbs is right where any pair may flip, and Bradley-Terry where errors affect close items.
"""

from functools import partial
from typing import Any

import attrs
import numpy as np

from duelrank.algorithms.inference import rank_statistics
from duelrank.algorithms.inference.graph import find_components, has_disconnected_components
from duelrank.algorithms.inference.permutations.win_counts import MAX_ROWS, WinCounts, count_wins
from duelrank.algorithms.models import gibbs_evidence
from duelrank.algorithms.models.bradley_terry import BradleyTerry
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Estimate, InputKind, Model
from duelrank.core.rank_distribution import MAX_SAMPLED_ITEMS, SampledRanks
from duelrank.core.utils.arrays import argsort_descending
from duelrank.core.warnings import WarningCode, get_warning_code
lazy from duelrank.algorithms.inference.partial_order import sort_topologically
lazy from duelrank.algorithms.inference.permutations.information import (
    estimate_curve,
    estimate_likelihood_beta,
)
lazy from duelrank.algorithms.models import gibbs


class Blend(Model):
    """bradley-terry, mixed with gibbs where held-out pairs clearly support that."""

    name = "blend"
    supported_inputs = BradleyTerry.supported_inputs - {InputKind.COVARIATES}

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        wins = count_wins(comparisons, self.name, MAX_SAMPLED_ITEMS, MAX_ROWS)
        votes, n = comparisons.votes(), len(comparisons.items)
        # Constant, so that the choice of model and the order depend on the votes alone.
        rng = np.random.default_rng(0)
        estimate = BradleyTerry().fit(attrs.evolve(comparisons, covariates={}), k, level, rng)
        if not wins.total:
            return estimate
        estimate = attrs.evolve(estimate, method=self.name)
        # A run stores its curve, and a second data set is given in order to measure it.
        is_plain_log = comparisons.fresh is None and comparisons.first_set_size is None
        if (
            is_plain_log
            and _has_disjoint_intervals(estimate)
            and not gibbs_evidence.could_gibbs_fit(comparisons, wins, estimate.order)
        ):
            compute_curve = partial(_compute_curve_parameters, comparisons, wins)
            return attrs.evolve(estimate, compute_deferred_parameters=compute_curve).extend(
                {"disagreements": wins.compute_cost(estimate.order), "gibbs_weight": 0.0}
            )
        curve = estimate_curve(comparisons, wins, rng)
        beta, weight = curve.select_beta(wins), 0.0
        components = find_components(votes.left, votes.right, n)
        is_ordered = not curve.has_no_order and not has_disconnected_components(components)
        if is_ordered and not gibbs_evidence.has_split_pair(votes):
            # The pairs of any table may have been chosen adaptively, which inflates beta*.
            sampling_beta = min(beta, estimate_likelihood_beta(wins, rng))
            weight = gibbs_evidence.select_gibbs_weight(comparisons, sampling_beta, rng)
        if weight:
            samples = gibbs.sample_gibbs_ranks(wins, sampling_beta, rng)
            estimate = _mix_samples(estimate, samples, wins, weight, k, level, rng)
        estimate = gibbs.add_curve_diagnostics(estimate, wins, curve, beta)
        # The halves of a short log overlap too little to show an order that the whole log shows.
        warnings = estimate.warnings
        if _has_disjoint_intervals(estimate) or wins.total < n:
            warnings = tuple(w for w in warnings if get_warning_code(w) != WarningCode.NO_ORDER)
        return attrs.evolve(estimate, warnings=warnings).extend({"gibbs_weight": weight})


def _has_disjoint_intervals(estimate: Estimate) -> bool:
    return bool(estimate.columns["rank_low"].max() > estimate.columns["rank_high"].min())


def _compute_curve_parameters(log: Comparisons, wins: WinCounts) -> dict[str, Any]:
    return estimate_curve(log, wins, np.random.default_rng(0)).to_parameters()


def _mix_samples(
    estimate: Estimate,
    gibbs_samples: SampledRanks,
    wins: WinCounts,
    weight: float,
    k: int | None,
    level: float,
    rng: np.random.Generator,
) -> Estimate:
    """Replace the fraction `weight` of the samples in Bradley-Terry's `estimate` with Gibbs's."""
    assert isinstance(estimate.orders, SampledRanks)
    by_id = np.argsort(estimate.order)
    samples = estimate.orders.select_items(by_id)
    order = argsort_descending(
        -((1 - weight) * samples.mean_ranks + weight * gibbs_samples.mean_ranks)
    )
    if (topological := sort_topologically(wins.winners, wins.losers, order)) is not None:
        order = topological
    gibbs_count = round(weight * len(samples.ranks))
    rows = np.linspace(0, len(gibbs_samples.ranks) - 1, gibbs_count).astype(int)
    mixture = SampledRanks(np.vstack((samples.ranks[gibbs_count:], gibbs_samples.ranks[rows])))
    columns = {name: column[by_id] for name, column in estimate.columns.items()}
    columns |= rank_statistics.compute_rank_columns(mixture, k, level, rng)
    columns = rank_statistics.sort_columns(columns, order)
    columns["score"] = estimate.columns["score"]  # by rank, so that they decrease along `order`
    return attrs.evolve(estimate, order=order, columns=columns, orders=mixture.select_items(order))
