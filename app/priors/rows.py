"""Rows of values, and matching them to items by label, by index or by position."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.utils.arrays import AnyArray, IntArray
from duelrank.core.utils.text import format_count, format_labels, format_value
from duelrank.priors.numbers import convert_values
lazy from duelrank.storage.files.source import normalize_text


@attrs.frozen(eq=False)
class Rows:
    """Unconverted values from one source.

    Attributes:
        subject: The argument and its source, for messages.
        columns: Each column's name, or None, and its numbers or vectors.
        keys: Each row's item, or None if the rows are in the order of the items.
        key_column: The name of the column that `keys` come from, if any.
        allows_other_keys: Whether to ignore the keys that are not items.
    """

    subject: str
    columns: Sequence[tuple[Any, Any]]
    keys: Sequence[Any] | None = None
    key_column: str | None = None
    allows_other_keys: bool = False

    def align(self, items: Items, dtype: np.dtype[Any]) -> AnyArray:
        """Return a matrix of `dtype` with a row for each of `items`, and NaN for absent ones."""

        def format_row(row: int) -> str:
            keys = items.keys if self.keys is None else self.keys
            return f"the item {format_value(keys[row])}" if row < len(keys) else f"row {row + 1:,}"

        if not self.columns:
            raise InputError(f"{self.subject} has no column of values.")
        matrices = []
        for name, values in self.columns:
            column = "" if name is None else f", column {format_value(name)},"
            matrices.append(convert_values(values, dtype, self.subject + column, format_row))
        matrix = matrices[0] if len(matrices) == 1 else np.hstack(matrices)
        if len(matrix) != (expected := len(items if self.keys is None else self.keys)):
            raise InputError(
                f"{self.subject} has {format_count(len(matrix), 'row')} for "
                f"{format_count(expected, 'item' if self.keys is None else 'label')}. Give one "
                "for each, in the same order."
            )
        if self.keys is None:
            return matrix
        ids = self._match_keys(self.keys, items)
        aligned = np.full((len(items), matrix.shape[1]), np.nan, dtype)
        aligned[ids[ids >= 0]] = matrix[ids >= 0] if self.allows_other_keys else matrix
        return aligned

    def _match_keys(self, keys: Sequence[Any], items: Items) -> IntArray:
        ids, labels = find_item_ids(items, keys), Items(keys).labels
        if (ids < 0).any() and (not self.allows_other_keys or (ids < 0).all()):
            unknown = [labels[row] for row in np.flatnonzero(ids < 0).tolist()]
            column = f", column {format_value(self.key_column)}," if self.key_column else ""
            raise InputError(
                f"{self.subject}{column} has labels that are not items: {format_labels(unknown)}. "
                f"The items' labels are {format_labels(items.labels, 2)}."
            )
        if duplicates := [label for label, count in Counter(labels).items() if count > 1]:
            raise InputError(f"{self.subject} has these labels twice: {format_labels(duplicates)}.")
        return ids


def find_item_ids(items: Items, keys: Sequence[Any]) -> IntArray:
    """Return the id of each of `keys` in `items`, or -1.

    The items of a Series have two kinds of key, its values and its index. The one that matches
    more of `keys` applies.
    """
    labels = Items(keys).labels
    candidates = [items]
    if items.index is not None and items.index.is_unique:
        candidates.append(Items(items.index.tolist()))
    matches = (_match_labels(candidate, labels) for candidate in candidates)
    return max(matches, key=lambda ids: np.count_nonzero(ids >= 0))


def _match_labels(items: Items, labels: Sequence[str]) -> IntArray:
    ids = np.array([items.ids_by_label.get(label, -1) for label in labels], np.int64)
    if len(rows := np.flatnonzero(ids < 0).tolist()):
        # Labels from a text file are normalized, and those from Python or Parquet are not.
        unmatched_ids = np.setdiff1d(np.arange(len(items)), ids).tolist()
        by_text = {normalize_text(items.get_label(item_id)): item_id for item_id in unmatched_ids}
        ids[rows] = [by_text.pop(normalize_text(labels[row]), -1) for row in rows]
    return ids


def convert_index(index: Any, items: Items, subject: str) -> Sequence[Any] | None:
    """Return the `Rows.keys` for the pandas `index` of `subject`."""
    if items.index is not None and index.equals(items.index):
        return None
    keys: list[Any] = index.tolist()
    if items.index is not None and index.is_unique and items.index.is_unique:
        ids = items.index.get_indexer(index)
        if (ids >= 0).all():
            return [items.keys[item_id] for item_id in ids.tolist()]
    if len(keys) != len(items) or keys != list(range(len(keys))):
        return keys
    # A default index only numbers the rows, unless those numbers are also the items.
    ids = find_item_ids(items, keys)
    if (ids >= 0).all() and (ids != keys).any():
        raise InputError(
            f"The index of {subject} could hold the items or their positions. Pass "
            ".to_dict() for items, or .to_numpy() for positions."
        )
    return None
