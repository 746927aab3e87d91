"""The accuracy, calibration and start-up time of `build_leaderboard`.

    python benchmarks/leaderboard.py accuracy|length|stopping|few-prompts|start [--seeds COUNT]

A response's quality is its system's N(0, 1) plus N(0, 1) for the prompt, and verdicts are logistic.
The constants were tuned on seeds below 5,000, and the default seeds start at 10,000.
"""

import argparse
import logging
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import kendalltau
from threadpoolctl import threadpool_limits

import duelrank


class Simulation:
    """Systems and a judge that adds `length_bias` * (a - b) / (a + b) for the lengths a and b."""

    def __init__(
        self,
        seed: int,
        system_count: int = 20,
        prompt_count: int = 500,
        length_bias: float = 0,
        spread: float = 1,
    ) -> None:
        self.seed, self._length_bias = seed, length_bias
        self._rng = rng = np.random.default_rng([seed, 1])
        self.skills = spread * rng.normal(size=system_count)
        self.qualities = self.skills[:, None] + rng.normal(size=(system_count, prompt_count))
        log_lengths = rng.normal(size=(system_count, 1)) + rng.normal(size=self.qualities.shape)
        self._lengths = np.exp(6 + log_lengths / 2).round().ravel()

    def compare(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Judge the responses whose indices in the flattened table are `left` and `right`."""
        qualities, lengths = self.qualities.ravel(), self._lengths
        ratios = (lengths[left] - lengths[right]) / (lengths[left] + lengths[right])
        logits = qualities[left] - qualities[right] + self._length_bias * ratios
        return logits > self._rng.logistic(size=len(left))

    def order(self, responses: list[int]) -> list[int]:
        utilities = self.qualities.ravel()[responses] + self._rng.gumbel(size=len(responses))
        return np.argsort(-utilities).tolist()

    def run(self, max_items: int = 2, **options: Any) -> duelrank.Result:
        systems, prompts = np.indices(self.qualities.shape).reshape(2, -1)
        columns = {"model": systems, "prompt": prompts, "length": self._lengths}
        table = pl.DataFrame({**columns, "response": np.arange(len(systems))})
        oracle = (
            duelrank.FunctionOracle(self.compare, batched=True)
            if max_items == 2
            else duelrank.ListwiseOracle(self.order, max_items)
        )
        return duelrank.build_leaderboard(table, oracle, seed=self.seed, **options)

    def measure_baseline(self, budget: int) -> float:
        """Return the Kendall distance of win rates against the median system, on shared prompts."""
        truth, (system_count, prompt_count) = self.qualities.mean(axis=1), self.qualities.shape
        baseline, prompts = np.argsort(truth)[system_count // 2], budget // (system_count - 1)
        responses = np.arange(system_count)[:, None] * prompt_count + np.arange(prompts)
        rates = np.array([self.compare(row, responses[baseline]).mean() for row in responses])
        rates[baseline] = 0.5
        return compute_distance(rates + 1e-9 * self._rng.random(system_count), truth)


def compute_distance(scores: np.ndarray, truth: np.ndarray) -> float:
    return (1 - kendalltau(scores, truth).statistic) / 2


def measure_result(result: duelrank.Result, truth: np.ndarray) -> dict[str, float]:
    """Return the Kendall distance of `result` from `truth`, and the coverage of its intervals."""
    rows = sorted(result.rows(everything=True), key=lambda row: row["item"])
    ranks, low, high = (np.array([row[name] for row in rows]) for name in _RANK_COLUMNS)
    true_ranks = 1 + np.argsort(np.argsort(-truth))
    return {
        "Kendall distance, %": 100 * compute_distance(-ranks, truth),
        "coverage, %": 100 * np.mean((low <= true_ranks) & (true_ranks <= high)),
    }


_RANK_COLUMNS = ("rank", "rank_low", "rank_high")


def print_means(title: str, measure: Callable[[int], dict[str, float]], seeds: range) -> None:
    runs = [measure(seed) for seed in seeds]
    means = [
        f"{name} {np.mean(values):.2f} (se {np.std(values) / len(values) ** 0.5:.2f})"
        for name in runs[0]
        for values in [[run[name] for run in runs]]
    ]
    print(f"{title}: {'; '.join(means)}", flush=True)


def measure_accuracy(seed: int, **options: Any) -> dict[str, float]:
    simulation = Simulation(seed)
    return measure_result(simulation.run(**options), simulation.qualities.mean(axis=1))


def measure_length_control(seed: int, budget: int = 1800) -> dict[str, float]:
    simulation = Simulation(seed, length_bias=4)
    truth, distances = simulation.qualities.mean(axis=1), {}
    for name, covariates in (("controlled", ["length"]), ("uncontrolled", [])):
        figures = measure_result(simulation.run(budget=budget, covariates=covariates), truth)
        distances |= {f"{name} {figure}": value for figure, value in figures.items()}
    return distances


def measure_stop(seed: int, *shape: int, spread: float = 1, **options: Any) -> dict[str, float]:
    """Compare a run's confidence with its accuracy on all prompts like those in the table."""
    simulation = Simulation(seed, *shape, spread=spread)
    result = simulation.run(**options)
    figures = measure_result(result, simulation.skills)
    accuracy = 100 - figures.pop("Kendall distance, %")
    if result.k:
        accuracy = 100 * np.isin(result.top, np.argsort(-simulation.skills)[: result.k]).mean()
    confidence = 100 * result.parameters["confidence"]
    return {"calls": result.comparisons, "stated, %": confidence, "true, %": accuracy, **figures}


def report_accuracy(seeds: range) -> None:
    for budget in (1900, 3800):
        print_means(
            f"one baseline, {budget} verdicts",
            lambda seed, budget=budget: {
                "distance, %": 100 * Simulation(seed).measure_baseline(budget)
            },
            seeds,
        )
    _report_cases(measure_accuracy, seeds, [((), {"budget": 900}), ((), {"budget": 1800})])


def report_length(seeds: range) -> None:
    print_means("1800 verdicts", measure_length_control, seeds)


def report_stopping(seeds: range) -> None:
    options = [{}, {"spread": 0.3}, {"k": 1}, {"max_items": 8}]
    _report_cases(measure_stop, seeds, [((2, 200), {}), *(((8, 200), case) for case in options)])


def report_few_prompts(seeds: range) -> None:
    cases = [((8, count), {"strategy": "all-pairs"}) for count in (1, 2, 3, 5, 10, 30)]
    _report_cases(measure_stop, seeds, cases)


def _report_cases(
    measure: Callable[..., dict[str, float]], seeds: range, cases: Iterable[tuple[tuple, dict]]
) -> None:
    for shape, options in cases:
        title = f"{' x '.join(map(str, shape))} {options}".strip()
        print_means(title, lambda seed, a=shape, b=options: measure(seed, *a, **b), seeds)


def report_start(_: range) -> None:
    """Print the CPU time until the first call, for 200 systems and 5,000 prompts."""
    systems, prompts = np.indices((200, 5000)).reshape(2, -1)
    table = pl.DataFrame({"system": systems, "number": prompts}).select(
        model=pl.format("model-{}", "system"),
        prompt=pl.format("Question {}: " + "word " * 20, "number"),
        response=pl.format("Answer {} of {}: " + "word " * 40, "number", "system"),
    )
    call_times = []

    def compare(a: str, b: str) -> bool:
        call_times.append(time.process_time())
        return a > b

    duelrank.build_leaderboard(table[:3].with_columns(model="response", prompt=1), compare)
    with tempfile.TemporaryDirectory() as directory:
        table.write_parquet(path := Path(directory, "responses.parquet"))
        stored = {"store": Path(directory, "duelrank.db"), "session": "benchmark"}
        for title, source, options in (
            ("a frame", table, {"budget": 1}),
            ("a Parquet file, with a store", path, {"budget": 1, **stored}),
            ("the same session, continued", path, {"budget": 2, **stored}),
        ):
            start_time = time.process_time()
            duelrank.build_leaderboard(source, compare, **options)
            print(f"{title}: {call_times[-1] - start_time:.1f} s", flush=True)


REPORTS = {
    "accuracy": report_accuracy,
    "length": report_length,
    "stopping": report_stopping,
    "few-prompts": report_few_prompts,
    "start": report_start,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", choices=REPORTS)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=10_000)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with threadpool_limits(1):
        REPORTS[arguments.report](
            range(arguments.first_seed, arguments.first_seed + arguments.seeds)
        )
