"""The posterior mode of Bradley-Terry or Plackett-Luce, by Newton's method."""

from functools import cached_property

import attrs
import numpy as np

from duelrank.algorithms.inference.config import LAPLACE
from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace.laplacian import Laplacian, SparsityPattern
from duelrank.algorithms.inference.likelihood import (
    LOG_NU,
    Coefficients,
    Derivatives,
    Likelihood,
    PairLikelihood,
)
from duelrank.algorithms.inference.observations import ADVANTAGE
from duelrank.core.utils.arrays import FloatArray

_SHARED_PRECISION = {ADVANTAGE: LAPLACE.advantage_precision, LOG_NU: LAPLACE.log_nu_precision}


@attrs.frozen(eq=False)
class LaplaceFit:
    """Coefficients, with the curvature of the log posterior there.

    `prior_variance` is that of the scores' Gaussian prior, or None for a flat prior. Then the first
    item of each connected component anchors it, which changes no logit. With `is_unpenalized` the
    shared coefficients have no prior either, which is plain maximum likelihood. The log likelihood
    is divided by `dispersion` in the derivatives, to allow for correlated votes. An estimate of
    `prior_variance` is drawn toward `default_variance`.
    """

    likelihood: Likelihood
    pattern: SparsityPattern
    coefficients: Coefficients
    prior_variance: float | None
    is_unpenalized: bool = False
    converged: bool = False
    dispersion: float = 1.0
    default_variance: float = LAPLACE.default_prior_variance

    @property
    def design(self) -> DesignMatrix:
        return self.pattern.design

    @property
    def scores(self) -> FloatArray:
        return self.center_rows(self.coefficients.scores)

    @property
    def advantage(self) -> float:
        return self.coefficients.shared.get(ADVANTAGE, 0.0)

    @classmethod
    def from_zeros(
        cls, likelihood: Likelihood, advantage: bool, davidson: bool = False
    ) -> LaplaceFit:
        """Return the starting point for `likelihood`, with the default prior.

        `advantage` and `davidson` add the shared coefficients `ADVANTAGE` and `LOG_NU`.
        """
        zeros = Coefficients.create_zeros(likelihood.design, advantage, davidson)
        return cls(
            likelihood, SparsityPattern(likelihood.design), zeros, LAPLACE.default_prior_variance
        )

    def remove_priors(self) -> LaplaceFit:
        """Return a copy whose mode is that of the likelihood."""
        return attrs.evolve(self, prior_variance=None, is_unpenalized=True)

    def center_rows(self, values: FloatArray) -> FloatArray:
        """Subtract the mean row of the (items, ...) `values`: by component, under a flat prior."""
        if self.prior_variance is not None or not self.design.components.any():
            return np.asarray(values - values.mean(axis=0), np.float64)
        components = self.design.components
        sums = np.zeros((components.max() + 1, *values.shape[1:]))
        np.add.at(sums, components, values)
        return np.asarray(values - (sums.T / np.bincount(components)).T[components], np.float64)

    @cached_property
    def _precision(self) -> FloatArray:
        if self.prior_variance is not None:
            return np.full(self.design.item_count, 1 / self.prior_variance)
        return self.design.anchors

    @cached_property
    def _shared_precision(self) -> FloatArray:
        keys = self.coefficients.shared
        if self.is_unpenalized:
            return np.zeros(len(keys))
        return np.array([_SHARED_PRECISION.get(key, LAPLACE.covariate_precision) for key in keys])

    @cached_property
    def derivatives(self) -> Derivatives:
        derivatives = self.likelihood.compute_derivatives(self.coefficients)
        return derivatives if self.dispersion == 1 else derivatives.scale(1 / self.dispersion)

    @cached_property
    def laplacian(self) -> Laplacian:
        """The scores' block of the negative Hessian of the log posterior."""
        return Laplacian(self.pattern, self.derivatives.curvature, self._precision)

    def compute_log_posterior(self, coefficients: Coefficients) -> float:
        """Return the unnormalized log posterior at `coefficients`."""
        scores, shared = coefficients.scores, coefficients.shared_values
        penalty = self._precision @ scores**2 + self._shared_precision @ shared**2
        return self.likelihood.compute_log_likelihood(coefficients) - float(penalty) / 2

    def compute_shared_covariance(self, response: FloatArray) -> FloatArray:
        """Invert the Schur complement. `response` is `laplacian` solved for the cross Hessian."""
        hessian = self.derivatives.shared_hessian + np.diag(self._shared_precision)
        complement = hessian - self.derivatives.cross_hessian.T @ response
        return np.asarray(np.linalg.inv(complement), np.float64)

    @property
    def tolerance(self) -> float:
        """The tolerance of each solve and of the last step. The final error is about its square.

        It is tighter under a flat prior, where a small gradient may still call for a long step.
        """
        return 1e-4 if self.prior_variance is None else 1e-2

    def compute_newton_step(self) -> tuple[FloatArray, FloatArray]:
        """Return the steps of the scores and of the shared coefficients."""
        derivatives, cross = self.derivatives, self.derivatives.cross_hessian
        gradient = derivatives.score_gradient - self._precision * self.coefficients.scores
        solution = self.laplacian.solve(np.column_stack((gradient, cross)), self.tolerance)
        score_step, response = solution[:, 0], solution[:, 1:]
        shrinkage = self._shared_precision * self.coefficients.shared_values
        reduced_gradient = derivatives.shared_gradient - shrinkage - cross.T @ score_step
        shared_step = self.compute_shared_covariance(response) @ reduced_gradient
        return score_step - response @ shared_step, shared_step

    def estimate_prior_variance(self, scores: FloatArray) -> float:
        """Take a step of Fisher scoring toward the prior variance of greatest marginal likelihood.

        There, the sum of squares of `scores` is the variance times their degrees of freedom.
        """
        design, derivatives, current = self.design, self.derivatives, 1 / self._precision[0]
        variances, pseudo_items = self.laplacian.approximate_variances(), LAPLACE.prior_pseudo_items
        freedom = 1 - variances / current
        # A posterior is skewed away from the item's opponents, so modes understate the variance.
        logit_variance = variances.take(design.low) + variances.take(design.high)
        row_skew = np.minimum(logit_variance, LAPLACE.max_skew_variance) * derivatives.skew
        skew = variances * design.multiply_transposed(row_skew)
        default = min(self.default_variance, 4 * current)
        squares = scores @ (scores + 2 * skew) + pseudo_items * default
        residual = squares / current - min(design.item_count - 1, freedom.sum()) - pseudo_items
        factor = np.clip(1 + residual / (freedom @ freedom + 2 * pseudo_items), 1 / 3, 3)
        return float(np.clip(current * factor, *LAPLACE.prior_variance_range))


