import duelrank


def test_borda_ranks_by_smoothed_win_rate():
    wins = [("a", "b")] * 9 + [("b", "a"), ("new", "b"), ("b", "c"), ("b", "c")]
    assert duelrank.rank(wins, method="borda").ranking == ["a", "new", "b", "c"]
