import random
import sqlite3
from contextlib import closing
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from judges import RecordingJudge, get_comparisons

import duelrank
from duelrank import Outcome, Session

ANYTIME_STRATEGIES = ["auto", "adaptive", "random", "all-pairs"]


def measure_noisy_recall(strategy, max_open, seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 2, 200)
    session = Session(range(200), 10, strategy=strategy, budget=2000, fresh=True, seed=seed)
    open_questions, answer_count = [], 0
    while open_questions := open_questions + session.ask(max_open - len(open_questions)):
        assert len(open_questions) == min(max_open, 2000 - answer_count)
        question = open_questions.pop(rng.integers(len(open_questions)))
        score_difference = scores[question.left] - scores[question.right]
        session.tell(question, score_difference > rng.logistic())
        answer_count += 1
    assert session.finished
    return np.isin(session.result().top, np.argsort(-scores)[:10]).mean()


@pytest.mark.parametrize("strategy", ["random", "all-pairs"])
def test_passive_strategies_keep_64_questions_open(strategy):
    assert measure_noisy_recall(strategy, 64, seed=1) >= 0.4


@pytest.mark.slow
def test_adaptive_recall_with_64_open_questions_answered_out_of_order():
    assert np.mean([measure_noisy_recall("auto", 64, seed) for seed in range(8)]) >= 0.85


@pytest.mark.parametrize("strategy", ANYTIME_STRATEGIES)
def test_ask_does_not_repeat_open_pairs(strategy):
    questions = Session(range(12), 3, strategy=strategy, budget=500).ask(100)
    assert len(questions) == len({frozenset(question) for question in questions}) == 66


def test_out_of_order_noiseless_answers_give_exact_top():
    session, open_questions, rng = Session(range(200), 10, seed=2), [], random.Random(2)
    while open_questions := open_questions + session.ask(64 - len(open_questions)):
        question = open_questions.pop(rng.randrange(len(open_questions)))
        session.tell(question, question.left > question.right)
    assert session.result().top == list(range(199, 189, -1))
    assert session.comparisons < 800


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    strategy=st.sampled_from(ANYTIME_STRATEGIES),
    n=st.integers(1, 15),
    budget=st.integers(0, 80),
    max_open=st.integers(1, 20),
    fresh=st.booleans(),
    seed=st.integers(0, 999),
)
@pytest.mark.slow
def test_log_and_counts_match_answers_in_any_order(strategy, n, budget, max_open, fresh, seed):
    rng, open_questions, expected_log = random.Random(seed), [], []
    session = Session(range(n), strategy=strategy, budget=budget, fresh=fresh, seed=seed)
    while open_questions := open_questions + session.ask(max_open - len(open_questions)):
        assert session.comparisons + len(open_questions) <= budget
        question = open_questions.pop(rng.randrange(len(open_questions)))
        outcome = rng.choices(list(Outcome)[:6], [9, 9, 3, 1, 1, 1])[0]
        session.tell(question, outcome)
        expected_log.append((*question, outcome))
    result = session.result()
    votes = [frozenset(reply[:2]) for reply in expected_log if reply[2] <= Outcome.TIE]
    assert get_comparisons(result) == expected_log
    assert result.comparisons == len(votes)
    assert fresh or len(set(votes)) == len(votes)
    assert sorted(result.ranking) == list(range(n))


def test_tell_rejects_second_answer_to_a_question():
    session = Session(range(5))
    question = session.ask()
    session.tell(question, True)
    with pytest.raises(duelrank.InputError, match="not open"):
        session.tell(question.number, True)
    assert session.comparisons == 1


def test_invalid_answer_leaves_question_open():
    session = Session(range(5))
    question = session.ask()
    with pytest.raises(duelrank.InputError, match="'yes' is not an answer"):
        session.tell(question, "yes")
    session.tell(question, False)
    assert session.result().log[0].outcome is Outcome.RIGHT


def test_undone_vote_stays_in_log_and_is_excluded_from_result(sql):
    with Session(["a", "b"], store="duelrank.db") as session:
        first = session.ask()
        session.tell(first, first.left == "a")
        assert session.undo()
        repeated = session.ask()
        session.tell(repeated, repeated.left == "b")
        assert session.ask() is None
    result = session.result()
    assert (result.ranking, result.comparisons) == (["b", "a"], 2)
    assert sql("SELECT undone FROM comparisons ORDER BY seq") == [(1,), (0,)]
    assert duelrank.audit("duelrank.db").verified


def test_open_question_stays_charged_after_reopening():
    options = {"store": "s.db", "session": "s", "max_call_cost": 0.01, "max_cost": 0.05}
    with Session(range(20), **options) as session:
        first, *_ = session.ask(3)
        session.tell(first, True)
    with Session(range(20), **options) as session:
        assert len(session.ask(10)) == 2
    assert duelrank.audit("s.db").unknown == 4


def test_withdrawn_question_is_not_charged():
    with Session(range(9), store="s.db", max_call_cost=1) as session:
        session.withdraw(session.ask())
        assert session.cost == 0
    assert duelrank.audit("s.db").unknown == 0


def test_session_asks_same_questions_as_top_k():
    session = Session(range(50), 3, seed=4)
    for question in session:
        session.tell(question, question.left > question.right)
    assert get_comparisons(session.result()) == get_comparisons(
        duelrank.top_k(range(50), RecordingJudge(), 3, seed=4)
    )


def test_finished_is_true_once_budget_is_spent():
    session = Session(range(9), budget=3)
    while not session.finished:
        session.tell(session.ask(), duelrank.Answer(True, cost=Decimal("0.01")))
    assert (session.comparisons, session.cost) == (3, 0.03)
    assert session.result().stop_reason == "budget"


def test_tell_rejects_question_from_another_session():
    session, other_session = Session(["a", "b"]), Session(["x", "y"])
    other_session.ask()
    with pytest.raises(duelrank.InputError, match="another session"):
        other_session.tell(session.ask(), True)


class CountingStrategy(duelrank.Strategy):
    """Asks adjacent pairs, one per call of `ask`, and counts those calls."""

    ask_count = 0

    def ask(self, limit):
        self.ask_count += 1
        return [(self.ask_count - 1, self.ask_count)] if self.ask_count <= 4 else []


def test_queries_neither_call_strategy_nor_write_to_store():
    strategy = CountingStrategy()

    def assert_queries_have_no_side_effects(is_finished, comparison_count, cost):
        expected = strategy.ask_count, list(connection.iterdump())
        assert session.finished is is_finished
        assert (session.comparisons, session.cost) == (comparison_count, cost)
        assert session.result().comparisons == comparison_count
        assert (strategy.ask_count, list(connection.iterdump())) == expected

    with (
        Session(range(5), strategy=strategy, store="s.db", max_call_cost=1) as session,
        closing(sqlite3.connect("s.db")) as connection,
    ):
        for index in range(4):
            assert_queries_have_no_side_effects(False, index, index)
            question = session.ask()
            assert_queries_have_no_side_effects(False, index, index + 1)
            session.tell(question, question.left > question.right)
        assert_queries_have_no_side_effects(True, 4, 4)
        assert connection.execute("SELECT count(*) FROM comparisons").fetchone() == (4,)
    assert strategy.ask_count > 4
