"""Break down a session's comparisons, cost and time, and check them against its caps."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from duelrank.core.answers import CONTINUATION, NO_ID, Answers
from duelrank.core.budget import Spend
from duelrank.core.comparisons import Comparisons
from duelrank.core.outcomes import Status
from duelrank.core.session_state import SessionState
from duelrank.core.utils.arrays import (
    AnyArray,
    BoolArray,
    IntArray,
    argsort_descending,
    encode_pairs,
)
from duelrank.sources import LoadedSource
from duelrank.storage.sent_questions import SentQuestions

LOG_HEADINGS = ("leg", "round", "judge", "item")


def get_leg_indices(history: SessionState) -> IntArray:
    """Return the index of the leg of each answer in `history`."""
    leg_starts = [leg.answers_before for leg in history.legs[1:]]
    return np.searchsorted(leg_starts, np.arange(len(history.answers)), "right")


def get_call_mask(answers: Answers) -> BoolArray:
    """Return which of `answers` stand for a call: they were neither reused nor withdrawn unsent."""
    is_call: BoolArray = np.isnan(answers.get_detail("reused_seq"))
    return is_call & ~answers.has_status(Status.WITHDRAWN) & ~answers.has_extra(CONTINUATION)


def group_spend(
    session: LoadedSource, questions: SentQuestions, heading: str, limit: int | None
) -> list[dict[str, Any]]:
    """Return at most `limit` rows of `session`'s spend by `heading`. See `Audit.spend_by`.

    Those of its `questions` that have no answer count at their reservation.
    """
    assert session.history is not None
    answers = Answers.concatenate([session.log.answers, questions.unanswered])
    legs = session.history.legs
    leg_indices = np.concatenate((get_leg_indices(session.history), questions.unanswered_legs))
    key_columns: Mapping[str, Sequence[Any]]
    if heading == "leg":
        groups, key_columns = [leg_indices], {"leg": range(len(legs))}
    elif heading == "round":
        # A key has the leg in its high 32 bits, and the round plus 1 (0 for none) in the low ones.
        round_codes = np.nan_to_num(answers.get_detail("round"), nan=-1).astype(np.int64) + 1
        keys, group = np.unique(leg_indices << 32 | round_codes, return_inverse=True)
        rounds = [code - 1 if code else None for code in (keys & 0xFFFFFFFF).tolist()]
        groups, key_columns = [group], {"leg": (keys >> 32).tolist(), "round": rounds}
    elif heading == "judge":
        indices: dict[str | None, int] = {}
        judges = answers.get_detail("judge").tolist()
        groups = [np.array([indices.setdefault(judge, len(indices)) for judge in judges], np.int64)]
        key_columns = {"judge": list(indices)}
    else:
        groups = [ids.astype(np.int64) for ids in answers.item_ids]
        key_columns = {"item": session.log.items.labels}
        if withdrawn := session.log.withdrawn:
            is_withdrawn = [item_id in withdrawn for item_id in range(len(session.log.items))]
            key_columns = {**key_columns, "withdrawn": is_withdrawn}
    totals = _sum_by_group(answers, groups, len(key_columns[heading]))
    rows = np.arange(len(key_columns[heading]), dtype=np.int32)
    rows = (
        rows
        if heading in ("leg", "round")
        else argsort_descending(totals["comparisons"].astype(float))
    )
    return [
        {name: column[row] for name, column in key_columns.items()}
        | {name: round(column.item(row), 12) for name, column in totals.items()}
        for row in rows[:limit].tolist()
    ]


def _sum_by_group(
    answers: Answers, groups: Sequence[IntArray], group_count: int
) -> dict[str, AnyArray]:
    def sum_values(values: AnyArray) -> AnyArray:
        # The padding of a shorter list, NO_ID, goes to an extra first bin.
        sums = (np.bincount(group - NO_ID, values, group_count + 1)[1:] for group in groups)
        return np.asarray(sum(sums))

    is_reused = ~np.isnan(answers.get_detail("reused_seq"))
    masks = {
        "comparisons": answers.is_vote & ~is_reused & ~answers.has_extra(CONTINUATION),
        "reused": is_reused,
        "no_vote": ~answers.is_vote & (~answers.has_status(Status.WITHDRAWN)),
    }
    return {
        **{name: sum_values(mask).astype(np.int64) for name, mask in masks.items()},
        "cost": sum_values(np.nan_to_num(answers.get_detail("cost"))),
        "seconds": sum_values(np.nan_to_num(answers.get_detail("latency"))).round(3),
    }


def count_repeats(answers: Answers) -> int:
    """Count the votes in `answers` whose items, in any order, and context already had a vote."""
    votes = answers.votes()
    if not votes.has_lists and votes.context_ids is None:  # the fast case
        return int(np.count_nonzero(np.diff(np.sort(encode_pairs(votes.left, votes.right))) == 0))
    keys = np.sort(votes.get_id_matrix(), axis=1)
    if votes.context_ids is not None:
        keys = np.column_stack((keys, votes.context_ids))
    return len(votes) - len(np.unique(keys, axis=0))


def count_round_trips(session: LoadedSource, questions: SentQuestions) -> int | None:
    """Return the length of the longest chain of calls, each sent after the previous one's reply.

    `questions` are those of `session`. An imported log has no times, and gives None.
    """
    if session.timestamps is None:
        return None
    is_call = get_call_mask(session.log.answers)
    send_times = questions.send_times[is_call].tolist()
    count, last_reply_time = 0, -math.inf
    # The calls are in order of reply, for which the greedy choice gives the longest chain.
    for send_time, reply_time in zip(send_times, session.timestamps[is_call].tolist(), strict=True):
        if send_time > last_reply_time:
            count, last_reply_time = count + 1, reply_time
    return count


def compute_elapsed_seconds(session: LoadedSource) -> float | None:
    """Sum the time from first to last answer over `session`'s legs, which excludes the pauses."""
    if session.timestamps is None or session.history is None:
        return None
    legs = np.split(session.timestamps, [leg.answers_before for leg in session.history.legs[1:]])
    return sum(int(np.ptp(timestamps)) for timestamps in legs if len(timestamps)) / 1e6


