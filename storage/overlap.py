"""Detecting the rows of a log that a session has already imported.

Identical rows may be separate votes, so rows are not deduplicated individually. A log repeats an
earlier import only if it contains all of its rows, in a way that is unlikely to be a coincidence.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

import numpy as np
import polars as pl

from duelrank.core.answers import CONTINUATION, Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.session_state import Leg
from duelrank.core.utils.arrays import BoolArray, IntArray
from duelrank.storage.files.formats.grid import round_decimals


def find_new_rows(
    stored: Comparisons, legs: Sequence[Leg], added: Comparisons
) -> tuple[BoolArray, list[int]]:
    """Return which of the `added` rows are new, and the indices of the `legs` that the rest repeat.

    Args:
        stored: The session's log.
        legs: The session's legs, one for each import.
        added: The log to import.

    Raises:
        InputError: If a file was imported before, and has since been edited or read differently.
    """
    pooled = Comparisons.concatenate([stored, added])
    answers = pooled.answers.with_details(
        undone=np.isin(np.arange(len(pooled)), list(pooled.undone)).astype(float)
    )
    row_keys, vote_keys = _compute_keys(answers, answers.details), _compute_keys(answers, ())
    is_new = np.ones(len(added), bool)
    repeated_legs: list[int] = []
    columns_by_file = _parse_readings(added.readings)
    ends = [*(leg.answers_before for leg in legs[1:]), len(stored)]
    for index, (leg, end) in enumerate(zip(legs, ends, strict=True)):
        extended_legs = leg.plan.options.get("extends", [])
        if not set(extended_legs) <= set(repeated_legs):
            continue
        earlier_columns = _parse_readings(leg.plan.options["readings"])
        same_files = sorted(columns_by_file.keys() & earlier_columns.keys())
        earlier, remaining = slice(leg.answers_before, end), len(stored) + np.flatnonzero(is_new)
        is_match = _match_rows(row_keys[earlier], row_keys[remaining])
        is_related = bool(same_files or extended_legs)
        if is_match.sum() == len(row_keys[earlier]) and _is_extension(
            row_keys[earlier], row_keys[remaining], is_related
        ):
            is_new[remaining[is_match] - len(stored)] = False
            repeated_legs.append(index)
        elif same_files:
            overlap = _match_rows(vote_keys[earlier], vote_keys[remaining]).sum()
            is_edited = 2 * overlap > len(vote_keys[earlier]) or 1 < overlap == len(remaining)
            if is_edited or any(
                columns_by_file[name] != earlier_columns[name] for name in same_files
            ):
                raise InputError(
                    f"{same_files[0]} was imported into this session before, with other rows or "
                    "columns. To use the current version, import it under a new --session name. If "
                    "all its rows are new votes, rename the file."
                )
    return is_new, repeated_legs


def _parse_readings(readings: Iterable[str]) -> dict[str, set[str]]:
    """Return the names of the columns that were read, by file name."""
    parts = (reading.partition(": ") for reading in readings)
    return {
        PurePath(title).name: set(re.findall("'[^']*'", description.replace("left's", "")))
        for title, _, description in parts
        if title not in ("Standard input", "The table")
    }


def _compute_keys(answers: Answers, details: Iterable[str]) -> IntArray:
    """Return an integer for each answer, equal where items, outcome and `details` are equal."""
    columns = [pl.Series(name, getattr(answers, name)) for name in ("left", "right", "outcome")]
    if answers.has_lists:
        matrix = np.hstack((answers.get_id_matrix(), answers.get_rank_matrix()))
        columns += [pl.Series(str(index), column) for index, column in enumerate(matrix.T)]
    for name in details:
        if answers.details[name].dtype != object:
            columns.append(pl.Series(name, answers.get_detail(name).round(9), nan_to_null=True))
        else:
            texts = [text and _normalize_text(text) for text in answers.get_detail(name).tolist()]
            columns.append(pl.Series(name, texts, pl.String).fill_null(""))
    return pl.DataFrame(columns).to_struct().rank("dense").to_numpy().astype(np.int64)


def _normalize_text(text: str) -> str:
    """Remove what differs between releases that read the same file."""
    text = text.replace(f",{CONTINUATION}", "").replace(f"{{{CONTINUATION}}}", "")
    return round_decimals(text) if "." in text or "e-" in text else text


def _match_rows(earlier: IntArray, later: IntArray) -> BoolArray:
    """Return a mask of the `later` keys that match `earlier` keys one to one, earliest first."""
    occurrence = pl.DataFrame({"key": later}).select(pl.int_range(pl.len()).over("key"))
    counts = np.bincount(earlier, minlength=later.max(initial=0) + 1)
    return (occurrence.to_series() < pl.Series(counts[later])).to_numpy()


def _is_extension(earlier: IntArray, later: IntArray, is_related: bool) -> bool:
    """Return whether `later`, which has all the `earlier` keys, is a later version of that log."""
    if len(earlier) < 2:
        return is_related
    if any(np.array_equal(earlier, end) for end in (later[: len(earlier)], later[-len(earlier) :])):
        return True
    unvisited = iter(later.tolist())
    is_in_order = all(key in unvisited for key in earlier.tolist())
    is_distinct = len(np.unique(later)) == len(later)
    return sum((is_related, is_in_order, is_distinct)) >= 2
