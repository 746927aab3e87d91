"""How far two uncertain rankings of the same items agree.

Samples of a ranking are (samples, items) arrays of ranks.
"""

import math

import numpy as np

from duelrank.core.rank_distribution import compute_ranks
from duelrank.core.utils.arrays import AnyArray, BoolArray, IdArray

_MAX_PAIRS = 20_000


def compute_kendall_tau(ranks: AnyArray) -> float:
    """Return Kendall's tau-b between `ranks` and their indices, or NaN if all are equal.

    This does not call SciPy, whose `stats` takes longer to import than most commands take to run.
    """
    n, tie_sizes = len(ranks), np.unique(ranks, return_counts=True)[1]
    pair_count = n * (n - 1) // 2
    untied_count = pair_count - int(tie_sizes @ (tie_sizes - 1)) // 2
    values, positions, discordant_count = np.argsort(ranks, kind="stable"), np.arange(n), 0
    for level in range((n - 1).bit_length()):
        # Merge neighbouring blocks. Each move of a value from a second block passes a greater one.
        order = np.argsort((positions >> level + 1) * n + values, kind="stable")
        discordant_count += int((order - positions)[order >> level & 1 == 1].sum())
        values = values[order]
    if not untied_count:
        return math.nan
    return (untied_count - 2 * discordant_count) / math.sqrt(pair_count * untied_count)


def estimate_tau_interval(
    first: IdArray, second: IdArray, level: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Return bounds at `level` on Kendall's tau between the true orders of `first` and `second`.

    Independent samples understate any correlation: even for one true order they disagree on the
    pairs that are close. So their quantile gives only the bound toward zero. The other bound allows
    every uncertain pair to go its way. `rng` samples the pairs if there are many.
    """
    item_count, tail = first.shape[1], (1 - level) / 2
    if item_count * (item_count - 1) // 2 <= _MAX_PAIRS:
        left, right = np.triu_indices(item_count, 1)
    else:
        left = rng.integers(item_count, size=_MAX_PAIRS)
        right = (left + rng.integers(1, item_count, _MAX_PAIRS)) % item_count
    above = [np.array([row[left] < row[right] for row in ranks]) for ranks in (first, second)]
    sample_count = min(len(first), len(second))
    taus = 2 * (above[0][:sample_count] == above[1][:sample_count]).mean(axis=1) - 1
    low, high = np.quantile(taus, [tail, 1 - tail])
    probabilities = np.array([is_above.mean(axis=0) for is_above in above])
    # 1 for a pair that is surely in the same order in both, and -1 for one that is surely not.
    signs = (np.sign(probabilities - 0.5) * (np.abs(probabilities - 0.5) >= level / 2)).prod(axis=0)
    return (
        float(low if low > 0 else min(low, 2 * np.mean(signs > 0) - 1)),
        float(high if high < 0 else max(high, 1 - 2 * np.mean(signs < 0))),
    )


def find_changed_ranks(first: IdArray, second: IdArray, false_discovery_rate: float) -> BoolArray:
    """Return the items whose rank differs between `first` and `second` by more than its error.

    The Benjamini-Hochberg procedure keeps false findings to `false_discovery_rate` of all.
    """
    first, second = (compute_ranks(-ranks.astype(np.float64)) for ranks in (first, second))
    # Less a half, since ranks are integers.
    distance = np.abs(first.mean(axis=0) - second.mean(axis=0)) - 0.5
    se = np.sqrt(first.var(axis=0) + second.var(axis=0))
    p_values = np.array(list(map(math.erfc, distance / np.maximum(se, 1e-9) / 2**0.5)))
    ascending = np.sort(p_values)
    limits = false_discovery_rate * np.arange(1, len(ascending) + 1) / len(ascending)
    is_changed: BoolArray = p_values <= ascending[ascending <= limits].max(initial=-1)
    return is_changed
