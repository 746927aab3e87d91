"""Every command, Python entry point, model and strategy, at three sizes, with peak memory.

`python benchmarks/entry_points.py [FILTER]` prints a Markdown table of the rows whose name
contains FILTER. Logs have ten comparisons per item from a Thurstone judge, and runs have that
budget.
"""

import contextlib
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import attrs
import numpy as np
from measurement import measure_call, measure_command

import duelrank
from duelrank.plugins.builtins import duelrank_models, duelrank_strategies

SIZES = (20, 200, 2000)
SIMULATED_OPTIONS = (
    "--oracle simulated:thurstone -o n={n} -o sigma={sigma} -o seed=77 --budget {budget}"
)
COMMANDS = {
    "top": f"top -k 5 {SIMULATED_OPTIONS} --session top",
    "sort": f"sort {SIMULATED_OPTIONS} --session sort",
    "resume": "resume top --budget {larger_budget}",
    "sessions": "sessions",
    "rank": "rank log.csv",
    "import": "import log.csv",
    "export": "export sort --output out.csv",
    "audit": "audit sort",
    "replay, in order": "replay sort",
    "replay, what if": "replay log.csv --strategy auto --per-item 3 --seeds 2 --jobs 1",
    "suggest": "suggest log.csv",
    "report": "report sort --output page.html",
    "bench": "bench --strategy auto --per-item 10 --seeds 2 --jobs 1 -o n={n}",
    "plugins": "plugins",
}


def create_judge(n):
    return duelrank.make_oracle("simulated:thurstone", n=n, sigma=n / 20, seed=77)


def run_session_loop(n):
    session = duelrank.Session(range(n), 5, budget=10 * n, seed=1)
    for question in session:
        session.tell(question, question.left > question.right)
    session.result()


def build_calls(n):
    log, run_options = create_judge(n).passive_log(10 * n), {"budget": 10 * n, "seed": 1}
    noiseless_log = duelrank.make_oracle("simulated:flip", n=n, q=0).passive_log(10 * n)
    judge_names = (np.arange(len(log)) % 12).astype(str).astype(object)
    logs_by_model = {
        "pathrank": noiseless_log,
        "judges": attrs.evolve(log, answers=log.answers.with_details(judge=judge_names)),
    }
    result = duelrank.rank(log, method="bradley-terry")
    return {
        "sort, a function": lambda: duelrank.sort(range(n), lambda a, b: a > b, **run_options),
        "sort, a function, stored": lambda: duelrank.sort(
            range(n), lambda a, b: a > b, store="own.db", **run_options
        ),
        "Session": partial(run_session_loop, n),
        **{
            f"top_k, {name}": partial(
                duelrank.top_k, None, create_judge(n), 5, strategy=name, **run_options
            )
            for name in duelrank_strategies()
        },
        **{
            f"rank, {name}": partial(duelrank.rank, logs_by_model.get(name, log), method=name, k=5)
            for name in duelrank_models()
        },
        "approximation_set": lambda: (
            result.approximation_set.tiers(),
            result.approximation_set.log_size,
        ),
        "plot": partial(duelrank.plot, result, "plot.png"),
        "import_log": partial(duelrank.import_log, log, "other.db"),
        "export_log": partial(duelrank.export_log, "other.db"),
        "audit": lambda: duelrank.audit("other.db").to_dict(),
        "what_if": partial(duelrank.what_if, log, ["auto"], per_item=[3], seeds=2),
        "how_it_settled": partial(duelrank.how_it_settled, log),
        "suggest": partial(duelrank.suggest, log),
        "write_report": partial(duelrank.write_report, log, "page.html"),
    }


def time_calls(n, name_filter):
    for size in (30, n):  # the first pass loads the code
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            selected = {
                name: function
                for name, function in build_calls(size).items()
                if name_filter in name
            }
            if size == n:
                return {f"`{name}`": measure_call(function) for name, function in selected.items()}
            for function in selected.values():
                function()
    return {}


def time_commands(n, name_filter):
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        rows = zip(
            *create_judge(n).passive_log(10 * n).votes().get_winners_and_losers(), strict=True
        )
        Path("log.csv").write_text("winner,loser\n" + "".join(f"i{a},i{b}\n" for a, b in rows))
        parameters = {"n": n, "sigma": n / 20, "budget": 10 * n, "larger_budget": 11 * n}
        selected = {
            name: command_line
            for name, command_line in COMMANDS.items()
            if name_filter in name or name in ("top", "sort")
        }
        return {
            f"`duelrank {name}`": measure_command(command_line.format(**parameters))
            for name, command_line in selected.items()
        }


if __name__ == "__main__":
    name_filter = "".join(sys.argv[1:])
    print("| entry point |", " | ".join(f"{n:,} items" for n in SIZES), "|\n|---|---|---|---|")
    for timer in (time_calls, time_commands):
        columns = [timer(n, name_filter) for n in SIZES]
        for name in columns[0]:
            print(f"| {name} |", " | ".join(column[name] for column in columns), "|", flush=True)
