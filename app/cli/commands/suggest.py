"""The `suggest` command."""

import shlex
from typing import Any

import click

from duelrank.cli import log_options, options
from duelrank.cli.output import print_message, print_rows
from duelrank.core.utils.text import format_count
lazy from duelrank.analysis import suggestions
lazy from duelrank.sources import load_source
lazy from duelrank.storage.files.export import build_pair_rows
lazy from duelrank.storage.files.items import read_items


@click.command()
@click.option("-n", type=int, default=50, show_default=True, help="The number of pairs.")
@log_options.k
@click.option("--items", metavar="ITEMS", help="A list with items that are not yet in the log.")
@options.prior
@click.option("--repeats/--no-repeats", default=True, help="Allow pairs that are in the log.")
@click.option("--seed", type=int, default=0, help="The random seed for selecting the pairs.")
@log_options.source
@click.option(
    "--format", "output_format", type=click.Choice(["table", "csv", "json"]), default="csv"
)
def suggest(
    n: int,
    k: int | None,
    items: str | None,
    initial_scores: Any,
    features: Any,
    repeats: bool,
    seed: int,
    output_format: str,
    **source_options: Any,
) -> None:
    """List the most useful next pairs for a log, as CSV for a crowd platform.

    SOURCE is a file or a session. Fill in the outcome column with left, right or tie, and pass the
    file to import.
    """
    new_items = None if items is None else read_items(items)
    location = log_options.resolve_source(**source_options)
    source = load_source(**location)
    k = source.resolve_k(k)
    pairs = suggestions.suggest(
        source.log,
        n,
        k=k,
        items=new_items,
        initial_scores=initial_scores,
        features=features,
        store=source_options["store"] if source.history is None else location["source"],
        repeats=repeats,
        seed=seed,
    )
    if len(pairs) < n:
        print_message(f"Only {format_count(len(pairs), 'pair')} can be suggested.")
    print_rows(build_pair_rows(pairs, output_format), output_format)
    name = shlex.quote(source.name)
    if source.history is None:
        next_command = f"duelrank import {shlex.quote(location['source'])} FILE"
    elif source.timestamps is None:
        next_command = f"duelrank import FILE --session {name}"
    else:  # only an imported session can be extended by an import
        next_command = f"duelrank export {name} | duelrank import - FILE --session NEW"
    print_message(f"Fill in each outcome with left, right or tie. Then: {next_command}")
