"""The `sessions` command."""

from datetime import datetime
from typing import Any

import click

from duelrank.cli import options
from duelrank.cli.output import print_rows
lazy from duelrank.analysis.description import JUDGE_UNIT, describe_goal, get_currency
lazy from duelrank.storage.store import Store, StoredSession

_TITLES = {"budget": "budget (comparisons)", "currency": "cost unit", "stop_reason": "stop reason"}


@click.command()
@options.store
@options.output_format
def sessions(store: str, output_format: str) -> None:
    """List the sessions in the store."""
    with Store(store) as open_store:
        rows = [_summarize_session(open_store, session) for session in open_store.list_sessions()]
    if output_format == "table":
        rows = [row | {"currency": row["currency"] or JUDGE_UNIT} for row in rows]
    print_rows(rows, output_format, _TITLES)


def _summarize_session(store: Store, session: StoredSession) -> dict[str, Any]:
    with store.open_reader(session) as reader:
        legs, result, settings = reader.read_legs(), reader.read_last_result(), session.settings
        comparisons, cost = reader.read_totals()
        plan = legs[-1].plan
    start_time = datetime.fromtimestamp(session.time // 10**6).astimezone()
    return {
        "session": session.name,
        "started": start_time.isoformat(" ", "minutes"),
        "goal": describe_goal(session, legs),
        "items": plan.item_count,
        "oracle": (legs[-1].command or {}).get("oracle", settings["oracle"]["kind"]),
        "strategy": plan.strategy,
        "comparisons": comparisons,
        "budget": plan.goal.budget,
        "cost": cost,
        "currency": get_currency(settings["oracle"]),
        "stop_reason": result.stop_reason if result and result.leg == len(legs) - 1 else None,
    }
