"""Priors in sessions, in the store, and on the command line."""

import asyncio
import json
from pathlib import Path

import attrs
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import duelrank
from duelrank import InputError
from duelrank.analysis import benchmark, cost_estimate, suggestions
from duelrank.core.warnings import has_warning
from duelrank.storage.store import Store

SCORES = np.arange(12.0)
FEATURES = np.random.default_rng(0).normal(size=(12, 3)).astype(np.float32)
COMMAND = "sort items.csv --oracle python:judge.py:judge --seed 0"


def is_larger(a, b):
    return a > b


def run_sort(store, items=range(12), **options):
    return duelrank.sort(items, is_larger, store=store, session="s", seed=0, **options)


def read_prior(location="duelrank.db", name=None):
    with Store(location) as store:
        return store.read_log(store.get_session(name)).prior


@pytest.fixture
def write_items(write_file):
    def write(count=12, scale=1):
        rows = "".join(f"{item},{item * scale},{item % 3}\n" for item in range(count))
        return write_file("items.csv", f"text,bm25,kind\n{rows}")

    write_file("judge.py", "def judge(a, b):\n    return int(a) > int(b)\n")
    write()
    return write


def spy_on(monkeypatch, module, name):
    calls, function = [], getattr(module, name)

    def record_call(*arguments, **options):
        calls.append(arguments)
        return function(*arguments, **options)

    monkeypatch.setattr(module, name, record_call)
    return calls


def test_every_entry_point_passes_prior():
    options = {"initial_scores": SCORES, "features": FEATURES, "budget": 20}
    for result in (
        duelrank.top_k(range(12), is_larger, 3, **options),
        asyncio.run(duelrank.sort_async(range(12), is_larger, **options)),
        duelrank.Session(range(12), **options).result(),
    ):
        assert_array_equal(result.log.prior.initial_scores, SCORES)
        assert_array_equal(result.log.prior.features, FEATURES)


@pytest.mark.parametrize("features", [np.ones((6, 2)), np.eye(6)[:, [0, 0, 1]], np.eye(6, 40)])
def test_constant_duplicate_and_many_columns_work(features):
    result = duelrank.sort(range(6), is_larger, features=features, initial_scores=[1] * 6, seed=0)
    assert result.ranking == [5, 4, 3, 2, 1, 0]


def test_unchanged_or_omitted_prior_is_kept_and_stored_once(store, sql, monkeypatch):
    monkeypatch.setattr("duelrank.storage.session_writer._MAX_ARRAY_ROW_BYTES", 60)
    first = run_sort(store, initial_scores=SCORES, features=FEATURES)
    for options in ({}, {"features": FEATURES.astype(float), "initial_scores": list(SCORES)}):
        result = run_sort(store, **options)
        assert result.rows() == first.rows()
        assert_array_equal(result.log.prior.features, FEATURES)
        assert_array_equal(result.log.prior.initial_scores, SCORES)
    run_sort(store, range(11, -1, -1), features=FEATURES[::-1])
    assert sql("SELECT COUNT(*) FROM legs") == [(1,)]
    assert sql("SELECT first_item_id FROM arrays ORDER BY seq") == [(0,), (7,), (0,), (5,), (10,)]
    assert duelrank.audit(store).problems == []


def test_change_opens_leg_and_keeps_answers(store, sql):
    first = run_sort(store, initial_scores=SCORES, features=FEATURES, budget=15)
    changed = np.where(SCORES == 4, np.nan, SCORES)
    second = run_sort(store, initial_scores=changed)
    assert (second.comparisons, list(second.log)) == (15, list(first.log))
    assert_array_equal(read_prior(store).initial_scores, changed)
    run_sort(store, features=FEATURES[:, :2], initial_scores={})
    assert read_prior(store).initial_scores is None
    assert_array_equal(read_prior(store).features, FEATURES[:, :2])
    assert [reason for (reason,) in sql("SELECT reason FROM legs ORDER BY seq")] == [
        *("start", "changed initial_scores", "changed initial_scores, features")
    ]
    assert sql("SELECT first_item_id FROM arrays WHERE leg = 1") == [(4,)]
    assert duelrank.audit(store).problems == []


