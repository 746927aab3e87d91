import json
import sys
import time
from pathlib import Path

import psutil
import pytest
from judges import run_lists

import duelrank
from duelrank import Outcome
from duelrank.core.order import Order
from duelrank.oracles.command import parse_answer


@pytest.fixture
def create_oracle(write_file):
    def create(body, arguments="", **options):
        Path(write_file("judge.sh", f"#!/bin/sh\n{body}\n")).chmod(0o755)
        return duelrank.make_oracle(f"command:./judge.sh {arguments}", **options)

    return create


def test_items_are_passed_without_shell_expansion(create_oracle):
    items = ["$(touch injected); `touch injected`", "--é\n'\"{b}"]
    body = 'cat >input; printf %s "$2" >first; echo A'
    row = duelrank.sort(items, create_oracle(body, "-- {a} {b}")).log[0]
    assert json.loads(Path("input").read_text()) == {"a": row.left, "b": row.right}
    assert Path("first").read_text() == row.left
    assert not Path("injected").exists()


@pytest.mark.parametrize(
    ("item", "arguments", "message"),
    [
        ("--force", "{a} {b}", "parsed as an option"),
        ("a\0", "{a} {b}", "cannot be an argument"),
        ("x", "-c 'echo {a}'", "whole arguments"),
        (object(), "", "not JSON"),
        ("x", "'", "not closed"),
    ],
)
def test_unsafe_item_or_command_is_rejected_before_any_call(
    create_oracle, item, arguments, message
):
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.sort(["-1", item], create_oracle("touch ran", arguments))
    assert not Path("ran").exists()


def test_json_output_sets_cost_probability_and_note(create_oracle):
    reply = '{"outcome": "B", "cost": 0.5, "probability": 0.25, "note": "why"}'
    row = duelrank.sort(range(2), create_oracle(f"echo '{reply}'", max_call_cost=1)).log[0]
    assert (row.outcome, row.cost, row.probability, row.note) == (Outcome.RIGHT, 0.5, 0.25, "why")


@pytest.mark.parametrize("body", ["true", "echo 1", """echo '{"outcome": "A", "cost": -1}'"""])
def test_invalid_output_is_not_a_vote(create_oracle, body):
    with pytest.raises(duelrank.OracleError, match="with no vote"):
        duelrank.sort(range(2), create_oracle(body))


def test_nonzero_exit_raises_with_redacted_stderr(create_oracle, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "0123456789")
    with pytest.raises(duelrank.OracleError, match=r"status 3\. bad \*\*\*$"):
        duelrank.sort(range(2), create_oracle("echo A; echo bad $MY_TOKEN >&2; exit 3"))


@pytest.mark.usefixtures("_short_retry_delays")
def test_exit_status_75_is_retried(create_oracle):
    log = duelrank.sort(
        range(2), create_oracle("[ -e attempted ] && echo tie || { touch attempted; exit 75; }")
    ).log
    assert [row.outcome for row in log] == [Outcome.UNSERVED, Outcome.TIE]


def test_timeout_kills_the_process_group(create_oracle):
    answer = create_oracle("sleep 60 & echo $! >child; wait", timeout=0.5).compare(1, 2)
    assert (answer.outcome, answer.note) == (Outcome.FAILED, "No reply within timeout=0.5 s.")
    time.sleep(0.1)
    child = int(Path("child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie"


def test_session_resumes_from_another_directory_until_script_changes(cli, write_file, monkeypatch):
    judge = "import json, sys\nopen(sys.argv[1], 'a').write('x')\npair = json.load(sys.stdin)\n"
    write_file("judge.py", judge + "print('A' if pair['a'] > pair['b'] else 'B')")
    write_file("items.txt", "a\nb\nc")
    cli("sort items.txt --budget 1 --oracle", f"command:{sys.executable} -S judge.py calls")
    monkeypatch.chdir(Path(write_file("subdirectory/file", "")).parent)
    result = cli("resume --store ../duelrank.db --budget 3 --workers 2 --format json").stdout
    assert [row["item"] for row in json.loads(result)["items"]] == ["c", "b", "a"]
    assert Path("../calls").read_text() == "xxx"
    Path("../judge.py").write_text("print('A')")
    assert "changed: code" in cli("resume --store ../duelrank.db", code=2).stderr


@pytest.mark.parametrize(
    "arguments", ["--api-key {}", "--token={}", "-H 'Authorization: Bearer {}'", "x://me:{}@host"]
)
def test_secret_argument_is_not_stored(create_oracle, cli, write_file, arguments):
    create_oracle("echo A")
    write_file("items.txt", "a\nb")
    cli("sort items.txt --oracle", f"command:./judge.sh {arguments.format('hunter2')}")
    assert b"hunter2" not in Path("duelrank.db").read_bytes()
    assert "first command again" in cli("resume", code=2).stderr


def test_list_and_context_are_passed_as_json_and_as_arguments(create_oracle):
    body = 'cat >input; printf "%s|" "$@" >arguments; echo "[2, 0, 1]"'
    oracle = create_oracle(body, "{context} {items}", max_items=3)
    row = run_lists(["a b", "$(c)", "{context}"], oracle, query="{items}?").log[0]
    assert json.loads(Path("input").read_text()) == {"items": [*row.shown], "context": "{items}?"}
    assert Path("arguments").read_text() == "|".join(["{items}?", *row.shown, ""])
    assert row.order == tuple((row.shown[index],) for index in (2, 0, 1))


def test_pair_has_context_in_its_input(create_oracle):
    row = run_lists(["x", "y"], create_oracle("cat >input; echo A"), query="q").log[0]
    assert json.loads(Path("input").read_text()) == {"a": row.left, "b": row.right, "context": "q"}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("2 0 1", Order([2, 0, 1])),
        ("2", Order([2])),
        ("[[0, 2], 1]", Order([[0, 2], 1])),
        ('{"order": [1, 0], "is_prefix": false, "cost": 1}', Order([1, 0], is_prefix=False)),
        ("tie", Outcome.TIE),
        ("skip", Outcome.SKIP),
        *(
            (output, Outcome.FAILED)
            for output in ("1 2 3", "[0, 0]", "A", "", "[true]", '{"order": "01"}', "[0,")
        ),
    ],
)
def test_output_for_list_of_three(output, expected):
    assert parse_answer(output, list_size=3).outcome == expected


@pytest.mark.parametrize(
    ("arguments", "max_items", "query", "message"),
    [
        ("{a} {b}", 3, None, "max_items=3"),
        ("{items}", 2, None, "max_items=2"),
        ("--query={context}", 2, "q", "whole arguments"),
        ("{context}", 2, None, "no query"),
        ("{context}", 2, "-rf", "Context 'query' would be parsed as an option"),
    ],
)
def test_misused_placeholder_is_an_error(create_oracle, arguments, max_items, query, message):
    with pytest.raises(duelrank.InputError, match=message):
        run_lists(range(3), create_oracle("echo A", arguments, max_items=max_items), query=query)
