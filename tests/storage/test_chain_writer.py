from contextlib import closing, nullcontext

import pytest
from judges import RecordingJudge, create_simulated_oracle

import duelrank
from duelrank.storage.database import Database
from duelrank.storage.store import Store


def test_link_covers_at_most_4096_rows(store, sql):
    duelrank.sort(
        None, create_simulated_oracle("flip", 9000), strategy="random", budget=9000, store=store
    )
    assert sql("SELECT max(last_seq - first_seq + 1) FROM links") == [(4096,)]
    assert duelrank.audit(store).verified


def test_second_writer_of_session_is_rejected(store):
    with duelrank.Session(range(5), store=store, session="s"):
        with pytest.raises(duelrank.StoreError, match="already running"):
            duelrank.Session(range(5), store=store, session="s")
        duelrank.sort(range(5), RecordingJudge(), store=store, session="another")


def test_writer_without_lock_detects_concurrent_commit(store, monkeypatch):
    monkeypatch.setattr(Database, "lock_session", lambda *_: nullcontext())
    options = {"store": store, "session": "s"}
    with (
        duelrank.Session(range(9), **options) as first,
        duelrank.Session(range(9), **options) as second,
    ):
        first.tell(first.ask(), True)
        with pytest.raises(duelrank.StoreError, match="changed by another process"):
            second.ask()
    assert duelrank.audit(store).verified


def test_transaction_commits_all_rows_or_none(stored_result, store, sql):
    with (
        Store(store) as open_store,
        closing(open_store.open_writer(open_store.get_session("s"))) as writer,
    ):

        def add_judge_and_fail(name):
            with writer.transaction():
                writer.add_judge(name)
                raise KeyError

        with pytest.raises(KeyError):
            add_judge_and_fail("outer")
        with writer.transaction():
            writer.add_judge("first")
            with pytest.raises(KeyError):
                add_judge_and_fail("nested")
            writer.add_judge("second")
            assert sql("SELECT * FROM judges") == []
    assert sql("SELECT seq, name FROM judges ORDER BY seq") == [(0, "first"), (1, "second")]
    assert duelrank.audit(store).verified
