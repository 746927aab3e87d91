import numpy as np
import pytest

import duelrank
from duelrank.core.comparisons import SIDE_SIGN
from duelrank.sources import load_log, load_source

LOG = """left,right,winner,count,Length,topic
P,Q,left,2,1,math
P,P,left,1,2,math
Q,R,,1,3,code
Q,R,skip,1,4,code
R,P,right,1,,
"""


def get_columns(log):
    return {name: column.tolist() for name, column in log.extra_columns.items()}


def test_load_log_aligns_extra_columns_with_answers(write_file):
    log = load_log(write_file("log.csv", LOG), None, extra_columns=["length", "topic"])
    np.testing.assert_equal(log.extra_columns["length"], [1, 1, 4, np.nan])
    assert get_columns(log.select_votes())["topic"] == ["math", "math", None]
    assert get_columns(log)[SIDE_SIGN] == [1] * 4
    assert get_columns(log.select_items(np.array([0, 2])))["topic"] == [None]
    assert not log.select_votes().answers.details


def test_load_log_pools_numeric_and_text_columns_as_text(write_file):
    first = write_file("a.csv", "winner,loser,level\nP,Q,1\nQ,P,")
    second = write_file("b.csv", "winner,loser,level\nP,Q,high")
    log = load_log([first, second], None, extra_columns=["level"])
    assert get_columns(log)["level"] == ["1", None, "high"]


def test_load_log_reads_extra_columns_of_imported_session(write_file):
    text = "winner,loser,worker,length\nP,Q,ann,3\nQ,P,bob,4.5"
    duelrank.import_log(write_file("log.csv", text), "store.db")
    log = load_source("store.db", None, None).log
    columns = get_columns(load_log(log, None, extra_columns=["length", "judge"]))
    assert columns == {"length": [3, 4.5], "judge": ["ann", "bob"], SIDE_SIGN: [1, 1]}


def test_load_log_rejects_unknown_extra_column(write_file):
    with pytest.raises(duelrank.InputError, match=r"Unknown column.*'lenght'.*Length"):
        load_log(write_file("log.csv", LOG), None, extra_columns=["lenght"])
    with pytest.raises(duelrank.InputError, match=r"Unknown column.*'length'"):
        load_log([("P", "Q")], None, extra_columns=["length"])
