"""The one conversion of `initial_scores` and `features`, in any accepted form, to arrays."""

import logging
import os
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.prior_arrays import DTYPES, FEATURES, INITIAL_SCORES, PriorUpdate, ScoreSource
from duelrank.core.result import Result
from duelrank.core.utils.arrays import AnyArray
from duelrank.core.utils.frames import get_pandas_index, list_columns
from duelrank.core.utils.text import format_count, format_labels, format_value
from duelrank.priors.rows import Rows, convert_index
from duelrank.priors.tables import find_columns, get_columns, select_frame_rows
lazy from duelrank.priors.files import read_rows
lazy from duelrank.priors.rankings import extract_scores, read_ranking
lazy from duelrank.storage.database import StoreNotFoundError
lazy from duelrank.storage.files.source import expand_path, is_store_location
lazy from duelrank.storage.store import Store

logger = logging.getLogger(__name__)

type Location = str | os.PathLike[str]


class SourceNotFoundError(InputError):
    """A name is not that of a column, a file or a session."""


def resolve_prior(
    items: Items,
    initial_scores: Any = None,
    features: Any = None,
    store: Location | None = None,
    listed_items: Items | None = None,
) -> PriorUpdate:
    """Return the validated `initial_scores` and `features`, with a row for each of `items`.

    Args:
        items: The items, whose table has the columns that can be named.
        initial_scores, features: As for `top_k`. None keeps what a session has stored.
        store: The store whose sessions can be named.
        listed_items: If `items` come from a log, whose order the user does not know, those of them
            that the user listed. Columns and rows without labels then refer to these.
    """
    resolver = _Resolver(items, store, listed_items)
    arguments = {INITIAL_SCORES: initial_scores, FEATURES: features}
    arrays = {
        name: resolver.resolve_argument(name, value)
        for name, value in arguments.items()
        if value is not None
    }
    return PriorUpdate(items, arrays, resolver.sources.get(INITIAL_SCORES))


def apply_prior(
    log: Comparisons,
    initial_scores: Any,
    features: Any,
    store: Location | None,
    listed_items: Items | None = None,
) -> Comparisons:
    """Return `log` with its prior updated. The arguments are as for `resolve_prior`."""
    update = resolve_prior(log.items, initial_scores, features, store, listed_items or Items([]))
    return attrs.evolve(log, prior=update.apply(log.items, log.prior))


def reload_prior(items: Items, sources: Mapping[str, Any], store: Location) -> PriorUpdate:
    """Call `resolve_prior` with a stored command's `sources`, but skip those that are gone."""
    update = PriorUpdate(items, {})
    for name, source in sources.items():
        try:
            update = update.merge(resolve_prior(items, store=store, **{name: source}))
        except SourceNotFoundError:
            logger.warning("The source of %s is missing, so the stored values are used.", name)
    return update


class _Resolver:
    def __init__(self, items: Items, store: Location | None, listed_items: Items | None) -> None:
        self._listed_items = items if listed_items is None else listed_items
        self._items, self._store = items, store
        self.sources: dict[str, ScoreSource] = {}  # by argument

    def resolve_argument(self, name: str, value: Any) -> AnyArray:
        if isinstance(value, Iterator):
            value = list(value)
        is_list = isinstance(value, list | tuple) or hasattr(type(value), "get_indexer")
        are_names = name == FEATURES and is_list and len(value) and all(map(_is_location, value))
        matrices = [
            self._align_rows(name, self._load_rows(name, part))
            for part in (value if are_names else [value])
        ]
        matrix = matrices[0] if len(matrices) == 1 else np.hstack(matrices)
        if name == INITIAL_SCORES and matrix.shape[1] != 1:
            raise InputError(
                f"initial_scores must have one number for each item, got "
                f"{format_count(matrix.shape[1], 'column')}. Pass them as features."
            )
        return matrix[:, :0].copy() if np.isnan(matrix).all() else matrix

    def _align_rows(self, name: str, rows: Rows) -> AnyArray:
        if rows.keys is None and self._listed_items is not self._items:
            if not len(self._listed_items):
                raise InputError(
                    f"{rows.subject} has no labels, and the items of a log have no fixed order. "
                    "Give a mapping, a Series, or a table with a column of labels."
                )
            rows = attrs.evolve(rows, keys=self._listed_items.keys)
        return rows.align(self._items, DTYPES[name])

    def _load_rows(self, name: str, value: Any) -> Rows:
        if _is_location(value):
            return self._load_named_rows(name, value)
        if isinstance(value, Result):
            if value.session is not None:
                self.sources[name] = ScoreSource(value.session, value.log)
            return extract_scores(f"{name} (a Result)", value.log, value.estimate, self._items)
        if isinstance(value, Mapping):
            return Rows(name, [(None, list(value.values()))], list(value))
        if isinstance(value, Set):
            raise InputError(f"{name} must be in the order of the items, got a set.")
        if list_columns(value) is not None:
            return select_frame_rows(name, value, self._items, name == INITIAL_SCORES)
        index = get_pandas_index(value)
        keys = None if index is None else convert_index(index, self._listed_items, name)
        return Rows(name, [(None, value)], keys)

    def _load_named_rows(self, name: str, value: Location) -> Rows:
        """Load a column of the items, a file, a store, or a session of the run's store."""
        text, item_columns = os.fspath(value), get_columns(self._listed_items.table)
        if isinstance(value, str) and (columns := find_columns(item_columns, text)):
            return Rows(name, [(column.name, column.read_values()) for column in columns])
        location, selection = text, None
        if "#" in text and not _is_file(text):
            location, _, selection = text.rpartition("#")
        if "://" in location or (is_store_location(location) and _is_file(location)):
            with Store(location) as store:
                return self._load_session_rows(name, store, selection)
        if _is_file(location):
            subject = f"{name} ({location})"
            return read_rows(subject, location, selection, self._items, name == INITIAL_SCORES)
        if self._store is not None:
            with suppress(StoreNotFoundError), Store(self._store) as store:
                if store.list_sessions(name=text):
                    return self._load_session_rows(name, store, text)
        names = format_labels([column.name for column in item_columns], 20)
        raise SourceNotFoundError(
            f"{name} is {format_value(text)}, which is not a column of the items, a file or a "
            f"stored session.{f' The columns are {names}.' if names else ''}"
        )

    def _load_session_rows(self, name: str, store: Store, session_name: str | None) -> Rows:
        session = store.get_session(session_name)
        log, estimate = read_ranking(store, session)
        self.sources[name] = ScoreSource(session.name, log)
        return extract_scores(f"{name} (session {session.name!r})", log, estimate, self._items)


def _is_location(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_file(location: str) -> bool:
    """Return whether `location` is a file or a pipe."""
    path = expand_path(location)
    return path.exists() and not path.is_dir()
