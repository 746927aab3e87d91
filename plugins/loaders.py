"""Factories for the oracles whose spec names a noise model, a log, a Python file or a module."""

import importlib.util
import inspect
import pkgutil
import sys
import weakref
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.oracle import Oracle
from duelrank.core.utils.digests import compute_bytes_digest, compute_digest
from duelrank.oracles.function import FunctionOracle, ListwiseOracle
from duelrank.oracles.redaction import is_secret_name
from duelrank.oracles.simulated import ORACLE_BY_NOISE
from duelrank.plugins.options import call_factory, get_parameters, parse_option
from duelrank.storage.files.source import is_store_location
lazy from duelrank.oracles.replay import ListReplayOracle, ReplayOracle
lazy from duelrank.plugins.reading import read_files
lazy from duelrank.storage.files.comparisons.options import READER_OPTIONS
lazy from duelrank.storage.store import Store

JUDGE_MODULE_PREFIX = "duelrank_judge_"  # of the name of each module loaded from a file
_REPLAY_OPTIONS = ("max_items", "resample", "session", "toss_ties")


def create_simulated_oracle(noise: str = "flip", /, **options: Any) -> Oracle:
    """A judge with a known true order: simulated:flip, :distance, :thurstone, :logistic, :normal.

    Args:
        noise: The name of the noise model.
        options: The arguments of that model's oracle.
    """
    if noise not in ORACLE_BY_NOISE:
        raise create_unknown_name_error("noise", noise, ORACLE_BY_NOISE)
    return call_factory(f"simulated:{noise}", ORACLE_BY_NOISE[noise], options)


def load_replay_oracle(
    source: str,
    /,
    resample: bool = False,
    toss_ties: bool = False,
    session: str | None = None,
    max_items: int = 2,
    **columns: str,
) -> Oracle:
    """Votes from a log: replay:FILE, or replay:STORE with -o session=NAME.

    Args:
        source: A comparison file or a store.
        resample: Whether to draw votes with replacement.
        toss_ties: Whether to break each tie at random.
        session: The session to replay, if `source` is a store.
        max_items: Above 2, the size of the lists to answer from a log of orders.
        columns: Column names by role, if `source` is a file.
    """
    is_store = session is not None or is_store_location(source)
    known_options = _REPLAY_OPTIONS if is_store else (*_REPLAY_OPTIONS, *READER_OPTIONS)
    if unknown := columns.keys() - known_options:
        raise create_unknown_name_error("option of replay:", min(unknown), known_options)
    if is_store:
        with Store(source) as store:
            log = store.read_log(store.get_session(session))
    else:
        log = read_files([source], columns)
    if max_items == 2:
        return ReplayOracle(log, resample, toss_ties)
    if toss_ties:
        raise InputError(f"toss_ties applies only to pairs, not to max_items={max_items}.")
    return ListReplayOracle(log, max_items)


def load_file_oracle(target: str, /, **options: Any) -> Oracle:
    """A function or an Oracle in a file: python:FILE.py:NAME.

    Args:
        target: FILE.py:NAME.
        options: `reuse`, and the arguments of the Oracle subclass or of FunctionOracle or, with
            `max_items` above 2, of ListwiseOracle.
    """
    filename, _, name = target.rpartition(":")
    if not filename or not name.isidentifier():
        raise InputError(f"Expected python:FILE.py:NAME, got python:{target}.")
    # The judge may import a sibling module in any call, so its directory is on sys.path for the
    # lifetime of the oracle.
    directory = str(Path(filename).resolve().parent)
    sys.path.append(directory)
    try:
        oracle = _create_oracle(_import_file(Path(filename)), name, options)
    except BaseException:
        _remove_import_path(directory)
        raise
    weakref.finalize(oracle, _remove_import_path, directory)
    return oracle


def load_module_oracle(target: str, /, **options: Any) -> Oracle:
    """A function or an Oracle in an installed module: function:MODULE:NAME.

    Args:
        target: MODULE:NAME.
        options: `reuse`, and the arguments of the Oracle subclass or of FunctionOracle or, with
            `max_items` above 2, of ListwiseOracle.
    """
    module_name, _, name = target.rpartition(":")
    if not module_name or not name.isidentifier():
        raise InputError(f"Expected function:MODULE:NAME, got function:{target}.")
    try:
        module = pkgutil.resolve_name(f"{module_name}:")
    except Exception as error:
        raise InputError(f"The module {module_name} cannot be imported: {error!r}") from error
    return _create_oracle(module, name, options)


def _remove_import_path(directory: str) -> None:
    # By identity, because an equal entry belongs to another oracle or to the application. The list
    # is replaced because a finalizer can run while an import iterates over it.
    sys.path = [entry for entry in sys.path if entry is not directory]


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"{JUDGE_MODULE_PREFIX}{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"There is no Python file {path}.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"{path} cannot be loaded: {error!r}") from error
    return module


def _create_oracle(module: ModuleType, name: str, options: dict[str, Any]) -> Oracle:
    """Create an oracle from the attribute `name`: an Oracle subclass, an Oracle or a function."""
    if not hasattr(module, name):
        callables = (key for key, value in vars(module).items() if callable(value))
        raise create_unknown_name_error(
            "function", name, (key for key in callables if not key.startswith("_"))
        )
    judge = getattr(module, name)
    is_class = inspect.isclass(judge) and issubclass(judge, Oracle)
    if is_class:
        factory = judge
    elif isinstance(judge, Oracle):
        factory = lambda: judge  # noqa: E731
    elif parse_option("max_items", str(options.get("max_items", 2)), int) > 2:
        factory = partial(ListwiseOracle, judge)
    else:
        options.pop("max_items", None)
        factory = partial(FunctionOracle, judge)

    # A constructor that declares `reuse` defines its meaning. One with **kwargs also receives it.
    parameters = get_parameters(factory)
    reuse = None if any(p.name == "reuse" for p in parameters) else options.get("reuse")
    if reuse is not None and not any(p.kind is p.VAR_KEYWORD for p in parameters):
        del options["reuse"]
    oracle: Oracle = call_factory(name, factory, options)
    if reuse is not None:
        oracle.reuse = parse_option("reuse", str(reuse), bool)

    filename = getattr(module, "__file__", None)
    code = compute_bytes_digest(Path(filename).read_bytes()) if filename else module.__name__
    origin = {"name": name, "code": code}
    # If a class declares no settings, any option but a price or a secret may change its answers.
    hashed_options = {
        option: str(value)
        for option, value in options.items()
        if option != "max_call_cost" and not is_secret_name(option)
    }
    if is_class and hashed_options and not oracle.settings():
        origin["options"] = compute_digest(hashed_options)
    oracle.origin = origin
    return oracle
