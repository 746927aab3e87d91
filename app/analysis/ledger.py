"""A ledger of calls, tokens and money, and the tables that reconcile it with an invoice."""

import enum
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any, NamedTuple

import attrs

from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_value

type Row = dict[str, Any]

LEDGER_HEADINGS = ("charge", "day", "model")
TOKEN_CLASSES = ("input", "cache_read", "cache_write", "output", "reasoning")
TOKENS_PER_PRICE = 1_000_000
COST_DECIMALS = 12


class CostBasis(enum.StrEnum):
    """How the cost of a call is known. The values are in the JSON and CSV output."""

    TOKENS = "tokens"  # the server's token counts, at known unit prices
    PER_CALL = "per_call"  # the judge's fixed price, `max_call_cost`
    REPORTED = "reported"  # an amount that was logged without unit prices
    UNPRICED = "unpriced"  # token counts with no price and no amount
    FREE = "free"
    # The following are charged at their reservation. The provider bills that or less.
    NO_REPLY = "no_reply"
    FAILED = "failed"
    NO_AMOUNT = "no_amount"  # the reply had no token counts, or the model has no known price

    @property
    def is_confirmed(self) -> bool:
        return self not in (CostBasis.NO_REPLY, CostBasis.FAILED, CostBasis.NO_AMOUNT)


class CallGroup(NamedTuple):
    """What the calls of one ledger entry have in common.

    Attributes:
        day: The UTC date on which they were sent, in ISO format. It is None in an imported log.
        server: The URL of the model's server.
        model: The model, as the server named it.
        currency: "USD", or None for a judge that counts in a unit of its own.
        prices: The unit price of each token class, "request" or "per_call" that applied.
    """

    day: str | None
    server: str | None
    model: str | None
    currency: str | None
    basis: CostBasis
    prices: tuple[tuple[str, float], ...] = ()


@attrs.frozen
class LedgerEntry:
    """The totals of some calls of one `group`. `tokens` has counts by `TOKEN_CLASSES`."""

    group: CallGroup
    calls: int
    items_shown: int
    tokens: Mapping[str, int]
    cost: float


@attrs.frozen
class Period:
    """The UTC days from `since` to `until`, both included. None is no limit."""

    since: str | None = None
    until: str | None = None

    @classmethod
    def from_days(cls, since: date | str | None, until: date | str | None) -> Period:
        """Return the period from `since` to `until`, which are dates or their ISO text."""
        period = cls(_parse_day("since", since), _parse_day("until", until))
        if period.since and period.until and period.since > period.until:
            raise InputError(f"since={period.since} is after until={period.until}.")
        return period

    @property
    def is_limited(self) -> bool:
        return bool(self.since or self.until)

    def includes_day(self, day: str | None) -> bool:
        """Return whether `day` is in the period. An unknown day is only in an unlimited one."""
        if day is None:
            return not self.is_limited
        return (self.since or day) <= day <= (self.until or day)


def _parse_day(name: str, day: date | str | None) -> str | None:
    if day is None:
        return None
    try:
        return date.fromisoformat(str(day)).isoformat()
    except ValueError:
        message = f"{name} must be a date such as 2027-01-31, got {format_value(day)}."
        raise InputError(message) from None


