"""The current content of a study's source, which may be edited while the study runs."""

import os
import threading
from contextlib import suppress
from pathlib import Path

import attrs

from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.responses import Responses
from duelrank.storage.content_hashes import compute_content_hashes
from duelrank.storage.files.items import read_items
from duelrank.storage.files.source import STANDARD_INPUT, expand_path

type FileVersion = tuple[int, int, int]


@attrs.frozen(eq=False)
class SourceScan:
    """A source's `items`, the content hash of each by label, and a leaderboard's `responses`."""

    items: Items
    hashes: dict[str, str | None]
    responses: Responses | None = None

    def select_items(self, labels: list[str]) -> Items:
        """Return the items with `labels`."""
        return self.items.select([self.items.ids_by_label[label] for label in labels])


class SourceScanner:
    """Reads the items in `location`, and hashes only what has changed. It is thread-safe.

    Args:
        location: The path of a file or a directory.
        excluded_files: The study's own files, which are never items.

    Attributes:
        latest_scan: The result of the latest scan that succeeded.
    """

    def __init__(self, location: str, *excluded_files: Path | None) -> None:
        if location == STANDARD_INPUT:
            raise InputError("ITEMS must be a file or directory, since a study rereads it.")
        self._location, self._excluded_files = location, excluded_files
        self._path = expand_path(location)
        self.is_directory = self._path.is_dir()
        self._lock = threading.Lock()
        self._hashes_by_file: dict[Path, tuple[FileVersion, str | None]] = {}
        self._versions = self._read_versions()
        self.latest_scan = self._read_source()

    def scan_source(self) -> SourceScan:
        """Update and return `latest_scan`. Raise `InputError` if the source cannot be read."""
        with self._lock:
            if (versions := self._read_versions()) != self._versions:
                self.latest_scan, self._versions = self._read_source(), versions
            return self.latest_scan

    def compute_file_hash(self, file: Path, status: os.stat_result) -> str | None:
        """Return the content hash of `file`. It is cached while the file's `status` is the same."""
        version, cached = _get_version(status), self._hashes_by_file.get(file)
        if cached is None or cached[0] != version:
            (content_hash,) = compute_content_hashes(Items([file.name], [file]))
            cached = self._hashes_by_file[file] = version, content_hash
        return cached[1]

    def _read_versions(self) -> dict[str, FileVersion]:
        versions = {}
        with suppress(OSError):  # `_read_source` reports the error
            if not self.is_directory:
                return {"": _get_version(self._path.stat())}
            with os.scandir(self._path) as entries:
                for entry in entries:
                    with suppress(OSError):  # a broken link, or a file that was just removed
                        versions[entry.name] = _get_version(entry.stat())
        return versions

    def _read_source(self) -> SourceScan:
        items = read_items(self._location, *self._excluded_files)
        items = Items(items.keys, items.text_payloads, table=items.table)
        try:
            hashes = (
                [self.compute_file_hash(file, file.stat()) for file in items.payloads]
                if self.is_directory
                else compute_content_hashes(items)
            )
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error
        return SourceScan(items, dict(zip(items.labels, hashes, strict=True)))


def _get_version(status: os.stat_result) -> FileVersion:
    # A copy can keep the size and the modification time of the file that it overwrites.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
