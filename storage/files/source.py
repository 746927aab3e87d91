"""Reads the bytes and text of a source: a file or standard input."""

import codecs
import gzip
import io
import os
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from duelrank.core.errors import InputError

Source = str | os.PathLike[str]

STANDARD_INPUT = "-"
MAX_BYTES = 4 * 10**9

PARQUET_SIGNATURE = b"PAR1"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP_SIGNATURE = b"\x1f\x8b"
_SQLITE_SIGNATURE = b"SQLite format 3\0"
_INVISIBLE_CHARACTERS = str.maketrans({"\xa0": " ", "\u200b": None, "\ufeff": None, "\0": "\\x00"})
_CHUNK_SIZE = 2**20
_MAX_UNMEASURED_BYTES = 2**28


def expand_path(source: Source) -> Path:
    """Return the path of `source`, with a leading ~ expanded."""
    return Path(os.path.expanduser(source))  # noqa: PTH111  (Path's own raises for an unknown user)


def is_store_location(source: Source) -> bool:
    """Return whether `source` is a database URL or a SQLite file by its suffix or content."""
    has_suffix = str(source).endswith((".db", ".sqlite", ".sqlite3"))
    return "://" in str(source) or has_suffix or is_sqlite_file(expand_path(source))


def is_sqlite_file(path: Path) -> bool:
    """Return whether `path` is a SQLite database. A pipe is not read, since that consumes it."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_SQLITE_SIGNATURE)) == _SQLITE_SIGNATURE
    return False


def get_source_name(source: Source) -> str:
    """Return the name of `source` for messages."""
    return "Standard input" if source == STANDARD_INPUT else str(source)


def get_suffix(source: Source) -> str:
    """Return the suffix of `source` in lower case, ignoring a final .gz."""
    return Path(os.fspath(source).lower().removesuffix(".gz")).suffix


def read_bytes(source: Source) -> bytes:
    """Return the content of `source`, decompressed if it is gzip."""
    source_name = get_source_name(source)
    try:
        if source == STANDARD_INPUT:
            data = b"".join(_read_chunks(source_name, sys.stdin.buffer))
        else:
            check_size(source_name, expand_path(source).stat().st_size)
            data = expand_path(source).read_bytes()
        if data.startswith(_GZIP_SIGNATURE):
            data = _decompress(source_name, data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{source_name} is a corrupt gzip file.") from error
    except OSError as error:
        raise InputError(f"{source_name} cannot be read: {error.strerror}.") from error
    if data.startswith(_SQLITE_SIGNATURE):
        raise InputError(f"{source_name} is a SQLite database, such as a store, and not a table.")
    return data


def _decompress(source_name: str, data: bytes) -> bytes:
    """Decompress `data`. Large content is measured first, so that too much is never held."""
    chunks = _read_chunks(source_name, gzip.GzipFile(fileobj=io.BytesIO(data)))
    head = list(islice(chunks, _MAX_UNMEASURED_BYTES // _CHUNK_SIZE))
    if not sum(map(len, chunks)):
        return b"".join(head)
    head.clear()
    return gzip.GzipFile(fileobj=io.BytesIO(data)).read()


def _read_chunks(source_name: str, stream: Any) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK_SIZE):
        check_size(source_name, size := size + len(chunk))
        yield chunk


def check_size(source_name: str, size: int) -> None:
    """Raise InputError about `source_name` if `size` exceeds `MAX_BYTES`."""
    if size > MAX_BYTES:
        limit = f"{MAX_BYTES / 1e9:g} GB"
        raise InputError(f"{source_name} is over the limit of {limit}. Remove unused columns.")


def normalize_text(text: str) -> str:
    """Return `text` trimmed, in Unicode NFC, and without invisible characters."""
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE_CHARACTERS).strip()


def normalize_utf8(source_name: str, data: bytes) -> bytes:
    """Return `data` with LF line endings and no byte-order mark.

    Raises:
        InputError: If `data` is not UTF-8 text. The message names `source_name`.
    """
    encoding_error = InputError(f"{source_name} is not UTF-8 text. Save it as UTF-8.")
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        raise encoding_error from error
    if b"\0" in data:
        raise encoding_error
    data = data.removeprefix(codecs.BOM_UTF8)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
