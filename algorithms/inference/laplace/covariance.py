"""The covariance of fitted scores: the Laplace approximation, corrected for grouped votes."""

from collections.abc import Callable

import attrs
import numpy as np

from duelrank.algorithms.inference.config import LAPLACE
from duelrank.algorithms.inference.design_matrix import DesignMatrix, find_unique_keys, index_groups
from duelrank.algorithms.inference.laplace.newton import LaplaceFit, fit_with_prior
from duelrank.algorithms.inference.likelihood import ItemResiduals
from duelrank.algorithms.inference.observations import Covariates, add_position
from duelrank.core.answers import Answers
from duelrank.core.rank_distribution import MAX_SAMPLED_ITEMS
from duelrank.core.utils.arrays import FloatArray, IntArray
from duelrank.core.utils.logistic import attenuate_logit, compute_logistic

_PROBIT_SCALE = 1.7  # logistic(1.7 z) is within 0.01 of the normal distribution function


@attrs.frozen(eq=False)
class Covariance:
    """The standard errors of the scores, of shape (items,), and of the shared coefficients.

    The scores' covariance is F F' for the (items, m) `factor` F, which is None if they are
    independent. `design_effect` is the median item's, if the votes have groups.
    """

    se: FloatArray
    factor: FloatArray | None
    shared_se: dict[str, float]
    converged: bool = True
    design_effect: float | None = None

    @property
    def scale(self) -> FloatArray:
        """The argument `scale` of `sample_ranks`."""
        return self.se if self.factor is None else self.factor

    def add_variances(self, variances: FloatArray, rng: np.random.Generator) -> Covariance:
        """Return a copy with independent errors of these `variances` added to the scores.

        `rng` is used if the errors are sampled.
        """
        factor, sd = self.factor, np.sqrt(variances)
        if factor is not None and len(factor) <= MAX_SAMPLED_ITEMS:
            factor = np.hstack((factor, np.diag(sd)))
        elif factor is not None:
            noise = rng.standard_normal(factor.shape)
            factor = factor + sd[:, None] * noise / factor.shape[1] ** 0.5
        return attrs.evolve(self, se=np.hypot(self.se, sd), factor=factor)

    def compute_contrast_se(self, item: int) -> FloatArray:
        """Return the standard error of each score's difference from that of `item`."""
        if self.factor is None:
            return np.where(np.arange(len(self.se)) == item, 0.0, np.hypot(self.se, self.se[item]))
        return np.asarray(np.linalg.norm(self.factor - self.factor[item], axis=1), np.float64)


def estimate_covariance(fit: LaplaceFit, rng: np.random.Generator) -> Covariance:
    """Return the covariance of `fit` for independent votes: exact, or sampled for many items.

    `rng` draws the samples.
    """
    if fit.design.item_count <= MAX_SAMPLED_ITEMS:
        return _compute_exact_covariance(fit)
    return _sample_covariance(fit, rng)


def estimate_clustered_covariance(
    fit: LaplaceFit,
    votes: Answers,
    compute_residuals: Callable[[], ItemResiduals],
    rng: np.random.Generator,
) -> Covariance:
    """Return the covariance of `fit`, allowing for correlation within the groups of its `votes`.

    `compute_residuals` is called if a group has several. `rng` is used for a sampled covariance.
    """
    if "group" not in votes.details or (groups := index_groups(votes))[1] == len(votes):
        return estimate_covariance(fit, rng)
    effects = _estimate_design_effects(compute_residuals(), *groups, fit.design.item_count)
    # The median effect scales every count, and an item with a greater one gets an error of its own.
    median = float(np.median(effects))
    fit = attrs.evolve(fit, dispersion=median)
    variances = (fit.laplacian.diagonal - fit.laplacian.precision) / fit.laplacian.diagonal**2
    covariance = attrs.evolve(estimate_covariance(fit, rng), design_effect=median)
    return covariance.add_variances(variances * np.maximum(effects / median - 1, 0), rng)


def widen_covariate_errors(
    covariance: Covariance, fit: LaplaceFit, votes: Answers, covariates: Covariates
) -> Covariance:
    """Return `covariance` with each of `covariates` given at least its cluster sandwich error.

    An effect that varies between the groups of `votes` leaves the items' design effects near 1.
    `fit` is the fit of those votes.
    """
    if not covariates or covariance.design_effect is None:
        return covariance
    (groups, group_count), keys = index_groups(votes), list(fit.coefficients.shared)
    residual = fit.coefficients.compute_residuals(votes, covariates).residual[: len(votes)]
    response = fit.laplacian.solve(fit.derivatives.cross_hessian, 1e-3)
    columns, sums = add_position(votes, covariates), np.zeros((group_count, len(keys)))
    for index, key in enumerate(keys):
        if key in columns:
            unexplained = columns[key] - response[votes.left, index] + response[votes.right, index]
            sums[:, index] = np.bincount(groups, residual * unexplained)
    se = np.linalg.norm(sums @ fit.compute_shared_covariance(response), axis=0)
    se *= (group_count / max(1, group_count - 1)) ** 0.5
    widened = {
        key: max(covariance.shared_se[key], float(se[index]))
        for index, key in enumerate(keys)
        if key in covariates
    }
    return attrs.evolve(covariance, shared_se=covariance.shared_se | widened)


