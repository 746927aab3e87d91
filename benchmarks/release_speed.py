"""The time of small stored runs, side by side with another installation of duelrank.

Install the other version in an environment of its own, and name its Python:

    python benchmarks/release_speed.py BASELINE_PYTHON

The two versions run alternately, so that a change in the machine's load affects both.
"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from ranking_speed import measure_process

REPEAT_COUNT = 5
JUDGE = """
def judge(a, b):
    a, b = int(a), int(b)
    return (a > b) != (hash((min(a, b), max(a, b))) % 10 == 0)
"""
TOP_ARGUMENTS = {
    "a simulated judge": "--oracle simulated:flip -o n=100",
    "a function": "items.txt --oracle python:judge.py:judge",
}
STORED_RUN_SCRIPT = """
import sys, tempfile, time, duelrank
from judge import judge
item_count, budget = map(int, sys.argv[1:])
for _ in range(2):  # the first run loads the code
    store = tempfile.mkdtemp(dir=".") + "/store.db"
    wall, cpu = time.perf_counter(), time.process_time()
    result = duelrank.top_k(range(item_count), judge, 10, budget=budget, seed=1, store=store)
    seconds = time.perf_counter() - wall, time.process_time() - cpu
print(*(value / result.comparisons for value in seconds))
"""


def measure_top(python, arguments):
    with tempfile.TemporaryDirectory(dir=".") as directory:
        options = f"{arguments} -k 10 --seed 1 --budget 500 --store {directory}/store.db"
        return measure_process([python, "-m", "duelrank", "top", *options.split()])[:2]


def measure_stored_run(python, arguments):
    output = subprocess.check_output([python, "-c", STORED_RUN_SCRIPT, *arguments.split()])
    return list(map(float, output.split()))


def print_comparison(title, pythons, measure, arguments):
    runs = [[measure(python, arguments) for python in pythons] for _ in range(1 + REPEAT_COUNT)]
    milliseconds = 1000 * np.array(runs[1:])  # the first run may compile
    ratios = np.median(milliseconds[:, 1] / milliseconds[:, 0], axis=0)
    print(title)
    for name, (baseline, current), ratio in zip(
        ("wall", "CPU"), np.median(milliseconds, axis=0).T, ratios, strict=True
    ):
        print(f"  {name}: {baseline:.2f} ms, now {current:.2f} ms, ratio {ratio:.2f}", flush=True)


if __name__ == "__main__":
    pythons = Path(sys.argv[1]).absolute(), sys.executable
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("judge.py").write_text(JUDGE)
        Path("items.txt").write_text("\n".join(map(str, range(100))))
        for name, arguments in TOP_ARGUMENTS.items():
            print_comparison(f"top of 100 items, {name}", pythons, measure_top, arguments)
        for item_count, budget in ((100, 500), (1000, 2000)):
            title = f"a stored function judge, {item_count:,} items, per comparison"
            print_comparison(title, pythons, measure_stored_run, f"{item_count} {budget}")
