import json
import multiprocessing
import os
import signal
from pathlib import Path

import pytest

from duelrank.analysis.benchmark import SpecOracleFactory, TrialConfig, run_benchmark

ORACLE = "simulated:bradley-terry n=40 fresh=true"


@pytest.mark.slow
def test_bench_metrics_do_not_depend_on_job_count(cli):
    command = "bench --sort --strategy swiss --per-item 4 --seeds 4 --format json --oracle"
    (serial,), (parallel,) = (
        json.loads(cli(command, ORACLE, f"--jobs={jobs}").stdout) for jobs in (1, 2)
    )
    assert serial["kendall_distance"] == parallel["kendall_distance"] > 0


@pytest.mark.slow
def test_interrupted_benchmark_terminates_workers_and_keeps_environment():
    environment, existing_children = dict(os.environ), set(multiprocessing.active_children())
    config = TrialConfig(SpecOracleFactory(ORACLE), "heap", 4, 3)
    rows = run_benchmark([config] * 500, range(2), jobs=2)
    next(rows)
    workers = set(multiprocessing.active_children()) - existing_children
    assert dict(os.environ) == environment
    with pytest.raises(KeyboardInterrupt):
        rows.throw(KeyboardInterrupt())
    assert len(workers) == 2
    for worker in workers:
        # The pool's thread joins the worker too, so one join may return without the exit code.
        while worker.exitcode is None:
            worker.join()
        assert worker.exitcode == -signal.SIGTERM


def test_bench_prints_table_and_saves_plot(cli):
    command = "bench --strategy heap --per-item 3 --seeds 2 --jobs 1 --plot out.svg --oracle"
    assert "±" in cli(command, ORACLE).stdout
    assert "comparisons per item</text>" in Path("out.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--strategy nope", "Unknown strategy"),
        ("--oracle human", "known true scores"),
        ("--per-item 3,x", "not a list"),
        ("--plot out.doc", "must end in"),
    ],
)
def test_bench_rejects_invalid_arguments(cli, arguments, expected_message):
    assert expected_message in cli(f"bench {arguments}", code=2).stderr
