import numpy as np
import pytest

from duelrank import Answer, Answers, InputError, Order, Outcome, Questions
from duelrank.core.orders import has_ties, select_voted_items, to_pair_votes
from duelrank.core.outcomes import to_list_answer


def list_pairs(votes):
    symbols = np.array([">", "<", "="])[votes.outcome]
    return [
        f"{a}{symbol}{b}" for a, symbol, b in zip(votes.left, symbols, votes.right, strict=True)
    ]


@pytest.mark.parametrize(
    ("order", "ranks", "pairs"),
    [
        (Order([2, 0, 1, 3]), [1, 2, 0, 3], "0>1 0<2 0>3 1<2 1>3 2>3"),
        (Order([2, 0, 1]), [1, 2, 0, 3], "0>1 0<2 0>3 1<2 1>3 2>3"),
        (Order([3]), [3, 3, 3, 0], "0<3 1<3 2<3"),
        (Order([0, (1, 2), 3]), [0, 1, 1, 3], "0>1 0>2 0>3 1=2 1>3 2>3"),
        (Order([{0, 1}]), [0, 0, 3, 3], "0=1 0>2 0>3 1>2 1>3"),
        (Order([3, 1], is_prefix=False), [-1, 1, -1, 0], "1<3"),
    ],
)
def test_order_implies_only_what_it_says(order, ranks, pairs):
    question = Questions.from_positions(tuple(np.arange(4, dtype=np.int32)[:, None]))
    votes = question.collect_answers([Answer(order)])
    assert votes.get_rank_matrix().tolist() == [ranks]
    assert list_pairs(to_pair_votes(votes)) == pairs.split()
    assert has_ties(votes) == ("=" in pairs)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ([0, 0], "lists 0 twice"),
        ([1, 2, 3], "from 0 to 2, got 3"),
        ([-1], "counted from 0"),
        (["a", "b"], "got 'a'"),
        ([0.9, 0.1, 0.5], "got 0.9"),
        ([True, False], "got True"),
        (2, "not an order"),
        (True, "not an order"),
        (None, "not an order"),
        (Outcome.LEFT, "cannot order 3 items"),
    ],
)
def test_invalid_order_is_rejected(reply, message):
    with pytest.raises(InputError, match=message):
        to_list_answer(reply, 3)


@pytest.mark.parametrize("reply", [[], Order([1], is_prefix=False)])
def test_order_without_information_is_a_skip(reply):
    assert to_list_answer(reply, 3).outcome is Outcome.SKIP


def test_removing_an_item_keeps_the_order_of_the_others():
    ids = [[0, 1, 2, 3], [0, 1, 2, 3], [1, 0, 2, 3], [0, 1, -1, -1]]
    ranks = [[2, 0, 3, 1], [3, 0, 3, 3], [3, 3, 0, 3], [0, 1, -1, -1]]
    votes = select_voted_items(Answers.from_orders(ids, ranks), np.array([0, -1, 1, 2], np.int32))
    assert votes.list_item_ids() == [[0, 1, 2], [0, 1, 2]]
    assert votes.get_rank_matrix().tolist() == [[1, 2, 0], [2, 0, 2]]
