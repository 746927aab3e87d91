import gc
import json
import sys
from pathlib import Path

import pytest

import duelrank

JUDGE_SOURCE = """
from pathlib import Path

import duelrank

def compare(a, b):
    return a == Path("criterion.txt").read_text()

instance = duelrank.FunctionOracle(compare, max_call_cost=1)

class FileOracle(duelrank.Oracle):
    max_call_cost = 1

    def compare(self, left, right):
        return compare(left, right)

class PooledOracle(FileOracle):
    def __init__(self, reuse: str = "none"):
        self.pool = reuse

class ForwardingOracle(FileOracle):
    def __init__(self, **options):
        self.options = options
"""
SCRIPT_SOURCE = '#!/bin/sh\n[ "$1" = "$(cat criterion.txt)" ] && echo A || echo B\n'


@pytest.fixture(autouse=True)
def _write_judges(write_file):
    write_file("criterion_judge.py", JUDGE_SOURCE)
    Path(write_file("judge.sh", SCRIPT_SOURCE)).chmod(0o755)


@pytest.mark.parametrize(
    ("reuse_option", "expected"),
    [("", (["b"], 1, 0)), ("-o reuse=false", (["b"], 1, 0)), ("-o reuse=true", (["a"], 0, 1))],
)
@pytest.mark.parametrize(
    ("spec", "cost_option"),
    [
        ("python:criterion_judge.py:compare", "-o max_call_cost=1"),
        ("python:criterion_judge.py:FileOracle", ""),
        ("python:criterion_judge.py:instance", ""),
        ("function:criterion_judge:compare", "-o max_call_cost=1"),
        ("command:./judge.sh {a}", "-o max_call_cost=1"),
    ],
)
def test_new_session_shares_answers_only_with_reuse(
    cli, write_file, monkeypatch, tmp_path, spec, cost_option, reuse_option, expected
):
    monkeypatch.syspath_prepend(tmp_path)
    write_file("items.txt", "a\nb")
    command = f"top items.txt -k 1 --new --format json {cost_option} {reuse_option} --oracle"
    for criterion in "ab":
        write_file("criterion.txt", criterion)
        result = json.loads(cli(command, spec).stdout)
    assert (result["top"], result["comparisons"], result["reused"]) == expected


@pytest.mark.parametrize("value", ["connections", "true"])
def test_class_with_reuse_parameter_receives_it(value):
    oracle = duelrank.make_oracle("python:criterion_judge.py:PooledOracle", reuse=value)
    assert (oracle.pool, oracle.shares_answers) == (value, False)


def test_class_with_var_keywords_receives_reuse_and_shares():
    oracle = duelrank.make_oracle("python:criterion_judge.py:ForwardingOracle", reuse="true")
    assert (oracle.options, oracle.shares_answers) == ({"reuse": "true"}, True)


def test_invalid_reuse_value_is_rejected():
    with pytest.raises(duelrank.InputError, match="reuse must be true or false, got 'maybe'"):
        duelrank.make_oracle("python:criterion_judge.py:compare", reuse="maybe")


def test_sibling_modules_are_importable_until_the_last_oracle_is_deleted(write_file, tmp_path):
    write_file(
        "judges/eager_sibling.py", "def get_key(item):\n import nested_sibling\n return item"
    )
    write_file("judges/nested_sibling.py", "")
    write_file("judges/lazy_sibling.py", "SIGN = -1")
    write_file(
        "judges/judge.py",
        "from eager_sibling import get_key\nlazy from lazy_sibling import SIGN\n"
        "def compare(a, b): return SIGN * get_key(a) > SIGN * get_key(b)",
    )
    first, second = (duelrank.make_oracle("python:judges/judge.py:compare") for _ in range(2))
    del first
    gc.collect()
    assert duelrank.sort(range(3), second).ranking == [0, 1, 2]
    del second
    gc.collect()
    assert str(tmp_path / "judges") not in sys.path


@pytest.mark.parametrize("source", ["raise ValueError", "def other(a, b): pass"])
def test_failed_load_restores_sys_path(write_file, tmp_path, source):
    with pytest.raises(duelrank.InputError):
        duelrank.make_oracle(f"python:{write_file('judges/judge.py', source)}:compare")
    assert str(tmp_path / "judges") not in sys.path
