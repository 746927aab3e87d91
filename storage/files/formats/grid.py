"""Parses delimited text and workbooks: grids of text with a header near the top."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

lazy import fastexcel
lazy import polars as pl

from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.utils.text import format_labels
from duelrank.storage.files.source import check_size

Row = Sequence[str]
# Returns whether a row is the header, given that row and the next one that is not blank.
HeaderPredicate = Callable[[Row, Row], bool]
# A row's cells, with None for one that has an unclosed quote, and the offset of its end.
_ParsedRow = tuple[list[str | None], int]

SEPARATORS = ",\t;|"
_SAMPLE_ROWS = 30
_SAMPLE_BYTES = 300_000
_LONG_DECIMAL = re.compile(r"\d+\.\d{10,}(?:e-\d+)?|\d(?:\.\d+)?e-\d+")


def parse_delimited(
    source_name: str, data: bytes, is_header: HeaderPredicate, allow_spaces: bool
) -> tuple[pl.DataFrame, int]:
    """Return the rows from the header on, and the header's row index.

    Args:
        source_name: The name of the source, for messages.
        data: UTF-8 text with LF line endings.
        is_header: Recognizes the header. If it accepts no row, the first row is the header.
        allow_spaces: Whether spaces may separate cells if no other separator does.
    """
    prefix = data[:_SAMPLE_BYTES].decode(errors="ignore")  # the slice may split a character
    samples = {separator: sample_rows(prefix, separator) for separator in SEPARATORS}
    header = _find_header(samples, is_header)
    if not header and allow_spaces and max(map(_get_max_width, samples.values())) < 2:
        rows_at_spaces = sample_rows(prefix, " ")
        header = _find_header({" ": rows_at_spaces}, is_header)
        is_cut = len(data) > _SAMPLE_BYTES  # the sample may then end within its last row
        if len({len(row) for row in rows_at_spaces[: -1 if is_cut else None] if row}) == 1:
            header = header or _find_header({" ": rows_at_spaces}, _accept_row)
    separator, header_index = header or _find_header(samples, _accept_row) or (",", 0)
    title_rows = islice(_split_rows(prefix, separator), header_index)
    offset = max((end for _, end in title_rows), default=0)
    data = data[len(prefix[:offset].encode()) :]
    is_regular = b'"' not in data or _has_regular_quotes(data, separator)
    # A program that quotes cells does so throughout, so in other TSV a quote is ordinary text.
    quote = '"' if is_regular or separator != "\t" or data.startswith(b'"') else None
    has_padded_quotes = separator == "\t" and (b' "' in data or b'" ' in data)
    if quote is None or (is_regular and separator != " " and not has_padded_quotes):
        with suppress(pl.exceptions.PolarsError):
            grid = pl.read_csv(
                data, has_header=False, separator=separator, quote_char=quote, infer_schema=False
            )
            return grid, header_index
    rows = _split_rows(data.decode(), separator, has_quoting=quote is not None)
    return _build_grid(source_name, rows, separator, header_index), header_index


def sample_rows(text: str, separator: str) -> list[list[str]]:
    """Return the cells of the first rows of `text`, split at `separator`."""
    rows = islice(_split_rows(text[:_SAMPLE_BYTES], separator), _SAMPLE_ROWS)
    return [[cell or "" for cell in row] for row, _ in rows]


def _has_regular_quotes(data: bytes, separator: str) -> bool:
    """Return whether each quote is as RFC 4180 requires. polars drops other quotes silently."""
    padding = " *" if separator == "\t" else ""  # so that padded TSV still counts as quoted
    cell = rf'(?:{padding}"(?:[^"]|"")*"{padding}|[^"\n{separator}]*)'
    pattern = rf"\A{cell}(?:[\n{separator}]{cell})*\z"
    return bool(pl.Series([data]).cast(pl.String).str.contains(pattern).item())


def _split_rows(text: str, separator: str, has_quoting: bool = True) -> Iterator[_ParsedRow]:
    """Yield each row's cells and end offset.

    The csv module cannot keep a cell such as `"Weird Al" Yankovic` as written, and its limit on
    the size of a cell is process-wide.
    """
    padding = "" if separator == " " else " *"
    cell_pattern = re.compile(
        rf' *(?:"((?:[^"]++|"")*+)"{padding}|([^\n{separator}]*))([\n{separator}]|\Z)'
    )
    offset = 0
    while offset < len(text):
        line = text[offset : text.find("\n", offset) + 1 or None]
        row: list[str | None] = []
        if has_quoting and '"' in line:
            for match in cell_pattern.finditer(text, offset):
                quoted, unquoted, terminator = match.groups()
                if quoted is not None:
                    row.append(quoted.replace('""', '"'))
                else:
                    is_unclosed = unquoted.startswith('"') and unquoted.count('"') % 2
                    row.append(None if is_unclosed else unquoted)
                if terminator != separator:
                    offset = match.end()
                    break
        else:
            cells = line.removesuffix("\n").split(separator)
            row += filter(None, cells) if separator == " " else [cell.lstrip(" ") for cell in cells]
            offset += len(line)
        yield row, offset


def _build_grid(
    source_name: str, rows: Iterator[_ParsedRow], separator: str, header_index: int
) -> pl.DataFrame:
    """Return `rows` as a frame as wide as the first row. Extra cells must be blank."""
    cells: list[str | None] = []
    width = 0
    for number, (row, _) in enumerate(rows, start=header_index + 1):
        width = width or len(row)
        if None in row:
            raise InputError(
                f"{source_name}, row {number:,} has a quote that is not closed where its cell ends."
            )
        if len(row) > width and any(cell and cell.strip() for cell in row[width:]):
            raise InputError(
                f"{source_name}, row {number:,} has more cells than the header. A value with "
                f"{separator!r} in it needs quotes."
            )
        cells += row[:width] + [None] * (width - len(row))
    flat = pl.Series(cells, dtype=pl.String).replace("", None)
    return pl.DataFrame({str(index): flat.gather_every(width, index) for index in range(width)})


def parse_workbook(
    source_name: str, data: bytes, is_header: HeaderPredicate, sheet: str | None, keep_types: bool
) -> tuple[pl.DataFrame, int, list[list[Any]]]:
    """Return the rows from the header on, the header's row index, and each column's typed values.

    Args:
        source_name: The name of the source, for messages.
        data: The workbook's bytes.
        is_header: Recognizes the header.
        sheet: The sheet to read. The default is the only one with a recognized header.
        keep_types: Whether to return typed values, which are None for cells that hold text.
    """

    def load_sheet(name: str, dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    members = []
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):  # fastexcel reports these
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    check_size(source_name, sum(member.file_size for member in members))
    try:
        book = fastexcel.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            raise create_unknown_name_error(f"sheet of {source_name}:", sheet, book.sheet_names)
        names = book.sheet_names if sheet is None else [sheet]
        grids = {name: load_sheet(name, "string") for name in names}
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{source_name} is a corrupt workbook, or an archive to extract first."
        ) from error
    name, header_index = _select_sheet(source_name, grids, is_header)
    columns = list(map(_restore_digits, grids[name], load_sheet(name, "float"), strict=True))
    typed_values = []
    if keep_types:  # only numeric and boolean cells convert to booleans
        for texts, booleans in zip(columns, load_sheet(name, "boolean"), strict=True):
            literals = texts.set(booleans.is_null(), None).slice(header_index + 1)
            typed_values.append([literal and json.loads(literal) for literal in literals])
    return pl.DataFrame(columns).slice(header_index), header_index, typed_values


def _select_sheet(
    source_name: str, grids: dict[str, pl.DataFrame], is_header: HeaderPredicate
) -> tuple[str, int]:
    """Return the name of the sheet to read, and its header's row index."""
    samples = {name: grid.head(_SAMPLE_ROWS).fill_null("").rows() for name, grid in grids.items()}
    for predicate in (is_header, _accept_row):
        matches = (_find_header({name: rows}, predicate) for name, rows in samples.items())
        headers = list(filter(None, matches))
        if len(headers) > 1 and predicate is is_header:
            raise InputError(
                f"{source_name} has tables on the sheets "
                f"{format_labels(list(dict(headers)))}. Name one "
                "with --sheet, or save it as a separate file."
            )
        if headers:
            return headers[0]
    raise InputError(f"{source_name} is empty.")


