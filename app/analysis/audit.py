"""Audit a stored session: what it asked, its answer, its spend and its integrity."""

import os
from datetime import date
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from duelrank.analysis.billing import build_ledger
from duelrank.analysis.description import SessionDescription, describe_session, list_fingerprints
from duelrank.analysis.ledger import LEDGER_HEADINGS, CostBasis, Ledger, Period
from duelrank.analysis.spend import (
    LOG_HEADINGS,
    compute_baselines,
    compute_elapsed_seconds,
    count_repeats,
    count_round_trips,
    find_cap_violations,
    group_spend,
)
from duelrank.analysis.stored_result import get_stored_result, load_or_compute_result
from duelrank.core.answers import Answers
from duelrank.core.errors import InputError, StoreError, create_unknown_name_error
from duelrank.core.outcomes import Outcome
from duelrank.core.result import Result
from duelrank.core.utils.text import format_count, format_value
from duelrank.sources import LoadedSource
from duelrank.storage.sent_questions import SentQuestions, read_sent_questions
from duelrank.storage.store import Store, StoredSession
from duelrank.storage.verification import find_reuse_problems, find_view_problems
lazy from duelrank.algorithms.diagnostics import JudgeDiagnostics, diagnose_judges
lazy from duelrank.analysis.item_explanation import ItemExplanation, explain_item
lazy from duelrank.analysis.verification import verify_result, verify_rounds

_MAX_LISTED_ROWS = 1000


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Audit:
    """The findings of `audit`. The field names up to `description` are keys of the JSON output.

    The fields that default to None remain None if the session is too corrupt to read.

    Attributes:
        head: The last digest of the hash chain.
        problems: A message for each check that failed.
        checks: A message for each check that passed or could not run.
        unchecked: Those of `checks` that could not run.
        budget: The budget of the last leg.
        max_cost: The cost cap of the last leg.
        unknown: The number of questions that were sent and have no recorded answer.
        yardsticks: Baseline comparison counts for the same task.
        round_trips: The length of the longest chain of calls that each waited for the one before.
        description: What was asked, and of whom.
        period: The days that `ledger` covers. The other fields cover the whole session.
        ledger: The calls, tokens and money.
        result: The stored result, or None if the session has not finished.
        record: The session's log and history.
        questions: Its logged questions.
    """

    session: str
    head: str
    problems: list[str]
    comparisons: int
    cost: float
    checks: list[str] = attrs.field(factory=list)
    unchecked: list[str] = attrs.field(factory=list)
    budget: int | None = None
    max_cost: float | None = None
    legs: int | None = None
    repeats: int | None = None
    reused: int | None = None
    undone: int | None = None
    skipped: int | None = None
    unavailable: int | None = None
    failed: int | None = None
    withdrawn: int | None = None
    unserved: int | None = None
    unknown: int | None = None
    call_seconds: float | None = None
    elapsed_seconds: float | None = None
    yardsticks: dict[str, int] | None = None
    round_trips: int | None = None
    description: SessionDescription | None = None
    period: Period = attrs.field(factory=Period)
    ledger: Ledger = attrs.field(default=Ledger(), repr=False)
    result: Result | None = attrs.field(default=None, repr=False)
    record: LoadedSource | None = attrs.field(default=None, repr=False)
    questions: SentQuestions | None = attrs.field(default=None, repr=False)

    @property
    def verified(self) -> bool:
        return not self.problems

    @property
    def is_import(self) -> bool:
        """Whether the session is an imported log, whose calls were made elsewhere."""
        return self.description is not None and self.description.goal is None

    @cached_property
    def judges(self) -> JudgeDiagnostics | None:
        return None if self.record is None else diagnose_judges(self.record.log)

    @property
    def spend(self) -> dict[str, Any]:
        """The totals of calls, tokens and money in `period`."""
        return self.ledger.compute_totals()

    def spend_by(self, heading: str, limit: int | None = None) -> list[dict[str, Any]]:
        """Return the spend as a table.

        Args:
            heading: "charge" gives the lines of an invoice, and "day" and "model" the calls, tokens
                and money of each. "leg", "round", "judge" and "item" give comparisons, cost and
                call time. Judges and items are sorted by descending comparison count, and a call
                counts in full for each of its items.
            limit: The maximum number of rows.
        """
        self.get_record()
        if heading in LEDGER_HEADINGS:
            return self.ledger.tabulate(heading)[:limit]
        if heading not in LOG_HEADINGS:
            raise create_unknown_name_error("heading", heading, LEDGER_HEADINGS + LOG_HEADINGS)
        if self.period.is_limited:
            raise InputError(f"since and until do not apply to the spend by {heading}.")
        return self._group_spend(heading, limit)

    def _group_spend(self, heading: str, limit: int | None) -> list[dict[str, Any]]:
        assert self.questions is not None
        return group_spend(self.get_record(), self.questions, heading, limit)

    def item(self, label: Any) -> ItemExplanation:
        """Explain the rank of the item `label`."""
        log = (record := self.get_record()).log
        if log.items.ids_by_label.get(str(label)) in log.withdrawn:
            raise InputError(
                f"{format_value(label)} was withdrawn, so it has no rank and no valid vote."
            )
        return explain_item(self.result or load_or_compute_result(record), str(label))

    def to_dict(self) -> dict[str, Any]:
        """Return the findings for JSON output. Tables from the log have at most 1,000 rows."""
        fields = attrs.asdict(
            self, filter=attrs.filters.exclude("ledger", "result", "record", "questions")
        )
        if self.record is not None and self.judges is not None:
            fields["answer"] = self.result and {
                "top": list(map(str, self.result.top[:_MAX_LISTED_ROWS])),
                "confidence": self.result.estimate.diagnostics.confidence,
                "stop_reason": self.result.stop_reason,
            }
            fields |= {"spend": self.spend, "judges": attrs.asdict(self.judges)}
            for heading in LEDGER_HEADINGS:
                fields[f"by_{heading}"] = self.ledger.tabulate(heading)
            for heading in LOG_HEADINGS:
                fields[f"by_{heading}"] = self._group_spend(heading, _MAX_LISTED_ROWS)
        return {"verified": self.verified, **fields}

    def get_record(self) -> LoadedSource:
        """Return `record`, or raise `StoreError` if the session is too corrupt to read."""
        if self.record is None:
            raise StoreError(" ".join(self.problems))
        return self.record


