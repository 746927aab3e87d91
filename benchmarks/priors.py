"""What initial scores, features and stated probabilities gain, and what bad ones cost.

Run `python benchmarks/priors.py CASE`, with `--help` for the cases and options. Every figure is a
mean over seeds with its standard error. The cases on real data read these files from `--data`:

- words/valence.npz: the arrays `ratings` (words, 10) and `features` (words, 384).
- arena/{people,gpt-4,gpt-3.5}.csv: the columns battle, model_a, model_b and winner.
- llm/abstracts-*.csv and llm/words-biased.csv: left, right, winner and p_left, for all pairs.
"""

import argparse
import time
from pathlib import Path

import attrs
import numpy as np
import polars as pl
from calibration import JUDGES, PRIORS, JudgeOracle
from measurement import measure_call
from scipy.stats import kendalltau

import duelrank
from duelrank.core.outcomes import Outcome
from duelrank.oracles.hashing import sample_uniform
from duelrank.oracles.replay import ReplayOracle
from duelrank.storage.files.comparisons.reader import read_log


class RatingOracle(duelrank.Oracle):
    """Draws one of each item's `ratings` and prefers the higher, with a coin for ties."""

    batched = free = fresh = True

    def __init__(self, ratings, seed):
        self._ratings, self._seed = ratings, seed

    def compare_batch(self, questions):
        keys = questions.left, questions.right, questions.repeat
        first, second, coin = (sample_uniform(self._seed, stream, *keys) for stream in range(3))
        ratings, count = self._ratings, self._ratings.shape[1]
        difference = ratings[questions.left, (first * count).astype(int)] + coin - 0.5
        difference -= ratings[questions.right, (second * count).astype(int)]
        return questions.to_answers(np.where(difference > 0, Outcome.LEFT, Outcome.RIGHT))


def compute_recall(result, scores):
    """Return the fraction of the top k of `result` that is at least level with the true k-th."""
    return np.mean(scores[result.order[: result.k]] >= np.sort(scores)[-result.k])


def print_row(label, measure, budgets, seeds):
    """Print the mean and the standard error of `measure(budget, seed)` for each of `budgets`."""
    start_time, cells = time.process_time(), []
    for budget in budgets:
        values = np.array([measure(budget, seed) for seed in seeds])
        se = values.std(ddof=1) / len(values) ** 0.5
        cells.append(f"{budget:g}: {values.mean():.3f} ± {se:.3f}")
    print(
        f"{label:<28}{'   '.join(cells)}   ({time.process_time() - start_time:.0f} s)", flush=True
    )


def benchmark_words(options, seeds):
    """Recall of the best 50 of 5,000 words, by comparisons per item."""
    data = dict(np.load(options.data / "words/valence.npz"))
    for variant in options.variants or ["embeddings", "none", "noise"]:

        def measure(budget, seed, variant=variant):
            rng = np.random.default_rng(seed)
            rows = rng.choice(len(data["ratings"]), 5000, replace=False)
            ratings, features = data["ratings"][rows], data["features"][rows]
            features = {"embeddings": features, "noise": rng.permutation(features)}.get(variant)
            oracle, budget = RatingOracle(ratings, seed), int(5000 * budget)
            result = duelrank.top_k(
                range(5000), oracle, 50, budget=budget, seed=seed, features=features
            )
            return compute_recall(result, ratings.mean(axis=1))

        print_row(variant, measure, options.budgets or [0.5, 1, 2, 5], seeds)


def benchmark_arena(options, seeds):
    """Kendall distance from held-out people's ranking of 20 models, by people's votes."""
    names = "people", "gpt-4", "gpt-3.5"
    paths = {name: options.data / f"arena/{name}.csv" for name in names}
    battles = {name: pl.read_csv(path)["battle"].to_numpy() for name, path in paths.items()}
    logs = {name: read_log(path, {}) for name, path in paths.items()}
    items = logs["people"].items

    def select_battles(name, mask):
        return attrs.evolve(logs[name], answers=logs[name].answers[mask[battles[name]]])

    def fit_scores(log):
        result = duelrank.rank(log, method="bradley-terry")
        scores = np.empty(len(items))
        scores[log.map_ids_to(items)[result.order]] = result.estimate.columns["score"]
        return scores

    for variant in options.variants or ["none", "gpt-4", "gpt-3.5"]:

        def measure(budget, seed, variant=variant):
            is_pooled = (
                np.random.default_rng(seed).random(max(map(np.max, battles.values())) + 1) < 0.5
            )
            scores = None if variant == "none" else fit_scores(select_battles(variant, is_pooled))
            oracle = ReplayOracle(select_battles("people", is_pooled))
            result = duelrank.sort(
                items.keys, oracle, budget=int(budget), seed=seed, initial_scores=scores
            )
            reference = fit_scores(select_battles("people", ~is_pooled))
            return (1 + kendalltau(reference[result.order], range(len(items))).statistic) / 2

        print_row(variant, measure, options.budgets or [250, 1000], seeds)


