"""Builds a log from a table's rows: the steps that pairs and orders have in common."""

from collections.abc import Callable, Mapping, Sequence

import attrs
import numpy as np
import polars as pl

from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.utils.arrays import BoolArray, FloatArray
from duelrank.core.utils.text import format_count, format_value, normalize_name
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.storage.files.comparisons import column_names, details
from duelrank.storage.files.comparisons.counts import expand_counts
from duelrank.storage.files.comparisons.extra_columns import read_extra_columns
from duelrank.storage.files.comparisons.labels import create_similar_label_warnings
from duelrank.storage.files.comparisons.layout import Layout
from duelrank.storage.files.comparisons.options import suggest_disabling
from duelrank.storage.files.formats.column import MISSING_VALUES
from duelrank.storage.files.formats.table import Table

# Crowdsourcing services give the status of the work in place of a boolean.
_ACCEPTED_STATUSES = ("approved", "accepted", "submitted")
_REJECTED_STATUSES = ("rejected", "skipped", "expired")


@attrs.frozen(eq=False)
class RowAnswers:
    """The items and verdicts of a table.

    Attributes:
        table: The source's row for each of `answers`.
        answers: The answers, with the indices of `labels` as ids.
        labels: The items' labels.
        sided: Whether the items are in the order in which they were shown.
        reading: Phrases that say how the columns were interpreted.
        read_columns: The columns that were interpreted.
        kept_columns: Those of them whose whole content is in `answers`.
        excluded_counts: The number of rows that were left out, by reason.
        counts: If rows represent several answers, the argument for `expand_counts`.
        is_swapped: Whether each answer has its row's items in the opposite order.
        warnings: Further warnings.
    """

    table: Table
    answers: Answers
    labels: pl.Series
    sided: bool
    reading: Sequence[str]
    read_columns: Sequence[str]
    kept_columns: Sequence[str]
    excluded_counts: Mapping[str, int]
    counts: FloatArray | None = None
    is_swapped: BoolArray | None = None
    warnings: Sequence[CodedWarning] = ()


def build_log(
    table: Table,
    layout: Layout,
    parse_rows: Callable[[Table, Layout], RowAnswers],
    keep_extras: bool,
    column_by_extra: Mapping[str, str],
) -> Comparisons:
    """Return the comparisons in `table`.

    Args:
        table: The rows.
        layout: The role of each column.
        parse_rows: Reads the items and verdicts.
        keep_extras: Whether to keep the columns that have no role, in each answer's extras.
        column_by_extra: The column for each of the log's `extra_columns`.
    """
    table.encode_columns(layout.list_answer_columns())
    table, warnings = table.drop_blank_and_header_rows(layout.list_answer_columns()[0])
    is_invalid = _find_invalid_rows(table, layout.columns.get("valid"))
    table = table.drop_rows(is_invalid)
    check_has_rows(table)
    parsed = parse_rows(table, layout)
    table, answers = parsed.table, parsed.answers

    # A probability that is the outcome must not count a second time.
    columns = {role: layout.columns[role] for role in details.ROLES if role in layout.columns}
    columns = {role: name for role, name in columns.items() if name not in parsed.read_columns}
    explicit = [name for role in layout.explicit_roles for name in layout.roles.get(role, ())]
    for name in {*parsed.read_columns, *columns.values()} - set(explicit):
        table.check_unique_name(name)
    reading = [*parsed.reading, *(f"{role} {format_value(name)}" for role, name in columns.items())]
    if is_invalid.any():
        reading.append(f"valid {format_value(layout.columns['valid'])}")
    kept_columns = parsed.kept_columns if keep_extras else None
    optional, sided = details.parse_details(
        table, columns, parsed.sided, kept_columns, parsed.is_swapped
    )
    if "weight" in columns and "weight" not in layout.explicit_roles:
        details.check_weights(table, columns["weight"], optional["weight"])
    answers = answers.with_details(**optional)

    undone = frozenset(np.flatnonzero(details.find_undone_rows(table)).tolist())
    rows = np.arange(len(table) if column_by_extra else 0)
    if parsed.counts is not None:
        answers, cells = expand_counts(table.source_name, answers, parsed.counts)
        rows, undone = cells if column_by_extra else rows, frozenset()
    excluded_counts = {
        "marked invalid": int(is_invalid.sum()),
        **parsed.excluded_counts,
        "skipped or unanswered": len(answers) - int(answers.is_vote.sum()),
        "marked undone": len(undone),
    }
    warnings += parsed.warnings
    for reason, row_count in excluded_counts.items():
        if row_count:
            message = f"Left out {format_count(row_count, 'row')} {reason}."
            warnings.append(CodedWarning(WarningCode.ROWS_SKIPPED, message))
    if unweighted_count := int(np.isnan(optional.get("weight", [])).sum()):
        message = f"Gave a weight of 1 to {format_count(unweighted_count, 'row')} with none."
        warnings.append(CodedWarning(WarningCode.INPUT_ASSUMPTION, message))
    return Comparisons(
        Items(parsed.labels.to_list()),
        answers,
        undone,
        sided,
        warnings=(*warnings, *create_similar_label_warnings(parsed.labels)),
        readings=(f"{table.source_name}: {', '.join(reading)}.",),
        is_study=details.is_study_export(table) and "judge" in columns,
        extra_columns=read_extra_columns(table, column_by_extra, rows, parsed.is_swapped),
    ).drop_self_comparisons()


def check_has_rows(table: Table) -> None:
    """Raise InputError if no rows of `table` remain."""
    if not len(table):
        raise InputError(f"{table.source_name} has no comparisons.")


def _find_invalid_rows(table: Table, name: str | None) -> BoolArray:
    """Return the rows that the column `name` marks as invalid. A missing value is valid."""
    if name is None:
        return np.zeros(len(table), bool)
    column = table.get_column(name)
    if column.is_in((*_ACCEPTED_STATUSES, *_REJECTED_STATUSES, *MISSING_VALUES)).all():
        return column.is_in(_REJECTED_STATUSES)
    with suggest_disabling("valid"):
        is_true = column.parse_booleans()
    if normalize_name(name).endswith(column_names.INVALID_NAMES):
        return is_true
    return ~is_true & ~column.is_in(MISSING_VALUES)
