import numpy as np
import pandas as pd
import pytest
from sample_files import format_order, read_orders, read_text

import duelrank
from duelrank.sources import load_log

THREE = "item1,item2,item3"
SHOWN = ["P", "Q", "R"]


@pytest.mark.parametrize(
    ("content", "options", "sided"),
    [
        (f"{THREE},rank1,rank2,rank3\nP,Q,R,2,3,1", {}, True),
        ("model_a,model_b,model_c,rank_a,rank_b,rank_c\nP,Q,R,2nd,3rd,1st", {}, True),
        (f"{THREE},score1,score2,score3\nP,Q,R,0.5,-2,90", {}, True),
        (f"{THREE},best,worst\nP,Q,R,3,2", {}, True),
        (f"{THREE},BestItem,WorstItem\nP,Q,R,R,Q", {}, True),
        (f"{THREE},ranking\nP,Q,R,C>A>B", {}, True),
        ("u,v,w,x,y,z\nP,Q,R,2,3,1", {"shown": "u,v,w", "ranks": ["x", "y", "z"]}, True),
        ([{"shown": SHOWN, "ranking": ["R", "P", "Q"]}], {}, True),
        ([{"shown": SHOWN, "ranking": ["R", "P"]}], {}, True),
        ([{"shown": SHOWN, "ranks": [1, 2, 0]}], {}, True),
        ([{"shown": SHOWN, "ranking": [2, 0, 1]}], {"ranking": "ranking"}, True),
        ([{"shown": SHOWN, "ranking": [2, 3, 1]}], {"ranks": "ranking"}, True),
        ([{"shown": SHOWN, "ranking": "[3] > [1] > [2]"}], {}, True),
        ([{"ranking": ["R", "P", "Q"]}], {}, False),
        ("ranking\nR > P > Q", {}, False),
        ('voter,ranking\nann,"R, P, Q"', {}, False),
        ("voter,ranking\nann,\"['R', 'P', 'Q']\"", {}, False),
        ("voter,ranking\nann,['R' 'P' 'Q']", {}, False),
        ("voter,first,second,third\nann,R,P,Q", {}, False),
        ("Rank 1,Rank 2,Rank 3,Rank 4\nR,P,,Q", {}, False),
        ("ballot,choice1,choice2,choice3\n7,R,P,Q", {}, False),
        ("x y z\nR P Q\n", {"ranking": "1,2,3", "header": "yes"}, False),
        ("id,P,Q,S,R\n1,2,3,,1", {"ranks": "P,Q,S,R"}, False),
        ("race,driver,position\nMonza,P,2\nMonza,Q,3\nMonza,R,1", {}, False),
        ("k,who,at\n1,P,2\n1,Q,3\n1,R,1", {"shown": "who", "ranks": "at", "group": "k"}, False),
        (
            [{"prompt": "Hi", "answers": [{"model": m, "rank": n} for n, m in enumerate("RPQ")]}],
            {},
            False,
        ),
    ],
)
def test_read_log_reads_full_order(content, options, sided):
    log = read_text(content, **options)
    assert list(map(format_order, log)) == ["R>P>Q"]
    assert (log.sided, log.items.labels) == (sided, SHOWN)
    assert not sided or log[0].shown == tuple(SHOWN)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (f"{THREE},choice\nP,Q,R,1\nP,Q,R,3\nP,Q,,2", {}, ["P>Q?R", "R>P?Q", "Q>P"]),
        (f"{THREE},choice\nP,,R,3\nP,Q,R,tie\nP,Q,R,", {}, ["R>P", "P=Q=R"]),
        (f"{THREE},choice\nP,Q,R,item2\nP,Q,R,Option C", {}, ["Q>P?R", "R>P?Q"]),
        (f"{THREE},choice\nP,Q,R,0", {"meaning": "0=first"}, ["P>Q?R"]),
        (f"{THREE},choice\nP,Q,R,0\nP,Q,R,1", {"meaning": "0=skip"}, ["P>Q?R"]),
        (f"{THREE},choice\n3,1,2,3", {"meaning": "names"}, ["3>1?2"]),
        (f"{THREE},choice\n3,1,2,3", {"meaning": "1=first"}, ["2>3?1"]),
        (f"{THREE},choice\n7,8,9,8", {}, ["8>7?9"]),
        (f"{THREE},choice\nB,C,A,A", {}, ["A>B?C"]),
        (f"{THREE},choice,count\nP,Q,R,1,2", {}, ["P>Q?R"] * 2),
        (f"{THREE},item4,best,worst\nP,Q,R,S,2,1\nP,Q,R,S,,1", {}, ["Q>R?S>P", "Q?R?S>P"]),
        (f"{THREE},rank1,rank2,rank3\nP,Q,R,2,2,1\nP,Q,R,2,,1", {}, ["R>P=Q", "R>P"]),
        ("system1,system2,rank1,rank2\nP,Q,1,2\nQ,P,2,1\nP,Q,1,1", {}, ["P>Q", "P>Q", "P=Q"]),
        ([{"ranking": ["R", ["P", "Q"]]}, {"ranking": ["P"]}], {}, ["R>P=Q"]),
        ([{"players": ["P", "Q"], "winner": "Q"}], {}, ["Q>P"]),
        ("id,P,Q\n1,1,2\n2,1,2\nTotal,2,4", {"ranks": "P,Q"}, ["P>Q", "P>Q"]),
        ("k,alt,y\n1,P,0\n1,Q,1\n1,R,0", {"shown": "alt", "outcome": "y", "group": "k"}, ["Q>P?R"]),
        (f"{THREE},choice\nP,Q,R,1", {"shown": THREE}, ["P>Q?R"]),
        ("ranking\nR>P=Q", {}, ["R>P=Q"]),
        ("race,name,place\na,P,1\nb,P,2\na,Q,2\nb,Q,1", {}, ["P>Q", "Q>P"]),
    ],
)
def test_read_log_reads_partial_orders_and_ties(content, options, expected):
    assert read_orders(content, **options) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{THREE},choice\nP,Q,R,4", "row 2 has the choice '4', which is not one"),
        (f"{THREE},choice\nP,Q,R,P\nP,Q,R,Q\nP,Q,R,S", "row 4 has the choice 'S'"),
        (f"{THREE},choice\nP,Q,R,0", "--meaning 0=first"),
        (f"{THREE},choice\n3,1,2,3", "could be an item or a position"),
        (f"{THREE},best,worst\nP,Q,R,1,1", "worst '1', which the row has chosen already"),
        (f"{THREE},choice\nP,Q,P,1", "'P', which its order lists twice"),
        (f"{THREE},rank1,rank2,rank3\nP,Q,R,1,two,3", "'two', which is not a number"),
        ("a,b,c,choice\nP,Q,R,1", "could count from 0 or from 1"),
        ("player1,player2,rank1,rank2\nP,Q,14,3", "If the lower rank won its row"),
        ("rank1,rank2,rank3\n2,3,1", "If they are items, best first"),
        ([{"shown": SHOWN, "ranking": [2, 3, 1]}], "If they are the items' ranks"),
        ([{"shown": SHOWN, "ranking": ["R", "S"]}], "row 1 has the ranking entry 'S'"),
        ([{"shown": SHOWN, "ranks": [1, 2]}], "3 items, but 2 ranks"),
        ('id,ranking\n1,"[""P"", ""Q"', "which is not a list"),
        ('left_item,right_item,outcome,shown,ranks\n,,order,P>Q>R,"[2, null, 2]"', "but no ranks"),
        (f"{THREE},rank1,rank2,rank3\n", "no comparisons"),
        ("item1,item2,item3,rank1,item2\n", "has the columns"),
        ("player1,player2,player3,player4,winner" + "\nP,Q,R,S,2" * 20, "compares two sides"),
        ("id,order\n1,7", "no row has a list"),
        ("date,name,place\nMay,P,1\nMay,P,2", "identify one order with --group"),
        ("rank,model,score\n1,P,9\n2,Q,8", "has the columns"),
        ("date,team,opponent,rank\nMay,P,Q,3\nMay,R,S,1", "Name the one with the result"),
    ],
)
def test_read_log_rejects_unclear_order(content, message):
    with pytest.raises(duelrank.InputError, match=message):
        read_text(content)


def test_load_log_reads_list_cells_of_pandas_frame():
    frame = pd.DataFrame({"ranking": [np.array(["R", "P", "Q"]), ["Q", "P"]], "topic": ["x", "y"]})
    log = load_log(frame, None, extra_columns=["topic"])
    assert list(map(format_order, log)) == ["R>P>Q", "Q>P"]
    assert log.extra_columns["topic"].tolist() == ["x", "y"]


@pytest.mark.parametrize("method", ["auto", "bradley-terry", "borda"])
def test_rank_counts_each_order_once(write_file, method):
    text = f"respondent,{THREE},choice\n1,zed,mid,ace,1\n2,mid,ace,zed,3\n3,ace,zed,mid,2"
    result = duelrank.rank(write_file("log.csv", text), method=method)
    assert (result.ranking[0], result.comparisons) == ("zed", 3)
