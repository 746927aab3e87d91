"""The index of a leaderboard's questions, which also gives each question its context."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import attrs
import numpy as np

from duelrank.core.answers import NO_ID, Answers, ItemBatch
from duelrank.core.item_failures import drop_trailing_non_votes
from duelrank.core.list_index import ListIndex
from duelrank.core.orders import to_pair_votes
from duelrank.core.outcomes import Outcome
from duelrank.core.question_index import UNLIMITED, QuestionIndex
from duelrank.core.questions import Questions
from duelrank.core.responses import Responses
from duelrank.core.utils.arrays import BoolArray, IdArray, to_id_array

# The weights in a context's cost, beside 1 for the mean use of the question's responses.
_REPEATED_PAIR_COST, _CONTEXT_USE_COST = 1e4, 1e-4


class ContextIndex(QuestionIndex):
    """To a strategy, this is a fresh judge whose pairs run out with their shared contexts.

    Unless the judge is fresh, a question must have two responses that it has not yet compared, or
    for an ordered judge has compared only once.

    Args:
        responses: The responses that can be asked about.
        fresh: Whether a question can be asked again.
        ordered: Whether another order of the same responses is another question.
        seed: The seed of the order in which contexts are first used.
    """

    def __init__(self, responses: Responses, fresh: bool, ordered: bool, seed: int) -> None:
        self._is_present = responses.is_present
        item_count, context_count = map(int, self._is_present.shape)
        super().__init__(item_count, UNLIMITED)
        self._limit = UNLIMITED if fresh else 1 + ordered  # comparisons of two responses
        self._questions = defaultdict[int, ListIndex](lambda: ListIndex(fresh, ordered))
        self._comparison_counts = defaultdict[tuple[int, int], Counter[int]](Counter)  # by context
        self._remaining_counts = responses.count_shared_contexts().astype(np.int64) * self._limit
        self._is_refused = np.zeros((item_count, item_count), bool)  # on all remaining contexts
        self._first_counts = np.zeros((item_count, item_count), np.int32)  # row before column
        self._response_uses = np.zeros(self._is_present.shape, np.int32)
        # The fractions break ties, so that a table sorted by topic is not read from its top.
        self._context_uses = np.random.default_rng(seed).random(context_count)

    def get_counts(self, left: IdArray, right: IdArray) -> tuple[IdArray, BoolArray]:
        can_ask = (self._remaining_counts[left, right] > 0) & ~self._is_refused[left, right]
        counts = self._first_counts[left, right] + self._first_counts[right, left]
        return counts, can_ask & ~self.failures.get_blocked_mask(left, right)

    def can_ask_list(self, ids: Sequence[int]) -> bool:
        return self._find_question(list(ids)) is not None

    def sample(self, count: int, rng: np.random.Generator) -> IdArray:
        return rng.permutation(self.list_available_pairs())[:count]

    @property
    def is_exhausted(self) -> bool:
        return not ((self._remaining_counts > 0) & ~self._is_refused).any()

    def open_rows(self, rows: IdArray, context_id: int | None = None) -> tuple[Questions, Answers]:
        """Open a question for each of `rows` that has a context left, or on `context_id`.

        Returns:
            The questions, and the other rows as unavailable. A list is shortened to the items that
            have a response to its context.
        """
        opened, rejected = [], []
        for row, ids in enumerate(ItemBatch(tuple(rows.T)).list_item_ids()):
            if (found := self._find_question(ids, context_id)) is None:
                rejected.append(row)
                if len(ids) == 2 and self.can_ask(to_id_array([ids]))[0] and context_id is None:
                    self._is_refused[ids, ids[::-1]] = True
                continue
            shown, context = found
            repeat = self._questions[context].open_question(shown)
            self._count_open_question(shown, context, 1)
            self._count_use(shown, context, 1)
            opened.append([context, repeat, *shown, *[NO_ID] * (rows.shape[1] - len(shown))])
        contexts, repeats, *positions = to_id_array(np.reshape(opened, (-1, rows.shape[1] + 2)).T)
        positions = positions[:2] + [ids for ids in positions[2:] if (ids != NO_ID).any()]
        questions = Questions.from_positions(tuple(positions), repeats)
        unavailable = Questions.from_positions(tuple(to_id_array(rows[rejected].T)))
        return (
            attrs.evolve(questions, context_ids=contexts),
            unavailable.to_answers(Outcome.UNAVAILABLE),
        )

    def record_answers(self, answers: Answers, were_open: bool = True) -> None:
        if not len(answers):
            return
        assert answers.context_ids is not None
        self.asked_count += int(np.count_nonzero(answers.is_vote))
        self.failures.record_answers(answers if were_open else drop_trailing_non_votes(answers))
        for ids, context, outcome in zip(
            answers.list_item_ids(),
            answers.context_ids.tolist(),
            answers.outcome.tolist(),
            strict=True,
        ):
            self._questions[context].record_outcome(ids, outcome, were_open)
            if were_open:
                self._count_open_question(ids, context, -1)
            # A failure counts as a use, so that the next question tries another context.
            if change := (outcome < Outcome.WITHDRAWN) - were_open:
                self._count_use(ids, context, change)
            if outcome > Outcome.TIE:
                self._is_refused[np.ix_(ids, ids)] = False
        # An order may leave some of its pairs undecided, and those can be asked again.
        if len(votes := to_pair_votes(answers.votes())):
            assert votes.context_ids is not None
            for ids, context in zip(votes.list_item_ids(), votes.context_ids.tolist(), strict=True):
                self._count_comparisons(ids, context, 1)

    def _find_question(
        self, ids: list[int], context_id: int | None = None
    ) -> tuple[list[int], int] | None:
        """Return the items to show and the context, for a question on `ids` that can be asked."""
        if len(ids) == 2:
            if not self.can_ask(to_id_array([ids]))[0]:
                return None
            ids = self._balance_positions(*ids)
        elif self.failures.get_excluded_mask()[ids].any():
            return None
        if not self._remaining_counts[np.ix_(ids, ids)].any():
            return None
        for context in self._sort_contexts(ids) if context_id is None else [context_id]:
            shown = [item for item in ids if self._is_present[item, context]]
            pairs = combinations(sorted(shown), 2)
            if any(self._comparison_counts[pair][context] < self._limit for pair in pairs):
                for order in (shown, shown[::-1]):
                    if self._questions[context].can_ask(order):
                        return order, context
        return None

    def _balance_positions(self, first: int, second: int) -> list[int]:
        """Return the pair in the order that it, or else its items, had less often."""
        counts, balance = self._first_counts, self._position_balance
        excess = counts[first, second] - counts[second, first] or balance[first] - balance[second]
        return [second, first] if excess > 0 else [first, second]

    def _sort_contexts(self, ids: list[int]) -> Iterator[int]:
        """Yield the contexts that two or more of `ids` have, with the least used responses first.

        The votes on one response are correlated, so a new response says the most about its item.
        """
        present_counts = self._is_present[ids].sum(axis=0)
        # The added 1 favors the contexts that more of a list's items have.
        costs = (self._response_uses[ids].sum(axis=0) + 1) / np.maximum(present_counts, 1)
        costs += _CONTEXT_USE_COST * self._context_uses
        if len(ids) == 2 and (counts := self._comparison_counts[min(ids), max(ids)]):
            costs[list(counts)] += _REPEATED_PAIR_COST * np.array(list(counts.values()))
        candidates = np.flatnonzero(present_counts >= 2)
        if len(candidates):
            costs = costs[candidates]
            yield (best := int(candidates[costs.argmin()]))  # usually suffices, with no sort
            yield from filter(best.__ne__, candidates[np.argsort(costs)].tolist())

    def _count_open_question(self, ids: list[int], context: int, change: int) -> None:
        self.asked_count += change
        self.open_counts[ids] += change
        self._count_comparisons(ids, context, change)

    def _count_use(self, ids: list[int], context: int, change: int) -> None:
        self._response_uses[ids, context] += change
        self._context_uses[context] += change

    def _count_comparisons(self, ids: list[int], context: int, change: int) -> None:
        for first, second in combinations(ids, 2):
            counts = self._comparison_counts[min(first, second), max(first, second)]
            old_count = counts[context]
            counts[context] += change
            # A reused vote may concern a response that the oracle now rejects.
            is_askable = self._is_present[first, context] and self._is_present[second, context]
            if is_askable and min(old_count, old_count + change) < self._limit:
                self._remaining_counts[first, second] -= change
                self._remaining_counts[second, first] -= change
            self._first_counts[first, second] += change
            self._position_balance[first] += change
            self._position_balance[second] -= change
