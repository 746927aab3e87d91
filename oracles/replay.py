"""Oracles that draw their answers from a log of votes."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np

from duelrank.core.answers import EVIDENCE_DETAILS, Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.oracle import AvailablePairs, Oracle
from duelrank.core.order import MAX_LIST_SIZE, NO_RANK
from duelrank.core.orders import get_unordered_mask, normalize_ranks
from duelrank.core.outcomes import Outcome
from duelrank.core.question_index import UNLIMITED
from duelrank.core.questions import Questions
from duelrank.core.utils.arrays import (
    AnyArray,
    FloatArray,
    IdArray,
    IntArray,
    decode_pairs,
    encode_pairs,
    to_id_array,
)
from duelrank.core.utils.digests import compute_bytes_digest, compute_digest
from duelrank.core.utils.text import format_labels
from duelrank.core.utils.validation import validate_integer
from duelrank.oracles.hashing import hash_keys, sample_uniform

_COPIED_DETAILS = (*EVIDENCE_DETAILS, "extras")
_ORDER_STREAM, _RESAMPLE_STREAM, _TIE_STREAM, _LIST_STREAM = range(4)


class ReplayOracle(Oracle, kind="Replay"):
    """Replays a log. A pair that is not in the log is unavailable.

    An order in the log gives a vote on each pair that it implies.
    The oracle is `fresh` unless the log has at most one vote for each pair, or for each order.

    Args:
        log: The votes to replay.
        resample: Whether to draw votes with replacement. Otherwise each is given at most once.
        toss_ties: Whether to break each tie at random.
    """

    free = True
    batched = True

    def __init__(self, log: Comparisons, resample: bool = False, toss_ties: bool = False) -> None:
        log = log.drop_withdrawn_items()
        self.log = log = log.split_orders() if log.answers.has_lists else log
        self.resample = resample
        self.toss_ties = toss_ties
        votes = log.votes()
        if not len(votes):
            raise InputError("The log has no votes to replay.")
        pairs = encode_pairs(votes.left, votes.right)
        has_repeats = len(np.unique(pairs)) < len(votes)
        if log.sided and has_repeats and not resample:
            self.ordered = len(np.unique(pairs * 2 + (votes.left < votes.right))) == len(votes)
        self.fresh = resample or (has_repeats and not self.ordered)
        self.sided = log.sided
        self.remarks = _list_remarks(log)

    def own_items(self) -> Items:
        return self.log.items

    def true_scores(self, ids: IdArray) -> FloatArray:
        """Return the win rates of `ids` over the whole log, as a benchmark's ground truth."""
        votes, n = self.log.votes(), len(self.log.items)
        share = votes.left_share
        wins = np.bincount(votes.left, share, n) + np.bincount(votes.right, 1 - share, n)
        return np.asarray(wins / np.maximum(1, votes.count_by_item(n)), np.float64)[ids]

    def settings(self) -> Mapping[str, Any]:
        votes = self.log.votes()
        columns = np.array((votes.left, votes.right, votes.outcome), "<i4")
        return {
            "votes": compute_digest(
                [self.log.items.labels, compute_bytes_digest(columns.tobytes())]
            ),
            "resample": self.resample,
            "toss_ties": self.toss_ties,
        }

    def copy_for_run(self, list_size: int | None = None) -> Self:
        return copy.copy(self)

    def prepare(self, items: Items, seed: int) -> AvailablePairs | None:
        votes = _get_votes_between(self.log, items)
        keys = encode_pairs(votes.left, votes.right)
        self._seed = seed
        # Sort by pair, then in a random order that does not change when an item is added.
        pair_order = np.argsort(keys, kind="stable")
        self._keys, self._starts, self._counts = np.unique(
            keys[pair_order], return_index=True, return_counts=True
        )
        vote_indices = np.arange(len(keys)) - np.repeat(self._starts, self._counts)
        hashes = hash_keys(seed, _ORDER_STREAM, keys[pair_order], vote_indices)
        self._votes = votes[pair_order[np.lexsort((hashes, keys[pair_order]))]]
        counts = np.full(len(self._keys), UNLIMITED) if self.resample else self._counts
        return AvailablePairs(decode_pairs(self._keys), to_id_array(counts))

    def compare_batch(self, questions: Questions) -> Answers:
        keys = encode_pairs(questions.left, questions.right)
        indices = np.searchsorted(self._keys, keys)
        matched_rows = np.flatnonzero(indices < len(self._keys))
        matched_rows = matched_rows[self._keys[indices[matched_rows]] == keys[matched_rows]]
        if not self.resample:
            matched_rows = matched_rows[
                questions.repeat[matched_rows] < self._counts[indices[matched_rows]]
            ]
        drawn = self._votes[self._select_rows(questions[matched_rows], indices[matched_rows])]
        outcome = drawn.outcome
        if self.toss_ties:
            samples = sample_uniform(
                self._seed, _TIE_STREAM, keys[matched_rows], questions.repeat[matched_rows]
            )
            tie_breaks = np.where(samples < 0.5, Outcome.RIGHT, Outcome.LEFT)
            outcome = np.where(outcome == Outcome.TIE, tie_breaks, outcome)
        missing = np.delete(np.arange(len(questions)), matched_rows)
        answers = Answers.concatenate(
            [
                Answers.from_pairs(drawn.left, drawn.right, outcome, _copy_details(drawn)),
                questions[missing].to_answers(Outcome.UNAVAILABLE),
            ]
        )
        return answers[np.argsort(np.concatenate((matched_rows, missing)))]

    def _select_rows(self, questions: Questions, indices: IntArray) -> IntArray | IdArray:
        start, count = self._starts[indices], self._counts[indices]
        if self.resample:
            keys = self._keys[indices]
            samples = sample_uniform(self._seed, _RESAMPLE_STREAM, keys, questions.repeat)
            return to_id_array(start + samples * count)
        if self.ordered:
            return np.where(self._votes.left[start] == questions.left, start, start + count - 1)
        return to_id_array(start + questions.repeat)


