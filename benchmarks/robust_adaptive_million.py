"""`robust-adaptive` on a million items: `python benchmarks/robust_adaptive_million.py Q SEEDS`.

A session would need about 20 GB to log a run's 300 million answers, so this counts them and keeps
none. The few pairs that two rounds share, which a session asks once, are counted twice.
"""

import sys

import numpy as np

import duelrank
from duelrank.algorithms.strategies.eriksson import RobustAdaptive
from duelrank.core.budget import Goal
from duelrank.core.question_index import QuestionIndex
from duelrank.core.questions import Questions
from duelrank.core.strategy import Task

ITEM_COUNT = 10**6


def run_trial(q, seed):
    oracle = duelrank.make_oracle("simulated:flip", n=ITEM_COUNT, q=q, seed=seed)
    strategy, comparison_count = RobustAdaptive(), 0
    rng = np.random.default_rng(seed)
    strategy.start(
        Task(ITEM_COUNT, Goal(35), None, False, False, QuestionIndex(ITEM_COUNT, 1), rng, seed)
    )
    while len(pairs := strategy.ask(ITEM_COUNT)):
        unused = np.zeros(len(pairs), np.int32)
        strategy.tell(oracle.compare_batch(Questions.from_pairs(*pairs.T, unused, unused)))
        comparison_count += len(pairs)
    return comparison_count / ITEM_COUNT, 1 - oracle.true_scores(strategy.survivors()).min()


if __name__ == "__main__":
    runs = np.array([run_trial(float(sys.argv[1]), seed) for seed in range(int(sys.argv[2]))])
    standard_errors = runs.std(axis=0, ddof=1) / len(runs) ** 0.5
    for name, mean, standard_error in zip(
        ("comparisons per item", "worst rank"), runs.mean(axis=0), standard_errors, strict=True
    ):
        print(f"{name}: {mean:.1f} ± {standard_error:.1f}")
