import json
import subprocess
import sys
from pathlib import Path

import pytest

from duelrank import InputError
from duelrank.storage.files.retrieval import Candidates, read_candidates

JUDGE = """
def order(items, context):
    with open("calls.txt", "a") as calls:
        print(context, file=calls)
    if context == "fail":
        raise RuntimeError("down")
    return sorted(range(len(items)), key=lambda i: abs(int(items[i]) - int(context) - 0.1))
"""
COMMAND = (
    "rerank run.txt --queries queries.tsv --documents documents.tsv -k 2 --seed 1 "
    "--oracle python:judge.py:order -o max_items=10 -o max_call_cost=0.01"
)


@pytest.fixture(autouse=True)
def _write_inputs(write_file):
    write_file("judge.py", JUDGE)
    write_file("queries.tsv", "q0\t5\nq1\t12\nq2\t25\nq3\t8\n")
    write_file("documents.tsv", "".join(f"d{n}\t{n}\n" for n in range(30)))
    lines = (f"q{q} Q0 d{n} {n + 1} {30 - n} bm25\n" for q in range(4) for n in range(30))
    write_file("run.txt", "".join(lines))


def count_calls():
    return len(Path("calls.txt").read_text().split())


def parse_run(result):
    rankings = {}
    for line in result.stdout.splitlines():
        query_id, _, document_id, rank, score, _ = line.split()
        rankings.setdefault(query_id, []).append(document_id)
        assert (int(rank), int(score)) == (len(rankings[query_id]), 31 - int(rank))
    return rankings


def test_writes_a_trec_run_and_buys_nothing_twice(cli):
    first, call_count = cli(COMMAND), count_calls()
    tops = {query_id: ids[:2] for query_id, ids in parse_run(first).items()}
    assert tops == {
        "q0": ["d5", "d6"],
        "q1": ["d12", "d13"],
        "q2": ["d25", "d26"],
        "q3": ["d8", "d9"],
    }
    assert cli(COMMAND).stdout == first.stdout
    assert count_calls() == call_count


def test_candidates_below_the_depth_keep_their_order(cli):
    ranking = parse_run(cli(COMMAND, "--depth", 10))["q2"]
    assert ranking[:2] + ranking[10:] == ["d9", "d8", *(f"d{n}" for n in range(10, 30))]


@pytest.mark.parametrize("workers", [1, 4])
def test_one_cap_covers_all_queries_and_later_runs(cli, store, workers):
    result = cli(COMMAND, "--max-cost", 0.06, "--workers", workers)
    assert count_calls() == 6
    assert "--max-cost cut" in result.stderr
    assert len(parse_run(result)) == 4
    cli(COMMAND, "--workers", workers)
    assert count_calls() == 6
    assert "already spent 0.06" in cli(COMMAND, "--max-cost", 0.05, code=2).stderr
    finished = cli(COMMAND, "--max-cost", "none", "--workers", workers)
    assert parse_run(finished)["q3"][:2] == ["d8", "d9"]
    assert f"{count_calls()} calls" in finished.stderr


def test_failing_query_does_not_stop_the_others(cli, write_file):
    write_file("queries.tsv", "q0\t5\nq1\tfail\nq2\t25\nq3\t8\n")
    rankings = parse_run(cli(COMMAND, code=1))
    assert rankings["q1"] == [f"d{n}" for n in range(30)]
    assert rankings["q2"][0] == "d25"


def test_later_runs_inherit_the_budget_and_resume_names_the_command(cli):
    cli(COMMAND, "--budget", 2, "--session", "mine")
    assert "budget" not in cli(COMMAND, "--session", "mine").stderr
    assert count_calls() == 8
    assert "duelrank rerank" in cli("resume mine/q0", code=2).stderr


@pytest.mark.slow
def test_interrupt_stops_concurrent_queries(write_file):
    interrupt = "import os, time; os.kill(os.getpid(), 2); time.sleep(2)"
    write_file("judge.py", JUDGE.replace("    if context", f"    {interrupt}\n    if context"))
    command = [
        sys.executable,
        "-m",
        "duelrank",
        *COMMAND.split(),
        "--workers",
        "2",
        "--budget",
        "9",
    ]
    assert subprocess.run(command, capture_output=True).returncode == 130
    assert count_calls() <= 4


