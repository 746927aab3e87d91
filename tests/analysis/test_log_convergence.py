import json

import pytest
from calibration import JUDGES, run_trial

import duelrank


def test_replay_reports_convergence_and_earliest_stop(cli):
    cli("top -k 3 --oracle simulated:flip -o n=40 -o q=0.05 --budget 600 --seed 1 --session s")
    output = cli("replay s --format json --plot convergence.png")
    convergence = json.loads(output.stdout)
    checkpoints = convergence["looks"]
    assert checkpoints[0]["agreement"] < checkpoints[-1]["agreement"] == 1
    assert checkpoints[-1]["comparisons"] == 600
    assert 40 < convergence["could_stop_at"] < 300
    assert f"could have stopped at {convergence['could_stop_at']}" in output.stderr
    assert duelrank.how_it_settled("duelrank.db").settled_at == convergence["settled_at"]


@pytest.mark.slow
def test_replay_states_confidence_of_result_for_tiers():
    early_stop_count = 0
    for seed in range(8):
        result, _ = run_trial(JUDGES["five-tiers"], 100, None, seed)
        convergence = duelrank.how_it_settled(result.log)
        assert convergence.looks[-1]["confidence"] == result.parameters["confidence"]
        early_stop_count += convergence.could_stop_at is not None
    assert early_stop_count <= 2


def test_replay_uses_initial_scores():
    log = duelrank.sort(range(30), lambda a, b: a > b, budget=60, seed=0).log
    plain, informed = (
        duelrank.how_it_settled(log, initial_scores=scores).looks[0]["agreement"]
        for scores in (None, {item: item for item in range(30)})
    )
    assert plain < 0.8 < informed


def test_replay_of_orders_ends_at_confidence_of_result():
    oracle = duelrank.make_oracle("simulated:bradley-terry", n=20, max_items=4)
    result = duelrank.top_k(None, oracle, 3, budget=20, seed=0)
    checkpoint = duelrank.how_it_settled(result.log, k=3).looks[-1]
    assert checkpoint["confidence"] == pytest.approx(result.parameters["confidence"])
