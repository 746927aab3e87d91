import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import pytest
from judges import RecordingJudge

import duelrank
from duelrank.storage.backends import sqlite
from duelrank.storage.store import Store

STORE = "duelrank.db"


@pytest.fixture
def stored_session():
    duelrank.top_k(range(20), RecordingJudge(), 3, budget=40, store=STORE, session="s", seed=1)


def test_blob_in_text_column_fails_audit(stored_session, sql, cli):
    sql("UPDATE answers SET note = x'00ff' WHERE seq = 7")
    assert "answers 7 to 7" in cli("audit s", code=1).stdout


def test_session_lock_applies_to_path_and_uri():
    with (
        duelrank.Session(range(5), store=STORE, session="s"),
        pytest.raises(duelrank.StoreError, match="already running"),
    ):
        duelrank.Session(range(5), store=f"sqlite:///file:{STORE}?uri=true", session="s")


def test_locked_store_raises_before_first_call(stored_session, monkeypatch):
    monkeypatch.setattr(sqlite, "OPEN_TIMEOUT_SECONDS", 0.05)
    judge = RecordingJudge()
    with closing(sqlite3.connect(STORE, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(duelrank.StoreError, match="locked by another program"):
            duelrank.sort(range(5), judge, store=STORE)
        assert duelrank.audit(STORE).verified
    assert not judge.calls


def test_read_only_store_allows_audit_and_rejects_run(stored_session):
    url, judge = f"sqlite:///file:{STORE}?mode=ro&uri=true", RecordingJudge()
    assert duelrank.audit(url).verified
    with pytest.raises(duelrank.StoreError, match="read-only"):
        duelrank.sort(range(5), judge, store=url)
    assert not judge.calls


def test_reading_in_read_only_directory_creates_no_file(stored_session, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # permissions do not apply to root
    with Store(STORE) as store:
        assert len(store.read_log(store.get_session("s"))) == 40
        assert not Path(f"{STORE}-shm").exists()


def test_full_disk_stops_run_and_keeps_committed_rows(stored_session, sql):
    script = f"""
import resource, signal, duelrank
def judge(a, b):
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
    print("call")
    return a > b
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
try:
    duelrank.sort(range(300), judge, store={STORE!r}, session="full")
except duelrank.StoreError as error:
    print(error)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "disk is not full" in output
    audit = duelrank.audit(STORE, "full")
    assert audit.verified
    assert 0 <= output.count("call\n") - audit.comparisons <= 1


@pytest.mark.parametrize("command", ["sessions", "sort --oracle simulated -o n=5"])
def test_foreign_file_is_rejected_and_unmodified(command, cli, write_file, sql):
    write_file("notes.db", "not a database, " * 40)
    assert "is not a database" in cli(f"{command} --store notes.db", code=2).stderr
    assert Path("notes.db").read_text().startswith("not a")
    sql("CREATE TABLE sessions (theirs)", "other.db")
    assert "not a duelrank store" in cli(f"{command} --store other.db", code=2).stderr
    assert sql("SELECT name FROM sqlite_master", "other.db") == [("sessions",)]


def test_reading_creates_no_store(cli):
    assert "no store at duelrank.db" in cli("audit s", code=2).stderr
    assert not Path(STORE).exists()


def test_every_connection_enables_fullfsync(stored_session):
    with Store(STORE) as store, store.database.transaction() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


def test_threads_wait_for_each_other_beyond_the_timeout_for_other_programs(monkeypatch):
    monkeypatch.setattr(sqlite, "OPEN_TIMEOUT_SECONDS", 0.01)
    with Store("s.db", create=True) as first, Store("s.db") as second:
        first.database.prepare_to_write(durable=True)
        with ThreadPoolExecutor(1) as executor:
            with first.database.transaction(write=True):
                future = executor.submit(second.database.prepare_to_write, durable=True)
                wait([future], timeout=0.2)
            assert future.exception() is None
