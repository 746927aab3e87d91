"""Converts JSON, JSON Lines, Parquet and data frames to columns of text."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched, chain
from typing import Any

import numpy as np
import polars as pl

from duelrank.core.errors import InputError
from duelrank.core.utils.digests import compute_bytes_digest
from duelrank.core.utils.text import escape_unstorable

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
JSON_GRID_START = re.compile(rb"\s*\[\s*\[")

# A table as text, and each column's typed values, which are None for cells that hold text.
TypedFrame = tuple[pl.DataFrame, list[list[Any]]]

_BATCH_SIZE = 50_000
_DIGEST_LENGTH = 16
_SAMPLE_ROWS = 1000
_NOT_A_TABLE = "is JSON, but not a table. Give a list of objects, or an object on each line."


class _FloatLiteral(float):
    """A float that keeps its source text, since 1.10 and 1.1 may be two labels."""

    def __init__(self, text: str) -> None:
        self.text = text


decode_json = json.JSONDecoder(parse_float=_FloatLiteral).decode


def parse_json(source_name: str, text: str, keep_types: bool) -> TypedFrame:
    """Parse a list of records, bare or under a key, a record on each line, or a list per column.

    Args:
        source_name: The name of the source, for messages.
        text: The JSON or JSON Lines.
        keep_types: Whether to return typed values.
    """
    if not keep_types:
        return build_frame(source_name, _parse_records(source_name, text)), []
    records = list(_parse_records(source_name, text))
    frame = build_frame(source_name, records)
    records = [
        {escape_unstorable(name): value for name, value in record.items()} for record in records
    ]
    return frame, [
        [
            None if cell is None or isinstance(record[column.name], str) else json.loads(cell)
            for record, cell in zip(records, column, strict=True)
        ]
        for column in frame
    ]


def _parse_records(source_name: str, text: str) -> Iterable[Any]:
    try:
        document = decode_json(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return _parse_lines(source_name, text)
        raise InputError(
            f"{source_name}, line {error.lineno:,} is not JSON: {error.msg}."
        ) from error
    except RecursionError as error:
        raise InputError(f"{source_name} {_NOT_A_TABLE}") from error
    rows = _extract_rows(document) if isinstance(document, dict) else document
    if not isinstance(rows, list):
        raise InputError(f"{source_name} {_NOT_A_TABLE}")
    if rows and all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows):
        header = list(map(str, rows[0]))
        has_text = rows is not document or any(isinstance(cell, str) for cell in rows[0])
        if has_text and len(set(header)) == len(header):
            rows = rows[1:]
        else:
            header = list(map(format_column_name, range(len(header))))
        return [dict(zip(header, row, strict=True)) for row in rows]
    return rows


def format_column_name(index: int) -> str:
    """Return the name of the column at `index`, if no header names it."""
    return f"column {index + 1}"


def _parse_lines(source_name: str, text: str) -> Iterator[Any]:
    for number, line in enumerate(io.StringIO(text), start=1):
        try:
            yield decode_json(line.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source_name}, row {number:,} is not a JSON object.") from error


def _extract_rows(document: dict[str, Any]) -> list[Any]:
    """Return the table in `document` as records, or as a header and lists of cells."""
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    if values and all(isinstance(value, dict) for value in values):  # pandas' default orientation
        keys = dict.fromkeys(chain.from_iterable(values))
        return [{name: column.get(key) for name, column in document.items()} for key in keys]
    lists = [value for value in values if isinstance(value, list)]
    tables = [rows for rows in lists if rows and isinstance(rows[0], dict | list)]
    longest = max(tables, key=len, default=[])
    if len(longest) > len(values) - len(lists):  # otherwise it is one record that contains a list
        return longest
    if lists == values and len(set(map(len, lists))) == 1:
        return [list(document), *map(list, zip(*lists, strict=True))]
    return [document]


def build_frame(source_name: str, records: Iterable[Any]) -> pl.DataFrame:
    """Return `records`, the objects in `source_name`, as columns of text."""
    frames: list[pl.DataFrame] = []
    for batch in batched(records, _BATCH_SIZE, strict=False):
        if not all(isinstance(record, dict) for record in batch):
            raise InputError(f"{source_name} {_NOT_A_TABLE}")
        names = dict.fromkeys(chain.from_iterable(batch))
        columns = {
            escape_unstorable(name): build_texts([row.get(name) for row in batch]) for name in names
        }
        frames.append(pl.DataFrame(columns))
    if not frames:
        raise InputError(f"{source_name} is empty.")
    return pl.concat(frames, how="diagonal")


def build_texts(values: list[Any]) -> pl.Series:
    """Return `values` as a column of text. Those that are not strings become JSON."""
    texts = [value if type(value) is str or value is None else _to_json(value) for value in values]
    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeError, TypeError:  # a lone surrogate, which JSON can encode
        return pl.Series([text and escape_unstorable(text) for text in texts], dtype=pl.String)


def _to_json(value: object) -> str:
    return value.text if isinstance(value, _FloatLiteral) else _encode_json(value)


def _to_serializable(value: Any) -> Any:
    """Convert a `value` that JSON has no type for. Binary data, such as an image, is digested."""
    if isinstance(value, bytes):
        return compute_bytes_digest(value)[:_DIGEST_LENGTH]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


_encode_json = json.JSONEncoder(default=_to_serializable, skipkeys=True).encode


@contextmanager
def report_parquet_errors(source_name: str) -> Iterator[None]:
    """Convert the errors of decoding the Parquet file `source_name` to InputError."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{source_name} is a corrupt Parquet file.") from error


