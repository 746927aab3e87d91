"""Stores that a release wrote still open, verify and resume, through the public interfaces.

`tests/data/stores/write_stores.py` wrote them.
"""

import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from http_redirect import STORED_BASE_URL, redirect_requests
from studies import HttpClient, JudgeClient

import duelrank

STORES_DIRECTORY = Path(__file__).resolve().parents[1] / "data" / "stores"
RELEASE_DIRECTORY = STORES_DIRECTORY / "f58ba22"
MANIFEST = json.loads((RELEASE_DIRECTORY / "manifest.json").read_text())
STORES = MANIFEST["stores"]
COMMAND_KINDS = [kind for kind, entry in STORES.items() if entry["command"]]
UNFINISHED_KINDS = ("human", "python_killed")
STORE = "duelrank.db"
ITEMS = list(range(10, 22))


@pytest.fixture(autouse=True)
def _redirect_llm_requests(server):
    with redirect_requests(server):
        yield


@pytest.fixture
def get_calls(server):
    """Return the pairs of labels that the LLM, the program or the Python file was asked."""

    def get():
        file = Path("calls.txt")
        lines = file.read_text().splitlines() if file.exists() else []
        return [*server.pairs, *(tuple(line.split()) for line in lines)]

    return get


def restore_store(kind):
    """Copy a store and its input files to the working directory. Return its latest session."""
    for name, text in MANIFEST["input_files"].items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("judge.sh").chmod(0o755)
    shutil.copy(RELEASE_DIRECTORY / f"{kind}.db", STORE)
    return list(STORES[kind]["sessions"])[-1]


def read_votes(sql, session):
    return sql(
        "SELECT left_item, right_item, outcome, undone FROM comparisons "
        f"WHERE session = '{session}' ORDER BY seq"
    )


def get_arguments(kind, entry_point, session):
    return ["resume", session] if entry_point == "resume" else shlex.split(STORES[kind]["command"])


def assert_session_extended(sql, kind, session, old_votes, ordered=False):
    """Check that the session kept `old_votes`, repeated no question and still verifies."""
    votes = read_votes(sql, session)
    assert votes[: len(old_votes)] == old_votes
    questions = [vote[:2] if ordered else frozenset(vote[:2]) for vote in votes if not vote[3]]
    assert len(set(questions)) == len(questions)
    assert sql("SELECT count(*) FROM sessions") == [(len(STORES[kind]["sessions"]),)]
    assert duelrank.audit(STORE, session, recompute=True).problems == []
    return votes[len(old_votes) :]


@pytest.mark.parametrize("kind", STORES)
def test_store_opens_and_verifies(kind, cli, sql):
    restore_store(kind)
    for session, expected in STORES[kind]["sessions"].items():
        audit = duelrank.audit(STORE, session, expect=expected["audit"]["head"], recompute=True)
        assert audit.problems == []
        assert {field: getattr(audit, field) for field in expected["audit"]} == expected["audit"]
        votes = read_votes(sql, session)
        assert ", ".join(" ".join(map(str, vote)) for vote in votes) == expected["comparisons"]
        assert len(json.loads(cli(f"rank --session {session} --format json").stdout)["items"]) > 1


@pytest.mark.parametrize("entry_point", ["resume", "same_command"])
@pytest.mark.parametrize("kind", [kind for kind in COMMAND_KINDS if kind not in UNFINISHED_KINDS])
def test_finished_session_asks_nothing(kind, entry_point, cli, sql, get_calls):
    session = restore_store(kind)
    old_votes = read_votes(sql, session)
    arguments = get_arguments(kind, entry_point, session)
    if kind == "llm":  # its latest session was started with a larger budget
        arguments += ["--budget", 14]
    cli("", *arguments)
    assert get_calls() == []
    assert assert_session_extended(sql, kind, session, old_votes, kind.startswith("llm")) == []


@pytest.mark.parametrize("entry_point", ["resume", "same_command"])
@pytest.mark.parametrize("kind", UNFINISHED_KINDS)
def test_unfinished_session_runs_to_stored_budget(kind, entry_point, cli, sql, get_calls):
    session = restore_store(kind)
    old_votes = read_votes(sql, session)
    cli("", *get_arguments(kind, entry_point, session), typed="1 " * 20)
    new_votes = assert_session_extended(sql, kind, session, old_votes)
    audit = duelrank.audit(STORE, session)
    # A question of unknown outcome may have been billed, so it stays charged.
    assert audit.unknown == (1 if kind == "python_killed" else 0)
    assert audit.comparisons == 10
    if kind == "python_killed":
        assert get_calls() == [vote[:2] for vote in new_votes]
        assert audit.cost == pytest.approx(0.11)


@pytest.mark.parametrize("entry_point", ["resume", "same_command"])
@pytest.mark.parametrize("kind", [kind for kind in COMMAND_KINDS if kind != "max_cost"])
@pytest.mark.slow
def test_larger_budget_buys_only_new_answers(kind, entry_point, cli, sql, get_calls):
    session = restore_store(kind)
    old_votes = read_votes(sql, session)
    budget = 60 if kind == "rounds" else len(old_votes) + 4
    cli("", *get_arguments(kind, entry_point, session), "--budget", budget, typed="1 " * 20)
    new_votes = assert_session_extended(sql, kind, session, old_votes, kind.startswith("llm"))
    assert 0 < len(new_votes) <= budget
    if kind.startswith(("llm", "command", "python")):
        assert len(get_calls()) == len(new_votes)


