"""The `report` command."""

from typing import Any

import click

from duelrank.cli import log_options
from duelrank.cli.output import print_message
lazy from duelrank.reporting.html import write_report


@click.command()
@click.option("--output", required=True, metavar="FILE.html", help="The file to write.")
@log_options.k
@click.option("--method", help="Rank again with this model.  [default: the stored result, or auto]")
@click.option("--title", help="The page's heading.  [default: the source's name]")
@log_options.breakdowns
@click.option(
    "--compare", metavar="FILE", help="A second log, for a section on how the two differ."
)
@log_options.source
def report(output: str, **arguments: Any) -> None:
    """Write a self-contained HTML report on a file or a session."""
    names = ("k", "method", "title", "covariates", "by", "reference", "compare")
    options = {name: arguments.pop(name) for name in names}
    write_report(output=output, **options, **log_options.resolve_source(**arguments))
    print_message(f"Wrote {output}.")
