import json
from pathlib import Path

import pytest

JUDGE = """
import duelrank

class Judge(duelrank.Oracle):
    max_call_cost = 0.01

    def __init__(self, order="large"):
        self.order = order

    def compare(self, a, b):
        a, b = (item.read_text() if hasattr(item, "read_text") else item for item in (a, b))
        if "bad" in (a, b):
            return duelrank.Outcome.FAILED
        if self.order == "large" and BUG and 3 in (a, b):
            raise KeyError("bug")
        return (int(a) > int(b)) == (self.order == "large")
"""
ORACLE = "--oracle python:judge.py:Judge"


@pytest.fixture
def run(cli, write_file):
    write_file("judge.py", JUDGE.replace("BUG", "False"))
    write_items(16)

    def run_command(line):
        result = cli(f"{line} --format json")
        return {**json.loads(result.stdout), "stderr": result.stderr}

    return run_command


def write_items(count, name="items.txt"):
    Path(name).write_text("\n".join(map(str, range(count))))


def test_accept_changes_joins_the_session_with_the_same_options(run, cli, write_file):
    write_file("judge.py", JUDGE.replace("BUG", "1"))
    cli(f"sort items.txt {ORACLE} -o order=large", code=1)
    run(f"sort items.txt {ORACLE} -o order=small")
    write_file("judge.py", JUDGE.replace("BUG", "False"))
    document = run(f"sort items.txt {ORACLE} -o order=large --accept-changes")
    assert document["items"][0]["item"] == "15"
    assert document["session"] == "run-1"
    assert run(f"sort items.txt {ORACLE} -o order=other --accept-changes")["session"] == "run-3"


def test_session_follows_a_file_that_grows_is_copied_and_shrinks(run):
    run(f"sort items.txt {ORACLE} --max-cost 0.2")
    write_items(17)
    run(f"sort items.txt {ORACLE}")
    for name, count in [("copy.txt", 17), ("items.txt", 10), ("items.txt", 8)]:
        write_items(count, name)
        document = run(f"sort {name} {ORACLE}")
        assert (document["session"], document["cost"]) == ("run-1", 0.2)


@pytest.mark.parametrize(
    ("option", "reason"),
    [("--seed 3", "seed"), ("--strategy random", "strategy"), ("-o order=small", "oracle")],
)
def test_implicit_new_session_says_why_and_keeps_the_money_cap(run, option, reason):
    run(f"sort items.txt {ORACLE} --max-cost 0.15")
    document = run(f"sort items.txt {ORACLE} {option}")
    assert (document["session"], document["cost"]) == ("run-2", 0.15)
    assert f"does not continue run-1, as the {reason} changed" in document["stderr"]


def test_edited_judge_does_not_abandon_answers_paid_up_to_a_cap(run, cli, write_file):
    run(f"sort items.txt {ORACLE} --max-cost 0.1")
    write_file("judge.py", JUDGE.replace("BUG", "None"))
    assert "--accept-changes" in cli(f"sort items.txt {ORACLE}", code=2).stderr


def test_new_content_under_the_same_names_starts_a_new_session(run, write_file):
    for sign in (1, -1):
        for number in range(1, 7):
            write_file(f"files/{number}.txt", str(sign * number))
        document = run(f"top files -k 1 {ORACLE} --budget 15")
    assert (document["session"], document["top"]) == ("run-2", ["1.txt"])


def test_repaired_item_is_asked_about_again(run, write_file):
    for number in range(12):
        write_file(f"files/{number}.txt", str(number) if number else "bad")
    assert any("'0.txt'" in warning for warning in run(f"sort files {ORACLE}")["warnings"])
    write_file("files/0.txt", "99")
    document = run(f"sort files {ORACLE}")
    assert (document["session"], document["items"][0]["item"]) == ("run-1", "0.txt")


def test_renamed_files_buy_no_llm_answer_twice(run, server, llm_command, write_file):
    for number in range(10):
        write_file(f"files/{number}.txt", str(number))
    command = f"{llm_command.replace('items.txt', 'files')} --budget 999"
    run(command)
    for number in range(4):
        Path(f"files/{number}.txt").rename(f"files/renamed{number}.txt")
    assert run(command)["reused"] == len(server.requests) == 90


def test_sort_does_not_inherit_the_recall_target_of_top(run):
    run(f"top items.txt -k 2 {ORACLE} --budget 100 --confidence 0.6")
    assert run(f"sort items.txt {ORACLE}")["parameters"]["confidence"] >= 0.95
