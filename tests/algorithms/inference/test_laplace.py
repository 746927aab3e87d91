import attrs
import numpy as np
import pytest
from synthetic_logs import create_random_log, simulate_study, simulate_votes

import duelrank
from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace import covariance
from duelrank.algorithms.inference.laplace.newton import fit_with_prior
from duelrank.algorithms.inference.laplace.scale_reliability import (
    ScaleReliability,
    estimate_scale_reliability,
)


@pytest.mark.parametrize("chain", [False, True])
def test_sampled_covariance_matches_exact(monkeypatch, chain):
    rng, left = np.random.default_rng(0), np.repeat(np.arange(599), 200)
    log = (
        simulate_votes(rng.normal(size=600), left, left + 1, rng)
        if chain
        else create_random_log(600, 9000)
    )
    fit = fit_with_prior(DesignMatrix.from_votes(log.answers, 600, sided=True), advantage=not chain)
    exact = covariance.estimate_covariance(fit, rng).se
    monkeypatch.setattr(covariance, "MAX_SAMPLED_ITEMS", 100)
    ratio = covariance.estimate_covariance(fit, rng).se / exact
    assert ratio.mean() == pytest.approx(1, abs=0.02)
    assert ratio.std() < 0.05


def test_warm_start_with_fixed_prior_matches_cold_start():
    votes = create_random_log(30, 2000, advantage=0.5).answers
    full_fit, fold = (
        fit_with_prior(DesignMatrix.from_votes(part, 30, True), True)
        for part in (votes, votes[:1500])
    )
    cold = fit_with_prior(fold.design, True, prior_variance=full_fit.prior_variance)
    warm = fit_with_prior(fold.design, True, start=full_fit, prior_variance=full_fit.prior_variance)
    assert warm.prior_variance == full_fit.prior_variance
    assert warm.scores == pytest.approx(cold.scores, abs=1e-4)
    assert warm.advantage == pytest.approx(cold.advantage, abs=1e-4)


@pytest.mark.parametrize("slopes", [[1], [1] * 12])
def test_scale_reliability_matches_truth_under_random_pairing(slopes):
    scores, log = simulate_study(1, slopes, votes_per_judge=1200 // len(slopes), spread=1)
    estimate = duelrank.rank(log, method="bradley-terry").estimate
    truth = np.corrcoef(scores[estimate.order], estimate.columns["score"])[0, 1] ** 2
    reliability = estimate_scale_reliability(log, np.random.default_rng(0))
    assert attrs.astuple(reliability) == pytest.approx((truth, truth), abs=0.06)


@pytest.mark.slow
def test_adaptive_pairing_inflates_separation_only():
    rng = np.random.default_rng(0)
    coin = duelrank.FunctionOracle(lambda a, b: rng.random() < 0.5, fresh=True)
    reliability = estimate_scale_reliability(
        duelrank.sort(range(80), coin, budget=600, seed=0).log, rng
    )
    assert reliability.separation > 0.4
    assert reliability.split_half < reliability.separation - 0.2


def test_scale_reliability_is_none_for_too_few_votes():
    assert (
        estimate_scale_reliability(
            simulate_study(0, [1], votes_per_judge=20)[1], np.random.default_rng(0)
        )
        == ScaleReliability()
    )
