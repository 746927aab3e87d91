"""The options, progress bar and output of the repeated trials in `bench` and `replay`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from duelrank.cli.options import Decorator, combine_options
from duelrank.cli.output import print_rows
lazy from duelrank.analysis.benchmark import TrialConfig, run_benchmark
lazy from duelrank.reporting.plots import plot_benchmark, save_figure

_DECIMALS_BY_METRIC = {"per_item": 2, "recall": 3, "worst_rank": 1, "kendall_distance": 4}
_TITLES = {
    "budget": "budget (comparisons/item)",
    "per_item": "used (comparisons/item)",
    "calls": "used (calls)",
    "items_shown": "items shown",
    "rounds": "round trips",
    "recall": "recall (0-1)",
    "worst_rank": "worst true rank",
    "kendall_distance": "pairs misordered (0-1)",
    "claimed": "claimed confidence (0-1)",
    "missing": "missing (% of questions)",
    "seconds": "time (s/run)",
}


def _parse_budgets(_: click.Context, __: click.Parameter, text: str) -> list[float | None]:
    try:
        budgets = [None if token.strip() == "none" else float(token) for token in text.split(",")]
    except ValueError as error:
        raise click.BadParameter(f"{text!r} is not a list such as 3,5,none.") from error
    if not all(budget is None or 0 < budget < 1e9 for budget in budgets):
        raise click.BadParameter(f"Each budget must be above 0 and below 1e9, got {text!r}.")
    return budgets


def create_strategy_option(*defaults: str) -> Decorator:
    """Return the repeatable `--strategy` option, whose value is `defaults` if it is omitted."""
    text = "A strategy to run. May be repeated."
    return click.option(
        "--strategy",
        "strategies",
        multiple=True,
        default=defaults,
        metavar='"NAME [KEY=VALUE]..."',
        help=f"{text}  [default: {', '.join(defaults)}]" if defaults else text,
    )


trial_options = combine_options(
    click.option(
        "--per-item",
        "budgets",
        default="3,5,10,20",
        show_default=True,
        callback=_parse_budgets,
        help="Budgets, in comparisons per item. 'none' runs without a budget.",
    ),
    click.option("--confidence", type=float, help="Stop each run at this confidence."),
    click.option(
        "--seeds", type=click.IntRange(1), default=20, show_default=True, help="Runs per table row."
    ),
    click.option("--seed", "first_seed", type=click.IntRange(0), default=0, help="The first seed."),
    click.option("--jobs", type=click.IntRange(1), help="Worker processes.  [default: CPU count]"),
)


def run_trials(
    configs: Sequence[TrialConfig], first_seed: int, seeds: int, jobs: int | None
) -> list[dict[str, Any]]:
    """Run the trials with a progress bar, and return a summary row for each configuration.

    Args:
        configs: The configurations to run.
        first_seed: The first of the consecutive seeds.
        seeds: The number of seeds per configuration.
        jobs: The number of processes, or None for one per CPU.
    """
    rows = run_benchmark(configs, range(first_seed, first_seed + seeds), jobs)
    is_hidden = not sys.stderr.isatty()
    with click.progressbar(rows, len(configs), file=sys.stderr, hidden=is_hidden) as bar:
        return list(bar)


def print_trials(rows: list[dict[str, Any]], output_format: str, plot: str | None) -> None:
    """Print `rows` in `output_format`, and save a plot at the path `plot` unless it is None."""
    if output_format == "table":
        show_missing = any(row["missing"] for row in rows)
        show_calls = any(row["items_shown"] > 2 * row["calls"] + 1e-6 for row in rows)
        print_rows(
            [_format_row(row, show_missing, show_calls) for row in rows], output_format, _TITLES
        )
    else:
        print_rows(rows, output_format)
    if plot is not None:
        save_figure(plot_benchmark(rows), plot)


def _format_row(row: dict[str, Any], show_missing: bool, show_calls: bool) -> dict[str, Any]:
    cells = {name: row[name] for name in ("oracle", "strategy", "budget")}
    for metric, decimals in _DECIMALS_BY_METRIC.items():
        if metric in row:
            se = row[f"{metric}_se"]
            cells[metric] = f"{row[metric]:.{decimals}f}" + (f" ± {se:.{decimals}f}" if se else "")
    if show_calls:
        cells |= {name: f"{row[name]:.1f}" for name in ("calls", "items_shown", "rounds")}
        del cells["per_item"]
    cells["claimed"] = None if row["claimed"] is None else f"{row['claimed']:.3f}"
    if show_missing:
        cells["missing"] = f"{row['missing']:.1%}"
    return {**cells, "seconds": f"{row['seconds']:.2f}"}
