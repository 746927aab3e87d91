"""Determines the outcomes of a table of pairs from its verdict, score or count columns."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import AnyArray, BoolArray, FloatArray, to_object_array
from duelrank.core.utils.text import format_labels, format_value, normalize_name
from duelrank.storage.files.comparisons import column_names, hints, perspective, scales, verdicts
from duelrank.storage.files.comparisons.counts import find_counts
from duelrank.storage.files.comparisons.layout import Layout
from duelrank.storage.files.comparisons.options import format_option, suggest_disabling
from duelrank.storage.files.comparisons.verdicts import LEFT, RIGHT, TIE, UNDECIDED
from duelrank.storage.files.formats.column import TextColumn
from duelrank.storage.files.formats.table import Table

# Real results have a few awarded games, whose scores contradict the outcome.
_MIN_AGREEMENT = 0.95
_MAX_CODE_COUNT = 5


@attrs.frozen(eq=False)
class RowOutcomes:
    """The outcomes of a table's rows.

    Attributes:
        table: The source's row for each outcome.
        outcome: An `Outcome` value or `UNDECIDED` for each row.
        description: How the columns were interpreted, for the log's readings.
        columns: The columns that were used.
        kept_columns: Those of them that hold nothing more than the outcome.
        counts: If rows represent several comparisons or shares, an (outcome value, row) array.
        is_swapped: Whether each row's right item was shown first, and is left for its outcome.
        judges: Each row's verdict column, if the table has one for each judge.
        has_own_ties: Whether a column of ties would add nothing, as beside scores.
    """

    table: Table
    outcome: AnyArray
    description: str
    columns: Sequence[str] = ()
    kept_columns: Sequence[str] = ()
    counts: FloatArray | None = None
    is_swapped: BoolArray | None = None
    judges: AnyArray | None = None
    has_own_ties: bool = False

    def drop_rows(self, row_mask: BoolArray) -> RowOutcomes:
        """Return these outcomes without the rows in `row_mask`."""
        if not row_mask.any():
            return self
        fields = attrs.asdict(self, recurse=False).items()
        arrays: dict[str, Any] = {
            name: value[..., ~row_mask] for name, value in fields if isinstance(value, np.ndarray)
        }
        return attrs.evolve(self, table=self.table.drop_rows(row_mask), **arrays)

    def add_column(self, role: str, name: str, **changes: Any) -> RowOutcomes:
        """Return these outcomes with `changes`, which come from the column `name` in `role`."""
        description = f"{self.description}, {role} {format_value(name)}"
        return attrs.evolve(self, description=description, columns=(*self.columns, name), **changes)


def parse_outcomes(table: Table, layout: Layout) -> RowOutcomes:
    """Return the outcomes in `table`, given its `layout`."""
    left, right = format_value(layout.columns["left"]), format_value(layout.columns["right"])
    if layout.outcome_sources:
        parsed = _parse_sided_rows(table, layout)
        description = f"{left} (left) against {right} (right), {parsed.description}"
    else:
        parsed = _parse_winner_rows(table, layout)
        description = f"{left} beat {right}{parsed.description}"
    parsed = attrs.evolve(parsed, description=description)
    has_wins = layout.columns.get("left_wins") in parsed.columns
    are_tie_counts = parsed.counts is not None
    if not has_wins:
        counts = find_counts(parsed.table, layout, parsed.outcome != UNDECIDED)
        if counts is not None:
            shares = scales.to_counts(parsed.outcome) if parsed.counts is None else parsed.counts
            parsed = parsed.add_column("count", layout.columns["count"], counts=counts * shares)
            are_tie_counts = normalize_name(layout.columns.get("ties", "")).endswith("s")
    if "ties" in layout.columns and not parsed.has_own_ties:
        with suggest_disabling("ties"):
            parsed = _apply_tie_column(parsed, layout.columns["ties"], are_tie_counts)
    return parsed


def _parse_sided_rows(table: Table, layout: Layout) -> RowOutcomes:
    """Return the outcomes from the first of the layout's sources that its values fit."""
    roles, *other_sources = layout.outcome_sources
    fallback = attrs.evolve(layout, outcome_sources=other_sources)
    names = [name for role in roles for name in layout.roles[role]]
    listed = " and ".join(map(format_value, names))
    match roles:
        case ("left_score", _):
            outcome = _compare_scores(*map(table.get_column, names))
            description = f"scores {listed} (the higher wins)"
            return RowOutcomes(table, outcome, description, names, has_own_ties=True)
        case ("left_wins", _) | ("probability", _):
            counts = _parse_win_counts(table, names, 1 if roles[0] == "probability" else np.inf)
            outcome = np.where(np.isnan(counts).all(axis=0), UNDECIDED, LEFT)
            return RowOutcomes(table, outcome, f"wins {listed}", names, counts=counts)
        case ("probability",) | ("right_probability",):
            scale = layout.meaning.scale or scales.PROBABILITY_SCALES[roles != ("probability",)]
            layout = attrs.evolve(layout, meaning=attrs.evolve(layout.meaning, scale=scale))
        case ("candidates",):
            fitting = hints.select_verdict_columns(table, layout, names)
            if not fitting and other_sources:
                return _parse_sided_rows(table, fallback)
            names = fitting or hints.get_coded_candidates(table, layout)
    if len(names) > 1 or "swapped" in layout.roles:
        return _parse_verdict_columns(table, layout, names)

    try:
        parsed = _parse_verdict_column(table, layout, names[0])
    except verdicts.UnknownCodesError as error:
        if not other_sources or roles == ("candidates",):
            raise
        return _check_agreement(table.get_column(names[0]), fallback, table, error)
    # A tie has no winner to name, so the scores decide a blank verdict.
    is_blank = parsed.outcome == UNDECIDED
    has_scores = bool(other_sources) and other_sources[0][0].endswith("score")
    if is_blank.any() and has_scores and parsed.counts is None:
        by_score = _parse_sided_rows(table, fallback)
        return attrs.evolve(
            parsed,
            outcome=np.where(is_blank, by_score.outcome, parsed.outcome),
            description=f"{parsed.description} or else {by_score.description}",
        )
    return attrs.evolve(parsed, has_own_ties=parsed.has_own_ties or roles == ("score",))


