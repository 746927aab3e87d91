"""The algorithms of Eriksson (2013), "Learning to Top-K Search using Pairwise Comparisons"."""

import math

import numpy as np

from duelrank.algorithms.strategies.base import PairGenerator, RoundBased, build_pairs
from duelrank.core.errors import InputError
from duelrank.core.strategy import Guarantee, StrategyDiagnostics, Task
from duelrank.core.utils.arrays import IdArray, to_id_array
from duelrank.core.utils.validation import validate_integer, validate_number, validate_probability
from duelrank.core.warnings import CodedWarning, WarningCode

_MAX_CANDIDATE_DRAWS = 5


class Insertion(RoundBased):
    """Eriksson's noise-free search (Lemma 1): binary insertion into the k best so far.

    The lemma bounds the number of comparisons by n ceil(log2(k + 1)).

    Args:
        shortcut: Whether to compare each item with the k-th best first. That brings the count
            close to n, although an item that enters the top k needs one more comparison.
    """

    name = "insertion"

    def __init__(self, shortcut: bool = True) -> None:
        self.shortcut = shortcut

    def run(self) -> PairGenerator[None]:
        n, k = self.task.n, self.task.cutoff or self.task.n
        top_items: list[int] = []
        self._top_items, self._unprocessed = top_items, self.rng.permutation(n).tolist()
        while self._unprocessed:
            low, high = 0, len(top_items)
            # Most of the first 2 k items enter the top k, so the shortcut would cost them more.
            use_shortcut = self.shortcut and n - len(self._unprocessed) >= 2 * k
            while low < high:
                middle = high - 1 if use_shortcut and high == k else (low + high) // 2
                is_better = (yield [(self._unprocessed[-1], top_items[middle])]).share[0] == 1
                low, high = (low, middle) if is_better else (middle + 1, high)
            top_items.insert(low, self._unprocessed.pop())
            del top_items[k:]
        self.close_round(top_items)

    def survivors(self) -> list[int] | None:
        return None if self._generator is None else self._top_items + self._unprocessed


class AdaptiveReduce(RoundBased):
    """Eriksson's Algorithm 2: one round of voting, which drops about half of the items.

    Args:
        voters: A round of n items draws `voters` * ln n candidate voters. The default reproduces
            the comparison counts of the paper's Table 1 (see docs/benchmarks.md).
        theorem: Whether to use the constants of the paper's theorems instead. Requires `q`.
        q: The judge's error rate.
        alpha: The probability with which the theorem's guarantee may fail.
    """

    name = "adaptive-reduce"
    returns_all_survivors = True

    def __init__(
        self,
        voters: float = 11.5,
        theorem: bool = False,
        q: float | None = None,
        alpha: float = 0.05,
    ) -> None:
        self.voters = validate_number("voters", voters, 0.1)
        self.theorem = theorem
        self.q = None if q is None else validate_number("q", q, 0, 0.499)
        self.alpha = validate_probability("alpha", alpha)
        if theorem and q is None:
            raise InputError("theorem=true requires the option q, the judge's error rate.")

    def start(self, task: Task) -> None:
        super().start(task)
        self._is_finished = False
        self._warnings: list[str] = []

    def run(self) -> PairGenerator[None]:
        survivors = yield from self._reduce_items(to_id_array(np.arange(self.task.n)))
        self._is_finished = survivors is not None

    def _reduce_items(self, items: IdArray) -> PairGenerator[IdArray | None]:
        """Close one round and return its survivors, or None if no vote could reduce `items`."""
        n = len(items)
        factor = 16 / (0.5 - (self.q or 0)) ** 2 + 32 if self.theorem else self.voters
        candidate_count = min(n, math.ceil(factor * math.log(n)))
        for _ in range(_MAX_CANDIDATE_DRAWS if candidate_count < n else 1):
            candidates = self.rng.choice(n, candidate_count, replace=False)  # step 1
            # A win is 2 half points, so that a tie or a missing vote gives 1 to each item.
            half_points = np.zeros((candidate_count, n), np.uint8)
            for row, candidate in enumerate(candidates):  # step 2
                # No item is compared with itself, and two candidates are compared once.
                others = np.delete(np.arange(n), candidates[: row + 1])
                verdicts = yield build_pairs(items[others], items[candidate])
                half_points[row, others] = 2 - 2 * np.nan_to_num(verdicts.share, nan=0.5)
                half_points[row, candidates[:row]] = 2 - half_points[:row, candidate]
            win_counts = half_points.sum(axis=1) / 2
            is_voter = (n / 4 <= win_counts) & (win_counts <= 3 * n / 4)  # step 3
            voters = candidates[is_voter]
            # Step 4 reuses the answers of step 2. A voter's vote on itself is a tie.
            vote_counts = len(voters) - half_points[is_voter].sum(axis=0) / 2
            vote_counts[voters] -= 0.5
            survivors: IdArray = items[vote_counts >= len(voters) / 2]  # step 5
            if 0 < len(survivors) < n:
                self.close_round(survivors, items[voters], candidates=items[candidates].tolist())
                return survivors
        reason = "the vote kept all of them or none"
        if not len(voters):
            reason = "no candidate voter won between 25% and 75% of its comparisons"
        message = f"The search stopped at {n:,} items: {reason}."
        self._warnings.append(CodedWarning(WarningCode.ELIMINATION_STOPPED, message))
        return None

    def get_diagnostics(self) -> StrategyDiagnostics:
        violation = self._find_violated_condition()
        guarantee = Guarantee(violation is None, violation or self._describe_guarantee())
        return StrategyDiagnostics(guarantee=guarantee, warnings=tuple(self._warnings))

    def _describe_guarantee(self) -> str:
        claim = "the top eighth is kept and the bottom eighth is dropped"
        return f"with probability {1 - self.alpha:g} {claim}"

    def _find_violated_condition(self) -> str | None:
        """Return why the theorem does not apply to this run, or None if it does."""
        if not self.theorem or self.q is None:
            return "the constants are those of the paper's experiments, not of its theorems"
        min_size, max_q = self._compute_limits(n := self.task.n)
        if n <= min_size:
            return f"the theorem needs more than {min_size:,.0f} items at alpha = {self.alpha:g}"
        if self.q > max_q:
            return f"the theorem allows q up to {max(0, max_q):.3f} for {n:,} items"
        return None if self._is_finished else "the search did not finish"

    def _compute_limits(self, n: int) -> tuple[float, float]:
        """Return Theorem 4.1's minimum item count, and its maximum q for `n` items."""
        max_q = _compute_max_q(n, self.alpha, self.alpha, 0.75 * n - 1)
        return _compute_min_size(self.alpha), max_q


