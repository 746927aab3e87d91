"""A top k of very many items, by eliminating most of them after one or two losses.

Each level ranks a random sample, takes pivots from near its top, and runs a sequential test of
every other item against them. `adaptive` ranks the finalists that remain.
"""

import math
from contextlib import suppress

import attrs
import numpy as np

from duelrank.algorithms.scheduler import Scheduler
from duelrank.algorithms.strategies.adaptive import AdaptivePairs
from duelrank.algorithms.strategies.base import PairGenerator, RoundBased, build_pairs
from duelrank.core.answers import NO_ANSWERS, Answers
from duelrank.core.budget import Goal, StopReason
from duelrank.core.errors import InputError
from duelrank.core.question_index import QuestionIndex
from duelrank.core.strategy import Progress, StrategyDiagnostics, Task
from duelrank.core.utils.arrays import IdArray, encode_pairs, to_id_array


@attrs.frozen
class SieveConfig:
    """The constants of `sieve`. A miss rate is the expected fraction of the top k eliminated.

    docs/benchmarks.md measures them together: recall under "The best 35 of up to a million", and
    speed with `benchmarks/performance_targets.py million`. No benchmark varies a single value.
    """

    finalist_limit: int = 4000
    finalists_per_top_item: int = 40  # raises that limit for a large k
    sample_fraction: float = 1 / 16
    max_sample_size: int = 8000
    sample_confidence: float = 0.6  # low, because pivots need to be strong but not the best
    sample_budget_fraction: float = 0.1
    default_win_probability: float = 0.9  # of a top item against a pivot, until it is measured
    min_win_probability: float = 0.53
    false_pass_rate: float = 0.015
    negligible_miss_rate: float = 0.002
    first_level_miss_fraction: float = 0.4  # of all misses allowed, as that level costs most
    max_survivor_fraction: float = 0.75  # a level that keeps more is the last
    chunk_count: int = 16  # the budget is checked after each chunk of a level's items
    noise_free_cost_per_finalist: float = 5.0
    precise_cost_per_finalist: float = 60.0  # reserved once the miss rate is low
    low_miss_rate: float = 0.03
    # Below this drift, errors among the finalists outweigh even a greater miss rate.
    noisy_drift: float = 0.3
    noisy_low_miss_rate: float = 0.1
    noisy_cost_factor: float = 2.5
    min_leader_count: int = 20  # finalists whose records give the final miss rate


CONFIG = SieveConfig()
_WIN_PROBABILITY_GRID = np.linspace(0.505, 0.995, 99)
_ELIMINATING = Progress(0.0, is_verifying=True)


def get_max_finalist_count(k: int) -> int:
    """Return the maximum number of items that `adaptive` should rank for a top `k`."""
    return max(CONFIG.finalist_limit, CONFIG.finalists_per_top_item * k)


