"""Computing a session's result from its log."""

from textwrap import shorten

import attrs
import numpy as np
from numpy.typing import ArrayLike

from duelrank.algorithms.inference import rank_statistics
from duelrank.algorithms.models.leaderboard import fit_leaderboard
from duelrank.algorithms.models.selection import select_model
from duelrank.algorithms.models.voted_items import fit_voted_items
from duelrank.core.budget import Goal, Spend, StopReason
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Estimate, Model, fit_model
from duelrank.core.outcomes import Status
from duelrank.core.rank_distribution import RankDistribution, SampledRanks
from duelrank.core.result import Result
from duelrank.core.session_state import LegResult, Plan, SessionState
from duelrank.core.utils.arrays import AnyArray, IdArray, IntArray, to_id_array
from duelrank.core.utils.text import format_count, format_labels
from duelrank.core.warnings import CodedWarning, WarningCode, has_warning
from duelrank.plugins.registry import get_registry
from duelrank.session.askable_responses import create_response_warnings
from duelrank.session.config import SessionConfig
from duelrank.session.rejected_items import create_rejection_warnings
lazy from duelrank.algorithms.inference.permutations.information import add_run_curve
lazy from duelrank.algorithms.ranking import add_leaderboard_breakdowns
lazy from duelrank.algorithms.scheduler import Scheduler
lazy from duelrank.core.item_failures import ItemFailures
lazy from duelrank.session.log import SessionLog

LEVEL = 0.9
# Up to this size, eliminated items are fitted too, which shows what the strategy may have missed.
_MAX_ANSWERS_FOR_FULL_FIT = 200_000


def compute_conclusion(
    log: SessionLog, config: SessionConfig, scheduler: Scheduler, stop_reason: StopReason | None
) -> LegResult:
    """Rank the survivors of the `scheduler`'s strategy from the `log` alone.

    `config` holds the run's arguments, and `stop_reason` is why the run ended.
    """
    strategy, comparisons = scheduler.strategy, log.get_comparisons()
    name = strategy.get_display_name()
    if config.is_study:
        estimate = compute_study_estimate(comparisons, log.leg.plan)
        return LegResult(log.leg_number, log.answer_count, stop_reason, name, LEVEL, estimate)
    diagnostics = strategy.get_diagnostics()
    survivors, failure_warnings = _exclude_failing_items(comparisons, scheduler.get_survivors())
    if survivors is not None and strategy.survivors() is None:
        # Withdrawn and failing items are out of the competition, so the best are among the rest.
        diagnostics = attrs.evolve(diagnostics, survivor_recall=1)
    model = config.model or get_registry().create_model(select_model().name)
    recall = diagnostics.survivor_recall
    estimate = fit_survivors(comparisons, log.leg.plan, model, survivors, recall)
    # Not in a benchmark or a dry run. The curve assumes one question for each pair of items.
    if stop_reason is not None and config.emits_events and log.responses is None:
        estimate = add_run_curve(estimate, comparisons, deferred=log.writer.name is None)
    parameters = {**estimate.parameters, **diagnostics.to_parameters()}
    if strategy.returns_all_survivors:
        parameters["survivors"] = len(estimate.order)
    rejection_warnings: list[str] = [*create_rejection_warnings(config, log.items)]
    if log.responses is not None:
        rejection_warnings += create_response_warnings(config, log.items, log.responses)
    warnings = (*rejection_warnings, *failure_warnings, *diagnostics.warnings, *estimate.warnings)
    estimate = attrs.evolve(estimate, parameters=parameters, warnings=warnings)
    stop_reason = _reconcile_stop_reason(stop_reason, estimate, log.leg.plan.goal)
    return LegResult(log.leg_number, log.answer_count, stop_reason, name, LEVEL, estimate)


def _reconcile_stop_reason(
    stop_reason: StopReason | None, estimate: Estimate, goal: Goal
) -> StopReason | None:
    """Return the reason that agrees with the confidence that `estimate` states for `goal`.

    A run stops on its own estimate, which can differ, as it does for a model that the user chose.
    """
    if stop_reason not in (StopReason.CONFIDENCE, StopReason.STALLED):
        return stop_reason
    if has_warning(estimate.warnings, WarningCode.ALL_TIES):
        return StopReason.STALLED
    confidence, target = estimate.diagnostics.confidence, goal.target_confidence
    if confidence is None or target is None:
        return stop_reason
    if confidence >= target:
        return StopReason.CONFIDENCE
    return StopReason.COMPLETE if stop_reason is StopReason.CONFIDENCE else stop_reason


