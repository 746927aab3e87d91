"""Public logs, and the results that their authors published."""

import numpy as np
import polars as pl
import pytest

import duelrank


def get_values(result, name, items):
    rows = {row["item"]: row for row in result.rows()}
    return [rows[item][name] for item in items]


def test_rank_reads_every_log_without_options(data):
    others = ("SOURCES.md", "llmfao-crowd-scores.csv", "citations.csv")
    others += (
        "abstracts-ratings.csv",
        "trec-dl-2019.csv",
        "valence.npz",
    )
    files = [file for file in data.glob("*/*") if file.parent.name != "lolib"]
    assert len(files) > 30
    for file in files:
        if file.name not in others:
            result = duelrank.rank(file, method="bradley-terry")
            assert np.isfinite(result.estimate.columns["score_se"]).all(), file


@pytest.mark.parametrize(
    ("file", "best", "count"),
    [
        ("football/bundesliga-1963-64.csv", "1. FC Köln", 240),
        ("football/bundesliga-2020-21.csv", "Bayern München", 63),
        ("football/premier-league_season-2324.csv", "Man City", 380),
        ("football/internationals.csv", "Brazil", 49_520),
        ("llm/mt-bench-human.csv", "gpt-4", 1751),
        ("perception/tone-mapping.csv", "irawan05", 1213),
        ("preflib/00002-00000001.toc", "Bdale Garbee", 475),
    ],
)
def test_rank_finds_known_winner_and_comparison_count(data, file, best, count):
    result = duelrank.rank(data / file, method="bradley-terry")
    assert (result.ranking[0], result.comparisons) == (best, count)


def test_rank_matches_evalica_llmfao_scores(data):
    expected = pl.read_csv(data / "llm/llmfao-crowd-scores.csv").filter(algorithm="bradley_terry")
    result = duelrank.rank(data / "llm/llmfao-crowd.csv", prior=False, advantage=False)
    worths = np.exp(get_values(result, "score", expected["item"]))
    assert worths / worths.sum() == pytest.approx(expected["score"].to_numpy(), rel=1e-4)


def test_rank_fits_no_advantage_if_baseline_is_always_first(data):
    result = duelrank.rank(data / "llm/arena-hard.jsonl", method="bradley-terry")
    assert result.parameters["first_advantage"] is None
