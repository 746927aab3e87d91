"""Writes a store of each kind of session, and a manifest of their inputs and contents.

Run it with a release installed, and that release's `tests` directory first on the path:

    PYTHONPATH=RELEASE/tests:tests/support python tests/data/stores/write_stores.py OUTPUT_DIRECTORY

The stores of a release are written once, and never regenerated with later code.
"""

import json
import multiprocessing
import os
import shlex
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path
from unittest import mock

from chat_server import ChatServer
from click.testing import CliRunner
from http_redirect import STORED_BASE_URL, redirect_requests
from studies import StudyServer

import duelrank
from duelrank.cli.main import main

STORE = "duelrank.db"
ITEMS = list(range(10, 22))
# File contents are part of the fingerprints, so the manifest keeps them byte for byte.
INPUT_FILES = {
    "items.txt": "".join(f"{item}\n" for item in ITEMS),
    **{f"essays/{item}.txt": f"{item * 3}" for item in ITEMS},
    "votes.csv": "winner,loser,judge\n"
    + "".join(f"{a},{b},j{(a + b) % 3}\n" for a in ITEMS for b in ITEMS if a > b),
    "judge.sh": """#!/bin/sh
echo "$1 $2" >>calls.txt
if [ "$1" -gt "$2" ]; then echo A; else echo B; fi
""",
    "judge.py": """import os


def compare(a, b):
    with open("calls.txt", "a") as file:
        print(a, b, file=file)
    with open("calls.txt") as file:
        if str(len(file.readlines())) == os.environ.get("EXIT_AT_CALL"):
            os._exit(1)
    return int(a) > int(b)
""",
}
LLM = (
    f"--oracle llm:mock -o base_url={STORED_BASE_URL} -o criterion=larger "
    "-o input_price=2 -o output_price=10"
)
PYTHON = "--oracle python:judge.py:compare -o max_call_cost=0.01"
SIMULATIONS = ("flip", "distance", "thurstone", "bradley-terry")
COMMANDS = {
    "llm": f"sort items.txt {LLM} --budget 10 --max-cost 1",
    "llm_files": f"top essays -k 3 {LLM} --budget 10",
    "command": "sort items.txt --oracle 'command:./judge.sh {a} {b}' -o max_call_cost=0.01 "
    "--budget 10",
    "python": f"top items.txt -k 3 {PYTHON} --budget 10 --seed 1",
    "python_killed": f"sort items.txt {PYTHON} --budget 10",
    "max_cost": f"top items.txt -k 2 {PYTHON} --max-cost 0.3 --seed 1",
    "human": "sort items.txt --oracle human --budget 10",
    "replay": "sort --oracle replay:votes.csv --budget 10",
    "module_function": "sort items.txt --oracle function:operator:gt --budget 10",
    "rounds": "top -k 2 --oracle simulated:flip -o n=12 --strategy halving --budget 40 --seed 1",
    **{
        f"simulated_{noise}": f"top -k 3 --oracle simulated:{noise} -o n=12 --budget 10"
        for noise in SIMULATIONS
    },
}
AUDIT_FIELDS = ("head", "comparisons", "cost", "legs", "reused", "undone", "unknown")


def run_command(line, keys=None):
    # A session stores its working directory. "." keeps this machine's paths out of the store.
    with mock.patch("duelrank.cli.search.Path", **{"cwd.return_value": "."}):
        result = CliRunner().invoke(main, shlex.split(line), input=keys, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_llm_store(command):
    """The second session reuses the answers of the first."""
    run_command(command)
    run_command(f"{command} --new --budget 14")


def write_human_store(command):
    """Four votes, of which one is undone, a tie and a skip. Then the judge quits."""
    run_command(command, keys="1 2 1 u 2 t s q")


def write_killed_store(command):
    """The process exits during its sixth call, whose outcome is therefore unknown."""
    process = multiprocessing.get_context("spawn").Process(target=run_command, args=(command,))
    with mock.patch.dict(os.environ, EXIT_AT_CALL="6"):
        process.start()
    process.join()
    assert process.exitcode == 1


def write_function_store(_):
    oracle = duelrank.FunctionOracle(lambda a, b: duelrank.Answer(a > b, 0.01), max_call_cost=0.02)
    duelrank.top_k(ITEMS, oracle, 3, budget=10, max_cost=1, store=STORE, session="run-1")


def write_session_store(_):
    """Five answers, of which one is undone, and a question that is left open."""
    options = {"budget": 10, "max_call_cost": 0.01, "store": STORE, "session": "run-1"}
    with duelrank.Session(ITEMS, **options) as session:
        for index in range(5):
            question = session.ask()
            session.tell(question, question.left > question.right)
            if index == 2:
                session.undo()
        session.ask()


def write_import_store(_):
    run_command("import votes.csv --session run-1")


def write_study_store(_):
    """Three judges with four votes each, an undo and an exclusion."""
    study = StudyServer("items.txt", question="Which is larger?")
    judges = [study.add_judge(name) for name in ("Ada", "Ben", "Cy")]
    for judge in judges:
        judge.vote(count=4)
    judges[0].undo()
    study.post_action("exclude", judge="Ben", excluded=True)
    study.stop()


WRITERS = {
    **dict.fromkeys(COMMANDS, run_command),
    "llm": write_llm_store,
    "human": write_human_store,
    "python_killed": write_killed_store,
    "function": write_function_store,
    "session": write_session_store,
    "import": write_import_store,
    "study": write_study_store,
}


def describe_session(connection, name):
    audit = duelrank.audit(STORE, name)
    assert audit.verified, audit.problems
    rows = connection.execute(
        "SELECT left_item, right_item, outcome, undone FROM comparisons WHERE session = ? "
        "ORDER BY seq",
        (name,),
    )
    return {
        "audit": {field: getattr(audit, field) for field in AUDIT_FIELDS},
        "comparisons": ", ".join(" ".join(map(str, row)) for row in rows),
    }


def write_store(kind, output_file):
    for name, text in INPUT_FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("judge.sh").chmod(0o755)
    WRITERS[kind](COMMANDS.get(kind))
    with closing(sqlite3.connect(STORE)) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sessions ORDER BY id")]
        sessions = {name: describe_session(connection, name) for name in names}
        connection.execute("PRAGMA page_size = 512")  # most tables are nearly empty
        connection.execute("VACUUM INTO ?", (str(output_file),))
    return {"command": COMMANDS.get(kind), "sessions": sessions}


def write_stores(output_directory):
    output_directory.mkdir()
    stores = {}
    with ChatServer() as server, redirect_requests(server):
        for kind in WRITERS:
            with tempfile.TemporaryDirectory() as directory, chdir(directory):
                stores[kind] = write_store(kind, output_directory / f"{kind}.db")
    manifest = {"input_files": INPUT_FILES, "stores": stores}
    (output_directory / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")


if __name__ == "__main__":
    write_stores(Path(sys.argv[1]).absolute())
