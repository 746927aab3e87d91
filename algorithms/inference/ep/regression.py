"""A prior for each score, from a regression of the other items' scores on their predictors.

In units of the scores' standard deviation, score = x . w + u. An item's votes amount to one
Gaussian observation of its score, its site. The sites give w and the variances of w and u, and
each item's leave-one-out prediction becomes its prior.
"""

import math

import attrs
import numpy as np
lazy from scipy.special import expit, ndtr

from duelrank.algorithms.inference.ep.predictors import INITIAL_COLUMN_COUNT, Predictors
from duelrank.core.utils.arrays import FloatArray, IntArray


@attrs.frozen
class RegressionConfig:
    """The priors of the regression. benchmarks/priors.py justifies these values."""

    initial_weight_mean: float = 0.8
    initial_weight_sds: tuple[float, ...] = (0.5, 0.4, 0.5)  # for the initial scores' columns
    residual_variance: float = 0.2  # the median of a log-normal prior
    residual_log_sd: float = 1.5
    feature_variance: float = 0.3  # the median of a log-normal prior
    feature_log_sd: float = 1.5
    outlier_rate: float = 0.02  # of the items, about which the predictors say nothing
    top_outlier_rate: float = 0.3  # the same among the top k, as the confidence assumes
    budget_top_outlier_rate: float = 0.03  # the same, to select pairs when only recall matters
    min_votes_for_noise: int = 100  # from which the judge's noise is estimated, however many items
    min_batch_size: int = 20
    batch_growth: float = 0.15
    refit_growth: float = 1.4  # of the sites' total weight, between two factorizations
    max_eager_work: int = 2_000_000  # items times columns squared, up to which each update refits
    max_variance_rows: int = 4000  # that estimate the residual variance
    chunk_rows: int = 8192


REGRESSION = RegressionConfig()
_RESIDUAL_GRID = np.geomspace(0.004, 2, 20)
_FEATURE_GRID = np.geomspace(0.001, 4, 25)
_INITIAL, _FEATURES = slice(INITIAL_COLUMN_COUNT), slice(INITIAL_COLUMN_COUNT, None)


