"""Covariates: numbers that describe a comparison, for the left item against the right."""

import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import FloatArray
from duelrank.core.utils.text import format_value


def compute_relative_difference(name: str, left: FloatArray, right: FloatArray) -> FloatArray:
    """Return (`left` - `right`) / (`left` + `right`) for the covariate `name`, with 0 for 0 / 0.

    It is NaN where either value is missing or infinite.
    """
    if (is_negative := (left < 0) | (right < 0)).any():
        raise InputError(
            f"The covariate {format_value(name)} is (a - b) / (a + b), so its two columns must not "
            f"be negative, got {np.fmin(left, right)[is_negative][0]:g}. For a plain difference, "
            "give one column that holds it."
        )
    left, right = left / 2, right / 2  # so that the sum cannot overflow
    with np.errstate(invalid="ignore"):
        return np.where(left + right == 0, 0.0, (left - right) / (left + right))
