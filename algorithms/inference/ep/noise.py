"""How a judge errs, and whether its votes show any order at all."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from duelrank.algorithms.inference.config import EP
from duelrank.core.utils.arrays import FloatArray

# log score_sd, lapse_rate, advantage, log item_bias_sd, log margin and log tie_margin
PARAMETER_COUNT = 6

# At a score_sd of 20 a judge is practically deterministic.
_BOUNDS = (
    (math.log(0.1), math.log(20)),
    (0.002, 0.45),
    (-20.0, 20.0),
    (math.log(0.02), math.log(10)),
    (math.log(0.01), math.log(100)),
    (math.log(0.001), math.log(100)),
)


@attrs.frozen
class NoiseParameters:
    """Scores are N(0, `score_sd`**2), and the item shown first wins with probability

    lapse_rate + (1 - 2 lapse_rate) logistic(score difference + advantage + both items' biases).

    An item's bias is what it adds to the first side's advantage, and is N(0, `item_bias_sd`**2). A
    judge states a confident probability when it perceives a win by more than `margin`. A judge
    that ties does so when the perceived difference is within `tie_margin`, as in Rao and Kupper.
    """

    score_sd: float = EP.default_score_sd
    lapse_rate: float = EP.default_lapse_rate
    advantage: float = 0.0
    item_bias_sd: float = EP.default_item_bias_sd
    margin: float = EP.default_margin
    tie_margin: float = EP.default_tie_margin
    advantage_se: float = math.inf

    @property
    def prior_precisions(self) -> tuple[float, float]:
        """The prior precisions of the scores and of the item biases."""
        return self.score_sd**-2, self.item_bias_sd**-2

    def apply_scoring_step(
        self, derivatives: FloatArray, is_free: Sequence[bool], votes_per_item: float
    ) -> NoiseParameters:
        """Return the parameters after one bounded step of Fisher scoring where `is_free` is set.

        `derivatives` are those from `kernels.run_sweep`. `votes_per_item` weakens the prior on the
        lapse rate. With so few parameters, lists are several times as fast as arrays.
        """
        log_scales = map(math.log, (self.item_bias_sd, self.margin, self.tie_margin))
        values = [math.log(self.score_sd), self.lapse_rate, self.advantage, *log_scales]
        *information, gradient = derivatives.tolist()
        free = []
        for i, (slope, curvature) in enumerate(self._compute_prior_derivatives(votes_per_item)):
            gradient[i] += slope
            information[i][i] += curvature
            if is_free[i] and abs(values[i] - _BOUNDS[i][gradient[i] > 0]) > 1e-9:
                free.append(i)
        if free:
            matrix = [[information[max(i, j)][min(i, j)] for j in free] for i in free]
            steps = np.linalg.solve(matrix, [gradient[i] for i in free]).tolist()
            max_steps = 0.25, self.lapse_rate / 2, 1.0, 0.5, 0.5, 0.5
            divisor = max(1, *(abs(s) / max_steps[i] for i, s in zip(free, steps, strict=True)))
            for i, step in zip(free, steps, strict=True):
                values[i] = min(max(values[i] + step / divisor, _BOUNDS[i][0]), _BOUNDS[i][1])
        log_sd, lapse_rate, advantage, *other_logs = values
        score_sd, bias_sd, margin, tie = map(math.exp, (log_sd, *other_logs))
        se = information[2][2] ** -0.5
        return NoiseParameters(score_sd, lapse_rate, advantage, bias_sd, margin, tie, se)

    def _compute_prior_derivatives(self, votes_per_item: float) -> list[tuple[float, float]]:
        """Return the slope and the information of each parameter's weak log prior.

        The lapse rate's prior has its mode at 0.075, so a lower rate needs evidence. That mode
        falls once there are enough votes to detect a lapse.
        """
        shape = 1.5 * EP.lapse_prior_votes / max(EP.lapse_prior_votes, votes_per_item)
        variance_ratio = (EP.default_score_sd / self.score_sd) ** 2
        return [
            ((variance_ratio - 1) / 2, variance_ratio + 1),
            (shape / self.lapse_rate - 20, 1.5 / self.lapse_rate**2),
            (-self.advantage / EP.advantage_prior_variance, 1 / EP.advantage_prior_variance),
            (4 * math.log(EP.default_item_bias_sd / self.item_bias_sd), 4),
            (math.log(EP.default_margin / self.margin) / 2, 0.5),
            (math.log(EP.default_tie_margin / self.tie_margin) / 2, 0.5),
        ]


class OrderTest:
    """A sequential test of "the items have an order" against "the votes are random".

    The prior expects an order, and would find one in random votes. So each forecast is scored
    before its vote is added to the posterior, which is valid however the pairs were chosen.
    """

    def __init__(self, item_count: int) -> None:
        self._half_life = max(1.0, item_count / EP.items_per_trust_half_life)
        self.is_order_detected = self.is_order_rejected = self.is_final = False
        self.log_bayes_factor = 0.0
        self._log_gains = np.zeros(len(EP.bet_fractions))
        self._forecast_count = 0.0

    @property
    def order_probability(self) -> float:
        """The probability that the votes are not random."""
        logit = EP.order_logit_intercept + EP.order_logit_slope * self.log_bayes_factor
        logit += EP.initial_order_logit * 0.5 ** (self._forecast_count / self._half_life)
        return 0.0 if self.is_order_rejected else (1 + math.tanh(logit / 2)) / 2

    def score_forecasts(
        self, forecasts: FloatArray, left_share: FloatArray, weights: FloatArray
    ) -> None:
        """Update the test with `forecasts` of the votes' `left_share`, from -1 (right) to 1 (left).

        Both have shape (votes,), as do the votes' `weights`.
        """
        payoffs = forecasts * (2 * left_share - 1)
        is_scored = np.abs(payoffs) > EP.min_forecast_strength
        payoffs, weights = payoffs[is_scored], weights[is_scored]
        self._forecast_count += float(weights.sum())
        self._log_gains += (np.log1p(np.outer(EP.bet_fractions, payoffs)) * weights).sum(axis=1)
        evidence = float(np.logaddexp.reduce(self._log_gains) - np.log(len(self._log_gains)))
        can_reject = self._forecast_count >= EP.min_forecasts_to_reject
        self.log_bayes_factor, self.is_final = evidence, evidence > EP.final_log_bayes_factor
        self.is_order_detected = evidence > EP.order_log_bayes_factor
        self.is_order_rejected = can_reject and evidence < EP.no_order_log_bayes_factor
