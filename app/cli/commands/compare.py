"""The `compare` command."""

import click
lazy import attrs

from duelrank.cli import log_options, options
from duelrank.cli.output import print_json, print_message, print_rows, print_table
from duelrank.cli.process_setup import configure_batch_job
from duelrank.core.utils.text import escape_unprintable
lazy from duelrank.analysis.comparison import compare_rankings
lazy from duelrank.log_columns import LogColumns
lazy from duelrank.sources import is_store, load_source


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--on",
    metavar="COLUMN",
    help="The column that identifies a question in both logs.  [default: the row, if the logs list "
    "the same pairs in the same order; else the pair and any group]",
)
@options.model
@click.option("--level", default=0.9, show_default=True, help="The coverage of the interval.")
@log_options.covariates
@log_options.columns
@options.store
@options.output_format
@configure_batch_job()
def compare(
    a: str,
    b: str,
    on: str | None,
    method: str,
    model_options: dict[str, str],
    level: float,
    covariates: dict[str, list[str]],
    store: str,
    output_format: str,
    **roles: str | None,
) -> None:
    """Compare two judges, or two rankings.

    A and B are files of comparisons, or sessions. Each is ranked on its own. The output has their
    rank correlation, their agreement on shared questions, each one's position bias, and the items
    whose ranks really differ.
    """
    log_columns, logs = LogColumns.from_arguments(covariates, on), []
    names = []
    for source in (a, b):
        location = log_options.resolve_source(source, None, store, **roles)
        if is_store(location["source"], location["session"]):
            location["columns"] = None  # they describe the other side, which is a file
        loaded = load_source(**location, extra_columns=log_columns.get_names())
        logs.append(log_columns.load_log(loaded.log, None))
        names.append(loaded.name)
        for reading in loaded.log.readings:
            print_message(reading)
    model = options.create_requested_model(method, model_options, logs[0])
    comparison = compare_rankings(*logs, on=on, level=level, method=model or method)
    comparison = attrs.evolve(
        comparison, names=(a, b) if names[0] == names[1] else (names[0], names[1])
    )
    for name, result in zip(comparison.names, comparison.results, strict=True):
        for warning in result.warnings:
            print_message(f"Warning for {name}: {warning}")
    for warning in comparison.warnings:
        print_message(f"Warning: {warning}")
    if output_format == "json":
        print_json(comparison.to_dict())
    elif output_format == "csv":
        print_rows(comparison.rows, output_format)
    else:
        click.echo("".join(f"{escape_unprintable(text)}\n" for _, text in comparison.describe()))
        print_table(comparison.format_cells())
