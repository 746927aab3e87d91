"""The responses that a leaderboard can ask about, after its oracle has rejected some."""

from collections import defaultdict

import numpy as np

from duelrank.algorithms.inference.graph import find_components
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.responses import Responses
from duelrank.core.utils.text import format_count, format_labels
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.session.config import SessionConfig

_MAX_NAMED = 3


def create_response_warnings(
    config: SessionConfig, items: Items, responses: Responses
) -> list[str]:
    """Return warnings about the rows that were left out of `responses`, which belong to `items`.

    Those are the rows that the reader skipped, and those that the oracle of `config` rejects.
    """
    warnings, ids_by_reason = list(responses.warnings), defaultdict(list)
    for response_id, reason in config.oracle.rejected_items.items():
        ids_by_reason[reason].append(response_id)
    for reason, ids in ids_by_reason.items():
        names = ", ".join(map(responses.to_items(items).get_label, ids[:_MAX_NAMED]))
        suffix = f" and {len(ids) - _MAX_NAMED:,} more" if len(ids) > _MAX_NAMED else ""
        message = f"Left out {format_count(len(ids), 'response')}: {names}{suffix}. {reason}"
        warnings.append(CodedWarning(WarningCode.REJECTED_ITEMS, message))
    return warnings


def check_items_are_connected(config: SessionConfig, items: Items, askable: Responses) -> None:
    """Raise `InputError` unless the `askable` responses of `items` link all those of `config`."""
    first, second = np.nonzero(askable.count_shared_contexts())
    groups: dict[int, list[str]] = defaultdict(list)
    for label, group in zip(items.labels, find_components(first, second, len(items)), strict=True):
        if label in config.items.ids_by_label:
            groups[group].append(label)
    *smaller, largest = sorted(groups.values(), key=len)
    if smaller:
        labels = [label for group in smaller for label in group]
        raise InputError(
            f"{format_labels(labels)} cannot be ranked against {format_labels(largest)}, because "
            "no context has a response from both sides. Add such responses, or leave one side out."
        )
