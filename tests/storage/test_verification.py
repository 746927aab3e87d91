import attrs
import numpy as np
import pytest

import duelrank
from duelrank.storage.schema import COMPARISONS_QUERY
from duelrank.storage.session_reader import SessionReader

FLIPPED_OUTCOME = "CASE outcome WHEN 'left' THEN 'right' ELSE 'left' END"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a.outcome, a.judge", f"{FLIPPED_OUTCOME} AS outcome, a.judge"),
        ("seq = a.left_id", "seq = a.right_id"),
        ("AS left_item,", "AS first_item,"),
        ("COALESCE(a.cost, 0.0)", "COALESCE(a.cost, 0.0) / 2"),
        ("CAST(EXISTS", "CAST(NOT EXISTS"),
        ("'undo'", "'redo'"),
        ("AND a.reused_seq IS NULL", "AND a.seq > 0"),
        ("s.name AS session, ", ""),
    ],
)
def test_redefined_view_fails_audit(stored_result, store, sql, old, new):
    sql("DROP VIEW comparisons")
    sql(f"CREATE VIEW comparisons AS {COMPARISONS_QUERY.replace(old, new)}")
    audit = duelrank.audit(store)
    [problem] = audit.problems
    assert "view comparisons" in problem
    assert (audit.comparisons, audit.cost) == (40, 10)


@pytest.mark.parametrize("is_replaced_by_table", [False, True])
def test_missing_view_fails_audit(stored_result, sql, cli, is_replaced_by_table):
    sql("DROP VIEW comparisons")
    if is_replaced_by_table:
        sql(f"CREATE TABLE comparisons AS {COMPARISONS_QUERY}")
    assert "view comparisons" in cli("audit", code=1).stdout


def test_restored_view_passes_audit(stored_result, store, sql):
    sql("DROP VIEW comparisons")
    sql(f"CREATE VIEW comparisons AS {COMPARISONS_QUERY}")
    sql("ANALYZE answers")
    assert duelrank.audit(store).problems == []


@pytest.fixture
def run_sessions(store, llm):
    """Return a function that runs "source", and then "copy" with other ids and labels."""

    def run():
        duelrank.sort(list("12345"), llm(), budget=6, store=store, session="source")
        items = {f"item {text}": text for text in "54321"}
        duelrank.sort(items, llm(), budget=2, store=store, session="copy")

    return run


def test_unmodified_reused_answers_pass_audit(run_sessions, store):
    run_sessions()
    audit = duelrank.audit(store, "copy")
    assert (audit.problems, audit.reused) == ([], 6)


@pytest.mark.parametrize(
    "statement",
    [
        f"UPDATE answers SET outcome = {FLIPPED_OUTCOME} WHERE session_id = 1",
        "UPDATE items SET label = 'x' WHERE session_id = 1 AND seq = 0",
        "DELETE FROM answers WHERE session_id = 1",
    ],
)
def test_modified_source_fails_audit_of_copy(run_sessions, store, sql, statement):
    run_sessions()
    sql(statement)
    [problem] = duelrank.audit(store, "copy").problems
    assert "session 'source'" in problem


def test_deleted_source_fails_audit_of_copy(run_sessions, store, sql):
    run_sessions()
    for table in ("links", "items", "legs", "questions", "answers", "results", "ranks"):
        sql(f"DELETE FROM {table} WHERE session_id = 1")
    sql("DELETE FROM sessions WHERE id = 1")
    [problem] = duelrank.audit(store, "copy").problems
    assert "is missing" in problem


@pytest.mark.parametrize(
    "modify",
    [
        lambda votes: votes.with_outcome(1 - votes.outcome),
        lambda votes: attrs.evolve(votes, item_ids=(votes.right, votes.left)),
        lambda votes: votes.with_details(probability=np.full(len(votes), 0.5)),
        lambda votes: votes.with_details(judge=np.full(len(votes), "another", object)),
        lambda votes: votes.with_details(reused_seq=votes.get_detail("reused_seq") + 100),
    ],
    ids=["outcome", "items", "probability", "judge", "seq"],
)
def test_copy_that_differs_from_intact_source_fails_audit(run_sessions, store, monkeypatch, modify):
    """The source was modified while its answers were copied, so both hash chains are valid."""
    read = SessionReader.read_reusable_answers
    monkeypatch.setattr(SessionReader, "read_reusable_answers", lambda reader: modify(read(reader)))
    run_sessions()
    assert duelrank.audit(store, "source").problems == []
    [problem] = duelrank.audit(store, "copy").problems
    assert "differ from their source rows in session 'source': 6 of 6" in problem


def test_imported_export_does_not_refer_to_sources(run_sessions, store):
    run_sessions()
    duelrank.export_log(store, "copy", "copy.csv")
    duelrank.import_log("copy.csv", "other.db")
    assert duelrank.audit("other.db").problems == []
