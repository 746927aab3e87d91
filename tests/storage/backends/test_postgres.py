from contextlib import closing
from uuid import uuid4

import numpy as np
import psycopg
import pytest
import sqlalchemy as sa

import duelrank
from duelrank.storage.backends import postgres as backend
from duelrank.storage.store import Store


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://ann:hunter2@/db?host={directory}",
        "postgres://ann@/db?host={directory}&password=hunter2",
        "postgresql://ann:x@hunter2@localhost/db?host={directory}",
        "mysql://ann:hunter2@/db",
    ],
)
def test_connection_error_omits_password(template, tmp_path):
    with pytest.raises(duelrank.DuelrankError, match="store") as raised:
        duelrank.audit(template.format(directory=tmp_path))
    assert "hunter2" not in str(raised.value)


def test_missing_driver_error_names_extra(cli_without, tmp_path):
    output = cli_without("psycopg", f"sessions --store postgresql:///db?host={tmp_path}").stderr
    assert output.endswith('pip install ".[postgres]"\n')


def add_server_option(url, option):
    url = sa.make_url(url)
    url = url.update_query_dict({"options": f"{url.query['options']} -c{option}"})
    return url.render_as_string(hide_password=False)


@pytest.fixture
def application_name():
    return uuid4().hex


@pytest.fixture
def url(postgres, application_name):
    """The URL of a store whose connections `close_connections` closes."""
    return add_server_option(postgres, f"application_name={application_name}")


@pytest.fixture
def close_connections(postgres, sql, application_name):
    def close():
        query = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        assert sql(f"{query} WHERE application_name = '{application_name}'", postgres)

    return close


def test_store_verifies_when_server_rounds_floats(postgres):
    url = add_server_option(postgres, "extra_float_digits=0")
    duelrank.sort(range(9), lambda a, b: duelrank.Answer(a > b, 0.1 + 0.2), budget=9, store=url)
    assert duelrank.audit(url).problems == []


@pytest.mark.parametrize("batched", [False, True])
def test_connection_closed_during_call_loses_no_answer(url, close_connections, batched):
    answer_counts = []

    def judge(a, b):
        close_connections()
        answer_counts.append(np.size(a))
        return a > b

    oracle, budget = duelrank.FunctionOracle(judge, batched), 40 if batched else 3
    duelrank.sort(range(99), oracle, strategy="random", budget=budget, store=url)
    audit = duelrank.audit(url)
    assert (audit.problems, audit.unknown) == ([], 0)
    assert audit.comparisons == sum(answer_counts) == budget


def test_reconnection_restores_lock_and_settings(url, close_connections):
    url = add_server_option(url, "synchronous_commit=off -cextra_float_digits=0")
    query = "SELECT name, setting FROM pg_settings WHERE source = 'session' ORDER BY name"
    with Store(url, create=True) as store:
        store.database.prepare_to_write(durable=True)
        session = store.create_session("s", None, {})
        with closing(store.open_writer(session)):
            with store.database.transaction() as connection:
                expected = dict(connection.exec_driver_sql(query).all())
            close_connections()
            with store.database.transaction() as connection:
                assert dict(connection.exec_driver_sql(query).all()) == expected
            assert (expected["synchronous_commit"], expected["extra_float_digits"]) == ("on", "3")
            with Store(url) as other, pytest.raises(duelrank.StoreError, match="already running"):
                other.open_writer(session)
        with Store(url) as other:
            other.open_writer(session).close()


@pytest.mark.parametrize("is_committed", [False, True])
def test_commit_of_unknown_outcome_is_written_once(
    url, close_connections, monkeypatch, sql, is_committed
):
    def commit_without_reply(connection):
        patch.undo()
        if is_committed:
            connection.commit()
        close_connections()
        connection.execute("SELECT 1")

    with duelrank.Session(range(9), store=url) as session:
        question = session.ask()
        with monkeypatch.context() as patch:
            patch.setattr(psycopg.Connection, "commit", commit_without_reply)
            session.tell(question, True)
            assert psycopg.Connection.commit is not commit_without_reply
        session.tell(session.ask(), True)
    assert sql("SELECT seq, question FROM answers ORDER BY seq", url) == [(0, 0), (1, 1)]
    assert duelrank.audit(url).problems == []


def test_connection_closed_before_copy_loses_no_row(url, close_connections, monkeypatch):
    def close_and_copy(cursor, statement):
        patch.undo()
        close_connections()
        return cursor.copy(statement)

    labels = [str(index) for index in range(40)]
    with Store(url, create=True) as store, monkeypatch.context() as patch:
        session = store.create_session("s", None, {})
        with closing(store.open_writer(session)) as writer:
            patch.setattr(psycopg.Cursor, "copy", close_and_copy)
            writer.add_items(labels, [None] * len(labels))
        assert psycopg.Cursor.copy is not close_and_copy
        with store.open_reader(session) as reader:
            assert list(reader.read_items()) == labels
        assert store.find_chain_problems(session) == []


def test_reconnection_waits_for_server(url, close_connections, monkeypatch):
    connect, refusals = psycopg.connect, [psycopg.OperationalError("starting up")] * 2

    def connect_after_refusals(*args, **kwargs):
        if refusals:
            raise refusals.pop()
        return connect(*args, **kwargs)

    monkeypatch.setattr(backend, "_RECONNECT_INTERVAL_SECONDS", 0)
    with duelrank.Session(range(9), store=url) as session:
        question = session.ask()
        close_connections()
        monkeypatch.setattr(psycopg, "connect", connect_after_refusals)
        session.tell(question, True)
    assert (refusals, duelrank.audit(url).comparisons) == ([], 1)


def test_reconnected_writer_does_not_write_without_lock(url, close_connections, monkeypatch):
    monkeypatch.setattr(backend, "WRITE_TIMEOUT_SECONDS", 0.05)
    with duelrank.Session(range(9), store=url, session="s") as session:
        question = session.ask()
        close_connections()
        with Store(url) as other, closing(other.open_writer(other.get_session("s"))):
            for _ in range(2):
                with pytest.raises(duelrank.StoreError, match="already running"):
                    session.tell(question, True)
        session.tell(question, True)
    audit = duelrank.audit(url)
    assert (audit.problems, audit.comparisons) == ([], 1)


def test_study_accepts_vote_after_connection_closed(url, close_connections, serve, tmp_path):
    judge = serve(store=url, key_file=tmp_path / "study.key").add_judge()
    for _ in range(2):
        close_connections()
        judge.vote()
    audit = duelrank.audit(url)
    assert (audit.problems, audit.comparisons) == ([], 2)
