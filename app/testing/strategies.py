"""The contract tests that every strategy must pass."""

import json
import random
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from duelrank.analysis.audit import audit
from duelrank.api import top_k
from duelrank.core.outcomes import Outcome
from duelrank.core.result import Result
from duelrank.core.strategy import Strategy
from duelrank.oracles.function import FunctionOracle, ListwiseOracle
from duelrank.session.session import Question, Session

_ITEM_COUNT, _K = 60, 4


def _is_greater(left: int, right: int) -> bool:
    return left > right


def _get_questions(result: Result) -> list[tuple[Any, Any]]:
    return [(row.left, row.right) for row in result.log]


class StrategyContract:
    """Requires the fixture `strategy`: an instance, or a registered name."""

    def test_top_k_is_better_than_chance(self, strategy: Strategy | str) -> None:
        result = top_k(
            range(_ITEM_COUNT), _is_greater, _K, strategy=strategy, budget=30 * _ITEM_COUNT, seed=1
        )
        assert min(result.top[:_K]) >= _ITEM_COUNT // 2

    @pytest.mark.parametrize("budget", [0, 1, _ITEM_COUNT + 7])
    def test_small_budget_gives_complete_result(
        self, strategy: Strategy | str, budget: int
    ) -> None:
        result = top_k(
            range(_ITEM_COUNT), _is_greater, _K, strategy=strategy, budget=budget, seed=1
        )
        assert result.comparisons <= budget
        assert len(set(result.top)) >= _K
        assert sorted(result.ranking) == list(range(_ITEM_COUNT))

    @pytest.mark.parametrize("item_count", [1, 2, 3])
    def test_ranks_very_few_items(self, strategy: Strategy | str, item_count: int) -> None:
        result = top_k(range(item_count), _is_greater, 1, strategy=strategy, budget=20, seed=1)
        assert sorted(result.ranking) == list(range(item_count))

    def test_same_seed_gives_same_questions(self, strategy: Strategy | str) -> None:
        """`start` must reset all state, and all randomness must come from the task."""
        first, second = (
            top_k(
                range(_ITEM_COUNT),
                _is_greater,
                _K,
                strategy=strategy,
                budget=3 * _ITEM_COUNT,
                seed=7,
            )
            for _ in range(2)
        )
        assert _get_questions(first) == _get_questions(second)

    @pytest.mark.parametrize("fresh", [False, True])
    def test_accepts_answers_out_of_order(self, strategy: Strategy | str, fresh: bool) -> None:
        session = Session(
            range(_ITEM_COUNT), _K, strategy=strategy, budget=5 * _ITEM_COUNT, seed=2, fresh=fresh
        )
        pending: list[Question] = []
        rng, answer_count = random.Random(0), 0
        while pending := pending + session.ask(64 - len(pending)):
            question = pending.pop(rng.randrange(len(pending)))
            session.tell(question, (question.left > question.right) != (rng.random() < 0.1))
            answer_count += 1
        assert session.finished
        assert 0 < session.result().comparisons == answer_count

    @pytest.mark.parametrize("outcome", [Outcome.TIE, Outcome.SKIP, Outcome.UNAVAILABLE])
    def test_accepts_answers_without_winner(
        self, strategy: Strategy | str, outcome: Outcome
    ) -> None:
        def judge(left: int, right: int) -> bool | Outcome:
            return outcome if (left + right) % 3 == 0 else left > right

        result = top_k(
            range(_ITEM_COUNT), judge, _K, strategy=strategy, budget=5 * _ITEM_COUNT, seed=3
        )
        assert result.comparisons >= _ITEM_COUNT // 3

    def test_works_with_a_listwise_oracle(self, strategy: Strategy | str) -> None:
        """A strategy that does not set `supports_lists` asks such an oracle about pairs."""
        oracle = ListwiseOracle(lambda items: np.argsort(items)[::-1], max_items=8)
        result = top_k(
            range(_ITEM_COUNT), oracle, _K, strategy=strategy, budget=30 * _ITEM_COUNT, seed=1
        )
        assert min(result.top[:_K]) >= _ITEM_COUNT // 2

    def test_stored_run_resumes_and_passes_audit(
        self, strategy: Strategy | str, tmp_path: Path
    ) -> None:
        calls: list[frozenset[int]] = []

        def judge(lefts: Any, rights: Any) -> Any:
            calls.extend(map(frozenset, zip(lefts, rights, strict=True)))
            return lefts > rights

        store, oracle = tmp_path / "contract.db", FunctionOracle(judge, batched=True)
        for budget in (_ITEM_COUNT // 2, 2 * _ITEM_COUNT):
            result = top_k(
                range(_ITEM_COUNT),
                oracle,
                _K,
                strategy=strategy,
                budget=budget,
                store=store,
                session="s",
            )
        assert len(set(calls)) == len(calls) == result.comparisons
        assert audit(store).problems == []
        assert json.loads(json.dumps(result.to_dict()))["strategy"]
