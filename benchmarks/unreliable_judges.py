"""Accuracy of the `judges` model with unreliable judges, and of the scale reliability estimates.

Run `python benchmarks/unreliable_judges.py`. Each trial has 80 items with scores of SD 2, and
twelve judges with 100 votes each. The model's constants were chosen on seeds below 2,000.
"""

import itertools

import numpy as np
from scipy.stats import kendalltau

import duelrank
from duelrank.algorithms.inference.laplace.scale_reliability import estimate_scale_reliability

ITEM_COUNT, VOTES_PER_JUDGE, FIRST_SEED = 80, 100, 2000
JUDGE_SLOPES = {"3 random, 1 inverted": [0, 0, 0, -1] + [1] * 8, "12 reliable": [1] * 12}
TRIAL_COUNTS = {"random": 300, "adaptive": 100}


def simulate_study(seed, slopes, strategy, spread=2):
    """Return the true scores and the log of judges with `slopes`, who vote in rotation."""
    rng = np.random.default_rng(seed)
    scores, judge_cycle = rng.normal(0, spread, ITEM_COUNT), itertools.cycle(enumerate(slopes))

    def simulate_vote(left, right):
        judge, slope = next(judge_cycle)
        left_won = slope * (scores[left] - scores[right]) > rng.logistic()
        return duelrank.Answer(left_won, judge=str(judge))

    oracle, budget = (
        duelrank.FunctionOracle(simulate_vote, fresh=True),
        VOTES_PER_JUDGE * len(slopes),
    )
    result = duelrank.sort(range(ITEM_COUNT), oracle, strategy=strategy, budget=budget, seed=seed)
    return scores, result.log


def compute_kendall_distance(scores, result):
    return (1 + kendalltau(scores[result.order], np.arange(ITEM_COUNT)).statistic) / 2


def run_detection_trial(seed, slopes, strategy):
    scores, log = simulate_study(seed, slopes, strategy)
    weighted, baseline = (
        duelrank.rank(log, method=method) for method in ("judges", "bradley-terry")
    )
    flagged = {int(row["judge"]) for row in weighted.parameters["judges"] if row["flag"]}
    unreliable = {judge for judge, slope in enumerate(slopes) if slope < 1}
    true_rank, columns = (
        np.argsort(np.argsort(-scores))[weighted.order] + 1,
        weighted.estimate.columns,
    )
    covered = (columns["rank_low"] <= true_rank) & (true_rank <= columns["rank_high"])
    distances = (
        compute_kendall_distance(scores, weighted),
        compute_kendall_distance(scores, baseline),
    )
    return *distances, unreliable <= flagged, bool(flagged - unreliable), covered.mean()


def run_reliability_trial(seed, spread, strategy):
    scores, log = simulate_study(seed, [1] * 12, strategy, spread)
    estimate = duelrank.rank(log, method="bradley-terry").estimate
    true_reliability = np.corrcoef(scores[estimate.order], estimate.columns["score"])[0, 1] ** 2
    reliability = estimate_scale_reliability(log, np.random.default_rng(seed))
    return true_reliability, reliability.separation, reliability.split_half


if __name__ == "__main__":
    print("Targets: distance -35%, detection 90%; with reliable judges, distance ±2%, no flags")
    for (strategy, trial_count), (scenario, slopes) in itertools.product(
        TRIAL_COUNTS.items(), JUDGE_SLOPES.items()
    ):
        seeds = range(FIRST_SEED, FIRST_SEED + trial_count)
        rows = [run_detection_trial(seed, slopes, strategy) for seed in seeds]
        distance, baseline, detection_rate, false_positive_rate, covered = np.mean(rows, axis=0)
        print(
            f"{strategy} pairs, {scenario}: distance {distance:.4f} against {baseline:.4f} "
            f"({distance / baseline - 1:+.1%}), all detected {detection_rate:.1%}, false positives "
            f"{false_positive_rate:.1%}, 90% intervals cover {covered:.0%} ({trial_count} trials)"
        )
    for strategy, spread in itertools.product(TRIAL_COUNTS, (0.01, 1, 2)):
        rows = [run_reliability_trial(FIRST_SEED + seed, spread, strategy) for seed in range(20)]
        true_reliability, separation, split_half = np.mean(rows, axis=0)
        print(
            f"{strategy} pairs, spread {spread}: true reliability {true_reliability:.2f}, "
            f"scale separation {separation:.2f}, split-half {split_half:.2f}"
        )
