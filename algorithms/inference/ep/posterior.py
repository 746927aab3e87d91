"""An incremental posterior over the scores, with the judge's noise and repeat correlation."""

import copy
import math
from statistics import NormalDist

import attrs
import numpy as np

from duelrank.algorithms.inference.config import EP
from duelrank.algorithms.inference.ep import kernels, measurements
from duelrank.algorithms.inference.ep.noise import PARAMETER_COUNT, NoiseParameters, OrderTest
from duelrank.algorithms.inference.ep.predictors import get_predictors
from duelrank.algorithms.inference.ep.regression import REGRESSION, ScoreRegression
from duelrank.core.answers import Answers
from duelrank.core.prior import PriorKnowledge
from duelrank.core.utils.arrays import AnyArray, FloatArray, IdArray, IntArray, ensure_capacity
from duelrank.core.utils.logistic import attenuate_logit
from duelrank.core.utils.pair_table import PairTable

_Z_GRID = np.linspace(30, EP.min_tail_z, 200)
_LOG_NORMAL_TAILS = np.log([math.erfc(z / 2**0.5) / 2 for z in _Z_GRID])
_CORRELATIONS = np.array(EP.repeat_correlations)
_CORRELATION_LOG_PRIOR = np.where(_CORRELATIONS == 0, math.log(3), -5 * _CORRELATIONS)


