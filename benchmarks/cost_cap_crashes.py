"""`max_cost` across kills of a run with 16 workers, against a mock server that tracks charges.

The server bills reasoning tokens and cache writes, fails some calls, and gives faulty orders. It
exits with 1 unless bill <= ledger <= cap after each kill. Run
`python benchmarks/cost_cap_crashes.py [SEED] [top|rerank|rerank-python] [KILL_COUNT]`.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duelrank

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests" / "support"))
from chat_server import (
    PRICES,
    ChatServer,
    create_error_reply,
    create_faulty_order,
    order_descending,
)

WORKER_COUNT, ITEM_COUNT, MAX_COST = 16, 300, 10.0
QUERY_COUNT, CANDIDATE_COUNT = 100, 100
# So that every prompt is long enough to be written to the cache.
PAIR_ITEM_BYTES, LIST_ITEM_BYTES = 1600, 200
MAX_TOKENS = 300
FAILURE_RATE, FAULTY_ORDER_RATE = 0.05, 0.3
FAILURE_REPLIES = [
    create_error_reply(429),
    create_error_reply(500, billed=True),
    {"body": {"error": {"code": 502}}},
    "",
    "C",
]
PYTHON_SCRIPT = """
import duelrank
documents, oracle = open("items.txt").read().split(), duelrank.make_oracle("llm:mock", **{options})
duelrank.rerank("Which is large?", documents, oracle, store="duelrank.db", session="s", **{limits})
"""


def create_command(scenario, directory, base_url):
    """Write the input of `scenario` to `directory`, and return the command that runs it."""
    options = {"base_url": base_url, "criterion": "larger", "max_tokens": MAX_TOKENS, **PRICES}
    limits = {"workers": WORKER_COUNT, "max_cost": MAX_COST}
    item_bytes = PAIR_ITEM_BYTES if scenario == "top" else LIST_ITEM_BYTES
    items = [str(number).zfill(item_bytes) for number in range(ITEM_COUNT)]
    if scenario == "rerank":
        rows = (
            f"q{query},Which is large?,d{number},{items[query + number]},0"
            for query in range(QUERY_COUNT)
            for number in range(CANDIDATE_COUNT)
        )
        file, lines, budget = "candidates.csv", ["query_id,query,doc_id,text,score", *rows], 20
    else:
        file, lines, budget = "items.txt", items, 100_000
    Path(directory, file).write_text("\n".join(lines))
    limits["budget"] = budget
    if scenario == "rerank-python":
        return [sys.executable, "-c", PYTHON_SCRIPT.format(options=options, limits=limits)]
    command = [sys.executable, "-m", "duelrank", scenario, file, "--oracle=llm:mock"]
    command += [f"-o{name}={value}" for name, value in options.items()]
    return command + [f"--{name.replace('_', '-')}={value}" for name, value in limits.items()]


def run_benchmark(directory, seed="0", scenario="top", kill_count="20"):
    last_run = int(kill_count)
    kill_rng, server_rng = random.Random(int(seed)), random.Random(int(seed))

    def judge_items(*items):
        if server_rng.random() < FAILURE_RATE:
            return server_rng.choice(FAILURE_REPLIES)
        if scenario == "top":
            return "A" if int(items[0]) - int(items[1]) > server_rng.gauss(0, 30) else "B"
        scores = [f"{server_rng.gauss(int(item), 20):f}" for item in items]
        if server_rng.random() < FAULTY_ORDER_RATE:
            return create_faulty_order(scores, server_rng)
        return order_descending(*scores)

    with ChatServer(judge_items) as server:
        server.delay = lambda: server_rng.expovariate(1 / 0.05)
        server.get_reasoning_tokens = lambda: int(server_rng.expovariate(1 / 80))
        command, is_valid = create_command(scenario, directory, server.url), True
        max_calls_per_run = 80 if scenario == "top" else 40
        for run in range(last_run + 1):
            kill_after_calls = len(server.charges) + kill_rng.randint(1, max_calls_per_run)
            streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(command, cwd=directory, **streams) as process:
                if run < last_run:
                    while len(server.charges) < kill_after_calls and process.poll() is None:
                        time.sleep(0.001)
                    time.sleep(kill_rng.random() / 20)
                    process.kill()
            time.sleep(0.1)  # for requests that were in transit
            audit = duelrank.audit_store(Path(directory, "duelrank.db"), recompute=run == last_run)
            ledger_cost = audit.totals[0]["cost"]
            is_valid &= process.returncode == (-9 if run < last_run else 0)
            is_valid &= audit.verified and server.bill <= ledger_cost <= MAX_COST
            print(
                f"exit {process.returncode:2}: bill {server.bill:.4f}, ledger {ledger_cost:.4f}, "
                f"cap {MAX_COST}; {len(server.charges):,} billed calls",
                *audit.problems[:1],
                flush=True,
            )
    print("bill <= ledger <= cap every time" if is_valid else "FAILED")
    return is_valid


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        sys.exit(not run_benchmark(temporary_directory, *sys.argv[1:]))
