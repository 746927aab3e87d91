"""Suggest the most informative pairs to add to an existing log."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from duelrank.algorithms.scheduler import create_scheduler
from duelrank.algorithms.strategies.adaptive import AdaptivePairs
from duelrank.core.budget import Goal, StopReason
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.outcomes import Outcome
from duelrank.core.prior_arrays import PriorUpdate, to_arrays
from duelrank.core.session_state import Plan
from duelrank.core.utils.validation import validate_integer
from duelrank.priors.resolve import apply_prior
from duelrank.sources import is_store, load_source

_MAX_SUGGESTIONS = 100_000


def suggest(
    source: Any,
    n: int = 50,
    *,
    session: str | None = None,
    k: int | None = None,
    items: Sequence[Any] | Items | None = None,
    initial_scores: Any = None,
    features: Any = None,
    store: str | os.PathLike[str] | None = None,
    repeats: bool = True,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
) -> list[tuple[Any, Any]]:
    """Return the distinct (left, right) pairs that would most improve the ranking.

    Args:
        source: Comparisons in any form that `rank` accepts, or a store.
        n: The maximum number of pairs. Items are balanced between left and right.
        session: The session's name, if `source` is a store with several sessions.
        k: The number of top items to find. Defaults to the session's, or to a sort.
        items: Additional items that are not in the log yet.
        initial_scores, features: As for `top_k`. They default to the session's. Numbers without
            labels, and column names, refer to `items`.
        store: The store whose sessions `initial_scores` can name, if `source` is not one.
        repeats: Whether to include pairs that the log already has.
        seed: The random seed.
        columns: The column name for each role, if `source` is a file or a frame.
    """
    loaded = load_source(source, session, columns)
    max_pairs, log = (
        validate_integer("n", n, 1, _MAX_SUGGESTIONS),
        loaded.log.drop_withdrawn_items(),
    )
    added = Items.from_input(items) if items is not None else Items([])
    keys = [
        *log.items.keys,
        *(
            added.keys[id_]
            for label, id_ in added.ids_by_label.items()
            if label not in log.items.ids_by_label
        ),
    ]
    if len(keys) < 2:
        raise InputError(f"Suggesting a pair needs at least 2 items, got {len(keys)}.")
    all_items = Items(keys)
    prior = PriorUpdate(log.items, to_arrays(log.prior)).apply(all_items, None)
    store = source if is_store(source, session) else store
    log = Comparisons(all_items, log.votes(), sided=log.sided, fresh=repeats, prior=prior)
    log = apply_prior(log, initial_scores, features, store, added)
    # With only a budget, the strategy does not stop at a confidence level.
    goal = Goal(loaded.resolve_k(k), len(log) + 2 * max_pairs).validate(len(keys))
    plan = Plan(goal, len(keys), AdaptivePairs.name, {}, validate_integer("seed", seed, 0), None)
    scheduler = create_scheduler(plan, 0, log, AdaptivePairs(), None)
    pairs: dict[frozenset[int], tuple[Any, Any]] = {}
    while len(pairs) < max_pairs:
        if isinstance(question := scheduler.select_questions(1), StopReason):
            break
        left, right = question.left.item(), question.right.item()
        if (pair := frozenset((left, right))) in pairs:  # Make the strategy select other pairs.
            scheduler.record_answers(question.to_answers(Outcome.UNAVAILABLE))
        pairs.setdefault(pair, (keys[left], keys[right]))
    return list(pairs.values())
