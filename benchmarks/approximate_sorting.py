"""Agreement of the exact, sampling and mean-field engines, and rank error of the models.

`python benchmarks/approximate_sorting.py [PART]...` runs every part, or those named.
"""

import math
import sys
import time
from functools import partial

import attrs
import numpy as np

import duelrank
from duelrank.algorithms.inference.permutations.exact import ExactGibbs
from duelrank.algorithms.inference.permutations.information import compute_curve
from duelrank.algorithms.inference.permutations.sampler import GibbsSampler
from duelrank.algorithms.inference.permutations.win_counts import WinCounts, split_in_halves
from duelrank.algorithms.models.gibbs import Gibbs
from duelrank.algorithms.models.kemeny import Kemeny, anneal_order
from duelrank.algorithms.models.mean_field import MeanField, MeanFieldSolver

SEEDS = range(30)
NOISE_MODELS = {
    "flips 10%": ("flip", {"q": 0.1}),
    "flips 25%": ("flip", {"q": 0.25}),
    "distance 25%": ("distance", {"q": 0.25}),
    "Thurstone 3": ("thurstone", {"sigma": 3}),
    "Thurstone 10": ("thurstone", {"sigma": 10}),
}
rng = np.random.default_rng(0)


class RandomMinimizer(duelrank.Model):
    """Breaks ties between optimal orders at random, whereas `Kemeny` uses net wins."""

    def fit(self, comparisons, k, level, rng):
        return duelrank.Estimate("any minimiser", anneal_order(get_win_counts(comparisons), rng))


def create_judges(noise, n, seeds=SEEDS, fresh=True, **options):
    spec = f"simulated:{noise}"
    return [duelrank.make_oracle(spec, n=n, seed=seed, fresh=fresh, **options) for seed in seeds]


def simulate_two_round_robins(judge):
    return judge.passive_log().against(judge.passive_log(number=1))


def get_win_counts(log):
    return WinCounts.from_votes(log.votes(), len(log.items))


def compute_information_curve(log, sampled):
    return compute_curve(get_win_counts(log), split_in_halves(log, 8, rng), rng, sampled)


def compute_rank_metrics(result, judge):
    """Return the mean absolute rank error, and the coverage of the rank intervals."""
    true_ranks_by_item, columns = np.argsort(judge.true_order()) + 1, result.estimate.columns
    true_ranks = true_ranks_by_item[[int(item) for item in result.ranking]]
    is_covered = (columns.get("rank_low", np.nan) <= true_ranks) & (
        true_ranks <= columns.get("rank_high", np.nan)
    )
    return np.abs(true_ranks - np.arange(1, len(true_ranks) + 1)).mean(), is_covered.mean()


def compare_engines():
    for n in (50, 500):
        information = compute_information_curve(
            simulate_two_round_robins(create_judges("flip", n, [0], q=0)[0]), True
        ).information[-1]
        print(
            f"no noise, n = {n}: I(12) is off by {information - math.lgamma(n + 1) / n:.3f} (0.05)"
        )
    for beta in (0.5, 1, 2, 4):
        distances = []
        for judge in create_judges("flip", 14, q=0.1):
            log = judge.passive_log()
            exact = ExactGibbs(get_win_counts(log), beta).compute_marginals()[0]
            chain = GibbsSampler(get_win_counts(log), rng)
            chain.burn_in(beta)
            sampled = (chain.sample_ranks(beta, 2000)[0][:, :, None] == np.arange(14)).mean(axis=0)
            mean_field = duelrank.rank(log, method=MeanField(beta))
            table = mean_field.approximation_set.rank_probabilities()[np.argsort(mean_field.order)]
            distances.append(
                [np.abs(marginals - exact).sum(axis=1).mean() / 2 for marginals in (sampled, table)]
            )
        sampler, mean_field = np.mean(distances, axis=0)
        print(f"total variation at beta {beta}: sampler {sampler:.3f}, mean field {mean_field:.3f}")
    rows = []
    for judge in create_judges("flip", 14, q=0.2):
        log = simulate_two_round_robins(judge)
        exact, sampled = compute_information_curve(log, False), compute_information_curve(log, True)
        mean_field = duelrank.rank(log, method="mean-field").parameters["beta"]
        error = abs(sampled.find_peak()[1] - exact.find_peak()[1])
        rows.append((sampled.beta / exact.beta, mean_field / exact.beta, error))
    sampler, mean_field, _ = np.median(rows, axis=0)
    print(f"beta* over the exact one: sampler {sampler:.2f}, mean field {mean_field:.2f}")
    print(f"the sampler's error in capacity: {np.mean(rows, axis=0)[2]:.3f} (0.04)")


def measure_temperatures():
    for q in (0.01, 0.1, 0.25):
        logs = [simulate_two_round_robins(judge) for judge in create_judges("distance", 50, q=q)]
        curves = [compute_information_curve(log, True) for log in logs]
        rows = [
            (curve.beta, curve.find_peak()[1], curve.find_peak()[1] - curve.information[-1])
            for curve in curves
        ]
        beta, capacity, information_drop = np.mean(rows, axis=0)
        mean_field = np.mean(
            [duelrank.rank(log, method="mean-field").parameters["beta"] for log in logs]
        )
        print(
            f"distance {q:.0%}: beta* {beta:.2f}, capacity {capacity:.2f}, drop by beta 12 "
            f"{information_drop:.2f}, mean-field beta* {mean_field:.2f}"
        )
    for q in (0.1, 0.25):
        for count in (None, 500):
            betas = [
                compute_information_curve(judge.passive_log(count), True).beta
                for judge in create_judges("flip", 50, q=q)
            ]
            size, true_beta = count or "round robin", math.log((1 - q) / q)
            print(
                f"flips {q:.0%}, {size}: median beta* {np.median(betas):.2f} (true {true_beta:.2f})"
            )
    coin_flip_curves = [
        compute_information_curve(judge.passive_log(500), True)
        for judge in create_judges("flip", 50, range(100), q=0.5)
    ]
    max_capacity, no_order_count = (
        max(curve.find_peak()[1] for curve in coin_flip_curves),
        sum(curve.has_no_order for curve in coin_flip_curves),
    )
    print(
        f"coin flips: largest capacity {max_capacity:.3f}, "
        f"no order detected in {no_order_count} of 100"
    )


