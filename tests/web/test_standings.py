"""The ranking and judge statistics that the organiser sees."""

import pytest
from studies import vote_until_finished

import duelrank


def test_standings_flag_contrary_judge(serve):
    study = serve(12, strategy="random")
    for judge in [study.add_judge() for _ in range(4)]:
        judge.vote(count=15)
    judge = study.add_judge("=backwards")
    for _ in range(15):
        judge.vote("right" if judge.build_vote()["choice"] == "left" else "left")
    standings = study.get_standings()
    assert [row["flag"] for row in standings["judges"]] == [None] * 4 + ["contrary"]
    assert {(row["votes"], row["seconds"]) for row in standings["judges"]} == {(15, 1.5)}
    study.post_action("exclude", judge="=backwards", excluded=True)
    reliability = study.get_standings()["reliability"]
    assert reliability["split_half"] > standings["reliability"]["split_half"] + 0.1
    assert b"\n'=backwards,15," in study.request(f"{study.organiser_path}/judges.csv").content


@pytest.mark.parametrize("strategy", ["auto", "halving"])
def test_top_k_result_ranks_every_item_like_standings(serve, strategy):
    study = serve(12, k=2, budget=40, strategy=strategy)
    vote_until_finished([study.add_judge() for _ in range(2)])
    live_scores, result = study.get_scores(), study.stop()
    assert len(result.ranking) == 12
    assert {row["item"]: row["score"] for row in result.rows(everything=True)} == live_scores
    assert duelrank.audit("duelrank.db").problems == []


@pytest.mark.parametrize("strategy", ["auto", "random"])
def test_scale_separation_is_shown_only_without_adaptive_pairs(serve, strategy):
    study = serve(12, strategy=strategy)
    study.add_judge().vote(count=30)
    reliability = study.get_standings()["reliability"]
    assert reliability["split_half"] is not None
    assert (reliability["separation"] is None) == (strategy == "auto")
