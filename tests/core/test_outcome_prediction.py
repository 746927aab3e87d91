import math

import attrs
import numpy as np
import pytest
from synthetic_logs import create_random_log

import duelrank
from duelrank import Answers, Comparisons, InputError, Outcome
from duelrank.analysis.audit import load_or_compute_result
from duelrank.core.items import Items
from duelrank.sources import load_source


def simulate_games(seed, item_count, row_count, advantage=0.0, tie_margin=0.0):
    """Return a log, and a held-out one of 3,000 rows on the same scores."""
    rng = np.random.default_rng(seed)
    scores, size = rng.normal(0, 1.5, item_count), row_count + 3000
    left = rng.integers(item_count, size=size)
    right = (left + rng.integers(1, item_count, size)) % item_count
    margin = scores[left] - scores[right] + advantage + rng.logistic(size=size)
    outcome = np.where(np.abs(margin) < tie_margin, Outcome.TIE, margin < 0)
    answers = Answers.from_pairs(left, right, outcome)
    return Comparisons(Items(range(item_count)), answers[:row_count]), answers[row_count:]


def test_davidson_prediction_matches_closed_form():
    log, _ = simulate_games(0, 4, 40_000, advantage=0.5, tie_margin=0.7)
    result = duelrank.rank(log, ties="davidson")
    scores, nu = {row["item"]: row["score"] for row in result.rows()}, result.parameters["nu"]
    for neutral in (False, True):
        half = (scores[0] - scores[3] + (not neutral) * result.parameters["first_advantage"]) / 2
        odds = np.array([math.exp(half), nu, math.exp(-half)])
        actual = result.predict_outcome(0, 3, neutral=neutral)
        assert list(actual) == ["left", "tie", "right"]
        assert list(actual.values()) == pytest.approx(odds / odds.sum(), abs=1e-3)


def test_prediction_does_not_depend_on_scale_or_reference():
    log = create_random_log(6, 300, advantage=0.5)
    expected = duelrank.rank(log, method="bradley-terry").predict_outcome(1, 2)
    assert duelrank.rank(log, scale="elo").predict_outcome(1, 2) == pytest.approx(expected)
    assert duelrank.rank(log, reference=4).predict_outcome(1, 2) == pytest.approx(
        expected, abs=0.01
    )
    assert expected["tie"] == 0


@pytest.mark.parametrize(("row_count", "tie_margin"), [(150, 0.0), (1500, 0.8)])
@pytest.mark.parametrize(
    "method",
    [
        "bradley-terry",
        "borda",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("robust", "gibbs", "kemeny")),
    ],
)
def test_held_out_predictions_are_calibrated(method, row_count, tie_margin):
    predicted, observed = [], []
    for seed in range(4):
        log, held_out = simulate_games(seed, 25, row_count, tie_margin=tie_margin)
        result = duelrank.rank(log, method=method)
        for left, right, outcome in zip(*held_out[:500].item_ids, held_out.outcome, strict=False):
            prediction = result.predict_outcome(left, right)
            favourite = max(("left", "right"), key=prediction.get)
            assert sum(prediction.values()) == pytest.approx(1)
            predicted.append((prediction[favourite], prediction["tie"]))
            observed.append((str(Outcome(outcome)) == favourite, outcome == Outcome.TIE))
    assert np.mean(predicted, axis=0) == pytest.approx(np.mean(observed, axis=0), abs=0.05)


def test_log_of_ties_predicts_ties_but_not_with_certainty(write_file):
    path = write_file("ties.csv", "left,right,winner\n" + "a,b,tie\n" * 3)
    prediction = duelrank.rank(path, method="bradley-terry").predict_outcome("a", "b")
    assert prediction == pytest.approx({"left": 0.125, "tie": 0.75, "right": 0.125}, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["auto", "halving", "heap"])
def test_stored_result_predicts_as_its_run_did(strategy):
    options = {"k": 2, "strategy": strategy, "store": "s.db", "session": "s", "seed": 0}
    result = duelrank.top_k(range(30), lambda a, b: a > b, budget=400, **options)
    prediction = result.predict_outcome(29, 0)
    assert prediction["left"] > 0.7
    stored = load_or_compute_result(load_source("s.db", "s", None))
    assert stored.predict_outcome("29", "0") == pytest.approx(prediction)


def test_unknown_item_or_covariate_raises_input_error():
    result = duelrank.rank([("alpha", "beta")], method="borda")
    with pytest.raises(InputError, match=r"Unknown item 'alpah'\. Did you mean 'alpha'"):
        result.predict_outcome("alpah", "beta")
    with pytest.raises(InputError, match="Unknown covariate 'length'"):
        result.predict_outcome("alpha", "beta", covariates={"length": 1})
    withdrawn = attrs.evolve(result, log=attrs.evolve(result.log, withdrawn=frozenset({1})))
    with pytest.raises(InputError, match="'beta' was withdrawn"):
        withdrawn.predict_outcome("alpha", "beta")
