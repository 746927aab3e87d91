"""The tables at the current schema version. A change here needs a migration."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    text,
)
from sqlalchemy.types import TypeEngine

VERSION = "0002"
VERSION_TABLE = "duelrank_version"  # not Alembic's default, which another program may be using

metadata = MetaData()

sessions = Table(
    "sessions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("time", BigInteger, nullable=False),
    Column("command_key", Text),
    Column("settings", Text, nullable=False),
    Column("head", Text, nullable=False),
)


def _define_new_column(name: str, column_type: type[TypeEngine[Any]]) -> Column[Any]:
    """Define a nullable column that a store of version 0001 lacks."""
    return Column(name, column_type, info={"since": "0002"})


def _define_session_table(name: str, *columns: Column[Any], since: str = "0001") -> Table:
    """Define an append-only table, whose `seq` counts from 0 within each session."""
    return Table(
        name,
        metadata,
        Column("session_id", Integer, ForeignKey("sessions.id"), primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        *columns,
        sqlite_with_rowid=False,
        info={"since": since},
    )


links = _define_session_table(
    "links",
    Column("table_name", Text, nullable=False),
    Column("first_seq", BigInteger, nullable=False),
    Column("last_seq", BigInteger, nullable=False),
    Column("digest", Text, nullable=False),
)

items = _define_session_table(
    "items",
    Column("label", Text, nullable=False),
    Column("content_hash", Text),
)

judges = _define_session_table(
    "judges",
    Column("time", BigInteger, nullable=False),
    Column("name", Text, nullable=False),
)

legs = _define_session_table(
    "legs",
    Column("time", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    Column("goal", Text, nullable=False),
    Column("k", Integer),
    Column("budget", BigInteger),
    Column("max_cost", Double),
    Column("confidence", Double),
    Column("item_count", Integer, nullable=False),
    Column("strategy", Text, nullable=False),
    Column("options", Text, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("max_call_cost", Double),
    Column("release", Text, nullable=False),
    Column("command", Text),
    Column("answers_before", BigInteger, nullable=False),
    Column("retractions_before", BigInteger, nullable=False),
    _define_new_column("method", Text),
    _define_new_column("method_options", Text),
    _define_new_column("max_rounds", Integer),
    _define_new_column("fingerprint", Text),
    _define_new_column("edited_hashes", Text),
)

questions = _define_session_table(
    "questions",
    Column("leg", Integer, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("left_id", Integer, nullable=False),
    Column("right_id", Integer, nullable=False),
    Column("reserved", Double),
    Column("judge", Text),
    _define_new_column("item_ids", Text),
    _define_new_column("context_id", Integer),
)

answers = _define_session_table(
    "answers",
    Column("leg", Integer, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("left_id", Integer, nullable=False),
    Column("right_id", Integer, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("question", BigInteger),
    Column("round", Integer),
    Column("cost", Double),
    Column("latency", Double),
    Column("judge", Text),
    Column("group_name", Text),
    Column("weight", Double),
    Column("probability", Double),
    Column("note", Text),
    Column("reused_session_id", Integer),
    Column("reused_seq", BigInteger),
    Column("extras", Text),
    _define_new_column("item_ids", Text),
    _define_new_column("ranks", Text),
    _define_new_column("context_id", Integer),
)

retractions = _define_session_table(
    "retractions",
    Column("time", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("answer", BigInteger),
    Column("item_id", Integer),
    Column("judge", Text),
    Column("note", Text),
)

rounds = _define_session_table(
    "rounds",
    Column("leg", Integer, nullable=False),
    Column("round", Integer, nullable=False),
    Column("answers_before", BigInteger, nullable=False),
    Column("survivors", Text, nullable=False),
    Column("voters", Text),
    Column("extras", Text),
)

results = _define_session_table(
    "results",
    Column("leg", Integer, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("answers_before", BigInteger, nullable=False),
    Column("stop_reason", Text, nullable=False),
    Column("strategy", Text, nullable=False),
    Column("method", Text, nullable=False),
    Column("level", Double, nullable=False),
    Column("parameters", Text, nullable=False),
    Column("warnings", Text, nullable=False),
    Column("approximation_set", Text),
    _define_new_column("warning_codes", Text),
)

ranks = _define_session_table(
    "ranks",
    Column("result", Integer, nullable=False),
    Column("rank", Integer, nullable=False),
    Column("item_id", Integer, nullable=False),
    Column("rank_low", Integer),
    Column("rank_high", Integer),
    Column("score", Double),
    Column("score_se", Double),
    Column("p_top", Double),
)

contexts = _define_session_table(
    "contexts",
    Column("label", Text, nullable=False),
    Column("content_hash", Text),
    since="0002",
)

responses = _define_session_table(
    "responses",
    Column("leg", Integer, nullable=False),
    Column("item_id", Integer, nullable=False),
    Column("context_id", Integer, nullable=False),
    Column("content_hash", Text),
    Column("covariates", Text),
    since="0002",
)

arrays = _define_session_table(
    "arrays",
    Column("leg", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("first_item_id", Integer, nullable=False),
    Column("width", Integer, nullable=False),
    Column("data", Text, nullable=False),
    since="0002",
)

CHAINED_TABLES = tuple(
    table for table in metadata.tables.values() if table not in (sessions, links)
)

# The definition that the audit expects of the view `comparisons`. The latest migration that creates
# the view must use the same text.
COMPARISONS_QUERY = """
SELECT s.name AS session, a.seq,
       (SELECT label FROM items WHERE session_id = a.session_id AND seq = a.left_id) AS left_item,
       (SELECT label FROM items WHERE session_id = a.session_id AND seq = a.right_id) AS right_item,
       a.outcome, a.judge, COALESCE(a.cost, 0.0) AS cost, a.leg, a.round, a.time,
       a.group_name, a.note,
       CAST(EXISTS (
           SELECT 1 FROM retractions u
           WHERE u.session_id = a.session_id AND (
               u.kind = 'undo' AND u.answer = a.seq
               OR u.kind = 'exclude' AND u.judge = a.judge AND NOT EXISTS (
                   SELECT 1 FROM retractions later
                   WHERE later.session_id = u.session_id AND later.seq > u.seq
                     AND later.judge = u.judge)
               OR u.kind = 'withdraw' AND u.item_id IN (a.left_id, a.right_id) AND NOT EXISTS (
                   SELECT 1 FROM retractions later
                   WHERE later.session_id = u.session_id AND later.seq > u.seq
                     AND later.item_id = u.item_id))
       ) AS INTEGER) AS undone
FROM answers a
JOIN sessions s ON s.id = a.session_id
WHERE a.outcome IN ('left', 'right', 'tie') AND a.reused_seq IS NULL
"""


def create_schema(connection: Connection) -> None:
    """Create the current schema in the empty database of `connection`.

    The migrations give the same result, but importing Alembic takes longer than a small run.
    """
    metadata.create_all(connection, checkfirst=False)
    connection.execute(text(f"CREATE VIEW comparisons AS {COMPARISONS_QUERY}"))
    version = Column("version_num", String(32), primary_key=True)
    version_table = Table(VERSION_TABLE, MetaData(), version)
    version_table.create(connection)
    connection.execute(version_table.insert().values(version_num=VERSION))


def exists_in_store(connection: Connection, element: Table | Column[Any]) -> bool:
    """Return whether the store of `connection` has the table or column `element`.

    A store is upgraded only when it is written to, so that a read-only one stays readable.
    """
    return bool(element.info.get("since", "0001") <= connection.info["schema_version"])


def get_answer_column(detail_name: str) -> str:
    """Return the column of `answers` that stores the key `detail_name` of `Answers.details`."""
    return "group_name" if detail_name == "group" else detail_name  # GROUP is an SQL keyword
