"""Reads a row's optional columns: judge, group, weight, neutral venue, extras and export data."""

import json
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
import polars as pl

from duelrank.core.answers import NEUTRAL_GROUND
from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import AnyArray, BoolArray
from duelrank.core.utils.text import format_value
from duelrank.core.utils.validation import MAX_COST
from duelrank.storage.files.comparisons.options import suggest_disabling
from duelrank.storage.files.export import (
    EXPORT_COLUMNS,
    STUDY_COLUMN,
    unescape_formulas,
    unescape_label,
)
from duelrank.storage.files.formats.column import TextColumn
from duelrank.storage.files.formats.table import Table

ROLES = ("weight", "judge", "group", "neutral", "probability")
# In the extras, beside columns that describe the answer's items in the opposite order.
SWAPPED_SIDES = '"swapped_sides":true'

_MAX_WEIGHT = 1e6
_MIN_BODY_WEIGHT = 40
# Only in an export are these columns known to have the store's meaning.
_EXPORT_MAXIMUMS = {"cost": MAX_COST, "probability": 1, "latency": np.inf, "round": 2**31 - 1}


def is_export_column(table: Table, name: str) -> bool:
    """Return whether `table` is an export, and has the column `name`."""
    return {*EXPORT_COLUMNS, name} <= set(table.names)


def get_text_column(table: Table, name: str) -> TextColumn:
    """Return the column `name` of `table`, without an export's formula escapes."""
    column = table.get_column(name)
    if is_export_column(table, name):
        return attrs.evolve(column, values=unescape_formulas(column.values))
    return column


def get_labels(table: Table, column: TextColumn) -> pl.Series:
    """Return the label for each value of `column`. If `table` is an export, some are escaped."""
    if is_export_column(table, column.name) and column.values.str.starts_with("'").any():
        return pl.Series(list(map(unescape_label, column.values)), dtype=pl.String)
    return column.values


def find_undone_rows(table: Table) -> BoolArray:
    """Return the rows that `table`, if it is an export, marks as undone."""
    if is_export_column(table, "undone"):
        return table.get_column("undone").parse_booleans()
    return np.zeros(len(table), bool)


def is_study_export(table: Table) -> bool:
    """Return whether `table` is the export of a browser study."""
    return is_export_column(table, STUDY_COLUMN)


def check_weights(table: Table, name: str, weights: AnyArray) -> None:
    """Raise InputError if the `weights` in column `name` of `table` look like weight classes."""
    weights = weights[~np.isnan(weights)]
    if len(weights) < 2 or weights.min() <= 1 or is_export_column(table, name):
        return
    distinct = np.unique(weights)
    are_weight_classes = distinct[0] >= _MIN_BODY_WEIGHT and 2 * len(distinct) <= len(weights)
    if len(distinct) == 1 or are_weight_classes:
        amount = f"{distinct[0]:g}" if len(distinct) == 1 else f"at least {distinct[0]:g}"
        raise InputError(
            f"{table.source_name} has a {format_value(name)} of {amount} in every row. Does it "
            f"count votes? If so, give --weight {format_value(name)}. If not, give --weight ''."
        )


def parse_details(
    table: Table,
    columns: Mapping[str, str],
    sided: bool,
    kept_columns: Sequence[str] | None,
    is_swapped: BoolArray | None,
) -> tuple[dict[str, AnyArray], bool]:
    """Return the answers' optional columns, and whether any row is sided.

    Args:
        table: The rows.
        columns: The column for each of the `ROLES` in use.
        sided: Whether the layout is sided.
        kept_columns: The columns whose content the answers hold already. The others go in the
            extras, unless this is None.
        is_swapped: The rows whose answers have the items in the opposite order, if any.
    """
    text_roles = [role for role in ("judge", "group") if role in columns]
    details = {role: get_text_column(table, columns[role]).to_texts() for role in text_roles}
    for role, maximum in (("weight", _MAX_WEIGHT), ("probability", 1)):
        if role in columns:
            with suggest_disabling(role):
                details[role] = table.get_column(columns[role]).parse_numbers(0, maximum)
    for name, maximum in _EXPORT_MAXIMUMS.items():
        if is_export_column(table, name):
            details[name] = table.get_column(name).parse_numbers(0, maximum)
    if is_export_column(table, "note"):
        details["note"] = unescape_formulas(table.get_cells("note")).to_numpy()

    is_neutral = None
    if "neutral" in columns and sided:
        with suggest_disabling("neutral"):
            is_neutral = table.get_column(columns["neutral"]).parse_booleans()
        sided = not is_neutral.all()
    unused_columns = (
        []
        if kept_columns is None
        else _find_unused_columns(table, [*kept_columns, *columns.values()])
    )
    flags = {NEUTRAL_GROUND: is_neutral if sided else None}
    flags[SWAPPED_SIDES] = is_swapped if unused_columns else None
    if (extras := _build_extras(table, unused_columns, flags)) is not None:
        details["extras"] = extras
    return details, sided


def _find_unused_columns(table: Table, used: list[str]) -> list[str]:
    export_names = (*_EXPORT_MAXIMUMS, "note", "undone", "extras")
    used += [name for name in export_names if is_export_column(table, name)]
    return [name for name in table.names if name not in used]


def _build_extras(
    table: Table, names: list[str], flags: Mapping[str, BoolArray | None]
) -> AnyArray | None:
    """Return a JSON object for each row: an export's extras, the columns `names`, and `flags`."""
    objects = []
    if is_export_column(table, "extras"):
        column = table.get_column("extras")
        is_valid = np.array([not text or _is_json_object(text) for text in column.values])
        column.reject_rows(column.expand_mask(~is_valid), "which is not a JSON object.")
        objects.append(table.get_cells("extras").str.strip_chars())
    if names:
        objects.append(
            pl.DataFrame(list(map(table.get_cells, names))).to_struct().struct.json_encode()
        )
    members = [text.str.slice(1).str.strip_suffix("}").replace("", None) for text in objects]
    for entry, row_mask in flags.items():
        if row_mask is not None and row_mask.any():
            members.append(pl.Series([None, entry]).gather(row_mask.astype(np.uint8)))
    if not members:
        return None
    joined = pl.select(pl.concat_str(members, separator=",", ignore_nulls=True)).to_series()
    return ("{" + joined.replace("", None) + "}").to_numpy()


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError, RecursionError:
        return False
