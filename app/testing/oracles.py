"""The contract tests for an oracle."""

import json
from itertools import cycle
from pathlib import Path
from typing import Any

import pytest
from numpy.typing import ArrayLike

from duelrank.analysis.audit import audit
from duelrank.api import sort
from duelrank.core.budget import Goal
from duelrank.core.oracle import Oracle
from duelrank.core.outcomes import Outcome
from duelrank.core.result import Result
from duelrank.core.strategy import Strategy, Task
from duelrank.execution.sync_runner import run_session
from duelrank.session.config import SessionConfig


class _RandomQuestions(Strategy):
    """Asks about random items. Lists start at the oracle's `max_items`, and shrink to pairs."""

    supports_lists = True

    def start(self, task: Task) -> None:
        super().start(task)
        self._sizes = cycle(range(task.max_items, 1, -max(1, task.max_items // 3)))

    def ask(self, limit: int) -> ArrayLike:
        if (size := next(self._sizes)) == 2:
            return self.task.pairs.sample(1, self.task.rng)
        return self.task.rng.choice(self.task.n, (1, size), replace=False)


def _list_verdicts(result: Result) -> list[tuple[Any, ...]]:
    return [(row.left, row.right, row.outcome, row.shown, row.order) for row in result.log]


class OracleContract:
    """Requires the fixture `oracle`, which is called about 70 times in total.

    If its `max_items` is above 2, it is asked about lists as well as pairs.

    Override the fixture `items` if the oracle has no `own_items` and cannot compare strings.
    """

    @pytest.fixture
    def items(self, oracle: Oracle) -> Any:
        return oracle.own_items() or ["fig", "plum", "apple", "cherry", "apricot"]

    def test_votes_are_counted(self, oracle: Oracle, items: Any) -> None:
        result = sort(items, oracle, strategy="random", budget=8, seed=1)
        assert 0 < result.comparisons == len(result.log.votes()) <= 8

    def test_fingerprint_is_stable_json(self, oracle: Oracle, items: Any) -> None:
        before = json.dumps(oracle.fingerprint(), sort_keys=True)
        sort(items, oracle, budget=2, seed=1)
        assert json.dumps(oracle.fingerprint(), sort_keys=True) == before

    def test_is_deterministic_unless_fresh(self, oracle: Oracle, items: Any) -> None:
        """A nondeterministic oracle must set `fresh`, so that strategies can repeat a pair."""
        if oracle.fresh:
            pytest.skip("the oracle is fresh")
        first, second = (
            _list_verdicts(sort(items, oracle, strategy=_RandomQuestions(), budget=10, seed=1))
            for _ in range(2)
        )
        assert first == second

    def test_cost_is_within_max_call_cost(self, oracle: Oracle, items: Any) -> None:
        config = SessionConfig(items, oracle, Goal(budget=6), _RandomQuestions(), seed=2)
        result, max_call_cost = run_session(config), config.oracle.max_call_cost
        if max_call_cost is None:
            pytest.skip("the oracle has no max_call_cost")
        assert max(row.cost or 0 for row in result.log) <= max_call_cost

    def test_orders_long_and_short_lists(self, oracle: Oracle, items: Any) -> None:
        if oracle.max_items == 2:
            pytest.skip("the oracle takes only pairs")
        result = sort(items, oracle, strategy=_RandomQuestions(), budget=6, seed=3)
        assert any(row.shown and row.order for row in result.log)
        assert not any(row.outcome is Outcome.FAILED for row in result.log)

    def test_copy_for_run_keeps_the_fingerprint(self, oracle: Oracle) -> None:
        assert oracle.copy_for_run().fingerprint() == oracle.fingerprint()

    def test_supports_concurrent_calls(self, oracle: Oracle, items: Any) -> None:
        if oracle.interactive:
            pytest.skip("an interactive oracle takes no concurrent calls")
        assert 0 < sort(items, oracle, strategy="random", budget=8, workers=4).comparisons <= 8

    def test_stored_run_resumes(self, oracle: Oracle, items: Any, tmp_path: Path) -> None:
        store = tmp_path / "contract.db"
        first, second = (
            sort(items, oracle, strategy="random", budget=budget, store=store, session="s")
            for budget in (3, 7)
        )
        assert list(second.log)[: len(first.log)] == list(first.log)
        assert second.comparisons > first.comparisons
        assert audit(store).problems == []
