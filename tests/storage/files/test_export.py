import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from judges import create_simulated_oracle

import duelrank
from duelrank.core.answers import Answers
from duelrank.core.items import Items
from duelrank.storage.store import Store

SEASON = """date,home,away,home_score,away_score,neutral,judge,weight
1 May,=cmd(),'@x,2,1,FALSE,-Ann,2
2 May,'@x,001,0,0,TRUE,Zoë,0.125
3 May,001,=cmd(),0,3,FALSE,,1
"""


BALLOTS = "# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n# ALTERNATIVE NAME 3: c\n2: 1,{2,3}\n"


def load_log(name):
    with Store("duelrank.db") as store:
        return store.read_log(store.get_session(name))


@pytest.mark.parametrize("output", ["o.csv", "o.tsv", "o.json", "o.jsonl.gz", "o.parquet"])
@pytest.mark.parametrize("text", [SEASON, BALLOTS], ids=["season", "ballots"])
def test_export_and_import_preserve_log(cli, write_file, text, output):
    cli("import --session one", write_file("log.txt", text))
    cli(f"export one --output {output}")
    cli(f"import {output} --session two")
    assert list(load_log("two")) == list(load_log("one"))
    assert load_log("two").sided == load_log("one").sided == (text is SEASON)
    assert cli("export two").stdout == cli("export one").stdout


def test_import_keeps_all_columns_and_passes_audit(cli, write_file, sql):
    assert (
        "Imported 3 comparisons of 3 items"
        in cli("import", write_file("season.csv", SEASON)).stderr
    )
    row = load_log("season")[1]
    assert (row.left, row.right, row.judge, row.weight) == ("'@x", "001", "Zoë", 0.125)
    assert row.extras == {
        "date": "2 May",
        "home_score": "0",
        "away_score": "0",
        "neutral_ground": True,
    }
    ranked = [
        cli(f"rank {source} --format csv").stdout for source in ("season.csv", "--session season")
    ]
    assert ranked[0] == ranked[1]
    assert duelrank.audit("duelrank.db").verified
    assert sql("SELECT count(*) FROM comparisons") == [(3,)]
    assert json.loads(cli("sessions --format json").stdout)[0]["oracle"] == "import"


def test_export_escapes_formulas(cli, write_file):
    cli("import", write_file("season.csv", SEASON))
    first = next(csv.DictReader(io.StringIO(cli("export").stdout)))
    assert (first["left_item"], first["right_item"], first["judge"]) == ("'=cmd()", "''@x", "'-Ann")


def test_export_preserves_costs_notes_skips_and_undone_votes():
    with duelrank.Session(list("abcd"), store="duelrank.db", session="run", seed=0) as session:
        for outcome in (duelrank.Outcome.LEFT, duelrank.Outcome.SKIP, duelrank.Outcome.TIE):
            session.tell(
                session.ask(), duelrank.Answer(outcome, 0.125, ' =a, "b"\nc', extras={"n": [1]})
            )
        session.undo()
    duelrank.export_log("duelrank.db", "run", "run.csv")
    imported = duelrank.import_log("run.csv", "duelrank.db", "copy")
    assert imported.warnings == (
        "Left out 1 row skipped or unanswered.",
        "Left out 1 row marked undone.",
    )
    for before, after in zip(load_log("run"), load_log("copy"), strict=True):
        assert after.extras.pop("answered_at").endswith("Z")
        assert after == before


def test_import_skips_same_log_and_extends_only_named_session(cli, write_file):
    write_file("votes.csv", "winner,loser\nb,c\n")
    cli("import votes.csv")
    assert "Nothing was added" in cli("import votes.csv").stderr
    write_file("votes.csv", "winner,loser\na,b\n")
    assert "--session to add" in cli("import votes.csv", code=2).stderr
    cli("import votes.csv --session votes")
    assert [(row.left, row.right) for row in load_log("votes")] == [("b", "c"), ("a", "b")]
    assert duelrank.audit("duelrank.db").verified
    cli("import --session season", write_file("s.csv", SEASON))
    assert "first or at home" in cli("import votes.csv --session season", code=2).stderr


