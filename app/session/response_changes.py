"""What has changed in a leaderboard's contexts and responses since its session last ran."""

import attrs
import numpy as np

from duelrank.core.answers import NO_ID
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.outcomes import Status
from duelrank.core.response_blocks import (
    ContextKey,
    ResponseBlock,
    merge_blocks,
    serialize_descriptions,
)
from duelrank.core.responses import Responses, format_response
from duelrank.core.session_state import Retraction, RetractionKind, RetractionState, SessionState
from duelrank.core.utils.arrays import BoolArray, IntArray, to_id_array
from duelrank.core.utils.text import format_count
from duelrank.session.changes import describe_accept_option
from duelrank.session.config import SessionConfig
from duelrank.session.fingerprints import SessionIdentity


@attrs.frozen(eq=False)
class ResponseChanges:
    """The difference between a run's table and the responses that its session has stored.

    Attributes:
        responses: The table, with the session's item ids and context ids.
        contexts: What identifies each of those contexts.
        added_contexts: The last of `contexts`, which are not stored yet.
        block: The responses to store in the next leg.
        is_outdated: By item and context, whether the stored response was edited or removed.
        compared_count: The number of stored responses of the items that the run has.
        descriptions: The changes, for the reason of the new leg.
    """

    responses: Responses
    contexts: list[ContextKey]
    added_contexts: list[ContextKey]
    block: ResponseBlock
    is_outdated: BoolArray
    compared_count: int
    descriptions: list[str]


def detect_response_changes(
    config: SessionConfig, identity: SessionIdentity, labels: list[str], state: SessionState
) -> ResponseChanges | None:
    """Compare the table of `config`, as its `identity` hashes it, with the stored `state`.

    `labels` names the session's items, in the order of their ids. With no table, return None.
    """
    if identity.responses is None:
        return None
    table, stored_keys = identity.responses, set(state.contexts)
    table_ids = {key: index for index, key in enumerate(identity.contexts)}
    added_contexts = [key for key in identity.contexts if key not in stored_keys]
    keys = [*state.contexts, *added_contexts]
    context_ids = [table_ids.get(key, NO_ID) for key in keys]
    item_ids = to_id_array([config.items.ids_by_label.get(label, NO_ID) for label in labels])
    # A removed context is never shown. It gets the last payload, to pass `Oracle.set_contexts`.
    contexts = Items(
        [
            key.label if index == NO_ID else table.contexts.keys[index]
            for key, index in zip(keys, context_ids, strict=True)
        ],
        [table.contexts.payloads[index] for index in context_ids],
    )
    responses = table.select_items(item_ids).select_contexts(to_id_array(context_ids), contexts)

    old_hashes, old_descriptions = merge_blocks(state.response_blocks, len(labels), len(keys))
    assert responses.content_hashes is not None
    hashes = np.where(responses.is_present, responses.content_hashes, np.array(None))
    descriptions = serialize_descriptions(responses)
    # A withdrawn item keeps its responses, so that its votes count again if it returns.
    is_listed = (item_ids != NO_ID)[:, None]
    was_present, has_new_hash = old_hashes.astype(bool) & is_listed, hashes != old_hashes
    is_changed = is_listed & (has_new_hash | (descriptions != old_descriptions))
    rows, columns = map(to_id_array, np.nonzero(is_changed))
    masks = {
        "added responses": is_changed & ~was_present,
        "edited responses": was_present & has_new_hash & responses.is_present,
        "removed responses": was_present & ~responses.is_present,
        "changed covariates or categories": is_changed & ~has_new_hash,
    }
    return ResponseChanges(
        responses,
        keys,
        added_contexts,
        ResponseBlock(len(state.legs), rows, columns, hashes[is_changed], descriptions[is_changed]),
        was_present & has_new_hash,
        int(was_present.sum()),
        [description for description, mask in masks.items() if mask.any()],
    )


def retract_outdated_answers(
    name: str, config: SessionConfig, changes: ResponseChanges, items: Items, state: SessionState
) -> list[Retraction]:
    """Undo the answers in `state` about the responses that `changes` edits or removes.

    `name` is the session's, and `items` are its items.

    Raises:
        InputError: If that discards a vote, and `config` does not accept changes.
    """
    answers = state.answers
    if not len(answers) or not changes.is_outdated.any():
        return []
    assert answers.context_ids is not None
    ids = answers.get_id_matrix()
    is_affected = changes.is_outdated[ids, answers.context_ids[:, None]] & (ids != NO_ID)
    is_affected[list(RetractionState.from_retractions(state.retractions).answers)] = False
    # Failures count too, so that a response that was repaired is asked about again.
    is_affected[answers.has_status(Status.WITHDRAWN, Status.UNSERVED)] = False
    rows: IntArray = np.flatnonzero(is_affected.any(axis=1))
    if len(vote_rows := rows[answers.is_vote[rows]]) and not config.accept_changes:
        row = vote_rows[0]
        example = format_response(
            items.get_label(ids[row][is_affected[row]][0]),
            changes.responses.contexts.get_label(answers.context_ids[row]),
        )
        raise InputError(
            f"Session {name!r} cannot continue, because it has "
            f"{format_count(len(vote_rows), 'vote')} on responses or contexts that were edited or "
            f"removed, such as {example}. Restore them, add {describe_accept_option(config)} to "
            f"discard those votes, or {config.new_session_hint}."
        )
    return [Retraction(RetractionKind.UNDO, answer=row) for row in rows.tolist()]
