import asyncio
import contextvars
import logging
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from judges import RecordingJudge, get_comparisons

import duelrank

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


async def is_larger(a, b):
    await asyncio.sleep(0)
    return a > b


@pytest.mark.parametrize(
    "oracle",
    [
        is_larger,
        lambda a, b: is_larger(a, b),
        lambda a, b: a > b,
        duelrank.FunctionOracle(is_larger, batched=True),
    ],
    ids=["async", "returns-awaitable", "plain", "batched"],
)
def test_async_run_asks_the_same_questions_as_the_sync_run(oracle):
    result = asyncio.run(duelrank.sort_async(range(12), oracle, seed=3))
    assert result.ranking == list(range(11, -1, -1))
    assert get_comparisons(result) == get_comparisons(duelrank.sort(range(12), oracle, seed=3))


def test_loop_keeps_running_while_the_strategy_or_a_plain_judge_blocks():
    tick_count = 0

    def wait_for_ticks():
        expected, deadline = tick_count + 2, time.monotonic() + 30
        while tick_count < expected:
            assert time.monotonic() < deadline, "the event loop is blocked"
            time.sleep(0.001)

    class BlockingStrategy(duelrank.RoundBased):
        def run(self):
            wait_for_ticks()
            yield [(0, 1)]

    def blocking_judge(a, b):
        wait_for_ticks()
        return a > b

    async def main():
        nonlocal tick_count
        run = duelrank.top_k_async(range(2), blocking_judge, 1, strategy=BlockingStrategy())
        task = asyncio.create_task(run)
        while not task.done():
            tick_count += 1
            await asyncio.sleep(0.001)
        return task.result()

    assert asyncio.run(main()).top == [1]


def test_judge_uses_the_futures_semaphores_and_context_of_the_callers_loop():
    user = contextvars.ContextVar("user")

    async def main():
        loop, semaphore = asyncio.get_running_loop(), asyncio.Semaphore(2)
        user.set("caller")

        async def judge(a, b):
            assert user.get() == "caller"
            async with semaphore:
                future = loop.create_future()
                loop.call_later(0.001, future.set_result, a > b)
                return await future

        return await duelrank.top_k_async(range(20), judge, 3, workers=8)

    assert asyncio.run(main()).top == [19, 18, 17]


@pytest.mark.parametrize("workers", [1, 8])
def test_cancellation_starts_no_further_call_and_keeps_every_answer(workers):
    started = []

    async def main():
        async def judge(a, b):
            started.append((a, b))
            if len(started) == 20:
                task.cancel()
            await asyncio.sleep(0.01)
            return a > b

        oracle = duelrank.FunctionOracle(judge, max_call_cost=0.01)
        options = {"workers": workers, "store": "duelrank.db", "session": "s"}
        task = asyncio.create_task(duelrank.top_k_async(range(100), oracle, 5, **options))
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.sleep(0.1)

    asyncio.run(main())
    audit = duelrank.audit("duelrank.db")
    assert (len(started), audit.comparisons, audit.cost, audit.unknown) == (20, 20, 0.2, 0)
    judge = RecordingJudge()
    duelrank.top_k(range(100), judge, 5, store="duelrank.db", session="s")
    assert set(judge.pairs).isdisjoint(map(frozenset, started))


@pytest.mark.parametrize("store", [None, "duelrank.db"])
def test_cancellation_ends_a_judge_that_never_returns(store, monkeypatch):
    monkeypatch.setattr("duelrank.execution.async_runner.CANCELLATION_TIMEOUT", 0.05)

    async def main():
        is_called = asyncio.Event()

        async def judge(a, b):
            is_called.set()
            await asyncio.Future()

        task = asyncio.create_task(duelrank.sort_async(range(5), judge, store=store))
        await is_called.wait()
        task.cancel()
        await asyncio.wait([task], timeout=30)
        return task.cancelled(), len(asyncio.all_tasks())

    assert asyncio.run(main()) == (True, 1)


def test_errors_reach_the_caller_with_the_partial_result():
    with pytest.raises(duelrank.OracleError, match="ZeroDivisionError") as raised:
        asyncio.run(
            duelrank.sort_async(
                range(9), RecordingJudge(override_call=4, override=ZeroDivisionError())
            )
        )
    assert raised.value.result.comparisons == 3
    with pytest.raises(duelrank.InputError, match="budget"):
        asyncio.run(duelrank.sort_async(range(9), is_larger, budget=-1))
    with pytest.raises(TypeError, match="budgte"):
        asyncio.run(duelrank.sort_async(range(9), is_larger, budgte=1))


