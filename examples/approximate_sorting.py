"""The experiments of Busse, Chehreghani and Buhmann, "Approximate Sorting of Preference Data".

python examples/approximate_sorting.py noise            beta* and the information curves
python examples/approximate_sorting.py minimisation     rank error against the Kemeny order
python examples/approximate_sorting.py football FILE    a season's table of results

Each prints its results and saves a plot in the working directory. It needs matplotlib.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import duelrank

ITEM_COUNT, SEEDS = 50, range(8)
METHODS = ("mean-field", "gibbs")


def simulate_data_sets(noise, seed, **noise_options):
    """Return a log of two round robins from one true order, and each item's true rank.

    `noise` sets how unreliable the votes are, and `seed` makes them reproducible.
    """
    judge = duelrank.make_oracle(
        f"simulated:{noise}", n=ITEM_COUNT, seed=seed, fresh=True, **noise_options
    )
    log = judge.passive_log(number=0).against(judge.passive_log(number=1))
    return log, np.argsort(judge.true_order())


def plot_noise_sweep():
    """Figure 2: the optimal inverse temperature beta* decreases as the noise increases."""
    figure = Figure((10, 3.8), layout="constrained")
    beta_axes, information_axes = figure.subplots(1, 2)
    noise_levels = (0.01, 0.05, 0.1, 0.15, 0.25, 0.4)
    for method, line_style in zip(METHODS, ("--", "-"), strict=True):
        betas = []
        for color_index, q in enumerate(noise_levels):
            logs = [simulate_data_sets("distance", seed, q=q)[0] for seed in SEEDS]
            fits = [duelrank.rank(log, method=method).parameters for log in logs]
            betas.append(np.mean([fit["beta"] for fit in fits]))
            print(f"{method}, noise {q:.0%}: beta* {betas[-1]:.2f}")
            if q in (0.01, 0.1, 0.25):
                mean = np.mean([fit["curve"]["information"] for fit in fits], axis=0)
                label = f"{method}, {q:.0%}"
                information_axes.plot(
                    fits[0]["curve"]["beta"], mean, f"C{color_index}{line_style}", label=label
                )
        beta_axes.plot(noise_levels, betas, f"ko{line_style}", label=method)
    beta_axes.set(xlabel="error probability for adjacent ranks", ylabel="β*")
    information_axes.set(
        xscale="log", xlabel="β", ylabel="information, nats per item", ylim=(0, None)
    )
    beta_axes.legend()
    information_axes.legend()
    figure.savefig("noise.png")


def plot_rank_error():
    """Figure 3: the mean rank error, compared with that of the Kemeny order."""
    figure = Figure((5.5, 3.8), layout="constrained")
    axes, sigmas = figure.subplots(), (0, 0.5, 1, 3, 6, 10)
    for method, options in (("kemeny", {"seconds": 0}), *((name, {}) for name in METHODS)):
        errors = np.zeros(len(sigmas))
        for index, sigma in enumerate(sigmas):
            for seed in SEEDS:
                log, true_ranks = simulate_data_sets("thurstone", seed, sigma=sigma)
                ranking = duelrank.rank(log, method=method, **options).ranking
                rank_errors = np.abs(true_ranks[ranking] - np.arange(ITEM_COUNT))
                errors[index] += rank_errors.mean() / len(SEEDS)
        print(method, dict(zip(sigmas, errors.round(2).tolist(), strict=True)))
        axes.plot(sigmas, errors, "o-", label=method)
    axes.set(xlabel="noise, in ranks", ylabel="mean error in rank")
    axes.legend()
    figure.savefig("minimisation.png")


def rank_football_season(path):
    """Rank the teams in the results file `path`, with each half of the season as a data set."""
    season = duelrank.rank(path, method="borda").log
    games = [
        (row.left, row.right) if row.outcome == duelrank.Outcome.LEFT else (row.right, row.left)
        for row in season
        if row.outcome != duelrank.Outcome.TIE
    ]
    first, second = games[: len(games) // 2], games[len(games) // 2 :]
    result = duelrank.rank(first, against=second, method="mean-field")
    print(result, "\nTiers:", *result.approximation_set.tiers(), sep="\n")
    duelrank.plot(result, "football.png")
    for method in ("kemeny", *METHODS):
        order = duelrank.rank(first, method=method).ranking
        accuracy = np.mean([order.index(winner) < order.index(loser) for winner, loser in second])
        print(f"{method}: the first half's order predicts {accuracy:.1%} of the second half's wins")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["noise"]:
            plot_noise_sweep()
        case ["minimisation"]:
            plot_rank_error()
        case ["football", path]:
            rank_football_season(path)
        case _:
            sys.exit(__doc__)