def audit(
    store: str | os.PathLike[str],
    session: str | None = None,
    *,
    expect: str | None = None,
    recompute: bool = True,
    since: date | str | None = None,
    until: date | str | None = None,
) -> Audit:
    """Account for a session's spend, and verify its hash chain, reused answers, caps and result.

    Args:
        store: A SQLAlchemy URL, or the path of a SQLite file.
        session: The name of the session. It may be None if the store has only one.
        expect: A head digest from an earlier audit, which the current head must equal.
        recompute: Whether to compute the result and the rounds again from the log.
        since, until: The first and last day, in UTC, whose calls count in `spend`.
    """
    period = Period.from_days(since, until)
    with Store(store) as open_store, open_store.database.transaction():
        stored = open_store.get_session(session)
        report = audit_session(open_store, stored, period, recompute, expect)
        return attrs.evolve(report, problems=[*report.problems, *find_view_problems(open_store)])


def audit_session(
    store: Store, session: StoredSession, period: Period, recompute: bool, expect: str | None = None
) -> Audit:
    """Audit `session` in the open transaction of `store`, without the checks of the whole store.

    `period`, `recompute` and `expect` are as for `audit`.
    """
    problems = store.find_chain_problems(session)
    checks = [] if problems else ["Every row is as it was written."]
    with store.open_reader(session) as reader:
        comparison_count, cost = reader.read_totals()
    if expect is not None:
        matches, message = _check_head(expect, session.head, store.read_digests(session))
        (checks if matches else problems).append(message)
    report = Audit(
        session=session.name,
        head=session.head,
        problems=problems,
        checks=checks,
        comparisons=comparison_count,
        cost=cost,
        period=period,
    )
    try:
        with store.open_reader(session):  # Converts errors from invalid rows to StoreError.
            record = LoadedSource.from_session(store, session)
            report = _check_reuse(report, store, session, record.log.answers)
            times = record.timestamps
            if times is None:  # an import
                times = np.zeros(len(record.log), np.int64)
            questions = read_sent_questions(store, session, times)
            report = _check_charges(report, session, record, questions)
            # Modified settings could describe an arbitrarily large computation.
            return _check_record(report, record, recompute and not problems)
    except StoreError as error:
        return attrs.evolve(report, problems=[*report.problems, str(error)])


