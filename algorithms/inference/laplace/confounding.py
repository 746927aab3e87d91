"""Finds the covariates whose effect the votes cannot separate from the other coefficients."""

import numpy as np

from duelrank.algorithms.inference.config import LAPLACE
from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace.laplacian import Laplacian, SparsityPattern
from duelrank.algorithms.inference.observations import ADVANTAGE
from duelrank.core.utils.arrays import FloatArray


def find_confounded_covariates(
    design: DesignMatrix, advantage: bool, scales: dict[str, float]
) -> dict[str, str]:
    """Return the reason for each covariate of `design` that has no identifiable coefficient.

    Args:
        design: The votes, with standardized covariates.
        advantage: Whether the first side's advantage is fitted.
        scales: The divisor that standardized each covariate, by key.
    """
    if not scales:
        return {}
    observations = design.observations
    keys = [ADVANTAGE] * advantage + list(scales)
    columns = [observations.covariates[key] for key in keys]
    squares, residual = _regress_on_items(design, columns, observations.counts)
    threshold = LAPLACE.min_covariate_residual * squares
    is_item_effect = np.diag(residual) <= threshold
    reasons = {}
    for index, key in enumerate(keys):
        if not squares[index]:
            reasons[key] = "it is 0 in every comparison"
        elif is_item_effect[index] or (
            key in scales and _is_ratio_of_items(design, key, scales[key])
        ):
            reasons[key] = "its effect cannot be told from the items' strength"
        elif residual[index, index] <= threshold[index]:
            reasons[key] = "its effect cannot be told from that of position or other covariates"
        else:  # Gaussian elimination, so that later covariates are regressed on this one too
            residual = residual - np.outer(
                residual[index], residual[index] / residual[index, index]
            )
    return {key: reason for key, reason in reasons.items() if key in scales}


def _is_ratio_of_items(design: DesignMatrix, key: str, scale: float) -> bool:
    """Return whether the covariate `key`, times `scale`, is (a - b) / (a + b) of a value per item.

    That is the tanh of a difference between items. Only the shape of that curve would separate it
    from the scores.
    """
    observations = design.observations
    if observations.max_magnitudes[key] * scale > 1 + 1e-9:
        return False
    ratios = np.clip(observations.covariates[key] * scale, -1 + 1e-15, 1 - 1e-15)
    # Against a value of 0 the difference is infinite, so those votes say nothing about it.
    counts = observations.counts * np.where(np.abs(ratios) < 1 - 1e-9, 1, 1e-12)
    squares, residual = _regress_on_items(design, [np.arctanh(ratios) / scale], counts)
    return bool(residual[0, 0] <= LAPLACE.min_covariate_residual * squares[0])


def _regress_on_items(
    design: DesignMatrix, columns: list[FloatArray], counts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the sums of squares of `columns`, and the Gram matrix of their residuals.

    `counts` weighs each observation.
    """
    observations = design.observations
    gram, cross = np.zeros((len(columns),) * 2), np.zeros((design.item_count, len(columns)))
    for index, column in enumerate(columns):
        weighted = counts * column
        gram[index, : index + 1] = [weighted @ other for other in columns[: index + 1]]
        cross[:, index] = design.multiply_transposed(observations.sum_by_row(weighted))
    gram += np.tril(gram, -1).T
    laplacian = Laplacian(SparsityPattern(design), observations.sum_by_row(counts), design.anchors)
    return np.diag(gram), gram - cross.T @ laplacian.solve(cross, 1e-4)
