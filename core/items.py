"""The items to rank. An item's id is its index."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import Any

import numpy as np

from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.utils.arrays import AnyArray, IdArray, to_object_array
from duelrank.core.utils.frames import get_pandas_index, list_columns, replace_missing
from duelrank.core.utils.text import escape_unstorable, format_labels, format_value, normalize_name

MAX_ITEMS = 10_000_000
_MAX_SUGGESTED_LABELS = 10_000
CONTENT_COLUMNS = ("text", "content")  # a judge is shown this column of a table, and no other
LABEL_COLUMNS = ("label", "item", "name", "title", "id", *CONTENT_COLUMNS)


class Items:
    """A sequence of items. Their `labels` are the `keys` as text.

    Args:
        keys: The values by which a result lists the items.
        payloads: The values that an oracle receives. By default `keys`.
        text_payloads: The payloads with each value as the text in its file. By default `payloads`.
            Content hashes use these, so that they do not depend on a reader's type inference.
        index: The pandas index of the frame or Series that they come from, in the same order.
        table: The frame or parsed file that they come from, whose columns can be named as priors.
        stored_hashes: The content hash of each label, if they come from a store without content.
    """

    def __init__(
        self,
        keys: Sequence[Any],
        payloads: Sequence[Any] | None = None,
        text_payloads: Sequence[Any] | None = None,
        *,
        index: Any = None,
        table: Any = None,
        stored_hashes: Mapping[str, str | None] | None = None,
    ) -> None:
        self.stored_hashes = stored_hashes
        self.keys, self.index, self.table = keys, index, table
        self.payloads = keys if payloads is None else payloads
        self.text_payloads = self.payloads if text_payloads is None else text_payloads

    @classmethod
    def from_input(cls, source: Items | Iterable[Any] | Mapping[Any, Any]) -> Items:
        """Return validated items from `source`, an iterable, a frame, or payloads by key."""
        if isinstance(source, Items):
            return source
        if (columns := list_columns(source)) is not None:
            return cls._from_frame(source, columns).validate()
        is_other_table = hasattr(type(source), "columns")
        if isinstance(source, str | bytes) or not isinstance(source, Iterable) or is_other_table:
            raise InputError(
                "items must be a sequence, a mapping, or a pandas or polars frame, got "
                f"{format_value(source)}."
            )
        if isinstance(source, Mapping):
            items = cls(list(source), list(source.values()))
        elif isinstance(source, Set):
            items = cls(sorted(source, key=str))  # set order varies between processes
        else:
            items = cls(source if isinstance(source, range) else list(source))
            items.index = get_pandas_index(source)
        return items.validate()

    @classmethod
    def from_hashes(cls, hashes: Mapping[str, str | None]) -> Items:
        """Return the items of a stored session, given the content `hashes` by label."""
        return cls(list(hashes), stored_hashes=hashes if any(hashes.values()) else None)

    @classmethod
    def _from_frame(cls, frame: Any, columns: list[tuple[Any, Any]]) -> Items:
        """Return an item for each row. Its key is its index value or, in polars, its position."""
        if not columns:
            raise InputError("items is a frame with no columns.")
        index = get_pandas_index(frame)
        if index is not None and not index.is_unique:
            duplicates = list(map(str, index[index.duplicated()].unique()))
            raise InputError(
                f"The index of items must be unique, but it repeats {format_labels(duplicates)}. "
                "Call reset_index() first."
            )
        keys = range(len(columns[0][1])) if index is None else index.tolist()
        content = [
            (name, column)
            for content_name in CONTENT_COLUMNS
            for name, column in columns
            if normalize_name(str(name)) == content_name
        ]
        shown = content[:1] or columns
        cells = {name: replace_missing(column.to_list()) for name, column in shown}
        if len(cells) < len(shown):
            name, _ = Counter(name for name, _ in shown).most_common(1)[0]
            raise InputError(f"items has more than one column named {format_value(name)}.")
        if len(cells) > 1:
            rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
            return cls(keys, rows, index=index, table=frame)
        ((name, values),) = cells.items()
        for key, value in zip(keys, values, strict=True):
            if value is None:
                raise InputError(f"The item {format_value(key)} has no {format_value(name)}.")
        return cls(keys, values, index=index, table=frame)

    def validate(self) -> Items:
        """Return self, or raise `InputError` for no items, too many, or duplicate labels."""
        if not self.keys:
            raise InputError("There are no items to rank.")
        if len(self) > MAX_ITEMS:
            raise InputError(f"There are {len(self):,} items, and the limit is {MAX_ITEMS:,}.")
        if not isinstance(self.keys, range) and len(self.ids_by_label) < len(self):
            duplicates = [label for label, count in Counter(self.labels).items() if count > 1]
            hint = "" if self.index is None else " Pass to_frame() to label a Series by its index."
            raise InputError(
                f"Item labels must be unique, but these occur more than once: "
                f"{format_labels(duplicates)}.{hint}"
            )
        return self

    def __len__(self) -> int:
        return len(self.keys)

    def get_label(self, item_id: int) -> str:
        """Return the key of `item_id` as storable text."""
        return escape_unstorable(str(self.keys[item_id]))

    @cached_property
    def labels(self) -> list[str]:
        if isinstance(self.keys, range):
            return list(map(str, self.keys))
        return [self.get_label(item) for item in range(len(self))]

    @cached_property
    def ids_by_label(self) -> dict[str, int]:
        return {label: item for item, label in enumerate(self.labels)}

    def get_id(self, key: object, kind: str = "item") -> int:
        """Return the id of the item with this `key` or label. An error calls it a `kind`."""
        if (item_id := self.ids_by_label.get(escape_unstorable(str(key)))) is None:
            raise create_unknown_name_error(kind, str(key), self.labels[:_MAX_SUGGESTED_LABELS])
        return item_id

    def get_payloads(self, ids: IdArray) -> AnyArray:
        """Return the payloads of `ids`, as a numeric array if they are numbers or vectors."""
        return self._payload_array[ids]

    @cached_property
    def _payload_array(self) -> AnyArray:
        payloads = self.payloads
        if isinstance(payloads, range):
            return np.arange(payloads.start, payloads.stop, payloads.step)
        are_numbers = all(isinstance(payload, int | float | np.number) for payload in payloads)
        are_vectors = all(
            isinstance(payload, np.ndarray) and payload.shape == payloads[0].shape
            for payload in payloads
        )
        return np.array(payloads) if are_numbers or are_vectors else to_object_array(payloads)

    def select(self, ids: Sequence[int]) -> Items:
        """Return the items with `ids`, renumbered in that order."""
        keys = [self.keys[item] for item in ids]
        index = None if self.index is None else self.index.take(list(ids))
        if self.payloads is self.keys:
            return Items(keys, index=index, stored_hashes=self.stored_hashes)
        payloads = [self.payloads[item] for item in ids]
        return Items(keys, payloads, [self.text_payloads[item] for item in ids], index=index)


class Query(Items):
    """The only context of a run, whose items are judged by their relevance to `payload`."""

    def __init__(self, payload: Any) -> None:
        super().__init__(["query"], [payload])
