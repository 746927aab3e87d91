"""Rates over seeds for runs on lists. benchmarks/listwise*.py measure the same on more cases."""

import numpy as np
import pytest
from listwise_calibration import JUDGES, measure_case

import duelrank
from duelrank.analysis.benchmark import SpecOracleFactory, TrialConfig, run_benchmark

pytestmark = pytest.mark.slow


def test_seven_calls_beat_the_nine_of_a_sliding_window():
    factory = SpecOracleFactory("simulated:normal n=100 max_items=20 initial_correlation=0.5")
    configs = [
        TrialConfig(factory, "auto", 10, 0.07),
        TrialConfig(factory, "sliding-window", 10, None),
    ]
    auto, window = run_benchmark(configs, range(60), jobs=1)
    assert (auto["calls"], auto["items_shown"], window["calls"], window["rounds"]) == (7, 140, 9, 9)
    assert auto["recall"] > window["recall"] + 0.03


@pytest.mark.parametrize("judge", ["normal-2", "position-bias", "lapses", "five-tiers", "coin"])
def test_confidence_and_intervals_are_honest(judge):
    row = measure_case(JUDGES[judge], 100, 10, range(20))
    assert row["stated"] - row["true"] <= 0.03 + 2 * row["gap_se"]
    assert row["coverage"] >= 0.85


def test_noise_and_position_bias_are_learnt():
    estimates = []
    for seed in range(12):
        options = {"n": 100, "max_items": 20, "sigma": 0.3, "bias": 0.6, "seed": seed}
        result = duelrank.sort(
            None, duelrank.make_oracle("simulated:normal", **options), budget=20, seed=seed
        )
        parameters = result.parameters
        estimates.append(
            (parameters["noise"], parameters["first_advantage"] / parameters["spread"])
        )
    assert np.mean(estimates, axis=0) == pytest.approx([0.3, 0.6], abs=0.08)


def test_top_items_that_the_initial_scores_put_last_are_found():
    assert measure_case(JUDGES["precise"], 100, 10, range(12), "hiding")["true"] >= 0.9
