"""The `bench` command."""

import shlex
from itertools import product
from pathlib import Path
from typing import Any

import click

from duelrank.cli import options, trials
from duelrank.cli.output import print_message
lazy from duelrank.analysis.benchmark import SpecOracleFactory, TrialConfig


@click.command()
@trials.create_strategy_option("auto", "halving", "swiss", "quicksort", "heap", "random")
@click.option(
    "--oracle",
    "specs",
    multiple=True,
    default=["simulated:bradley-terry n=200 fresh=true"],
    metavar='"SPEC [KEY=VALUE]..."',
    help="A simulated or replayed judge. May be repeated.  [default: 200 items, logistic noise]",
)
@click.option(
    "--peer",
    "peers",
    multiple=True,
    metavar="COMMAND",
    help="Another program's ranker, to run without a budget beside the strategies.",
)
@options.create_key_value_option("-o", "oracle")
@click.option("-k", type=int, default=10, show_default=True, help="The number of items to find.")
@click.option("--sort", is_flag=True, help="Measure a full ranking instead.")
@options.prior
@options.max_rounds
@trials.trial_options
@options.plot
@options.output_format
def bench(
    strategies: tuple[str, ...],
    specs: tuple[str, ...],
    peers: tuple[str, ...],
    oracle_options: dict[str, str],
    k: int,
    sort: bool,
    initial_scores: Any,
    features: Any,
    max_rounds: int | None,
    budgets: list[float | None],
    confidence: float | None,
    plot: str | None,
    output_format: str,
    **trial_options: Any,
) -> None:
    """Measure strategies against judges with a known ground truth.

    Each combination of strategy, oracle and budget runs once per seed, and -o applies to every
    oracle. Nothing is stored.
    """
    suffix = "".join(f" {key}={shlex.quote(value)}" for key, value in oracle_options.items())
    target_k = None if sort else k
    configs = []
    for spec in specs:
        factory = SpecOracleFactory(spec + suffix)
        prior = factory.resolve_prior(initial_scores, features)
        configs += [
            TrialConfig(factory, strategy, target_k, budget, confidence, None, prior, max_rounds)
            for strategy, budget in product(strategies, budgets)
        ]
        configs += [
            TrialConfig(
                factory, peer, target_k, None, None, _get_peer_name(peer), prior, is_peer=True
            )
            for peer in peers
        ]
    if any(spec.startswith("replay") for spec in specs):
        print_message("A replayed log's ground truth is the win rate in the votes that runs draw.")
    trials.print_trials(trials.run_trials(configs, **trial_options), output_format, plot)


def _get_peer_name(command: str) -> str:
    return Path(command.rpartition(" ")[2]).stem