def benchmark_probabilities(options, seeds):
    """Recall on a language model's tables of all pairs with probabilities, by calls."""
    cases = {"abstracts-*": (5, [41, 60, 90]), "words-biased": (10, [200, 400])}
    for pattern in options.variants or cases:
        k, budgets = cases.get(pattern, cases["words-biased"])
        paths = sorted(options.data.glob(f"llm/{pattern}.csv"))
        logs = [read_log(path, {}) for path in paths if "ratings" not in path.name]

        def measure(budget, seed, logs=logs, k=k):
            recalls = []
            for log in logs:
                votes, n = log.votes(), len(log.items)
                p_left = votes.details["probability"]
                truth = np.bincount(votes.left, p_left, n) + np.bincount(votes.right, 1 - p_left, n)
                result = duelrank.top_k(
                    log.items.keys, ReplayOracle(log), k, budget=int(budget), seed=seed
                )
                recalls.append(compute_recall(result, truth))
            return np.mean(recalls)

        print_row(pattern, measure, options.budgets or budgets, seeds)


def benchmark_robustness(options, seeds):
    """Recall of the best 10 of 200 with each simulated prior, by comparisons per item."""
    for variant in options.variants or PRIORS:

        def measure(budget, seed, variant=variant):
            oracle = JudgeOracle(JUDGES[options.judge], 200, seed)
            prior = PRIORS[variant](oracle.scores, np.random.default_rng([seed, 1]))
            result = duelrank.top_k(
                range(200), oracle, 10, budget=int(200 * budget), seed=seed, **prior
            )
            return compute_recall(result, oracle.scores)

        print_row(variant, measure, options.budgets or [0.5, 2, 5], seeds)


def benchmark_scale(options, seeds):
    """Time and memory for the best 100 of many items with features, from 50,000 comparisons."""
    rng, n = np.random.default_rng(seeds[0]), options.items
    features = rng.standard_normal((n, options.columns), np.float32)
    oracle = JudgeOracle(JUDGES["logistic-fresh"], n, seeds[0])
    weights = rng.normal(0, 1.7 / options.columns**0.5, options.columns).astype(np.float32)
    oracle.scores = oracle.scores / 2 + features @ weights

    def run_search():
        start_time = time.process_time()
        result = duelrank.top_k(range(n), oracle, 100, budget=50_000, seed=0, features=features)
        seconds, recall = time.process_time() - start_time, compute_recall(result, oracle.scores)
        stated = result.parameters["confidence"]
        print(f"recall {recall:.2f}, stated {stated:.2f}, {seconds:.0f} s of CPU")

    print(measure_call(run_search))


CASES = {
    "words": benchmark_words,
    "arena": benchmark_arena,
    "probabilities": benchmark_probabilities,
    "robustness": benchmark_robustness,
    "scale": benchmark_scale,
}


def main():
    epilog = "\n".join(f"{name}: {case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--variants", nargs="+", help="the rows to measure (default: all)")
    parser.add_argument("--budgets", nargs="+", type=float)
    parser.add_argument("--seeds", type=int, default=24, help="the number of seeds")
    parser.add_argument("--first-seed", type=int, default=0, help="tuning used 500 and above")
    parser.add_argument("--judge", choices=JUDGES, default="logistic-fresh", help="for robustness")
    parser.add_argument("--items", type=int, default=100_000, help="for scale")
    parser.add_argument("--columns", type=int, default=384, help="for scale")
    options = parser.parse_args()
    print(CASES[options.case].__doc__)
    CASES[options.case](options, range(options.first_seed, options.first_seed + options.seeds))


if __name__ == "__main__":
    main()
