"""The effect of a judge's position bias, and of its token probabilities, on recall.

Run `python benchmarks/position_bias.py simulated [SEEDS]`, or give the path of words-biased.csv
instead of `simulated`. Both find the best 10 of 100 items. The file holds a model's answer to every
pair in both orders, and is served from a mock chat server.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

import duelrank

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests" / "support"))
from chat_server import ChatServer, create_logprob_reply

ITEM_COUNT, K, FIRST_SEED, FIRST_POSITION_WIN_RATE = 100, 10, 1000, 0.62


def format_mean(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


def run_simulated_trial(seed, first_win_rate):
    """Run a logistic judge whose first item wins at `first_win_rate`, on scores of SD 2."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 2, ITEM_COUNT)
    score_differences = scores[:, None] - scores
    advantage = brentq(
        lambda shift: expit(score_differences + shift).mean() - first_win_rate, -5, 5
    )
    wins = score_differences + advantage > rng.logistic(size=(ITEM_COUNT, ITEM_COUNT))
    oracle = duelrank.FunctionOracle(lambda a, b: wins[a, b], ordered=True)
    result = duelrank.top_k(range(ITEM_COUNT), oracle, K, budget=800, seed=seed)
    recall = np.isin(result.top, np.argsort(-scores)[:K]).mean()
    reported = any("shown first" in warning for warning in result.warnings)
    return recall, reported, advantage, result.parameters["first_advantage"] or 0


def benchmark_simulated_judge(seeds):
    unbiased, biased = (
        np.array([run_simulated_trial(seed, win_rate) for seed in seeds])
        for win_rate in (0.5, FIRST_POSITION_WIN_RATE)
    )
    for name, (recall, reported, true_advantage, estimated_advantage) in (
        ("unbiased", unbiased.T),
        ("biased", biased.T),
    ):
        print(
            f"{name}: recall {format_mean(recall)}, bias reported in {reported.mean():.0%}, "
            f"first_advantage {estimated_advantage.mean():.2f} (true {true_advantage.mean():z.2f})"
        )
    print(f"recall lost: {format_mean(unbiased[:, 0] - biased[:, 0])} (target 0.02)")


def benchmark_recorded_judge(file, seeds):
    with Path(file).open(encoding="utf-8") as text:
        left_probabilities = {
            (row["left"], row["right"]): float(row["p_left"]) for row in csv.DictReader(text)
        }
    by_votes, by_probabilities = Counter(), Counter()
    for (left, right), p in left_probabilities.items():
        by_votes.update({left: int(p >= 0.5), right: int(p < 0.5)})
        by_probabilities.update({left: p, right: 1 - p})
    true_tops = [{word for word, _ in wins.most_common(K)} for wins in (by_votes, by_probabilities)]
    print("calls  probabilities  recall of the best by all votes, and by all probabilities")
    with ChatServer(lambda a, b: create_logprob_reply(left_probabilities[a, b])) as server:
        for budget in (200, 400, 800):
            for logprobs in (False, True):
                oracle = duelrank.make_oracle(
                    "llm:mock", base_url=server.url, criterion="more positive", logprobs=logprobs
                )
                tops = [
                    duelrank.top_k(sorted(by_votes), oracle, K, budget=budget, seed=seed).top
                    for seed in seeds
                ]
                recalls = [[len(true_top & set(top)) / K for top in tops] for true_top in true_tops]
                print(
                    f"{budget:5}  {logprobs!s:13}", *map(format_mean, recalls), sep="  ", flush=True
                )


if __name__ == "__main__":
    source, *count = sys.argv[1:] or ["simulated"]
    seeds = range(FIRST_SEED, FIRST_SEED + int(count[0] if count else 20))
    benchmark_simulated_judge(seeds) if source == "simulated" else benchmark_recorded_judge(
        source, seeds
    )
