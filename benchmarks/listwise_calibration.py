"""The stated confidence and the rank intervals of runs on lists, against the truth.

Run `python benchmarks/listwise_calibration.py`. The options, columns and targets are those of
calibration.py, and the cost is in items shown per item.
"""

from collections import Counter
from collections.abc import Callable

import attrs
import numpy as np
from calibration import (
    PRIORS,
    create_cluster_sampler,
    main,
    measure_result,
    sample_grades,
    summarize_trials,
)

import duelrank
from duelrank.oracles.hashing import sample_normal


@attrs.frozen
class Judge:
    """Sorts a list by each item's score plus `noise` times a normal variable, and other terms.

    Attributes:
        sample_scores: Returns the true scores, given a random generator and the item count.
        noise: The standard deviation of the noise in each call.
        bias: What the first position adds to an item over the last.
        lapse_rate: The probability that an item takes the value of a random other item.
        pair_noise: If positive, the judge counts each item's wins, with this fixed noise on each
            pair, and so repeats its mistakes in every list.
        is_graded: Whether it rounds the values, and ties the items with equal ones.
        prefix_size: The number of items that it names, or None for all.
        max_items: The size of its lists.
        budget_per_item: The items shown per item in each run, or None for default stopping.
    """

    sample_scores: Callable = lambda rng, n: rng.normal(size=n)
    noise: float = 0.5
    bias: float = 0.0
    lapse_rate: float = 0.0
    pair_noise: float = 0.0
    is_graded: bool = False
    prefix_size: int | None = None
    max_items: int = 20
    budget_per_item: float | None = None


JUDGES = {
    "normal": Judge(),
    "normal-1": Judge(budget_per_item=1),
    "normal-2": Judge(budget_per_item=2),
    "precise": Judge(noise=0.1),
    "flawless": Judge(noise=0),
    "noisy": Judge(noise=1, budget_per_item=4),
    "position-bias": Judge(bias=1),
    "lapses": Judge(noise=0.25, lapse_rate=0.1),
    "repeated-errors": Judge(noise=0, pair_noise=1),
    "heavy-tails": Judge(lambda rng, n: rng.standard_t(2, n)),
    "two-tiers": Judge(create_cluster_sampler(2, 100, 1e-6)),
    "five-tiers": Judge(create_cluster_sampler(5, 100, 1e-6)),
    "four-clusters": Judge(create_cluster_sampler(4, 4, 0.15)),
    "grades": Judge(sample_grades, noise=0, is_graded=True),
    "noisy-grades": Judge(sample_grades, noise=0.25, is_graded=True),
    "best-of-4": Judge(prefix_size=1, max_items=4),
    "top-5-of-20": Judge(prefix_size=5),
    "coin": Judge(create_cluster_sampler(1, 0, 1e-6)),
    "echo": Judge(create_cluster_sampler(1, 0, 1e-9), noise=0, bias=1),
}


def create_oracle(judge, scores, rng):
    """Return an oracle that answers as `judge` about items with the true `scores`."""
    pair_seed = int(rng.integers(2**31))

    def order(items):
        values = scores[items] + judge.noise * rng.normal(size=len(items))
        values -= judge.bias * np.linspace(0, 1, len(items))
        if judge.lapse_rate:
            is_lapse = rng.random(len(items)) < judge.lapse_rate
            values = np.where(is_lapse, rng.choice(scores, len(items)), values)
        if judge.pair_noise:
            first, second = np.meshgrid(items, items, indexing="ij")
            keys = np.minimum(first, second), np.maximum(first, second)
            errors = judge.pair_noise * np.sign(first - second) * sample_normal(pair_seed, 0, *keys)
            values = (values[:, None] - values + errors > 0).sum(axis=1) + rng.random(len(items))
        if judge.is_graded:
            grades = values.round()
            return [np.flatnonzero(grades == grade) for grade in np.unique(grades)[::-1]]
        return np.argsort(-values)[: judge.prefix_size]

    return duelrank.ListwiseOracle(order, judge.max_items, ordered=judge.bias != 0)


def run_trial(judge, item_count, k, seed, prior="none"):
    """Return the metrics of a run for the top `k` (None for a sort), and its stop reason."""
    rng = np.random.default_rng([seed, item_count])
    scores = judge.sample_scores(rng, item_count)
    options = {"seed": seed, **PRIORS[prior](scores, rng)}
    if judge.budget_per_item:
        shown_count = judge.budget_per_item * item_count
        options["budget"] = round(shown_count / min(judge.max_items, item_count))
    oracle, items = create_oracle(judge, scores, rng), range(item_count)
    result = (
        duelrank.top_k(items, oracle, k, **options)
        if k
        else duelrank.sort(items, oracle, **options)
    )
    shown = {"per_item": result.log.answers.count_items().sum() / item_count}
    return measure_result(result, scores) | shown, result.stop_reason.value


def measure_case(judge, item_count, k, seeds, prior="none"):
    """Return the mean metrics over `seeds`, as `calibration.measure_case` does."""
    trials, stops = zip(
        *(run_trial(judge, item_count, k, seed, prior) for seed in seeds), strict=True
    )
    return summarize_trials(trials, Counter(stops))


if __name__ == "__main__":
    main(JUDGES, measure_case, __doc__)
