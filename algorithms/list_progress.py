"""The estimate of the progress of a run that asks about lists."""

import math

import numpy as np

from duelrank.algorithms.inference.ep.confidence import ConfidenceEstimate
from duelrank.algorithms.inference.lists.config import LISTS
from duelrank.algorithms.inference.lists.fit import ListFit, estimate_confidence, fit_orders
from duelrank.algorithms.inference.lists.posterior import ListPosterior
from duelrank.algorithms.vote_tracker import VoteTracker
from duelrank.core.answers import Answers
from duelrank.core.orders import select_voted_items
from duelrank.core.strategy import Progress, Task
from duelrank.core.utils.arrays import IdArray, IntArray, to_id_array

_FIRST_CHECK_PASSES = 2  # the items shown per item, from which tiers and ties are looked for
_CHECK_GROWTH = 1.5
_MAX_UPDATES_WITHOUT_GAIN = 30  # some judges never answer what would imply the result


class ListTracker(VoteTracker):
    """Maintains the `posterior` of the scores for `task`, and the confidence `estimate` from it.

    Before the progress reaches the target, it is checked with the fit that the result will state.
    """

    estimate: ConfidenceEstimate
    unseen_items: IntArray
    """The items to show before the run may stop."""

    def __init__(self, task: Task) -> None:
        self.posterior = ListPosterior(task.n, prior=task.prior)
        self._task = task
        self._target = task.adjust_target(task.goal.target_confidence)
        self._may_be_acyclic = True
        self._min_missing_count, self._updates_without_gain = math.inf, 0
        self._checked_fit: ListFit | None = None
        self._next_check_count = math.ceil(_FIRST_CHECK_PASSES * task.n / task.max_items)
        self._correction = 0.0  # the checked confidence minus the quick one, at the last check
        super().__init__()

    @property
    def is_verifying(self) -> bool:
        """Whether the judge seems never to err, but its votes do not yet imply the result."""
        min_confidence = 1 - 1 / (LISTS.min_checks + LISTS.prior_checks)
        is_trusted = self.estimate.implied_confidence >= min_confidence
        is_stuck = self._updates_without_gain > _MAX_UPDATES_WITHOUT_GAIN
        return is_trusted and not is_stuck and len(self.estimate.missing_pairs) > 0

    def _add_votes(self, votes: Answers) -> Progress:
        self.posterior.add_votes(votes)
        is_unranked = np.zeros(self._task.n, bool)
        is_unranked[self._task.pairs.failures.get_unranked_items()] = True
        self.estimate = estimate_confidence(
            self.posterior,
            self._concatenate_votes() if self._may_be_acyclic else None,
            self._task.cutoff,
            is_unranked if is_unranked.any() else None,
        )
        self._may_be_acyclic = self.estimate.is_acyclic
        missing_count = len(self.estimate.missing_pairs) or math.inf
        self._updates_without_gain += 1
        if missing_count < self._min_missing_count:
            self._min_missing_count, self._updates_without_gain = missing_count, 0
        confidence = self.estimate.confidence + self._correction
        is_due = self.posterior.vote_count >= self._next_check_count
        if (
            self._target is not None
            and (is_due or confidence >= self._target)
            and not self.is_verifying
        ):
            self._next_check_count = max(
                self._next_check_count, math.ceil(_CHECK_GROWTH * self.posterior.vote_count)
            )
            confidence = self._check_confidence(to_id_array(np.flatnonzero(~is_unranked)))
            self._correction = confidence - self.estimate.confidence
        counts = self.posterior.appearance_counts
        is_unseen = (counts == 0) & ~is_unranked
        # Only showing an item can reveal that the prior underrates it. That is worth the cost if it
        # at most doubles the run.
        is_ending = self._target is not None and confidence >= self._target
        self.unseen_items = np.flatnonzero(
            is_unseen & (is_ending and is_unseen.sum() <= counts.sum())
        )
        is_verifying = self.is_verifying or len(self.unseen_items) > 0
        return Progress(min(1.0, max(0.0, confidence)), is_verifying)

    def _check_confidence(self, ids: IdArray) -> float:
        """Return the confidence that the result would state now, if it ranks the items `ids`."""
        task, votes = self._task, self._concatenate_votes()
        if len(ids) < 2 or not len(votes):
            return self.estimate.confidence
        if len(ids) < task.n:
            new_ids = np.full(task.n, -1, np.int32)
            new_ids[ids] = np.arange(len(ids))
            votes = select_voted_items(votes, new_ids)
        k = task.cutoff if (task.cutoff or 0) < len(ids) else None
        prior = task.prior and task.prior.select_items(ids)
        self._checked_fit = fit_orders(votes, len(ids), k, True, prior)
        return self._checked_fit.estimate.confidence
