"""Counter-based random numbers: pure functions of their keys, so a resumed run repeats them."""

import numpy as np
from numpy.typing import NDArray

from duelrank.core.utils.arrays import AnyArray, FloatArray, IdArray

Hashes = NDArray[np.uint64]


def _mix_bits(state: Hashes) -> Hashes:
    """Apply SplitMix64's output function."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def hash_keys(seed: int, stream: int, *keys: AnyArray) -> Hashes:
    """Return a 64-bit hash for each row of `keys`, independent for each `seed` and `stream`."""
    state = _mix_bits(_mix_bits(np.array([seed], np.uint64)) ^ np.uint64(stream))
    for key in keys:
        state = _mix_bits(state ^ key.astype(np.uint64))
    return state


def sample_uniform(seed: int, stream: int, *keys: AnyArray) -> FloatArray:
    """Return a sample in (0, 1) for each row of `keys`, given `seed` and `stream`."""
    return ((hash_keys(seed, stream, *keys) >> np.uint64(12)) + 0.5) / 2**52


def sample_normal(seed: int, stream: int, *keys: AnyArray) -> FloatArray:
    """Return a Box-Muller sample for each row of `keys`, from `stream` and `stream + 1`.

    `seed` selects the hash function.
    """
    radius = np.sqrt(-2 * np.log(sample_uniform(seed, stream, *keys)))
    angle = 2 * np.pi * sample_uniform(seed, stream + 1, *keys)
    return np.asarray(radius * np.cos(angle), np.float64)


class RandomPermutation:
    """A permutation of range(`size`), evaluated on demand. Uses six streams from `stream` on.

    A Feistel network permutes a power of four, and cycle walking maps the result below `size`.
    """

    def __init__(self, seed: int, stream: int, size: int) -> None:
        self._size = size
        self._half_bits = max(1, ((size - 1).bit_length() + 1) // 2)
        halves = np.arange(1 << self._half_bits)
        self._round_tables = [
            (hash_keys(seed, stream + index, halves) % np.uint64(len(halves))).astype(np.int32)
            for index in range(6)
        ]

    def __call__(self, ids: IdArray) -> IdArray:
        high, low = ids >> self._half_bits, ids & ((1 << self._half_bits) - 1)
        for table in self._round_tables:
            high, low = low, high ^ table[low]
        indices: IdArray = high << self._half_bits | low
        if (out_of_range := indices >= self._size).any():
            indices[out_of_range] = self(indices[out_of_range])
        return indices