def _check_agreement(
    codes: TextColumn, fallback: Layout, table: Table, error: InputError
) -> RowOutcomes:
    """Return the outcomes by `fallback`, if the unknown `codes` or margins agree with them."""
    parsed = _parse_sided_rows(table, fallback)
    outcome = parsed.outcome
    if parsed.counts is not None:
        outcome = _get_outcomes(np.subtract(*np.nan_to_num(parsed.counts[:2])))
    rows = np.isin(outcome, (LEFT, RIGHT)) & ~codes.is_in(verdicts.UNDECIDED_VALUES)
    is_margin = (codes.numbers < 0).any() or len(codes.values) > _MAX_CODE_COUNT
    is_margin &= not np.isnan(codes.numbers[codes.codes[rows]]).any()
    keys = np.sign(codes.numbers)[codes.codes] if is_margin else codes.codes
    distinct, keys = np.unique(keys[rows], return_inverse=True)
    cells = np.bincount(2 * keys + outcome[rows], minlength=2 * len(distinct)).reshape(-1, 2)
    is_consistent = cells.max(axis=1).sum() >= _MIN_AGREEMENT * rows.sum()
    has_both_sides = len(set(cells.argmax(axis=1))) == 2
    # A constant column, such as a status, or a margin with no sign contradicts nothing.
    if len(distinct) < 2 or (is_consistent and has_both_sides and len(distinct) <= _MAX_CODE_COUNT):
        return parsed
    roles = fallback.outcome_sources[0]
    options = " ".join(f"{format_option(r)} {format_value(fallback.columns[r])}" for r in roles)
    raise InputError(
        f"{error} That column disagrees with {format_labels(parsed.columns)}. To rank by those, "
        f"give {options}."
    )


