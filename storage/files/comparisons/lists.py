"""Reads the lists in a table's rows, from several columns or from the cells of one."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import polars as pl

from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import BoolArray, IntArray
from duelrank.core.utils.text import format_value
from duelrank.storage.files.formats.column import MISSING_VALUES, TextColumn
from duelrank.storage.files.formats.records import build_texts, decode_json
from duelrank.storage.files.formats.table import Table, check_row_count

_SEPARATORS = (">", ";", "|", ",")


@attrs.frozen(eq=False)
class Entries:
    """The entries of one list for each row, in order.

    Attributes:
        rows: The index of each entry's row.
        positions: Each entry's index in its list, or that of its column. Tied entries share one.
        texts: The entries as they were written.
        column: The entries, normalized and encoded.
    """

    rows: IntArray
    positions: IntArray
    texts: pl.Series
    column: TextColumn

    @classmethod
    def from_texts(
        cls, table: Table, rows: IntArray, positions: IntArray, texts: pl.Series
    ) -> Entries:
        """Return the `texts` at `positions` in the `rows` of `table`."""
        column = TextColumn.from_series(
            texts, lambda index: table.format_location(int(rows[index]))
        )
        return cls(rows, positions, texts, column)

    def select(self, table: Table, mask: BoolArray) -> Entries:
        """Return the entries in `mask`, which are from `table`."""
        if mask.all():
            return self
        return Entries.from_texts(
            table, self.rows[mask], self.positions[mask], self.texts.filter(mask)
        )


def has_lists(table: Table, name: str) -> bool:
    """Return whether the column `name` of `table` holds lists, and not single numbers."""
    column = table.get_column(name)
    is_list = column.values.str.contains(r"^[\[(]|[>;|]|,.*,|, |^\d+,[1-9]$")
    return bool(is_list.any())


def read_entries(table: Table, names: Sequence[str]) -> Entries:
    """Return the cells of the columns `names` of `table`, or the list in each cell of one."""
    if len(names) == 1:
        return _split_cells(table, names[0])
    return stack_columns(table, names)


def stack_columns(table: Table, names: Sequence[str]) -> Entries:
    """Return the cells of the columns `names` of `table`, row by row."""
    check_row_count(table.source_name, len(table) * (len(names) - 1))
    rows, positions = np.divmod(np.arange(len(table) * len(names)), len(names))
    texts = pl.concat([table.get_cells(name).alias("") for name in names])
    name = names[0] if len(names) == 1 else f"entry in {names[0]} to {names[-1]}"
    return Entries.from_texts(
        table, rows, positions, texts[positions * len(table) + rows].alias(name)
    )


def _split_cells(table: Table, name: str) -> Entries:
    cells = [(cell or "").strip() for cell in table.get_cells(name)]
    separator = next((s for s in _SEPARATORS if any(s in cell for cell in cells)), _SEPARATORS[0])
    rows, positions, values = list[int](), list[int](), list[Any]()
    for row, cell in enumerate(cells):
        try:
            groups = [] if cell.lower() in MISSING_VALUES else _parse_list(cell, separator)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
            raise InputError(
                f"{table.format_location(row)} has the {name} {format_value(cell)}, which is not "
                'a list such as ["a", "b"] or a>b.'
            ) from error
        for position, group in enumerate(groups):
            tied = group if isinstance(group, list | tuple) else [group]
            rows += [row] * len(tied)
            positions += [position] * len(tied)
            values += tied
    texts = build_texts(values).alias(f"{name} entry")
    return Entries.from_texts(table, np.array(rows, np.int64), np.array(positions, np.int64), texts)


def _parse_list(cell: str, separator: str) -> Sequence[Any]:
    """Return the entries of a list in JSON, in Python's notation, or in text with `separator`."""
    if cell[0] + cell[-1] not in ("[]", "()") or re.fullmatch(r"\[\w+\](\s*[>=]\s*\[\w+\])+", cell):
        if cell.startswith(('["', "['")):
            raise ValueError(cell)
        groups = re.split(f"{re.escape(separator)}+", cell)
        return [group.split("=") for group in groups] if separator == ">" else groups
    try:
        return list(decode_json(cell))
    except json.JSONDecodeError:
        pass
    if not re.search("['\"]", cell):
        return re.split(r"\s*,\s*" if "," in cell else r"\s+", cell[1:-1].strip())
    # NumPy prints no commas, and Python would concatenate adjacent strings.
    with warnings.catch_warnings(action="ignore"):
        value = ast.literal_eval(re.sub(r"""(['"])\s+(['"])""", r"\1, \2", cell))
    return value if isinstance(value, list | tuple) else [value]
