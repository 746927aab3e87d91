import pytest

import duelrank


@pytest.fixture
def stored_result(store):
    """The result of the session "s" in `store`: 40 answers about 20 items, at a cost of 10."""

    def judge(a, b):
        return duelrank.Answer(a > b, 0.25, "é\0", judge="j", extras={"tokens": 3}, latency=-0.0)

    return duelrank.top_k(range(20), judge, 3, budget=40, store=store, session="s", seed=1)