class ListReplayOracle(Oracle, kind="ListReplay"):
    """Answers a list with one of a log's orders, restricted to the items that the two share.

    Orders are drawn with replacement, in proportion to the pairs of the list that they cover. A
    list of which no order ranks two items is unavailable.

    Args:
        log: The orders to replay.
        max_items: The most items in one question.
    """

    free = True
    batched = True
    fresh = True
    sided = False  # the log's judge saw other positions

    def __init__(self, log: Comparisons, max_items: int) -> None:
        self.log = log = log.drop_withdrawn_items()
        self.max_items = validate_integer("max_items", max_items, 3, MAX_LIST_SIZE)
        if not log.votes().has_lists:
            raise InputError(
                f"max_items={max_items} needs a log of orders, but this has only pairs."
            )
        self.remarks = _list_remarks(log)

    def own_items(self) -> Items:
        return self.log.items

    def true_scores(self, ids: IdArray) -> FloatArray:
        """Return the win rates of `ids` over the pairs that the log implies."""
        return ReplayOracle(self.log).true_scores(ids)

    def settings(self) -> Mapping[str, Any]:
        votes = self.log.votes()
        columns = np.array((votes.get_id_matrix(), votes.get_rank_matrix()), "<i4")
        digest = compute_bytes_digest(columns.tobytes())
        return {"votes": compute_digest([self.log.items.labels, digest])}

    def copy_for_run(self, list_size: int | None = None) -> Self:
        return copy.copy(self)

    def prepare(self, items: Items, seed: int) -> None:
        self._seed, self._votes = seed, _get_votes_between(self.log, items)
        self._ids, self._ranks = self._votes.get_id_matrix(), self._votes.get_rank_matrix()
        self._is_unordered = get_unordered_mask(self._ranks)

    def compare_batch(self, questions: Questions) -> Answers:
        answers = []
        for index, ids in enumerate(questions.list_item_ids()):
            row = self._draw_order(ids, questions.repeat[index : index + 1])
            if row is None:
                answers.append(questions[index : index + 1].to_answers(Outcome.UNAVAILABLE))
                continue
            matches = np.array(ids)[:, None] == self._ids[row]
            positions = matches.argmax(axis=1)
            ranks = np.where(matches.any(axis=1), self._ranks[row, positions], NO_RANK)
            ranks = normalize_ranks(ranks[None], self._is_unordered[row, positions][None])
            details = _copy_details(self._votes[row : row + 1])
            answers.append(Answers.from_orders([ids], ranks, details))
        return attrs.evolve(Answers.concatenate(answers), context_ids=questions.context_ids)

    def _draw_order(self, ids: list[int], repeat: AnyArray) -> int | None:
        """Return the index of an order for the list `ids`, which was asked `repeat` times."""
        is_ranked = np.isin(self._ids, ids) & (self._ranks != NO_RANK)
        ranked, unordered = is_ranked.sum(axis=1), (is_ranked & self._is_unordered).sum(axis=1)
        totals = np.cumsum(ranked * (ranked - 1) - unordered * (unordered - 1))
        if not totals.any():
            return None
        sample = sample_uniform(self._seed, _LIST_STREAM, repeat, *np.sort(ids)[:, None])
        return int(totals.searchsorted(sample[0] * totals[-1], "right"))


def _get_votes_between(log: Comparisons, items: Items) -> Answers:
    if missing := [label for label in items.labels if label not in log.items.ids_by_label]:
        raise InputError(f"The replayed log does not have these items: {format_labels(missing)}.")
    return log.get_votes_between(items)


def _copy_details(votes: Answers) -> dict[str, AnyArray]:
    return {name: votes.details[name] for name in _COPIED_DETAILS if name in votes.details}


def _list_remarks(log: Comparisons) -> tuple[str, ...]:
    return (*log.readings, *(f"Warning: {warning}" for warning in log.warnings))
