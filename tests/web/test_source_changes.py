"""Items whose file or row is edited or removed during a study."""

from pathlib import Path

import pytest
from studies import JudgeClient, vote_until_finished

import duelrank


def test_changed_item_is_paused_until_original_returns(serve, write_file):
    for name in "123":
        write_file(f"items/{name}.txt", name)
    serve("items").stop()
    Path("items/3.txt").rename("3.txt")
    study = serve("items")
    judge = study.add_judge()
    assert sorted(judge.current_pair) == ["1", "2"]
    judge.vote()
    assert (judge.view["pairs"], judge.view["finished"]) == ([], False)
    Path("3.txt").rename("items/3.txt")
    study.post_action("reread")
    assert len(vote_until_finished([judge])[0]) == 2


def test_edited_row_and_removed_line_are_listed(serve, write_file):
    write_file("items.csv", "name,text\na,1\nb,2\nc,3\n")
    study = serve("items.csv")
    study.post_action("items", items="typed")
    write_file("items.csv", "name,text\na,1\nb,22\nd,4\n")
    study.post_action("items", items="d")
    assert study.get_standings()["changed"] == [["b", "edited"], ["c", "removed"]]
    assert {item for _ in range(3) for item in study.add_judge().current_pair} == {
        "1",
        "4",
        "typed",
    }
    assert "has no item" in study.post_action("replace", 400, item="c")["error"]


@pytest.mark.parametrize("is_restarted", [False, True])
def test_replaced_item_has_new_url_and_takes_no_vote_on_old_content(
    serve, write_file, is_restarted
):
    for name in "ab":
        write_file(f"items/{name}.svg", f"<svg id='{name}'/>")
    study = serve("items", budget=2)
    voter, reader = study.add_judge(), study.add_judge()
    voter.vote("left")
    stale_vote, old_pair = reader.build_vote("left"), reader.view["pairs"][0]
    write_file("items/a.svg", "<svg id='new'/>")
    study.post_action("replace", item="a.svg")
    if is_restarted:
        study.stop()
        study = serve("items", budget=2)
    voter, reader = JudgeClient(study, voter.link), JudgeClient(study, reader.link)
    assert reader.submit_vote(stale_vote) == "closed"
    statuses = [study.request(old_pair[side]["url"]).status for side in ("left", "right")]
    assert sorted(statuses) == [200, 404]
    for judge in (voter, reader):
        judge.vote("right")
    assert len(study.stop().log.votes()) == 2
    assert duelrank.audit("duelrank.db").problems == []


def test_unreadable_source_is_reported_and_votes_continue(serve):
    study = serve(3)
    Path("items.txt").unlink()
    study.post_action("items", items="3")
    assert "items.txt" in study.get_standings()["source_error"]
    study.add_judge().vote(count=6)
