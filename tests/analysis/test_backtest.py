import json
from pathlib import Path

import numpy as np
import pytest
from judges import create_simulated_oracle

import duelrank
from duelrank.analysis.backtest import Backtest
from duelrank.core.utils.arrays import encode_pairs


def test_backtest_hides_held_out_votes_from_strategies():
    log = create_simulated_oracle("bradley-terry", 20, fresh=True).passive_log(1500)
    # The judge column identifies each vote by its row.
    votes = log.answers.with_details(judge=np.arange(1500).astype(str).astype(object))
    backtest = Backtest.from_log("log", duelrank.Comparisons(log.items, votes, sided=False), None)
    oracle, reference_scores = backtest.create_oracle(1)
    used = duelrank.sort(None, oracle, strategy="all-pairs", budget=1500).log.votes()
    rows = used.get_detail("judge").astype(int)
    assert len(rows) == len(set(rows)) == 750
    assert (
        encode_pairs(used.left, used.right) == encode_pairs(votes.left, votes.right)[rows]
    ).all()
    held_out = duelrank.Comparisons(log.items, votes[np.delete(np.arange(1500), rows)], sided=False)
    expected_order = duelrank.rank(held_out, method="bradley-terry").order
    assert (np.argsort(-reference_scores) == expected_order).all()


def test_replay_reports_missing_pairs_and_dependent_reference(cli, write_file):
    rows = [f"i{a},i{b}\n" for a in range(24) for b in range(a) if (a + b) % 2]
    write_file("log.csv", "winner,loser\n" + "".join(rows))
    command = "replay log.csv --strategy random --per-item 2,50 --seeds 6 --jobs 1 --format json"
    output = cli(command, "--plot=backtest.png")
    small_budget, large_budget = json.loads(output.stdout)
    assert small_budget["missing"] == pytest.approx(1 - 144 / 276, abs=0.08)
    assert large_budget["per_item"] == 6  # Exactly the log's 144 votes.
    assert "not independent" in output.stderr
    assert Path("backtest.png").stat().st_size


def test_replay_rejects_missing_source(cli):
    assert "no file nope.csv" in cli("replay nope.csv", code=2).stderr
