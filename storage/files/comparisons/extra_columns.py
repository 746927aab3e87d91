"""Supplies `Comparisons.extra_columns`, such as covariates, from a table or from a log's extras."""

import json
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
import polars as pl

from duelrank.core.comparisons import NUMBER_PREFIX, SIDE_SIGN, TEXT_PREFIX, Comparisons
from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import AnyArray, BoolArray, IntArray
from duelrank.storage.files.comparisons.details import SWAPPED_SIDES, get_text_column
from duelrank.storage.files.formats.records import build_frame, cast_to_text
from duelrank.storage.files.formats.table import Table, convert_frame


def strip_type_prefix(name: str) -> str:
    """Return the column that the extra column `name` refers to."""
    return name.removeprefix(TEXT_PREFIX).removeprefix(NUMBER_PREFIX)


def read_extra_columns(
    table: Table, column_by_name: Mapping[str, str], rows: IntArray, is_swapped: BoolArray | None
) -> dict[str, AnyArray]:
    """Return the extra columns, and `SIDE_SIGN`.

    Args:
        table: The source.
        column_by_name: The column of `table` for each extra column.
        rows: The row of `table` for each answer.
        is_swapped: For each row of `table`, whether its answer has the items in the opposite order.
    """
    columns = {}
    for name, column_name in column_by_name.items():
        column, is_text = get_text_column(table, column_name), name.startswith(TEXT_PREFIX)
        try:
            columns[name] = (column.to_texts() if is_text else column.parse_numbers())[rows]
        except InputError:
            if name.startswith(NUMBER_PREFIX):
                raise
            columns[name] = column.to_texts()[rows]
    signs = np.ones(len(rows)) if is_swapped is None else np.where(is_swapped[rows], -1.0, 1.0)
    return columns and {**columns, SIDE_SIGN: signs}


def add_extra_columns(log: Comparisons, names: Sequence[str], source_name: str) -> Comparisons:
    """Return `log` with the extra columns `names`, from its answers' details and extras.

    An import keeps the columns that have no role in the extras, so a session has them too.
    """
    if not (names := [name for name in names if name not in log.extra_columns]):
        return log
    details = dict(log.answers.details)
    extras = details.pop("extras", np.full(len(log), None))
    # The index keeps the row count if no answer has extras.
    records = [{**json.loads(text or "{}"), "": "0"} for text in extras.tolist()]
    columns = {name: cast_to_text(pl.Series(name, details[name].tolist())) for name in details}
    columns |= build_frame(source_name, records).drop("").to_dict()
    table = attrs.evolve(convert_frame(pl.DataFrame(columns)), source_name=source_name)
    column_by_name = {name: table.resolve_name(strip_type_prefix(name)) for name in names}
    is_swapped = log.answers.has_extra(SWAPPED_SIDES)
    added = read_extra_columns(table, column_by_name, np.arange(len(log)), is_swapped)
    return attrs.evolve(log, extra_columns={**added, **log.extra_columns})
