"""The estimate of a run's progress, and the rule that stops the run on it."""

import bisect
import math
import sys
from statistics import fmean

import attrs
import numpy as np

from duelrank.algorithms.inference.partial_order import sort_topologically
from duelrank.algorithms.round_trips import count_pair_equivalents
from duelrank.algorithms.vote_tracker import VoteTracker
from duelrank.core.answers import Answers
from duelrank.core.budget import StopReason
from duelrank.core.strategy import Progress, Strategy, Task
from duelrank.core.utils.arrays import IdArray, to_id_array
lazy from duelrank.algorithms.inference.ep.checked_fit import CheckedFit, fit_and_check
lazy from duelrank.algorithms.inference.ep.confidence import (
    ConfidenceEstimate,
    compute_chance_confidence,
    estimate_confidence,
)
lazy from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
lazy from duelrank.algorithms.inference.ep.regression import REGRESSION
lazy from duelrank.algorithms.inference.ep.remaining_gain import estimate_remaining_gain
lazy from duelrank.algorithms.leaderboard_progress import LeaderboardTracker
lazy from duelrank.algorithms.list_progress import ListTracker


@attrs.frozen
class StoppingConfig:
    """When a run is checked, and when it has stalled. benchmarks/calibration.py justifies these."""

    stall_error_ratio: float = 0.9  # stalled if doubling the votes leaves more of the error
    stall_gain_ratio: float = 1.25  # and if it multiplies the gain over chance by less
    min_votes_per_item: int = 12  # before which those ratios are not used
    min_item_count: int = 5  # fewer items need as many votes as this many
    min_lists: int = 30
    min_fresh_votes: int = 2000  # the confidence in a few items is too noisy for a trend before
    min_fresh_votes_at_chance: int = 400
    min_remaining_gain: float = 0.004  # in recall, from all that a repeating judge has left
    first_check_votes_per_item: int = 2
    gain_check_growth: float = 1.15
    fit_check_growth: float = 1.4  # of the votes between two checks, if a misfit is expected
    routine_check_growth: int = 4  # and otherwise, from `min_votes_per_item` on
    min_redundant_votes: int = 12  # beyond a spanning tree, before acyclic votes stop a run
    min_tie_margin: float = 1.7  # at which level items tie 70% of the time, so tiers may be tied
    undecided_tier_log_odds: float = -20.0  # above which a sort collects more evidence
    undecided_votes_per_item: int = 9  # up to this many
    undecided_min_target: float = 0.9  # a lower target is a request for a cheap, rough order


CONFIG = StoppingConfig()


def is_fit_undecided(fit: CheckedFit, votes: Answers, k: int | None, target: float | None) -> bool:
    """Return whether a sort (`k` is None) needs more `votes` before `fit` can confirm `target`.

    A few votes per item sort tiers, with guesses that look like a sharp judge's answers. They also
    show too little of how far cycles reach.
    """
    is_early = len(votes) < CONFIG.undecided_votes_per_item * fit.posterior.item_count
    if k or not is_early or fit.estimate.is_acyclic or (target or 0) < CONFIG.undecided_min_target:
        return False
    if not fit.has_cycles and not CONFIG.undecided_tier_log_odds < fit.tier_log_odds <= 0:
        return False
    # Guesses within a tier soon form a cycle, with a fresh judge too.
    return sort_topologically(*votes.get_winners_and_losers(), fit.estimate.order) is None


