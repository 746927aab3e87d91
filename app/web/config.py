"""A study's options, and their conversion to the configuration of a new or continued session."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import attrs
import click

from duelrank.analysis.study import count_undone_votes
from duelrank.core.budget import Goal
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.oracle import OracleProperties
from duelrank.core.prior_arrays import PriorUpdate
from duelrank.core.release import DEFAULT_STORE
from duelrank.core.session_state import Leg, SessionState
from duelrank.core.utils.text import escape_unstorable, format_labels
from duelrank.core.utils.validation import validate_integer, validate_number
from duelrank.plugins.registry import get_registry
from duelrank.priors.resolve import resolve_prior
from duelrank.session.config import BROWSER, SessionConfig
from duelrank.storage.content_hashes import MissingContent
from duelrank.storage.database import StoreNotFoundError, get_store_file, parse_store_url
from duelrank.storage.files.responses import ResponseColumns
from duelrank.storage.files.source import expand_path
from duelrank.storage.store import Store, StoredSession
from duelrank.web.leaderboard import ResponseTableScanner
from duelrank.web.source import SourceScan, SourceScanner

MAX_ITEMS = 20_000
TYPED_ITEMS_REASON = "typed items"  # stored with a leg whose new items are not in the source
OVERRIDDEN_LIMITS_KEY = "overridden_limits"  # in a command: the values that the page replaced
_ORACLE_KIND = "People"


class StudyOracle(OracleProperties, kind=_ORACLE_KIND):
    """The properties of a study's judges, who are all asked `question`."""

    fresh = True  # another judge's vote on the same pair is independent evidence

    def __init__(self, question: str) -> None:
        self.question = question

    def settings(self) -> Mapping[str, Any]:
        return {"question": self.question}


@attrs.frozen(kw_only=True)
class StudyConfig:
    """The options of `duelrank serve`. In a continued study, None keeps the stored value.

    Attributes:
        source: The file or directory that contains the items.
        store: The path or URL of the store.
        name: The name of the session. None selects the latest study of `source`, if any.
        new: Whether to start a new session even if `source` has a study.
        question: The text that judges are asked.
        quota: The maximum number of votes of each judge, or 0 for no limit.
        ties: Whether judges may vote for a tie.
        lease: The seconds for which a question stays assigned to an inactive judge.
        goal: The k, budget and confidence.
        strategy: The registered name of the strategy.
        strategy_options: The options of `strategy`.
        initial_scores, features: The sources of the prior, as for `top_k`.
        seed: The seed of the strategy and the model.
        key_file: The file from which link secrets derive, or None for the default.
        columns: If `source` is a leaderboard's table of responses, its columns.
        accept_changes: Whether to discard the votes on responses that were edited or removed.
    """

    source: str
    store: str = DEFAULT_STORE
    name: str | None = None
    new: bool = False
    question: str | None = None
    quota: int | None = None
    ties: bool | None = None
    lease: float = 600.0
    goal: Goal = attrs.field(factory=Goal)
    strategy: str | None = None
    strategy_options: Mapping[str, Any] = attrs.field(factory=dict)
    initial_scores: Any = None
    features: Any = None
    seed: int | None = None
    key_file: Path | None = None
    columns: ResponseColumns | None = None
    accept_changes: bool = False

    @property
    def store_file(self) -> Path | None:
        return get_store_file(self.store)

    @property
    def key_path(self) -> Path:
        """`key_file`, or else a file beside a SQLite store or in the user's settings directory."""
        if self.store_file is None:
            return self.key_file or Path(click.get_app_dir("duelrank"), "studies.key")
        return self.key_file or Path(f"{self.store_file}.key")

    def create_scanner(self) -> SourceScanner:
        """Return a scanner of `source`, which ignores the store and the key file."""
        if self.columns is not None:
            return ResponseTableScanner(self.source, self.columns)
        return SourceScanner(self.source, self.store_file, self.key_path.resolve())

    @property
    def relative_source(self) -> str:
        """`source` relative to the store, so that moving their common directory keeps the study."""
        source = expand_path(self.source).resolve()
        with suppress(ValueError):  # raised for a path on another Windows drive
            return os.path.relpath(source, self.store_file.parent if self.store_file else "/")
        return str(source)


def resolve_source_prior(config: StudyConfig, source_items: Items) -> PriorUpdate:
    """Return the initial scores and features that `config` gives for `source_items`."""
    return resolve_prior(source_items, config.initial_scores, config.features, config.store)


def validate_item_count(count: int) -> None:
    """Raise `InputError` unless a study can have `count` items."""
    if not 2 <= count <= MAX_ITEMS:
        raise InputError(f"A study must have from 2 to {MAX_ITEMS:,} items, got {count:,}.")


