"""The entry point for reading comparison logs, which every command shares."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import attrs

from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_count
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.storage.files.comparisons import columns, counts, preflib
from duelrank.storage.files.comparisons.extra_columns import add_extra_columns
from duelrank.storage.files.comparisons.log_builder import build_log
from duelrank.storage.files.comparisons.options import (
    COLUMN_ROLES,
    format_option,
    normalize_options,
)
from duelrank.storage.files.comparisons.orders import parse_orders
from duelrank.storage.files.comparisons.pairs import parse_pairs
from duelrank.storage.files.formats import table as tables
from duelrank.storage.files.source import get_source_name, get_suffix, normalize_utf8, read_bytes


def read_logs(
    sources: Sequence[Any],
    options: Mapping[str, Any],
    keep_extras: bool = False,
    extra_columns: Sequence[str] = (),
) -> Comparisons:
    """Pool the logs of `sources`, each read by `read_log` with the other arguments."""
    logs = [read_log(source, options, keep_extras, extra_columns) for source in sources]
    tables.check_row_count("The pooled log", sum(map(len, logs)))
    return Comparisons.concatenate(logs)


def read_log(
    source: Any,
    options: Mapping[str, Any],
    keep_extras: bool = False,
    extra_columns: Sequence[str] = (),
) -> Comparisons:
    """Read a table of comparisons or a file of ballots.

    Args:
        source: A path, "-" for standard input, or a data frame.
        options: The user's `READER_OPTIONS`. A column role maps to a column, or to "" for none.
        keep_extras: Whether to keep the columns that have no role, in each answer's extras.
        extra_columns: The columns to return as the log's `extra_columns`.
    """
    options = normalize_options(options)
    if isinstance(source, str | os.PathLike):
        name, data = get_source_name(source), read_bytes(source)
        if get_suffix(source) in preflib.SUFFIXES or preflib.has_preflib_header(data):
            _reject_options(options, f"{name} holds ballots")
            log = preflib.parse_preflib(name, normalize_utf8(name, data).decode())
            return add_extra_columns(log, extra_columns, name)
        is_header = partial(columns.is_header, options)
        table = tables.parse_table(name, data, is_header, options.get("sheet"), on_demand=True)
        del data  # the table needs as much memory again
    else:
        table = tables.convert_frame(source, on_demand=True)

    name = table.source_name
    if not options.keys() & set(COLUMN_ROLES) and counts.is_win_matrix(table):
        _reject_options(options, f"{name} is a square table", "rows", "sheet")
        log = counts.parse_win_matrix(table, options.get("rows", ""))
        return add_extra_columns(log, extra_columns, name)
    had_header_row = table.has_header_row
    table, layout, column_by_extra = columns.resolve_layout(table, options, extra_columns)
    if "rows" in options:
        raise InputError(f"{name} is not a square table, so --rows does not apply.")
    parse_rows = parse_pairs if "left" in layout.roles else parse_orders
    log = build_log(table, layout, parse_rows, keep_extras, column_by_extra)
    # With no header to mark the start of the data, a damaged first row looks like a title.
    if had_header_row and not table.has_header_row and table.row_numbers[0] > 1:
        rows = format_count(int(table.row_numbers[0]) - 1, "row")
        warning = CodedWarning(WarningCode.ROWS_SKIPPED, f"Left out {rows} at the top, as a title.")
        return attrs.evolve(log, warnings=(warning, *log.warnings))
    return log


def _reject_options(options: Mapping[str, str], reason: str, *allowed: str) -> None:
    if rejected := options.keys() - set(allowed):
        raise InputError(f"{reason}, so {format_option(min(rejected))} does not apply.")
