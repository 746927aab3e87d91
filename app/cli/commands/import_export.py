"""The `import` and `export` commands."""

import sys

import click

from duelrank.cli import log_options, options
from duelrank.cli.output import print_json, print_message, print_rows
from duelrank.cli.process_setup import configure_batch_job
from duelrank.core.utils.text import escape_unprintable, format_count
lazy from duelrank.import_export import export_log, import_log


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--session",
    metavar="NAME",
    help="A new session, or an imported one to extend.  [default: the file's name]",
)
@log_options.columns
@options.store
@options.output_format
@configure_batch_job()
def import_(
    files: tuple[str, ...], session: str | None, store: str, output_format: str, **roles: str | None
) -> None:
    """Import a log into the store, with all its columns.

    FILE is anything that `rank` reads. Importing the same log again adds nothing.
    """
    result = import_log(list(files), store, session, columns=log_options.get_column_mapping(roles))
    for reading in result.readings:
        print_message(reading)
    for warning in result.warnings:
        print_message(f"Warning: {warning}")
    comparisons = format_count(result.comparisons, "comparison")
    counts = f"{comparisons} of {format_count(result.items, 'item')}"
    if result.added:
        print_message(f"Imported {counts} into session {result.session}.")
    else:
        print_message(f"Session {result.session} has these {counts} already. Nothing was added.")
    row = {key: getattr(result, key) for key in ("session", "comparisons", "items", "added")}
    if output_format == "json":
        print_json({**row, "warnings": result.warnings})
    else:
        print_rows([row], output_format)


@click.command()
@click.argument("name", required=False)
@click.option("--output", metavar="FILE", help="The file to write, gzipped if it ends in .gz.")
@click.option(
    "--format",
    "file_format",
    metavar="csv|tsv|json|jsonl|parquet",
    help="The file format.  [default: the extension of --output, or csv]",
)
@options.store
@configure_batch_job()
def export(name: str | None, output: str | None, file_format: str | None, store: str) -> None:
    """Export a session's log in a format that `import` and `rank` can read.

    NAME may be omitted if the store has only one session.
    """
    output = None if output == "-" else output
    is_terminal = output is None and sys.stdout.isatty()
    if is_terminal and (file_format or "").lower() == "parquet":
        raise click.UsageError("Parquet is not text. Give --output FILE.")
    content = export_log(store, name, output, format=file_format)
    if is_terminal:
        click.echo("\n".join(map(escape_unprintable, content.decode().expandtabs().splitlines())))
    elif output is None:
        click.echo(content, nl=False)
