import numpy as np
import pytest

from duelrank import Answers
from duelrank.algorithms.inference.lists.posterior import ListPosterior
from duelrank.algorithms.inference.lists.transitivity import count_checks, reduce_to_pairs
from duelrank.core.orders import to_pair_votes


def compute_closure(pairs, item_count):
    reach = np.eye(item_count, dtype=bool)
    reach[pairs.left[pairs.outcome != 1], pairs.right[pairs.outcome != 1]] = True
    reach[pairs.right[pairs.outcome != 0], pairs.left[pairs.outcome != 0]] = True
    return np.linalg.matrix_power(reach, item_count)


_VERDICTS = [[2, 0, 4, 1, 3], [4, 4, 0, 4, 4], [3, 0, 3, 4, 3], [0, 0, 4, 4, 4], [1, -1, 0, 1, 3]]


@pytest.mark.parametrize("ranks", _VERDICTS)
def test_reduced_pairs_imply_the_same_as_the_order(ranks):
    votes = Answers.from_orders([range(5)], [ranks])
    expected = compute_closure(to_pair_votes(votes), 5)
    assert np.array_equal(compute_closure(reduce_to_pairs(votes), 5), expected)


@pytest.mark.parametrize("ranks", _VERDICTS)
def test_posterior_matches_rejection_sampling(ranks):
    posterior, ranks = ListPosterior(5, sided=False), np.array(ranks)
    posterior.add_votes(Answers.from_orders([range(5)], [ranks]))
    posterior.run_to_convergence()
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(300_000, 5))
    values = scores + posterior.noise_sd * rng.normal(size=scores.shape)
    better, worse = np.nonzero((ranks[:, None] < ranks) & (ranks[:, None] >= 0))
    accepted = scores[(values[:, better] > values[:, worse]).all(axis=1)]
    assert posterior.mean == pytest.approx(accepted.mean(axis=0), abs=0.15)
    assert np.sqrt(posterior.variance) == pytest.approx(accepted.std(axis=0), abs=0.08)


def test_checks_count_only_neighbours_that_were_ordered_before():
    ids = [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 2, 4]]
    assert count_checks(Answers.from_orders(ids, [range(4)] * 3), 8) == 2
    assert count_checks(Answers.from_orders(ids, [[3, 3, 3, 0], range(4), range(4)]), 8) == 0
