"""Each strategy asks the questions recorded in tests/data/traces.json.

A stored session resumes by running its strategy against the log, so a changed trace is a change
that users see. After an intended change, run this file as a script to rewrite the fixture.
"""

import hashlib
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

import duelrank

pytestmark = pytest.mark.slow

FIXTURE_PATH = Path(__file__).parent.parent / "data" / "traces.json"
# These select questions from a floating-point posterior, whose rounding can depend on the CPU.
# Their traces are short, so that a near tie between two candidate questions is unlikely.
POSTERIOR_STRATEGIES = ["adaptive", "auto", "halving", "sieve"]
DISCRETE_STRATEGIES = [
    "adaptive-reduce",
    "all-pairs",
    "heap",
    "insertion",
    "quicksort",
    "random",
    "robust-adaptive",
    "swiss",
]
STRATEGIES = POSTERIOR_STRATEGIES + DISCRETE_STRATEGIES
JUDGES = ["fresh", "repeating", "ordered", "unbatched", "replayed"]


def create_oracle(judge, item_count, seed, directory):
    """Return a noisy oracle of the given kind for the items 0 to `item_count` - 1."""
    if judge in ("fresh", "repeating"):
        return duelrank.make_oracle(
            "simulated:flip", n=item_count, q=0.2, seed=seed, fresh=judge == "fresh"
        )
    rng = np.random.default_rng(seed)
    if judge == "replayed":
        pairs = np.sort([rng.choice(item_count, 2, replace=False) for _ in range(8 * item_count)])
        rows = [(b, a) if rng.random() < 0.8 else (a, b) for a, b in pairs]
        path = directory / "votes.csv"
        path.write_text("winner,loser\n" + "".join(f"item{a},item{b}\n" for a, b in rows))
        return duelrank.make_oracle(f"replay:{path}")
    is_error = rng.random((item_count, item_count)) < 0.2
    if judge == "unbatched":
        is_error = np.triu(is_error) | np.triu(is_error).T
    return duelrank.FunctionOracle(
        lambda left, right: (left > right) != is_error[left, right],
        batched=judge == "ordered",
        ordered=judge == "ordered",
    )


def run_case(strategy, judge, item_count, k, budget, seed):
    with tempfile.TemporaryDirectory() as directory:
        oracle = create_oracle(judge, item_count, seed, Path(directory))
    items = range(item_count) if judge in ("ordered", "unbatched") else None
    if k is None:
        return duelrank.sort(items, oracle, strategy=strategy, budget=budget, seed=seed)
    return duelrank.top_k(items, oracle, k, strategy=strategy, budget=budget, seed=seed)


def compute_digest(questions):
    text = " ".join(f"{row.left},{row.right}" for row in questions)
    return f"{text.count(',')}:{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def record_traces(strategy):
    """Return the question count and digest of each of the strategy's cases, by case name."""
    item_count = 10 if strategy in POSTERIOR_STRATEGIES else 24
    if strategy == "robust-adaptive":
        item_count = 56  # it asks nothing below 50 items
    k_values = [3] if strategy == "sieve" else [3, None]
    traces = {}
    for seed, (k, judge) in enumerate(itertools.product(k_values, JUDGES)):
        budget = None if seed % 2 else 4 * item_count  # so each judge runs with and without one
        result = run_case(strategy, judge, item_count, k, budget, seed)
        # Without a budget, a floating-point confidence can end the run: compare only its start.
        max_length = 3 * item_count if budget is None else None
        if strategy in ("heap", "insertion", "quicksort", "adaptive-reduce", "robust-adaptive"):
            max_length = None
        name = f"{judge} k={k} budget={budget} seed={seed}"
        traces[name] = compute_digest(itertools.islice(result.log, max_length))
    return traces


def record_large_sieve_trace():
    """Return the first questions of `sieve` above 4,000 items, where it ranks a sample first."""
    result = run_case("sieve", "repeating", 4100, 3, 6000, seed=0)
    return compute_digest(itertools.islice(result.log, 550))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_questions_match_recorded_traces(strategy):
    assert record_traces(strategy) == json.loads(FIXTURE_PATH.read_text())[strategy]


def test_large_sieve_questions_match_recorded_trace():
    assert record_large_sieve_trace() == json.loads(FIXTURE_PATH.read_text())["large sieve"]


if __name__ == "__main__":
    fixture = {strategy: record_traces(strategy) for strategy in STRATEGIES}
    fixture["large sieve"] = record_large_sieve_trace()
    FIXTURE_PATH.write_text(json.dumps(fixture, indent=1) + "\n")
