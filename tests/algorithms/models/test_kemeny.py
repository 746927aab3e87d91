import itertools

import numpy as np
import pytest
from judges import create_simulated_oracle

import duelrank
from duelrank.algorithms.inference.permutations.exact import ExactGibbs
from duelrank.algorithms.inference.permutations.integer_program import solve_linear_ordering
from duelrank.algorithms.inference.permutations.win_counts import WinCounts
from duelrank.algorithms.models.kemeny import anneal_order
from duelrank.core.answers import Answers
from duelrank.core.items import Items

# The greatest sum above the diagonal, for instances of LOLIB (Marti, Reinelt and Duarte).
OPTIMA = {
    "N-t59b11xx": 209320,
    "N-t65b11xx": 356758,
    "N-be75eec": 236464,
    "N-be75np": 716994,
    "N-stabu70": 362512,
    "N-atp24": 172,
    "N-pal11": 35,
    "N-pal13": 57,
}


def create_log_from_table(table):
    winners, losers = np.nonzero(table * (1 - np.eye(len(table))))
    answers = Answers.from_pairs(
        winners, losers, np.zeros_like(winners), {"weight": table[winners, losers].astype(float)}
    )
    return duelrank.Comparisons(Items(range(len(table))), answers, sided=False)


@pytest.mark.parametrize("name", OPTIMA)
def test_kemeny_reaches_lolib_optima(data, name):
    size, *cells = map(int, (data / "lolib" / name).read_text().split())
    table = np.reshape(cells, (size, size))
    order = duelrank.rank(create_log_from_table(table), method="kemeny", seconds=60).order
    assert np.triu(table[np.ix_(order, order)], 1).sum() == OPTIMA[name]


@pytest.mark.parametrize("unit", [1, 0.37])
@pytest.mark.parametrize("seed", range(4))
def test_kemeny_matches_exhaustive_search(seed, unit):
    table = unit * np.random.default_rng(seed).poisson(0.6, (7, 7))
    expected = min(
        np.tril(table[np.ix_(order, order)], -1).sum() for order in itertools.permutations(range(7))
    )
    parameters = duelrank.rank(create_log_from_table(table), method="kemeny").parameters
    assert parameters["disagreements"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_integer_program_and_annealing_reach_exact_optimum(seed):
    wins = WinCounts.from_votes(
        create_simulated_oracle("flip", 13, q=0.5, seed=seed).passive_log().votes(), 13
    )
    order, proved = solve_linear_ordering(wins, np.arange(13), deadline=float("inf"))
    assert proved
    assert wins.compute_cost(order) == round(ExactGibbs(wins, 50).compute_marginals()[1])
    assert wins.compute_cost(anneal_order(wins, np.random.default_rng(0))) == wins.compute_cost(
        order
    )


def test_unproved_order_is_reported():
    result = duelrank.rank(
        create_simulated_oracle("flip", 40, q=0.4).passive_log(), method="kemeny", seconds=0
    )
    assert result.parameters["optimal"] is False
    assert "not proved" in result.summary()
