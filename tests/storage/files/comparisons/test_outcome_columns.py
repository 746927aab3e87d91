"""Soft outcomes, margins, several verdicts in a row, and the hints for them."""

import re
import shlex

import pytest
from sample_files import read_orders, read_rows, read_text

import duelrank
from duelrank.core.comparisons import SIDE_SIGN
from duelrank.sources import load_log, load_source


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("left,right,p_left\nP,Q,0.75", {}),
        ("left,right,p_right\nP,Q,25%", {}),
        ("a;b;prob_a_wins\nP;Q;0,75", {}),
        ("a,b,prob_a,prob_b,prob_tie\nP,Q,0.65,0.15,0.2", {}),
        ("left,right,left_won\nP,Q,0.75", {}),
        ("model_1,model_2,preference\nP,Q,1.25", {}),
        ("left,right,x\nP,Q,0.75", {"probability": "x"}),
        ("left,right,winner,p_left\nP,Q,right,0.75", {"outcome": "p_left"}),
        ("left,right,y\nP,Q,0.25", {"meaning": "0=left,1=right"}),
        ("left,right,y\nP,Q,2\nP,Q,0", {"meaning": "1..5,0=skip"}),
        ("left,right,y\nP,Q,1.5", {"meaning": "3..-3"}),
    ],
)
def test_read_log_shares_one_comparison_between_sides(text, options):
    votes = read_text(text, **options).votes()
    assert votes.weights @ votes.left_share == pytest.approx(0.75)
    assert votes.weights.sum() == pytest.approx(1)
    assert len(votes.drop_continuations()) == 1
    assert "probability" not in votes.details


def test_read_log_multiplies_shares_by_count():
    votes = read_text("left,right,p_left,n\nP,Q,0.75,8").votes()
    assert (votes.weights.sum(), votes.weights @ votes.left_share) == (8, 6)


def test_read_log_prefers_item_names_and_verdicts_to_shares():
    assert read_orders("model_1,model_2,winner\n1.1,1.9,1.1") == ["1.1>1.9"]
    assert read_orders("left,right,p_left,human_vote\nP,Q,0.9,right") == ["Q>P"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("away,away_score,home,home_score,result\nP,21,Q,14,-7\nR,3,P,20,17", {}),
        ("home,away,result,home_score,away_score\nQ,P,L,0,1\nP,R,W,2,0", {}),
        ("home,away,result\nQ,P,-7\nP,R,17", {"meaning": "positive=left"}),
        ("home,away,result\nQ,P,7\nP,R,-1.5", {"meaning": "positive=right"}),
    ],
)
def test_read_log_reads_margin_or_checks_it_against_scores(text, options):
    assert read_orders(text, **options) == ["P>Q", "P>R"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("model_1,model_2,g1_winner,g2_winner\nP,Q,model_1,model_2", {}),
        ("a,b,winner,winner_swapped\nP,Q,P,Q", {}),
        ("a,b,verdict_ab,verdict_ba\nP,Q,A,A", {"outcome": "verdict_ab", "swapped": "verdict_ba"}),
        ("left,right,winner,again\nP,Q,left,left", {"swapped": "again"}),
    ],
)
def test_read_log_reads_verdicts_for_both_orders(text, options):
    assert read_rows(text, **options) == [("P", "Q", "left"), ("Q", "P", "left")]


