"""Concurrent runs that share one oracle."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from chat_server import create_error_reply

import duelrank
from duelrank.execution import active_runs


def test_each_run_keeps_its_own_reservation_and_rejected_items(server, llm):
    """With no usage in the replies, each call is charged its run's reservation."""
    server.judge = lambda a, b: {"content": "A", "usage": None}
    item_sets = [
        [str(number).zfill(size) for number in range(5)] + extra_items
        for size, extra_items in ((3000, []), (1, ["9" * 50_000]), (300, []))
    ]
    options = {"budget": 8, "max_cost": 0.05, "seed": 1, "strategy": "random"}

    async def run_concurrently(oracle):
        runs = (duelrank.sort_async(items, oracle, **options) for items in item_sets)
        return await asyncio.gather(*runs)

    expected = [duelrank.sort(items, llm(), **options) for items in item_sets]
    server.delay = lambda: 0.02
    actual = asyncio.run(run_concurrently(llm()))
    assert [(r.cost, r.ranking) for r in actual] == [(r.cost, r.ranking) for r in expected]


def test_batched_function_gets_each_runs_own_items():
    barrier = threading.Barrier(2, timeout=60)

    class SynchronizedOracle(duelrank.FunctionOracle):
        def prepare(self, items, seed):
            super().prepare(items, seed)
            barrier.wait()

    oracle = SynchronizedOracle(lambda a, b: a > b, batched=True)
    with ThreadPoolExecutor(2) as executor:
        results = executor.map(lambda items: duelrank.sort(items, oracle), ([1, 2, 3], [9, 8, 7]))
    assert [result.ranking for result in results] == [[3, 2, 1], [9, 8, 7]]


def test_later_runs_know_which_parameters_the_server_rejects(server, llm):
    server.script, oracle = [create_error_reply(400, message="No logprobs here.")], llm()
    for _ in range(2):
        duelrank.sort(range(2), oracle, budget=1)
    assert ["logprobs" in request for request in server.requests] == [True, False, False]


@pytest.mark.parametrize("workers", [1, 2])
def test_delay_that_one_run_is_asked_for_holds_back_another(monkeypatch, workers):
    call_times = []
    oracle = duelrank.FunctionOracle(lambda a, b: call_times.append(time.monotonic()) or a > b)
    with active_runs.track_run(oracle) as pause:

        def start_pause(self, items, seed):
            pause.end_time = time.monotonic() + 0.3

        monkeypatch.setattr(duelrank.FunctionOracle, "prepare", start_pause)
        assert duelrank.sort(range(3), oracle, workers=workers).ranking == [2, 1, 0]
    assert min(call_times) >= pause.end_time
