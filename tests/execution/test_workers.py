import asyncio
import json
import multiprocessing
import operator
import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import duelrank
from duelrank import FunctionOracle


def test_slow_call_does_not_block_other_workers():
    calls, others_done = [], threading.Event()

    def judge(a, b):
        calls.append(a)
        if len(calls) == 1:
            assert others_done.wait(30)
        elif len(calls) >= 200:
            others_done.set()
        return a > b

    assert duelrank.top_k(range(100), judge, 5, budget=200, workers=4).comparisons == 200


def test_async_calls_overlap():
    barrier = asyncio.Barrier(8)

    async def judge(a, b):
        await asyncio.wait_for(barrier.wait(), 20)
        return a > b

    assert duelrank.sort(range(99), judge, budget=16, workers=8).comparisons == 16


@pytest.mark.parametrize("batched", [False, True])
def test_all_workers_of_executor_are_used(batched):
    barrier = threading.Barrier(3, timeout=20)

    def judge(a, b):
        barrier.wait()
        return a > b

    with ThreadPoolExecutor(3) as pool:
        result = duelrank.sort(range(99), FunctionOracle(judge, batched), budget=3, executor=pool)
    assert result.comparisons == 3


def test_process_pool_runs_function_and_llm_oracles(server, llm):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert duelrank.top_k(range(9), operator.gt, 1, executor=pool).top == [8]
        assert duelrank.sort(range(9), llm(), budget=4, executor=pool).cost == server.bill > 0


class CallCounter(duelrank.Oracle):
    """Reports how often this instance was called, as the note of each answer."""

    call_count = 0

    def compare(self, left, right):
        self.call_count += 1
        return duelrank.Answer(left > right, note=str(self.call_count))


def test_oracle_keeps_state_in_process_pool_worker():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = duelrank.sort(range(9), CallCounter(), budget=4, executor=pool)
    assert [row.note for row in result.log] == ["1", "2", "3", "4"]


def test_unpicklable_oracle_raises_without_cost():
    oracle = FunctionOracle(lambda a, b: a > b, max_call_cost=1)
    with (
        ProcessPoolExecutor(1) as pool,
        pytest.raises(duelrank.InputError, match="cannot be pickled") as raised,
    ):
        duelrank.sort(range(9), oracle, executor=pool)
    assert raised.value.result.cost == 0


def test_shut_down_executor_raises_without_cost():
    with ThreadPoolExecutor(2) as pool:
        oracle = FunctionOracle(operator.gt, max_call_cost=1)
    with pytest.raises(duelrank.OracleError, match="executor rejected a call") as raised:
        duelrank.sort(range(9), oracle, executor=pool)
    assert raised.value.result.cost == 0


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    directory = str(tmp_path_factory.mktemp("dask"))
    with (
        LocalCluster(n_workers=2, local_directory=directory, **options) as cluster,
        Client(cluster, set_as_default=False) as dask_client,
    ):
        yield dask_client


@pytest.mark.slow
def test_dask_runs_every_call_on_workers_with_unmodified_items(client):
    calls = Path("calls").absolute()

    def judge(a, b):
        with calls.open("a") as file:
            file.write(f"{os.getpid()}\n")
        return a[1] > b[1]

    items = {"low": (abs, -9), "high": (abs, 1)}
    oracle = FunctionOracle(judge, fresh=True)
    result = duelrank.sort(items, oracle, budget=40, executor=client.get_executor())
    process_ids = calls.read_text().split()
    assert (result.ranking, len(process_ids), len(set(process_ids))) == (["high", "low"], 40, 2)


@pytest.mark.slow
def test_cli_sends_python_file_to_cluster(client, cli, project):
    command_line = f"top {project}/examples/elements.csv -k 3 --budget 60 --format json --oracle"
    judge = f"python:{project}/examples/judge.py:heavier"
    result = cli(command_line, judge, "--dask", client.scheduler.address)
    assert json.loads(result.stdout)["comparisons"] == 60


@pytest.mark.slow
def test_dask_runs_judge_file_with_lazy_imports(client, write_file):
    source = """
lazy import wsgiref.util
lazy import package_that_is_not_installed
lazy from fractions import Fraction

def parse(text):
    return (lambda: Fraction(text))()

def compare(a, b):
    return wsgiref.util.is_hop_by_hop("upgrade") and parse(a) > parse(b)
"""
    oracle = duelrank.make_oracle(f"python:{write_file('lazy_judge.py', source)}:compare")
    result = duelrank.sort(["1/3", "1/2"], oracle, executor=client.get_executor())
    assert result.ranking == ["1/2", "1/3"]


@pytest.mark.slow
def test_paid_calls_leave_no_events_on_scheduler(client):
    oracle, executor = FunctionOracle(operator.gt, max_call_cost=1), client.get_executor()
    assert duelrank.sort(range(9), oracle, budget=8, executor=executor).cost == 8
    executor.shutdown()
    with pytest.raises(duelrank.OracleError):
        duelrank.sort(range(9), oracle, executor=executor)
    assert list(client.cluster.scheduler.extensions["events"]._events) == []


@pytest.mark.slow
def test_task_rerun_by_dask_is_charged_again(client):
    calls = Path("calls").absolute()

    def judge(a, b):
        is_first_call = not calls.exists()
        with calls.open("a") as file:
            file.write("x")
        if is_first_call:
            os._exit(1)
        return a > b

    oracle = FunctionOracle(judge, max_call_cost=1)
    result = duelrank.sort(range(2), oracle, executor=client.get_executor())
    assert (result.ranking, result.cost, calls.read_text()) == ([1, 0], 2, "xx")
