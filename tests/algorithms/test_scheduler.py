import numpy as np
import pytest

import duelrank
from duelrank import Answers, Comparisons, StopReason
from duelrank.algorithms.scheduler import create_scheduler
from duelrank.algorithms.strategies.adaptive import AdaptivePairs
from duelrank.core.answers import NO_ANSWERS
from duelrank.core.budget import Goal
from duelrank.core.items import Items
from duelrank.core.session_state import Plan


class Chain(duelrank.Strategy):
    """Compares neighbors one at a time, and returns None while a question is open."""

    def start(self, task):
        super().start(task)
        self.asked_count = self.answered_count = 0

    def ask(self, limit):
        if self.asked_count > self.answered_count or self.asked_count == self.task.n - 1:
            return None
        self.asked_count += 1
        return [(self.asked_count - 1, self.asked_count)]

    def tell(self, answers):
        self.answered_count += len(answers)


def create_adaptive_scheduler(seed):
    plan = Plan(Goal(3, budget=100), 20, AdaptivePairs.name, {}, seed, None)
    log = Comparisons(Items(range(20)), NO_ANSWERS, fresh=False)
    return create_scheduler(plan, 0, log, AdaptivePairs(), None)


def answer_questions(scheduler, batch_count):
    batches = []
    for _ in range(batch_count):
        questions = scheduler.select_questions(4)
        batches.append(questions.to_answers(questions.left < questions.right))
        scheduler.record_answers(batches[-1])
    return Answers.concatenate(batches)


def test_ask_returning_none_stops_when_no_question_is_open():
    result = duelrank.sort(range(5), lambda a, b: a > b, strategy=Chain(), budget=50)
    assert (result.comparisons, result.stop_reason) == (4, StopReason.COMPLETE)


def test_ask_returning_none_waits_for_open_question():
    session = duelrank.Session(range(5), strategy=Chain(), budget=50)
    [question] = session.ask(10)
    assert session.ask(10) == []
    assert not session.finished
    session.tell(question, True)
    assert len(session.ask(10)) == 1


def test_replay_log_restores_state():
    original, replayed = create_adaptive_scheduler(seed=1), create_adaptive_scheduler(seed=1)
    assert replayed.replay_log(answer_questions(original, 10), limit=4)
    expected, actual = answer_questions(original, 3), answer_questions(replayed, 3)
    assert np.array_equal((actual.left, actual.right), (expected.left, expected.right))


def test_replay_log_returns_false_for_other_questions():
    answers = answer_questions(create_adaptive_scheduler(seed=1), 10)
    assert not create_adaptive_scheduler(seed=2).replay_log(answers, limit=4)


def test_strategy_exception_is_wrapped_in_strategy_error():
    class Failing(Chain):
        def tell(self, answers):
            raise KeyError("missing")

    with pytest.raises(duelrank.StrategyError, match="strategy Failing raised KeyError"):
        duelrank.sort(range(5), lambda a, b: a > b, strategy=Failing())
