"""An index of the questions that have been asked, their display order and remaining limit."""

from collections.abc import Sequence

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.item_failures import ItemFailures, drop_trailing_non_votes
from duelrank.core.list_index import ListIndex
from duelrank.core.oracle import AvailablePairs
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.arrays import (
    AnyArray,
    BoolArray,
    IdArray,
    decode_pairs,
    encode_pairs,
    ensure_capacity,
    to_id_array,
)
from duelrank.core.utils.jit import jit_compile
from duelrank.core.utils.pair_table import PairTable

UNLIMITED = np.iinfo(np.int32).max
MAX_ATTEMPTS_PER_PAIR = 3  # not imported: numba's cache would miss a change in another file

_PAIR_STATE = np.dtype(
    [
        ("asked_count", np.int32),  # votes and open questions
        ("limit", np.int32),
        ("non_vote_count", np.int8),  # skips and failures
        ("is_low_first", np.bool_),  # whether the lower id was last shown first
        ("last_vote", np.int8),  # the last vote's outcome with the lower id on the left, or -1
    ]
)
_TIE, _SKIP = Outcome.TIE.value, Outcome.SKIP.value
_FAILED, _WITHDRAWN = Outcome.FAILED.value, Outcome.WITHDRAWN.value


class QuestionIndex:
    """The scheduler updates it with `open_questions` and `record_answers`. Strategies only read it.

    Args:
        n: The number of items.
        max_questions_per_pair: How often a pair can be asked.
        available_pairs: The only pairs that can be asked, with their own limits, or None for all.
    """

    def __init__(
        self, n: int, max_questions_per_pair: int, available_pairs: AvailablePairs | None = None
    ) -> None:
        self.n = n
        self.max_questions_per_pair = max_questions_per_pair
        self.asked_count = 0  # votes and open questions, over all pairs and lists
        self.is_restricted = available_pairs is not None
        self.open_counts: IdArray = np.zeros(n, np.int32)
        self._position_balance: IdArray = np.zeros(n, np.int32)  # times first minus times second
        self.failures = ItemFailures(n)
        self._lists = ListIndex(max_questions_per_pair == UNLIMITED, max_questions_per_pair > 1)
        self._table = PairTable()
        self._pairs: AnyArray = np.zeros(0, _PAIR_STATE)
        self._default_limit = 0 if self.is_restricted else max_questions_per_pair
        if available_pairs is not None:
            slots = self._add_pairs(available_pairs.pairs[:, 0], available_pairs.pairs[:, 1])
            self._pairs["limit"][slots] = available_pairs.counts

    def get_counts(self, left: IdArray, right: IdArray) -> tuple[IdArray, BoolArray]:
        """Return each pair's number of votes and open questions, and whether it can be asked.

        Pair i is (`left[i]`, `right[i]`).
        """
        slots = self._table.find(left, right)
        asked = np.zeros(len(slots), np.int32)
        can_ask: BoolArray = (left != right) & (self._default_limit > 0)
        rows = np.flatnonzero(slots >= 0)
        pairs = self._pairs.take(slots[rows])
        asked[rows] = pairs["asked_count"]
        can_ask[rows] = pairs["asked_count"] < pairs["limit"]
        return asked, can_ask & ~self.failures.get_blocked_mask(left, right)

    def can_ask(self, pairs: IdArray) -> BoolArray:
        """Return whether each row of `pairs`, an (m, 2) array, can be asked."""
        return self.get_counts(pairs[:, 0], pairs[:, 1])[1]

    def can_ask_list(self, ids: Sequence[int]) -> bool:
        """Return whether a question on the two or more items with `ids` can be asked."""
        if len(ids) == 2:
            return bool(self.can_ask(to_id_array([ids]))[0])
        if self.failures.may_block_pairs and self.failures.get_excluded_mask()[list(ids)].any():
            return False
        return self._lists.can_ask(ids)

    def open_list(self, ids: Sequence[int]) -> int:
        """As `open_questions`, for one question on the three or more items with `ids`."""
        if not self.can_ask_list(ids):
            return -1
        self.asked_count += 1
        self.open_counts[list(ids)] += 1
        return self._lists.open_question(ids)

    def list_available_pairs(self) -> IdArray:
        """Return every pair that can be asked, as an array of up to n * n / 2 rows."""
        if self.is_restricted:
            pairs = decode_pairs(self._table.keys)
        else:
            pairs = to_id_array(np.column_stack(np.triu_indices(self.n, 1)))
        return pairs[self.can_ask(pairs)]

    def sample(self, count: int, rng: np.random.Generator) -> IdArray:
        """Draw at most `count` distinct available pairs with `rng`: at least one, if any exists."""
        if not self.is_restricted:
            samples = rng.integers(self.n, size=(2, 2 * count + 64), dtype=np.int32)
            pairs = decode_pairs(np.unique(encode_pairs(samples[0], samples[1])))
            pairs = pairs[self.can_ask(pairs)]
            if len(pairs) >= count or (len(pairs) and len(self._table) < self.n**2 / 4):
                return rng.permutation(pairs)[:count]
        pairs = self.list_available_pairs()
        return pairs[rng.choice(len(pairs), min(count, len(pairs)), replace=False)]

    @property
    def is_exhausted(self) -> bool:
        if not self.is_restricted and len(self._table) < self.n * (self.n - 1) // 2:
            return False
        pairs = self._pairs[: len(self._table)]
        return not (pairs["asked_count"] < pairs["limit"]).any()

    def open_questions(self, left: IdArray, right: IdArray) -> IdArray:
        """Open the pairs that can be asked, swapping `left` and `right` in place for balance.

        Returns how often each had been asked before, or -1 where it cannot be asked.
        """
        repeat = np.zeros(len(left), np.int32)
        if self.failures.may_block_pairs:
            repeat[self.failures.get_blocked_mask(left, right)] = -1
        slots = self._add_pairs(left, right)
        _open_pairs(
            self._pairs, slots, left, right, self._position_balance, self.open_counts, repeat
        )
        self.asked_count += int(np.count_nonzero(repeat >= 0))
        return repeat

    def record_answers(self, answers: Answers, were_open: bool = True) -> None:
        """Record `answers`. `were_open` is whether this index opened their questions."""
        self.asked_count += int(np.count_nonzero(answers.is_vote))
        if were_open:
            self.asked_count -= len(answers)
        self.failures.record_answers(answers if were_open else drop_trailing_non_votes(answers))
        if answers.has_lists:
            lists, answers = answers[answers.is_list], answers[~answers.is_list]
            for ids, outcome in zip(lists.list_item_ids(), lists.outcome.tolist(), strict=True):
                self._lists.record_outcome(ids, outcome, were_open)
                self.open_counts[ids] -= were_open
            if not len(answers):
                return
        slots = self._add_pairs(answers.left, answers.right)
        _record_outcomes(
            self._pairs,
            slots,
            answers.left,
            answers.right,
            answers.outcome,
            were_open,
            self._position_balance,
            self.open_counts,
        )

    def get_cached_answers(self, left: IdArray, right: IdArray, reuse_votes: bool) -> Answers:
        """Answer pairs that cannot be asked: by the last vote if `reuse_votes`, or as unavailable.

        Pair i is (`left[i]`, `right[i]`). A pair that is waiting for its only answer gets no reply,
        since that answer will come. An excluded item loses by default, so that it cannot stay a
        strategy's pivot.
        """
        pairs = self._pairs[self._table.find(left, right)]
        is_known = (pairs["last_vote"] >= 0) & reuse_votes
        is_pending = (pairs["last_vote"] < 0) & (pairs["asked_count"] > 0) & reuse_votes
        outcome = np.where(is_known, pairs["last_vote"], Outcome.UNAVAILABLE.value)
        low, high = np.minimum(left, right), np.maximum(left, right)
        if self.failures.may_block_pairs:
            excluded = self.failures.get_excluded_mask()
            is_forfeited = ~is_known & (excluded[low] != excluded[high])
            forfeit = np.where(excluded[low], Outcome.RIGHT.value, Outcome.LEFT.value)
            outcome = np.where(is_forfeited, forfeit, outcome)
        return Answers.from_pairs(low, high, outcome)[~is_pending]

    def _add_pairs(self, left: IdArray, right: IdArray) -> IdArray:
        slots = self._table.add(left, right)
        if (old_capacity := len(self._pairs)) < len(self._table):
            self._pairs = ensure_capacity(self._pairs, len(self._table))
            self._pairs[old_capacity:] = (0, self._default_limit, 0, False, -1)
        return slots


