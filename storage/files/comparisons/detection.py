"""Detects a table's layout from the names of its columns and the user's overrides."""

from collections.abc import Mapping, Sequence

import attrs

from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_value, normalize_name
from duelrank.storage.files.comparisons import column_names
from duelrank.storage.files.comparisons.column_names import ColumnPair, Markers
from duelrank.storage.files.comparisons.layout import Layout, Roles
from duelrank.storage.files.comparisons.options import (
    OPTIONAL_ROLES,
    ORDER_ROLES,
    OUTCOME_ROLES,
    SCORE_ROLES,
    WINS_ROLES,
    format_option,
)
from duelrank.storage.files.comparisons.order_layouts import build_list_layout, build_series_layout
from duelrank.storage.files.comparisons.pair_layouts import (
    build_sided_layout,
    build_winner_layout,
    find_markers,
)
from duelrank.storage.files.export import EXPORT_COLUMNS, EXPORT_LIST_COLUMNS


class AmbiguousLayoutError(InputError):
    """The header is that of a log, but has more than one interpretation."""


class UnknownLayoutError(InputError):
    """The header has no item columns, or has the `item_columns` but no outcome."""

    def __init__(self, item_columns: Sequence[str]) -> None:
        super().__init__("has no known layout.")
        self.item_columns = item_columns


def detect_layout(header: Sequence[str], overrides: Roles) -> Layout:
    """Return the layout of the columns `header`, given the user's `overrides`.

    Raises:
        InputError: With a message that continues a sentence whose subject is the source's name.
    """
    overrides = _complete_overrides(header, overrides)
    assigned = {role: columns for role, columns in overrides.items() if columns}
    free = [column for column in header if column not in sum(assigned.values(), ())]
    layout = _detect_answer_columns(free, assigned, overrides)
    roles = {**_find_optional_columns(free, layout), **layout.roles}
    roles |= {role: overrides[role] for role in overrides.keys() - {"winner", "loser"}}
    roles = {role: columns for role, columns in roles.items() if columns}
    return attrs.evolve(layout, roles=roles, explicit_roles=frozenset(overrides))


def _complete_overrides(header: Sequence[str], overrides: Roles) -> Roles:
    """Check `overrides`, and add the other role of a pair if a column has that role's name."""
    names = column_names.index_names(c for c in header if c not in sum(overrides.values(), ()))
    for first, second in (("left", "right"), ("winner", "loser"), SCORE_ROLES, WINS_ROLES):
        if bool(overrides.get(first)) != bool(overrides.get(second)):
            missing, present = (second, first) if overrides.get(first) else (first, second)
            if normalize_name(missing) not in names:
                raise InputError(
                    f"needs {format_option(missing)} as well as {format_option(present)}."
                )
            overrides = {**overrides, missing: (names[normalize_name(missing)],)}
    columns = sum(overrides.values(), ())
    if len(set(columns)) < len(columns):
        raise InputError("cannot have one column in two roles.")
    if overrides.get("winner") and any(map(overrides.get, ("left", *OUTCOME_ROLES))):
        raise InputError("has either a winner and a loser, or sides and an outcome. Name one set.")
    pair_roles = {"left", "winner", *OUTCOME_ROLES} - {"outcome"}
    if any(map(overrides.get, ORDER_ROLES)) and any(map(overrides.get, pair_roles)):
        raise InputError("has either pairs or orders. Name the items of an order with --shown.")
    return overrides


