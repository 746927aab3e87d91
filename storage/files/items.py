"""Reads the items to rank from a list, a table or a directory."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any

from duelrank.core.errors import InputError
from duelrank.core.items import CONTENT_COLUMNS, LABEL_COLUMNS, Items
from duelrank.core.release import DEFAULT_STORE
from duelrank.core.utils.text import escape_unstorable, format_labels, normalize_name
from duelrank.storage.files import source
from duelrank.storage.files.numbers import parse_numbers
lazy from duelrank.storage.files.formats.grid import SEPARATORS, round_decimals, sample_rows
lazy from duelrank.storage.files.formats.table import Table, parse_table

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_BINARY_SIGNATURES = (source.PARQUET_SIGNATURE, *source.WORKBOOK_SIGNATURES)
_NUMBER = re.compile(r"\W{0,2}\d[\d.,]*%?")
_JSON_START = re.compile(r"\s*[\[{]")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_STORE_SIDECAR_SUFFIX = re.compile(r"(-wal|-shm|-journal|-\d+\.lock|\.key)$")


def read_items(location: str, *excluded_files: Path | None, with_numbers: bool = False) -> Items:
    """Read and validate items.

    Args:
        location: The path of a file or directory, or "-" for standard input.
        excluded_files: The program's own files, such as its store, which are never items.
        with_numbers: Whether to apply `parse_numbers` to a format that has no types of its own.
    """
    path, source_name = source.expand_path(location), source.get_source_name(location)
    if location != source.STANDARD_INPUT and path.is_dir():
        items = _read_directory(path, [path / DEFAULT_STORE, *filter(None, excluded_files)])
    elif (data := source.read_bytes(location)).startswith(_BINARY_SIGNATURES):
        items = _parse_item_table(source_name, data)
    else:
        text = _strip_markdown_fence(source.normalize_utf8(source_name, data).decode())
        suffix = source.get_suffix(location)
        if suffix in _TABLE_SUFFIXES or _looks_like_table(text, suffix == ".txt"):
            items = _parse_json_list(text, suffix) or _parse_item_table(source_name, text.encode())
        else:
            items = Items(list(filter(None, map(source.normalize_text, text.split("\n")))))
        if with_numbers and len(items) and not _JSON_START.match(text):
            items = parse_numbers(items)
    try:
        return items.validate()
    except InputError as error:
        raise InputError(f"{source_name}: {error}") from error


def _strip_markdown_fence(text: str) -> str:
    match = re.fullmatch(r"\s*```\w*\s*\n(.*)\n```\s*", text, re.DOTALL)
    return match[1] if match else text


def _read_directory(directory: Path, excluded_files: Sequence[Path]) -> Items:
    """Return an item for each visible file, with its name as label and its path as payload."""
    resolved = directory.resolve()
    excluded = {file.name for file in excluded_files if file.parent.resolve() == resolved}

    def is_item(file: Path) -> bool:
        is_excluded = file.name in excluded or _STORE_SIDECAR_SUFFIX.sub("", file.name) in excluded
        is_hidden = file.name.startswith(".") or file.name.lower() in _SYSTEM_FILES
        return file.is_file() and not (is_excluded or is_hidden)

    try:
        files = sorted(file.absolute() for file in directory.iterdir() if is_item(file))
    except OSError as error:
        raise InputError(f"{directory} cannot be read: {error.strerror}.") from error
    return Items([file.name for file in files], files)


def _looks_like_table(text: str, is_txt: bool) -> bool:
    """Return whether `text` is JSON or has a header. With `is_txt`, only clear evidence counts."""
    text = text.strip()
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return bool(json.loads(text))
    if not is_txt and text.partition("\n")[0].strip().lower() in LABEL_COLUMNS:
        return True
    for separator in SEPARATORS:
        rows = [row for row in sample_rows(text, separator) if any(row)]
        table = list(dropwhile(lambda row: len(row) < 2, rows))  # without title rows
        # The sample may end within its last row.
        if len(table) < 2 or any(len(row) != len(table[0]) for row in table[1:-1] or table):
            continue
        has_numeric_column = any(
            name and not any(map(str.isdigit, name)) and all(map(_NUMBER.fullmatch, cells))
            for name, *cells in zip(*table, strict=False)
        )
        if _is_header(table[0], table[1]) or (has_numeric_column and table == rows and not is_txt):
            return True
    return False


def _parse_json_list(text: str, suffix: str) -> Items | None:
    """Return the items of a JSON list of strings and numbers, or None for any other `text`."""
    try:
        values, literals = json.loads(text), json.loads(text, parse_int=str, parse_float=str)
    except ValueError, RecursionError:
        return None
    if not isinstance(literals, list) or not all(isinstance(literal, str) for literal in literals):
        return None
    entries = [
        (label, label if isinstance(value, str) else value)
        for literal, value in zip(literals, values, strict=True)
        if (label := source.normalize_text(escape_unstorable(literal)))
    ]
    labels, payloads = [label for label, _ in entries], [payload for _, payload in entries]
    if payloads != labels and suffix not in _TABLE_SUFFIXES:
        # With a content hash, `resume` reads the source again instead of using the labels.
        return Items(labels, payloads, [[label] for label in labels])
    return Items(labels, payloads, labels)


def _is_header(row: Sequence[str], _next_row: Sequence[str]) -> bool:
    return any(normalize_name(name) in LABEL_COLUMNS for name in row)


def _has_label_phrase(table: Table, name: str) -> bool:
    """Return whether `name` is a header like "Job Title", and not an item like "Item one"."""
    words = re.findall(r"[^\W_]+", name.lower())
    return 2 <= len(words) <= 3 and any(
        word in LABEL_COLUMNS
        and 2 * table.get_column(name).lowercase.str.contains(rf"\b{word}\b").sum() <= len(table)
        for word in (words[0], words[-1])
    )


def _parse_item_table(source_name: str, data: bytes) -> Items:
    """Return an item for each row. Its payload is the content column, or else the whole row."""
    table = parse_table(source_name, data, _is_header, for_items=True)
    names = table.frame.columns
    name_by_key = {normalize_name(name): name for name in names}
    candidates = [name_by_key[key] for key in LABEL_COLUMNS if key in name_by_key]
    candidates = candidates or [name for name in names if _has_label_phrase(table, name)]
    if not candidates and len(names) == 1 and data.startswith(source.PARQUET_SIGNATURE):
        candidates = names
    if not candidates:
        # The first row could be an item as well as a header.
        raise InputError(
            f"{source_name} begins with {format_labels(names)}. Head one column label, item, name, "
            "title, id or text, or save a plain list as a .txt file."
        )
    table, _ = table.drop_blank_and_header_rows(candidates[0])
    table = table.drop_total_row(candidates[0])
    texts = {name: table.get_column(name).to_texts().tolist() for name in names}
    unique_columns = (name for name in candidates if len(set(texts[name])) == len(table))
    label = next(unique_columns, candidates[0])
    content = [name for name in candidates if normalize_name(name) in CONTENT_COLUMNS][:1]
    for name in (label, *content):
        table.check_unique_name(name)
        table.get_column(name).check_not_empty()
    values = {name: list(cells) for name, cells in texts.items()}
    for name, typed_values in table.typed_values.items():
        for index, row_number in enumerate(table.row_numbers):
            if (value := typed_values[row_number]) is not None:
                values[name][index] = value
                if data.startswith(source.WORKBOOK_SIGNATURES) and name != label:
                    texts[name][index] = round_decimals(texts[name][index])

    def build_payloads(cells: dict[str, list[Any]]) -> list[Any]:
        if content or len(cells) == 1:
            return cells[content[0] if content else label]
        return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]

    return Items(texts[label], build_payloads(values), build_payloads(texts), table=table)
