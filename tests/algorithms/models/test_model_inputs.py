import attrs
import numpy as np
import pytest
from synthetic_logs import create_flip_oracle, create_random_log, simulate_study

import duelrank
from duelrank import InputError
from duelrank.algorithms.inference import config
from duelrank.core.answers import Answers
from duelrank.core.items import Items
from duelrank.core.model import InputKind
from duelrank.core.warnings import WarningCode, has_warning

INTERVAL_METHODS = ["auto", "gibbs", "mean-field", "bradley-terry"]
METHODS = [*INTERVAL_METHODS, "kemeny", "borda"]


@pytest.mark.parametrize("method", METHODS)
def test_minimal_logs_are_ranked(method, write_file):
    single = duelrank.rank([("b", "a")], method=method)
    assert single.ranking == ["b", "a"]
    ties = duelrank.rank(
        write_file("t.csv", "left,right,winner\na,b,tie\nb,c,tie\n"), method=method
    )
    assert any("all items are level" in warning for warning in ties.warnings)
    disconnected = duelrank.rank([("a", "b")] * 9 + [("x", "y")] * 9, method=method)
    assert any("never met" in warning for warning in disconnected.warnings)
    if method in INTERVAL_METHODS:
        assert [(row["rank_low"], row["rank_high"]) for row in single.rows()] == [(1, 2)] * 2
        assert [(row["rank_low"], row["rank_high"]) for row in ties.rows()] == [(1, 3)] * 3
        assert 0.25 < disconnected.approximation_set.probability_above("a", "y") < 0.75


@pytest.mark.parametrize(
    ("method", "n"), [("mean-field", 501), ("blend", 2001), ("gibbs", 20_001), ("kemeny", 100_001)]
)
def test_item_count_above_limit_raises_input_error(method, n):
    with pytest.raises(InputError, match="bradley-terry can rank"):
        duelrank.rank(create_flip_oracle(n, 0.1).passive_log(100), method=method)


def create_log_with(kind):
    """An acyclic log of two judges, with input of this `kind` or, for None, of no kind."""
    left, right = np.tile(np.triu_indices(4, 1), 2)
    outcome = np.zeros(12)
    details = {"judge": np.array(["x", "y"] * 6, object)}
    if kind is InputKind.TIES:
        outcome[:2] = duelrank.Outcome.TIE
    details["weight"] = np.full(12, 2.0 if kind is InputKind.WEIGHTS else 1.0)
    details["probability"] = np.full(12, 0.9 if kind is InputKind.PROBABILITIES else np.nan)
    group_count = 3 if kind is InputKind.GROUPS else 12
    details["group"] = np.array([f"group {row % group_count}" for row in range(12)], object)
    return duelrank.Comparisons(
        Items(range(4)), Answers.from_pairs(left, right, outcome, details), sided=False
    )


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("auto", {"probabilities"}),
        ("blend", {"probabilities"}),
        ("bradley-terry", {"probabilities"}),
        ("judges", {"probabilities"}),
        ("robust", {"groups"}),
        ("gibbs", {"ties", "probabilities"}),
        ("mean-field", {"ties", "probabilities"}),
        ("borda", {"probabilities", "groups"}),
        ("kemeny", {"ties", "probabilities", "groups"}),
        ("pathrank", {"ties", "weights", "probabilities", "groups"}),
    ],
)
def test_unsupported_input_gives_coded_warning(method, expected):
    def is_reported(kind):
        result = duelrank.rank(create_log_with(kind), method=method, k=1)
        return has_warning(result.warnings, WarningCode.UNUSED_INPUT)

    assert set(filter(is_reported, [None, *InputKind])) == expected


@pytest.mark.parametrize(
    ("method", "module", "name", "limit"),
    [
        ("bradley-terry", "inference.laplace.newton", "LAPLACE", "max_newton_iterations"),
        ("judges", "inference.laplace.judge_reliability", "JUDGES", "max_iterations"),
        ("mean-field", "models.mean_field", "PERMUTATIONS", "mean_field_iterations"),
    ],
)
def test_iteration_limit_gives_convergence_warning(monkeypatch, method, module, name, limit):
    _, log = simulate_study(0, [1, 1, 1, 0], n=12)
    assert not has_warning(duelrank.rank(log, method=method).warnings, WarningCode.NOT_CONVERGED)
    limited = attrs.evolve(getattr(config, name), **{limit: 1})
    monkeypatch.setattr(f"duelrank.algorithms.{module}.{name}", limited)
    assert has_warning(duelrank.rank(log, method=method).warnings, WarningCode.NOT_CONVERGED)


def test_unconverged_expectation_propagation_gives_warning(monkeypatch):
    log = create_random_log(30, 300)
    assert not has_warning(duelrank.rank(log, method="robust").warnings, WarningCode.NOT_CONVERGED)
    limited = attrs.evolve(config.EP, max_final_updates=1, max_residual=1e-9)
    monkeypatch.setattr("duelrank.algorithms.inference.ep.posterior.EP", limited)
    assert has_warning(duelrank.rank(log, method="robust").warnings, WarningCode.NOT_CONVERGED)
