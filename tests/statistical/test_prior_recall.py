import numpy as np
import pytest
from scipy.special import expit

import duelrank

pytestmark = pytest.mark.slow


def run_trials(create_prior, seed_count, item_count=100, k=10, **options):
    """Return the mean recall and stated confidence with a fresh logistic judge."""
    rows = []
    for seed in range(seed_count):
        rng = np.random.default_rng(seed)
        scores = rng.normal(0, 2, item_count)
        prior = create_prior(scores, np.random.default_rng([seed, 1]))
        oracle = duelrank.FunctionOracle(
            lambda a, b, rng=rng, scores=scores: rng.random() < expit(scores[a] - scores[b]),
            fresh=True,
        )
        result = duelrank.top_k(range(item_count), oracle, k, seed=seed, **prior, **options)
        recall = np.isin(result.top, np.argsort(-scores)[:k]).mean()
        rows.append((recall, result.parameters["confidence"]))
    return np.mean(rows, axis=0)


def test_features_find_the_top_k_with_fewer_comparisons_than_items():
    def create_prior(scores, rng):
        return {"features": scores[:, None] + rng.normal(0, 4, (len(scores), 16))}

    recall, confidence = run_trials(create_prior, 4, item_count=5000, k=50, budget=1500)
    assert recall > 0.65
    assert confidence < recall + 0.08


@pytest.mark.parametrize("correlation", [0, -0.85])
def test_bad_initial_scores_keep_the_recall(correlation):
    def create_prior(scores, rng):
        noise = rng.normal(0, (1 - correlation**2) ** 0.5, len(scores))
        return {"initial_scores": correlation * scores / 2 + noise}

    recall, confidence = run_trials(create_prior, 10, budget=500)
    assert recall > 0.8
    assert confidence < recall + 0.07


def test_confidence_holds_when_initial_scores_put_top_items_last():
    def create_prior(scores, rng):
        initial_scores = scores + rng.normal(0, 0.4, len(scores))
        initial_scores[np.argsort(-scores)[:6:2]] = initial_scores.min() - 0.2
        return {"initial_scores": initial_scores}

    recall, confidence = run_trials(create_prior, 10)
    assert recall > 0.82
    assert confidence < recall + 0.07


def test_sort_with_accurate_initial_scores_finds_no_tiers():
    confidences = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        scores = rng.normal(0, 2, 100)
        oracle = duelrank.FunctionOracle(
            lambda a, b, rng=rng, scores=scores: rng.random() < expit(scores[a] - scores[b]),
            fresh=True,
        )
        initial_scores = scores + rng.normal(0, 0.4, 100)
        result = duelrank.sort(
            range(100), oracle, budget=800, seed=seed, initial_scores=initial_scores
        )
        confidences.append(result.parameters["confidence"])
    assert np.mean(confidences) > 0.9
