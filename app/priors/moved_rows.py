"""Matches rows to an earlier run's items by content, since filtering a frame renumbers them."""

from collections.abc import Mapping
from typing import Any

from duelrank.core.items import Items
from duelrank.core.utils.frames import list_columns
from duelrank.storage.content_hashes import PARTIAL_HASH_PREFIX, hash_payload

type _Contents = dict[Any, str]  # by key


def find_moved_rows(source: Items, items: Items) -> dict[Any, Any] | None:
    """Return a key of `source` with equal content for each key of `items` that has one.

    Return None if labels suffice: `items` are not rows, `source` has no content, or none has moved.
    """
    if items.index is None and list_columns(items.table) is None:
        return None
    if source.stored_hashes is not None:
        old, new = _hash_contents(source, source.stored_hashes, items)
    elif source.payloads is not source.keys:
        old, new = (
            dict(zip(side.keys, map(repr, side.payloads), strict=True)) for side in (source, items)
        )
    else:
        return None
    # Rows of equal content have equal quality, so any of them may supply the score.
    key_by_content = {content: key for key, content in old.items()}
    matches = {key: key_by_content[new[key]] for key in new if new[key] in key_by_content}
    old_by_label = {str(key): content for key, content in old.items()}
    return None if all(old_by_label.get(str(key)) == new[key] for key in matches) else matches


def _hash_contents(
    source: Items, hashes: Mapping[str, str | None], items: Items
) -> tuple[_Contents, _Contents]:
    """Return comparable contents of `source`, which has the stored `hashes`, and of `items`."""
    # An item whose content is its label has no hash, and a partial hash identifies no item.
    contents = {label: hashes[label] or label for label in source.labels}
    old = {key: text for key, text in contents.items() if not text.startswith(PARTIAL_HASH_PREFIX)}
    unhashed_labels = {label for label in source.labels if hashes[label] is None}
    new = {
        key: text if (text := str(payload)) in unhashed_labels else hash_payload(payload)
        for key, payload in zip(items.keys, items.text_payloads, strict=True)
    }
    return old, new
