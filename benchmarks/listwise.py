"""Quality against cost on lists of 20, beside the listwise rerankers, on the same judges.

Run `python benchmarks/listwise.py recall|trec|speed`, with `--help` for the options. `--peer` is
the Python of an environment that has BlitzRank; blitzrank_peer.py says how to make one.
"""

import argparse
import shlex
import statistics
import time
from pathlib import Path

import numpy as np
import polars as pl

import duelrank
from duelrank.analysis.benchmark import SpecOracleFactory, TrialConfig, run_benchmark
from duelrank.analysis.peer import PeerStrategy

PEER_SEED_COUNT = 100  # each seed starts a process


def get_peer_command(python):
    return shlex.join([python, str(Path(__file__).with_name("blitzrank_peer.py"))])


def measure_recall(options):
    """Print the top 10's recall for each case, and return the rows."""
    cases = [(100, 0.5, (3, 4, 5, 7, 9, 14)), (100, 0.25, (3, 4, 5, 7, 9, 14)), (100, 0, (None,))]
    cases.append((1000, 0.5, (33, 99)))
    rows = []
    for item_count, noise, budgets in cases:
        spec = f"simulated:normal n={item_count} sigma={noise} max_items=20 initial_correlation=0.5"
        factory, is_small = SpecOracleFactory(spec), item_count == 100
        configs = [
            TrialConfig(factory, "auto", 10, budget and budget / item_count) for budget in budgets
        ]
        if is_small and noise:
            configs.append(
                TrialConfig(factory, "auto", 10, 0.09, None, "auto, 3 rounds", max_rounds=3)
            )
            configs.append(TrialConfig(factory, "setwise-heap", 10, None))
        configs.append(TrialConfig(factory, "sliding-window", 10, None))
        if options.peer and is_small:
            command = get_peer_command(options.peer)
            configs.append(TrialConfig(factory, command, 10, None, None, "BlitzRank", is_peer=True))
        for config in configs:
            count = options.seeds if is_small else options.seeds // 4
            if config.is_peer or config.strategy == "setwise-heap":
                count = min(count, PEER_SEED_COUNT)
            seeds = range(options.first_seed, options.first_seed + count)
            (row,) = run_benchmark([config], seeds, jobs=1)
            rows.append(row | {"item_count": item_count, "noise": noise})
            print(
                "{item_count:5} items, noise {noise:<4} {strategy:<15} recall {recall:.3f} ± "
                "{recall_se:.3f}, stated {claimed:.3f}; calls {calls:5.1f}, items shown "
                "{items_shown:6.0f}, rounds {rounds:5.1f}; {seeds} seeds".format(**rows[-1]),
                flush=True,
            )
    if options.plot:
        plot_recall(rows, options.plot)


def plot_recall(rows, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 3.2), dpi=130, layout="constrained")
    styles = {"auto": ("duelrank", "o"), "sliding-window": ("sliding window", "s")}
    styles["BlitzRank"] = "BlitzRank", "^"
    for axes, noise in zip(figure.subplots(1, 2, sharey=True), (0.25, 0.5), strict=True):
        for strategy, (label, marker) in styles.items():
            key = 100, noise, strategy
            points = [
                row for row in rows if (row["item_count"], row["noise"], row["strategy"]) == key
            ]
            x, y, se = ([row[name] for row in points] for name in ("calls", "recall", "recall_se"))
            axes.errorbar(x, y, se, marker=marker, capsize=2, label=label)
        axes.set(title=f"Judge's noise {noise}", xlabel="calls, each with 20 of 100 items")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("fraction of the best 10 found")
    figure.axes[0].legend(frameon=False, loc="lower right")
    figure.savefig(path)


def create_trec_judge(grades, seed):
    """Return a judge with a fixed error on each passage, noise in each call, and position bias."""
    rng = np.random.default_rng(seed)
    opinions = grades + rng.normal(0, 0.8, len(grades))

    def order(items):
        noise = rng.normal(0, 0.6, len(items)) + np.linspace(0.15, -0.15, len(items))
        return np.argsort(-opinions[items] - noise)

    return duelrank.ListwiseOracle(order, fresh=True, ordered=True)


def measure_trec(options):
    """Print nDCG@10, with linear gains, on TREC DL 2019's BM25 candidates."""
    queries = pl.read_csv(options.data / "retrieval" / "trec-dl-2019.csv").partition_by("query_id")
    methods = {f"rerank, budget {budget}": {"budget": budget} for budget in (3, 4, 6)}
    methods |= {"rerank, default": {}, "sliding-window": {"strategy": "sliding-window"}}
    if options.peer:
        methods["BlitzRank"] = {"strategy": PeerStrategy(get_peer_command(options.peer))}
    seeds = range(options.first_seed, options.first_seed + max(2, options.seeds // 40))
    for name, arguments in methods.items():
        scores, call_counts = np.zeros((2, len(seeds), len(queries)))
        for row, column in np.ndindex(scores.shape):
            query, seed = queries[column], seeds[row] * len(queries) + column
            grades, bm25 = query["grade"].to_numpy(), query["bm25"].to_numpy()
            judge = create_trec_judge(grades, seed)
            result = duelrank.rerank(
                "query", range(len(grades)), judge, initial_scores=bm25, seed=seed, **arguments
            )
            # A baseline is scored on its own order, and not on the model's order of its top 10.
            top = result.rounds[-1].survivors if result.rounds else result.order[:10]
            gain = (grades[top] / np.log2(np.arange(2, len(top) + 2))).sum()
            scores[row, column] = gain / query["ideal_dcg_10"][0]
            call_counts[row, column] = result.comparisons
        se = scores.mean(axis=1).std(ddof=1) / len(seeds) ** 0.5
        print(
            f"{name:<18} nDCG@10 {scores.mean():.3f} ± {se:.3f}, calls {call_counts.mean():.1f}",
            flush=True,
        )


def measure_speed(options):
    """Print the median CPU time of warm runs, which includes a trivial judge's."""
    for item_count, run_count, budget in ((100, 50, None), (1000, 5, None), (100_000, 1, 7000)):
        times, recalls = [], []
        for seed in range(options.first_seed, options.first_seed + run_count):
            rng = np.random.default_rng(seed)
            scores = rng.normal(size=item_count)

            def order(items, scores=scores, rng=rng):
                return np.argsort(-scores[items] - rng.normal(0, 0.5, len(items)))

            initial_scores = scores + rng.normal(0, 3**0.5, item_count)
            arguments = {"initial_scores": initial_scores, "seed": seed, "budget": budget}
            start_time = time.process_time()
            result = duelrank.rerank(
                "query", range(item_count), duelrank.ListwiseOracle(order), **arguments
            )
            times.append(time.process_time() - start_time)
            recalls.append(np.isin(result.top, np.argsort(-scores)[:10]).mean())
        print(
            f"{item_count:7,} documents: {1000 * statistics.median(times):,.1f} ms, "
            f"{result.comparisons:,} calls, recall {np.mean(recalls):.2f}",
            flush=True,
        )


def main():
    parts = {"recall": measure_recall, "trec": measure_trec, "speed": measure_speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "--seeds", type=int, default=200, help="a quarter at 1,000 items; a fortieth for trec"
    )
    parser.add_argument("--first-seed", type=int, default=0, help="tuning used 500 and above")
    parser.add_argument("--peer", metavar="PYTHON", help="the interpreter that has BlitzRank")
    parser.add_argument("--plot", metavar="FILE", help="for recall, where to save the picture")
    parser.add_argument("--data", type=Path, help="for trec: it has retrieval/trec-dl-2019.csv")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
