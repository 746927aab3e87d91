"""Parses the option `meaning`, and proposes values for it that fit a column."""

import re
from collections.abc import Mapping

import attrs
import numpy as np

from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.arrays import BoolArray, FloatArray
from duelrank.core.utils.text import format_labels, format_value
from duelrank.storage.files.formats.column import BOOLEANS, TextColumn

OUTCOME_BY_NAME = {str(outcome): outcome.value for outcome in Outcome}
_OUTCOME_BY_MEANING = OUTCOME_BY_NAME | {"first": Outcome.LEFT.value}
_NUMBER = r"\s*([-+]?\d+(?:\.\d+)?)\s*"
_WIN, _LOSS = re.compile("w|wins?|won"), re.compile("l|loss|lose|lost")


@attrs.frozen
class Meaning:
    """The option `meaning`, which says what the values of an outcome column stand for.

    Attributes:
        definitions: An `Outcome` value for each value in lower case.
        scale: The numbers for a certain win of the left item and of the right, as in "1..7".
        are_names: Whether the values are the names of items.
    """

    definitions: Mapping[str, int] = attrs.field(factory=dict)
    scale: tuple[float, float] | None = None
    are_names: bool = False


def parse_meaning(text: str) -> Meaning:
    """Parse `text`, such as "1=left,0=right", "1..7,0=skip" or "names"."""
    if text == "names":
        return Meaning(are_names=True)
    definitions: dict[str, int] = {}
    scale = None
    # A value may contain a comma, as 0,5 does, so an entry ends only after its "=word".
    pattern = rf"(?:{_NUMBER}\.\.{_NUMBER}|(.+?)=\s*(\w+)\s*)(?:[,;]|$)|(.+)"
    for match in re.finditer(pattern, text.lower()):
        left_end, right_end, value, word, remainder = match.groups()
        if remainder or (left_end and float(left_end) == float(right_end)):
            raise InputError(
                f"Write the meaning as in '1=left,0=right' or '1..7', not {format_value(text)}."
            )
        if left_end:
            scale = float(left_end), float(right_end)
        elif word in _OUTCOME_BY_MEANING:
            value = value.strip()
            variants = (value, f"{value}.0", f"{value},0", value.replace(".", ","))
            definitions |= dict.fromkeys(variants, _OUTCOME_BY_MEANING[word])
        else:
            raise create_unknown_name_error("meaning", word, ("left", "right", "tie", "skip"))
    return Meaning(definitions, scale)


def suggest_meaning(column: TextColumn, row_mask: BoolArray) -> str:
    """Return how to define the values of `column` in `row_mask`.

    It proposes both directions where the values show no direction, and a tie only for the
    midpoint of two codes, so that no proposal is wrong without the user's choosing it.
    """
    codes = np.unique(column.codes[row_mask])
    numbers, words = np.unique(column.numbers[codes]), set(column.lowercase[codes])
    if not np.isnan(numbers).any() and (hint := _suggest_for_numbers(numbers)):
        return hint
    for is_first, is_second in ((BOOLEANS.get, _is_false), (_WIN.fullmatch, _LOSS.fullmatch)):
        first, second = (sorted(filter(test, words)) for test in (is_first, is_second))
        if first and len(first) + len(second) == len(words) <= 3:
            return _ask_for_side(first[0], second[:1])
    first_value = column.values[int(column.codes[row_mask.argmax()])]
    others = sorted(words - {first_value.lower()})
    return (
        f"Define it with --meaning {format_value(f'{first_value}=MEANING')}, where MEANING is "
        "left, right, tie or skip." + (f" So too {format_labels(others)}." if others else "")
    )


def _is_false(word: str) -> bool:
    return BOOLEANS.get(word) is False


def _suggest_for_numbers(numbers: FloatArray) -> str | None:
    """Return how to define the distinct, sorted `numbers`, as codes, margins or a scale."""
    low, high = numbers[0], numbers[-1]
    if set(numbers) <= {0, 1} or set(numbers) in ({-1, 1}, {1, 2}):
        return _ask_for_side("1", [f"{number:g}" for number in numbers if number != 1] or ["0"])
    if list(numbers) in ([0, 0.5, 1], [-1, 0, 1]):
        return _ask_for_side("1", [f"{low:g}"], f"{numbers[1]:g}")
    if low >= 0 and high <= 1:
        return (
            "If it is the left item's probability of winning, give --meaning 1..0. If it is the "
            "right's, give --meaning 0..1."
        )
    if low < 0:
        return (
            "If it is a margin, give --meaning positive=left or --meaning positive=right, for the "
            "side that a positive one favors."
        )
    if len(numbers) > 3:
        return (
            "If it is a scale of preference, give --meaning LEFT..RIGHT, with the ends of the "
            f"scale that favor each side. Its values are from {low:g} to {high:g}."
        )
    entries = ",".join(f"{number:g}=MEANING" for number in numbers)
    return f"Define each code with --meaning {entries}, where MEANING is left, right, tie or skip."


def _ask_for_side(first: str, second: list[str], tie: str | None = None) -> str:
    meanings = " or --meaning ".join(
        ",".join([f"{first}={side}", *(f"{code}={opposite}" for code in second)])
        + (f",{tie}=tie" if tie else "")
        for side, opposite in (("left", "right"), ("right", "left"))
    )
    return f"Which side does {first} mean? Give --meaning {meanings}."
