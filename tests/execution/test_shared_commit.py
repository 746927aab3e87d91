import pytest

import duelrank
from duelrank import FunctionOracle
from duelrank.algorithms.strategies.tournaments import RandomPairs
from duelrank.storage.chain_writer import ChainWriter

OPTIONS = {"budget": 10, "store": "duelrank.db", "seed": 0}


@pytest.fixture(autouse=True)
def _ignore_latency(monkeypatch):
    monkeypatch.setattr("duelrank.execution.sync_runner._MAX_LATENCY_FOR_SHARED_COMMIT", 60)


@pytest.mark.parametrize(("max_call_cost", "expected_count"), [(None, 1), (0.5, 2)])
def test_only_free_answer_shares_commit_with_next_question(
    monkeypatch, sql, max_call_cost, expected_count
):
    commits, observations = [], []

    def commit_blocks(writer, head, original=ChainWriter._commit_blocks):
        commits.append(head)
        original(writer, head)

    def judge(a, b):
        [counts] = sql("SELECT (SELECT count(*) FROM questions), (SELECT count(*) FROM answers)")
        observations.append((*counts, len(commits)))
        return a > b

    monkeypatch.setattr(ChainWriter, "_commit_blocks", commit_blocks)
    duelrank.sort(range(9), FunctionOracle(judge, max_call_cost=max_call_cost), **OPTIONS)
    first_count = observations[0][2]
    assert observations == [(i + 1, i, first_count + expected_count * i) for i in range(10)]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_answer_is_committed_if_selecting_next_question_raises(monkeypatch, error):
    calls = []

    def ask(strategy, limit, original=RandomPairs.ask):
        if len(calls) == 3:
            raise error
        return original(strategy, limit)

    monkeypatch.setattr(RandomPairs, "ask", ask)
    with pytest.raises((duelrank.StrategyError, duelrank.Interrupted)):
        duelrank.sort(range(9), lambda a, b: calls.append(a) or a > b, strategy="random", **OPTIONS)
    audit = duelrank.audit("duelrank.db")
    assert (audit.comparisons, audit.unknown, audit.problems) == (3, 0, [])
