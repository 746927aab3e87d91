from collections import Counter

import pytest
from sample_files import (
    GAMES,
    read_rows,
)

import duelrank
from duelrank.storage.files.comparisons.reader import read_log


def test_read_log_expands_counts():
    expected = {("P", "Q", "left"): 1200, ("Q", "P", "left"): 2}
    assert Counter(read_rows('winner,loser,count\nP,Q,"1,200"\nQ,P,2\nQ,R,0')) == expected
    assert Counter(read_rows("winner;loser;n\nP;Q;1 200\nQ;P;2,0")) == expected
    assert len(read_rows("n,winner,loser\n1,P,Q\n2,P,Q\n3,Q,P")) == 3


def test_read_log_weights_fractional_wins(write_file):
    log = read_log(write_file("log.csv", "a,b,wins_a,wins_b\nP,Q,2.5,½"), {})
    assert log.answers.weights @ log.answers.left_share == pytest.approx(2.5)
    assert log.answers.weights.sum() == pytest.approx(3)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (",P,Q,R\nP,-,2,\nQ,1,-,0\nR,0,1,-", {"rows": "winners"}),
        (
            "Club night\n\n;P;Q;R;Total\nR;0;1;x;1\nP;x;2;0;2\nQ;1;x;0;1\nTotal;1;3;0;4",
            {"rows": "Winners"},
        ),
        ("loser\\winner,p,q,r\nP,0,1,0\nQ,2,0,1\nR,0,0,0", {}),
    ],
)
def test_read_log_parses_win_matrix(text, options):
    expected = {("P", "Q", "left"): 2, ("Q", "P", "left"): 1, ("R", "Q", "left"): 1}
    assert Counter(read_rows(text, **options)) == expected


def test_read_log_does_not_mistake_column_name_outcomes_for_matrix():
    assert read_rows("winner,model_a,model_b\nmodel_a,P,Q\nmodel_b,P,R\ntie,Q,R") == GAMES


def test_rank_keeps_shares_of_fractional_wins(write_file):
    votes = duelrank.rank(write_file("log.csv", "a,b,wins_a,wins_b,ties\nP,Q,.6,.2,.2")).log.votes()
    assert votes.weights @ votes.left_share == pytest.approx(0.7)
