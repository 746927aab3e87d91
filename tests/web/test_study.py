"""Retractions in a study, and its continuation after a restart."""

import json
from pathlib import Path

import pytest
from studies import JudgeClient, vote_until_finished

import duelrank
from duelrank.core.errors import InputError
from duelrank.storage.store import Store


def read_stored_log(store="duelrank.db"):
    with Store(store) as open_store:
        return open_store.read_log(open_store.get_session(None))


def test_retractions_apply_to_result_audit_and_exports(serve, store, sql, cli):
    study = serve(8, store=store)
    judges = [study.add_judge() for _ in range(4)]
    for judge in judges:
        judge.vote(count=8)
    judges[0].undo()
    for name, excluded in (("judge 2", True), ("judge 3", True), ("judge 3", False)):
        study.post_action("exclude", judge=name, excluded=excluded)
    for item, withdrawn in (("5", True), ("6", True), ("6", False)):
        study.post_action("withdraw", item=item, withdrawn=withdrawn)
    assert judges[1].submit_vote(judges[1].build_vote()) == "closed"
    live_scores, result = study.get_scores(), study.stop()

    votes = [row for row in read_stored_log(store) if row.outcome <= duelrank.Outcome.TIE]
    expected_undone = [
        index == 7 or row.judge == "judge 2" or "5" in (row.left, row.right)
        for index, row in enumerate(votes)
    ]
    assert [row.undone for row in votes] == expected_undone
    assert [
        undone for (undone,) in sql("SELECT undone FROM comparisons ORDER BY seq")
    ] == expected_undone
    assert {row["item"]: row["score"] for row in result.rows() if row["rank"]} == live_scores
    assert (len(live_scores), result.warnings) == (7, [])
    audit = duelrank.audit(store)
    assert (audit.problems, audit.unknown, audit.undone) == ([], 0, sum(expected_undone))
    assert "The stored result and approximation set follow from the log." in audit.checks
    cli("export --output votes.csv")
    for source in ("votes.csv", "--session run-1"):
        ranked = json.loads(cli(f"rank {source} --method judges --format json").stdout)
        assert ranked["comparisons"] == expected_undone.count(False)
        assert {row["item"] for row in ranked["items"]} == set(live_scores)
    assert {item for pair in duelrank.suggest(store, 20) for item in pair} == set(live_scores)
    assert json.loads(cli("rank --session run-1 --format json").stdout)["method"] == "judges"
    assert "withdrawn" in cli("audit --item 5", code=2).stderr
    assert [row["item"] for row in audit.spend_by("item") if row["withdrawn"]] == ["5"]
    assert "browser" in cli("sessions").stdout


def test_stored_result_verifies_after_later_readmission(serve):
    study = serve()
    for judge in (study.add_judge(), study.add_judge()):
        judge.vote(count=6)
    study.post_action("exclude", judge="judge 1", excluded=True)
    study.stop()
    serve("items.txt").post_action("exclude", judge="judge 1", excluded=False)
    assert duelrank.audit("duelrank.db").problems == []


def test_added_items_and_judges_persist_after_restart(serve, write_file):
    for name in "123":
        write_file(f"items/{name}.txt", name)
    study = serve("items", quota=9, question="Which is larger?", budget=50)
    judge = study.add_judge()
    judge.vote(count=3)
    write_file("items/4.txt", "4")
    assert study.post_action("reread")["added"] == 1
    assert study.post_action("items", items="5\n\n5\n")["added"] == 1
    assert study.post_action("judges", names="judge 1\nmarker", count=1)["added"] == 3
    study.post_action("withdraw", item="1.txt", withdrawn=True)
    study.stop()
    Path("items/1.txt").unlink()

    study = serve("items")
    judge = JudgeClient(study, judge.link)
    assert [judge.view[key] for key in ("votes", "quota", "question")] == [3, 9, "Which is larger?"]
    (pairs,) = vote_until_finished([judge])
    assert (len(pairs), {item for pair in pairs for item in pair}) == (5, set("2345"))
    standings = study.get_standings()
    names = [row["judge"] for row in standings["judges"]]
    assert (names, standings["limits"]["budget"]) == (
        ["judge 1", "judge 1 (2)", "marker", "judge 4"],
        50,
    )
    study.post_action("withdraw", item="1.txt", withdrawn=False)
    assert study.get_standings()["changed"] == [["1.txt", "removed"]]


def test_resume_rejects_changed_question_or_other_items(serve, write_file):
    write_file("items/a.txt", "one")
    write_file("items/b.txt", "two")
    serve("items").stop()
    with pytest.raises(InputError, match="--new"):
        serve("items", question="Which is longer?")
    write_file("items/a.txt", "three")
    write_file("items/b.txt", "four")
    with pytest.raises(InputError, match=r"b\.txt.*--new"):
        serve("items")
    assert serve("items", new=True).get_standings()["session"] == "run-2"


def test_resumed_study_fits_votes_before_first_request(serve):
    study = serve(12, confidence=0.99)
    study.add_judge().vote(count=30)
    study.stop()
    assert serve("items.txt").write_queue.study.controller.progress is not None
