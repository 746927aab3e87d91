"""Replay a log in order to find when its ranking converged, and when it could have stopped."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from duelrank.algorithms.inference.ep.checked_fit import fit_and_check
from duelrank.algorithms.inference.ep.confidence import ConfidenceEstimate, estimate_confidence
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.algorithms.stopping import is_fit_undecided
from duelrank.analysis.benchmark import compute_agreement
from duelrank.core.budget import Goal
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_count
from duelrank.priors.resolve import apply_prior
from duelrank.sources import is_store, load_source
lazy from duelrank.algorithms.inference.lists.fit import fit_orders
lazy from duelrank.algorithms.leaderboard_progress import MIN_RESPONSES_PER_ITEM
lazy from duelrank.algorithms.models.bradley_terry import BradleyTerry
lazy from duelrank.algorithms.models.leaderboard import fit_leaderboard

_CHECKPOINT_COUNT = 30
_CHECK_GROWTH = 1.5  # of the votes, between two checks of the model's assumptions


@attrs.frozen
class Convergence:
    """How a log's ranking converged. The field names are the keys of the JSON output.

    Attributes:
        looks: One row per checkpoint, with its "comparisons", "cost", "confidence" and "agreement"
            with the final ranking. The last two measure recall for a top k, and the fraction of
            concordant pairs for a sort.
        target: The target confidence.
        could_stop_at: The comparison count at the first checkpoint that reached `target`.
        settled_at: The comparison count from which the agreement stayed at or above `target`.
    """

    looks: list[dict[str, Any]]
    target: float
    could_stop_at: int | None
    settled_at: int

    def summary(self) -> str:
        """Return `settled_at` and `could_stop_at` as two sentences."""
        total = format_count(self.looks[-1]["comparisons"], "comparison")
        sentence = (
            f"Of {total}, the ranking agreed {self.target:.0%} or more with the final one from "
            f"{self.settled_at:,} on."
        )
        for checkpoint in self.looks:
            if checkpoint["comparisons"] == self.could_stop_at:
                return (
                    f"{sentence} At confidence {self.target:g} it could have stopped at "
                    f"{self.could_stop_at:,}, with agreement {checkpoint['agreement']:.2f}."
                )
        return f"{sentence} Its confidence never reached {self.target:g}."


def how_it_settled(
    source: Any,
    *,
    session: str | None = None,
    k: int | None = None,
    confidence: float | None = None,
    initial_scores: Any = None,
    features: Any = None,
    columns: Mapping[str, str] | None = None,
) -> Convergence:
    """Replay a log in order, and return when its ranking converged and could have stopped.

    Args:
        source: Comparisons in any form that `rank` accepts, or a store.
        session: The session's name, if `source` is a store with several sessions.
        k: The number of top items. Defaults to the session's, or to a sort.
        confidence: The target confidence. Defaults to that of `top_k` or `sort`.
        initial_scores, features: As for `top_k`, but with labels. They default to the session's.
        columns: The column name for each role, if `source` is a file or a frame.
    """
    loaded = load_source(source, session, columns)
    store = source if is_store(source, session) else None
    log = apply_prior(loaded.log, initial_scores, features, store).drop_withdrawn_items()
    votes, item_count = log.votes(), len(log.items)
    if not len(votes):
        raise InputError("The log has no votes to replay.")
    goal = Goal(loaded.resolve_k(k), confidence=confidence).validate(item_count)
    target, k = goal.target_confidence or 0.0, None if goal.k == item_count else goal.k
    first_count = max(1, min(item_count // 2, len(votes) // 4))
    grid = np.geomspace(first_count, len(votes), _CHECKPOINT_COUNT)
    vote_counts = np.unique(grid.round().astype(int)).tolist()
    if log.responses is not None:
        estimates, stop_count = _replay_leaderboard(log, vote_counts, k, target)
    elif votes.has_lists:
        estimates = {
            count: fit_orders(votes[:count], item_count, k, log.sided, log.prior).estimate
            for count in vote_counts
        }
        stop_counts = (count for count in vote_counts if _can_stop(estimates[count], target))
        stop_count = next(stop_counts, None)
    else:
        estimates, stop_count = _replay_pairs(log, vote_counts, k, target)
    final_ranks = np.argsort(estimates[len(votes)].order) + 1
    answers = log.get_active_answers()  # A call that gave no vote may have a cost too.
    cumulative_costs = np.nancumsum(answers.get_detail("cost"))[answers.is_vote]
    checkpoints = [
        {
            "comparisons": count,
            "cost": round(float(cumulative_costs[count - 1]), 12),
            "confidence": estimate.confidence,
            "agreement": compute_agreement(final_ranks[estimate.order], k),
        }
        for count, estimate in estimates.items()
    ]
    below_target = [index for index, row in enumerate(checkpoints) if row["agreement"] < target]
    settled_at = vote_counts[max(below_target, default=-1) + 1]
    return Convergence(checkpoints, target, stop_count, settled_at)


def _can_stop(estimate: ConfidenceEstimate, target: float) -> bool:
    """With acyclic votes, a run does not stop until the pairs that prove the order are compared."""
    return estimate.confidence >= target and not len(estimate.missing_pairs)


def _replay_leaderboard(
    log: Comparisons, vote_counts: list[int], k: int | None, target: float
) -> tuple[dict[int, ConfidenceEstimate], int | None]:
    """As `_replay_pairs(log, vote_counts, k, target)`, with the model that allows for prompts."""
    log, estimates, stop_counts = log.select_votes(), {}, []
    shown_counts = np.cumsum(log.answers.count_items())
    for count in vote_counts:
        prefix = log.select_rows(np.arange(len(log)) < count)
        fit = fit_leaderboard(BradleyTerry(), prefix, k, 0.9, np.random.default_rng(0))
        variance, confidence = np.zeros(len(log.items)), fit.diagnostics.confidence or 0.0
        estimates[count] = ConfidenceEstimate(fit.order, confidence, variance, 0.0)
        is_early = shown_counts[count - 1] < MIN_RESPONSES_PER_ITEM * len(log.items)
        stop_counts += [count] if confidence >= target and not is_early else []
    return estimates, min(stop_counts, default=None)


def _replay_pairs(
    log: Comparisons, vote_counts: list[int], k: int | None, target: float
) -> tuple[dict[int, ConfidenceEstimate], int | None]:
    """Return the estimate after each of `vote_counts` votes, and the first count that could stop.

    As in a run, the quick estimate of the top `k` of `log` is checked for tiers and cycles now and
    then, and before a stop at `target`. Between two checks it keeps the last correction.
    """
    votes, item_count = log.votes().trim_padding(), len(log.items)
    is_repeating = log.fresh is False
    posterior = GaussianPosterior(item_count, log.sided, log.ordered, log.prior)
    estimates, correction, next_check_count, stop_count = {}, 0.0, 0.0, None
    for count in vote_counts:
        posterior.add_votes(votes[posterior.vote_count : count])
        quick = estimate_confidence(posterior, votes[:count] if is_repeating else None, k)
        confidence = min(1.0, max(0.0, quick.confidence + correction))
        estimate = attrs.evolve(quick, confidence=confidence)
        is_due = count >= min(next_check_count, len(votes))
        if is_due or (stop_count is None and _can_stop(estimate, target)):
            fit = fit_and_check(
                votes[:count],
                np.ones(count),
                item_count,
                k,
                sided=log.sided,
                ordered=log.ordered,
                is_repeating=is_repeating,
                prior=log.prior,
            )
            estimate, next_check_count = fit.estimate, _CHECK_GROWTH * count
            correction = estimate.confidence - quick.confidence
            is_reached = stop_count is None and _can_stop(estimate, target)
            if is_reached and not is_fit_undecided(fit, votes[:count], k, target):
                stop_count = count
        estimates[count] = estimate
    return estimates, stop_count
