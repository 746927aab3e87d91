"""Win counts by pair. Ties add the same cost to every order, so they are left out."""

import math
from functools import cached_property

import attrs
import numpy as np
lazy from scipy.sparse import csr_array

from duelrank.algorithms.inference.design_matrix import index_groups
from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import (
    AnyArray,
    FloatArray,
    IdArray,
    IntArray,
    argsort_descending,
    encode_pairs,
    to_id_array,
)

MAX_ROWS = 1_000_000  # of a log that Gibbs is sampled for

_MAX_TOTAL_WEIGHT = 10_000_000
# Relative to the best order, even 20! orders of weight exp(-75) are negligible.
_MAX_EXPONENT = 75.0


@attrs.frozen(eq=False, slots=False)
class WinCounts:
    """`winners[i]` beat `losers[i]` `counts[i]` times. A pair may have several entries."""

    item_count: int
    winners: IdArray
    losers: IdArray
    counts: IntArray

    @classmethod
    def from_votes(
        cls, votes: Answers, item_count: int, counts: AnyArray | None = None
    ) -> WinCounts:
        """Count the decided `votes`, each `counts` times (rounded; by default its weight).

        Ids are below `item_count`.
        """
        counts = (votes.weights if counts is None else counts)[votes.left_share != 0.5]
        return cls(item_count, *votes.get_winners_and_losers(), np.round(counts).astype(np.int64))

    @classmethod
    def from_table(cls, table: csr_array) -> WinCounts:
        """Convert a square `table` of the row's wins over the column."""
        cells = table.tocoo()
        return cls(table.shape[0], to_id_array(cells.row), to_id_array(cells.col), cells.data)

    @classmethod
    def from_sum(cls, first: WinCounts, second: WinCounts) -> WinCounts:
        """Pool the wins of `first` and `second`, which have the same items."""
        winners = np.concatenate((first.winners, second.winners))
        losers = np.concatenate((first.losers, second.losers))
        return cls(first.item_count, winners, losers, np.concatenate((first.counts, second.counts)))

    @cached_property
    def total(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def table(self) -> csr_array:
        """How often the row's item beat the column's."""
        return csr_array((self.counts, (self.winners, self.losers)), shape=(self.item_count,) * 2)

    @cached_property
    def net(self) -> csr_array:
        """The row's wins over the column, minus its losses."""
        return csr_array(self.table - self.table.T)

    def tabulate_wins(self) -> IntArray:
        """Return `table` as a dense array. This does not import SciPy, which is slow to load."""
        table = np.zeros((self.item_count,) * 2, np.int64)
        np.add.at(table, (self.winners, self.losers), self.counts)
        return table

    def tabulate_net_wins(self) -> IntArray:
        """Return `net` as a dense array."""
        table = self.tabulate_wins()
        return table - table.T

    def sort_by_net_wins(self) -> IdArray:
        win_totals = np.bincount(self.winners, self.counts, self.item_count).astype(np.float64)
        return argsort_descending(
            win_totals - np.bincount(self.losers, self.counts, self.item_count)
        )

    def compute_cost(self, order: IdArray) -> int:
        """Return the number of wins that `order` (ids, best first) contradicts."""
        ranks = np.argsort(order)
        return int(self.counts[ranks[self.winners] > ranks[self.losers]].sum())


def count_disagreements(votes: Answers, order: IdArray) -> float:
    """Return the total weight, whole or not, of the `votes` that `order` contradicts."""
    ranks, (winners, losers) = np.argsort(order), votes.get_winners_and_losers()
    count = float(votes.get_decisive_votes().weights @ (ranks[winners] > ranks[losers]))
    return int(count) if count.is_integer() else count


def are_counts(weights: FloatArray) -> bool:
    """Return whether `weights` are whole numbers with a total small enough to count."""
    return bool((weights == np.round(weights)).all() and weights.sum() <= _MAX_TOTAL_WEIGHT)


def validate_size(log: Comparisons, method: str, max_items: int, max_rows: int) -> None:
    """Raise `InputError` naming `method` if `log` exceeds `max_items` or `max_rows`."""
    for size, limit, noun in ((len(log.items), max_items, "items"), (len(log), max_rows, "rows")):
        if size > limit:
            raise InputError(
                f"The method {method} takes at most {limit:,} {noun}, got {size:,}. The method "
                "bradley-terry can rank them."
            )


def count_wins(log: Comparisons, method: str, max_items: int, max_rows: int) -> WinCounts:
    """Return the wins of `log`, after `validate_size` and a check that its weights are counts.

    `method`, `max_items` and `max_rows` are passed to `validate_size`.
    """
    validate_size(log, method, max_items, max_rows)
    if not are_counts(log.votes().weights):
        raise InputError(
            f"The method {method} counts comparisons, so weights must be whole numbers with a sum "
            f"of at most {_MAX_TOTAL_WEIGHT:,}. The method bradley-terry takes any weights."
        )
    return WinCounts.from_votes(log.votes(), len(log.items))


def sample_folds(votes: Answers, fold_count: int, rng: np.random.Generator) -> IntArray:
    """Split `votes` with `rng`. Return each one's count in each fold, as (`fold_count`, votes).

    The votes of a group are not independent, so they share a fold, unless all are in one group.
    """
    counts, (groups, group_count) = np.round(votes.weights).astype(np.int64), index_groups(votes)
    if group_count in (0, 1, len(votes)):
        if (counts > 1).any():
            return rng.multinomial(counts, np.full(fold_count, 1 / fold_count)).T
        shuffled = rng.permutation(len(votes))
    else:
        first_rows = np.unique(groups, return_index=True)[1]
        shuffled = rng.permutation(group_count)[first_rows.argsort().argsort()[groups]]
    return np.where(shuffled % fold_count == np.arange(fold_count)[:, None], counts, 0)


def index_pairs(votes: Answers) -> IntArray:
    """Return the index of each vote's unordered pair, among the distinct pairs of `votes`."""
    return np.unique(encode_pairs(votes.left, votes.right), return_inverse=True)[1]


def sample_pair_folds(votes: Answers, fold_count: int, rng: np.random.Generator) -> IntArray:
    """As `sample_folds(votes, fold_count, rng)`, but all the votes on one pair share a fold."""
    pairs = index_pairs(votes)
    folds = rng.permutation(pairs.max(initial=0) + 1)[pairs] % fold_count
    counts = np.round(votes.weights).astype(np.int64)
    return np.where(folds == np.arange(fold_count)[:, None], counts, 0)


def split_in_halves(
    log: Comparisons, split_count: int, rng: np.random.Generator
) -> list[tuple[WinCounts, WinCounts]]:
    """Return the two data sets of `log` if it has two, or else `split_count` splits by `rng`."""
    votes, n, count = log.votes(), len(log.items), WinCounts.from_votes
    if (boundary := log.first_set_size) is not None:
        return [(count(votes[:boundary], n), count(votes[boundary:], n))]
    splits = (sample_folds(votes, 2, rng) for _ in range(split_count))
    return [(count(votes, n, first), count(votes, n, second)) for first, second in splits]


def tabulate_boltzmann(beta: float, max_cost: int) -> FloatArray:
    """Return exp(-`beta` cost) for costs 0 to `max_cost`. A final 0 serves all greater costs."""
    length = 1 + min(max_cost, math.ceil(_MAX_EXPONENT / max(beta, 1e-12)))
    return np.append(np.exp(-beta * np.arange(length)), 0.0)
