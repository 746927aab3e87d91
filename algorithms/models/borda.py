"""The Borda count."""

import numpy as np

from duelrank.algorithms.inference.permutations.win_counts import count_disagreements
from duelrank.algorithms.inference.rank_statistics import check_graph
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Estimate, InputKind, Model
from duelrank.core.utils.arrays import argsort_descending


class Borda(Model):
    """Ranks by win rate, ignoring opponent strength. It gives no intervals."""

    name = "borda"
    supported_inputs = frozenset({InputKind.TIES, InputKind.WEIGHTS})

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        votes, n = comparisons.votes(), len(comparisons.items)
        weights, left_share = votes.weights, votes.left_share
        items = np.concatenate((votes.left, votes.right))
        wins = np.bincount(
            items, np.concatenate((weights * left_share, weights * (1 - left_share))), n
        )
        # Laplace smoothing, so that an item with a single win does not rank first.
        order = argsort_descending((wins + 1) / (np.bincount(items, np.tile(weights, 2), n) + 2))
        parameters = {"disagreements": count_disagreements(votes, order)}
        warnings = tuple(check_graph(votes, comparisons.items))
        return Estimate(self.name, order, {}, parameters, warnings)
