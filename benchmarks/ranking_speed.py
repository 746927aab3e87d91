"""Process time to rank a CSV file, compared with Evalica and arena-rank.

Install the peers in environments of their own, and name the Python of the one that a case needs:

    python benchmarks/ranking_speed.py PEER_PYTHON CASE...

A CASE is an item count from `CASES`, "covariates", or a CSV file with the columns left, right and
winner. The peer is arena-rank, which needs Python 3.13, for 100000 and covariates, and otherwise
Evalica.

duelrank also gives standard errors and rank intervals. The peers give scores alone.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

DUELRANK = str(Path(sys.executable).with_name("duelrank"))
REPEAT_COUNT = 7

EVALICA = ["-m", "evalica", "-i", "log.csv", "pairwise", "bradley-terry"]
ARENA_RANK = [
    "-c",
    """
import pandas as pd
from arena_rank.models.bradley_terry import BradleyTerry
from arena_rank.utils.data_utils import PairDataset
outcomes = {"left": 1.0, "right": 0.0, "tie": 0.5}
votes = PairDataset.from_pandas(pd.read_csv("log.csv"), ["left", "right"], "winner", outcomes.get)
scores = BradleyTerry(votes.n_competitors).fit(votes).params["ratings"]
print(pd.Series(scores, votes.competitors).sort_values(ascending=False).to_csv())
""",
]
COVARIATES = ("length", "headers", "lists", "bold")
# Without its default reweighting of pairs, and without intervals, both of which would cost it time.
ARENA_RANK_STYLE_CONTROL = [
    "-c",
    f"""
import pandas as pd
from arena_rank.models.contextual_bradley_terry import ContextualBradleyTerry
from arena_rank.utils.data_utils import ContextualPairDataset
outcomes, names = dict(left=1.0, right=0.0, tie=0.5), {list(COVARIATES)}
log = pd.read_csv("log.csv")
for name in names:
    a, b = log[name + "_a"], log[name + "_b"]
    log[name] = ((a - b) / (a + b)).fillna(0)
votes = ContextualPairDataset.from_pandas(
    log, names, ["left", "right"], "winner", outcomes.get, reweighted=False
)
scores = ContextualBradleyTerry(votes.n_competitors, len(names)).fit(votes).params["ratings"]
print(pd.Series(scores, votes.competitors).sort_values(ascending=False).to_csv())
""",
]
PYTHON_API_SCRIPT = "import duelrank; print(duelrank.rank('log.csv').ranking[:10])"

# Item count: (row count, the peer's name and arguments).
CASES = {
    20: (380, {"Evalica": EVALICA}),
    130: (1_600_000, {"Evalica": EVALICA}),
    10_000: (250_000, {"Evalica": EVALICA}),
    100_000: (2_000_000, {"arena-rank": ARENA_RANK}),
    1_000_000: (10_000_000, {}),
}


def write_log(item_count, row_count, covariate_count=0):
    rng = np.random.default_rng(7)
    scores, left = rng.normal(size=item_count), rng.integers(item_count, size=row_count)
    right = (left + rng.integers(1, item_count, row_count)) % item_count
    margin, columns = scores[left] - scores[right], {}
    for name, mean in zip(COVARIATES[:covariate_count], (600, 1, 4, 3), strict=False):
        means = mean * rng.lognormal(0, 0.4, item_count)[[left, right]]
        a, b = rng.poisson(means * rng.lognormal(0, 0.6, means.shape))
        margin += rng.uniform(0.2, 2) * (a - b) / np.maximum(a + b, 1)
        columns |= {f"{name}_a": a, f"{name}_b": b}
    right_won = margin < rng.logistic(size=row_count)
    outcome = np.where(rng.random(row_count) < 0.1, 2, right_won)
    labels = pl.Series([f"item-{item}" for item in range(item_count)])
    winner = pl.Series(["left", "right", "tie"]).gather(outcome)
    log = pl.DataFrame({"left": labels[left], "right": labels[right], "winner": winner, **columns})
    log.write_csv("log.csv")


def measure_process(command):
    """Run `command`, and return its wall seconds, CPU seconds and peak memory in GB."""
    start_time = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    return time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def compare_on_simulated_log(peers_python, item_count):
    row_count, peers = CASES[item_count]
    # In a process of its own, since a child's peak memory starts from its parent's.
    subprocess.run(
        [sys.executable, __file__, "--write", str(item_count), str(row_count)], check=True
    )
    print(f"{item_count:,} items, {row_count:,} rows")
    compare_with_peers(peers_python, peers, REPEAT_COUNT if item_count < 10_000 else 1)


def compare_with_peers(peers_python, peers, repeat_count):
    commands = {name: [peers_python, *arguments] for name, arguments in peers.items()}
    commands["duelrank"] = [DUELRANK, "rank", "log.csv"]
    commands["from Python"] = [sys.executable, "-c", PYTHON_API_SCRIPT]
    print_timings(commands, repeat_count, has_peer=bool(peers))


def compare_with_style_control(peers_python):
    subprocess.run([sys.executable, __file__, "--write", "130", "1700000", "4"], check=True)
    options = [f"--covariate={name}={name}_a,{name}_b" for name in COVARIATES]
    commands = {
        "arena-rank": [peers_python, *ARENA_RANK_STYLE_CONTROL],
        "duelrank": [DUELRANK, "rank", "log.csv", *options],
    }
    print("130 items, 1,700,000 rows, 4 covariates")
    print_timings(commands, 1, has_peer=True)


def print_timings(commands, repeat_count, has_peer):
    runs = [
        [measure_process(command) for command in commands.values()] for _ in range(repeat_count)
    ]
    medians = np.median(runs, axis=0)
    for name, (wall, cpu, memory) in zip(commands, medians, strict=True):
        ratio = f"{medians[0, 0] / wall:6.1f}x wall {medians[0, 1] / cpu:5.1f}x CPU" * has_peer
        print(f"  {name:<14}{wall:7.2f} s {cpu:7.2f} CPU s {memory:5.2f} GB{ratio}", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--write":
        write_log(*map(int, sys.argv[2:]))
        raise SystemExit
    peers_python = str(Path(sys.argv[1]).absolute())
    for case in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as directory:
            if is_file := Path(case).is_file():
                shutil.copy(case, Path(directory, "log.csv"))
            with contextlib.chdir(directory):
                if is_file:
                    print(case)
                    compare_with_peers(peers_python, {"Evalica": EVALICA}, REPEAT_COUNT)
                elif case == "covariates":
                    compare_with_style_control(peers_python)
                else:
                    compare_on_simulated_log(peers_python, int(case))
