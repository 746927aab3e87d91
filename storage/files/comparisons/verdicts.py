"""Interprets the values of an outcome column: words, codes, scores or the winner's name."""

import re
from collections.abc import Sequence

import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.arrays import AnyArray, BoolArray
from duelrank.core.utils.text import format_value, normalize_name
from duelrank.storage.files.comparisons import column_names
from duelrank.storage.files.comparisons.column_names import Markers
from duelrank.storage.files.comparisons.meanings import OUTCOME_BY_NAME, Meaning, suggest_meaning
from duelrank.storage.files.formats.column import BOOLEANS, MISSING_VALUES, TextColumn, find_indices

LEFT, RIGHT, TIE = Outcome.LEFT.value, Outcome.RIGHT.value, Outcome.TIE.value
UNRECOGNIZED, UNDECIDED = -1, -2

TIE_WORDS = (
    *("tie", "tied", "draw", "drawn", "equal", "same", "both", "neither", "nopreference"),
    *("tiebothbad", "tiebothgood", "bothbad", "bothgood", "equallygood", "equallybad"),
    "tieinconsistent",
)
UNDECIDED_VALUES = (
    *MISSING_VALUES,
    *("*", "v", "vs", "vs.", "-:-", "p-p", "tbd", "postponed", "cancelled", "canceled", "error"),
)
_OUTCOME_BY_WORD = dict.fromkeys(TIE_WORDS, TIE) | OUTCOME_BY_NAME | {"skipped": Outcome.SKIP}
# These name a side regardless of the column names. Home or white could be either column.
_POSITION_MARKERS = (("left", "right"), ("first", "second"), ("a", "b"), ("l", "r"))
_NUMBER = r"(\d*½|1/2|\d+(?:[.,]\d+)?)"
SCORE = re.compile(
    rf"{_NUMBER} *[-:\u2010-\u2015\u2212] *{_NUMBER}(?: *\(?(?:a\.?e\.?t\.?|\d?ot|so)\)?)?"
    r"(?: *\((\d+) *[-:\u2013] *(\d+)\))?"
)

SCORES_DESCRIPTION = "scores, the left's first; the higher wins"
_NAMES_DESCRIPTION = "the winner's name"
_MAX_DESCRIBED_VALUES = 6
_MAX_VERDICT_WORDS = 200


class UnknownCodesError(InputError):
    """The verdicts are codes or numbers, with no known mapping to sides."""


def parse_verdicts(
    verdicts: TextColumn,
    left: TextColumn,
    right: TextColumn,
    markers: Markers | None,
    meaning: Meaning,
) -> tuple[AnyArray, str]:
    """Return each row's `Outcome` value or `UNDECIDED`, and a description of the interpretation.

    Args:
        verdicts: The outcome column.
        left: The column of left items.
        right: The column of right items.
        markers: The words by which the names of `left` and `right` differ.
        meaning: The user's definitions.
    """
    values = _list_values(verdicts)
    by_name = match_item_names(verdicts, left, right)
    is_name = by_name != UNRECOGNIZED
    definitions = meaning.definitions
    is_missing = verdicts.is_in({*UNDECIDED_VALUES} - definitions.keys())
    generic = np.array([definitions.get(value, parse_word(value)) for value in values], np.int8)
    if meaning.are_names:
        outcome = np.select([is_name, is_missing], [by_name, UNDECIDED], generic[verdicts.codes])
        verdicts.reject_rows(outcome == UNRECOGNIZED, "which is not the name of one of its items.")
        return outcome, _NAMES_DESCRIPTION

    specific, positional = _parse_side_words(values, verdicts.name, left.name, right.name, markers)
    # The columns' own words take precedence, so that "left" follows a column that the user swaps.
    specific[[value in definitions for value in values]] = UNRECOGNIZED
    conditions = [specific != UNRECOGNIZED, generic != UNRECOGNIZED]
    by_value = np.select(conditions, [specific, generic], positional)
    by_word = by_value.take(verdicts.codes)
    by_word[is_missing] = UNDECIDED
    if not is_name.any():
        _check_recognized(verdicts, by_word)
        return by_word, _describe_values(values, by_value)

    is_defined = verdicts.is_in(definitions)
    has_no_winner = (by_word >= TIE) | (by_word == UNDECIDED)
    words_explain_all = (by_word != UNRECOGNIZED).all()
    names_explain_all = (is_name | has_no_winner).all()
    if words_explain_all and (not names_explain_all or (is_defined | ~is_name).all()):
        return by_word, _describe_values(values, by_value)  # even if an item is called "tie"
    if names_explain_all and not definitions and _are_headers_items(verdicts, left, right, is_name):
        return np.where(is_name, by_name, by_word), _NAMES_DESCRIPTION
    # If item names occur, accept a side word only if the headers use it, and never a number.
    is_ignored = verdicts.expand_mask((generic == UNRECOGNIZED) & (specific == UNRECOGNIZED))
    if not words_explain_all:
        is_number = verdicts.expand_mask(verdicts.values.str.contains(r"^[\d.]+$"))
        is_ignored |= (names_explain_all | is_number) & ~has_no_winner & ~is_defined
    by_word[np.where(is_missing, is_name, is_ignored)] = UNRECOGNIZED
    outcome = np.where(is_name & ~is_defined, by_name, by_word)
    _check_recognized(verdicts, outcome)
    verdicts.reject_rows(
        (by_word != UNRECOGNIZED) & (by_word != outcome),
        "which could be an outcome or the item of that name. For the item, give --meaning names. "
        "For an outcome, list the values, as in --meaning 'a=left,b=right,tie=tie'.",
    )
    return outcome, _NAMES_DESCRIPTION


