"""Printing results to standard output, and messages to standard error."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
lazy from decimal import Decimal

import click

from duelrank.core.utils.text import escape_unprintable, format_columns, format_value
lazy from duelrank.core.result import Result
lazy from duelrank.reporting import plots
lazy from duelrank.reporting.breakdowns import format_judge_cells
lazy from duelrank.reporting.sections import Section
lazy from duelrank.storage.files.export import format_csv


def print_message(message: str) -> None:
    """Print `message` to standard error, with control characters escaped."""
    click.echo(escape_unprintable(message), err=True)


def print_json(document: object) -> None:
    """Print `document` as indented JSON."""
    click.echo(json.dumps(document, indent=2))


def print_rows(
    rows: Sequence[Mapping[str, Any]], output_format: str, titles: Mapping[str, str] | None = None
) -> None:
    """Print `rows`, which all have the same keys.

    Args:
        rows: The rows to print.
        output_format: "table", "csv" or "json".
        titles: The headings of a table's columns, by key, where the key does not state the unit.
    """
    if output_format == "json":
        print_json(rows)
    elif rows and output_format == "csv":
        click.echo(format_csv([list(rows[0]), *(list(row.values()) for row in rows)]), nl=False)
    elif rows:
        header = [(titles or {}).get(key, key) for key in rows[0]]
        cells = [[format_cell(value) for value in row.values()] for row in rows]
        print_table([header, *cells])


def print_sections(sections: Iterable[Section]) -> None:
    """Print those of `sections` that have content, with an empty line between two."""
    blocks = filter(None, (section.format_lines() for section in sections))
    click.echo("\n\n".join("\n".join(lines) for lines in blocks))


def print_table(cells: Sequence[Sequence[str]], heading: str | None = None) -> None:
    """Print `cells`, whose first row is the header, after a blank line and `heading` if given."""
    _print_columns(zip(*cells, strict=True), heading)


def _print_columns(columns: Iterable[Sequence[str]], heading: str | None = None) -> None:
    heading_lines = [] if heading is None else ["", escape_unprintable(heading)]
    click.echo("\n".join([*heading_lines, *format_columns(columns)]))


def format_cell(value: object) -> str:
    """Return `value` as the text of a table cell. None is a hyphen."""
    if isinstance(value, float):
        return f"{Decimal(f'{value:.10g}'):f}"  # with no exponent
    return "-" if value is None else escape_unprintable(str(value))


def print_result(
    result: Result, output_format: str, show_all: bool = True, plot: str | None = None
) -> None:
    """Print the warnings, summary and ranking of a result.

    Args:
        result: The result to print.
        output_format: "table", "csv" or "json".
        show_all: Whether to include the items outside the top k.
        plot: The path at which to save a plot, or None.
    """
    for warning in result.warnings:
        print_message(f"Warning: {warning}")
    for value, group in result.by_group.items():
        for warning in group.warnings:
            if warning not in result.warnings:
                print_message(f"Warning for {format_value(value)}: {warning}")
    print_message(result.summary())
    if output_format == "json":
        print_json(result.to_dict(show_all))
    elif output_format == "csv":
        print_rows(_build_csv_rows(result, show_all), output_format)
    else:
        _print_columns(result.format_columns(show_all))
        for value, group in result.by_group.items():
            _print_columns(group.format_columns(show_all), f"{value}: {group.summary()}")
        if judges := result.estimate.parameters.get("judges"):
            print_table(format_judge_cells(judges), "Judges, least reliable first:")
    if plot is not None:
        plots.plot(result, plot)


def _build_csv_rows(result: Result, show_all: bool) -> list[dict[str, Any]]:
    """Return the rows of `result`, and those of its groups with their value in a first column."""
    rows = result.rows(show_all)
    if not result.by_group:
        return rows
    blank_row = dict.fromkeys(["group", *rows[0]])  # a group may lack the reference item
    return [blank_row | row for row in rows] + [
        blank_row | row | {"group": value}
        for value, group in result.by_group.items()
        for row in group.rows(show_all)
    ]