def test_added_and_removed_items(sql):
    run_sort("duelrank.db", range(8), features=FEATURES[:8])
    prior = run_sort("duelrank.db", range(10)).log.prior
    assert np.isnan(prior.features).all(axis=1).tolist() == [False] * 8 + [True] * 2
    run_sort("duelrank.db", range(1, 12), features=FEATURES[1:], accept_changes=True)
    assert_array_equal(read_prior().features, FEATURES)
    assert sql("SELECT leg, first_item_id FROM arrays") == [(0, 0), (2, 8)]
    assert duelrank.audit("duelrank.db").problems == []


def test_audit_uses_prior_of_concluded_leg():
    options = {"store": "s.db", "session": "s", "seed": 0, "budget": 8}
    with duelrank.Session(range(12), initial_scores=SCORES, **options) as session:
        for question in session:
            session.tell(question, is_larger(*question))
    duelrank.Session(range(13), initial_scores=-np.arange(13), **options | {"budget": 9}).close()
    report = duelrank.audit("s.db")
    assert "The stored result and approximation set follow from the log." in report.checks


@pytest.mark.parametrize("change", ["data = 'AAAA'", "width = 2", "first_item_id = 99"])
def test_audit_detects_edited_array(sql, change):
    run_sort("duelrank.db", initial_scores=SCORES)
    sql(f"UPDATE arrays SET {change}")
    assert "Rows of arrays 0 to 0" in duelrank.audit("duelrank.db").problems[0]


@pytest.mark.parametrize("sign", [1, -1])
def test_summary_and_report_state_agreement(sign):
    result = run_sort("s.db", range(30), initial_scores=sign * np.arange(30), budget=100)
    agreement = result.parameters["initial_score_agreement"]
    assert sign * agreement > 0.5
    duelrank.write_report("s.db", "report.html")
    for text in (result.summary(), Path("report.html").read_text().partition("<footer>")[0]):
        assert f"correlation of {agreement:.2f} with the judge" in text


def test_convergence_uses_prior():
    log = run_sort("s.db", range(30), initial_scores=range(30), budget=60).log
    with_prior, without_prior = (
        duelrank.how_it_settled(attrs.evolve(log, prior=prior)).looks[0]["agreement"]
        for prior in (log.prior, None)
    )
    assert with_prior > without_prior + 0.1


@pytest.mark.parametrize("is_named", [True, False])
def test_session_gets_no_scores_from_its_own_votes(is_named):
    first = run_sort("s.db", budget=15)
    second = run_sort("s.db", initial_scores="s" if is_named else first)
    assert second.log.prior is None
    assert second.parameters["confidence"] == first.parameters["confidence"]


def test_session_of_the_same_name_in_another_store_gives_scores():
    run_sort("s.db", budget=15)
    assert run_sort("s.db", initial_scores=run_sort("other.db", budget=15)).log.prior is not None


@pytest.mark.parametrize("is_named", [True, False])
def test_reused_votes_do_not_count_again_as_initial_scores(llm, is_named):
    first = duelrank.sort(range(12), llm(), store="s.db", session="a", budget=15)
    options = {"store": "s.db", "budget": 0, "seed": 0}
    expected = duelrank.sort(range(12), llm(), session="b", **options)
    scores = "a" if is_named else first
    for _ in range(2):
        result = duelrank.sort(range(12), llm(), session="c", initial_scores=scores, **options)
        assert result.reused == 15
        assert result.parameters["confidence"] == expected.parameters["confidence"]


@pytest.mark.parametrize("is_named", [False, True])
def test_reused_votes_of_renumbered_rows_do_not_count_again(llm, is_named):
    frame = pl.DataFrame({"text": [str(number) for number in range(100, 112)]})
    first = duelrank.sort(frame, llm(), store="s.db", session="a", budget=15)
    scores = "a" if is_named else first
    result = duelrank.sort(frame.reverse(), llm(), store="s.db", initial_scores=scores, budget=0)
    assert result.reused == 15
    assert result.log.prior is None


def test_initial_scores_keep_the_votes_that_are_not_reused(llm):
    first = duelrank.sort(range(12), llm(), store="s.db", strategy="all-pairs", budget=66)
    items = [0, 1, 10, 11]
    result = duelrank.sort(items, llm(), store="s.db", initial_scores=first, budget=0)
    scores = result.log.prior.initial_scores
    assert result.reused == 6
    # Only their reused vote tells 0 from 1, or 10 from 11.
    assert (
        max(abs(scores[1] - scores[0]), abs(scores[3] - scores[2])) < (scores[2] - scores[1]) / 10
    )


