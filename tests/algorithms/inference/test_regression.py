import attrs
import numpy as np
import pytest

from duelrank.algorithms.inference.ep import regression
from duelrank.algorithms.inference.ep.predictors import get_predictors
from duelrank.algorithms.models.borda import Borda
from duelrank.algorithms.models.selection import Auto
from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.items import Items
from duelrank.core.model import fit_model
from duelrank.core.outcomes import Outcome
from duelrank.core.prior import PriorKnowledge
from duelrank.core.warnings import WarningCode, has_warning

ITEM_COUNT, COMPARED_COUNT = 120, 80
FEATURES = np.random.default_rng(0).normal(size=(ITEM_COUNT, 3))
SCORES = FEATURES @ [2.0, -1.0, 0.5]


def fit_log(model=None, vote_count=400, **prior):
    """Fit logistic votes among the first `COMPARED_COUNT` items."""
    rng = np.random.default_rng(1)
    left = rng.integers(COMPARED_COUNT, size=vote_count)
    right = (left + rng.integers(1, COMPARED_COUNT, size=vote_count)) % COMPARED_COUNT
    is_left = SCORES[left] - SCORES[right] > rng.logistic(size=vote_count)
    answers = Answers.from_pairs(left, right, np.where(is_left, Outcome.LEFT, Outcome.RIGHT))
    log = Comparisons(Items(range(ITEM_COUNT)), answers, fresh=True)
    log = attrs.evolve(log, prior=PriorKnowledge(**prior) if prior else None)
    return fit_model(model or Auto(), log, 10, 0.9, np.random.default_rng(0))


def get_scores(estimate):
    return estimate.columns["score"][np.argsort(estimate.order)]


def compute_uncompared_correlation(estimate):
    return np.corrcoef(get_scores(estimate)[COMPARED_COUNT:], SCORES[COMPARED_COUNT:])[0, 1]


@pytest.mark.parametrize(
    "features",
    [
        FEATURES,
        FEATURES * [1e30, 1e-30, 1] + [0, 0, 1000],
        np.column_stack((FEATURES, FEATURES, np.ones(ITEM_COUNT), np.full(ITEM_COUNT, np.nan))),
        np.where(np.random.default_rng(2).random(FEATURES.shape) < 0.03, np.nan, FEATURES),
        FEATURES @ np.random.default_rng(2).normal(size=(3, 700)),
    ],
    ids=["plain", "units", "duplicate-constant-empty", "missing", "wide"],
)
def test_features_predict_uncompared_items(features):
    estimate = fit_log(features=features)
    assert compute_uncompared_correlation(estimate) > 0.9
    assert estimate.parameters["prior_explained_variance"] > 0.6
    assert np.mean(estimate.columns["rank_high"] - estimate.columns["rank_low"]) < ITEM_COUNT / 2
    assert not has_warning(estimate.warnings, WarningCode.UNCOMPARED_ITEMS)


@pytest.mark.parametrize(
    "values",
    [SCORES, SCORES * 1e300, SCORES.argsort().argsort(), np.exp(3 * SCORES)],
    ids=["linear", "huge", "ranks", "heavy-tailed"],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_initial_scores_work_on_any_scale_and_report_agreement(values, sign):
    estimate = fit_log(initial_scores=sign * values)
    assert compute_uncompared_correlation(estimate) > 0.9
    assert sign * estimate.parameters["initial_score_agreement"] > 0.7


def test_noise_initial_scores_report_no_agreement():
    estimate = fit_log(initial_scores=np.random.default_rng(3).normal(size=ITEM_COUNT))
    assert abs(estimate.parameters["initial_score_agreement"]) < 0.3


def test_initial_scores_give_the_order_without_votes():
    estimate = fit_log(vote_count=0, initial_scores=SCORES)
    assert estimate.order.tolist() == np.argsort(-SCORES).tolist()
    assert "initial_score_agreement" not in estimate.parameters


def test_missing_initial_score_widens_the_interval():
    estimate = fit_log(initial_scores=np.where(np.arange(ITEM_COUNT) % 10, SCORES, np.nan))
    se = estimate.columns["score_se"][np.argsort(estimate.order)]
    assert se[100] > 1.5 * se[101]


def test_uninformative_prior_leaves_the_fit_unchanged():
    estimate = fit_log(
        initial_scores=np.full(ITEM_COUNT, np.nan), features=np.ones((ITEM_COUNT, 2))
    )
    assert get_scores(estimate).tolist() == get_scores(fit_log()).tolist()


def test_newton_steps_agree_with_refitting_at_each_update(monkeypatch):
    expected = get_scores(fit_log(features=FEATURES))
    config = attrs.evolve(regression.REGRESSION, max_eager_work=0)
    monkeypatch.setattr(regression, "REGRESSION", config)
    assert get_scores(fit_log(features=FEATURES)) == pytest.approx(expected, abs=0.15)


def test_predictors_have_no_more_features_than_items():
    features = np.random.default_rng(0).normal(size=(5, 1000))
    assert get_predictors(PriorKnowledge(features=features)).matrix.shape == (5, 3 + 5)


def test_model_that_ignores_the_prior_warns():
    estimate = fit_log(Borda(), initial_scores=SCORES)
    assert has_warning(estimate.warnings, WarningCode.UNUSED_INPUT)
    assert any("ignores the initial scores" in warning for warning in estimate.warnings)
