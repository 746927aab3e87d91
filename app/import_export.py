"""Importing comparison logs into a store, and exporting them from it."""

import gzip
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.outcomes import Status
from duelrank.core.utils.arrays import IntArray
from duelrank.core.utils.text import escape_unstorable, format_count
from duelrank.sources import load_log
from duelrank.storage.files.export import serialize_log, serialize_query_logs
from duelrank.storage.files.source import (
    STANDARD_INPUT,
    Source,
    expand_path,
    get_suffix,
    is_sqlite_file,
)
from duelrank.storage.store import Store, StoredSession
from duelrank.storage.transfers import import_comparisons, read_answer_times

_EXPORT_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet")


@attrs.frozen
class ImportResult:
    """The outcome of `import_log`.

    Attributes:
        session: The name of the session.
        added: False if the session already contained the whole log.
        comparisons: The number of comparisons added or, if `added` is False, in the log.
        items: The number of items in the log.
        readings: Messages that describe how the columns were interpreted.
        warnings: Messages about the input, such as skipped rows.
    """

    session: str
    added: bool
    comparisons: int
    items: int
    readings: tuple[str, ...]
    warnings: tuple[str, ...]


def import_log(
    comparisons: Any,
    store: Source,
    session: str | None = None,
    *,
    columns: Mapping[str, str] | None = None,
) -> ImportResult:
    """Import a comparison log into a store, with all its columns.

    If the log is a longer version of one that the session contains, only its new rows are added.

    Args:
        comparisons: Any input that `rank` accepts.
        store: A SQLite path or a database URL. The store is created if necessary.
        session: A new session, or an imported one to extend. The default is the file's name.
        columns: The column name for each role that is not detected.
    """
    log = load_log(comparisons, columns, lossless=True)
    if not (comparison_count := len(log.votes().drop_continuations())):
        raise InputError("There are no comparisons to import.")
    name = session or _derive_session_name(comparisons)
    with Store(store, create=True) as open_store:
        new_rows = import_comparisons(open_store, name, log, may_extend=bool(session))
    warnings = log.warnings
    if 0 < len(new_rows) < len(log):
        comparison_count = len(new_rows.votes().drop_continuations())
        warnings += (f"Left out {format_count(len(log) - len(new_rows), 'row')} imported before.",)
    is_added = len(new_rows) > 0
    return ImportResult(name, is_added, comparison_count, len(log.items), log.readings, warnings)


def _derive_session_name(comparisons: Any) -> str:
    first_source = comparisons[0] if isinstance(comparisons, list) else comparisons
    if not isinstance(first_source, str | os.PathLike) or first_source == STANDARD_INPUT:
        return "imported"
    return escape_unstorable(Path(os.fspath(first_source).removesuffix(".gz")).stem)


def export_log(
    store: Source,
    session: str | None = None,
    output: Source | None = None,
    *,
    format: str | None = None,
) -> bytes:
    """Return all the answers of a session as the content of a file.

    Args:
        store: A SQLite path or a database URL.
        session: The name of the session, or of a `rerank` run. It may be None if the store has
            only one session or run.
        output: A path to which the content is also written, gzipped if it ends in .gz.
        format: csv, tsv, json, jsonl or parquet. The default is the extension of `output`, or csv.
    """
    suffix = get_suffix(output).removeprefix(".").replace("ndjson", "jsonl") if output else ""
    file_format = (format or suffix or "csv").lower()
    if file_format not in _EXPORT_FORMATS:
        raise create_unknown_name_error("format", file_format, _EXPORT_FORMATS)
    with Store(store) as open_store, open_store.database.transaction():
        if group := open_store.find_group(session):
            logs = {id_: _read_timed_log(open_store, stored) for id_, stored in group.items()}
            content = serialize_query_logs(logs, file_format)
        else:
            log, timestamps = _read_timed_log(open_store, open_store.get_session(session))
            content = serialize_log(log, timestamps, file_format)
    if output:
        _write_file(expand_path(output), content)
    return content


def export_votes(store: Source, session: str | None) -> bytes:
    """Return the answers of the study `session` in `store` as CSV, without its returned leases.

    Those are no answers, and their outcome `withdrawn` would suggest that an item was.
    """
    with Store(store) as open_store, open_store.database.transaction():
        log, timestamps = _read_timed_log(open_store, open_store.get_session(session))
    is_answer = ~log.answers.has_status(Status.WITHDRAWN)
    log = log.select_rows(is_answer)
    details = {name: column for name, column in log.answers.details.items() if name != "extras"}
    log = attrs.evolve(log, answers=attrs.evolve(log.answers, details=details))
    return serialize_log(log, None if timestamps is None else timestamps[is_answer], "csv")


def _read_timed_log(store: Store, session: StoredSession) -> tuple[Comparisons, IntArray | None]:
    return store.read_log(session), read_answer_times(store, session)


def _write_file(path: Path, content: bytes) -> None:
    if is_sqlite_file(path):
        raise InputError(f"{path} is a database. Export to another file.")
    try:
        path.write_bytes(gzip.compress(content, 6) if path.suffix.lower() == ".gz" else content)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
