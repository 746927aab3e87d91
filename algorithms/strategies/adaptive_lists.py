"""Active selection of the lists that most reduce the posterior variance relevant to the goal."""

import math

import attrs
import numpy as np

from duelrank.algorithms.list_progress import ListTracker
from duelrank.algorithms.strategies.base import NO_PAIRS
from duelrank.core.answers import NO_ID, Answers
from duelrank.core.strategy import Progress, Strategy, Task
from duelrank.core.utils.arrays import FloatArray, IdArray, argsort_descending


@attrs.frozen
class AdaptiveListsConfig:
    """The constants of `adaptive` on lists. benchmarks/listwise.py measures them together."""

    cutoff_variance_scale: float = 0.5  # below 1 favors the cutoff, which helps small budgets
    order_weight: float = 0.35  # in reranking, of the order within the top k, against membership
    min_planning_noise_sd: float = 0.15  # an order never measures an item more precisely
    mixing: float = 2.0  # standard errors by which the items of one batch mix between its lists
    unseen_fraction: float = 0.75  # of a list that shows the remaining items before a run stops
    batch_divisor: int = 25  # a batch shows this fraction of the items, or adds it to the votes
    proven_confidence: float = 0.995  # above which an implied result ends a run with a budget
    max_variations: int = 30  # of a list that has been asked already


CONFIG = AdaptiveListsConfig()


