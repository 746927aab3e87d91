import asyncio
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from judges import RecordingJudge, create_simulated_oracle, get_comparisons

import duelrank
from duelrank import Answer, FunctionOracle, Outcome


def test_top_k_with_noiseless_oracle_is_exact_and_stops_at_confidence():
    judge = RecordingJudge()
    result = duelrank.top_k(range(200), judge, 10, seed=3)
    assert result.top == list(range(199, 189, -1))
    assert result.stop_reason == "confidence"
    assert result.comparisons == len(judge.calls) == len(result.log) <= 4 * 200
    assert sorted(result.ranking) == list(range(200))


def test_sort_with_noiseless_oracle_is_exact():
    result = duelrank.sort(range(200), RecordingJudge(), seed=3)
    assert result.ranking == list(range(199, -1, -1))
    assert result.comparisons <= 10 * 200
    scores = [row["score"] for row in result.rows()]
    assert scores == sorted(scores, reverse=True)


def test_budget_above_pair_count_repeats_no_pair():
    judge = RecordingJudge()
    result = duelrank.sort(range(10), judge, budget=200)
    assert result.ranking == list(range(9, -1, -1))
    assert len(judge.calls) == len(set(judge.pairs)) == 45
    assert (result.stop_reason, result.strategy) == ("exhausted", "auto (all-pairs)")


def test_ordered_oracle_is_called_once_per_ordered_pair():
    judge = RecordingJudge()
    duelrank.sort(range(6), FunctionOracle(judge, ordered=True), strategy="adaptive", budget=99)
    assert len(judge.calls) == len(set(judge.calls)) == 30


def test_budget_without_confidence_is_fully_spent():
    result = duelrank.top_k(range(30), FunctionOracle(RecordingJudge(), fresh=True), 3, budget=777)
    assert (result.comparisons, result.stop_reason) == (777, "budget")


def test_positions_are_balanced_per_item():
    judge = RecordingJudge()
    duelrank.top_k(range(60), FunctionOracle(judge, fresh=True), 5, budget=900, seed=1)
    first, second = (Counter(side) for side in zip(*judge.calls, strict=True))
    assert max(abs(first[item] - second[item]) for item in range(60)) <= 6


def test_seed_gives_same_questions_for_plain_batched_and_stored_runs():
    def run_top_k(oracle, **options):
        return get_comparisons(duelrank.top_k(range(80), oracle, 5, seed=9, **options))

    expected = run_top_k(lambda a, b: a > b)
    assert run_top_k(FunctionOracle(lambda a, b: a > b, batched=True)) == expected
    assert run_top_k(lambda a, b: a > b, store="s.db") == expected


def test_mapping_passes_values_to_oracle_and_keys_to_result():
    result = duelrank.sort({"low": 1, "high": 3, "middle": 2}, lambda a, b: a > b)
    assert result.ranking == ["high", "middle", "low"]


def test_result_preserves_identity_of_unhashable_items():
    items = [[1], [3], [2]]
    assert duelrank.top_k(items, lambda a, b: a > b, 1).top[0] is items[1]


def test_batched_oracle_receives_item_arrays():
    def judge(a, b):
        assert isinstance(a, np.ndarray)
        return a < b

    result = duelrank.top_k(range(100, 400, 3), FunctionOracle(judge, batched=True), 2)
    assert result.top == [100, 103]


def test_top_k_accepts_async_oracle_with_workers():
    async def judge(a, b):
        await asyncio.sleep(0)
        return a > b

    assert duelrank.top_k(range(40), judge, 3, workers=8).top == [39, 38, 37]


def test_workers_run_concurrently_within_budget():
    barrier, judge = threading.Barrier(4, timeout=20), RecordingJudge()

    def wait_and_compare(a, b):
        barrier.wait()
        return judge(a, b)

    with ThreadPoolExecutor(4) as pool:
        result = duelrank.sort(range(50), wait_and_compare, budget=40, workers=4, executor=pool)
    assert result.comparisons == len(judge.calls) == 40


def test_max_cost_allows_exact_multiple_of_call_cost():
    judge = RecordingJudge()
    result = duelrank.sort(range(20), FunctionOracle(judge, max_call_cost=0.01), max_cost=0.05)
    assert (len(judge.calls), result.cost, result.stop_reason) == (5, 0.05, "max_cost")


def test_unused_cost_reservation_is_released():
    oracle = FunctionOracle(lambda a, b: Answer(a > b, 0.01, "why"), max_call_cost=0.04)
    result = duelrank.sort(range(20), oracle, max_cost=0.2)
    assert (result.comparisons, result.cost) == (17, 0.17)
    assert result.log[0].note == "why"


def test_cost_above_max_call_cost_raises_oracle_error():
    oracle = FunctionOracle(lambda a, b: Answer(a > b, 0.5), max_call_cost=0.01)
    with pytest.raises(duelrank.OracleError, match="cannot be enforced") as raised:
        duelrank.sort(range(50), oracle, max_cost=0.6)
    assert raised.value.result.cost == 0.5


def test_skipped_pairs_use_no_budget_and_are_not_repeated():
    calls = []

    def judge(a, b):
        calls.append(frozenset((a, b)))
        return Outcome.SKIP if (a + b) % 3 == 0 else a > b

    result = duelrank.sort(range(20), judge, budget=60, seed=1)
    assert result.comparisons == 60 < len(calls) == len(set(calls)) == len(result.log)


