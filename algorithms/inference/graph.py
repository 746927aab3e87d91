"""Connected components and cycles of the graph whose edges are votes."""

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from duelrank.core.utils.arrays import IdArray, IntArray


def find_components(
    first: IdArray | IntArray, second: IdArray | IntArray, item_count: int
) -> IntArray:
    """Return each item's connected component, numbered in order of the components' lowest ids.

    Edge i joins `first[i]` and `second[i]`. This does not call SciPy, since importing it would add
    about 0.15 s to a Bradley-Terry fit of up to 400 items, which needs nothing else from it. Ids
    are below `item_count`.
    """
    root = np.arange(item_count)
    while len(first):
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second).astype(np.int64))
        while not np.array_equal(ancestor := root[root], root):
            root = ancestor
        first, second = root[first], root[second]
        is_crossing = first != second
        first, second = first[is_crossing], second[is_crossing]
    return np.asarray(np.cumsum(root == np.arange(item_count))[root] - 1, np.int64)


def find_strong_components(
    tails: IdArray | IntArray, heads: IdArray | IntArray, item_count: int
) -> IntArray:
    """Return each item's strongly connected component. Edge i is `tails[i]` -> `heads[i]`.

    Ids are below `item_count`.
    """
    edges = coo_array((np.ones(len(tails), bool), (tails, heads)), shape=(item_count, item_count))
    return connected_components(edges, connection="strong")[1].astype(np.int64)


def find_cycle(tails: IdArray, heads: IdArray, item_count: int) -> list[int]:
    """Return the items along one cycle of the edges `tails[i]` -> `heads[i]`. One must exist.

    Ids are below `item_count`.
    """
    components = find_strong_components(tails, heads, item_count)
    is_internal = components[tails] == components[heads]
    successor = dict(zip(tails[is_internal].tolist(), heads[is_internal].tolist(), strict=True))
    item = next(iter(successor))
    path: dict[int, int] = {}
    while item not in path:
        path[item] = len(path)
        item = successor[item]
    return list(path)[path[item] :]


def has_disconnected_components(components: IntArray) -> bool:
    """Return whether the labels in `components` include two components of several items each."""
    return int(np.count_nonzero(np.bincount(components) > 1)) > 1
