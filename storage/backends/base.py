"""The interface for operations that differ between database systems."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import attrs
import sqlalchemy as sa

from duelrank.core.errors import DuelrankError, StoreError

OPEN_TIMEOUT_SECONDS = 5.0
# Longer, because giving up on a write can lose a paid answer.
WRITE_TIMEOUT_SECONDS = 120.0


@attrs.frozen
class RowBlock:
    """Consecutive rows of one session in `table`.

    Each of `columns` is a list of `row_count` values, or one value that all rows share.
    """

    table: sa.Table
    first_seq: int
    row_count: int
    columns: Mapping[str, Any]


class Backend(ABC):
    """A database system. Every `connection` parameter is a connection of `engine`.

    Args:
        name: The location of the store without its password, for error messages.
    """

    engine: sa.Engine
    driver_error: type[Exception]
    """The base class of the driver's errors, which bulk inserts raise unwrapped."""

    def __init__(self, name: str) -> None:
        self.name = name

    def queue_for_writing(self) -> AbstractContextManager[None]:
        """Return the context to hold around a write, for a backend that allows one at a time."""
        return nullcontext()

    @abstractmethod
    def begin_transaction(self, connection: sa.Connection, write: bool) -> None:
        """Start a transaction, which reads from one snapshot unless `write` is true."""

    @abstractmethod
    def lock_creation(self, connection: sa.Connection) -> None:
        """Block other connections from creating sessions or tables until the transaction ends."""

    @abstractmethod
    def prepare_to_write(self, connection: sa.Connection, durable: bool) -> None:
        """Raise if the store is not writable. With `durable`, commits survive a power failure."""

    @abstractmethod
    def lock_session(
        self, connection: sa.Connection, session_id: int, session_name: str
    ) -> AbstractContextManager[None]:
        """Hold the lock of `session_id`, which is released if the process dies.

        Raises:
            StoreError: The lock is taken. The message contains `session_name`.
        """

    @abstractmethod
    def reconnect(self, connection: sa.Connection) -> None:
        """Reopen an invalidated `connection`, and restore its settings and session locks."""

    @abstractmethod
    def swap_head(self, connection: sa.Connection, session_id: int, old: str, new: str) -> bool:
        """Set the head of `session_id` to `new`, and return True, if it is `old`."""

    @abstractmethod
    def insert_rows(self, connection: sa.Connection, session_id: int, block: RowBlock) -> None:
        """Insert the rows of `block` for `session_id`, in the current transaction."""

    @abstractmethod
    def get_view_signature(self, connection: sa.Connection, name: str) -> object:
        """Return the `get_query_signature` of the query that defines the existing view `name`."""

    @abstractmethod
    def get_query_signature(self, connection: sa.Connection, query: str) -> object:
        """Return a normalized form of the SELECT statement `query`, without reading its rows."""

    @abstractmethod
    def translate_error(self, error: BaseException) -> DuelrankError:
        """Convert the driver's `error` to one with a message for the user."""


class SessionLockedError(StoreError):
    """Another run holds the lock of a session."""


def create_locked_error(session_name: str) -> StoreError:
    """Return the error for a session, `session_name`, whose lock another process holds."""
    return SessionLockedError(f"Session {session_name!r} is already running elsewhere.")
