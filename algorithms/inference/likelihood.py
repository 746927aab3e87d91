"""The Bradley-Terry likelihood of a design matrix, and its derivatives.

A logit is low's score minus high's, plus each covariate times its coefficient. Position is one
covariate, whose coefficient is the first side's advantage. Low wins, loses and ties in the ratio
exp(logit / 2) : exp(-logit / 2) : nu (Davidson 1970). Without nu, a tie is half a win for each.
"""

from typing import NamedTuple, Protocol

import attrs
import numpy as np

from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.observations import ADVANTAGE, Covariates, add_position
from duelrank.core.answers import Answers
from duelrank.core.utils.arrays import FloatArray, IdArray, IntArray

LOG_NU = "log_nu"

_MAX_LOGIT = 60  # keeps exp finite, and every row's curvature above zero


@attrs.frozen(eq=False)
class Coefficients:
    """The `scores`, of shape (items,), and the fitted ones of `LOG_NU` and the covariates."""

    scores: FloatArray
    shared: dict[str, float]

    @classmethod
    def create_zeros(cls, design: DesignMatrix, advantage: bool, davidson: bool) -> Coefficients:
        """Return zeros for `design`, with `ADVANTAGE` if `advantage` and `LOG_NU` if `davidson`."""
        keys = [ADVANTAGE] * advantage + design.covariate_keys + [LOG_NU] * davidson
        return cls(np.zeros(design.item_count), dict.fromkeys(keys, 0.0))

    @property
    def shared_values(self) -> FloatArray:
        return np.array(list(self.shared.values()))

    def add_step(self, score_step: FloatArray, shared_step: FloatArray) -> Coefficients:
        """Return a copy with `score_step` and `shared_step` added."""
        values = (self.shared_values + shared_step).tolist()
        return Coefficients(self.scores + score_step, dict(zip(self.shared, values, strict=True)))

    def compute_logits(self, design: DesignMatrix) -> FloatArray:
        """Return the linear predictor of each observation of `design`."""
        observations = design.observations
        differences = observations.expand_rows(design.multiply(self.scores))
        return self._add_effects(differences, observations.covariates)

    def compute_offsets(self, votes: Answers, covariates: Covariates) -> FloatArray:
        """Return the part of the logit of each of `votes` that position and `covariates` add."""
        return self._add_effects(np.zeros(len(votes)), add_position(votes, covariates))

    def _add_effects(self, logits: FloatArray, covariates: Covariates) -> FloatArray:
        for key, coefficient in self.shared.items():
            if key != LOG_NU:
                logits += coefficient * covariates[key]
        return logits

    def compute_moments(
        self, logits: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray | float]:
        """Return a vote's mean, variance and P(tie) at `logits`. A vote is 1/2, -1/2 or 0."""
        if LOG_NU not in self.shared:
            mean = logits / 2  # then in place, since a large temporary costs as much as a pass
            np.tanh(mean, out=mean)
            mean /= 2
            variance = -(mean**2) + 0.25
            return mean, np.maximum(variance, 1e-14, out=variance), 0.0
        nu, win = np.exp(self.shared[LOG_NU]), np.exp(logits.clip(-_MAX_LOGIT, _MAX_LOGIT) / 2)
        total = win + 1 / win + nu
        mean, tie = (win - 1 / win) / (2 * total), nu / total
        return mean, np.maximum((1 - tie) / 4 - mean**2, 1e-14), tie

    def compute_residuals(self, votes: Answers, covariates: Covariates) -> ItemResiduals:
        """Return each item's residual in each of `votes`, which have `covariates`."""
        logits = self.scores[votes.left] - self.scores[votes.right]
        mean, variance, _ = self.compute_moments(logits + self.compute_offsets(votes, covariates))
        residual = votes.weights * (votes.left_share - 0.5 - mean)
        return ItemResiduals(
            np.tile(np.arange(len(votes)), 2),
            np.concatenate((votes.left, votes.right)),
            np.concatenate((residual, -residual)),
            np.tile(votes.weights * variance, 2),
        )


class Likelihood(Protocol):
    """A concave log likelihood whose Hessian in the scores is a Laplacian on its `design`."""

    @property
    def design(self) -> DesignMatrix: ...

    def compute_log_likelihood(self, coefficients: Coefficients) -> float:
        """Return the log likelihood at `coefficients`."""

    def compute_derivatives(self, coefficients: Coefficients) -> Derivatives:
        """Return the derivatives of the log likelihood at `coefficients`."""


@attrs.frozen(eq=False)
class PairLikelihood:
    """The Bradley-Terry likelihood of the counts in `design`."""

    design: DesignMatrix

    def compute_log_likelihood(self, coefficients: Coefficients) -> float:
        design = self.design
        observations, logits = design.observations, coefficients.compute_logits(design)
        numerator, magnitude = observations.outcome_sums @ logits, np.abs(logits) / 2
        remainder = np.exp(-2 * magnitude)
        if LOG_NU in coefficients.shared:
            remainder += np.exp(coefficients.shared[LOG_NU] - magnitude)
            numerator += coefficients.shared[LOG_NU] * design.ties.sum()
        magnitude += np.log1p(remainder, out=remainder)
        return float(numerator - observations.counts @ magnitude)

    def compute_derivatives(self, coefficients: Coefficients) -> Derivatives:
        design = self.design
        observations, size = design.observations, len(coefficients.shared)
        counts, sum_by_row = observations.counts, observations.sum_by_row
        mean, variance, tie = coefficients.compute_moments(coefficients.compute_logits(design))
        residual, curvature = observations.outcome_sums - counts * mean, counts * variance
        gradient, hessian = np.zeros(size), np.zeros((size, size))
        cross = np.zeros((design.item_count, size))
        columns = [observations.covariates[key] for key in coefficients.shared if key != LOG_NU]
        for index, key in enumerate(coefficients.shared):  # LOG_NU is last
            if key == LOG_NU:
                expected_ties = counts * tie
                mixed = -expected_ties * mean
                gradient[index] = (observations.ties - expected_ties).sum()
                hessian[index, index] = (expected_ties * (1 - tie)).sum()
            else:
                mixed, gradient[index] = curvature * columns[index], residual @ columns[index]
            for other, column in enumerate(columns[: index + 1]):
                hessian[index, other] = hessian[other, index] = mixed @ column
            cross[:, index] = design.multiply_transposed(sum_by_row(mixed))
        score_gradient = design.multiply_transposed(sum_by_row(residual))
        skew = sum_by_row(curvature * mean)
        return Derivatives(score_gradient, gradient, skew, sum_by_row(curvature), cross, hessian)


@attrs.frozen(eq=False)
class Derivatives:
    """The gradient and the negative Hessian of the log likelihood.

    The Hessian's block for the scores is the graph Laplacian with the edge weights `curvature`.
    """

    score_gradient: FloatArray  # (items,)
    shared_gradient: FloatArray  # (shared,)
    skew: FloatArray  # (rows,): half the third derivative in the logit
    curvature: FloatArray  # (rows,)
    cross_hessian: FloatArray  # (items, shared)
    shared_hessian: FloatArray  # (shared, shared)

    def scale(self, factor: float) -> Derivatives:
        """Return the derivatives of the log likelihood times `factor`."""
        return Derivatives(*(factor * values for values in attrs.astuple(self, recurse=False)))


class ItemResiduals(NamedTuple):
    """For each item of each vote: the gradient in its score, and that gradient's variance."""

    vote_rows: IntArray
    items: IdArray
    residual: FloatArray
    variance: FloatArray
