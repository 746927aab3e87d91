"""Reads a leaderboard's long table, in which a row is an item, a context and a response."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any

import attrs
import numpy as np
import polars as pl

from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.items import Items
from duelrank.core.responses import LENGTH, Responses, format_response
from duelrank.core.utils.arrays import (
    AnyArray,
    BoolArray,
    FloatArray,
    IdArray,
    to_id_array,
    to_object_array,
)
from duelrank.core.utils.frames import get_pandas_index, is_missing, list_columns
from duelrank.core.utils.text import (
    escape_unstorable,
    format_count,
    format_labels,
    format_value,
    normalize_name,
)
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.storage.files import source
from duelrank.storage.files.formats.column import find_indices
from duelrank.storage.files.formats.table import parse_table

# Responses and pairs of items are held in dense arrays.
_MAX_ITEMS, _MAX_CELLS = 2000, 50_000_000
_MAX_NAMED_RESPONSES = 3


def _to_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names or ()))


@attrs.frozen
class ResponseColumns:
    """The names of the table's columns, as `build_leaderboard` takes them."""

    item: str = "model"
    context: str = "prompt"
    response: str = "response"
    covariates: tuple[str, ...] = attrs.field(default=(), converter=_to_names)
    by: str | None = None


@attrs.frozen
class _Source:
    """A file or a frame. Its functions take the exact name of a column, or a row index."""

    name: str
    column_names: Sequence[Any]
    get_cells: Callable[[Any], list[Any] | pl.Series]
    get_numbers: Callable[[Any], FloatArray]
    get_row_number: Callable[[int], int]
    warnings: Sequence[str] = ()

    def find_column(self, name: str) -> Any:
        """Return the column that the user's `name` refers to, or None."""
        key = normalize_name(str(name))
        matches = [column for column in self.column_names if column == name] or [
            column for column in self.column_names if normalize_name(str(column)) == key
        ]
        if len(matches) > 1:
            raise InputError(f"{self.name} has more than one column named {format_value(name)}.")
        return next(iter(matches), None)

    def resolve_column(self, name: str, option: str) -> Any:
        """As `find_column`, but raise an error that names the `option` that gave `name`."""
        if (column := self.find_column(name)) is None:
            error = create_unknown_name_error("column", name, map(str, self.column_names))
            raise InputError(f"{self.name}: {error} The option {option} names this column.")
        return column

    def get_values(self, column: Any) -> list[Any]:
        cells = self.get_cells(column)
        return cells if isinstance(cells, list) else cells.to_list()

    def find_distinct_values(self, column: Any) -> tuple[list[Any], IdArray]:
        """Return the distinct values of `column` in order, and each row's index there."""
        cells = self.get_cells(column)
        if not isinstance(cells, list) and cells.dtype == pl.String:  # five times as fast
            distinct = cells.fill_null("").unique(maintain_order=True)
            return distinct.to_list(), find_indices(distinct, cells.fill_null(""))
        values = self.get_values(column)
        texts = list(map(_to_text, values))
        value_by_text = dict(zip(texts, values, strict=True))
        index_by_text = dict(zip(value_by_text, count()))
        indices = np.fromiter(map(index_by_text.__getitem__, texts), np.int32, len(texts))
        return list(value_by_text.values()), indices

    def format_location(self, row: int) -> str:
        return f"{self.name}, row {self.get_row_number(row):,}"