def has_verdicts(
    column: TextColumn,
    left: TextColumn,
    right: TextColumn,
    markers: Markers | None,
    meaning: Meaning,
) -> bool:
    """Return whether most values of `column` are verdicts. See `parse_verdicts` for the rest."""
    is_recognized = match_item_names(column, left, right) != UNRECOGNIZED
    if len(column.values) <= _MAX_VERDICT_WORDS:
        values = [value[:80] for value in _list_values(column)]
        sides = _parse_side_words(values, column.name, left.name, right.name, markers)
        words = [meaning.definitions.get(value, parse_word(value)) for value in values]
        is_recognized |= column.expand_mask(np.max([*sides, words], axis=0) != UNRECOGNIZED)
    is_decided = ~column.is_in(UNDECIDED_VALUES)
    return bool(2 * (is_recognized & is_decided).sum() > is_decided.sum())


def find_naming_rows(
    verdicts: TextColumn, left: TextColumn, right: TextColumn, outcome: AnyArray
) -> BoolArray:
    """Return the rows whose `verdicts` give their `outcome` by an item's or a column's name."""
    positions = {word for markers in column_names.SIDE_MARKERS for word in markers}
    names = {normalize_name(left.name), normalize_name(right.name)} - positions
    is_column = np.array([normalize_name(value) in names for value in verdicts.values], bool)
    is_item: BoolArray = match_item_names(verdicts, left, right) == outcome
    return is_item | verdicts.expand_mask(is_column)


def _list_values(column: TextColumn) -> list[str]:
    """Return the values of `column` in lower case, with a score such as [3, 1] as 3-1."""
    pattern = r"""^\[["']?([\d.]+)["']?, ?["']?([\d.]+)["']?\]$"""
    return column.lowercase.str.replace(pattern, "$1-$2").to_list()


def match_item_names(verdicts: TextColumn, left: TextColumn, right: TextColumn) -> AnyArray:
    """Return the side that each verdict names. An exact match overrides one in another case."""
    outcome = np.full(len(verdicts.codes), UNRECOGNIZED, np.int8)
    for attribute in ("lowercase", "values"):
        values = getattr(verdicts, attribute)
        categories = values.filter(values != "").unique()
        left_indices, right_indices = (
            find_indices(categories, getattr(side, attribute)) for side in (left, right)
        )
        if max(left_indices.max(initial=-1), right_indices.max(initial=-1)) < 0:
            break
        winners = find_indices(categories, values)[verdicts.codes]
        outcome[(winners >= 0) & (left_indices[left.codes] == winners)] = LEFT
        outcome[(winners >= 0) & (right_indices[right.codes] == winners)] = RIGHT
    return outcome


def _are_headers_items(
    verdicts: TextColumn, left: TextColumn, right: TextColumn, is_name: BoolArray
) -> bool:
    """Return whether verdicts A and B, under columns A and B, are items, since an item C occurs."""
    names = [left.name, right.name]
    is_verdict, is_left, is_right = (
        column.expand_mask(column.values.is_in(names)) for column in (verdicts, left, right)
    )
    has_other_item = (is_name & ~(is_left & is_right)).any()
    return bool("".join(names).isalpha() and is_verdict[is_name].all() and has_other_item)


def parse_word(value: str) -> int:
    """Return the outcome of a word or score whose meaning is the same in every table."""
    if value in ("=", "a=b"):
        return TIE
    if not (match := SCORE.fullmatch(value)):
        return _OUTCOME_BY_WORD.get(normalize_name(value), UNRECOGNIZED)
    left, right = (float(re.sub("1/2|½", ".5", match[side]).replace(",", ".")) for side in (1, 2))
    if match[3] and (int(match[3]) > left or int(match[4]) > right):
        return UNRECOGNIZED  # not the score at half time, so possibly a penalty shoot-out
    return LEFT if left > right else RIGHT if left < right else TIE