def compute_study_estimate(log: Comparisons, plan: Plan) -> Estimate:
    """Rank the items that have a vote in a study's `log`, with the k and seed of `plan`."""
    model = get_registry().create_model(select_model(is_study=True).name)
    estimate = fit_voted_items(model, log, plan.goal.k, LEVEL, np.random.default_rng(plan.seed))
    # The audit then refits the ranked items alone, as for the survivors of an elimination.
    return estimate.extend({"kept": 1} if len(estimate.order) < len(log.items) else {})


def _exclude_failing_items(
    log: Comparisons, survivors: ArrayLike | None
) -> tuple[ArrayLike | None, list[CodedWarning]]:
    """Return `survivors` without the items that have only failures, and warnings that name them."""
    failures = ItemFailures(len(log.items))
    failures.record_answers(log.get_active_answers())
    if not failures.may_block_pairs or not len(log.votes()):
        return survivors, []
    unanswered = failures.get_unanswered_mask()
    messages = {
        "Not ranked, because every question about them failed": unanswered,
        "Ranked from earlier votes only, because questions about them kept failing": (
            failures.get_excluded_mask() & ~unanswered
        ),
    }
    warnings = [
        CodedWarning(
            WarningCode.FAILING_ITEMS,
            f"{message}: "
            f"{format_labels([*map(log.items.get_label, np.flatnonzero(mask).tolist())])}. "
            f"A new session asks about them again.{_format_last_failure(log, mask)}",
        )
        for message, mask in messages.items()
        if mask.any()
    ]
    if not unanswered.any():
        return survivors, warnings
    ids = np.arange(len(log.items)) if survivors is None else np.asarray(survivors)
    ranked = ids[~unanswered[ids]]
    return (ranked if len(ranked) else np.flatnonzero(~unanswered)), warnings


def _format_last_failure(log: Comparisons, mask: AnyArray) -> str:
    """Return a sentence with the note of the last failure on an item in `mask`, if it has one."""
    answers = log.answers
    is_failure = answers.has_status(Status.FAILED) & answers.has_any_item(
        np.flatnonzero(mask).tolist()
    )
    notes = list(filter(None, answers.get_detail("note")[is_failure]))
    return f" The last failure: {shorten(notes[-1], 300, placeholder='...')}" if notes else ""


def fit_survivors(
    log: Comparisons,
    plan: Plan,
    model: Model,
    survivors: ArrayLike | None,
    survivor_recall: float | None,
) -> Estimate:
    """Return the `model`'s estimate for the `survivors`, or with None for all items.

    Args:
        log: The session's answers.
        plan: The goal's k, and the seed for the model.
        model: The model to fit.
        survivors: The ids to rank.
        survivor_recall: The expected fraction of the true top k among them, if it is known.
    """

    def fit(comparisons: Comparisons) -> Estimate:
        k = plan.goal.k and min(plan.goal.k, len(comparisons.items))
        fit_log = fit_model if comparisons.responses is None else fit_leaderboard
        return fit_log(model, comparisons, k, LEVEL, np.random.default_rng(plan.seed))

    if survivors is None or len(ids := to_id_array(np.unique(survivors))) == len(log.items):
        return fit(log)
    if len(log) <= _MAX_ANSWERS_FOR_FULL_FIT and survivor_recall is None and not log.withdrawn:
        return _select_survivor_rows(fit(log), ids, plan.goal.k)
    return _adjust_for_eliminated(fit(log.select_items(ids)), ids, survivor_recall, plan)


def _select_survivor_rows(estimate: Estimate, survivors: IdArray, k: int | None) -> Estimate:
    """Return the rows of `survivors` from an `estimate` of all the items."""
    rows = np.isin(estimate.order, survivors)
    columns = {name: column[rows] for name, column in estimate.columns.items()}
    if "rank_low" in columns:
        columns["rank_low"] = np.minimum(columns["rank_low"], np.arange(1, len(survivors) + 1))
    parameters = dict(estimate.parameters)
    if not rows[:k].all():  # the model's confidence refers to other items
        p_top = columns.get("p_top")
        parameters["confidence"] = float(p_top[:k].sum() / k) if k and p_top is not None else None
    orders = estimate.orders and estimate.orders.select_items(rows)
    order = estimate.order[rows]
    return attrs.evolve(
        estimate, order=order, columns=columns, parameters=parameters, orders=orders
    )


