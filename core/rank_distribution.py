"""Distributions over the orders of an estimate's items, which are indexed by their row in it."""

import base64
import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from duelrank.core.answers import RowSelector
from duelrank.core.utils.arrays import AnyArray, FloatArray, IdArray

MAX_SAMPLED_ITEMS = 2000
_MAX_SAMPLED_RANKS = 20_000_000
_CHUNK_CELLS = 20_000
_MAX_SAMPLED_PAIRS = 4000


def compute_ranks(scores: FloatArray) -> IdArray:
    """Return the zero-based ranks within each row of the (samples, items) `scores`."""
    ranks = np.empty(scores.shape, np.int32)
    positions, step = np.arange(scores.shape[1]), 1 + _CHUNK_CELLS // max(1, scores.shape[1])
    for start in range(0, len(scores), step):
        rows = slice(start, start + step)
        np.put_along_axis(ranks[rows], np.argsort(-scores[rows]), positions[None], axis=1)
    return ranks


def compute_expected_accuracy(ranks: IdArray, k: int | None) -> float:
    """Return the expected recall of the top `k`, or with None the fraction of pairs in order.

    `ranks` are zero-based samples, with a column for each item in the order that is evaluated.
    """
    item_count = ranks.shape[1]
    if k is not None and k < item_count:
        return float((ranks[:, :k] < k).mean())
    if item_count * (item_count - 1) <= 2 * _MAX_SAMPLED_PAIRS:
        first, second = np.triu_indices(item_count, 1)
    else:
        pairs = np.sort(np.random.default_rng(0).integers(item_count, size=(_MAX_SAMPLED_PAIRS, 2)))
        first, second = pairs[pairs[:, 0] < pairs[:, 1]].T
    by_item = np.ascontiguousarray(ranks.T)
    return float((by_item[first] < by_item[second]).mean()) if len(first) else 1.0


@attrs.frozen(eq=False)
class SampledRanks:
    """Equally probable samples, as zero-based `ranks` of shape (samples, items).

    A model that knows them exactly also gives the (items, ranks) `marginals` and the `entropy`.
    """

    ranks: IdArray
    marginals: FloatArray | None = None
    entropy: float | None = None

    @property
    def mean_ranks(self) -> FloatArray:
        if self.marginals is None:
            return np.asarray(self.ranks.mean(axis=0), np.float64)
        # Rounded, so that items that are equal by symmetry keep their order on every machine.
        return (self.marginals @ np.arange(self.marginals.shape[1])).round(9)

    def compute_top_probabilities(self, k: int) -> FloatArray:
        """Return each item's probability of being among the best `k`."""
        if self.marginals is None:
            return np.asarray((self.ranks < k).mean(axis=0), np.float64)
        return np.asarray(np.minimum(1, self.marginals[:, :k].sum(axis=1)), np.float64)

    def compute_intervals(self, level: float) -> tuple[AnyArray, AnyArray]:
        """Return the one-based bounds of each item's central interval of probability `level`."""
        tail = (1 - level) / 2
        if self.marginals is not None:
            cdf = self.marginals.cumsum(axis=1) + 1e-9
            return 1 + (cdf < tail).sum(axis=1), 1 + (cdf < 1 - tail).sum(axis=1)
        # A new sample falls outside the j-th from each end with probability 2j / (samples + 1).
        ranks, j = np.sort(self.ranks, axis=0), max(1, int(tail * (len(self.ranks) + 1)))
        return ranks[j - 1] + 1, ranks[-j] + 1

    def select_items(self, rows: RowSelector) -> SampledRanks:
        """Return the distribution of the items at `rows`, which keep their ranks among all."""
        marginals = None if self.marginals is None else self.marginals[rows]
        return SampledRanks(self.ranks[:, rows], marginals, self.entropy)

    def to_json(self) -> dict[str, Any]:
        return {"draws": len(self.ranks), "ranks": _encode_array(self.ranks.T, "<u4")}


@attrs.frozen(eq=False, slots=False)
class GaussianRanks:
    """The ranks of independent Gaussian scores, for too many items to store samples of."""

    mean: FloatArray
    se: FloatArray
    marginals = entropy = None

    @cached_property
    def ranks(self) -> IdArray:
        shape = min(500, max(10, _MAX_SAMPLED_RANKS // len(self.mean))), len(self.mean)
        return compute_ranks(self.mean + self.se * np.random.default_rng(0).standard_normal(shape))

    def select_items(self, rows: RowSelector) -> GaussianRanks:
        """Return the distribution of the items at `rows`."""
        return GaussianRanks(self.mean[rows], self.se[rows])

    def to_json(self) -> dict[str, Any]:
        return {"mean": _encode_array(self.mean, "<f8"), "se": _encode_array(self.se, "<f8")}


RankDistribution = SampledRanks | GaussianRanks


def parse_rank_distribution(stored: Mapping[str, Any]) -> RankDistribution:
    """Return the distribution whose `to_json` gave `stored`."""
    if "ranks" in stored:
        ranks = _decode_array(stored["ranks"], "<u4").reshape(-1, stored["draws"])
        return SampledRanks(ranks.T.astype(np.int32))
    return GaussianRanks(_decode_array(stored["mean"], "<f8"), _decode_array(stored["se"], "<f8"))


def _encode_array(values: AnyArray, dtype: str) -> str:
    return base64.b64encode(zlib.compress(values.astype(dtype).tobytes(), 1)).decode()


def _decode_array(text: str, dtype: str) -> AnyArray:
    try:
        return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)
    except zlib.error as error:
        raise ValueError("not a compressed array") from error
