"""The SQLite backend."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock, Timeout

from duelrank.core.errors import DuelrankError, InputError, StoreError
from duelrank.storage import schema
from duelrank.storage.backends.base import (
    OPEN_TIMEOUT_SECONDS,
    WRITE_TIMEOUT_SECONDS,
    Backend,
    RowBlock,
    create_locked_error,
)

# Multi-row statements are three times faster than single-row ones. With the widest table, this
# count stays below SQLite's limit of 32,766 variables.
_ROWS_PER_STATEMENT = 256
# After a checkpoint, commits overwrite the write-ahead log, which syncs faster than extending it.
_DURABLE_CHECKPOINT_PAGES = 200

_ERROR_MESSAGES = {
    sqlite3.SQLITE_BUSY: "is locked by another program. Try again when that has finished",
    sqlite3.SQLITE_READONLY: "is read-only. Make it and its directory writable, or use a copy",
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Free some space and run again",
    sqlite3.SQLITE_IOERR: "cannot be read or written. Check that its disk is not full or faulty",
    sqlite3.SQLITE_NOTADB: "is not a database",
    sqlite3.SQLITE_CORRUPT: "is corrupt",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that its directory exists and is writable",
}

# By process and file, since a forked process must not inherit a lock that is held.
_write_locks: dict[tuple[int, Path | None], threading.RLock] = {}


class SqliteBackend(Backend):
    driver_error = sqlite3.Error

    def __init__(self, url: sa.URL, name: str) -> None:
        super().__init__(name)
        path = get_database_file(url)
        self._write_lock = _write_locks.setdefault((os.getpid(), path), threading.RLock())
        if path and path.exists() and not _is_writable(path) and not Path(f"{path}-wal").exists():
            # Otherwise SQLite must create a write-ahead log, even to read.
            url = url.set(database=path.as_uri(), query={"immutable": "1", "uri": "true"})
        # The driver's implicit transactions exclude DDL, so `begin_transaction` issues BEGIN.
        options = {
            "timeout": OPEN_TIMEOUT_SECONDS,
            "isolation_level": None,
            "check_same_thread": False,
        }
        self.engine = sa.create_engine(url, connect_args=options, poolclass=sa.NullPool)
        sa.event.listen(self.engine, "connect", _enable_full_fsync)

    @contextmanager
    def queue_for_writing(self) -> Iterator[None]:
        # SQLite polls for its lock, so that one of many threads could lose until its timeout.
        is_acquired = self._write_lock.acquire(timeout=WRITE_TIMEOUT_SECONDS)
        try:
            yield
        finally:
            if is_acquired:
                self._write_lock.release()

    def begin_transaction(self, connection: sa.Connection, write: bool) -> None:
        # A deferred transaction fails without waiting if another commits before its first write.
        _get_driver(connection).execute("BEGIN IMMEDIATE" if write else "BEGIN")

    def lock_creation(self, connection: sa.Connection) -> None:
        """Do nothing: SQLite allows only one write transaction at a time."""

    def prepare_to_write(self, connection: sa.Connection, durable: bool) -> None:
        deadline = time.monotonic() + OPEN_TIMEOUT_SECONDS
        while True:
            try:
                _set_pragma(connection, "journal_mode = WAL")
                break
            except sa.exc.OperationalError as error:
                # Changing the journal mode ignores the busy timeout.
                if (
                    _get_error_code(error.orig) != sqlite3.SQLITE_BUSY
                    or time.monotonic() > deadline
                ):
                    raise
                time.sleep(0.05)
        _set_pragma(connection, f"synchronous = {'FULL' if durable else 'NORMAL'}")
        if durable:
            _set_pragma(connection, f"wal_autocheckpoint = {_DURABLE_CHECKPOINT_PAGES}")
        with connection.begin():
            self.begin_transaction(connection, write=True)
            connection.execute(schema.sessions.delete().where(sa.false()))
        _set_pragma(connection, f"busy_timeout = {round(WRITE_TIMEOUT_SECONDS * 1000)}")

    @contextmanager
    def lock_session(
        self, connection: sa.Connection, session_id: int, session_name: str
    ) -> Iterator[None]:
        # SQLite reports the same path however the URL spells it.
        database_path = _get_driver(connection).execute("PRAGMA database_list").fetchone()[2]
        if not database_path:
            yield
            return
        lock_file = Path(f"{Path(database_path).resolve()}-{session_id}.lock")
        lock = FileLock(lock_file, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise create_locked_error(session_name) from error
        except OSError as error:
            raise StoreError(f"The store {self.name} cannot be locked: {error}.") from error
        try:
            yield
        finally:
            with suppress(OSError):
                lock_file.unlink()
            lock.release()

    def reconnect(self, connection: sa.Connection) -> None:
        """Do nothing: SQLAlchemy reopens the file, and the locks outlive the connection."""

    def swap_head(self, connection: sa.Connection, session_id: int, old: str, new: str) -> bool:
        statement = "UPDATE sessions SET head = ? WHERE id = ? AND head = ?"
        return _get_driver(connection).execute(statement, (new, session_id, old)).rowcount == 1

    def insert_rows(self, connection: sa.Connection, session_id: int, block: RowBlock) -> None:
        driver, row_count = _get_driver(connection), block.row_count
        if row_count == 1 and not any(type(value) is list for value in block.columns.values()):
            statement = _build_insert(
                block.table.name, (), ("session_id", "seq", *block.columns), 1
            )
            driver.execute(statement, (session_id, block.first_seq, *block.columns.values()))
            return
        constants: dict[str, Any] = {"session_id": session_id}
        variables: dict[str, Any] = {"seq": range(block.first_seq, block.first_seq + row_count)}
        for name, values in block.columns.items():
            (variables if isinstance(values, list) else constants)[name] = values
        width = len(variables)
        cells: list[Any] = [None] * (width * row_count)
        for index, values in enumerate(variables.values()):
            cells[index::width] = values
        # Only two statement lengths are used, so that SQLite's statement cache is effective.
        split = row_count - row_count % _ROWS_PER_STATEMENT
        for size, start, stop in ((_ROWS_PER_STATEMENT, 0, split), (1, split, row_count)):
            if start < stop:
                step = size * width
                offsets = range(start * width, stop * width, step)
                driver.executemany(
                    _build_insert(block.table.name, tuple(constants), tuple(variables), size),
                    ([*constants.values(), *cells[offset : offset + step]] for offset in offsets),
                )

    def get_view_signature(self, connection: sa.Connection, name: str) -> object:
        statement = sa.inspect(connection).get_view_definition(name)
        return self.get_query_signature(
            connection, statement.removeprefix(f"CREATE VIEW {name} AS")
        )

    def get_query_signature(self, connection: sa.Connection, query: str) -> object:
        return query.split()

    def translate_error(self, error: BaseException) -> DuelrankError:
        code = _get_error_code(error)
        is_wrong_path = code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
        cause = _ERROR_MESSAGES.get(code, f"failed: {error}")
        return (InputError if is_wrong_path else StoreError)(f"The store {self.name} {cause}.")


def get_database_file(url: sa.URL) -> Path | None:
    """Return the file of `url`, or None for a server, an in-memory database or a SQLite URI."""
    on_disk = url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:")
    return Path(str(url.database)).resolve() if on_disk and "uri" not in url.query else None


def _enable_full_fsync(driver: sqlite3.Connection, _: object) -> None:
    """On macOS, fsync does not flush the disk's cache. Any connection may run a checkpoint."""
    driver.execute("PRAGMA fullfsync = ON")


@lru_cache
def _build_insert(
    table_name: str, constants: tuple[str, ...], variables: tuple[str, ...], row_count: int
) -> str:
    names = ", ".join(f'"{name}"' for name in (*constants, *variables))
    rows = ", ".join([f"({', '.join('?' * len(variables))})"] * row_count)
    return (
        f"INSERT INTO {table_name} ({names}) SELECT {'?, ' * len(constants)}* FROM (VALUES {rows})"
    )


def _get_driver(connection: sa.Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    assert driver is not None
    return driver  # type: ignore[no-any-return]


def _set_pragma(connection: sa.Connection, setting: str) -> None:
    with connection.begin():
        connection.exec_driver_sql(f"PRAGMA {setting}").close()


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def _get_error_code(error: BaseException | None) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
