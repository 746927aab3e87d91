"""The strategies that select another one for each task, and delegate to it."""

from abc import abstractmethod
from collections.abc import Sequence

from numpy.typing import ArrayLike

from duelrank.algorithms.inference.ep.predictors import get_predictors
from duelrank.algorithms.strategies.adaptive import AdaptivePairs
from duelrank.algorithms.strategies.sieve import Sieve, get_max_finalist_count
from duelrank.algorithms.strategies.tournaments import AllPairs
from duelrank.core.answers import Answers
from duelrank.core.budget import StopReason
from duelrank.core.strategy import Progress, Round, Strategy, StrategyDiagnostics, Task
lazy from duelrank.algorithms.strategies import adaptive_leaderboard
lazy from duelrank.algorithms.strategies.adaptive_lists import AdaptiveLists, RerankingLists

# Beyond both limits adaptive is slow, and sieve has enough votes to do without a prior.
_MAX_GUIDED_ITEMS, _MAX_GUIDED_VOTES_PER_ITEM = 100_000, 3


class _DelegatingStrategy(Strategy):
    supports_lists = True

    def _select_list_strategy(self) -> Strategy:
        return AdaptiveLists()

    @abstractmethod
    def _select_pair_strategy(self, task: Task) -> Strategy:
        """Return the strategy for `task`, if its questions are pairs."""

    def start(self, task: Task) -> None:
        super().start(task)
        self._delegate: Strategy
        if _is_plain_leaderboard(task):
            self._delegate = adaptive_leaderboard.AdaptiveLeaderboard()
        elif task.max_items > 2:
            self._delegate = self._select_list_strategy()
        else:
            self._delegate = self._select_pair_strategy(task)
        self.is_self_terminating = self._delegate.is_self_terminating
        self.selects_batches = self._delegate.selects_batches
        self._delegate.start(task)

    def ask(self, limit: int) -> ArrayLike | None:
        return self._delegate.ask(limit)

    def tell(self, answers: Answers) -> None:
        self._delegate.tell(answers)

    def survivors(self) -> ArrayLike | None:
        return self._delegate.survivors()

    def get_progress(self) -> Progress | None:
        return self._delegate.get_progress()

    def get_planned_count(self) -> int | None:
        return self._delegate.get_planned_count()

    def get_stop_reason(self) -> StopReason:
        return self._delegate.get_stop_reason()

    def get_rounds(self) -> Sequence[Round] | None:
        return self._delegate.get_rounds()

    def get_diagnostics(self) -> StrategyDiagnostics:
        return self._delegate.get_diagnostics()


class AdaptiveQuestions(_DelegatingStrategy):
    """Estimates the scores and the judge's noise, and asks the most informative pairs or lists."""

    name = "adaptive"

    def _select_pair_strategy(self, task: Task) -> Strategy:
        return AdaptivePairs()


class Auto(_DelegatingStrategy):
    """Uses the strategy that should need the fewest comparisons, and reports which."""

    name = "auto"

    def get_display_name(self) -> str:
        return f"{self.name} ({self._delegate.get_display_name()})"

    def _select_pair_strategy(self, task: Task) -> Strategy:
        if (
            task.cutoff
            and task.n > get_max_finalist_count(task.cutoff)
            and not task.pairs.is_restricted
            and not _needs_prior(task)
        ):
            return Sieve()
        return AllPairs() if _is_exhaustive_sort(task) else AdaptivePairs()


class Rerank(Auto):
    """As auto, but on lists it weighs the order of the top k, and by default spends little."""

    name = "rerank"

    def _select_list_strategy(self) -> Strategy:
        return RerankingLists()


def _is_plain_leaderboard(task: Task) -> bool:
    """Return whether `task` is a leaderboard of few enough items, with no prior to guide it."""
    if task.responses is None or get_predictors(task.prior) is not None:
        return False
    return task.n <= adaptive_leaderboard.CONFIG.max_item_count


def _needs_prior(task: Task) -> bool:
    """Return whether `task` has a prior that should guide every question, as sieve's cannot."""
    is_small_budget = task.budget is not None and task.budget <= _MAX_GUIDED_VOTES_PER_ITEM * task.n
    is_affordable = is_small_budget or task.n <= _MAX_GUIDED_ITEMS
    return is_affordable and get_predictors(task.prior) is not None


def _is_exhaustive_sort(task: Task) -> bool:
    """Return whether `task` is a sort that must spend a budget covering every possible question."""
    if task.fresh or task.cutoff or task.budget is None or task.goal.target_confidence is not None:
        return False
    return task.budget >= task.n * (task.n - 1) // (1 if task.ordered else 2)
