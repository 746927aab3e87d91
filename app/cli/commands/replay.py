"""The `replay` command."""

from typing import Any

import click
lazy import attrs

from duelrank.cli import log_options, options, trials
from duelrank.cli.output import print_json, print_message, print_rows
lazy from duelrank.analysis.backtest import Backtest
lazy from duelrank.analysis.convergence import how_it_settled
lazy from duelrank.analysis.description import JUDGE_UNIT, get_currency
lazy from duelrank.priors.resolve import apply_prior
lazy from duelrank.reporting.plots import plot_convergence, save_figure
lazy from duelrank.sources import load_source


@click.command()
@trials.create_strategy_option()
@log_options.k
@options.prior
@trials.trial_options
@click.option(
    "--holdout",
    type=float,
    help="The fraction of votes held out for scoring.  [default: 0.5 if pairs have several]",
)
@log_options.source
@options.plot
@options.output_format
def replay(
    strategies: tuple[str, ...],
    k: int | None,
    initial_scores: Any,
    features: Any,
    budgets: list[float | None],
    confidence: float | None,
    seeds: int,
    first_seed: int,
    jobs: int | None,
    holdout: float | None,
    plot: str | None,
    output_format: str,
    **source_options: Any,
) -> None:
    """Show what other strategies would have cost on a real log, or how its ranking converged.

    SOURCE is a file or a session. With --strategy, each strategy runs against the recorded votes
    only. Without it, the log is replayed in its original order.
    """
    location = log_options.resolve_source(**source_options)
    source = load_source(**location)
    store = source_options["store"] if source.history is None else location["source"]
    log = apply_prior(source.log, initial_scores, features, store)
    for reading in source.log.readings:
        print_message(reading)
    k = source.resolve_k(k)
    if strategies:
        backtest = Backtest.from_log(source.name, log, holdout)
        for caveat in backtest.list_caveats():
            print_message(caveat)
        configs = backtest.build_configs(strategies, k, budgets, confidence)
        rows = trials.run_trials(configs, first_seed, seeds, jobs)
        trials.print_trials([backtest.annotate_row(row) for row in rows], output_format, plot)
        return

    convergence = how_it_settled(log, k=k, confidence=confidence)
    print_message(convergence.summary())
    if output_format == "json":
        print_json(attrs.asdict(convergence))
    else:
        measure = "share of pairs" if k in (None, len(log.items)) else f"share of top {k}"
        titles = {
            "cost": f"cost ({get_currency(source.fingerprint) or JUDGE_UNIT})",
            "confidence": f"confidence ({measure})",
            "agreement": f"agreement with final ranking ({measure})",
        }
        print_rows([_round_values(row) for row in convergence.looks], output_format, titles)
    if plot is not None:
        save_figure(plot_convergence(convergence.looks, convergence.target), plot)


def _round_values(row: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 12 if name == "cost" else 3) for name, value in row.items()}