def _adjust_for_eliminated(
    estimate: Estimate, survivors: IdArray, recall: float | None, plan: Plan
) -> Estimate:
    """Adjust an `estimate` of the `survivors` alone for their `recall` of the true top k."""
    estimate = attrs.evolve(estimate, order=survivors[estimate.order])
    if recall == 1:
        return attrs.evolve(estimate, parameters={**estimate.parameters, "kept": recall})
    columns, warnings, k = dict(estimate.columns), estimate.warnings, plan.goal.k
    confidence = None
    columns.pop("p_top", None)
    if recall is None:
        message = f"Ranks are among the {len(survivors):,} survivors only."
        warnings += (CodedWarning(WarningCode.SURVIVORS_ONLY, message),)
    elif estimate.orders is not None:
        rng = np.random.default_rng(plan.seed)
        samples = _sample_overall_ranks(estimate.orders, recall, plan.item_count, rng)
        rank_columns = rank_statistics.compute_rank_columns(samples, k, LEVEL, rng)
        columns |= rank_statistics.sort_columns(rank_columns, to_id_array(range(len(survivors))))
        if k:
            columns["rank_high"] = _widen_below_top_k(
                columns["rank_high"], k, recall, plan.item_count
            )
            # The model's own confidence can be the sharper, and is what stopped the run.
            model_confidence = estimate.diagnostics.confidence
            confidence = model_confidence and max(
                float(columns["p_top"][:k].sum() / k), model_confidence * recall
            )
    parameters = {**estimate.parameters, "confidence": confidence}
    return attrs.evolve(estimate, columns=columns, parameters=parameters, warnings=warnings)


def _sample_overall_ranks(
    orders: RankDistribution, recall: float, item_count: int, rng: np.random.Generator
) -> SampledRanks:
    """Convert the `orders` of the survivors to ranks among all `item_count` items.

    Each strong item survived with probability `recall`, so the gaps between the true ranks of
    consecutive survivors are geometric. Only eliminated items above a survivor lower its rank.
    """
    gaps = rng.geometric(max(recall, 1e-3), orders.ranks.shape)
    overall_ranks = np.minimum(gaps.cumsum(axis=1), item_count) - 1
    return SampledRanks(to_id_array(np.take_along_axis(overall_ranks, orders.ranks, axis=1)))


def _widen_below_top_k(rank_high: AnyArray, k: int, recall: float, item_count: int) -> IntArray:
    """Raise `rank_high` toward `item_count`, since weaker items survived less often than `recall`.

    The last survivors passed by chance, and may have any rank. The cubic between is empirical.
    """
    last_rank = len(rank_high) / max(recall, 1e-3)
    depth = np.clip((rank_high - k) / max(1, last_rank - k), 0, 1)
    return np.asarray(rank_high + depth**3 * (item_count - rank_high), np.int64)


def build_result(
    conclusion: LegResult, log: Comparisons, state: SessionState, spend: Spend, name: str | None
) -> Result:
    """Return the result of session `name`, from its `conclusion`, `log`, `state` and `spend`."""
    goal, warnings = state.legs[-1].plan.goal, list(conclusion.estimate.warnings)
    leg = state.legs[-1]
    if conclusion.stop is StopReason.MAX_COST and conclusion.answers_before == leg.answers_before:
        reservation = leg.plan.max_call_cost or 0
        message = (
            f"max_cost={goal.max_cost:g} allows no call: each call reserves "
            f"max_call_cost={reservation:g}, and the session has spent {spend.cost:g}. "
            f"Raise max_cost above {spend.cost + reservation:g}."
        )
        warnings.append(CodedWarning(WarningCode.MAX_COST_TOO_LOW, message))
    confidence = conclusion.estimate.diagnostics.confidence
    is_cut_short = conclusion.stop not in (
        None,
        StopReason.CONFIDENCE,
        StopReason.COMPLETE,
        StopReason.EXHAUSTED,
    )
    if is_cut_short and confidence is not None and confidence < (goal.target_confidence or 0):
        message = (
            f"The run ended at confidence {confidence:.2f}, short of {goal.target_confidence:g}"
        )
        if conclusion.stop is StopReason.STALLED and log.responses and not goal.has_stop_condition:
            message += ". Add prompts, or give a confidence or a budget to ask more about these"
        elif conclusion.stop is StopReason.STALLED:
            message += ", because more answers had stopped helping"
        warnings.append(CodedWarning(WarningCode.CONFIDENCE_NOT_REACHED, f"{message}."))
    if (
        unanswered_count := spend.unanswered_count
        if conclusion.stop
        else len(state.unanswered_reservations)
    ):
        message = f"No reply is known for {format_count(unanswered_count, 'question')} sent."
        if spend.cost:
            message += " The cost counts each at max_call_cost."
        warnings.append(CodedWarning(WarningCode.UNANSWERED_QUESTIONS, message))
    result = Result(
        log=log,
        estimate=conclusion.estimate,
        k=goal.k,
        level=conclusion.level,
        comparisons=spend.comparisons,
        cost=spend.cost,
        reused=spend.reused,
        session=name,
        strategy=conclusion.strategy,
        stop_reason=conclusion.stop,
        warnings=warnings,
        rounds=[entry for entry in state.rounds if entry.leg == conclusion.leg],
    )
    return result if log.responses is None else add_leaderboard_breakdowns(result, leg.plan.seed)
