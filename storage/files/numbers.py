"""Converts the numeric columns of a text file, so that a Python judge finds 9 less than 10."""

import re
from collections.abc import Sequence
from typing import Any

from duelrank.core.items import Items

# A leading zero or plus sign, or more digits than a float holds, marks an id.
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_MISSING_VALUES = frozenset({"-", "?", "na", "n/a", "#n/a", "nan", "none", "null"})


class _SpelledFloat(float):
    """A number whose `text` differs from Python's, so that version 3.10 does not print as 3.1."""

    text: str

    def __str__(self) -> str:
        return self.text


_SpelledFloat.__name__ = "float"  # in the `TypeError` of a judge that expects text


def parse_numbers(items: Items) -> Items:
    """Return `items` with numbers in each column of their payloads whose cells all spell one.

    An empty cell stays None, and one that marks a missing value stays text. The labels and content
    hashes do not change.
    """
    payloads = items.payloads
    if isinstance(payloads[0], dict):
        names = list(payloads[0])
        columns = [_parse_column([row[name] for row in payloads]) for name in names]
        payloads = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    else:
        payloads = _parse_column(payloads)
    return Items(items.keys, payloads, items.text_payloads, table=items.table)


def _parse_column(cells: Sequence[str | None]) -> Sequence[Any]:
    texts = {cell for cell in cells if cell and cell.lower() not in _MISSING_VALUES}
    if not all(map(_NUMBER.fullmatch, texts)):
        return cells
    return [_parse_number(cell) if cell in texts else cell for cell in cells]


def _parse_number(text: str) -> float:
    number = int(text) if text.lstrip("-").isdigit() else float(text)
    if str(number) != text:
        number = _SpelledFloat(text)
        number.text = text
    return number
