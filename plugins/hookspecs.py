"""The hook specifications. A plugin marks each implementation with `duelrank.hookimpl`."""

from collections.abc import Callable, Mapping
from typing import Any
lazy from pathlib import Path

import pluggy

lazy from duelrank.core.comparisons import Comparisons
lazy from duelrank.core.model import Model
lazy from duelrank.core.oracle import Oracle
lazy from duelrank.core.result import Result
lazy from duelrank.core.session_state import Plan
lazy from duelrank.core.strategy import Strategy

PROJECT_NAME = "duelrank"

hookspec = pluggy.HookspecMarker(PROJECT_NAME)
hookimpl = pluggy.HookimplMarker(PROJECT_NAME)


@hookspec
def duelrank_oracles() -> Mapping[str, Callable[..., Oracle] | str]:  # type: ignore[empty-body]
    """Return oracle factories by name. A positional-only parameter takes the spec's argument.

    In every hook that returns factories, a factory's keyword parameters are its options, and a
    string "module:attribute" names a factory that is imported on first use.
    """


@hookspec
def duelrank_strategies() -> Mapping[str, Callable[..., Strategy] | str]:  # type: ignore[empty-body]
    """Return strategy factories by name."""


@hookspec
def duelrank_models() -> Mapping[str, Callable[..., Model] | str]:  # type: ignore[empty-body]
    """Return model factories by name."""


@hookspec
def duelrank_readers() -> Mapping[str, Callable[[Path], Any] | str]:  # type: ignore[empty-body]
    """Return readers of comparison files, by a suffix such as ".pgn".

    A reader returns rows as mappings, or a data frame, with columns such as winner and loser.
    """


@hookspec
def duelrank_started(session: str | None, plan: Plan) -> None:
    """Called when a session starts or resumes with `plan`. `session` is None without a store."""


@hookspec
def duelrank_answered(session: str | None, answers: Comparisons) -> None:
    """Called after `answers` are logged in `session`. The next question waits for it to return."""


@hookspec
def duelrank_finished(session: str | None, result: Result) -> None:
    """Called when a run of `session` ends. `result.stop_reason` gives the reason."""
