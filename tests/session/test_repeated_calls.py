"""A Python call that has a store and names no session, made again."""

import pytest
from judges import RecordingJudge
from leaderboards import create_rows, get_quality

import duelrank

ITEMS = list(range(10))


class ConfiguredJudge(duelrank.Oracle):
    """Records its calls, and fails at call number `failing_call`."""

    max_call_cost = 1

    def __init__(self, sign=1, failing_call=None):
        self.sign, self.recorder = sign, RecordingJudge(failing_call, KeyError("crash"))

    def settings(self):
        return {"sign": self.sign}

    def compare(self, left, right):
        return self.recorder(self.sign * left, self.sign * right)


def test_rerun_after_crash_buys_no_answer_twice(store):
    crashing, resumed, repeated = ConfiguredJudge(1, 8), ConfiguredJudge(), ConfiguredJudge()
    with pytest.raises(duelrank.OracleError):
        duelrank.sort(ITEMS, crashing, store=store)
    results = [duelrank.sort(ITEMS, judge, store=store) for judge in (resumed, repeated)]
    assert set(crashing.recorder.pairs[:7]).isdisjoint(resumed.recorder.pairs)
    assert not repeated.recorder.calls
    assert [(result.session, result.ranking) for result in results] == [("run-1", ITEMS[::-1])] * 2


def test_rerun_keeps_the_cap_of_a_fresh_language_model(llm, server):
    for _ in range(2):
        result = duelrank.sort(ITEMS, llm(temperature=1), store="s.db", budget=6)
    assert len(server.requests) == 6
    assert result.cost == pytest.approx(server.bill)


@pytest.mark.parametrize(
    "changes", [{"oracle": ConfiguredJudge(-1)}, {"items": ITEMS[1:]}, {"k": 3}, {"seed": 1}]
)
def test_different_call_starts_a_session(changes):
    arguments = {"items": ITEMS, "oracle": ConfiguredJudge(), "k": 2, "store": "s.db"}
    duelrank.top_k(**arguments)
    assert duelrank.top_k(**arguments | changes).session == "run-2"


def test_leaderboard_continues_only_with_the_same_responses():
    class QualityJudge(ConfiguredJudge):
        def compare(self, left, right):
            return get_quality(left) > get_quality(right)

    tables = [create_rows(), create_rows(), create_rows(noise=1)]
    results = [
        duelrank.build_leaderboard(rows, QualityJudge(), store="s.db", budget=5) for rows in tables
    ]
    assert [result.session for result in results] == ["run-1", "run-1", "run-2"]


def test_functions_that_differ_only_in_closure_share_nothing():
    def create_judge(sign):
        return lambda a, b: sign * a > sign * b

    tops = [duelrank.top_k(ITEMS, create_judge(sign), 1, store="s.db").top for sign in (1, -1)]
    assert tops == [[9], [0]]


def test_items_that_cannot_be_hashed_share_nothing():
    class Number:
        def __init__(self, value):
            self.value = value

        def __rmul__(self, sign):
            return sign * self.value

    tops = [
        duelrank.top_k({n: Number(sign * n) for n in ITEMS}, ConfiguredJudge(), 1, store="s.db").top
        for sign in (1, -1)
    ]
    assert tops == [[9], [0]]


def test_unfinished_session_of_a_function_is_not_bought_again(store):
    with pytest.raises(duelrank.OracleError):
        duelrank.sort(ITEMS, crashing := RecordingJudge(8, KeyError("crash")), store=store)
    with pytest.raises(duelrank.InputError, match=r"7 answers.*session='run-1'"):
        duelrank.sort(ITEMS, judge := RecordingJudge(), store=store)
    assert not judge.calls
    duelrank.sort(ITEMS, judge, store=store, session="run-1")
    assert set(crashing.pairs[:7]).isdisjoint(judge.pairs)
    assert duelrank.sort(ITEMS, judge, store=store).session == "run-2"


def test_running_session_is_left_to_its_caller(store):
    class NestingJudge(ConfiguredJudge):
        def compare(self, left, right):
            if len(self.recorder.calls) == 3 and self is outer:
                names.append(duelrank.sort(ITEMS, NestingJudge(), store=store).session)
            return super().compare(left, right)

    names, outer = [], NestingJudge()
    names.append(duelrank.sort(ITEMS, outer, store=store).session)
    assert names == ["run-2", "run-1"]
    with duelrank.Session(ITEMS, store=store) as first:
        first.tell(first.ask(), True)
        with duelrank.Session(ITEMS, store=store) as second:
            assert second.name != first.name


@pytest.mark.parametrize(("reuse", "session", "best"), [(False, "run-2", 0), (True, "run-1", 3)])
def test_loaded_function_continues_unnamed_call_only_with_reuse(
    write_file, monkeypatch, reuse, session, best
):
    source = "import os\ndef compare(a, b):\n    return (a - b) * int(os.environ['SIGN']) > 0\n"
    write_file("judge.py", source)
    for sign in ("1", "-1"):
        monkeypatch.setenv("SIGN", sign)
        oracle = duelrank.make_oracle("python:judge.py:compare", reuse=reuse)
        result = duelrank.top_k(range(4), oracle, k=1, store="s.db")
    assert (result.session, result.top) == (session, [best])
