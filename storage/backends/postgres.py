"""The PostgreSQL backend."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import repeat
from typing import Any

import sqlalchemy as sa

from duelrank.core.errors import DuelrankError, StoreError, create_missing_extra_error
from duelrank.storage import schema
from duelrank.storage.backends.base import (
    OPEN_TIMEOUT_SECONDS,
    WRITE_TIMEOUT_SECONDS,
    Backend,
    RowBlock,
    create_locked_error,
)

try:
    import psycopg
except ImportError as error:
    raise create_missing_extra_error("A store on PostgreSQL", "psycopg", "postgres") from error

_MIN_COPY_ROWS = 16  # COPY takes more round trips than INSERT
_RECONNECT_INTERVAL_SECONDS = 0.5
_CREATION_LOCK_KEY = int.from_bytes(b"duelrank")
# The table's OID distinguishes stores in different schemas of one database.
_SESSION_LOCK_KEY = "'sessions'::regclass::oid::int, %s::int"


class PostgresBackend(Backend):
    driver_error = psycopg.Error

    def __init__(self, url: sa.URL, name: str) -> None:
        super().__init__(name)
        self.engine = sa.create_engine(
            url.set(
                drivername="postgresql+psycopg",
                query={"connect_timeout": str(round(2 * OPEN_TIMEOUT_SECONDS)), **url.query},
            ),
            connect_args={"client_encoding": "utf8"},
            isolation_level="READ COMMITTED",
            poolclass=sa.NullPool,
        )
        sa.event.listen(self.engine, "connect", _enable_exact_floats)
        self._durable = False
        self._locked_sessions: dict[int, str] = {}

    def begin_transaction(self, connection: sa.Connection, write: bool) -> None:
        if not write:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def lock_creation(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK_KEY})")

    def prepare_to_write(self, connection: sa.Connection, durable: bool) -> None:
        self._durable = durable
        with connection.begin():
            connection.exec_driver_sql(f"SET lock_timeout = '{OPEN_TIMEOUT_SECONDS}s'")
            connection.execute(schema.sessions.update().where(sa.false()).values(head=""))
            self._apply_write_settings(connection)

    def _apply_write_settings(self, connection: sa.Connection) -> None:
        execute = connection.exec_driver_sql
        if self._durable and execute("SHOW synchronous_commit").scalar() == "off":
            execute("SET synchronous_commit = on")
        # The server then releases the locks of an unreachable client in two minutes, not hours.
        execute("SET tcp_keepalives_idle = 30")
        execute("SET tcp_keepalives_interval = 10")
        execute(f"SET lock_timeout = '{WRITE_TIMEOUT_SECONDS}s'")

    @contextmanager
    def lock_session(
        self, connection: sa.Connection, session_id: int, session_name: str
    ) -> Iterator[None]:
        if not _call_lock_function(connection, "pg_try_advisory_lock", session_id):
            raise create_locked_error(session_name)
        self._locked_sessions[session_id] = session_name
        try:
            yield
        finally:
            del self._locked_sessions[session_id]
            if not connection.invalidated:
                with suppress(sa.exc.SQLAlchemyError):  # a lost connection holds no lock
                    _call_lock_function(connection, "pg_advisory_unlock", session_id)

    def reconnect(self, connection: sa.Connection) -> None:
        timeout = WRITE_TIMEOUT_SECONDS if self._locked_sessions else OPEN_TIMEOUT_SECONDS
        deadline = time.monotonic() + timeout
        while True:
            try:
                self._restore_state(connection)
                return
            except BaseException as error:
                connection.invalidate()  # it must not be used without its locks
                if not isinstance(error, sa.exc.OperationalError) or time.monotonic() > deadline:
                    raise
            time.sleep(_RECONNECT_INTERVAL_SECONDS)

    def _restore_state(self, connection: sa.Connection) -> None:
        with connection.begin():
            self._apply_write_settings(connection)
            for session_id, session_name in self._locked_sessions.items():
                try:
                    # This blocks, because the server may not have ended the old connection yet.
                    _call_lock_function(connection, "pg_advisory_lock", session_id)
                except sa.exc.OperationalError as error:
                    if isinstance(error.orig, psycopg.errors.LockNotAvailable):
                        raise create_locked_error(session_name) from error.orig
                    raise

    def swap_head(self, connection: sa.Connection, session_id: int, old: str, new: str) -> bool:
        statement = "UPDATE sessions SET head = %s WHERE id = %s AND head = %s"
        return connection.exec_driver_sql(statement, (new, session_id, old)).rowcount == 1

    def insert_rows(self, connection: sa.Connection, session_id: int, block: RowBlock) -> None:
        seqs = range(block.first_seq, block.first_seq + block.row_count)
        columns = (
            values if isinstance(values, list) else repeat(values)
            for values in block.columns.values()
        )
        rows = zip(repeat(session_id), seqs, *columns)
        names = ["session_id", "seq", *block.columns]
        target = f"""{block.table.name} ("{'", "'.join(names)}")"""
        if block.row_count < _MIN_COPY_ROWS:
            placeholders = ", ".join(["%s"] * len(names))
            connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({placeholders})", list(rows))
            return
        driver = connection.connection.driver_connection
        assert driver is not None
        with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def get_view_signature(self, connection: sa.Connection, name: str) -> object:
        return self.get_query_signature(connection, f"SELECT * FROM {name}")

    def get_query_signature(self, connection: sa.Connection, query: str) -> object:
        # The server does not keep a view's text, and a read-only transaction cannot create a view
        # to compare it with. A verbose plan has every expression, but not the column names.
        execute, select = connection.exec_driver_sql, f"SELECT * FROM ({query}) AS query"
        plan = execute(f"EXPLAIN (VERBOSE, COSTS OFF) {select}").scalars()
        # With compute_query_id, a hash of the statement follows the plan.
        lines = [line for line in plan if not line.startswith("Query Identifier")]
        with execute(f"{select} LIMIT 0") as result:
            return list(result.keys()), lines

    def translate_error(self, error: BaseException) -> DuelrankError:
        # Later lines quote the statement and its rows.
        cause = str(error).partition("\n")[0].rstrip(".")
        return StoreError(f"The store {self.name} failed: {cause}.")


def _enable_exact_floats(driver: psycopg.Connection[Any], _: object) -> None:
    """With extra_float_digits=0 the server rounds floats on output, which changes their digests."""
    driver.execute("SET extra_float_digits = 3")
    driver.commit()


def _call_lock_function(connection: sa.Connection, function: str, session_id: int) -> bool:
    with nullcontext() if connection.in_transaction() else connection.begin():
        query = f"SELECT {function}({_SESSION_LOCK_KEY})"
        return bool(connection.exec_driver_sql(query, (session_id,)).scalar())
