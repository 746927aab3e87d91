"""Array types, and small array helpers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type IdArray = NDArray[np.int32]
type IntArray = NDArray[np.int64]
type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]
type AnyArray = NDArray[Any]


def to_id_array(values: ArrayLike) -> IdArray:
    """Return `values` as a contiguous int32 array, so that numba compiles one signature."""
    return np.ascontiguousarray(values, dtype=np.int32)


def to_object_array(values: Sequence[Any]) -> AnyArray:
    """Return `values` as a one-dimensional object array, even if they are sequences."""
    return np.fromiter(values, dtype=object, count=len(values))


def ensure_capacity(array: AnyArray, min_length: int) -> AnyArray:
    """Return `array`, or a zero-padded copy with at least `min_length` rows. It grows by 50%."""
    if min_length <= len(array):
        return array
    resized = np.zeros((max(min_length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    resized[: len(array)] = array
    return resized


def encode_pairs(left: IdArray, right: IdArray) -> IntArray:
    """Return an integer key for each unordered pair `(left[i], right[i])`."""
    keys: IntArray = (np.minimum(left, right).astype(np.int64) << 32) | np.maximum(left, right)
    return keys


def decode_pairs(keys: IntArray) -> IdArray:
    """Return the (m, 2) pairs for `keys` from `encode_pairs`, lower id first."""
    return to_id_array(np.column_stack((keys >> 32, keys & 0xFFFFFFFF)))


def argsort_descending(scores: FloatArray) -> IdArray:
    """Return the indices of `scores` from highest to lowest, with ties in index order."""
    # Only a stable sort orders ties the same way on every processor.
    return to_id_array(np.argsort(-scores, kind="stable"))
