"""A study's link secrets. All derive from one key, which is in a file and never in the store."""

import base64
import hmac
import os
import secrets
from pathlib import Path

from duelrank.core.errors import InputError
from duelrank.core.utils.digests import to_canonical_json

_KEY_BYTES = 32
_SECRET_BYTES = 20


class UnknownLinkError(InputError):
    def __init__(self) -> None:
        super().__init__("This link is not valid. Check that all of it was copied.")


class StudyKeys:
    """Derives secrets from `key`. The JSON value `study_id` separates studies that share a key."""

    def __init__(self, key: bytes, study_id: object) -> None:
        self._key, self._study_id = key, study_id
        self.organiser_secret = self._derive_secret("organiser")
        self.shared_secret = self._derive_secret("shared")

    def derive_judge_secret(self, judge_number: int) -> str:
        """Return the secret in a judge's link, which starts with `judge_number`."""
        return f"{judge_number}-{self._derive_secret('judge', judge_number)}"

    def derive_item_secret(self, item_id: int, revision: int) -> str:
        """Return the secret in the URL of an item's `revision`. It does not reveal `item_id`."""
        return self._derive_secret("item", item_id, revision)

    def _derive_secret(self, *subject: object) -> str:
        message = to_canonical_json([self._study_id, *subject]).encode()
        digest = hmac.digest(self._key, message, "sha256")
        return base64.b32encode(digest[:_SECRET_BYTES]).decode().lower()


def verify_secret(actual: str, expected: str) -> None:
    """Raise `UnknownLinkError` unless `actual` equals `expected`. It compares in constant time."""
    if not hmac.compare_digest(actual.encode(errors="replace"), expected.encode()):
        raise UnknownLinkError


def read_or_create_key(path: Path) -> bytes:
    """Return the key in the file `path`. A missing file is created, readable only by its owner."""
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(secrets.token_bytes(_KEY_BYTES))
                file.flush()
                os.fsync(file.fileno())
        key = path.read_bytes()
    except OSError as error:
        raise InputError(f"The key file {path} cannot be used: {error.strerror}.") from error
    if len(key) != _KEY_BYTES:
        raise InputError(
            f"The key file {path} must have {_KEY_BYTES} bytes, got {len(key):,}. Restore it, or "
            "delete it to generate new links."
        )
    return key