def compare_minimizers():
    noises = [("thurstone", {"sigma": sigma}) for sigma in (0, 1, 3, 10)] + [("flip", {"q": 0.1})]
    methods = {
        "gibbs": Gibbs(),
        "any minimiser": RandomMinimizer(),
        "kemeny": Kemeny(0),
        "borda": "borda",
    }
    for noise, options in noises:
        errors = [
            [
                compute_rank_metrics(
                    duelrank.rank(simulate_two_round_robins(judge), method=method), judge
                )[0]
                for method in methods.values()
            ]
            for judge in create_judges(noise, 50, range(50), **options)
        ]
        print(noise, options, dict(zip(methods, np.mean(errors, 0).round(2).tolist(), strict=True)))


def compare_models():
    methods = ("auto", "gibbs", "bradley-terry", "borda")
    print("error in rank (coverage):", *methods)
    for name, (noise, options) in NOISE_MODELS.items():
        for count in (None, 500, 150):
            scores = [
                [
                    compute_rank_metrics(
                        duelrank.rank(judge.passive_log(count), method=method), judge
                    )
                    for method in methods
                ]
                for judge in create_judges(noise, 50, **options)
            ]
            cells = (f"{error:.2f} ({coverage:.2f})" for error, coverage in np.mean(scores, axis=0))
            print(name, count or "round robin", *cells, sep=" | ", flush=True)


def measure_adaptive_coverage():
    runs = {
        "sort at 3": lambda judge: duelrank.sort(None, judge, budget=150, seed=1),
        "sort at 10": lambda judge: duelrank.sort(None, judge, budget=500, seed=1),
        "sort, no cap": lambda judge: duelrank.sort(None, judge, seed=1),
        "top 5 at 5": lambda judge: duelrank.top_k(None, judge, 5, budget=250, seed=1),
        "top 5, no cap": lambda judge: duelrank.top_k(None, judge, 5, seed=1),
    }
    print("coverage after adaptive runs, repeating / fresh judge:", *runs, sep=" | ")
    for name, (noise, options) in NOISE_MODELS.items():
        judge_groups = [create_judges(noise, 50, fresh=fresh, **options) for fresh in (False, True)]
        coverages = [
            [
                [compute_rank_metrics(run(judge), judge)[1] for judge in group]
                for group in judge_groups
            ]
            for run in runs.values()
        ]
        cells = (
            f"{repeating:.2f} / {fresh:.2f}" for repeating, fresh in np.mean(coverages, axis=2)
        )
        print(name, *cells, sep=" | ", flush=True)


def measure_sort_logs():
    noise_models = {
        **{f"flips {q:.0%}": ("flip", {"q": q}) for q in (0.1, 0.25, 0.5)},
        "logistic": ("bradley-terry", {}),
    }
    print(
        "beta* of halves", "their capacity", "beta*", "capacity", "coverage as a table", sep=" | "
    )
    for name, (noise, options) in noise_models.items():
        rows = []
        for judge in create_judges(noise, 100, range(20), **options):
            run = duelrank.sort(None, judge, budget=1000, seed=judge.seed)
            table = attrs.evolve(run.log, fresh=None)
            coverage = compute_rank_metrics(duelrank.rank(table), judge)[1]
            halves = compute_information_curve(table, sampled=True).find_peak()
            rows.append((*halves, run.parameters["beta"], run.parameters["capacity"], coverage))
        values = *np.median(rows, axis=0)[:4], np.mean(rows, axis=0)[4]
        print(name, *(f"{value:.2f}" for value in values), sep=" | ", flush=True)


def measure_speed():
    def print_duration(title, function):
        function()
        start_time = time.perf_counter()
        function()
        print(f"{title}: {time.perf_counter() - start_time:.3f} s")

    def simulate_log(n, count=None):
        return create_judges("flip", n, [0], q=0.1)[0].passive_log(count)

    dense, sparse = get_win_counts(simulate_log(20)), get_win_counts(simulate_log(5000, 50_000))
    print_duration("exact, n = 20", lambda: ExactGibbs(dense, 1).compute_marginals())
    print_duration(
        "2,000 sparse sweeps, n = 5,000", lambda: GibbsSampler(sparse, rng).run_sweeps(2, 2000)
    )
    for n in (50, 200):
        print_duration(f"the default, round robin of {n}", partial(duelrank.rank, simulate_log(n)))
    for n in (500, 2000):
        solver = MeanFieldSolver(get_win_counts(simulate_log(n)))
        print_duration(
            f"one mean-field iteration, n = {n}", lambda solver=solver: solver.compute_update(0.05)
        )


if __name__ == "__main__":
    parts = {
        "engines": compare_engines,
        "temperatures": measure_temperatures,
        "minimisation": compare_minimizers,
        "models": compare_models,
        "adaptive": measure_adaptive_coverage,
        "sorts": measure_sort_logs,
        "speed": measure_speed,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
