"""A connection to the store's database: transactions, locks and error translation."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import sqlalchemy as sa

from duelrank.core.errors import InputError, StoreError
from duelrank.storage import schema
from duelrank.storage.backends.base import Backend, RowBlock
from duelrank.storage.backends.sqlite import SqliteBackend, get_database_file
from duelrank.storage.files.source import expand_path
lazy from duelrank.storage.backends.postgres import PostgresBackend
lazy from duelrank.storage.migrations import upgrade_schema

Location = str | os.PathLike[str]


class StoreNotFoundError(InputError):
    """No store exists at the location."""


class ConnectionLostError(StoreError):
    """The connection closed during a transaction, which may or may not have been committed."""


def parse_store_url(location: Location) -> sa.URL:
    """Return the URL of `location`, which is a SQLAlchemy URL or the path of a SQLite file."""
    if isinstance(location, str) and "://" in location:
        try:
            return sa.make_url(location)
        except sa.exc.ArgumentError, ValueError:
            raise InputError("The store is neither a path nor a SQLAlchemy URL.") from None
    path = ":memory:" if location == ":memory:" else str(expand_path(location).absolute())
    return sa.URL.create("sqlite", database=path)


def get_store_file(location: Location) -> Path | None:
    """Return the SQLite file of the store at `location`, if it has one."""
    return get_database_file(parse_store_url(location))


def _create_backend(url: sa.URL, name: str) -> Backend:
    if url.drivername in ("sqlite", "sqlite+pysqlite"):
        return SqliteBackend(url, name)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError(f"The store {name} must be sqlite:// or postgresql://, or a path.")
    if "@" in (url.host or ""):  # part of the password, which errors would show as the host
        raise InputError("In the store's URL, write each @ of the password as %40.")
    return PostgresBackend(url, name)


class Database:
    """Opens a connection and checks the schema version.

    Args:
        location: A SQLAlchemy URL, or the path of a SQLite file.
        create: Whether to create a missing store, instead of raising `StoreNotFoundError`.
    """

    def __init__(self, location: Location, create: bool) -> None:
        url, self._version = parse_store_url(location), ""
        # The query string may contain a password.
        self.name = (
            url.set(query={}).render_as_string() if "://" in str(location) else str(location)
        )
        if not create and (file := get_database_file(url)) and not file.exists():
            raise StoreNotFoundError(f"There is no store at {self.name}.")
        try:
            self._backend = _create_backend(url, self.name)
        except sa.exc.ArgumentError as error:
            raise InputError(f"The URL of the store {self.name} is invalid.") from error
        with self._translate_errors():
            self._connection = self._backend.engine.connect()
        try:
            self._check_schema(create)
        except BaseException:
            self.close()
            raise

    def _check_schema(self, create: bool) -> None:
        with self.transaction() as connection:
            try:
                tables = sa.inspect(connection).get_table_names()
            except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema.
                raise StoreError(f"The store {self.name} is corrupt.") from error
            version = None
            if schema.VERSION_TABLE in tables:
                version = connection.scalar(sa.text(f"SELECT * FROM {schema.VERSION_TABLE}"))
        if version is None and tables:
            raise InputError(f"{self.name} is not a duelrank store.")
        if version is None and not create:
            raise StoreNotFoundError(f"There is no store at {self.name}.")
        if version is not None and version > schema.VERSION:
            raise StoreError(f"The store {self.name} is from a newer release. Upgrade duelrank.")
        self._version = version or ""
        if version is None:
            with self.creation_transaction() as connection:
                # Another process may have created the store since the check.
                if not sa.inspect(connection).has_table(schema.VERSION_TABLE):
                    schema.create_schema(connection)
            self._check_schema(create=False)

    def _upgrade_schema(self) -> None:
        with self.creation_transaction() as connection:
            upgrade_schema(connection)
        self._version = schema.VERSION

    def prepare_to_write(self, durable: bool) -> None:
        """Upgrade an older schema, or raise if the store is not writable.

        Args:
            durable: Whether commits must survive a power failure.
        """
        with self._translate_errors(), self._backend.queue_for_writing():
            self._backend.prepare_to_write(self._connection, durable)
        if self._version != schema.VERSION:
            self._upgrade_schema()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sa.Connection]:
        """Begin a transaction, or join the current one. A lost connection is reopened first.

        Args:
            write: Whether the transaction may write. Otherwise it reads from one snapshot.

        Raises:
            ConnectionLostError: The connection closed. Only the outermost transaction raises it.
        """
        with ExitStack() as stack:
            if not self._connection.in_transaction():
                try:
                    stack.enter_context(self._begin_transaction(write))
                except ConnectionLostError:  # it was closed while idle
                    stack.enter_context(self._begin_transaction(write))
            self._connection.info["schema_version"] = self._version
            yield self._connection

    @contextmanager
    def _begin_transaction(self, write: bool) -> Iterator[None]:
        if self._connection.invalidated:
            with self._translate_errors():
                self._backend.reconnect(self._connection)
        try:
            queue = self._backend.queue_for_writing() if write else nullcontext()
            with queue, self._translate_errors(), self._connection.begin():
                self._backend.begin_transaction(self._connection, write)
                yield
        except StoreError as error:
            if self._connection.invalidated:
                raise ConnectionLostError(str(error)) from error.__cause__
            raise

    @contextmanager
    def creation_transaction(self) -> Iterator[sa.Connection]:
        """Begin a write transaction, during which no other can create a session or a table."""
        with self.transaction(write=True) as connection:
            self._backend.lock_creation(connection)
            yield connection

    def swap_head(self, session_id: int, old_head: str, new_head: str) -> bool:
        """Set the head of `session_id` to `new_head`, and return True, if it is `old_head`."""
        return self._backend.swap_head(self._connection, session_id, old_head, new_head)

    def insert_rows(self, session_id: int, block: RowBlock) -> None:
        """Insert the rows of `block` for `session_id`. A write transaction must be open."""
        self._backend.insert_rows(self._connection, session_id, block)

    @contextmanager
    def lock_session(self, session_id: int, session_name: str) -> Iterator[None]:
        """Hold the writer's lock of `session_id`, or raise an error that names `session_name`."""
        lock = self._backend.lock_session(self._connection, session_id, session_name)
        with self._translate_errors(), lock:
            yield

    def has_view(self, name: str, query: str) -> bool:
        """Return whether the view `name` exists and is defined by the SELECT statement `query`."""
        with self.transaction() as connection:
            if name not in sa.inspect(connection).get_view_names():
                return False
            # A signature can depend on table statistics, which may change between two calls.
            before = self._backend.get_query_signature(connection, query)
            actual = self._backend.get_view_signature(connection, name)
            return actual in (before, self._backend.get_query_signature(connection, query))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            raise self._backend.translate_error(error.orig or error) from error.orig
        except self._backend.driver_error as error:
            raise self._backend.translate_error(error) from error

    def close(self) -> None:
        self._connection.close()
        self._backend.engine.dispose()