def _check_charges(
    report: Audit, session: StoredSession, record: LoadedSource, questions: SentQuestions
) -> Audit:
    assert record.history is not None
    legs, problems, checks = record.history.legs, [*report.problems], [*report.checks]
    ledger, mispriced_count = build_ledger(record, questions, list_fingerprints(session, legs))
    if mispriced_count:
        calls = format_count(mispriced_count, "call")
        problems.append(f"The cost of {calls} is not the logged tokens times the logged prices.")
    elif any(entry.group.basis is CostBasis.TOKENS for entry in ledger.entries):
        checks.append("The cost of each priced call is its tokens times its unit prices.")
    return attrs.evolve(
        report,
        problems=problems,
        checks=checks,
        description=describe_session(session, record),
        ledger=ledger.select_period(report.period),
        questions=questions,
        round_trips=count_round_trips(record, questions),
    )


def _check_reuse(report: Audit, store: Store, session: StoredSession, answers: Answers) -> Audit:
    if "reused_seq" not in answers.details:
        return report
    if problems := list(find_reuse_problems(store, session, answers)):
        return attrs.evolve(report, problems=[*report.problems, *problems])
    return attrs.evolve(report, checks=[*report.checks, "Reused answers match their sources."])


def _check_head(expect: str, head: str, digests: list[str]) -> tuple[bool, str]:
    expect = expect.strip().lower()
    if len(expect) != len(head) or expect.strip("0123456789abcdef"):
        raise InputError(f"expect must be {len(head)} hexadecimal digits, got {expect!r}.")
    if expect == head:
        return True, "The head is the one expected."
    if expect in digests:
        return False, (
            f"The head is not the one expected. That was the head at link {digests.index(expect)}, "
            f"and the session has grown since, to link {len(digests) - 1}."
        )
    return False, (
        "The expected digest is nowhere in the chain: the chain was rewritten, or the digest "
        "belongs to another session."
    )


def _check_record(report: Audit, record: LoadedSource, recompute: bool) -> Audit:
    history, log = record.history, record.log
    assert history is not None
    totals, goal = history.compute_spend(), history.legs[-1].plan.goal
    violations = find_cap_violations(history)
    problems, checks = [*report.problems, *violations], [*report.checks]
    if not violations and (goal.budget, goal.max_cost) != (None, None):
        checks.append("The spend stayed within its limits.")
    outcomes = [verify_result(log, history)] if recompute and history.conclusion else []
    outcomes += [verify_rounds(log, history)] if recompute and history.rounds else []
    for check in outcomes:
        (problems if check.passed is False else checks).append(check.message)
    unchecked = [check.message for check in outcomes if check.passed is None]
    if not recompute and history.conclusion:
        unchecked.append("The result was not recomputed from the log.")
        checks.append(unchecked[-1])
    return attrs.evolve(
        report,
        problems=problems,
        checks=checks,
        unchecked=unchecked,
        cost=totals.cost,
        budget=goal.budget,
        max_cost=goal.max_cost,
        legs=len(history.legs),
        repeats=count_repeats(log.answers),
        reused=totals.reused,
        undone=len(log.undone),
        skipped=totals.outcome_counts[Outcome.SKIP],
        unavailable=totals.outcome_counts[Outcome.UNAVAILABLE],
        failed=totals.outcome_counts[Outcome.FAILED],
        withdrawn=totals.outcome_counts[Outcome.WITHDRAWN],
        unserved=totals.outcome_counts[Outcome.UNSERVED],
        unknown=totals.unanswered_count,
        call_seconds=round(float(np.nansum(log.answers.get_detail("latency"))), 3),
        elapsed_seconds=compute_elapsed_seconds(record),
        yardsticks=compute_baselines(log, goal.k),
        result=_read_result(record),
        record=record,
    )


def _read_result(record: LoadedSource) -> Result | None:
    """Return the stored result of `record`. Raise `LookupError` if it names unknown items."""
    result = get_stored_result(record)
    if result and not 0 <= result.order.min() <= result.order.max() < len(record.log.items):
        raise LookupError("The result refers to an item id that does not exist.")
    return result
