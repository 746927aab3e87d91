"""Recognizing a table whose pairs a strategy chose from the earlier answers."""

import numpy as np

from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace.newton import fit_with_prior
from duelrank.core.answers import Answers

_MIN_ITEMS = 10
# Bounds on the mean gap in rank within a pair, as fractions of that for random pairs.
_MIN_INITIAL_GAP, _MAX_OVERALL_GAP = 0.5, 0.9
_MAX_LATER_GAP_RATIO = 0.8  # to the initial gap
_RANDOM_GAP_SD = 0.5**0.5


def has_adaptive_pairs(votes: Answers, item_count: int) -> bool:
    """Return whether the `votes`, in order, start with distant pairs and go on to close ones.

    A ladder's pairs are close from the start. A round robin listed by strength ends with close
    pairs, but as a whole its pairs are no closer than random ones. Ids are below `item_count`.
    """
    if item_count < _MIN_ITEMS or len(votes) < 2 * item_count:
        return False
    scores = fit_with_prior(DesignMatrix.from_votes(votes, item_count, sided=False)).scores
    ranks = np.argsort(np.argsort(scores))
    gaps = np.abs(ranks[votes.left] - ranks[votes.right]) / (item_count / 3)
    initial_gap, later_gap = gaps[:item_count].mean(), gaps[item_count:].mean()
    is_narrowing = initial_gap > _MIN_INITIAL_GAP and later_gap < _MAX_LATER_GAP_RATIO * initial_gap
    se = _RANDOM_GAP_SD / len(gaps) ** 0.5
    return bool(is_narrowing and gaps.mean() + 3 * se < _MAX_OVERALL_GAP)
