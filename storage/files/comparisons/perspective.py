"""Tables written from one participant's perspective, such as `team, opponent, result`.

Such a table may give a score with the opponent's first, and may list each game once for each side.
"""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from duelrank.core.answers import Answers
from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import AnyArray, BoolArray, FloatArray
from duelrank.core.utils.text import format_value, normalize_name
from duelrank.storage.files.comparisons import column_names
from duelrank.storage.files.comparisons.layout import Layout
from duelrank.storage.files.comparisons.verdicts import SCORES_DESCRIPTION, TIE
from duelrank.storage.files.formats.column import FALSE_VALUES, TRUE_VALUES, TextColumn
from duelrank.storage.files.formats.table import Table

_FIRST_SIDES: Sequence[str] = ("white", "w", "home", "h", "vs", "neutral", "n")
_SECOND_SIDES: Sequence[str] = ("black", "b", "away", "a", "road", "@", "at")
_COLOR_COLUMN = "(?:player|my|own|opp|opponent)?(?:colou?r|side|pieces)|played(?:as)?|(?:is)?white"
_VENUE_COLUMN = "venue|location|site|where|ground|ha|home(?:or)?away|(?:is|at|was)?(?:home|away)"
_CHESS_RESULT = r"^(1 *\D *0|0 *\D *1|(½|1/2|0[.,]5) *\D *(½|1/2|0[.,]5)|\D*)$"
_GAME_ID = "(?:game|match|fixture|bout|fight)(?:id|key|code)"
_GAME_NUMBER = "(?:game|match)(?:no|number)?|week|round"
_GAME_COLUMNS = (_GAME_ID, "(?:game|match)?(?:date|datetime)", _GAME_NUMBER)


def orient_scores(
    table: Table, layout: Layout, scores: TextColumn, outcome: AnyArray
) -> tuple[AnyArray, str]:
    """Correct the `outcome` of `scores` such as 3-1 where the right item's is first."""
    left, right = layout.columns["left"], layout.columns["right"]
    is_right_first = table.names.index(right) < table.names.index(left)
    is_home_away = layout.markers in column_names.HOME_AWAY_MARKERS
    if is_home_away and is_right_first and "left" not in layout.explicit_roles:
        raise InputError(
            f"{table.source_name} has {format_value(right)} before {format_value(left)}, so "
            f"either's score could be the first in {format_value(scores.name)}. Name that one "
            "with --left and the other with --right."
        )
    if not (side := _find_side_column(table, layout, scores)):
        return outcome, SCORES_DESCRIPTION
    has_score = scores.expand_mask(scores.values.str.contains(r"[\d½]\D+[\d½]"))
    is_reversed = _find_second_side_rows(table.get_column(side), has_score)
    description = f"scores, white or home first by {format_value(side)}; the higher wins"
    return np.where(is_reversed & (outcome < TIE), 1 - outcome, outcome), description


def _find_side_column(table: Table, layout: Layout, scores: TextColumn) -> str | None:
    """Return the column that says whose score is first in `scores`, or None if the left's is.

    A chess result gives white first. Other scores follow no convention, so they raise InputError.

    Args:
        table: The rows.
        layout: The role of each column.
        scores: The column of scores such as 3-1.
    """
    fixed_sides = {"home", "host", "white"} & set(layout.markers)
    is_defined = any(re.search(r"\d[^\d.,]+\d$", value) for value in layout.meaning.definitions)
    if "side" in layout.explicit_roles or fixed_sides or is_defined:
        return layout.columns.get("side")
    for column in table.names:
        if column in layout.columns.values():
            continue
        name = normalize_name(column)
        is_color = re.fullmatch(_COLOR_COLUMN, name)
        sample = set(map(str.lower, table.sample_cells(column)))
        has_side_words = sample and sample <= {"white", "black", "home", "away", "neutral"}
        if not (is_color or re.fullmatch(_VENUE_COLUMN, name) or has_side_words):
            continue
        if table.get_column(column).is_in(_get_side_words(column)[1]).any():
            is_chess = is_color and not table.get_column(column).is_in(["away", "a"]).any()
            if is_chess and scores.values.str.contains(_CHESS_RESULT).all():
                return column
            raise InputError(
                f"{table.source_name} has the column {format_value(column)}, so either side's "
                f"score could be the first in {format_value(scores.name)}. Give --side "
                f"{format_value(column)} if white or home is first, or --side '' if "
                f"{format_value(layout.columns['left'])} is."
            )
    return None


