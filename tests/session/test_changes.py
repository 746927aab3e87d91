import json
from pathlib import Path

import pytest
from judges import RecordingJudge

import duelrank

JUDGE = """
def better(a, b):
    a, b = (item["value"] if isinstance(item, dict) else item for item in (a, b))
    with open("calls", "r+") as calls:
        if len(calls.readlines()) == LIMIT:
            raise KeyError("bug")
        calls.write(" ".join(sorted(map(str, (a, b)))) + "\\n")
    return int(a) > int(b)
"""
COMMAND = "sort items.txt --oracle python:judge.py:better -o max_call_cost=0.01"


@pytest.fixture
def run(cli, write_file):
    write_file("calls", "")
    write_file("judge.py", JUDGE.replace("LIMIT", "-1"))
    write_items(range(30))
    return lambda line: json.loads(cli(f"{line} --format json").stdout)


def write_items(values):
    Path("items.txt").write_text("\n".join(map(str, values)))


def read_calls():
    return Path("calls").read_text().splitlines()


def get_ranking(document):
    return [int(row["item"]) for row in document["items"]]


def test_appended_item_continues_the_session_under_its_cap(run):
    run(f"{COMMAND} --budget 150")
    write_items(range(31))
    unchanged_cap = run(f"{COMMAND} --budget 150")
    assert (unchanged_cap["session"], len(unchanged_cap["items"])) == ("run-1", 31)
    assert len(read_calls()) == 150
    assert get_ranking(run(f"{COMMAND} --budget 200")) == list(range(30, -1, -1))
    assert len(set(read_calls())) == len(read_calls()) == 200


@pytest.mark.parametrize("strategy", ["auto", "quicksort", "halving"])
@pytest.mark.slow
def test_removed_item_is_withdrawn_and_can_return(run, strategy):
    command = f"{COMMAND.replace('sort', 'top -k 4')} --strategy {strategy} --all"
    run(command)
    write_items([*range(28), 29, 30])
    document = run(command)
    assert (document["session"], document["top"]) == ("run-1", ["30", "29", "27", "26"])
    assert 28 not in get_ranking(document)
    audit = duelrank.audit("duelrank.db")
    assert audit.verified
    assert not any("could not" in check for check in audit.checks)
    assert run("resume")["top"] == document["top"]
    write_items(range(31))
    assert run(command)["top"] == ["30", "29", "28", "27"]
    assert len(set(read_calls())) == len(read_calls())
    assert duelrank.audit("duelrank.db").verified


def test_replaced_item_list_starts_a_new_session(run):
    run(COMMAND)
    write_items(range(25, 60))
    assert run(COMMAND)["session"] == "run-2"


def test_edited_item_loses_only_its_own_votes(run, write_file):
    rows = [f"n{value},{value}" for value in range(12)]
    command = COMMAND.replace("items.txt", "items.csv")
    write_file("items.csv", "\n".join(["name,value", *rows]))
    run(command)
    write_file("items.csv", "\n".join(["name,value", "n0,99", *rows[1:]]))
    document = run(command)
    assert (document["session"], document["items"][0]["item"]) == ("run-1", "n0")
    assert len(set(read_calls())) == len(calls := read_calls())
    assert run(command) == run("resume --all") == document
    assert read_calls() == calls
    assert duelrank.audit("duelrank.db").verified


@pytest.mark.parametrize("command", ["resume", f"{COMMAND} --budget 100"])
def test_fixed_judge_keeps_its_answers_with_accept_changes(run, cli, write_file, sql, command):
    write_file("judge.py", JUDGE.replace("LIMIT", "60"))
    cli(f"{COMMAND} --budget 100", code=1)
    write_file("judge.py", JUDGE.replace("LIMIT", "None"))
    assert "--accept-changes" in cli(command, code=2).stderr
    assert run(f"{command} --accept-changes")["comparisons"] == 100
    assert len(set(read_calls())) == len(read_calls()) == 100
    assert sql("SELECT reason FROM legs WHERE fingerprint IS NOT NULL") == [
        ("accepted a change of the oracle's code",)
    ]
    assert run(command)["session"] == "run-1"
    assert duelrank.audit("duelrank.db").verified


def test_change_of_fresh_cannot_be_accepted():
    options = {"store": "duelrank.db", "session": "s", "accept_changes": True}
    duelrank.sort(range(4), RecordingJudge(), **options)
    with pytest.raises(duelrank.InputError, match="What changed: fresh"):
        duelrank.sort(range(4), duelrank.FunctionOracle(RecordingJudge(), fresh=True), **options)


def test_named_session_withdraws_items_only_with_accept_changes():
    options = {"store": "duelrank.db", "session": "s"}
    duelrank.sort(range(6), RecordingJudge(), **options)
    with pytest.raises(duelrank.InputError, match="accept_changes=True"):
        duelrank.sort(range(5), RecordingJudge(), **options)
    result = duelrank.sort(range(5), RecordingJudge(), accept_changes=True, **options)
    assert result.ranking == [4, 3, 2, 1, 0]


def test_answers_after_an_accepted_change_are_not_shared(llm):
    options = {"store": "duelrank.db", "session": "s", "accept_changes": True}
    duelrank.sort(range(8), llm(), budget=5, **options)
    duelrank.sort(range(8), llm(criterion="smaller"), budget=20, **options)
    assert duelrank.sort(range(8), llm(), budget=0, store="duelrank.db").reused == 5


def test_tampered_source_is_not_reused(llm_command, cli, sql):
    cli(llm_command)
    sql("UPDATE answers SET outcome = CASE outcome WHEN 'left' THEN 'right' ELSE 'left' END")
    result = cli(f"{llm_command} --new --format json")
    document = json.loads(result.stdout)
    assert "'run-1' are not reused" in result.stderr
    assert (document["reused"], document["items"][0]["item"]) == (0, "9")


def test_answers_marked_not_repeatable_are_not_shared():
    class SamplingOracle(duelrank.Oracle):
        reuse = True

        def settings(self):
            return {"version": 1}

        def compare(self, left, right):
            return duelrank.Answer(left > right, extras={"repeatable": 0 not in (left, right)})

    duelrank.sort(range(4), SamplingOracle(), budget=6, store="duelrank.db")
    result = duelrank.sort(range(4), SamplingOracle(), budget=6, store="duelrank.db", session="b")
    assert result.reused == 3


@pytest.mark.parametrize("method", ["borda", "bradley-terry -m ties=davidson", "kemeny", "gibbs"])
def test_method_ranks_the_run_and_survives_resume_and_audit(run, method):
    write_items(range(8))
    expected = method.split()[0]
    assert run(f"{COMMAND} --budget 15 --method {method}")["method"] == expected
    assert run("resume --budget 20")["method"] == expected
    audit = duelrank.audit("duelrank.db")
    assert audit.verified
    assert any("follow from the log" in check for check in audit.checks)
