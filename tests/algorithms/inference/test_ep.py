import numpy as np
import pytest
from judges import create_simulated_oracle
from scipy.special import ndtr

import duelrank
from duelrank.algorithms.inference.ep.confidence import estimate_pair_accuracy
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.core.utils.arrays import argsort_descending


def test_pair_accuracy_matches_sum_over_all_pairs():
    rng = np.random.default_rng(0)
    mean, variance = rng.normal(0, 2, 400), rng.uniform(0.2, 1, 400)
    first_item, second_item = np.triu_indices(400, 1)
    exact = ndtr(
        abs(mean[first_item] - mean[second_item])
        / np.sqrt(variance[first_item] + variance[second_item])
    ).mean()
    assert estimate_pair_accuracy(mean, variance, argsort_descending(mean)) == pytest.approx(
        exact, abs=0.002
    )


@pytest.mark.parametrize("threshold", [6.0, 8.0])
def test_tail_variance_gives_uncompared_item_base_rate(threshold):
    variance = GaussianPosterior(10_000).compute_tail_variance(threshold, 35)
    assert ndtr(-threshold / np.sqrt(variance[0])) == pytest.approx(35 / 10_000, rel=0.05)


@pytest.mark.slow
def test_unchecked_knockout_confidence_decreases_with_rounds():
    def compute_confidence(n):
        oracle = create_simulated_oracle("flip", n, q=0)
        return duelrank.top_k(None, oracle, 1, strategy="heap", seed=1).parameters["confidence"]

    assert compute_confidence(2048) < compute_confidence(256) - 0.1
