import pytest
from judges import RecordingJudge

import duelrank
from duelrank.core.budget import Goal
from duelrank.execution.calls import CallResult, create_failure
from duelrank.execution.dispatcher import Dispatcher
from duelrank.session.config import SessionConfig
from duelrank.session.controller import SessionController


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def dispatcher(clock):
    oracle = duelrank.FunctionOracle(RecordingJudge(), max_call_cost=1)
    with SessionController(SessionConfig(range(10), oracle, Goal(max_cost=3), "random")) as session:
        yield Dispatcher(session, clock)


def test_requested_delay_holds_back_all_calls_until_the_clock_passes_it(dispatcher, clock):
    question = dispatcher.get_next_calls(1)
    dispatcher.complete_calls([create_failure(question, duelrank.TryAgain(wait=60, billed=False))])
    clock.now = 59
    assert (len(dispatcher.get_next_calls(5)), dispatcher.get_retry_delay()) == (0, 1)
    clock.now = 60
    retry = dispatcher.get_next_calls(5)
    assert (retry.left, retry.right, retry.number) == (question.left, question.right, 1)
    dispatcher.complete_calls([CallResult(retry, retry.to_answers(duelrank.Outcome.LEFT))])
    assert dispatcher.controller.cost == 1


def test_billed_retries_back_off_exponentially_and_stop_at_the_cap(dispatcher, clock):
    for minimum_delay in (0.5, 1, 2):
        question = dispatcher.get_next_calls(1)
        dispatcher.complete_calls([create_failure(question, duelrank.TryAgain())])
        assert minimum_delay <= dispatcher.get_retry_delay() <= 1.25 * minimum_delay + 1e-9
        clock.now += 10
    assert len(dispatcher.get_next_calls(1)) == 0
    assert (dispatcher.controller.cost, dispatcher.controller.stop_reason) == (3, "max_cost")
