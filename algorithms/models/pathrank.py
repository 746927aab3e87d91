"""PathRank: Algorithm 1 of Eriksson (2013), "Learning to Top-K Search"."""

import numpy as np
from scipy.special import bdtr

from duelrank.algorithms.inference.graph import find_cycle
from duelrank.algorithms.inference.partial_order import sort_topologically
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.model import Diagnostics, Estimate, Model
from duelrank.core.utils.arrays import IdArray, encode_pairs, to_id_array
from duelrank.core.utils.jit import jit_compile
from duelrank.core.utils.text import format_value

_MAX_LISTED_ITEMS = 8


class PathRank(Model):
    """Eriksson's PathRank: keeps what an error-free log cannot rule out of the top k."""

    name = "pathrank"
    supported_inputs = frozenset()

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        if k is None:
            raise InputError("The method pathrank finds a top k, so k is required.")
        (winners, losers), n = comparisons.votes().get_winners_and_losers(), len(comparisons.items)
        order = sort_topologically(winners, losers, to_id_array(np.arange(n)))
        if order is None:
            cycle = [
                format_value(comparisons.items.get_label(i)) for i in find_cycle(winners, losers, n)
            ]
            if len(cycle) > _MAX_LISTED_ITEMS:
                cycle[_MAX_LISTED_ITEMS - 1 :] = ["..."]
            raise InputError(
                f"The method pathrank assumes no errors, but the log has a cycle: "
                f"{' > '.join([*cycle, cycle[0]])}. The method bradley-terry tolerates noise."
            )
        rows, depth = np.argsort(np.argsort(order)[winners], kind="stable"), np.ones(n, np.int32)
        _fill_depths(winners[rows], losers[rows], depth)
        survivors = order[np.argsort(depth[order], kind="stable")][: np.count_nonzero(depth <= k)]

        observed = len(np.unique(encode_pairs(winners, losers))) / max(1, n * (n - 1) // 2)
        bound = max(len(survivors), compute_rank_bound(n, k, observed, 1 - level))
        columns = {"rank_low": depth[survivors], "rank_high": np.full(len(survivors), bound)}
        parameters = Diagnostics(survivors=len(survivors)).to_parameters()
        parameters |= {"observed_share": observed, "worst_rank": bound}
        return Estimate(self.name, survivors, columns, parameters)


def compute_rank_bound(item_count: int, k: int, p_observed: float, alpha: float) -> int:
    """Return a rank that no survivor of a search for the top `k` exceeds, with risk `alpha`.

    Each pair of the `item_count` items is assumed to be observed independently with probability
    `p_observed`. The formula of Theorem 3.1 does not hold. This does: the item of rank r survives
    only if it was compared with fewer than k of the r - 1 above it, and a union bound sums that
    over the ranks beyond the result.
    """
    p_survival = bdtr(k - 1, np.arange(k, item_count), p_observed)  # for the ranks k + 1 to n
    return k + int(np.count_nonzero(np.cumsum(p_survival[::-1]) > alpha))


@jit_compile
def _fill_depths(winners: IdArray, losers: IdArray, depth: IdArray) -> None:
    """Count the nodes in each item's longest path of losses. `winners` are in topological order."""
    for vote in range(len(winners)):
        depth[losers[vote]] = max(depth[losers[vote]], depth[winners[vote]] + 1)
