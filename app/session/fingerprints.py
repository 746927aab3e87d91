"""The hashes that identify a session's oracle, items and command. They are stored data."""

import hashlib
import json
from typing import Any

import attrs
import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.response_blocks import ContextKey
from duelrank.core.responses import Responses
from duelrank.core.utils.arrays import to_object_array
from duelrank.core.utils.digests import compute_digest, to_canonical_json
from duelrank.session.config import SessionConfig
from duelrank.storage.content_hashes import (
    PARTIAL_HASH_PREFIX,
    compute_content_hashes,
    hash_payload,
)

_HASH_BYTES = 16  # of a response, since a session may store a million


@attrs.frozen
class SessionIdentity:
    """What a run is compared with stored sessions by.

    Attributes:
        fingerprint: The oracle's fingerprint, as it reads back from the store.
        content_hashes: The hash of each item, or None where its label is its content.
        command_key: A digest that is equal for identical commands, or for identical Python calls
            that name no session. It is None for any other call.
        contexts: In a leaderboard, what identifies each context.
        responses: In a leaderboard, the responses with their hashes.
    """

    fingerprint: dict[str, Any]
    content_hashes: list[str | None]
    command_key: str | None
    contexts: list[ContextKey] = attrs.field(factory=list)
    responses: Responses | None = None


def compute_identity(config: SessionConfig) -> SessionIdentity:
    """Return the oracle fingerprint, content hashes and command key of `config`."""
    try:
        fingerprint = json.loads(to_canonical_json(config.oracle.fingerprint()))
    except (TypeError, ValueError) as error:
        raise InputError(f"The oracle's settings must be JSON: {error}") from error
    if config.query is not None:
        fingerprint["query"] = hash_payload(config.query)
    contexts, responses = [], config.responses
    if responses is not None:
        fingerprint["leaderboard"] = True
        context_hashes = compute_content_hashes(responses.contexts)
        contexts = list(map(ContextKey, responses.contexts.labels, context_hashes, strict=True))
        responses = _hash_responses(responses)
    hashes = config.content_hashes or compute_content_hashes(config.items)
    identity = SessionIdentity(fingerprint, hashes, None, contexts, responses)
    # A free oracle has nothing to buy twice, and a loop over simulations expects new runs.
    if config.command is None and (config.name is not None or config.oracle.free):
        return identity
    items, strategy = sorted(zip(config.items.labels, hashes, strict=True)), config.strategy
    parts = [items, fingerprint, strategy.name, strategy.get_options(), config.seed]
    if config.command is None:
        parts.append(_describe_call(config, identity))
    return attrs.evolve(identity, command_key=compute_digest(parts))


def _describe_call(config: SessionConfig, identity: SessionIdentity) -> list[Any]:
    """Return what else distinguishes the Python call `config`, which has no item source."""
    function_name = getattr(getattr(config.oracle, "fn", None), "__qualname__", None)
    contexts = [[context.label, context.content_hash] for context in identity.contexts]
    return [config.goal.k, config.oracle.reuse, function_name, contexts, _list_responses(identity)]


def _list_responses(identity: SessionIdentity) -> list[str | None]:
    """Return the hashes of the responses of `identity`, row by row."""
    if identity.responses is None or identity.responses.content_hashes is None:
        return []
    return list(identity.responses.content_hashes.ravel())


def is_fully_identified(config: SessionConfig, identity: SessionIdentity) -> bool:
    """Return whether an equal `identity` implies the same oracle and content as in `config`."""
    hashes = [*identity.content_hashes, *_list_responses(identity)]
    hashes += [identity.fingerprint.get("query"), *(key.content_hash for key in identity.contexts)]
    oracle = config.oracle
    # The calling program can change the globals of a loaded function, which `reuse` rules out.
    is_determined = oracle.is_identified and (oracle.reuse or bool(oracle.settings()))
    return is_determined and not any(
        content_hash.startswith(PARTIAL_HASH_PREFIX) for content_hash in filter(None, hashes)
    )


def _hash_responses(responses: Responses) -> Responses:
    assert responses.payloads is not None
    hashes = np.full(responses.is_present.shape, None)
    hashes[responses.is_present] = to_object_array(
        [
            hashlib.sha256(payload.encode("utf-8", "surrogatepass")).digest()[:_HASH_BYTES].hex()
            if isinstance(payload, str)
            else hash_payload(payload)
            for payload in responses.payloads[responses.is_present].tolist()
        ]
    )
    return attrs.evolve(responses, content_hashes=hashes)