class RobustAdaptive(AdaptiveReduce):
    """Eriksson's Algorithm 3: rounds of voting until fewer than `stop_below` items remain.

    Args:
        stop_below: By default 50, as in the paper's experiments, or 1.4 k if that is more. With
            `theorem`, Theorem 4.2's size is used instead.
        voters, theorem, q, alpha: As for `AdaptiveReduce`.
    """

    name = "robust-adaptive"

    def __init__(
        self,
        voters: float = 11.5,
        stop_below: int | None = None,
        theorem: bool = False,
        q: float | None = None,
        alpha: float = 0.05,
    ) -> None:
        super().__init__(voters, theorem, q, alpha)
        self.stop_below = (
            None if stop_below is None else validate_integer("stop_below", stop_below, 2)
        )

    def run(self) -> PairGenerator[None]:
        stop_size = self.stop_below or max(50, 1.4 * (self.task.cutoff or 0))
        if self.theorem:
            stop_size = math.floor(self._compute_limits(self.task.n)[0]) + 1
        items: IdArray | None = to_id_array(np.arange(self.task.n))
        while items is not None and len(items) >= stop_size:
            items = yield from self._reduce_items(items)
        self._is_finished = items is not None

    def _describe_guarantee(self) -> str:
        claim = f"the search ends at the top {self._compute_limits(self.task.n)[0]:,.0f} or fewer"
        return f"with probability {1 - self.alpha:g} {claim}"

    def _compute_limits(self, n: int) -> tuple[float, float]:
        """Return Theorem 4.2's stopping size, which Algorithm 3 misprints, and its maximum q."""
        round_alpha = self.alpha * math.log(8 / 7) / math.log(max(n, 2))
        max_q = _compute_max_q(n, round_alpha, self.alpha, 0.75 * n + 1)
        return _compute_min_size(round_alpha), max_q


def _compute_min_size(alpha: float) -> float:
    return max(4 / alpha, 64 * math.log(4 / alpha) + 2 * math.log(64) - 2)


def _compute_max_q(n: int, round_alpha: float, alpha: float, divisor: float) -> float:
    voter_count_bound = 0.5 - (4 * math.log(4 * n / round_alpha) / n) ** 2
    voter_rank_bound = (n / 8 - math.sqrt((n - 1) / 2 * math.log(16 * n / alpha))) / divisor
    return min(voter_count_bound, voter_rank_bound)
