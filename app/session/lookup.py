"""Finding the stored session that a run continues."""

# attrs evaluates annotations that are not strings, which would import SQLAlchemy.
from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from duelrank.core.budget import StopReason
from duelrank.core.errors import InputError
from duelrank.core.session_state import Leg, RetractionState, SessionState
from duelrank.core.utils.text import format_count
from duelrank.session.changes import list_changed_keys
from duelrank.session.config import SessionConfig
from duelrank.session.fingerprints import SessionIdentity
from duelrank.session.response_changes import detect_response_changes
lazy from duelrank.storage.store import Store, StoredSession


@attrs.frozen
class SessionMatch:
    """The `session` to continue, or None to start one.

    Attributes:
        notice: Why a new session does not continue a similar one.
        max_cost: The money cap of that similar session, which the new one inherits.
    """

    session: StoredSession | None = None
    notice: str | None = None
    max_cost: float | None = None


@attrs.frozen
class _Candidate:
    """A session of a similar command, and how it differs from the current one."""

    session: StoredSession
    legs: list[Leg]
    changed_keys: list[str]
    obstacle: str | None  # a difference, other than in the oracle, that needs a new session


def find_session(store: Store, config: SessionConfig, identity: SessionIdentity) -> SessionMatch:
    """Return the session in `store` that `config` names, or the latest one of the same command.

    Raises:
        InputError: If the same command has an unfinished session whose oracle has been edited.
    """
    if config.force_new or (config.name is None and config.command is None):
        return SessionMatch()
    if config.name is not None:
        return SessionMatch(next(iter(store.list_sessions(name=config.name)), None))
    candidates = []
    for candidate in _find_candidates(store, config, identity):
        if not candidate.changed_keys and candidate.obstacle is None:
            return SessionMatch(candidate.session)
        candidates.append(candidate)
    edited = next((c for c in candidates if c.obstacle is None and _is_edit(c, config)), None)
    if edited is not None:
        if config.accept_changes:
            return SessionMatch(edited.session)
        _check_is_finished(store, edited)
    if (similar := edited or next(iter(candidates), None)) is None or config.oracle.free:
        return SessionMatch()
    reason = similar.obstacle or f"the oracle changed: {', '.join(similar.changed_keys)}"
    notice = f"It does not continue {similar.session.name}, as {reason}."
    return SessionMatch(None, notice, similar.legs[-1].plan.goal.max_cost)


def check_is_not_abandoned(store: Store, session: StoredSession) -> None:
    """Raise `InputError` if `session` in `store` is unfinished, and has answers to lose.

    It is the latest session of the same Python call, whose judge or items cannot be identified.
    Continuing it might mix two judges, and starting again might buy its answers twice.
    """
    with store.open_reader(session) as reader:
        result, leg_count = reader.read_last_result(), len(reader.read_legs())
        comparison_count = reader.read_totals()[0]
    if comparison_count and (result is None or result.leg < leg_count - 1):
        raise InputError(
            f"A call like this one left the session {session.name!r} unfinished, with "
            f"{format_count(comparison_count, 'answer')}. The store cannot tell whether the judge "
            f"and the items are the same. If they are, pass session={session.name!r} to keep "
            "those answers. Otherwise pass a new name."
        )


def _is_edit(candidate: _Candidate, config: SessionConfig) -> bool:
    """Return whether the oracle differs because a file was edited, and not through its options."""
    command = candidate.legs[-1].command
    if command is None or config.command is None:
        return False
    return _get_decisive_options(command) == _get_decisive_options(config.command)


def _get_decisive_options(command: Mapping[str, Any]) -> dict[str, str]:
    """Return the oracle options of `command`, without those that cannot affect an answer."""
    return {
        name: value
        for name, value in command["options"].items()
        if name not in ("max_call_cost", "reuse", "timeout") and not name.endswith("_price")
    }


