"""The validated arguments of a run."""

import math
import os
from collections.abc import Mapping
from typing import Any

import attrs

from duelrank.core.budget import Goal
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.model import Model
from duelrank.core.oracle import OracleProperties
from duelrank.core.order import MAX_LIST_SIZE
from duelrank.core.prior_arrays import NO_PRIOR_UPDATE, PriorUpdate
from duelrank.core.responses import Responses
from duelrank.core.strategy import Strategy
from duelrank.core.utils.text import escape_unprintable, format_value
from duelrank.core.utils.validation import MAX_COST, validate_integer, validate_number
from duelrank.plugins.registry import get_registry
from duelrank.session.shared_cap import SharedCap
lazy from duelrank.algorithms.models.score_model import ScoreModel

BROWSER = "browser"  # the oracle in the stored command of a study
RERANK_RUN_KEY = "rerank"  # in the stored command of a query, the name of its run
MAX_BATCH_SIZE = 1 << 18
CAP_NAMES = ("budget", "max_cost")


def _convert_items(items: Any) -> Items:
    return Items.from_input(items)


def _convert_strategy(strategy: str | Strategy) -> Strategy:
    if not isinstance(strategy, Strategy):
        return get_registry().create_strategy(strategy, {})
    strategy.name = strategy.name or type(strategy).__name__
    return strategy


def _convert_model(method: str | Model | None) -> Model | None:
    if method is None or method == "auto":
        return None
    model = method if isinstance(method, Model) else get_registry().create_model(method)
    model.name = model.name or (method if isinstance(method, str) else type(model).__name__)
    return model


@attrs.define(eq=False)
class SessionConfig:
    """The arguments of a run. Those without a comment are as for `top_k`.

    In `goal`, a cap of None keeps the stored session's value, and `math.inf` lifts it.
    """

    items: Items = attrs.field(converter=_convert_items)
    oracle: OracleProperties
    goal: Goal
    strategy: Strategy = attrs.field(converter=_convert_strategy)
    seed: int | None = None
    store: str | os.PathLike[str] | None = None
    name: str | None = None
    model: Model | None = attrs.field(default=None, converter=_convert_model)
    accept_changes: bool = False

    prior: PriorUpdate = NO_PRIOR_UPDATE
    """The initial scores and features, from `resolve_prior`."""

    query: Any = None
    """The context of every question, or None. It is part of the session's fingerprint."""

    shared_cap: SharedCap | None = None
    """A money cap on this session and others together, besides that of `goal`."""

    responses: Responses | None = None
    """In a leaderboard, what the oracle is shown in place of `items`."""

    command: Mapping[str, Any] | None = None
    """The serialized command line, from which `resume` rebuilds the oracle and the items."""

    force_new: bool = False
    """Start a session even if `command` has one."""

    content_hashes: list[str | None] | None = None
    """The hashes of `items`, if they are already known."""

    is_study: bool = False
    """Many judges answer, and the session runs until it is stopped unless `goal` ends it."""

    emits_events: bool = True
    """False for benchmarks and dry runs, which skip plugins' hooks, `logging` and the capacity."""

    list_size: int | None = None
    """The `max_items` for an oracle that can take lists, if the user set none."""

    lifted_caps: frozenset[str] = frozenset()

    shared_oracle: OracleProperties = attrs.field(init=False)
    """The oracle as it was given. `oracle` becomes this run's copy of it."""

    def __attrs_post_init__(self) -> None:
        self.shared_oracle, self.oracle = self.oracle, self.oracle.copy_for_run(self.list_size)
        self.lifted_caps |= {name for name in CAP_NAMES if getattr(self.goal, name) == math.inf}
        goal = attrs.evolve(self.goal, **dict.fromkeys(self.lifted_caps))
        self.goal = goal.validate(len(self.items))
        if self.model is not None and isinstance(self.model, ScoreModel) and self.model.reference:
            self.items.get_id(self.model.reference, "reference item")  # before anything is spent
        if self.seed is not None:
            self.seed = validate_integer("seed", self.seed, 0)
        if self.oracle.max_call_cost is not None:
            validate_number("max_call_cost", self.oracle.max_call_cost, 0, MAX_COST)
        validate_integer("max_items", self.oracle.max_items, 2, MAX_LIST_SIZE)
        if self.name is None:
            return
        if self.store is None:
            raise InputError(f"session={format_value(self.name)} requires a store.")
        if (
            not isinstance(self.name, str)
            or not self.name
            or escape_unprintable(self.name) != self.name
        ):
            raise InputError(f"session must be printable text, got {format_value(self.name)}.")

    @property
    def new_session_hint(self) -> str:
        """How to start another session. `--new` does not apply to a run that names its own."""
        option = "--new" if self.name is None else "another --session"
        return self.choose_hint(f"run its command with {option}", "name another session")

    def choose_hint(self, command_line: str, python: str) -> str:
        """Return the hint `command_line` or `python`, for the interface that started this run."""
        return python if self.command is None else command_line