def test_dry_run_asks_and_stores_nothing(cli):
    estimate = json.loads(cli(COMMAND, "--dry-run", "--format", "json", "--budget", 3).stdout)
    assert (estimate["calls"], estimate["most_cost"]) == (12, pytest.approx(0.12))
    assert not Path("calls.txt").exists()
    assert not Path("duelrank.db").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'a\t"Hi" there\r\nb\t"x, ""y"""\r\nunused\t\r\n'),
        ("b.csv", '\ufeffid;text\na;"""Hi"" there"\nb;"x, ""y"""\n'),
        ("c.jsonl", '{"_id": "a", "text": "\\"Hi\\" there"}\n{"_id": "b", "text": "x, \\"y\\""}\n'),
    ],
)
def test_reads_documents_in_each_format(write_file, name, content):
    write_file("run.txt", "q0 Q0 b 2 1.5 t\n\nq0\tQ0\ta\t1\t2.5\tt\n")
    expected = Candidates("q0", "5", ["a", "b"], [2.5, 1.5], ['"Hi" there', 'x, "y"'])
    assert read_candidates("run.txt", "queries.tsv", write_file(name, content), 100) == [expected]


def test_quoted_text_may_span_lines(write_file):
    write_file("run.txt", "q0 Q0 a 1 2 t\nq0 Q0 b 2 1 t\n")
    documents = write_file("a.tsv", 'a\t"one\ntwo"\nb\t"unclosed\n')
    assert read_candidates("run.txt", "queries.tsv", documents, 9)[0].texts == [
        "one\ntwo",
        '"unclosed',
    ]


def test_reads_a_table_with_texts_and_no_ids(write_file):
    write_file("table.csv", "query,document,score\nwhy,low,1\nwhy,high,7\nhow,low,\n")
    assert read_candidates("table.csv", None, None, 100) == [
        Candidates("why", "why", ["high", "low"], [7, 1], ["high", "low"]),
        Candidates("how", "how", ["low"], [0], ["low"]),
    ]


def test_distances_do_not_reverse_the_initial_order(write_file):
    write_file("run.txt", "q0 Q0 d1 1 0.2 t\nq0 Q0 d2 2 0.9 t\n")
    assert read_candidates("run.txt", "queries.tsv", "documents.tsv", 100)[0].scores == [0, -1]


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("q0 Q0 d1 1 2 t\nq0 Q0 d2 2\n", "line 2"),
        ("q0 Q0 d1 1 2 t\nq0 Q0 d2 2 nan t\n", "line 2"),
        ("q0 Q0 d1 1 2 t\nq0 Q0 d1 2 1 t\n", "'d1' twice"),
        ("q0 Q0 gone 1 2 t\n", "no text for the document 'gone'"),
        ("q9 Q0 d1 1 2 t\n", "no text for the query 'q9'"),
        ("a,b\n1,2\n", "needs a column named query_id"),
    ],
)
def test_invalid_candidates_are_named(write_file, run, message):
    with pytest.raises(InputError, match=message):
        read_candidates(write_file("run.txt", run), "queries.tsv", "documents.tsv", 100)


@pytest.mark.parametrize("cap", ["", "--max-cost 0.07"])
def test_show_and_export_cover_the_whole_run(cli, cap):
    output = cli(f"{COMMAND} --session r --format csv {cap}").stdout
    shown = cli("show r --format csv").stdout
    columns = [[row.split(",")[:3] for row in text.splitlines()] for text in (output, shown)]
    assert columns[0] == columns[1]
    rows = json.loads(cli("export r --format json").stdout)
    assert len(rows) == count_calls()
    assert cli("show --format csv").stdout == shown
    assert json.loads(cli("export --format json").stdout) == rows
    assert {row["query_id"] for row in rows} >= {"q0", "q1"}
    cli("export r --output run.csv")
    assert "q1" in cli("rank run.csv --by query_id").stdout
    assert "such as 'r/q0'" in cli("replay r", code=2).stderr


def test_lower_budget_error_names_an_option_of_the_command(cli):
    cli(COMMAND)
    assert "with another --session" in cli(COMMAND, "--budget", 1, code=2).stderr


def test_audit_shows_queries_and_checks_their_shared_cap(cli, monkeypatch):
    cli(f"{COMMAND} --session r --max-cost 0.07")
    assert "cost 0.07 in all, within their cap of 0.07" in cli("audit r").stdout
    assert json.loads(cli("audit r/q1 --format json").stdout)["description"]["query"] == "12"
    monkeypatch.setattr("duelrank.reranking.batch.SharedCap", lambda *_: None)
    cli(f"{COMMAND} --session overspent --max-cost 0.07")
    assert "above their cap of 0.07" in cli("audit overspent", code=1).stdout
