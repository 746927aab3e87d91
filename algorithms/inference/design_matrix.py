"""Votes aggregated by pair and side: the sufficient statistics of Bradley-Terry."""

import itertools
from collections.abc import Collection
from functools import cached_property

import attrs
import numpy as np

from duelrank.algorithms.inference.config import LAPLACE
from duelrank.algorithms.inference.graph import find_components, find_strong_components
from duelrank.algorithms.inference.observations import ADVANTAGE, Covariates, Observations
from duelrank.core.answers import Answers
from duelrank.core.utils.arrays import AnyArray, BoolArray, FloatArray, IntArray


def find_unique_keys(keys: IntArray, key_limit: int) -> tuple[IntArray, IntArray]:
    """Return the sorted unique `keys`, all below `key_limit`, and each key's index among them."""
    if key_limit > 2 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_present = np.zeros(key_limit, bool)
    is_present[keys] = True
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1).take(keys)


def encode_rows(left: AnyArray, right: AnyArray, side: AnyArray, item_count: int) -> IntArray:
    """Return the key of the design's row for each pair, given low's `side`."""
    # In place, to limit the peak memory of a large log.
    keys: IntArray = np.minimum(left, right).astype(np.int64)
    keys *= item_count
    keys += np.maximum(left, right)
    keys *= 3
    keys += side + 1
    return keys


def index_groups(votes: Answers) -> tuple[IntArray, int]:
    """Return the group index of each of `votes`, and the group count.

    A vote with no group is its own group.
    """
    names = votes.get_detail("group").tolist()
    index = dict(zip(filter(None, dict.fromkeys(names)), itertools.count())) | {None: -1, "": -1}
    groups = np.fromiter(map(index.__getitem__, names), np.int64, len(names))
    named_count, ungrouped = len(index) - 2, np.flatnonzero(groups < 0)
    groups[ungrouped] = named_count + np.arange(len(ungrouped))
    return groups, named_count + len(ungrouped)