@attrs.frozen
class Ledger:
    """The `entries` of one session or of many."""

    entries: tuple[LedgerEntry, ...] = ()

    def select_period(self, period: Period) -> Ledger:
        """Return the entries that are in `period`."""
        return Ledger(
            tuple(entry for entry in self.entries if period.includes_day(entry.group.day))
        )

    def compute_totals(self) -> Row:
        """Return the calls, tokens and money of all entries, which must share one currency."""
        currency = next((entry.group.currency for entry in self.entries), None)
        return _sum_entries(self.entries) | {"currency": currency}

    def tabulate(self, heading: str) -> list[Row]:
        """Return the table for `heading`, which is one of `LEDGER_HEADINGS`."""
        if heading == "charge":
            return self.list_charges()
        return self.sum_by("day") if heading == "day" else self.sum_by("server", "model")

    def sum_by(self, *fields: str) -> list[Row]:
        """Return the totals for each value of the `CallGroup` `fields`, and each currency."""
        fields = (*fields, "currency")
        groups = defaultdict(list)
        for entry in self.entries:
            groups[tuple(getattr(entry.group, name) for name in fields)].append(entry)
        return [
            dict(zip(fields[:-1], key, strict=False)) | Ledger(tuple(groups[key])).compute_totals()
            for key in sorted(groups, key=_get_sort_key)
        ]

    def list_charges(self, by_day: bool = True) -> list[Row]:
        """Return the lines of an invoice, confirmed ones first. Their amounts sum to the cost.

        There is one for each model, kind of charge and unit price and, with `by_day`, each day.
        """
        fields = ("day", "server", "model") if by_day else ("server", "model")
        lines = defaultdict(list)
        for entry in self.entries:
            group = entry.group
            prefix = (not group.basis.is_confirmed, *(getattr(group, name) for name in fields))
            for line in _split_entry(entry):
                key = (*prefix, group.currency, _CHARGE_ORDER.index(line.charge), line.unit_price)
                lines[key].append((group, line))
        rows = []
        for key in sorted(lines, key=_get_sort_key):
            group, first = lines[key][0]
            amounts = [line.amount for _, line in lines[key] if line.amount is not None]
            is_tokens = first.charge in TOKEN_CLASSES
            rows.append(
                {name: getattr(group, name) for name in fields}
                | {
                    "charge": first.charge,
                    "confirmed": group.basis.is_confirmed,
                    "quantity": sum(line.quantity for _, line in lines[key]),
                    "unit": "token" if is_tokens else "call",
                    "unit_price": first.unit_price,
                    "units_per_price": TOKENS_PER_PRICE if is_tokens else 1,
                    "amount": _sum_costs(amounts) if amounts else None,
                    "currency": group.currency,
                }
            )
        return rows


class _ChargeLine(NamedTuple):
    charge: str
    quantity: int
    unit_price: float | None
    amount: float | None


_CHARGE_ORDER = (*TOKEN_CLASSES, "request", *map(str, CostBasis))


def _split_entry(entry: LedgerEntry) -> Iterator[_ChargeLine]:
    basis, prices = entry.group.basis, dict(entry.group.prices)
    for name, count in entry.tokens.items():
        if count:
            price = prices.get(name)
            amount = None if price is None else count * price / TOKENS_PER_PRICE
            yield _ChargeLine(name, count, price, amount)
    if "request" in prices:
        yield _ChargeLine(
            "request", entry.calls, prices["request"], entry.calls * prices["request"]
        )
    if basis not in (CostBasis.TOKENS, CostBasis.FREE):
        is_known = entry.cost or basis is CostBasis.REPORTED
        yield _ChargeLine(
            str(basis), entry.calls, prices.get(basis), entry.cost if is_known else None
        )


def _sum_entries(entries: tuple[LedgerEntry, ...]) -> Row:
    tokens: Counter[str] = Counter()
    for entry in entries:
        tokens.update(entry.tokens)
    unconfirmed = [entry for entry in entries if not entry.group.basis.is_confirmed]
    return {
        "calls": sum(entry.calls for entry in entries),
        "items_shown": sum(entry.items_shown for entry in entries),
        # As a server counts them: input includes the cached tokens, and output the reasoning.
        "input_tokens": tokens["input"] + tokens["cache_read"] + tokens["cache_write"],
        "cache_read_tokens": tokens["cache_read"],
        "cache_write_tokens": tokens["cache_write"],
        "output_tokens": tokens["output"] + tokens["reasoning"],
        "reasoning_tokens": tokens["reasoning"],
        "free_calls": sum(entry.calls for entry in entries if entry.group.basis is CostBasis.FREE),
        "unpriced_calls": sum(
            entry.calls
            for entry in entries
            if entry.group.basis is CostBasis.UNPRICED
            or not (entry.group.basis.is_confirmed or entry.cost)
        ),
        "unconfirmed_calls": sum(entry.calls for entry in unconfirmed),
        "confirmed_cost": _sum_costs(
            entry.cost for entry in entries if entry.group.basis.is_confirmed
        ),
        "unconfirmed_cost": _sum_costs(entry.cost for entry in unconfirmed),
        "cost": _sum_costs(entry.cost for entry in entries),
    }


def _sum_costs(costs: Iterable[float]) -> float:
    return round(math.fsum(costs), COST_DECIMALS)


def _get_sort_key(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Sort None after every other value."""
    return tuple((value is None, value) for value in values)
