import json

import attrs
import numpy as np
import pytest
from scipy.stats import kendalltau
from synthetic_logs import (
    simulate_study,
)

import duelrank

MIXED_SLOPES = [0, 0, 0, -1] + [1] * 8


def compute_kendall_distance(scores, log, method):
    order = duelrank.rank(log, method=method).order
    return (1 + kendalltau(scores[order], np.arange(len(order))).statistic) / 2


def get_flags(log):
    rows = duelrank.rank(log, method="judges").parameters["judges"]
    return {row["judge"]: row["flag"] for row in rows if row["flag"]}


def compute_error_ratio(studies):
    weighted, unweighted = (
        [compute_kendall_distance(*study, mode) for study in studies]
        for mode in ("judges", "bradley-terry")
    )
    return sum(weighted) / sum(unweighted)


def test_careless_judges_are_flagged_and_downweighted():
    studies = [simulate_study(seed, MIXED_SLOPES) for seed in range(5)]
    assert compute_error_ratio(studies) < 0.65
    expected = {**{f"judge {index}": "random" for index in range(3)}, "judge 3": "contrary"}
    assert sum(get_flags(log) == expected for _, log in studies) >= 4


def test_careful_judges_are_not_flagged_or_downweighted():
    studies = [simulate_study(seed, [1] * 12) for seed in range(5)]
    assert compute_error_ratio(studies) < 1.02
    assert not any(get_flags(log) for _, log in studies)


def test_judge_who_always_picks_left_is_flagged():
    _, log = simulate_study(0, [1] * 8)
    log.answers.outcome[::8] = duelrank.Outcome.LEFT
    assert get_flags(log) == {"judge 0": "random"}


def test_judge_with_few_votes_is_not_flagged():
    assert get_flags(simulate_study(0, [1] * 400, votes_per_judge=3)[1]) == {}


def test_single_judge_matches_bradley_terry():
    _, log = simulate_study(0, [1], votes_per_judge=500)
    weighted, unweighted = (duelrank.rank(log, method=name) for name in ("judges", "bradley-terry"))
    assert weighted.rows() == unweighted.rows()
    assert weighted.parameters["judges"][0]["reliability"] is None


def test_undone_votes_do_not_affect_reliability():
    _, log = simulate_study(0, MIXED_SLOPES)
    rows = duelrank.rank(attrs.evolve(log, undone=frozenset(range(3, 1200, 12))), method="judges")
    assert "judge 3" not in [row["judge"] for row in rows.parameters["judges"]]


def test_rank_command_lists_flagged_judges(cli, write_file):
    rows = [
        f"{row.left},{row.right},{row.outcome},{row.judge}"
        for row in simulate_study(0, MIXED_SLOPES)[1]
    ]
    write_file("votes.csv", "\n".join(["left,right,outcome,judge", *rows]))
    result = cli("rank votes.csv --method judges --format json")
    assert "count in reverse. They are from 1 judge: 'judge 3'." in result.stderr
    worst = json.loads(result.stdout)["parameters"]["judges"][0]
    assert (worst["judge"], worst["votes"]) == ("judge 3", 100)
    assert worst["reliability"] == pytest.approx(-1, abs=0.3)
    assert worst["infit"] > 2


def test_log_without_judges_is_rejected(cli, write_file):
    write_file("votes.csv", "winner,loser\na,b\nb,c")
    assert "--judge" in cli("rank votes.csv --method judges", code=2).stderr


def test_reversed_judge_is_flagged_in_real_log(data):
    log = duelrank.rank(data / "perception" / "tone-mapping.csv", method="judges").log
    assert "contrary" not in get_flags(log).values()
    judge = log.answers.details["judge"]
    log.answers.outcome[judge == judge[0]] ^= 1
    assert get_flags(log)[judge[0]] == "contrary"
