"""A Gibbs sampler on orders. A sweep removes each item in turn and samples its new position."""

from typing import Any

import numpy as np

from duelrank.algorithms.inference.config import PERMUTATIONS
from duelrank.algorithms.inference.permutations.win_counts import WinCounts, tabulate_boltzmann
from duelrank.core.utils.arrays import AnyArray, FloatArray, IdArray, IntArray, to_id_array
from duelrank.core.utils.jit import jit_compile

_MAX_INSERTION_SORT = 48
_MAX_DENSE_COUNT_ITEMS = 200  # up to which a dense table is quicker than the import of SciPy


def estimate_sweep_costs(wins: WinCounts) -> tuple[int, int]:
    """Return the work of a dense sweep and of a sparse sweep over `wins`, in the same unit."""
    n = wins.item_count
    entry_count = (
        np.count_nonzero(wins.tabulate_net_wins()) if n <= _MAX_DENSE_COUNT_ITEMS else wins.net.nnz
    )
    return n**2, PERMUTATIONS.sparse_sweep_cost * (int(entry_count) + 4 * n)


class GibbsSampler:
    """A Markov chain whose state is `order`, with its `cost`. It starts from the net wins.

    `dense` selects the kind of sweep, which by default is the cheaper one for `wins`.
    """

    def __init__(self, wins: WinCounts, rng: np.random.Generator, dense: bool | None = None):
        self.order = wins.sort_by_net_wins()
        self.cost = wins.compute_cost(self.order)
        if dense is None:
            dense_cost, sparse_cost = estimate_sweep_costs(wins)
            dense = dense_cost <= sparse_cost
        self.dense, self._rng = dense, rng
        net: Any = wins.tabulate_net_wins() if dense else wins.net
        self._buffers = np.zeros(wins.item_count + 1, np.int64), np.zeros(wins.item_count + 1)
        self._max_move_cost = int(abs(net).sum(axis=1).max())
        self._net: tuple[AnyArray, ...] = (
            (net,)
            if isinstance(net, np.ndarray)
            else (to_id_array(net.indptr), to_id_array(net.indices).copy(), net.data.copy())
        )

    def burn_in(self, beta: float) -> None:
        """Anneal to `beta` in steps, so that the chain does not freeze near its initial order."""
        for step in np.geomspace(min(beta, 0.5), beta, 4):
            self.run_sweeps(float(step), 10)
        self.run_sweeps(beta, 20 if self.dense else 200)

    def sample_ranks(self, beta: float, count: int, thinning: int = 1) -> tuple[IdArray, float]:
        """Return (`count`, items) zero-based ranks, `thinning` sweeps apart, and the mean cost.

        The sweeps run at the inverse temperature `beta`.
        """
        ranks = np.empty((count, len(self.order)), np.int32)
        return ranks, self.run_sweeps(beta, count * thinning, ranks)

    def run_sweeps(self, beta: float, sweeps: int, ranks: IdArray | None = None) -> float:
        """Run `sweeps` at `beta` and return the mean cost. `ranks` gets evenly spaced samples."""
        ranks = np.zeros((0, len(self.order)), np.int32) if ranks is None else ranks
        changes, weights = np.zeros(sweeps, np.int64), tabulate_boltzmann(beta, self._max_move_cost)
        run = self._run_dense_sweeps if self.dense else self._run_sparse_sweeps
        run(weights, changes, ranks)
        costs = self.cost + np.cumsum(changes)
        self.cost = int(costs[-1])
        return float(costs.mean())

    def _run_dense_sweeps(self, weights: FloatArray, changes: IntArray, ranks: IdArray) -> None:
        uniforms = self._rng.random((len(changes), len(self.order)))
        net, ends = self._net[0], np.zeros(len(self.order) + 1, np.int64)
        _sweep_dense(net, weights, uniforms, self.order, changes, ranks, ends, *self._buffers)

    def _run_sparse_sweeps(self, weights: FloatArray, changes: IntArray, ranks: IdArray) -> None:
        """Represent the order by uniform points, so that a move involves only the opponents."""
        (starts, opponents, net), n = self._net, len(self.order)
        points, bounds = np.zeros(n), np.zeros(n + 1)
        for sweep in range(len(changes)):
            ends = self._rng.standard_exponential(n + 1).cumsum()
            points[self.order], uniforms = ends[:n], self._rng.random((n, 2))
            changes[sweep] = _sweep_sparse(
                starts, opponents, net, weights, uniforms, points, ends[n], bounds, *self._buffers
            )
            self.order[:] = points.argsort()
            if len(ranks):
                ranks[sweep * len(ranks) // len(changes), self.order] = np.arange(n)


# The kernels allocate nothing and call no function of NumPy, each of which is slow to compile.
@jit_compile
def _sweep_dense(
    net: IntArray,
    weights: FloatArray,
    uniforms: FloatArray,
    order: IdArray,
    changes: IntArray,
    ranks: IdArray,
    ends: IntArray,
    costs: IntArray,
    sums: FloatArray,
) -> None:
    """Sample a segment between two opponents, in which the cost is constant, then a position."""
    n, last = len(order), np.uint64(len(weights) - 1)
    for sweep in range(len(changes)):
        for item in range(n):
            cost = best = count = position = 0
            for index in range(n):  # unsigned indices avoid a check for negative ones
                other = np.uint32(order[index])
                cost += net[item, other]
                ends[np.uint64(count)], costs[np.uint64(count + 1)] = index + 1, cost
                count += net[item, other] != 0
                best = cost if cost < best else best
                position = index if other == item else position
            ends[count], start, total, current = n + 1, 0, 0.0, 0
            for segment in range(count + 1):
                end = ends[segment] - (ends[segment] > position)  # the item vacates its position
                excess = np.uint64(costs[segment] - best)
                total += (end - start) * weights[excess if excess < last else last]
                current += end <= position
                ends[segment], sums[segment], start = end, total, end
            target, segment = uniforms[sweep, item] * total, current
            while segment and sums[segment - 1] > target:
                segment -= 1
            while segment < count and sums[segment] <= target:
                segment += 1
            start, below = (ends[segment - 1], sums[segment - 1]) if segment else (0, 0.0)
            offset = np.int64((target - below) / (sums[segment] - below) * (ends[segment] - start))
            destination = start + offset if 0 <= offset < ends[segment] - start else start
            changes[sweep] += costs[segment] - costs[current]
            for index in range(position, destination):
                order[np.uint32(index)] = order[np.uint32(index + 1)]
            for index in range(position, destination, -1):
                order[np.uint32(index)] = order[np.uint32(index - 1)]
            order[destination] = item
        if len(ranks):
            for position in range(n):
                ranks[sweep * len(ranks) // len(changes), order[position]] = position


@jit_compile
def _sweep_sparse(
    starts: IdArray,
    opponents: IdArray,
    net: IntArray,
    weights: FloatArray,
    uniforms: FloatArray,
    points: FloatArray,
    end: float,
    bounds: FloatArray,
    costs: IntArray,
    sums: FloatArray,
) -> int:
    """Resample each of `points` between 0 and `end`, and return the change in cost."""
    last, change = len(weights) - 1, 0
    for item in range(len(points)):
        start, count = starts[item], starts[item + 1] - starts[item]
        _sort_opponents(opponents, net, start, start + count, points)
        cost = best = current = 0
        for gap in range(count):
            cost += net[start + gap]
            bounds[gap + 1], costs[gap + 1] = points[opponents[start + gap]], cost
            best = cost if cost < best else best
            current = cost if bounds[gap + 1] < points[item] else current
        bounds[count + 1], total = end, 0.0
        for gap in range(count + 1):
            excess = costs[gap] - best
            total += (bounds[gap + 1] - bounds[gap]) * weights[excess if excess < last else last]
            sums[gap] = total
        target, gap = uniforms[item, 0] * total, 0
        while gap < count and sums[gap] <= target:
            gap += 1
        points[item] = bounds[gap] + uniforms[item, 1] * (bounds[gap + 1] - bounds[gap])
        change += costs[gap] - current
    return change


@jit_compile
def _sort_opponents(
    opponents: IdArray, net: IntArray, start: int, end: int, points: FloatArray
) -> None:
    """Shellsort in place by `points`. The previous sweep often leaves them nearly sorted."""
    step = 1
    while step * _MAX_INSERTION_SORT < end - start:
        step = 3 * step + 1
    while step:
        for index in range(start + step, end):
            opponent, net_wins = opponents[index], net[index]
            while index >= start + step and points[opponents[index - step]] > points[opponent]:
                opponents[index], net[index] = opponents[index - step], net[index - step]
                index -= step
            opponents[index], net[index] = opponent, net_wins
        step //= 3
