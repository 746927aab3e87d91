"""Conversions of answers that order more than two items."""

import attrs
import numpy as np

from duelrank.core.answers import NO_ID, Answers
from duelrank.core.order import NO_RANK
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.arrays import AnyArray, BoolArray, IdArray, to_object_array

_CHUNK_CELLS = 4_000_000


def get_unordered_mask(ranks: AnyArray) -> BoolArray:
    """Return which cells of `ranks`, a (rows, positions) array, are in a group with no order.

    Such a group shares its highest rank, so fewer items than that are known to be better.
    """
    width = ranks.shape[1]
    keys = np.where(ranks == NO_RANK, width, ranks) + (width + 1) * np.arange(len(ranks))[:, None]
    counts = np.bincount(keys.ravel(), minlength=len(ranks) * (width + 1)).reshape(-1, width + 1)
    better_counts = (counts.cumsum(axis=1) - counts).ravel()[keys]
    is_unordered: BoolArray = ranks > better_counts
    return is_unordered


def has_ties(votes: Answers) -> bool:
    """Return whether any of `votes` ties two items."""
    ranks = np.sort(votes.get_rank_matrix())
    is_repeat = (ranks[:, 1:] == ranks[:, :-1]) & (ranks[:, 1:] != NO_RANK)
    return bool(is_repeat.any() and (is_repeat & ~get_unordered_mask(ranks)[:, 1:]).any())


def to_pair_votes(votes: Answers) -> Answers:
    """Replace each order in `votes` with the pairs that it implies, which share a group.

    The pairs of one order are far from independent, so a model that ignores groups is too sure.
    """
    if not votes.has_lists:
        return votes.trim_padding()
    if (groups := votes.details.get("group")) is None:
        groups = np.full(len(votes), None)
    names = [group or f"order {row}" for row, group in enumerate(groups.tolist())]
    votes = votes.with_details(group=to_object_array(names))
    step = max(1, _CHUNK_CELLS // len(votes.item_ids) ** 2)
    chunks = [votes[start : start + step] for start in range(0, len(votes), step)]
    return Answers.concatenate([_split_orders(chunk) for chunk in chunks])


def _split_orders(votes: Answers) -> Answers:
    ids, ranks = votes.get_id_matrix(), votes.get_rank_matrix()
    first, second = np.triu_indices(ids.shape[1], 1)
    is_known = (ranks[:, first] != NO_RANK) & (ranks[:, second] != NO_RANK)
    is_known &= (ranks[:, first] != ranks[:, second]) | ~get_unordered_mask(ranks)[:, first]
    rows, pairs = np.nonzero(is_known)
    left, right = (rows, first[pairs]), (rows, second[pairs])
    outcome = np.select(
        [ranks[left] < ranks[right], ranks[left] > ranks[right]],
        [Outcome.LEFT.value, Outcome.RIGHT.value],
        Outcome.TIE.value,
    )
    details = {name: column[rows] for name, column in votes.details.items()}
    split = Answers.from_pairs(ids[left], ids[right], outcome, details)
    if votes.context_ids is None:
        return split
    return attrs.evolve(split, context_ids=votes.context_ids[rows])


def normalize_ranks(ranks: AnyArray, is_unordered: BoolArray | bool = False) -> AnyArray:
    """Return `ranks`, a (rows, positions) array in which lower is better, as `Answers.ranks`.

    Equal values are tied or, where `is_unordered`, in no order. `NO_RANK` stays as it is.
    """
    is_known, rows = ranks != NO_RANK, np.arange(len(ranks))[:, None]
    dense = np.unique(np.where(is_known, ranks, ranks.max(initial=0) + 1), return_inverse=True)[1]
    keys = dense + rows * (dense.max(initial=0) + 1)
    ordered, offsets = np.sort(keys, axis=None), rows * ranks.shape[1]
    lowest, highest = ordered.searchsorted(keys), ordered.searchsorted(keys, "right") - 1
    normalized = np.where(is_unordered, highest, lowest) - offsets
    return np.where(is_known, normalized, NO_RANK).astype(np.int16)


def select_voted_items(votes: Answers, new_ids: IdArray) -> Answers:
    """Replace each item id in `votes` by `new_ids[id]`, and leave out the items for which it is -1.

    An order of the remaining items still holds. A vote that no longer says anything is dropped.
    """
    if not votes.has_lists:
        return votes.trim_padding().remap_ids(new_ids)
    old_ids, ranks = votes.get_id_matrix(), votes.get_rank_matrix()
    ids = np.where(old_ids == NO_ID, NO_ID, new_ids[old_ids])
    is_unordered, is_removed = get_unordered_mask(ranks), ids == NO_ID
    ranks = normalize_ranks(np.where(is_removed, NO_RANK, ranks), is_unordered)
    is_ranked = ranks != NO_RANK
    is_kept = (is_ranked.sum(axis=1) >= 2) & (is_ranked & ~is_unordered).any(axis=1)
    positions = np.argsort(is_removed, axis=1, kind="stable")
    ids, ranks = (np.take_along_axis(matrix, positions, axis=1) for matrix in (ids, ranks))
    selected = Answers.from_orders(ids, ranks, votes.details)
    return attrs.evolve(selected, context_ids=votes.context_ids)[is_kept].trim_padding()
