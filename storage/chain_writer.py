"""Atomic appends to a session's tables and its hash chain."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from duelrank.core.errors import StoreError
from duelrank.storage import schema
from duelrank.storage.backends.base import RowBlock
from duelrank.storage.database import ConnectionLostError, Database
from duelrank.storage.hash_chain import MAX_ROWS_PER_LINK, compact_columns, compute_link_digest

_SESSION_TABLES = (schema.links, *schema.CHAINED_TABLES)
_LAST_SEQS_QUERY = sa.select(
    *(
        sa.select(sa.func.max(table.c.seq))
        .where(table.c.session_id == sa.bindparam("id"))
        .scalar_subquery()
        for table in _SESSION_TABLES
    )
)


class ChainWriter:
    """Appends rows and the links that cover them. Holds the session's lock until it is closed.

    A commit compares and swaps the head of the chain. It is therefore safe to repeat, and fails if
    another writer has committed.

    Args:
        database: The store's database.
        session_id: The id of the session.
        name: The name of the session, for error messages.
    """

    def __init__(self, database: Database, session_id: int, name: str) -> None:
        self.name = name
        self._session_id = session_id
        self._database = database
        self._pending_blocks: list[RowBlock] = []
        self._transaction_depth = 0
        with ExitStack() as stack:
            stack.enter_context(database.lock_session(session_id, name))
            with database.transaction() as connection:
                self._head = self._read_head(connection)
                last_seqs = connection.execute(_LAST_SEQS_QUERY, {"id": session_id}).one()
            self._next_seqs = {
                table: 0 if seq is None else seq + 1
                for table, seq in zip(_SESSION_TABLES, last_seqs, strict=True)
            }
            self._lock = stack.pop_all()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Buffer the appended rows, and commit all or none when the outermost transaction ends."""
        old_head, old_seqs = self._head, dict(self._next_seqs)
        old_block_count = len(self._pending_blocks)
        self._transaction_depth += 1
        try:
            yield
            if self._transaction_depth == 1 and self._pending_blocks:
                try:
                    self._commit_blocks(old_head)
                except ConnectionLostError:
                    self._commit_blocks(old_head)
                self._pending_blocks.clear()
        except BaseException:
            self._head, self._next_seqs = old_head, old_seqs
            del self._pending_blocks[old_block_count:]
            raise
        finally:
            self._transaction_depth -= 1

    def append_rows(self, table: sa.Table, row_count: int, columns: Mapping[str, Any]) -> int:
        """Append `row_count` rows to `table`, and return the `seq` of the first.

        Each of `columns` is a list, an array, or one value for all rows. NaN is stored as null.
        """
        first_seq, float_names = self._next_seqs[table], _get_float_column_names(table)
        with self.transaction():
            for start in range(0, row_count, MAX_ROWS_PER_LINK):
                stop = min(row_count, start + MAX_ROWS_PER_LINK)
                values = {
                    name: _convert_values(data, start, stop, name in float_names)
                    for name, data in columns.items()
                    if data is not None
                }
                block = self._buffer_block(table, stop - start, compact_columns(values))
                self._head = compute_link_digest(self._head, block)
                link = {
                    "table_name": table.name,
                    "first_seq": block.first_seq,
                    "last_seq": block.first_seq + block.row_count - 1,
                    "digest": self._head,
                }
                self._buffer_block(schema.links, 1, link)
        return first_seq

    def _buffer_block(self, table: sa.Table, row_count: int, columns: dict[str, Any]) -> RowBlock:
        block = RowBlock(table, self._next_seqs[table], row_count, columns)
        self._pending_blocks.append(block)
        self._next_seqs[table] += row_count
        return block

    def _commit_blocks(self, old_head: str) -> None:
        with self._database.transaction(write=True) as connection:
            if self._database.swap_head(self._session_id, old_head, self._head):
                for block in self._pending_blocks:
                    self._database.insert_rows(self._session_id, block)
            # An equal head means that the previous attempt committed and its reply was lost.
            elif self._read_head(connection) != self._head:
                raise StoreError(f"Session {self.name!r} was changed by another process.")

    def _read_head(self, connection: sa.Connection) -> str:
        query = sa.select(schema.sessions.c.head).filter_by(id=self._session_id)
        return str(connection.scalar(query))

    def close(self) -> None:
        self._lock.close()


@cache
def _get_float_column_names(table: sa.Table) -> frozenset[str]:
    return frozenset(column.name for column in table.c if isinstance(column.type, sa.Double))


def _convert_values(data: Any, start: int, stop: int, is_float_column: bool) -> list[Any]:
    """Return `data[start:stop]` exactly as the database will, so that both have the same digest."""
    values: list[Any]
    if isinstance(data, np.ndarray):
        values = data[start:stop].tolist()
        if not is_float_column and data.dtype.kind == "f":
            return [None if value != value else int(value) for value in values]
    else:
        values = data[start:stop] if isinstance(data, list) else [data]
    if is_float_column:
        # Adding zero converts -0.0, which SQLite does not preserve, to 0.0.
        return [None if value is None or value != value else value + 0.0 for value in values]
    return values
