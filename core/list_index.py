"""An index of the questions on more than two items."""

from collections import Counter
from collections.abc import Sequence

from duelrank.core.outcomes import Outcome

_MAX_ATTEMPTS = 3


class ListIndex:
    """Counts how often each list of item ids has been asked.

    Args:
        fresh: Whether a list can be asked again.
        ordered: Whether another order of the same items is another question.
    """

    def __init__(self, fresh: bool, ordered: bool) -> None:
        self._fresh, self._ordered = fresh, ordered
        self._asked_counts: Counter[tuple[int, ...]] = Counter()  # votes and open questions
        self._failure_counts: Counter[tuple[int, ...]] = Counter()

    def can_ask(self, ids: Sequence[int]) -> bool:
        """Return whether the list `ids` can be asked."""
        key = self._get_key(ids)
        is_new = self._fresh or not self._asked_counts[key]
        return is_new and self._failure_counts[key] < _MAX_ATTEMPTS

    def open_question(self, ids: Sequence[int]) -> int:
        """Count a question on `ids`, and return how often it had been asked before."""
        key = self._get_key(ids)
        self._asked_counts[key] += 1
        return self._asked_counts[key] - 1

    def record_outcome(self, ids: Sequence[int], outcome: int, was_open: bool) -> None:
        """Record the `outcome` of a question on `ids`, which `was_open` or is from the log."""
        key = self._get_key(ids)
        self._asked_counts[key] += (outcome <= Outcome.TIE) - was_open
        if Outcome.TIE < outcome < Outcome.WITHDRAWN:
            # A failed list may be tried again at once, and a skipped one in a later leg.
            can_retry = outcome == Outcome.FAILED or (outcome == Outcome.SKIP and not was_open)
            self._failure_counts[key] += 1 if can_retry else _MAX_ATTEMPTS

    def _get_key(self, ids: Sequence[int]) -> tuple[int, ...]:
        return tuple(ids if self._ordered else sorted(ids))
