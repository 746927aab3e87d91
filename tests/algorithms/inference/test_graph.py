import itertools

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from duelrank.algorithms.inference import partial_order
from duelrank.algorithms.inference.graph import find_components
from duelrank.core.answers import Answers
from duelrank.core.utils.arrays import to_id_array


@pytest.mark.parametrize("seed", range(40))
def test_no_pair_is_missing_iff_votes_imply_prefix(seed):
    rng = np.random.default_rng(seed)
    pairs = np.column_stack(np.triu_indices(5, 1))[rng.random(10) < 0.7]
    votes = Answers.from_pairs(pairs[:, 0], pairs[:, 1], np.zeros(len(pairs)))
    allowed = [
        order
        for order in itertools.permutations(range(5))
        if all(order.index(winner) < order.index(loser) for winner, loser in pairs)
    ]
    order = partial_order.sort_topologically(
        *votes.get_winners_and_losers(), to_id_array(rng.permutation(5))
    )
    assert tuple(order) in allowed
    for k in range(1, 6):
        implied = len({allowed_order[:k] for allowed_order in allowed}) == 1
        assert implied == (
            len(partial_order.find_missing_pairs(*votes.get_winners_and_losers(), order, k)) == 0
        )


def test_triangle_check_requires_possible_cycle():
    assert (
        partial_order.count_triangle_checks(to_id_array([0, 1, 0]), to_id_array([1, 2, 2]), 3) == 1
    )
    assert (
        partial_order.count_triangle_checks(to_id_array([0, 0, 1]), to_id_array([1, 2, 2]), 3) == 0
    )
    assert (
        partial_order.sort_topologically(
            to_id_array([0, 1, 2]), to_id_array([1, 2, 0]), to_id_array([0, 1, 2])
        )
        is None
    )


@pytest.mark.parametrize("seed", range(5))
def test_find_components_matches_scipy(seed):
    allowed_order, other = np.random.default_rng(seed).integers(300, size=(2, 60 * seed))
    edges = coo_array((np.ones(len(allowed_order)), (allowed_order, other)), shape=(300, 300))
    expected = connected_components(edges, directed=False)[1]
    assert find_components(allowed_order, other, 300).tolist() == expected.tolist()
