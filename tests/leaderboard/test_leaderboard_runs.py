import asyncio
from collections import Counter

import numpy as np
import pytest
from chat_server import order_descending
from leaderboards import ResponseJudge, create_rows, get_quality

import duelrank
from duelrank import FunctionOracle, InputError, ListwiseOracle, Outcome, build_leaderboard


def test_judge_sees_responses_to_one_prompt_and_ranking_is_by_mean_quality():
    judge = ResponseJudge()
    result = build_leaderboard(create_rows(4, 40, noise=0.7), judge, seed=0)
    assert result.ranking == ["m3", "m2", "m1", "m0"]
    assert (result.stop_reason, result.parameters["contexts"]) == ("confidence", 40)
    assert [(row.context, {row.left, row.right}) for row in result.log] == judge.questions


@pytest.mark.parametrize("strategy", ["auto", "all-pairs", "random"])
@pytest.mark.parametrize("workers", [1, 3])
def test_each_question_is_asked_once_and_missing_responses_never(strategy, workers):
    rows, judge = create_rows(4, 5), ResponseJudge()
    del rows[7], rows[0]
    result = build_leaderboard(rows, judge, strategy=strategy, budget=99, workers=workers, seed=0)
    assert len(set(judge.questions)) == len(judge.questions) == 3 * 6 + 2 * 3
    assert result.stop_reason == "exhausted"


def test_ordered_judge_gets_each_order_once_and_every_prompt_before_a_reversal():
    oracle = FunctionOracle(ResponseJudge(), ordered=True)
    result = build_leaderboard(create_rows(2, 5), oracle, budget=99, seed=0)
    questions = [(row.context, row.left) for row in result.log]
    assert len(set(questions)) == len(questions) == 10
    assert len({context for context, _ in questions[:5]}) == 5


def test_fresh_judge_is_asked_again():
    oracle = FunctionOracle(ResponseJudge(), fresh=True)
    assert build_leaderboard(create_rows(2, 3), oracle, budget=20).comparisons == 20


def test_all_pairs_asks_every_pair_on_every_prompt():
    result = build_leaderboard(create_rows(3, 4), ResponseJudge(), strategy="all-pairs")
    assert result.comparisons == 3 * 4


def test_contexts_and_responses_are_used_evenly():
    judge = ResponseJudge()
    build_leaderboard(create_rows(6, 100, noise=2), judge, budget=150, seed=0)
    context_uses = Counter(context for context, _ in judge.questions)
    assert (len(context_uses), max(context_uses.values())) == (100, 2)
    response_uses = Counter((context, item) for context, items in judge.questions for item in items)
    assert max(response_uses.values()) == 1


def test_listwise_judge_orders_the_responses_that_a_prompt_has():
    rows, judge = create_rows(4, 5, noise=0.1), ResponseJudge()
    del rows[0]
    result = build_leaderboard(rows, ListwiseOracle(judge.order), budget=99, seed=0)
    assert sorted(len(items) for _, items in judge.questions) == [3, 4, 4, 4, 4]
    assert result.ranking == ["m3", "m2", "m1", "m0"]


@pytest.mark.parametrize("workers", [1, 2])
def test_batched_judge_receives_arrays_of_responses_and_contexts(workers):
    def compare(left, right, context):
        assert [response.split()[2] for response in left] == context.tolist()
        return [get_quality(a) > get_quality(b) for a, b in zip(left, right, strict=True)]

    oracle = FunctionOracle(compare, batched=True)
    result = build_leaderboard(create_rows(4, 5), oracle, budget=99, workers=workers)
    assert (result.ranking, result.comparisons) == (["m3", "m2", "m1", "m0"], 30)


def test_async_judge_runs_on_the_callers_loop():
    async def compare(a, b, context):
        await asyncio.sleep(0)
        return get_quality(a) > get_quality(b)

    run = duelrank.build_leaderboard_async(create_rows(), compare, k=1, budget=20, workers=4)
    assert asyncio.run(run).top == ["m3"]


@pytest.mark.parametrize("outcome", [Outcome.SKIP, Outcome.FAILED])
def test_prompt_that_gets_no_vote_does_not_block_its_pairs(outcome):
    def compare(a, b, context):
        return outcome if context == "p1" else get_quality(a) > get_quality(b)

    result = build_leaderboard(create_rows(3, 6), compare, budget=99, seed=0)
    assert (result.comparisons, result.stop_reason) == (3 * 5, "exhausted")


def test_money_cap_holds():
    oracle = FunctionOracle(ResponseJudge(), max_call_cost=0.01)
    result = build_leaderboard(create_rows(noise=3), oracle, max_cost=0.07, workers=3)
    assert (result.comparisons, result.cost, result.stop_reason) == (7, 0.07, "max_cost")


