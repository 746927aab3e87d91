"""An item that the oracle keeps rejecting never blocks a session."""

import random
import time
from functools import partial

import pytest

import duelrank
from duelrank import FunctionOracle, Outcome

pytestmark = pytest.mark.slow

STORED = {"store": "duelrank.db", "session": "s", "seed": 1}
STRATEGIES = ["adaptive", "all-pairs", "quicksort", "insertion", "heap", "swiss", "random"]


class RejectingJudge:
    """Prefers the larger item, and fails on `rejected` items or while `is_down(call_count)`."""

    def __init__(self, rejected=(), is_down=lambda call_count: False, vote_delay=0):
        self.rejected, self.is_down, self.vote_delay = set(rejected), is_down, vote_delay
        self.calls = []

    def __call__(self, left, right):
        self.calls.append((left, right))
        if self.rejected & {left, right} or self.is_down(len(self.calls)):
            return Outcome.FAILED
        time.sleep(self.vote_delay)
        return left > right

    def count_calls(self, item):
        return sum(item in pair for pair in self.calls)


def get_unranked_items(result):
    return {int(row["item"]) for row in result.rows(everything=True) if row["rank"] is None}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_item_rejected_in_first_pair_is_named_and_not_ranked(strategy):
    probe = RejectingJudge()
    duelrank.top_k(range(20), probe, k=3, strategy=strategy, seed=1)
    for item in probe.calls[0]:
        judge = RejectingJudge([item])
        result = duelrank.top_k(range(20), judge, k=3, strategy=strategy, seed=1)
        assert item in judge.calls[0]
        assert judge.count_calls(item) <= 24
        assert item in get_unranked_items(result)
        assert item not in result.top
        assert len(set(result.top) & {19, 18, 17, 16}) >= 2
        assert f"failed: '{item}'" in result.warnings[0]


@pytest.mark.parametrize("item_count", [3, 4, 10, 40])
def test_sort_orders_the_other_items(item_count):
    for seed in range(3):
        result = duelrank.sort(range(item_count), RejectingJudge([1]), seed=seed)
        assert result.ranking == [*range(item_count - 1, 1, -1), 0, 1]
        assert get_unranked_items(result) == {1}


@pytest.mark.parametrize("workers", [1, 32])
def test_several_rejected_items_exclude_no_other_item(workers):
    rejected = set(range(0, 60, 6))
    for seed in range(3):
        judge = RejectingJudge(rejected, vote_delay=0.005 * (workers > 1))
        result = duelrank.sort(range(60), judge, budget=250, workers=workers, seed=seed)
        assert get_unranked_items(result) == rejected
        assert result.comparisons == 250


@pytest.mark.parametrize("workers", [1, 8])
def test_excluded_item_is_not_asked_about_after_resume(workers):
    judge = RejectingJudge([7])
    duelrank.sort(range(30), oracle := FunctionOracle(judge), budget=90, **STORED)
    judge.calls.clear()
    result = duelrank.sort(range(30), oracle, budget=100, workers=workers, **STORED)
    assert (judge.count_calls(7), result.comparisons) == (0, 100)
    assert get_unranked_items(result) == {7}
    assert duelrank.audit("duelrank.db").verified


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("outage_start", [0, 12])
def test_outage_stops_early_and_excludes_no_item_after_resume(strategy, outage_start):
    judge = RejectingJudge(is_down=lambda call_count: call_count > outage_start)
    oracle, options = FunctionOracle(judge), {"strategy": strategy, **STORED}
    with pytest.raises(duelrank.OracleError, match="with no vote"):
        duelrank.top_k(range(20), oracle, k=3, **options)
    assert len(judge.calls) <= outage_start + 20
    judge.is_down = lambda call_count: False
    result = duelrank.top_k(range(20), oracle, k=3, **options)
    voted = {
        item for row in result.log if row.outcome <= Outcome.TIE for item in (row.left, row.right)
    }
    assert len(voted) >= 15  # a pair that failed three times stays closed
    assert not any("kept failing" in warning for warning in result.warnings)


@pytest.mark.parametrize("search", [duelrank.sort, partial(duelrank.top_k, k=3)])
def test_rejected_items_do_not_keep_the_confidence_from_being_reached(search):
    for seed in range(3):
        result = search(range(30), RejectingJudge([2, 5, 29]), seed=seed)
        assert result.stop_reason == "confidence"
        assert result.comparisons < 175  # half of the answerable pairs


def test_outage_with_many_workers_has_bounded_spend():
    judge = RejectingJudge(is_down=lambda call_count: True)
    with pytest.raises(duelrank.OracleError, match="with no vote"):
        duelrank.sort(range(500), judge, workers=16)
    assert len(judge.calls) <= 10 + 2 * 16


def test_random_failures_exclude_no_item():
    for seed in range(10):
        rng = random.Random(seed)
        judge = RejectingJudge(is_down=lambda call_count, rng=rng: rng.random() < 0.25)
        result = duelrank.sort(range(30), judge, budget=100, seed=seed)
        assert not any("about them" in warning for warning in result.warnings)


def test_warning_has_the_note_of_the_failing_item():
    def judge(left, right):
        is_rejected = 7 in (left, right)
        return duelrank.Answer(Outcome.FAILED, note="Too long.") if is_rejected else left > right

    result = duelrank.sort(range(10), judge, seed=1)
    assert result.warnings[0].endswith("The last failure: Too long.")


def test_item_rejected_after_some_votes_keeps_its_rank_with_a_warning():
    judge = RejectingJudge()
    judge.is_down = lambda call_count: 7 in judge.calls[-1] and judge.count_calls(7) > 1
    result = duelrank.sort(range(30), judge, seed=1)
    assert get_unranked_items(result) == set()
    assert "kept failing: '7'" in result.warnings[0]


@pytest.mark.parametrize("max_items", [2, 10])
def test_other_items_are_ranked_if_the_service_rejects_half_at_no_cost(max_items):
    def order_items(items):
        if any(item % 2 for item in items):
            return duelrank.Answer(Outcome.FAILED, cost=0)
        return sorted(range(len(items)), key=lambda index: -items[index])

    def compare_items(left, right):
        reply = order_items([left, right])
        return reply == [0, 1] if isinstance(reply, list) else reply

    oracle = compare_items if max_items == 2 else duelrank.ListwiseOracle(order_items, max_items)
    for seed in range(3):
        result = duelrank.top_k(range(60), oracle, k=3, seed=seed)
        assert (result.stop_reason, set(result.top)) == ("confidence", {58, 56, 54})
        assert get_unranked_items(result) == set(range(1, 60, 2))


def test_free_failures_on_every_item_stop_the_run():
    judge = RejectingJudge(is_down=lambda call_count: True)
    with pytest.raises(duelrank.OracleError, match="with no vote"):
        duelrank.sort(range(500), lambda *pair: duelrank.Answer(judge(*pair), cost=0))
    assert len(judge.calls) <= 120


def test_judge_that_fails_on_long_lists_loses_no_item():
    def order_items(items):
        if len(items) > 8:
            return duelrank.Answer(Outcome.FAILED, cost=0)
        return sorted(range(len(items)), key=lambda index: -items[index])

    result = duelrank.top_k(range(60), duelrank.ListwiseOracle(order_items), k=3, seed=1)
    assert (set(result.top), get_unranked_items(result)) == ({59, 58, 57}, set())
