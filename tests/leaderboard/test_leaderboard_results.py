import json
from pathlib import Path

import numpy as np
import pytest
from leaderboards import ResponseJudge, create_rows, get_quality

import duelrank
from duelrank import InputError, build_leaderboard

STORE = "duelrank.db"


def create_padded_rows():
    """The worst item writes the most."""
    rng, rows = np.random.default_rng(0), create_rows(3, 60, noise=0.5)
    for row in rows:
        typical_length = 3000 if row["model"] == "m0" else 300
        row["response"] += " " + "x" * int(typical_length * rng.lognormal(0, 0.8))
        row["topic"] = "odd" if int(row["prompt"][1:]) % 2 else "even"
    return rows


def favor_length(a, b):
    return get_quality(a) - get_quality(b) + 4 * (len(a) - len(b)) / (len(a) + len(b)) > 0


def run(**options):
    return build_leaderboard(create_padded_rows(), favor_length, budget=180, seed=0, **options)


def test_default_ranks_the_verdicts_and_shows_the_ranking_at_equal_length():
    result = run()
    assert (result.ranking, result.adjusted.ranking) == (["m0", "m2", "m1"], ["m2", "m1", "m0"])
    assert [row["adjusted_rank"] for row in result.rows()] == [3, 1, 2]
    effect = result.adjusted.parameters["covariates"]["length"]
    assert effect["coefficient"] > 3 * effect["se"]
    assert "The adjusted ranks allow for 'length'" in result.summary()


def test_covariate_makes_the_controlled_ranking_the_result():
    result = run(covariates="length")
    assert (result.ranking, result.unadjusted.ranking) == (["m2", "m1", "m0"], ["m0", "m2", "m1"])
    assert result.adjusted is None
    assert duelrank.rank(result.log).ranking == result.ranking


def test_stored_result_and_report_have_covariates_groups_and_win_rates():
    result = run(covariates=["length"], by="topic", reference="m1", store=STORE)
    assert {name: group.comparisons for name, group in result.by_group.items()} == {
        "odd": 90,
        "even": 90,
    }
    assert [row["win_rate"] > 0.5 for row in result.rows()] == [True, False, False]
    assert duelrank.load_result(STORE).to_dict() == json.loads(json.dumps(result.to_dict()))
    assert duelrank.audit(STORE).verified


@pytest.mark.slow
def test_report_has_length_groups_and_win_rates():
    run(by="topic", reference="m1", store=STORE)
    duelrank.write_report(STORE, "report.html")
    page = Path("report.html").read_text()
    assert all(title in page for title in ("What sways the judge", "Win rates", "odd, from 90"))


def test_changing_the_covariates_refits_and_buys_nothing():
    run(store=STORE, session="s")
    result = run(store=STORE, session="s", covariates="length")
    assert (result.ranking[0], result.comparisons) == ("m2", 180)
    assert duelrank.audit(STORE).verified


def test_column_with_negative_values_is_a_plain_difference():
    rng, rows = np.random.default_rng(0), create_rows(2, 300)
    tones = {row["response"]: row.setdefault("tone", 5 * rng.normal()) for row in rows}
    result = build_leaderboard(
        rows,
        lambda a, b: 0.3 * (tones[a] - tones[b]) > rng.logistic(),
        covariates="tone",
        budget=300,
    )
    assert result.parameters["covariates"]["tone"]["coefficient"] == pytest.approx(0.3, abs=0.1)


def test_covariate_that_is_constant_for_each_item_is_named():
    rows = [{**row, "size": int(row["model"][1:]) + 1} for row in create_rows(noise=1)]
    result = build_leaderboard(rows, ResponseJudge(), covariates="size", budget=36)
    assert any("'size' is left out" in warning for warning in result.warnings)


def test_equal_lengths_give_no_adjusted_ranking_and_no_warning():
    result = build_leaderboard(create_rows(noise=1), ResponseJudge(), budget=36)
    assert (result.adjusted, result.warnings) == (None, [])


def test_unknown_reference_is_refused_before_any_call():
    judge = ResponseJudge()
    with pytest.raises(InputError, match="Unknown reference item 'm9'"):
        build_leaderboard(create_rows(), judge, reference="m9")
    assert not judge.questions


def test_confident_session_looks_at_added_prompts():
    judge, options = ResponseJudge(), {"store": STORE, "session": "s", "seed": 0}
    old_count = build_leaderboard(create_rows(3, 40), judge, **options).comparisons
    build_leaderboard(create_rows(3, 80), judge, **options)
    new_prompts = [int(context[1:]) for context, _ in judge.questions[old_count:]]
    assert sum(prompt >= 40 for prompt in new_prompts) >= 0.8 * old_count
