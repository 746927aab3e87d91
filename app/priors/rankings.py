"""Initial scores from an earlier ranking: a `Result` or a stored session."""

import numpy as np

from duelrank.algorithms.models.selection import select_model
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.model import Estimate, fit_model
from duelrank.plugins.registry import get_registry
from duelrank.priors.moved_rows import find_moved_rows
from duelrank.priors.rows import Rows
lazy from duelrank.storage.store import Store, StoredSession

_LEVEL = 0.9  # of the rank intervals, which are not used


def extract_scores(subject: str, log: Comparisons, estimate: Estimate | None, items: Items) -> Rows:
    """Return a score for each item that `log` says something about.

    Args:
        subject: The argument and its source, for messages.
        log: The comparisons of the earlier ranking.
        estimate: Its result. If that is None or omits eliminated items, `log` is ranked again.
        items: The new run's items, whose keys apply if their rows have moved.
    """
    moved_keys = find_moved_rows(log.items, items)
    if not len(log.votes()) and log.prior is None:
        raise InputError(f"{subject} has no votes.")
    if estimate is None or len(estimate.order) < len(log.items) - len(log.withdrawn):
        log = log.drop_withdrawn_items()
        model = get_registry().create_model(select_model(is_study=log.is_study).name)
        estimate = fit_model(model, log, None, _LEVEL, np.random.default_rng(0))
    scores = np.array(estimate.columns.get("score", -np.arange(len(estimate.order))), np.float64)
    if log.prior is None:
        scores[log.votes().count_by_item(len(log.items))[estimate.order] == 0] = np.nan
    keys = [log.items.keys[item_id] for item_id in estimate.order.tolist()]
    if moved_keys is not None:
        row_by_key = {key: row for row, key in enumerate(keys)}
        rows = {new: row_by_key[old] for new, old in moved_keys.items() if old in row_by_key}
        scores, keys = scores[list(rows.values())], list(rows)
    return Rows(subject, [(None, scores)], keys, allows_other_keys=True)


def read_ranking(store: Store, session: StoredSession) -> tuple[Comparisons, Estimate | None]:
    """Return the log of `session` in `store`, and its estimate if that is current."""
    with store.open_reader(session) as reader:
        history = reader.read_history()
        log = session.build_log(Items.from_hashes(reader.read_items()), history)
    conclusion = history.get_current_result(len(log))
    return log, conclusion.estimate if conclusion else None
