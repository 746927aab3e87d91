import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit
from synthetic_logs import (
    create_random_log,
    get_column,
    rank_bradley_terry,
)

import duelrank
from duelrank.core.answers import Answers
from duelrank.core.items import Items


def get_rows_by_item(result):
    return {row["item"]: row for row in result.rows()}


def create_wins(**scores):
    """create_wins(AB=(3, 1)) is A beating B three times and losing once."""
    return [
        pair
        for (first_item, second_item), (win_count, loss_count) in scores.items()
        for pair in [(first_item, second_item)] * win_count
        + [(second_item, first_item)] * loss_count
    ]


def test_scores_and_errors_match_generic_optimizer():
    rng = np.random.default_rng(1)
    wins = np.array([rng.choice(6, 2, replace=False) for _ in range(80)])
    wins[:50].sort(axis=1)
    result = rank_bradley_terry(wins.tolist())
    scale = result.parameters["spread"] ** 2

    def compute_loss(scores):
        return (
            scores @ scores / scale / 2 - log_expit(scores[wins[:, 0]] - scores[wins[:, 1]]).sum()
        )

    mode, h, eye = minimize(compute_loss, np.zeros(6), tol=1e-10).x, 1e-3, np.eye(6)
    hessian = [
        [
            sum(s * t * compute_loss(mode + h * (s * u + t * v)) for s in (1, -1) for t in (1, -1))
            for u in eye / 2
        ]
        for v in eye / 2
    ]
    centre = eye - 1 / 6
    se = np.sqrt(np.diag(centre @ np.linalg.inv(np.array(hessian) / h**2) @ centre))
    rows = [get_rows_by_item(result)[item] for item in range(6)]
    assert [row["score"] for row in rows] == pytest.approx(mode, abs=1e-4)
    assert [row["score_se"] for row in rows] == pytest.approx(se, abs=1e-3)


def test_chain_has_finite_symmetric_scores():
    result = rank_bradley_terry([("a", "b"), ("b", "c"), ("c", "d")], k=2)
    scores = np.array([row["score"] for row in result.rows()])
    assert result.ranking == ["a", "b", "c", "d"]
    assert scores == pytest.approx(-scores[::-1], abs=1e-6)
    assert all(row["rank_high"] - row["rank_low"] >= 2 for row in result.rows())
    assert sum(row["p_top"] for row in result.rows()) == pytest.approx(2)


def test_close_items_have_overlapping_intervals():
    rows = rank_bradley_terry(create_wins(AB=(11, 9), AC=(19, 1), BC=(18, 2))).rows()
    assert [(row["rank_low"], row["rank_high"]) for row in rows] == [(1, 2), (1, 2), (3, 3)]


