"""From uncertain scores to rank intervals, top-k probabilities and warnings about the graph.

Columns are dicts of arrays of shape (items,), indexed by item id until `sort_columns` orders them.
"""

from statistics import NormalDist

import numpy as np
lazy from scipy.special import ndtr

from duelrank.algorithms.inference.graph import find_components, has_disconnected_components
from duelrank.core.answers import Answers
from duelrank.core.items import Items
from duelrank.core.rank_distribution import (
    MAX_SAMPLED_ITEMS,
    GaussianRanks,
    RankDistribution,
    SampledRanks,
    compute_ranks,
)
from duelrank.core.utils.arrays import AnyArray, FloatArray, IdArray, IntArray
from duelrank.core.utils.text import format_count, format_labels
from duelrank.core.warnings import CodedWarning, WarningCode

type Columns = dict[str, AnyArray]

_SAMPLE_COUNT = 1000
_POOLED_SAMPLE_SIZE = 200_000
_MAX_LISTED_GROUPS = 5

TIERS_WARNING = CodedWarning(
    WarningCode.TIERS,
    "The items seem to form tiers, and the votes show little order within a tier. "
    "The confidence and the rank intervals allow for that.",
)


def sample_ranks(mean: FloatArray, scale: FloatArray, rng: np.random.Generator) -> RankDistribution:
    """Return the distribution of the ranks of Gaussian scores with `mean`, of shape (items,).

    `scale` holds standard errors, of shape (items,), or is a covariance factor F of shape (items,
    m), with covariance F F'. Above `MAX_SAMPLED_ITEMS` items, the columns of F must be samples of
    the errors, divided by sqrt(m). `rng` draws the samples.
    """
    if len(mean) <= MAX_SAMPLED_ITEMS:
        noise = rng.standard_normal((_SAMPLE_COUNT, scale.shape[-1]))
        errors = noise * scale if scale.ndim == 1 else noise @ scale.T
        return SampledRanks(compute_ranks(mean + errors))
    if scale.ndim == 1:
        return GaussianRanks(mean, scale)
    return SampledRanks(compute_ranks(mean + scale.shape[1] ** 0.5 * scale.T))


def compute_rank_columns(
    distribution: RankDistribution, k: int | None, level: float, rng: np.random.Generator
) -> Columns:
    """Return `rank_low` and `rank_high` at `level` and, given `k`, `p_top`.

    The columns summarize the ranks in `distribution`. `rng` supplies any random draws.
    """
    if isinstance(distribution, GaussianRanks):
        return _compute_gaussian_columns(distribution.mean, distribution.se, k, level, rng)
    low, high = distribution.compute_intervals(level)
    columns: Columns = {"rank_low": low, "rank_high": high}
    return columns if k is None else {**columns, "p_top": distribution.compute_top_probabilities(k)}


