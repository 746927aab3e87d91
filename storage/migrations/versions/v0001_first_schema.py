"""The first schema. A migration is frozen, so it does not import the current tables."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, Text

revision = "0001"
down_revision = None

# The labels are subqueries and not joins, so that a count or a sum need not look them up.
_CREATE_COMPARISONS_VIEW = """
CREATE VIEW comparisons AS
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


def create_session_table(name: str, *columns: Column[Any]) -> None:
    """Create the table `name` with `columns`, keyed by `session_id` and `seq`."""
    op.create_table(
        name,
        Column("session_id", Integer, ForeignKey("sessions.id"), primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        *columns,
        sqlite_with_rowid=False,
    )


def upgrade() -> None:
    op.create_table(
        "sessions",
        Column("id", Integer, primary_key=True),
        Column("name", Text, nullable=False, unique=True),
        Column("time", BigInteger, nullable=False),
        Column("command_key", Text),
        Column("settings", Text, nullable=False),
        Column("head", Text, nullable=False),
    )
    create_session_table(
        "links",
        Column("table_name", Text, nullable=False),
        Column("first_seq", BigInteger, nullable=False),
        Column("last_seq", BigInteger, nullable=False),
        Column("digest", Text, nullable=False),
    )
    create_session_table(
        "items",
        Column("label", Text, nullable=False),
        Column("content_hash", Text),
    )
    create_session_table(
        "judges",
        Column("time", BigInteger, nullable=False),
        Column("name", Text, nullable=False),
    )
    create_session_table(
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
    )
    create_session_table(
        "questions",
        Column("leg", Integer, nullable=False),
        Column("time", BigInteger, nullable=False),
        Column("left_id", Integer, nullable=False),
        Column("right_id", Integer, nullable=False),
        Column("reserved", Double),
        Column("judge", Text),
    )
    create_session_table(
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
    )
    create_session_table(
        "retractions",
        Column("time", BigInteger, nullable=False),
        Column("kind", Text, nullable=False),
        Column("answer", BigInteger),
        Column("item_id", Integer),
        Column("judge", Text),
        Column("note", Text),
    )
    create_session_table(
        "rounds",
        Column("leg", Integer, nullable=False),
        Column("round", Integer, nullable=False),
        Column("answers_before", BigInteger, nullable=False),
        Column("survivors", Text, nullable=False),
        Column("voters", Text),
        Column("extras", Text),
    )
    create_session_table(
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
    )
    create_session_table(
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
    op.execute(_CREATE_COMPARISONS_VIEW)
