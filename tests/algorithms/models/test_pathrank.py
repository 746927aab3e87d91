import numpy as np
import pytest

import duelrank
from duelrank.algorithms.models.pathrank import compute_rank_bound


def rank_pathrank(wins, k, **options):
    return duelrank.rank(wins, method="pathrank", k=k, **options)


def test_item_survives_if_longest_loss_path_has_at_most_k_nodes():
    wins = [("a", "b"), ("b", "c"), ("a", "c"), ("x", "y"), ("c", "d")]
    assert sorted(rank_pathrank(wins, 2).top) == ["a", "b", "x", "y"]


def test_long_chain_does_not_overflow_stack():
    assert rank_pathrank([(item, item + 1) for item in range(50_000)], 3).top == [0, 1, 2]


def test_cycle_error_lists_cycle_and_alternative_method():
    with pytest.raises(duelrank.InputError, match=r"'a' > 'b' > 'c' > 'a'.*bradley-terry"):
        rank_pathrank([("z", "a"), ("a", "b"), ("b", "c"), ("c", "a")], 1)


@pytest.mark.parametrize(("k", "p"), [(1, 0.05), (20, 0.9), (5, 0.2)])
def test_rank_bound_holds_at_its_level(k, p):
    n, rng, failures = 300, np.random.default_rng(1), 0
    bound = compute_rank_bound(n, k, p, 0.05)
    assert k <= bound < n
    for _ in range(20):
        wins = np.argwhere(np.triu(rng.random((n, n)) < p, 1)).tolist()
        survivors = rank_pathrank(wins, k).top
        assert set(range(k)) <= set(survivors)
        failures += max(survivors) + 1 > bound
    assert failures <= 2
