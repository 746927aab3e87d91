"""The `resume` command."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
lazy import attrs

from duelrank.cli import options
from duelrank.core.errors import InputError
lazy from duelrank.cli.run import create_oracle, run_in_terminal
lazy from duelrank.cli.stored_command import (
    merge_oracle_options,
    serialize_command,
    serialize_prior_sources,
)
lazy from duelrank.core.items import Items
lazy from duelrank.core.oracle import Oracle
lazy from duelrank.core.session_state import RetractionState
lazy from duelrank.plugins.registry import get_registry
lazy from duelrank.priors.resolve import reload_prior, resolve_prior
lazy from duelrank.session.config import BROWSER, RERANK_RUN_KEY, SessionConfig
lazy from duelrank.storage.database import get_store_file
lazy from duelrank.storage.files.items import read_items
lazy from duelrank.storage.files.numbers import parse_numbers
lazy from duelrank.storage.files.responses import ResponseColumns, read_responses
lazy from duelrank.storage.store import Store
lazy from duelrank.storage.transfers import is_imported

_TYPED_FORMAT_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"})


@click.command()
@click.argument("name", required=False)
@click.option("-k", type=int, help="Change the number of items to find.")
@options.stop_conditions
@options.prior
@options.create_key_value_option("-o", "oracle")
@click.option("--undo", is_flag=True, help="Undo the latest vote first.")
@options.accept_changes
@options.execution
@options.store
@options.plot
@options.output_format
@options.show_all
def resume(
    name: str | None,
    oracle_options: dict[str, str],
    initial_scores: Any,
    features: Any,
    accept_changes: bool,
    workers: int | None,
    store: str,
    **run_options: Any,
) -> None:
    """Continue a session, or show its result if it has finished.

    Omitted options keep their stored values. NAME may be omitted if the store has only one session.
    """
    with Store(store) as open_store:
        session = open_store.get_session(name)
        with open_store.open_reader(session) as reader:
            leg, content_hashes = reader.read_legs()[-1], reader.read_items()
            withdrawn_ids = RetractionState.from_retractions(reader.read_retractions()).items
    content_hashes = dict(
        entry for id_, entry in enumerate(content_hashes.items()) if id_ not in withdrawn_ids
    )
    if is_imported(session):
        raise InputError(
            f"Session {session.name!r} is an imported log, with no judge to ask. Use duelrank rank "
            "or duelrank suggest."
        )
    if leg.command is None:
        raise InputError(
            f"Session {session.name!r} was last run from Python, and its oracle is not stored. "
            f"Continue it there with session={session.name!r}."
        )
    if RERANK_RUN_KEY in leg.command:
        raise InputError(
            f"Session {session.name!r} is one query of a run. Continue the run by repeating its "
            "duelrank rerank command."
        )
    plan, spec, source = leg.plan, leg.command["oracle"], leg.command["items"]
    if spec == BROWSER:
        raise InputError(f"Session {session.name!r} is a study. Continue it with duelrank serve.")
    oracle_options = merge_oracle_options(leg.command, oracle_options, session.name)
    workers = leg.command["workers"] if workers is None else workers
    store_file, working_directory = get_store_file(store), leg.command["folder"]
    overrides = {"initial_scores": initial_scores, "features": features}
    kept_sources = {
        key: leg.command[key]
        for key, override in overrides.items()
        if override is None and key in leg.command
    }
    # Relative paths in the stored command refer to its original working directory.
    with contextlib.chdir(working_directory if Path(working_directory).is_dir() else Path.cwd()):
        oracle = create_oracle(spec, oracle_options)
        reloaded_items: Items | None
        if (columns := leg.command.get("columns")) is None:
            reloaded_items = _reload_items(source, oracle, content_hashes, store_file)
            responses = None
        else:
            reloaded_items, responses = read_responses(source, ResponseColumns(**columns))
        items = reloaded_items or Items(list(content_hashes))
        if reloaded_items is None and source is not None and oracle.is_python_code:
            items = parse_numbers(items)
        prior = resolve_prior(items)
        if reloaded_items is not None:  # otherwise rows without labels may be in another order
            prior = reload_prior(items, kept_sources, store_file or store)
    prior = prior.merge(resolve_prior(items, initial_scores, features, store))
    command = serialize_command(source, spec, oracle_options, working_directory, workers)
    if columns is not None:
        command["columns"] = columns
    # A new relative path would be looked up in `working_directory` the next time.
    if Path(working_directory) == Path.cwd():
        command |= serialize_prior_sources(initial_scores, features)
    goal_options = {key: run_options.pop(key) for key in attrs.fields_dict(type(plan.goal))}
    goal_changes = {key: value for key, value in goal_options.items() if value is not None}
    registry = get_registry()
    config = SessionConfig(
        items,
        oracle,
        attrs.evolve(plan.goal, **goal_changes),
        registry.create_strategy(plan.strategy, plan.options),
        store=store,
        name=session.name,
        prior=prior,
        responses=responses,
        command=command | kept_sources,
        model=registry.create_model(plan.method, plan.method_options) if plan.method else None,
        accept_changes=accept_changes,
    )
    run_in_terminal(config, workers, **run_options)


def _reload_items(
    source: str | None, oracle: Oracle, hashes: Mapping[str, str | None], store_file: Path | None
) -> Items | None:
    """Read `source` again to detect edits. Return None if it is missing, and labels suffice."""
    if source is None:
        return oracle.own_items()
    path = Path(source)
    is_available = source != "-" and (path.is_file() or path.is_dir())
    # A label does not record whether its item was a number or a string.
    is_typed_format = not _TYPED_FORMAT_SUFFIXES.isdisjoint(path.suffixes)
    may_be_numeric = is_typed_format and any(label.lstrip("-")[:1].isdigit() for label in hashes)
    if is_available or may_be_numeric or any(hashes.values()):
        return read_items(source, store_file, with_numbers=oracle.is_python_code)
    return None