def test_sort_keeps_tied_items_adjacent():
    result = duelrank.sort(range(12), lambda a, b: Outcome.TIE if a // 2 == b // 2 else a > b)
    assert [item // 2 for item in result.ranking] == [5, 5, 4, 4, 3, 3, 2, 2, 1, 1, 0, 0]


def test_total_position_bias_gives_overlapping_rank_intervals():
    result = duelrank.sort(range(12), FunctionOracle(lambda a, b: True, ordered=True), seed=1)
    assert any("favours the item shown first" in warning for warning in result.warnings)
    rows = result.rows()
    assert max(row["rank_low"] for row in rows) <= min(row["rank_high"] for row in rows)


def test_random_oracle_stalls_with_full_width_intervals():
    result = duelrank.top_k(
        None, create_simulated_oracle("flip", 200, q=0.5, fresh=True), 10, seed=1
    )
    assert result.stop_reason == "stalled"
    assert any("No order detected" in warning for warning in result.warnings)
    assert {(row["rank_low"], row["rank_high"]) for row in result.rows()} == {(1, 200)}


def test_single_item_requires_no_oracle_call():
    result = duelrank.top_k(["only"], RecordingJudge(override_call=1, override=AssertionError()), 1)
    assert (result.top, result.comparisons, result.warnings) == (["only"], 0, [])


@pytest.mark.parametrize("k", [29, 30])
def test_top_k_is_exact_for_k_near_item_count(k):
    assert duelrank.top_k(range(30), RecordingJudge(), k, seed=1).top == list(range(29, -1, -1))[:k]


def test_small_budget_warns_of_uncompared_items():
    result = duelrank.sort(range(40), RecordingJudge(), budget=5)
    assert "30 items had no comparison" in result.warnings[0]
    assert all(row["rank_high"] - row["rank_low"] == 39 for row in result.rows())


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ([], {}, "no items"),
        ("abc", {}, "a sequence, a mapping"),
        (["a", "b", "a"], {}, "more than once: 'a'"),
        ([1, "1"], {}, "more than once"),
        (range(10**9), {}, "the limit is"),
        (range(5), {"k": 0}, "k must be at least 1"),
        (range(5), {"k": 6}, "k must be at most the number of items, 5, got 6"),
        (range(5), {"k": 2.5}, "k must be an integer, got 2.5"),
        (range(5), {"budget": -1}, "at least 0"),
        (range(5), {"max_cost": -1}, "max_cost must be between 0 and 1e15, got -1"),
        (range(5), {"confidence": 90}, "below 1"),
        (range(5), {"max_cost": 1}, "max_call_cost"),
        (range(5), {"strategy": "adaptiv"}, "Did you mean 'adaptive'"),
        (range(5), {"session": "x"}, "requires a store"),
        (range(5), {"workers": 0}, "at least 1"),
    ],
)
def test_invalid_input_raises_before_any_oracle_call(items, options, message):
    judge = RecordingJudge()
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.top_k(items, judge, **{"k": 1, **options})
    assert not judge.calls


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (None, "None is not"),
        (0, "0 is not"),
        ("A", "'A' is not"),
        (KeyError("gone"), "gone"),
        (SystemExit(0), "SystemExit"),
        (Outcome.WITHDRAWN, "is not an answer"),
    ],
)
def test_oracle_error_stops_run_and_keeps_answers(reply, message, workers):
    judge = RecordingJudge(override_call=30, override=reply)
    with pytest.raises(duelrank.OracleError, match=message) as raised:
        duelrank.sort(range(40), judge, workers=workers)
    partial_result = raised.value.result
    assert len(partial_result.log) == len(judge.calls) == partial_result.comparisons + 1


@pytest.mark.parametrize("reply", [[True], np.array([1, 0]), None])
def test_batched_oracle_must_return_one_boolean_per_pair(reply):
    with pytest.raises(duelrank.OracleError, match=r"boolean|not an answer"):
        duelrank.sort(range(4), FunctionOracle(lambda a, b: reply, batched=True))


def test_consecutive_failures_raise_oracle_error():
    with pytest.raises(duelrank.OracleError, match="'failed' 10 times"):
        duelrank.sort(range(500), lambda a, b: Outcome.FAILED)


def test_keyboard_interrupt_carries_partial_result():
    with pytest.raises(KeyboardInterrupt) as raised:
        duelrank.sort(range(40), RecordingJudge(override_call=8, override=KeyboardInterrupt()))
    assert raised.value.result.comparisons == 7
    assert raised.value.result.stop_reason == "interrupted"


def test_result_converts_to_json_pandas_text_and_html():
    result = duelrank.top_k(["<b>x</b>", "\x1b[2Jy", "z"], lambda a, b: a < b, 2)
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [row["item"] for row in document["items"]] == document["top"] == ["\x1b[2Jy", "<b>x</b>"]
    assert {"beta", "capacity", "first_advantage", "disagreements"} <= set(document["parameters"])
    assert list(result.to_pandas(everything=True)["rank"]) == [1, 2, 3]
    assert len(result.log.to_pandas()) == result.comparisons
    assert "\x1b" not in repr(result)
    assert "&lt;b&gt;x" in result._repr_html_()


def test_invalid_reply_in_batch_keeps_other_answers():
    oracle = FunctionOracle(lambda a, b: [*(a > b)[1:], None], batched=True)
    with pytest.raises(duelrank.OracleError, match="None is not an answer") as raised:
        duelrank.sort(range(30), oracle)
    assert raised.value.result.comparisons == 14


def test_system_exit_in_async_oracle_raises_oracle_error():
    async def judge(a, b):
        raise SystemExit(3)

    with pytest.raises(duelrank.OracleError, match="SystemExit"):
        duelrank.sort(range(5), judge)


def test_top_k_on_small_input_does_not_compare_all_pairs():
    result = duelrank.top_k(range(10), RecordingJudge(), 1, seed=1)
    assert (result.top, result.warnings) == ([9], [])
    assert result.comparisons <= 25
