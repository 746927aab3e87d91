import pandas as pd

import duelrank


def test_rank_keeps_spelling_of_numeric_labels(write_file):
    assert duelrank.rank(write_file("l.json", '[{"winner": 1.10, "loser": 1.1}]')).ranking == [
        "1.10",
        "1.1",
    ]
    with_missing = pd.DataFrame({"left": [1, 2, 3], "right": [2, 3, 1], "winner": [1, 2, None]})
    assert duelrank.rank(with_missing).ranking == ["1", "2", "3"]


def test_rank_reads_matrix_items_from_pandas_index():
    wins = pd.DataFrame([[0, 1], [5, 0]], index=["a", "b"], columns=["a", "b"])
    assert duelrank.rank(wins, columns={"rows": "winners"}).ranking == ["b", "a"]