class AdaptiveLists(Strategy):
    """Estimates the scores and the judge's noise, and asks the most informative lists."""

    name = "adaptive"
    supports_lists = True
    _order_weight = 0.0

    def start(self, task: Task) -> None:
        super().start(task)
        self.tracker = ListTracker(task)
        self._progress = self.tracker.update_progress()
        self._queue: list[list[int]] = []
        self._prefix_majority = 0

    def tell(self, answers: Answers) -> None:
        self.tracker.record_answers(answers)
        votes = answers.votes()
        sizes, ranks = votes.count_items(), votes.get_rank_matrix()
        last_counts = (ranks == sizes[:, None] - 1).sum(axis=1)
        is_short = (last_counts > 1) & (sizes - last_counts < (self.task.cutoff or self.task.n))
        self._prefix_majority += 2 * int(np.count_nonzero(is_short)) - len(votes)

    @property
    def _gives_prefixes(self) -> bool:
        """Whether most answers name fewer than k items, so that the best hide the others."""
        return self._prefix_majority > 0

    def get_progress(self) -> Progress:
        if not self._queue:
            self._progress = self.tracker.update_progress()
        return self._progress

    def ask(self, limit: int) -> IdArray:
        if not self._queue:
            self.get_progress()
            # A whole round is planned at once. Otherwise `limit` does not affect the lists.
            size = limit if self.task.goal.max_rounds else self._compute_batch_size()
            self._queue = self._select_batch(size)
        lists, self._queue = self._queue[:limit], self._queue[limit:]
        rows = np.full((len(lists), max(map(len, lists), default=2)), NO_ID, np.int32)
        for row, ids in zip(rows, lists, strict=True):
            row[: len(ids)] = ids
        return rows

    def _compute_batch_size(self) -> int:
        # Each posterior update reads every vote and item, so large runs need large batches.
        count = max(self.task.n // self.task.max_items, self.tracker.posterior.vote_count)
        return max(1, count // CONFIG.batch_divisor)

    def _select_batch(self, size: int) -> list[list[int]]:
        task, estimate = self.task, self.tracker.estimate
        is_reliable = estimate.implied_confidence >= CONFIG.proven_confidence
        if is_reliable and not len(estimate.missing_pairs):
            return []
        gains = self._compute_gains(size)
        if self.tracker.is_verifying and not task.pairs.open_counts.any():
            self._prefer_missing_pairs(gains)
        unseen = self.tracker.unseen_items
        unseen = task.rng.permutation(unseen[task.pairs.open_counts[unseen] == 0])
        # The rest of each list are contenders, against which a top item stands out.
        gains[0, unseen[: math.ceil(CONFIG.unseen_fraction * task.max_items) * size]] += gains.max()
        lists = self._deal_items(self._select_items(gains, size), size)
        askable: list[list[int]] = []
        keys: set[frozenset[int]] = set()
        for ids in lists:
            if varied := self._vary_until_new(self._limit_suspects(ids, gains[0]), gains[0], keys):
                keys.add(frozenset(varied))
                askable.append(varied)
        return askable

    def _compute_gains(self, size: int) -> FloatArray:
        """Return a (picks, items) array of the gain from each item's next lists, up to `size`."""
        task, posterior = self.task, self.tracker.posterior
        variance = self.tracker.estimate.variance
        if task.goal.target_confidence is None or self.get_planned_count() is not None:
            # Only the recall counts, so no call goes on ruling out what the prior may have missed.
            variance = np.where(posterior.appearance_counts, variance, posterior.variance)
        importance = self._compute_importance(posterior.mean, variance)
        noise_variance = posterior.noise_sd**2 + CONFIG.min_planning_noise_sd**2
        pick_count = min(size, max(4, math.ceil(4 * size * task.max_items / task.n)))
        # The variance expected once the open questions, and the earlier picks, are answered.
        counts = task.pairs.open_counts + np.arange(pick_count)[:, None]
        variance = 1 / (1 / variance + counts / noise_variance)
        # The tiny random factor keeps the input order from breaking ties.
        importance *= 1 + 1e-9 * task.rng.random(task.n)
        if task.pairs.failures.may_block_pairs:
            importance[task.pairs.failures.get_excluded_mask()] = 0
        gains: FloatArray = importance * variance**2 / (variance + noise_variance)
        return gains

    def _compute_importance(self, mean: FloatArray, variance: FloatArray) -> FloatArray:
        """Return each item's weight: its density at the cutoff or, for a sort, among all scores."""
        if self.task.cutoff is None:
            density = np.exp(-np.minimum(mean**2 / (mean.var() + variance) / 2, 50))
            return np.asarray(density / np.sqrt(variance), np.float64)
        distance = (mean - self.tracker.estimate.threshold) / np.sqrt(variance)
        density = np.exp(-np.minimum(distance**2 / 2 / CONFIG.cutoff_variance_scale, 50))
        # An item that is surely in the top k still needs its rank within it.
        if self._order_weight and not self._gives_prefixes:
            density += (distance > 0) * self._order_weight * (1 - density)
        return np.asarray(density / np.sqrt(variance), np.float64)

    def _prefer_missing_pairs(self, gains: FloatArray) -> None:
        """Put the items first in `gains` that can make the votes imply the result."""
        pairs = self.tracker.estimate.missing_pairs
        # The pairs are listed from the top, where a judge of prefixes resolves them first.
        best_pair = pairs[0 if self._gives_prefixes else gains[0, pairs].min(axis=1).argmax()]
        bonus = gains.max()
        gains[0, np.unique(pairs)] += bonus
        gains[0, best_pair] += 2 * bonus
        if self._gives_prefixes:
            order = self.tracker.estimate.order
            gains[:, order[: np.flatnonzero(order == best_pair[0])[0]]] = 0

    def _select_items(self, gains: FloatArray, size: int) -> IdArray:
        """Return the items of `size` lists, with repeats, so that neighbours suit one list."""
        task, posterior = self.task, self.tracker.posterior
        flat = gains.ravel()
        count = min(size * task.max_items, int(np.count_nonzero(flat)))
        picks, items = np.divmod(np.argpartition(-flat, count - 1)[:count], task.n)
        if size > 1:
            # Items learn most from their equals, and lists need some overlap in strength.
            noise = CONFIG.mixing * task.rng.standard_normal(count)
            samples = posterior.mean[items] + noise * np.sqrt(posterior.variance[items])
            # Items with several picks go first, while that many lists have room.
            items = items[np.lexsort((-samples, -picks))]
        return np.asarray(items, np.int32)

    def _deal_items(self, items: IdArray, size: int) -> list[list[int]]:
        """Put each of `items` in the first of `size` lists that has room and lacks it."""
        lists: list[dict[int, None]] = [{} for _ in range(size)]
        first_open, max_items = 0, self.task.max_items
        for item in items.tolist():
            for index in range(first_open, size):
                if len(lists[index]) < max_items and item not in lists[index]:
                    lists[index][item] = None
                    break
            while first_open < size and len(lists[first_open]) == max_items:
                first_open += 1
        return [list(ids) for ids in lists if len(ids) >= 2]

    def _limit_suspects(self, ids: list[int], gains: FloatArray) -> list[int]:
        """Replace items of `ids` so that each failure halves the suspects that share a list.

        One item that the judge always fails on would otherwise make every list fail. `gains` orders
        the replacements.
        """
        streaks = self.task.pairs.failures.streaks
        if not streaks[ids].any():
            return ids
        kept: list[int] = []
        room, max_items = 1.0, self.task.max_items
        size = max_items
        for item in dict.fromkeys([*ids, *argsort_descending(gains).tolist()]):
            share = min(1.0, 2.0 ** int(streaks[item]) / max_items) if streaks[item] else 0.0
            if gains[item] and (share <= room or len(kept) < 1):
                kept.append(item)
                room -= share
                # If it also fails as the only suspect, the cause may be the length of the list.
                if (excess := int(streaks[item]) - max_items.bit_length()) > 0:
                    size = max(3, max_items >> 2 * excess)
            if len(kept) >= size:
                break
        return kept[-size:] if len(kept) >= 2 else ids[:2]

    def _vary_until_new(
        self, ids: list[int], gains: FloatArray, batch_keys: set[frozenset[int]]
    ) -> list[int] | None:
        """Return `ids` in random order or, if that cannot be asked, a list that differs little.

        `gains` selects replacements, and `batch_keys` are the lists already in this batch.
        """
        task, rng = self.task, self.task.rng
        varied, spare = rng.permutation(ids).tolist(), None
        for attempt in range(CONFIG.max_variations):
            is_repeat = not task.fresh and frozenset(varied) in batch_keys
            if not is_repeat and task.pairs.can_ask_list(varied):
                return varied  # type: ignore[no-any-return]
            if spare is None:
                spare = argsort_descending(gains)[: 2 * len(ids) + CONFIG.max_variations]
                spare = spare[~np.isin(spare, ids) & (gains[spare] > 0)]
            dropped_count = min(len(ids) - 2, 1 + attempt // 3) if len(ids) > 2 else 1
            added = rng.permutation(spare[: dropped_count + attempt])[:dropped_count]
            kept = rng.permutation(ids)[dropped_count:]
            if len(kept) + len(added) >= 2:
                varied = rng.permutation(np.append(kept, added)).tolist()
        return None


class RerankingLists(AdaptiveLists):
    """With no budget or confidence, asks no more lists than a sliding window would."""

    _order_weight = CONFIG.order_weight

    def get_planned_count(self) -> int | None:
        # A window cannot carry k items to the top with a judge that names fewer.
        if self.task.goal.has_stop_condition or self._gives_prefixes:
            return None
        size = self.task.max_items
        # As many passes as the window needs to carry k items to the top.
        pass_count = math.ceil((self.task.cutoff or self.task.n) / (size - size // 2))
        window_count = 1 + math.ceil((self.task.n - size) / (size // 2))
        return window_count * (pass_count if window_count > 1 else 1)

    def ask(self, limit: int) -> IdArray:
        if (total := self.get_planned_count()) is not None:
            limit = min(limit, total - self.task.pairs.asked_count)
        return super().ask(limit) if limit > 0 else NO_PAIRS