def create_session_config(config: StudyConfig, scan: SourceScan) -> SessionConfig:
    """Validate `config`, and merge it and its source's `scan` with the study that it continues."""
    if config.store_file is None and parse_store_url(config.store).get_backend_name() == "sqlite":
        raise InputError(f"--store must be persistent. Give a file path, not {config.store!r}.")
    validate_number("--lease", config.lease, 0.1)
    payloads = dict(zip(scan.items.labels, scan.items.payloads, strict=True))
    hashes = dict(scan.hashes)
    command: dict[str, Any] = {"question": "Which is better?", "quota": 0, "ties": True}
    name, goal, strategy, options = config.name, config.goal, "auto", {}
    with suppress(StoreNotFoundError), Store(config.store) as store:
        if (session := _find_study(store, config)) is not None:
            with store.open_reader(session) as reader:
                stored_hashes, state = reader.read_items(), reader.read_history()
            leg, name = state.legs[-1], session.name
            for label in _list_retained_labels(config, scan, name, stored_hashes):
                hashes[label] = stored_hash = stored_hashes[label]
                payloads[label] = label if stored_hash is None else MissingContent(stored_hash)
            command |= leg.command or {}
            config, command = _drop_overridden_limits(config, command)
            goal = _merge_goals(config.goal, state)
            strategy, options = leg.plan.strategy, dict(leg.plan.options)
    if config.strategy not in (None, strategy):
        strategy, options = config.strategy, {}
    validate_item_count(len(payloads))
    given = {option: getattr(config, option) for option in ("question", "quota", "ties")}
    command |= {**_drop_none_values(given), "oracle": BROWSER, "items": config.relative_source}
    command["question"] = escape_unstorable(command["question"])
    validate_integer("--quota", command["quota"], 0)
    return SessionConfig(
        payloads,
        StudyOracle(command["question"]),
        goal,
        get_registry().create_strategy(strategy, {**options, **config.strategy_options}),
        config.seed,
        config.store,
        name,
        prior=resolve_source_prior(config, scan.items),
        responses=scan.responses,
        accept_changes=config.accept_changes,
        command=command,
        force_new=config.new or name is None,
        content_hashes=[hashes[label] for label in payloads],
        is_study=True,
    )


def _drop_overridden_limits(
    config: StudyConfig, command: dict[str, Any]
) -> tuple[StudyConfig, dict[str, Any]]:
    """Ignore each limit of `config` that the organiser's page has since changed in `command`.

    The same command line then continues the study. Any other value applies, and ends the override.
    """
    given = {**attrs.asdict(config.goal), "quota": config.quota}
    overridden = {
        name: value
        for name, value in command.get(OVERRIDDEN_LIMITS_KEY, {}).items()
        if given[name] in (None, value)
    }
    given |= dict.fromkeys(overridden)
    quota = given.pop("quota")
    config = attrs.evolve(config, quota=quota, goal=Goal(**given))
    return config, {**command, OVERRIDDEN_LIMITS_KEY: overridden}


def _merge_goals(given: Goal, state: SessionState) -> Goal:
    """Return the goal of the last leg of `state`, with the values that are `given`."""
    if given.budget is not None:
        budget = validate_integer("budget", given.budget, 0) + count_undone_votes(state)
        given = attrs.evolve(given, budget=budget)
    return attrs.evolve(state.legs[-1].plan.goal, **_drop_none_values(attrs.asdict(given)))


def _drop_none_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _find_study(store: Store, config: StudyConfig) -> StoredSession | None:
    """Return the study named `config.name`, or without a name the latest of `config.source`."""
    for session in [] if config.new else reversed(store.list_sessions()):
        is_study = session.settings["oracle"]["kind"] == _ORACLE_KIND
        if config.name == session.name and not is_study:
            raise InputError(f"Session {session.name!r} is not a study. Choose another name.")
        if not is_study or config.name not in (None, session.name):
            continue
        with store.open_reader(session) as reader:
            source = (reader.read_legs()[-1].command or {}).get("items")
        if config.name is None and source != config.relative_source:
            continue
        if ("leaderboard" in session.settings["oracle"]) != (config.columns is not None):
            raise InputError(
                f"The study {session.name!r} was started {'without' if config.columns else 'with'} "
                "--leaderboard. Continue it in the same way, or start another with --new."
            )
        if config.question not in (None, question := session.settings["oracle"]["question"]):
            raise InputError(
                f"The study {session.name!r} asks {question!r}, and votes on two questions cannot "
                "be pooled. Omit --question to continue it, or start another with --new."
            )
        return session
    return None


def list_typed_labels(labels: Sequence[str], legs: Sequence[Leg]) -> list[str]:
    """Return those of a session's `labels` that were typed in, according to its `legs`."""
    return [
        label
        for previous_leg, leg in pairwise(legs)
        if leg.reason == TYPED_ITEMS_REASON
        for label in labels[previous_leg.plan.item_count : leg.plan.item_count]
    ]


def _list_retained_labels(
    config: StudyConfig,
    scan: SourceScan,
    name: str,
    stored_hashes: Mapping[str, str | None],
) -> list[str]:
    """Return the stored items that `scan` lacks or has edited. The organiser decides on them.

    Raises:
        InputError: If no item is unchanged, so that `scan` is probably meant for another study.
    """
    if scan.responses is not None:  # the session itself handles changes to a leaderboard
        return []
    labels = list(stored_hashes)
    retained = [
        label for label in labels if (label, stored_hashes[label]) not in scan.hashes.items()
    ]
    if len(retained) == len(labels):
        raise InputError(
            f"{config.source} has none of the items of study {name!r} unchanged, such as "
            f"{format_labels(labels)}. Restore them, or start another study with --new."
        )
    return retained
