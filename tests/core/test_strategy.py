import json
from pathlib import Path

import numpy as np
import pytest
from judges import RecordingJudge

import duelrank


class Configurable(duelrank.Strategy):
    def __init__(self, option=None):
        self.option = option

    def ask(self, limit):
        return self.task.pairs.sample(1, self.task.rng)


def run_stored_sort(strategy, judge=None):
    return duelrank.sort(
        range(6), judge or RecordingJudge(), strategy=strategy, budget=5, store="s.db", session="s"
    )


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ([1, 2], [1, 2]),
        ((1, (2.5, "a")), [1, [2.5, "a"]]),
        ({"b": None, "a": [True]}, {"a": [True], "b": None}),
        (np.int64(3), 3),
    ],
)
def test_json_option_is_logged_and_opens_no_leg_when_unchanged(option, expected, sql):
    run_stored_sort(Configurable(option))
    run_stored_sort(Configurable(option))
    rows = sql("SELECT options FROM legs", "s.db")
    assert [json.loads(text) for (text,) in rows] == [{"option": expected}]


def test_changed_list_option_opens_new_leg(sql):
    run_stored_sort(Configurable([1, 2]))
    run_stored_sort(Configurable([1, 3]))
    assert sql("SELECT reason FROM legs", "s.db") == [("start",), ("changed options",)]


@pytest.mark.parametrize("option", [{1: 2}, {1, 2}, [len], Path("a"), np.arange(2), b"a"])
def test_non_json_option_is_rejected_before_any_question(option):
    judge = RecordingJudge()
    with pytest.raises(duelrank.StrategyError, match="option option of Configurable"):
        run_stored_sort(Configurable(option), judge)
    assert judge.calls == []


def test_option_without_attribute_is_rejected_unless_get_options_is_overridden(sql):
    class Private(Configurable):
        def __init__(self, size):
            self._size = size

    class Explicit(Private):
        def get_options(self):
            return {"size": self._size}

    with pytest.raises(duelrank.StrategyError, match="option size of Private"):
        run_stored_sort(Private(2))
    run_stored_sort(Explicit(2))
    assert sql("SELECT options FROM legs", "s.db") == [('{"size":2}',)]


def test_diagnostics_appear_in_result():
    class Reporting(Configurable):
        def get_diagnostics(self):
            guarantee = duelrank.Guarantee(applies=False, note="too few items")
            return duelrank.StrategyDiagnostics(
                survivor_recall=0.75, guarantee=guarantee, warnings=["A custom warning."]
            )

    result = duelrank.top_k(range(6), RecordingJudge(), 2, strategy=Reporting(), budget=5)
    expected = {"kept": 0.75, "guarantee": False, "guarantee_note": "too few items"}
    assert {name: result.parameters[name] for name in expected} == expected
    assert "A custom warning." in result.warnings