def test_session_finished_under_max_cost_keeps_its_cap(cli, sql, get_calls):
    session = restore_store("max_cost")
    old_votes = read_votes(sql, session)
    cli(f"resume {session} -k 6 --max-cost 0.33 --budget 66")
    new_votes = assert_session_extended(sql, "max_cost", session, old_votes)
    assert get_calls() == [vote[:2] for vote in new_votes]
    assert 0.3 < duelrank.audit(STORE, session).cost <= 0.33


@pytest.mark.parametrize("kind", ["llm", "llm_files"])
def test_new_llm_session_reuses_released_answers(kind, cli, sql, server):
    restore_store(kind)
    old_pairs = set(sql("SELECT left_item, right_item FROM comparisons"))
    cli("", *shlex.split(STORES[kind]["command"]), "--session", "new", "--budget", 4)
    audit = duelrank.audit(STORE, "new")
    assert (audit.problems, audit.reused) == ([], len(old_pairs))
    new_pairs = [vote[:2] for vote in read_votes(sql, "new") if vote[:2] not in old_pairs]
    assert len(server.pairs) == len(new_pairs)


def test_new_python_api_session_reuses_released_llm_answers(sql, server):
    restore_store("llm")
    old_pairs = set(sql("SELECT left_item, right_item FROM comparisons"))
    oracle = duelrank.make_oracle("llm:mock", base_url=STORED_BASE_URL, criterion="larger")
    duelrank.sort([str(item) for item in ITEMS], oracle, budget=40, store=STORE, session="new")
    assert duelrank.audit(STORE, "new").reused == len(old_pairs)
    assert server.pairs
    assert old_pairs.isdisjoint(server.pairs)


def test_function_session_resumes(sql):
    session, calls = restore_store("function"), []
    old_votes = read_votes(sql, session)

    def compare(a, b):
        calls.append((str(a), str(b)))
        return duelrank.Answer(a > b, 0.01)

    oracle = duelrank.FunctionOracle(compare, max_call_cost=0.02)
    for budget in (10, 14):
        duelrank.top_k(ITEMS, oracle, 3, budget=budget, max_cost=1, store=STORE, session=session)
        assert len(calls) == budget - 10
    assert calls == [
        vote[:2] for vote in assert_session_extended(sql, "function", session, old_votes)
    ]


def test_ask_tell_session_resumes(sql):
    name = restore_store("session")
    old_votes = read_votes(sql, name)
    with duelrank.Session(
        ITEMS, budget=10, max_call_cost=0.01, store=STORE, session=name
    ) as session:
        for question in session:
            session.tell(question, question.left > question.right)
    assert len(assert_session_extended(sql, "session", name, old_votes)) == 5
    assert duelrank.audit(STORE, name).unknown == 1


def test_imported_session_accepts_only_new_logs(cli, sql, write_file):
    session = restore_store("import")
    old_votes = read_votes(sql, session)
    cli(f"import votes.csv --session {session}")
    assert assert_session_extended(sql, "import", session, old_votes) == []
    cli(f"import {write_file('more.csv', 'winner,loser,judge\n22,10,j0\n')} --session {session}")
    assert len(assert_session_extended(sql, "import", session, old_votes)) == 1


def test_study_resumes_with_its_judges(sql):
    session = restore_store("study")
    old_votes = read_votes(sql, session)
    command = [sys.executable, "-m", "duelrank", "serve", "items.txt", "--port", "0"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            output = ""
            while "Ready" not in output and (line := process.stderr.readline()):
                output += line
            link = re.search(r"Cy\s+http://127\.0\.0\.1:(\d+)(\S+)", output)
            assert link, output
            JudgeClient(HttpClient(int(link[1])), link[2]).vote(count=3)
            process.send_signal(signal.SIGTERM)
            process.communicate(timeout=60)
        finally:
            process.kill()
    assert read_votes(sql, session)[:-3] == old_votes
    pairs = sql("SELECT left_item, right_item FROM comparisons WHERE judge = 'Cy'")
    assert len(pairs) == len(set(map(frozenset, pairs))) == 7
    assert duelrank.audit(STORE, session).problems == []


@pytest.mark.parametrize("file", sorted(STORES_DIRECTORY.glob("*.db")), ids=lambda file: file.stem)
def test_store_of_each_schema_version_reads_and_resumes(file, sql):
    shutil.copy(file, STORE)
    for session, expected in json.loads(file.with_suffix(".json").read_text()).items():
        audit = duelrank.audit(STORE, session, recompute=False)
        actual = [audit.head, audit.problems, audit.comparisons, audit.cost, audit.legs]
        assert actual == expected["audit"]
        votes = [
            f"{a} {b} {outcome} {bool(undone)}"
            for a, b, outcome, undone in read_votes(sql, session)
        ]
        assert votes == [
            row for row in expected["log"] if row.split()[2] in ("left", "right", "tie")
        ]
        ranking = (expected["ranking"] or [])[:5]  # halving ranks only its last five survivors
        for rank, label in enumerate(ranking, start=1):
            assert audit.item(label).standing["rank"] == rank
    words = ["fig", "kiwi", "apple", "banana", "apricot", "mandarin", "nectarine", "clémentine"]
    oracle = duelrank.FunctionOracle(lambda a, b: len(a) > len(b), max_call_cost=0.02)
    result = duelrank.sort(words, oracle, budget=14, max_cost=1, store=STORE, session="paid")
    assert result.comparisons == 14
    assert duelrank.audit(STORE, "paid").problems == []