def fit_with_prior(
    design: DesignMatrix,
    advantage: bool = False,
    start: LaplaceFit | None = None,
    prior_variance: float | None = None,
) -> LaplaceFit:
    """Return the posterior mode of `design` under a Gaussian prior on the scores.

    `advantage` adds the shared coefficient `ADVANTAGE`. `start` is an earlier fit for a warm start.
    `prior_variance` is estimated unless it is given.
    """
    fit = LaplaceFit.from_zeros(PairLikelihood(design), advantage)
    if start is not None:
        shared = {key: start.coefficients.shared.get(key, 0.0) for key in fit.coefficients.shared}
        fit = attrs.evolve(fit, coefficients=Coefficients(start.scores, shared))
    variance = prior_variance or (start and start.prior_variance) or fit.prior_variance
    fit = attrs.evolve(fit, prior_variance=variance)
    return maximize_posterior(fit, update_prior=prior_variance is None)


def refit_with_flat_prior(fit: LaplaceFit) -> LaplaceFit:
    """Repeat `fit` without shrinkage toward the mean. Pseudo-counts keep the scores finite."""
    design = fit.design.add_pseudo_counts()
    return maximize_posterior(
        LaplaceFit(PairLikelihood(design), SparsityPattern(design), fit.coefficients, None)
    )


def maximize_posterior(fit: LaplaceFit, update_prior: bool = False) -> LaplaceFit:
    """Iterate from `fit` to the mode, estimating the prior variance too if `update_prior`.

    The result's `converged` is False if the iteration limit was reached.
    """
    for _ in range(LAPLACE.max_newton_iterations):
        score_step, shared_step = fit.compute_newton_step()
        score_size = np.abs(fit.design.multiply(score_step)).max(initial=0)
        magnitudes = fit.design.observations.max_magnitudes
        extremes = [magnitudes.get(key, 1.0) for key in fit.coefficients.shared]
        # The change in a logit: at most, and at typical values of the covariates.
        size = score_size + np.abs(shared_step) @ extremes
        typical_fraction = (score_size + np.abs(shared_step).sum()) / max(size, 1e-300)
        converged = bool(max(size, np.ptp(score_step)) < fit.tolerance)
        current, variance = fit.coefficients, fit.prior_variance
        baseline = fit.compute_log_posterior(current) if size > LAPLACE.safe_step else 0.0
        while typical_fraction * size > LAPLACE.max_step or (  # a backtracking line search
            size > LAPLACE.safe_step
            and fit.compute_log_posterior(current.add_step(score_step, shared_step)) < baseline
        ):
            score_step, shared_step, size = score_step / 2, shared_step / 2, size / 2
        updated = current.add_step(score_step, shared_step)
        if update_prior and variance is not None:
            estimated = fit.estimate_prior_variance(updated.scores)
            if abs(estimated / variance - 1) > 0.02:
                variance, converged = estimated, False
            else:
                update_prior = size > 0.1
        fit = attrs.evolve(fit, coefficients=updated, prior_variance=variance, converged=converged)
        if converged:
            break
    return fit
