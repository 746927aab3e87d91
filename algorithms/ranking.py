"""The result for a log: its ranking, the ranking without covariates, and one for each category."""

import itertools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from duelrank.algorithms.models.bradley_terry import BradleyTerry
from duelrank.algorithms.models.leaderboard import fit_leaderboard
from duelrank.algorithms.models.score_model import ScoreModel
from duelrank.algorithms.models.selection import Auto
from duelrank.algorithms.models.voted_items import fit_voted_items
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.model import Estimate, Model, fit_model
from duelrank.core.responses import LENGTH
from duelrank.core.result import Result
from duelrank.core.utils.arrays import AnyArray, to_id_array
from duelrank.core.utils.text import format_count, format_value
from duelrank.core.warnings import CodedWarning, WarningCode

_MAX_GROUPS = 1000


def rank_log(
    log: Comparisons,
    model: Model,
    k: int | None = None,
    level: float = 0.9,
    seed: int = 0,
    *,
    reference: Any = None,
    by: AnyArray | None = None,
) -> Result:
    """Rank `log` with `model`. If it fits covariates, the result has an `unadjusted` one too.

    Args:
        log: The comparisons.
        model: The model to fit.
        k: The size of the top set for the column `p_top`, or None for no such column.
        level: The probability that an interval covers.
        seed: The random seed for sampling the intervals.
        reference: The item against which to give win rates, in place of the model's own.
        by: A category for each answer, or None where it has none, for the result's `by_group`.
            A leaderboard's log has its own.
    """
    if log.covariates and log.answers.has_lists:
        raise InputError(
            "covariates describe a pair, but the log has orders of more than two items."
        )
    if by is None and log.responses is not None and log.responses.categories is not None:
        by = log.responses.categories[log.answers.context_ids] if len(log) else None
    if isinstance(model, ScoreModel) and reference is None:
        reference = model.reference
    if reference is not None:
        reference = log.items.get_label(log.items.get_id(reference, "reference item"))
    if isinstance(model, Auto) and (log.covariates or by is not None):
        model = model.fix_selection(log)  # so that the rankings of one result are comparable
    result = _rank_with_unadjusted(log, model, k, level, seed, reference)
    if by is None:
        return result
    by_group, warnings = {}, list(result.warnings)
    for value, part in _split_log(log, by):
        if value is None:
            count = format_count(len(part), "row")
            message = f"The tables by group leave out {count} with no value."
            warnings.append(CodedWarning(WarningCode.ROWS_SKIPPED, message))
            continue
        part_k = k and min(k, len(part.items))
        part_reference = reference if reference in part.items.ids_by_label else None
        try:
            by_group[value] = _rank_with_unadjusted(
                part, model, part_k, level, seed, part_reference
            )
        except InputError as error:
            message = f"The group {format_value(value)} has no table. {error}"
            warnings.append(CodedWarning(WarningCode.ROWS_SKIPPED, message))
    return attrs.evolve(result, by_group=by_group, warnings=warnings)


def _rank_with_unadjusted(
    log: Comparisons, model: Model, k: int | None, level: float, seed: int, reference: str | None
) -> Result:
    if isinstance(model, ScoreModel):
        model = model.with_reference(reference)
    responses = log.responses
    fit = fit_voted_items if log.is_study else fit_leaderboard if responses else fit_model
    estimate, unadjusted = fit(model, log, k, level, np.random.default_rng(seed)), None
    adjusted = None
    if "covariates" in estimate.parameters and (log.covariates or responses):
        plain = responses and attrs.evolve(responses, covariates={}, lengths=None)
        plain_log = attrs.evolve(log, covariates={}, responses=plain)
        unadjusted = _rank_with_unadjusted(plain_log, model, k, level, seed, reference)
    elif responses is not None and not responses.covariates and responses.lengths is not None:
        adjusted = _adjust_for_length(log, estimate, k, level, seed, reference)
    return Result(
        log=log,
        estimate=estimate if reference is None else estimate.extend({"reference": reference}),
        k=k,
        level=level,
        comparisons=len(log.votes().drop_continuations()),
        warnings=[*log.warnings, *estimate.warnings],
        unadjusted=unadjusted,
        adjusted=adjusted,
    )