def _find_second_side_rows(sides: TextColumn, has_score: BoolArray) -> BoolArray:
    """Return the rows among `has_score` in which `sides` says that the left was black or away."""
    first, second = _get_side_words(sides.name)
    is_unknown = ~sides.is_in([*first, *second])
    sides.reject_rows(is_unknown & has_score, "which is not white, black, home or away.")
    return sides.is_in(second) & has_score


def _get_side_words(column: str) -> tuple[Sequence[str], Sequence[str]]:
    """Return the values of `column` that put the left item's score first, and second."""
    name = normalize_name(column)
    first, second = _FIRST_SIDES, _SECOND_SIDES
    if flag := re.fullmatch("(?:is|at|was)?(?:(home|white)|away)", name):
        first, second = (TRUE_VALUES, FALSE_VALUES) if flag[1] else (FALSE_VALUES, TRUE_VALUES)
    return (second, first) if name.startswith("opp") else (first, second)


def find_mirrored_rows(
    table: Table,
    layout: Layout,
    rows: Answers,
    counts: FloatArray | None,
) -> tuple[BoolArray, str | None]:
    """Return which `rows` repeat an earlier game from the other side, and the column that shows it.

    Without such a column, rows count as mirrored only if every row has a mirror image. A pair
    that a judge saw in both orders is two votes, so a table of shown sides has no mirrored rows.

    Args:
        table: The rows as text.
        layout: The role of each column.
        rows: The items and outcome of each row.
        counts: The (outcome value, row) array of counts, if the table has counts.
    """
    right_name = normalize_name(layout.columns["right"])
    has_opponent = "opponent" in layout.markers or "opp" in right_name
    is_matrix = layout.markers in column_names.UNSIDED_MARKERS and counts is not None
    may_have_game_id = layout.outcome_sources and layout.markers in ((), ("1", "2"))
    patterns = _GAME_COLUMNS if has_opponent else (_GAME_ID,) if may_have_game_id else ()
    columns = product(patterns, table.names)
    candidates = (name for pattern, name in columns if re.fullmatch(pattern, normalize_name(name)))
    is_explicit = "game" in layout.explicit_roles
    game = layout.columns.get("game") if is_explicit else next(candidates, None)
    if (is_explicit and not game) or not (game or has_opponent or is_matrix):
        return np.zeros(len(rows), bool), None

    is_swapped = rows.left > rows.right
    if counts is None:
        is_decided = rows.outcome < TIE
        results = np.where(is_swapped & is_decided, 1 - rows.outcome, rows.outcome)[None]
    else:
        wins = np.where(is_swapped, counts[1::-1], counts[:2])
        results = np.nan_to_num([*wins, *counts[2:]])
    keys = [np.minimum(rows.left, rows.right), np.maximum(rows.left, rows.right), *results]
    if "judge" in layout.columns:
        keys.append(table.get_column(layout.columns["judge"]).codes)
    is_mirrored = np.zeros(len(rows), bool)
    if game:
        games = table.get_column(game)
        is_mirrored = _find_second_occurrences([*keys, games.codes], is_swapped)
        if not is_mirrored.any() or is_explicit:
            return is_mirrored, game
        if not has_opponent:  # the id may be that of a series in which the players change sides
            return is_mirrored & (2 * is_mirrored.sum() == 2 * len(games.values) == len(rows)), game
    # Each team may number its own games, so a complete pairing outranks the column's.
    if 2 * is_swapped.sum() == len(rows) > 2 * is_mirrored.sum():
        is_paired = _find_second_occurrences(keys, is_swapped)
        if 2 * is_paired.sum() == len(rows):
            return is_paired, None
    return is_mirrored, game


def _find_second_occurrences(keys: list[AnyArray], is_swapped: BoolArray) -> BoolArray:
    """Return the later row of each pair that has equal `keys` and differs in `is_swapped`."""
    frame = pl.DataFrame({str(index): key for index, key in enumerate(keys)})
    occurrence = pl.int_range(pl.len()).over(*frame.columns, "is_swapped")
    numbered = frame.with_columns(is_swapped=is_swapped).select(*frame.columns, n=occurrence)
    return (~numbered.to_struct().is_first_distinct()).to_numpy()
