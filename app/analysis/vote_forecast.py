"""An estimate of how many votes a study needs to reach a higher confidence.

Estimated and true scores are taken to be jointly Gaussian, which links the confidence to their
signal-to-noise ratio. That ratio grows as a power of the number of votes.
`benchmarks/vote_forecast.py` measures the error.
"""

import math
from statistics import NormalDist

import attrs
lazy from scipy.optimize import brentq
lazy from scipy.special import owens_t

_MILESTONES = (0.9, 0.95, 0.99)  # the targets of a study that sets none
_MIN_VOTES_PER_ITEM = 2
_MIN_SIGNAL_TO_NOISE = 0.25  # below which the votes may show no order at all
_MAX_CORRELATION = 1 - 1e-12
# With random pairs the ratio is proportional to the votes. Adaptive pairs become more informative.
_ADAPTIVE_SORT_EXPONENT, _ADAPTIVE_TOP_K_EXPONENT = 1.15, 1.5
_NON_ADAPTIVE_STRATEGIES = ("random", "all-pairs")


@attrs.frozen
class VoteForecast:
    """About `vote_count` more votes reach the confidence `target`. 0 means that it is reached."""

    target: float
    vote_count: int


def forecast_votes(
    confidence: float,
    target: float | None,
    *,
    vote_count: int,
    item_count: int,
    k: int | None,
    strategy: str,
) -> VoteForecast | None:
    """Return the votes that raise `confidence` to `target`, or None if it is too early to tell.

    Args:
        confidence: The expected recall of the top `k`, or share of pairs in order, so far.
        target: The confidence to reach, or None for the next of 0.9, 0.95 and 0.99.
        vote_count: The number of votes that gave `confidence`.
        item_count: The number of items.
        k: The number of top items, below `item_count`, or None for a sort.
        strategy: The name of the strategy that selects the pairs.
    """
    target = target or next((value for value in _MILESTONES if value > confidence), _MILESTONES[-1])
    if confidence >= target:
        return VoteForecast(target, 0)
    top_fraction = None if k is None else k / item_count
    current_ratio = _compute_signal_to_noise(confidence, top_fraction)
    if vote_count < _MIN_VOTES_PER_ITEM * item_count or current_ratio < _MIN_SIGNAL_TO_NOISE:
        return None
    exponent = _ADAPTIVE_SORT_EXPONENT if k is None else _ADAPTIVE_TOP_K_EXPONENT
    if strategy in _NON_ADAPTIVE_STRATEGIES:
        exponent = 1
    growth = (_compute_signal_to_noise(target, top_fraction) / current_ratio) ** (1 / exponent)
    extra_votes = max(1, vote_count * (growth - 1))
    step = 10 ** max(0, math.floor(math.log10(extra_votes)) - 1)  # two significant digits
    return VoteForecast(target, math.ceil(extra_votes / step) * step)


def _compute_signal_to_noise(confidence: float, top_fraction: float | None) -> float:
    """Return r² / (1 - r²) for the correlation r with the true scores that gives `confidence`."""

    def compute_excess(correlation: float) -> float:
        return _compute_confidence(correlation, top_fraction) - confidence

    if compute_excess(0) >= 0:
        return 0
    is_beyond_range = compute_excess(_MAX_CORRELATION) <= 0
    correlation = _MAX_CORRELATION if is_beyond_range else brentq(compute_excess, 0, 1)
    return float(correlation**2 / (1 - correlation**2))


def _compute_confidence(correlation: float, top_fraction: float | None) -> float:
    """Return the recall of the `top_fraction`, or with None the share of pairs in order."""
    if top_fraction is None:
        return 1 - math.acos(correlation) / math.pi
    slope = math.sqrt((1 - correlation) / (1 + correlation))
    return 1 - 2 * float(owens_t(NormalDist().inv_cdf(top_fraction), slope)) / top_fraction
