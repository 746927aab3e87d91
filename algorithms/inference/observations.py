"""The outcomes of a design matrix, grouped by the value of their linear predictor."""

from collections.abc import Mapping
from functools import cached_property

import attrs
import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import FloatArray, IntArray
from duelrank.core.utils.text import format_count, format_value

ADVANTAGE = "advantage"
"""The key of the covariate for position, and of its coefficient."""

_COVARIATE_PREFIX = "covariate "  # so that no user's name equals the key of another coefficient

type Covariates = Mapping[str, FloatArray]


@attrs.frozen(eq=False)
class Observations:
    """Low's `wins`, `losses` and `ties`, and its `covariates` against high, by coefficient key.

    `rows` has each observation's row in the design matrix, or is None if each row is one.
    """

    rows: IntArray | None
    wins: FloatArray
    losses: FloatArray
    ties: FloatArray
    covariates: Covariates

    @cached_property
    def counts(self) -> FloatArray:
        return self.wins + self.losses + self.ties

    @cached_property
    def outcome_sums(self) -> FloatArray:
        """The sum of each observation's votes, where a vote is 1/2, -1/2 or 0."""
        return (self.wins - self.losses) / 2

    @cached_property
    def max_magnitudes(self) -> dict[str, float]:
        """The largest absolute value of each covariate."""
        return {key: np.abs(values).max(initial=0) for key, values in self.covariates.items()}

    def expand_rows(self, values: FloatArray) -> FloatArray:
        """Return each observation's entry of `values`, which has one for each row."""
        return values if self.rows is None else values[self.rows]

    def sum_by_row(self, values: FloatArray) -> FloatArray:
        """Return the sum of each row's entries of `values`, which has one for each observation."""
        return values if self.rows is None else np.bincount(self.rows, values).astype(np.float64)


def add_position(votes: Answers, covariates: Covariates) -> Covariates:
    """Return the `covariates` of `votes`, and that of position."""
    return {**covariates, ADVANTAGE: (~votes.is_neutral_ground).astype(np.float64)}


def get_covariate_key(name: str) -> str:
    """Return the key of the coefficient of the user's covariate `name`."""
    return _COVARIATE_PREFIX + name


def standardize_covariates(covariates: Covariates) -> tuple[Covariates, dict[str, float]]:
    """Divide each of `covariates` by its typical magnitude, so that one prior suits any unit.

    Returns the values and the divisors, both by coefficient key.
    """
    standardized, scales = {}, {}
    for name, values in covariates.items():
        if invalid_count := int(np.count_nonzero(~np.isfinite(values))):
            raise InputError(
                f"The covariate {format_value(name)} is missing or infinite in "
                f"{format_count(invalid_count, 'comparison')}."
            )
        key, magnitudes = get_covariate_key(name), np.abs(values[values != 0])
        scales[key] = float(np.median(magnitudes)) if len(magnitudes) else 1.0
        standardized[key] = values / scales[key]
    return standardized, scales
