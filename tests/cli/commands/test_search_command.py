import csv
import io
import json

import pytest

SIMULATED_ORACLE = "--oracle simulated:flip -o n=40 -o q=0.05"


def test_top_json_output_matches_store_and_audit(cli, sql):
    document = json.loads(cli(f"top -k 3 {SIMULATED_ORACLE} --budget 150 --format json").stdout)
    assert document["strategy"] == "auto (adaptive)"
    assert document["comparisons"] == sql("SELECT count(*) FROM comparisons")[0][0] == 150
    assert [row["rank"] for row in document["items"]] == [1, 2, 3]
    assert list(document["items"][0]) == [
        *("item", "rank", "rank_low", "rank_high"),
        *("score", "score_se", "p_top", "comparisons"),
    ]
    audit = json.loads(cli("audit run-1 --format json").stdout)
    assert (audit["verified"], audit["budget"], audit["unknown"]) == (True, 150, 0)


def test_repeated_command_continues_session(cli):
    first = cli(f"top -k 3 {SIMULATED_ORACLE} --budget 50")
    repeated = cli(f"top -k 3 {SIMULATED_ORACLE} --budget 50")
    assert "Started session run-1" in first.stderr
    assert "run-1 has finished" in repeated.stderr
    assert repeated.stdout == first.stdout
    assert "new leg (changed budget)" in cli(f"top -k 3 {SIMULATED_ORACLE} --budget 70").stderr
    assert "Started session run-2" in cli(f"top -k 3 {SIMULATED_ORACLE} --budget 70 --new").stderr
    assert (
        "Started session run-3" in cli(f"top -k 3 {SIMULATED_ORACLE} --budget 70 --seed 1").stderr
    )
    cli("resume run-1 --budget 90")
    sessions = json.loads(cli("sessions --format json").stdout)
    assert [row["comparisons"] for row in sessions] == [90, 70, 70]


def test_oracle_error_exits_1_and_repeated_command_continues(cli, write_file, sql):
    write_file("items.txt", "a\nb\nc\nd\n")
    write_file(
        "judge.py", "import os\ndef f(a, b):\n    return a < b if os.path.exists('ok') else 1 / 0"
    )
    stderr = cli("sort items.txt --oracle python:judge.py:f", code=1).stderr
    assert "ZeroDivisionError" in stderr
    assert "duelrank resume run-1" in stderr
    write_file("ok", "")
    assert cli("sort items.txt --oracle python:judge.py:f --format csv").stdout.count("\n") == 5
    assert sql("SELECT count(*) FROM answers WHERE outcome = 'failed'") == [(1,)]


def test_sort_accepts_function_from_installed_module(cli, write_file):
    write_file("items.txt", "b\nc\na\n")
    rows = csv.DictReader(
        io.StringIO(cli("sort items.txt --oracle function:operator:lt --format csv").stdout)
    )
    assert [row["item"] for row in rows] == ["a", "b", "c"]


@pytest.mark.parametrize("log", ["arguments/tv.csv", "llm/llmfao-crowd.csv"])
def test_top_replays_real_log_and_passes_audit(cli, data, sql, log):
    cli("top -k 5 --budget 350 --oracle", f"replay:{data / log}")
    audit = json.loads(cli("audit run-1 --format json").stdout)
    assert (audit["verified"], audit["comparisons"], audit["unavailable"]) == (True, 350, 0)
    assert sql("SELECT count(judge) FROM comparisons") == [(350,)]


@pytest.mark.parametrize("store", ["duelrank.db", "mine.sqlite"])
def test_store_files_are_excluded_from_item_directory(cli, write_file, sql, store):
    for name in "abcdef":
        write_file(name, name)
    write_file(".judge.py", "def better(a, b):\n    return a.name > b.name\n")
    write_file("duelrank.db.key", "secret")
    command_line = "sort . --oracle python:.judge.py:better -o max_call_cost=0.01 --max-cost 0.05"
    for repeated in (command_line, command_line, "resume"):
        cli(f"{repeated} --store {store}")
    assert sql("SELECT count(*) FROM comparisons", store) == [(5,)]
    assert sql("SELECT label FROM items", store) == [(name,) for name in "abcdef"]
