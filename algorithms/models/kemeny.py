"""The order that contradicts the fewest comparisons."""

import time
from itertools import pairwise

import numpy as np

from duelrank.algorithms.inference.config import PERMUTATIONS
from duelrank.algorithms.inference.graph import find_strong_components
from duelrank.algorithms.inference.partial_order import sort_topologically
from duelrank.algorithms.inference.permutations import exact, integer_program, win_counts
from duelrank.algorithms.inference.permutations.sampler import GibbsSampler, estimate_sweep_costs
from duelrank.algorithms.inference.permutations.win_counts import WinCounts
from duelrank.algorithms.inference.rank_statistics import check_graph
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Diagnostics, Estimate, InputKind, Model
from duelrank.core.utils.arrays import IdArray, to_id_array
from duelrank.core.utils.validation import validate_number

_MAX_ITEMS, _MAX_ROWS = 100_000, 2_000_000
_GREEDY_BETA = 1e6  # at this beta, no move increases the cost


class Kemeny(Model):
    """The order with the fewest disagreements, proved so where that takes under `seconds`."""

    name = "kemeny"
    supported_inputs = frozenset({InputKind.WEIGHTS})

    def __init__(self, seconds: float = 5.0) -> None:
        self.seconds = validate_number("seconds", seconds, 0)

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        win_counts.validate_size(comparisons, self.name, _MAX_ITEMS, _MAX_ROWS)
        votes, items = comparisons.votes(), comparisons.items
        is_optimal = win_counts.are_counts(votes.weights)  # other weights are rounded, so no proof
        counts = votes.weights if is_optimal else votes.weights * 1000 / votes.weights.mean()
        wins = WinCounts.from_votes(votes, len(items), counts)
        deadline = time.monotonic() + self.seconds
        order, ends = _sort_strong_components(wins)
        table = wins.table[order][:, order]
        for start, end in pairwise([0, *ends]):
            if end - start > 1:
                component = WinCounts.from_table(table[start:end, start:end])
                suborder, is_proved = _minimize_cost(component, deadline, rng)
                order[start:end], is_optimal = order[start:end][suborder], is_optimal and is_proved
        claim = "No order has fewer" if is_optimal else "It is not proved that no order has fewer"
        count = win_counts.count_disagreements(votes, order)
        diagnostics = Diagnostics(note=f"The order contradicts {count:,.10g} of them. {claim}.")
        parameters = {"disagreements": count, "optimal": is_optimal, **diagnostics.to_parameters()}
        return Estimate(self.name, order, {}, parameters, tuple(check_graph(votes, items)))


def _sort_strong_components(wins: WinCounts) -> tuple[IdArray, list[int]]:
    """Return the items by strong component of the majority graph, and where each component ends.

    The components are in topological order, so an optimal order need not interleave them.
    """
    majorities = (wins.net > 0).tocoo()
    labels = find_strong_components(
        to_id_array(majorities.row), to_id_array(majorities.col), wins.item_count
    )
    tails, heads = to_id_array(labels[majorities.row]), to_id_array(labels[majorities.col])
    preferred = to_id_array(
        np.argsort(np.unique(labels[wins.sort_by_net_wins()], return_index=True)[1])
    )
    is_crossing = tails != heads
    order = sort_topologically(tails[is_crossing], heads[is_crossing], preferred)
    assert order is not None
    ranks = np.argsort(order)[labels]
    return to_id_array(np.argsort(ranks, kind="stable")), np.bincount(ranks).cumsum().tolist()


def _minimize_cost(
    wins: WinCounts, deadline: float, rng: np.random.Generator
) -> tuple[IdArray, bool]:
    """Return the best order found, and whether it is proved optimal."""
    if wins.item_count <= exact.MAX_ITEMS:
        ranks = exact.ExactGibbs(wins, _GREEDY_BETA).sample_ranks(1, rng)[0]
        return to_id_array(np.argsort(ranks)), True
    order = anneal_order(wins, rng)
    if wins.item_count > integer_program.MAX_ITEMS:
        return order, False
    return integer_program.solve_linear_ordering(wins, order, deadline)


def anneal_order(wins: WinCounts, rng: np.random.Generator) -> IdArray:
    """Return an order of low cost for `wins` by annealing with `rng`, with restarts if fast."""
    steps, work = PERMUTATIONS.annealing_steps, PERMUTATIONS.annealing_work
    sweeps = min(20_000, max(5 * steps, int(work / min(estimate_sweep_costs(wins)))))
    restarts, margins = max(1, sweeps // (50 * steps)), np.abs(wins.net.data)
    betas = np.geomspace(0.2 / margins.mean(), 6 / np.quantile(margins, 0.1), steps)
    samplers = [GibbsSampler(wins, rng) for _ in range(restarts)]
    for sampler in samplers:
        for beta in (*betas, _GREEDY_BETA):
            sampler.run_sweeps(beta, sweeps // restarts // steps)
    return min(samplers, key=lambda sampler: sampler.cost).order
