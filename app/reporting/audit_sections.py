"""The audit of a session or of a store, as sections in reading order."""

from collections import defaultdict

from duelrank.analysis.audit import Audit
from duelrank.analysis.description import JudgeDescription
from duelrank.analysis.ledger import Ledger, Row
from duelrank.analysis.store_audit import StoreAudit
from duelrank.core.utils.text import format_count
from duelrank.reporting import spend_sections, text
from duelrank.reporting.sections import Lines, Section, Table
lazy from duelrank.reporting import statistics_sections

_MAX_LISTED_ITEMS = 10
_MAX_RESULT_ROWS = 5000
_MIN_MERGED_SESSIONS = 5
_GROUP_NOTE = "`duelrank audit NAME/` lists the sessions of a group, and `--format csv` lists all."
_MAX_TEXT_LENGTH, _MAX_CELL_LENGTH = 400, 36


def list_session_sections(audit: Audit) -> list[Section]:
    """Return what `audit` found: the question, the answer, the spend, checks and statistics."""
    sections = [
        describe_question(audit),
        describe_answer(audit),
        spend_sections.describe_spend(audit),
        describe_checks(audit),
    ]
    if audit.judges is not None:
        sections.append(statistics_sections.describe_judges(audit.judges))
    return [*sections, statistics_sections.describe_effort(audit)]


def describe_question(audit: Audit) -> Section:
    """Return the task and the judge of the session in `audit`."""
    lines = [("Session", audit.session)]
    if (description := audit.description) is not None:
        items, goal = format_count(description.items, "item"), description.goal
        task = {None: f"a log of {items}", "sort": f"sort {items}"}.get(
            goal, f"find the {goal} of {items}"
        )
        if description.prompts is not None:
            task += f" by their responses to {format_count(description.prompts, 'prompt')}"
        elif description.context is not None:
            task += " for one query"
        lines += [
            ("Started", f"{description.started[:16].replace('T', ' ')} UTC"),
            ("Task", task + (f", from {description.source}" if description.source else "")),
        ]
        if description.query is not None:
            lines.append(("Query", _shorten(description.query, _MAX_TEXT_LENGTH)))
        first, *changed = map(_describe_judge, description.judges)
        lines += first
        for previous, current in zip([first, *changed], changed, strict=False):
            lines += [(f"{line[0]}, later", line[1]) for line in current if line not in previous]
        lines += [("Strategy", description.strategy)] if description.strategy else []
    return Section("What was asked", lines)


def _describe_judge(judge: JudgeDescription) -> Lines:
    values = {
        "Criterion" if judge.model else "Question": judge.question,
        "Prompt": judge.prompt,
        "System prompt": judge.system_prompt,
        "Judge": judge.judge,
        "Server": judge.server,
    }
    return [(label, _shorten(value, _MAX_TEXT_LENGTH)) for label, value in values.items() if value]


def _shorten(value: str, max_length: int) -> str:
    line = " ".join(value.split())
    return line if len(line) <= max_length else f"{line[: max_length - 1]}…"


def describe_answer(audit: Audit) -> Section:
    """Return the first items of the result that the session in `audit` stored."""
    if audit.record is None:
        return Section("The answer")
    if (result := audit.result) is None:
        note = "No final result is stored. `duelrank show` ranks the answers so far."
        return Section("The answer", notes=[note])
    rows = result.rows(everything=True, limit=min(_MAX_RESULT_ROWS, len(result.estimate.order)))
    summary = text.summarize_result(result, rows)
    listed = summary["top_rows"][:_MAX_LISTED_ITEMS]
    lines = [(f"{row['rank']}.", _shorten(row["item"], _MAX_TEXT_LENGTH)) for row in listed]
    if listed and (omitted_count := len(result.top) - len(listed)) > 0:
        lines.append(("", f"and {omitted_count:,} more, which `duelrank show` lists"))
    warnings = [f"Warning: {warning}" for warning in result.warnings]
    notes = [*summary["sentences"], *result.describe_stop(), *warnings]
    headline = summary["headline"]
    return Section(f"The answer: {headline[0].lower()}{headline[1:]}", lines, notes=notes)


def describe_checks(audit: Audit) -> Section:
    """Return the verdict, the checks and the chain head in `audit`."""
    lines = _describe_verdict(audit.problems)
    lines += [
        ("Not checked" if message in audit.unchecked else "Passed", message)
        for message in audit.checks
    ]
    notes = [
        "Whoever keeps the digest can later check that the log is unchanged, with audit --expect.",
        "No check can show that the judge answered honestly.",
    ]
    return Section("Checks", [*lines, ("Log digest", audit.head)], notes=notes)


def _describe_verdict(problems: list[str]) -> Lines:
    verdict = f"FAILED, with {format_count(len(problems), 'problem')}" if problems else "passed"
    return [("Verdict", verdict), *(("Problem", problem) for problem in problems)]


def list_store_sections(audit: StoreAudit) -> list[Section]:
    """Return what `audit` found. The totals follow the sessions, which may fill many screens."""
    rows = audit.list_rows() if audit.group else _merge_groups(audit.list_rows())
    notes = [] if len(rows) == len(audit.list_rows()) else [_GROUP_NOTE]
    sessions = format_count(audit.session_count, "session")
    checks = [("Checked", sessions), *_describe_verdict(audit.problems)]
    return [
        Section("Sessions", tables=[_tabulate_sessions(rows)], notes=notes),
        *spend_sections.describe_ledger(audit.ledger, audit.period),
        Section("Checks", [*checks, *(("Passed", message) for message in audit.checks)]),
    ]


def _merge_groups(sessions: list[Row]) -> list[Row]:
    """Replace many `sessions` named GROUP/..., as `rerank` stores them, by their sum."""
    groups = defaultdict(list)
    for index, row in enumerate(sessions):
        group, separator, _ = row["session"].partition("/")
        can_merge = separator and row["cost"] is not None
        groups[(group, row["currency"]) if can_merge else index].append(row)
    merged = []
    for rows in groups.values():
        merged += [_sum_rows(rows)] if len(rows) >= _MIN_MERGED_SESSIONS else rows
    return merged


def _sum_rows(rows: list[Row]) -> Row:
    first = rows[0]
    merged = {key: first[key] for key in first if all(row[key] == first[key] for row in rows)}
    for key in Ledger().compute_totals().keys() - {"currency"}:
        merged[key] = sum(row[key] for row in rows)
    merged["session"] = f"{first['session'].partition('/')[0]}/ ({len(rows):,} sessions)"
    return merged | {"started": first["started"], "verified": all(row["verified"] for row in rows)}


def _tabulate_sessions(sessions: list[Row]) -> Table:
    rows = [
        {
            "session": row["session"],
            "started (UTC)": (row.get("started") or "")[:10],
            "question": _shorten(row.get("query") or row.get("question") or "", _MAX_CELL_LENGTH),
            "judge": _shorten(row.get("model") or row.get("judge") or "", _MAX_CELL_LENGTH),
            **spend_cells,
            **unit_cell,
            "checks": "passed" if row["verified"] else "FAILED",
        }
        for row, spend_cells, unit_cell in zip(
            sessions,
            spend_sections.format_spend_cells(sessions),
            spend_sections.list_currency_cells(sessions),
            strict=True,
        )
    ]
    return Table.from_rows("", rows, has_total=True)
