"""Reading initial scores and features from NumPy files, JSON and tables."""

import io
import json
import re
import zipfile
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from duelrank.core.errors import InputError
from duelrank.core.items import LABEL_COLUMNS, Items
from duelrank.core.utils.text import format_labels, normalize_name
from duelrank.priors.rows import Rows, find_item_ids
from duelrank.priors.tables import Column, get_columns, select_rows
from duelrank.storage.files import source
from duelrank.storage.files.formats.grid import Row
from duelrank.storage.files.formats.table import Table, parse_table

_NUMBER = re.compile(r"\s*(?:[-+\u2212]?(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?|nan)\s*", re.IGNORECASE)


def read_rows(subject: str, path: str, names: str | None, items: Items, is_score: bool) -> Rows:
    """Read the file at `path`. The other arguments are as for `select_rows`."""
    data, suffix = source.read_bytes(path), source.get_suffix(path)
    if suffix in (".npy", ".npz"):
        content = _load_numpy(path, data)
        if not isinstance(content, dict):
            if names is not None:
                raise InputError(f"{path} holds one array, so it has no column {names!r}.")
            return Rows(subject, [(None, content)])
        columns = _select_arrays(subject, content, names, is_score)
    elif data.startswith(source.PARQUET_SIGNATURE):
        try:
            columns = get_columns(pl.read_parquet(data))
        except (pl.exceptions.PolarsError, OSError) as error:
            raise InputError(f"{path} is a damaged Parquet file.") from error
    elif suffix == ".json" and names is None and (rows := _parse_json(subject, path, data, items)):
        return rows
    else:
        table = _clean_table(parse_table(path, data, _is_first_row), len(items))
        columns = get_columns(table)[_has_row_numbers(table, items) :]
    return select_rows(subject, columns, items, is_score, names)


def _load_numpy(path: str, data: bytes) -> Any:
    """Return the array of a .npy file, or the arrays of a .npz file by name."""
    try:
        content = np.load(io.BytesIO(data), allow_pickle=False)
        return content if isinstance(content, np.ndarray) else dict(content)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects, which are not safe to load. Save "
            "arrays of numbers, and labels with dtype=str."
        ) from error


def _select_arrays(
    subject: str, arrays: dict[str, Any], names: str | None, is_score: bool
) -> list[Column]:
    """Return the `arrays` as columns, with those that hold text first."""
    arrays = {
        name: array.astype("T") if array.dtype.kind == "S" else array
        for name, array in arrays.items()
        if isinstance(array, np.ndarray) and array.ndim
    }
    columns = [Column.from_array(*entry) for entry in arrays.items()]
    values = [c.name for c in columns if not c.has_label_name and not c.is_text()]
    if names is None and not is_score and len(values) > 1:
        raise InputError(
            f"{subject} has the arrays {format_labels(values)}. Select some, as in FILE#NAME."
        )
    if len(set(map(len, arrays.values()))) > 1 and names is not None and "," in names:
        raise InputError(f"The arrays of {subject} differ in length.")
    return sorted(columns, key=lambda column: not column.is_text())


def _parse_json(subject: str, path: str, data: bytes, items: Items) -> Rows | None:
    """Return the rows of a list of numbers or vectors, or of an object by label, or else None."""
    with suppress(ValueError, RecursionError):  # `parse_table` reports these
        document = json.loads(source.normalize_utf8(path, data))
        if isinstance(document, dict):
            keys = list(map(source.normalize_text, document))
            are_numbers = not any(isinstance(value, list | dict) for value in document.values())
            if are_numbers or (find_item_ids(items, keys) >= 0).any():
                return Rows(subject, [(None, list(document.values()))], keys)
        elif isinstance(document, list) and document:
            first_row = document[0] if isinstance(document[0], list) else [document[0]]
            if not any(isinstance(cell, str | dict) for cell in first_row):
                return Rows(subject, [(None, document)])
    return None


def _is_first_row(row: Row, next_row: Row) -> bool:
    """Return whether `row` is the header or, in a file with none, the first row of values."""
    if len(row) > 1 and any(normalize_name(cell) in LABEL_COLUMNS for cell in row):
        return True
    return len(row) == len(next_row) and any(map(_NUMBER.fullmatch, next_row))


def _has_row_numbers(table: Table, items: Items) -> bool:
    """Return whether the first column is the unnamed row count of pandas or R, and not labels."""
    if not table.header or next(iter(table.header.values())):
        return False
    cells = table.frame.to_series().to_list()
    is_count = any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))
    return is_count and bool((find_item_ids(items, cells) < 0).any())


def _clean_table(table: Table, item_count: int) -> Table:
    """Restore a first row that holds values, and drop the rows that describe no item."""
    header = list(table.header.values())
    numbers = [cell for cell in header if _NUMBER.fullmatch(cell)]
    # pandas numbers the columns of an array, and a first column of labels has a name or none.
    are_column_numbers = numbers == list(map(str, range(len(numbers)))) and (
        len(numbers) > 1 or len(table) == item_count or header[0] == ""
    )
    is_labelled = any(normalize_name(cell) in LABEL_COLUMNS for cell in header)
    if numbers and len(numbers) >= len(header) - 1 and not (are_column_numbers or is_labelled):
        table = table.restore_first_row()
    if len(table) == item_count or not table.header:  # a blank row is then a missing value
        return table
    first_name = table.frame.columns[0]
    table, _ = table.drop_blank_and_header_rows(first_name)
    return table if len(table) == item_count else table.drop_total_row(first_name)
