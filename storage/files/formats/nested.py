"""Fields inside cells that hold JSON, addressed by paths such as `annotations.result.value`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.utils.text import escape_unstorable, format_value
from duelrank.storage.files.formats.records import build_texts, decode_json
from duelrank.storage.files.formats.table import Table, check_row_count

# A column, and then a key for each level. A list is entered by an index or else gives a row for
# each of its elements.
type FieldPath = tuple[str, ...]

_MAX_DEPTH = 8
_MAX_FIELDS = 2000


def has_objects(table: Table, name: str) -> bool:
    """Return whether the column `name` of `table` holds JSON objects, or lists of them."""
    cells = (cell for cell in table.sample_cells(name) if cell.lstrip().startswith(("{", "[")))
    return any(_has_fields(_parse_cell(cell)) for cell in cells)


def find_fields(table: Table) -> tuple[dict[str, FieldPath], dict[str, FieldPath]]:
    """Return the paths of the innermost fields of `table`, by name, in two variants.

    In the first, no path has an index. In the second, lists that hold up to two objects, such as
    the two sides of a game, are entered by index.
    """
    paths: dict[FieldPath, None] = {}
    max_lengths: dict[FieldPath, int] = {}

    def visit(value: Any, path: FieldPath) -> None:
        if not _has_fields(value) or len(path) > _MAX_DEPTH:
            if value not in (None, [], {}) and len(paths) < _MAX_FIELDS:
                paths[path] = None
        elif isinstance(value, dict):
            for key, field in value.items():
                visit(field, (*path, key))
        else:
            max_lengths[path] = max(max_lengths.get(path, 0), len(value))
            for element in value:
                visit(element, path)

    def add_indices(path: FieldPath) -> list[FieldPath]:
        for end in range(1, len(path)):
            if max_lengths.get(path[:end]) == 2:
                return [(*path[:end], index, *path[end:]) for index in "01"]
        return [path]

    for name in table.names:
        if has_objects(table, name):
            for cell in table.get_cells(name).drop_nulls():
                visit(_parse_cell(cell), (name,))
    plain = [path for path in paths if len(path) > 1]
    indexed = [indexed_path for path in plain for indexed_path in add_indices(path)]
    return {format_path(path): path for path in plain}, {format_path(p): p for p in indexed}


def format_path(path: FieldPath) -> str:
    """Return the column name for the field at `path`."""
    return escape_unstorable(".".join(path))


def extract_fields(table: Table, paths: Mapping[str, FieldPath]) -> Table:
    """Return `table` with a column for each of `paths`, and a row for each element of their lists.

    Raises:
        InputError: If no row has one of the fields, or if they are in unrelated lists.
    """
    if not paths:
        return table
    roots = list(dict.fromkeys(path[0] for path in paths.values()))
    rows, records = [], []
    for row, cells in enumerate(zip(*map(table.get_cells, roots), strict=True)):
        try:
            found = _extract(dict(zip(roots, map(_parse_cell, cells), strict=True)), paths)
        except InputError as error:
            raise InputError(f"{table.format_location(row)} {error}") from None
        rows += [row] * len(found)
        records += found
    check_row_count(table.source_name, len(rows))
    columns = {name: build_texts([record.get(name) for record in records]) for name in paths}
    for name, column in columns.items():
        if len(column) == column.null_count():
            raise InputError(f"{table.source_name} has no field {format_value(name)} in any row.")
    table = table if len(rows) == len(table) else table.select_rows(np.array(rows))
    return table.with_columns(columns)


def _extract(value: Any, paths: Mapping[str, FieldPath]) -> list[dict[str, Any]]:
    """Return at least one record of the fields at `paths` within `value`."""
    record, paths_by_key = {}, dict[str | None, dict[str, FieldPath]]()
    for name, path in paths.items():
        if not path:
            if value is not None and value != []:
                is_single = isinstance(value, list) and len(value) == 1
                record[name] = value[0] if is_single else value
        elif isinstance(value, dict) or path[0].isdecimal():
            paths_by_key.setdefault(path[0], {})[name] = path[1:]
        else:
            paths_by_key.setdefault(None, {})[name] = path
    records = [record]
    for key, inner_paths in paths_by_key.items():
        found = [
            inner_record
            for child in _list_children(value, key)
            for inner_record in _extract(child, inner_paths)
            if inner_record
        ]
        if len(found) > 1 and len(records) > 1:
            first, second = (format_value(next(iter(each[0]))) for each in (records, found))
            raise InputError(
                f"has {first} and {second} in different lists, so their values cannot be matched. "
                "Select one element by its index, as in games.0.score."
            )
        records = [outer | inner for outer in records for inner in found] or records
    return records


def _list_children(value: Any, key: str | None) -> Iterator[Any]:
    """Yield the member `key` of `value` or, if `key` is None, each object in the list `value`."""
    if isinstance(value, dict) and key in value:
        yield value[key]
    elif isinstance(value, list):
        if key is None:
            yield from (element for element in value if isinstance(element, dict))
        elif len(key) < 10:
            yield from value[int(key) : int(key) + 1]


def _has_fields(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(element, dict) for element in value)
    return isinstance(value, dict) and bool(value)


def _parse_cell(cell: str | None) -> Any:
    with suppress(ValueError, RecursionError):
        return decode_json(cell or "null")
    return cell