def compute_baselines(log: Comparisons, k: int | None) -> dict[str, int]:
    """Return error-free comparison counts to sort `log`'s items, or Eriksson's for their top `k`.

    In a leaderboard one answer settles nothing, so only the count of all questions applies.
    """
    if log.responses is not None:
        return {"all_pairs": int(log.responses.count_shared_contexts().sum()) // 2}
    n = len(log.items)
    counts = {"all_pairs": n * (n - 1) // 2}
    if k is None or k == n:
        return counts | {"least_to_sort": math.ceil(math.lgamma(n + 1) / math.log(2))}
    return counts | {
        "binary_insertion": n * math.ceil(math.log2(k + 1)),  # Lemma 1
        "one_round_of_voting": math.ceil(96 * n * math.log(n)),  # Theorem 4.1 at q = 0
    }


def find_cap_violations(history: SessionState) -> list[str]:
    """Return a message for each leg of `history` whose caps the cumulative spend exceeded."""
    problems = []
    spend = Spend()
    leg_ends = [leg.answers_before for leg in history.legs[1:]] + [len(history.answers)]
    for index, (leg, end) in enumerate(zip(history.legs, leg_ends, strict=True)):
        spend.add_answers(history.answers[leg.answers_before : end])
        if leg is history.legs[-1]:
            spend = history.compute_spend()  # This includes the questions with an unknown outcome.
        goal = leg.plan.goal
        if goal.budget is not None and spend.comparisons > goal.budget:
            problems.append(
                f"Leg {index} ended at {spend.comparisons:,} comparisons, over its budget of "
                f"{goal.budget:,}."
            )
        if goal.max_cost is not None and spend.cost > goal.max_cost:
            problems.append(
                f"Leg {index} ended at a cost of {spend.cost:g}, over its max_cost of "
                f"{goal.max_cost:g}."
            )
    return problems
