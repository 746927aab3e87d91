import math

import pytest

import duelrank

pytestmark = pytest.mark.parametrize("strategy", ["quicksort", "heap", "insertion"])


def test_perfect_judge_gives_exact_top_k(strategy):
    result = duelrank.top_k(range(300), lambda a, b: a > b, 7, strategy=strategy, seed=1)
    assert result.top == list(range(299, 292, -1))


def test_perfect_judge_gives_exact_order_near_information_bound(strategy):
    result = duelrank.sort(range(60), lambda a, b: a > b, strategy=strategy, seed=1)
    assert result.ranking == list(range(59, -1, -1))
    assert result.comparisons < 1.5 * math.log2(math.factorial(60))
