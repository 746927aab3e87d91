"""Canonical JSON and its SHA-256, for fingerprints and the digest chain."""

import hashlib
import json

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def to_canonical_json(value: object) -> str:
    """Return `value` as JSON with sorted keys and no whitespace."""
    return _ENCODER.encode(value)


def compute_bytes_digest(data: bytes) -> str:
    """Return the SHA-256 of `data` in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def compute_digest(value: object) -> str:
    """Return the SHA-256 of the canonical JSON of `value` in hexadecimal."""
    return compute_bytes_digest(to_canonical_json(value).encode())
