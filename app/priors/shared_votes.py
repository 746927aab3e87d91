"""Keeps a vote from counting twice: as a session's answer, and within its initial scores."""

import attrs
import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.items import Items
from duelrank.core.prior_arrays import DTYPES, INITIAL_SCORES, PriorUpdate
from duelrank.priors.moved_rows import find_moved_rows
from duelrank.priors.rankings import extract_scores
from duelrank.storage.store import Store, StoredSession


def is_scored_from(update: PriorUpdate, store: Store, session: StoredSession) -> bool:
    """Return whether the initial scores of `update` come from `session` in `store`."""
    if update.source is None or update.source.session != session.name:
        return False
    # A `Result` may come from a session of the same name in another store.
    source, stored = update.source.log, store.read_log(session)
    answers, stored_answers = source.answers, stored.answers[: len(source)]
    return (
        _list_questions(answers, source.items) == _list_questions(stored_answers, stored.items)
        and np.array_equal(answers.outcome, stored_answers.outcome)
        and np.array_equal(
            answers.get_detail("latency"), stored_answers.get_detail("latency"), equal_nan=True
        )
    )


def drop_initial_scores(update: PriorUpdate) -> PriorUpdate:
    """Return `update` without initial scores, so that a session keeps those that it has."""
    arrays = {name: array for name, array in update.arrays.items() if name != INITIAL_SCORES}
    return PriorUpdate(update.items, arrays)


def exclude_shared_votes(update: PriorUpdate, votes: Answers, items: Items) -> PriorUpdate:
    """Return `update` with initial scores from only those votes that the session lacks.

    Args:
        update: Its `source` is another session of the same judge.
        votes: The votes that the session has.
        items: The items that the ids of `votes` refer to.
    """
    assert update.source is not None
    source = update.source.log.select_votes()
    known = set(_list_questions(votes, items))
    if (moved_keys := find_moved_rows(source.items, update.items)) is not None:
        labels = {str(new): str(old) for new, old in moved_keys.items()}
        known = {
            frozenset(map(labels.__getitem__, question))
            for question in known
            if question <= labels.keys()
        }
    is_new = [question not in known for question in _list_questions(source.answers, source.items)]
    if all(is_new):
        return update
    scores = _compute_scores(source.select_rows(np.array(is_new)), update.items)
    return attrs.evolve(update, arrays={**update.arrays, INITIAL_SCORES: scores})


def _compute_scores(log: Comparisons, items: Items) -> np.ndarray:
    """Return a row for each of `items`. It has no column if `log` says nothing about any."""
    dtype, unknown = DTYPES[INITIAL_SCORES], np.empty((len(items), 0))
    if not len(log) and log.prior is None:
        return unknown
    scores = extract_scores(INITIAL_SCORES, log, None, items).align(items, dtype)
    return unknown if np.isnan(scores).all() else scores


def _list_questions(answers: Answers, items: Items) -> list[frozenset[str]]:
    labels = items.labels
    return [frozenset(labels[item_id] for item_id in ids) for ids in answers.list_item_ids()]
