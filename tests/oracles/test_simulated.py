import hashlib
import tracemalloc

import numpy as np
import pytest
from judges import create_simulated_oracle
from scipy.special import expit, ndtr

from duelrank import Outcome
from duelrank.core.questions import Questions
from duelrank.core.utils.arrays import to_id_array


def get_outcomes(oracle, left, right, repeat=0):
    size = len(left)
    questions = Questions.from_pairs(
        to_id_array(left), to_id_array(right), to_id_array([repeat] * size), np.arange(size)
    )
    return oracle.compare_batch(questions).outcome


@pytest.mark.parametrize(
    ("noise", "options", "error_probability"),
    [
        ("flip", {"q": 0.2}, lambda difference: np.full_like(difference, 0.2)),
        ("distance", {"q": 0.4}, lambda difference: 0.4 * (1 - (difference - 1) / 598)),
        ("thurstone", {"sigma": 90}, lambda difference: ndtr(-difference / 90 / 2**0.5)),
        ("bradley-terry", {"spread": 2}, lambda difference: expit(-difference)),
    ],
)
def test_error_rate_matches_noise_model(noise, options, error_probability):
    oracle = create_simulated_oracle(noise, 600, **options)
    order = oracle.true_order()
    better, worse = (order[side] for side in np.triu_indices(600, 1))
    difference = oracle.true_scores(better) - oracle.true_scores(worse)
    is_error = get_outcomes(oracle, better, worse) == Outcome.RIGHT
    for indices in np.array_split(np.argsort(difference), 4):
        assert is_error[indices].mean() == pytest.approx(
            error_probability(difference[indices]).mean(), abs=0.01
        )


@pytest.mark.parametrize("n", [1, 2, 3, 17, 64, 1000])
def test_true_ranks_are_a_permutation(n):
    assert sorted(-create_simulated_oracle("flip", n).true_scores(to_id_array(range(n)))) == list(
        range(n)
    )


def test_noise_changes_between_repeats_only_if_fresh():
    left, right = range(1000), range(1000, 2000)
    persistent, fresh = (
        create_simulated_oracle("flip", 2000, q=0.3, fresh=fresh) for fresh in (False, True)
    )
    assert (
        get_outcomes(persistent, left, right) == 1 - get_outcomes(persistent, right, left, repeat=1)
    ).all()
    changed = get_outcomes(fresh, left, right) != get_outcomes(fresh, left, right, repeat=1)
    assert changed.mean() == pytest.approx(2 * 0.3 * 0.7, abs=0.05)


@pytest.mark.parametrize("noise", ["flip", "distance", "thurstone", "bradley-terry"])
def test_memory_use_is_small_for_a_million_items(noise):
    create_simulated_oracle(noise, 2)
    tracemalloc.start()
    oracle = create_simulated_oracle(noise, 10**6)
    oracle.prepare(oracle.own_items(), 0)
    get_outcomes(oracle, [0, 5], [999_999, 7])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


@pytest.mark.parametrize(
    ("noise", "fresh", "expected_digest"),
    [
        ("flip", False, "68f06db0a5f1"),
        ("flip", True, "fabca25ff85c"),
        ("distance", False, "80c3fea3383a"),
        ("distance", True, "c99763e57e53"),
        ("thurstone", False, "dd51a449649f"),
        ("thurstone", True, "edac0ce9af84"),
        ("bradley-terry", False, "e79147d99603"),
        ("bradley-terry", True, "f91212f42eed"),
    ],
)
def test_noise_matches_release_0_1(noise, fresh, expected_digest):
    oracle = create_simulated_oracle(noise, 50, seed=7, fresh=fresh)
    outcomes = get_outcomes(oracle, *np.triu_indices(50, 1), repeat=1)
    assert hashlib.sha256(outcomes.tobytes()).hexdigest()[:12] == expected_digest
