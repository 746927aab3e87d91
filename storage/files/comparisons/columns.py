"""Finds the columns that a log is read from: the user's references, nested fields and the header.

A reference is a column's name or number, a dotted path into one, or several of those joined by +.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import attrs
import polars as pl

from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.utils.text import format_labels, format_value, normalize_name
from duelrank.storage.files.comparisons import column_names, counts, hints
from duelrank.storage.files.comparisons.detection import (
    AmbiguousLayoutError,
    UnknownLayoutError,
    detect_layout,
)
from duelrank.storage.files.comparisons.extra_columns import strip_type_prefix
from duelrank.storage.files.comparisons.layout import Layout, Roles
from duelrank.storage.files.comparisons.meanings import parse_meaning
from duelrank.storage.files.comparisons.options import COLUMN_ROLES, ITEM_ROLES, PLURAL_ROLES
from duelrank.storage.files.formats import nested
from duelrank.storage.files.formats.column import BOOLEANS
from duelrank.storage.files.formats.nested import FieldPath
from duelrank.storage.files.formats.table import Table

_LABEL_SEPARATOR = " / "


@attrs.define
class _References:
    """Resolves references to the `names` of `source_name`, and records the columns to derive.

    Attributes:
        paths: The path of each nested field that was referred to.
        joins: The parts of each joined column.
    """

    source_name: str
    names: Sequence[str]
    paths: dict[str, FieldPath] = attrs.field(factory=dict)
    joins: dict[str, list[str]] = attrs.field(factory=dict)

    def resolve_roles(self, options: Mapping[str, str]) -> Roles:
        """Return the columns for each role in `options`."""
        roles = {}
        for role in filter(options.__contains__, COLUMN_ROLES):
            text = options[role]
            is_list = role in PLURAL_ROLES and text not in self.names
            roles[role] = tuple(
                map(self.resolve, filter(None, text.split(",") if is_list else [text]))
            )
        return roles

    def resolve(self, reference: str) -> str:
        """Return the name of the column for `reference`."""
        parts = re.split("[+,]", reference)
        if len(parts) > 1 and all(parts) and reference not in self.names:
            with suppress(InputError):  # the separator may be part of a name
                parts = list(map(self.resolve, parts))
                self.joins["+".join(parts)] = parts
                return "+".join(parts)
        if name := self._find_name(reference):
            return name
        if _is_number(reference):
            if 1 <= int(reference) <= len(self.names):
                return self.names[int(reference) - 1]
            raise InputError(
                f"{self.source_name} has no column {int(reference)}. Its columns are numbered "
                f"from 1 to {len(self.names)}: {format_labels(self.names, 20)}."
            )
        keys = re.sub(r"\[(\d+)\]", r".\1", reference.strip()).replace("[]", "").split(".")
        for end in range(len(keys) - 1, 0, -1):
            if root := self._find_name(".".join(keys[:end])):
                path = (root, *keys[end:])
                self.paths[nested.format_path(path)] = path
                return nested.format_path(path)
        if name := column_names.index_unprefixed_names(self.names).get(normalize_name(reference)):
            return name
        unknown = next((part for part in parts if not self._find_name(part)), reference)
        raise create_unknown_name_error(f"column of {self.source_name}:", unknown, self.names)

    def _find_name(self, reference: str) -> str | None:
        key = normalize_name(reference)
        matches = (name for name in self.names if key and normalize_name(name) == key)
        return reference if reference in self.names else next(matches, None)


def is_header(options: Mapping[str, str], row: Sequence[str], next_row: Sequence[str]) -> bool:
    """Return whether `row` is the header of a log or, if it has none, its first row."""
    names = [cell.strip() for cell in row]
    if numbers := _list_item_numbers(options):
        is_comment = names[0] == "#" or names[0].startswith("# ")
        return not is_comment and max(numbers) <= len(names) and all(names[n - 1] for n in numbers)
    if sum(map(bool, names)) < 2:  # a title such as "Ranking"
        return False
    try:
        detect_layout(names, _References("", names).resolve_roles(options))
    except AmbiguousLayoutError:
        return True
    except InputError:
        return counts.is_matrix_header(row, next_row)
    return True


def resolve_layout(
    table: Table, options: Mapping[str, str], extra_names: Sequence[str]
) -> tuple[Table, Layout, dict[str, str]]:
    """Return `table` with derived columns, its layout, and the columns for `extra_names`."""
    if _is_pair_list(table, options):
        options = {**options, "winner": "1", "loser": "2"}
    if table.has_header_row and _is_first_row_data(table, options):
        table = table.restore_first_row()
    references = _References(table.source_name, table.names)
    overrides = references.resolve_roles(options)
    column_by_extra = {name: references.resolve(strip_type_prefix(name)) for name in extra_names}
    layout, paths = _detect_layout_with_fields(table, overrides)
    table = nested.extract_fields(table, paths | references.paths)
    joined = {name: _join_columns(table, parts) for name, parts in references.joins.items()}
    layout = attrs.evolve(layout, meaning=parse_meaning(options.get("meaning", "")))
    return table.with_columns(joined), layout, column_by_extra


def _detect_layout_with_fields(
    table: Table, overrides: Roles
) -> tuple[Layout, dict[str, FieldPath]]:
    """Return the layout, and the nested fields in it. Those are searched only if necessary."""
    layouts: list[tuple[Layout, dict[str, FieldPath]]] = []
    errors: list[tuple[InputError, list[str]]] = []

    def try_layout(fields: Mapping[str, FieldPath]) -> None:
        roots = {path[0] for path in fields.values()}
        names = [*(name for name in table.names if name not in roots), *fields]
        try:
            layout = detect_layout(names, overrides)
        except InputError as error:
            errors.append((error, names))
        else:
            layouts.append((layout, {n: fields[n] for n in layout.list_columns() if n in fields}))

    try_layout({})
    if layouts:
        detected = set(layouts[0][0].list_answer_columns()) - {*sum(overrides.values(), ())}
        if not any(nested.has_objects(table, name) for name in detected):
            return layouts[0]
    flat_layouts, layouts = layouts, []
    plain, indexed = nested.find_fields(table)
    variants = [plain] if plain == indexed else [plain, indexed]
    for fields in filter(None, variants):
        try_layout(fields)
    # Without indices, the second game of a pair would be read as if its sides were the first's.
    layouts.sort(key=lambda entry: "swapped" not in entry[0].roles)
    # Whole objects can serve as the labels of two items, but not as a list of items.
    layouts += [entry for entry in flat_layouts if "left" in entry[0].roles or not plain]
    if layouts:
        return layouts[0]
    error, names = max(errors[-len(variants) :], key=lambda entry: _has_found_items(entry[0]))
    if isinstance(error, UnknownLayoutError):
        raise hints.create_layout_error(table, names, error.item_columns)
    raise InputError(f"{table.source_name} {error}")


def _has_found_items(error: InputError) -> bool:
    return not isinstance(error, UnknownLayoutError) or bool(error.item_columns)


def _join_columns(table: Table, names: Sequence[str]) -> pl.Series:
    columns = map(table.get_column, names)
    parts = pl.DataFrame({str(i): column.values[column.codes] for i, column in enumerate(columns)})
    joined = parts.select(pl.concat_str(pl.all(), separator=_LABEL_SEPARATOR)).to_series()
    if joined.n_unique() < parts.n_unique():
        raise InputError(
            f"{table.source_name} has {_LABEL_SEPARATOR!r} within {format_labels(names)}, so "
            "joining those columns would merge different values."
        )
    return joined.replace(_LABEL_SEPARATOR * (len(names) - 1), None)


def _is_number(reference: str) -> bool:
    return bool(re.fullmatch(r"\s*[0-9]{1,6}\s*", reference))


def _list_item_numbers(options: Mapping[str, str]) -> list[int]:
    """Return the numbers of the item columns, if `options` gives all of those by number."""
    texts = [options[role] for role in ITEM_ROLES if options.get(role)]
    references = [part for text in texts for part in re.split("[+,]", text)]
    numbers = list(map(int, references)) if all(map(_is_number, references)) else []
    return [] if 0 in numbers else numbers  # 0 can only be a name, as pandas gives them


def _is_pair_list(table: Table, options: Mapping[str, str]) -> bool:
    """Return whether `table` is a JSON list of [winner, loser], as `rank` takes in Python."""
    if not table.is_json_grid or len(table.names) != 2 or options.keys() & set(COLUMN_ROLES):
        return False
    return not (table.has_header_row and _has_known_names(table.names))


def _has_known_names(cells: Sequence[str]) -> bool:
    names = {normalize_name(cell): cell for cell in cells if not cell.isdecimal()}
    marker_sets = (column_names.SIDE_MARKERS, column_names.WINNER_LOSER_MARKERS)
    return any(column_names.find_item_pairs(names, markers)[1] for markers in marker_sets)


def _is_first_row_data(table: Table, options: Mapping[str, str]) -> bool:
    """Return whether the header of `table` is a comparison. Raise InputError if that is unclear."""
    if "header" in options:
        if (has_header := BOOLEANS.get(options["header"].lower())) is None:
            raise InputError(f"--header must be yes or no, got {format_value(options['header'])}.")
        return not has_header
    numbers = _list_item_numbers(options)
    if not numbers or max(numbers) > len(table.names):
        return False
    item_names = [table.names[number - 1] for number in numbers]
    cells = [table.header[name] for name in item_names]
    # Rows that repeat the whole header are no evidence, since concatenated files have them.
    is_other_row = pl.any_horizontal(
        pl.nth(i).ne_missing(cell) for i, cell in enumerate(table.header.values())
    )
    other_rows = table.frame.filter(is_other_row)
    recurs = any(other_rows[name].str.strip_chars().is_in(cells).any() for name in item_names)
    names_winner = sum(cell in cells for cell in table.header.values()) > len(cells)
    are_names = sorted(cells) == sorted(map(str, numbers)) or _has_known_names(cells)
    if (recurs or names_winner) != are_names:
        return not are_names
    raise InputError(
        f"{table.source_name} begins with {format_labels(list(table.header.values()), 12)}. "
        "Give --header no if that is a comparison, or --header yes if it names the columns."
    )
