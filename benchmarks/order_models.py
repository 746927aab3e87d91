"""Models for logs of orders: held-out prediction, agreement with choix, coverage and speed.

Install choix in an environment of its own, and name its Python:

    python3.13 -m venv /tmp/peers && /tmp/peers/bin/pip install choix
    python benchmarks/order_models.py predict /tmp/peers/bin/python abstracts-listwise.jsonl
    python benchmarks/order_models.py agree /tmp/peers/bin/python BALLOTS.soc
    python benchmarks/order_models.py coverage [METHOD]
    python benchmarks/order_models.py speed [METHOD]

`predict` reads JSON Lines with `judge`, `criterion`, `shown` and `ranking`.
"""

import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import duelrank
from duelrank import Answers, Comparisons
from duelrank.core.items import Items
from duelrank.core.prediction import OutcomePredictor

FOLD_COUNT = 5
METHODS = ("auto", "plackett-luce", "robust", "bradley-terry")
CHOIX_PENALTIES = (0.001, 0.003, 0.01, 0.03)
CHOIX_SCRIPT = """
import json, sys, choix
jobs = json.load(sys.stdin)
print(json.dumps([choix.ilsr_rankings(*job, max_iter=1000).tolist() for job in jobs]))
"""


def run_choix(peers_python, jobs):
    """Return choix's scores for each of `jobs`: an item count, orders and a penalty."""
    command = [peers_python, "-c", CHOIX_SCRIPT]
    return np.array(json.loads(subprocess.check_output(command, input=json.dumps(jobs), text=True)))


def create_log(item_count, ids, ranks):
    return Comparisons(Items(range(item_count)), Answers.from_orders(ids, ranks))


def sort_by_rank(ids, ranks):
    return np.take_along_axis(ids, ranks.argsort(axis=1), axis=1)


def score_predictions(p_first, ranks):
    """Return each order's accuracy and log loss on its pairs, given P(earlier shown wins)."""
    first, second = np.triu_indices(ranks.shape[1], 1)
    p_observed = np.where(ranks[:, first] < ranks[:, second], p_first, 1 - p_first)
    accuracy = (np.sign(p_observed - 0.5) + 1) / 2
    return np.column_stack((accuracy.mean(axis=1), -np.log(p_observed).mean(axis=1)))


def cross_validate(peers_python, item_count, ids, ranks):
    """Return each model's measures on each order, when that order's fold is held out."""
    folds = np.random.default_rng(0).permutation(len(ids)) % FOLD_COUNT
    first, second = np.triu_indices(ids.shape[1], 1)
    jobs = [
        (item_count, sort_by_rank(ids, ranks)[folds != fold].tolist(), penalty)
        for fold in range(FOLD_COUNT)
        for penalty in CHOIX_PENALTIES
    ]
    choix_scores, measures = iter(run_choix(peers_python, jobs)), {}
    for fold in range(FOLD_COUNT):
        left, right, predictions = ids[folds == fold][:, first], ids[folds == fold][:, second], {}
        for penalty, scores in zip(CHOIX_PENALTIES, choix_scores, strict=False):
            predictions[f"choix, alpha={penalty}"] = 1 / (1 + np.exp(scores[right] - scores[left]))
        log = create_log(item_count, ids[folds != fold], ranks[folds != fold])
        for method in METHODS:
            predictor = OutcomePredictor.from_estimate(
                duelrank.rank(log, method=method).estimate, log
            )
            predictions[method] = predictor.predict_shares(left, right)
        for name, p_first in predictions.items():
            measures.setdefault(name, []).append(score_predictions(p_first, ranks[folds == fold]))
    return {name: np.vstack(parts) for name, parts in measures.items()}


