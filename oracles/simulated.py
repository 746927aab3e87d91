"""Simulated oracles with a known true order. They store nothing per item or per pair."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from duelrank.core.answers import NO_ID, Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import MAX_ITEMS, Items
from duelrank.core.oracle import Oracle
from duelrank.core.order import MAX_LIST_SIZE, NO_RANK
from duelrank.core.outcomes import Outcome
from duelrank.core.questions import Questions
from duelrank.core.utils.arrays import (
    AnyArray,
    BoolArray,
    FloatArray,
    IdArray,
    argsort_descending,
    encode_pairs,
    to_id_array,
)
from duelrank.core.utils.validation import validate_integer, validate_number
from duelrank.oracles.hashing import RandomPermutation, hash_keys, sample_normal, sample_uniform

_NOISE_STREAM, _SCORE_STREAM, _LAPSE_STREAM, _INITIAL_STREAM = 0, 2, 8, 12


class SimulatedOracle(Oracle):
    """The base class of the noise models.

    Args:
        n: The number of items.
        seed: The seed of the true order and of the noise.
        fresh: Whether each repeat of a question gets new noise. Otherwise a pair's noise is fixed.
        max_items: The most items in one question.
        noise_parameters: The subclass's parameters, for the fingerprint.
    """

    noise: ClassVar[str]
    free = True
    batched = True

    def __init__(
        self, n: int, seed: int, fresh: bool, max_items: int, **noise_parameters: float
    ) -> None:
        self.n = validate_integer("n", n, 1, MAX_ITEMS)
        self.seed = validate_integer("The oracle option seed", seed, 0)
        self.fresh = fresh
        self.max_items = validate_integer("max_items", max_items, 2, MAX_LIST_SIZE)
        self._noise_parameters = noise_parameters | (
            {"max_items": max_items} if max_items > 2 else {}
        )
        self._permutation = RandomPermutation(self.seed, _SCORE_STREAM, self.n)

    def true_scores(self, ids: IdArray) -> FloatArray:
        """Return the scores of `ids`, where higher is better. The default is the negated rank."""
        return -self._permutation(ids).astype(np.float64)

    def true_order(self) -> IdArray:
        """Return the ids, best first, for evaluating a run. A strategy cannot access its oracle."""
        return argsort_descending(self.true_scores(np.arange(self.n, dtype=np.int32)))

    def _sample_errors(self, differences: FloatArray, keys: tuple[AnyArray, ...]) -> BoolArray:
        """Return whether the worse item wins, for true score `differences` and hash `keys`."""
        raise NotImplementedError

    def compare_batch(self, questions: Questions) -> Answers:
        if questions.has_lists:
            return self._order_lists(questions)
        left_wins = self._sample_wins(questions.left, questions.right, questions.repeat)
        return questions.to_answers(np.where(left_wins, Outcome.LEFT, Outcome.RIGHT))

    def _sample_wins(self, left_ids: IdArray, right_ids: IdArray, repeat: AnyArray) -> BoolArray:
        left, right = np.split(self.true_scores(np.concatenate((left_ids, right_ids))), 2)
        pair = encode_pairs(left_ids, right_ids)
        keys = (pair, repeat) if self.fresh else (pair,)
        return np.asarray((left > right) != self._sample_errors(np.abs(left - right), keys))

    def _order_lists(self, questions: Questions) -> Answers:
        ids = questions.get_id_matrix()
        is_shown = ids != NO_ID
        # The same question gets the same noise, in any order of its items unless that matters.
        hashes = hash_keys(self.seed, _NOISE_STREAM, ids, np.arange(ids.shape[1]) * self.ordered)
        keys = hashes.sum(axis=1, where=is_shown) + (questions.repeat * self.fresh).astype(
            np.uint64
        )
        values = self._sample_values(np.maximum(ids, 0), is_shown, keys[:, None])
        ranks = np.where(is_shown, -values, np.inf).argsort(kind="stable").argsort()
        return Answers.from_orders(ids, np.where(is_shown, ranks, NO_RANK))

    def _sample_values(self, ids: IdArray, is_shown: BoolArray, keys: AnyArray) -> FloatArray:
        """Return the values by which the judge sorts each row of `ids`, where `is_shown`.

        `keys` has a hash for each row. The default counts each item's wins against the others, so a
        judge that is not fresh repeats its mistakes in every list.
        """
        shape = (*ids.shape, ids.shape[1])
        left, right, repeat = (
            np.broadcast_to(array, shape).ravel()
            for array in (ids[..., None], ids[:, None], keys[..., None])
        )
        wins = (self._sample_wins(left, right, repeat) & (left != right)).reshape(shape)
        tie_breaks = sample_uniform(self.seed, _LAPSE_STREAM, ids)
        return np.asarray(wins.sum(axis=2, where=is_shown[:, None]) + tie_breaks, np.float64)

    def passive_log(self, count: int | None = None, number: int = 0) -> Comparisons:
        """Return a log of answers to pairs that no strategy selected.

        Args:
            count: The number of random pairs, or None for a round robin.
            number: The index of the log. Each index gives other pairs, and new noise if `fresh`.
        """
        rng = np.random.default_rng([self.seed, number])
        if count is None:
            pairs = rng.permuted(np.triu_indices(self.n, 1), axis=0)
        else:
            first = rng.integers(self.n, size=count)
            pairs = np.array((first, (first + rng.integers(1, self.n, count)) % self.n))
        rows = np.arange(pairs.shape[1])
        questions = Questions.from_pairs(
            to_id_array(pairs[0]),
            to_id_array(pairs[1]),
            to_id_array(rows + number * len(rows)),
            rows,
        )
        return Comparisons(self.own_items(), self.compare_batch(questions), sided=False)

    def own_items(self) -> Items:
        return Items(range(self.n))

    def prepare(self, items: Items, seed: int) -> None:
        if len(items) != self.n:
            raise InputError(f"The simulated judge has n={self.n}, but got {len(items):,} items.")

    def settings(self) -> Mapping[str, Any]:
        return {"noise": self.noise, "n": self.n, "seed": self.seed, **self._noise_parameters}


class FlipOracle(SimulatedOracle, kind="Flip"):
    """Answers incorrectly with probability `q` for every pair."""

    noise = "flip"

    def __init__(
        self, n: int, q: float = 0.1, seed: int = 0, fresh: bool = False, max_items: int = 2
    ) -> None:
        self.q = validate_number("q", q, 0, 0.5)
        super().__init__(n, seed, fresh, max_items, q=self.q)

    def _sample_errors(self, differences: FloatArray, keys: tuple[AnyArray, ...]) -> BoolArray:
        return sample_uniform(self.seed, _NOISE_STREAM, *keys) < self.q


class DistanceFlipOracle(FlipOracle, kind="FadingFlip"):
    """The error probability falls linearly from `q` for adjacent ranks to 0 for the extremes."""

    noise = "distance"

    def _sample_errors(self, differences: FloatArray, keys: tuple[AnyArray, ...]) -> BoolArray:
        probability = self.q * (1 - (differences - 1) / max(1, self.n - 2))
        return sample_uniform(self.seed, _NOISE_STREAM, *keys) < probability


class ThurstoneOracle(SimulatedOracle, kind="Thurstone"):
    """Compares ranks after adding Gaussian noise with standard deviation `sigma` to each."""

    noise = "thurstone"

    def __init__(
        self, n: int, sigma: float = 3.0, seed: int = 0, fresh: bool = False, max_items: int = 2
    ) -> None:
        self.sigma = validate_number("sigma", sigma, 0)
        super().__init__(n, seed, fresh, max_items, sigma=self.sigma)

    def _sample_errors(self, differences: FloatArray, keys: tuple[AnyArray, ...]) -> BoolArray:
        return self.sigma * 2**0.5 * sample_normal(self.seed, _NOISE_STREAM, *keys) > differences

    def _sample_values(self, ids: IdArray, is_shown: BoolArray, keys: AnyArray) -> FloatArray:
        return self.true_scores(ids) + self.sigma * sample_normal(
            self.seed, _NOISE_STREAM, keys, ids
        )


class LogisticOracle(SimulatedOracle, kind="Logistic"):
    """Bradley-Terry noise, on scores drawn from a normal with standard deviation `spread`."""

    noise = "bradley-terry"

    def __init__(
        self, n: int, spread: float = 2.0, seed: int = 0, fresh: bool = False, max_items: int = 2
    ) -> None:
        self.spread = validate_number("spread", spread, 1e-9)
        super().__init__(n, seed, fresh, max_items, spread=self.spread)

    def true_scores(self, ids: IdArray) -> FloatArray:
        return self.spread * sample_normal(self.seed, _SCORE_STREAM, ids)

    def _sample_errors(self, differences: FloatArray, keys: tuple[AnyArray, ...]) -> BoolArray:
        samples = sample_uniform(self.seed, _NOISE_STREAM, *keys)
        return np.log(samples / (1 - samples)) > differences

    def _sample_values(self, ids: IdArray, is_shown: BoolArray, keys: AnyArray) -> FloatArray:
        gumbel = -np.log(-np.log(sample_uniform(self.seed, _NOISE_STREAM, keys, ids)))
        return self.true_scores(ids) + gumbel


class NormalOracle(SimulatedOracle, kind="Normal"):
    """Sorts standard normal scores after adding Gaussian noise, as chat models are seen to do.

    Args:
        n, seed, fresh, max_items: As for `SimulatedOracle`.
        sigma: The standard deviation of the noise on each item.
        bias: What the first position adds to an item over the last.
        lapse: The probability that an item gets a random score in a question.
        initial_correlation: The correlation with the scores of `get_initial_scores`.
    """

    noise = "normal"

    def __init__(
        self,
        n: int,
        sigma: float = 0.5,
        seed: int = 0,
        fresh: bool = False,
        max_items: int = 2,
        bias: float = 0.0,
        lapse: float = 0.0,
        initial_correlation: float | None = None,
    ) -> None:
        self.sigma, self.bias = (
            validate_number("sigma", sigma, 0),
            validate_number("bias", bias, -100, 100),
        )
        self.lapse, self.ordered = validate_number("lapse", lapse, 0, 1), bias != 0
        if initial_correlation is not None:
            validate_number("initial_correlation", initial_correlation, -1, 1)
        self.initial_correlation = initial_correlation
        super().__init__(
            n, seed, fresh, max_items, sigma=self.sigma, bias=self.bias, lapse=self.lapse
        )

    def true_scores(self, ids: IdArray) -> FloatArray:
        return sample_normal(self.seed, _SCORE_STREAM, ids)

    def get_initial_scores(self) -> FloatArray | None:
        """Return a noisy copy of the scores for a benchmark's runs to start from, or None."""
        if (correlation := self.initial_correlation) is None:
            return None
        ids = to_id_array(np.arange(self.n))
        noise = sample_normal(self.seed, _INITIAL_STREAM, ids)
        return correlation * self.true_scores(ids) + math.sqrt(1 - correlation**2) * noise

    def compare_batch(self, questions: Questions) -> Answers:
        return self._order_lists(questions)

    def _sample_values(self, ids: IdArray, is_shown: BoolArray, keys: AnyArray) -> FloatArray:
        is_lapse = sample_uniform(self.seed, _LAPSE_STREAM, keys, ids) < self.lapse
        random_scores = sample_normal(self.seed, _LAPSE_STREAM + 1, keys, ids)
        positions = np.arange(ids.shape[1]) / (is_shown.sum(axis=1, keepdims=True) - 1)
        noise = (
            self.sigma * sample_normal(self.seed, _NOISE_STREAM, keys, ids) - self.bias * positions
        )
        return np.asarray(
            np.where(is_lapse, random_scores, self.true_scores(ids)) + noise, np.float64
        )


_ORACLE_TYPES = (FlipOracle, DistanceFlipOracle, ThurstoneOracle, LogisticOracle, NormalOracle)
ORACLE_BY_NOISE = {cls.noise: cls for cls in _ORACLE_TYPES} | {"logistic": LogisticOracle}