def read_responses(table: Any, columns: ResponseColumns) -> tuple[Items, Responses]:
    """Return the items and their responses, both in the order of their first rows.

    Args:
        table: A path, "-" for standard input, a pandas or polars frame, or a list of dicts.
        columns: Which columns to read.
    """
    is_file = isinstance(table, str | os.PathLike)
    rows = _open_file(table, columns) if is_file else _open_frame(table)
    items, item_ids = _encode_column(rows, columns.item, "item")
    contexts, context_ids = _encode_column(rows, columns.context, "context")
    _check_size(rows.name, len(items), len(contexts))
    values = rows.get_values(rows.resolve_column(columns.response, "response"))
    payloads, has_response = to_object_array(values), ~_get_blank_mask(values)

    def format_responses(row_mask: BoolArray) -> str:
        indices = np.flatnonzero(row_mask)
        names = [
            format_response(items.get_label(item_ids[row]), contexts.get_label(context_ids[row]))
            + f" (row {rows.get_row_number(row):,})"
            for row in indices[:_MAX_NAMED_RESPONSES].tolist()
        ]
        suffix = f" and {len(indices) - len(names):,} more" if len(indices) > len(names) else ""
        return ", ".join(names) + suffix

    # Assigning in reverse leaves the first row of each cell.
    first_rows, kept = np.full((len(items), len(contexts)), -1), np.flatnonzero(has_response)[::-1]
    first_rows[item_ids[kept], context_ids[kept]] = kept
    is_present, earlier_rows = first_rows >= 0, first_rows[item_ids, context_ids]
    is_repeated = has_response & (earlier_rows != np.arange(len(values)))
    numbers = _read_covariates(rows, columns.covariates, has_response)
    is_conflict = np.zeros(len(values), bool)
    for row in np.flatnonzero(is_repeated).tolist():
        is_conflict[row] = not all(
            np.array_equal(column[row], column[earlier_rows[row]])
            for column in (payloads, *numbers.values())
        )
    if is_conflict.any():
        raise InputError(
            f"{rows.name} has two different responses of one item to one context: "
            f"{format_responses(is_conflict)}. Keep one, or give them different items or contexts."
        )
    warnings = list(rows.warnings)
    for row_mask, noun, advice in (
        (is_repeated, "duplicate row", ""),
        (~has_response, "empty response", ' To have one judged, write a text such as "(none)".'),
    ):
        if row_count := int(row_mask.sum()):
            message = (
                f"Left out {format_count(row_count, noun)}: {format_responses(row_mask)}.{advice}"
            )
            warnings.append(CodedWarning(WarningCode.ROWS_SKIPPED, message))
    if len(contexts) == 1:
        message = "There is only one prompt, so the intervals say nothing about any other."
        warnings.append(CodedWarning(WarningCode.INPUT_ASSUMPTION, message))
    lengths = _count_characters(values)
    if LENGTH in columns.covariates and LENGTH not in numbers:
        if lengths is None:
            raise InputError(f"{rows.name} has no column {LENGTH!r}, and no text to measure.")
        numbers[LENGTH] = lengths
    return items, Responses(
        contexts,
        is_present,
        None if lengths is None else lengths[first_rows],
        {name: numbers[name][first_rows] for name in sorted(numbers)},
        None if columns.by is None else _read_categories(rows, columns.by, contexts, context_ids),
        payloads[first_rows],
        warnings=tuple(warnings),
    )


def _open_file(path: source.Source, columns: ResponseColumns) -> _Source:
    names = {normalize_name(name) for name in (columns.item, columns.context, columns.response)}

    def is_header(row: Sequence[str], _next_row: Sequence[str]) -> bool:
        return len(names.intersection(map(normalize_name, row))) >= 2

    name = source.get_source_name(path)
    table, warnings = parse_table(name, source.read_bytes(path), is_header, for_items=True), []
    if table.frame.columns:
        table, skipped = table.drop_blank_and_header_rows(table.frame.columns[0])
        warnings += skipped

    def get_cells(column: str) -> list[Any] | pl.Series:
        table.check_unique_name(column)
        # Not normalized, because a judge must see a response as it was written.
        texts = table.frame[column]
        # An item is named by its text, since 1.10 and 1.1 may be two items.
        is_label = normalize_name(column) == normalize_name(columns.item)
        if is_label or not (typed := table.typed_values.get(column)):
            return texts
        cells = zip(texts, map(typed.get, table.row_numbers), strict=True)
        return [text if value is None else value for text, value in cells]

    def get_numbers(column: str) -> FloatArray:
        table.check_unique_name(column)
        return table.get_column(column).parse_numbers()

    def get_row_number(row: int) -> int:
        return int(table.row_numbers[row])

    return _Source(name, table.frame.columns, get_cells, get_numbers, get_row_number, warnings)


