"""Withdrawing the items that an oracle rejects in `prepare`, before any call."""

from collections import defaultdict

from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.session_state import Retraction, RetractionKind
from duelrank.core.utils.text import format_labels
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.session.config import SessionConfig
lazy from duelrank.session.log import SessionLog


def create_withdrawals(config: SessionConfig, log: SessionLog) -> list[Retraction]:
    """Return a retraction for each rejected item of `config` that `log` has not withdrawn."""
    return [
        Retraction(RetractionKind.WITHDRAW, item_id=item_id)
        for item_id in _get_reasons(config, log.items)
        if item_id not in log.retracted.items
    ]


def create_rejection_warnings(config: SessionConfig, items: Items) -> list[CodedWarning]:
    """Return one warning per reason for which the oracle of `config` rejects some of `items`.

    Raises:
        InputError: If fewer than two items remain.
    """
    reasons, labels_by_reason = _get_reasons(config, items), defaultdict(list)
    for item_id, reason in reasons.items():
        labels_by_reason[reason].append(items.get_label(item_id))
    warnings = [
        CodedWarning(WarningCode.REJECTED_ITEMS, f"Not ranked: {format_labels(labels)}. {reason}")
        for reason, labels in labels_by_reason.items()
    ]
    if reasons and len(config.items) - len(reasons) < 2:
        raise InputError(f"Fewer than two items can be compared. {' '.join(warnings)}")
    return warnings


def _get_reasons(config: SessionConfig, items: Items) -> dict[int, str]:
    if config.responses is not None:  # the oracle's items are then the responses
        return {}
    # `items` also has placeholders for the items that were removed from the session.
    return {
        item_id: reason
        for item_id, reason in config.oracle.rejected_items.items()
        if items.get_label(item_id) in config.items.ids_by_label
    }
