"""The figures of a browser study, which its organiser's page, terminal and report share."""

import math
from typing import Any

import attrs
import numpy as np

from duelrank.algorithms.inference.laplace.scale_reliability import (
    ScaleReliability,
    estimate_scale_reliability,
)
from duelrank.algorithms.models.bradley_terry import BradleyTerry
from duelrank.algorithms.models.leaderboard import fit_leaderboard
from duelrank.analysis.vote_forecast import VoteForecast, forecast_votes
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Estimate
from duelrank.core.session_state import Plan, RetractionState, SessionState
from duelrank.core.utils.arrays import to_id_array
from duelrank.core.utils.text import format_count
from duelrank.session.results import LEVEL
lazy from duelrank.algorithms.inference.ep.checked_fit import fit_and_check

# Each description applies from its split-half reliability upward.
_RELIABILITY_DESCRIPTIONS = (
    (0.9, "Excellent: other judges would give nearly the same order."),
    (0.8, "Good: other judges would give much the same order, though neighbours may swap."),
    (0.7, "Fair: the top, middle and bottom are clear, but single ranks are not."),
    (0.5, "Weak: only large differences can be trusted."),
    (0.0, "Poor: the votes do not yet agree on an order."),
)


@attrs.frozen
class StudyLimits:
    """The limits that end a study, as its organiser states them. None means no limit.

    Attributes:
        budget: The maximum number of votes that are not undone. A leg's `goal.budget` counts every
            answered question, so it exceeds this by `count_undone_votes`.
        quota: The maximum number of votes of each judge.
        confidence: The confidence at which to stop.
    """

    budget: int | None
    quota: int | None
    confidence: float | None

    @classmethod
    def from_history(cls, history: SessionState) -> StudyLimits:
        """Return the limits in the last leg of `history`."""
        leg = history.legs[-1]
        goal, quota = leg.plan.goal, (leg.command or {}).get("quota") or None
        budget = None if goal.budget is None else goal.budget - count_undone_votes(history)
        return cls(budget, quota, goal.confidence)


def count_undone_votes(history: SessionState) -> int:
    """Count the votes in `history` that their judges undid, or whose item was replaced."""
    positions = RetractionState.from_retractions(history.retractions).answers
    return int(history.answers.is_vote[list(positions)].sum())


def has_adaptive_leg(history: SessionState) -> bool:
    """Return whether any leg of `history` selected its pairs from earlier votes."""
    return any(leg.plan.strategy not in ("random", "all-pairs") for leg in history.legs)


@attrs.frozen
class StudyStatistics:
    """How far a study's votes determine its ranking.

    Attributes:
        confidence: The figure at which `--confidence` stops, or None before any decisive vote.
        k: The number of top items that `confidence` refers to, or None for the whole order.
        forecast: The votes still needed, or None if it is too early to tell.
        reliability: The split-half and scale separation reliabilities.
        is_leaderboard: If so there is no `forecast`, since the prompts limit the confidence too.
    """

    confidence: float | None
    k: int | None
    forecast: VoteForecast | None
    reliability: ScaleReliability
    is_leaderboard: bool = False

    @classmethod
    def from_log(cls, log: Comparisons, plan: Plan, is_adaptive: bool = True) -> StudyStatistics:
        """Return the statistics of the active votes in `log`, for the goal and seed of `plan`.

        If the pairing `is_adaptive`, the scale separation is left out, since it would be inflated.
        """
        item_ids = np.setdiff1d(np.arange(len(log.items)), list(log.withdrawn))
        active_log = log.select_items(to_id_array(item_ids))
        votes, item_count = active_log.answers, len(item_ids)
        k = plan.goal.k if (plan.goal.k or 0) < item_count else None
        reliability = estimate_scale_reliability(log, np.random.default_rng(plan.seed))
        if is_adaptive:
            reliability = attrs.evolve(reliability, separation=None)
        if (confidence := estimate_confidence(active_log, k, plan.seed)) is None:
            return cls(None, k, None, reliability)
        if log.responses is not None:
            return cls(confidence, k, None, reliability, is_leaderboard=True)
        forecast = forecast_votes(
            confidence,
            plan.goal.confidence,
            vote_count=len(votes),
            item_count=item_count,
            k=k,
            strategy=plan.strategy,
        )
        return cls(confidence, k, forecast, reliability)

    def describe_confidence(self) -> str:
        """Return sentences on the confidence, and on the votes that a higher one needs."""
        if self.confidence is None:
            return "There are too few votes for a confidence."
        shown, forecast = round(self.confidence, 2), self.forecast
        if forecast is not None and forecast.vote_count and shown >= forecast.target:
            shown = math.floor(100 * self.confidence) / 100  # the target must not look reached
        meaning = f"about {shown:.0%} of pairs are in the right order"
        if self.k == 1:
            meaning = "that is the probability that the first item is the best"
        elif self.k is not None:
            meaning = f"about {self.k * self.confidence:.1f} of the first {self.k:,} belong there"
        text = f"The confidence is {shown:.2f}: {meaning}."
        if self.is_leaderboard:
            return f"{text} More votes raise it, up to a limit that the number of prompts sets."
        if forecast is None:
            return f"{text} It is too early to estimate the votes still needed."
        if not forecast.vote_count:
            return text
        extra_votes = format_count(forecast.vote_count, "more vote")
        return f"{text} Roughly {extra_votes} would bring it to {forecast.target:g}."

    def describe_reliability(self) -> str:
        """Return what the split-half reliability means for the ranking."""
        if (value := self.reliability.split_half) is None:
            return "It needs three items, and about four comparisons of each."
        return next(text for bound, text in _RELIABILITY_DESCRIPTIONS if round(value, 2) >= bound)


def estimate_confidence(log: Comparisons, k: int | None, seed: int = 0) -> float | None:
    """Return the confidence in the top `k` or the order of `log`, as the stopping rule does.

    `seed` is for the samples from which a leaderboard's is computed.
    """
    if not len((votes := log.votes()).get_decisive_votes()):
        return None
    if log.responses is not None:
        estimate = fit_leaderboard(BradleyTerry(), log, k, LEVEL, np.random.default_rng(seed))
        return estimate.diagnostics.confidence
    fit = fit_and_check(
        votes,
        votes.weights,
        len(log.items),
        k,
        sided=True,
        ordered=False,
        is_repeating=False,
        prior=log.prior,
    )
    return fit.estimate.confidence


def summarize_judges(log: Comparisons, estimate: Estimate | None) -> dict[str, dict[str, Any]]:
    """Return the figures of each judge who has a vote in `log`, by name.

    They are the median `seconds`, the `left_share` of the votes, and what `estimate` has on them.
    """
    votes = log.answers.votes()
    rows_by_judge: dict[str, list[int]] = {}
    for row, judge in enumerate(votes.get_detail("judge").tolist()):
        rows_by_judge.setdefault(judge, []).append(row)
    latencies, left_share = votes.get_detail("latency"), votes.left_share
    fitted_rows = estimate.parameters.get("judges", []) if estimate else []
    fitted_by_judge = {row["judge"]: row for row in fitted_rows}

    def compute_median_latency(rows: list[int]) -> float | None:
        known_latencies = latencies[rows][~np.isnan(latencies[rows])]
        return float(np.median(known_latencies)) if len(known_latencies) else None

    return {
        name: {
            **fitted_by_judge.get(name, {}),
            "seconds": compute_median_latency(rows),
            "left_share": float(left_share[rows].mean()),
        }
        for name, rows in rows_by_judge.items()
    }
