"""How a study's estimate of the votes still needed compares with the votes that it then needs.

Run `python benchmarks/vote_forecast.py [TRIALS]`. Each trial has 30 items and Bradley-Terry judges.
The estimate is made at 5 votes per item, for a confidence of 0.9. A trial ends at 6,000 votes.
"""

import math
import sys
from itertools import product

import numpy as np

from duelrank.algorithms.scheduler import create_scheduler
from duelrank.analysis.study import estimate_confidence
from duelrank.analysis.vote_forecast import forecast_votes
from duelrank.core.answers import NO_ANSWERS, Answers
from duelrank.core.budget import Goal
from duelrank.core.comparisons import Comparisons
from duelrank.core.items import Items
from duelrank.core.session_state import Plan
from duelrank.plugins.registry import get_registry

ITEM_COUNT, FORECAST_VOTES, MAX_VOTES, TARGET, CHECK_GROWTH = 30, 150, 6000, 0.9, 1.1


def run_trial(strategy, k, spread, seed):
    """Return the estimated and the actual number of further votes, or None with no estimate."""
    rng, items, batches = np.random.default_rng(seed), Items(range(ITEM_COUNT)), []
    scores, plan = (
        rng.normal(0, spread, ITEM_COUNT),
        Plan(Goal(k), ITEM_COUNT, strategy, {}, seed, None),
    )
    log, instance = (
        Comparisons(items, NO_ANSWERS, fresh=True),
        get_registry().create_strategy(strategy, {}),
    )
    scheduler = create_scheduler(plan, 0, log, instance, None, is_study=True)

    def collect_votes(vote_count):
        while (missing_count := vote_count - sum(map(len, batches))) > 0:
            questions = scheduler.select_questions(missing_count)
            differences = scores[questions.left] - scores[questions.right]
            batches.append(questions.to_answers(differences < rng.logistic(size=len(questions))))
            scheduler.record_answers(batches[-1])
        return estimate_confidence(Comparisons(items, Answers.concatenate(batches)), k)

    confidence = collect_votes(vote_count := FORECAST_VOTES)
    forecast = forecast_votes(
        confidence, TARGET, vote_count=vote_count, item_count=ITEM_COUNT, k=k, strategy=strategy
    )
    if forecast is None or not forecast.vote_count:
        return None
    while confidence < TARGET and vote_count < MAX_VOTES:
        confidence = collect_votes(vote_count := math.ceil(CHECK_GROWTH * vote_count))
    return forecast.vote_count, vote_count - FORECAST_VOTES


if __name__ == "__main__":
    trial_count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    for strategy, k in product(("auto", "random"), (None, 5)):
        trials = product((1, 1.5), range(trial_count))
        results = list(filter(None, (run_trial(strategy, k, *trial) for trial in trials)))
        ratios = np.divide(*np.transpose(results))
        low, median, high = np.percentile(ratios, [10, 50, 90])
        print(
            f"{strategy}, {f'top {k}' if k else 'sort'}: estimate / actual, median {median:.2f}, "
            f"80% range {low:.2f} to {high:.2f}; {np.mean(np.abs(np.log2(ratios)) <= 1):.0%} of "
            f"{len(ratios)} within a factor of two",
            flush=True,
        )
