"""Loads a log with the columns that `covariates` and `by` name."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from duelrank.core.comparisons import NUMBER_PREFIX, SIDE_SIGN, TEXT_PREFIX, Comparisons
from duelrank.core.covariates import compute_relative_difference
from duelrank.core.errors import InputError
from duelrank.core.utils.arrays import AnyArray, FloatArray
from duelrank.core.utils.text import format_value
from duelrank.sources import load_log

type CovariatesArgument = Mapping[str, str | Sequence[str]] | Sequence[str] | str | None


@attrs.frozen
class LogColumns:
    """The one or two columns of each of the `covariates`, and the column `by` of categories."""

    covariates: Mapping[str, tuple[str, ...]]
    by: str | None

    @classmethod
    def from_arguments(cls, covariates: CovariatesArgument, by: str | None) -> LogColumns:
        """Validate the arguments `covariates` and `by` of `rank`."""
        if by is not None and not isinstance(by, str):
            raise InputError(f"by must be the name of a column, got {format_value(by)}.")
        if covariates is None or isinstance(covariates, str):
            covariates = [] if covariates is None else [covariates]
        if isinstance(covariates, list | tuple):
            covariates = {str(name): name for name in covariates}
        if not isinstance(covariates, Mapping):
            raise InputError(
                f"covariates must map names to columns, got {format_value(covariates)}."
            )
        return cls(
            {str(name): _parse_columns(name, value) for name, value in covariates.items()}, by
        )

    def get_names(self) -> list[str]:
        """Return the argument `extra_columns` that loads these columns."""
        names = [NUMBER_PREFIX + column for pair in self.covariates.values() for column in pair]
        return names if self.by is None else [*names, TEXT_PREFIX + self.by]

    def load_log(
        self, source: Any, columns: Mapping[str, str] | None, lossless: bool = False
    ) -> Comparisons:
        """Return `load_log(source, columns, lossless)`, with the covariates and the column `by`."""
        log = load_log(source, columns, lossless, extra_columns=self.get_names())
        if not self.covariates:
            return log
        covariates = {
            name: _compute_covariate(log, name, pair) for name, pair in self.covariates.items()
        }
        return attrs.evolve(log, covariates={**log.covariates, **covariates})

    def get_categories(self, log: Comparisons) -> AnyArray | None:
        """Return each answer's value in the column `by` of `log`, which `load_log` returned."""
        return None if self.by is None else log.extra_columns[TEXT_PREFIX + self.by]


def _parse_columns(name: str, value: object) -> tuple[str, ...]:
    columns = tuple(value) if isinstance(value, list | tuple) else (value,)
    if len(columns) not in (1, 2) or not all(isinstance(column, str) for column in columns):
        raise InputError(
            f"The covariate {format_value(name)} must be the name of a column, or of a left and a "
            f"right column, got {format_value(value)}."
        )
    return columns


def _compute_covariate(log: Comparisons, name: str, columns: tuple[str, ...]) -> FloatArray:
    values = [log.extra_columns[NUMBER_PREFIX + column] for column in columns]
    difference = compute_relative_difference(name, *values) if len(values) == 2 else values[0]
    return np.asarray(difference * log.extra_columns[SIDE_SIGN], np.float64)
