"""Bulk reads of the rows of a session."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from duelrank.storage import schema

Rows = Sequence[Sequence[Any]]

_FETCH_SIZE = 8192


def find_used_columns(connection: sa.Connection, table: sa.Table, session_id: int) -> list[str]:
    """Return `seq` and the other columns of `table` that have a non-null value for `session_id`.

    The query runs on `connection`.
    """
    names = tuple(
        column.name
        for column in table.c
        if column.name != "session_id" and schema.exists_in_store(connection, column)
    )
    counts = connection.execute(_build_count_query(table, names), {"id": session_id}).one()
    return [name for name, count in zip(names, counts, strict=True) if count or name == "seq"]


# These are cached, since building a query takes longer than running it on a small session.
@cache
def _build_count_query(table: sa.Table, names: tuple[str, ...]) -> sa.Executable:
    query = sa.select(*(sa.func.count(table.c[name]) for name in names))
    return query.where(table.c.session_id == sa.bindparam("id"))


@cache
def _build_row_query(table: sa.Table, names: tuple[str, ...]) -> sa.Executable:
    query = sa.select(*(table.c[name] for name in names)).order_by(table.c.seq)
    return query.where(table.c.session_id == sa.bindparam("id"))


@contextmanager
def read_batches(
    connection: sa.Connection, table: sa.Table, session_id: int, names: Sequence[str]
) -> Iterator[Iterator[Rows]]:
    """Read the columns `names` of `table` for `session_id`, in batches of rows ordered by `seq`.

    The rows are the tuples of `connection`'s driver, which cost half as much as SQLAlchemy's rows.
    """
    with connection.execute(_build_row_query(table, tuple(names)), {"id": session_id}) as result:
        yield iter(lambda: result.cursor.fetchmany(_FETCH_SIZE), [])


def transpose_rows(rows: Rows, names: Sequence[str]) -> dict[str, list[Any]]:
    """Return the values of `rows` by column, where `names` lists the columns in order."""
    return {name: list(map(itemgetter(index), rows)) for index, name in enumerate(names)}
