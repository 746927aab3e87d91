"""The section of a report that describes a browser study, with the figures of its page."""

from collections import Counter
from typing import Any

import attrs

from duelrank.algorithms.models.voted_items import list_unvoted_labels
from duelrank.analysis.study import (
    StudyLimits,
    StudyStatistics,
    count_undone_votes,
    has_adaptive_leg,
    summarize_judges,
)
from duelrank.core.comparisons import Comparisons
from duelrank.core.result import Result
from duelrank.core.session_state import RetractionState, SessionState
from duelrank.core.utils.text import format_count
from duelrank.reporting.sections import Section, Table
from duelrank.sources import LoadedSource

_TITLE = "The study"
_MAX_LISTED_NAMES = 200
_FLAG_LABELS = {"random": "looks random", "contrary": "looks backwards"}


def describe_study(source: LoadedSource, result: Result) -> Section:
    """Return the votes, reliability and judges of `source`, or an empty section if it is no study.

    The judges' reliabilities are those in `result`, if its method estimates them.
    """
    if (history := source.history) is None or not source.log.is_study:
        return Section(_TITLE)
    log, plan = source.log, history.legs[-1].plan
    # The report may be asked about another k than the study's.
    plan = attrs.evolve(plan, goal=attrs.evolve(plan.goal, k=result.k))
    retracted = RetractionState.from_retractions(history.retractions)
    statistics = StudyStatistics.from_log(log, plan, has_adaptive_leg(history))
    limits = StudyLimits.from_history(history)
    split_half, separation = statistics.reliability.split_half, statistics.reliability.separation
    rows = _list_judge_rows(log, history, retracted, result)
    voter_count = sum(row["Votes"] > 0 for row in rows)
    quota = f", with a quota of {limits.quota:,} each" if limits.quota else ""
    texts = {
        "Votes": _describe_votes(log, history, limits),
        "Confidence": statistics.describe_confidence(),
        "Split-half reliability": (
            f"{_format_decimal(split_half) or 'Unknown'}. {statistics.describe_reliability()}"
        ),
        "Scale separation": _format_decimal(separation),
        "Judges": f"{voter_count:,} of {len(rows):,} have voted{quota}.",
        "Excluded judges": _join_names(sorted(retracted.judges)) or "None.",
        "Withdrawn items": _join_names(list(map(log.items.get_label, sorted(log.withdrawn)))),
        "Items with no vote and no rank": _join_names(list_unvoted_labels(log)),
    }
    note = (
        "A judge's reliability is about 1 if typical, 0 for random votes and -1 for reversed ones. "
        "Infit above 1 means surprising votes. Seconds are the median for a vote."
    )
    lines = [(label, text) for label, text in texts.items() if text]
    return Section(_TITLE, lines, [Table.from_rows("Each judge", rows)], [note])


def _describe_votes(log: Comparisons, history: SessionState, limits: StudyLimits) -> str:
    undone_count, active_count = count_undone_votes(history), len(log.votes())
    vote_count = len(log.answers.votes()) - undone_count
    budget = "" if limits.budget is None else f" of a budget of {limits.budget:,}"
    return (
        f"{format_count(vote_count, 'vote')}{budget}. The ranking uses {active_count:,}, and "
        f"{vote_count - active_count:,} are excluded or withdrawn."
        + (f" That omits {undone_count:,} undone." if undone_count else "")
    )


def _list_judge_rows(
    log: Comparisons, history: SessionState, retracted: RetractionState, result: Result
) -> list[dict[str, Any]]:
    # As on the organiser's page, the votes of an excluded judge are shown.
    cast_votes = attrs.evolve(log, undone=frozenset(retracted.answers)).votes()
    vote_counts = Counter(cast_votes.get_detail("judge").tolist())
    summaries, rows = summarize_judges(log, result.estimate), []
    for name in history.judges:
        summary = summaries.get(name, {})
        flag, left_share = _FLAG_LABELS.get(summary.get("flag", ""), ""), summary.get("left_share")
        rows.append(
            {
                "Judge": name,
                "Votes": vote_counts[name],
                "Seconds": _format_decimal(summary.get("seconds"), 1),
                "Reliability": _format_decimal(summary.get("reliability")),
                "Infit": _format_decimal(summary.get("infit")),
                "Chose A": None if left_share is None else f"{left_share:.0%}",
                "Note": "excluded" if name in retracted.judges else flag,
            }
        )
    return rows


def _format_decimal(value: float | None, decimals: int = 2) -> str | None:
    return None if value is None else f"{value:z.{decimals}f}"


def _join_names(names: list[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + suffix
