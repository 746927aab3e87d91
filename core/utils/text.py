"""Escaping and formatting of user-supplied text."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

lazy from rich.cells import cell_len

# Control codes, direction overrides and lone surrogates can rewrite or break a terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

_NUMERIC = re.compile(r"[-\d.,]*")
_MAX_PADDED_WIDTH = 60

_TRUNCATING_REPR = reprlib.Repr()
_TRUNCATING_REPR.maxstring = _TRUNCATING_REPR.maxother = 80


def _escape_match(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def escape_unprintable(text: str) -> str:
    """Return `text` on one line, with control characters as backslash escapes."""
    return text if text.isprintable() else _UNPRINTABLE.sub(_escape_match, text)


def escape_unstorable(text: str) -> str:
    """Return `text` with the characters that databases reject as backslash escapes."""
    return text if text.isprintable() else _UNSTORABLE.sub(_escape_match, text)


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def format_value(value: object) -> str:
    """Return the `repr` of `value` for a message, truncated if it is long."""
    return _TRUNCATING_REPR.repr(value)


def format_labels(labels: Sequence[str], limit: int = 4) -> str:
    """Return the first `limit` of `labels`, quoted, followed by the number of others."""
    suffix = f" and {len(labels) - limit:,} more" if len(labels) > limit else ""
    return ", ".join(format_value(label) for label in labels[:limit]) + suffix


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, pluralized unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_numeric_column(column: Sequence[str]) -> bool:
    """Return whether the cells of `column`, after its header, are numbers."""
    return column[0] != "item" and bool(_NUMERIC.fullmatch("".join(column[1:])))


def format_table(cells: Sequence[Sequence[str]]) -> list[str]:
    """Return the aligned lines of `cells`, whose first row is the header. Numbers align right."""
    return format_columns(zip(*cells, strict=True))


def format_columns(columns: Iterable[Sequence[str]]) -> list[str]:
    """As `format_table`, for `columns` that each start with their heading."""
    padded = map(_pad_column, columns)
    return list(map(str.rstrip, map("  ".join, zip(*padded, strict=True))))


def _pad_column(column: Sequence[str]) -> Iterator[str]:
    justify = str.rjust if is_numeric_column(column) else str.ljust
    if all(map(str.isascii, column)):
        return map(justify, column, repeat(min(max(map(len, column)), _MAX_PADDED_WIDTH)))
    widths = list(map(cell_len, column))
    max_width = min(max(widths), _MAX_PADDED_WIDTH)
    lengths = [len(cell) + max_width - size for cell, size in zip(column, widths, strict=True)]
    return map(justify, column, lengths, strict=True)
