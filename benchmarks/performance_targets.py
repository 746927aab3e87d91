"""Time and memory of the largest jobs, the overhead per comparison, and the cold start.

`python benchmarks/performance_targets.py [PART]...` runs every part, or those named.
"""

import contextlib
import sys
import tempfile
import time
import timeit
from functools import partial

from measurement import measure_call, measure_command

import duelrank

MILLION_ITEM_OPTIONS = "--oracle simulated:flip -o n=1e6 -o q=0.1 -o seed=78"


def find_top_items(n):
    judge = duelrank.make_oracle("simulated:flip", n=n, q=0.1, seed=78)
    return duelrank.top_k(None, judge, 35, budget=round(2.77 * n), seed=1)


def measure_million_items():
    find_top_items(10_000)
    print(
        "a million items, log in memory (5 s, 1 GB):", measure_call(lambda: find_top_items(10**6))
    )
    measurement = measure_command(
        f"top -k 35 {MILLION_ITEM_OPTIONS} --budget 2770000 --session all"
    )
    print("a million items, every comparison in SQLite (25 s, 1 GB):", measurement)
    print("  its audit, 2.77 million comparisons:", measure_command("audit all"))


def measure_audit():
    measure_command("top -k 35 --oracle simulated:flip -o n=2e5 --budget 1000000 --session part")
    print(
        "audit of a million comparisons, integrity (10 s):",
        measure_command("audit part --no-recompute"),
    )
    print("audit of a million comparisons, in full:", measure_command("audit part"))


def compare_with_flips(a, b):
    return (a > b) != (hash((a * b, a + b)) % 10 == 0)


def run_session(items, budget):
    with duelrank.Session(items, 10, budget=budget, seed=1) as session:
        for question in session:
            session.tell(question, compare_with_flips(question.left, question.right))


def measure_loop_overhead():
    """Print the least CPU time per comparison over five runs, of which the first may compile."""
    runs = {
        "top_k": (partial(duelrank.top_k, oracle=compare_with_flips, seed=1), 10_000, 100_000),
        "sort": (partial(duelrank.sort, oracle=compare_with_flips, seed=1), 10_000, 100_000),
        "Session": (run_session, 1000, 5000),
    }
    for name, (run, item_count, budget) in runs.items():
        job = partial(run, range(item_count), budget=budget)
        seconds = min(timeit.repeat(job, "import gc; gc.enable()", time.process_time, 5, 1))
        print(f"{name}, {item_count:,} items: {seconds / budget * 1e6:.1f} µs per comparison")


def measure_first_run():
    measure_command("top --oracle simulated:flip -o n=50 --session made")
    measure_command("export made --output log.csv")
    flips = duelrank.make_oracle("simulated:flip", n=50, seed=78).passive_log(500)
    flips.to_pandas()[["left", "right", "outcome"]].to_csv("flips.csv", index=False)
    for command_line in (
        "top --oracle simulated:flip -o n=50 --new",
        "rank log.csv",
        "rank flips.csv",  # on which the default model samples Gibbs
        "rank log.csv --method bradley-terry",
        "import log.csv",
    ):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (measure_command(command_line, NUMBA_CACHE_DIR=cache) for _ in range(2))
        print(f"{command_line}: first {cold}; then {warm}")


if __name__ == "__main__":
    parts = {
        "million": measure_million_items,
        "audit": measure_audit,
        "loop": measure_loop_overhead,
        "first_run": measure_first_run,
    }
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            parts[name]()
