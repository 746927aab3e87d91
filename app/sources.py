"""Load comparisons from files, frames, iterables and stored sessions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.session_state import SessionState
from duelrank.core.utils.arrays import IntArray
from duelrank.core.utils.text import format_value
lazy from duelrank.algorithms.models.selection import select_model
lazy from duelrank.plugins.reading import read_files
lazy from duelrank.storage.files.comparisons.extra_columns import add_extra_columns
lazy from duelrank.storage.files.source import is_store_location
lazy from duelrank.storage.store import Store, StoredSession
lazy from duelrank.storage.transfers import read_answer_times


@attrs.frozen(eq=False)
class LoadedSource:
    """A comparison log with the metadata of its source.

    Attributes:
        name: The name of the file or session.
        log: The comparisons.
        history: The session's history, or None if the source is not a session.
        timestamps: Each answer's time in microseconds, or None for a file or an imported session.
        fingerprint: The first fingerprint of the session's oracle. It is empty for a file.
    """

    name: str
    log: Comparisons
    history: SessionState | None = None
    timestamps: IntArray | None = None
    fingerprint: Mapping[str, Any] = attrs.field(factory=dict)

    @classmethod
    def from_session(cls, store: Store, session: StoredSession) -> LoadedSource:
        """Load the log, history and timestamps of `session` from `store`."""
        with store.open_reader(session) as reader:
            history = reader.read_history()
            log = session.build_log(Items.from_hashes(reader.read_items()), history)
            times = read_answer_times(store, session)
            return cls(session.name, log, history, times, session.settings["oracle"])

    @property
    def default_method(self) -> str:
        """The name of the model to use if the user names none."""
        return select_model(is_study=bool(self.history and self.history.judges)).name

    def resolve_k(self, k: int | None) -> int | None:
        """Return `k` or, if it is None, the k of the session's last leg."""
        return self.history.legs[-1].plan.goal.k if k is None and self.history else k


def load_source(
    source: Any,
    session: str | None,
    columns: Mapping[str, str] | None,
    extra_columns: Sequence[str] = (),
) -> LoadedSource:
    """Load `session` if `source` is a store. Otherwise pass the other arguments to `load_log`."""
    if not is_store(source, session):
        name = Path(source).name if isinstance(source, str | os.PathLike) else "comparisons"
        return LoadedSource(name, load_log(source, columns, extra_columns=extra_columns))
    if columns:
        raise InputError("columns applies only to a file or a frame, not to a session.")
    with Store(source) as store:
        return LoadedSource.from_session(store, store.get_session(session))


def load_session_log(store: Any, session: str) -> Comparisons:
    """Return the log of `session` in `store`, which must be a path or a URL."""
    if not is_store(store, session):
        raise InputError(f"session applies only to a store, got {format_value(store)}.")
    return load_source(store, session, None).log


def is_store(source: Any, session: str | None) -> bool:
    """Return whether `source` locates a store. With a `session`, any path or URL does."""
    return isinstance(source, str | os.PathLike) and (
        session is not None or is_store_location(source)
    )


def load_log(
    source: Any,
    columns: Mapping[str, str] | None,
    lossless: bool = False,
    *,
    extra_columns: Sequence[str] = (),
) -> Comparisons:
    """Convert `source` to a comparison log.

    Args:
        source: A path, a frame, a list of those, an iterable of (winner, loser), or a log. A path
            may be that of a store with one session.
        columns: The column name for each role, for paths and frames.
        lossless: Whether to keep undone answers, withdrawn items and columns that have no role.
        extra_columns: The columns to return as the log's `extra_columns`, under these names.
    """
    tables = source if isinstance(source, list) else [source]
    if any(is_store(table, None) for table in tables):
        if len(tables) == 1:
            source, columns = load_source(tables[0], None, columns).log, None
        else:
            logs = [
                load_log(
                    table,
                    None if is_store(table, None) else columns,
                    lossless,
                    extra_columns=extra_columns,
                )
                for table in tables
            ]
            return Comparisons.concatenate(logs)
    elif tables and all(map(_is_table, tables)):
        log = read_files(tables, columns or {}, lossless, extra_columns)
        return log if lossless else log.drop_undone_items()
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise InputError(
            f"Expected a path, a frame or (winner, loser) pairs, got {format_value(source)}."
        )
    if columns:
        raise InputError("columns applies only to a file or a frame.")
    log = source if isinstance(source, Comparisons) else Comparisons.from_wins(source)
    if extra_columns:
        log = add_extra_columns(log, extra_columns, "the log")
    return log if lossless else log.drop_withdrawn_items()


def _is_table(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(type(source), "columns")
