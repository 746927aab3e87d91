"""Turns the values of item columns into labels and ids, and warns of suspicious labels."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from duelrank.core.utils.arrays import IdArray, to_id_array
from duelrank.core.utils.text import format_labels, format_value, normalize_name
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.storage.files.comparisons import column_names
from duelrank.storage.files.formats.column import TextColumn
from duelrank.storage.files.formats.table import Table

_MAX_LABEL_LENGTH = 200


def find_id_labels(
    table: Table, left: TextColumn, right: TextColumn
) -> tuple[dict[str, str], list[str]]:
    """Return a label for each id from columns such as Winner Text, and a description of those.

    Both are empty unless each id in `left` and `right` has exactly one short text.
    """
    names = {normalize_name(name): name for name in table.names}
    for markers in column_names.WINNER_LOSER_MARKERS:
        id_pairs = column_names.find_related_pairs(names, markers, "id")
        text_pairs = column_names.find_related_pairs(names, markers, "text|title|name|label")
        if not (id_pairs and text_pairs):
            continue
        ids, texts = (
            np.concatenate(
                [table.get_column(name).to_texts() for name in (pair.first, pair.second)]
            )
            for pair in (id_pairs[0], text_pairs[0])
        )
        entries = set(filter(all, zip(ids, texts, strict=True)))
        text_by_id, text_counts = dict(entries), Counter(text for _, text in entries)
        is_complete = text_by_id.keys() >= {*left.values, *right.values}
        is_valid = is_complete and len(text_by_id) == len(entries)
        if is_valid and max(map(len, text_counts)) <= _MAX_LABEL_LENGTH:
            text_by_id |= {id_: f"{text} ({id_})" for id_, text in entries if text_counts[text] > 1}
            first, second, *_ = text_pairs[0]
            return text_by_id, [f"labels {format_value(first)} and {format_value(second)}"]
    return {}, []


def assign_item_ids(
    values: Sequence[pl.Series], label_by_id: Mapping[str, str] | None = None
) -> tuple[pl.Series, list[IdArray]]:
    """Return the labels, and an item id for each entry of each of `values`.

    Labels are sorted, so row order changes no id. `label_by_id` replaces values by other labels.
    """
    labels = pl.concat([each.alias("") for each in values], rechunk=True)
    labels = labels.replace(label_by_id) if label_by_id else labels
    ids = to_id_array(labels.rank("dense").to_numpy() - 1)
    row_by_id = np.zeros(ids.max(initial=-1) + 1, np.uint32)
    row_by_id[ids] = np.arange(len(ids), dtype=np.uint32)
    return labels.gather(row_by_id), np.split(ids, np.cumsum(list(map(len, values)))[:-1])


def create_header_item_warnings(left: TextColumn, right: TextColumn) -> list[CodedWarning]:
    """Return a warning if a row may be the header of an appended file with other columns."""
    if left.name in right.values or right.name in left.values or len(left.name) < 3:
        return []
    rows = left.expand_mask(left.values == left.name)
    rows &= right.expand_mask(right.values == right.name)
    if not rows.any():
        return []
    location = left.format_location(int(rows.argmax()))
    message = f"{location} resembles the header, but is read as a comparison."
    return [CodedWarning(WarningCode.INPUT_ASSUMPTION, message)]


def create_similar_label_warnings(labels: pl.Series) -> list[CodedWarning]:
    """Return a warning if some `labels` differ only in case, spacing or a final full stop."""
    keys = labels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    keys = keys.str.replace_all(r"\s\s+", " ")
    if keys.n_unique() == len(labels):
        return []
    is_duplicate = keys.is_duplicated()
    order = keys.filter(is_duplicate).rank("ordinal").arg_sort()
    similar = labels.filter(is_duplicate).gather(order).to_list()
    message = f"These look alike, but are ranked as different items: {format_labels(similar)}."
    return [CodedWarning(WarningCode.INPUT_ASSUMPTION, message)]