def test_load_log_marks_swapped_answers_in_extra_columns(write_file):
    file = write_file("log.csv", "a,b,winner,winner_swapped,length_a\nP,Q,P,Q,7")
    duelrank.import_log(file, "store.db")
    for source in (file, load_source("store.db", None, None).log):
        columns = load_log(source, None, extra_columns=["length_a"]).extra_columns
        assert (list(columns["length_a"]), list(columns[SIDE_SIGN])) == ([7, 7], [1, -1])


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["rater_ann", "rater_bob"], {}),
        (["vote1", "vote2"], {}),
        (["gpt4", "claude"], {"outcome": ["gpt4", "claude"]}),
    ],
)
def test_read_log_reads_column_for_each_judge(names, options):
    text = f"text_a,text_b,{','.join(names)},judge_comment\nP,Q,A,tie,close\nQ,R,,B,\nP,R,,,"
    log = read_text(text, **options)
    assert [(str(row.outcome), row.judge) for row in log] == [
        ("left", names[0]),
        ("tie", names[1]),
        ("right", names[1]),
    ]
    assert log.warnings == ("Left out 1 row with no outcome.",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("left,right,p_left\nP,Q,1.2", "'1.2', which is outside its scale"),
        ("left,right,p_left\nP,Q,0.2\nP,Q,high", "row 3 has the p_left 'high'"),
        ("a,b,prob_a,prob_b\nP,Q,70,30", "not from 0 to 1"),
        ("model_1,model_2,preference\nP,Q,1.2\nP,Q,0", "'0', which is outside.*CODE=skip"),
        ("a,b,rater1,rater2\nP,Q,A,A\nP,Q,A,B\nP,Q,A,maybe", "row 4 has the rater2 'maybe'"),
        ("a,b,style_winner,facts_winner\nP,Q,A,B", "verdicts in several columns"),
        ("a,b,winner,winner_swapped\nP,Q,A,B", "verdicts for both orders"),
        ("left,right,shown_first\nP,Q,P", "If 'shown_first' says which item is better"),
        ("left,right,loser\nP,Q,P", "Name the one with the result"),
        ("team1,team2,result\nP,Q,H\nP,Q,A", "'H=MEANING'.*So too 'a'"),
        ("a,b,result,wins_a,wins_b\nP,Q,W,9,2\nP,R,L,9,4", "disagrees with 'wins_a'"),
        ("a,b,gold_label\nP,Q,A", "Name the one with the result"),
        (
            "a,b,winner,score_a,score_b\nP,Q,1,1,0\nP,Q,1,0,1\nP,Q,0,1,0",
            "disagrees with 'score_a'",
        ),
    ],
)
def test_read_log_rejects_unclear_outcome(text, message):
    with pytest.raises(duelrank.InputError, match=message):
        read_text(text)


@pytest.mark.parametrize(
    "values", ["-7 17 3", "1 2 3", "0 1 2", "0.2 0.9", "1 4 6 7", "win loss", "maybe left", "-1 1"]
)
def test_hint_proposes_no_tie_for_unknown_value(values):
    text = "left,right,result\n" + "".join(f"P,Q,{value}\n" for value in values.split())
    with pytest.raises(duelrank.InputError, match="--meaning") as error:
        read_text(text)
    assert "=tie" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("docA docB docA\ndocB docC docC\n", ["docA>docB", "docC>docB"]),
        ("x,y,z\nP,Q,Q\nQ,R,Q\n", ["Q>P", "Q>R"]),
        ("m,n,o\nP,Q,Q\nQ,R,Q\n", ["Q>P", "Q>R"]),
        ("home,away,result\nP,Q,-7\nQ,R,3", ["Q>P", "Q>R"]),
        ("left,right,result\nP,Q,0\nQ,R,1", ["Q>P", "Q>R"]),
        ("left,right,result\nP,Q,W\nQ,R,L", ["P>Q", "R>Q"]),
        ("a,b,rater1,rater2\nP,Q,0,1", ["Q>P", "P>Q"]),
        ("home,away,margin\nP,Q,-7\nQ,R,3", ["Q>P", "Q>R"]),
        ("u1,v1,u2,v2,winner\nP,x,Q,y,2", ["Q / y>P / x"]),
        ("a,b,gpt4,claude\nP,Q,A,B", ["P>Q", "Q>P"]),
        ("a,b,winner,winner_swapped\nP,Q,A,B", ["P>Q", "P>Q"]),
        ("id,P,Q,R\n7,2,3,1", ["R>P>Q"]),
    ],
)
def test_first_hint_gives_its_stated_reading(text, expected):
    with pytest.raises(duelrank.InputError) as error:
        read_text(text)
    hint = re.search(r"[gG]ive (--.*?)(?: or |\. |\.$)", str(error.value))[1]
    words = shlex.split(hint)
    options = dict(zip((word.removeprefix("--") for word in words[::2]), words[1::2], strict=True))
    assert read_orders(text, **options) == expected
