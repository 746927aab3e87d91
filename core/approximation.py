"""The approximation set: the orders that the comparisons cannot rule out."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.rank_distribution import GaussianRanks, RankDistribution, SampledRanks
from duelrank.core.utils.arrays import AnyArray, FloatArray
from duelrank.core.utils.text import escape_unstorable, format_count, format_value
from duelrank.core.utils.validation import validate_integer, validate_probability

_MAX_TABLE_ITEMS = 5000
_ENTROPY_ROWS = 300


class ApproximationSet:
    """A distribution over the orders of the ranked items. `items` lists them, best first."""

    def __init__(self, items: Items, orders: RankDistribution, level: float) -> None:
        self._items = items
        self._distribution = orders
        self.level = level

    @property
    def items(self) -> list[Any]:
        return list(self._items.keys)

    def rank_probabilities(self, item: Any = None) -> FloatArray:
        """Return the probability of each rank from 1 for `item`, or a row for every item."""
        if item is not None:
            return self._compute_marginal(self._get_row(item), self._last_rank)
        if len(self._items) > _MAX_TABLE_ITEMS:
            raise InputError(f"item is required for more than {_MAX_TABLE_ITEMS:,} items.")
        rows = range(len(self._items))
        return np.array([self._compute_marginal(row, self._last_rank) for row in rows])

    def tabulate_top_ranks(self, count: int) -> FloatArray:
        """Return the rank probabilities of the best `count` items, without the empty tail."""
        last = max(count, 1 + int(np.quantile(self._distribution.ranks[:, :count], 0.999)))
        return np.array([self._compute_marginal(row, last) for row in range(count)])

    def interval(self, item: Any, level: float | None = None) -> tuple[int, int]:
        """Return the central rank interval that covers `item` with probability `level` or more."""
        samples = SampledRanks(self._distribution.ranks, self._distribution.marginals)
        samples = samples.select_items(np.array([self._get_row(item)]))
        low, high = samples.compute_intervals(self._resolve_level(level))
        return int(low[0]), int(high[0])

    def probability_above(self, item: Any, other: Any) -> float:
        """Return the probability that `item` truly ranks above `other`."""
        return self._compute_p_above(self._get_row(item), self._get_row(other))

    def tiers(self, level: float | None = None) -> list[list[Any]]:
        """Split the ranking before each item that is below its tier's first item at `level`."""
        threshold, starts = (1 + self._resolve_level(level)) / 2, [0]
        for row in range(1, len(self._items)):
            if self._compute_p_above(starts[-1], row) >= threshold:
                starts.append(row)
        items = self.items
        return [items[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]

    @cached_property
    def log_size(self) -> float:
        """The entropy in nats: the set is as wide as exp(log_size) equally likely orders."""
        if self._distribution.entropy is not None:
            return self._distribution.entropy
        # An order is fixed by how many of the items listed earlier each item outranks. Those
        # counts are nearly independent, so their entropies add up to a little over the whole's.
        ranks = np.ascontiguousarray(self._distribution.ranks.T)
        rows = np.unique(np.linspace(0, len(ranks) - 1, _ENTROPY_ROWS).astype(int))
        entropies = [_estimate_entropy((ranks[:row] > ranks[row]).sum(axis=0)) for row in rows]
        return min(float(np.mean(entropies)) * len(ranks), math.lgamma(len(ranks) + 1))

    def sample(self, count: int = 1, seed: int | None = None) -> list[list[Any]]:
        """Return `count` of the set's sampled orders, each best first, selected by `seed`."""
        ranks, items = self._distribution.ranks, self.items
        count = validate_integer("count", count, 0)
        samples = np.random.default_rng(seed).choice(len(ranks), count, count > len(ranks))
        return [[items[row] for row in np.argsort(ranks[sample]).tolist()] for sample in samples]

    def contains(self, order: Iterable[Any], level: float | None = None) -> bool:
        """Return whether `order` is among the fraction `level` nearest to the mean ranks."""
        rows = [self._get_row(item) for item in order]
        if sorted(rows) != list(range(len(self._items))):
            raise InputError(f"order must contain each of the {len(self._items):,} items once.")
        ranks = self._distribution.ranks.argsort(axis=1).argsort(axis=1)
        center, variance = ranks.mean(axis=0), ranks.var(axis=0) + 0.25
        distances = ((np.vstack((np.argsort(rows), ranks)) - center) ** 2 / variance).sum(axis=1)
        limit = np.quantile(distances[1:], self._resolve_level(level), method="inverted_cdf")
        return bool(distances[0] <= limit)

    __contains__ = contains

    def __repr__(self) -> str:
        items, tiers = (
            format_count(len(self._items), "item"),
            format_count(len(self.tiers()), "tier"),
        )
        return f"<ApproximationSet: {items} in {tiers}>"

    @cached_property
    def _last_rank(self) -> int:
        """The greatest rank. It exceeds the item count if eliminated items were ranked too."""
        return int(self._distribution.ranks.max()) + 1

    def _compute_marginal(self, row: int, last_rank: int) -> FloatArray:
        if (marginals := self._distribution.marginals) is not None:
            return marginals[row, :last_rank]
        ranks = self._distribution.ranks[:, row]
        return np.bincount(ranks, minlength=last_rank)[:last_rank] / len(ranks)

    def _resolve_level(self, level: float | None) -> float:
        return self.level if level is None else validate_probability("level", level)

    def _get_row(self, item: Any) -> int:
        if (row := self._items.ids_by_label.get(escape_unstorable(str(item)))) is None:
            raise InputError(f"{format_value(item)} is not among the ranked items.")
        return row

    def _compute_p_above(self, row: int, other: int) -> float:
        orders = self._distribution
        if isinstance(orders, GaussianRanks) and row != other:
            scale = math.hypot(orders.se[row], orders.se[other]) * 2**0.5
            return math.erfc((orders.mean[other] - orders.mean[row]) / scale) / 2
        return float(np.mean(orders.ranks[:, row] < orders.ranks[:, other]))


def _estimate_entropy(values: AnyArray) -> float:
    """Estimate the entropy of integer `values`, in bins that are wider for a small sample."""
    width = 1 + int(values.std() * 8 / len(values) ** 0.5)
    counts = np.unique(values // width, return_counts=True)[1]
    frequencies = counts / len(values)
    bias = (len(counts) - 1) / len(values) / 2  # the Miller-Madow correction
    return float(-frequencies @ np.log(frequencies) + bias + math.log(width))
