"""Active selection of the pairs that most reduce the posterior variance relevant to the goal."""

import math

import attrs
import numpy as np

from duelrank.algorithms.inference.ep.kernels import NOISE_VARIANCE
from duelrank.algorithms.stopping import ProgressTracker
from duelrank.algorithms.strategies.base import NO_PAIRS, BatchStrategy, build_pairs
from duelrank.core.answers import Answers
from duelrank.core.strategy import Progress, Task
from duelrank.core.utils.arrays import (
    BoolArray,
    FloatArray,
    IdArray,
    IntArray,
    argsort_descending,
    decode_pairs,
    encode_pairs,
    to_id_array,
)
from duelrank.core.utils.jit import jit_compile, jit_helper


@attrs.frozen
class AdaptiveConfig:
    """The constants of `adaptive`.

    docs/benchmarks.md measures them together: recall under "The best 10 of 200", and the speed of
    long runs with `benchmarks/performance_targets.py loop`. No benchmark varies a single value.
    """

    candidate_count: int = 48  # opponents scored for each anchor item
    offset_count: int = 1 << 14  # size of the table of rank offsets from which they are drawn
    default_picks_per_item: int = 6  # in one batch, for an item near the cutoff
    max_picks_per_item: int = 200
    precision_per_vote: float = 0.2  # what a typical vote adds to an item's precision
    cutoff_variance_scale: float = 0.7  # below 1 favors the cutoff, which helps small budgets
    random_budget_fraction: float = 0.08  # with a prior, spent on random pairs that test it
    probe_fraction: float = 0.1
    final_probe_fraction: float = 0.7  # once only the test of the order holds back the stop
    long_run_vote_count: int = 5000  # after which batches grow faster
    proven_confidence: float = 0.99  # above which an implied top k only needs verification


CONFIG = AdaptiveConfig()


