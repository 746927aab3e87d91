"""A hash table that numbers unordered pairs, with low overhead for one pair or for millions."""

import numpy as np

from duelrank.core.utils.arrays import IdArray, IntArray, decode_pairs, ensure_capacity, to_id_array
from duelrank.core.utils.jit import jit_compile


class PairTable:
    """Gives each pair a slot: 0, 1, 2 and so on, in the order of insertion."""

    def __init__(self) -> None:
        self._count = 0
        self._keys: IntArray = np.zeros(16, np.int64)
        self._buckets: IdArray = np.full(32, -1, np.int32)

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> IntArray:
        """The `encode_pairs` key of each slot."""
        return self._keys[: self._count]

    def find(self, left: IdArray, right: IdArray) -> IdArray:
        """Return the slot of each pair of `left` and `right`, or -1 if it is absent."""
        return self._probe(left, right, insert=False)

    def add(self, left: IdArray, right: IdArray) -> IdArray:
        """Insert the absent pairs of `left` and `right`, and return the slot of every pair."""
        max_count = self._count + len(left)
        self._keys = ensure_capacity(self._keys, max_count)
        if 3 * max_count > 2 * len(self._buckets):
            pairs = decode_pairs(self.keys)
            self._buckets = np.full(1 << (2 * max_count).bit_length(), -1, np.int32)
            self._count = 0
            self._probe(pairs[:, 0], pairs[:, 1], insert=True)
        return self._probe(left, right, insert=True)

    def _probe(self, left: IdArray, right: IdArray, insert: bool) -> IdArray:
        slots = np.empty(len(left), np.int32)
        self._count = _probe_buckets(
            self._buckets,
            self._keys,
            self._count,
            to_id_array(left),
            to_id_array(right),
            insert,
            slots,
        )
        return slots


@jit_compile
def _probe_buckets(
    buckets: IdArray,
    keys: IntArray,
    count: int,
    left: IdArray,
    right: IdArray,
    insert: bool,
    slots: IdArray,
) -> int:
    """Fill `slots` by linear probing, and return the new `count` of keys."""
    mask = len(buckets) - 1
    for row in range(len(left)):
        key = (np.int64(min(left[row], right[row])) << 32) | max(left[row], right[row])
        bucket = (((key ^ (key >> 29)) * 0x2545F4914F6CDD1D) >> 31) & mask
        while buckets[bucket] >= 0 and keys[buckets[bucket]] != key:
            bucket = (bucket + 1) & mask
        if insert and buckets[bucket] < 0:
            buckets[bucket] = count
            keys[count] = key
            count += 1
        slots[row] = buckets[bucket]
    return count