def test_resume_rereads_sources_and_survives_their_removal(cli, write_items, monkeypatch):
    np.save("f.npy", FEATURES)
    cli(f"{COMMAND} --initial-scores bm25 --features kind --features f.npy --budget 10")
    expected = np.column_stack((SCORES % 3, FEATURES))
    assert_array_equal(read_prior().features, expected)
    assert "has finished" in cli("resume").stderr
    write_items(scale=2)
    store = Path("duelrank.db").resolve()
    Path("other").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir("other")
        assert "in a new leg (changed initial_scores)" in cli("resume --store", store).stderr
    assert_array_equal(read_prior().initial_scores, 2 * SCORES)
    Path("f.npy").unlink()
    assert "The source of features is missing" in cli("resume --budget 12").stderr
    assert_array_equal(read_prior().features, expected)
    cli("resume --features none")
    cli("resume")
    assert read_prior().features is None
    cli("audit")


def test_earlier_session_seeds_command(cli, write_items):
    rows = json.loads(cli(f"{COMMAND} --session cheap --format json").stdout)["items"]
    cli(f"{COMMAND} --session dear --initial-scores cheap --budget 5")
    expected = [row["score"] for row in sorted(rows, key=lambda row: int(row["item"]))]
    assert_array_equal(read_prior(name="dear").initial_scores, expected)
    assert "has finished" in cli("resume dear").stderr


def test_dry_run_passes_prior_and_stores_nothing(cli, write_items, monkeypatch):
    calls = spy_on(monkeypatch, cost_estimate, "run_session")
    cli(f"{COMMAND} --initial-scores bm25 --budget 5 --dry-run")
    noisy, flawless = (config for (config,) in calls)
    assert_array_equal(np.sort(noisy.prior.arrays["initial_scores"][:, 0]), SCORES)
    scores = flawless.prior.arrays["initial_scores"][:, 0]
    assert_array_equal(scores[flawless.oracle.true_order()], SCORES[::-1])
    assert not Path("duelrank.db").exists()


def test_replay_and_bench_pass_prior(cli, monkeypatch):
    run_sort("duelrank.db", features=FEATURES)
    calls = spy_on(monkeypatch, benchmark, "run_session")
    scores = dict(enumerate(SCORES))
    duelrank.what_if("duelrank.db", "auto", initial_scores=scores, per_item=[1], seeds=1)
    Path("s.json").write_text(json.dumps(scores))
    trial = "--strategy auto --per-item 1 --seeds 1 --initial-scores s.json"
    cli(f"replay s {trial}")
    cli(f"bench --oracle simulated:flip -o n=12 -o seed=0 -k 2 {trial}")
    assert [len(config.prior.arrays) for config, *_ in calls] == [2, 2, 1]
    for config, *_ in calls:
        assert_array_equal(config.prior.arrays["initial_scores"][:, 0], SCORES)
    assert "-o seed=0" in cli(f"bench {trial}", code=2).stderr
    with pytest.raises(InputError, match="has no labels"):
        duelrank.what_if("duelrank.db", initial_scores=SCORES)


def test_suggest_combines_stored_and_given_prior(cli, write_items, monkeypatch):
    run_sort("duelrank.db", features=FEATURES)
    calls = spy_on(monkeypatch, suggestions, "create_scheduler")
    cli(f"suggest s -n 3 --items {write_items(13)} --initial-scores bm25")
    prior = calls[0][2].prior
    assert_array_equal(prior.initial_scores, np.arange(13))
    assert_array_equal(prior.features, [*FEATURES, [np.nan] * 3])


def test_study_ranks_uncompared_items_by_prior(serve, write_items):
    study = serve(write_items(30), initial_scores="bm25", seed=0)
    study.get_standings()
    study.add_judge().vote(count=4)
    result = study.stop()
    uncompared = [int(row["item"]) for row in result.rows() if not row["comparisons"]]
    assert len(uncompared) > 20
    assert uncompared == sorted(uncompared, reverse=True)
    assert not has_warning(result.warnings, duelrank.WarningCode.UNUSED_INPUT)


def test_study_stores_prior_of_added_items(serve, write_items):
    study = serve("items.csv", initial_scores="bm25")
    study.add_judge().vote(count=3)
    write_items(14)
    study.post_action("reread")
    study.stop()
    assert_array_equal(read_prior().initial_scores, np.arange(14))
    assert_array_equal(serve("items.csv").stop().log.prior.initial_scores, np.arange(14))
    assert duelrank.audit("duelrank.db").problems == []
