"""Initial scores and features as named arrays, and the blocks in which a session logs them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from duelrank.core.comparisons import Comparisons
from duelrank.core.items import Items
from duelrank.core.prior import PriorKnowledge
from duelrank.core.utils.arrays import AnyArray

INITIAL_SCORES, FEATURES = "initial_scores", "features"
# The stored formats, which are also those of `PriorKnowledge`.
DTYPES: dict[str, np.dtype[Any]] = {INITIAL_SCORES: np.dtype("<f8"), FEATURES: np.dtype("<f4")}

_MAX_UNCHANGED_ROWS = 16  # between the changed rows of one block

# By name, an (item_count, width) array. The width is 0 where no value is known.
type Arrays = Mapping[str, AnyArray]


@attrs.frozen(eq=False)
class ArrayBlock:
    """The rows of the array `name` from `first_item_id` on, which apply from `leg` on.

    A block of another width than the earlier ones makes all other rows unknown.
    """

    leg: int
    name: str
    first_item_id: int
    values: AnyArray


@attrs.frozen(eq=False)
class ScoreSource:
    """The name of the `session` that gave initial scores, and the `log` that they summarize."""

    session: str
    log: Comparisons


@attrs.frozen(eq=False)
class PriorUpdate:
    """The arrays that a caller gave. One that is absent keeps its earlier value.

    Attributes:
        items: The item of each row.
        arrays: The new values.
        source: The stored session that the initial scores come from, if any.
    """

    items: Items
    arrays: Arrays
    source: ScoreSource | None = None

    def merge(self, other: PriorUpdate) -> PriorUpdate:
        """Return these arrays, replaced by those of `other`, which has the same items."""
        arrays = {**self.arrays, **other.arrays}
        source = other.source if INITIAL_SCORES in other.arrays else self.source
        return PriorUpdate(self.items, arrays, source)

    def apply(self, items: Items, prior: PriorKnowledge | None) -> PriorKnowledge | None:
        """Return `prior`, which describes `items`, with these arrays. Items match by label."""
        arrays = to_arrays(prior)
        for name, values in self.arrays.items():
            if items is self.items or items.labels == self.items.labels:
                arrays[name] = values
                continue
            rows = np.array([self.items.ids_by_label.get(label, -1) for label in items.labels])
            old, arrays[name] = arrays.get(name), values[rows]
            is_same_width = old is not None and old.shape[1] == values.shape[1]
            arrays[name][rows < 0] = old[rows < 0] if old is not None and is_same_width else np.nan
        return _to_prior(arrays)


NO_PRIOR_UPDATE = PriorUpdate(Items([]), {})


def to_arrays(prior: PriorKnowledge | None) -> dict[str, AnyArray]:
    """Return the arrays that `prior` has."""
    arrays = {name: getattr(prior, name, None) for name in DTYPES}
    return {
        name: array.reshape(len(array), -1) for name, array in arrays.items() if array is not None
    }


def _to_prior(arrays: Arrays) -> PriorKnowledge | None:
    known = {name: array for name, array in arrays.items() if array.size}
    scores = known[INITIAL_SCORES][:, 0] if INITIAL_SCORES in known else None
    return PriorKnowledge(scores, known.get(FEATURES)) if known else None


def assemble_prior(blocks: Iterable[ArrayBlock], item_count: int) -> PriorKnowledge | None:
    """Return the prior of `item_count` items that results from applying `blocks` in order."""
    current: dict[str, list[ArrayBlock]] = {}
    for block in blocks:
        earlier = current.setdefault(block.name, [])
        if len(block.values) == item_count or (
            earlier and earlier[-1].values.shape[1] != block.values.shape[1]
        ):
            earlier.clear()
        earlier.append(block)
    return _to_prior({name: _merge_blocks(parts, item_count) for name, parts in current.items()})


def _merge_blocks(blocks: list[ArrayBlock], item_count: int) -> AnyArray:
    first = blocks[0].values
    if len(blocks) == 1 and len(first) == item_count:
        return first
    merged = np.full((item_count, first.shape[1]), np.nan, first.dtype)
    for block in blocks:
        merged[block.first_item_id : block.first_item_id + len(block.values)] = block.values
    return merged


def find_changed_blocks(
    old: PriorKnowledge | None, new: PriorKnowledge | None, leg: int
) -> Iterator[ArrayBlock]:
    """Yield the blocks of `leg` that turn `old` into `new`. Both describe the same items."""
    old_arrays, new_arrays = to_arrays(old), to_arrays(new)
    for name, dtype in DTYPES.items():
        before, after = old_arrays.get(name), new_arrays.get(name)
        if after is None:
            if before is not None:
                yield ArrayBlock(leg, name, 0, np.empty((0, 0), dtype))
        elif before is None or before.shape != after.shape:
            yield ArrayBlock(leg, name, 0, after)
        elif not np.may_share_memory(before, after):
            is_changed = (before != after) & ~(np.isnan(before) & np.isnan(after))
            rows = np.flatnonzero(is_changed.any(axis=1))
            for run in np.split(rows, np.flatnonzero(np.diff(rows) > _MAX_UNCHANGED_ROWS) + 1):
                if len(run):
                    # A view of a few rows would keep the whole array in memory.
                    values = after[run[0] : run[-1] + 1]
                    yield ArrayBlock(
                        leg,
                        name,
                        int(run[0]),
                        after if len(values) == len(after) else values.copy(),
                    )
