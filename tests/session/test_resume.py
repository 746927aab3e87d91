import json
import math
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest
from judges import RecordingJudge, create_simulated_oracle, get_comparisons

import duelrank

SESSION_OPTIONS = {"store": "duelrank.db", "session": "s", "seed": 5}

JUDGE_SOURCE = """
import os, time, zlib

def better(a, b):
    with open(os.environ["CALLS"], "a") as calls:
        calls.write(f"{a} {b}\\n")
    time.sleep(0.002)
    wrong = zlib.crc32(repr(sorted((a, b))).encode()) % 10 == 0
    return (int(a) > int(b)) != wrong
"""


@pytest.mark.parametrize("strategy", ["auto", "random", "all-pairs"])
def test_resumed_run_matches_uninterrupted_run(strategy, sql):
    options = {"strategy": strategy, "confidence": 0.8, **SESSION_OPTIONS}
    with pytest.raises(KeyboardInterrupt):
        duelrank.top_k(
            range(30), RecordingJudge(override_call=37, override=KeyboardInterrupt()), 4, **options
        )
    judge = RecordingJudge()
    resumed = duelrank.top_k(range(30), judge, 4, **options)
    uninterrupted = duelrank.top_k(
        range(30), RecordingJudge(), 4, strategy=strategy, confidence=0.8, seed=5
    )
    assert get_comparisons(resumed) == get_comparisons(uninterrupted)
    assert resumed.rows() == uninterrupted.rows()
    assert len(judge.calls) == uninterrupted.comparisons - 36
    assert sql("SELECT count(*) FROM legs") == [(1,)]


def test_finished_session_makes_no_calls_and_returns_same_result():
    first = duelrank.top_k(range(40), RecordingJudge(), 4, workers=4, **SESSION_OPTIONS)
    judge = RecordingJudge()
    assert duelrank.top_k(range(40), judge, 4, **SESSION_OPTIONS).to_dict() == first.to_dict()
    assert not judge.calls


def test_unnamed_python_runs_create_separate_sessions():
    names = {duelrank.sort(range(4), RecordingJudge(), store="s.db").session for _ in range(2)}
    assert len(names) == 2


def test_changed_goal_budget_or_items_adds_leg_and_repeats_no_call(sql):
    judge = RecordingJudge()
    duelrank.top_k(range(30), judge, 3, budget=20, **SESSION_OPTIONS)
    duelrank.top_k(range(30), judge, 3, budget=45, **SESSION_OPTIONS)
    duelrank.top_k(range(30), judge, 8, budget=math.inf, **SESSION_OPTIONS)
    result = duelrank.sort(range(34, -1, -1), judge, **SESSION_OPTIONS)
    assert result.ranking == list(range(34, -1, -1))
    assert result.comparisons == len(judge.calls) == len(set(judge.pairs))
    assert sql("SELECT reason FROM legs")[1:] == [
        ("changed budget",),
        ("changed k, budget",),
        ("changed item_count, k",),
    ]
    assert duelrank.audit("duelrank.db").verified


def test_fresh_simulation_draws_new_noise_in_each_leg():
    oracle = create_simulated_oracle("flip", 2, q=0.5, fresh=True)
    duelrank.sort(None, oracle, budget=40, **SESSION_OPTIONS)
    votes = get_comparisons(duelrank.sort(None, oracle, budget=80, **SESSION_OPTIONS))
    winners = [vote[vote[2]] for vote in votes]
    assert winners[:40] != winners[40:]


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ({"a": 1, "b": 2}, {}, "without its items 'c'"),
        ({"a": 1, "b": 2, "c": 4}, {}, "content of 'c' has changed"),
        ({"a": 1, "b": 2, "c": 3}, {"budget": 1}, "already spent 3 comparisons"),
    ],
)
def test_incompatible_resume_error_names_the_change(items, options, message):
    duelrank.sort({"a": 1, "b": 2, "c": 3}, RecordingJudge(), **SESSION_OPTIONS)
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.sort(items, RecordingJudge(), **SESSION_OPTIONS, **options)


def test_program_that_raises_its_budget_in_steps_can_run_again():
    def run_program(judge):
        return [
            duelrank.sort(range(9), judge, budget=budget, **SESSION_OPTIONS).to_dict()
            for budget in (6, 12, 18)
        ]

    expected, judge = run_program(RecordingJudge()), RecordingJudge()
    assert [result["comparisons"] for result in expected] == [6, 12, 18]
    assert run_program(judge) == expected
    assert not judge.calls
    assert duelrank.audit("duelrank.db").verified


def test_earlier_leg_is_repeated_after_a_crash_in_a_later_one():
    def fail(a, b):
        raise RuntimeError

    def run_step(judge, max_cost):
        oracle = duelrank.FunctionOracle(judge, max_call_cost=1)
        return duelrank.sort(range(9), oracle, max_cost=max_cost, **SESSION_OPTIONS)

    expected = run_step(RecordingJudge(), 5)
    with pytest.raises(duelrank.OracleError):
        run_step(fail, 10)
    assert run_step(fail, 5).to_dict() == expected.to_dict()
    assert run_step(RecordingJudge(), 10).cost == 10


@pytest.mark.parametrize(
    "changes", [{"items": range(10)}, {"initial_scores": range(9)}, {"strategy": "random"}]
)
def test_earlier_leg_is_not_repeated_with_other_arguments(changes):
    options = {"items": range(9), "oracle": RecordingJudge(), **SESSION_OPTIONS}
    duelrank.sort(**options, budget=6)
    duelrank.sort(**options | changes, budget=12)
    with pytest.raises(duelrank.InputError, match="already spent 12"):
        duelrank.sort(**options | changes, budget=6)


