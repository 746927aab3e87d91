"""Baseline schedules: random pairs, a round robin, Swiss rounds and successive halving."""

import itertools
import math
from collections.abc import Iterator

import attrs
import numpy as np

from duelrank.algorithms.strategies.base import NO_PAIRS, BatchStrategy, PairGenerator, RoundBased
from duelrank.core.strategy import Task
from duelrank.core.utils.arrays import FloatArray, IdArray, argsort_descending, to_id_array
lazy from duelrank.algorithms.inference.ep.posterior import GaussianPosterior


@attrs.frozen
class HalvingConfig:
    """The constants of `halving`. It is a baseline, and no benchmark justifies these values."""

    default_budget_per_item: int = 10
    finalists_per_top_item: float = 1.5
    min_finalist_count: int = 4


CONFIG = HalvingConfig()


class RandomPairs(BatchStrategy):
    """Pairs drawn uniformly from those that the oracle can answer."""

    name = "random"

    def select_batch(self) -> IdArray:
        return self.task.pairs.sample(self.task.n, self.task.rng)


class AllPairs(BatchStrategy):
    """Every pair: once, in both orders if order matters, or repeatedly until a goal is met."""

    name = "all-pairs"
    is_self_terminating = True

    def start(self, task: Task) -> None:
        super().start(task)
        self._batches = self._generate_batches()

    def select_batch(self) -> IdArray:
        return next(self._batches, NO_PAIRS)

    def _generate_batches(self) -> Iterator[IdArray]:
        task = self.task
        pass_count = (1 + task.ordered) * (task.responses.context_count if task.responses else 1)
        passes = itertools.count() if task.goal.has_stop_condition else range(pass_count)
        for pass_index in passes:
            if task.pairs.is_exhausted:
                return
            # A pair whose call failed is still pending, so repeat the pass until none is.
            has_pending = True
            while has_pending:
                has_pending = False
                for pairs in self._generate_matchings():
                    ask_counts, can_ask = task.pairs.get_counts(pairs[:, 0], pairs[:, 1])
                    if len(pending := pairs[can_ask & (ask_counts <= pass_index)]):
                        has_pending = True
                        yield pending

    def _generate_matchings(self) -> Iterator[IdArray]:
        """Use the circle method, so that a truncated run compares all items equally often."""
        task = self.task
        if task.pairs.is_restricted:
            yield task.rng.permutation(task.pairs.list_available_pairs())
            return
        padded_count = task.n + task.n % 2
        item_by_position = task.rng.permutation(padded_count)
        offsets = np.arange(padded_count // 2)
        for shift in range(padded_count - 1):
            positions = np.column_stack((shift + offsets, shift - offsets)) % (padded_count - 1)
            positions[0, 1] = padded_count - 1
            pairs = item_by_position[positions]
            yield to_id_array(pairs[(pairs < task.n).all(axis=1)])


class Swiss(RoundBased):
    """In each round, pairs every item with a new opponent that has a similar number of points."""

    name = "swiss"
    is_self_terminating = False

    def run(self) -> PairGenerator[None]:
        items, points = to_id_array(np.arange(self.task.n)), np.zeros(self.task.n)
        while len(pairs := _select_swiss_pairs(self.task, items, points, self.rng)):
            share = np.nan_to_num((yield pairs).share, nan=0.5)
            points[pairs[:, 0]] += share - 0.5
            points[pairs[:, 1]] += 0.5 - share


class Halving(RoundBased):
    """Splits the budget evenly over stages, and after each drops the worse half, down to 1.5 k."""

    name = "halving"

    def run(self) -> PairGenerator[None]:
        task = self.task
        items, posterior = to_id_array(np.arange(task.n)), GaussianPosterior(task.n)
        finalist_count = math.ceil(CONFIG.finalists_per_top_item * (task.cutoff or task.n))
        finalist_count = min(task.n, max(CONFIG.min_finalist_count, finalist_count))
        stage_count = 1 + math.ceil(math.log2(task.n / finalist_count))
        if (budget := task.remaining_budget) is None:
            budget = CONFIG.default_budget_per_item * task.n
        for remaining_stages in range(stage_count, 0, -1):
            # At least two rounds, because one only splits the items into winners and losers.
            stage_budget = max(budget / remaining_stages, min(len(items), budget / 2))
            while stage_budget > 0:
                if not len(pairs := _select_swiss_pairs(task, items, posterior.mean, self.rng)):
                    break
                posterior.add_votes((yield pairs).answers.votes())
                stage_budget, budget = stage_budget - len(pairs), budget - len(pairs)
            if remaining_stages > 1:
                survivor_count = max(finalist_count, math.ceil(len(items) / 2))
                if not task.fresh:  # the survivors need enough distinct pairs to spend the budget
                    survivor_count = max(survivor_count, math.ceil(math.sqrt(2 * max(0, budget))))
                items = items[argsort_descending(posterior.mean[items])[:survivor_count]]
                self.close_round(items)


def _select_swiss_pairs(
    task: Task, items: IdArray, scores: FloatArray, rng: np.random.Generator
) -> IdArray:
    """Match `items` with their nearest neighbors by `scores`, repeating a pair only if needed."""
    shuffled = rng.permutation(items)
    unmatched = shuffled[argsort_descending(scores[shuffled])]
    matchings = [NO_PAIRS]
    for allow_repeats in (False, True):
        gap = 1
        while gap < len(unmatched):
            upper = np.flatnonzero(np.arange(len(unmatched) - gap) // gap % 2 == 0)
            ask_counts, can_ask = task.pairs.get_counts(unmatched[upper], unmatched[upper + gap])
            upper = upper[can_ask & (allow_repeats | (ask_counts == 0))]
            matchings.append(np.column_stack((unmatched[upper], unmatched[upper + gap])))
            unmatched = np.delete(unmatched, np.concatenate((upper, upper + gap)))
            gap += 1
    return to_id_array(np.vstack(matchings))
