"""The logistic function, and its mean under a Gaussian logit."""

import numpy as np

from duelrank.core.utils.arrays import FloatArray


def attenuate_logit(logit: FloatArray, variance: FloatArray, slope: float = 1.0) -> FloatArray:
    """Return the logit of the mean win probability, by the probit approximation.

    The true logit is Gaussian, with mean `logit` and variance `slope`**2 * `variance`.
    """
    return np.asarray(logit / np.sqrt(1 + np.pi / 8 * slope**2 * variance), np.float64)


def compute_logistic(logit: FloatArray) -> FloatArray:
    """Return 1 / (1 + exp(-`logit`)) without overflow."""
    return np.asarray((1 + np.tanh(logit / 2)) / 2, np.float64)
