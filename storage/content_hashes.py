"""The hashes by which the store recognises the content of items. They are stored data."""

import dataclasses
from collections.abc import Mapping, Set
from datetime import date, time, timedelta
from enum import Enum
from numbers import Number
from pathlib import Path
from typing import Any
from uuid import UUID

import attrs
import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.utils.digests import compute_bytes_digest, compute_digest, to_canonical_json

PARTIAL_HASH_PREFIX = "partial:"  # of an item whose content could not all be hashed
_SCALAR_TYPES = (date, time, timedelta, Enum, Number, UUID)


@attrs.frozen
class MissingContent:
    """The payload of a withdrawn item whose content no longer exists."""

    content_hash: str


def compute_content_hashes(items: Items) -> list[str | None]:
    """Return the hash of each of `items`, or None where its label is its content."""
    if isinstance(items.payloads, range):
        return [None] * len(items)
    return [
        None
        if isinstance(payload, str | int | float) and str(payload) == label
        else hash_payload(payload)
        for label, payload in zip(items.labels, items.text_payloads, strict=True)
    ]


def hash_payload(payload: object) -> str:
    """Return the hash of `payload`, with `PARTIAL_HASH_PREFIX` if it omits a part."""
    if isinstance(payload, MissingContent):
        return payload.content_hash
    skipped: list[object] = []
    content_hash = compute_digest(_serialize_content(payload, skipped))
    return PARTIAL_HASH_PREFIX + content_hash if skipped else content_hash


def _serialize_content(value: Any, skipped: list[object]) -> Any:
    """Return `value` as JSON, and append to `skipped` the parts that vary between processes."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Path):
        try:
            if value.is_file():
                return compute_bytes_digest(value.read_bytes())
        except OSError as error:
            raise InputError(f"The item {value} cannot be read: {error.strerror}.") from error
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist() if value.dtype == object else value.tobytes()
    if isinstance(value, bytes):
        return compute_bytes_digest(value)
    if isinstance(value, Mapping | Set):
        entries = value.items() if isinstance(value, Mapping) else value
        return sorted(to_canonical_json(_serialize_content(entry, skipped)) for entry in entries)
    if isinstance(value, list | tuple):
        return [_serialize_content(entry, skipped) for entry in value]
    if dataclasses.is_dataclass(value) or attrs.has(type(value)):
        fields = attrs.fields(type(value)) if attrs.has(type(value)) else dataclasses.fields(value)
        return [_serialize_content(getattr(value, field.name), skipped) for field in fields]
    if isinstance(value, _SCALAR_TYPES):
        return repr(value)
    # Other objects may contain addresses or caches, which would look like edits.
    skipped.append(value)
    return str(value) if isinstance(value, Path) else type(value).__name__
