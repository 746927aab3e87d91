"""What has changed in the oracle and the items since a stored session last ran."""

from collections.abc import Container, Mapping
from typing import Any

import attrs
import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.outcomes import Status
from duelrank.core.session_state import Retraction, RetractionKind, RetractionState, SessionState
from duelrank.core.utils.text import format_labels
from duelrank.session.config import SessionConfig
from duelrank.session.fingerprints import SessionIdentity

# These determine how the logged answers are modelled.
_IMMUTABLE_KEYS = ("kind", "fresh", "ordered", "sided", "query", "leaderboard")
_RESTORED = "restored items"


@attrs.frozen(eq=False)
class Changes:
    """The difference between a run's arguments and the session that it continues.

    Attributes:
        items: The stored items in the order of their ids, followed by the added ones.
        content_hashes: The current hash of each of `items`.
        fingerprint: The oracle's fingerprint if it has changed, or else None.
        edited_hashes: The new hash of each item whose content has changed, by label.
        retractions: These withdraw removed items, restore returned ones, and undo the votes on
            edited ones.
        descriptions: The changes, for the reason of the new leg.
    """

    items: Items
    content_hashes: list[str | None]
    fingerprint: Mapping[str, Any] | None
    edited_hashes: Mapping[str, str | None]
    retractions: list[Retraction]
    descriptions: list[str]

    def apply_rejections(
        self, rejected_ids: Container[int], withdrawals: list[Retraction]
    ) -> Changes:
        """Return a copy that adds `withdrawals`, and restores none of the `rejected_ids`."""
        retractions = [
            retraction
            for retraction in self.retractions
            if retraction.kind is not RetractionKind.RESTORE
            or retraction.item_id not in rejected_ids
        ]
        descriptions = list(self.descriptions)
        if all(retraction.kind is not RetractionKind.RESTORE for retraction in retractions):
            descriptions = [text for text in descriptions if text != _RESTORED]
        if withdrawals:
            descriptions.append("rejected items")
        return attrs.evolve(self, retractions=retractions + withdrawals, descriptions=descriptions)


def list_changed_keys(stored: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    """Return the keys whose values differ between the `stored` and `current` fingerprints."""
    return [key for key in {**stored, **current} if stored.get(key) != current.get(key)]


def describe_accept_option(config: SessionConfig) -> str:
    """Return the option that accepts changes, in the interface of `config`."""
    return config.choose_hint("--accept-changes", "accept_changes=True")


def detect_changes(
    name: str,
    config: SessionConfig,
    identity: SessionIdentity,
    stored_fingerprint: Mapping[str, Any],
    stored_hashes: Mapping[str, str | None],
    state: SessionState,
) -> Changes:
    """Compare `config` and its `identity` with what the session `name` has stored.

    `stored_fingerprint` describes its oracle, `stored_hashes` its items, and `state` its log.

    Raises:
        InputError: If a change needs `config.accept_changes`, or cannot be accepted.
    """
    changed_keys = list_changed_keys(stored_fingerprint, identity.fingerprint)
    _check_oracle_change(name, config, changed_keys)
    items, hashes = config.items, identity.content_hashes
    labels, withdrawn = (
        list(stored_hashes),
        RetractionState.from_retractions(state.retractions).items,
    )
    indices = [items.ids_by_label.get(label, -1) for label in labels]
    removed = [id_ for id_, index in enumerate(indices) if index < 0 and id_ not in withdrawn]
    # A study lists its withdrawn items too, and its organiser restores them.
    restored = [id_ for id_ in sorted(withdrawn) if indices[id_] >= 0 and not config.is_study]
    edited = [
        id_
        for id_, (index, stored_hash) in enumerate(
            zip(indices, stored_hashes.values(), strict=True)
        )
        if index >= 0 and hashes[index] != stored_hash
    ]
    _check_item_changes(
        name, config, [labels[id_] for id_ in removed], [labels[id_] for id_ in edited]
    )

    answers = state.answers
    # Failures count too, so that an item that was repaired is asked about again.
    is_outdated = answers.has_any_item(edited)
    is_outdated &= ~answers.has_status(Status.WITHDRAWN, Status.UNSERVED)
    outdated = np.setdiff1d(
        np.flatnonzero(is_outdated), RetractionState.from_retractions(state.retractions).answers
    )
    retractions = [
        *(Retraction(RetractionKind.WITHDRAW, item_id=id_) for id_ in removed),
        *(Retraction(RetractionKind.RESTORE, item_id=id_) for id_ in restored),
        *(Retraction(RetractionKind.UNDO, answer=int(index)) for index in outdated),
    ]
    descriptions = {
        f"accepted a change of the oracle's {', '.join(changed_keys)}": changed_keys,
        "removed items": removed,
        _RESTORED: restored,
        "edited items": edited,
    }
    indices += [index for label, index in items.ids_by_label.items() if label not in stored_hashes]
    return Changes(
        _align_items(items, indices, labels),
        [
            hashes[index] if index >= 0 else stored_hashes[labels[id_]]
            for id_, index in enumerate(indices)
        ],
        identity.fingerprint if changed_keys else None,
        {labels[id_]: hashes[indices[id_]] for id_ in edited},
        retractions,
        [description for description, entries in descriptions.items() if entries],
    )


def _check_oracle_change(name: str, config: SessionConfig, changed_keys: list[str]) -> None:
    can_accept = not config.is_study and set(changed_keys).isdisjoint(_IMMUTABLE_KEYS)
    if not changed_keys or (can_accept and config.accept_changes):
        return
    hint = "Restore it, or start a new session."
    if can_accept:
        hint = f"If its answers are still valid, add {describe_accept_option(config)} to keep them."
    raise InputError(
        f"Session {name!r} cannot continue with a different oracle. What changed: "
        f"{', '.join(changed_keys)}. {hint}"
    )


def _check_item_changes(
    name: str, config: SessionConfig, removed: list[str], edited: list[str]
) -> None:
    """Reject `removed` or `edited` items, unless `config` accepts them or names no session."""
    if config.accept_changes or config.name is None or not (removed or edited):
        return
    if removed:
        problem, effect = f" without its items {format_labels(removed)}", "withdraw them"
    else:
        problem = f", because the content of {format_labels(edited)} has changed"
        effect = "discard the votes on the old content"
    alternative = f"add {describe_accept_option(config)} to {effect}"
    if config.is_study and config.responses is None:
        alternative = "start a new session"
    raise InputError(f"Session {name!r} cannot continue{problem}. Restore them, or {alternative}.")


def _align_items(items: Items, indices: list[int], labels: list[str]) -> Items:
    """Return `items` at `indices`. Where an index is -1, the item is the stored label."""
    if indices == list(range(len(items))):
        return items
    keys = [items.keys[index] if index >= 0 else labels[id_] for id_, index in enumerate(indices)]
    # A withdrawn item is never shown. It gets the last payload, to pass `Oracle.prepare`.
    selected = items.select(indices)
    return Items(keys, selected.payloads, index=selected.index)