def test_items_that_share_no_prompt_are_named_before_any_call():
    rows = [*create_rows(), {"model": "solo", "prompt": "other", "response": "1 solo other"}]
    judge = ResponseJudge()
    with pytest.raises(InputError, match="'solo' cannot be ranked against 'm0', 'm1'"):
        build_leaderboard(rows, judge)
    assert not judge.questions


def test_items_with_no_common_prompt_are_ranked_through_a_third():
    rows = [
        row
        for row in create_rows(3, 20)
        if row["model"] != ("m0" if int(row["prompt"][1:]) < 10 else "m2")
    ]
    assert build_leaderboard(rows, ResponseJudge(), budget=99).ranking == ["m2", "m1", "m0"]


def test_many_votes_on_few_prompts_give_wider_intervals():
    def compute_mean_se(context_count):
        rng = np.random.default_rng(0)
        oracle = FunctionOracle(
            lambda a, b: get_quality(a) - get_quality(b) > rng.logistic(), fresh=True
        )
        rows = create_rows(4, context_count, noise=2)
        result = build_leaderboard(rows, oracle, strategy="random", budget=400, seed=0)
        return np.mean([row["score_se"] for row in result.rows()])

    assert compute_mean_se(5) > 2 * compute_mean_se(400)


def test_rounds_spread_their_questions_over_all_items():
    result = build_leaderboard(create_rows(6, 30), ResponseJudge(), budget=60, max_rounds=1, seed=0)
    assert [row["comparisons"] for row in result.rows()] == pytest.approx([20] * 6, abs=2)


@pytest.mark.parametrize("max_items", [2, 4])
def test_item_that_always_fails_is_left_out(max_items):
    def order(responses):
        if any(" m1 " in response for response in responses):
            return Outcome.FAILED
        return np.argsort([-get_quality(response) for response in responses]).tolist()

    def compare(a, b):
        return reply if (reply := order([a, b])) is Outcome.FAILED else reply[0] == 0

    oracle = compare if max_items == 2 else ListwiseOracle(order, max_items)
    result = build_leaderboard(create_rows(4, 40), oracle, seed=0)
    assert (result.ranking[:3], result.stop_reason) == (["m3", "m2", "m0"], "confidence")
    assert any("every question about them failed: 'm1'" in warning for warning in result.warnings)


def test_judge_that_names_only_the_best_is_asked_about_the_rest():
    judge = ResponseJudge()
    oracle = ListwiseOracle(lambda responses, context: judge.order(responses, context)[:1])
    result = build_leaderboard(create_rows(4, 6), oracle, budget=999, seed=0)
    assert len(set(judge.questions)) == len(judge.questions)
    assert (result.ranking, result.stop_reason) == (["m3", "m2", "m1", "m0"], "exhausted")


@pytest.mark.parametrize("max_items", [2, 3])
def test_language_model_sees_the_prompt_and_skips_an_oversized_response(server, llm, max_items):
    rows = [
        {"model": f"m{item}", "prompt": f"Topic {context}", "response": f"{item + 1}{context}"}
        for item in range(3)
        for context in range(2)
    ]
    rows[0]["response"] = "1" * 9000
    if max_items > 2:
        server.judge = order_descending
    oracle = llm(max_items=max_items, context_length=2000)
    result = build_leaderboard(rows, oracle, budget=99, max_cost=1, seed=0)
    assert result.ranking == ["m2", "m1", "m0"]
    assert result.warnings[0].startswith("Left out 1 response: m0 on 'Topic 0'.")
    assert result.cost == pytest.approx(server.bill)
    for request, responses in zip(server.requests, server.pairs, strict=True):
        assert f"Topic {responses[0][1:]}" in str(request)


def test_error_names_the_items_and_the_prompt():
    with pytest.raises(duelrank.OracleError, match=r"'m.' against 'm.' for 'p.': ZeroDivision"):
        build_leaderboard(create_rows(), lambda a, b: 1 / 0)


@pytest.mark.slow
def test_close_systems_get_about_one_question_for_each_response():
    rows = create_rows(item_count=6, context_count=110, noise=30)
    result = duelrank.build_leaderboard(rows, ResponseJudge(), seed=0)
    assert len(rows) <= result.comparisons <= 1.1 * len(rows)
    assert result.stop_reason == "stalled"
    assert "give a confidence or a budget" in result.warnings[-1]
    longer = duelrank.build_leaderboard(rows, ResponseJudge(), seed=0, confidence=0.95)
    assert longer.comparisons > result.comparisons


def test_judge_that_always_picks_the_first_response_is_named_as_such():
    result = duelrank.build_leaderboard(create_rows(), lambda a, b: True, budget=20, seed=0)
    assert any("The judge picked the same position" in warning for warning in result.warnings)