def test_import_and_export_reject_invalid_destinations(cli, write_file):
    duelrank.sort(
        None, create_simulated_oracle("flip", 4), budget=3, store="duelrank.db", session="run"
    )
    assert "is a run" in cli("import --session run", write_file("s.csv", SEASON), code=2).stderr
    assert "is a database" in cli("export --format csv --output duelrank.db", code=2).stderr
    assert "Unknown format 'xlsx'" in cli("export --output run.xlsx", code=2).stderr
    assert len(load_log("run")) == 3


def test_import_of_invalid_file_creates_no_store(cli, write_file, tmp_path):
    cli("import", write_file("log.csv", "left,right,winner\na,b,maybe"), code=2)
    assert not (tmp_path / "duelrank.db").exists()


@pytest.mark.parametrize("output", ["o.csv", "o.tsv", "o.json", "o.parquet"])
def test_export_and_import_preserve_list_answers(output):
    labels = ["=cmd()", " x", "e\u0308", "", 'a,"b"\r\n>c']
    ids = [
        [0, 1, 2, 3, 4],
        [4, 3, 2, 1, -1],
        [2, 0, 4, -1, -1],
        [1, 0, -1, -1, -1],
        [0, 1, 2, -1, -1],
    ]
    ranks = [
        [0, 1, 1, 3, 4],
        [3, 0, 3, 3, -1],
        [1, -1, 0, -1, -1],
        [1, 0, -1, -1, -1],
        [0, 1, 2, -1, -1],
    ]
    votes = Answers.from_orders(ids, ranks, {"cost": np.arange(5) / 8})
    answers = Answers.concatenate([votes, votes[:1].with_outcome(duelrank.Outcome.SKIP)])
    log = duelrank.Comparisons(Items(labels), answers, undone=frozenset({4}))
    duelrank.import_log(log, "duelrank.db", "one")
    duelrank.export_log("duelrank.db", "one", output)
    duelrank.import_log(output, "duelrank.db", "two")
    assert list(load_log("two")) == list(log)
    assert load_log("two").sided


def test_import_adds_orders_that_differ_only_after_second_item(write_file):
    rows = ["P>Q>R>S", "Q>P>R>S", "P>Q>S>R", "Q>P>S>R"]
    for name, lines in (("a", rows[:2]), ("b", rows[2:]), ("c", [*rows[:2], "S>R>Q"])):
        file = write_file(f"{name}.csv", "\n".join(["ranking", *lines]))
        duelrank.import_log(file, "duelrank.db", "poll")
    assert len(load_log("poll")) == 5


@pytest.mark.slow
def test_export_of_leaderboard_ranks_as_its_session():
    rng = np.random.default_rng(0)
    responses = pl.DataFrame(
        {"model": model, "prompt": f"=p{number}", "topic": "xy"[number % 2], "response": text}
        for quality, model in enumerate("PQR")
        for number in range(12)
        for text in [f"{quality + rng.normal(0, 2):.2f}" + " pad" * rng.integers(9)]
    )
    result = duelrank.build_leaderboard(
        responses,
        lambda left, right: float(left.split()[0]) > float(right.split()[0]),
        covariates=["length"],
        by="topic",
        budget=30,
        store="duelrank.db",
        seed=0,
    )
    duelrank.export_log("duelrank.db", None, "board.csv")
    options = {"covariates": {"length": ("length_left", "length_right")}, "by": "category"}
    ranked = duelrank.rank("board.csv", **options)
    assert [row.group for row in ranked.log] == [row.context for row in result.log]
    assert ranked.by_group.keys() == result.by_group.keys() == {"x", "y"}
    assert ranked.ranking == result.ranking
    # A session has a narrower prior than a file, so the scores are compared without one.
    fits = (
        duelrank.rank("board.csv", prior=False, **options),
        duelrank.rank(result.log, prior=False),
    )
    scores = [{row["item"]: row["score"] for row in fit.rows()} for fit in fits]
    assert scores[0] == pytest.approx(scores[1], abs=1e-6)
