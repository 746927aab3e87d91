import attrs
import polars as pl
import pytest
from synthetic_logs import create_flip_oracle, create_random_log

import duelrank
from duelrank.algorithms.models.selection import select_model


def test_auto_agrees_with_every_vote_of_noise_free_sort():
    log = duelrank.sort(range(60), lambda a, b: a > b, strategy="quicksort", seed=1).log
    wins = [(max(row.left, row.right), min(row.left, row.right)) for row in log]
    assert duelrank.rank(wins).ranking == list(range(59, -1, -1))


def test_auto_uses_bradley_terry_for_large_log_with_note():
    result = duelrank.rank(create_flip_oracle(600, 0.1).passive_log(6000))
    assert result.method == "bradley-terry"
    assert "Past 400 items" in result.summary()


@pytest.mark.parametrize(
    ("changes", "options", "expected"),
    [
        ({}, {}, "blend"),
        ({"fresh": False}, {}, "robust"),
        ({"fresh": True}, {"is_study": True}, "judges"),
        ({"fresh": True}, {"is_study": True, "option_names": ["prior"]}, "bradley-terry"),
    ],
)
def test_select_model_returns_expected_name(changes, options, expected):
    log = attrs.evolve(create_random_log(5, 20), **changes)
    assert select_model(log, **options).name == expected


def test_auto_uses_bradley_terry_for_fractional_weights_with_note():
    result = duelrank.rank(pl.DataFrame({"winner": ["a"], "loser": ["b"], "weight": [0.5]}))
    assert result.method == "bradley-terry"
    assert "not plain counts" in result.estimate.diagnostics.note
