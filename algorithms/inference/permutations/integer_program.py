"""The linear ordering problem as an integer program, solved by cutting planes."""

import time

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from duelrank.algorithms.inference.config import PERMUTATIONS
from duelrank.algorithms.inference.permutations.win_counts import WinCounts
from duelrank.core.utils.arrays import FloatArray, IdArray, IntArray, argsort_descending

MAX_ITEMS = 100


def solve_linear_ordering(
    wins: WinCounts, incumbent: IdArray, deadline: float
) -> tuple[IdArray, bool]:
    """Return the order of least cost and True, or `incumbent` and False after `deadline`.

    `incumbent` is the best order known for `wins`, and `deadline` a value of `time.monotonic`.
    """
    n, table = wins.item_count, wins.table.toarray()
    low, high = np.triu_indices(n, 1)
    # A pair's variable is 1 if its lower id comes first.
    costs, offset = (table[high, low] - table[low, high]).astype(float), table[low, high].sum()
    triangles, max_cuts = _list_triangles(n), PERMUTATIONS.cuts_per_item * n
    is_active, is_integral = np.zeros(len(triangles), bool), False
    while (seconds := deadline - time.monotonic()) > 0:
        solution = milp(
            costs,
            constraints=_build_constraint(triangles[is_active], len(costs)),
            integrality=np.full(len(costs), is_integral),
            bounds=Bounds(0, 1),
            options={"time_limit": seconds, "mip_rel_gap": 0},
        )
        if not solution.success:
            break
        if offset + solution.fun > wins.compute_cost(incumbent) - 0.99:
            return incumbent, True
        violation = np.abs(solution.x[triangles] @ [1, 1, -1] - 0.5) - 0.5
        cuts = argsort_descending(violation)[: min(np.count_nonzero(violation > 1e-6), max_cuts)]
        is_active[cuts] = True
        if not len(cuts):
            if np.allclose(solution.x, solution.x.round(), atol=1e-5):
                return _decode_order(solution.x, n), True
            is_integral = True
    return incumbent, False


def _list_triangles(n: int) -> IntArray:
    """Return the variables of the pairs ij, jk and ik, for each i < j < k."""
    variable = np.zeros((n, n), np.int64)
    variable[np.triu_indices(n, 1)] = np.arange(n * (n - 1) // 2)
    upper = np.triu(np.ones((n, n), bool), 1)
    i, j, k = np.nonzero(upper[:, :, None] & upper)
    return np.column_stack((variable[i, j], variable[j, k], variable[i, k]))


def _build_constraint(triangles: IntArray, variables: int) -> LinearConstraint:
    """Forbid a cycle in each of `triangles`."""
    signs, starts = np.tile([1.0, 1.0, -1.0], len(triangles)), 3 * np.arange(len(triangles) + 1)
    rows = sparse.csr_array((signs, triangles.ravel(), starts), shape=(len(triangles), variables))
    return LinearConstraint(rows, 0, 1)


def _decode_order(is_low_first: FloatArray, n: int) -> IdArray:
    low, high = np.triu_indices(n, 1)
    wins = np.bincount(low, is_low_first, n) + np.bincount(high, 1 - is_low_first, n)
    return argsort_descending(wins.astype(np.float64))
