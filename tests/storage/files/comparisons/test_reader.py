import pytest
from sample_files import (
    build_games_csv,
    read_rows,
)

import duelrank


def test_rank_prints_detected_columns(write_file, cli):
    write_file("log.csv", build_games_csv("Home,Away,FTR,Question", "H,1", "A,1", "D,2"))
    assert cli("rank log.csv").stderr.splitlines()[0] == (
        "log.csv: 'Home' (left) against 'Away' (right), outcome 'FTR' (h=left, a=right, d=tie), "
        "group 'Question'."
    )
    assert "group" not in cli("rank log.csv --group", "").stderr.splitlines()[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            build_games_csv("left,right,winner", "left", "maybe", "tie"),
            {},
            "row 3 has the winner 'maybe'",
        ),
        (build_games_csv("left,right,winner", "P", "Q", "tie"), {}, "row 3 has the winner 'Q'"),
        (build_games_csv("team1,team2,result", "H", "A", "D"), {}, "row 2 has the result 'H'"),
        (build_games_csv("left,right,result", "win", "loss", "draw"), {}, "win=left,loss=right or"),
        (build_games_csv("team1,team2,winner", "1", "2", "0"), {}, "Define each code"),
        (build_games_csv("image_0,image_1,label", "1", "0", "0"), {}, "Which side does 1 mean"),
        (build_games_csv("home,away,score", "1-0", "1-1 (4-3)", "0-0"), {}, "row 3 has the score"),
        (build_games_csv("home,away,score", "2024-03-01", "1-1", "0-0"), {}, "row 2 has the score"),
        (build_games_csv("a,b,score_a,score_b", "1,0", "2,", "1,1"), {}, "row 3 has no score_b"),
        (
            build_games_csv("a,b,score_a,score_b", "1,0", "2,two", "1,1"),
            {},
            "'two', which is not a number",
        ),
        (
            build_games_csv("team1,team2,home_score,away_score", "1,0", "0,1", "1,1"),
            {},
            "--left-score",
        ),
        ("team_a,team_b,player_a,player_b,winner\n1,2,3,4,a", {}, "could have its items in"),
        ("visitor,home,score\nP,Q,3-1", {}, "either's score could be the first"),
        ("a,b,wins_a,wins_b\nP,Q,3,0\nQ,R,,2", {}, "row 3 has no wins_a"),
        ("a,b,wins_a,wins_b\nP,Q,n/a,2", {}, "'n/a', though the other side has a count"),
        ("p1,p2,winner\n3,4,3\n5,6,6\n7,8,8\n5,6,1", {}, "row 5 has the winner '1'"),
        ("left,right,winner\nP,Q,\n", {}, "no comparisons"),
        ("home,away\nP,Q", {}, "--outcome"),
        ("P,Q\nQ,R", {}, "needs no header"),
        ("winner,loser,weight\nP,Q,-1", {}, "not from 0.*--weight ''"),
        ('winner,loser,weight\nP,Q,"1,250"', {}, "thousands or decimals"),
        ("winner,loser,count\nP,Q,1.250", {}, "thousands or decimals"),
        ("winner,loser,count\nP,Q,\nQ,P,1", {}, "row 2 has no count"),
        ("winner,loser,count\nP,Q,1e12", {}, "the limit is 50,000,000"),
        ("winner,loser\nP,Q", {"left": "winner"}, "--right"),
        ("winner,loser\nP,Q", {"winner": "loser", "loser": "loser"}, "two roles"),
        ("winner,loser\nP,Q", {"judge": "who"}, "Unknown column"),
        ("a,b,y\nP,Q,1", {"meaning": "1"}, "Write the meaning"),
        ("a,b,y\nP,Q,1", {"meaning": "1=up"}, "Unknown meaning 'up'"),
        (",P,Q\nP,0,1\nQ,2,0", {}, "--rows winners"),
        (",P,Q,R\nP,0,1,1\nQ,2,0,1\nS,1,1,0", {"rows": "winners"}, "'R', 'S'"),
        ("# DATA TYPE: cat\n1: {1,2},3", {}, "Only soc"),
        ("# DATA TYPE: soc\n1: 1,2\n2: 1,1", {}, "row 3 lists alternative 1 twice"),
        ("# DATA TYPE: soc\n1: 1;2", {}, "row 2 is '1: 1;2'"),
    ],
)
def test_read_log_reports_cause_of_invalid_table(text, options, message):
    with pytest.raises(duelrank.InputError, match=message):
        read_rows(text, **options)


def test_replay_oracle_accepts_reader_options(cli, write_file, sql):
    write_file("log.csv", "a,b,y\nP,Q,1\nQ,R,1\nR,P,0\nP,R,\n")
    result = cli("sort --oracle replay:log.csv -o meaning=1=left,0=right --format csv")
    assert [line[0] for line in result.stdout.splitlines()[1:]] == ["P", "Q", "R"]
    assert "outcome 'y' (1=left, 0=right)" in result.stderr
    assert "Warning: Left out 1 row with no outcome." in result.stderr


@pytest.mark.parametrize(
    ("text", "message", "columns", "best"),
    [
        (
            "chosen,rejected,chosen_model,rejected_model\nx,y,P,Q",
            "'chosen' and 'rejected', or in 'chosen_model' and",
            {"winner": "chosen_model", "loser": "rejected_model"},
            "P",
        ),
        ("winner,loser,weight\nP,Q,125\nP,R,125", "Does it count votes", {"weight": ""}, "P"),
        ("winner,loser,weight\nP,Q,125\nP,R,125", "Does it count votes", {"weight": "weight"}, "P"),
        (
            "winner,loser,weight\nP,Q,125\nP,Q,125\nP,R,135\nP,R,135",
            "at least 125",
            {"weight": ""},
            "P",
        ),
        ("A,B,winner\nA,B,B\nB,A,B", "could be an outcome", {"meaning": "names"}, "B"),
        ("team,opponent,venue,score\nP,Q,Away,0-2", "--side 'venue'", {"side": "venue"}, "P"),
        ("team,opponent,is_home,score\nP,Q,0,0-2", "--side 'is_home'", {"side": ""}, "Q"),
    ],
)
def test_rank_rejects_ambiguous_table_until_columns_are_named(
    write_file, text, message, columns, best
):
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.rank(write_file("log.csv", text))
    assert duelrank.rank("log.csv", columns=columns).ranking[0] == best
