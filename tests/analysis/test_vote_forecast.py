"""The estimate of the votes that a study still needs, and its wording."""

import numpy as np
import pytest

from duelrank.algorithms.inference.laplace.scale_reliability import ScaleReliability
from duelrank.analysis.study import StudyStatistics
from duelrank.analysis.vote_forecast import VoteForecast, forecast_votes

STUDY = {"vote_count": 1000, "item_count": 100, "k": None, "strategy": "random"}


@pytest.mark.parametrize("k", [None, 10])
def test_forecast_matches_gaussian_errors_that_shrink_with_votes(k):
    scores, errors = np.random.default_rng(0).normal(size=(2, 400_000))

    def measure_confidence(vote_count):
        estimates = scores + errors * (400 / vote_count) ** 0.5
        if k is None:
            return np.mean((np.diff(scores) > 0) == (np.diff(estimates) > 0))
        return np.mean(scores[estimates > np.quantile(estimates, 0.9)] > np.quantile(scores, 0.9))

    forecast = forecast_votes(
        measure_confidence(1000), measure_confidence(4000), **STUDY | {"k": k}
    )
    assert forecast.vote_count == pytest.approx(3000, rel=0.1)


def test_forecast_is_withheld_if_too_early_or_near_chance():
    assert forecast_votes(0.8, 0.9, **STUDY | {"vote_count": 150}) is None
    assert forecast_votes(0.55, 0.9, **STUDY) is None
    assert forecast_votes(0.4, 0.9, **STUDY) is None


def test_default_target_is_next_milestone():
    targets = [forecast_votes(value, None, **STUDY).target for value in (0.8, 0.9, 0.96, 1)]
    assert targets == [0.9, 0.95, 0.99, 0.99]
    assert forecast_votes(0.93, 0.9, **STUDY).vote_count == 0


def test_confidence_is_not_rounded_up_to_unreached_target():
    statistics = StudyStatistics(0.948, None, VoteForecast(0.95, 20), ScaleReliability(0.9, 0.797))
    assert statistics.describe_confidence() == (
        "The confidence is 0.94: about 94% of pairs are in the right order. "
        "Roughly 20 more votes would bring it to 0.95."
    )
    assert statistics.describe_reliability().startswith("Good")
