"""Comparison sorts, which for a top k order only the first k items."""

import numpy as np

from duelrank.algorithms.strategies.base import PairGenerator, RoundBased, build_pairs
from duelrank.core.utils.arrays import IdArray, to_id_array


class Quicksort(RoundBased):
    """Quicksort of the first k. With a budget it repeats, and the model pools all the passes."""

    name = "quicksort"

    def run(self) -> PairGenerator[None]:
        while True:
            previous_count = self.task.pairs.asked_count
            top_items = yield from self._sort_prefix(self.task.cutoff or self.task.n)
            if not self.task.goal.has_stop_condition:
                self.close_round(top_items)
                return
            if self.task.pairs.asked_count == previous_count and self.task.pairs.is_exhausted:
                return

    def _sort_prefix(self, k: int) -> PairGenerator[IdArray]:
        """Split each partition that overlaps the first `k` ranks, in one yield per level."""
        order = to_id_array(self.rng.permutation(self.task.n))
        is_start = np.arange(len(order)) == 0
        while True:
            starts = np.flatnonzero(is_start)
            partition = np.cumsum(is_start) - 1
            is_compared = ~is_start & (starts[partition] < k)
            if not is_compared.any():
                return order[:k]
            # A partition is in random order, so its first item is a random pivot.
            pivots = order[starts[partition[is_compared]]]
            share = (yield build_pairs(order[is_compared], pivots)).share
            is_undecided = (share != 0) & (share != 1)
            is_winner = np.where(is_undecided, self.rng.random(len(share)) < 0.5, share == 1)
            sort_keys = 3 * partition + 1
            sort_keys[is_compared] += np.where(is_winner, -1, 1)
            indices = np.argsort(sort_keys, kind="stable")
            order, is_start = order[indices], np.diff(sort_keys[indices], prepend=-1) > 0


class Heap(RoundBased):
    """Builds a max-heap of all the items and pops k. It assumes that every answer is correct."""

    name = "heap"

    def run(self) -> PairGenerator[None]:
        heap: list[int] = self.rng.permutation(self.task.n).tolist()
        for root in reversed(range(len(heap) // 2)):
            yield from _sift_down(heap, root)
        top_items = [heap[0]]
        while len(top_items) < (self.task.cutoff or self.task.n):
            heap[0] = heap.pop()
            yield from _sift_down(heap, 0)
            top_items.append(heap[0])
        self.close_round(top_items)


def _sift_down(heap: list[int], root: int) -> PairGenerator[None]:
    """Descend by the better child to a leaf, then ascend, which nearly halves the comparisons."""
    index = root
    while (child := 2 * index + 1) < len(heap):
        index = child
        if child + 1 < len(heap) and (yield [(heap[child + 1], heap[child])]).share[0] == 1:
            index = child + 1
    while index > root and (yield [(heap[root], heap[index])]).share[0] == 1:
        index = (index - 1) // 2
    displaced = heap[root]
    while index > root:
        heap[index], displaced = displaced, heap[index]
        index = (index - 1) // 2
    heap[root] = displaced
