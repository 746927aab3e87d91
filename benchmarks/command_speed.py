"""Time and peak memory of the commands on files and stores, for a small and a large input.

Run `python benchmarks/command_speed.py [DIRECTORY]`. A DIRECTORY keeps the inputs and the stores.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measurement import measure_command
from ranking_speed import write_log

SIZES = {
    "small": {"items": 30, "rows": 1000, "systems": 5, "prompts": 50, "queries": 5},
    "large": {"items": 5000, "rows": 1_000_000, "systems": 50, "prompts": 4000, "queries": 200},
}
DOCUMENTS_PER_QUERY = 100
JUDGES = """
import duelrank

def get_quality(text):
    return float(text.split()[0])

def compare(a, b):
    return get_quality(a) > get_quality(b)

order = duelrank.ListwiseOracle(
    lambda texts: sorted(range(len(texts)), key=lambda index: -get_quality(texts[index]))
)
"""
COMMANDS = {
    "rank": "rank log.csv",
    "rank, as JSON": "rank log.csv --format json",
    "compare": "compare log.csv other.csv",
    "import": "import log.csv --store log.db",
    "export": "export --store log.db --output out.csv",
    "audit of a log": "audit --store log.db",
    "report of a log": "report log.csv --output page.html",
    "leaderboard": "leaderboard responses.csv --oracle python:judges.py:compare --seed 1 "
    "--budget {prompts} --store leaderboard.db",
    "show of a leaderboard": "show --store leaderboard.db",
    "audit of a leaderboard": "audit --store leaderboard.db",
    "report of a leaderboard": "report leaderboard.db --output page.html",
    "rerank": "rerank candidates.csv --oracle python:judges.py:order --seed 1 --store rerank.db",
    "audit of a rerank": "audit --store rerank.db",
}


def create_texts(qualities):
    return [
        f"{quality:.4f} {'word ' * (20 + index % 200)}" for index, quality in enumerate(qualities)
    ]


def write_inputs(items, rows, systems, prompts, queries):
    rng = np.random.default_rng(3)
    write_log(items, rows)
    pl.read_csv("log.csv").sample(fraction=0.8, shuffle=True, seed=1).write_csv("other.csv")
    Path("judges.py").write_text(JUDGES)
    system, prompt = np.divmod(np.arange(systems * prompts), prompts)
    responses = {
        "model": [f"system {index}" for index in system],
        "prompt": [f"Question {index}?" for index in prompt],
        "response": create_texts(rng.normal(rng.normal(size=systems)[system])),
    }
    pl.DataFrame(responses).write_csv("responses.csv")
    query = np.arange(queries).repeat(DOCUMENTS_PER_QUERY)
    relevance = rng.normal(size=len(query))
    candidates = {
        "query_id": query,
        "query": [f"Question {index}?" for index in query],
        "doc_id": np.arange(len(query)),
        "text": create_texts(relevance),
        "score": rng.normal(relevance),
    }
    pl.DataFrame(candidates).write_csv("candidates.csv")


def measure_size(directory, sizes):
    directory.mkdir(parents=True)
    with contextlib.chdir(directory):
        write_inputs(**sizes)
        return [measure_command(command.format(**sizes)) for command in COMMANDS.values()]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(sys.argv[1] if sys.argv[1:] else temporary_directory)
        measure_size(root / "warm-up", SIZES["small"])  # compiles the kernels
        columns = [measure_size(root / name, sizes) for name, sizes in SIZES.items()]
    print("| command |", " | ".join(SIZES), "|\n|---|---|---|")
    for row in zip(COMMANDS, *columns, strict=True):
        print("|", " | ".join(row), "|")
