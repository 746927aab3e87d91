"""The `top` and `sort` commands."""

from pathlib import Path
from typing import Any

import click
lazy import attrs

from duelrank.cli import options
from duelrank.core.errors import InputError
lazy from duelrank.cli.run import create_oracle, run_in_terminal
lazy from duelrank.cli.stored_command import serialize_command, serialize_prior_sources
lazy from duelrank.core.budget import Goal
lazy from duelrank.core.items import Items
lazy from duelrank.plugins.registry import get_registry
lazy from duelrank.priors.resolve import resolve_prior
lazy from duelrank.session.config import SessionConfig
lazy from duelrank.storage.database import get_store_file
lazy from duelrank.storage.files.items import read_items
lazy from duelrank.storage.files.responses import ResponseColumns, read_responses

_CONFIG_OPTION_NAMES = ("seed", "store", "name", "accept_changes", "force_new")

_items_argument = click.argument("source", metavar="[ITEMS]", required=False)
search_options = options.combine_options(
    click.option(
        "--oracle",
        "spec",
        required=True,
        metavar="SPEC",
        help="The judge: human, llm:MODEL, command:PROGRAM, python:FILE.py:NAME, replay:FILE, "
        "simulated:flip, or a plugin.",
    ),
    options.create_key_value_option("-o", "oracle"),
    click.option("--strategy", default="auto", show_default=True, help="How to select questions."),
    options.create_key_value_option("-s", "strategy"),
    options.model,
    options.prior,
    options.stop_conditions,
    click.option("--seed", type=int, help="The random seed, for a reproducible run."),
    options.execution,
    options.store,
    click.option("--session", "name", metavar="NAME", help="The session to start or continue."),
    options.accept_changes,
    click.option("--new", "force_new", is_flag=True, help="Always start a new session."),
    options.plot,
    options.output_format,
)


@click.command()
@click.option("-k", type=int, default=10, show_default=True, help="The number of items to find.")
@_items_argument
@search_options
@options.show_all
def top(**arguments: Any) -> None:
    """Find the best K items.

    ITEMS is a text file with one item per line, a table, a directory of files, or - for standard
    input. Replayed and simulated oracles provide their own. Run the same command again to continue.
    """
    run_search(**arguments)


@click.command()
@_items_argument
@search_options
def sort(**arguments: Any) -> None:
    """Rank all the items.

    ITEMS is as for top. Run the same command again to continue.
    """
    run_search(k=None, **arguments)


def run_search(
    source: str | None,
    spec: str,
    oracle_options: dict[str, str],
    strategy: str,
    strategy_options: dict[str, str],
    method: str,
    model_options: dict[str, str],
    initial_scores: Any,
    features: Any,
    k: int | None,
    budget: int | None,
    max_cost: float | None,
    confidence: float | None,
    max_rounds: int | None,
    workers: int | None,
    columns: ResponseColumns | None = None,
    **run_options: Any,
) -> None:
    """Run a session with `search_options`. With `columns`, `source` is a table of responses."""
    config_options = {name: run_options.pop(name) for name in _CONFIG_OPTION_NAMES}
    config_options["strategy"] = get_registry().create_strategy(strategy, strategy_options)
    model = options.create_requested_model(method, model_options)
    oracle = create_oracle(spec, oracle_options)
    if source == "-" and oracle.interactive:
        raise InputError("Standard input cannot provide both the items and the votes. Use a file.")
    store_file = get_store_file(config_options["store"])
    command = serialize_command(source, spec, oracle_options, str(Path.cwd()), workers)
    items: Items | None
    if columns is None:
        items = (
            oracle.own_items()
            if source is None
            else read_items(source, store_file, with_numbers=oracle.is_python_code)
        )
    else:
        items, config_options["responses"] = read_responses(source, columns)
        command["columns"] = attrs.asdict(columns)
    if items is None:
        raise InputError(f"Give the ITEMS to rank: the oracle {spec} does not provide any.")
    command |= serialize_prior_sources(initial_scores, features)
    config_options["prior"] = resolve_prior(
        items, initial_scores, features, config_options["store"]
    )
    goal = Goal(k, budget, max_cost, confidence, max_rounds)
    config = SessionConfig(items, oracle, goal, model=model, command=command, **config_options)
    run_in_terminal(config, workers, **run_options)