def predict_held_out(
    full_fit: LaplaceFit, training: DesignMatrix, held_out: Answers
) -> tuple[FloatArray, FloatArray]:
    """Return P(left wins) and P(left has the higher score) for each `held_out` vote.

    They follow from `training` and the prior of `full_fit`.
    """
    advantage, prior_variance = bool(full_fit.coefficients.shared), full_fit.prior_variance
    fit = fit_with_prior(training, advantage, start=full_fit, prior_variance=prior_variance)
    factor, left, right = _compute_exact_covariance(fit).scale, held_out.left, held_out.right
    covariance = factor @ factor.T
    differences = fit.scores[left] - fit.scores[right]
    logits = differences + fit.advantage * ~held_out.is_neutral_ground
    variance = covariance[left, left] + covariance[right, right] - 2 * covariance[left, right]
    p_above = compute_logistic(_PROBIT_SCALE * differences / np.sqrt(variance))
    return compute_logistic(attenuate_logit(logits, variance)), p_above


def _propagate_shared_errors(
    fit: LaplaceFit, response: FloatArray
) -> tuple[FloatArray, dict[str, float]]:
    """Return the covariance factor that the shared coefficients add, and their standard errors."""
    shared = fit.compute_shared_covariance(response)
    se = dict(zip(fit.coefficients.shared, np.sqrt(np.diag(shared)).tolist(), strict=True))
    return fit.center_rows(response @ np.linalg.cholesky(shared)), se


def _compute_exact_covariance(fit: LaplaceFit) -> Covariance:
    root = np.asarray(np.linalg.inv(np.linalg.cholesky(fit.laplacian.to_dense())).T, np.float64)
    response = root @ (root.T @ fit.derivatives.cross_hessian)
    shared, shared_se = _propagate_shared_errors(fit, response)
    factor = np.hstack((fit.center_rows(root), shared))
    return Covariance(np.linalg.norm(factor, axis=1), factor, shared_se)


def _sample_covariance(fit: LaplaceFit, rng: np.random.Generator) -> Covariance:
    """Sample the errors by solving for noise whose covariance is the Hessian.

    An item's variance conditional on its opponents is known, so the samples need only supply the
    variance of its opponents' mean. Under random pairing that is small, and a few samples suffice.
    """
    matrix, n, cross = fit.laplacian, fit.design.item_count, fit.derivatives.cross_hessian
    conditional, tolerance = 1 / matrix.diagonal, 0.03 / n**0.5
    response = matrix.solve(cross, 1e-3) if cross.size else cross
    shared, shared_se = _propagate_shared_errors(fit, response)

    def sample_errors(count: int) -> tuple[FloatArray, FloatArray]:
        noise = matrix.sample_noise(count, rng)
        errors = fit.center_rows(matrix.solve(noise, tolerance))
        errors += shared @ rng.standard_normal((shared.shape[1], count))
        return errors, np.mean((errors - conditional[:, None] * noise) ** 2, axis=1)

    coupled = sample_errors(LAPLACE.pilot_samples)[1]
    if np.mean(coupled / (conditional + coupled)) < LAPLACE.min_coupled_fraction:
        return Covariance(np.sqrt(conditional + coupled), None, shared_se, matrix.converged)
    limit, size = LAPLACE.max_sampled_cells // (n + len(matrix.weights)), LAPLACE.sample_batch_size
    batch_count = int(np.clip(limit, *LAPLACE.sample_count_range)) // size
    samples, variances = zip(*(sample_errors(size) for _ in range(batch_count)), strict=True)
    factor, se = np.hstack(samples), np.sqrt(conditional + np.mean(variances, axis=0))
    factor /= factor.shape[1] ** 0.5
    return Covariance(se, factor, shared_se, matrix.converged)


def _estimate_design_effects(
    residuals: ItemResiduals, groups: IntArray, group_count: int, n: int
) -> FloatArray:
    """Return each item's residual variance between groups, over that of independent votes.

    This is the middle term of the cluster sandwich estimator, item by item. Unlike the whole
    estimator, it does not vanish for an item that is in one group only. It is at least 1.
    """
    keys = groups[residuals.vote_rows] * n + residuals.items
    cell_keys, cells = find_unique_keys(keys, group_count * n)
    items = cell_keys % n
    residual = np.bincount(cells, residuals.residual).astype(np.float64)
    variance = np.bincount(cells, residuals.variance).astype(np.float64)

    total = np.maximum(np.bincount(items, variance, n), 1e-100)
    # Fitting an item's score absorbs this fraction of its residuals: one over its group count.
    leverage = np.clip(np.bincount(items, variance**2, n) / total**2, 1e-12, 1)
    freedom = np.where(total > 1e-100, 1 / leverage - 1, 0)
    # The effect is residual^2 / (total * (1 - leverage)), here times its degrees of freedom.
    squares = np.where(freedom > 1e-6, np.bincount(items, residual**2, n) / (total * leverage), 0)
    pooled, weight = (squares.sum() + 1) / (freedom.sum() + 1), LAPLACE.design_effect_pseudo_groups
    # Minus two, as in the variance of Student's t: few groups give an uncertain effect.
    effects = (squares + weight * pooled) / (freedom + weight - 2)
    return np.asarray(np.maximum(np.where(freedom > 1e-6, effects, pooled), 1), np.float64)