class ProgressTracker(VoteTracker):
    """Maintains the `posterior` of the scores for `task`, and the confidence `estimate` from it.

    That estimate is quick, but assumes Gaussian scores on one scale. So before the progress reaches
    the target, it is checked with the fit that the result will state, `checked_fit`.
    """

    estimate: ConfidenceEstimate

    def __init__(self, task: Task) -> None:
        self.posterior = GaussianPosterior(task.n, ordered=task.ordered, prior=task.prior)
        self._task = task
        self._target = task.adjust_target(task.goal.target_confidence)
        if self._target is None and self.posterior.regression:
            # No stop rests on this estimate, and ruling out what a prior misses costs recall.
            self.posterior.regression.top_outlier_rate = REGRESSION.budget_top_outlier_rate
        self._may_be_error_free = not task.fresh
        self.checked_fit: CheckedFit | None = None
        self._is_undecided = False
        self._correction = 0.0  # the checked confidence minus the quick one, at the last check
        self._next_fit_check = self._next_gain_check = CONFIG.first_check_votes_per_item * task.n
        super().__init__()

    @property
    def has_tied_tiers(self) -> bool:
        """Whether the judge ties level items and few others, as of the last check."""
        estimate = self.checked_fit.estimate if self.checked_fit else self.estimate
        ties_often = self.posterior.tie_parameters[0] > CONFIG.min_tie_margin
        return ties_often and estimate.tied_groups is not None

    def get_verification_pairs(self) -> IdArray:
        """Return the pairs that can be asked to make the votes imply the result."""
        pairs = self.estimate.missing_pairs
        return pairs[self._task.pairs.can_ask(pairs)]

    def _add_votes(self, votes: Answers) -> Progress:
        self.posterior.add_votes(votes)
        self.estimate = estimate_confidence(
            self.posterior,
            self._concatenate_votes() if self._may_be_error_free else None,
            self._task.cutoff,
            self._task.pairs.failures.get_unranked_items(),
        )
        self._may_be_error_free = self.estimate.is_acyclic
        is_verifying = len(self.get_verification_pairs()) > 0 or self._may_be_acyclic_by_chance()
        if self._target is None or is_verifying:
            return Progress(self.estimate.confidence, is_verifying)
        confidence = self.estimate.confidence + self._correction
        if self._is_check_due() or (confidence >= self._target and not self._is_undecided):
            confidence = self._check_confidence()
        confidence = min(1.0, max(0.0, confidence))
        return Progress(confidence, self._is_undecided, self._has_little_to_gain())

    def _may_be_acyclic_by_chance(self) -> bool:
        """Return whether the votes are acyclic, but so few that a coin's often would be too."""
        n = self._task.n
        required_count = min(n - 1 + CONFIG.min_redundant_votes, math.comb(n, 2))
        return self.estimate.is_acyclic and self.posterior.vote_count < required_count

    def _check_confidence(self) -> float:
        """Return the confidence that the result would state now."""
        task, votes = self._task, self._concatenate_votes()
        is_ranked = np.ones(task.n, bool)
        is_ranked[task.pairs.failures.get_unranked_items()] = False
        if (item_count := int(is_ranked.sum())) < 2:
            return self.estimate.confidence
        votes = votes.remap_ids(np.cumsum(is_ranked, dtype=np.int32) - 1)
        self.checked_fit = fit_and_check(
            votes,
            np.ones(len(votes)),
            item_count,
            task.cutoff if (task.cutoff or 0) < item_count else None,
            sided=True,
            ordered=task.ordered,
            is_repeating=not task.fresh,
            prior=task.prior and task.prior.select_items(to_id_array(np.flatnonzero(is_ranked))),
        )
        self._next_fit_check = int(CONFIG.fit_check_growth * len(votes)) + 1
        self._is_undecided = is_fit_undecided(self.checked_fit, votes, task.cutoff, self._target)
        if self._is_undecided:
            self._next_fit_check = CONFIG.undecided_votes_per_item * task.n
        self._correction = self.checked_fit.estimate.confidence - self.estimate.confidence
        return self.checked_fit.estimate.confidence

    def _is_check_due(self) -> bool:
        """Return whether to check the estimate although it is below the target.

        Guesses within a tier can make it rise for ever, so a long run is checked now and then.
        """
        vote_count, fit = self.posterior.vote_count, self.checked_fit
        if vote_count < self._next_fit_check:
            return False
        routine_count = CONFIG.routine_check_growth * (fit.posterior.vote_count if fit else 0)
        routine_count = max(routine_count, CONFIG.min_votes_per_item * self._task.n)
        return vote_count >= routine_count or self._expects_misfit()

    def _expects_misfit(self) -> bool:
        """Return whether the quick estimate may be far off, so that it needs regular checks."""
        fit, posterior = self.checked_fit, self.posterior
        if posterior.tie_parameters[0] > CONFIG.min_tie_margin:
            return True
        return fit is not None and (fit.has_cycles or fit.tiers is not None or self._is_undecided)

    def _has_little_to_gain(self) -> bool:
        """Return whether a repeating judge has answered nearly all that bears on the top k."""
        task, vote_count = self._task, self.posterior.vote_count
        if task.fresh or not task.cutoff or self.estimate.is_acyclic or task.goal.has_budget:
            return False
        # Until an order is detected, any vote may also raise the confidence by showing one.
        if vote_count < self._next_gain_check or not self.posterior.order_test.is_order_detected:
            return False
        self._next_gain_check = int(CONFIG.gain_check_growth * vote_count)
        gain = estimate_remaining_gain(self.posterior, self.estimate, task.pairs, task.cutoff)
        return gain < CONFIG.min_remaining_gain


