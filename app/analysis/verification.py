"""Recompute a session's result and rounds from its log, and compare them with the stored ones."""

from collections import defaultdict, deque
from collections.abc import Callable

import attrs
import numpy as np

from duelrank.algorithms.inference.permutations.information import add_run_curve
from duelrank.algorithms.scheduler import create_scheduler
from duelrank.core.answer_pool import AnswerPool
from duelrank.core.answers import Answers
from duelrank.core.budget import StopReason
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import DuelrankError
from duelrank.core.model import Estimate
from duelrank.core.outcomes import Status
from duelrank.core.questions import Questions
from duelrank.core.rank_distribution import SampledRanks
from duelrank.core.release import VERSION
from duelrank.core.session_state import RetractionState, SessionState
from duelrank.core.utils.arrays import AnyArray
from duelrank.core.utils.text import format_count, format_labels, format_value
from duelrank.plugins.registry import get_registry
from duelrank.session.config import MAX_BATCH_SIZE
from duelrank.session.results import fit_survivors

# These allow for another machine's rounding and random samples. For other columns, the tolerance
# grows with the width of the item's rank interval.
_TOLERANCES = {"score": 1e-3, "score_se": 1e-3, "p_top": 0.1}
_PARAMETER_TOLERANCES = {"beta": 0.2, "capacity": 0.1}  # relative


@attrs.frozen
class CheckResult:
    """`passed` is None if the check did not apply or could not run. `message` gives the reason."""

    passed: bool | None
    message: str


def _truncate_log(
    log: Comparisons, history: SessionState, leg_index: int, length: int
) -> Comparisons:
    """Return the first `length` rows of `log`, with the items and retractions at `leg_index`."""
    leg, items = history.legs[leg_index], log.items
    if leg.plan.item_count < len(items):
        items = items.select(range(leg.plan.item_count))
    undone = frozenset(
        row for row in history.get_undone_positions(leg.retractions_before) if row < length
    )
    withdrawn = RetractionState.from_retractions(
        history.retractions[: leg.retractions_before]
    ).items
    answers = log.answers[:length]
    prior = history.assemble_prior(len(items), leg_index)
    log = attrs.evolve(log, responses=history.assemble_responses(len(items), leg_index))
    return attrs.evolve(
        log, items=items, answers=answers, undone=undone, withdrawn=withdrawn, prior=prior
    )


def verify_result(log: Comparisons, history: SessionState) -> CheckResult:
    """Check that fitting the model to `log` reproduces the result stored in `history`."""
    conclusion = history.conclusion
    assert conclusion is not None
    plan, stored = history.legs[conclusion.leg].plan, conclusion.estimate
    log = _truncate_log(log, history, conclusion.leg, conclusion.answers_before)
    try:
        model = get_registry().create_model(plan.method or stored.method, plan.method_options)
    except DuelrankError as error:
        return CheckResult(None, f"The result could not be recomputed: {error}")
    recomputed = fit_survivors(log, plan, model, stored.order, stored.parameters.get("kept"))
    if stored.diagnostics.capacity is not None:
        recomputed = add_run_curve(recomputed, log)
    if (mismatch := _find_mismatch(stored, recomputed, log)) is None:
        return CheckResult(True, "The stored result and approximation set follow from the log.")
    if plan.release != VERSION:
        message = f"Release {plan.release} stored a result, and {VERSION} {mismatch}."
        return CheckResult(None, message)
    return CheckResult(False, f"The stored result does not follow from the log, which {mismatch}.")


def _find_mismatch(stored: Estimate, recomputed: Estimate, log: Comparisons) -> str | None:
    """Describe the first difference between `stored` and `recomputed` that exceeds a tolerance."""
    if len(stored.order) != len(recomputed.order):
        return "ranks other items"
    actual, expected = _collect_columns(stored), _collect_columns(recomputed)
    # The row of `recomputed` for each row of `stored`.
    rows = np.argsort(recomputed.order)[np.searchsorted(np.sort(recomputed.order), stored.order)]
    interval_widths = expected.get("rank_high", rows) - expected.get("rank_low", rows)
    mismatches = {"rank": stored.order != recomputed.order}
    if "score" in expected:  # Items with equal scores may be in either order.
        mismatches["rank"] &= ~np.isclose(expected["score"][rows], expected["score"], 0, 1e-6)
    for name in actual.keys() | expected.keys():
        if name in actual and name in expected:
            tolerance = _TOLERANCES.get(name, 1 + 0.2 * interval_widths[rows])
            mismatches[name] = ~(np.abs(actual[name] - expected[name][rows]) <= tolerance)
        else:
            mismatches[name] = np.ones(len(rows), bool)
    for name, mask in sorted(mismatches.items()):
        if mask.any():
            label = log.items.get_label(stored.order[mask.argmax()])
            return f"gives another {name} for {format_value(label)}"
    for name, tolerance in _PARAMETER_TOLERANCES.items():
        value, expected_value = stored.parameters.get(name), recomputed.parameters.get(name)
        if value is not None and (
            expected_value is None or not np.isclose(value, expected_value, tolerance, 0.02)
        ):
            return f"gives {name} {format_value(expected_value)} instead of {format_value(value)}"
    return None


