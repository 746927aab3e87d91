"""The contract tests for a model."""

import json
from collections.abc import Sequence

import attrs
import numpy as np
import pytest

from duelrank.api import rank
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Model
from duelrank.core.utils.arrays import to_object_array

_ROUND_ROBIN = [(better, worse) for better in range(8) for worse in range(better)]


def _create_log(wins: Sequence[tuple[object, object]]) -> Comparisons:
    """Assign the `wins` to three judges in rotation, for the models that need a judge column."""
    log = Comparisons.from_wins(wins)
    judges = to_object_array(["abc"[row % 3] for row in range(len(log))])
    return attrs.evolve(log, answers=log.answers.with_details(judge=judges))


class ModelContract:
    """Requires the fixture `model`: an instance, or a registered name."""

    def test_ranks_noise_free_round_robin(self, model: Model | str) -> None:
        assert rank(_create_log(_ROUND_ROBIN * 6), method=model, k=3).ranking[:3] == [7, 6, 5]

    def test_same_seed_gives_same_result(self, model: Model | str) -> None:
        log = _create_log(_ROUND_ROBIN[::2])
        first, second = (rank(log, method=model, k=2, seed=5) for _ in range(2))
        assert first.to_dict() == second.to_dict()

    @pytest.mark.parametrize(
        "wins",
        [[("a", "b")], [("a", "b"), ("x", "y")], _ROUND_ROBIN[::3]],
        ids=["single", "disconnected", "sparse"],
    )
    def test_columns_are_consistent_with_order(
        self, model: Model | str, wins: list[tuple[object, object]]
    ) -> None:
        result = rank(_create_log(wins), method=model, k=1)
        rows = json.loads(json.dumps(result.to_dict(), allow_nan=False))["items"]
        assert len({row["item"] for row in rows}) == len(result.log.items)
        for row in rows:
            assert row["rank_low"] is None or row["rank_low"] <= row["rank"] <= row["rank_high"]
            assert row["p_top"] is None or 0 <= row["p_top"] <= 1
        assert (np.diff([row["score"] for row in rows if row["score"] is not None]) <= 0).all()
