import copy
import json
import pickle

import pytest

import duelrank
from duelrank.core.warnings import (
    CodedWarning,
    WarningCode,
    get_warning_code,
    has_warning,
    restore_warning_code,
)


def test_coded_warning_behaves_as_its_message():
    warning = CodedWarning(WarningCode.NO_ORDER, "message")
    assert warning == "message"
    assert json.dumps([warning]) == '["message"]'


def test_code_survives_pickle_and_deepcopy():
    warning = CodedWarning(WarningCode.NO_ORDER, "message")
    for restored in (pickle.loads(pickle.dumps(warning)), copy.deepcopy(warning)):
        assert (restored, restored.code) == ("message", WarningCode.NO_ORDER)


def test_plain_string_has_no_code():
    assert not has_warning(["No order detected: from a plugin."], WarningCode.NO_ORDER)


def test_restore_warning_code_recognizes_messages_of_first_release():
    expected = {
        "No order detected: the votes agree no more than coin flips would.": WarningCode.NO_ORDER,
        "Every comparison is a tie, so all items are level.": WarningCode.ALL_TIES,
        "1 item had no comparison: 'a'.": None,
    }
    assert {text: get_warning_code(restore_warning_code(text)) for text in expected} == expected


def test_rank_returns_coded_warnings():
    result = duelrank.rank([("a", "b"), ("x", "y"), ("a", "a")], method="bradley-terry")
    codes = [warning.code for warning in result.warnings]
    assert codes == [WarningCode.ROWS_SKIPPED, WarningCode.DISCONNECTED_COMPONENTS]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "winner,loser\nP,Q\nwinner,loser\nQ,R", ["rows_skipped"]),
        ("a.csv", "left,right,outcome\nP,Q,left\nQ,R,skip", ["rows_skipped"]),
        ("a.csv", "winner,loser,weight\nP,Q,2\nQ,R,", ["input_assumption"]),
        ("a.csv", "winner,loser\nApple,Q\napple,Q", ["input_assumption"]),
        ("a.csv", "wins,P,Q\nP,1,2\nQ,3,0", ["rows_skipped"]),
        ("a.soi", "# NUMBER VOTERS: 9\n2: 1,2\n1: 1", ["rows_skipped", "input_assumption"]),
    ],
)
def test_reader_warnings_have_codes(write_file, name, text, expected):
    log = duelrank.rank(write_file(name, text)).log
    assert [warning.code for warning in log.warnings] == expected
