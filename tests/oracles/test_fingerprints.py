"""Fingerprints are stored, so they must equal the values that release 0.1.0 computed."""

from pathlib import Path

import pytest

import duelrank
from duelrank.core.utils.digests import to_canonical_json

JUDGE_SOURCE = """import duelrank
def compare(a, b): return a > b
instance = duelrank.FunctionOracle(compare)
class Cached(duelrank.Oracle):
    def __init__(self, reuse="none"): self.pool = reuse
class Forwarding(duelrank.Oracle):
    def __init__(self, **options): self.options = options
"""
LOG = "left,right,winner\na,b,left\nb,a,left\na,b,tie\nb,c,tie\na,c,right\n"

JUDGE_DIGEST = "54e148fa6b38f2c6e0968b5cd39f1b129cc5fd1368c1d5fe7ce723cf93b9c87e"
OPTIONS_DIGEST = "0cfaf5de204b414c2c98e8cd30c67f0aba71868f9b7b4beaeb57efbe932f49b9"
ARGUMENTS_DIGEST = "de279fb7b2742b7bc2fd0c4e2be7879a9c8d81dcf20647c15e735f2a0e78131d"
SCRIPT_DIGEST = "8888ded5fe0efb683090275567da47399e7355be601b049daa39887239164afd"
VOTES_DIGEST = "050a4ebeab70bc4b121f148842b171fc3b4d7f0eac9f162fcba3f07ed18bc518"


def assert_fingerprint(oracle, **fields):
    expected = {"fresh": False, "ordered": False, "sided": True, **fields}
    assert to_canonical_json(oracle.fingerprint()) == to_canonical_json(expected)


def test_command_fingerprint(write_file):
    Path(write_file("judge.sh", "#!/bin/sh\necho A\n")).chmod(0o755)
    oracle = duelrank.make_oracle("command:./judge.sh {a} {b}", reuse="true")
    assert_fingerprint(
        oracle, kind="Command", program="judge.sh", arguments=ARGUMENTS_DIGEST, code=SCRIPT_DIGEST
    )


def test_human_fingerprint():
    oracle = duelrank.make_oracle("human")
    assert_fingerprint(oracle, kind="Human", question="Which is better?", judge=None)


def test_replay_fingerprint(write_file):
    oracle = duelrank.make_oracle(f"replay:{write_file('log.csv', LOG)}")
    assert_fingerprint(
        oracle, kind="Replay", fresh=True, votes=VOTES_DIGEST, resample=False, toss_ties=False
    )


@pytest.mark.parametrize(
    ("noise", "fields"),
    [
        ("flip", {"kind": "Flip", "q": 0.1}),
        ("distance", {"kind": "FadingFlip", "q": 0.1}),
        ("thurstone", {"kind": "Thurstone", "sigma": 3.0}),
        ("bradley-terry", {"kind": "Logistic", "spread": 2.0}),
    ],
)
def test_simulated_fingerprint(noise, fields):
    oracle = duelrank.make_oracle(f"simulated:{noise}", n=9)
    assert_fingerprint(oracle, noise=noise, n=9, seed=0, **fields)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("compare", {"kind": "FunctionOracle"}),
        ("instance", {"kind": "FunctionOracle"}),
        ("Cached", {"kind": "Cached", "options": OPTIONS_DIGEST}),
        ("Forwarding", {"kind": "Forwarding", "options": OPTIONS_DIGEST}),
    ],
)
def test_python_file_fingerprint(write_file, name, fields):
    oracle = duelrank.make_oracle(
        f"python:{write_file('judge.py', JUDGE_SOURCE)}:{name}", reuse="true"
    )
    assert_fingerprint(oracle, name=name, code=JUDGE_DIGEST, **fields)


def test_module_function_fingerprint():
    oracle = duelrank.make_oracle("function:builtins:max")
    assert_fingerprint(oracle, kind="FunctionOracle", name="max", code="builtins")
