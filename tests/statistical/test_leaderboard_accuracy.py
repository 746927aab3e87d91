import leaderboard
import numpy as np
import pytest

pytestmark = pytest.mark.slow


def test_confidence_in_close_systems_matches_the_accuracy():
    runs = [leaderboard.measure_stop(seed, 8, 200, spread=0.3, budget=300) for seed in range(30)]
    stated, true, coverage = (
        np.mean([run[name] for run in runs]) for name in ("stated, %", "true, %", "coverage, %")
    )
    assert stated < true + 5
    assert coverage > 88


def test_control_for_length_halves_the_kendall_distance():
    runs = [leaderboard.measure_length_control(seed, budget=1800) for seed in range(4)]
    controlled, uncontrolled = (
        np.mean([run[f"{name} Kendall distance, %"] for run in runs])
        for name in ("controlled", "uncontrolled")
    )
    assert controlled < uncontrolled / 2