@attrs.frozen(eq=False)
class DesignMatrix:
    """A sparse design with one row for each pair and side, and the outcomes counted in that row.

    Every array has shape (rows,). A row has +1 at item `low` and -1 at item `high`, where
    low < high, and rows are sorted by those ids. The covariate `side` is 1 where low was shown
    first, -1 where high was, and 0 where neither was. `wins`, `losses` and `ties` are low's, as
    sums of weights. Other covariates differ within a row, so `by_vote` then has each vote as well.
    """

    item_count: int
    low: IntArray
    high: IntArray
    side: FloatArray
    wins: FloatArray
    losses: FloatArray
    ties: FloatArray
    by_vote: Observations | None = None

    @classmethod
    def from_votes(
        cls, votes: Answers, item_count: int, sided: bool, covariates: Covariates | None = None
    ) -> DesignMatrix:
        """Aggregate `votes` on `item_count` items. Unless `sided`, every `side` is 0.

        `covariates` has a value for each vote, for left against right, by coefficient key.
        """
        covariates = covariates or {}
        if "weight" in votes.details:
            is_counted = votes.weights > 0
            votes = votes[is_counted]
            covariates = {key: values[is_counted] for key, values in covariates.items()}
        swapped = votes.left > votes.right
        side = (1 - 2 * swapped.view(np.int8)) * (sided & ~votes.is_neutral_ground)
        keys = encode_rows(votes.left, votes.right, side, item_count)
        outcome = votes.outcome ^ (swapped & (votes.outcome < 2))  # exchanges LEFT and RIGHT
        weights, by_vote = votes.weights if "weight" in votes.details else None, None
        if weights is None and not covariates and item_count**2 > len(keys):
            # No other column must follow the votes, and sorting is four times as fast as argsort.
            keys, outcome = np.divmod(np.sort(3 * keys + outcome), 3)
            is_first = np.diff(keys, prepend=-1) > 0
            row_keys, bins = keys[is_first], np.cumsum(is_first) - 1
        else:
            row_keys, bins = find_unique_keys(keys, 3 * item_count**2)
        if covariates:
            signs = 1.0 - 2 * swapped
            signed = {key: signs * values for key, values in covariates.items()}
            wins, losses, ties = (outcome == np.arange(3)[:, None]) * votes.weights
            signed[ADVANTAGE] = side.astype(np.float64)
            by_vote = Observations(bins.copy(), wins, losses, ties, signed)
        bins += outcome * np.int64(len(row_keys))
        counts = np.bincount(bins, weights, 3 * len(row_keys)).astype(np.float64).reshape(3, -1)
        return cls.from_row_keys(item_count, row_keys, counts, by_vote)

    @classmethod
    def from_row_keys(
        cls,
        item_count: int,
        row_keys: IntArray,
        counts: FloatArray,
        by_vote: Observations | None = None,
    ) -> DesignMatrix:
        """Return the design with sorted `row_keys`, and `counts` of wins, losses and ties."""
        pairs, sides = np.divmod(row_keys, 3)
        (low, high), (wins, losses, ties) = np.divmod(pairs, item_count), counts
        return cls(item_count, low, high, sides - 1.0, wins, losses, ties, by_vote)

    @cached_property
    def observations(self) -> Observations:
        """The terms of the likelihood."""
        by_row = Observations(None, self.wins, self.losses, self.ties, {ADVANTAGE: self.side})
        return self.by_vote or by_row

    @property
    def covariate_keys(self) -> list[str]:
        """The keys of the covariates other than position."""
        return [key for key in self.observations.covariates if key != ADVANTAGE]

    def drop_covariates(self, keys: Collection[str]) -> DesignMatrix:
        """Return a copy without the covariates with `keys`."""
        if self.by_vote is None or not keys:
            return self
        kept = {key: values for key, values in self.by_vote.covariates.items() if key not in keys}
        return attrs.evolve(self, by_vote=attrs.evolve(self.by_vote, covariates=kept))

    @cached_property
    def counts(self) -> FloatArray:
        """The total weight of each row's votes."""
        return self.wins + self.losses + self.ties

    @cached_property
    def components(self) -> IntArray:
        """Each item's connected component."""
        return find_components(self.low, self.high, self.item_count)

    @property
    def anchors(self) -> FloatArray:
        """1 for the first item of each connected component, and 0 for the others."""
        # Components are numbered in order of their first items.
        is_first = np.diff(np.maximum.accumulate(self.components), prepend=-1) > 0
        return is_first.astype(np.float64)

    def sum_by_item(self, low_values: AnyArray, high_values: AnyArray) -> FloatArray:
        """Add each row's `low_values` to item low and its `high_values` to item high."""
        low_sums = np.bincount(self.low, low_values, self.item_count).astype(np.float64)
        return low_sums + np.bincount(self.high, high_values, self.item_count)

    def multiply_transposed(self, values: AnyArray) -> FloatArray:
        """Add each row's entry of `values` to item low, and subtract it from item high."""
        low_sums = np.bincount(self.low, values, self.item_count).astype(np.float64)
        return low_sums - np.bincount(self.high, values, self.item_count)

    def multiply(self, scores: FloatArray) -> FloatArray:
        """Return low's entry of `scores` minus high's, for each row."""
        differences = scores.take(self.low)
        differences -= scores.take(self.high)
        return differences

    def add_pseudo_counts(self) -> DesignMatrix:
        """Return a copy with half a win and half a loss more per item, shared among its rows.

        On a chain this is Haldane's correction, which keeps logits finite and nearly unbiased.
        """
        degree = self.sum_by_item(self.counts, self.counts)
        old, fractions = self.observations, 1 / degree[self.low] + 1 / degree[self.high]
        half = old.counts * old.expand_rows(fractions) / 2
        new = attrs.evolve(old, wins=old.wins + half, losses=old.losses + half)
        wins, losses = new.sum_by_row(new.wins), new.sum_by_row(new.losses)
        return attrs.evolve(self, wins=wins, losses=losses, by_vote=self.by_vote and new)

    def find_strong_components(self, forward: BoolArray, backward: BoolArray) -> IntArray:
        """Label the graph with low -> high in `forward` rows and high -> low in `backward` rows."""
        tails = np.concatenate((self.low[forward], self.high[backward]))
        heads = np.concatenate((self.high[forward], self.low[backward]))
        return find_strong_components(tails, heads, self.item_count)

    @cached_property
    def has_winless_side(self) -> bool:
        """Whether exactly one of the two sides has any wins."""
        won, lost = self.side[self.wins > 0], self.side[self.losses > 0]
        first, second = (won > 0).any() or (lost < 0).any(), (won < 0).any() or (lost > 0).any()
        return bool(first != second)

    def can_estimate_advantage(self) -> bool:
        """Return whether the first side's advantage has a finite, identifiable estimate."""
        return not self.has_winless_side and self.is_advantage_identifiable()

    def is_advantage_identifiable(self) -> bool:
        """Return whether enough votes violate every item order in which the earlier item is first.

        If the sides follow such an order, as with a baseline that is always on the left or pairs
        listed by seed, the advantage is confounded with the scores.
        """
        counts = self.counts * np.abs(self.side)
        if not counts.any():
            return False
        required = max(LAPLACE.min_reversed_votes, LAPLACE.min_reversed_fraction * counts.sum())
        # Both orders of one pair, or one order and neutral ground, are direct evidence.
        same_pair = (self.low[1:] == self.low[:-1]) & (self.high[1:] == self.high[:-1])
        if np.minimum(self.counts[1:], self.counts[:-1]) @ same_pair >= required:
            return True
        degree = np.maximum(self.sum_by_item(counts, counts), 1e-300)
        mean_side = self.multiply_transposed(counts * self.side) / degree
        is_reversed = self.multiply(mean_side) * self.side <= 0
        if self.counts @ is_reversed < required:
            return False
        if np.abs(mean_side).max() < 1 - 1e-9:  # an order's first item would never be second
            return True
        labels = self.find_strong_components(self.side >= 0, self.side <= 0)
        in_cycle = labels[self.low] == labels[self.high]
        return bool(self.counts @ (is_reversed & in_cycle) >= required)

    def is_slow_mixing(self, scores: FloatArray) -> bool:
        """Return whether the variance of `scores` survives repeated averaging over opponents.

        It decays at once under random pairing, and persists along chains and between leagues.
        """
        degree = self.sum_by_item(self.counts, self.counts)
        signal = scores - degree @ scores / degree.sum()
        threshold = LAPLACE.diffusion_tolerance * degree @ signal**2
        for _ in range(LAPLACE.diffusion_steps):
            flow = self.multiply_transposed(self.counts * self.multiply(signal))
            signal = signal - 0.8 * flow / np.maximum(degree, 1e-300)
            if degree @ signal**2 <= threshold:
                return False
        return True
