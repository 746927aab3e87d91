"""Options that several commands share."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import click

from duelrank.core.release import DEFAULT_STORE
lazy from duelrank.api import resolve_model
lazy from duelrank.core.comparisons import Comparisons
lazy from duelrank.core.model import Model
lazy from duelrank.reporting.plots import validate_plot_path

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def combine_options(*decorators: Decorator) -> Decorator:
    """Return one decorator that applies all `decorators`, which `--help` lists in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _parse_key_values(_: click.Context, __: click.Parameter, pairs: list[str]) -> dict[str, str]:
    values = {}
    for pair in pairs:
        key, separator, value = pair.partition("=")
        if not separator or not key.strip():
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.")
        values[key.strip().replace("-", "_")] = value
    return values


def create_key_value_option(flag: str, component: str) -> Decorator:
    """Return the repeatable option `flag`, passed as the dict parameter `<component>_options`."""
    name, text = f"{component}_options", f"An option of the {component}. May be repeated."
    return click.option(
        flag, name, multiple=True, metavar="KEY=VALUE", callback=_parse_key_values, help=text
    )


def _create_cap_option(flag: str, metavar: str, number_type: type[float], text: str) -> Decorator:
    def parse_cap(value: str) -> float:
        try:
            return math.inf if value.lower() in ("none", "inf") else number_type(value)
        except ValueError:
            expected = "an integer" if number_type is int else "a number"
            raise click.BadParameter(f"Expected {expected} or 'none', got {value!r}.") from None

    text += " Later runs inherit it; 'none' removes it."
    return click.option(flag, type=parse_cap, metavar=f"{metavar}|none", help=text)


def create_budget_option(text: str) -> Decorator:
    """Return the option `--budget`, whose help starts with `text`."""
    return _create_cap_option("--budget", "COUNT", int, text)


def create_max_cost_option(text: str) -> Decorator:
    """Return the option `--max-cost`, whose help starts with `text`."""
    return _create_cap_option("--max-cost", "AMOUNT", float, text)


def _validate_plot_path(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    if path is not None:
        validate_plot_path(path)  # before the command spends anything
    return path


def _parse_prior(_: click.Context, __: click.Parameter, value: str | tuple[str, ...] | None) -> Any:
    """Return `value` as an argument of `resolve_prior`, where an empty mapping removes a prior."""
    return {} if value in ("none", ("none",)) else value or None


def create_requested_model(
    method: str, model_options: Mapping[str, str], log: Comparisons | None = None
) -> Model | None:
    """Return the model of `method` and `model_options` for `log`, or None if both are defaults."""
    if method == "auto" and not model_options:
        return None
    return resolve_model(method, model_options, log)


model = combine_options(
    click.option("--method", default="auto", show_default=True, help="The ranking model."),
    create_key_value_option("-m", "model"),
)
store = click.option(
    "--store",
    envvar="DUELRANK_STORE",
    default=DEFAULT_STORE,
    metavar="PATH|URL",
    help="The session database.  [default: $DUELRANK_STORE, or duelrank.db]",
)
output_format = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="The output format.",
)
plot = click.option(
    "--plot", metavar="FILE", callback=_validate_plot_path, help="Save a plot as PNG, SVG or PDF."
)
show_all = click.option("--all", "show_all", is_flag=True, help="List all items, not only the top.")
dry_run = click.option(
    "--dry-run", is_flag=True, help="Only estimate the number of calls and the cost."
)
execution = combine_options(
    click.option(
        "--workers",
        type=int,
        help="The number of concurrent oracle calls.  "
        "[default: 1; 64 with --max-rounds; the cluster's threads with --dask]",
    ),
    click.option("--dask", metavar="ADDRESS", help="Run the calls on this Dask cluster."),
    dry_run,
)
max_rounds = click.option(
    "--max-rounds",
    type=int,
    metavar="COUNT",
    help="The most sequential round trips. The questions of one round go out together.",
)
stop_conditions = combine_options(
    create_budget_option("The total comparisons for the session."),
    create_max_cost_option("The session's maximum total cost."),
    click.option(
        "--confidence",
        type=float,
        help="Stop at this expected recall or, for a sort, fraction of correctly ordered pairs.  "
        "[default with no budget: 0.9 for top, 0.95 for sort]",
    ),
    max_rounds,
)
prior = combine_options(
    click.option(
        "--initial-scores",
        metavar="SOURCE",
        callback=_parse_prior,
        help="A guess at each item's quality, where higher is better: a column of the items, "
        "FILE[#COLUMN], a session, or STORE#SESSION. 'none' removes a session's.",
    ),
    click.option(
        "--features",
        metavar="SOURCE",
        multiple=True,
        callback=_parse_prior,
        help="Numbers that describe each item: columns of the items, with commas between them, or "
        "FILE[#COLUMNS]. May be repeated. 'none' removes a session's.",
    ),
)
accept_changes = click.option(
    "--accept-changes",
    is_flag=True,
    help="Continue the session and keep its answers even if the oracle or the items have changed.",
)
response_columns = combine_options(
    *(
        click.option(f"--{name}", default=default, metavar="COLUMN", show_default=True, help=text)
        for name, default, text in (
            ("item", "model", "The column that names the system."),
            ("context", "prompt", "The column that holds the prompt."),
            ("response", "response", "The column that holds the response."),
        )
    ),
    click.option(
        "--covariate",
        "covariates",
        metavar="COLUMN",
        multiple=True,
        help="Control the ranking for this numeric column, or for 'length', which needs no column. "
        "May be repeated.",
    ),
    click.option("--by", metavar="COLUMN", help="Add a table for each category of prompt."),
)
