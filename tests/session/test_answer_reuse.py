import json
from pathlib import Path

import pytest
from judges import RecordingJudge

import duelrank

STORE = "duelrank.db"


def test_new_session_reuses_answers_without_cost_and_links_their_source(
    server, llm_command, store, cli, sql
):
    first = json.loads(cli(f"{llm_command} --budget 90 --format json").stdout)
    rerun = cli(f"{llm_command} --budget 90 --new --format json")
    second = json.loads(rerun.stdout)
    assert len(server.requests) == 90
    assert "reuses 90 answers" in rerun.stderr
    assert (second["comparisons"], second["cost"]) == (0, 0)
    assert [row["item"] for row in second["items"]] == [row["item"] for row in first["items"]]
    audit = duelrank.audit(store, "run-2")
    assert (audit.verified, audit.reused, audit.comparisons) == (True, 90, 0)
    assert sql(
        "SELECT count(*) FROM answers a JOIN answers b "
        "ON (a.reused_session_id, a.reused_seq) = (b.session_id, b.seq) "
        "AND (a.left_id, a.right_id, a.outcome) = (b.left_id, b.right_id, b.outcome)"
    ) == [(90,)]


def test_reuse_matches_items_by_content(server, llm, write_file):
    duelrank.sort(
        {f"n{n}": Path(write_file(f"n{n}", str(n))) for n in range(5)},
        llm(),
        budget=99,
        store=STORE,
    )
    items = {f"m{n}": Path(write_file(f"m{n}", str(n))) for n in range(6, 0, -1)}
    result = duelrank.sort(items, llm(), budget=99, store=STORE)
    assert result.ranking == list(items)
    assert result.comparisons == 6 * 5 - 4 * 3
    assert len(set(server.pairs)) == len(server.pairs)


def test_resumed_session_reuses_newer_answers_of_other_sessions(server, llm):
    for name, budget in [("s", 5), ("t", 5), ("s", 10), ("t", 99), ("s", 99)]:
        duelrank.sort(range(6), llm(), budget=budget, store=STORE, session=name)
    assert len(set(server.pairs)) == len(server.pairs) == 30
    assert all(duelrank.audit(STORE, name).verified for name in "st")


@pytest.mark.parametrize(
    ("first", "second"),
    [({}, {"criterion": "smaller"}), ({}, {"reuse": False}), ({"temperature": 1},) * 2],
)
def test_no_reuse_for_different_or_fresh_judge(llm, first, second):
    duelrank.sort(range(3), llm(**first), budget=6, store=STORE)
    assert duelrank.sort(range(3), llm(**second), budget=6, store=STORE).comparisons == 6


def test_no_reuse_for_function_without_fingerprint():
    for _ in range(2):
        oracle = duelrank.FunctionOracle(RecordingJudge(), max_call_cost=1)
        assert duelrank.sort(range(3), oracle, budget=3, store=STORE).comparisons == 3


def test_no_reuse_for_items_without_complete_content_hash(llm):
    class Number:
        def __init__(self, value):
            self.value = value

        def __str__(self):
            return str(self.value)

    duelrank.sort({"a": Number(1), "b": Number(2)}, llm(), store=STORE)
    assert duelrank.sort({"a": Number(4), "b": Number(3)}, llm(), store=STORE).top == ["a", "b"]


def test_no_reuse_for_oracle_class_with_different_options(cli, write_file):
    write_file("items.txt", "a\nb")
    write_file(
        "judge.py",
        "import duelrank\nclass J(duelrank.Oracle):\n max_call_cost = 1\n"
        " def __init__(self, best, api_key): self.best = best\n"
        " def compare(self, a, b): return a == self.best",
    )
    command_line = (
        "top items.txt -k 1 --oracle python:judge.py:J --format json -o api_key=hunter2 --new"
    )
    command_line += " -o reuse=true"
    runs = [json.loads(cli(f"{command_line} -o best={best}").stdout) for best in "aba"]
    assert [(run["top"], run["cost"]) for run in runs] == [(["a"], 1), (["b"], 1), (["a"], 0)]
    assert b"hunter2" not in Path(STORE).read_bytes()
    assert "-o api_key= again" in cli("resume run-1", code=2).stderr
    cli("resume run-1 -o api_key=another")


def test_undone_vote_is_not_reused(llm_command, cli):
    cli(f"{llm_command} --budget 4")
    cli("resume --undo")
    cli(f"{llm_command} --budget 0 --new")
    assert duelrank.audit(STORE, "run-2").reused == 3


def test_max_cost_is_rejected_after_answers_of_unknown_cost(llm):
    options = {"store": STORE, "session": "s"}
    duelrank.sort(range(9), llm(input_price=None, output_price=None), budget=2, **options)
    with pytest.raises(duelrank.InputError, match="2 answers of unknown cost"):
        duelrank.sort(range(9), llm(), max_cost=1, **options)


def test_resume_accepts_lower_prices(llm):
    options = {"store": STORE, "session": "s", "max_cost": 1}
    duelrank.sort(range(9), llm(input_price=100), budget=2, **options)
    assert duelrank.sort(range(9), llm(), budget=4, **options).comparisons == 4


def test_dry_run_bounds_cost_without_calls_or_writes(server, llm_command, cli):
    plan = json.loads(cli(f"{llm_command} --budget 30 --dry-run --format json").stdout)
    assert (plan["calls"], plan["most_calls"]) == (30, 30)
    assert not server.requests
    assert not Path(STORE).exists()
    cli(f"{llm_command} --budget 30")
    assert server.bill / 2 < plan["cost"] < 2 * server.bill < plan["most_cost"]


def test_dry_run_accounts_for_caps_and_stored_answers(server, llm_command, store, cli, sql):
    def get_plan(command_line):
        return json.loads(cli(f"{command_line} --dry-run --format json").stdout)

    assert 0 < get_plan(llm_command)["calls_if_flawless"] <= get_plan(llm_command)["calls"] <= 90
    cli(f"{llm_command} --budget 30")
    expected_heads = sql("SELECT head FROM sessions")
    assert get_plan("resume")["calls"] == 0
    assert get_plan("resume --budget 50")["cost"] == pytest.approx(server.bill * 20 / 30)
    assert get_plan(f"{llm_command} --budget 999 --new")["calls"] == 60
    capped = get_plan(f"{llm_command} --budget 999 --max-cost 0.007")
    assert capped["most_cost"] == pytest.approx(0.007 - server.bill)
    assert sql("SELECT head FROM sessions") == expected_heads
    cli(f"{llm_command} --budget 999 --max-cost 0.007")
    assert len(server.requests) == 30 + capped["calls"]
