"""What orders imply by transitivity, for a judge who has not contradicted itself."""

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.order import NO_RANK
from duelrank.core.orders import get_unordered_mask
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.arrays import AnyArray, IdArray, IntArray
from duelrank.core.utils.jit import jit_compile


def reduce_to_pairs(votes: Answers) -> Answers:
    """Return few pairs whose transitive closure is that of the orders in `votes`.

    Each item loses to the items of the group above it. Tied items are chained, so that one of them
    stands for the group. Unordered items all stand for theirs.
    """
    ranks = votes.get_rank_matrix()
    positions = np.argsort(np.where(ranks == NO_RANK, ranks.shape[1], ranks), kind="stable")
    rows = np.arange(len(ranks))[:, None]
    ids, ranks = votes.get_id_matrix()[rows, positions], ranks[rows, positions]
    is_known, is_unordered = ranks != NO_RANK, get_unordered_mask(ranks)
    is_first = np.diff(ranks, prepend=NO_RANK) != 0
    indices = np.broadcast_to(np.arange(ranks.shape[1]), ranks.shape)
    group_starts = np.maximum.accumulate(np.where(is_first, indices, 0), axis=1)
    # Every item against the last of the group above, or against its tied neighbour.
    is_tie = ~is_first & ~is_unordered & is_known
    upper = np.where(is_tie, indices, group_starts) - 1
    has_upper = is_known & (upper >= 0)
    # An unordered item also beats the first of the group below, whose index follows its rank.
    lower = np.minimum(ranks + 1, ranks.shape[1] - 1)
    has_lower = is_unordered & (indices < ranks) & (ranks + 1 < is_known.sum(axis=1, keepdims=True))
    outcome = np.where(is_tie[has_upper], Outcome.TIE, Outcome.LEFT)
    return Answers.from_pairs(
        np.append(ids[rows, upper][has_upper], ids[has_lower]),
        np.append(ids[has_upper], ids[rows, lower][has_lower]),
        np.append(outcome, np.full(has_lower.sum(), Outcome.LEFT)),
    )


def count_checks(votes: Answers, item_count: int) -> int:
    """Count the neighbours in each of `votes` that an earlier vote had already put in order.

    Each could have contradicted it. Longer paths are not counted: a judge that confuses only close
    items passes those too easily. Item ids are below `item_count`.
    """
    ranks = votes.get_rank_matrix()
    orders = np.argsort(ranks, kind="stable")
    return _count_checks(
        votes.get_id_matrix(), ranks, get_unordered_mask(ranks), orders, item_count
    )


@jit_compile
def _count_checks(
    ids: IdArray, ranks: AnyArray, is_unordered: AnyArray, orders: IntArray, item_count: int
) -> int:
    # For each item, the row and the position at which it last appeared.
    last_rows, last_positions = np.full(item_count, -1), np.zeros(item_count, np.int64)
    # For each earlier row, the latest row that shared an item with it, and where.
    marks, new_positions, old_positions = np.full((3, len(ids)), -1)
    check_count = 0
    for row in range(len(ids)):
        for position in orders[row]:
            if ranks[row, position] < 0:
                continue
            old_row, old = last_rows[ids[row, position]], last_positions[ids[row, position]]
            last_rows[ids[row, position]], last_positions[ids[row, position]] = row, position
            if old_row < 0:
                continue
            if marks[old_row] == row:
                is_new_unordered = ranks[row, position] == ranks[row, new_positions[old_row]]
                is_old_unordered = ranks[old_row, old] == ranks[old_row, old_positions[old_row]]
                is_new_unordered &= is_unordered[row, position]
                is_old_unordered &= is_unordered[old_row, old]
                check_count += not (is_new_unordered or is_old_unordered)
            marks[old_row], new_positions[old_row], old_positions[old_row] = row, position, old
    return check_count
