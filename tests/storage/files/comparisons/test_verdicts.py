import pytest
from sample_files import (
    GAMES,
    build_games_csv,
    read_rows,
)

import duelrank
from duelrank import Outcome


def test_rank_reads_winner_name_as_outcome(write_file):
    result = duelrank.rank(write_file("log.csv", "left,right,winner\na,b,b\nc,a,c\na,c,draw"))
    assert [row.outcome for row in result.log] == [Outcome.RIGHT, Outcome.LEFT, Outcome.TIE]


@pytest.mark.parametrize(
    "text",
    [
        "winner,loser,draw\nP,Q,no\nQ,R,yes",
        "winner,loser,result\nP,Q,win\nQ,R,draw",
        "winner,loser,winner_score,loser_score\nP,Q,2,1\nQ,R,1,1",
        "winner,loser,set1,set2,tie\nP,Q,6,6,0\nQ,R,6,6,1",
    ],
)
def test_read_log_finds_ties_in_winner_table(text):
    assert read_rows(text) == [("P", "Q", "left"), ("Q", "R", "tie")]


def test_read_log_prefers_item_name_to_positional_word():
    assert read_rows("left,right,winner\nB,A,A\nA,B,A") == [("B", "A", "right"), ("A", "B", "left")]
    assert read_rows("left,right,winner\nNA,1,NA\n2,1,1") == [
        ("NA", "1", "left"),
        ("2", "1", "right"),
    ]
    assert read_rows("p1,p2,winner\n2,1,1\n3,1,3") == [("2", "1", "right"), ("3", "1", "left")]
    assert read_rows("left,right,winner\nb,tie,tie", meaning="names") == [("b", "tie", "right")]


def test_read_log_requires_meaning_for_codes():
    text = build_games_csv("left,right,y", "1", "0.0", "0.5")
    with pytest.raises(
        duelrank.InputError, match=r"Which side does 1 mean.*1=left,0=right,0.5=tie"
    ):
        read_rows(text)
    assert read_rows(text, meaning="1=left,0=right,0.5=tie") == GAMES


def test_read_log_follows_swapped_columns():
    swapped = [("Q", "P", "right"), ("R", "P", "left"), ("R", "Q", "tie")]
    assert (
        read_rows(build_games_csv("home,away,result", "H", "A", "D"), left="away", right="home")
        == swapped
    )
    assert (
        read_rows(
            build_games_csv("left,right,winner", "left", "right", "tie"), left="right", right="left"
        )
        == swapped
    )
