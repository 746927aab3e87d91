"""The items of a running study: additions, and changes to their source."""

import enum
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath

import attrs

from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.prior_arrays import NO_PRIOR_UPDATE, PriorUpdate
from duelrank.core.utils.text import format_value
from duelrank.oracles.content import ItemContent
from duelrank.web.assignments import Assignments
from duelrank.web.config import TYPED_ITEMS_REASON, list_typed_labels, validate_item_count
from duelrank.web.content import EMPTY_CONTENT, prepare_content
from duelrank.web.media import ItemMedia, MediaEntry
from duelrank.web.source import SourceScan


class ItemChange(enum.StrEnum):
    """How an item's source differs from what the judges have voted on."""

    EDITED = "edited"
    REMOVED = "removed"


@attrs.frozen(eq=False)
class NewItems:
    """`items` and their `entries`, loaded outside the write queue so that no vote is delayed.

    `reason` and `prior` are those of the leg that adds them.
    """

    items: Items
    entries: list[MediaEntry]
    reason: str
    prior: PriorUpdate = NO_PRIOR_UPDATE

    @classmethod
    def from_source(cls, scan: SourceScan, labels: list[str], prior: PriorUpdate) -> NewItems:
        """Load the items of `scan` that have `labels`."""
        entries = [load_entry(scan, label) for label in labels]
        return cls(scan.select_items(labels), entries, "added items", prior)

    @classmethod
    def from_text(cls, labels: list[str]) -> NewItems:
        """Return items whose content is their `labels`."""
        entries = [MediaEntry(prepare_content(label), None) for label in labels]
        return cls(Items(labels), entries, TYPED_ITEMS_REASON)


def load_entry(scan: SourceScan, label: str) -> MediaEntry:
    """Load the item of `scan` with `label`. Raise `InputError` if a browser cannot show it."""
    payload = scan.items.payloads[scan.items.ids_by_label[label]]
    return MediaEntry(prepare_content(payload), scan.hashes[label])


def resolve_file_names(names: Sequence[str], scan: SourceScan) -> list[str]:
    """Return `names`, with the label of each file of `scan` that is named in any case or by stem.

    Raises:
        InputError: If a name has the extension of a file in `scan`, but names none.
    """
    paths = [PurePath(label) for label in scan.hashes]
    stem_counts = Counter(path.stem.casefold() for path in paths)
    labels = {
        path.stem.casefold(): path.name for path in paths if stem_counts[path.stem.casefold()] == 1
    }
    labels |= {path.name.casefold(): path.name for path in paths}
    suffixes = {path.suffix.casefold() for path in paths if path.suffix}
    for name in names:
        if name.casefold() not in labels and PurePath(name).suffix.casefold() in suffixes:
            raise InputError(
                f"There is no file {format_value(name)}. Copy it into the study's directory first."
            )
    return [name if name in scan.hashes else labels.get(name.casefold(), name) for name in names]


class StudyItems:
    """Keeps the items of a session in step with their source. It is not thread-safe.

    Args:
        assignments: The study's judges and session.
        media: Receives the entry of each item.
        stored_hashes: The stored content hash of each item by label, in id order.
        contents: The loaded content of the items, by label and content hash.

    Attributes:
        changes: The change to each item that differs from its source, by id.
    """

    def __init__(
        self,
        assignments: Assignments,
        media: ItemMedia,
        stored_hashes: Mapping[str, str | None],
        contents: Mapping[tuple[str, str | None], ItemContent | None],
    ) -> None:
        self._assignments, self._media = assignments, media
        self._log = log = assignments.controller.log
        self._typed_labels = set(list_typed_labels(list(stored_hashes), log.state.legs))
        self.changes: dict[int, ItemChange] = {}
        revisions = Counter(label for leg in log.state.legs for label in leg.edited_hashes or ())
        for item_id, (label, content_hash) in enumerate(stored_hashes.items()):
            content = contents.get((label, content_hash))
            if content is None and content_hash is None:
                content = prepare_content(label)
            media.set_entry(item_id, MediaEntry(content, content_hash, revisions[label]))

    def apply_scan(self, scan: SourceScan) -> None:
        """Update `changes` from `scan`, and ask no question about a changed item."""
        self.changes = {}
        for item_id, label in enumerate(self._log.items.labels):
            entry = self._media.entries[item_id]
            if label not in scan.hashes:
                if label not in self._typed_labels or entry.content_hash is not None:
                    self.changes[item_id] = ItemChange.REMOVED
            elif scan.hashes[label] != entry.content_hash:
                self.changes[item_id] = ItemChange.EDITED
            elif entry.content is None:  # the original is back
                self.changes[item_id] = ItemChange.REMOVED
                with suppress(InputError):
                    content = load_entry(scan, label).content
                    self._media.set_entry(item_id, attrs.evolve(entry, content=content))
                    del self.changes[item_id]
        self._assignments.paused_items = frozenset(self.changes)

    def get_changes_by_label(self) -> dict[str, ItemChange]:
        """Return the `changes` to the items that are not withdrawn."""
        return {
            self._log.items.get_label(item_id): change
            for item_id, change in self.changes.items()
            if item_id not in self._log.retracted.items
        }

    def list_empty_labels(self) -> list[str]:
        """Return the labels of the items that have no content and are not withdrawn."""
        return [
            label
            for item_id, label in enumerate(self._log.items.labels)
            if self._media.entries[item_id].content is EMPTY_CONTENT
            and item_id not in self._log.retracted.items
        ]

    def find_new_labels(self, labels: Sequence[str]) -> list[str]:
        """Return those of `labels` that are not in the study."""
        return [label for label in labels if label not in self._log.items.ids_by_label]

    def add_items(self, *batches: NewItems) -> int:
        """Add the items of `batches` that are not in the study, and return their count."""
        initial_count = len(self._log.items)
        labels = {label for batch in batches for label in self.find_new_labels(batch.items.labels)}
        validate_item_count(initial_count + len(labels))
        for batch in batches:
            new_labels = self.find_new_labels(batch.items.labels)
            if not (indices := [batch.items.ids_by_label[label] for label in new_labels]):
                continue
            for item_id, index in enumerate(indices, start=len(self._log.items)):
                self._media.set_entry(item_id, batch.entries[index])
            if batch.reason == TYPED_ITEMS_REASON:
                self._typed_labels.update(new_labels)
            hashes = [batch.entries[index].content_hash for index in indices]
            self._assignments.controller.add_items(
                batch.items.select(indices), hashes, batch.reason, batch.prior
            )
        return len(self._log.items) - initial_count

    def replace_item(self, label: str, entry: MediaEntry) -> None:
        """Show `entry` for the item `label`, and undo the votes on its old content."""
        previous = self._media.entries[item_id := self._get_item_id(label)]
        if entry.content_hash != previous.content_hash:
            self._media.set_entry(item_id, attrs.evolve(entry, revision=previous.revision + 1))
            self._assignments.replace_item(item_id, entry.content_hash)

    def set_withdrawn(self, label: str, is_withdrawn: bool) -> None:
        """Withdraw the item with `label` if `is_withdrawn`, and otherwise restore it."""
        self._assignments.set_withdrawn(self._get_item_id(label), is_withdrawn)

    def _get_item_id(self, label: str) -> int:
        if (item_id := self._log.items.ids_by_label.get(label)) is None:
            raise InputError(f"There is no item {format_value(label)}.")
        return item_id