def _parse_side_words(
    values: Sequence[str], column: str, left: str, right: str, markers: Markers | None
) -> tuple[AnyArray, AnyArray]:
    """Return each value's side by the columns' own words, and by the best `_POSITION_MARKERS`."""
    codes = build_side_codes(markers, column, "x" in values) if markers else {}
    for side, name in ((LEFT, normalize_name(left)), (RIGHT, normalize_name(right))):
        if not name.isdigit():
            codes[name] = side

    def parse_side(value: str, markers: Markers) -> int:
        text = normalize_name(value.partition(">")[0])  # as in A>B
        if not any(map(str.isalpha, text)):
            return UNRECOGNIZED
        side = column_names.parse_side_value(re.sub(r"^a(?=[12]$)", "", text), markers)
        return UNRECOGNIZED if side is None else side

    def parse_sides(markers: Markers) -> AnyArray:
        return np.array([parse_side(value, markers) for value in values], np.int8)

    keys = [normalize_name(value) if value[:1].isalpha() else value for value in values]
    specific = np.array([codes.get(key, UNRECOGNIZED) for key in keys], np.int8)
    if markers:
        specific = np.where(specific == UNRECOGNIZED, parse_sides(markers), specific)
    # Beside H, A means away, and beside W, L means a loss.
    is_sport = {"a": "h" in codes or "h" in keys, "l": "w" in keys}
    marker_sets = [pair for pair in _POSITION_MARKERS if not is_sport.get(pair[0])]
    candidates = map(parse_sides, marker_sets)
    return specific, max(candidates, key=lambda sides: np.count_nonzero(sides != UNRECOGNIZED))


def build_side_codes(markers: Markers, column: str, has_x: bool) -> dict[str, int]:
    """Return the short words and codes whose meaning follows from the columns' names."""
    codes: dict[str, int] = {}
    home_markers = {"home", "host"} & set(markers)
    first, second = (RIGHT, LEFT) if markers[1] in (*home_markers, "1") else (LEFT, RIGHT)
    if home_markers:
        codes |= {"h": first, "a": second, "v": second, "d": TIE}
    if (home_markers and has_x) or set(markers) == {"1", "2"}:
        codes |= {"1": first, "2": second, "1.0": first, "2.0": second, "x": TIE, "1.5": TIE}
    if markers == column_names.OPPONENT_MARKERS:
        codes |= dict.fromkeys(("w", "win", "won"), LEFT) | dict.fromkeys(("d", "t"), TIE)
        codes |= dict.fromkeys(("l", "loss", "lost", "lose"), RIGHT)
    if (side := column_names.parse_flag_name(normalize_name(column), markers)) is not None:
        codes |= {word: side if is_true else 1 - side for word, is_true in BOOLEANS.items()}
        codes |= dict.fromkeys(("0.5", "0,5", "0.50", "½"), TIE)
    return codes


def _check_recognized(verdicts: TextColumn, outcome: AnyArray) -> None:
    is_unrecognized = outcome == UNRECOGNIZED
    if not is_unrecognized.any():
        return
    has_winner = np.isin(outcome, (LEFT, RIGHT))
    is_numeric = verdicts.expand_mask(~np.isnan(verdicts.numbers))
    is_coded = not has_winner.any() or is_numeric[is_unrecognized | has_winner].all()
    row = int(is_unrecognized.argmax())
    value = verdicts.values[int(verdicts.codes[row])]
    raise (UnknownCodesError if is_coded else InputError)(
        f"{verdicts.format_location(row)} has the {verdicts.name} {format_value(value)}, which is "
        "not a side, a tie, a score or the name of one of its items. "
        + suggest_meaning(verdicts, is_unrecognized | has_winner if is_coded else is_unrecognized)
    )


def _describe_values(values: Sequence[str], outcomes: AnyArray) -> str:
    if any(map(SCORE.fullmatch, values)):
        return SCORES_DESCRIPTION
    entries = [
        value if value == str(Outcome(outcome)) else f"{value}={Outcome(outcome)!s}"
        for outcome, value in sorted(set(zip(outcomes.tolist(), values, strict=True)))
        if outcome >= 0
    ]
    description = ", ".join(entries[:_MAX_DESCRIBED_VALUES])
    return f"{description}, ..." if len(entries) > _MAX_DESCRIBED_VALUES else description
