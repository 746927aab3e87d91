"""Reads a table of orders: rankings, ranks or scores of several items, or their best and worst.

Every shape becomes a rank for each listed item. Lower is better, and NaN is unknown.
"""

from collections.abc import Sequence

import attrs
import numpy as np
import polars as pl

from duelrank.core.answers import NO_ID, Answers
from duelrank.core.errors import InputError
from duelrank.core.order import NO_RANK
from duelrank.core.orders import get_unordered_mask, normalize_ranks
from duelrank.core.outcomes import Outcome, Status
from duelrank.core.utils.arrays import AnyArray, BoolArray, FloatArray
from duelrank.core.utils.text import format_labels, format_value
from duelrank.storage.files.comparisons import choices, counts, details, lists
from duelrank.storage.files.comparisons.labels import assign_item_ids
from duelrank.storage.files.comparisons.layout import Layout
from duelrank.storage.files.comparisons.lists import Entries
from duelrank.storage.files.comparisons.log_builder import RowAnswers, check_has_rows
from duelrank.storage.files.comparisons.meanings import OUTCOME_BY_NAME
from duelrank.storage.files.export import EXPORT_COLUMNS
from duelrank.storage.files.formats.column import BOOLEANS, TextColumn
from duelrank.storage.files.formats.table import Table, check_row_count

# Beside two items, larger ranks are probably seeds or world rankings, which decide no comparison.
_MAX_IMPLICIT_PAIR_RANK = 5


@attrs.frozen(eq=False)
class _Orders:
    """The `items` of the orders in `table`, one to a row, and their `ranks`.

    Attributes:
        is_unordered: Whether equal ranks mean no order, and not a tie, for each item or for all.
    """

    table: Table
    items: Entries
    ranks: FloatArray
    description: str
    sided: bool
    is_unordered: BoolArray | bool = False


def parse_orders(table: Table, layout: Layout) -> RowAnswers:
    """Return the answers in `table`, whose `layout` is one of orders."""
    source = table
    is_export = details.is_export_column(table, "ranks") and details.is_export_column(
        table, "shown"
    )
    orders = _read_export(table) if is_export else _read_orders(table, layout)
    table, items = orders.table, orders.items
    labels, (ids,) = assign_item_ids([items.texts if is_export else items.column.values])
    ids = ids if is_export else ids[items.column.codes]
    is_repeated = ~pl.Series(items.rows * len(labels) + ids).is_first_distinct().to_numpy()
    hint = " Name the columns that identify one order with --group." * (table is not source)
    items.column.reject_rows(is_repeated, f"which its order lists twice.{hint}")

    id_matrix, rank_matrix = _build_matrices(orders, ids)
    if is_export:
        answers = _apply_statuses(Answers.from_orders(id_matrix, rank_matrix), table)
        is_empty = (id_matrix != NO_ID).sum(axis=1) < 2
    else:
        is_unordered = np.zeros(id_matrix.shape, bool)
        is_unordered[id_matrix != NO_ID] = orders.is_unordered
        rank_matrix = normalize_ranks(rank_matrix, is_unordered)
        answers = Answers.from_orders(id_matrix, rank_matrix)
        is_empty = _find_uninformative_rows(rank_matrix)
    table, answers = table.drop_rows(is_empty), answers[~is_empty].trim_padding()
    check_has_rows(table)
    is_listed = answers.count_by_item(len(labels)) > 0
    answers = answers.remap_ids(np.cumsum(is_listed, dtype=np.int32) - 1)

    columns = [*layout.list_answer_columns(), *layout.roles.get("scores", ())]
    row_counts = counts.find_counts(table, layout, answers.is_vote)
    count_phrases = [] if row_counts is None else [f"count {format_value(layout.columns['count'])}"]
    return RowAnswers(
        table,
        answers,
        labels.filter(is_listed),
        orders.sided,
        [orders.description, *count_phrases],
        read_columns=columns,
        kept_columns=[*layout.list_answer_columns(), *EXPORT_COLUMNS * is_export],
        excluded_counts={"with no outcome, or with fewer than two items": int(is_empty.sum())},
        counts=row_counts,
    )


def _find_uninformative_rows(ranks: AnyArray) -> BoolArray:
    """Return the rows of `ranks`, a (rows, positions) array, that compare no two items."""
    is_ranked = ranks != NO_RANK
    has_order = (is_ranked & ~get_unordered_mask(ranks)).any(axis=1)
    return np.asarray((is_ranked.sum(axis=1) < 2) | ~has_order, bool)


