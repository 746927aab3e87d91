"""A dictionary-encoded column of text.

A log has many rows but few distinct values, so each value is normalized and parsed only once.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

import attrs
import numpy as np
import polars as pl

from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import (
    AnyArray,
    BoolArray,
    FloatArray,
    IdArray,
    IntArray,
    to_object_array,
)
from duelrank.core.utils.text import format_value
from duelrank.storage.files.source import normalize_text

# What spreadsheets and statistics programs write in a cell that has no value.
MISSING_VALUES = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "\u2013", "\u2014")
TRUE_VALUES = ("1", "1.0", "1,0", "true", "yes", "y", "t")
FALSE_VALUES = ("0", "0.0", "0,0", "false", "no", "n", "f")
BOOLEANS = dict.fromkeys(TRUE_VALUES, True) | dict.fromkeys(FALSE_VALUES, False)

_CARDINALITY_SAMPLE_ROWS = 20_000
_AMBIGUOUS_NUMBER = r"^[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}([., '\u202f\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


def normalize_texts(texts: pl.Series) -> pl.Series:
    """Apply `normalize_text` to `texts`. Trimmed ASCII, the common case, is skipped."""
    indices = texts.str.contains(r"[^ -~]|^ | $").arg_true()
    if indices.is_empty():
        return texts
    return texts.clone().scatter(indices, list(map(normalize_text, texts.gather(indices))))


def find_indices(categories: pl.Series, texts: pl.Series) -> IdArray:
    """Return the index of each of `texts` among the distinct `categories`, or -1."""
    indices = texts.cast(pl.Enum(categories), strict=False).to_physical().cast(pl.Int32)
    return indices.fill_null(-1).to_numpy()


def _encode_texts(texts: pl.Series) -> tuple[pl.Series, IdArray]:
    """Return the distinct `texts` in order of appearance, and each text's index among them."""
    if texts.head(_CARDINALITY_SAMPLE_ROWS).n_unique() <= _CARDINALITY_SAMPLE_ROWS * 0.9:
        categories = pl.Categories.random()  # its own, so that the codes are consecutive from 0
        categorical = texts.cast(pl.Categorical(categories))
        return categories.to_series(), categorical.to_physical().to_numpy().view(np.int32)
    # With a million distinct values, this is three times as fast as the cast.
    rows = texts.to_frame("text").with_row_index()
    first_rows = rows.select(pl.col("index").first().over("text")).to_series().to_numpy()
    is_first = first_rows == rows["index"].to_numpy()
    return texts.filter(is_first), (np.cumsum(is_first, dtype=np.int32) - 1).take(first_rows)


