"""Maximum-likelihood results from the literature, on the tables that were published with them."""

import json

import numpy as np
import pytest

import duelrank

# Stigler 1994: how often each row's journal was cited by each column's.
CITATIONS = """cited,Biometrika,Comm Statist,JASA,JRSS-B
Biometrika,714,730,498,221
Comm Statist,33,425,68,17
JASA,320,813,1072,142
JRSS-B,284,276,325,188
"""
# Agresti 2002: each team's wins and losses at home against the teams in this order.
HOME_RECORDS = {
    "Milwaukee": "0-0 4-3 4-2 4-3 6-1 4-2 6-0",
    "Detroit": "3-3 0-0 4-2 4-3 6-0 6-1 4-3",
    "Toronto": "2-5 4-3 0-0 2-4 4-3 4-2 6-0",
    "New York": "3-3 5-1 2-5 0-0 4-3 4-2 6-1",
    "Boston": "5-1 2-5 3-3 4-2 0-0 5-2 6-0",
    "Cleveland": "2-5 3-3 3-4 4-3 4-2 0-0 2-4",
    "Baltimore": "2-5 1-5 1-6 2-4 1-6 3-4 0-0",
}
TEAMS = ("Boston", "Cleveland", "Detroit", "Milwaukee", "New York", "Toronto")
# Davidson 1970: two brands, the wins of each, and the ties.
PUDDINGS = """
1,2,19,22,16  1,3,16,19,12  2,3,19,19,10  1,4,18,23,13  2,4,23,19,9
3,4,19,20,15  1,5,13,19,18  2,5,16,20,12  3,5,16,15,17  4,5,17,14,16
1,6,18,21,12  2,6,22,20,12  3,6,13,18,10  4,6,14,19,18  5,6,11,21,12
"""


def get_values(result, name, items):
    rows = {row["item"]: row for row in result.rows()}
    return [rows[item][name] for item in items]


def test_rank_matches_stigler_citation_scores(cli, write_file):
    file = write_file("citations.csv", CITATIONS)
    assert "--rows winners" in cli("rank", file, code=2).stderr
    command_line = "rank --rows winners -m prior=false -m reference=Biometrika --format json"
    scores = {
        row["item"]: row["score"] for row in json.loads(cli(command_line, file).stdout)["items"]
    }
    published = {"Biometrika": 0, "Comm Statist": -2.9491, "JASA": -0.4796, "JRSS-B": 0.2690}
    assert scores == pytest.approx(published, abs=1e-4)


def test_rank_matches_agresti_baseball_scores(write_file):
    rows = [
        f"{home},{away},{record.replace('-', ',')}\n"
        for home, records in HOME_RECORDS.items()
        for away, record in zip(HOME_RECORDS, records.split(), strict=True)
        if away != home
    ]
    file = write_file("baseball.csv", "home.team,away.team,home.wins,away.wins\n" + "".join(rows))
    options = {"prior": False, "reference": "Baltimore"}
    plain, at_home = duelrank.rank(file, advantage=False, **options), duelrank.rank(file, **options)
    published = [
        (plain, "score", (1.1077, 0.6839, 1.4364, 1.5814, 1.2476, 1.2945)),
        (plain, "score_se", (0.3339, 0.3319, 0.3396, 0.3433, 0.3359, 0.3367)),
        (at_home, "score", (1.1438, 0.7047, 1.4754, 1.6196, 1.2813, 1.3271)),
    ]
    for result, name, expected in published:
        assert get_values(result, name, TEAMS) == pytest.approx(expected, abs=1e-4)
    advantage = [at_home.parameters[name] for name in ("first_advantage", "first_advantage_se")]
    assert advantage == pytest.approx([0.3023, 0.1309], abs=1e-4)


def test_rank_matches_davidson_pudding_scores(write_file):
    file = write_file("puddings.csv", "\n".join(["i,j,w_ij,w_ji,t_ij", *PUDDINGS.split()]))
    result = duelrank.rank(file, ties="davidson", prior=False)
    worths = np.exp(get_values(result, "score", "123456"))
    published = [0.1388, 0.1730, 0.1617, 0.1654, 0.1587, 0.2024]
    assert worths / worths.sum() == pytest.approx(published, abs=1e-3)
    assert result.parameters["nu"] == pytest.approx(0.7468, abs=1e-3)