class ScoreRegression:
    """Learns how well `predictors` predict the scores. Every score is in standard deviations.

    `top_outlier_rate` is the fraction of the top k that the predictors are assumed to miss.
    """

    def __init__(self, predictors: Predictors) -> None:
        self._predictors, self._matrix = predictors, predictors.matrix
        self.top_outlier_rate = REGRESSION.top_outlier_rate
        n, column_count = self._matrix.shape
        self._weight_means = np.zeros(column_count)
        self._weight_means[0] = REGRESSION.initial_weight_mean * predictors.has_initial_scores
        self._weight_precisions = np.full(column_count, 1 / REGRESSION.feature_variance)
        self._weight_precisions[_INITIAL] = np.array(REGRESSION.initial_weight_sds) ** -2
        self._weights = self._weight_means.copy()
        self._fitted = self._multiply(self._weights)
        self._covariance = np.diag(1 / self._weight_precisions)  # of the weights, at the last refit
        self._refit_weight = -1.0
        self._residual_variance = REGRESSION.residual_variance
        self._inlier_probabilities = np.ones(n)
        self._prediction_variances = np.zeros(n)  # leave-one-out, at the last refit
        self._total_variance = 1.0
        self._means, self._variances = np.zeros(n), np.ones(n)  # of each item as an inlier
        self._compared: IntArray = np.zeros(0, np.int64)
        self.prior_means, self.prior_precisions = np.zeros(n), np.ones(n)  # as one Gaussian

    def get_batch_size(self, vote_count: int) -> int:
        """Return the most votes to add to `vote_count` before the next update."""
        return max(REGRESSION.min_batch_size, int(REGRESSION.batch_growth * vote_count))

    def replace_priors(self, precision: FloatArray, shift: FloatArray, score_sd: float) -> None:
        """Update the regression, and put its priors in place of N(0, `score_sd`**2).

        `precision` and `shift` are the scores' marginals in log odds, and are changed in place.
        """
        precisions, shifts = (precision - score_sd**-2) * score_sd**2, shift * score_sd
        self._compared = np.flatnonzero(np.abs(precisions) + np.abs(shifts) > 1e-9)
        precisions = precisions.clip(0)  # outliers among an item's votes can make it negative
        self._update_priors(precisions, shifts)
        precision[:] = (precisions + self.prior_precisions) / score_sd**2
        shift[:] = (shifts + self.prior_precisions * self.prior_means) / score_sd

    def _update_priors(self, precisions: FloatArray, shifts: FloatArray) -> None:
        """Take one step toward the fit to the sites with these `precisions` and `shifts`."""
        rows = self._compared
        missing_variances = self._compute_missing_variances()
        noise = self._residual_variance + missing_variances
        shrinkage = self._inlier_probabilities / (1 + precisions * noise)
        row_weights, targets = precisions * shrinkage, shifts * shrinkage
        growth = (row_weights.sum() + 1) / (self._refit_weight + 1 + 1e-9)
        is_cheap = self._matrix.size * self._matrix.shape[1] <= REGRESSION.max_eager_work
        if is_cheap or not 1 / REGRESSION.refit_growth < growth < REGRESSION.refit_growth:
            self._refit_weights(row_weights, targets)
        else:
            self._step_weights(row_weights, targets)
        variances = self._prediction_variances
        predictions = self._fitted + variances * (row_weights * self._fitted - targets)
        variances = variances + missing_variances
        sample = rows[:: 1 + len(rows) // REGRESSION.max_variance_rows]
        self._residual_variance = _estimate_residual_variance(
            precisions[sample], shifts[sample], predictions[sample], variances[sample]
        )
        variances += self._residual_variance
        # The judge's noise parameters own the scale, so the priors keep a total variance of 1.
        self._total_variance = float(predictions.var() + variances.mean())
        self._means = predictions / math.sqrt(self._total_variance)
        self._variances = variances / self._total_variance
        self._match_moments(precisions, shifts)

    def compute_offset(self, means: FloatArray) -> float:
        """Return how far the compared items' posterior `means` lie above their priors."""
        rows = self._compared
        if not len(rows):
            return 0.0
        residuals = means[rows] - self.prior_means[rows]
        return float(np.average(residuals, weights=self.prior_precisions[rows]))

    def compute_log_tail_ratios(self, threshold: float, score: float) -> FloatArray:
        """Return the log of each prior's mass above `threshold` over its density at `score`.

        The mass is relative to the average item's, and the density is the Gaussian's, without
        its factor of 1 / sqrt(2 pi). No vote shows that the predictors miss a few top items until
        one is found, so a fixed share of the mass is spread evenly.
        """
        tails = ndtr((self._means - threshold) / np.sqrt(self._variances)) + 1e-300
        masses = self.top_outlier_rate + (1 - self.top_outlier_rate) * tails / tails.mean()
        distances = (score - self.prior_means) ** 2 * self.prior_precisions
        return np.asarray(np.log(masses) + (distances - np.log(self.prior_precisions)) / 2)

    def get_parameters(self) -> dict[str, float]:
        """Return the entries of a result's `parameters`. The keys are stored data."""
        parameters = {"prior_explained_variance": float(np.clip(1 - self._variances.mean(), 0, 1))}
        if self._predictors.has_initial_scores:
            is_known = self._predictors.missing_fractions[0] == 0
            column, fitted = self._matrix[is_known, 0], self._fitted[is_known]
            correlation = np.mean(column * fitted) / column.std() / self._total_variance**0.5
            parameters["initial_score_agreement"] = float(np.clip(correlation, -1, 1))
        return parameters

    def _multiply(self, weights: FloatArray) -> FloatArray:
        return np.asarray(self._matrix @ weights.astype(self._matrix.dtype), np.float64)

    def _compute_missing_variances(self) -> FloatArray:
        """Return the variance that each item's missing values would have explained."""
        feature_weights = self._weights[_FEATURES]
        explained = self._weights[0] ** 2, (feature_weights**2).sum() / max(1, len(feature_weights))
        return np.asarray(np.array(explained) @ self._predictors.missing_fractions)

    def _refit_weights(self, row_weights: FloatArray, targets: FloatArray) -> None:
        """Solve for the weights, the features' variance and the predictions' variances."""
        matrix, size = self._matrix, REGRESSION.chunk_rows
        gram = np.zeros((matrix.shape[1],) * 2)
        for start in range(0, len(self._compared), size):
            rows = self._compared[start : start + size]
            scaled = matrix[rows] * np.sqrt(row_weights[rows, None]).astype(matrix.dtype)
            gram += scaled.T @ scaled
        moments = targets.astype(matrix.dtype) @ matrix - gram @ self._weight_means
        if self._predictors.has_features:
            self._weight_precisions[_FEATURES] = 1 / _estimate_feature_variance(gram, moments)
        self._covariance = np.linalg.inv(gram + np.diag(self._weight_precisions))
        self._weights = self._weight_means + self._covariance @ moments
        self._fitted, self._refit_weight = self._multiply(self._weights), float(row_weights.sum())
        covariance, variances = self._covariance.astype(matrix.dtype), np.empty(len(matrix))
        for start in range(0, len(matrix), size):
            chunk = matrix[start : start + size]
            variances[start : start + size] = np.vecdot(chunk @ covariance, chunk)
        self._prediction_variances = variances / np.maximum(1 - row_weights * variances, 1e-3)

    def _step_weights(self, row_weights: FloatArray, targets: FloatArray) -> None:
        """Take one Newton step with the last refit's covariance, and an exact line search."""
        residuals = (targets - row_weights * self._fitted).astype(self._matrix.dtype)
        gradient = residuals @ self._matrix
        gradient = gradient - self._weight_precisions * (self._weights - self._weight_means)
        direction = self._covariance @ gradient
        change = self._multiply(direction)
        curvature = row_weights @ change**2 + self._weight_precisions @ direction**2
        step = gradient @ direction / max(curvature, 1e-300)
        self._weights, self._fitted = self._weights + step * direction, self._fitted + step * change

    def _match_moments(self, precisions: FloatArray, shifts: FloatArray) -> None:
        """Replace each mixture of an inlier and an outlier by the Gaussian of equal posterior."""
        means, variances = self._means, self._variances
        log_odds = compute_log_evidence(precisions, shifts, means, variances)
        log_odds -= compute_log_evidence(precisions, shifts, 0.0, 1.0)
        inlier = expit(log_odds + math.log(1 / REGRESSION.outlier_rate - 1))
        inlier_variance, outlier_variance = 1 / (precisions + 1 / variances), 1 / (precisions + 1)
        outlier_mean = shifts * outlier_variance
        difference = (shifts + means / variances) * inlier_variance - outlier_mean
        variance = inlier * inlier_variance + (1 - inlier) * outlier_variance
        variance += inlier * (1 - inlier) * difference**2
        # The kernels assume that no prior is wider than the distribution of all the scores.
        self.prior_precisions = np.maximum(1 / variance - precisions, 1)
        shift = (outlier_mean + inlier * difference) * (self.prior_precisions + precisions)
        self.prior_means = (shift - shifts) / self.prior_precisions
        self._inlier_probabilities = inlier


def compute_log_evidence(
    precisions: FloatArray,
    shifts: FloatArray,
    means: FloatArray | float,
    variances: FloatArray | float,
) -> FloatArray:
    """Return the log integral of each site times the prior N(`means`, `variances`)."""
    ratios = 1 + precisions * variances
    exponents = (shifts**2 * variances + 2 * shifts * means - precisions * means**2) / ratios
    return np.asarray((exponents - np.log(ratios)) / 2, np.float64)


def _average_grid(grid: FloatArray, evidence: FloatArray, median: float, log_sd: float) -> float:
    """Return the geometric posterior mean on `grid`, for log `evidence` and a log-normal prior."""
    log_posterior = evidence - (np.log(grid / median) / log_sd) ** 2 / 2
    weights = np.exp(log_posterior - log_posterior.max())
    return math.exp(weights @ np.log(grid) / weights.sum())


def _estimate_residual_variance(
    precisions: FloatArray, shifts: FloatArray, means: FloatArray, variances: FloatArray
) -> float:
    """Return the variance of u, from the sites and their leave-one-out `means` and `variances`."""
    inlier = compute_log_evidence(precisions, shifts, means, variances + _RESIDUAL_GRID[:, None])
    outlier = compute_log_evidence(precisions, shifts, 0.0, 1.0)
    log_ratios = (inlier - outlier).clip(-50, 50)
    evidence = np.log(np.exp(log_ratios) + REGRESSION.outlier_rate).sum(axis=1)
    return _average_grid(
        _RESIDUAL_GRID, evidence, REGRESSION.residual_variance, REGRESSION.residual_log_sd
    )


def _estimate_feature_variance(gram: FloatArray, moments: FloatArray) -> float:
    """Return the variance of a feature's weight, marginal to the initial scores' weights."""
    initial_precision = gram[_INITIAL, _INITIAL] + np.diag(
        np.array(REGRESSION.initial_weight_sds) ** -2
    )
    projection = np.linalg.solve(initial_precision, gram[_INITIAL, _FEATURES]).T
    schur_complement = gram[_FEATURES, _FEATURES] - projection @ gram[_INITIAL, _FEATURES]
    values, vectors = np.linalg.eigh(schur_complement)
    shifts = (moments[_FEATURES] - projection @ moments[_INITIAL]) @ vectors
    evidence = compute_log_evidence(values.clip(0), shifts, 0.0, _FEATURE_GRID[:, None]).sum(axis=1)
    return _average_grid(
        _FEATURE_GRID, evidence, REGRESSION.feature_variance, REGRESSION.feature_log_sd
    )
