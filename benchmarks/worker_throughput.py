"""Throughput and recall with 64 workers, on a judge that takes 100 ms on average.

Run `python benchmarks/worker_throughput.py [FIRST_SEED] [SEEDS]`. It finds the best 10 of 1,000
items with 10,000 comparisons, each reserved and logged in SQLite. Latencies are exponential. The
ideal is 64 concurrent calls for the whole duration of `top_k`. The single-worker baseline uses the
same judge without latency.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import duelrank

ITEM_COUNT, K, BUDGET, WORKER_COUNT, MEAN_LATENCY_SECONDS = 1000, 10, 10_000, 64, 0.1


def run_trial(seed, workers, store):
    scores, latency_rng = np.random.default_rng(seed).normal(0, 2, ITEM_COUNT), random.Random(seed)
    noise = np.triu(np.random.default_rng([seed, 1]).logistic(size=(ITEM_COUNT, ITEM_COUNT)))
    wins = scores[:, None] - scores > noise - noise.T
    call_intervals = []

    def judge(a, b):
        if workers > 1:
            start_time, seconds = (
                time.perf_counter(),
                latency_rng.expovariate(1 / MEAN_LATENCY_SECONDS),
            )
            time.sleep(seconds)
            call_intervals.append((start_time, seconds, time.perf_counter()))
        return wins[a, b]

    start_time = time.perf_counter()
    oracle = duelrank.FunctionOracle(judge, max_call_cost=0.01)
    options = {"budget": BUDGET, "seed": seed, "workers": workers, "store": store}
    result = duelrank.top_k(range(ITEM_COUNT), oracle, K, **options)
    elapsed = time.perf_counter() - start_time
    recall = np.isin(result.top, np.argsort(-scores)[:K]).mean()
    if not call_intervals:
        return recall, None, None
    starts, seconds, ends = np.array(call_intervals).T
    ideal = seconds.sum() / workers
    return recall, ideal / elapsed, ideal / (ends.max() - starts.min())


if __name__ == "__main__":
    first_seed, seed_count = map(int, sys.argv[1:] or (100, 10))
    duelrank.top_k(range(50), lambda a, b: a > b)  # so that imports are not timed
    rows = []
    for seed in range(first_seed, first_seed + seed_count):
        with tempfile.TemporaryDirectory() as directory:
            recall, overall_efficiency, active_efficiency = run_trial(
                seed, WORKER_COUNT, Path(directory, "store.db")
            )
        rows.append((overall_efficiency, active_efficiency, recall, run_trial(seed, 1, None)[0]))
        print(seed, np.round(rows[-1], 3), flush=True)
    overall_efficiency, active_efficiency, parallel_recall, serial_recall = np.array(rows).T
    standard_error = np.std(parallel_recall - serial_recall) / np.sqrt(max(1, seed_count - 1))
    print(
        f"throughput: {overall_efficiency.mean():.0%} of ideal (target 80%), "
        f"{active_efficiency.mean():.0%} "
        "between the first and last call"
    )
    print(
        f"recall: {parallel_recall.mean():.3f}, and "
        f"{serial_recall.mean():.3f} with one worker (gap ±{standard_error:.3f})"
    )
