"""Running a session in the terminal, for `top`, `sort` and `resume`."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack, redirect_stdout

import attrs
import click

from duelrank.cli.output import format_cell, print_json, print_message, print_result, print_rows
from duelrank.cli.progress import ProgressDisplay
from duelrank.core.budget import StopReason
from duelrank.core.errors import DuelrankError, Interrupted
from duelrank.core.oracle import Oracle
from duelrank.core.release import DEFAULT_STORE
from duelrank.core.result import Result
from duelrank.core.utils.text import format_count
from duelrank.execution.sync_runner import run_session
from duelrank.plugins.registry import get_registry
from duelrank.session.config import SessionConfig
lazy from duelrank.analysis.cost_estimate import CostEstimate, estimate_cost
lazy from duelrank.execution.dask import connect_to_cluster


def create_oracle(spec: str, options: Mapping[str, str]) -> Oracle:
    """Create the oracle `spec` with `options`, and print its remarks."""
    with redirect_stdout(sys.stderr):
        oracle = get_registry().create_oracle(spec, options)
    for remark in getattr(oracle, "remarks", ()):
        print_message(remark)
    return oracle


def run_in_terminal(
    config: SessionConfig,
    workers: int | None,
    *,
    dask: str | None,
    dry_run: bool,
    output_format: str,
    plot: str | None,
    show_all: bool = True,
    undo: bool = False,
) -> None:
    """Run a session with a progress display, and print its result.

    Args:
        config: The session to start or continue.
        workers: The number of concurrent calls.
        dask: The address of a Dask scheduler, or None to run the calls locally.
        dry_run: Whether to print a cost estimate instead of running.
        output_format: "table", "csv" or "json".
        plot: The path at which to save a plot, or None.
        show_all: Whether to print the items outside the top k.
        undo: Whether to undo the latest vote first.
    """
    if dry_run and undo:
        raise click.UsageError("Give either --undo or --dry-run.")
    if dry_run:
        print_cost_estimate(estimate_cost(config), output_format)
        return
    try:
        # Anything that the oracle prints must stay out of the result.
        with redirect_stdout(sys.stderr), ExitStack() as stack:
            executor = None if dask is None else stack.enter_context(connect_to_cluster(dask))
            result = run_session(config, workers, executor, ProgressDisplay(stack), undo)
    except (DuelrankError, Interrupted) as error:
        if error.result is not None:
            error.advice = _format_resume_hint(config, error.result)
        raise
    print_result(result, output_format, show_all, plot)
    if result.stop_reason is StopReason.QUIT:
        print_message(_format_resume_hint(config, result))


def print_cost_estimate(cost_estimate: CostEstimate, output_format: str) -> None:
    """Print a dry run's `cost_estimate` in `output_format`."""
    estimate = attrs.asdict(cost_estimate)
    print_message(
        "Dry run: nothing was asked or stored. The call count comes from running this strategy "
        "against a simulated noisy judge, so yours may need more or fewer."
    )
    if output_format == "json":
        print_json(estimate)
    elif output_format == "csv":
        print_rows([estimate], output_format)
    else:
        for name, value in estimate.items():
            text = f"{value:.4g}" if isinstance(value, float) else format_cell(value)
            click.echo(f"{name.replace('_', ' '):<19}{text}")


def _format_resume_hint(config: SessionConfig, result: Result) -> str:
    store = str(config.store)
    option = "" if store == DEFAULT_STORE or "://" in store else f" --store {shlex.quote(store)}"
    return (
        f"The store has {format_count(result.comparisons, 'comparison')}. To continue: "
        f"duelrank resume {shlex.quote(str(result.session))}{option}"
    )
