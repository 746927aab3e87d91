"""How far a judge's stated probabilities are measurements of the score difference.

Every stated probability gives its vote a grade, confident or uncertain. At a trust of 0 the grade
tells whether the perceived difference exceeds a margin, and the exact value is drawn from those of
the other votes of that grade. At 1 the exact value measures that difference. At -1 even the grade
is drawn from those of the other votes. Between those, each vote is a mixture of two such accounts,
and their leave-one-out likelihood sets the trust.
"""

import attrs
import numpy as np

from duelrank.algorithms.inference.config import EP
from duelrank.core.answers import Answers
from duelrank.core.utils.arrays import AnyArray, FloatArray


@attrs.frozen
class MeasurementConfig:
    """`benchmarks/priors.py probabilities` justifies these values."""

    trust_log_odds: float = 4.0  # of a trust of 1 against 0, and of 0 against -1, before any vote
    max_strength: float = 1.8  # a probability of 0.95; a higher one only bounds the difference
    max_trust_votes: int = 4000


MEASUREMENTS = MeasurementConfig()
# The last bin holds the censored strengths. The first are narrow, or else level scores would
# explain a judge that always states about one half better than these bins do.
_BIN_EDGES = np.array([0, 0.02, 0.06, 0.18, 0.5, 1, 1.25, 1.5, MEASUREMENTS.max_strength])
_BIN_WIDTHS = np.append(np.diff(_BIN_EDGES), 1)
_BIN_GRADES = (_BIN_EDGES >= 1).astype(int)
_TRUST_GRID = np.linspace(-1, 1, 21)


def compute_strengths(votes: Answers) -> FloatArray:
    """Return each winner's stated probability above one half, or NaN if there is none.

    A just confident vote has strength 1. A strength from `max_strength` on is censored, and is
    returned as -`max_strength`. Log odds would give a language model's extremes too much weight.
    """
    stated = votes.details["probability"]
    excess = np.where(votes.left_share == 1, stated, 1 - stated).clip(0.5) - 0.5
    strengths = excess / (EP.confident_probability - 0.5)
    strengths[strengths >= MEASUREMENTS.max_strength] = -MEASUREMENTS.max_strength
    return np.where(votes.left_share == 0.5, np.nan, strengths)


def update_baselines(votes: AnyArray) -> None:
    """Set the "grade_rate" and "baseline_density" of each of the records `votes`.

    They are the frequency of its grade among the others, and its strength's density in that grade.
    """
    rows = np.flatnonzero(votes["grade"])
    strengths = np.where(votes["strength"][rows] < 0, np.inf, votes["strength"][rows])
    bins = np.searchsorted(_BIN_EDGES, strengths, side="right") - 1
    counts = np.bincount(bins, minlength=len(_BIN_EDGES)) + 1.0  # a uniform prior
    other_counts = np.bincount(_BIN_GRADES, counts)[_BIN_GRADES] - 1
    votes["baseline_density"][rows] = ((counts - 1) / other_counts / _BIN_WIDTHS)[bins]
    votes["grade_rate"][rows] = (other_counts / (counts.sum() - 1))[bins]


def estimate_trust(votes: AnyArray) -> float:
    """Return the posterior mean of the trust, from the likelihood ratios in `votes`."""
    rows = np.flatnonzero(votes["grade"])
    # Evenly spaced, since the latest votes are on close pairs, which any trust explains.
    graded = votes[rows[:: 1 + len(rows) // MEASUREMENTS.max_trust_votes]]
    trust = _TRUST_GRID[:, None]
    extremes = np.where(trust > 0, graded["measured_ratio"], graded["ungraded_ratio"])
    ratios = 1 + np.abs(trust) * (extremes - 1)
    evidence = np.log(ratios + 1e-12) @ graded["weight"] + MEASUREMENTS.trust_log_odds * _TRUST_GRID
    return float(np.average(_TRUST_GRID, weights=np.exp(evidence - evidence.max())))
