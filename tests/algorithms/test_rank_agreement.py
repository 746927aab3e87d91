import math

import numpy as np
import pytest
from scipy.stats import kendalltau

from duelrank.algorithms.rank_agreement import compute_kendall_tau


@pytest.mark.parametrize("item_count", [2, 3, 8, 9, 100, 1025])
def test_kendall_tau_matches_scipy_with_and_without_ties(item_count):
    indices, rng = np.arange(item_count), np.random.default_rng(item_count)
    for ranks in (indices, -indices, rng.permutation(item_count), rng.permutation(indices % 5)):
        assert compute_kendall_tau(ranks) == pytest.approx(kendalltau(indices, ranks).statistic)


def test_kendall_tau_of_equal_ranks_is_nan():
    assert math.isnan(compute_kendall_tau(np.ones(4)))
