"""The content of a study's items, and the responses that serve their files."""

from contextlib import suppress
from typing import Any

import attrs
from starlette.responses import FileResponse, JSONResponse, Response

from duelrank.core.errors import InputError
from duelrank.core.session_state import AssignedQuestion
from duelrank.oracles.content import ItemContent
from duelrank.web.keys import StudyKeys
from duelrank.web.metadata import AnonymousCopies
from duelrank.web.source import SourceScanner

_MAX_BUFFERED_BYTES = 2**20  # streaming switches threads for each chunk, which delays votes

# An item runs no script and makes no request, even when it is opened in its own tab.
_SANDBOX_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; "
    "frame-ancestors 'self'"
)
# Browsers do not start their PDF viewers in a sandbox, but isolate them from the origin.
_PDF_POLICY = "script-src 'none'; frame-ancestors 'self'"


@attrs.frozen
class MediaEntry:
    """One item as the judges see it.

    Attributes:
        content: What is shown, or None if the source no longer had it when the study started.
        content_hash: The stored hash, to which the votes refer.
        revision: How many times the organiser has replaced the content.
    """

    content: ItemContent | None
    content_hash: str | None
    revision: int = 0


class ItemMedia:
    """The `entries` of the items, by item id. Any thread may call `create_response`.

    Args:
        keys: Derives the secrets in the URLs of item files.
        scanner: Hashes a file before it is served.
    """

    def __init__(self, keys: StudyKeys, scanner: SourceScanner) -> None:
        self._keys, self._scanner, self._copies = keys, scanner, AnonymousCopies()
        self.entries: dict[int, MediaEntry] = {}
        self.item_ids_by_secret: dict[str, int] = {}

    def set_entry(self, item_id: int, entry: MediaEntry) -> None:
        """Show `entry` for `item_id`. Each revision has its own URL, since browsers cache files."""
        if item_id in self.entries:
            self.item_ids_by_secret.pop(self._derive_secret(item_id), None)
        self.entries[item_id] = entry
        if entry.content is not None and entry.content.file is not None:
            self.item_ids_by_secret[self._derive_secret(item_id)] = item_id

    @property
    def has_files(self) -> bool:
        return bool(self.item_ids_by_secret)

    def get_revision(self, assigned: AssignedQuestion) -> int:
        """Return a number that grows whenever an item of `assigned` is replaced."""
        return sum(self.entries[item_id].revision for item_id in assigned.pair)

    def serialize_question(self, assigned: AssignedQuestion) -> dict[str, Any]:
        """Return the "left" and "right" from which a page renders `assigned`."""
        return {
            "left": self._serialize_item(assigned.left),
            "right": self._serialize_item(assigned.right),
        }

    def _serialize_item(self, item_id: int) -> dict[str, str]:
        content = self.entries[item_id].content
        assert content is not None
        if content.file is None:
            return {"kind": content.kind, "content": content.data}
        return {"kind": content.kind, "url": f"/item/{self._derive_secret(item_id)}"}

    def create_response(self, item_id: int, is_partial_request: bool) -> Response:
        """Return `item_id`'s file without metadata, streamed if large or `is_partial_request`."""
        entry = self.entries[item_id]
        content = entry.content
        assert content is not None
        assert content.file is not None
        headers = {
            "content-security-policy": _PDF_POLICY if content.kind == "pdf" else _SANDBOX_POLICY,
            "cache-control": "private, max-age=86400",
        }
        with suppress(OSError, InputError):
            status = content.file.stat()
            if self._scanner.compute_file_hash(content.file, status) == entry.content_hash:
                copy = self._copies.get_copy(content, entry.content_hash)
                assert copy.file is not None
                status = copy.file.stat()
                if status.st_size <= _MAX_BUFFERED_BYTES and not is_partial_request:
                    return Response(copy.file.read_bytes(), 200, headers, copy.media_type)
                return FileResponse(copy.file, 200, headers, copy.media_type, stat_result=status)
        return JSONResponse({"error": "This item's file was changed or removed."}, 410)

    def _derive_secret(self, item_id: int) -> str:
        return self._keys.derive_item_secret(item_id, self.entries[item_id].revision)
