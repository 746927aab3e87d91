"""Ranks the items that a row shows by the values that choose among them: best, worst or a ranking.

Such a value is an item's name, its column's name, or its position as a number, letter or ordinal.
"""

from string import ascii_lowercase

import numpy as np
import polars as pl

from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import BoolArray, FloatArray, IntArray
from duelrank.core.utils.text import format_value, normalize_name
from duelrank.storage.files.comparisons import column_names, lists, verdicts
from duelrank.storage.files.comparisons.layout import Layout
from duelrank.storage.files.comparisons.lists import Entries
from duelrank.storage.files.comparisons.verdicts import LEFT, TIE, UNDECIDED, UNRECOGNIZED
from duelrank.storage.files.formats.table import Table

_ALL_TIED = -3
_MIN_ROWS_FOR_CHECK = 20


def rank_by_choices(table: Table, layout: Layout, items: Entries) -> tuple[FloatArray, BoolArray]:
    """Return the rank of each of the `items` in `table`, and whether it is among those in no order.

    The items that a row does not choose are worse than its ranking or best, and better than its
    worst. All are NaN in a row that chooses none.
    """
    middle = float(len(items.rows))
    ranks, is_tied = np.full(len(items.rows), middle), np.zeros(len(table), bool)
    has_choice = np.zeros(len(table), bool)
    for role in filter(layout.roles.__contains__, ("ranking", "outcome", "worst")):
        read = lists.read_entries if role == "ranking" else lists.stack_columns
        chosen = read(table, layout.roles[role])
        if role == "outcome" and len(layout.roles[role]) > 1:
            raise InputError(
                "--outcome must name one column beside --shown. For several, give --ranking."
            )
        indices = _find_chosen_items(layout, role, items, chosen)
        is_item = indices >= 0
        if role == "outcome" and len(layout.markers) > 2 and "shown" not in layout.explicit_roles:
            _check_later_items_chosen(table, layout, items.positions[indices[is_item]])
        is_repeated = ~pl.Series(indices).is_first_distinct().to_numpy()
        is_repeated[is_item] |= ranks[indices[is_item]] != middle
        chosen.column.reject_rows(is_repeated & is_item, "which the row has chosen already.")
        ranks[indices[is_item]] = middle + 1 if role == "worst" else chosen.positions[is_item]
        has_choice[chosen.rows[is_item]] = True
        is_tied[chosen.rows[indices == _ALL_TIED]] = True
    is_unordered = (ranks == middle) & has_choice[items.rows]
    return np.where((has_choice | is_tied)[items.rows], ranks, np.nan), is_unordered


def _check_later_items_chosen(table: Table, layout: Layout, positions: IntArray) -> None:
    """Raise InputError if all the chosen `positions` suggest two sides, as in a game of doubles."""
    if len(positions) >= _MIN_ROWS_FOR_CHECK and positions.max() < 2:
        names = layout.roles["shown"]
        raise InputError(
            f"{table.source_name} never chooses an item after {format_value(names[1])}. If each "
            "row compares two sides, name them with --left and --right, joining a side's columns "
            f"with +. If it chooses one of all the items, give --shown {','.join(names)!r}."
        )