def test_concurrent_runs_share_an_llm_oracle_through_its_async_client(server, llm, monkeypatch):
    monkeypatch.setattr("openai.OpenAI", None)
    oracle = llm()

    async def main():
        runs = (duelrank.sort_async(range(count), oracle, workers=2) for count in (2, 7))
        return await asyncio.gather(*runs)

    results = asyncio.run(main())
    assert [result.ranking for result in results] == [[1, 0], [6, 5, 4, 3, 2, 1, 0]]
    assert sum(result.comparisons for result in results) == len(server.requests)


@pytest.mark.usefixtures("_short_retry_delays")
def test_retries_and_progress_are_logged(caplog):
    judge = RecordingJudge(override_call=2, override=duelrank.TryAgain("Busy."))
    with caplog.at_level(logging.INFO, "duelrank"):
        asyncio.run(duelrank.sort_async(range(5), judge, budget=6))
    assert caplog.messages[0] == "0 of 6 comparisons"
    assert any(message.startswith("Busy. Trying again") for message in caplog.messages)


@pytest.mark.parametrize("workers", [1, 4])
def test_ctrl_c_stops_a_sync_run_inside_asyncio_run(workers):
    calls = []

    def judge(a, b):
        calls.append((a, b))
        if len(calls) == 10:
            signal.raise_signal(signal.SIGINT)
        time.sleep(0.005)
        return a > b

    async def main():
        duelrank.top_k(range(100), judge, 5, workers=workers, store="duelrank.db")

    with pytest.raises(KeyboardInterrupt):
        asyncio.run(main())
    assert len(calls) < 10 + 2 * workers
    assert duelrank.audit("duelrank.db").comparisons >= len(calls) - 1


def test_programs_own_signal_handler_runs_after_the_run_has_stopped():
    received = []
    previous_handler = signal.signal(signal.SIGINT, lambda *_: received.append(len(judge.calls)))
    judge = RecordingJudge()

    def interrupting_judge(a, b):
        if len(judge.calls) == 5:
            signal.raise_signal(signal.SIGINT)
        return judge(a, b)

    try:
        with pytest.raises(duelrank.Interrupted):
            duelrank.sort(range(50), interrupting_judge)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert received == [5]


def test_interrupt_withdraws_calls_that_are_queued_in_an_executor():
    calls = []

    def judge(a, b):
        calls.append((a, b))
        if len(calls) == 1:
            time.sleep(0.2)  # so that the other calls are queued
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.5)
        return a > b

    oracle = duelrank.FunctionOracle(judge, max_call_cost=1)
    with ThreadPoolExecutor(1) as executor, pytest.raises(duelrank.Interrupted) as raised:
        duelrank.sort(range(50), oracle, workers=20, executor=executor)
    assert raised.value.result.cost == len(calls) <= 3


def test_shared_oracle_is_closed_once_after_its_last_run():
    class ClosingOracle(duelrank.Oracle):
        close_count = 0

        async def compare(self, left, right):
            if left >= 10:
                is_started.set()
                await is_released.wait()
            return left > right

        def close(self):
            self.close_count += 1

    async def main():
        task = asyncio.create_task(duelrank.sort_async([10, 11], oracle))
        await is_started.wait()
        await duelrank.sort_async([0, 1], oracle)
        assert oracle.close_count == 0
        is_released.set()
        await task

    oracle, is_started, is_released = ClosingOracle(), asyncio.Event(), asyncio.Event()
    asyncio.run(main())
    assert oracle.close_count == 1


def test_cancellation_carries_the_result_so_far():
    async def main():
        async def judge(a, b):
            calls.append((a, b))
            if len(calls) == 6:
                task.cancel()
                await asyncio.Future()
            return a > b

        calls = []
        task = asyncio.create_task(duelrank.sort_async(range(20), judge))
        with pytest.raises(asyncio.CancelledError) as raised:
            await task
        return raised.value.result

    assert asyncio.run(main()).comparisons == 5
