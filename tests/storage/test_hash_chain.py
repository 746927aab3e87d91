import hashlib
import json

import pytest

import duelrank
from duelrank.storage.store import Store


def test_unmodified_session_verifies(stored_result, store):
    audit = duelrank.audit(store, "s")
    assert (audit.verified, audit.comparisons, audit.budget, audit.cost) == (True, 40, 40, 10.0)


def test_head_digest_follows_documented_algorithm(stored_result, store):
    def compute_digest(previous, table, first, rows):
        columns = {}
        for name in rows[0].keys() - {"id", "head", "session_id", "seq"}:
            values = [row[name] for row in rows]
            if set(values) != {None}:
                columns[name] = values if len(set(values)) > 1 else values[0]
        parts = [previous, table, first, len(rows), columns]
        text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    with Store(store) as open_store, open_store.database.transaction() as connection:

        def select_rows(source):
            return connection.exec_driver_sql(f"SELECT * FROM {source}").mappings().all()

        session = select_rows("sessions")
        digest = compute_digest("", "sessions", 0, session)
        for row in select_rows("links ORDER BY seq"):
            _, _, table, first, last, _ = row.values()
            rows = select_rows(f"{table} WHERE seq BETWEEN {first} AND {last} ORDER BY seq")
            digest = compute_digest(digest, table, first, rows)
    assert digest == session[0]["head"]


@pytest.mark.parametrize(
    ("statement", "expected_location"),
    [
        ("UPDATE answers SET outcome = 'tie' WHERE seq = 7", "answers 7 to 7"),
        ("UPDATE answers SET outcome = 'maybe' WHERE seq = 7", "answers 7 to 7"),
        ("UPDATE items SET seq = -1 WHERE seq = 0", "items 0 to 19"),
        ("UPDATE ranks SET result = 1 WHERE seq = 5", "ranks 0 to 19"),
        ("UPDATE answers SET cost = 0 WHERE seq = 3", "answers 3 to 3"),
        ("UPDATE items SET label = 'x' WHERE seq = 2", "items 0 to 19"),
        ("DELETE FROM answers WHERE seq = 20", "answers 20 to 20"),
        ("DELETE FROM answers WHERE seq = 39", "answers 39 to 39"),
        ("DELETE FROM questions WHERE seq = 0", "questions 0 to 0"),
        ("DELETE FROM legs", "legs 0 to 0"),
        ("UPDATE legs SET budget = 400", "legs 0 to 0"),
        ("UPDATE ranks SET item_id = 0 WHERE rank = 1", "ranks 0 to 19"),
        ("UPDATE sessions SET settings = '{}'", "settings"),
        ("DELETE FROM links WHERE table_name = 'ranks'", "last links are missing"),
        (
            "INSERT INTO answers (session_id, seq, leg, time, left_id, right_id, outcome) "
            "VALUES (1, 40, 0, 0, 1, 2, 'left')",
            "answers from 40 on",
        ),
    ],
)
def test_audit_locates_modified_rows(stored_result, sql, cli, statement, expected_location):
    sql(statement)
    assert expected_location in cli("audit s", code=1).stdout
