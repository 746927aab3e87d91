import itertools
import math

import numpy as np
import pytest
from synthetic_logs import (
    create_flip_oracle,
    get_win_counts,
)

import duelrank
from duelrank.algorithms.inference.permutations.exact import ExactGibbs
from duelrank.algorithms.inference.permutations.sampler import GibbsSampler


@pytest.mark.parametrize("beta", [0, 0.7, 3])
def test_exact_gibbs_matches_enumeration(beta):
    wins = get_win_counts(create_flip_oracle(6, 0.3).passive_log(40))
    orders = np.array(list(itertools.permutations(range(6))))
    costs = np.array([wins.compute_cost(order) for order in orders])
    weights = np.exp(-beta * costs)
    distribution = ExactGibbs(wins, beta)
    marginals, mean_cost = distribution.compute_marginals()
    assert distribution.log_partition == pytest.approx(math.log(weights.sum()), abs=1e-9)
    assert mean_cost == pytest.approx(np.average(costs, weights=weights))
    holds = orders[:, None, :] == np.arange(6)[:, None]
    assert marginals == pytest.approx(np.average(holds, axis=0, weights=weights))


def test_noise_free_round_robin_matches_closed_form():
    beta, sizes = 0.8, np.arange(1, 16)
    expected = np.log((1 - np.exp(-beta * sizes)) / (1 - np.exp(-beta))).sum()
    distribution = ExactGibbs(get_win_counts(create_flip_oracle(15, 0).passive_log()), beta)
    assert distribution.log_partition == pytest.approx(expected, abs=1e-9)


def test_large_costs_do_not_underflow():
    marginals, _ = ExactGibbs(
        get_win_counts(create_flip_oracle(5, 0.3).passive_log(50_000)), 12
    ).compute_marginals()
    assert marginals.sum(axis=0) == pytest.approx(np.ones(5))
    assert marginals.max(axis=1) == pytest.approx(np.ones(5))


@pytest.mark.parametrize("engine", ["dense", "sparse", "exact"])
@pytest.mark.parametrize("beta", [0.5, 4])
@pytest.mark.slow
def test_samples_match_exact_marginals(engine, beta):
    wins, rng = get_win_counts(create_flip_oracle(14, 0.1).passive_log()), np.random.default_rng(0)
    distribution = ExactGibbs(wins, beta)
    if engine == "exact":
        ranks = distribution.sample_ranks(4000, rng)
    else:
        chain = GibbsSampler(wins, rng, dense=engine == "dense")
        chain.burn_in(beta)
        ranks, _ = chain.sample_ranks(beta, 4000)
        assert chain.cost == wins.compute_cost(chain.order)
    frequencies = (ranks[:, :, None] == np.arange(14)).mean(axis=0)
    assert np.abs(frequencies - distribution.compute_marginals()[0]).sum(axis=1).mean() / 2 < 0.04


def test_sparse_sweep_handles_item_with_many_opponents():
    hub = [(0, other) if other % 3 else (other, 0) for other in range(1, 400)]
    wins = get_win_counts(duelrank.Comparisons.from_wins(hub))
    chain = GibbsSampler(wins, np.random.default_rng(0), dense=False)
    chain.burn_in(12)
    assert chain.cost == wins.compute_cost(chain.order) <= 1
