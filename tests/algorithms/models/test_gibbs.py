import json
from pathlib import Path

import numpy as np
import pytest
from synthetic_logs import (
    compute_rank_error,
    create_flip_oracle,
    get_win_counts,
)

import duelrank
from duelrank.algorithms.inference.permutations.exact import ExactGibbs


def test_mean_field_marginals_are_near_exact_and_doubly_stochastic():
    log = create_flip_oracle(14, 0.1).passive_log()
    result = duelrank.rank(log, method="mean-field", beta=0.5)
    table = result.approximation_set.rank_probabilities()
    exact = ExactGibbs(get_win_counts(log), 0.5).compute_marginals()[0][result.order]
    assert result.parameters["converged"]
    assert table.sum(axis=0) == pytest.approx(np.ones(14), abs=0.01)
    assert np.abs(table - exact).sum(axis=1).mean() / 2 < 0.1


def test_blend_scores_are_monotonic():
    result = duelrank.rank(create_flip_oracle(30, 0.1).passive_log())
    assert result.parameters["gibbs_weight"] > 0.5
    assert (np.diff([row["score"] for row in result.rows()]) <= 0).all()


@pytest.mark.parametrize("method", ["auto", "gibbs", "mean-field"])
def test_random_and_noise_free_logs_give_warnings(method):
    random_result = duelrank.rank(create_flip_oracle(30, 0.5).passive_log(400), method=method)
    assert any("No order detected" in warning for warning in random_result.warnings)
    assert np.mean([row["rank_high"] - row["rank_low"] for row in random_result.rows()]) > 20
    judge = create_flip_oracle(30, 0)
    clean = duelrank.rank(judge.passive_log(), against=judge.passive_log(), method=method)
    assert any("No noise detected" in warning for warning in clean.warnings)
    noisy = duelrank.rank([("a", "b"), ("b", "c")] * 300 + [("b", "a")] * 60)
    assert not any("No noise" in warning for warning in noisy.warnings)
    assert compute_rank_error(clean, judge) == 0


def test_duplicate_votes_in_group_scale_beta_down(write_file):
    votes = create_flip_oracle(12, 0.25).passive_log().votes()
    rows = [
        f"i{winner},i{loser},index{index}\n"
        for index, (winner, loser) in enumerate(zip(*votes.get_winners_and_losers(), strict=True))
    ]
    once, five = (
        duelrank.rank(
            write_file("log.csv", "winner,loser,group\n" + "".join(rows * times)), method="gibbs"
        )
        for times in (1, 5)
    )
    assert 5 * five.parameters["beta"] == pytest.approx(once.parameters["beta"], rel=0.3)


def test_rank_command_compares_two_data_sets(cli, write_file):
    judge = create_flip_oracle(15, 0.2)
    for number, name in enumerate(("a.csv", "b.csv")):
        wins = zip(*judge.passive_log(number=number).votes().get_winners_and_losers(), strict=True)
        write_file(name, "winner,loser\n" + "".join(f"${a}$,${b}$\n" for a, b in wins))
    document = json.loads(cli("rank a.csv --against b.csv --format json --plot p.svg").stdout)
    parameters = document["parameters"]
    assert document["comparisons"] == 210
    assert parameters["capacity"] == pytest.approx(
        max(parameters["curve"]["information"]), abs=0.05
    )
    assert all(text in Path("p.svg").read_text() for text in ("$14$", "β*", "Probability of each"))
    assert "only pools" in cli("rank a.csv --against b.csv --method borda").stderr
    assert "no intervals" in cli("rank a.csv --method borda --plot p.png", code=2).stderr
    write_file("c.csv", "winner,loser\nx,y\n")
    assert "same items" in cli("rank a.csv --against c.csv", code=2).stderr
