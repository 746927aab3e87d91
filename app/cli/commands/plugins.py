"""The `plugins` command."""

import click

from duelrank.cli import options
from duelrank.cli.output import print_message, print_rows
from duelrank.core.errors import InputError
lazy from duelrank.plugins.registry import get_registry


@click.command()
@options.output_format
def plugins(output_format: str) -> None:
    """List the oracles, strategies, models and file readers that are installed."""
    registry = get_registry()
    rows, errors = [], list(registry.errors)
    for kind, components in registry.components.items():
        for name, component in components.items():
            row = {"kind": kind, "name": name, "plugin": component.plugin}
            try:
                rows.append({**row, "what": component.get_summary()})
            except InputError as error:
                errors.append(str(error))
    for message in errors:
        print_message(f"Warning: {message}")
    print_rows(rows, output_format)
