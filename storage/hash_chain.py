"""A session's hash chain: computing the digest of a link, and verifying the stored links."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from duelrank.core.utils.digests import compute_digest
from duelrank.storage import bulk, schema
from duelrank.storage.backends.base import RowBlock

MAX_ROWS_PER_LINK = 4096

_ROOT_COLUMNS = ("name", "time", "command_key", "settings")


def compact_columns(columns: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Replace each constant column of `columns` by its value, and omit all-null columns.

    The omission means that adding a nullable column to the schema changes no digest.
    """
    compacted = {}
    for name, values in columns.items():
        first = values[0]
        if first != values[-1] or values.count(first) < len(values):
            compacted[name] = list(values)
        elif first is not None:
            compacted[name] = first
    return compacted


def compute_link_digest(previous: str, block: RowBlock) -> str:
    """Return the digest of the link that covers `block` and follows the digest `previous`."""
    return compute_digest(
        [previous, block.table.name, block.first_seq, block.row_count, block.columns]
    )


def compute_root_digest(session: Mapping[Any, Any]) -> str:
    """Return the digest that precedes the first link of `session`, a row of `sessions`."""
    columns = compact_columns({name: [session[name]] for name in _ROOT_COLUMNS})
    return compute_link_digest("", RowBlock(schema.sessions, 0, 1, columns))


def find_chain_problems(connection: sa.Connection, session_id: int) -> list[str]:
    """Return a message for each range of rows of `session_id` that does not match the chain.

    The rows are read through `connection`.
    """
    session = connection.execute(schema.sessions.select().filter_by(id=session_id)).mappings().one()
    links = schema.links.select().filter_by(session_id=session_id).order_by(schema.links.c.seq)
    with ExitStack() as cursors:
        readers = {}
        for table in schema.CHAINED_TABLES:
            if not schema.exists_in_store(connection, table):
                continue
            names = bulk.find_used_columns(connection, table, session_id)
            batches = cursors.enter_context(bulk.read_batches(connection, table, session_id, names))
            readers[table.name] = _BlockReader(table, names, batches)
        return list(_verify_links(session, connection.execute(links), readers))


class _BlockReader:
    """Reads a table in one pass, one link's rows at a time."""

    def __init__(self, table: sa.Table, names: list[str], batches: Iterator[bulk.Rows]) -> None:
        self._table = table
        self._names = names
        self._batches = batches
        self.buffer = list(next(batches, ()))

    def read_block(self, last_seq: int) -> RowBlock | None:
        """Return the unread rows up to `last_seq`, or None if their `seq` values have a gap."""
        while self.buffer and self.buffer[-1][0] <= last_seq:
            if not (batch := next(self._batches, ())):
                break
            self.buffer += batch
        row_count = bisect_right(self.buffer, last_seq, key=itemgetter(0))
        columns = bulk.transpose_rows(self.buffer[:row_count], self._names)
        del self.buffer[:row_count]
        first_seq = last_seq - row_count + 1
        if not row_count or columns.pop("seq") != list(range(first_seq, last_seq + 1)):
            return None
        return RowBlock(self._table, first_seq, row_count, compact_columns(columns))


def _verify_links(
    session: Mapping[Any, Any], links: sa.CursorResult[Any], readers: Mapping[str, _BlockReader]
) -> Iterator[str]:
    previous = compute_root_digest(session)
    for index, link in enumerate(links):
        try:
            block = readers[link.table_name].read_block(link.last_seq)
            actual = block and (block.first_seq, compute_link_digest(previous, block))
        except KeyError, TypeError:  # an unknown table, or a value that is not JSON-serializable
            actual = None
        if actual != (link.first_seq, link.digest):
            subject = "The session's settings or rows" if index == 0 else "Rows"
            location = f"{link.table_name} {link.first_seq} to {link.last_seq} (link {link.seq})"
            yield f"{subject} of {location} do not match their digest."
        # Continue from the stored digest, so that one change does not fail every later link.
        previous = link.digest
    if previous != session["head"]:
        yield "The chain does not end at the session's head: its last links are missing."
    for name, reader in readers.items():
        if reader.buffer:
            yield f"Rows of {name} from {reader.buffer[0][0]} on are not in the chain."
