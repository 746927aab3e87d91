"""Simulated logs and result accessors that the tests of several models use."""

import numpy as np
from judges import create_simulated_oracle

import duelrank
from duelrank.algorithms.inference.permutations.win_counts import WinCounts
from duelrank.core.answers import Answers
from duelrank.core.items import Items


def rank_bradley_terry(comparisons, **options):
    return duelrank.rank(comparisons, method="bradley-terry", **options)


def simulate_votes(scores, left, right, rng, advantage=0.0, **details):
    right_won = scores[left] - scores[right] + advantage < rng.logistic(size=len(left))
    return duelrank.Comparisons(
        Items(range(len(scores))), Answers.from_pairs(left, right, right_won, details)
    )


def create_random_log(n, rows, seed=0, advantage=0.0):
    rng = np.random.default_rng(seed)
    left = rng.integers(n, size=rows)
    return simulate_votes(
        rng.normal(size=n), left, (left + rng.integers(1, n, rows)) % n, rng, advantage
    )


def get_column(result, name):
    """In order of id."""
    return result.estimate.columns[name][np.argsort(result.estimate.order)]


def create_flip_oracle(n, q, seed=0):
    return create_simulated_oracle("flip", n, q=q, seed=seed, fresh=True)


def get_win_counts(log):
    return WinCounts.from_votes(log.votes(), len(log.items))


def compute_rank_error(result, judge):
    return np.abs(np.argsort(result.ranking) - np.argsort(judge.true_order())).mean()


def simulate_study(seed, slopes, n=80, votes_per_judge=100, spread=2):
    rng = np.random.default_rng(seed)
    scores, judge = rng.normal(0, spread, n), np.arange(votes_per_judge * len(slopes)) % len(slopes)
    left = rng.integers(n, size=len(judge))
    right = (left + rng.integers(1, n, size=len(judge))) % n
    lost = np.take(slopes, judge) * (scores[left] - scores[right]) < rng.logistic(size=len(judge))
    names = np.array([f"judge {judge_index}" for judge_index in judge], object)
    return scores, duelrank.Comparisons(
        Items(range(n)), Answers.from_pairs(left, right, lost, {"judge": names})
    )


def simulate_orders(seed, item_count, order_count, length, kind="full", advantage=0.0):
    """Return true scores and Plackett-Luce orders: "full", or only the "best" or "best-worst"."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=item_count)
    ids = rng.random((order_count, item_count)).argsort(axis=1)[:, :length]
    utilities = (
        scores[ids] + advantage * np.linspace(0.5, -0.5, length) + rng.gumbel(size=ids.shape)
    )
    ranks = (-utilities).argsort(axis=1).argsort(axis=1)
    if kind != "full":
        ranks = np.where(ranks == 0, 0, np.maximum(ranks, length - 1 - (kind == "best-worst")))
    return scores, duelrank.Comparisons(Items(range(item_count)), Answers.from_orders(ids, ranks))