def _build_matrices(orders: _Orders, ids: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Return the `ids` of the items in `orders` and their ranks, as (rows, positions) arrays."""
    sizes = np.bincount(orders.items.rows, minlength=len(orders.table))
    width = int(sizes.max(initial=2))
    check_row_count(
        orders.table.source_name, max(int(counts.count_pairs(sizes).sum()), len(sizes) * width / 4)
    )
    is_filled = np.arange(width) < sizes[:, None]
    id_matrix, rank_matrix = np.full((2, *is_filled.shape), NO_ID, np.int32)
    ranks = orders.ranks
    if (ranks < 0).any() or (ranks % 1 > 0).any() or (ranks > width).any():
        ranks = np.where(np.isnan(ranks), np.nan, np.unique(ranks, return_inverse=True)[1])
    id_matrix[is_filled], rank_matrix[is_filled] = ids, np.nan_to_num(ranks, nan=NO_RANK)
    return id_matrix, rank_matrix


def _read_orders(table: Table, layout: Layout) -> _Orders:
    roles = layout.roles
    if "shown" not in roles:
        return (
            _read_ranking(table, layout)
            if "ranking" in roles
            else _read_item_columns(table, layout)
        )
    if _is_long_table(table, layout):
        return _read_long_table(table, layout)
    shown = lists.read_entries(table, roles["shown"])
    items = _drop_empty_entries(table, shown)
    description = f"items {_format_columns(roles['shown'])}"
    if role := next(filter(roles.__contains__, ("ranks", "scores")), None):
        ranks = _read_aligned_numbers(table, shown, roles[role], role)[~shown.column.is_empty]
        if len(roles["shown"]) == 2 and role == "ranks" and "ranks" not in layout.explicit_roles:
            _check_pair_ranks(table, roles[role], ranks)
        direction = "lower" if role == "ranks" else "higher"
        description += f", {role} {_format_columns(roles[role])} (the {direction} wins)"
        return _Orders(table, items, ranks, description, sided=True)
    ranks, is_unordered = choices.rank_by_choices(table, layout, items)
    for role, phrase in (("ranking", "best first in"), ("outcome", "best"), ("worst", "worst")):
        if role in roles:
            description += f", {phrase} {_format_columns(roles[role])}"
    return _Orders(table, items, ranks, description, True, is_unordered)


def _read_ranking(table: Table, layout: Layout) -> _Orders:
    """Read lists of items, best first."""
    names = layout.roles["ranking"]
    entries = lists.read_entries(table, names)
    items = _drop_empty_entries(table, entries)
    if len(items.rows) and np.bincount(items.rows).max() < 2:
        items.column.reject_rows(
            items.rows >= 0, 'and no row has a list such as ["a", "b"] or a>b.'
        )
    if "ranking" not in layout.explicit_roles and len(names) > 1:
        numbers = items.column.numbers
        if len(numbers) and ((numbers >= 1) & (numbers <= len(names))).all():
            listed = repr(",".join(names))
            raise InputError(
                f"{table.source_name} has numbers in {_format_columns(names)}. If they are items, "
                f"best first, give --ranking {listed}. If each column is an item and holds its "
                f"rank, give --ranks {listed}."
            )
    description = f"orders, best first in {_format_columns(names)}"
    return _Orders(table, items, items.positions.astype(float), description, sided=False)


def _read_item_columns(table: Table, layout: Layout) -> _Orders:
    """Read a table that has a column for each item, with its rank."""
    names, table = layout.roles["ranks"], table.drop_total_row(table.names[0])
    cells = lists.stack_columns(table, names)
    ranks = _parse_ranks(cells.column)
    is_ranked = ~np.isnan(ranks)
    labels = pl.Series("item", [table.header.get(name) or name for name in names])[cells.positions]
    items = Entries.from_texts(table, cells.rows, cells.positions, labels).select(table, is_ranked)
    description = f"ranks of the items {_format_columns(names)} (the lower wins)"
    return _Orders(table, items, ranks[is_ranked], description, sided=False)


def _is_long_table(table: Table, layout: Layout) -> bool:
    """Return whether each row has one item, with its rank or with a flag for the chosen one."""
    roles = layout.roles
    if len(roles["shown"]) > 1:
        return False
    if "ranks" in roles:
        return len(roles["ranks"]) == 1 and not lists.has_lists(table, roles["ranks"][0])
    has_flags = "outcome" in roles and bool(
        table.get_column(roles["outcome"][0]).is_in(BOOLEANS).all()
    )
    return (
        has_flags
        and "shown" in layout.explicit_roles
        and not lists.has_lists(table, roles["shown"][0])
    )


def _read_long_table(table: Table, layout: Layout) -> _Orders:
    """Read a table that has a row for each item of an order, such as the finishers of races."""
    item_name = layout.columns["shown"]
    key_names = [
        name for role in ("contest", "group", "judge") for name in layout.roles.get(role, ())
    ]
    keys = [table.get_column(name).codes for name in key_names]
    if item_name not in table.header and len(np.unique(table.row_numbers)) < len(table):
        keys = [np.asarray(table.row_numbers, np.int32)]  # the entries of one nested list
    elif not keys:
        raise InputError(
            f"{table.source_name} has one item in each row. Name the column that identifies each "
            "order with --group."
        )
    _, first_rows, codes = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    order_indices = first_rows.argsort().argsort()[codes.ravel()]
    rows = order_indices.argsort(kind="stable")
    entries = table.select_rows(rows)
    column = entries.get_column(item_name)
    column.check_not_empty()
    items = Entries(order_indices[rows], rows, entries.get_cells(item_name), column)
    is_unordered = np.zeros(len(rows), bool)
    if name := layout.columns.get("ranks"):
        ranks, verdict = _parse_ranks(entries.get_column(name)), "rank {} (the lower wins)"
    else:
        is_unordered = ~entries.get_column(name := layout.columns["outcome"]).parse_booleans()
        ranks, verdict = is_unordered.astype(float), "chosen if {}"
    description = f"item {format_value(item_name)}, {verdict.format(format_value(name))}"
    description += f", one order for each {format_labels(key_names)}" * bool(key_names)
    table = table.select_rows(np.sort(first_rows))
    return _Orders(table, items, ranks, description, sided=False, is_unordered=is_unordered)


def _read_export(table: Table) -> _Orders:
    """Read the lists of an export, whose ranks are those of `Answers`."""
    items = lists.read_entries(table, ["shown"])
    items.column.reject_rows(items.texts.is_null().to_numpy(), "")
    ranks = _read_aligned_numbers(table, items, ["ranks"], "ranks")
    sizes = np.bincount(items.rows, minlength=len(table))[items.rows]
    items.column.reject_rows(
        (ranks % 1 > 0) | (ranks >= sizes), "whose rank is not one of its list."
    )
    return _Orders(table, items, ranks, "items 'shown', ranks 'ranks' (the lower wins)", True)


def _apply_statuses(answers: Answers, table: Table) -> Answers:
    """Return the `answers` of an export with the statuses in its `table`."""
    column = table.get_column("outcome")
    outcomes = {**OUTCOME_BY_NAME, "order": Outcome.TIE}
    column.reject_rows(~column.is_in(outcomes), "which is not an outcome of an export.")
    statuses = np.array([Outcome(outcomes[value]).status for value in column.lowercase], np.int8)
    is_unranked = _find_uninformative_rows(answers.get_rank_matrix())
    column.reject_rows(is_unranked & (statuses[column.codes] == Status.VOTED), "but no ranks.")
    return attrs.evolve(answers, status=statuses[column.codes])


def _drop_empty_entries(table: Table, entries: Entries) -> Entries:
    return entries.select(table, ~entries.column.is_empty)


def _read_aligned_numbers(
    table: Table, items: Entries, names: Sequence[str], role: str
) -> FloatArray:
    """Return the rank of each of `items`, from the ranks or scores in the columns `names`."""
    cells = lists.read_entries(table, names)
    numbers = _parse_ranks(cells.column) if role == "ranks" else -cells.column.parse_numbers()
    item_counts, number_counts = (
        np.bincount(entries.rows, minlength=len(table)) for entries in (items, cells)
    )
    if (is_unequal := (number_counts != item_counts) & (number_counts > 0)).any():
        row = int(is_unequal.argmax())
        raise InputError(
            f"{table.format_location(row)} has {item_counts[row]} items, but {number_counts[row]} "
            f"{role} in {_format_columns(names)}."
        )
    ranks = np.full(len(items.rows), np.nan)
    ranks[number_counts[items.rows] > 0] = numbers
    return ranks


def _parse_ranks(column: TextColumn) -> FloatArray:
    """Return the ranks in `column`, which may be written as 2nd. -1 marks an unranked item."""
    values = column.values.str.replace(r"(?i)^(\d+)(st|nd|rd|th|\.)$", "$1")
    ranks = attrs.evolve(column, values=values).parse_numbers(-1)
    return np.where(ranks < 0, np.nan, ranks)


def _check_pair_ranks(table: Table, names: Sequence[str], ranks: FloatArray) -> None:
    if (ranks > _MAX_IMPLICIT_PAIR_RANK).any():
        raise InputError(
            f"{table.source_name} has ranks up to {np.nanmax(ranks):g} in {_format_columns(names)}."
            f" If the lower rank won its row, give --ranks {','.join(names)!r}. Otherwise name the "
            "column with the result: --outcome, --score, or --left-score and --right-score."
        )


def _format_columns(names: Sequence[str]) -> str:
    return format_labels(names, 6)
