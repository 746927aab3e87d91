"""An incremental posterior over the scores and the judge's noise, from orders of several items."""

import math

import numpy as np

from duelrank.algorithms.inference.ep.predictors import get_predictors
from duelrank.algorithms.inference.ep.regression import ScoreRegression
from duelrank.algorithms.inference.lists import kernels
from duelrank.algorithms.inference.lists.config import LISTS
from duelrank.core.answers import Answers
from duelrank.core.prior import PriorKnowledge
from duelrank.core.utils.arrays import AnyArray, BoolArray, FloatArray, IntArray, ensure_capacity


def _build_parameter_priors(sided: bool) -> FloatArray:
    """Return the mean, precision and bounds of each of the kernels' parameters."""
    noise_bounds = 2 * np.log([LISTS.min_noise_sd, LISTS.max_noise_sd])
    lapse_mean, max_lapse = (
        math.log(p / (1 - p)) for p in (LISTS.lapse_rate, LISTS.max_lapse_rate)
    )
    max_effect = math.inf if sided else 0.0
    position = 0.0, LISTS.position_sd**-2, -max_effect, max_effect
    return np.array(
        [
            (2 * math.log(LISTS.noise_sd), (2 * LISTS.noise_log_sd) ** -2, *noise_bounds),
            (lapse_mean, LISTS.lapse_logit_sd**-2, -math.inf, max_lapse),
            position,
            position,
        ]
    )


class ListPosterior:
    """An independent Gaussian for the score of each of `item_count` items, whose prior is N(0, 1).

    With `sided`, position effects are estimated. With `prior`, `regression` gives each item a prior
    of its own.
    """

    def __init__(
        self, item_count: int, sided: bool = True, prior: PriorKnowledge | None = None
    ) -> None:
        self.item_count = item_count
        self.vote_count = 0
        self._evidence = 0.0
        self.appearance_counts: IntArray = np.zeros(item_count, np.int64)
        self._nodes: AnyArray = np.zeros(256, kernels.NODE)
        self._edges: AnyArray = np.zeros(256, kernels.EDGE)
        self._starts: IntArray = np.zeros((16, 2), np.int64)
        self._weights: FloatArray = np.zeros(16)
        self._priors = _build_parameter_priors(sided)
        self._parameters, self._information = self._priors[:, 0].copy(), self._priors[:, 1].copy()
        self.prior_precision, self.prior_shift = np.ones(item_count), np.zeros(item_count)
        self._precision, self._shift = np.ones(item_count), np.zeros(item_count)
        predictors = get_predictors(prior)
        self.regression = None if predictors is None else ScoreRegression(predictors)
        self._apply_regression()

    @property
    def mean(self) -> FloatArray:
        return self._shift / self._precision

    @property
    def variance(self) -> FloatArray:
        return 1 / self._precision

    @property
    def noise_sd(self) -> float:
        return math.exp(self._parameters[0] / 2)

    @property
    def lapse_rate(self) -> float:
        return 1 / (1 + math.exp(-self._parameters[1]))

    @property
    def position_effect(self) -> tuple[float, float]:
        """What the first position adds to an item over the last, and its standard error."""
        return float(self._parameters[2]), float(self._information[2] ** -0.5)

    @property
    def order_probability(self) -> float:
        """The probability that the judge follows any order at all, and does not only guess."""
        noise_z = max(0.0, math.log(self.noise_sd / LISTS.noise_sd) / LISTS.noise_log_sd)
        # Two answers each predict the other, so the evidence counts every agreement twice.
        log_odds = LISTS.order_log_odds + self._evidence / 2 - noise_z**2 / 2
        return (1 + math.tanh(log_odds / 2)) / 2

    def get_sites(self) -> tuple[FloatArray, FloatArray]:
        """Return the precision and the shift of the Gaussian that sums up each item's votes."""
        return (self._precision - self.prior_precision).clip(0), self._shift - self.prior_shift

    def add_votes(self, votes: Answers) -> None:
        """Add `votes` in order, in growing batches, and update the posterior after each.

        Late in an adaptive run, lists contain only strong items. Added all at once, those losses
        would look like weakness, and the fit would need many sweeps to recover.
        """
        start, min_size = 0, max(3, self.item_count // len(votes.item_ids) // 2)
        while start < len(votes):
            first_new, end = self.vote_count, start + max(min_size, self.vote_count // 2)
            was_seen = self.appearance_counts > 0
            self._append_votes(votes if end - start >= len(votes) else votes[start:end])
            self._run_update(first_new, was_seen)
            start = end

    def run_to_convergence(self) -> bool:
        """Run damped updates until the means stop changing. Return whether they converged."""
        for _ in range(LISTS.max_final_updates):
            previous = self.mean
            self._run_update(self.vote_count, True, 0.7)
            if (change := np.mean((self.mean - previous) ** 2 * self._precision)) < LISTS.tolerance:
                break
        return bool(change <= LISTS.max_residual)

    def _append_votes(self, votes: Answers) -> None:
        ids, ranks = votes.get_id_matrix(), votes.get_rank_matrix()
        first, self.vote_count = self.vote_count, self.vote_count + len(votes)
        self._starts = ensure_capacity(self._starts, self.vote_count + 1)
        self._weights = ensure_capacity(self._weights, self.vote_count)
        self._weights[first : self.vote_count] = votes.weights
        self._nodes = ensure_capacity(self._nodes, self._starts[first, 0] + 2 * ids.size)
        self._edges = ensure_capacity(self._edges, self._starts[first, 1] + 2 * ids.size)
        orders = np.argsort(ranks, kind="stable")
        kernels.build_graphs(ids, ranks, orders, self._nodes, self._edges, self._starts[first:])
        self.appearance_counts += np.bincount(ids[ranks >= 0], minlength=self.item_count)

    def _run_update(self, first_new: int, was_seen: BoolArray | bool, step: float = 1.0) -> None:
        # A first vote that contradicts an item's prior must reach the regression, and not pass as a
        # lapse, or an item that the prior underrates would never rise.
        may_lapse = (was_seen & (self.appearance_counts > 1)) | (self.regression is None)
        graphs = self._nodes, self._edges, self._starts, self._weights[: self.vote_count], first_new
        state = may_lapse, self._precision, self._shift, self._parameters, self._priors
        self._evidence = kernels.run_sweeps(
            *graphs, *state, step, LISTS.sweeps_per_update, self._information
        )
        self._apply_regression()

    def _apply_regression(self) -> None:
        if self.regression:
            precision, self._shift = self.get_sites()
            self._precision = precision + 1
            self.regression.replace_priors(self._precision, self._shift, 1.0)
            self.prior_precision = self.regression.prior_precisions
            self.prior_shift = self.prior_precision * self.regression.prior_means