def _adjust_for_length(
    log: Comparisons, estimate: Estimate, k: int | None, level: float, seed: int, reference: Any
) -> Result | None:
    """Return a leaderboard's result at equal length, or None if the votes cannot show that."""
    responses = log.responses
    assert responses is not None
    assert responses.lengths is not None
    log = attrs.evolve(
        log, responses=attrs.evolve(responses, covariates={LENGTH: responses.lengths})
    )
    model = _create_comparable_model(estimate).with_reference(reference)
    adjusted = fit_leaderboard(model, log, k, level, np.random.default_rng(seed))
    if adjusted.parameters.get("covariates", {}).get(LENGTH, {}).get("coefficient") is None:
        return None
    return Result(log=log, estimate=adjusted, k=k, level=level, comparisons=len(log.votes()))


def _create_comparable_model(estimate: Estimate) -> BradleyTerry:
    """Return a model that can fit covariates, with the scale and the reference of `estimate`."""
    parameters = estimate.parameters
    return BradleyTerry(
        ties="half" if parameters.get("nu") is None else "davidson",
        scale=parameters.get("scale", "log-odds"),
        reference=parameters.get("reference"),
    )


def add_leaderboard_breakdowns(result: Result, seed: int) -> Result:
    """Return a leaderboard session's `result` with `adjusted` or `unadjusted`, and `by_group`.

    They are not stored, since they follow from its log and its `seed`.
    """
    log, estimate, responses = result.log, result.estimate, result.log.responses
    assert responses is not None
    has_breakdown = responses.lengths is not None or responses.categories is not None
    if not (has_breakdown or responses.covariates) or not len(log.votes()):
        return result
    is_ranked = log.votes().count_by_item(len(log.items)) > 0
    is_ranked[estimate.order] = True
    is_ranked[list(log.withdrawn)] = False
    log = attrs.evolve(log.select_items(to_id_array(np.flatnonzero(is_ranked))), is_study=False)
    k = result.k and min(result.k, len(log.items))
    refit = rank_log(log, _create_comparable_model(estimate), k, result.level, seed)
    if responses.covariates and "covariates" not in estimate.parameters:  # the method has none
        return attrs.evolve(
            result, adjusted=attrs.evolve(refit, by_group={}), by_group=refit.by_group
        )
    return attrs.evolve(
        result, unadjusted=refit.unadjusted, adjusted=refit.adjusted, by_group=refit.by_group
    )


def _split_log(log: Comparisons, by: AnyArray) -> Iterator[tuple[Any, Comparisons]]:
    """Yield each value in `by` with its active votes in `log`, and only the items in those."""
    is_active = log.answers.is_vote
    is_active[list(log.undone)] = False
    log, values = log.select_rows(is_active), by[is_active].tolist()
    index_by_value = dict(zip(dict.fromkeys(values), itertools.count()))
    if len(index_by_value) > _MAX_GROUPS:
        raise InputError(
            f"by must have at most {_MAX_GROUPS:,} distinct values, got {len(index_by_value):,}."
        )
    indices = np.fromiter(map(index_by_value.__getitem__, values), np.int16, len(values))
    for value, index in index_by_value.items():
        part = log.select_rows(row_mask := indices == index)
        first_set_size = int(row_mask[: log.first_set_size].sum())
        has_two_sets = 0 < first_set_size < len(part)
        part = attrs.evolve(part, first_set_size=first_set_size if has_two_sets else None)
        compared_ids = np.flatnonzero(part.answers.count_by_item(len(log.items)))
        yield value, part.select_items(to_id_array(compared_ids))
