"""Coverage of Bradley-Terry's 90% intervals for the true rank and the true score.

Run `python benchmarks/interval_coverage.py [FIRST_SEED [SEEDS [DESIGN...]]]`. The target is 88 to
99% of ranks.
"""

import sys
import time

import numpy as np

import duelrank
from duelrank.core.answers import Answers
from duelrank.core.items import Items


def sample_random_pairs(rng, n, games_per_item):
    left = rng.integers(n, size=n * games_per_item // 2)
    return rng.normal(0, 1.5, n), left, (left + rng.integers(1, n, len(left))) % n


def sample_chain(rng, n, games_per_item, max_distance=1):
    left = np.repeat(np.arange(n - max_distance), games_per_item)
    return rng.normal(0, 1, n), left, left + rng.integers(1, max_distance + 1, len(left))


def sample_ladder(rng, n, games_per_item, step, max_distance=1):
    """Return a chain sorted by score, so that only items of similar strength are compared."""
    return -np.cumsum(rng.exponential(step, n)), *sample_chain(
        rng, n, games_per_item, max_distance
    )[1:]


def sample_grouped_pairs(rng, n, group_count):
    """Return pairs in `group_count` groups, with a random effect for each group and item."""
    scores, left, right = sample_random_pairs(rng, n, 1000)
    group = rng.integers(group_count, size=len(left))
    group_effects = rng.normal(0, 0.6, (group_count, n))
    return scores / 3, left, right, group_effects[group, left] - group_effects[group, right], group


DESIGNS = {
    "random, 50 items, 20 games each": (sample_random_pairs, 50, 20),
    "random, 1,000 items, 6 games each": (sample_random_pairs, 1000, 6),
    "random, 10,000 items, 6 games each": (sample_random_pairs, 10_000, 6),
    "random, 10,000 items, 50 games each": (sample_random_pairs, 10_000, 50),
    "chain, 300 items, 10 games per link": (sample_chain, 300, 10),
    "chain, 5,000 items, 10 games per link": (sample_chain, 5000, 10),
    "chain, 5,000 items, 100 games per link": (sample_chain, 5000, 100),
    "ladder, 300 items, steps of 0.3": (sample_ladder, 300, 10, 0.3),
    "ladder, 5,000 items, steps of 0.3": (sample_ladder, 5000, 10, 0.3),
    "ladder, 5,000 items, steps of 0.05, reach 5": (sample_ladder, 5000, 20, 0.05, 5),
    "ladder, 5,000 items, steps of 0.001": (sample_ladder, 5000, 10, 0.001),
    "ladder, 5,000 items, steps of 0.002, reach 200": (sample_ladder, 5000, 10, 0.002, 200),
    "prompts, 30 items, 12 groups": (sample_grouped_pairs, 30, 12),
    "prompts, 30 items, 100 groups": (sample_grouped_pairs, 30, 100),
}


def run_trial(seed, design, *settings):
    rng = np.random.default_rng(seed)
    scores, left, right, *grouped = design(rng, *settings)
    noise = rng.logistic(size=len(left)) + (grouped[0] if grouped else 0)
    details = {"group": grouped[1].astype(str).astype(object)} if grouped else {}
    votes = Answers.from_pairs(left, right, scores[left] - scores[right] + noise < 0, details)
    log = duelrank.Comparisons(Items(range(len(scores))), votes, sided=False)
    estimate = duelrank.rank(log, method="bradley-terry").estimate
    columns, order = estimate.columns, estimate.order
    rank = np.argsort(np.argsort(-scores))[order] + 1
    if grouped:  # marginal score differences are smaller than those within a group
        scores = scores / np.sqrt(1 + 0.346 * grouped[0].var())
    score_error = np.abs(columns["score"] - (scores - scores.mean())[order])
    return (
        np.mean((columns["rank_low"] <= rank) & (rank <= columns["rank_high"])),
        np.mean(score_error <= 1.645 * columns["score_se"]),
        np.corrcoef(rank, np.arange(len(rank)))[0, 1],
        estimate.parameters["prior"] == "ladder",
    )


if __name__ == "__main__":
    first_seed = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    seed_count = int(sys.argv[2]) if len(sys.argv) > 2 else 20
    print(f"{'design':<48}ranks  scores  Spearman  as ladder  CPU s")
    for name, design in DESIGNS.items():
        if sys.argv[3:] and not any(name_filter in name for name_filter in sys.argv[3:]):
            continue
        start_time = time.process_time()
        rank_coverage, score_coverage, spearman, ladder_rate = np.mean(
            [run_trial(seed, *design) for seed in range(first_seed, first_seed + seed_count)],
            axis=0,
        )
        seconds = (time.process_time() - start_time) / seed_count
        print(
            f"{name:<48}{rank_coverage:5.1%}{score_coverage:8.1%}{spearman:10.3f}{ladder_rate:11.0%}{seconds:7.2f}"
        )
