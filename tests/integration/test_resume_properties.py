import random
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import duelrank
from duelrank import Answer, FunctionOracle, Outcome
from duelrank.plugins.builtins import duelrank_strategies

OUTCOMES = [Outcome.LEFT, Outcome.RIGHT, Outcome.TIE, Outcome.SKIP, Outcome.UNAVAILABLE]


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    legs=st.lists(
        st.tuples(st.sampled_from(list(duelrank_strategies())), st.integers(0, 12)),
        min_size=1,
        max_size=3,
    ),
    n=st.integers(2, 9),
    properties=st.fixed_dictionaries({"fresh": st.booleans(), "ordered": st.booleans()}),
    workers=st.sampled_from([1, 3]),
    failing_call=st.integers(1, 30),
    seed=st.integers(0, 999),
)
def test_log_matches_calls_after_failure_and_resume(
    legs, n, properties, workers, failing_call, seed
):
    rng, calls = random.Random(seed), []

    def judge(a, b):
        outcome = rng.choices(OUTCOMES, [9, 9, 3, 1, 1])[0]
        calls.append(
            (str(a), str(b), Outcome.FAILED if len(calls) + 1 == failing_call else outcome)
        )
        if len(calls) == failing_call:
            raise RuntimeError
        return Answer(outcome, cost=0.25)

    oracle, budget = FunctionOracle(judge, **properties), 0
    with tempfile.TemporaryDirectory() as directory:
        store = Path(directory, "s.db")
        for strategy, extra_budget in legs:
            budget += extra_budget
            options = {"strategy": strategy, "budget": budget, "workers": workers, "seed": seed}
            for _ in range(2):  # the second run resumes after a failure, or is a no-op
                with suppress(duelrank.OracleError):
                    duelrank.top_k(range(n), oracle, 1, store=store, session="s", **options)
        audit = duelrank.audit(store)

    logged = [(row.left, row.right, row.outcome) for row in audit.record.log]
    votes = [call[:2] for call in calls if call[2] <= Outcome.TIE]
    assert audit.problems == []
    assert sorted(call for call in logged if call[2] != Outcome.WITHDRAWN) == sorted(calls)
    assert audit.comparisons == len(votes) <= budget
    assert audit.cost == 0.25 * sum(call[2] != Outcome.FAILED for call in calls)
    if not properties["fresh"]:
        assert len(set(map(tuple if properties["ordered"] else frozenset, votes))) == len(votes)
