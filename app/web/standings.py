"""The progress, ranking and judge statistics on the organiser's page."""

import asyncio
from time import monotonic
from typing import Any

import attrs

from duelrank.algorithms.models.voted_items import list_unvoted_labels
from duelrank.analysis.study import (
    StudyStatistics,
    count_undone_votes,
    has_adaptive_leg,
    summarize_judges,
)
from duelrank.core.comparisons import Comparisons
from duelrank.core.outcomes import Outcome
from duelrank.core.result import COLUMNS, Result
from duelrank.core.session_state import Plan
from duelrank.session.results import LEVEL, compute_study_estimate
from duelrank.web.study import Study
from duelrank.web.write_queue import WriteQueue

# After a slow fit, the next is delayed by a multiple of its duration, to leave CPU time for votes.
_SLOW_FIT_SECONDS = 0.25
_COOLDOWN_FACTOR = 4


@attrs.frozen(eq=False)
class _Snapshot:
    """`version` changes with each of the organiser's actions, and when the study finishes."""

    log: Comparisons
    plan: Plan
    is_adaptive: bool
    version: tuple[object, ...]
    progress: dict[str, Any]
    judges: list[dict[str, Any]]


class Standings:
    """Computes the standings of the study of `write_queue`, and caches the last fit."""

    def __init__(self, write_queue: WriteQueue) -> None:
        self._queue = write_queue
        self._lock = asyncio.Lock()
        self._fitted_snapshot: _Snapshot | None = None
        self._statistics: dict[str, Any] = {}
        self._cooldown_end_time = 0.0

    async def fetch_data(self, allow_stale: bool = True) -> dict[str, Any]:
        """Return the JSON object that the organiser's page renders. Its counts are always current.

        Args:
            allow_stale: Whether the ranking may omit the votes since a recent slow fit.
        """
        async with self._lock:
            snapshot = await self._queue.submit_job(_take_snapshot)
            if self._needs_fit(snapshot, allow_stale):
                start_time = monotonic()
                self._statistics = await asyncio.to_thread(_compute_statistics, snapshot)
                self._fitted_snapshot, duration = snapshot, monotonic() - start_time
                cooldown = _COOLDOWN_FACTOR * duration if duration > _SLOW_FIT_SECONDS else 0
                self._cooldown_end_time = monotonic() + cooldown
            by_judge = self._statistics["judges"]
            judges = [{**by_judge.get(row["judge"], {}), **row} for row in snapshot.judges]
            return {**self._statistics, **snapshot.progress, "judges": judges}

    def _needs_fit(self, snapshot: _Snapshot, allow_stale: bool) -> bool:
        previous = self._fitted_snapshot
        if previous is None or previous.version != snapshot.version:
            return True
        if allow_stale and monotonic() < self._cooldown_end_time:
            return False
        return len(previous.log) != len(snapshot.log) or previous.log.undone != snapshot.log.undone


def _take_snapshot(study: Study) -> _Snapshot:
    controller, assignments = study.controller, study.assignments
    retracted, spend = assignments.retracted, controller.log.spend
    log, plan = controller.log.get_comparisons(), controller.log.leg.plan
    status, undone_count = study.compute_status(), count_undone_votes(controller.log.state)
    progress = {
        "session": controller.name,
        "question": study.question,
        "strategy": controller.config.strategy.get_display_name(),
        "finished": status.stop_reason is not None,
        "headline": status.headline,
        "reason": status.describe_reason(),
        "comparisons": spend.comparisons - undone_count,
        "undone": undone_count,
        "standing": len(log.votes()),
        "skipped": spend.outcome_counts[Outcome.SKIP],
        "limits": attrs.asdict(status.limits),
        "quota": assignments.reachable_quota,
        "k": plan.goal.k,
        "withdrawn": [log.items.get_label(item_id) for item_id in sorted(retracted.items)],
        "changed": list(study.items.get_changes_by_label().items()),
        "empty": study.items.list_empty_labels(),
        "leaderboard": log.responses is not None,
        "shared": f"/join/{study.keys.shared_secret}",
    }
    judges = [
        {
            "judge": judge.name,
            "votes": judge.vote_count,
            "skips": len(judge.answers) - judge.vote_count,
            "excluded": judge.name in retracted.judges,
            "link": study.get_judge_path(judge),
        }
        for judge in assignments.judges.values()
    ]
    revision = sum(entry.revision for entry in study.media.entries.values())
    version = (
        retracted.items,
        retracted.judges,
        len(log.items),
        revision,
        status.limits,
        status.stop_reason,
    )
    return _Snapshot(log, plan, has_adaptive_leg(controller.log.state), version, progress, judges)


def _compute_statistics(snapshot: _Snapshot) -> dict[str, Any]:
    log, plan = snapshot.log, snapshot.plan
    estimate, rows = None, []
    if vote_count := len(log.votes()):
        estimate = compute_study_estimate(log, plan)
        result = Result(
            log=log, estimate=estimate, k=plan.goal.k, level=LEVEL, comparisons=vote_count
        )
        rows = result.rows(limit=len(estimate.order))
    unranked_row = dict.fromkeys(COLUMNS) | {"comparisons": 0}
    statistics = StudyStatistics.from_log(log, plan, snapshot.is_adaptive)
    return {
        **attrs.asdict(statistics, filter=attrs.filters.exclude("k", "is_leaderboard")),
        "confidence_note": statistics.describe_confidence(),
        "reliability_note": statistics.describe_reliability(),
        "items": rows + [unranked_row | {"item": label} for label in list_unvoted_labels(log)],
        "level": LEVEL,
        "warnings": list(estimate.warnings) if estimate else [],
        "judges": summarize_judges(log, estimate),
    }
