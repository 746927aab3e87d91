import pytest
from sample_files import (
    GAMES,
    build_games_csv,
    read_rows,
)

from duelrank.storage.files.comparisons.reader import read_log


def test_rank_uses_columns_from_options(write_file, cli):
    write_file("log.csv", "chosen,other\nx,y\nx,y\n")
    assert "'chosen', 'other'" in cli("rank log.csv", code=2).stderr
    table = cli("rank log.csv log.csv --winner other --loser chosen --format csv").stdout
    assert table.splitlines()[1].startswith("y,1,")
    assert table.splitlines()[1].endswith(",4")


@pytest.mark.parametrize(
    "text",
    [
        build_games_csv("HomeTeam,AwayTeam,FTR", "H", "A", "D"),
        build_games_csv("HOME,AWAY,RESULT", "Home win", "away", "DRAW"),
        build_games_csv("home,away,result", "1", "2", "X"),
        build_games_csv("white,black,result", "1-0", "0-1", "1/2-1/2"),
        build_games_csv("White,Black,Result", "white", "black", "½-½"),
        build_games_csv("Team 1,Team 2,Score", "10 \u2013 9", "0:2 (0:1)", "1-1 aet"),
        build_games_csv("player1,player2,winner", "1", "2", "tie"),
        build_games_csv("playerA,playerB,winner", "Player A", "B", "both bad"),
        build_games_csv("wine_a,wine_b,preference", "A is better", "b", "no preference"),
        build_games_csv("model_a,model_b,verdict", "A>>B", "B>A", "A=B"),
        build_games_csv("first,second,choice", "first", "second", "equal"),
        build_games_csv("left,right,winner", "p", "R", "draw"),
        build_games_csv("condition_A,condition_B,is_B_selected", "0", "1", "0.5"),
        build_games_csv("left;right;left_won", "TRUE", "false", "0,5", separator=";"),
        build_games_csv("home.team,away.team,home.goals,away.goals", "10,9", "0,2", "1,1.0"),
        build_games_csv(
            "home_team,away_team,home_win,home_pts,away_pts", "1,3,1", "0,1,3", "0,2,2"
        ),
        build_games_csv("team1,team2,label,score1,score2", "1,3,1", "0,1,3", "0,2,2"),
        build_games_csv("a;b;score_a;score_b", "2,5;2,25", "-1;0", "1 000;1000", separator=";"),
        build_games_csv(
            "model_a,model_b,winner_model_a,winner_model_b,winner_tie", "1,0,0", "0,1,0", "0,0,1"
        ),
        build_games_csv("i,j,w_ij,w_ji,t_ij", "1,,", ",1,", ",,1"),
        build_games_csv("home,away,winner,home_score,away_score", "P,1,0", "R,0,1", ",2,2"),
        build_games_csv("home,away,label,score", "derby,1-0", "cup,0-1", "cup,2-2"),
        build_games_csv("home.team,away.team,result,home.count", "H,2", "A,3", "D,0"),
        build_games_csv("team,opponent,result", "W", "L", "D"),
        build_games_csv("left,right,winner,id_1,id_2", "left,1,2", "right,1,3", "tie,2,3"),
    ],
)
def test_read_log_recognizes_side_and_outcome_columns(text):
    assert read_rows(text) == GAMES


@pytest.mark.parametrize(
    "header",
    [
        "winner,loser,x",
        "Winner Name,Loser Name,x",
        "candidate_chosen,candidate_not_chosen,judge",
        "chosen,rejected,x",
        "WTeamID,LTeamID,x",
        "better,worse,x",
    ],
)
def test_read_log_recognizes_winner_and_loser_columns(write_file, header):
    assert read_rows(f"{header}\nP,Q,1\nR,P,2") == [("P", "Q", "left"), ("R", "P", "left")]
    assert not read_log("log.csv", {}).sided
