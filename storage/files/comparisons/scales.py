"""Interprets an outcome column of numbers: probabilities, graded preferences or margins."""

import attrs
import numpy as np

from duelrank.core.utils.arrays import AnyArray, FloatArray
from duelrank.core.utils.text import normalize_name
from duelrank.storage.files.comparisons import column_names, verdicts
from duelrank.storage.files.comparisons.column_names import Markers
from duelrank.storage.files.comparisons.meanings import Meaning
from duelrank.storage.files.comparisons.verdicts import LEFT, RIGHT, TIE, UNDECIDED, UNRECOGNIZED
from duelrank.storage.files.formats.column import TextColumn

PROBABILITY_SCALES = ((1.0, 0.0), (0.0, 1.0))  # of the left item, and of the right


def infer_scale(column: TextColumn, markers: Markers | None, meaning: Meaning) -> Meaning:
    """Return `meaning` with a scale, if `column` has fractions between the two sides' codes."""
    is_fraction = column.numbers % 1 > 0
    if meaning.scale or meaning.are_names or np.isnan(column.numbers).all():
        return meaning
    side = markers and column_names.parse_probability_name(normalize_name(column.name), markers)
    codes = verdicts.build_side_codes(markers, column.name, False) if markers else {}
    codes |= meaning.definitions
    if side is not None and not meaning.definitions.keys() & {"0", "1"}:
        return attrs.evolve(meaning, scale=PROBABILITY_SCALES[int(side)])
    if column.lowercase.filter(is_fraction).is_in(list(codes)).all():
        return meaning
    for ends in ((0, 1), (1, 0), (1, 2), (2, 1)):
        if [codes.get(str(end)) for end in ends] == [LEFT, RIGHT]:
            return attrs.evolve(meaning, scale=ends)
    return meaning


def is_numeric_meaning(meaning: Meaning) -> bool:
    """Return whether `meaning` defines a scale or the sign of a margin."""
    return meaning.scale is not None or meaning.definitions.get("positive") in (LEFT, RIGHT)


def parse_numeric_verdicts(
    column: TextColumn, meaning: Meaning
) -> tuple[AnyArray, FloatArray | None, str]:
    """Return each row's outcome, its shares by outcome value for a scale, and a description."""
    numbers = column.numbers
    # Words, and the numbers that the user defines, keep their own meaning.
    is_word = np.isnan(numbers) | column.lowercase.is_in(list(meaning.definitions)).to_numpy()
    by_value = np.full(len(numbers), LEFT, np.int8)
    by_value[is_word] = [
        meaning.definitions.get(
            value, UNDECIDED if value in verdicts.UNDECIDED_VALUES else verdicts.parse_word(value)
        )
        for value in column.lowercase.filter(is_word)
    ]
    column.reject_rows(column.expand_mask(by_value == UNRECOGNIZED), "which is not a number.")
    if meaning.scale is None:
        side = meaning.definitions["positive"]
        by_sign = np.select([numbers > 0, numbers < 0], [side, 1 - side], TIE)
        description = f"a margin; positive={('left', 'right')[side]}"
        return np.where(is_word, by_value, by_sign)[column.codes], None, description

    left_end, right_end = meaning.scale
    left_shares = (numbers - right_end) / (left_end - right_end)
    column.reject_rows(
        column.expand_mask(~is_word & ((left_shares < 0) | (left_shares > 1))),
        f"which is outside its scale. Give the scale with --meaning LEFT..RIGHT, and any other "
        f"code after it, as in --meaning {left_end:g}..{right_end:g},CODE=skip.",
    )
    shares = to_counts(by_value)
    shares[:2, ~is_word] = left_shares[~is_word], 1 - left_shares[~is_word]
    description = f"shares of a win, from {left_end:g}=left to {right_end:g}=right"
    return by_value[column.codes], shares[:, column.codes], description


def to_counts(outcome: AnyArray) -> FloatArray:
    """Return an (outcome value, row) array with a 1 for each `outcome`."""
    values = np.arange(max(TIE + 1, outcome.max(initial=0) + 1))
    return np.asarray(outcome == values[:, None], np.float64)
