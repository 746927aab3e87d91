"""Active selection for a leaderboard, which has few items and many votes on each pair.

There, the errors of close items are correlated, and a vote between two of them says up to twice as
much about their order as independent errors would suggest. So this keeps the full covariance, and
greedily minimizes the weighted variances of the score differences (an A-optimal design).
"""

import attrs
import numpy as np

from duelrank.algorithms.models.bradley_terry import BradleyTerry
from duelrank.core.answers import NO_ANSWERS, NO_ID, Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.items import Items
from duelrank.core.strategy import Strategy, Task
from duelrank.core.utils.arrays import FloatArray, IdArray
from duelrank.core.utils.logistic import attenuate_logit, compute_logistic


@attrs.frozen
class AdaptiveLeaderboardConfig:
    """The constants of `adaptive` in a leaderboard. benchmarks/leaderboard.py measures them."""

    max_item_count: int = 400  # a question costs time in proportion to the square of this
    batch_divisor: int = 16  # a batch adds this fraction to the votes
    variance_scale: float = 0.75  # below 1 favors the closest pairs
    min_weight: float = 1e-4  # relative to the largest, so that an early error can be corrected
    failure_discount: float = 0.8  # of an item's gain, for each failure since its last vote


CONFIG = AdaptiveLeaderboardConfig()


class AdaptiveLeaderboard(Strategy):
    """Asks the pairs or lists that most reduce the expected number of misordered pairs."""

    name = "adaptive"
    supports_lists = True

    def start(self, task: Task) -> None:
        super().start(task)
        self._vote_batches = [NO_ANSWERS]
        self._queue: list[list[int]] = []

    def tell(self, answers: Answers) -> None:
        self._vote_batches.append(answers.votes())

    def ask(self, limit: int) -> IdArray:
        self._queue = self._queue or self._select_batch()
        lists, self._queue = self._queue[:limit], self._queue[limit:]
        rows = np.full((len(lists), max(map(len, lists), default=2)), NO_ID, np.int32)
        for row, ids in zip(rows, lists, strict=True):
            row[: len(ids)] = ids
        return rows

    def _select_batch(self) -> list[list[int]]:
        task, design = self.task, self._create_design()
        left, right = np.indices((task.n, task.n), np.int32).reshape(2, -1)
        discounts = CONFIG.failure_discount**task.pairs.failures.streaks
        # The tiny random factor keeps the input order from breaking ties.
        factors = np.outer(discounts, discounts) * (1 + 1e-6 * task.rng.random((task.n, task.n)))
        factors *= task.pairs.get_counts(left, right)[1].reshape(factors.shape)
        size = max(1, task.n // task.max_items, task.pairs.asked_count // CONFIG.batch_divisor)
        batch: list[list[int]] = []
        while len(batch) < size and factors.any():
            ids = self._select_items(factors * design.compute_gains())
            design.add_question(ids)
            batch.append(ids)
        return batch

    def _create_design(self) -> _Design:
        task, votes = self.task, Answers.concatenate(self._vote_batches)
        self._vote_batches = [votes]
        log = Comparisons(Items(range(task.n)), votes, responses=task.responses)
        fit, errors = BradleyTerry().fit_posterior(log.apply_responses().split_orders(), task.rng)
        covariance = errors.scale @ errors.scale.T
        # A list's pairs share their responses, which its design effect has measured already.
        precision_scale = 1 / (errors.design_effect or 1)
        return _Design(task, fit.scores, covariance, precision_scale)

    def _select_items(self, gains: FloatArray) -> list[int]:
        """Return the best pair of `gains`, and the items that add most to it, in random order."""
        task, streaks = self.task, self.task.pairs.failures.streaks
        ids = list(map(int, divmod(gains.argmax(), task.n)))
        totals = gains[ids].sum(axis=0)
        while task.max_items > 2:
            totals[ids] = 0
            item = int(totals.argmax())
            # Each failure halves a list, since one item may make every list fail.
            if not totals[item] or len(ids) >= task.max_items >> int(streaks[[*ids, item]].max()):
                break
            ids.append(item)
            totals += gains[item]
        while len(ids) > 2 and not task.pairs.can_ask_list(ids):
            ids.pop()
        return list(task.rng.permutation(ids).tolist())


class _Design:
    """The `covariance` of the `scores` of `task`, as the planned questions will reduce it.

    `precision_scale` is what a vote is worth, relative to an independent one.
    """

    def __init__(
        self, task: Task, scores: FloatArray, covariance: FloatArray, precision_scale: float
    ) -> None:
        differences, variances = np.subtract.outer(scores, scores), _contrast(covariance)
        win_rates = compute_logistic(attenuate_logit(differences, variances))
        slopes = attenuate_logit(np.ones_like(variances), variances)
        self._information = precision_scale * slopes**2 * win_rates * (1 - win_rates)
        # An open question adds about as much as a vote against the item's closest opponent.
        pending = task.pairs.open_counts * self._information.max(axis=1)
        self._covariance = np.linalg.solve(np.eye(task.n) + covariance * pending, covariance)
        weights = _compute_pair_weights(task, scores, covariance)
        self._loss = self._covariance @ _to_laplacian(weights) @ self._covariance

    def compute_gains(self) -> FloatArray:
        """Return by how much one vote on each pair reduces the weighted variances, above 0."""
        reductions = np.maximum(_contrast(self._loss), 0) * self._information
        gains: FloatArray = reductions / (1 + self._information * _contrast(self._covariance))
        return gains + 1e-100

    def add_question(self, ids: list[int]) -> None:
        """Update the covariance for an answer on `ids`, by the Woodbury identity."""
        block, covariance, loss = np.ix_(ids, ids), self._covariance, self._loss
        precision = _to_laplacian(self._information[block])
        system = np.eye(len(ids)) + precision @ covariance[block]
        update = covariance[:, ids] @ np.linalg.solve(system, precision)
        covariance -= update @ covariance[ids]
        loss -= update @ loss[ids]
        loss -= loss[:, ids] @ update.T


def _compute_pair_weights(task: Task, scores: FloatArray, covariance: FloatArray) -> FloatArray:
    """Return how fast each pair's expected error grows with the variance of its difference."""
    variances = _contrast(covariance) + 1e-12
    squares = np.subtract.outer(scores, scores) ** 2 / CONFIG.variance_scale
    log_weights = -squares / (2 * variances) - np.log(variances)
    if task.cutoff is not None:  # only a pair that may straddle the cutoff matters
        threshold = np.sort(scores)[::-1][task.cutoff - 1 : task.cutoff + 1].mean()
        distances = np.add.outer(scores, scores) / 2 - threshold
        item_variances = np.diag(covariance) + 1e-12
        log_weights -= distances**2 / np.add.outer(item_variances, item_variances)
    np.fill_diagonal(log_weights, -np.inf)
    return np.asarray(np.exp(log_weights - log_weights.max()) + CONFIG.min_weight, np.float64)


def _contrast(matrix: FloatArray) -> FloatArray:
    """Return, for each i and j, the quadratic form of `matrix` at the vector e_i - e_j."""
    diagonal = np.diag(matrix)
    return np.asarray(np.add.outer(diagonal, diagonal) - 2 * matrix, np.float64)


def _to_laplacian(weights: FloatArray) -> FloatArray:
    return np.asarray(np.diag(weights.sum(axis=1)) - weights, np.float64)
