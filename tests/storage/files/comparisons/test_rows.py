import pytest

import duelrank


def test_rank_keeps_labels_that_resemble_missing_values(write_file, cli):
    write_file("log.csv", "winner,loser\nNA,nan\nnan,001\n001,1\n1,tie\n")
    lines = cli("rank log.csv --method bradley-terry").stdout.splitlines()[1:]
    assert [line.split()[1] for line in lines] == ["NA", "nan", "001", "1", "tie"]


def test_rank_keeps_duplicate_rows_and_counts_excluded_rows(write_file):
    text = "Team 1,FT,Team 2\nP,1-0,Q\nP,1-0,Q\nP,2-0,P\nQ,,R\nQ,-,P\nWeek 2,,\n"
    result = duelrank.rank(write_file("log.csv", text))
    assert (result.comparisons, result.ranking) == (2, ["P", "Q"])
    assert result.warnings[:2] == [
        "Left out 3 rows with no outcome.",
        "Left out 1 row comparing an item with itself.",
    ]


def test_rank_warns_about_labels_differing_in_case(write_file):
    assert (
        "'Ann', 'ann'"
        in duelrank.rank(write_file("log.csv", "winner,loser\nAnn,b\nb,ann")).warnings[0]
    )


@pytest.mark.parametrize(
    ("text", "comparison_count", "best"),
    [
        ("A,B,wins_A,wins_B\nA,B,1,9\nA,C,6,4\nB,C,8,2", 30, "B"),
        ("A,B,winner\nA,B,B\nA,B,B\nA,B,winner\nA,C,A", 3, "B"),
        ("A,B,winner\nA,B,B\nA,B,B\nB,A,A\nA,C,A\nB,C,B", 5, "B"),
        (",winner,loser\n0,P,Q\n,Winner,Loser\n0,P,R", 2, "P"),
        ("player,opponent,color,result\nP,Q,white,1-0\nP,Q,black,0-1\nP,Q,Black,0-1", 3, "P"),
        ("player,opponent,opponent_colour,result\nP,Q,w,0-1\nP,Q,b,1-0\nP,Q,w,0-1", 3, "P"),
        ("player,opponent,color,result\nP,Q,black,W\nP,Q,black,W", 2, "P"),
        ("game_id,team,opponent,result\n1,P,Q,W\n1,Q,P,L\n2,Q,R,W\n2,R,Q,L\n3,P,R,W", 3, "P"),
        ("game_id,team,opponent,result\n1,P,Q,W\n2,Q,P,L", 2, "P"),
        ("date,team,opponent,score\nMay 1,P,Q,2-0\nMay 2,P,Q,2-0\nMay 1,Q,P,0-2", 2, "P"),
        ("team,opponent,result\nP,Q,W\nP,Q,D\nQ,P,D\nQ,P,L", 2, "P"),
        ("team,opponent,result\nP,Q,W\nP,Q,W\nQ,P,L", 3, "P"),
        ("game_id,team1,team2,score\n1,P,Q,1-0\n1,Q,P,0-1", 1, "P"),
        ("match_id,player1,player2,score\n1,P,Q,1-0\n1,Q,P,0-1\n1,P,Q,1-0", 3, "P"),
        ("i,j,w_ij,w_ji\nP,Q,3,1\nQ,P,1,3", 4, "P"),
        ("match_id,model_a,model_b,winner\n1,P,Q,model_a\n1,Q,P,model_b", 2, "P"),
        ("winner,loser,is_valid\nP,Q,1\nP,Q,\nQ,P,0\nQ,P,0\nQ,P,no", 2, "P"),
        ("winner,loser,excluded\nP,Q,false\nQ,P,true\nQ,P,true", 1, "P"),
        ("Winner ID,Winner Text,Loser ID,Loser Text,Valid\n1,P,2,Q,TRUE\n2,Q,1,P,FALSE", 1, "P"),
        ("Winner ID,Winner Text,Loser ID,Loser Text,Left ID,Right ID\n1,P,2,Q,2,1", 1, "P"),
        ("Winner ID,Winner Text,Loser ID,Loser Text\n1,P,2,P", 1, "P (1)"),
        ("winner_id,winner_text,loser_id,loser_text\n1,a,2,b\n1,c,2,d", 2, "1"),
        ("team1,team2,team1_win,team2_win,tie\nP,Q,0.6,0.2,0.2\nQ,R,0.34,0.33,0.34", 2, "P"),
        ("a,b,wins_a,wins_b\nP,Q,2.5,0.5", 3, "P"),
        ("winner,P,Q\nP,0,1.5\nQ,0.5,0", 2, "P"),
        ("winner,loser,weight\nP,Q,100\nQ,P,1\nQ,P,1", 3, "P"),
    ],
)
def test_rank_counts_each_comparison_once(write_file, text, comparison_count, best):
    result = duelrank.rank(write_file("log.csv", text), method="bradley-terry")
    assert (result.comparisons, result.ranking[0]) == (comparison_count, best)
    assert sum(row["comparisons"] for row in result.rows()) == 2 * comparison_count


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("winner,loser\nP,Q\nwinner,loser\nP,Q", "1 row repeating the header"),
        ("winner,loser,x\nP,Q,1\nwinner,loser,y", "row 3 resembles the header"),
        ("team,opponent,result\nP,Q,W\nQ,P,L", "1 row mirroring another"),
        ("winner,loser,valid\nP,Q,yes\nQ,P,no", "1 row marked invalid"),
    ],
)
def test_rank_warns_about_special_rows(write_file, text, warning):
    assert warning in duelrank.rank(write_file("log.csv", text)).warnings[0]