def _find_chosen_items(layout: Layout, role: str, items: Entries, chosen: Entries) -> IntArray:
    """Return the index in `items` for each of the `chosen`, or `UNDECIDED` or `_ALL_TIED`."""
    column, meaning = chosen.column, layout.meaning
    words = [
        meaning.definitions.get(
            v, UNDECIDED if v in verdicts.UNDECIDED_VALUES else verdicts.parse_word(v)
        )
        for v in column.lowercase
    ]
    codes = np.array(words, np.int64)[column.codes]
    by_word = np.select(
        [codes == TIE, (codes > TIE) | (codes == UNDECIDED)], [_ALL_TIED, UNDECIDED], UNRECOGNIZED
    )
    by_name = np.full(len(codes), UNRECOGNIZED)
    for attribute in ("lowercase", "values"):  # an exact match overrides one in another case
        item_keys, keys = (
            getattr(each.column, attribute)[each.column.codes] for each in (items, chosen)
        )
        indices = _match_entries(items.rows, item_keys, chosen.rows, keys)
        by_name = np.where(indices >= 0, indices, by_name)
    by_name = np.where(by_name >= 0, by_name, by_word)
    is_named = by_name != UNRECOGNIZED
    has_first_number = LEFT in meaning.definitions.values()
    if meaning.are_names or (
        (by_name >= 0).any() and np.isnan(column.numbers).all() and is_named.all()
    ):
        column.reject_rows(~is_named, "which is not one of the row's items.")
        return by_name

    positions = _parse_positions(layout, items, chosen, by_word == UNRECOGNIZED, is_named.all())
    by_position = _match_entries(
        items.rows, pl.Series(items.positions), chosen.rows, pl.Series(positions)
    )
    by_position = np.where(by_word == UNRECOGNIZED, by_position, by_word)
    is_placed = by_position != UNRECOGNIZED
    if is_named.all() and not has_first_number:
        column.reject_rows(
            (by_name != by_position) & is_placed.all(),
            "which could be an item or a position. For the item, give --meaning names. For a "
            "position, give --meaning 1=first, or --meaning 0=first if they count from 0.",
        )
        return by_name
    column.reject_rows(
        ~is_named if is_named.sum() > is_placed.sum() and not has_first_number else ~is_placed,
        "which is not one of the row's items, or the position of one. "
        + "If positions count from 0, give --meaning 0=first. " * bool((column.numbers == 0).any())
        + "Define any other code with --meaning CODE=MEANING, where MEANING is skip or tie.",
    )
    if (
        role == "ranking"
        and role not in layout.explicit_roles
        and not np.isnan(column.numbers).all()
    ):
        name = format_value(",".join(layout.roles[role]))
        raise InputError(
            f"{column.format_location(0)} has numbers in {name}. If they are positions of items, "
            f"best first, give --ranking {name}. If they are the items' ranks, give --ranks {name}."
        )
    return by_position


def _match_entries(
    item_rows: IntArray, item_keys: pl.Series, rows: IntArray, keys: pl.Series
) -> IntArray:
    """Return the index of the item with each of `rows` and `keys`, or `UNRECOGNIZED`."""
    items = (
        pl.DataFrame({"row": item_rows, "key": item_keys})
        .with_row_index()
        .unique(["row", "key"], keep="first")
    )
    matches = pl.DataFrame({"row": rows, "key": keys}).join(
        items, ["row", "key"], "left", maintain_order="left"
    )
    return matches["index"].cast(pl.Int64).fill_null(UNRECOGNIZED).to_numpy()


def _parse_positions(
    layout: Layout, items: Entries, chosen: Entries, is_choice: BoolArray, are_names: bool
) -> IntArray:
    """Return the position from 0 that each of the `chosen` gives, or a negative number."""
    column = chosen.column
    position_by_word = {
        word: position
        for words in (
            ascii_lowercase,
            column_names.ORDINALS,
            map(normalize_name, layout.roles["shown"]),
        )
        for position, word in enumerate(words)
        if not word.isdecimal()
    }
    texts = column.lowercase.str.replace(
        r"^(?:option|item|choice|model|response)?[ _]*\[?(\w+?)\]?$", "$1"
    )
    numbers = np.fmax(column.numbers, texts.cast(pl.Float64, strict=False).to_numpy())[column.codes]
    by_word = np.array([position_by_word.get(normalize_name(text), -1) for text in texts], np.int64)
    is_number = is_choice & (numbers % 1 == 0) & (np.abs(numbers) < 1e9)

    firsts = [value for value in ("0", "1") if layout.meaning.definitions.get(value) == LEFT]
    firsts += [marker for marker in layout.markers[:1] if marker.isdecimal()]
    if not firsts and is_number.any():
        sizes = np.bincount(items.rows, minlength=chosen.rows.max() + 1)[chosen.rows]
        has_zero, has_size = (numbers[is_number] == 0).any(), (numbers == sizes)[is_number].any()
        column.reject_rows(
            is_number & (has_zero == has_size) & (not are_names),
            "and positions could count from 0 or from 1. Give --meaning 0=first or "
            "--meaning 1=first.",
        )
        firsts = ["0" if has_zero else "1"]
    by_number = np.where(is_number, numbers, 0).astype(np.int64) - int((firsts or "1")[0])
    return np.where(is_number, by_number, by_word[column.codes])
