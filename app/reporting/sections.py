"""Titled blocks of labelled lines and tables, which the terminal and the HTML report both show."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

import attrs

from duelrank.core.utils.text import escape_unprintable, format_table, is_numeric_column

type Lines = list[tuple[str, str]]

_MIN_COST_DECIMALS, _DEFAULT_MAX_COST_DECIMALS = 2, 6


@attrs.frozen
class Table:
    """`cells` of text under a `caption`. The first row is the header. The last may be a total."""

    caption: str
    cells: list[list[str]]
    has_total: bool = False

    @classmethod
    def from_rows(
        cls, caption: str, rows: Sequence[Mapping[str, Any]], has_total: bool = False
    ) -> Table:
        """Return a table of `rows`, whose keys are the titles, without its empty columns.

        `caption` and `has_total` are the attributes. Integers get thousands separators.
        """
        titles = [title for title in rows[0] if any(row[title] not in (None, "") for row in rows)]
        cells = [[_format_cell(row[title]) for title in titles] for row in rows]
        return cls(caption, [titles, *cells], has_total)

    def get_numeric_columns(self) -> list[bool]:
        """Return whether each column holds numbers, which align right."""
        return list(map(is_numeric_column, zip(*self.cells, strict=True)))


def _format_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else escape_unprintable(str(value))


@attrs.frozen
class Section:
    """A `title` over (label, text) `lines`, then `tables`, then `notes` of one paragraph each."""

    title: str
    lines: Lines = attrs.field(factory=list)
    tables: list[Table] = attrs.field(factory=list)
    notes: list[str] = attrs.field(factory=list)

    def format_lines(self) -> list[str]:
        """Return the section as lines for a terminal, or none if it has only a title."""
        width = max((len(label) for label, _ in self.lines), default=0)
        blocks = [[f"{label:<{width}}  {text}" for label, text in self.lines]]
        blocks += [[table.caption, *format_table(table.cells)] for table in self.tables]
        body = [
            line and f"  {escape_unprintable(line)}"
            for block in (*blocks, self.notes)
            if block
            for line in ("", *filter(None, block))
        ]
        return [self.title, *body[1:]] if body else []


@attrs.frozen
class CostFormat:
    """Formats amounts of money with the same number of `decimals`, so that a column aligns."""

    decimals: int

    @classmethod
    def from_amounts(cls, amounts: Iterable[float | None]) -> CostFormat:
        """Use the fewest decimals that show all `amounts` exactly.

        There are at most six, unless the smallest amount needs more for two significant digits.
        """
        values = [amount for amount in amounts if amount]
        needed = 1 - math.floor(math.log10(min(map(abs, values), default=1)))
        limit = max(_DEFAULT_MAX_COST_DECIMALS, needed)
        exact = (
            decimals
            for decimals in range(_MIN_COST_DECIMALS, limit)
            if all(math.isclose(round(value, decimals), value) for value in values)
        )
        return cls(next(exact, limit))

    def format_number(self, amount: float | None) -> str | None:
        if amount is None:
            return None
        # Decimal rounds each half upward, where the binary float would round some of them down.
        with localcontext(rounding=ROUND_HALF_UP):
            return f"{Decimal(str(amount)):,.{self.decimals}f}"

    def format_money(self, amount: float, currency: str | None) -> str:
        return f"{self.format_number(amount)} {currency or ''}".rstrip()