def parse_parquet(data: bytes, keep_types: bool) -> TypedFrame:
    """Parse the Parquet file `data`, with typed values if `keep_types`."""
    frame = pl.read_parquet(data)
    typed_values = list(map(_get_typed_values, frame)) if keep_types else []
    return pl.DataFrame(list(map(cast_to_text, frame))), typed_values


def _get_typed_values(column: pl.Series) -> list[Any]:
    """Keep only the types that JSON has, since every oracle accepts those."""
    if column.dtype.is_nested():
        return [text and json.loads(text) for text in cast_to_text(column)]
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column.to_list()
    if column.dtype.is_numeric():
        return column.cast(pl.String).cast(pl.Float64).fill_nan(None).to_list()
    return [None] * len(column)


def cast_to_text(column: pl.Series) -> pl.Series:
    """Return `column` as text. Nested values become JSON."""
    if column.dtype.is_nested():
        if _has_binary(column.dtype):  # polars cannot encode it
            return build_texts(column.to_list()).alias(column.name)
        wrapped = column.to_frame("value").to_struct(column.name).struct.json_encode()
        return wrapped.str.strip_prefix('{"value":').str.strip_suffix("}")
    if column.dtype in (pl.Object, pl.Binary, pl.Duration):
        texts = [None if value is None else str(value) for value in column]
        return pl.Series(column.name, texts, pl.String)
    if column.dtype.is_float():  # one missing value turns a column of integer ids into floats
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def _has_binary(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_has_binary(field.dtype) for field in dtype.fields)
    return _has_binary(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype == pl.Binary


def convert_pandas(frame: Any) -> tuple[list[str], list[pl.Series]]:
    """Return the column names of the pandas `frame`, which may repeat, and its columns as text.

    polars' own conversion would require pyarrow.
    """
    is_square = len(frame) == len(frame.columns) and set(frame.index) == set(frame.columns)
    if any(frame.index.names) or (is_square and len(frame) > 1):  # the index holds items
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for _, column in frame.items():
        if column.dtype.kind == "f":
            columns.append(cast_to_text(pl.Series(column.to_numpy(float, na_value=float("nan")))))
        else:
            is_nested = column.dtype.kind == "O" and any(
                isinstance(value, list | tuple | dict | np.ndarray)
                for value in column.head(_SAMPLE_ROWS)
            )
            values = column if is_nested else column.astype("string")
            columns.append(build_texts(values.to_numpy(object, na_value=None).tolist()))
    return list(map(str, frame.columns)), columns
