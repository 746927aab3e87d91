"""The assignment of questions to judges, tested through HTTP requests."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from studies import vote_until_finished

import duelrank


@pytest.mark.parametrize("strategy", ["auto", "random", "all-pairs", "swiss"])
def test_each_judge_gets_every_pair_once_with_balanced_sides(serve, strategy):
    study = serve(5, strategy=strategy)
    pairs = vote_until_finished([study.add_judge() for _ in range(4)])
    assert [(len(judged), len(set(map(frozenset, judged)))) for judged in pairs] == [(10, 10)] * 4
    left_counts = Counter(left for judged in pairs for left, _ in judged)
    assert all(6 <= left_counts[str(item)] <= 10 for item in range(5))
    assert study.stop().ranking == list("43210")


def test_round_based_strategy_is_shared_and_completes(serve):
    study = serve(8, strategy="insertion")
    pairs = vote_until_finished([study.add_judge() for _ in range(3)])
    assert sum(map(len, pairs)) < 28
    assert study.stop().stop_reason == "complete"
    assert duelrank.audit("duelrank.db").problems == []


def test_study_stops_at_target_confidence(serve):
    study = serve(12, confidence=0.8)
    assert 10 < len(vote_until_finished([study.add_judge()])[0]) < 66
    assert study.stop().stop_reason == "confidence"
    assert serve("items.txt").stop().stop_reason == "confidence"


def test_concurrent_and_duplicate_votes_respect_budget(serve, sql):
    study = serve(budget=30)
    judges = [study.add_judge() for _ in range(12)]

    def submit_votes_twice(judge):
        while judge.view["pairs"]:
            vote_body = judge.build_vote()
            assert [judge.submit_vote(vote_body), judge.submit_vote(vote_body)] == [
                "counted",
                "repeated",
            ]

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(submit_votes_twice, judges))
    assert sql("SELECT COUNT(*) FROM comparisons") == [(30,)]
    assert study.stop().stop_reason == "budget"


def test_expired_lease_releases_question_to_other_judge(serve):
    study = serve(2, budget=1, lease=0.3)
    idle, other = study.add_judge(), study.add_judge()
    assert (other.view["pairs"], other.view["finished"]) == ([], False)
    time.sleep(0.35)
    other.refresh_view()
    other.vote()
    assert idle.submit_vote(idle.build_vote()) == "closed"
    assert study.get_standings()["comparisons"] == 1


def test_vote_after_lease_expiry_is_counted(serve, sql):
    study = serve(lease=0.1)
    slow = study.add_judge("slow")
    pair = slow.current_pair
    time.sleep(0.15)
    study.add_judge()
    assert sql("SELECT outcome FROM answers") == [("withdrawn",)]
    slow.vote("left")
    assert sql("SELECT left_item, right_item, judge FROM comparisons") == [(*pair, "slow")]


def test_prefetched_question_is_released_to_waiting_judge(serve, write_file):
    for name in "abcd":
        write_file(f"items/{name}.svg", f"<svg id='{name}'/>")
    study = serve("items", budget=2)
    first = study.add_judge()
    assert len(first.view["pairs"]) == 2
    assert len(study.add_judge().view["pairs"]) == len(first.refresh_view()["pairs"]) == 1


def test_undo_retracts_only_own_votes_in_reverse_order(serve, sql):
    study = serve()
    first, other, pairs = study.add_judge(), study.add_judge(), []
    for _ in range(2):
        pairs.append(first.current_pair)
        last_vote = first.build_vote()
        first.vote()
        other.vote()
    undo = {"undo": first.view["undo"]}
    study.request_json(f"{first.link}/undo", {"undo": other.view["undo"]})
    for _ in range(2):
        first.view = study.request_json(f"{first.link}/undo", undo)
    assert (first.view["votes"], first.current_pair) == (1, pairs[1])
    assert first.submit_vote(last_vote) == "superseded"
    first.undo()
    assert (first.view["votes"], first.view["undo"], first.current_pair) == (0, None, pairs[0])
    assert sql("SELECT judge FROM comparisons WHERE undone = 1") == [("judge 1",)] * 2


def test_quota_is_limited_to_pair_count(serve):
    assert serve(4, quota=40).add_judge().view["quota"] == 6


def test_skipped_pair_stays_available_to_other_judges(serve):
    study = serve(2)
    first = study.add_judge()
    first.vote("skip")
    assert (first.view["finished"], first.view["votes"]) == (True, 0)
    assert sorted(study.add_judge().current_pair) == ["0", "1"]


def test_withdrawn_item_is_not_assigned(serve):
    study = serve(4)
    judge = study.add_judge()
    withdrawn_item = judge.current_pair[0]
    study.post_action("withdraw", item=withdrawn_item, withdrawn=True)
    assert judge.submit_vote(judge.build_vote()) == "closed"
    (pairs,) = vote_until_finished([judge])
    assert (len(pairs), any(withdrawn_item in pair for pair in pairs)) == (3, False)
    study.post_action("withdraw", item=pairs[0][0], withdrawn=True)
    assert (
        "two items" in study.post_action("withdraw", 400, item=pairs[0][1], withdrawn=True)["error"]
    )