class StoppingRule:
    """Stops at the target confidence or, with no budget, when the confidence stalls.

    Args:
        task: The task, whose goal sets the target.
        strategy: A started strategy. If it reports no progress, the rule tracks its own.
    """

    def __init__(self, task: Task, strategy: Strategy) -> None:
        self.progress: Progress | None = None
        self._task = task
        self._strategy = strategy
        goal = task.goal
        self._target = task.adjust_target(
            goal.confidence if strategy.is_self_terminating else goal.target_confidence
        )
        self._vote_count = 0
        self._next_check_count = 0
        self._vote_count_history: list[int] = []
        self._error_history: list[float] = []
        self._tracker: ProgressTracker | ListTracker | LeaderboardTracker | None = None
        if self._target is not None and task.responses is not None:
            self._tracker = LeaderboardTracker(task)  # a strategy's estimate ignores the contexts
        elif self._target is not None and strategy.get_progress() is None:
            self._tracker = ListTracker(task) if task.max_items > 2 else ProgressTracker(task)

    def record_answers(self, answers: Answers) -> None:
        """Take `answers` into account at the next check."""
        if self._target is not None:
            self._vote_count += int(answers.is_vote.sum())
        if self._tracker is not None:
            self._tracker.record_answers(answers)

    @property
    def votes_until_check(self) -> int:
        """The number of votes after which `check_stop` must be called again."""
        return sys.maxsize if self._tracker is None else self._next_check_count - self._vote_count

    def check_stop(self) -> StopReason | None:
        """Update `progress`, and return the reason to stop, or None to continue."""
        progress = self._poll_progress()
        if progress is not self.progress and progress is not None:
            self._vote_count_history.append(self._vote_count)
            self._error_history.append(1 - progress.confidence)
        self.progress = progress
        if self._target is None or progress is None or progress.is_verifying:
            return None
        if progress.confidence >= self._target:
            return StopReason.CONFIDENCE
        if self._task.goal.has_budget:
            return None
        return StopReason.STALLED if progress.is_stalled or self._has_flat_trend() else None

    def _poll_progress(self) -> Progress | None:
        if self._tracker is None:
            return self._strategy.get_progress()
        if self._vote_count < self._next_check_count:
            return self.progress
        self._next_check_count = self._vote_count + max(
            1, self._task.n // (5 * self._task.max_items), self._vote_count // 20
        )
        return self._tracker.update_progress()

    def _has_flat_trend(self) -> bool:
        """Compare the mean error over the last half of the votes with the quarter before it."""
        task, counts, errors = self._task, self._vote_count_history, self._error_history
        half = bisect.bisect_right(counts, counts[-1] // 2)
        min_votes = CONFIG.min_votes_per_item * max(CONFIG.min_item_count, task.n)
        max_error = 1 - compute_chance_confidence(task.n, task.cutoff)
        if task.max_items > 2:
            min_votes = max(
                CONFIG.min_lists, int(min_votes / count_pair_equivalents(task.max_items))
            )
        elif task.fresh:
            is_at_chance = errors[-1] >= max_error
            floor = CONFIG.min_fresh_votes_at_chance if is_at_chance else CONFIG.min_fresh_votes
            min_votes = max(min_votes, floor)
        if half == 0 or counts[-1] < min_votes:
            return False
        quarter = min(half - 1, bisect.bisect_right(counts, counts[-1] // 4))
        recent, earlier = fmean(errors[half:]), fmean(errors[quarter:half])
        is_rising = max_error - recent > CONFIG.stall_gain_ratio * (max_error - earlier) + 0.01
        return recent > CONFIG.stall_error_ratio * earlier and not is_rising
