"""Which items the oracle keeps failing on, as a function of the log alone."""

import numpy as np

from duelrank.core.answers import NO_ID, Answers
from duelrank.core.order import NO_RANK
from duelrank.core.outcomes import Outcome, Status
from duelrank.core.utils.arrays import AnyArray, BoolArray, IdArray, to_id_array
from duelrank.core.utils.jit import jit_compile

SUSPECT_STREAK = 3  # as many failures as one pair can have
_MIN_EXCLUSION_STREAK, _MAX_EXCLUSION_STREAK = 8, 24
_FREE_FAILURE_WEIGHT = 0.1
_TIE, _FAILED = Outcome.TIE.value, Outcome.FAILED.value


class ItemFailures:
    """Each item's streak: the number of failures that it is blamed for since its last vote.

    A failure is blamed on the question's items that have never had a vote, or else on all of them.
    """

    def __init__(self, item_count: int) -> None:
        self.streaks: IdArray = np.zeros(item_count, np.int32)
        self._has_vote: BoolArray = np.zeros(item_count, np.bool_)
        self._max_streak = 0
        self._max_recovered_streak = 0

    def record_answers(self, answers: Answers) -> None:
        """Update the streaks from `answers`, which are in log order."""
        positions = np.array(answers.item_ids)
        if len(positions) == 2 and not self._max_streak and answers.has_only_votes:
            self._has_vote[positions] = True  # so that a run with no failure compiles no kernel
            return
        outcomes = answers.outcome[None].repeat(len(positions), axis=0)
        if len(positions) > 2:  # an order that leaves an item out has failed for that item
            outcomes[(np.array(answers.ranks) == NO_RANK) & answers.is_vote] = _FAILED
        streak, recovered = _update_streaks(self.streaks, self._has_vote, positions, outcomes)
        self._max_streak = max(self._max_streak, streak)
        self._max_recovered_streak = max(self._max_recovered_streak, recovered)

    @property
    def may_block_pairs(self) -> bool:
        """False while no item has had enough failures for any pair to be blocked."""
        return self._max_streak >= SUSPECT_STREAK

    def get_excluded_mask(self) -> BoolArray:
        """Return, by item id, whether the item is no longer asked about."""
        return self.streaks >= self._get_exclusion_streak()

    def get_unanswered_mask(self) -> BoolArray:
        """Return, by item id, whether the item has repeated failures and no vote at all."""
        return (self.streaks >= SUSPECT_STREAK) & ~self._has_vote

    def get_unranked_items(self) -> IdArray:
        """Return the ids of the items that have no vote and will get none."""
        return to_id_array(np.flatnonzero(self.get_excluded_mask() & ~self._has_vote))

    def get_blocked_mask(self, left: IdArray, right: IdArray) -> BoolArray:
        """Return whether each pair `(left[i], right[i])` must not be asked."""
        if not self.may_block_pairs:
            return np.zeros(len(left), np.bool_)
        longer = np.maximum(self.streaks[left], self.streaks[right])
        shorter = np.minimum(self.streaks[left], self.streaks[right])
        # Another failure between two such items would not show which of them is the cause.
        ambiguous = (longer >= SUSPECT_STREAK) & (shorter > 0)
        ambiguous &= ~(self._has_vote[left] | self._has_vote[right]) & self._has_vote.any()
        blocked: BoolArray = ambiguous | (longer >= self._get_exclusion_streak())
        return blocked

    def _get_exclusion_streak(self) -> int:
        # An oracle that fails at random produces streaks that end, which raises the threshold.
        return min(_MIN_EXCLUSION_STREAK + 2 * self._max_recovered_streak, _MAX_EXCLUSION_STREAK)


def drop_trailing_non_votes(answers: Answers) -> Answers:
    """Return `answers` up to the last vote. Later failures may be an outage of the oracle."""
    return answers[: int(np.flatnonzero(answers.is_vote).max(initial=-1)) + 1]


def count_unexplained_failures(answers: Answers, failure_count: int) -> float:
    """Count those of the last `failure_count` failures in `answers` that no item accounts for.

    An item accounts for its failures if it was already failing while others got votes and has no
    vote itself, or if it is the most often blamed among the rest, with more than one opponent.
    A failure that cost nothing counts for less if it has an item with no vote, so that a run can
    pass a long series of items that the service rejects.
    """
    failed = answers[answers.has_status(Status.FAILED)][-failure_count:]
    earlier = drop_trailing_non_votes(answers)
    earlier_failed, votes = earlier[earlier.has_status(Status.FAILED)], earlier.votes()
    suspects = np.setdiff1d(earlier_failed.item_ids, np.append(votes.item_ids, NO_ID))
    unexplained = failed[~failed.has_any_item(suspects)]
    ids = np.array(unexplained.item_ids)
    is_untested = ~np.isin(ids, np.append(votes.item_ids, NO_ID))
    has_untested_item = is_untested.any(axis=0)
    is_free = (unexplained.get_detail("cost") == 0) & has_untested_item
    weights = np.where(is_free, _FREE_FAILURE_WEIGHT, 1)
    blame_counts = np.bincount(ids[np.where(has_untested_item, is_untested, ids != NO_ID)])
    if blame_counts.max(initial=0) > SUSPECT_STREAK:
        weights = weights[~unexplained.has_any_item([int(blame_counts.argmax())])]
    return float(weights.sum())


@jit_compile
def _update_streaks(
    streaks: IdArray, has_vote: BoolArray, item_ids: IdArray, outcomes: AnyArray
) -> tuple[int, int]:
    """Return the longest streak reached, and the longest that a vote ended."""
    max_streak = max_recovered = 0
    for row in range(item_ids.shape[1]):
        has_untested_item = False
        for position in range(len(item_ids)):
            item = item_ids[position, row]
            has_untested_item |= item >= 0 and not has_vote[item]
        for position in range(len(item_ids)):
            item, outcome = item_ids[position, row], outcomes[position, row]
            if item < 0:  # padding
                break
            if outcome <= _TIE:
                max_recovered = max(max_recovered, streaks[item])
                streaks[item], has_vote[item] = 0, True
            elif outcome == _FAILED and not (has_untested_item and has_vote[item]):
                streaks[item] += 1
                max_streak = max(max_streak, streaks[item])
    return max_streak, max_recovered