def _collect_columns(estimate: Estimate) -> dict[str, AnyArray]:
    orders, columns = estimate.orders, dict(estimate.columns)
    if isinstance(orders, SampledRanks):
        columns["mean rank in the approximation set"] = orders.ranks.mean(axis=0)
    elif orders is not None:
        # Scaled, so that the default tolerance is close to that of "score".
        columns["mean score in the approximation set"] = 1000 * orders.mean
    return columns


def verify_rounds(log: Comparisons, history: SessionState) -> CheckResult:
    """Check that replaying each leg's strategy on `log` reproduces the survivors in `history`."""
    for leg_index in dict.fromkeys(round_.leg for round_ in history.rounds):
        if (check := _verify_leg(log, history, leg_index)) is not None:
            return check
    rounds = format_count(len(history.rounds), "round")
    return CheckResult(True, f"The survivors of {rounds} follow from the comparisons.")


def _create_answer_source(answers: Answers) -> Callable[[Questions], Answers]:
    """Return a function that pops the next of `answers`, if any, on the items of each question."""
    if not answers.has_lists:
        pool = AnswerPool(answers.trim_padding())
        return lambda questions: pool.take(questions.left, questions.right)
    rows_by_items: dict[frozenset[int], deque[int]] = defaultdict(deque)
    for row, ids in enumerate(answers.list_item_ids()):
        rows_by_items[frozenset(ids)].append(row)

    def take_answers(questions: Questions) -> Answers:
        queues = (rows_by_items[frozenset(ids)] for ids in questions.list_item_ids())
        return answers[np.array([rows.popleft() for rows in queues if rows], np.int64)]

    return take_answers


def _verify_leg(log: Comparisons, history: SessionState, leg_index: int) -> CheckResult | None:
    """Return None if all the rounds of leg `leg_index` are reproduced."""
    leg = history.legs[leg_index]
    stored = [round_ for round_ in history.rounds if round_.leg == leg_index]
    end = min((later.answers_before for later in history.legs[leg_index + 1 :]), default=None)
    leg_answers = log.answers[leg.answers_before : end]
    take_answers = _create_answer_source(
        leg_answers[~leg_answers.has_status(Status.WITHDRAWN, Status.UNSERVED)]
    )
    # The oracle's `max_items` is not logged, but a strategy that eliminates fills its lists.
    max_items = int(leg_answers.count_items().max(initial=2))
    try:
        strategy = get_registry().create_strategy(leg.plan.strategy, leg.plan.options)
        initial_log = _truncate_log(log, history, leg_index, leg.answers_before)
        scheduler = create_scheduler(
            leg.plan, leg_index, initial_log, strategy, None, max_items=max_items
        )
        while len(scheduler.get_rounds() or ()) < len(stored):
            if isinstance(questions := scheduler.select_questions(MAX_BATCH_SIZE), StopReason):
                break
            if len(answers := take_answers(questions)) < len(questions):
                break
            scheduler.record_answers(answers)
    except DuelrankError as error:
        return CheckResult(None, f"The rounds of leg {leg_index} could not be replayed: {error}")
    replayed = scheduler.get_rounds() or ()
    for stored_round, replayed_round in zip(stored, replayed, strict=False):
        if len(differing := np.setxor1d(stored_round.survivors, replayed_round.survivors)):
            # An oracle's list of available pairs is not logged, and can affect the strategy.
            is_reproducible = leg.plan.release == VERSION and not stored_round.extras.get("listed")
            # When a failing item was excluded depends on how the answers were batched.
            is_reproducible &= not strategy.task.pairs.failures.may_block_pairs
            valid_ids = differing[(differing >= 0) & (differing < len(log.items))].tolist()
            return CheckResult(
                False if is_reproducible else None,
                f"When replayed, round {stored_round.number} of leg {leg_index} differs from the "
                f"stored one in {format_labels(list(map(log.items.get_label, valid_ids)))}.",
            )
    if len(replayed) < len(stored):
        message = f"Round {len(replayed)} of leg {leg_index} could not be replayed from the log."
        return CheckResult(None, message)
    return None
