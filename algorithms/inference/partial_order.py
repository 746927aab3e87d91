"""The partial order that acyclic votes imply. Unlike `graph`, this module imports numba."""

import heapq

import attrs
import numpy as np

from duelrank.algorithms.inference.graph import find_components
from duelrank.core.answers import Answers
from duelrank.core.utils.arrays import IdArray, IntArray, to_id_array
from duelrank.core.utils.jit import jit_compile

_MAX_LOOKBACK = 32  # bounds the work for an item with very many votes


@attrs.frozen(eq=False)
class ImpliedOrder:
    """An `order` that agrees with all the votes.

    Attributes:
        missing_pairs: The (m, 2) pairs that would make the votes imply the result.
        groups: By item id, a number that is equal for the items that ties connect.
        tied_groups: By rank, a rising number that is equal where the judge ties, if it ever does.
    """

    order: IdArray
    missing_pairs: IdArray
    groups: IdArray
    tied_groups: IntArray | None


def find_implied_order(votes: Answers, preferred: IdArray, k: int | None) -> ImpliedOrder | None:
    """Return an order near `preferred` that agrees with `votes` on pairs, or None on a cycle.

    The result to be implied is the top `k` in order or, if that is None, the whole order.
    """
    groups, leaders = _group_tied_items(votes, preferred)
    winners, losers = (groups[items] for items in votes.get_winners_and_losers())
    group_order = sort_topologically(winners, losers, to_id_array(np.arange(len(leaders))))
    if group_order is None:
        return None
    group_ranks = np.argsort(group_order)[groups]
    order = preferred[np.argsort(group_ranks[preferred], kind="stable")]
    group_count = int(group_ranks[order[(k or len(order)) - 1]]) + 1
    missing = leaders[find_missing_pairs(winners, losers, group_order, group_count)]
    tied_groups = group_ranks[order] if len(leaders) < len(order) else None
    return ImpliedOrder(order, missing, groups, tied_groups)


def _group_tied_items(votes: Answers, order: IdArray) -> tuple[IdArray, IdArray]:
    """Return each item's group of items that ties connect, and each group's first in `order`.

    The groups are numbered as their first items appear in `order`.
    """
    is_tie, groups = votes.left_share == 0.5, np.empty(len(order), np.int32)
    groups[order] = np.arange(len(order))
    if not is_tie.any():
        return groups, order
    by_rank = find_components(groups[votes.left[is_tie]], groups[votes.right[is_tie]], len(order))
    return to_id_array(by_rank[groups]), order[np.unique(by_rank, return_index=True)[1]]


def sort_topologically(winners: IdArray, losers: IdArray, preferred: IdArray) -> IdArray | None:
    """Return an order near `preferred` with `winners[i]` above `losers[i]`, or None on a cycle."""
    item_count, ranks = len(preferred), _invert_order(preferred)
    tails, heads = ranks[winners], ranks[losers]
    starts = np.zeros(item_count + 1, np.int64)
    np.cumsum(np.bincount(tails, minlength=item_count), out=starts[1:])
    order, in_degree = np.empty(item_count, np.int32), np.bincount(heads, minlength=item_count)
    sorted_count = _run_kahn(starts, heads[np.argsort(tails)].astype(np.int64), in_degree, order)
    return preferred[order] if sorted_count == item_count else None


def find_missing_pairs(winners: IdArray, losers: IdArray, order: IdArray, k: int) -> IdArray:
    """Return the (m, 2) pairs still needed for the votes to imply the first `k` items of `order`.

    `order` must have `winners[i]` above `losers[i]`. Each of the first k must have beaten the
    next. Every later item must have lost to the k-th, or another later item.
    """
    ranks = _invert_order(order)
    above, below = ranks[winners], ranks[losers]
    must_lose_to = np.minimum(np.arange(len(order)), k) - 1
    is_implied = must_lose_to < 0
    is_implied[below[above >= must_lose_to[below]]] = True
    return to_id_array(np.column_stack((order[must_lose_to[~is_implied]], order[~is_implied])))


def _invert_order(order: IdArray) -> IdArray:
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return ranks


@jit_compile
def _run_kahn(starts: IntArray, successors: IntArray, in_degree: IntArray, order: IdArray) -> int:
    """Fill `order` by Kahn's algorithm, lowest index first. Return the number of items sorted."""
    sources = [item for item in range(len(order)) if in_degree[item] == 0]
    sorted_count = 0
    while sources:
        item = heapq.heappop(sources)
        order[sorted_count] = item
        sorted_count += 1
        for successor in successors[starts[item] : starts[item + 1]]:
            in_degree[successor] -= 1
            if in_degree[successor] == 0:
                heapq.heappush(sources, successor)
    return sorted_count


def count_triangle_checks(winners: IdArray, losers: IdArray, item_count: int) -> int:
    """Count the wins of a over c that came after a had beaten some b that had beaten c.

    `winners` and `losers` are ids below `item_count`, in the order of the votes. Each such vote
    could have closed a cycle. Longer paths are not counted: a judge that confuses only close items
    passes those too easily.
    """
    items, votes = np.full((3, item_count), -1), np.full((2, len(winners)), -1)
    return _count_triangles(winners, losers, *items, *votes)


@jit_compile
def _count_triangles(
    winners: IdArray,
    losers: IdArray,
    marked_at: IntArray,
    last_win: IntArray,
    last_loss: IntArray,
    previous_win: IntArray,
    previous_loss: IntArray,
) -> int:
    """The last four arrays link each item's wins and losses, from the latest back."""
    check_count = 0
    for vote in range(len(winners)):
        winner, loser = winners[vote], losers[vote]
        win, steps = last_win[winner], 0
        while win >= 0 and steps < _MAX_LOOKBACK:
            marked_at[losers[win]] = vote
            win, steps = previous_win[win], steps + 1
        loss, steps = last_loss[loser], 0
        while loss >= 0 and steps < _MAX_LOOKBACK and marked_at[winners[loss]] != vote:
            loss, steps = previous_loss[loss], steps + 1
        if loss >= 0 and marked_at[winners[loss]] == vote:
            check_count += 1
        previous_win[vote], last_win[winner] = last_win[winner], vote
        previous_loss[vote], last_loss[loser] = last_loss[loser], vote
    return check_count
