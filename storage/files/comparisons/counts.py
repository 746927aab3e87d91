"""Expands counts of wins into single comparisons, and reads a square matrix of wins."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from duelrank.core.answers import CONTINUATION, Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.items import Items
from duelrank.core.utils.arrays import BoolArray, FloatArray, IntArray, encode_pairs
from duelrank.core.utils.text import format_count, format_labels, normalize_name
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.storage.files.comparisons.layout import Layout
from duelrank.storage.files.comparisons.options import suggest_disabling
from duelrank.storage.files.formats.column import TextColumn
from duelrank.storage.files.formats.table import TOTAL_NAMES, Table, check_row_count

_ROUNDING_TOLERANCE = 0.05  # shares of 0.34, 0.34 and 0.33 are one comparison
# The pattern of a matrix's top left cell that implies each value of the option `rows`.
_CORNERS = {"winners": "winners?(losers?)?|wins|beats", "losers": "losers?(winners?)?|losses"}
_COUNT_CELL = re.compile(r"\s*([\d.,½' ]+(?:[eE][-+]?\d+)?|[-\u2013\u2014xX*]|NA)?\s*")


def expand_counts(
    source_name: str, rows: Answers, counts: FloatArray, by_pair: bool = False
) -> tuple[Answers, IntArray]:
    """Return single votes for the counts, as models and replay need, and the row of each vote.

    A fractional count gives votes with fractional weights. Those beyond the row's total count are
    marked as continuations.

    Args:
        source_name: The name of the source, for messages.
        rows: The items and optional columns of each row.
        counts: An (outcome value, row) array, or one count for each row's own verdict. NaN is zero.
        by_pair: Whether to take the total count over all rows of a pair.
    """
    has_verdicts = counts.ndim == 1
    counts = np.nan_to_num(counts).T.ravel()
    repeats = np.ceil(counts)
    pair_counts = count_pairs(rows.count_items()) if has_verdicts else 1
    check_row_count(source_name, float(np.sum(repeats * pair_counts)))
    cells = np.repeat(np.arange(len(counts)), repeats.astype(np.int64))
    row_indices, outcome = np.divmod(cells, len(counts) // len(rows))
    answers = rows[row_indices] if has_verdicts else rows[row_indices].with_outcome(outcome)
    if (repeats == counts).all():
        return answers, row_indices
    shares = counts[cells] / repeats[cells]
    keys = encode_pairs(answers.left, answers.right) if by_pair else row_indices
    total = (pl.col("share").sum() - _ROUNDING_TOLERANCE).ceil().clip(1)
    surplus = (pl.int_range(pl.len()) >= total).over("key")
    is_surplus = pl.DataFrame({"key": keys, "share": shares}).select(surplus).to_series().to_numpy()
    answers = answers.with_details(weight=answers.weights * shares)
    if not is_surplus.any():
        return answers, row_indices
    extras = answers.get_detail("extras").copy()
    prefixes = [f"{text[:-1]}," if text else "{" for text in extras[is_surplus]]
    extras[is_surplus] = [prefix + CONTINUATION + "}" for prefix in prefixes]
    return answers.with_details(extras=extras), row_indices


def count_pairs(sizes: IntArray) -> IntArray:
    """Return the number of pairs in each order of one of the `sizes`."""
    return sizes * (sizes - 1) // 2


def find_counts(table: Table, layout: Layout, has_verdict: BoolArray) -> FloatArray | None:
    """Return each row's count, if `table` has them. Rows with `has_verdict` need one."""
    name = layout.columns.get("count")
    if name is None or ("count" not in layout.explicit_roles and _is_row_index(table, name)):
        return None
    column = table.get_column(name)
    with suggest_disabling("count"):
        counts = column.parse_numbers(0, are_counts=True)
        column.reject_rows(np.isnan(counts) & has_verdict, "which is not a count.")
    return counts


def _is_row_index(table: Table, name: str) -> bool:
    """Return whether the column `name` is called n and holds consecutive integers from 0 or 1."""
    if normalize_name(name) != "n":
        return False
    cells = table.get_cells(name)[np.unique(table.row_numbers, return_index=True)[1]]
    numbers = cells.str.strip_chars().cast(pl.Int64, strict=False)
    return numbers[0] in (0, 1) and bool((numbers.diff() == 1).all())


