import csv
import json
from pathlib import Path

import pytest
from leaderboards import ResponseJudge, create_rows

import duelrank
from duelrank import FunctionOracle, InputError, build_leaderboard

STORE = "duelrank.db"
JUDGE_FILE = "def compare(a, b, context):\n    return float(a.split()[0]) > float(b.split()[0])\n"
COMMAND = "leaderboard responses.csv --oracle python:judge.py:compare --format json"


class SharingOracle(FunctionOracle):
    reuse = True

    def settings(self):
        return {"criterion": "quality"}


def run(rows, judge, session="s", store=STORE, **options):
    options = {"budget": 999, "seed": 0, **options}
    return build_leaderboard(rows, judge, store=store, session=session, **options)


def write_csv(rows):
    Path("judge.py").write_text(JUDGE_FILE)
    with Path("responses.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def test_added_item_and_prompts_buy_only_new_questions(store):
    judge = ResponseJudge()
    for item_count, context_count in [(3, 3), (4, 3), (4, 5), (4, 5)]:
        result = run(create_rows(item_count, context_count)[::-1], judge, store=store)
        expected_count = item_count * (item_count - 1) // 2 * context_count
        assert len(set(judge.questions)) == len(judge.questions) == expected_count
    assert result.ranking == ["m3", "m2", "m1", "m0"]
    assert duelrank.audit(store, "s").verified


def test_interrupted_run_asks_what_an_uninterrupted_one_does():
    rows, uninterrupted, judge = create_rows(4, 20, noise=2), ResponseJudge(), ResponseJudge()
    run(rows, uninterrupted, "other", budget=30)

    def quit_early(a, b, context):
        if len(judge.questions) == 13:
            raise duelrank.core.oracle.Quit
        return judge(a, b, context)

    run(rows, quit_early, budget=30)
    run(rows, judge, budget=30)
    assert judge.questions == uninterrupted.questions


@pytest.mark.parametrize(
    ("change", "new_count"),
    [
        (lambda rows: [{**rows[0], "response": "9 m0 p0"}, *rows[1:]], 2),
        (lambda rows: rows[1:], 0),
        (lambda rows: json.loads(json.dumps(rows).replace("p0", "edited")), 3),
    ],
    ids=["edited response", "removed response", "edited prompt"],
)
def test_change_is_refused_until_accepted_and_then_discards_its_votes(change, new_count):
    rows, judge = create_rows(3, 4), ResponseJudge()
    run(rows, judge)
    with pytest.raises(InputError, match=r"[23] votes on .* such as m. on 'p0'.*accept_changes"):
        run(change(rows), judge)
    result = run(change(rows), judge, accept_changes=True)
    assert len(judge.questions) == 12 + new_count
    assert len(result.log.undone) == max(2, new_count)
    assert duelrank.audit(STORE, "s").verified


def test_removed_item_returns_with_its_votes():
    judge = ResponseJudge()
    run(create_rows(3, 4), judge)
    assert run(create_rows(3, 4)[4:], judge, accept_changes=True).ranking == ["m2", "m1"]
    assert duelrank.audit(STORE, "s").verified
    assert run(create_rows(3, 4), judge).ranking == ["m2", "m1", "m0"]
    assert len(judge.questions) == 12


def test_other_session_reuses_votes_on_the_same_context_and_content():
    rows, judge = create_rows(3, 4), ResponseJudge()
    run(rows, SharingOracle(judge))
    changed = [{**row, "model": row["model"].replace("m2", "renamed")} for row in rows[::-1]]
    changed[-1]["response"] = "9 m0 p0"
    result = run(changed, SharingOracle(judge), "t")
    assert (result.reused, result.comparisons) == (10, 2)
    assert judge.questions[12:] in (
        [("p0", {"m0", "m1"}), ("p0", {"m0", "m2"})],
        [("p0", {"m0", "m2"}), ("p0", {"m0", "m1"})],
    )
    assert duelrank.audit(STORE, "t").verified


def test_same_responses_to_other_prompts_are_not_reused():
    oracle, rows = SharingOracle(lambda a, b: a > b), create_rows(3, 2)
    run(rows, oracle)
    assert not run([{**row, "prompt": row["prompt"] + "?"} for row in rows], oracle, "t").reused


def test_plain_session_is_not_continued_as_a_leaderboard():
    duelrank.sort(["m0", "m1"], lambda a, b: a > b, store=STORE, session="s")
    with pytest.raises(InputError, match="What changed: leaderboard"):
        run(create_rows(2, 2), ResponseJudge(), accept_changes=True)


def test_command_continues_after_rows_are_added_and_resume_reads_the_table(cli):
    write_csv(create_rows(3, 4))
    assert json.loads(cli(f"{COMMAND} --budget 5").stdout)["comparisons"] == 5
    write_csv(create_rows(4, 5))
    continued = json.loads(cli(f"{COMMAND} --budget 9").stdout)
    assert (continued["session"], continued["comparisons"]) == ("run-1", 9)
    resumed = json.loads(cli("resume --budget 99 --format json").stdout)
    assert (resumed["comparisons"], resumed["items"][0]["item"]) == (30, "m3")
    cli("audit")


def test_command_starts_a_new_session_for_other_prompts(cli):
    write_csv(create_rows(3, 4))
    cli(f"{COMMAND} --budget 5")
    write_csv([{**row, "prompt": row["prompt"] + "?"} for row in create_rows(3, 4)])
    assert json.loads(cli(f"{COMMAND} --budget 5").stdout)["session"] == "run-2"


def test_dry_run_bounds_the_calls_by_the_shared_prompts_and_stores_nothing(cli):
    write_csv(create_rows(3, 4)[1:])
    estimate = json.loads(cli(f"{COMMAND} --budget 99 --dry-run").stdout)
    assert (estimate["calls"], estimate["most_calls"]) == (10, 10)
    assert not Path(STORE).exists()


def test_undo_repeats_the_question_without_naming_the_systems(cli):
    write_csv([{**row, "model": f"secret {row['model']}"} for row in create_rows(3, 9)])
    output = cli("leaderboard responses.csv --oracle human", typed="1 u 2 q").stderr
    assert "secret" not in output[: output.index("Warning")]
    assert "Took back the last vote." in output
    log = duelrank.load_result(STORE).log
    first, second = (row for row in log if row.outcome is not duelrank.Outcome.WITHDRAWN)
    assert first.undone
    assert (first.context, {first.left, first.right}) == (
        second.context,
        {second.left, second.right},
    )


def test_pooled_sessions_keep_their_votes_grouped_by_prompt():
    logs = [
        run(rows, ResponseJudge(), store=None, session=None).log for rows in [create_rows()] * 2
    ]
    assert {row.group for row in type(logs[0]).concatenate(logs)} == {f"p{n}" for n in range(6)}