@attrs.frozen(eq=False)
class TextColumn:
    """A column as its distinct values and a code for each row.

    Attributes:
        name: The column's name.
        values: The normalized values. An empty cell's value is "".
        codes: For each row, an index into `values`.
        format_location: Returns the location of a row index, for messages.
    """

    name: str
    values: pl.Series
    codes: IdArray
    format_location: Callable[[int], str]

    @classmethod
    def from_series(cls, texts: pl.Series, format_location: Callable[[int], str]) -> TextColumn:
        """Encode `texts`, whose rows `format_location` describes."""
        values, codes = _encode_texts(texts.fill_null(""))
        return cls(texts.name, normalize_texts(values.alias(texts.name)), codes, format_location)

    def select_rows(self, rows: IntArray, format_location: Callable[[int], str]) -> TextColumn:
        """Return the column at the indices `rows`, which `format_location` then describes."""
        codes, is_used = self.codes[rows], np.zeros(len(self.values), bool)
        is_used[codes] = True
        new_codes = np.cumsum(is_used, dtype=np.int32) - 1
        return TextColumn(self.name, self.values.filter(is_used), new_codes[codes], format_location)

    @cached_property
    def lowercase(self) -> pl.Series:
        """The values in lower case."""
        return self.values.str.to_lowercase()

    @cached_property
    def numbers(self) -> FloatArray:
        """The values that are plain numbers or percentages, and NaN for the others."""
        texts = self.values.str.replace(",", ".").str.replace("\u2212", "-")
        numbers = texts.str.replace(" ?%$", "e-2").cast(pl.Float64, strict=False).to_numpy()
        return np.where(np.isfinite(numbers), numbers, np.nan)

    @property
    def is_empty(self) -> BoolArray:
        """Whether each row is empty."""
        return self.expand_mask(self.values == "")

    def expand_mask(self, value_mask: pl.Series | BoolArray) -> BoolArray:
        """Convert `value_mask`, which has an entry for each value, to a mask of rows."""
        mask = value_mask.to_numpy() if isinstance(value_mask, pl.Series) else value_mask
        return mask.take(self.codes) if mask.any() else np.zeros(len(self.codes), bool)

    def is_in(self, words: Iterable[str]) -> BoolArray:
        """Return whether each row's value, in lower case, is one of `words`."""
        return self.expand_mask(self.lowercase.is_in(list(words)))

    def reject_rows(self, row_mask: BoolArray, reason: str) -> None:
        """Raise InputError for the first row in `row_mask`, if any, with its value and `reason`."""
        if row_mask.any():
            row = int(row_mask.argmax())
            value = self.values[int(self.codes[row])]
            content = (
                f"the {self.name} {format_value(value)}, {reason}" if value else f"no {self.name}."
            )
            raise InputError(f"{self.format_location(row)} has {content}")

    def check_not_empty(self) -> None:
        """Raise InputError for the first empty row, if any."""
        self.reject_rows(self.is_empty, "")

    def to_texts(self) -> AnyArray:
        """Return each row's value, or None where it is empty."""
        return to_object_array([value or None for value in self.values.to_list()])[self.codes]

    def parse_booleans(self) -> BoolArray:
        """Return each row's boolean, or False where it is missing."""
        is_valid = self.is_in((*BOOLEANS, *MISSING_VALUES))
        self.reject_rows(~is_valid, "which is neither true nor false.")
        return self.is_in(TRUE_VALUES)

    def parse_numbers(
        self, minimum: float = -np.inf, maximum: float = np.inf, are_counts: bool = False
    ) -> FloatArray:
        """Return each row's number, from `minimum` to `maximum`, or NaN where it is missing.

        With `are_counts`, a comma as in 1,234 separates thousands, since counts are mostly whole.
        """
        values, is_missing = self.values, self.lowercase.is_in(MISSING_VALUES).to_numpy()
        is_ambiguous = values.str.contains(_AMBIGUOUS_NUMBER)
        unambiguous = values.filter(~is_ambiguous)
        has_comma = unambiguous.str.contains(r",(\d{1,2}|\d{4,})$|^0,|\d{4},|\..*\.").any()
        has_point = unambiguous.str.contains(r"\.(\d{1,2}|\d{4,})$|^0\.|\d{4}\.|,.*,").any()
        if has_comma == has_point:
            has_unusual_mark = values.str.contains("." if are_counts else ",", literal=True)
            self.reject_rows(
                self.expand_mask(is_ambiguous & has_unusual_mark),
                "which could be thousands or decimals. Write it with no thousands separator, and "
                "with four decimals if it has any.",
            )
        decimal_mark = "," if has_comma and not has_point else "."
        numbers = values.cast(pl.Float64, strict=False).to_numpy(writable=True)
        is_unparsed = (np.isnan(numbers) | is_ambiguous.to_numpy()) & ~is_missing
        for code in np.flatnonzero(is_unparsed).tolist():
            numbers[code] = _parse_number(values[code], decimal_mark)
        is_invalid = ~np.isfinite(numbers) & ~is_missing
        self.reject_rows(self.expand_mask(is_invalid), "which is not a number.")
        bounds = (
            f"not from {minimum:g} to {maximum:g}" if maximum < np.inf else f"below {minimum:g}"
        )
        is_out_of_range = (numbers < minimum) | (numbers > maximum)
        self.reject_rows(self.expand_mask(is_out_of_range), f"which is {bounds}.")
        return numbers[self.codes]


def _parse_number(text: str, decimal_mark: str) -> float:
    match = _GROUPED_NUMBER.fullmatch(text)
    if match and match[1] != decimal_mark:
        text = text.replace(match[1], "")
    text = text.replace(",", ".").replace("\u2212", "-").replace("½", ".5")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return np.nan
