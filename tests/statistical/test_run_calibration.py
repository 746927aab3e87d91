"""Stated confidence and stopping on the judges of benchmarks/calibration.py, with fewer seeds."""

import attrs
import numpy as np
import pytest
from calibration import JUDGES, MAX_OVERSTATEMENT, MIN_COVERAGE, Judge, measure_case, run_trial

from duelrank.core.warnings import WarningCode, has_warning

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("judge", "k", "expected_truth"),
    [
        ("two-tiers", 10, 10 / 50),
        ("five-tiers", 10, 10 / 20),
        ("five-tiers", None, 0.904),
        ("four-clusters", None, 0.91),
        ("two-clusters", 10, 0.48),
        ("cycles", None, 0.9),
    ],
)
def test_confidence_is_not_overstated_where_model_misfits(judge, k, expected_truth):
    # The expected truth is known, and has none of the sampling error of these few seeds.
    row = measure_case(JUDGES[judge], 100, k, range(12))
    assert row["stated"] <= expected_truth + MAX_OVERSTATEMENT + (0.02 if k else 0)
    assert row["true"] == pytest.approx(expected_truth, abs=0.12 if k else 0.03)
    assert row["coverage"] >= MIN_COVERAGE


@pytest.mark.parametrize(
    ("judge", "item_count"), [("cycles", 1000), ("five-tiers", 3000), ("random-stated", 5000)]
)
def test_large_sort_is_calibrated_where_model_misfits(judge, item_count):
    row = measure_case(JUDGES[judge], item_count, None, range(3))
    assert -0.05 <= row["stated"] - row["true"] <= MAX_OVERSTATEMENT
    assert row["coverage"] >= MIN_COVERAGE


def test_top_k_of_exactly_one_tied_tier_is_not_overstated():
    row = measure_case(JUDGES["noisy-grades"], 5000, 50, range(20))
    assert row["stated"] - row["true"] <= MAX_OVERSTATEMENT


def test_five_tiers_among_forty_items_are_mostly_detected():
    # Each of the top 5 is one of 8 equal items. The Gaussian model alone states about 0.8.
    assert measure_case(JUDGES["five-tiers"], 40, 5, range(30))["stated"] <= 5 / 8 + 0.07


def test_tiers_are_not_reported_as_no_order():
    row = measure_case(JUDGES["five-tiers"], 600, None, range(500, 506))
    assert not row["no_order"]
    assert row["stated"] == pytest.approx(row["true"], abs=MAX_OVERSTATEMENT)


@pytest.mark.parametrize(
    ("judge", "k", "max_per_item"),
    [("logistic-fresh", 10, 10), ("logistic-fresh", None, 26), ("close-ties", None, 24)],
)
def test_confidence_is_accurate_for_logistic_judges(judge, k, max_per_item):
    row = measure_case(JUDGES[judge], 100, k, range(40 if k else 12))
    assert row["stated"] == pytest.approx(row["true"], abs=0.05 if k else 0.015)
    assert MIN_COVERAGE <= row["coverage"] <= 0.96
    assert row["per_item"] <= max_per_item


@pytest.mark.parametrize(
    ("judge", "expected"),
    [
        ("cycles", WarningCode.CYCLIC_PREFERENCES),
        ("two-tiers", WarningCode.TIERS),
        ("logistic", None),
    ],
)
def test_warning_names_kind_of_misfit(judge, expected):
    results = [run_trial(JUDGES[judge], 100, None, seed)[0] for seed in range(5)]
    for code in (WarningCode.CYCLIC_PREFERENCES, WarningCode.TIERS):
        count = sum(has_warning(result.warnings, code) for result in results)
        assert count >= 4 if code is expected else count == 0


def test_many_votes_with_flips_are_not_reported_as_cycles():
    judge = attrs.evolve(JUDGES["flips"], budget_per_item=10)
    results = [run_trial(judge, 10_000, 35, seed)[0] for seed in range(4)]
    assert not any(
        has_warning(result.warnings, WarningCode.CYCLIC_PREFERENCES) for result in results
    )


def test_implied_result_has_no_convergence_warning():
    results = [run_trial(JUDGES["grades"], 100, 10, seed)[0] for seed in range(8)]
    assert not any(has_warning(result.warnings, WarningCode.NOT_CONVERGED) for result in results)


def test_coin_sort_of_few_items_states_chance():
    assert measure_case(JUDGES["coin"], 12, None, range(30))["stated"] <= 0.55


def test_coin_top_k_of_few_items_states_chance():
    assert measure_case(JUDGES["coin"], 8, 3, range(20))["stated"] <= 3 / 8 + 0.07


@pytest.mark.parametrize(("judge", "expected_truth"), [("two-tiers", 0.753), ("five-tiers", 0.904)])
def test_sort_of_tiers_with_good_prior_is_not_overstated(judge, expected_truth):
    row = measure_case(JUDGES[judge], 100, None, range(12), "useful")
    assert row["stated"] <= expected_truth + MAX_OVERSTATEMENT
    assert row["coverage"] >= MIN_COVERAGE


def test_sieve_stops_early_for_coin():
    row = measure_case(JUDGES["coin"], 5000, 50, range(1))
    assert row["per_item"] <= 15
    assert row["no_order"]


@pytest.mark.parametrize(("item_count", "k", "seed_count"), [(200, 10, 20), (5000, None, 2)])
def test_coin_gives_no_order_warning(item_count, k, seed_count):
    assert measure_case(JUDGES["coin"], item_count, k, range(seed_count))["no_order"] >= 0.95


@pytest.mark.parametrize(("k", "max_per_item"), [(1, 7), (3, 8)])
def test_repeating_judge_stops_when_recall_stops_rising(k, max_per_item):
    row = measure_case(JUDGES["flips"], 100, k, range(20))
    assert row["per_item"] <= max_per_item
    assert row["true"] >= 0.65


def test_fresh_judge_is_not_stalled_while_votes_help():
    judge = Judge(lambda *_: np.array([1, 0.8, 0.6, 0.4, 0.2, 0, -0.3, -0.6]), fresh=True)
    row = measure_case(judge, 8, None, range(12))
    assert row["stops"]["confidence"] >= 11
    assert row["true"] >= 0.93
