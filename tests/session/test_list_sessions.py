import asyncio
import threading

import numpy as np
import pytest

import duelrank
from duelrank import ListwiseOracle, Order, Outcome, StopReason


def order_descending(items):
    return np.argsort(items)[::-1]


def create_noisy_judge(calls, max_items=10):
    def order(items):
        calls.append(frozenset(items))
        noise = np.random.default_rng(sorted(items)).normal(0, 8, 100)
        return order_descending([item + noise[item] for item in items])

    return ListwiseOracle(order, max_items, max_call_cost=0.01)


@pytest.mark.parametrize("item_count", [1, 2, 3, 10, 21, 100])
def test_flawless_judge_gives_the_exact_top_in_order(item_count):
    k = min(item_count, 10)
    result = duelrank.top_k(range(item_count), ListwiseOracle(order_descending), k, seed=1)
    assert result.top == list(range(item_count))[::-1][:k]
    assert result.comparisons <= 9


def test_flawless_judge_gives_the_exact_sort():
    result = duelrank.sort(range(40), ListwiseOracle(order_descending, 8), seed=1)
    assert result.ranking == list(range(40))[::-1]


@pytest.mark.parametrize("strategy", ["auto", "rerank"])
@pytest.mark.parametrize("max_items", [4, 20])
def test_best_of_m_judge_finds_the_top(strategy, max_items):
    oracle = ListwiseOracle(lambda items: [int(np.argmax(items))], max_items)
    result = duelrank.top_k(range(40), oracle, 5, strategy=strategy, confidence=0.9, seed=1)
    assert result.top == [39, 38, 37, 36, 35]
    assert result.comparisons <= 100


def test_item_that_every_answer_leaves_out_does_not_prolong_the_run():
    def order(items):
        return Order([i for i in order_descending(items) if items[i] != 7], is_prefix=False)

    result = duelrank.top_k(range(60), ListwiseOracle(order), 5, seed=1)
    assert result.top == [59, 58, 57, 56, 55]
    assert result.comparisons <= 15
    assert any("'7'" in warning for warning in result.warnings)


def test_tied_cutoff_stops_the_run():
    def grade(items):
        return [[i for i, item in enumerate(items) if (item < 2) == is_top] for is_top in (1, 0)]

    result = duelrank.top_k(range(60), ListwiseOracle(grade), 5, seed=1)
    assert set(result.top[:2]) == {0, 1}
    assert result.comparisons <= 7
    assert any("equally right" in warning for warning in result.warnings)


def test_pairwise_strategy_asks_pairs():
    result = duelrank.top_k(range(12), ListwiseOracle(order_descending), 2, strategy="heap")
    assert result.top == [11, 10]
    assert not result.log.answers.has_lists


def test_stored_run_resumes_without_repeating_a_list(store):
    calls = []
    options = {"store": store, "session": "s", "seed": 1}
    first = duelrank.top_k(range(40), create_noisy_judge(calls), 5, budget=4, **options)
    second = duelrank.top_k(range(40), create_noisy_judge(calls), 5, budget=30, **options)
    assert list(second.log)[:4] == list(first.log)
    assert len(set(calls)) == len(calls) == second.comparisons == 30
    assert duelrank.audit(store).problems == []


def test_money_cap_gives_a_prefix_of_the_uncapped_run():
    capped, uncapped = [], []
    result = duelrank.top_k(range(60), create_noisy_judge(capped), 5, max_cost=0.055, seed=1)
    duelrank.top_k(range(60), create_noisy_judge(uncapped), 5, seed=1)
    assert capped == uncapped[:5]
    assert (result.cost, result.stop_reason) == (0.05, StopReason.MAX_COST)


def test_removed_item_leaves_the_other_items_ordered():
    options = {"store": "s.db", "session": "s", "budget": 1}
    duelrank.sort(range(8), ListwiseOracle(order_descending), **options)
    result = duelrank.sort(
        range(7), ListwiseOracle(order_descending), accept_changes=True, **options
    )
    assert result.ranking[:7] == list(range(7))[::-1]


def test_item_that_always_fails_does_not_stop_the_run():
    def order(items):
        return Outcome.FAILED if 50 in items else order_descending(items)

    result = duelrank.top_k(range(60), ListwiseOracle(order), 5, seed=1)
    assert result.top == [59, 58, 57, 56, 55]
    assert any("'50'" in warning for warning in result.warnings)


def test_log_rows_show_the_whole_answer():
    oracle = ListwiseOracle(lambda items: [items.index("c")])
    row = duelrank.top_k(list("abc"), oracle, 1, budget=1).log[0]
    assert sorted(row.shown) == ["a", "b", "c"]
    assert row.order == (("c",), row.unordered)
    assert sorted(row.unordered) == ["a", "b"]


def test_session_takes_orders_in_any_sequence():
    session = duelrank.Session(range(50), 3, max_items=10, seed=1)
    while questions := session.ask(4):
        for question in reversed(questions):
            session.tell(question, order_descending(question.items))
    assert session.result().top == [49, 48, 47]


def test_async_judge_orders_lists():
    async def order(items):
        return order_descending(items)

    result = asyncio.run(duelrank.top_k_async(range(50), ListwiseOracle(order), 3, workers=3))
    assert result.top == [49, 48, 47]


def test_questions_of_a_round_go_out_together():
    barrier, judge = threading.Barrier(3, timeout=60), create_noisy_judge([], 20)

    def order(items):
        barrier.wait()
        return judge.order(items)

    result = duelrank.top_k(range(100), ListwiseOracle(order), budget=9, max_rounds=3, seed=1)
    assert result.comparisons == 9


@pytest.mark.parametrize("strategy", ["auto", "heap", "random", "halving"])
@pytest.mark.parametrize("budget", [None, 90])
def test_max_rounds_bounds_the_round_trips_on_pairs(strategy, budget):
    batches = []

    def compare(left, right):
        batches.append(len(left))
        return np.random.default_rng(len(batches)).random(len(left)) < 0.1 + 0.8 * (left > right)

    oracle = duelrank.FunctionOracle(compare, batched=True)
    options = {"strategy": strategy, "budget": budget, "max_rounds": 3, "workers": 1, "seed": 1}
    result = duelrank.top_k(range(30), oracle, 3, **options)
    assert len(batches) == 3
    if budget and strategy in ("auto", "random"):
        assert batches == [30, 30, 30]
    elif strategy == "heap":
        assert result.stop_reason is StopReason.MAX_ROUNDS


@pytest.mark.parametrize(("strategy", "max_calls"), [("sliding-window", 9), ("setwise-heap", 110)])
def test_baseline_is_exact_with_a_flawless_judge(strategy, max_calls):
    items = np.random.default_rng(0).permutation(100).tolist()
    result = duelrank.top_k(items, ListwiseOracle(order_descending), strategy=strategy)
    assert result.top == list(range(99, 89, -1))
    assert result.comparisons <= max_calls