def _parse_verdict_column(table: Table, layout: Layout, name: str) -> RowOutcomes:
    column, counts = table.get_column(name), None
    left, right = (table.get_column(layout.columns[side]) for side in ("left", "right"))
    meaning = scales.infer_scale(column, layout.pair_markers, layout.meaning)
    if meaning is not layout.meaning:  # items may have numbers such as 1.5 as names
        is_name = verdicts.match_item_names(column, left, right) != verdicts.UNRECOGNIZED
        meaning = (
            layout.meaning if is_name[~np.isnan(column.numbers[column.codes])].all() else meaning
        )
    if scales.is_numeric_meaning(meaning):
        outcome, counts, description = scales.parse_numeric_verdicts(column, meaning)
    else:
        outcome, description = verdicts.parse_verdicts(
            column, left, right, layout.pair_markers, meaning
        )
    if description == verdicts.SCORES_DESCRIPTION:
        outcome, description = perspective.orient_scores(table, layout, column, outcome)
    is_verdict = not scales.is_numeric_meaning(meaning) and name != layout.columns.get("score")
    has_scores = column.values.str.contains(r"\d\D+\d").any()
    return RowOutcomes(
        table,
        outcome,
        f"outcome {format_value(name)} ({description})",
        [name],
        [name] if is_verdict and not has_scores else [],
        counts,
        has_own_ties=counts is not None,
    )


def _parse_verdict_columns(table: Table, layout: Layout, names: Sequence[str]) -> RowOutcomes:
    """Return an outcome for each row and each of the columns `names`, and for a swapped verdict."""
    parts = [_parse_verdict_column(table, layout, name) for name in names]
    if swapped := layout.columns.get("swapped"):
        parts.append(_parse_swapped_column(table, layout, swapped, names[0]))
    rows, indices = np.divmod(np.arange(len(table) * len(parts)), len(parts))
    outcome, counts = np.ravel([part.outcome for part in parts], "F"), None
    if any(part.counts is not None for part in parts):
        counts = scales.to_counts(outcome)
        for index, part in enumerate(parts):
            if part.counts is not None:
                counts[: len(part.counts), index :: len(parts)] = part.counts
    # Where each judge saw only some rows, an empty cell is no missing outcome.
    is_decided = (outcome != UNDECIDED).reshape(len(table), -1)
    is_unassigned = ~is_decided & (is_decided.any(axis=1)[:, None] | (np.arange(len(parts)) > 0))
    is_unassigned &= not swapped
    columns = [part.columns[0] for part in parts]
    return RowOutcomes(
        table.select_rows(rows),
        outcome,
        " and ".join(part.description for part in parts),
        columns,
        [name for part in parts for name in part.kept_columns],
        counts,
        is_swapped=indices == len(names) if swapped else None,
        judges=to_object_array(columns)[indices] if len(names) > 1 else None,
        has_own_ties=True,
    ).drop_rows(is_unassigned.ravel())


def _parse_swapped_column(table: Table, layout: Layout, name: str, original: str) -> RowOutcomes:
    """Return the outcomes in the column `name`, whose judge saw the right item first."""
    with suggest_disabling("swapped"):
        parsed = _parse_verdict_column(table, layout, name)
    column = table.get_column(name)
    left, right = (table.get_column(layout.columns[side]) for side in ("left", "right"))
    # A name refers to the same item in either order, but a position refers to the other one.
    is_name = verdicts.find_naming_rows(column, left, right, parsed.outcome)
    has_winner = np.isin(parsed.outcome, (LEFT, RIGHT))
    is_known = "swapped" in layout.explicit_roles or layout.markers == column_names.BASELINE_MARKERS
    if (has_winner & ~is_name).any() and not is_known:
        both = format_value(f"{original},{name}")
        raise InputError(
            f"{table.source_name} has verdicts for both orders: {format_labels([original, name])}. "
            f"If the second counts positions in the swapped order, give --outcome "
            f"{format_value(original)} --swapped {format_value(name)}. If its values were "
            f"converted back to the order of the item columns, give --outcome {both}."
        )
    return attrs.evolve(
        parsed,
        outcome=np.where(has_winner & is_name, 1 - parsed.outcome, parsed.outcome),
        description=f"swapped {parsed.description}",
    )


