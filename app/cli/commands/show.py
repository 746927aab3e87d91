"""The `show` command."""

import click

from duelrank.cli import options
from duelrank.cli.output import print_result, print_rows
from duelrank.cli.process_setup import configure_batch_job
lazy from duelrank.analysis.stored_result import load_result
lazy from duelrank.reranking.stored_run import load_top_rows


@click.command()
@click.argument("name", required=False)
@options.show_all
@options.store
@options.plot
@options.output_format
@configure_batch_job()
def show(
    name: str | None, show_all: bool, store: str, plot: str | None, output_format: str
) -> None:
    """Print a session's stored result. It needs neither the oracle nor the items.

    NAME may be omitted if the store has only one session or `rerank` run. The NAME of such a run
    gives the top documents of each query. The store may be read-only.
    """
    # With --all or --plot, `load_result` asks for the name of one query's session.
    if not (show_all or plot) and (rows := load_top_rows(store, name)):
        print_rows(rows, output_format)
    else:
        print_result(load_result(store, name), output_format, show_all, plot)