class AdaptivePairs(BatchStrategy):
    """Estimates the scores and the judge's noise, and asks the most informative pairs."""

    name = "adaptive"

    def start(self, task: Task) -> None:
        super().start(task)
        self.tracker = ProgressTracker(task)
        self._progress = self.tracker.update_progress()
        self._is_uncompared: BoolArray = np.ones(task.n, bool)
        exponents = np.linspace(-1, 1, CONFIG.offset_count)
        self._rank_offsets = to_id_array(np.sign(exponents) * (task.n / 2 + 1) ** np.abs(exponents))
        self._needs_spare_anchors = False  # until some anchor has had no askable opponent
        self._neighbors = (
            _AdjacencyList(task.pairs.list_available_pairs(), task.n)
            if task.pairs.is_restricted
            else None
        )

    def tell(self, answers: Answers) -> None:
        self.tracker.record_answers(answers)
        votes = answers.votes()
        self._is_uncompared[votes.left] = self._is_uncompared[votes.right] = False

    def get_progress(self) -> Progress:
        if not len(self.queue):
            self._progress = self.tracker.update_progress()
        return self._progress

    def select_batch(self) -> IdArray:
        self.get_progress()
        if self._is_top_k_proven():
            return self._select_remaining_top_k_pairs()
        for select_pairs in (
            self._select_verification_pairs,
            self._select_initial_pairs,
            self._select_informative_pairs,
        ):
            if len(pairs := select_pairs()):
                return pairs
        return self.task.pairs.sample(self._compute_batch_size(), self.task.rng)

    def _is_top_k_proven(self) -> bool:
        """Return whether reliable votes imply the top k, and the budget covers all its pairs."""
        task, estimate = self.task, self.tracker.estimate
        if task.cutoff is None or task.budget is None or task.goal.target_confidence is not None:
            return False
        is_reliable = estimate.implied_confidence >= CONFIG.proven_confidence
        is_implied = is_reliable and not len(estimate.missing_pairs)
        return is_implied and task.cutoff * task.n <= task.budget

    def _select_remaining_top_k_pairs(self) -> IdArray:
        """Compare the top k with every other item, after which no answer can change the result."""
        order = self.tracker.estimate.order
        for rank, item in enumerate(order[: self.task.cutoff]):
            pairs = build_pairs(order[rank + 1 :], item)[:, ::-1]
            if len(pairs := pairs[self.task.pairs.can_ask(pairs)]):
                return pairs
        return NO_PAIRS

    def _select_verification_pairs(self) -> IdArray:
        """Near the target confidence, return the pairs that make acyclic votes imply the result."""
        estimate, pairs = self.tracker.estimate, self.tracker.get_verification_pairs()
        target = self.task.goal.target_confidence or self.task.goal.default_confidence
        is_nearly_implied = len(pairs) <= (self.task.cutoff or 0)
        if estimate.tied_groups is not None:  # where most items tie, a missing pair likely will too
            is_nearly_implied |= estimate.tied_groups[-1] < self.task.n // 2
        if estimate.confidence >= target or (
            is_nearly_implied and estimate.implied_confidence >= target
        ):
            return pairs[: self._compute_batch_size()]
        return NO_PAIRS

    def _select_initial_pairs(self) -> IdArray:
        """Return a random matching of the items that have no vote and no open question."""
        task = self.task
        if task.pairs.is_restricted:
            return NO_PAIRS
        items = np.flatnonzero(self._is_uncompared & (task.pairs.open_counts == 0))
        pairs = to_id_array(task.rng.permutation(items)[: len(items) // 2 * 2].reshape(-1, 2))
        if self.tracker.posterior.regression and task.budget is not None:
            random_count = math.ceil(CONFIG.random_budget_fraction * task.budget)
            pairs = pairs[: max(0, random_count - task.pairs.asked_count)]
        return pairs[task.pairs.can_ask(pairs)]

    def _compute_batch_size(self) -> int:
        n, vote_count = self.task.n, self.tracker.posterior.vote_count
        # Each posterior update reads every vote, so in a long run the batches grow with the votes.
        proportional_size = max(vote_count // 50, (vote_count - CONFIG.long_run_vote_count) // 10)
        size = max(1, n // 10, min(vote_count // 10, n // 2), proportional_size)
        regression = self.tracker.posterior.regression
        return min(size, regression.get_batch_size(vote_count)) if regression else size

    def _select_informative_pairs(self) -> IdArray:
        task, posterior, size = self.task, self.tracker.posterior, self._compute_batch_size()
        variance = self.tracker.estimate.variance
        importance = self._compute_importance(posterior.mean, variance)
        importance[task.pairs.failures.get_excluded_mask()] = 0
        # The variance expected once the open questions are answered.
        variance = 1 / (1 / variance + CONFIG.precision_per_vote * task.pairs.open_counts)
        anchors = self._select_anchors(importance, variance, size)
        if not self._needs_spare_anchors:
            anchors = anchors[:size]
        candidates = self._sample_candidates(anchors, self.tracker.estimate.order)
        repeated_anchors = np.repeat(anchors, candidates.shape[1])
        ask_counts, can_ask = task.pairs.get_counts(repeated_anchors, candidates.ravel())
        ask_counts = np.where(can_ask, ask_counts, np.int32(-1)).reshape(candidates.shape)
        correlation = min(0.99, 2 * posterior.repeat_correlation)
        scores = posterior.mean, variance, importance
        judge = posterior.noise.lapse_rate, posterior.tie_parameters[0], correlation
        stated = max(0.0, posterior.probability_trust or 0.0), NOISE_VARIANCE
        pairs, links = np.empty((size, 2), np.int32), (np.full(task.n, -1), np.full((size, 2), -1))
        model = *scores, *judge, task.fresh, *stated
        pairs = pairs[: _match_greedily(anchors, candidates, ask_counts, *model, pairs, *links)]
        self._needs_spare_anchors |= len(pairs) < size
        if len(pairs) < size // 4 and posterior.vote_count > CONFIG.long_run_vote_count:
            # The close pairs are exhausted, and the rest do not justify many small batches.
            pairs = _append_new_pairs(pairs, task.pairs.sample(size // 2, task.rng))
        return self._append_probes(pairs)

    def _append_probes(self, pairs: IdArray) -> IdArray:
        """Add a few pairs of a top and a bottom item to `pairs`, until an order is detected.

        Even a good judge is near chance on close pairs, so they cannot detect a random judge.
        """
        task, posterior, estimate = self.task, self.tracker.posterior, self.tracker.estimate
        has_order = posterior.order_test.is_order_detected or estimate.is_acyclic
        if has_order or posterior.vote_count < task.n:
            return pairs
        target = task.goal.target_confidence or math.inf
        is_final = estimate.confidence + estimate.order_discount >= target
        fraction = CONFIG.final_probe_fraction if is_final else CONFIG.probe_fraction
        probe_count = task.rng.binomial(len(pairs), fraction)
        offsets = task.rng.integers(max(1, task.n // 5), size=(2, probe_count))
        probes = estimate.order[np.column_stack((offsets[0], -1 - offsets[1]))]
        return _append_new_pairs(pairs, probes[task.pairs.can_ask(probes)])

    def _compute_importance(self, mean: FloatArray, variance: FloatArray) -> FloatArray:
        """Return each item's weight: its density at the cutoff or, for a sort, among all scores."""
        if self.task.cutoff is None:
            squared_distance = mean**2 / (mean.var() + variance)
        else:
            squared_distance = (mean - self.tracker.estimate.threshold) ** 2 / variance
            squared_distance /= CONFIG.cutoff_variance_scale
        importance: FloatArray = np.exp(-np.minimum(squared_distance / 2, 50)) / np.sqrt(variance)
        return importance

    def _select_anchors(self, importance: FloatArray, variance: FloatArray, size: int) -> IdArray:
        """Return at most 2 * `size` items, with repeats, by the gain from one more comparison."""
        n, cutoff, precision = self.task.n, self.task.cutoff, CONFIG.precision_per_vote
        picks = max(1 if cutoff is None else CONFIG.default_picks_per_item, math.ceil(2 * size / n))

        def compute_gains(items: IdArray, picks: int) -> FloatArray:
            reduced = 1 / (1 / variance[items, None] + precision * np.arange(picks))
            gains = importance[items, None] * reduced**2 / (1 + 2 * precision * reduced)
            return np.asarray(gains.ravel())

        items = to_id_array(self.task.rng.permutation(n))  # so that the input order breaks no ties
        # Few items are near the cutoff, so a large batch must pick each of them more often. With a
        # judge that is not fresh, doing so lowered recall.
        needed_picks = min(CONFIG.max_picks_per_item, size // (2 * cutoff)) if cutoff else 0
        if self.task.fresh and needed_picks > picks:
            picks = needed_picks
            items = items[argsort_descending(compute_gains(items, 1))[: 16 * size // picks]]
        return items[argsort_descending(compute_gains(items, picks))[: 2 * size] // picks]

    def _sample_candidates(self, anchors: IdArray, order: IdArray) -> IdArray:
        """Return a row of opponents for each of `anchors`, at log-uniform distances in `order`."""
        n, rng, count = self.task.n, self.task.rng, CONFIG.candidate_count
        ranks = to_id_array(np.argsort(order)[anchors, None])
        indices = rng.integers(CONFIG.offset_count, size=(len(anchors), count), dtype=np.uint16)
        offsets = self._rank_offsets[indices]
        shifted = ranks + offsets
        reflected = np.where((shifted >= 0) & (shifted < n), shifted, ranks - offsets)
        candidates: IdArray = order.take(reflected, mode="clip")
        if self._neighbors is not None:
            return np.hstack((candidates, self._neighbors.sample_neighbors(anchors, count, rng)))
        return candidates


def _append_new_pairs(pairs: IdArray, others: IdArray) -> IdArray:
    return np.vstack(
        (pairs, decode_pairs(np.setdiff1d(encode_pairs(*others.T), encode_pairs(*pairs.T))))
    )


class _AdjacencyList:
    """Each item's possible opponents, for an oracle that can answer only `pairs`."""

    def __init__(self, pairs: IdArray, item_count: int) -> None:
        items = to_id_array(np.arange(item_count))  # as self-loops, so that no list is empty
        sources = np.concatenate((pairs[:, 0], pairs[:, 1], items))
        targets = np.concatenate((pairs[:, 1], pairs[:, 0], items))
        self._targets = to_id_array(targets[np.argsort(sources, kind="stable")])
        self._degrees = np.bincount(sources)
        self._starts = np.cumsum(self._degrees) - self._degrees

    def sample_neighbors(self, items: IdArray, count: int, rng: np.random.Generator) -> IdArray:
        offsets = rng.integers(self._degrees[items, None], size=(len(items), count))
        return self._targets[self._starts[items, None] + offsets]


@jit_helper
def _compute_information(
    difference: float, variance: float, lapse_rate: float, tie_margin: float
) -> float:
    """Return the Fisher information of one vote about a score `difference` with this `variance`."""
    damping, signal = 1 / (1 + math.pi * variance / 8), 1 - 2 * lapse_rate
    win = 1 / (1 + math.exp(math.sqrt(damping) * (tie_margin - difference)))
    win_slope, p_win = signal * win * (1 - win), lapse_rate + signal * win
    if not tie_margin:
        return damping * win_slope**2 / (p_win * (1 - p_win))
    loss = 1 / (1 + math.exp(math.sqrt(damping) * (tie_margin + difference)))
    loss_slope, p_loss = signal * loss * (1 - loss), lapse_rate + signal * loss
    tie_term = (win_slope - loss_slope) ** 2 / (1 - p_win - p_loss + lapse_rate)
    return damping * (win_slope**2 / p_win + loss_slope**2 / p_loss + tie_term)


@jit_compile
def _match_greedily(
    anchors: IdArray,
    candidates: IdArray,
    ask_counts: IdArray,
    mean: FloatArray,
    variance: FloatArray,
    importance: FloatArray,
    lapse_rate: float,
    tie_margin: float,
    correlation: float,
    fresh: bool,
    trust: float,
    measurement_variance: float,
    pairs: IdArray,
    last_row: IntArray,
    previous_row: IntArray,
) -> int:
    """Fill `pairs` with each of `anchors` and its most informative candidate. Return the count.

    `ask_counts` has the shape of `candidates`, and is -1 where a pair cannot be asked.
    `correlation` is that between votes on one pair. `variance` is reduced in place by each pair.
    With probability `trust`, a vote measures the difference with `measurement_variance`.
    `last_row` and `previous_row` start at -1, and link each item's rows, to count its repeats.
    """
    count = 0
    for index, anchor in enumerate(anchors):
        best_gain, best_information, best_opponent = -1.0, 0.0, -1
        for column in range(candidates.shape[1]):
            opponent, repeats = candidates[index, column], ask_counts[index, column]
            if repeats < 0:
                continue
            row = last_row[anchor]
            while row >= 0:
                side = 0 if pairs[row, 0] == anchor else 1
                if pairs[row, 1 - side] == opponent:
                    repeats += 1
                row = previous_row[row, side]
            if repeats > ask_counts[index, column] and not fresh:
                continue
            difference, total = mean[anchor] - mean[opponent], variance[anchor] + variance[opponent]
            information = _compute_information(difference, total, lapse_rate, tie_margin)
            if trust:  # a measurement is as informative at any difference
                information += trust * (1 / (measurement_variance + total) - information)
            information *= (1 - correlation) / (1 + repeats * correlation)
            information /= 1 + (repeats - 1) * correlation
            gain = information * (
                importance[anchor] * variance[anchor] ** 2
                + importance[opponent] * variance[opponent] ** 2
            )
            if gain > best_gain:
                best_gain, best_information, best_opponent = gain, information, opponent
        if best_opponent < 0:
            continue
        for side, item in enumerate((np.int64(anchor), np.int64(best_opponent))):
            pairs[count, side] = item
            previous_row[count, side] = last_row[item]
            last_row[item] = count
            variance[item] *= max(0.2, 1 - best_information * variance[item])
        count += 1
        if count == len(pairs):
            break
    return count