class Sieve(RoundBased):
    """For very many items: eliminates most after one or two losses, and ranks the rest."""

    name = "sieve"

    def start(self, task: Task) -> None:
        if task.goal.k is None:
            raise InputError("The strategy sieve finds a top k. To sort, use adaptive.")
        super().start(task)
        self._k = task.goal.k
        self._max_finalists = get_max_finalist_count(self._k)
        self._history: list[Answers] = []
        self._final_search: SubsetSearch | None = None
        self._stop_reason = StopReason.COMPLETE
        self._survivor_recall = 1.0
        self._tests: list[tuple[SequentialPivotTest, float]] = []  # with predicted miss rates

    def get_progress(self) -> Progress:
        if self._final_search is None:
            return _ELIMINATING
        progress = self._final_search.strategy.get_progress()
        return attrs.evolve(progress, confidence=progress.confidence * self._survivor_recall)

    def get_stop_reason(self) -> StopReason:
        return self._stop_reason

    def get_diagnostics(self) -> StrategyDiagnostics:
        if self._final_search is None:
            return StrategyDiagnostics(survivor_recall=self._survivor_recall)
        search, recall = self._final_search, 1.0
        leaders = search.get_order()[: max(self._k, CONFIG.min_leader_count)]
        is_one_tier = search.is_mostly_one_tier(len(leaders))
        for test, predicted_rate in self._tests:
            if is_one_tier:  # which then holds the pivots too
                recall *= test.compute_chance_pass_rate()
            else:  # a predicted miss rate is an upper bound, and the leaders' records are closer
                recall *= 1 - min(predicted_rate, test.estimate_miss_rate(leaders))
        return StrategyDiagnostics(survivor_recall=recall)

    def run(self) -> PairGenerator[None]:
        # Record every answer, new or from the log, because each search starts from all of them.
        generator = self._run_levels()
        with suppress(StopIteration):
            pairs = next(generator)
            while True:
                verdicts = yield pairs
                self._history.append(verdicts.answers)
                pairs = generator.send(verdicts)

    def _run_levels(self) -> PairGenerator[None]:
        goal, target = self.task.goal, self.task.goal.target_confidence
        items = to_id_array(self.rng.permutation(self.task.n))
        max_miss_rate = CONFIG.negligible_miss_rate
        if target is not None:
            max_miss_rate = (1 - target) * CONFIG.first_level_miss_fraction
        while len(items) > self._max_finalists:
            survivors = yield from self._run_level(items, max_miss_rate)
            if len(survivors) > CONFIG.max_survivor_fraction * len(items):
                items = survivors
                break
            items = to_id_array(self.rng.permutation(survivors))
            max_miss_rate = min(max_miss_rate, CONFIG.negligible_miss_rate)
        if target is not None:
            confidence = min(target / self._survivor_recall, 1 - (1 - target) / 4)
            goal = attrs.evolve(goal, confidence=confidence)
        items.sort()  # as the result numbers them, so that the search checks the result's own fit
        self._final_search = SubsetSearch(self.task, items, goal, self._history, self.rng)
        stop_reason = yield from self._final_search.run()
        self._stop_reason = (
            StopReason.COMPLETE if stop_reason is StopReason.EXHAUSTED else stop_reason
        )

    def _run_level(self, items: IdArray, max_miss_rate: float) -> PairGenerator[IdArray]:
        """Close one round and return the survivors of `items`, which are in random order."""
        sample_size = max(self._max_finalists // 4, int(len(items) * CONFIG.sample_fraction))
        sample_size = min(CONFIG.max_sample_size, sample_size)
        # The pivots rank below every item of the sample that may be in the top k.
        expected_count = self._k * sample_size / len(items)
        pivot_rank = math.ceil(expected_count + 4 * math.sqrt(expected_count) + 3)
        search, walk = yield from self._rank_sample(items[:sample_size], pivot_rank)
        ranking, tracker = search.get_order(), search.strategy.tracker
        is_random = tracker.posterior.order_test.is_order_rejected
        if is_random and not tracker.estimate.is_acyclic and not self.task.goal.has_budget:
            return items  # since the test of a random judge takes hundreds of votes per item
        pivots = ranking[pivot_rank : pivot_rank + min(walk.pivot_count, sample_size // 4)]
        leaders, others = np.split(ranking, [pivot_rank + len(pivots)])
        unseen = items[sample_size:]
        test = SequentialPivotTest(unseen, others, pivots, walk, tracker.has_tied_tiers)
        miss_rate = yield from self._run_test(test, max_miss_rate)
        self._survivor_recall *= 1 - miss_rate
        self._tests.append((test, miss_rate))
        passed = test.get_passed_items(min_count=self._k - len(leaders))
        survivors = to_id_array(np.concatenate((leaders, passed)))
        extras = {"win": walk.win_probability, "pass_mark": walk.pass_margin, "lost": miss_rate}
        self.close_round(survivors, pivots, **extras)
        return survivors

    def _rank_sample(
        self, sample: IdArray, pivot_rank: int
    ) -> PairGenerator[tuple[SubsetSearch, RandomWalk]]:
        """Return a search of `sample`, and a top item's walk against the pivots at `pivot_rank`."""
        remaining = self.task.remaining_budget
        budget = None if remaining is None else int(remaining * CONFIG.sample_budget_fraction)
        walk, pivot_count = RandomWalk(CONFIG.default_win_probability), 0
        while (required_count := min(walk.pivot_count, len(sample) // 4)) > 1.5 * pivot_count:
            pivot_count = required_count
            goal = Goal(pivot_rank + pivot_count, budget, confidence=CONFIG.sample_confidence)
            search = SubsetSearch(self.task, sample, goal, self._history, self.rng)
            yield from search.run()
            # The true top k do at least as well against the pivots as the sample's leaders.
            tracker = search.strategy.tracker
            order = tracker.estimate.order
            pairs = np.meshgrid(order[: (pivot_rank + 1) // 2], order[pivot_rank : goal.k])
            win_probability = float(tracker.posterior.predict_win_probability(*pairs).mean())
            # Leaders that tie the pivots say nothing about the items that are better than those.
            is_tied = tracker.has_tied_tiers
            floor = CONFIG.default_win_probability if is_tied else CONFIG.min_win_probability
            walk = RandomWalk(max(floor, win_probability))
        return search, walk

    def _run_test(self, test: SequentialPivotTest, max_miss_rate: float) -> PairGenerator[float]:
        """Raise the deficit that eliminates an item, chunk by chunk, and return the miss rate."""
        chunks = np.array_split(to_id_array(np.arange(len(test.items))), CONFIG.chunk_count)
        miss_rate, chunk_cost = 1.0, len(chunks[0]) / test.walk.drift
        deficit = 0
        while True:
            deficit += 1
            previous_rate, new_rate = map(test.walk.compute_miss_rate, (deficit - 1, deficit))
            for rows in chunks:
                # One loss eliminates an item only if the budget requires it.
                is_sufficient = miss_rate <= max_miss_rate and deficit > 2
                if is_sufficient or not self._is_within_budget(chunk_cost, test, miss_rate):
                    return miss_rate
                chunk_cost = yield from test.run(rows, deficit)
                miss_rate -= (previous_rate - new_rate) / len(chunks)

    def _is_within_budget(self, cost: float, test: SequentialPivotTest, miss_rate: float) -> bool:
        """Return whether `cost` more comparisons leave enough for the items that passed `test`."""
        if (remaining := self.task.remaining_budget) is None:
            return True
        walk, survivor_count = test.walk, len(test.get_passed_items()) + len(test.pivots)
        finalist_cost = CONFIG.noise_free_cost_per_finalist / walk.drift**2
        if miss_rate < CONFIG.low_miss_rate:  # then separating close finalists gains more
            finalist_cost = max(finalist_cost, CONFIG.precise_cost_per_finalist)
        if walk.drift < CONFIG.noisy_drift and miss_rate < CONFIG.noisy_low_miss_rate:
            finalist_cost *= CONFIG.noisy_cost_factor
        reserve = finalist_cost * min(survivor_count, self._max_finalists / 2)
        if survivor_count > self._max_finalists:  # then another level follows
            reserve += walk.compute_deficit(0.02) / walk.drift * survivor_count
        return remaining - cost >= min(reserve, (self.task.budget or 0) / 2)


@attrs.frozen
class RandomWalk:
    """The wins minus losses of a top-k item that beats each pivot with `win_probability`."""

    win_probability: float

    @property
    def drift(self) -> float:
        return 2 * self.win_probability - 1

    @property
    def pass_margin(self) -> int:
        """The margin that few weak items reach by chance."""
        return self.compute_deficit(CONFIG.false_pass_rate)

    @property
    def pivot_count(self) -> int:
        """Enough distinct pivots for nearly every test to terminate."""
        return 10 + math.ceil(2.5 * self.compute_deficit(CONFIG.negligible_miss_rate) / self.drift)

    def compute_miss_rate(self, deficit: int) -> float:
        """Return the probability that the walk ever reaches -`deficit` (the gambler's ruin)."""
        return ((1 - self.win_probability) / self.win_probability) ** deficit

    def compute_deficit(self, miss_rate: float) -> int:
        """Return the smallest deficit that is reached with probability at most `miss_rate`."""
        return math.ceil(math.log(miss_rate) / math.log(self.compute_miss_rate(1)))


class SequentialPivotTest:
    """A resumable test of items against `pivots`, with the pass margin that `walk` gives.

    Args:
        unseen: The items outside the sample, which are tested first.
        others: The items of the sample that ranked below the pivots.
        pivots: The opponents.
        walk: The expected record of a top item.
        ties_lose: Whether a tie counts as a loss, since no item level with a pivot is needed.
    """

    def __init__(
        self, unseen: IdArray, others: IdArray, pivots: IdArray, walk: RandomWalk, ties_lose: bool
    ) -> None:
        self.items = items = np.concatenate((unseen, others))
        self.pivots, self.walk, self._unseen_count = pivots, walk, len(unseen)
        self._max_losing_share = 0.5 if ties_lose else 0.0
        self._margins = np.zeros(len(items), np.int16)  # wins minus losses
        self._counts = np.zeros(len(items), np.int16)  # comparisons
        self._deficits = np.zeros(len(items), np.int16)  # the greatest that each was allowed

    def get_passed_items(self, min_count: int = 0) -> IdArray:
        """Return the items at the pass margin, and those with no deficit after the last pivot.

        The items with the next highest margins make up `min_count`.
        """
        is_undecided = (self._counts == len(self.pivots)) & (self._margins >= 0)
        is_passed = (self._margins >= self.walk.pass_margin) | is_undecided
        if is_passed.sum() < min_count:
            is_passed[np.argsort(-self._margins, kind="stable")[:min_count]] = True
        passed_items: IdArray = self.items[is_passed]
        return passed_items

    def compute_chance_pass_rate(self) -> float:
        """Return the fraction that passed of the items that beat a pivot half of the time."""
        return float(np.mean(self._deficits / (self._deficits + self.walk.pass_margin)))

    def estimate_miss_rate(self, leaders: IdArray) -> float:
        """Return the fraction of the items as strong as the `leaders` that the test eliminated.

        Their win probability is inferred from their records, conditional on their having passed.
        """
        rows = np.flatnonzero(self._margins >= self.walk.pass_margin)
        if not len(rows := rows[np.isin(self.items[rows], leaders)]):
            return 1.0
        odds = (1 - _WIN_PROBABILITY_GRID) / _WIN_PROBABILITY_GRID
        # Nearly all the top items that were tested come from outside the sample.
        counts = np.bincount(self._deficits[: self._unseen_count])
        fractions = counts / self._unseen_count
        deficits = np.arange(len(fractions))[:, None]
        p_pass = (1 - odds**deficits) / (1 - odds ** (deficits + self.walk.pass_margin))
        count = self._counts[rows].sum()
        loss_count = (count - self._margins[rows].sum()) / 2
        log_likelihood = count * np.log(_WIN_PROBABILITY_GRID) + loss_count * np.log(odds)
        log_likelihood -= np.log(p_pass[self._deficits[rows]]).sum(axis=0)
        weights = np.exp(log_likelihood - log_likelihood.max())
        # The other leaders were exempt from the test, as the best of the sample.
        tested_count = np.isin(leaders, self.items).sum()
        missed_count = tested_count * (1 / np.average(fractions @ p_pass, weights=weights) - 1)
        return float(missed_count / (missed_count + len(leaders)))

    def run(self, rows: IdArray, deficit: int) -> PairGenerator[int]:
        """Test the items at `rows` until each passes or trails by `deficit`. Return the cost."""
        cost, self._deficits[rows] = 0, deficit
        while True:
            margins, counts = self._margins[rows], self._counts[rows]
            is_active = (margins > -deficit) & (margins < self.walk.pass_margin)
            if not len(rows := rows[is_active & (counts < len(self.pivots))]):
                return cost
            opponents = self.pivots[(rows + self._counts[rows]) % len(self.pivots)]
            share = (yield build_pairs(self.items[rows], opponents)).share
            self._margins[rows[share == 1]] += 1
            self._margins[rows[share <= self._max_losing_share]] -= 1
            self._counts[rows] += 1
            cost += len(rows)


class SubsetSearch:
    """Runs `adaptive` on a subset of the items, as one step of a round-based strategy.

    Args:
        task: The task of the enclosing strategy.
        items: The subset. `strategy` identifies each item by its index in this array.
        goal: The goal within the subset. Its budget counts new questions only.
        history: The earlier answers, of which those within the subset are used.
        rng: The enclosing strategy's random generator.
    """

    def __init__(
        self,
        task: Task,
        items: IdArray,
        goal: Goal,
        history: list[Answers],
        rng: np.random.Generator,
    ) -> None:
        self.strategy = AdaptivePairs()
        self._items = items
        self._index_by_id = np.full(task.n, -1, np.int32)
        self._index_by_id[items] = np.arange(len(items))
        pairs = QuestionIndex(len(items), task.pairs.max_questions_per_pair)
        prior = task.prior and task.prior.select_items(items)
        subtask = attrs.evolve(task, n=len(items), goal=goal, pairs=pairs, rng=rng, prior=prior)
        self._scheduler = Scheduler(subtask, self.strategy, NO_ANSWERS)
        self._record_answers(history)

    def run(self) -> PairGenerator[StopReason]:
        """Ask until the goal's confidence or budget is reached, and return the stop reason."""
        budget = self._scheduler.task.goal.budget
        while (stop_reason := self._scheduler.stopping_rule.check_stop()) is None:
            if budget is not None and budget <= 0:
                return StopReason.BUDGET
            # The enclosing scheduler opens the questions, so this one only records their answers.
            if not len(pairs := self.strategy.select_batch()[:budget]):
                return StopReason.EXHAUSTED
            budget = None if budget is None else budget - len(pairs)
            batches = []
            while len(pairs):  # a yield asks each pair once, so repeats go in the next
                rows = np.sort(np.unique(encode_pairs(*pairs.T), return_index=True)[1])
                batches.append((yield self._items[pairs[rows]]).answers)
                pairs = np.delete(pairs, rows, axis=0)
            self._record_answers(batches)
        return stop_reason

    def get_order(self) -> IdArray:
        """Return the ids of the subset, best first."""
        order: IdArray = self._items[self.strategy.tracker.estimate.order]
        return order

    def is_mostly_one_tier(self, leader_count: int) -> bool:
        """Return whether the judge guesses between the top `leader_count` and most others."""
        fit = self.strategy.tracker.checked_fit
        if fit is None or fit.tiers is None or fit.tiers.are_tiers_tied:
            return False
        return fit.tiers.compute_tier_fraction(fit.estimate.order[:leader_count]) > 0.5

    def _record_answers(self, batches: list[Answers]) -> None:
        answers = Answers.concatenate([batch.remap_ids(self._index_by_id) for batch in batches])
        self._scheduler.record_answers(answers, were_open=False)