def _detect_answer_columns(free: Sequence[str], assigned: Roles, overrides: Roles) -> Layout:
    """Return the layout of the items and the verdict, from the `free` and `assigned` columns."""
    if "winner" in assigned:
        return build_winner_layout(assigned["winner"][0], assigned["loser"][0], free)
    if "left" in assigned:
        left, right = assigned["left"][0], assigned["right"][0]
        pair = ColumnPair(left, right, find_markers(left, right), "")
        if layout := build_sided_layout(pair, free, overrides):
            return layout
        raise UnknownLayoutError([left, right])
    if {*EXPORT_COLUMNS, *EXPORT_LIST_COLUMNS} <= set(free):
        return Layout({name: (name,) for name in (*EXPORT_LIST_COLUMNS, "outcome")})

    names, side_pairs, has_item_stem = _find_item_pairs(free, column_names.SIDE_MARKERS)
    is_order = bool(assigned.keys() & set(ORDER_ROLES))
    _, winner_pairs, _ = _find_item_pairs(free, column_names.WINNER_LOSER_MARKERS)
    winner_pairs = [] if is_order or assigned.keys() & set(OUTCOME_ROLES) else winner_pairs
    if side_pairs and "shown" not in assigned and (has_item_stem or not winner_pairs):
        pair, series = side_pairs[0], column_names.extend_series(names, side_pairs[0])
        orders = build_series_layout(series, free, overrides)
        others = [column for column in free if column not in series.columns]
        pairs = None if is_order else build_sided_layout(pair, others, overrides)
        is_long = len(series.columns) > 2
        # Beside two items, ranks may be seeds or world rankings, so any outcome takes precedence.
        if layout := (orders or pairs) if is_long else (pairs or orders):
            _check_unambiguous(side_pairs, "left", "right")
            return layout
        if has_item_stem and not (is_long or is_order or winner_pairs):
            raise UnknownLayoutError(pair[:2])
    if winner_pairs:
        _check_unambiguous(winner_pairs, "winner", "loser")
        return build_winner_layout(winner_pairs[0].first, winner_pairs[0].second, free)
    if layout := build_list_layout(free, overrides):
        return layout
    raise UnknownLayoutError(side_pairs[0][:2] if side_pairs else ())


def _find_item_pairs(
    columns: Sequence[str], marker_sets: Sequence[Markers]
) -> tuple[Mapping[str, str], list[ColumnPair], bool]:
    """Call `find_item_pairs` on the full names and, if those denote no item, without prefixes."""
    columns = [column for column in columns if column_names.could_hold_items(column, columns)]
    results = [
        (names, *column_names.find_item_pairs(names, marker_sets))
        for names in (
            column_names.index_names(columns),
            column_names.index_unprefixed_names(columns),
        )
    ]
    return max(results, key=lambda result: (result[2], bool(result[1])))


def _check_unambiguous(pairs: Sequence[ColumnPair], first_role: str, second_role: str) -> None:
    choices = list(dict.fromkeys(pair[:2] for pair in pairs))
    if len(choices) > 1:
        listed = ", or in ".join(" and ".join(map(format_value, choice)) for choice in choices[:3])
        message = (
            f"could have its items in {listed}. Name them with --{first_role} and --{second_role}."
        )
        if all(pair.stem for pair in pairs) and len(set(sum(choices, ()))) == 2 * len(choices):
            firsts, seconds = ("+".join(side) for side in zip(*choices, strict=True))
            options = f"--{first_role} {firsts!r} --{second_role} {seconds!r}"
            message += f" If they name an item together, give {options}."
        raise AmbiguousLayoutError(message)


def _find_optional_columns(free: Sequence[str], layout: Layout) -> Roles:
    """Return the columns such as judge and weight, among those that `layout` does not use."""
    answer_columns = layout.list_answer_columns()
    free = [c for c in free if c not in answer_columns or c in layout.roles.get("candidates", ())]

    def is_shared(prefix: str) -> bool:
        has_prefix = [column.startswith(prefix) for column in answer_columns]
        return all(has_prefix[:2]) or (len(has_prefix) > 2 and all(has_prefix[2:]))

    # Behind a prefix, a name such as count may describe anything, unless both items or the
    # verdict share that prefix.
    prefixed = {
        name: column
        for name, column in column_names.index_unprefixed_names(free).items()
        if name in column_names.NAMES_BY_ROLE["judge"] or is_shared(column_names.get_prefix(column))
    }
    return column_names.find_named_columns(
        OPTIONAL_ROLES, prefixed | column_names.index_names(free)
    )
