import csv
import io
import json

import numpy as np
import polars as pl
import pytest

import duelrank
from duelrank import InputError

LENGTH = {"length": ("length_a", "length_b")}


@pytest.fixture
def frame():
    """'wordy' is weaker than 'terse' but longer. 'coder' is best at code, and worst at prose."""
    rng, row_count = np.random.default_rng(0), 1200
    names = np.array(["terse", "wordy", "coder"])
    left, is_code = rng.integers(3, size=row_count), rng.random(row_count) < 0.5
    pair = np.array([left, (left + rng.integers(1, 3, row_count)) % 3])
    quality = np.where(is_code, np.take([1, 0, 3], pair), np.take([1, 0, -3], pair))
    a, b = (np.take([100, 400, 200], pair) * rng.lognormal(0, 0.5, pair.shape)).astype(int)
    left_won = quality[0] - quality[1] + 4 * (a - b) / (a + b) > rng.logistic(size=row_count)
    return pl.DataFrame(
        {
            "model_a": names[pair[0]],
            "model_b": names[pair[1]],
            "winner": np.where(left_won, "model_a", "model_b"),
            "length_a": a,
            "length_b": b,
            "category": np.where(is_code, "code", "prose"),
        }
    )


def replace_first_cell(frame, column, text):
    return frame.with_columns(frame[column].cast(pl.String).scatter(0, text))


def test_vicuna_lengths_give_reference_coefficients(data):
    result = duelrank.rank(
        data / "llm" / "vicuna80-lengths.csv", covariates=LENGTH, prior=False, reference="bard"
    )
    names = ["claude", "gpt35", "gpt4", "vicuna-13b"]
    for fit, expected in (
        (result, [1.7437, 0.6736, 2.1082, 0.2247, 0.7931]),
        (result.unadjusted, [2.1281, 0.4626, 2.9423, 0.4911, 0.7103]),
    ):
        scores = {row["item"]: row["score"] for row in fit.rows()}
        actual = [*map(scores.get, names), fit.parameters["first_advantage"]]
        assert actual == pytest.approx(expected, abs=1e-3)
    coefficient = result.parameters["covariates"]["length"]["coefficient"]
    assert coefficient == pytest.approx(4.8319, abs=1e-3)


def test_result_has_ranking_with_and_without_covariates(frame):
    result = duelrank.rank(frame, covariates=LENGTH)
    assert (result.ranking[0], result.unadjusted.ranking[0]) == ("terse", "wordy")
    assert result.rows()[0]["unadjusted_rank"] == result.unadjusted.ranking.index("terse") + 1
    assert result.unadjusted.method == result.method == "bradley-terry"
    assert "allow for 'length', whose coefficient is" in result.summary()
    equal, shorter = (
        result.predict_outcome("terse", "wordy", covariates={"length": value})["left"]
        for value in (0, -0.6)
    )
    assert shorter < 0.5 < equal


def test_one_column_is_used_as_it_is(frame):
    a, b = frame["length_a"], frame["length_b"]
    result = duelrank.rank(frame.with_columns(length=(a - b) / (a + b)), covariates=["length"])
    expected = duelrank.rank(frame, covariates=LENGTH).parameters["covariates"]["length"]
    assert result.parameters["covariates"]["length"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'length' is missing or infinite in 1 comparison"),
        ("inf", "has the length_a 'inf', which is not a number"),
        ("long", "has the length_a 'long', which is not a number"),
        ("-5", "'length'.*must not be negative, got -5"),
    ],
)
def test_invalid_covariate_value_raises_input_error(frame, text, message):
    with pytest.raises(InputError, match=message):
        duelrank.rank(replace_first_cell(frame, "length_a", text), covariates=LENGTH)


