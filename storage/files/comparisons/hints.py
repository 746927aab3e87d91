"""Searches a table's values for the columns that its names do not identify.

A column is used only if its name agrees. Otherwise the error proposes the option that fits it,
since a column of sides or of items could as well name the loser, or the one that was shown first.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_labels, format_value
from duelrank.storage.files.comparisons import column_names, verdicts
from duelrank.storage.files.comparisons.layout import Layout
from duelrank.storage.files.formats.table import Table

_SAMPLE_ROWS = 200
_MAX_SEARCHED_COLUMNS = 100
_MAX_LISTED_COLUMNS = 20


def select_verdict_columns(table: Table, layout: Layout, candidates: Sequence[str]) -> list[str]:
    """Return the `candidates` that hold verdicts: one, or one for each judge, or none.

    Raises:
        InputError: If several hold verdicts that may answer different questions.
    """
    fitting = _find_verdict_columns(table, layout, candidates)
    if len(fitting) > 1 and not column_names.are_judge_names(fitting):
        raise InputError(
            f"{table.source_name} has verdicts in several columns. {_propose(fitting)}"
        )
    return fitting


def get_coded_candidates(table: Table, layout: Layout) -> list[str]:
    """Return the candidates, none of which has known verdicts, if their values could be codes."""
    names = layout.list_answer_columns()
    is_one_question = len(names) == 3 or column_names.are_judge_names(names[2:])
    if not is_one_question or _find_verdict_columns(table, layout, table.names):
        raise create_layout_error(table, table.names, names[:2])
    return names[2:]


def create_layout_error(table: Table, names: Sequence[str], items: Sequence[str]) -> InputError:
    """Return the error for `table`, whose columns or fields `names` have no known layout.

    `items` are the two item columns, if they were found.
    """
    sample = table.select_rows(np.arange(min(len(table), _SAMPLE_ROWS)))
    # Names such as docA and docB may be the first comparison of a file with no header.
    if items and not (table.has_header_row and _recur_as_values(sample, items)):
        hint = (
            "Name the one with the result: --outcome, --score, --left-score and --right-score, or "
            "--left-wins and --right-wins. If one column always holds the winner, name --winner "
            "and --loser."
        )
        if set(items) <= set(table.names):
            layout = Layout({"left": (items[0],), "right": (items[1],)})
            if fitting := _find_verdict_columns(sample, layout, table.names):
                hint = _propose(fitting)
    else:
        hint = (
            _propose_winner_names(sample)
            or _propose_ranks(sample)
            or "Name those that hold --left, --right and --outcome, or --winner and --loser, or a "
            "--ranking. Columns can be given by number, from 1, so the file needs no header."
        )
    labels = [table.header.get(name) or name for name in names]
    listed = format_labels(labels, _MAX_LISTED_COLUMNS)
    return InputError(f"{table.source_name} has the columns {listed}. {hint}")


def _find_verdict_columns(table: Table, layout: Layout, names: Sequence[str]) -> list[str]:
    left, right = (table.get_column(layout.columns[side]) for side in ("left", "right"))
    return [
        name
        for name in names
        if name not in (left.name, right.name)
        and not column_names.is_non_verdict_name(name)
        and verdicts.has_verdicts(
            table.get_column(name), left, right, layout.pair_markers, layout.meaning
        )
    ]


def _recur_as_values(sample: Table, names: Sequence[str]) -> bool:
    cells = (cell for name in names if name in sample.names for cell in sample.sample_cells(name))
    return len(set(names) & set(cells)) > 0


def _propose(names: Sequence[str]) -> str:
    if len(names) == 1:
        name = format_value(names[0])
        return f"If {name} says which item is better, give --outcome {name}."
    return (
        f"Name the one of {format_labels(names, _MAX_LISTED_COLUMNS)} that says which item is "
        f"better with --outcome. If each is one judge's vote, give --outcome {','.join(names)!r}."
    )


def _propose_winner_names(sample: Table) -> str | None:
    """Return the options for a column that always repeats one of two others, if there is one."""
    columns = list(map(sample.get_column, sample.names[:_MAX_LISTED_COLUMNS]))
    texts, header = [column.to_texts() for column in columns], list(sample.header.values())
    proposals = []
    for winner, column in enumerate(columns):
        if column_names.is_non_verdict_name(column.name):
            continue
        is_tie, others = column.is_in(verdicts.TIE_WORDS), set(range(len(columns))) - {winner}
        for left, right in combinations(sorted(others), 2):
            is_left, is_right = texts[winner] == texts[left], texts[winner] == texts[right]
            if is_tie.all() or not ((is_left != is_right) | is_tie).all() or column.is_empty.any():
                continue
            options = f"--left {left + 1} --right {right + 1} --outcome {winner + 1}"
            if sample.has_header_row:
                is_data = header[winner] in (header[left], header[right], *verdicts.TIE_WORDS)
                options += f" --header {'no' if is_data else 'yes'}"
            # One side may win every row, and then any other column fits as the second.
            shared = {header[left], *texts[left]} & {header[right], *texts[right]}
            if (has_both_sides := is_left.any() and is_right.any()) or shared:
                hint = f"If column {winner + 1} names the winner, give {options}."
                proposals.append((has_both_sides, len(shared), winner, hint))
    return max(proposals)[-1] if proposals else None


def _propose_ranks(sample: Table) -> str | None:
    """Return the option for adjacent columns that hold the numbers 1 to n in each row, if any."""
    names = sample.names[:_MAX_SEARCHED_COLUMNS]
    numbers = np.array(
        [sample.get_cells(name).cast(pl.Float64, strict=False).to_numpy() for name in names]
    )
    for size in range(len(names) if len(sample) else 0, 2, -1):
        for start in range(len(names) - size + 1):
            if (np.arange(1, size + 1) == np.sort(numbers[start : start + size], axis=0).T).all():
                listed = ",".join(names[start : start + size])
                return (
                    "If each column is an item and holds its rank, with 1 the best, give "
                    f"--ranks {listed!r}."
                )
    return None
