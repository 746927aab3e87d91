"""Reads a table that has two items in each row."""

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.utils.text import format_value, normalize_name
from duelrank.storage.files.comparisons import column_names, details, labels
from duelrank.storage.files.comparisons.layout import Layout
from duelrank.storage.files.comparisons.log_builder import RowAnswers, check_has_rows
from duelrank.storage.files.comparisons.outcomes import parse_outcomes
from duelrank.storage.files.comparisons.perspective import find_mirrored_rows
from duelrank.storage.files.comparisons.verdicts import UNDECIDED
from duelrank.storage.files.formats.table import Table


def parse_pairs(table: Table, layout: Layout) -> RowAnswers:
    """Return the answers in `table`, whose `layout` has the roles left and right."""
    parsed = parse_outcomes(table, layout)
    is_undecided = parsed.outcome == UNDECIDED
    parsed = parsed.drop_rows(is_undecided)
    table, reading = parsed.table, [parsed.description]
    check_has_rows(table)

    item_names = [layout.columns["left"], layout.columns["right"]]
    left, right = (details.get_text_column(table, name) for name in item_names)
    left.check_not_empty()
    right.check_not_empty()
    label_by_id: dict[str, str] = {}
    is_explicit = bool({"left", "winner"} & layout.explicit_roles)
    if not is_explicit and normalize_name(left.name).endswith("id"):
        label_by_id, description = labels.find_id_labels(table, left, right)
        reading += description
    values = [details.get_labels(table, column) for column in (left, right)]
    item_labels, (left_ids, right_ids) = labels.assign_item_ids(values, label_by_id)
    left_ids, right_ids = left_ids.take(left.codes), right_ids.take(right.codes)
    if (is_swapped := parsed.is_swapped) is not None:
        left_ids, right_ids = np.where(is_swapped, (right_ids, left_ids), (left_ids, right_ids))
    judges = {} if parsed.judges is None else {"judge": parsed.judges}
    answers = Answers.from_pairs(left_ids, right_ids, parsed.outcome, judges)

    is_mirrored = np.zeros(len(answers), bool)
    if is_swapped is None and not judges:
        is_mirrored, game_column = find_mirrored_rows(table, layout, answers, parsed.counts)
        if is_mirrored.any():
            parsed, answers = parsed.drop_rows(is_mirrored), answers[~is_mirrored]
            key = f" by {format_value(game_column)}" if game_column else ""
            reading.append(f"mirrored rows counted once{key}")
    return RowAnswers(
        parsed.table,
        answers,
        item_labels,
        sided=bool(layout.outcome_sources) and layout.markers not in column_names.UNSIDED_MARKERS,
        reading=reading,
        read_columns=[*parsed.columns, *([] if is_explicit else item_names)],
        kept_columns=[*item_names, *parsed.kept_columns],
        excluded_counts={
            "mirroring another row of the same game (--game '' counts both)": int(
                is_mirrored.sum()
            ),
            "with no outcome": int(is_undecided.sum()),
        },
        counts=parsed.counts,
        is_swapped=is_swapped,
        warnings=labels.create_header_item_warnings(left, right),
    )