class GaussianPosterior:
    """An independent Gaussian for the score of each of `item_count` items.

    With `sided`, the first side's advantage is estimated. With `ordered`, so is a position bias for
    each item. `repeat_correlation` is the correlation between votes on the same pair. With
    `prior`, `regression` gives each item a prior of its own.
    """

    def __init__(
        self,
        item_count: int,
        sided: bool = True,
        ordered: bool = False,
        prior: PriorKnowledge | None = None,
    ) -> None:
        self.item_count = item_count
        self.vote_count = self.tie_count = 0
        self.noise = NoiseParameters()
        self.repeat_correlation = 0.0
        self.probability_trust: float | None = None  # until a vote states a probability
        self.order_test = OrderTest(item_count)
        self._sided, self._ordered = sided, ordered
        block_count = 2 if ordered else 1  # the scores, then the item biases
        self._votes: AnyArray = np.zeros(16, kernels.VOTE)
        self._messages: FloatArray = np.zeros((16, 2 * block_count, 2))
        self._pairs = PairTable()
        self._pair_counts: FloatArray = np.zeros(16)
        self._precision: FloatArray = np.empty(block_count * item_count)
        self._shift: FloatArray = np.empty_like(self._precision)
        self._reset_marginals()
        predictors = get_predictors(prior)
        self.regression = None if predictors is None else ScoreRegression(predictors)
        self._apply_regression()

    @property
    def mean(self) -> FloatArray:
        return self._shift[: self.item_count] / self._precision[: self.item_count]

    @property
    def variance(self) -> FloatArray:
        return 1 / self._precision[: self.item_count]

    @property
    def item_biases(self) -> FloatArray:
        """What each item adds to the first side's advantage."""
        n = self.item_count
        return self._shift[n:] / self._precision[n:] if self._ordered else np.zeros(n)

    @property
    def tie_parameters(self) -> tuple[float, float]:
        """The tie margin and the fraction of the votes that are ties. Both are 0 until a tie."""
        if not self.tie_count:
            return 0.0, 0.0
        return self.noise.tie_margin, self.tie_count / (self.vote_count + 1)

    def copy_with_items_last(self, items: IdArray) -> GaussianPosterior:
        """Return a read-only copy in which `items`, which have no votes, are certainly last."""
        pinned = copy.copy(self)
        pinned._precision, pinned._shift = self._precision.copy(), self._shift.copy()
        pinned._precision[items] = precision = 1 / self.variance.min()
        pinned._shift[items] = precision * (self.mean.min() - 10 * self.noise.score_sd)
        return pinned

    def predict_win_probability(self, items: IdArray, opponents: IdArray) -> FloatArray:
        """Return the probability that `items[i]` beats `opponents[i]`, without position bias."""
        return 0.5 + (0.5 - self.noise.lapse_rate) * self._predict_outcomes(items, opponents)

    def _predict_outcomes(self, items: IdArray, opponents: IdArray) -> FloatArray:
        """Return P(win) - P(loss), without lapses or position bias."""
        mean, variance = self.mean, self.variance
        difference = mean[items] - mean[opponents]
        return self._predict_from_logit(difference, variance[items] + variance[opponents])

    def _predict_from_logit(self, logit: FloatArray, variance: FloatArray) -> FloatArray:
        """Return the lapse-free P(win) - P(loss) for a Gaussian `logit` with this `variance`."""
        margin = self.tie_parameters[0]
        edges = attenuate_logit(np.add.outer([-margin, margin], logit), variance)
        return np.asarray(np.tanh(edges / 2).mean(axis=0), np.float64)

    def add_votes(self, votes: Answers, weights: FloatArray | None = None) -> None:
        """Add `votes` in order, in growing batches. `weights` are in (0, 1], and 1 by default.

        Late in an adaptive run, pairs contain only strong items. Added all at once, those losses
        would look like weakness, and the fit would need many sweeps to recover.
        """
        weights = np.ones(len(votes)) if weights is None else weights
        start = 0
        while True:
            if self.order_test.is_final:
                size = 1 + max(self.item_count // 2, self.vote_count // 4)
            else:  # smaller, since a stale forecast is biased on a pair that was selected as close
                size = 1 + max(self.item_count, self.vote_count) // 16
            if self.regression:  # which learns much from far fewer votes than items
                size = min(size, self.regression.get_batch_size(self.vote_count))
            batch, batch_weights = votes[start : start + size], weights[start : start + size]
            if not self.order_test.is_final:
                forecasts = self._predict_outcomes(batch.left, batch.right)
                self.order_test.score_forecasts(forecasts, batch.left_share, batch_weights)
            self._append_votes(batch, batch_weights)
            self._run_update()
            start += size
            if start >= len(votes):
                return

    def run_to_convergence(self) -> bool:
        """Run damped updates until the means stop changing. Return whether they converged."""
        for _ in range(EP.max_final_updates):
            previous = self.mean
            self._run_update(EP.final_step)
            if (change := np.mean((self.mean - previous) ** 2 / self.variance)) < EP.tolerance:
                break
        return bool(change <= EP.max_residual)

    def compute_tail_variance(self, threshold: float, k: int) -> FloatArray:
        """Return variances that give each item its true probability of exceeding `threshold`.

        `threshold` is the score that `k` items are expected to exceed. A Gaussian all but rules out
        an item that lost once. But if that loss was a lapse the item may have any score, and among
        thousands of such items are most of the top k that a run misses.
        """
        mean, variance, sd = self.mean, self.variance, self.noise.score_sd
        is_far = threshold - mean > EP.min_tail_z * np.sqrt(variance)
        prior = NormalDist(0, sd)
        prior_tail = max(1 - prior.cdf(threshold), 1e-12)
        tail_mean = max(threshold, sd**2 * prior.pdf(threshold) / prior_tail)
        log_density = -0.5 * ((tail_mean - mean) ** 2 / variance + np.log(variance))
        weights = self._compute_pair_weights(self._pair_counts[: len(self._pairs)])
        judge = self._get_judge_arguments()
        kernels.add_tail_corrections(*self._state, weights, *judge, tail_mean, is_far, log_density)
        # Not `prior_tail`: as winners go on winning, their scores drift past the prior's quantile.
        top_fraction = k / self.item_count
        log_tail = log_density + 0.5 * (tail_mean / sd) ** 2 + math.log(sd * top_fraction)
        if self.regression:
            log_ratios = self.regression.compute_log_tail_ratios(threshold / sd, tail_mean / sd)
            log_tail += log_ratios - 0.5 * (tail_mean / sd) ** 2
        z = np.interp(log_tail, _LOG_NORMAL_TAILS, _Z_GRID)
        return np.where(is_far, np.maximum(variance, ((threshold - mean) / z) ** 2), variance)

    def compute_cavity_marginals(self, items: IdArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the means and variances of m `items` without the votes among them.

        The third array holds those votes, as (m, m) tables of the row's wins over the column and
        of their ties.
        """
        rows, left, right = self._find_votes_among(items)
        votes, messages = self._votes[rows], self._messages[rows]
        precision, shift = self._precision[items], self._shift[items]
        for term, side in enumerate((left, right)):
            precision -= np.bincount(side, messages[:, term, 0], len(items))
            shift -= np.bincount(side, messages[:, term, 1], len(items))
        weights, tables = self._compute_vote_weights(votes), np.zeros((2, len(items), len(items)))
        share = votes["left_share"]
        kinds = (share == 0.5).astype(int)
        np.add.at(tables, (kinds, left, right), weights * (share > 0))
        np.add.at(tables, (kinds, right, left), weights * (share < 1))
        # Negative messages can leave too little precision. The prior then replaces the cavity.
        prior_precision = self.noise.score_sd**-2
        variance = 1 / np.maximum(precision, prior_precision)
        return np.where(precision > prior_precision / 2, shift * variance, 0), variance, tables

    def get_weighted_votes(self) -> tuple[AnyArray, FloatArray]:
        """Return the votes, as records of dtype `kernels.VOTE`, and their effective weights."""
        votes = self._votes[: self.vote_count]
        return votes, self._compute_vote_weights(votes)

    def compute_residuals(self, items: IdArray) -> tuple[IntArray, IntArray, FloatArray]:
        """Return the votes among `items`, as indices of both sides, and the left one's residuals.

        A pair's residuals sum to its mean observed minus predicted share.
        """
        rows, left, right = self._find_votes_among(items)
        votes, noise = self._votes[rows], self.noise
        mean, variance, bias = self.mean[items], self.variance[items], self.item_biases[items]
        logit = mean[left] - mean[right] + noise.advantage + bias[left] + bias[right]
        forecasts = self._predict_from_logit(logit, variance[left] + variance[right])
        errors = votes["left_share"] - 0.5 - (0.5 - noise.lapse_rate) * forecasts
        errors *= votes["weight"] / np.maximum(self._pair_counts[votes["pair"]], 1)
        return left, right, errors

    def _find_votes_among(self, items: IdArray) -> tuple[IntArray, IntArray, IntArray]:
        """Return the rows of the votes between two of `items`, and the indices of both sides."""
        index = np.full(self.item_count, -1)
        index[items] = np.arange(len(items))
        votes = self._votes[: self.vote_count]
        left, right = index[votes["left"]], index[votes["right"]]
        rows = np.flatnonzero((left >= 0) & (right >= 0))
        return rows, left[rows], right[rows]

    def _compute_vote_weights(self, votes: AnyArray) -> FloatArray:
        weights = self._compute_pair_weights(self._pair_counts[votes["pair"]]) * votes["weight"]
        return np.asarray(weights, np.float64)

    @property
    def _state(self) -> tuple[AnyArray, FloatArray, FloatArray, FloatArray]:
        """The first four arguments of every kernel."""
        return self._votes[: self.vote_count], self._messages, self._precision, self._shift

    def _get_judge_arguments(self) -> tuple[kernels.Judge, kernels.Stated]:
        noise, trust = self.noise, self.probability_trust
        judge = noise.lapse_rate, noise.advantage, *self.tie_parameters
        return judge, None if trust is None else (noise.margin, trust)

    def _compute_pair_weights(self, pair_counts: FloatArray) -> FloatArray:
        """Return the effective weight of each vote on pairs that have `pair_counts` votes."""
        return 1 / (1 + np.maximum(pair_counts - 1, 0) * self.repeat_correlation)

    def _append_votes(self, votes: Answers, weights: FloatArray) -> None:
        pairs = self._pairs.add(votes.left, votes.right)
        self._pair_counts = ensure_capacity(self._pair_counts, len(self._pairs))
        np.add.at(self._pair_counts, pairs, weights)
        self._votes = ensure_capacity(self._votes, self.vote_count + len(votes))
        self._messages = ensure_capacity(self._messages, len(self._votes))
        rows = self._votes[self.vote_count : self.vote_count + len(votes)]
        rows["left"], rows["right"], rows["pair"] = votes.left, votes.right, pairs
        rows["left_share"], rows["weight"] = votes.left_share, weights
        if "probability" in votes.details:
            rows["grade"] = _grade_probabilities(votes)
            rows["strength"] = measurements.compute_strengths(votes)
        rows["measured_ratio"] = rows["ungraded_ratio"] = 1
        if self.probability_trust is not None or rows["grade"].any():
            measurements.update_baselines(self._votes[: self.vote_count + len(votes)])
            # The new votes have no likelihood ratios until a sweep.
            self.probability_trust = measurements.estimate_trust(self._votes[: self.vote_count])
        self.vote_count += len(votes)
        self.tie_count += int(np.count_nonzero(votes.left_share == 0.5))

    def _reset_marginals(self) -> None:
        """Set the marginals to the common prior."""
        n = self.item_count
        self._precision[:n], self._precision[n:] = self.noise.prior_precisions
        self._shift.fill(0)

    def _apply_regression(self) -> None:
        """Replace the common prior, which the marginals must hold, with each item's own."""
        if self.regression:
            n = self.item_count
            self.regression.replace_priors(
                self._precision[:n], self._shift[:n], self.noise.score_sd
            )

    def _run_update(self, step: float = 1.0) -> None:
        """Update the messages by the fraction `step`, then the noise and the repeat correlation."""
        state, counts, n = self._state, self._pair_counts[: len(self._pairs)], self.item_count
        weights, has_data = self._compute_pair_weights(counts), self.vote_count >= n
        has_data |= bool(self.regression) and self.vote_count >= REGRESSION.min_votes_for_noise
        is_free = [has_data, has_data, self._sided, has_data and self._ordered, True]
        is_free.append(self.tie_count > 0)
        settings, cavities = (step, EP.max_negative_curvature), np.zeros((4, 2))
        for _ in range(EP.sweeps_per_update):
            old, derivatives = self.noise, np.zeros((PARAMETER_COUNT + 1, PARAMETER_COUNT))
            model = weights, old.prior_precisions, *self._get_judge_arguments()
            kernels.run_sweep(*state, *model, *settings, derivatives, cavities)
            new = old.apply_scoring_step(derivatives, is_free, self.vote_count / n)
            means = self._shift / self._precision
            score_center, bias_center = float(means[:n].sum()) / n, float(means[n:].sum()) / n
            if self.regression:
                offset = self.regression.compute_offset(means[:n] / old.score_sd)
                score_center = old.score_sd * float(offset)
            # The mean of the item biases belongs to the advantage.
            self.noise = attrs.evolve(new, advantage=new.advantage + 2 * bias_center)
            self._reset_marginals()
            # Noise-free votes fix the order but not the distances, so scores scale with the prior.
            divisors = old.score_sd / new.score_sd, old.item_bias_sd / new.item_bias_sd
            kernels.rescale(*state, (score_center, bias_center), divisors)
            self._apply_regression()
        if has_data and self.vote_count > len(counts):
            judge, evidence = self._get_judge_arguments()[0], _CORRELATION_LOG_PRIOR.copy()
            kernels.add_repeat_evidence(*state, counts, judge, _CORRELATIONS, evidence)
            posterior = np.exp(evidence - evidence.max())
            self.repeat_correlation = float(np.average(_CORRELATIONS, weights=posterior))


def _grade_probabilities(votes: Answers) -> AnyArray:
    """Return two grades, which hold even for probabilities too miscalibrated to measure with."""
    left_share, stated = votes.left_share, votes.details["probability"]
    is_confident = np.where(left_share == 1, stated, 1 - stated) >= EP.confident_probability
    grade = np.where(is_confident, kernels.CONFIDENT, kernels.UNCERTAIN)
    return np.where(np.isnan(stated) | (left_share == 0.5), kernels.UNGRADED, grade)