def _parse_win_counts(table: Table, names: Sequence[str], maximum: float) -> FloatArray:
    """Return both sides' wins. A blank opposite a count is 0, unless the table writes zeros."""
    columns = list(map(table.get_column, names))
    counts = np.array([_parse_counts(column, maximum) for column in columns])
    if columns[0].is_in(("true", "false")).any():  # two false flags are no verdict
        return np.where(np.nansum(counts, axis=0) > 0, counts, np.nan)
    is_missing, has_zeros = np.isnan(counts), (counts == 0).any()
    for column, rows in zip(columns, is_missing & ~is_missing.all(axis=0), strict=True):
        is_invalid = rows & (has_zeros | ~column.is_empty)
        column.reject_rows(is_invalid, "though the other side has a count.")
    return counts


def _parse_counts(column: TextColumn, maximum: float) -> FloatArray:
    if column.is_in(("true", "false")).any():
        return column.parse_booleans().astype(float)
    return column.parse_numbers(0, maximum, are_counts=True)


def _compare_scores(left: TextColumn, right: TextColumn) -> AnyArray:
    left_scores, right_scores = left.parse_numbers(), right.parse_numbers()
    reason = "though the other side has a score."
    left.reject_rows(np.isnan(left_scores) & ~np.isnan(right_scores), reason)
    right.reject_rows(np.isnan(right_scores) & ~np.isnan(left_scores), reason)
    return _get_outcomes(left_scores - right_scores)


def _get_outcomes(margins: FloatArray) -> AnyArray:
    return np.select([margins > 0, margins < 0, margins == 0], [LEFT, RIGHT, TIE], UNDECIDED)


def _parse_winner_rows(table: Table, layout: Layout) -> RowOutcomes:
    """Return a win for each row, except where equal scores or an outcome column mark a tie."""
    is_tie, description, columns = np.zeros(len(table), bool), "", layout.columns
    if "left_score" in columns:
        left, right = (table.get_column(columns[role]) for role in ("left_score", "right_score"))
        is_numeric = left.expand_mask(left.values.str.contains(r"^\d"))
        is_tie = (left.to_texts() == right.to_texts()) & is_numeric
        if is_tie.any():
            description += (
                f", or drew if {format_value(left.name)} equals {format_value(right.name)}"
            )
    if "outcome" in columns:
        has_tie_word = table.get_column(columns["outcome"]).is_in(verdicts.TIE_WORDS)
        if has_tie_word.any():
            is_tie |= has_tie_word
            description += f", or drew if {format_value(columns['outcome'])} says so"
    winners, losers = table.get_column(columns["left"]), table.get_column(columns["right"])
    is_blank = winners.is_empty & losers.is_empty
    return RowOutcomes(table, np.select([is_blank, is_tie], [UNDECIDED, TIE], LEFT), description)


def _apply_tie_column(parsed: RowOutcomes, name: str, are_counts: bool) -> RowOutcomes:
    """Add the ties in the column `name`, which holds flags unless they `are_counts`."""
    column, counts = parsed.table.get_column(name), parsed.counts
    if counts is not None and are_counts:
        tie_counts = np.nan_to_num(_parse_counts(column, np.inf))
        counts = np.vstack((counts[:2], counts[2:3].sum(axis=0) + tie_counts, counts[3:]))
        has_tie = tie_counts > 0
    else:
        has_tie = column.parse_booleans()
        if counts is not None:
            all_tied = counts.sum(axis=0) * (np.arange(len(counts)) == TIE)[:, None]
            counts = np.where(has_tie, all_tied, counts)
    outcome = np.where(has_tie, TIE, parsed.outcome)
    return parsed.add_column("ties", name, outcome=outcome, counts=counts)
