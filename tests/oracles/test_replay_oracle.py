from collections import Counter

import numpy as np
import pytest
from judges import RecordingJudge, get_comparisons

import duelrank
from duelrank import Outcome
from duelrank.core.questions import Questions
from duelrank.core.utils.arrays import to_id_array

LOG = """left,right,winner,worker
a,b,left,w1
b,a,left,w2
a,b,tie,w3
b,c,left,w1
d,c,right,w2
"""


@pytest.mark.parametrize("strategy", ["auto", "random", "all-pairs"])
def test_replay_returns_each_vote_once_with_logged_sides(write_file, strategy):
    oracle = duelrank.make_oracle(f"replay:{write_file('log.csv', LOG)}")
    result = duelrank.sort(None, oracle, strategy=strategy, budget=50)
    rows = [f"{row.left},{row.right},{row.outcome},{row.judge}" for row in result.log]
    assert sorted(rows) == sorted(LOG.splitlines()[1:])
    assert result.stop_reason == "exhausted"


def test_replay_does_not_repeat_votes_across_legs(write_file):
    oracle = duelrank.make_oracle(f"replay:{write_file('log.csv', LOG)}")
    for budget in range(1, 6):
        result = duelrank.sort(None, oracle, budget=budget, store="s.db", session="s", seed=budget)
    assert len(set(get_comparisons(result))) == 5


def test_resample_draws_votes_uniformly(write_file):
    oracle = duelrank.make_oracle(f"replay:{write_file('log.csv', LOG)}", resample="true")
    vote_counts = Counter(get_comparisons(duelrank.sort(["a", "b"], oracle, budget=900, seed=1)))
    assert len(vote_counts) == 3
    assert min(vote_counts.values()) > 250


def test_missing_pair_is_unavailable_and_not_counted(write_file):
    class RandomPairStrategy(duelrank.Strategy):
        def ask(self, limit):
            return [self.task.rng.choice(self.task.n, 2, replace=False)]

    oracle = duelrank.make_oracle(f"replay:{write_file('log.csv', LOG)}")
    result = duelrank.sort(None, oracle, strategy=RandomPairStrategy(), budget=50)
    missing = [{row.left, row.right} for row in result.log if row.outcome is Outcome.UNAVAILABLE]
    assert sorted(map(sorted, missing)) == [["a", "c"], ["a", "d"], ["b", "d"]]
    assert result.comparisons == 5


def test_log_with_both_orders_is_ordered_and_not_fresh(write_file):
    write_file("log.csv", "left,right,winner\na,b,left\nb,a,left\n")
    oracle = duelrank.make_oracle("replay:log.csv")
    assert (oracle.fresh, oracle.ordered) == (False, True)
    assert len(set(get_comparisons(duelrank.sort(None, oracle, budget=9)))) == 2


def test_replay_reads_a_stored_session():
    first = duelrank.sort(list("abcdefgh"), RecordingJudge(), store="old.db", session="old")
    oracle = duelrank.make_oracle("replay:sqlite:///old.db", session="old")
    replayed = duelrank.sort(None, oracle, budget=99)
    assert sorted(get_comparisons(replayed)) == sorted(get_comparisons(first))
    assert replayed.ranking == first.ranking


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0, 2, 4, 4, 4, 4, 4, 4, 4]),
        ({"resample": True}, [0, 0, 0, 2, 0, 0, 0, 2, 0, 0]),
        ({"resample": True, "toss_ties": True}, [0, 0, 0, 1, 0, 0, 0, 1, 0, 0]),
    ],
)
def test_vote_order_matches_release_0_1(write_file, options, expected):
    oracle = duelrank.make_oracle(f"replay:{write_file('log.csv', LOG)}", **options)
    oracle.prepare(oracle.own_items(), seed=7)
    repeats = np.arange(10)
    questions = Questions.from_pairs(
        to_id_array([0] * 10), to_id_array([1] * 10), to_id_array(repeats), repeats
    )
    assert oracle.compare_batch(questions).outcome.tolist() == expected


ORDERS = "ranking,count\nP>Q>R>S,3\nP>R=Q,1\nT>U,1\n"


def test_replay_of_orders_gives_each_implied_pair_once(write_file):
    oracle = duelrank.make_oracle(f"replay:{write_file('orders.csv', ORDERS)}")
    available = oracle.prepare(oracle.own_items(), 0)
    assert (oracle.max_items, available.counts.sum()) == (2, 3 * 6 + 3 + 1)


def test_replay_of_orders_answers_list_with_shared_items(write_file):
    oracle = duelrank.make_oracle(f"replay:{write_file('orders.csv', ORDERS)}", max_items=3)
    oracle.prepare(oracle.own_items(), 0)

    def ask(ids, count):
        positions = tuple(to_id_array([item_id] * count) for item_id in ids)
        return oracle.compare_batch(Questions.from_positions(positions, np.arange(count)))

    counts = Counter(map(tuple, ask([2, 0, 1], 400).get_rank_matrix().tolist()))
    assert counts.keys() == {(2, 0, 1), (1, 0, 1)}
    assert counts[2, 0, 1] == pytest.approx(300, abs=35)
    assert ask([5, 0, 4], 1).get_rank_matrix().tolist() == [[1, -1, 0]]
    assert ask([0, 4], 1).outcome.tolist() == [Outcome.UNAVAILABLE]


@pytest.mark.slow
def test_top_k_asks_lists_of_replayed_orders(write_file):
    file = write_file("orders.csv", "ranking\nP>Q>R>S>T>U\nP>R>Q>S>U>T\n")
    oracle = duelrank.make_oracle(f"replay:{file}", max_items=4)
    result = duelrank.top_k(None, oracle, 1, budget=10, seed=0)
    assert (result.ranking[0], result.log.answers.has_lists) == ("P", True)


def test_replay_rejects_lists_from_log_of_pairs(write_file):
    with pytest.raises(duelrank.InputError, match="needs a log of orders"):
        duelrank.make_oracle(f"replay:{write_file('log.csv', LOG)}", max_items=3)
