"""A judge's order of the items in one question."""

from collections.abc import Iterable, Sequence, Set
from numbers import Integral
from typing import Any

import attrs
import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_value

NO_RANK = -1
"""The rank of an item about which an answer says nothing."""

DEFAULT_LIST_SIZE = 20

MAX_LIST_SIZE = 1000
"""The largest `max_items` of an oracle."""


def _to_groups(entries: Iterable[Any]) -> tuple[tuple[int, ...], ...]:
    entries = entries.tolist() if isinstance(entries, np.ndarray) else list(entries)
    if set(map(type, entries)) == {int} and len(set(entries)) == len(entries) and min(entries) >= 0:
        return tuple(zip(entries, strict=True))
    groups, listed = [], set()
    for entry in entries:
        is_group = isinstance(entry, Sequence | Set | np.ndarray) and not isinstance(entry, str)
        group = []
        for index in entry if is_group else [entry]:
            if not isinstance(index, Integral) or isinstance(index, bool) or int(index) < 0:
                raise InputError(
                    "An order must list indices into the question's items, counted from 0, "
                    f"got {format_value(index)}."
                )
            if index in listed:
                raise InputError(f"An order must list each index once, but lists {index} twice.")
            listed.add(index)
            group.append(int(index))
        if group:
            groups.append(tuple(group))
    return tuple(groups)


@attrs.frozen
class Order:
    """Indices into a question's items, best first.

    Attributes:
        groups: Each entry is an index, or a collection of indices whose items are tied.
        is_prefix: Whether the listed items beat the others. If not, the others were not judged.
    """

    groups: tuple[tuple[int, ...], ...] = attrs.field(converter=_to_groups)
    is_prefix: bool = True

    def compute_ranks(self, item_count: int) -> list[int]:
        """Return the rank of each of `item_count` items, as `Answers.ranks` defines it."""
        ranks = [item_count - 1 if self.is_prefix else NO_RANK] * item_count
        better_count = 0
        for group in self.groups:
            for index in group:
                if index >= item_count:
                    raise InputError(
                        f"An order of {item_count} items must list indices from 0 to "
                        f"{item_count - 1}, got {index}."
                    )
                ranks[index] = better_count
            better_count += len(group)
        return ranks

    @property
    def is_informative(self) -> bool:
        """Whether the order says anything about two items."""
        return sum(map(len, self.groups)) >= (1 if self.is_prefix else 2)
