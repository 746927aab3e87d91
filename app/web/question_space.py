"""The questions that a study can ask: its pairs, in a leaderboard each on its shared contexts."""

import math
from collections.abc import Sequence, Set
from functools import cached_property

import numpy as np

from duelrank.core.session_state import Pair
from duelrank.core.utils.arrays import IdArray
from duelrank.session.log import SessionLog


class QuestionSpace:
    """The questions about the items of `log`. No judge is asked one of them twice."""

    def __init__(self, log: SessionLog) -> None:
        self._log = log

    def list_contexts(self, pair: Pair) -> Sequence[int | None]:
        """Return the ids of the contexts on which `pair` can be asked. A plain pair has None."""
        if (responses := self._log.responses) is None:
            return (None,)
        is_shared = responses.is_present[list(pair)].all(axis=0)
        return list(map(int, np.flatnonzero(is_shared).tolist()))

    def count_questions(self, omitted_items: Set[int] = frozenset()) -> int:
        """Count the questions that involve none of `omitted_items`."""
        if self._log.responses is None:
            return math.comb(len(self._log.items) - len(omitted_items), 2)
        counts, omitted = self._shared_counts, list(omitted_items)
        between_omitted = int(counts[np.ix_(omitted, omitted)].sum()) // 2
        return self._total_count - int(counts[omitted].sum()) + between_omitted

    @cached_property
    def _shared_counts(self) -> IdArray:
        assert self._log.responses is not None
        return self._log.responses.count_shared_contexts()

    @cached_property
    def _total_count(self) -> int:
        return int(self._shared_counts.sum()) // 2
