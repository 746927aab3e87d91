"""What is known about the items before any comparison."""

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from duelrank.core.utils.arrays import FloatArray, IdArray


def _convert_scores(values: ArrayLike | None) -> FloatArray | None:
    return None if values is None else np.asarray(values, np.float64)


def _convert_features(values: ArrayLike | None) -> NDArray[np.float32] | None:
    return None if values is None else np.asarray(values, np.float32)


@attrs.frozen(eq=False)
class PriorKnowledge:
    """The user's raw values, indexed by item id. NaN means unknown, and no value is infinite.

    Attributes:
        initial_scores: An (n,) array on any scale, where higher is better, or None.
        features: An (n, d) array, or None.
    """

    initial_scores: FloatArray | None = attrs.field(default=None, converter=_convert_scores)
    features: NDArray[np.float32] | None = attrs.field(default=None, converter=_convert_features)

    def select_items(self, ids: IdArray) -> PriorKnowledge:
        """Return the values of the items with `ids`, renumbered in that order."""
        values = self.features if self.initial_scores is None else self.initial_scores
        if values is None or np.array_equal(ids, np.arange(len(values))):
            return self  # fits are cached by the identity of their prior
        return PriorKnowledge(
            None if self.initial_scores is None else self.initial_scores[ids],
            None if self.features is None else self.features[ids],
        )
