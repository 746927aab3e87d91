from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from judges import RecordingJudge

import duelrank
from duelrank.core.budget import Goal
from duelrank.core.oracle import OracleProperties
from duelrank.session.config import SessionConfig
from duelrank.session.controller import SessionController


def test_concurrently_created_sessions_get_distinct_names(store):
    def run_session(_):
        return duelrank.sort(range(6), RecordingJudge(), store=store).session

    with ThreadPoolExecutor(4) as pool:
        names = set(pool.map(run_session, range(4)))
    assert len(names) == 4
    assert all(duelrank.audit(store, name).verified for name in names)


def test_concurrent_identical_commands_create_one_session(store, sql):
    def create_controller(judge):
        return SessionController(
            SessionConfig(range(5), judge, Goal(), "random", store=store, command={"a": 1})
        )

    with ExitStack() as stack:
        slow_oracle = OracleProperties()
        slow_oracle.prepare = lambda *_: (
            stack.enter_context(create_controller(OracleProperties())) and None
        )
        with pytest.raises(duelrank.StoreError, match="already running"):
            create_controller(slow_oracle)
    assert sql("SELECT count(*) FROM sessions") == [(1,)]