def _restore_digits(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Give `texts` the 15 significant digits of `numbers`. fastexcel rounds text to 9 decimals."""
    rows = ((texts.cast(pl.Float64, strict=False) != numbers) & numbers.is_finite()).arg_true()
    restored = [f"{number:.15g}" for number in numbers[rows]]
    return texts.scatter(rows, pl.Series(restored, dtype=pl.String))


def round_decimals(text: str) -> str:
    """Round the numbers in `text` to 9 decimals, as stored sessions have a workbook's numbers."""
    return _LONG_DECIMAL.sub(lambda match: f"{float(match[0]):.9f}".rstrip("0").rstrip("."), text)


def _find_header(
    samples: Mapping[str, Sequence[Row]], is_header: HeaderPredicate
) -> tuple[str, int] | None:
    """Return the key in `samples` and the row index of the earliest, then the widest, header."""
    candidates = []
    for order, (key, rows) in enumerate(samples.items()):
        for index, row in enumerate(rows):
            next_row = next(filter(_has_content, rows[index + 1 :]), ())
            if _has_content(row) and _are_titles(rows[:index], row) and is_header(row, next_row):
                candidates.append((index, -len(row), order, key))
                break
    if not candidates:
        return None
    index, _, _, key = min(candidates)
    return key, index


def _accept_row(_row: Row, _next_row: Row) -> bool:
    return True


def _has_content(row: Row) -> bool:
    return any(map(str.strip, row))


def _get_max_width(rows: Sequence[Row]) -> int:
    return max((sum(bool(cell.strip()) for cell in row) for row in rows), default=0)


def _are_titles(rows: Sequence[Row], header: Row) -> bool:
    """Return whether `rows` are narrower than `header` or end in a blank row, unlike data."""
    rows = [row for row in rows if not (row and row[0].startswith(("#", "sep=")))]
    return not rows or not _has_content(rows[-1]) or _get_max_width(rows) < _get_max_width([header])
