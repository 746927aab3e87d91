"""Audit every session of a store, and total their spend."""

import os
from datetime import date
from typing import Any

import attrs

from duelrank.analysis.audit import Audit, audit_session
from duelrank.analysis.ledger import (
    COST_DECIMALS,
    LEDGER_HEADINGS,
    Ledger,
    LedgerEntry,
    Period,
    Row,
)
from duelrank.core.errors import InputError, StoreError
from duelrank.session.config import RERANK_RUN_KEY
from duelrank.storage.store import Store
from duelrank.storage.verification import find_view_problems

TOTAL_LABEL = "(total)"


@attrs.frozen(kw_only=True)
class StoreAudit:
    """The findings of `audit_store`.

    Attributes:
        sessions: A row for each session with calls in `period`, and for each that failed a check.
        session_count: The number of sessions that were checked, whatever the `period`.
        group: The prefix of their names, or None for the whole store.
        problems: A message for each check that failed.
        checks: A message for each check across sessions that passed.
        period: The days that the spend covers.
        ledger: The calls, tokens and money of all sessions. Imported logs are left out, since
            their calls were made, and may be counted, elsewhere.
    """

    sessions: list[Row]
    session_count: int
    group: str | None
    problems: list[str]
    checks: list[str]
    period: Period
    ledger: Ledger = attrs.field(repr=False)

    @property
    def verified(self) -> bool:
        return not self.problems

    @property
    def totals(self) -> list[Row]:
        """The calls, tokens and money of all sessions, in one row for each currency."""
        return self.ledger.sum_by() or [self.ledger.compute_totals()]

    def spend_by(self, heading: str) -> list[Row]:
        """Return the spend by `heading`: "charge", "day" or "model". See `Audit.spend_by`."""
        if heading not in LEDGER_HEADINGS:
            raise InputError(
                f"A store's spend is listed by charge, day or model, got {heading!r}. "
                "For other tables, name a session."
            )
        return self.ledger.tabulate(heading)

    def list_rows(self) -> list[Row]:
        """Return `sessions`, followed by `totals` as rows with the same keys."""
        empty = dict.fromkeys(next(iter(self.sessions), ()))
        label = {"session": TOTAL_LABEL, "verified": self.verified}
        return self.sessions + [empty | label | totals for totals in self.totals]

    def to_dict(self) -> dict[str, Any]:
        """Return the findings for JSON output."""
        fields = attrs.asdict(self, filter=attrs.filters.exclude("ledger"))
        tables = {f"by_{heading}": self.spend_by(heading) for heading in LEDGER_HEADINGS}
        return {"verified": self.verified, **fields, "totals": self.totals, **tables}


def audit_store(
    store: str | os.PathLike[str],
    group: str | None = None,
    *,
    recompute: bool = True,
    since: date | str | None = None,
    until: date | str | None = None,
) -> StoreAudit:
    """Audit every session of a store, and total their spend.

    Args:
        store: A SQLAlchemy URL, or the path of a SQLite file.
        group: Audit only the sessions named GROUP/..., such as the queries of one `rerank` command.
        recompute: Whether to compute each result and its rounds again from the log.
        since, until: The first and last day, in UTC, whose calls count.
    """
    period, rows = Period.from_days(since, until), []
    entries: list[LedgerEntry] = []
    shared_spends: dict[str, _SharedSpend] = {}
    with Store(store) as open_store:
        problems = find_view_problems(open_store)
        sessions = open_store.list_sessions() if group is None else open_store.list_group(group)
        if group is not None and not sessions:
            raise InputError(f"No session's name starts with {group.removesuffix('/') + '/'!r}.")
        for session in sessions:
            try:
                with open_store.database.transaction():
                    # A run in progress has moved its head since the sessions were listed.
                    [current] = open_store.list_sessions(id=session.id)
                    report = audit_session(open_store, current, period, recompute)
            except StoreError as error:
                report = Audit(
                    session=session.name,
                    head=session.head,
                    problems=[str(error)],
                    comparisons=0,
                    cost=0,
                )
            problems += [f"Session {session.name!r}: {problem}" for problem in report.problems]
            if report.ledger.entries or report.problems or not period.is_limited:
                rows.append(summarize_audit(report))
            if _has_own_spend(report):
                entries += report.ledger.entries
            _add_shared_spend(shared_spends, report)
    checks, cap_problems = _check_shared_caps(shared_spends)
    return StoreAudit(
        sessions=rows,
        session_count=len(sessions),
        group=group,
        problems=problems + cap_problems,
        checks=checks,
        period=period,
        ledger=Ledger(tuple(entries)),
    )


@attrs.define
class _SharedSpend:
    """The `cost` of a `rerank` run's sessions, and the `max_cost` of its latest call."""

    cost: float = 0
    max_cost: float | None = None
    latest_time: int = 0


def _add_shared_spend(spends: dict[str, _SharedSpend], report: Audit) -> None:
    """Add `report` to the entry of its run in `spends`, if its session is a query of one."""
    if report.record is None or report.record.history is None or report.questions is None:
        return
    leg, questions = report.record.history.legs[-1], report.questions
    if (run_name := (leg.command or {}).get(RERANK_RUN_KEY)) is None:
        return
    spend = spends.setdefault(run_name, _SharedSpend())
    spend.cost = round(spend.cost + report.cost, COST_DECIMALS)
    time = max(questions.send_times.max(initial=0), questions.unanswered_times.max(initial=0))
    if time > spend.latest_time:
        spend.latest_time, spend.max_cost = int(time), leg.plan.goal.max_cost


def _check_shared_caps(spends: dict[str, _SharedSpend]) -> tuple[list[str], list[str]]:
    """Return a message for each run of `spends` within its cap, and for each above it."""
    checks: list[str] = []
    problems: list[str] = []
    for name, spend in spends.items():
        if spend.max_cost is not None:
            is_within = spend.cost <= spend.max_cost
            (checks if is_within else problems).append(
                f"The queries of {name!r} cost {spend.cost:g} in all, "
                f"{'within' if is_within else 'above'} their cap of {spend.max_cost:g}."
            )
    return checks, problems


def _has_own_spend(report: Audit) -> bool:
    return report.record is not None and not report.is_import


def summarize_audit(report: Audit) -> Row:
    """Return `report` as one flat row. Its spend is None if it is an import or cannot be read."""
    description, result = report.description, report.result
    judge = description and description.judges[-1]
    models = {entry.group.model for entry in report.ledger.entries} - {None}
    return {
        "session": report.session,
        "started": description and description.started,
        "goal": description and description.goal,
        "items": description and description.items,
        "question": judge and judge.question,
        "query": description and description.query,
        "judge": judge and judge.judge,
        "model": ", ".join(sorted(map(str, models))) or None,
        "best_item": result and result.log.items.get_label(result.order[0]),
        "stop_reason": result and result.stop_reason,
        **(report.spend if _has_own_spend(report) else dict.fromkeys(report.spend)),
        "verified": report.verified,
        "problems": " ".join(report.problems),
        "head": report.head,
    }
