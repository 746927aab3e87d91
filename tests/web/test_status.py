"""A study's status and limits, and what persists of them after a restart."""

import pytest
from studies import JudgeClient, vote_until_finished

import duelrank


@pytest.mark.parametrize(
    ("options", "stop_reason", "reason"),
    [
        ({"budget": 5}, "budget", "The budget of 5 votes is spent."),
        ({"quota": 3}, "exhausted", "Every judge has reached the quota"),
        ({}, "exhausted", "Every judge has answered every pair."),
        ({"confidence": 0.7}, "confidence", "The target confidence of 0.7 is reached."),
        ({"strategy": "insertion"}, "complete", "The strategy has nothing more to ask."),
    ],
)
def test_status_names_why_study_finished(serve, options, stop_reason, reason):
    study = serve(6, **options)
    assert not study.get_standings()["finished"]
    judge = study.add_judge()
    assert not study.get_standings()["finished"]
    vote_until_finished([judge])
    standings = study.get_standings()
    assert standings["finished"]
    assert standings["reason"].startswith(reason)
    assert standings["confidence"] >= options.get("confidence", 0)
    assert study.stop().stop_reason == stop_reason


def test_open_round_is_not_finished(serve):
    study = serve(8, strategy="insertion")
    study.add_judge().vote()
    while study.add_judge().view["pairs"]:
        pass
    assert not study.get_standings()["finished"]
    assert study.stop().stop_reason == "quit"


@pytest.mark.slow
def test_same_command_keeps_limits_from_page(serve):
    study = serve(budget=2, quota=2)
    judge = study.add_judge()
    study.post_action("limits", budget=6, quota=5)
    judge.vote(count=4)
    judge.undo()
    for options, budget, quota in (
        ({"budget": 2, "quota": 2}, 6, 5),
        ({}, 6, 5),
        ({"budget": 3, "quota": 2}, 3, 5),
        ({"budget": 3, "quota": 0}, 3, None),
    ):
        study.stop()
        study = serve("items.txt", **options)
        standings = study.get_standings()
        assert standings["limits"] == {"budget": budget, "quota": quota, "confidence": None}
        assert (standings["comparisons"], standings["finished"]) == (3, budget == 3)


def test_lowered_budget_is_not_exceeded_by_leases(serve):
    study = serve()
    judges = [study.add_judge() for _ in range(3)]
    study.post_action("limits", budget=1)
    receipts = [judge.submit_vote(judge.build_vote()) for judge in judges]
    assert receipts == ["counted", "closed", "closed"]


def test_invalid_limits_are_rejected(serve):
    study = serve(budget=5)
    for limits in ({"budget": -1}, {"budget": 10**30}, {"quota": 0}, {"confidence": 2}):
        assert "must be" in study.post_action("limits", 400, **limits)["error"]
    assert study.get_standings()["limits"]["budget"] == 5


def test_additions_warn_if_limits_leave_too_few_votes(serve):
    study = serve(budget=3, quota=2)
    assert study.post_action("judges", count=1)["warning"] is None
    assert "quotas need 4" in study.post_action("judges", count=1)["warning"]
    assert study.post_action("items", items="a")["warning"] is None
    assert "too few for 4 new items" in study.post_action("items", items="b\nc\nd\ne")["warning"]


@pytest.mark.slow
def test_only_current_leases_survive_restart_or_rollback(serve):
    study = serve(budget=2)
    holder, excluded = study.add_judge(), study.add_judge("excluded")
    pair = holder.current_pair
    for is_excluded in (True, False):  # which returns that judge's lease
        study.post_action("exclude", judge="excluded", excluded=is_excluded)
    for _ in range(2):
        study.stop()
        study = serve("items.txt")
    study.simulate_crash()
    newcomer = study.add_judge()
    assert (len(newcomer.view["pairs"]), JudgeClient(study, excluded.link).view["pairs"]) == (1, [])
    assert JudgeClient(study, holder.link).current_pair == pair
    newcomer.vote()
    study.stop()
    audit = duelrank.audit("duelrank.db")
    assert (audit.problems, audit.unknown) == ([], 0)
