"""The standardized columns from which a regression predicts the scores."""

from weakref import WeakKeyDictionary

import attrs
import numpy as np
lazy from scipy.special import ndtri

from duelrank.core.prior import PriorKnowledge
from duelrank.core.utils.arrays import AnyArray, FloatArray

INITIAL_COLUMN_COUNT = 3
_MAX_COMPONENTS = 512
_MAX_INITIAL_Z, _MAX_FEATURE_Z = 3.0, 6.0
_CLIPPING_PASSES = 4
_MAX_FLOAT64_CELLS = 20_000_000  # float32 halves the memory, but its rounding varies more by CPU
_CHUNK_CELLS = 2_000_000


@attrs.frozen(eq=False)
class Predictors:
    """Centered columns, with 0 for a missing value.

    Attributes:
        matrix: An (items, columns) array. The first `INITIAL_COLUMN_COUNT` columns are the initial
            score, the difference between its two scales, and whether it is missing; they are 0
            without initial scores. The others are the features, whose variances sum to about 1.
        missing_fractions: A (2, items) array of the fraction that is missing of each item's
            initial score and of its features.
    """

    matrix: AnyArray
    missing_fractions: FloatArray

    @property
    def has_initial_scores(self) -> bool:
        return bool(self.matrix[:, 0].any())

    @property
    def has_features(self) -> bool:
        return bool(self.matrix.shape[1] > INITIAL_COLUMN_COUNT)


# A run fits several posteriors to one prior, and the matrix may take a gigabyte.
_cache: WeakKeyDictionary[PriorKnowledge, Predictors | None] = WeakKeyDictionary()


def get_predictors(prior: PriorKnowledge | None) -> Predictors | None:
    """Return the columns for `prior`, or None if none of its values tells two items apart."""
    if prior is None:
        return None
    if prior not in _cache:
        _cache[prior] = _build_predictors(prior)
    return _cache[prior]


def _build_predictors(prior: PriorKnowledge) -> Predictors | None:
    scores, features = prior.initial_scores, prior.features
    if features is None:
        features = np.zeros((0 if scores is None else len(scores), 0), np.float32)
    if (n := len(features)) < 2:
        return None
    is_varying = np.fmax.reduce(features, axis=0) > np.fmin.reduce(features, axis=0)
    columns, missing_fractions = np.flatnonzero(is_varying), np.zeros((2, n))
    dtype = np.float64 if n * len(columns) <= _MAX_FLOAT64_CELLS else np.float32
    matrix = np.zeros((n, INITIAL_COLUMN_COUNT + len(columns)), dtype)
    block, width = matrix[:, INITIAL_COLUMN_COUNT:], max(16, _CHUNK_CELLS // n)
    for start in range(0, len(columns), width):
        values = features[:, columns[start : start + width]].astype(np.float64)
        missing_fractions[1] += np.isnan(values).sum(axis=1) / len(columns)
        block[:, start : start + width] = _standardize(values, _MAX_FEATURE_Z) / len(columns) ** 0.5
    if len(columns) > min(n, _MAX_COMPONENTS):
        matrix = np.hstack((matrix[:, :INITIAL_COLUMN_COUNT], _compute_principal_components(block)))
    if scores is not None and np.fmax.reduce(scores) > np.fmin.reduce(scores):
        missing_fractions[0] = np.isnan(scores)
        matrix[:, :INITIAL_COLUMN_COUNT] = _encode_initial_scores(scores)
    elif not len(columns):
        return None
    return Predictors(matrix, missing_fractions)


def _standardize(values: FloatArray, max_z: float) -> FloatArray:
    """Return the z-scores of each column of `values`, winsorized at about `max_z`; 0 for NaN."""
    is_known = ~np.isnan(values)
    values, counts = np.where(is_known, values, 0), is_known.sum(axis=0)
    values /= np.abs(values).max(axis=0)  # so that no square overflows
    for _ in range(_CLIPPING_PASSES):
        values = (values - values.sum(axis=0) / counts) * is_known
        values /= np.sqrt((values**2).sum(axis=0) / counts)
        if np.abs(values).max() <= max_z:
            break
        values = values.clip(-max_z, max_z)
    return np.asarray((values - values.sum(axis=0) / counts) * is_known, np.float64)


def _encode_initial_scores(scores: FloatArray) -> FloatArray:
    """Return the three columns for `scores`.

    The gaps between log odds are meaningful, and those between ranks or counts are not. The first
    column averages the values and their normal quantiles, and the second lets the votes choose.
    """
    is_missing = np.isnan(scores)
    _, groups, counts = np.unique(scores[~is_missing], return_inverse=True, return_counts=True)
    quantiles = np.full(len(scores), np.nan)
    quantiles[~is_missing] = ndtri((counts.cumsum() - counts / 2) / counts.sum())[groups]
    linear, normal = _standardize(scores, _MAX_INITIAL_Z), _standardize(quantiles, np.inf)
    return np.column_stack(((linear + normal) / 2, linear - normal, is_missing - is_missing.mean()))


def _compute_principal_components(block: AnyArray) -> AnyArray:
    """Return the items' coordinates on the leading principal axes of the columns of `block`."""
    if len(block) < block.shape[1]:
        variances, vectors = np.linalg.eigh(block @ block.T)
        return np.asarray((vectors * np.sqrt(variances.clip(0)))[:, -_MAX_COMPONENTS:])
    return np.asarray(block @ np.linalg.eigh(block.T @ block)[1][:, -_MAX_COMPONENTS:])