def test_repeated_earlier_leg_rejects_undo():
    for budget in (3, 6):
        with duelrank.Session(range(9), budget=budget, **SESSION_OPTIONS) as session:
            for question in session:
                session.tell(question, question.left > question.right)
            session.result()
    with duelrank.Session(range(9), budget=3, **SESSION_OPTIONS) as session:
        assert not session.ask()
        with pytest.raises(duelrank.InputError, match="has continued since"):
            session.undo()
    assert duelrank.audit("duelrank.db").verified


@pytest.fixture
def start_run(write_file, monkeypatch):
    """Return a function that starts `top` in a subprocess that logs its calls to `name`.calls."""
    write_file("judge.py", JUDGE_SOURCE)
    write_file("items.txt", "\n".join(map(str, range(100))))

    def start_process(name):
        monkeypatch.setenv("CALLS", f"{name}.calls")
        Path(f"{name}.calls").touch()
        command_line = (
            f"top items.txt -k 5 --oracle python:judge.py:better --budget 500 --store {name}.db"
        )
        command = [
            sys.executable,
            "-m",
            "duelrank",
            *command_line.split(),
            "--seed=1",
            "--format=json",
        ]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start_process


def read_calls(name):
    return Path(f"{name}.calls").read_text().splitlines()


def wait_for_calls(process, name, count):
    while len(read_calls(name)) < count:
        assert process.poll() is None, process.communicate()
        time.sleep(0.001)


@pytest.mark.parametrize("kill_count", [1, pytest.param(6, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_resume_after_sigkill_keeps_answers_and_result(start_run, sql, kill_count):
    uninterrupted = json.loads(start_run("uninterrupted").communicate()[0])
    rng = random.Random(0)
    for _ in range(kill_count):
        process = start_run("killed")
        wait_for_calls(process, "killed", len(read_calls("killed")) + rng.randint(1, 60))
        time.sleep(rng.random() / 200)
        process.kill()
        process.communicate()
    resumed = json.loads(start_run("killed").communicate()[0])

    assert resumed["items"] == uninterrupted["items"]
    assert sql("SELECT count(*) FROM comparisons", "killed.db") == [(resumed["comparisons"],)]
    assert list(dict.fromkeys(read_calls("killed"))) == read_calls("uninterrupted")
    audit = duelrank.audit("killed.db")
    assert audit.verified
    assert len(read_calls("killed")) - 500 <= audit.unknown <= kill_count


def test_sigint_saves_answers_and_exits_130(start_run, sql):
    process = start_run("stopped")
    wait_for_calls(process, "stopped", 20)
    process.send_signal(signal.SIGINT)
    stderr = process.communicate()[1]
    assert process.returncode == 130
    assert "duelrank resume run-1 --store stopped.db" in stderr
    assert (
        len(read_calls("stopped")) - sql("SELECT count(*) FROM comparisons", "stopped.db")[0][0]
        <= 1
    )


def test_item_edit_is_detected_in_payload_with_non_json_values():
    def create_items(text):
        return {label: {"text": text, "day": date(2020, 1, 1), "o": object()} for label in "ab"}

    duelrank.sort(create_items("old"), lambda a, b: True, **SESSION_OPTIONS)
    duelrank.sort(create_items("old"), lambda a, b: True, **SESSION_OPTIONS)
    with pytest.raises(duelrank.InputError, match="has changed"):
        duelrank.sort(create_items("new"), lambda a, b: True, **SESSION_OPTIONS)


def test_resume_uses_items_and_call_cost_of_latest_command(cli, write_file):
    write_file("paid.py", "import duelrank\ndef f(a, b): return duelrank.Answer(a < b, 0.05)")
    write_file("few.txt", "\n".join("abcdefgh"))
    write_file("more.txt", "\n".join("abcdefghij"))
    command = "--oracle python:paid.py:f --max-cost 0.2 --session s -o max_call_cost="
    cli(f"sort few.txt {command}0.01", code=1)
    assert "cannot be enforced" in cli("resume s --workers 16", code=2).stderr
    cli(f"sort more.txt {command}0.05")
    document = json.loads(cli("resume s --max-cost 0.3 --workers 16 --format json").stdout)
    assert (document["cost"], len(document["items"])) == (0.3, 10)
    cli("audit s")
    assert not list(Path().glob("*.lock"))


def test_edited_judge_starts_new_session_and_reports_reason(cli, write_file):
    write_file("items.txt", "a\nb\n")
    for body in ("a < b", "a > b"):
        write_file("judge.py", f"def f(a, b): return {body}")
        result = cli("top items.txt -k 1 --oracle python:judge.py:f")
    assert "does not continue run-1, as the oracle changed: code" in result.stderr
    assert result.stdout.splitlines()[1].split()[1] == "b"


@pytest.mark.parametrize("failure", [duelrank.Outcome.FAILED, RuntimeError()], ids=repr)
def test_failed_order_of_a_pair_is_retried_instead_of_the_answered_order(failure):
    judge = RecordingJudge(override_call=2, override=failure)
    oracle = duelrank.FunctionOracle(judge, ordered=True)
    for _ in range(2):
        with suppress(duelrank.OracleError):
            duelrank.sort(range(2), oracle, budget=2, store="duelrank.db", session="s")
    first, failed, retried = judge.calls
    assert retried == failed == first[::-1]
