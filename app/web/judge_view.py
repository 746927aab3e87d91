"""The JSON objects that the judge's page and the join page render. Call these in a queued job."""

from typing import Any

from duelrank.core.budget import StopReason
from duelrank.core.outcomes import Outcome
from duelrank.web.assignments import UndoStatus, VoteStatus
from duelrank.web.judge_state import JudgeState
from duelrank.web.study import Study


def describe_study(study: Study) -> dict[str, Any]:
    """Return what a person should know about `study` before joining it."""
    return {
        "question": study.question,
        "quota": study.assignments.reachable_quota,
        "finished": study.compute_status().stop_reason not in (None, StopReason.EXHAUSTED),
    }


def refresh_view(study: Study, judge: JudgeState) -> dict[str, Any]:
    """Assign questions of `study` to `judge`, and return the state of the judge's page.

    If "pairs" is empty and "finished" is false, the judge can expect a question later.
    """
    # Text is in the response, but a file needs another request, so pages prefetch one pair.
    limit = 2 if study.presenter.has_files else 1
    can_continue = study.assignments.assign_questions(judge, limit)
    return {
        "judge": judge.name,
        "question": study.question,
        "ties": study.allows_ties,
        "votes": judge.vote_count,
        "quota": study.assignments.reachable_quota,
        "undo": study.assignments.get_undoable_position(judge),
        "pairs": [
            {
                "number": assigned.number,
                "revision": study.presenter.get_revision(assigned),
                **study.presenter.serialize_question(assigned),
            }
            for assigned in judge.assigned_questions
        ],
        "finished": not can_continue,
    }


def record_vote(
    study: Study,
    judge: JudgeState,
    number: int,
    revision: int,
    outcome: Outcome,
    latency: float | None,
) -> dict[str, Any]:
    """Record a vote, and return the new view with its `VoteStatus` as "receipt".

    Args:
        study: The study.
        judge: The judge who answered.
        number: The number of the question.
        revision: The revision of the pair that the page showed.
        outcome: The judge's choice.
        latency: The seconds that the judge took, if known.
    """
    assigned = judge.unanswered_questions.get(number)
    if assigned is not None and revision != study.presenter.get_revision(assigned):
        status = VoteStatus.CLOSED
    else:
        status = study.assignments.record_vote(judge, number, outcome, latency)
    return {"receipt": status, **refresh_view(study, judge)}


def undo_answer(study: Study, judge: JudgeState, position: int) -> dict[str, Any]:
    """Undo the answer of `judge` at `position` in `study`, and return the new view.

    Its "receipt" is an `UndoStatus`, and "lost" is whether the undone pair cannot be shown again.
    """
    answer = judge.latest_answer
    status = study.assignments.undo_answer(judge, position)
    view = refresh_view(study, judge)
    shown_keys = [assigned.key for assigned in judge.assigned_questions[:1]]
    is_lost = status is UndoStatus.UNDONE and answer and answer.assigned.key not in shown_keys
    return {"receipt": status, "lost": bool(is_lost), **view}
