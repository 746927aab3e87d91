import numpy as np
import pytest
from scipy.special import expit

from duelrank.algorithms.inference.ep import kernels, measurements
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.core.answers import Answers
from duelrank.core.outcomes import Outcome

SCORES = np.random.default_rng(0).normal(0, 4, 60)


def fit_posterior(state_log_odds=None):
    """Fit 240 random pairs. `state_log_odds` maps the winners' perceived leads to log odds."""
    rng = np.random.default_rng(1)
    left = rng.integers(60, size=240)
    right = (left + rng.integers(1, 60, size=240)) % 60
    perceived = SCORES[left] - SCORES[right] + rng.logistic(size=240)
    answers = Answers.from_pairs(left, right, np.where(perceived > 0, Outcome.LEFT, Outcome.RIGHT))
    if state_log_odds:
        log_odds = np.sign(perceived) * state_log_odds(np.abs(perceived))
        answers = answers.with_details(probability=expit(log_odds))
    posterior = GaussianPosterior(60)
    posterior.add_votes(answers)
    posterior.run_to_convergence()
    return posterior


def compute_error(posterior):
    return 1 - np.corrcoef(posterior.mean, SCORES)[0, 1] ** 2


def test_informative_probabilities_are_trusted_and_reduce_the_error():
    posterior = fit_posterior(lambda lead: lead / 4)
    assert posterior.probability_trust > 0.7
    assert compute_error(posterior) < compute_error(fit_posterior()) / 2


def test_random_probabilities_are_not_trusted():
    posterior = fit_posterior(lambda lead: np.random.default_rng(2).uniform(0, 1, len(lead)))
    assert posterior.probability_trust < 0.3
    assert compute_error(posterior) < 1.3 * compute_error(fit_posterior())


def test_random_grades_are_ignored():
    posterior = fit_posterior(lambda lead: np.random.default_rng(2).uniform(0, 3, len(lead)))
    assert posterior.probability_trust < -0.6
    assert compute_error(posterior) < 1.15 * compute_error(fit_posterior())


def test_batch_larger_than_trust_sample_does_not_reset_trust(monkeypatch):
    monkeypatch.setattr(
        measurements, "MEASUREMENTS", measurements.MeasurementConfig(max_trust_votes=100)
    )
    posterior = fit_posterior(lambda lead: np.random.default_rng(2).uniform(0, 3, len(lead)))
    batch = Answers.from_pairs(np.zeros(150), np.ones(150), np.full(150, Outcome.LEFT))
    posterior._append_votes(batch.with_details(probability=np.full(150, 0.8)), np.ones(150))
    assert posterior.probability_trust < 0


@pytest.mark.parametrize("log_odds", [np.inf, 2.0, 0.4, 0.04, 0.0, -1.0])
def test_constant_probabilities_do_no_harm(log_odds):
    posterior = fit_posterior(lambda lead: np.full(len(lead), log_odds))
    assert compute_error(posterior) < 1.3 * compute_error(fit_posterior())


@pytest.mark.parametrize("strength", [0.7, -2.0])
def test_measurement_derivatives_match_finite_differences(strength):
    def integrate(mean=0.4, log_margin=0.3):
        return kernels._integrate_measurement(mean, 1.5, np.exp(log_margin), strength)

    value, slope, curvature, margin_slope = integrate()
    above, step = integrate(mean=0.4 + 1e-6), 1e-6
    assert slope == pytest.approx((above[0] - value) / step, abs=1e-5)
    assert curvature == pytest.approx((above[1] - slope) / step, abs=1e-5)
    assert margin_slope == pytest.approx((integrate(0.4, 0.3 + step)[0] - value) / step, abs=1e-5)
