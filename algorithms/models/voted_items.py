"""The ranking of a study, in which an item with no vote has no rank, unless there is a prior."""

import attrs
import numpy as np

from duelrank.algorithms.inference.rank_statistics import sort_columns
from duelrank.algorithms.models.leaderboard import fit_leaderboard
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Estimate, Model, fit_model
from duelrank.core.utils.arrays import BoolArray, IdArray, to_id_array
from duelrank.core.utils.text import format_count, format_labels
from duelrank.core.warnings import CodedWarning, WarningCode

_SCORE_DECIMALS = 7  # scores that agree this far differ only by the solver's error


def list_unvoted_labels(log: Comparisons) -> list[str]:
    """Return the labels of the items of `log` that have no rank and are not withdrawn."""
    ids = np.flatnonzero(~_get_ranked_mask(log)).tolist()
    return [log.items.get_label(item_id) for item_id in ids if item_id not in log.withdrawn]


def fit_voted_items(
    model: Model, log: Comparisons, k: int | None, level: float, rng: np.random.Generator
) -> Estimate:
    """As `fit_model`, but rank only the items that have an active vote in `log`.

    `model`, `k`, `level` and `rng` are passed to it. `log` must have an active vote.
    """
    ids: IdArray = to_id_array(np.flatnonzero(_get_ranked_mask(log)))
    voted_log = log if len(ids) == len(log.items) else log.select_items(ids)
    fit = fit_model if log.responses is None else fit_leaderboard
    estimate = fit(model, voted_log, k and min(k, len(ids)), level, rng)
    estimate = _sort_ties_by_label(estimate, voted_log.items.labels)
    estimate = attrs.evolve(estimate, order=ids[estimate.order])
    if not (labels := list_unvoted_labels(log)):
        return estimate
    message = f"No rank for {format_count(len(labels), 'item')} with no vote: "
    warning = CodedWarning(WarningCode.UNCOMPARED_ITEMS, f"{message}{format_labels(labels)}.")
    return estimate.extend({}, [warning])


def _get_ranked_mask(log: Comparisons) -> BoolArray:
    if log.prior is not None and log.responses is None:
        return ~np.isin(np.arange(len(log.items)), list(log.withdrawn))
    return log.votes().count_by_item(len(log.items)) > 0


def _sort_ties_by_label(estimate: Estimate, labels: list[str]) -> Estimate:
    """Order equal scores by `labels`, since a session and its export number items differently."""
    if not {"score", "rank_low"} <= estimate.columns.keys():
        return estimate
    scores = np.round(estimate.columns["score"], _SCORE_DECIMALS)
    tie_groups = np.cumsum(np.diff(scores, prepend=scores[0]) != 0).tolist()
    keys = list(zip(tie_groups, (labels[item] for item in estimate.order.tolist()), strict=True))
    rows = to_id_array(sorted(range(len(keys)), key=keys.__getitem__))
    return attrs.evolve(
        estimate,
        order=estimate.order[rows],
        columns=sort_columns(dict(estimate.columns), rows),
        orders=estimate.orders and estimate.orders.select_items(rows),
    )