def test_two_empty_responses_count_as_equally_long(frame):
    empty, equal = (
        duelrank.rank(
            replace_first_cell(replace_first_cell(frame, "length_a", text), "length_b", text),
            covariates=LENGTH,
        )
        for text in ("0", "7")
    )
    assert empty.to_dict() == equal.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": {"x": ("a", "b", "c")}}, "'x' must be the name of a column"),
        ({"covariates": 3}, "covariates must map"),
        ({"covariates": "lenght_a"}, "Unknown column.*'lenght_a'"),
        ({"by": ["category"]}, "by must be the name"),
        ({"reference": "tesre"}, "Unknown reference item 'tesre'"),
    ],
)
def test_invalid_argument_raises_input_error(frame, options, message):
    with pytest.raises(InputError, match=message):
        duelrank.rank(frame, **options)


def test_each_group_equals_ranking_of_its_rows(frame):
    options = {"covariates": LENGTH, "reference": "terse", "k": 1}
    result = duelrank.rank(frame, by="category", **options)
    assert result.by_group["code"].ranking[0] == result.by_group["prose"].ranking[-1] == "coder"
    for value, group in result.by_group.items():
        assert group.to_dict() == duelrank.rank(frame.filter(category=value), **options).to_dict()


def test_groups_keep_their_text_and_survive_missing_items(write_file):
    rows = [
        "a,b,left,3.1",
        "b,a,left,3.1",
        "b,c,left,3.10",
        "c,b,left,3.10",
        "c,a,left,",
        "a,c,left,4",
    ]
    path = write_file("log.csv", "\n".join(["left,right,winner,version", *rows]))
    result = duelrank.rank(path, by="version", reference="a", k=3, prior=False)
    assert {value: sorted(group.ranking) for value, group in result.by_group.items()} == {
        "3.1": ["a", "b"],
        "3.10": ["b", "c"],
    }
    assert "win_rate" not in result.by_group["3.10"].rows()[0]
    assert any("leave out 1 row with no value" in warning for warning in result.warnings)
    assert any("The group '4' has no table" in warning for warning in result.warnings)


@pytest.mark.parametrize("method", ["bradley-terry", "borda"])
def test_win_rate_matches_record_against_reference(method):
    wins = [("a", "b")] * 300 + [("b", "a")] * 100
    best, reference = duelrank.rank(wins, method=method, reference="b").rows()
    assert best["win_rate"] == pytest.approx(0.75, abs=0.015)
    assert best["win_rate_low"] < 0.73 < 0.77 < best["win_rate_high"]
    assert reference["win_rate_low"] == reference["win_rate"] == reference["win_rate_high"] == 0.5


def test_command_prints_breakdowns_in_every_format(cli, frame):
    frame.write_csv("log.csv")
    line = "rank log.csv --covariate length=length_a,length_b --by category --reference terse"
    table = cli(line).stdout
    assert table.count("win rate  90% win rates  unadjusted rank") == 3
    assert "\nprose: 3 items from" in table
    document = json.loads(cli(f"{line} --format json").stdout)
    assert document["unadjusted"]["items"][0]["item"] == "wordy"
    assert document["by_group"]["code"]["parameters"]["covariates"]["length"]["se"] > 0
    rows = list(csv.DictReader(io.StringIO(cli(f"{line} --format csv").stdout)))
    assert sorted(row["group"] for row in rows) == [""] * 3 + ["code"] * 3 + ["prose"] * 3
    assert "Expected COLUMN" in cli("rank log.csv --covariate length=length_a,", code=2).stderr


def test_imported_session_keeps_columns_for_covariates_and_groups(cli, frame):
    frame.write_csv("log.csv")
    cli("import log.csv --session votes")
    options = "--covariate length=length_a,length_b --by category"
    assert cli(f"rank --session votes {options}").stdout == cli(f"rank log.csv {options}").stdout


def test_method_judges_prints_its_table(cli, frame):
    frame.with_columns(judge=pl.Series(["ann", "b\x1bob"] * 600)).write_csv("log.csv")
    header, *rows = cli("rank log.csv --method judges").stdout.splitlines()[-3:]
    assert header.split() == ["judge", "votes", "reliability", "doubt", "infit", "flag"]
    assert sorted(row.split()[:2] for row in rows) == [["ann", "600"], ["b\\x1bob", "600"]]
