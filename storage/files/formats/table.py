"""A file or a data frame as a table of text."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import polars as pl

from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.utils.arrays import BoolArray, IntArray
from duelrank.core.utils.text import format_count, format_value, normalize_name
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.storage.files import source
from duelrank.storage.files.formats import grid, records
from duelrank.storage.files.formats.column import TextColumn, normalize_texts

MAX_ROWS = 50_000_000
TOTAL_NAMES = ("total", "totals", "sum", "all")

_SAMPLE_ROWS = 1000
_MIN_PARALLEL_ROWS = 100_000


def check_row_count(source_name: str, row_count: float) -> None:
    """Raise InputError about `source_name` if `row_count` exceeds `MAX_ROWS`."""
    if row_count > MAX_ROWS:
        raise InputError(
            f"{source_name} holds {row_count:,.0f} comparisons, and the limit is {MAX_ROWS:,}. "
            "Give repeated ones as one row with a weight."
        )


@attrs.frozen(eq=False)
class Table:
    """Named columns of text.

    Attributes:
        source_name: The name of the source, for messages.
        frame: The cells as they were written, or null. A second column "name" is "name (2)".
        row_numbers: Each row's number in the source.
        header: Each column's header cell.
        duplicate_names: The columns whose name occurs again.
        typed_values: For items, the numbers, booleans and lists in each column, by row.
        has_header_row: Whether the names are from the first row, which could be data instead.
        is_json_grid: Whether the source is a JSON list of lists.
        undecoded: The source of the columns that have the type Null in `frame`.
    """

    source_name: str
    frame: pl.DataFrame
    row_numbers: IntArray | range
    header: Mapping[str, str]
    duplicate_names: frozenset[str]
    typed_values: Mapping[str, Mapping[int, Any]]
    has_header_row: bool = False
    is_json_grid: bool = False
    undecoded: pl.LazyFrame | None = None
    _cache: dict[str, TextColumn] = attrs.field(factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        return self.frame.columns

    def resolve_name(self, name: str) -> str:
        """Return the column that the user's `name` refers to. An exact match takes precedence."""
        columns = self.frame.columns
        if name in columns:
            return name
        for column in columns:
            if normalize_name(column) == normalize_name(name):
                return column
        raise create_unknown_name_error(f"column of {self.source_name}:", name, columns)

    def get_cells(self, name: str) -> pl.Series:
        """Return the column `name` as it was written."""
        if self.frame[name].dtype != pl.Null:
            return self.frame[name]
        cells, numbers = self._decode_column(name, None), self.row_numbers
        return cells if isinstance(numbers, range) else cells.gather(numbers - 1)

    def sample_cells(self, name: str) -> list[str]:
        """Return the cells of the column `name` that are not null, from the first rows."""
        cells = self.frame[name].head(_SAMPLE_ROWS)
        if cells.dtype == pl.Null:
            cells = self._decode_column(name, _SAMPLE_ROWS)
        return cells.drop_nulls().to_list()

    def _decode_column(self, name: str, row_limit: int | None) -> pl.Series:
        assert self.undecoded is not None
        with records.report_parquet_errors(self.source_name):
            column = self.undecoded.select(pl.nth(self.names.index(name))).slice(0, row_limit)
            return records.cast_to_text(column.collect().to_series())

    def get_column(self, name: str) -> TextColumn:
        """Return the column `name`, dictionary-encoded."""
        if name not in self._cache:
            self._cache[name] = TextColumn.from_series(self.get_cells(name), self.format_location)
        return self._cache[name]

    def encode_columns(self, names: Iterable[str]) -> None:
        """Prepare `get_column` for each of `names`, in parallel if the table is long."""
        if len(self) >= _MIN_PARALLEL_ROWS:
            with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
                list(pool.map(self.get_column, dict.fromkeys(names)))

    def check_unique_name(self, name: str) -> None:
        """Raise InputError if several columns are called `name`."""
        if name in self.duplicate_names:
            raise InputError(
                f"{self.source_name} has more than one column named "
                f"{format_value(name)}. Rename one."
            )

    def format_location(self, row: int) -> str:
        """Return the source and row number of the index `row`, for messages."""
        return f"{self.source_name}, row {self.row_numbers[row]:,}"

    def select_rows(self, rows: IntArray) -> Table:
        """Return the table of the indices `rows`, which may repeat."""
        numbers = self.row_numbers
        numbers = rows + numbers.start if isinstance(numbers, range) else numbers[rows]
        table = attrs.evolve(self, frame=self.frame[rows], row_numbers=numbers)
        for name, column in self._cache.items():
            table._cache[name] = column.select_rows(rows, table.format_location)
        return table

    def drop_rows(self, row_mask: BoolArray) -> Table:
        """Return the table without the rows in `row_mask`."""
        return self.select_rows(np.flatnonzero(~row_mask)) if row_mask.any() else self

    def with_columns(self, columns: Mapping[str, pl.Series]) -> Table:
        """Return the table with the derived `columns`, which are not part of its `header`."""
        named = [cells.alias(name) for name, cells in columns.items()]
        return attrs.evolve(self, frame=self.frame.with_columns(named)) if columns else self

    def restore_first_row(self) -> Table:
        """Return the table with its header as the first row, and with numbered columns."""
        first_row = pl.DataFrame({name: [cell] for name, cell in self.header.items()})
        frame = pl.concat([first_row, self.frame])
        frame.columns = list(map(records.format_column_name, range(frame.width)))
        first_number = max(1, self.row_numbers[0] - 1) if len(self) else 1
        return attrs.evolve(
            self,
            frame=frame,
            row_numbers=range(first_number, first_number + len(frame)),
            header={name: name for name in frame.columns},
            duplicate_names=frozenset(),
            has_header_row=False,
        )

    def drop_blank_and_header_rows(self, key: str) -> tuple[Table, list[CodedWarning]]:
        """Return the table without blank rows and repeated headers, and a warning for the latter.

        Concatenated files repeat the header. The column `key` narrows the rows to examine.
        """
        key = key if key in self.header else next(iter(self.header))
        rows = np.flatnonzero(self.get_column(key).is_in(["", self.header[key].lower()]))
        if not len(rows):
            return self, []
        is_blank, is_header = np.zeros((2, len(self)), bool)
        is_blank[rows], is_header[rows] = True, len(self.header) > 1
        for name, cell in self.header.items():
            if not (is_blank[rows] | is_header[rows]).any():
                return self, []
            texts = normalize_texts(self.get_cells(name)[rows].fill_null("")).str.to_lowercase()
            is_blank[rows] &= (texts == "").to_numpy()
            is_header[rows] &= (texts == cell.lower()).to_numpy()
        is_header &= ~is_blank
        if not is_header.any() or self._could_header_be_data(is_header):
            return self.drop_rows(is_blank), []
        message = f"Left out {format_count(int(is_header.sum()), 'row')} repeating the header."
        return self.drop_rows(is_blank | is_header), [
            CodedWarning(WarningCode.ROWS_SKIPPED, message)
        ]

    def _could_header_be_data(self, is_header: BoolArray) -> bool:
        """Return whether each column name is a number, or a value in a row outside `is_header`."""
        other_rows = [self.get_cells(name).filter(~is_header) for name in self.header]
        return all(
            name.isdigit() or any((column == name).any() for column in other_rows)
            for name in self.header.values()
        )

    def drop_total_row(self, key: str) -> Table:
        """Drop the last row if the column `key` calls it a total and it is the sum of a column."""
        if len(self) > 2 and normalize_name(self.get_cells(key)[-1] or "") in TOTAL_NAMES:
            for name in self.frame.columns:
                with suppress(InputError):  # not a numeric column
                    numbers = self.get_column(name).parse_numbers()
                    if np.isclose(numbers[-1], np.nansum(numbers[:-1]), rtol=1e-3):
                        return self.drop_rows(np.arange(len(self)) == len(self) - 1)
        return self


