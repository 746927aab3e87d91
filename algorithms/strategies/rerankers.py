"""Baselines from listwise reranking with language models. They trust every answer."""

import math
from abc import abstractmethod
from collections.abc import Generator

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.order import NO_RANK
from duelrank.core.outcomes import Status
from duelrank.core.strategy import Round, Strategy, Task
from duelrank.core.utils.arrays import IdArray, argsort_descending, to_id_array
from duelrank.core.utils.validation import validate_integer

type ListGenerator[T] = Generator[list[int], list[int], T]


class SequentialStrategy(Strategy):
    """Adapts the generator `run`, which yields one list at a time and receives it best first.

    A list that the log has an answer to is not asked again.
    """

    is_self_terminating = supports_lists = True

    @abstractmethod
    def run(self, items: list[int]) -> ListGenerator[list[int]]:
        """Return the top items, given all `items` in their initial order."""

    def start(self, task: Task) -> None:
        super().start(task)
        self._ranks_by_list: dict[frozenset[int], dict[int, int]] = {}
        self._rounds: list[Round] = []
        self._generator: ListGenerator[list[int]] | None = None
        self._current: list[int] | None = None
        self._is_open = False

    def ask(self, limit: int) -> list[list[int]] | None:
        if self._generator is None:
            self._generator = self.run(self._get_initial_order().tolist())
            self._advance()
        if self._is_open or self._current is None:
            return None
        self._is_open = True
        return [self._current]

    def tell(self, answers: Answers) -> None:
        rows = zip(answers.list_item_ids(), answers.get_rank_matrix().tolist(), strict=True)
        for (ids, ranks), status in zip(rows, answers.status.tolist(), strict=True):
            is_current = self._is_open and set(ids) == set(self._current or ())
            if status == Status.VOTED:
                self._ranks_by_list[frozenset(ids)] = dict(zip(ids, ranks, strict=False))
            elif is_current and status in (Status.SKIPPED, Status.UNAVAILABLE):
                self._ranks_by_list[frozenset(ids)] = dict.fromkeys(ids, 0)
            self._is_open &= not is_current
        if self._current is not None and not self._is_open:
            self._advance()

    def survivors(self) -> IdArray | None:
        return self._rounds[-1].survivors if self._rounds else None

    def get_rounds(self) -> list[Round]:
        return self._rounds

    def _get_initial_order(self) -> IdArray:
        scores = self.task.prior.initial_scores if self.task.prior else None
        if scores is None:
            return to_id_array(np.arange(self.task.n))
        return argsort_descending(np.nan_to_num(scores, nan=-np.inf))

    def _advance(self) -> None:
        """Run until the generator returns, or yields a list that has no answer."""
        assert self._generator is not None
        try:
            self._current = self._current or next(self._generator)
            while (ranks := self._ranks_by_list.get(frozenset(self._current))) is not None:
                # An item that the answer leaves out goes last, as it does in those tools.
                keys = {id_: math.inf if rank == NO_RANK else rank for id_, rank in ranks.items()}
                self._current = self._generator.send(sorted(self._current, key=keys.__getitem__))
        except StopIteration as stop:
            self._current = None
            self._rounds.append(Round(to_id_array(stop.value)))


class SlidingWindow(SequentialStrategy):
    """RankGPT's window, which moves up the initial order in steps of half its size."""

    name = "sliding-window"

    def run(self, items: list[int]) -> ListGenerator[list[int]]:
        size, k = self.task.max_items, self.task.cutoff or self.task.n
        step, top = size // 2, 0
        # Each pass carries the best of the rest to the top, as many as two windows overlap in.
        while top < k and len(items) - top > 1:
            for end in [*range(len(items), top + size, -step), top + size]:
                start = max(top, end - size)
                items[start:end] = yield items[start:end]
            top += size if len(items) - top <= size else size - step
        return items[:k]


class SetwiseHeap(SequentialStrategy):
    """A heap in which one call selects the best of a node and its children, `size` items in all."""

    name = "setwise-heap"

    def __init__(self, size: int = 4) -> None:
        self.size = validate_integer("size", size, 2)

    def run(self, items: list[int]) -> ListGenerator[list[int]]:
        child_count = min(self.size, self.task.max_items) - 1
        for root in reversed(range((len(items) - 2) // child_count + 1)):
            yield from _sift_down(items, root, child_count)
        top_items = [items[0]]
        while len(top_items) < (self.task.cutoff or self.task.n):
            items[0] = items.pop()
            yield from _sift_down(items, 0, child_count)
            top_items.append(items[0])
        return top_items


def _sift_down(heap: list[int], index: int, child_count: int) -> ListGenerator[None]:
    while children := heap[(first := child_count * index + 1) : first + child_count]:
        if (best := (yield [heap[index], *children])[0]) == heap[index]:
            return
        child = first + children.index(best)
        heap[index], heap[child], index = best, heap[index], child