def _open_frame(frame: Any) -> _Source:
    if (index := get_pandas_index(frame)) is not None and any(index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if (columns := list_columns(frame)) is not None:
        names, series = [name for name, _ in columns], dict(columns)

        def get_cells(column: Any) -> list[Any] | pl.Series:
            cells = series[column]
            return cells if isinstance(cells, pl.Series) else list(cells.to_list())

    else:
        records = list(frame) if isinstance(frame, Iterable) else [frame]
        if not all(isinstance(record, Mapping) for record in records):
            raise InputError(
                "responses must be a path, a pandas or polars frame, or a list of dicts, got "
                f"{format_value(frame)}."
            )
        if not records:
            raise InputError("responses has no rows.")
        names = list(dict.fromkeys(chain.from_iterable(records)))

        def get_cells(column: Any) -> list[Any] | pl.Series:
            return [record.get(column) for record in records]

    def get_numbers(column: Any) -> FloatArray:
        values = [np.nan if is_missing(value) else value for value in get_cells(column)]
        try:
            return np.fromiter(values, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The column {format_value(column)} must be numeric: {error}"
            ) from error

    return _Source("The table", names, get_cells, get_numbers, lambda row: row + 1)


def _get_blank_mask(values: list[Any]) -> BoolArray:
    return np.array(
        [
            not value or value.isspace() if isinstance(value, str) else is_missing(value)
            for value in values
        ],
        bool,
    )


def _encode_column(rows: _Source, name: str, option: str) -> tuple[Items, IdArray]:
    """Return the distinct values of the column `name`, and each row's id among them.

    Values are the same if their normalized text is. `option` is the one that gave `name`.
    """
    values, indices = rows.find_distinct_values(column := rows.resolve_column(name, option))
    ids_by_label: dict[str, int] = {}
    keys: list[Any] = []
    value_ids, payloads = [], []
    for index, value in enumerate(values):
        if not (label := source.normalize_text(_to_text(value))):
            location = rows.format_location(int((indices == index).argmax()))
            raise InputError(f"{location} has no {column}.")
        if label not in ids_by_label:
            ids_by_label[label] = len(keys)
            keys.append(value if isinstance(value, int | float | tuple) else label)
            payloads.append(value)
        value_ids.append(ids_by_label[label])
    ids = to_id_array(value_ids)[indices]
    if option != "context":
        return Items(keys), ids
    # So that spaces around a prompt do not make it another context in the store.
    hashed = [
        key if isinstance(payload, str) else payload
        for key, payload in zip(keys, payloads, strict=True)
    ]
    return Items(keys, payloads, hashed), ids


def _to_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    # NumPy abbreviates a long array, and pandas reads a Parquet list as one.
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def _check_size(source_name: str, item_count: int, context_count: int) -> None:
    if item_count < 2:
        items = format_count(item_count, "item")
        raise InputError(f"{source_name} has {items}, and a leaderboard needs at least 2.")
    if item_count > _MAX_ITEMS or item_count * context_count > _MAX_CELLS:
        raise InputError(
            f"{source_name} has {item_count:,} items and {context_count:,} contexts. The limits "
            f"are {_MAX_ITEMS:,} items, and {_MAX_CELLS:,} for the product of the two."
        )


def _count_characters(values: list[Any]) -> FloatArray | None:
    """Return the length of each of `values` as text, or None if none is a string."""
    if not any(isinstance(value, str) and value for value in values):
        return None
    return np.fromiter(map(len, map(str, values)), np.float64, len(values))


def _read_covariates(
    rows: _Source, names: Sequence[str], has_response: BoolArray
) -> dict[str, FloatArray]:
    """Return the columns `names`, apart from a length that the table has no column for."""
    numbers = {}
    for name in names:
        if name == LENGTH and rows.find_column(name) is None:
            continue
        numbers[name] = rows.get_numbers(rows.resolve_column(name, "covariates"))
        if (is_invalid := has_response & ~np.isfinite(numbers[name])).any():
            location = rows.format_location(int(is_invalid.argmax()))
            raise InputError(f"{location} has no finite number for the covariate {name!r}.")
    return numbers


def _read_categories(rows: _Source, name: str, contexts: Items, context_ids: IdArray) -> AnyArray:
    """Return the value of the column `name` for each of `contexts`, given the rows' ids."""
    categories, category_ids = _encode_column(rows, name, "by")
    by_context = np.zeros(len(contexts), np.int32)
    by_context[context_ids] = category_ids
    if len(mixed := np.unique(context_ids[by_context[context_ids] != category_ids])):
        labels = format_labels(list(map(contexts.get_label, mixed.tolist())))
        raise InputError(
            f"by={name!r} must have one value for each context, but {rows.name} has several for "
            f"{labels}."
        )
    return to_object_array([escape_unstorable(str(key)) for key in categories.keys])[by_context]
