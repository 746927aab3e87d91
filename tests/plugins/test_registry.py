import json

import pytest
from judges import RecordingJudge

import duelrank
from duelrank.plugins.registry import get_registry

PLUGIN_SOURCE = '''
from typing import TYPE_CHECKING

import duelrank

if TYPE_CHECKING:
    from pathlib import Path

class LengthOracle(duelrank.Oracle):
    """The longer label wins."""

    def compare(self, left, right):
        return len(left) > len(right)

class OffsetStrategy(duelrank.Strategy):
    """Compares item i with item i + `step`."""

    is_self_terminating = True

    def __init__(self, step: "int" = 1, notes: Path | None = None):
        self.step = step
        self.notes = notes

    def start(self, task):
        self.pending = [(item, item + self.step) for item in range(task.n - self.step)]

    def ask(self, limit):
        pairs, self.pending = self.pending[:limit], self.pending[limit:]
        return pairs

@duelrank.hookimpl
def duelrank_oracles():
    return {"length": LengthOracle}

@duelrank.hookimpl
def duelrank_strategies():
    return {"offset": OffsetStrategy, "random": OffsetStrategy}
'''


@pytest.fixture
def _install_plugins(write_file, monkeypatch, tmp_path):
    write_file("sample_plugin.py", PLUGIN_SOURCE)
    write_file("sample-1.dist-info/METADATA", "Name: sample\nVersion: 1\n")
    write_file(
        "sample-1.dist-info/entry_points.txt",
        "[duelrank]\nbad = missing_module\ngood = sample_plugin\n",
    )
    monkeypatch.syspath_prepend(tmp_path)
    get_registry.cache_clear()
    yield
    get_registry.cache_clear()


@pytest.mark.usefixtures("_install_plugins")
def test_plugin_oracle_and_strategy_run_and_resume(cli, write_file):
    write_file("items.txt", "a\nbb\nccc\ndddd\neeeee\n")
    cli("sort items.txt --oracle length --strategy offset -s step=2 --budget 1")
    document = json.loads(cli("resume --budget 9 --format json").stdout)
    assert (document["strategy"], document["comparisons"]) == ("offset", 3)
    assert document["stop_reason"] == "complete"


@pytest.mark.usefixtures("_install_plugins")
def test_plugin_strategy_runs_in_bench(cli):
    command = "bench --per-item 3 --seeds 1 --format json --strategy"
    assert json.loads(cli(command, "offset step=100").stdout)[0]["per_item"] == 0.5


@pytest.fixture
def registry():
    get_registry.cache_clear()
    yield get_registry()
    get_registry.cache_clear()


def create_plugin(**hooks):
    return type(
        "Plugin", (), {name: staticmethod(duelrank.hookimpl(hook)) for name, hook in hooks.items()}
    )()


def test_listeners_receive_events_when_another_listener_raises(registry):
    events = []
    registry.register_plugin(
        create_plugin(
            duelrank_started=lambda session, plan: events.append((session, plan.goal.budget)),
            duelrank_answered=lambda answers: events.extend(answers),
            duelrank_finished=lambda result: events.append(result),
        ),
        "recorder",
    )
    registry.register_plugin(create_plugin(duelrank_answered=lambda: 1 / 0), "failing")
    with pytest.warns(UserWarning, match="plugin failing failed in duelrank_answered") as caught:
        result = duelrank.sort(list("abcd"), RecordingJudge(), budget=5, store="s.db", session="s")
    assert events == [("s", 5), *result.log, result]
    assert len(caught) == 1


def test_plugin_registration_is_atomic(registry):
    registry.register_plugin(
        create_plugin(duelrank_oracles=lambda: {"x": RecordingJudge}, duelrank_models=lambda: 7),
        "partial",
    )
    registry.register_plugin(create_plugin(duelrank_stratgies=lambda: {}), "misspelled")
    registry.register_plugin(
        create_plugin(duelrank_readers=lambda: {".CSV": print, ".odd": lambda _: 1 / 0}),
        "conflicting",
    )
    partial_error, hook_error, conflict_error = registry.errors
    assert "partial failed to load" in partial_error
    assert "x" not in registry.components["oracle"]
    assert "duelrank_stratgies" in hook_error
    assert "reader .csv, which is already registered by builtins" in conflict_error
    with pytest.raises(duelrank.InputError, match=r"plugin conflicting could not read log\.odd"):
        duelrank.rank("log.odd")


@pytest.mark.usefixtures("_install_plugins")
def test_load_error_and_name_conflict_are_reported(cli):
    result = cli("plugins --format json")
    plugin_by_name = {row["name"]: row["plugin"] for row in json.loads(result.stdout)}
    assert (plugin_by_name["offset"], plugin_by_name["random"]) == ("good", "builtins")
    assert "plugin bad failed to load" in result.stderr
    assert "good defines the strategy random" in result.stderr


@pytest.mark.parametrize("pairs", [[(0, 0)], [(0, 9)], [(-1, 2)], [(0.5, 1)], [1, 2], "ab"])
def test_invalid_pairs_raise_strategy_error(pairs):
    class InvalidStrategy(duelrank.Strategy):
        def ask(self, limit):
            return pairs

    with pytest.raises(duelrank.StrategyError, match="strategy InvalidStrategy"):
        duelrank.sort(range(5), RecordingJudge(), strategy=InvalidStrategy())


def test_repeated_pair_is_answered_from_the_log_and_run_ends():
    class RepeatingStrategy(duelrank.Strategy):
        tell_count = 0

        def ask(self, limit):
            return [(0, 1)]

        def tell(self, answers):
            assert list(zip(*answers.get_winners_and_losers(), strict=True)) == [(1, 0)]
            self.tell_count += 1

    judge, strategy = RecordingJudge(), RepeatingStrategy()
    assert duelrank.sort(range(5), judge, strategy=strategy, budget=9).stop_reason == "complete"
    assert len(judge.calls) == 1 < strategy.tell_count


def test_only_survivors_are_ranked():
    class EvenIdStrategy(duelrank.Strategy):
        def ask(self, limit):
            return self.task.pairs.sample(limit, self.task.rng)

        def survivors(self):
            return [0, 2, 4]

    result = duelrank.sort(range(6), RecordingJudge(), strategy=EvenIdStrategy(), budget=99)
    assert result.ranking[:3] == [4, 2, 0]
    assert [row["rank"] for row in result.rows()] == [1, 2, 3, None, None, None]


def test_listeners_receive_study_events(registry, serve):
    events = []
    registry.register_plugin(
        create_plugin(
            duelrank_started=lambda session: events.append(session),
            duelrank_answered=lambda answers: events.extend(row.judge for row in answers),
            duelrank_finished=lambda result: events.append(result.comparisons),
        ),
        "recorder",
    )
    study = serve()
    study.add_judge("first").vote(count=2)
    study.stop()
    assert events == ["run-1", "first", "first", 2]


def test_wrapper_listener_runs_and_is_named_if_it_raises(registry):
    events = []

    class WrapperPlugin:
        @duelrank.hookimpl(wrapper=True)
        def duelrank_started(self, session):
            yield
            events.append(session)
            raise RuntimeError("teardown")

    registry.register_plugin(WrapperPlugin(), "wrapper")
    with pytest.warns(UserWarning, match="plugin wrapper failed in duelrank_started"):
        registry.emit_event("duelrank_started", session="s", plan=None)
    assert events == ["s"]
    assert not registry.has_listeners("duelrank_started")
