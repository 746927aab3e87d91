import itertools
import math

import attrs
import numpy as np
import pytest
from judges import create_simulated_oracle
from synthetic_logs import compute_rank_error, create_flip_oracle, rank_bradley_terry

import duelrank

pytestmark = pytest.mark.slow


def get_true_ranks(result, oracle):
    return np.argsort(oracle.true_order())[result.estimate.order] + 1


def get_covered_mask(result, oracle):
    columns, true_ranks = result.estimate.columns, get_true_ranks(result, oracle)
    return (columns["rank_low"] <= true_ranks) & (true_ranks <= columns["rank_high"])


def test_gibbs_rarely_gets_weight_under_logistic_noise():
    logs = [
        create_simulated_oracle("bradley-terry", 25, seed=seed).passive_log() for seed in range(12)
    ]
    assert sum(duelrank.rank(log).parameters["gibbs_weight"] > 0 for log in logs) <= 1


def test_default_keeps_gain_of_gibbs_under_uniform_flips():
    errors = np.zeros(2)
    for seed in range(6):
        oracle = create_flip_oracle(30, 0.1, seed)
        results = (rank(oracle.passive_log()) for rank in (duelrank.rank, rank_bradley_terry))
        errors += [compute_rank_error(result, oracle) for result in results]
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize("noise", ["bradley-terry", "flip"])
def test_intervals_cover_true_ranks_of_exported_sort(noise):
    masks = []
    for seed in range(8):
        oracle = create_simulated_oracle(noise, 100, seed=seed, fresh=True)
        log = duelrank.sort(None, oracle, budget=1000, seed=seed).log
        masks.append(get_covered_mask(duelrank.rank(attrs.evolve(log, fresh=None)), oracle))
    assert np.mean(masks) >= 0.88


def test_beta_and_capacity_of_sorts_follow_flip_rate():
    medians = {}
    for q in (0.1, 0.25, 0.5):
        oracles = [create_simulated_oracle("flip", 50, q=q, seed=seed) for seed in range(7)]
        results = [duelrank.sort(None, oracle, budget=600, seed=1) for oracle in oracles]
        values = [
            (run_result.parameters["beta"], run_result.parameters["capacity"])
            for run_result in results
        ]
        medians[q] = np.median(values, axis=0)
    for q in (0.1, 0.25):
        assert medians[q][0] == pytest.approx(math.log((1 - q) / q), rel=0.2)
    assert medians[0.1][1] > 1.5 * medians[0.25][1] > 0.3 > 10 * medians[0.5][1]


def test_capacity_of_sort_rises_with_budget_under_logistic_noise():
    capacities = {600: 0, 2400: 0}
    for seed, budget in itertools.product(range(3), capacities):
        oracle = create_simulated_oracle("bradley-terry", 60, seed=seed, fresh=True)
        capacities[budget] += (
            duelrank.sort(None, oracle, budget=budget, seed=1).parameters["capacity"] / 3
        )
    assert 0.3 < capacities[600] < capacities[2400] - 0.2


def test_p_top_of_sieve_is_calibrated_and_agrees_with_intervals():
    stated, actual, masks = [], [], []
    for seed in range(8):
        oracle = create_simulated_oracle("bradley-terry", 5000, seed=seed)
        result = duelrank.top_k(None, oracle, 50, budget=12_000, seed=seed)
        columns = result.estimate.columns
        assert columns["p_top"][columns["rank_high"] <= 50].min() >= 0.95
        assert columns["p_top"][columns["rank_low"] > 50].max() <= 0.05
        stated.append(columns["p_top"][:50])
        actual.append(get_true_ranks(result, oracle)[:50] <= 50)
        masks.append(get_covered_mask(result, oracle))
    assert abs(np.mean(stated) - np.mean(actual)) < 0.04
    assert np.concatenate(masks).mean() >= 0.85