def _check_is_finished(store: Store, candidate: _Candidate) -> None:
    with store.open_reader(candidate.session) as reader:
        result, (comparison_count, cost) = reader.read_last_result(), reader.read_totals()
    if not comparison_count:
        return
    has_result = result is not None and result.leg == len(candidate.legs) - 1
    # Paid answers that a cap cut short are usually meant to be built on.
    is_capped = result and cost and result.stop_reason in (StopReason.BUDGET, StopReason.MAX_COST)
    if not has_result or is_capped:
        raise InputError(
            f"The oracle of the unfinished session {candidate.session.name!r} has changed: "
            f"{', '.join(candidate.changed_keys)}. To keep its {comparison_count:,} answers, add "
            "--accept-changes. To start again, add --new."
        )


def _find_candidates(
    store: Store, config: SessionConfig, identity: SessionIdentity
) -> Iterator[_Candidate]:
    """Yield, latest first, the sessions with this oracle and the same items or item source."""
    assert config.command is not None
    hashes = dict(zip(config.items.labels, identity.content_hashes, strict=True))
    for session in reversed(store.list_sessions()):
        if session.settings["oracle"]["kind"] != identity.fingerprint["kind"]:
            continue
        if ("leaderboard" in session.settings["oracle"]) != (config.responses is not None):
            continue
        has_same_key = session.command_key == identity.command_key
        with store.open_reader(session) as reader:
            legs = reader.read_legs()
            commands = [leg.command for leg in legs if leg.command is not None]
            changed_keys = list_changed_keys(session.get_fingerprint(legs), identity.fingerprint)
            # The key does not cover a leaderboard's responses.
            is_unedited = all(leg.edited_hashes is None for leg in legs) and not config.responses
            if has_same_key and is_unedited:
                yield _Candidate(session, legs, changed_keys, None)
                continue
            if config.command["oracle"] not in (command["oracle"] for command in commands):
                continue
            withdrawn = RetractionState.from_retractions(reader.read_retractions()).items
            entries = enumerate(reader.read_items().items())
            active = dict(entry for item_id, entry in entries if item_id not in withdrawn)
        has_same_source = _get_source(config.command) in map(_get_source, commands)
        if has_same_key or has_same_source or active == hashes:
            obstacle = _find_obstacle(config, legs[-1], active, hashes)
            if obstacle is None and config.responses is not None:
                obstacle = _find_response_obstacle(store, session, config, identity)
            yield _Candidate(session, legs, changed_keys, obstacle)


def _find_response_obstacle(
    store: Store, session: StoredSession, config: SessionConfig, identity: SessionIdentity
) -> str | None:
    """Return why the table of `config` and `identity` cannot continue `session` in `store`."""
    with store.open_reader(session) as reader:
        labels = list(reader.read_items())
        contexts, blocks = reader.read_contexts(), reader.read_response_blocks()
    state = SessionState(contexts=contexts, response_blocks=blocks)
    changes = detect_response_changes(config, identity, labels, state)
    assert changes is not None
    if 2 * (outdated_count := int(changes.is_outdated.sum())) >= changes.compared_count:
        return "most of the responses changed"
    # A new session reuses the votes that still apply, and the old one keeps the others.
    if outdated_count and config.oracle.shares_answers:
        return "responses were edited or removed"
    return None


def _find_obstacle(
    config: SessionConfig,
    leg: Leg,
    stored_hashes: Mapping[str, str | None],
    hashes: Mapping[str, str | None],
) -> str | None:
    """Return why `config`, whose items have `hashes`, cannot follow `leg` and `stored_hashes`."""
    strategy, plan = config.strategy, leg.plan
    if (plan.strategy, plan.options) != (strategy.name, strategy.get_options()):
        return "the strategy changed"
    if config.seed not in (None, plan.seed):
        return "the seed changed"
    unchanged_count = len(stored_hashes.items() & hashes.items())
    if 2 * unchanged_count <= len(stored_hashes):
        return "most of the items changed"
    # A session identifies items by label. Reuse goes by content, and so survives renaming too.
    if config.oracle.shares_answers and unchanged_count < min(len(stored_hashes), len(hashes)):
        return "items were edited or renamed"
    return None


def _get_source(command: Mapping[str, Any]) -> Path | None:
    if command["items"] is None:
        return None
    return Path(command["folder"], Path(command["items"]).expanduser()).resolve()
