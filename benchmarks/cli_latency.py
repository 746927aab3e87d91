"""Latency of `duelrank --help`, and between two prompts at 1,000 items.

Run `python benchmarks/cli_latency.py`. The prompts are timed through a pseudoterminal, with
every question and vote committed to a store.
"""

import os
import pty
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

DUELRANK = str(Path(sys.executable).with_name("duelrank"))
ITEM_COUNT, VOTE_COUNT = 1000, 5000


def time_help():
    start_time = time.perf_counter()
    subprocess.run([DUELRANK, "--help"], check=True, capture_output=True)
    return time.perf_counter() - start_time


def read_next_prompt(terminal_fd):
    output = b""
    while b"save and quit" not in output:
        output += os.read(terminal_fd, 65536)
    return [int(number) for number in re.findall(rb"item (\d+)", output)]


def measure_prompt_latencies(goal):
    rng, latencies = random.Random(1), []
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "items.txt").write_text(
            "\n".join(f"item {item}" for item in range(ITEM_COUNT))
        )
        master_fd, slave_fd = pty.openpty()
        command = [DUELRANK, *goal.split(), "items.txt", "--oracle=human", "--confidence=0.999"]
        with subprocess.Popen(
            command, cwd=directory, stdin=slave_fd, stderr=slave_fd, stdout=subprocess.DEVNULL
        ) as process:
            left, right = read_next_prompt(master_fd)
            for _ in range(VOTE_COUNT):
                start_time = time.perf_counter()
                os.write(master_fd, b"1" if left - right > rng.gauss(0, 20) else b"2")
                left, right = read_next_prompt(master_fd)
                latencies.append(time.perf_counter() - start_time)
            process.kill()
    return 1000 * np.array(latencies)


if __name__ == "__main__":
    print(f"--help: {np.median([time_help() for _ in range(11)]):.3f} s (target 0.2)")
    for goal in ("top -k 10", "sort"):
        median, p99, maximum = np.percentile(measure_prompt_latencies(goal), [50, 99, 100])
        print(f"{goal}: median {median:.1f} ms, 99% {p99:.1f} ms, max {maximum:.1f} ms (target 50)")