def _compute_gaussian_columns(
    mean: FloatArray, se: FloatArray, k: int | None, level: float, rng: np.random.Generator
) -> Columns:
    """With many items, the count above a given score hardly varies, so a few samples suffice."""
    n = len(mean)
    sample_count = max(1, _POOLED_SAMPLE_SIZE // n)
    pooled = np.sort((mean + se * rng.standard_normal((sample_count, n))).ravel())

    def count_above(score: FloatArray) -> FloatArray:
        order, counts = np.argsort(score), np.empty(n)  # sorted queries avoid cache misses
        counts[order] = len(pooled) - np.searchsorted(pooled, score[order])
        return counts / sample_count

    radius = NormalDist().inv_cdf((1 + level) / 2) * se
    columns: Columns = {
        "rank_low": np.maximum(count_above(mean + radius), 1).astype(np.int32),
        "rank_high": np.minimum(np.ceil(count_above(mean - radius)) + 1, n).astype(np.int32),
    }
    if k is not None:
        columns["p_top"] = np.ones(n) if k == n else ndtr((mean - pooled[-k * sample_count]) / se)
    return columns


def create_uniform_columns(item_count: int, k: int | None) -> Columns:
    """Return the columns of `item_count` items whose order is unknown, with `p_top` given `k`."""
    columns = {"rank_low": np.full(item_count, 1), "rank_high": np.full(item_count, item_count)}
    return columns if k is None else {**columns, "p_top": np.full(item_count, k / item_count)}


def sort_columns(columns: Columns, order: IdArray) -> Columns:
    """Return `columns` in `order`, with each interval extended to contain the item's own rank."""
    ordered = {name: column[order] for name, column in columns.items()}
    rank = np.arange(1, len(order) + 1)
    ordered["rank_low"] = np.minimum(ordered["rank_low"], rank)
    ordered["rank_high"] = np.maximum(ordered["rank_high"], rank)
    return ordered


def merge_tied_ranks(columns: Columns, groups: IntArray, k: int | None) -> list[str]:
    """Give the ranks with equal `groups` the same values in `columns`, and return a warning."""
    sizes = np.bincount(groups)
    ends = np.cumsum(sizes)
    starts = ends - sizes
    columns["rank_low"] = np.minimum(columns["rank_low"], starts[groups] + 1)
    columns["rank_high"] = np.maximum(columns["rank_high"], ends[groups])
    for name in columns.keys() & {"score", "p_top"}:
        columns[name] = (np.bincount(groups, columns[name]) / sizes)[groups]
    # Ties below the top k do not concern the result.
    if not len(tied := np.flatnonzero((sizes > 1) & (starts < (k or len(groups))))):
        return []
    spans = [f"{starts[group] + 1:,}-{ends[group]:,}" for group in tied[:_MAX_LISTED_GROUPS]]
    if len(tied) > len(spans):
        spans.append(format_count(len(tied) - len(spans), "other range"))
    message = f"The judge ties the items at ranks {', '.join(spans)}."
    if k is not None and ends[last := tied[-1]] > k:
        slots = f"rank {k:,}" if starts[last] + 1 == k else f"ranks {starts[last] + 1:,}-{k:,}"
        message += f" Any of {sizes[last]:,} tied items is equally right for {slots}."
    return [CodedWarning(WarningCode.TIED_RANKS, message)]


def enforce_monotonic_scores(scores: FloatArray) -> FloatArray:
    """Return the non-increasing sequence that is nearest to `scores`."""
    if (np.diff(scores) <= 0).all():
        return scores
    # Pools adjacent violators. Importing SciPy's version takes longer than a small run.
    means: list[float] = []
    sizes: list[int] = []
    for mean in scores.tolist():
        size = 1
        while means and means[-1] < mean:
            previous_size = sizes.pop()
            size += previous_size
            mean += (means.pop() - mean) * previous_size / size
        means.append(mean)
        sizes.append(size)
    return np.repeat(means, sizes)


def add_component_offsets(
    distribution: RankDistribution, components: IntArray, rng: np.random.Generator
) -> RankDistribution:
    """Add a random offset to each of the connected `components`, in each sample of `distribution`.

    Only the prior orders one component against another. `rng` draws the offsets.
    """
    if not has_disconnected_components(components) or isinstance(distribution, GaussianRanks):
        return distribution
    offsets = rng.standard_normal((len(distribution.ranks), components.max() + 1))
    offsets[:, np.bincount(components) == 1] = 0
    scores = offsets[:, components] - distribution.ranks / len(components)
    return SampledRanks(compute_ranks(scores))


def check_graph(
    votes: Answers, items: Items, columns: Columns | None = None, components: IntArray | None = None
) -> list[str]:
    """Return warnings about the `items` that `votes` do not order at all.

    The intervals in `columns` are widened in place, since any item of another connected component
    may rank above or below. `components` are computed from the votes unless they are given.
    """
    if components is None:
        components = find_components(votes.left, votes.right, len(items))
    sizes = np.bincount(components)
    warnings = _describe_components(components, sizes, items) if len(sizes) > 1 else []
    if columns is not None and len(sizes) > 1:
        outside_count = len(items) - sizes[components]
        columns["rank_low"] = np.maximum(columns["rank_low"] - outside_count, 1)
        columns["rank_high"] = np.minimum(columns["rank_high"] + outside_count, len(items))
    if len(votes) and not any((ranks > 0).any() for ranks in votes.ranks):
        message = "Every comparison is a tie, so all items are level."
        warnings.append(CodedWarning(WarningCode.ALL_TIES, message))
    return warnings


def _describe_components(components: IntArray, sizes: IntArray, items: Items) -> list[str]:
    def get_labels(mask: AnyArray) -> list[str]:
        return [items.get_label(item) for item in np.flatnonzero(mask).tolist()]

    warnings: list[str] = []
    if isolated := get_labels(sizes[components] == 1):
        message = (
            f"{format_count(len(isolated), 'item')} had no comparison: {format_labels(isolated)}."
        )
        warnings.append(CodedWarning(WarningCode.UNCOMPARED_ITEMS, message))
    if (count := int((sizes > 1).sum())) > 1:
        largest = np.argsort(-sizes, kind="stable")[: min(count, 3)]
        examples = "; ".join(format_labels(get_labels(components == label), 3) for label in largest)
        message = (
            f"The items form {count:,} groups that never met, so the order between groups is "
            f"unknown: {examples}{'; ...' if count > 3 else '.'}"
        )
        warnings.append(CodedWarning(WarningCode.DISCONNECTED_COMPONENTS, message))
    return warnings
