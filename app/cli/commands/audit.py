"""The `audit` command."""

from collections.abc import Sequence
from typing import Any

import click
lazy import attrs

from duelrank.cli import options
from duelrank.cli.output import print_json, print_message, print_rows, print_sections
from duelrank.cli.process_setup import configure_batch_job
from duelrank.core.utils.text import escape_unprintable, format_table
lazy from duelrank.analysis.audit import Audit
lazy from duelrank.analysis.audit import audit as audit_session
lazy from duelrank.analysis.ledger import LEDGER_HEADINGS
lazy from duelrank.analysis.store_audit import StoreAudit, audit_store, summarize_audit
lazy from duelrank.reporting import audit_sections, spend_sections
lazy from duelrank.storage.store import Store

_OPPONENT_TITLES = {
    "rank": "its rank",
    "won": "wins against it",
    "lost": "losses to it",
    "tied": "ties with it",
}


@click.command()
@click.argument("name", required=False)
@click.option(
    "--all", "audit_all", is_flag=True, help="Audit the whole store, even if it has one session."
)
@click.option(
    "--by",
    type=click.Choice(["charge", "day", "model", "leg", "round", "judge", "item"]),
    help="List only the spend, grouped by this. 'charge' gives the lines of an invoice.",
)
@click.option("--since", metavar="YYYY-MM-DD", help="Count the spend from this day on, in UTC.")
@click.option("--until", metavar="YYYY-MM-DD", help="Count the spend up to the end of this day.")
@click.option("--item", metavar="LABEL", help="Explain this item's rank.")
@click.option("--expect", metavar="DIGEST", help="The log digest from an earlier audit.")
@click.option("--recompute/--no-recompute", default=True, help="Recompute the result from the log.")
@options.store
@options.output_format
@configure_batch_job()
def audit(
    name: str | None,
    audit_all: bool,
    by: str | None,
    item: str | None,
    expect: str | None,
    store: str,
    output_format: str,
    **audit_options: Any,
) -> None:
    """Account for what was asked, answered and spent, and check the log and the result.

    Without NAME, a store with several sessions gets one line for each, and a total. So does the
    NAME of a `rerank` run. Exits with 1 if a check fails.
    """
    if by and item is not None:
        raise click.UsageError("Give either --by or --item.")
    if audit_all and (name, item, expect) != (None, None, None):
        raise click.UsageError("--all cannot be combined with NAME, --item or --expect.")

    report: Audit | StoreAudit
    needs_session = (item, expect) != (None, None) or by not in (None, *LEDGER_HEADINGS)
    if audit_all or (not needs_session and _selects_many_sessions(store, name)):
        report = audit_store(store, name, **audit_options)
    else:
        report = audit_session(store, name, expect=expect, **audit_options)
    if by:
        _print_spend(report, by, output_format)
    elif isinstance(report, StoreAudit):
        _print_store_report(report, output_format)
    elif item is not None:
        _print_item_explanation(report, item, output_format)
    else:
        _print_session_report(report, output_format)
    if by or item is not None or output_format == "csv":
        for problem in report.problems:
            print_message(f"The audit failed: {problem}")
    if not report.verified:
        raise SystemExit(1)


def _selects_many_sessions(location: str, name: str | None) -> bool:
    with Store(location) as store:
        if name is None:
            return len(store.list_sessions()) != 1
        return bool(store.find_group(name))


def _print_spend(report: Audit | StoreAudit, heading: str, output_format: str) -> None:
    rows: Sequence[dict[str, Any]] = report.spend_by(heading)
    if not rows:
        print_message("There is no spend to list.")
    if heading in LEDGER_HEADINGS and output_format == "table" and rows:
        is_invoice = heading == "charge"
        tabulate = spend_sections.tabulate_charges if is_invoice else spend_sections.tabulate_totals
        click.echo("\n".join(format_table(tabulate(rows).cells)))
        return
    titles = {
        "reused": "reused answers",
        "no_vote": "unanswered calls",
        "cost": f"cost{spend_sections.get_unit_suffix(report.ledger.sum_by())}",
        "seconds": "time in calls (s)",
    }
    print_rows(rows, output_format, titles)


def _print_item_explanation(report: Audit, label: str, output_format: str) -> None:
    explanation = report.item(label)
    if output_format == "json":
        print_json({**report.to_dict(), "item": attrs.asdict(explanation)})
        return
    click.echo(escape_unprintable(explanation.words), err=output_format == "csv")
    print_rows(explanation.opponents, output_format, _OPPONENT_TITLES)


def _print_session_report(report: Audit, output_format: str) -> None:
    if output_format == "table":
        print_sections(audit_sections.list_session_sections(report))
    elif output_format == "json":
        print_json(report.to_dict())
    else:
        row = summarize_audit(report)
        structured = attrs.filters.exclude(
            "yardsticks", "description", "result", "record", "questions"
        )
        for name, value in attrs.asdict(report, recurse=False, filter=structured).items():
            if isinstance(value, int | float | None) and row.get(name) is None:
                row[name] = value
        print_rows([row], output_format)


def _print_store_report(report: StoreAudit, output_format: str) -> None:
    if output_format == "table":
        print_sections(audit_sections.list_store_sections(report))
    elif output_format == "json":
        print_json(report.to_dict())
    else:
        print_rows(report.list_rows(), output_format)
