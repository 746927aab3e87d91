"""A test of whether one scale fits the votes, from patterns in the residuals of the posterior."""

import math

import numpy as np

from duelrank.algorithms.inference.config import CYCLES
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.core.utils.arrays import FloatArray, IntArray, argsort_descending
from duelrank.core.utils.jit import jit_compile


def estimate_cyclic_variance(posterior: GaussianPosterior, k: int | None) -> float:
    """Return the variance that cyclic preferences add to each score, or 0 if none is detected.

    If one scale fits, the residuals of `posterior` are independent, and their product around a
    cycle of four items has mean 0. Where styles beat each other, two items of a style have similar
    residuals against the same opponents, and that product is positive. The test covers a window of
    the order around the top `k`, or with None all items, since a window would hide long cycles.
    """
    items = argsort_descending(posterior.mean)
    if k is not None:
        start = max(0, min(k - CYCLES.window_size // 2, len(items) - CYCLES.window_size))
        items = items[start : start + CYCLES.window_size]
    n, mean = len(items), posterior.mean[items]
    left, right, errors = posterior.compute_residuals(items)
    # An antisymmetric sparse matrix of the residuals, sorted by row.
    keys, entries = np.unique(np.append(left * n + right, right * n + left), return_inverse=True)
    residuals, (rows, columns) = np.bincount(entries, np.append(errors, -errors)), divmod(keys, n)
    starts = rows.searchsorted(np.arange(n + 1))
    stride = max(1, math.ceil((np.diff(starts) ** 2).sum() / CYCLES.max_path_count))

    def sum_cycles(values: FloatArray) -> FloatArray:
        sums = np.zeros(len(values))
        _sum_cycle_products(starts, columns, values.astype(np.float64), stride, np.zeros(n), sums)
        return sums

    weights = sum_cycles(residuals)
    # A cycle is summed twice for each of its items whose row is visited.
    variance = 2 * (1 + 3 / stride) * sum_cycles(residuals**2).sum()
    if weights.sum() <= CYCLES.min_z_score * math.sqrt(max(variance, CYCLES.min_variance)):
        return 0.0
    strength = weights.sum() / sum_cycles(np.abs(residuals)).sum()
    if strength < CYCLES.min_strength:
        return 0.0
    # The pattern moves an item by about the score difference that it overturns.
    overturned = np.average((mean[rows] - mean[columns]) ** 2, weights=np.maximum(weights, 0))
    factor = 1.0 if k else np.interp(n, CYCLES.sort_item_counts, CYCLES.sort_variance_factors)
    return float(factor * np.sqrt(strength) * overturned)


@jit_compile
def _sum_cycle_products(
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    stride: int,
    paths: FloatArray,
    sums: FloatArray,
) -> None:
    """Set each entry of `sums` to the sum, over its pair's cycles of four items, of the products.

    `starts`, `columns` and `values` are a symmetric or antisymmetric matrix in CSR format, of which
    every `stride`-th row is visited. `paths` is zeroed scratch space with one entry for each item.
    """
    for item in range(0, len(paths), stride):
        for first in range(starts[item], starts[item + 1]):
            for second in range(starts[columns[first]], starts[columns[first] + 1]):
                paths[columns[second]] += values[first] * values[second]
        for first in range(starts[item], starts[item + 1]):
            total = 0.0
            for second in range(starts[columns[first]], starts[columns[first] + 1]):
                if columns[second] != item:
                    other_paths = paths[columns[second]] - values[first] * values[second]
                    total += other_paths * values[second]
            sums[first] = total * values[first]
        for first in range(starts[item], starts[item + 1]):
            for second in range(starts[columns[first]], starts[columns[first] + 1]):
                paths[columns[second]] = 0
