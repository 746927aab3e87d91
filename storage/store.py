"""The store: finding, creating and opening sessions."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, Self

import attrs
import sqlalchemy as sa

from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError, StoreError, create_unknown_name_error
from duelrank.core.items import Items
from duelrank.core.session_state import Leg, RetractionState, SessionState
from duelrank.core.utils.digests import to_canonical_json
from duelrank.storage import hash_chain, schema
from duelrank.storage.database import Database, Location
from duelrank.storage.session_reader import SessionReader
from duelrank.storage.session_writer import SessionWriter, get_timestamp

_MAX_LISTED_NAMES = 20


@attrs.frozen
class StoredSession:
    """A row of `sessions`, with the columns in the same order."""

    id: int
    name: str
    time: int
    command_key: str | None
    settings_json: str
    head: str

    @property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self.settings_json))

    def get_fingerprint(self, legs: Sequence[Leg]) -> Mapping[str, Any]:
        """Return the oracle's fingerprint, after the changes that the session's `legs` accepted."""
        changes = [leg.fingerprint for leg in legs if leg.fingerprint is not None]
        return changes[-1] if changes else self.settings["oracle"]

    def build_log(self, items: Items, history: SessionState) -> Comparisons:
        """Return the comparison log of this session, from its `items` and its `history`."""
        oracle, withdrawn = (
            self.settings["oracle"],
            RetractionState.from_retractions(history.retractions).items,
        )
        flags = {name: oracle[name] for name in ("sided", "fresh", "ordered")}
        flags["is_study"] = bool(history.judges)
        flags["prior"] = history.assemble_prior(len(items))
        flags["responses"] = history.assemble_responses(len(items))
        return Comparisons(
            items, history.answers, history.get_undone_positions(), withdrawn=withdrawn, **flags
        )


class Store:
    """The sessions in one database. Use it as a context manager, which closes the connection.

    Args:
        location: A SQLAlchemy URL, or the path of a SQLite file.
        create: Whether to create a missing store, instead of raising `StoreNotFoundError`.
    """

    def __init__(self, location: Location, create: bool = False) -> None:
        self.database = Database(location, create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def list_sessions(self, **filters: str | int) -> list[StoredSession]:
        """Return the sessions whose columns have the values in `filters`, oldest first."""
        query = schema.sessions.select().filter_by(**filters).order_by(schema.sessions.c.id)
        with self.database.transaction() as connection:
            return [StoredSession(*row) for row in connection.execute(query)]

    def get_session(self, name: str | None) -> StoredSession:
        """Return the session called `name` or, if `name` is None, the only session."""
        sessions = {session.name: session for session in self.list_sessions()}
        if name is None and len(sessions) == 1:
            return next(iter(sessions.values()))
        if name is None:
            names = ", ".join([*sessions][:_MAX_LISTED_NAMES]) or "none"
            names += ", ..." if len(sessions) > _MAX_LISTED_NAMES else ""
            raise InputError(f"Name one of the sessions in {self.database.name}: {names}.")
        if name not in sessions and (group := self.find_group(name)):
            raise InputError(
                f"{name!r} is a run with a session for each query. Name one of those, such as "
                f"{next(iter(group.values())).name!r}."
            )
        if name not in sessions:
            raise create_unknown_name_error("session", name, sessions)
        return sessions[name]

    def list_group(self, group: str) -> list[StoredSession]:
        """Return the sessions named `group`/..., as those of one `rerank` command are."""
        prefix = f"{group.removesuffix('/')}/"
        return [session for session in self.list_sessions() if session.name.startswith(prefix)]

    def find_group(self, name: str | None) -> dict[str, StoredSession]:
        """Return `list_group(name)` by the rest of each name, unless `name` is a session's.

        With None, return the group that has all the sessions, if there are several.
        """
        if name is None:
            sessions = self.list_sessions()
            groups = {session.name.partition("/")[0] for session in sessions}
            return self.find_group(groups.pop()) if len(groups) == 1 < len(sessions) else {}
        if self.list_sessions(name=name):
            return {}
        prefix_length = len(name.removesuffix("/")) + 1
        return {session.name[prefix_length:]: session for session in self.list_group(name)}

    def create_session(
        self, name: str | None, command_key: str | None, settings: Mapping[str, Any]
    ) -> StoredSession:
        """Insert a session, and return it.

        Args:
            name: An unused name, or None for the next `run-N`.
            command_key: The digest by which a repeated command finds this session.
            settings: JSON-serializable data, with the oracle's fingerprint under "oracle".
        """
        with self.database.creation_transaction() as connection:
            used_names = set(connection.scalars(sa.select(schema.sessions.c.name)))
            if name in used_names:
                raise InputError(f"There is already a session named {name!r}. Choose another name.")
            candidates = (f"run-{number}" for number in count(len(used_names) + 1))
            name = name or next(
                candidate for candidate in candidates if candidate not in used_names
            )
            row = {
                "name": name,
                "time": get_timestamp(),
                "command_key": command_key,
                "settings": to_canonical_json(settings),
            }
            row["head"] = hash_chain.compute_root_digest(row)
            connection.execute(schema.sessions.insert(), row)
            return self.list_sessions(name=name)[0]

    def open_writer(self, session: StoredSession) -> SessionWriter:
        """Lock `session`, and return its writer, which the caller must close."""
        return SessionWriter(self.database, session.id, session.name)

    @contextmanager
    def open_reader(self, session: StoredSession) -> Iterator[SessionReader]:
        """Read from a snapshot of `session`. A failure to parse its rows raises `StoreError`."""
        with self.database.transaction() as connection:
            try:
                yield SessionReader(connection, session.id)
            except InputError:
                raise
            except (LookupError, OverflowError, TypeError, ValueError) as error:
                raise StoreError(
                    f"Session {session.name!r} has rows that duelrank did not write."
                ) from error

    def read_log(self, session: StoredSession) -> Comparisons:
        """Return the comparison log of `session`, with labels as its items."""
        with self.open_reader(session) as reader:
            return session.build_log(Items.from_hashes(reader.read_items()), reader.read_history())

    def read_digests(self, session: StoredSession) -> list[str]:
        """Return the digest of each link of `session`, oldest first."""
        query = sa.select(schema.links.c.digest).filter_by(session_id=session.id).order_by("seq")
        with self.database.transaction() as connection:
            return list(connection.scalars(query))

    def find_chain_problems(self, session: StoredSession) -> list[str]:
        """Return a message for each range of rows of `session` that does not match the chain."""
        with self.database.transaction() as connection:
            return hash_chain.find_chain_problems(connection, session.id)