def convert_frame(frame: Any, *, on_demand: bool = False) -> Table:
    """Return the pandas or polars `frame` as a table. See `parse_table` for `on_demand`."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        if on_demand:
            return _build_undecoded_table("The table", frame.lazy())
        return _build_table("The table", frame.columns, map(records.cast_to_text, frame))
    if not hasattr(frame, "reset_index"):
        raise InputError(f"A {type(frame).__name__} is not a pandas or polars frame.")
    return _build_table("The table", *records.convert_pandas(frame))


def parse_table(
    source_name: str,
    data: bytes,
    is_header: grid.HeaderPredicate,
    sheet: str | None = None,
    *,
    for_items: bool = False,
    on_demand: bool = False,
) -> Table:
    """Parse a table in the format that its content indicates.

    Args:
        source_name: The name of the source, for messages.
        data: The file's content.
        is_header: Recognizes the header, so that title rows above it are skipped.
        sheet: The sheet to read, if `data` is a workbook.
        for_items: Whether to keep typed values, and never to split cells at spaces.
        on_demand: Whether to decode a Parquet column only when `Table.get_cells` requests it.
    """
    index: int | None = None  # of the header, if it is a row of the frame
    values: list[list[Any]] = []
    if data.startswith(source.WORKBOOK_SIGNATURES):
        frame, index, values = grid.parse_workbook(source_name, data, is_header, sheet, for_items)
    elif sheet is not None:
        raise InputError(
            f"{source_name} is not a workbook, so it has no sheet {format_value(sheet)}."
        )
    elif data.startswith(source.PARQUET_SIGNATURE):
        with records.report_parquet_errors(source_name):
            if on_demand:
                return _build_undecoded_table(source_name, pl.scan_parquet(data))
            frame, values = records.parse_parquet(data, for_items)
    elif not (data := source.normalize_utf8(source_name, data)) or data.isspace():
        raise InputError(f"{source_name} is empty.")
    elif records.JSON_START.match(data) or source.get_suffix(source_name) in records.JSON_SUFFIXES:
        frame, values = records.parse_json(source_name, data.decode(), for_items)
    else:
        frame, index = grid.parse_delimited(source_name, data, is_header, not for_items)
    if index is not None:
        header = [cell or "" for cell in frame.row(0)]
        table = _build_table(source_name, header, frame.slice(1), values, index + 2)
        return attrs.evolve(table, has_header_row=True)
    table = _build_table(source_name, frame.columns, frame, values)
    is_json_grid = bool(records.JSON_GRID_START.match(data))
    has_header_row = is_json_grid and table.names[:1] != [records.format_column_name(0)]
    return attrs.evolve(table, has_header_row=has_header_row, is_json_grid=is_json_grid)


def _build_undecoded_table(source_name: str, columns: pl.LazyFrame) -> Table:
    row_count, header = columns.select(pl.len()).collect().item(), columns.collect_schema().names()
    check_row_count(source_name, row_count)
    placeholder = pl.repeat(None, row_count, dtype=pl.Null, eager=True)
    table = _build_table(source_name, header, [placeholder] * len(header))
    return attrs.evolve(
        table, undecoded=columns.rename(dict(zip(header, table.names, strict=True)))
    )


def _build_table(
    source_name: str,
    header: Sequence[str],
    columns: Iterable[pl.Series],
    typed_values: Sequence[Sequence[Any]] = (),
    first_row_number: int = 1,
) -> Table:
    """Give each of `columns` a unique name from `header`. Drop those with no name or content."""
    texts: dict[str, pl.Series] = {}
    header_cells, typed, name_counts = {}, {}, Counter[str]()
    cells = normalize_texts(pl.Series(header, dtype=pl.String))
    for index, (cell, column) in enumerate(zip(cells, columns, strict=True)):
        if cell or column.dtype == pl.Null or (column.str.strip_chars() != "").any():
            name = cell or records.format_column_name(index)
            name_counts[key := normalize_name(name) or name] += 1
            name = name if name_counts[key] == 1 else f"{name} ({name_counts[key]})"
            while name in texts:
                name += "'"
            texts[name], header_cells[name] = column, cell
            if typed_values and any(value is not None for value in typed_values[index]):
                typed[name] = dict(enumerate(typed_values[index], start=first_row_number))
    frame = pl.DataFrame(texts)
    check_row_count(source_name, len(frame))
    duplicates = frozenset(name for name in texts if name_counts[normalize_name(name) or name] > 1)
    row_numbers = range(first_row_number, first_row_number + len(frame))
    return Table(source_name, frame, row_numbers, header_cells, duplicates, typed)