def measure_prediction(peers_python, path):
    records = [json.loads(line) for line in Path(path).read_text().splitlines()]
    labels = sorted({label for record in records for label in record["shown"]})
    ids = np.array([[labels.index(label) for label in record["shown"]] for record in records])
    ranks = np.array([list(map(record["ranking"].index, record["shown"])) for record in records])
    tasks = np.array([f"{record['judge']} {record['criterion']}" for record in records])
    splits = {
        "each judge and criterion on its own": [tasks == task for task in np.unique(tasks)],
        "the whole file": [np.ones(len(tasks), bool)],
    }
    for title, masks in splits.items():
        parts = [
            cross_validate(peers_python, len(labels), ids[mask], ranks[mask]) for mask in masks
        ]
        measures = {name: np.vstack([part[name] for part in parts]) for name in parts[0]}
        best = min(
            (name for name in measures if "choix" in name),
            key=lambda name: measures[name][:, 1].mean(),
        )
        print(f"{title}: accuracy and log loss on held-out pairs, and the difference from {best}")
        for name, values in measures.items():
            differences = values - measures[best]
            errors = differences.std(axis=0) / len(values) ** 0.5
            cells = zip(values.mean(axis=0), differences.mean(axis=0), errors, strict=True)
            print(f"  {name:<20}", *(f"{a:.4f} ({b:+.4f}, se {c:.4f})" for a, b, c in cells))


def measure_agreement(peers_python, path):
    result = duelrank.rank(path, method="plackett-luce", prior=False)
    votes = result.log.votes()
    orders = [
        [item for _, item in sorted(zip(ranks, ids, strict=False))]
        for ids, ranks, weight in zip(
            votes.list_item_ids(), votes.get_rank_matrix(), votes.weights, strict=True
        )
        for _ in range(int(weight))
    ]
    (expected,) = run_choix(peers_python, [(len(result.log.items), orders, 0.0)])
    difference = np.abs(result.estimate.columns["score"] - expected[result.estimate.order]).max()
    print(f"{len(orders):,} ballots: the scores differ from choix's by at most {difference:.1e}")


def simulate_orders(rng, item_count, order_count, length, kind="full", noise="Gumbel"):
    scores = rng.normal(size=item_count)
    ids = np.array([rng.choice(item_count, length, replace=False) for _ in range(order_count)])
    errors = rng.gumbel(size=ids.shape) if noise == "Gumbel" else rng.normal(size=ids.shape)
    utilities = scores[ids] + errors + 0.3 * np.linspace(0.5, -0.5, length)
    ranks = (-utilities).argsort(axis=1).argsort(axis=1)
    if kind == "ties":
        grades = utilities.round()
        ranks = (grades[:, None, :] > grades[:, :, None]).sum(axis=2)
    elif kind != "full":
        ranks = np.where(ranks == 0, 0, np.maximum(ranks, length - 1 - (kind == "best-worst")))
    return scores, create_log(item_count, ids, ranks)


def measure_coverage(method="auto", seed_count=20):
    designs = [(50, 100, 5, kind) for kind in ("full", "best", "best-worst", "ties")]
    designs += [(150, 100, 8, "full"), (100, 30, 20, "full"), (10, 300, 10, "full")]
    print("items, orders, length, kind, noise: coverage of 90% intervals for ranks, and scores")
    for design, noise in itertools.product(designs, ("Gumbel", "Gaussian")):
        coverage = []
        for seed in range(int(seed_count)):
            scores, log = simulate_orders(np.random.default_rng(seed), *design, noise)
            estimate = duelrank.rank(log, method=method).estimate
            columns, ranks = estimate.columns, np.argsort(np.argsort(-scores))[estimate.order] + 1
            errors = np.abs(columns["score"] - (scores - scores.mean())[estimate.order])
            is_covered = (columns["rank_low"] <= ranks) & (ranks <= columns["rank_high"])
            coverage.append((is_covered.mean(), np.mean(errors < 1.645 * columns["score_se"])))
        rank_coverage, score_coverage = np.mean(coverage, axis=0)
        # Gaussian noise has another scale, so only its ranks have true values.
        suffix = f", {score_coverage:.0%}" if noise == "Gumbel" else ""
        print(f"  {', '.join(map(str, design))}, {noise}: {rank_coverage:.0%}{suffix}", flush=True)


def measure_speed(method="auto"):
    for item_count, length in ((10, 10), (100, 20), (10_000, 8)):
        _, log = simulate_orders(np.random.default_rng(0), item_count, 100_000, length)
        start_time = time.process_time()
        duelrank.rank(log, method=method)
        seconds = time.process_time() - start_time
        print(f"100,000 orders of {length} among {item_count:,} items: {seconds:.1f} CPU s")


if __name__ == "__main__":
    commands = {
        "predict": measure_prediction,
        "agree": measure_agreement,
        "coverage": measure_coverage,
        "speed": measure_speed,
    }
    commands[sys.argv[1]](*sys.argv[2:])
