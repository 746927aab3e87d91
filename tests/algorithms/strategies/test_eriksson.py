import json
import math

import pytest
from judges import create_simulated_oracle

import duelrank
from duelrank import Outcome
from duelrank.algorithms.strategies.eriksson import AdaptiveReduce, Insertion, RobustAdaptive
from duelrank.core.warnings import WarningCode, has_warning

pytestmark = pytest.mark.slow


def test_insertion_meets_lemma_bound_and_shortcut_needs_about_n_comparisons():
    n, k = 3000, 15
    without_shortcut, with_shortcut = (
        duelrank.top_k(range(n), lambda a, b: a > b, k, strategy=Insertion(shortcut), seed=1)
        for shortcut in (False, True)
    )
    assert without_shortcut.top == with_shortcut.top
    assert 3 * n < without_shortcut.comparisons <= n * math.ceil(math.log2(k + 1))
    assert with_shortcut.comparisons < 1.2 * n


def test_adaptive_reduce_keeps_top_eighth_and_drops_bottom_eighth():
    oracle = create_simulated_oracle("flip", 1000, q=0.1)
    result = duelrank.top_k(None, oracle, 35, strategy="adaptive-reduce", seed=1)
    true_order = oracle.true_order()
    assert set(true_order[:125]) <= set(result.top)
    assert not set(true_order[-125:]) & set(result.top)
    candidate_count = math.ceil(11.5 * math.log(1000))
    # No item is compared with itself, and two candidates are compared once.
    assert result.comparisons == candidate_count * 999 - math.comb(candidate_count, 2)


def test_robust_adaptive_stores_survivors_of_each_round(sql):
    oracle = create_simulated_oracle("flip", 500, q=0.1)
    result = duelrank.top_k(None, oracle, 35, strategy="robust-adaptive", seed=2, store="s.db")
    rows = sql("SELECT survivors, voters FROM rounds ORDER BY round", "s.db")
    remaining = set(range(500))
    for survivors, voters in (map(json.loads, row) for row in rows):
        assert set(voters) <= remaining
        assert set(survivors) < remaining
        remaining = set(survivors)
    assert remaining == set(result.top)
    assert len(remaining) < 50
    assert sql("SELECT COUNT(DISTINCT round) FROM answers", "s.db") == [(len(rows),)]
    assert result.parameters["guarantee"] is False


def test_vote_that_eliminates_nothing_stops_with_warning():
    result = duelrank.top_k(range(200), lambda a, b: Outcome.TIE, 5, strategy="robust-adaptive")
    assert has_warning(result.warnings, WarningCode.ELIMINATION_STOPPED)
    assert any("stopped at 200 items" in warning for warning in result.warnings)


def test_theorem_limits_match_reference_values():
    strategy = RobustAdaptive(theorem=True, q=0.1)
    assert strategy._compute_limits(1000)[0] == pytest.approx(4139, abs=1)
    max_q_values = [strategy._compute_limits(n)[1] for n in (10**3, 10**4, 10**6)]
    assert max_q_values == pytest.approx([0.06, 0.13, 0.16], abs=0.007)


def test_guarantee_does_not_apply_above_max_q():
    strategy = AdaptiveReduce(theorem=True, q=0.1)
    result = duelrank.top_k(
        None, create_simulated_oracle("flip", 1000, q=0.1), 35, strategy=strategy
    )
    assert len(result.rounds[0].extras["candidates"]) == 912
    assert result.parameters["guarantee"] is False
    assert "allows q up to 0.06" in result.summary()


@pytest.mark.parametrize(("budget", "expected"), [(None, True), (100, False)])
def test_guarantee_applies_below_max_q_if_search_finishes(budget, expected):
    strategy, oracle = (
        AdaptiveReduce(theorem=True, q=0.01),
        create_simulated_oracle("flip", 600, q=0.01),
    )
    result = duelrank.top_k(None, oracle, 10, strategy=strategy, budget=budget)
    assert result.parameters["guarantee"] is expected


def test_summary_calls_more_than_k_survivors_candidates():
    oracle = create_simulated_oracle("flip", 1000, q=0.1)
    result = duelrank.top_k(None, oracle, 35, strategy="robust-adaptive", budget=3000, seed=1)
    assert result.summary().startswith("1,000 candidates for the best 35 of 1,000 items")
