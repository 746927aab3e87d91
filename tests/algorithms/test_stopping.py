import attrs
import numpy as np
import pytest
from calibration import JUDGES, JudgeOracle, measure_result, run_trial

import duelrank
from duelrank.core.warnings import WarningCode, get_warning_code


@pytest.mark.parametrize("judge", ["grades", "noisy-grades"])
@pytest.mark.parametrize("seed", range(2))
def test_run_stops_when_cutoff_is_among_tied_items(judge, seed):
    result, scores = run_trial(JUDGES[judge], 100, 10, seed)
    assert result.comparisons <= 400
    assert result.stop_reason == "confidence"
    assert sorted(scores[result.top]) == [0] * 6 + [1, 2, 2, 3]
    assert any("96 tied items is equally right for ranks 5-10" in w for w in result.warnings)
    assert [row["p_top"] for row in result.rows()[4:]] == pytest.approx([6 / 96] * 6, abs=0.01)


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize("k", [10, None])
def test_all_ties_stop_early_and_state_no_confidence(k, fresh):
    result, _ = run_trial(attrs.evolve(JUDGES["always-ties"], fresh=fresh), 1000, k, seed=0)
    assert result.comparisons <= 3000
    assert result.stop_reason == "stalled"
    assert result.parameters.get("confidence") is None
    assert list(map(get_warning_code, result.warnings)) == [WarningCode.ALL_TIES]
    assert {(row["rank_low"], row["rank_high"]) for row in result.rows()} == {(1, 1000)}


@pytest.mark.slow
@pytest.mark.parametrize("relevant_count", [0, 12, 200])
def test_sieve_eliminates_items_that_tie_the_pivots(relevant_count):
    def sample_grades(rng, n):
        return rng.permutation(np.arange(n) < relevant_count).astype(float)

    judge = attrs.evolve(JUDGES["grades"], sample_scores=sample_grades)
    result, scores = run_trial(judge, 5000, 50, seed=0)
    assert result.strategy == "auto (sieve)"
    assert result.comparisons <= 3 * 5000
    assert len(result.top) == 50
    assert scores[result.top].sum() == min(50, relevant_count)


def test_intransitive_ties_do_not_make_items_level():
    result = duelrank.sort(
        range(30), lambda a, b: duelrank.Outcome.TIE if abs(a - b) < 3 else a > b, seed=0
    )
    assert measure_result(result, np.arange(30.0))["true"] > 0.9
    assert result.rows()[0]["rank_high"] < 10


@pytest.mark.parametrize("judge", ["logistic", "flips"])
def test_stop_reason_agrees_with_stated_confidence(judge):
    results = [run_trial(JUDGES[judge], 20, 3, seed)[0] for seed in range(8)]
    is_reached = [result.parameters["confidence"] >= 0.9 for result in results]
    assert [result.stop_reason == "confidence" for result in results] == is_reached
    assert "complete" not in {result.stop_reason for result in results}


def test_stop_check_does_not_change_fit_of_log():
    result = duelrank.top_k(range(30), JudgeOracle(JUDGES["logistic-fresh"], 30, 0), 3, seed=0)
    refit = duelrank.rank(result.log, k=3)
    assert refit.parameters["confidence"] == result.parameters["confidence"]
