"""Selection of the label column and the value columns of a table."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.items import LABEL_COLUMNS, Items
from duelrank.core.utils.frames import get_pandas_index, list_columns
from duelrank.core.utils.text import format_labels, normalize_name
from duelrank.priors.numbers import parse_column
from duelrank.priors.rows import Rows, convert_index, find_item_ids
lazy from duelrank.storage.files.formats.table import Table

_SCORE_COLUMNS = ("initialscore", "initialscores", "score", "scores")
_ID_COLUMN = re.compile(r"(?i)[\W_]ids?$")


@attrs.frozen(eq=False)
class Column:
    """A column's `name`, and the functions that read it as labels and as numbers."""

    name: str
    read_keys: Callable[[], list[Any]]
    read_values: Callable[[], Any]
    is_text: Callable[[], bool]

    @classmethod
    def from_array(cls, name: Any, values: Any) -> Column:
        """Return the column for `values`, a Series or a NumPy array."""

        def is_text() -> bool:
            return len(values) > 0 and all(isinstance(value, str) for value in values)

        read_keys = values.tolist if isinstance(values, np.ndarray) else values.to_list
        return cls(str(name), read_keys, lambda: values, is_text)

    @classmethod
    def from_table(cls, name: str, table: Table) -> Column:
        """Return the column `name` of `table`."""

        def read_keys() -> list[Any]:
            table.get_column(name).check_not_empty()
            return list(table.get_column(name).to_texts())

        def is_text() -> bool:
            try:
                values = parse_column(table, name)
            except InputError:
                return not table.frame[name].cast(float, strict=False).is_not_null().any()
            return any(isinstance(value, str) for value in values[:1])

        return cls(name, read_keys, lambda: parse_column(table, name), is_text)

    @property
    def has_label_name(self) -> bool:
        name = normalize_name(self.name).removesuffix("s")
        return name in LABEL_COLUMNS or _ID_COLUMN.search(self.name) is not None


def get_columns(table: Any) -> list[Column]:
    """Return the columns of `table`, which is a frame, a `Table` or None."""
    if (columns := list_columns(table)) is not None:
        return [Column.from_array(*column) for column in columns]
    return [] if table is None else [Column.from_table(name, table) for name in table.frame.columns]


def find_columns(columns: Sequence[Column], names: str) -> list[Column] | None:
    """Return the `columns` with `names`, one name or several with commas, or None for a miss."""
    for key in (str, normalize_name):
        if matches := [column for column in columns if key(column.name) == key(names) != ""]:
            return matches
    if "," not in names:
        return None
    groups = [find_columns(columns, name.strip()) for name in names.split(",")]
    return [column for group in groups for column in group or ()] if all(groups) else None


def select_rows(
    subject: str,
    columns: Sequence[Column],
    items: Items,
    is_score: bool,
    names: str | None = None,
    index: Any = None,
) -> Rows:
    """Return the values of a table that is separate from `items`.

    Args:
        subject: The argument and its source, for messages.
        columns: The table's columns.
        items: The items that its rows describe.
        is_score: Whether one column is needed, and not all.
        names: The names of the value columns. By default, those that do not hold labels.
        index: The table's pandas index, if it has one.
    """
    selected = None if names is None else find_columns(columns, names)
    if names is not None and selected is None:
        raise create_unknown_name_error(f"column of {subject}:", names, (c.name for c in columns))
    others = [column for column in columns if column not in (selected or ())]
    label_column = _find_label_column(others if len(columns) > 1 else [], columns, items, index)
    if selected is None:
        selected = [c for c in others if c is not label_column and not c.has_label_name]
        if is_score and len(selected) > 1:
            selected = [_find_score_column(subject, selected, can_name=index is None)]
    keys: Sequence[Any] | None = label_column.read_keys() if label_column else None
    if keys is None and index is not None:
        keys = convert_index(index, items, subject)
    values = [(column.name, column.read_values()) for column in selected]
    if values and not len(values[0][1]):
        raise InputError(f"{subject} has no rows.")
    return Rows(subject, values, keys, label_column.name if label_column else None)


def select_frame_rows(subject: str, frame: Any, items: Items, is_score: bool) -> Rows:
    """Return `select_rows` of a pandas or polars `frame`."""
    return select_rows(subject, get_columns(frame), items, is_score, None, get_pandas_index(frame))


def _find_label_column(
    candidates: Sequence[Column], columns: Sequence[Column], items: Items, index: Any
) -> Column | None:
    """Return the candidate that names the most `items`, or None if the rows have no labels."""
    match_counts = {}
    for column in candidates:
        is_label = column.has_label_name or (column is columns[0] and column.is_text())
        if is_label or (column is columns[0] and index is None and not _has_fractions(column)):
            ids = find_item_ids(items, column.read_keys())
            if is_label or (len(np.unique(ids)) == len(ids) and (ids >= 0).all()):
                match_counts[column] = np.count_nonzero(ids >= 0)
    best = max(match_counts, key=match_counts.__getitem__, default=None)
    # Labels that match nothing are an error, unless the frame's index can take their place.
    has_index = index is not None and (
        items.index is not None or index.tolist() != list(range(len(index)))
    )
    return None if best is None or (has_index and not match_counts[best]) else best


def _has_fractions(column: Column) -> bool:
    values = np.asarray(column.read_values(), object)
    return values.ndim > 1 or not all(
        isinstance(value, int) or (isinstance(value, float) and value.is_integer())
        for value in values
    )


def _find_score_column(subject: str, columns: Sequence[Column], can_name: bool) -> Column:
    by_name = {normalize_name(column.name): column for column in columns}
    candidates = [by_name[name] for name in _SCORE_COLUMNS if name in by_name][:1]
    candidates = candidates or [column for column in columns if not column.is_text()]
    if len(candidates) != 1:
        hint = "Select one, as in FILE#COLUMN." if can_name else "Select one."
        names = format_labels([column.name for column in columns])
        raise InputError(f"{subject} has the columns {names}, and none is called score. {hint}")
    return candidates[0]
