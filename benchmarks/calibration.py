"""The stated confidence and the rank intervals of default runs, against the truth.

Run `python benchmarks/calibration.py`, with `--help` for the options that select cases and seeds.
A row is marked if it misses a target: the stated confidence exceeds the truth by at most 0.03, and
90% intervals cover at least 85% of the true ranks. Items that the judge ties share their ranks.
Where it only guesses between items, they have a true order, which no run can find.
"""

import argparse
import itertools
import time
from collections import Counter
from collections.abc import Callable

import attrs
import numpy as np
from scipy.special import expit
from scipy.stats import kendalltau, rankdata

import duelrank
from duelrank.core.outcomes import Outcome
from duelrank.core.warnings import WarningCode, has_warning
from duelrank.oracles.hashing import sample_uniform

MAX_OVERSTATEMENT, MIN_COVERAGE = 0.03, 0.85
K_BY_SIZE = {8: 3, 100: 10, 5000: 50}


def sample_normal_scores(rng, n):
    return rng.normal(0, 2, n)


def create_cluster_sampler(count, distance, spread):
    return lambda rng, n: distance * (rng.permutation(n) % count) + rng.normal(0, spread, n)


def sample_grades(rng, n):
    """Return a few relevant items among many of grade 0: for 100 items, 3, 2, 2 and 1."""
    relevant = np.resize([3.0, 2, 2, 1], max(2, n // 25))
    return rng.permutation(np.concatenate((relevant, np.zeros(n - len(relevant)))))


@attrs.frozen
class Judge:
    """Perceives the score difference plus `noise` times a logistic variable, and other terms.

    Attributes:
        sample_scores: Returns the true scores, given a random generator and the item count.
        noise: The scale of the logistic noise.
        flip_rate: The probability that the verdict is reversed.
        tie_margin: The largest perceived difference that is answered with a tie.
        advantage: What is added to the item shown first.
        cycle_strength: The weight of a rock-paper-scissors term over three random styles.
        fresh: Whether each repeat of a question has new noise.
        ordered: Whether the two orders of a pair are different questions.
        state_log_odds: Returns the winner's stated log odds, given its perceived lead and a uniform
            sample, or None for a judge that states no probability.
        budget_per_item: The budget of each run, or None for default stopping.
    """

    sample_scores: Callable = sample_normal_scores
    noise: float = 1.0
    flip_rate: float = 0.0
    tie_margin: float = -1.0
    advantage: float = 0.0
    cycle_strength: float = 0.0
    fresh: bool = False
    ordered: bool = False
    budget_per_item: int | None = None
    state_log_odds: Callable | None = None


JUDGES = {
    "logistic": Judge(),
    "logistic-fresh": Judge(fresh=True),
    "heavy-tails": Judge(lambda rng, n: 1.5 * rng.standard_t(2, n), fresh=True),
    "two-tiers": Judge(create_cluster_sampler(2, 100, 1e-6)),
    "five-tiers": Judge(create_cluster_sampler(5, 100, 1e-6)),
    "four-clusters": Judge(create_cluster_sampler(4, 8, 0.3)),
    "two-clusters": Judge(create_cluster_sampler(2, 8, 0.2), fresh=True, budget_per_item=10),
    "cycles": Judge(noise=0, cycle_strength=1.5),
    "position-bias": Judge(advantage=1, ordered=True),
    "flips": Judge(noise=0, flip_rate=0.1),
    "probabilities": Judge(state_log_odds=lambda lead, uniform: lead / 2),
    "saturated": Judge(state_log_odds=lambda lead, uniform: lead**2 * 3),
    "random-stated": Judge(state_log_odds=lambda lead, uniform: 3 * uniform),
    "close-ties": Judge(tie_margin=1),
    "grades": Judge(sample_grades, noise=0, tie_margin=0.5, ordered=True),
    "noisy-grades": Judge(sample_grades, noise=0.15, tie_margin=0.5),
    "always-ties": Judge(lambda rng, n: np.zeros(n), noise=0, tie_margin=0.5),
    "coin": Judge(create_cluster_sampler(1, 0, 1e-6)),
}


def sample_correlated(scores, rng, correlation):
    """Return values with about this `correlation` to `scores`."""
    noise = rng.normal(0, (1 - correlation**2) ** 0.5, len(scores))
    return correlation * scores / (scores.std() or 1) + noise


def create_hiding_prior(scores, rng):
    """Return accurate initial scores, except that three of the best six items are last."""
    values = sample_correlated(scores, rng, 0.98)
    values[np.argsort(-scores)[: min(6, len(scores) // 4) : 2]] = values.min() - 0.1
    return {"initial_scores": values}


def create_useful_features(scores, rng):
    return {"features": np.column_stack([sample_correlated(scores, rng, 0.4) for _ in range(16)])}


# Each returns the keyword arguments of a run, given the true scores and a random generator.
PRIORS = {
    "none": lambda scores, rng: {},
    "useful": lambda scores, rng: {"initial_scores": sample_correlated(scores, rng, 0.85)},
    "useless": lambda scores, rng: {"initial_scores": sample_correlated(scores, rng, 0)},
    "reversed": lambda scores, rng: {"initial_scores": sample_correlated(scores, rng, -0.85)},
    "hiding": create_hiding_prior,
    "useful-features": create_useful_features,
    "useless-features": lambda scores, rng: {"features": rng.normal(size=(len(scores), 16))},
}


class JudgeOracle(duelrank.Oracle):
    """Answers as `judge` about `item_count` items, whose true `scores` depend on `seed`."""

    batched = free = True

    def __init__(self, judge, item_count, seed):
        rng = np.random.default_rng([seed, item_count])
        self.scores = judge.sample_scores(rng, item_count)
        self.fresh, self.ordered = judge.fresh, judge.ordered
        self._judge, self._seed, self._styles = judge, seed, rng.integers(3, size=item_count)

    def compare_batch(self, questions):
        judge, left, right = self._judge, questions.left, questions.right
        sign = np.where(left < right, 1, -1)
        keys = (left, right) if self.ordered else (np.minimum(left, right), np.maximum(left, right))
        keys += (questions.repeat,) if self.fresh else ()
        uniform = sample_uniform(self._seed, 0, *keys)
        perceived = self.scores[left] - self.scores[right] + judge.advantage
        perceived += judge.noise * sign * np.log(uniform / (1 - uniform))
        perceived += judge.cycle_strength * ((self._styles[left] - self._styles[right] + 1) % 3 - 1)
        if judge.flip_rate:
            perceived[sample_uniform(self._seed, 1, *keys) < judge.flip_rate] *= -1
        winner = np.where(perceived > 0, Outcome.LEFT, Outcome.RIGHT)
        is_tie = np.abs(perceived) <= judge.tie_margin
        details = {}
        if judge.state_log_odds:
            lead = judge.state_log_odds(np.abs(perceived), sample_uniform(self._seed, 2, *keys))
            details["probability"] = expit(np.sign(perceived) * lead)
        return questions.to_answers(np.where(is_tie, Outcome.TIE, winner), **details)


def run_trial(judge, item_count, k, seed, prior="none"):
    """Return the result of a default run for the top `k` (None for a sort), and the true scores."""
    oracle = JudgeOracle(judge, item_count, seed)
    options = {"seed": seed, "budget": judge.budget_per_item and judge.budget_per_item * item_count}
    options |= PRIORS[prior](oracle.scores, np.random.default_rng([seed, 1]))
    if k is None:
        return duelrank.sort(range(item_count), oracle, **options), oracle.scores
    return duelrank.top_k(range(item_count), oracle, k, **options), oracle.scores


def measure_result(result, scores):
    """Return the metrics of one `result`, given the true `scores`."""
    scores, columns = scores[result.order], result.estimate.columns
    best, worst = rankdata(-scores, "min"), rankdata(-scores, "max")
    if result.k is None:
        pair_count = len(scores) * (len(scores) - 1) / 2
        untied_count = pair_count - (worst - best).sum() / 2
        tau = kendalltau(np.arange(len(scores)), best).statistic if untied_count else 0
        truth = 1 - (untied_count - tau * (pair_count * untied_count) ** 0.5) / 2 / pair_count
    else:
        k, cutoff = result.k, np.sort(scores)[-result.k]
        tied_count = min(np.sum(scores[:k] == cutoff), k - np.sum(scores > cutoff))
        truth = (np.sum(scores[:k] > cutoff) + tied_count) / k
    low, high = columns["rank_low"], columns["rank_high"]
    is_covered = (low <= worst[: len(low)]) & (best[: len(low)] <= high)
    stated = result.parameters.get("confidence")
    return {
        "stated": np.nan if stated is None else stated,
        "true": truth,
        "coverage": is_covered.mean(),
        "top_coverage": is_covered[: result.k].mean(),
        "single_count": np.sum(low == high),
        "single_hits": np.sum(is_covered[low == high]),
        "per_item": result.comparisons / len(scores),
        "no_order": has_warning(result.warnings, WarningCode.NO_ORDER, WarningCode.ALL_TIES),
    }


def measure_case(judge, item_count, k, seeds, prior="none"):
    """Return the mean metrics over `seeds`, with the count of each stop reason under "stops"."""
    trials, stops = [], Counter()
    for seed in seeds:
        result, scores = run_trial(judge, item_count, k, seed, prior)
        trials.append(measure_result(result, scores))
        stops[result.stop_reason.value] += 1
    return summarize_trials(trials, stops)


def summarize_trials(trials, stops):
    """Return the means of the metrics in `trials`, with the counter `stops` under "stops"."""
    means = {name: np.mean([trial[name] for trial in trials]) for name in trials[0]}
    gaps = [trial["stated"] - trial["true"] for trial in trials]
    single = means["single_hits"] / means["single_count"] if means["single_count"] else np.nan
    totals = {"single_total": round(means["single_count"] * len(trials)), "stops": stops}
    return means | totals | {"gap_se": np.std(gaps) / len(gaps) ** 0.5, "single": single}


def format_row(row):
    misses = {
        "overstated": row["stated"] - row["true"] > MAX_OVERSTATEMENT,
        "coverage": row["coverage"] < MIN_COVERAGE,
        "single": row["single"] < MIN_COVERAGE,
    }
    stops = ", ".join(f"{count} {reason}" for reason, count in row["stops"].most_common())
    return (
        "{stated:7.3f}{true:7.3f}{gap_se:7.3f}{coverage:7.2f}{top_coverage:7.2f}{single:7.2f}"
        "{single_total:6}{per_item:9.1f}{no_order:9.2f}  ".format(**row).replace("nan", "  -")
        + stops
        + "".join(f"  MISS: {name}" for name, is_missed in misses.items() if is_missed)
    )


def main(judges=JUDGES, measure=measure_case, description=__doc__):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--judges", nargs="+", choices=judges, default=list(judges))
    parser.add_argument("--priors", nargs="+", choices=PRIORS, default=["none"])
    parser.add_argument("--sizes", nargs="+", type=int, default=list(K_BY_SIZE))
    parser.add_argument("--goals", nargs="+", choices=["top", "sort"], default=["top", "sort"])
    parser.add_argument("-k", type=int, help="default: 3 of 8, 50 of 5,000, otherwise a tenth")
    parser.add_argument("--seeds", type=int, default=40, help="the number of seeds")
    parser.add_argument("--first-seed", type=int, default=0, help="tuning used 500 and above")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print(
        f"{'judge':<15}items goal  CPU s stated   true gap se  cover in top single"
        " count per item no order  stop reasons"
    )
    cases = itertools.product(options.sizes, options.judges, options.goals, options.priors)
    for size, name, goal, prior in cases:
        k = options.k or K_BY_SIZE.get(size, max(1, size // 10))
        start_time = time.process_time()
        row = measure(judges[name], size, k if goal == "top" else None, seeds, prior)
        seconds = (time.process_time() - start_time) / len(seeds)
        suffix = "" if prior == "none" else f"  prior: {prior}"
        print(f"{name:<15}{size:5} {goal:<4}{seconds:7.2f}{format_row(row)}{suffix}", flush=True)


if __name__ == "__main__":
    main()
