import attrs
import numpy as np
import polars as pl
import pytest
from judges import create_simulated_oracle
from synthetic_logs import create_random_log, get_column

import duelrank
from duelrank.core.warnings import WarningCode, has_warning


def test_robust_estimates_lapse_rate():
    result = duelrank.sort(None, create_simulated_oracle("flip", 200, q=0.15), budget=4000, seed=1)
    assert result.parameters["lapse"] == pytest.approx(0.15, abs=0.04)


def test_robust_estimates_position_bias():
    rng = np.random.default_rng(0)
    oracle = duelrank.FunctionOracle(lambda a, b: a - b + 0.8 > rng.logistic(), fresh=True)
    result = duelrank.sort(rng.normal(0, 2, 60), oracle, budget=2500, seed=1)
    assert result.parameters["first_advantage"] == pytest.approx(0.8, abs=0.2)


def test_robust_detects_undeclared_repeat_correlation():
    persistent = create_simulated_oracle("bradley-terry", 40)
    persistent.compare_batch, persistent.fresh = (
        create_simulated_oracle("bradley-terry", 40).compare_batch,
        True,
    )
    assert (
        duelrank.top_k(None, persistent, 5, budget=1500, seed=1).parameters["repeat_correlation"]
        > 0.4
    )


def create_weighted_log(weights):
    """a beats b with the first weight, and b beats a with each of the others."""
    count = len(weights) - 1
    table = {"winner": ["a"] + ["b"] * count, "loser": ["b"] + ["a"] * count, "weight": weights}
    return pl.DataFrame(table)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [([100, 1, 1], "a"), ([1, 1, 1], "b"), ([1.0, 0.1, 0.1], "a"), ([1, 0, 0], "a")],
)
def test_robust_uses_weights(weights, expected):
    assert duelrank.rank(create_weighted_log(weights), method="robust").ranking[0] == expected


def test_robust_weight_equals_repeated_rows():
    log = create_random_log(8, 60)
    counts = np.arange(60) % 4
    weighted = attrs.evolve(log, answers=log.answers.with_details(weight=counts.astype(float)))
    repeated = attrs.evolve(log, answers=log.answers[np.repeat(np.arange(60), counts)])
    actual, expected = (
        duelrank.rank(input_log, method="robust") for input_log in (weighted, repeated)
    )
    assert actual.parameters == expected.parameters
    assert get_column(actual, "score").tolist() == get_column(expected, "score").tolist()


def test_robust_scales_down_large_weights_with_warning(monkeypatch):
    monkeypatch.setattr("duelrank.algorithms.models.robust._MAX_ADDED_VOTES", 1000)
    result = duelrank.rank(create_weighted_log([1e6, 1e5, 1e5]), method="robust")
    assert result.ranking == ["a", "b"]
    assert has_warning(result.warnings, WarningCode.WEIGHTS_SCALED)
