import json
import math

import pytest
from judges import RecordingJudge, create_simulated_oracle, get_comparisons

import duelrank

STORED = {"store": "duelrank.db", "session": "s", "seed": 1}
PAID_JUDGE = """
import zlib
def better(a, b):
    return (int(a) > int(b)) != (zlib.crc32(repr(sorted((a, b))).encode()) % 5 == 0)
"""


def create_paid_oracle():
    return duelrank.FunctionOracle(RecordingJudge(), max_call_cost=0.01)


@pytest.fixture
def run_sort(cli, write_file):
    """Sorts 40 items with a noisy judge at 1 cent a call, and returns the JSON result."""
    write_file("judge.py", PAID_JUDGE)
    write_file("items.txt", "\n".join(map(str, range(40))))

    def run(options):
        command = "sort items.txt --oracle python:judge.py:better -o max_call_cost=0.01"
        result = cli(f"{command} --format json {options}")
        return {**json.loads(result.stdout), "stderr": result.stderr}

    return run


def test_max_cost_does_not_extend_a_run():
    uncapped = duelrank.top_k(range(200), create_paid_oracle(), 10, seed=1)
    capped = duelrank.top_k(range(200), create_paid_oracle(), 10, seed=1, max_cost=100)
    assert capped.cost == uncapped.cost < 5
    assert capped.stop_reason == "confidence"


@pytest.mark.parametrize(
    "strategy", ["auto", "all-pairs", "quicksort", "halving", "swiss", "random"]
)
@pytest.mark.parametrize("max_cost", [0.6, 100])
@pytest.mark.slow
def test_capped_run_is_a_prefix_of_the_uncapped_run(strategy, max_cost):
    oracle = create_simulated_oracle("flip", 20, q=0.2, fresh=True)
    oracle.max_call_cost = 0.01
    uncapped = get_comparisons(duelrank.top_k(None, oracle, 3, strategy=strategy, seed=2))
    capped = get_comparisons(
        duelrank.top_k(None, oracle, 3, strategy=strategy, seed=2, max_cost=max_cost)
    )
    assert capped == uncapped[: round(100 * max_cost)]


def test_budget_is_spent_until_no_question_can_change_the_top_k():
    assert duelrank.top_k(range(200), RecordingJudge(), 10, budget=1000, seed=1).comparisons == 1000
    judge = RecordingJudge()
    result = duelrank.top_k(range(200), judge, 10, budget=100_000, seed=1)
    assert result.stop_reason == "complete"
    assert result.comparisons < 3500
    assert {frozenset((a, b)) for a in range(190, 200) for b in range(a)} <= set(judge.pairs)


def test_money_cap_stays_until_it_is_raised_or_lifted(run_sort):
    assert run_sort("--max-cost 0.5")["cost"] == 0.5
    inherited = run_sort("--confidence 0.99")
    assert (inherited["session"], inherited["cost"]) == ("run-1", 0.5)
    assert "lift it with --max-cost none" in inherited["stderr"]
    assert run_sort("--confidence 0.99 --max-cost 0.7")["cost"] == 0.7
    assert run_sort("--confidence 0.99 --max-cost none")["cost"] > 2
    assert run_sort("--confidence 0.999")["stop_reason"] != "max_cost"


def test_budget_stays_until_it_is_lifted_in_python(caplog):
    duelrank.sort(range(30), RecordingJudge(), budget=20, **STORED)
    assert duelrank.top_k(range(30), RecordingJudge(), 3, **STORED).comparisons == 20
    assert "budget=math.inf" in caplog.text
    lifted = duelrank.top_k(range(30), RecordingJudge(), 3, budget=math.inf, **STORED)
    assert (lifted.top, lifted.stop_reason) == ([29, 28, 27], "confidence")


def test_inherited_budget_that_was_a_limit_is_not_spent():
    first = duelrank.top_k(range(30), RecordingJudge(), 3, budget=400, confidence=0.8, **STORED)
    assert (
        duelrank.top_k(range(30), RecordingJudge(), 3, **STORED).comparisons
        == first.comparisons
        < 400
    )


def test_inherited_money_cap_requires_a_max_call_cost():
    duelrank.sort(range(30), create_paid_oracle(), max_cost=0.05, **STORED)
    with pytest.raises(duelrank.InputError, match=r"max_cost=0\.05 can be enforced only"):
        duelrank.sort(range(30), RecordingJudge(), **STORED)


def test_overspent_cap_names_the_joined_session_and_the_ways_on(cli, write_file):
    write_file("judge.py", PAID_JUDGE)
    write_file("items.txt", "\n".join(map(str, range(40))))
    cli("top items.txt -k 5 --oracle python:judge.py:better --budget 221")
    command = "sort items.txt --oracle python:judge.py:better"
    message = cli(f"{command} --budget 100", code=2).stderr
    for expected in ("'run-1' (top 5)", "221 comparisons", "--budget 321", "--new"):
        assert expected in message
    assert json.loads(cli(f"{command} --budget 321 --format json").stdout)["comparisons"] == 321
