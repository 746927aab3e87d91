"""A second data set for a run, simulated from the posterior of its votes."""

import math

import numpy as np

from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.algorithms.inference.permutations.sampler import GibbsSampler
from duelrank.algorithms.inference.permutations.win_counts import WinCounts
from duelrank.core.comparisons import Comparisons
from duelrank.core.utils.arrays import to_id_array
from duelrank.core.utils.logistic import compute_logistic

# Errors count as uniform if the flip rate is at most this multiple of the lapse rate.
_MAX_FLIP_RATIO = 3.0
_MIN_EVIDENCE = 5.0
_MIN_VOTES_FOR_ORDER_TEST = 50  # fewer may fail the test even if they show a clear order


class SecondSetSimulator:
    """Simulates votes on random pairs, by the judge and the true order that `log` makes probable.

    Args:
        log: The run's answers. A posterior is valid however their pairs were chosen.
        sampler: A sampler of the Gibbs distribution of `log`.
        beta: The maximum-likelihood log odds of a correct vote, under uniform flips.
        evidence: The log likelihood ratio of `beta` against random votes.
    """

    def __init__(
        self, log: Comparisons, sampler: GibbsSampler, beta: float, evidence: float
    ) -> None:
        votes = log.votes()
        self._posterior = posterior = GaussianPosterior(len(log.items), log.sided, log.ordered)
        posterior.add_votes(votes)
        self._sampler, self._beta = sampler, beta
        self._flip_rate = 1 / (1 + math.exp(beta))
        self._is_uniform = self._flip_rate < _MAX_FLIP_RATIO * posterior.noise.lapse_rate
        # The prior finds an order even in random votes, which a simulation would then confirm.
        self._has_order = (
            posterior.order_test.is_order_detected
            or evidence > _MIN_EVIDENCE
            or len(votes) < _MIN_VOTES_FOR_ORDER_TEST
            or self._flip_rate * len(votes) < 1
        )

    def simulate_wins(self, count: int, rng: np.random.Generator) -> WinCounts:
        """Sample one true order with `rng`, and return `count` votes on it."""
        posterior, n = self._posterior, self._posterior.item_count
        first = rng.integers(n, size=count)
        second = (first + rng.integers(1, n, count)) % n
        if not self._has_order:
            p_first = np.full(count, 0.5)
        elif self._is_uniform:
            self._sampler.burn_in(self._beta)
            ranks = np.argsort(self._sampler.order)
            p_first = np.where(ranks[first] < ranks[second], 1 - self._flip_rate, self._flip_rate)
        else:
            scores = rng.normal(posterior.mean, np.sqrt(posterior.variance))
            lapse_rate, logits = posterior.noise.lapse_rate, scores[first] - scores[second]
            p_first = lapse_rate + (1 - 2 * lapse_rate) * compute_logistic(logits)
        pairs = np.where(rng.random(count) < p_first, (first, second), (second, first))
        return WinCounts(n, to_id_array(pairs[0]), to_id_array(pairs[1]), np.ones(count, np.int64))
