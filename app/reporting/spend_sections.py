"""A ledger in words and tables, from which an invoice can be reconciled."""

from collections.abc import Sequence

from duelrank.analysis.audit import Audit
from duelrank.analysis.description import JUDGE_UNIT
from duelrank.analysis.ledger import TOKENS_PER_PRICE, CostBasis, Ledger, Period, Row
from duelrank.core.utils.text import format_count
from duelrank.reporting.sections import CostFormat, Lines, Section, Table

_CHARGE_LABELS = {
    "input": "input tokens, not cached",
    "cache_read": "input tokens, read from cache",
    "cache_write": "input tokens, written to cache",
    "output": "output tokens",
    "reasoning": "output tokens, reasoning",
    "request": "request fees",
    CostBasis.PER_CALL: "calls at a fixed price",
    CostBasis.REPORTED: "calls, at the amount reported",
    CostBasis.UNPRICED: "calls with no known price",
    CostBasis.NO_REPLY: "calls whose run ended before the reply",
    CostBasis.FAILED: "calls that failed or timed out",
    CostBasis.NO_AMOUNT: "replies with no token count or price",
}
_NON_VOTE_LABELS = {
    "skipped": "skipped by the judge",
    "unavailable": "with no answer available",
    "failed": "with no usable answer",
    "unserved": "with a server or network error",
    "unknown": "with no reply logged",
}
_UNCONFIRMED_NOTE = (
    "An unconfirmed call counts at the most that it could cost, and may be billed for less or not "
    "at all."
)


def describe_spend(audit: Audit) -> Section:
    """Return the money, calls and tokens of the session in `audit`."""
    if audit.record is None:
        money = CostFormat.from_amounts([audit.cost]).format_money(audit.cost, None)
        return Section("Spend", [("Total cost", money), ("Comparisons", f"{audit.comparisons:,}")])
    if audit.is_import and not audit.cost:
        return Section("Spend", [("Imported", format_count(audit.comparisons, "comparison"))])
    [section] = describe_ledger(audit.ledger, audit.period)
    # With a period, the remaining figures have another scope than those above.
    scope = ", whole session" if audit.period.is_limited else ""
    lines = [(f"{label}{scope}", text) for label, text in _describe_limits_and_outcomes(audit)]
    return Section(section.title, section.lines + lines, section.tables, section.notes)


def _describe_limits_and_outcomes(audit: Audit) -> Lines:
    budget = "with no budget" if audit.budget is None else f"of a budget of {audit.budget:,}"
    lines = [("Comparisons", f"{audit.comparisons:,} answered, {budget}")]
    if audit.undone:
        lines.append(("Taken back", f"{format_count(audit.undone, 'answer')}, undone or excluded"))
    counts = {label: getattr(audit, name) for name, label in _NON_VOTE_LABELS.items()}
    if non_votes := [f"{count:,} {label}" for label, count in counts.items() if count]:
        lines.append(("Unanswered calls", "; ".join(non_votes)))
    if audit.reused:
        answers = format_count(audit.reused, "answer")
        lines.append(("Reused", f"{answers} from other sessions, at no cost"))
    if audit.max_cost is not None:
        costs = CostFormat.from_amounts([audit.max_cost])
        currency = audit.description.currency if audit.description else None
        share = f"; this session used {audit.cost / audit.max_cost:.1%}" if audit.max_cost else ""
        lines.append(("Cost limit", costs.format_money(audit.max_cost, currency) + share))
    return lines


def describe_ledger(ledger: Ledger, period: Period) -> list[Section]:
    """Return the totals, charges and daily spend of `ledger`, which covers `period`.

    There is one section for each currency.
    """
    currencies = [row["currency"] for row in ledger.sum_by()] or [None]
    return [
        _describe_currency(
            "Spend" if len(currencies) == 1 else f"Spend in {currency or 'other units'}",
            Ledger(tuple(entry for entry in ledger.entries if entry.group.currency == currency)),
            period,
        )
        for currency in currencies
    ]


def _describe_currency(title: str, ledger: Ledger, period: Period) -> Section:
    totals, charges = ledger.compute_totals(), ledger.list_charges(by_day=False)
    costs = CostFormat.from_amounts([*(row["amount"] for row in charges), totals["cost"]])
    lines, tables = _describe_totals(totals, costs), []
    if period.is_limited:
        days = f"{period.since or 'the start'} to {period.until or 'the end'}"
        lines.insert(0, ("Period", f"{days}, in UTC"))
    for caption, is_confirmed in (("Confirmed charges", True), ("Unconfirmed charges", False)):
        if rows := [row for row in charges if row["confirmed"] is is_confirmed]:
            total = totals["confirmed_cost" if is_confirmed else "unconfirmed_cost"]
            tables.append(tabulate_charges(rows, caption, total))
    if charges:
        tables.append(tabulate_totals(ledger.sum_by("day", "server", "model"), "By day"))
    return Section(title, lines, tables, [_UNCONFIRMED_NOTE] if totals["unconfirmed_cost"] else [])


