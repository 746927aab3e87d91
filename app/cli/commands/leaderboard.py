"""The `leaderboard` command."""

from typing import Any

import click

from duelrank.cli import options
from duelrank.cli.commands.search import run_search, search_options
lazy from duelrank.storage.files.responses import ResponseColumns


@click.command()
@click.argument("source", metavar="RESPONSES")
@options.response_columns
@click.option("--reference", metavar="ITEM", help="Give each win rate against this system.")
@click.option("-k", type=int, help="Find only the best K systems.  [default: order them all]")
@search_options
def leaderboard(
    item: str,
    context: str,
    response: str,
    covariates: tuple[str, ...],
    by: str | None,
    reference: str | None,
    **arguments: Any,
) -> None:
    """Rank systems by their responses to many prompts.

    RESPONSES is a table with a row for each response, or - for standard input. The judge compares
    responses to the same prompt. Add rows and run the same command again to continue.
    """
    if reference is not None:
        arguments["model_options"]["reference"] = reference
    run_search(columns=ResponseColumns(item, context, response, covariates, by), **arguments)