def test_disconnected_components_are_reported_and_unordered():
    result = rank_bradley_terry(create_wins(AB=(90, 10), CD=(90, 10)))
    assert "'A', 'B'; 'C', 'D'" in result.warnings[0]
    rows = get_rows_by_item(result)
    assert rows["B"]["rank_low"] < rows["C"]["rank_high"]
    assert rows["D"]["rank_low"] < rows["A"]["rank_high"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_ties_count_as_half_wins(frame):
    rows = [("A", "B", "left")] * 2 + [("A", "B", "right")] + [("A", "B", "tie")] * 20
    table = dict(
        zip(("left", "right", "winner"), zip(*rows, ("C", "A", "tie"), strict=True), strict=True)
    )
    ranked = get_rows_by_item(
        rank_bradley_terry(frame({name: list(cells) for name, cells in table.items()}))
    )
    assert ranked["A"]["score"] - ranked["B"]["score"] == pytest.approx(np.log(12 / 11), abs=0.01)
    assert ranked["C"]["comparisons"] == 1


@pytest.mark.parametrize(
    ("comparisons", "message"), [([], "no comparisons"), ([("a", "b"), "ab"], "must be a .* pair")]
)
def test_invalid_comparisons_raise_input_error(comparisons, message):
    with pytest.raises(duelrank.InputError, match=message):
        rank_bradley_terry(comparisons)


def test_new_item_with_one_win_leaves_other_scores_unchanged():
    winners, losers = create_random_log(40, 50_000).answers.get_winners_and_losers()
    wins = list(zip(winners.tolist(), losers.tolist(), strict=True))
    before, after = (
        get_rows_by_item(rank_bradley_terry(wins)),
        get_rows_by_item(rank_bradley_terry([*wins, ("new", 7)])),
    )
    new = after.pop("new")
    gaps = [after[item]["score"] - before[item]["score"] for item in before]
    assert np.ptp(gaps) < 0.005
    assert new["rank_low"] <= new["rank"] <= new["rank_high"]
    assert new["rank_high"] - new["rank_low"] > 20


def test_single_vote_gives_full_intervals_and_ties_give_equal_scores():
    assert [
        (row["rank_low"], row["rank_high"]) for row in rank_bradley_terry([("a", "b")]).rows()
    ] == [(1, 2)] * 2
    ties = pl.DataFrame({"left": list("abc"), "right": list("bca"), "winner": "tie"})
    for model in ("half", "davidson"):
        result = rank_bradley_terry(ties, ties=model)
        assert [row["score"] for row in result.rows()] == [0, 0, 0]
        assert "all items are level" in result.warnings[0]


@pytest.mark.parametrize("n", [12, 22, 30, 700, 3000])
def test_long_chain_of_single_wins_is_ordered(n):
    assert rank_bradley_terry([(item, item + 1) for item in range(n - 1)]).ranking == list(range(n))


@pytest.mark.parametrize(("n", "rows"), [(20, 4000), (3000, 30_000)])
def test_first_advantage_is_estimated(n, rows):
    log = create_random_log(n, rows, advantage=0.6)
    assert rank_bradley_terry(log).parameters["first_advantage"] == pytest.approx(0.6, abs=0.08)
    assert rank_bradley_terry(log, advantage=False).parameters["first_advantage"] is None


def test_advantage_is_not_estimated_when_confounded_with_scores():
    left, right = np.triu_indices(30, 1)
    flipped = np.random.default_rng(0).random(len(left)) < 0.1
    log = duelrank.Comparisons(Items(range(30)), Answers.from_pairs(left, right, flipped))
    result = rank_bradley_terry(log)
    assert result.parameters["first_advantage"] is None
    assert np.corrcoef(result.ranking, range(30))[0, 1] > 0.95
    with pytest.raises(duelrank.InputError, match="cannot separate"):
        rank_bradley_terry(log, advantage=True)


def test_log_with_winners_on_left_is_ranked_by_wins():
    winners, losers = create_random_log(10, 600).answers.get_winners_and_losers()
    result = rank_bradley_terry(pl.DataFrame({"left": winners, "right": losers, "winner": "left"}))
    assert result.ranking == [
        str(item) for item in rank_bradley_terry(zip(winners, losers, strict=True)).ranking
    ]
    assert "same side won every" in result.warnings[0]


def test_neutral_ground_has_no_advantage():
    rows = [("A", "B", 1, 0, False)] * 30 + [("A", "B", 0, 1, False)] * 10
    rows += [("A", "B", 1, 0, True), ("A", "B", 0, 1, True)] * 20
    names = ["home", "away", "home_score", "away_score", "neutral"]
    result = rank_bradley_terry(pd.DataFrame(rows, columns=names), prior=False)
    assert result.parameters["first_advantage"] == pytest.approx(np.log(3))
    assert get_column(result, "score") == pytest.approx([0, 0], abs=1e-8)


def test_weight_equals_repeated_rows():
    frame = pl.DataFrame({"winner": list("abca"), "loser": list("bcac"), "weight": [3, 2, 1, 0]})
    repeated = rank_bradley_terry(create_wins(ab=(3, 0), bc=(2, 0), ca=(1, 0)))
    for name in ("score", "score_se"):
        assert get_column(rank_bradley_terry(frame), name) == pytest.approx(
            get_column(repeated, name)
        )


def test_duplicate_votes_in_group_do_not_reduce_errors():
    once = create_random_log(15, 1500)
    rows = np.repeat(np.arange(1500), 9)
    copies = duelrank.Comparisons(once.items, once.answers[rows])
    grouped = duelrank.Comparisons(once.items, copies.answers.with_details(group=rows.astype(str)))
    se = [get_column(rank_bradley_terry(log), "score_se").mean() for log in (once, copies, grouped)]
    assert se[1] == pytest.approx(se[0] / 3, rel=0.05)
    assert se[2] == pytest.approx(se[0], rel=0.08)
    assert get_column(rank_bradley_terry(grouped), "score") == pytest.approx(
        get_column(rank_bradley_terry(copies), "score")
    )


def test_davidson_with_advantage_matches_generic_optimizer():
    rng = np.random.default_rng(2)
    left, right = np.array(list(itertools.permutations(range(4), 2)) * 15).T
    outcome = rng.choice(3, len(left), p=[0.45, 0.25, 0.3])

    def compute_loss(x):
        scores = np.append(0, x[:3])
        half = (scores[left] - scores[right] + x[3]) / 2
        logs = np.array([half, -half, np.full(len(half), x[4])])
        return (np.log(np.exp(logs).sum(axis=0)) - np.choose(outcome, logs)).sum()

    best = minimize(compute_loss, np.zeros(5), tol=1e-9).x
    log = duelrank.Comparisons(Items(range(4)), Answers.from_pairs(left, right, outcome))
    result = rank_bradley_terry(log, ties="davidson", prior=False, reference="0")
    actual = [result.parameters["first_advantage"], np.log(result.parameters["nu"])]
    assert [*get_column(result, "score")[1:], *actual] == pytest.approx(best, abs=1e-4)


def test_elo_scale_gives_400_points_for_tenfold_odds():
    rows = rank_bradley_terry(create_wins(AB=(100, 10)), prior=False, scale="Elo").rows()
    assert [row["score"] for row in rows] == pytest.approx([1200, 800])
    assert rows[0]["score_se"] == pytest.approx(200 / np.log(10) * np.sqrt(1 / 100 + 1 / 10))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": False}, "no finite solution.*'C'"),
        ({"ties": "third"}, "Choose from: davidson, half"),
        ({"scale": "glicko"}, "Choose from: elo, log-odds"),
        ({"reference": "D"}, "Unknown reference item 'D'"),
        ({"prior": 0.5}, "must be True or False"),
        ({"priors": False}, "Did you mean 'prior'"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(duelrank.InputError, match=message):
        rank_bradley_terry(create_wins(AB=(2, 1), AC=(3, 0)), **options)


def test_small_log_imports_neither_scipy_nor_numba(write_file):
    write_file("log.csv", "winner,loser\na,b\nb,c\n")
    script = (
        "import sys, duelrank; duelrank.rank('log.csv', method='bradley-terry')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "polars" in loaded.split()
    assert not {"scipy", "numba", "sqlalchemy"} & set(loaded.split())
