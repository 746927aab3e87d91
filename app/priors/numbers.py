"""Conversion of Python values and columns of text to matrices of numbers."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
lazy import polars as pl

from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import AnyArray, to_object_array
from duelrank.core.utils.frames import is_missing
from duelrank.core.utils.text import format_value
lazy from duelrank.storage.files.formats.column import BOOLEANS, MISSING_VALUES
lazy from duelrank.storage.files.formats.table import Table

# Returns the description of a row index, such as "the item 'a'", for messages.
type RowFormatter = Callable[[int], str]

_NUMERIC_KINDS = "biuf"
_THOUSANDS_POINT = r"^[1-9]\d{0,2}\.\d{3}$"
_DECIMAL_COMMA = r"^-?[\d.]+,(\d{1,2}|\d{4,})$"
_SAMPLE_ROWS = 100


def convert_values(
    values: Any, dtype: np.dtype[Any], subject: str, format_row: RowFormatter
) -> AnyArray:
    """Return a new matrix with a row for each of `values`, and NaN for missing values.

    Args:
        values: An array, a Series or a list, of numbers or of vectors of one length.
        dtype: The type of the matrix.
        subject: What `values` are, for messages.
        format_row: Describes a row, for messages.
    """
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    try:
        array = np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)
    except ValueError:  # the rows differ in length
        array = to_object_array(values)
    if array.ndim not in (1, 2):
        raise InputError(
            f"{subject} must have a number or a vector for each item, got "
            f"{f'the shape {array.shape}' if array.ndim else format_value(values)}."
        )
    if array.dtype.kind not in _NUMERIC_KINDS:
        array = _convert_rows(values if isinstance(values, list) else array, subject, format_row)
    array = array[:, None] if array.ndim == 1 else array
    with np.errstate(over="ignore"):
        matrix = np.array(array, dtype, order="C")
    if (is_infinite := np.isinf(matrix)).any():
        row, column = np.unravel_index(is_infinite.argmax(), matrix.shape)
        location = f" in column {column}" if matrix.shape[1] > 1 else ""
        raise InputError(
            f"{subject} has {array[row, column]:g} for {format_row(int(row))}{location}. Values "
            f"must be finite and within {np.finfo(dtype).max:.1e}, or missing if unknown."
        )
    return matrix


def _convert_rows(rows: Any, subject: str, format_row: RowFormatter) -> AnyArray:
    vectors: dict[int, AnyArray] = {}
    width = None
    for index, row in enumerate(rows):
        if is_missing(row):
            continue
        is_vector = isinstance(row, list | tuple) or np.ndim(row) > 0
        if isinstance(row, np.ndarray) and row.ndim == 1 and row.dtype.kind in _NUMERIC_KINDS:
            vectors[index] = row
        else:
            cells = row if is_vector else [row]
            vectors[index] = np.array(
                [_convert_cell(cell, subject, format_row, index) for cell in cells]
            )
        width = len(vectors[index]) if width is None else width
        if len(vectors[index]) != width:
            raise InputError(
                f"{subject} has a vector of length {len(vectors[index]):,} for "
                f"{format_row(index)}, and of length {width:,} before it."
            )
    matrix = np.full((len(rows), 1 if width is None else width), np.nan)
    for index, vector in vectors.items():
        matrix[index] = vector
    return matrix


def _convert_cell(cell: Any, subject: str, format_row: RowFormatter, row: int) -> float:
    if is_missing(cell):
        return np.nan
    if not isinstance(cell, np.complexfloating | np.datetime64 | np.timedelta64):
        with suppress(TypeError, ValueError, OverflowError):
            return float(cell)
    text = format_value(str(cell) if isinstance(cell, np.generic) else cell)
    raise InputError(f"{subject} has {text} for {format_row(row)}, which is not a number.")


def parse_column(table: Table, name: str) -> Any:
    """Return the numbers, booleans or JSON lists in the column `name` of `table`."""
    texts = table.frame[name]
    if texts.str.contains(_THOUSANDS_POINT).any() and _has_decimal_commas(table):
        return table.get_column(name).parse_numbers(are_counts=True)  # rejects an ambiguous 1.200
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() == texts.null_count():  # the common case, and many times faster
        return numbers.to_numpy()
    column = table.get_column(name)
    is_empty = column.is_in(MISSING_VALUES)
    if column.is_in((*BOOLEANS, *MISSING_VALUES)).all():
        return np.where(is_empty, np.nan, column.parse_booleans())
    if not column.values.str.starts_with("[").any():
        return column.parse_numbers()
    return [
        None if is_empty[row] else _parse_vector(text) for row, text in enumerate(column.to_texts())
    ]


def _has_decimal_commas(table: Table) -> bool:
    sample = table.frame.head(_SAMPLE_ROWS)
    return any(sample.select(pl.all().str.contains(_DECIMAL_COMMA).any()).row(0))


def _parse_vector(text: str) -> Any:
    """Return `text` unchanged if it is not a vector, so that `convert_values` reports it."""
    try:
        return np.array(json.loads(text), np.float64)
    except ValueError, TypeError, OverflowError, RecursionError:
        return text