@jit_compile
def _open_pairs(
    pairs: AnyArray,
    slots: IdArray,
    left: IdArray,
    right: IdArray,
    position_balance: IdArray,
    open_counts: IdArray,
    repeat: IdArray,
) -> None:
    for row in range(len(slots)):
        pair = pairs[slots[row]]
        # An unavailable pair goes to the oracle once, so that the log shows the request.
        is_new = pair["asked_count"] == 0 and pair["non_vote_count"] == 0
        if repeat[row] < 0 or (pair["asked_count"] >= pair["limit"] and not is_new):
            repeat[row] = -1
            continue
        first, second = left[row], right[row]
        if pair["asked_count"] > 0:
            swap = (first < second) == pair["is_low_first"]
        elif position_balance[first] != position_balance[second]:
            swap = position_balance[first] > position_balance[second]
        else:
            # A hash bit, independent of the order in which the strategy gave the pair.
            swap = (first < second) == (((first + second + slots[row]) * 0x9E3779B1) >> 16 & 1 == 1)
        if swap:
            first, second = second, first
        left[row], right[row] = first, second
        repeat[row] = pair["asked_count"]
        pair["asked_count"] += 1
        pair["is_low_first"] = first < second
        position_balance[first] += 1
        position_balance[second] -= 1
        open_counts[first] += 1
        open_counts[second] += 1


@jit_compile
def _record_outcomes(
    pairs: AnyArray,
    slots: IdArray,
    left: IdArray,
    right: IdArray,
    outcomes: AnyArray,
    were_open: bool,
    position_balance: IdArray,
    open_counts: IdArray,
) -> None:
    for row in range(len(slots)):
        pair, first, second, outcome = pairs[slots[row]], left[row], right[row], outcomes[row]
        if were_open:
            open_counts[first] -= 1
            open_counts[second] -= 1
        else:
            pair["asked_count"] += 1
            pair["is_low_first"] = first < second
            position_balance[first] += 1
            position_balance[second] -= 1
        if outcome <= _TIE:
            pair["last_vote"] = outcome if first < second or outcome == _TIE else 1 - outcome
            continue
        pair["asked_count"] -= 1
        # The next question takes this one's order, which an ordered judge has not yet answered.
        pair["is_low_first"] = first > second
        if outcome < _WITHDRAWN:
            pair["non_vote_count"] = min(pair["non_vote_count"] + 1, MAX_ATTEMPTS_PER_PAIR)
            # A failed pair may be tried again at once, and a skipped one in a later leg.
            can_retry = outcome == _FAILED or (outcome == _SKIP and not were_open)
            if not can_retry or pair["non_vote_count"] == MAX_ATTEMPTS_PER_PAIR:
                pair["limit"] = 0