def is_matrix_header(row: Sequence[str], next_row: Sequence[str]) -> bool:
    """Return whether `next_row` holds one of the items in `row`, followed by counts."""
    labels = [cell.strip().casefold() for cell in row if cell.strip()]
    return (
        len(labels) >= 2
        and len(next_row) >= 3
        and next_row[0].strip().casefold() in labels
        and all(map(_COUNT_CELL.fullmatch, next_row[1:]))
    )


def is_win_matrix(table: Table) -> bool:
    """Return whether the first column of `table` lists its other columns, and those hold counts."""
    corner, *names = table.names or [""]
    if len(names) < 2 or len(table) > 4 * len(names) + 30:
        return False
    texts = table.get_column(corner).to_texts()
    labels = [text.casefold() for text in texts if text not in (None, corner)]
    if len(set(labels) & set(map(str.casefold, names))) < max(2, 0.6 * len(labels)):
        return False
    cells = [cell or "" for name in names[:2] for cell in table.get_cells(name)]
    return 2 * sum(bool(_COUNT_CELL.fullmatch(cell)) for cell in cells) > len(cells)


def parse_win_matrix(table: Table, orientation: str) -> Comparisons:
    """Return the comparisons in the matrix `table`.

    `orientation` says what its rows are: "winners", "losers", or "" to infer it from the corner.
    """
    corner, *names = table.names
    table, warnings = table.drop_blank_and_header_rows(corner)
    table.get_column(corner).check_not_empty()
    row_labels = table.get_column(corner).to_texts().tolist()
    # Only the last row and the last column can be totals.
    if normalize_name(names[-1]) in TOTAL_NAMES:
        names.pop()
    if normalize_name(row_labels[-1]) in TOTAL_NAMES:
        table = table.drop_rows(np.arange(len(table)) == len(table) - 1)
        row_labels.pop()
    label_by_key = {label.casefold(): label for label in row_labels}
    name_by_label = {
        name if name in row_labels else label_by_key.get(name.casefold(), name): name
        for name in names
    }
    labels, size = sorted(row_labels), len(row_labels)
    if labels != sorted(name_by_label) or len(names) != size:
        duplicates = [label for label in row_labels if row_labels.count(label) > 1]
        unmatched = sorted(set(labels) ^ set(name_by_label)) or duplicates
        raise InputError(
            f"{table.source_name} looks like a square table of wins, but these do not have exactly "
            f"one row and one column: {format_labels(unmatched)}."
        )
    orientation = _resolve_orientation(table.source_name, corner, orientation.lower())

    id_by_label = {label: index for index, label in enumerate(labels)}
    row_ids = np.tile([id_by_label[label] for label in row_labels], size)
    column_ids = np.repeat(np.arange(size), size)
    cells = pl.concat([table.get_cells(name_by_label[label]).alias("count") for label in labels])
    diagonal = np.flatnonzero(row_ids == column_ids)
    if cells.gather(diagonal).str.strip_chars().cast(pl.Float64, strict=False).sum():
        message = "Left out the diagonal, which compares items with themselves."
        warnings.append(CodedWarning(WarningCode.ROWS_SKIPPED, message))
    column = TextColumn.from_series(
        cells.scatter(diagonal, None), lambda index: table.format_location(index % size)
    )
    counts = column.parse_numbers(0, are_counts=True)
    winners, losers = (row_ids, column_ids) if orientation == "winners" else (column_ids, row_ids)
    rows = Answers.from_pairs(winners, losers, np.zeros(size * size))
    description = f"a square table of {format_count(size, 'item')}, with rows as {orientation}"
    return Comparisons(
        Items(labels),
        expand_counts(table.source_name, rows, counts[None], by_pair=True)[0],
        sided=False,
        warnings=tuple(warnings),
        readings=(f"{table.source_name}: {description}.",),
    )


def _resolve_orientation(source_name: str, corner: str, orientation: str) -> str:
    if orientation in _CORNERS:
        return orientation
    if orientation:
        raise create_unknown_name_error("kind of rows", orientation, _CORNERS)
    for candidate, pattern in _CORNERS.items():
        if re.fullmatch(pattern, normalize_name(corner)):
            return candidate
    raise InputError(
        f"{source_name} is a square table. Give --rows winners if a cell counts its row's wins "
        "over its column, or --rows losers if it counts its row's losses."
    )
