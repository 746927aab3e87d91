"""The exact Gibbs distribution over orders, by dynamic programming over subsets of the items."""

import math

import numpy as np

from duelrank.algorithms.inference.permutations.win_counts import WinCounts, tabulate_boltzmann
from duelrank.core.utils.arrays import AnyArray, FloatArray, IdArray, IntArray
from duelrank.core.utils.jit import jit_compile

MAX_ITEMS = 20
_LOW_BITS = 10
_LOW_MASK = (1 << _LOW_BITS) - 1


class _SubsetSums:
    """For each subset of the items, as a bit mask: the sum of the weights of its orders.

    The sum is exp(-beta `min_cost`) times `mass`, which is between 1 and n!, so nothing underflows.
    An item's wins over a subset are looked up by the two halves of the mask, in `low` and `high`.
    """

    def __init__(self, table: IntArray, weights: FloatArray) -> None:
        low, high = (
            (np.arange(1 << len(part))[:, None] >> np.arange(len(part)) & 1) @ part
            for part in (table.T[:_LOW_BITS], table.T[_LOW_BITS:])
        )
        self.min_cost, self.mass = np.zeros(1 << len(table), np.int64), np.ones(1 << len(table))
        self.arrays = low, high, weights, self.min_cost, self.mass  # as the kernels take them
        _fill_subsets(*self.arrays, np.zeros(len(table) + 1, np.int64), np.zeros(len(table) + 1))


class ExactGibbs:
    """The distribution in which an order's probability is proportional to exp(-`beta` cost)."""

    def __init__(self, wins: WinCounts, beta: float) -> None:
        self._beta = beta
        self._table = wins.tabulate_wins()
        self._weights = tabulate_boltzmann(beta, wins.total)
        self._prefixes = _SubsetSums(self._table, self._weights)

    @property
    def log_partition(self) -> float:
        """ln Z."""
        return math.log(self._prefixes.mass[-1]) - self._beta * int(self._prefixes.min_cost[-1])

    def compute_marginals(self) -> tuple[FloatArray, float]:
        """Return the (items, ranks) probabilities, and the mean cost."""
        suffixes, marginals = _SubsetSums(self._table.T, self._weights), np.zeros(self._table.shape)
        sizes = np.bitwise_count(np.arange(len(suffixes.mass)))
        cost = _add_marginals(
            *self._prefixes.arrays, suffixes.min_cost, suffixes.mass, sizes, marginals
        )
        return marginals, cost

    def sample_ranks(self, count: int, rng: np.random.Generator) -> IdArray:
        """Return zero-based ranks, sampled independently with `rng`, of shape (`count`, items)."""
        uniforms = rng.random((count, len(self._table)))
        ranks = np.empty(uniforms.shape, np.int32)
        _fill_ranks(*self._prefixes.arrays, uniforms, ranks)
        return ranks


@jit_compile
def _fill_subsets(
    low: IntArray,
    high: IntArray,
    weights: FloatArray,
    min_cost: IntArray,
    mass: FloatArray,
    costs: IntArray,
    masses: FloatArray,
) -> None:
    """Fill `min_cost` and `mass`. Buffers are arguments, since allocation is slow to compile."""
    n, last = low.shape[1], len(weights) - 1
    for subset in range(1, len(min_cost)):
        lows, highs, size = low[subset & _LOW_MASK], high[subset >> _LOW_BITS], 0
        for item in range(n):  # as the subset's last item; a non-member's entry is overwritten
            above = subset & ~(1 << item)
            costs[size], masses[size] = min_cost[above] + lows[item] + highs[item], mass[above]
            size += subset >> item & 1
        best, total = costs[0], 0.0
        for member in range(size):
            best = min(best, costs[member])
        for member in range(size):
            total += masses[member] * weights[min(costs[member] - best, last)]
        min_cost[subset], mass[subset] = best, total


@jit_compile
def _add_marginals(
    low: IntArray,
    high: IntArray,
    weights: FloatArray,
    min_cost: IntArray,
    mass: FloatArray,
    suffix_min_cost: IntArray,
    suffix_mass: FloatArray,
    sizes: AnyArray,
    marginals: FloatArray,
) -> float:
    n, full_set, mean_cost = low.shape[1], len(min_cost) - 1, 0.0
    for subset in range(1, len(min_cost)):
        cut_cost = 0  # of ranking the subset above the other items: their wins over it
        for item in range(n):
            cost = low[subset & _LOW_MASK, item] + high[subset >> _LOW_BITS, item]
            cut_cost += 0 if subset >> item & 1 else cost
        complement = full_set ^ subset
        offset = cut_cost + suffix_min_cost[complement] - min_cost[full_set]
        if min_cost[subset] + offset >= len(weights) - 1:
            continue
        for item in range(n):
            if subset >> item & 1:
                above = subset ^ (1 << item)
                cost = low[subset & _LOW_MASK, item] + high[subset >> _LOW_BITS, item]
                weight = weights[min(min_cost[above] + cost + offset, len(weights) - 1)]
                probability = mass[above] * weight * suffix_mass[complement] / mass[full_set]
                marginals[item, sizes[above]] += probability
                mean_cost += probability * cost
    return mean_cost


@jit_compile
def _fill_ranks(
    low: IntArray,
    high: IntArray,
    weights: FloatArray,
    min_cost: IntArray,
    mass: FloatArray,
    noise: FloatArray,
    ranks: IdArray,
) -> None:
    """Sample each row of `ranks` from the last rank up, by inverting the uniform `noise`."""
    n, last = low.shape[1], len(weights) - 1
    for row in range(len(ranks)):
        subset = len(min_cost) - 1
        for rank in range(n - 1, -1, -1):
            remaining, selected = noise[row, rank] * mass[subset], 0
            for item in range(n):
                if subset >> item & 1 and remaining >= 0:
                    above = subset ^ (1 << item)
                    cost = low[subset & _LOW_MASK, item] + high[subset >> _LOW_BITS, item]
                    weight = weights[min(min_cost[above] + cost - min_cost[subset], last)]
                    remaining -= mass[above] * weight
                    selected = item if weight > 0 else selected
            ranks[row, selected] = rank
            subset ^= 1 << selected