def _describe_totals(totals: Row, costs: CostFormat) -> Lines:
    def format_money(key: str) -> str:
        return costs.format_money(totals[key], totals["currency"])

    def format_tokens(key: str, **parts: str) -> str:
        details = [f"{totals[name]:,} {label}" for name, label in parts.items() if totals[name]]
        return f"{totals[key]:,}" + (f", of which {' and '.join(details)}" if details else "")

    total = format_money("cost")
    if totals["currency"] is None:
        total = f"{total}, in the judge's own unit" if totals["cost"] else "none recorded"
    if totals["unpriced_calls"]:
        total += f", plus {format_count(totals['unpriced_calls'], 'call')} of unknown cost"
    lines = [("Total cost", total)]
    if totals["unconfirmed_cost"]:
        calls = format_count(totals["unconfirmed_calls"], "call")
        lines.append(("Confirmed", format_money("confirmed_cost")))
        lines.append(("Unconfirmed", f"up to {format_money('unconfirmed_cost')}, for {calls}"))
        if not totals["unpriced_calls"]:
            bounds = f"{costs.format_number(totals['confirmed_cost'])} and {format_money('cost')}"
            lines.append(("Expected invoice", f"between {bounds}"))
    calls = f"{totals['calls']:,}"
    if 0 < totals["free_calls"] < totals["calls"]:
        calls += f", of which {totals['free_calls']:,} not charged"
    lines.append(("Calls", calls))
    if totals["items_shown"] > 2 * totals["calls"]:
        mean = totals["items_shown"] / totals["calls"]
        lines.append(("Items shown", f"{totals['items_shown']:,}, or {mean:.1f} per call"))
    if totals["input_tokens"]:
        cached = {"cache_read_tokens": "read from cache", "cache_write_tokens": "written to cache"}
        lines.append(("Input tokens", format_tokens("input_tokens", **cached)))
        lines.append(
            ("Output tokens", format_tokens("output_tokens", reasoning_tokens="reasoning"))
        )
    return lines


def tabulate_charges(
    charges: Sequence[Row], caption: str = "", total: float | None = None
) -> Table:
    """Return `charges`, rows of `Ledger.list_charges`, under `caption` and over any `total`."""
    costs = CostFormat.from_amounts([total, *(row["amount"] for row in charges)])
    prices = CostFormat.from_amounts(row["unit_price"] for row in charges)
    unit, has_both_states = get_unit_suffix(charges), len({row["confirmed"] for row in charges}) > 1
    rows = []
    for row, key_cells in zip(charges, _list_key_cells(charges), strict=True):
        price = prices.format_number(row["unit_price"])
        is_tokens = row["units_per_price"] == TOKENS_PER_PRICE
        rows.append(
            key_cells
            | {
                "charge": _CHARGE_LABELS[row["charge"]],
                "confirmed": ("yes" if row["confirmed"] else "no") if has_both_states else None,
                "quantity": row["quantity"],
                f"price per million{unit}": price if is_tokens else None,
                f"price per call{unit}": None if is_tokens else price,
                f"amount{unit}": costs.format_number(row["amount"]),
            }
        )
    has_total = len(rows) > 1 and bool(total)
    if has_total:
        used = {title: "" for row in rows for title, cell in row.items() if cell is not None}
        amount = {f"amount{unit}": costs.format_number(total)}
        rows.append(dict.fromkeys(rows[0]) | used | {"charge": "total"} | amount)
    return Table.from_rows(caption, rows, has_total)


def tabulate_totals(totals: Sequence[Row], caption: str = "") -> Table:
    """Return the rows `totals` of `Ledger.sum_by` under `caption`."""
    rows = zip(_list_key_cells(totals), format_spend_cells(totals), strict=True)
    return Table.from_rows(caption, [keys | cells for keys, cells in rows])


def format_spend_cells(totals: Sequence[Row]) -> list[Row]:
    """Return the calls, tokens and money of each row of `totals`, by column title."""
    unit, money_keys = get_unit_suffix(totals), ("confirmed_cost", "unconfirmed_cost", "cost")
    costs = CostFormat.from_amounts(row[key] for row in totals for key in money_keys)
    counts = {"calls": "calls"}
    if any(row["calls"] and row["items_shown"] > 2 * row["calls"] for row in totals):
        counts["items_shown"] = "items shown"
    if any(row["input_tokens"] for row in totals):
        counts |= {"input_tokens": "input tokens", "output_tokens": "output tokens"}
    amounts = {"cost": "cost"}
    if any(row["unconfirmed_cost"] for row in totals):
        amounts = {"confirmed_cost": "confirmed", "unconfirmed_cost": "unconfirmed"}
    return [
        {title: row[key] for key, title in counts.items()}
        | {f"{title}{unit}": costs.format_number(row[key]) for key, title in amounts.items()}
        for row in totals
    ]


def get_unit_suffix(rows: Sequence[Row]) -> str:
    """Return the unit of the money in `rows` for a column title, or "" if their units differ."""
    currencies = {row["currency"] for row in rows if row.get("cost") or row.get("amount")}
    currencies = currencies or {next((row["currency"] for row in rows if row["currency"]), None)}
    return "" if len(currencies) > 1 else f" ({currencies.pop() or JUDGE_UNIT})"


def list_currency_cells(rows: Sequence[Row]) -> list[Row]:
    """Return a cell with the unit of each of `rows`, which is None unless their units differ."""
    is_mixed = not get_unit_suffix(rows)
    return [{"cost unit": (row["currency"] or JUDGE_UNIT) if is_mixed else None} for row in rows]


def _list_key_cells(rows: Sequence[Row]) -> list[Row]:
    has_many_servers = len({row.get("server") for row in rows} - {None}) > 1
    return [
        {
            "day (UTC)": row.get("day"),
            "server": row["server"] if has_many_servers else None,
            "model": row.get("model"),
            **currency_cell,
        }
        for row, currency_cell in zip(rows, list_currency_cells(rows), strict=True)
    ]
