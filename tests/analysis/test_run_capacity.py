from pathlib import Path

import attrs
import pytest
from judges import create_simulated_oracle

import duelrank
from duelrank.analysis.benchmark import SpecOracleFactory, TrialConfig
from duelrank.execution.sync_runner import run_session
from duelrank.storage.session_writer import SessionWriter


def run_search(**options):
    return duelrank.top_k(
        None, create_simulated_oracle("flip", 40, q=0.1), 4, budget=300, seed=1, **options
    )


def test_run_stores_capacity_and_report_shows_it():
    result = run_search(store="duelrank.db", session="s")
    assert result.parameters["capacity"] > 0.1
    assert run_search(store="duelrank.db", session="s").parameters == result.parameters
    duelrank.write_report("duelrank.db", "report.html")
    expected = f"The capacity is {result.parameters['capacity']:.2f} nats"
    assert expected in Path("report.html").read_text()


def test_summary_shows_capacity_only_for_model_that_uses_it():
    assert "Capacity" not in run_search().summary()
    assert "Capacity" in run_search(method="gibbs").summary()


def test_benchmark_and_large_run_skip_capacity():
    trial = TrialConfig(SpecOracleFactory("simulated:flip n=20"), "auto", 2, 5)
    assert run_session(trial.build_session_config(0)[0]).parameters["capacity"] is None
    large = duelrank.top_k(None, create_simulated_oracle("flip", 401), 2, budget=500, seed=1)
    assert large.parameters["capacity"] is None


@pytest.mark.parametrize("name", ["beta", "capacity"])
def test_audit_detects_wrong_value_with_valid_chain(monkeypatch, name):
    def add_corrupt_conclusion(writer, conclusion, original=SessionWriter.add_conclusion):
        estimate = conclusion.estimate
        estimate = estimate.extend({name: 1.5 * estimate.parameters[name]})
        original(writer, attrs.evolve(conclusion, estimate=estimate))

    monkeypatch.setattr(SessionWriter, "add_conclusion", add_corrupt_conclusion)
    run_search(store="duelrank.db")
    (problem,) = duelrank.audit("duelrank.db").problems
    assert f"gives {name}" in problem
