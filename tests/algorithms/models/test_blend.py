import pickle
import subprocess
import sys

import attrs
import numpy as np
import polars as pl
import pytest
from judges import create_simulated_oracle
from synthetic_logs import create_flip_oracle, create_random_log, rank_bradley_terry

import duelrank
from duelrank.algorithms.models import gibbs_evidence
from duelrank.core.answers import Answers
from duelrank.core.warnings import WarningCode, has_warning


def test_tied_leaders_share_p_top_for_every_seed():
    records = {"ab": (6, 8, 7), "ac": (7, 1, 4), "ad": (6, 0, 3), "bc": (8, 1, 2), "bd": (7, 2, 3)}
    rows = [
        (*pair, outcome, count)
        for pair, counts in records.items()
        for outcome, count in zip(("left", "right", "tie"), counts, strict=True)
    ]
    table = pl.DataFrame(rows, ["left", "right", "outcome", "count"], orient="row")
    for seed in range(4):
        result = duelrank.rank(table, k=1, seed=seed)
        assert result.parameters["gibbs_weight"] == 0
        assert result.estimate.columns["p_top"][:2] == pytest.approx([0.5, 0.5], abs=0.15)


def test_blend_does_not_depend_on_seed_and_keeps_scores_distinct():
    log = create_flip_oracle(30, 0.1).passive_log()
    first, second = (duelrank.rank(log, k=3, seed=seed) for seed in (1, 2))
    assert first.parameters["gibbs_weight"] > 0.5
    assert first.to_dict() == second.to_dict()
    expected_scores = rank_bradley_terry(log).estimate.columns["score"]
    assert first.estimate.columns["score"].tolist() == expected_scores.tolist()


def create_logistic_log():
    return create_simulated_oracle("thurstone", 30, sigma=10, fresh=True).passive_log(1500)


def test_deferred_curve_matches_immediate_curve(monkeypatch):
    result = pickle.loads(pickle.dumps(duelrank.rank(create_logistic_log())))
    assert "capacity" not in result.estimate.parameters
    monkeypatch.setattr(gibbs_evidence, "could_gibbs_fit", lambda *_: True)
    expected = duelrank.rank(create_logistic_log())
    assert result.rows() == expected.rows()
    assert result.warnings == expected.warnings
    assert result.to_dict()["parameters"].keys() == expected.parameters.keys()
    for name in ("beta", "capacity", "disagreements"):
        assert result.parameters[name] == pytest.approx(expected.parameters[name], rel=0.15)


@pytest.mark.slow
def test_rank_command_does_not_import_numba_if_gibbs_misfits(tmp_path):
    path = tmp_path / "log.csv"
    create_logistic_log().to_pandas()[["left", "right", "outcome"]].to_csv(path, index=False)
    command = [sys.executable, "-X", "importtime", "-m", "duelrank", "rank", path]
    stderr = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "method blend" in stderr
    assert "polars" in stderr
    assert "numba" not in stderr


@pytest.mark.slow
@pytest.mark.parametrize("flip_rate", [0, 0.03, 0.1, 0.25])
def test_screen_passes_logs_on_which_gibbs_gets_weight(monkeypatch, flip_rate):
    logs = [
        create_simulated_oracle("flip", 30, q=flip_rate, fresh=True, seed=seed).passive_log(600)
        for seed in range(6)
    ]
    weights = [duelrank.rank(log).parameters["gibbs_weight"] for log in logs]
    monkeypatch.setattr(gibbs_evidence, "could_gibbs_fit", lambda *_: True)
    assert any(weights)
    assert weights == [duelrank.rank(log).parameters["gibbs_weight"] for log in logs]


def test_evenly_split_pair_among_uniform_flips_stays_uncertain():
    judge = create_flip_oracle(20, 0.1)
    log = duelrank.Comparisons.concatenate([judge.passive_log(number=index) for index in range(5)])
    assert duelrank.rank(log).parameters["gibbs_weight"] > 0.5
    best, second = (log.items.ids_by_label[str(item)] for item in judge.true_order()[:2])
    split = Answers.from_pairs([best] * 100, [second] * 100, np.arange(100) % 2)
    log = attrs.evolve(log, answers=Answers.concatenate([log.answers, split]))
    assert duelrank.rank(log, k=1).estimate.columns["p_top"].max() < 0.9


@pytest.mark.parametrize("name", ["llmfao-crowd.csv", "arena-hard.jsonl"])
def test_default_equals_bradley_terry_on_real_leaderboards(data, name):
    path = data / "llm" / name
    assert duelrank.rank(path).rows() == rank_bradley_terry(path).rows()


@pytest.mark.parametrize("method", ["auto", "gibbs", "mean-field"])
@pytest.mark.parametrize("pairs", ["xy yz xz", "xy yz", "ab bc cd ac bd", "ab ab"])
def test_short_acyclic_log_has_no_warning_of_no_order(method, pairs):
    result = duelrank.rank([tuple(pair) for pair in pairs.split()], method=method)
    assert not has_warning(result.warnings, WarningCode.NO_ORDER)


def test_exported_sort_is_ranked_as_its_run():
    run = duelrank.sort(
        None, create_simulated_oracle("bradley-terry", 60, fresh=True), budget=700, seed=1
    )
    result = duelrank.rank(run.log.to_pandas()[["left", "right", "outcome"]])
    assert result.method == "robust"
    assert list(map(str, result.ranking)) == list(map(str, run.ranking))
    assert result.parameters["capacity"] is not None


def test_passive_designs_are_not_classified_as_adaptive():
    left, right = np.triu_indices(30, 1)
    round_robin_by_strength = list(zip(left.tolist(), right.tolist(), strict=True))
    ladder = [(item, item + 1) for item in range(29)] * 5
    logs = [round_robin_by_strength, ladder, *(create_random_log(12, 40, s) for s in range(5))]
    assert {duelrank.rank(log).method for log in logs} == {"blend"}
