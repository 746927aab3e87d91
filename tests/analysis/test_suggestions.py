import csv
import io
import json

import numpy as np
import pytest
from judges import create_simulated_oracle

import duelrank


@pytest.fixture
def log():
    return create_simulated_oracle("bradley-terry", 20, fresh=True).passive_log(1500)


def test_suggest_selects_distinct_pairs_near_top_k_boundary(log):
    ranks = np.argsort(duelrank.rank(log, method="bradley-terry").order)
    pairs = duelrank.suggest(log, 8, k=4)
    assert len(set(map(frozenset, pairs))) == 8
    assert np.median(np.abs(ranks[pairs] - 3.5)) < 3


def test_suggest_prioritizes_new_item(log):
    (pair,) = duelrank.suggest(log, 1, items=["new"])
    assert "new" in pair


def test_suggest_returns_fewer_pairs_when_pairs_are_exhausted():
    wins = [("a", "b"), ("b", "c")]
    assert [set(pair) for pair in duelrank.suggest(wins, 9, repeats=False)] == [{"a", "c"}]
    assert len(duelrank.suggest(wins, 9)) == 3


def test_suggest_output_with_escaped_formulas_round_trips_through_import(cli, write_file, log):
    wins = [
        f"={winner}+1,={loser}+1"
        for winner, loser in zip(*log.votes().get_winners_and_losers(), strict=True)
    ]
    cli("import", write_file("old.csv", "\n".join(["winner,loser", *wins])))
    header, *rows = csv.reader(io.StringIO(cli("suggest old -n 10").stdout))
    assert all(cell.startswith("'=") for row in rows for cell in row[:2])
    write_file(
        "new.csv", "\n".join([",".join(header), *(f"{row[0]},{row[1]},left" for row in rows)])
    )
    cli("import new.csv --session old")
    result = json.loads(cli("rank --session old --format json").stdout)
    assert (result["comparisons"], len(result["items"])) == (1510, 20)
