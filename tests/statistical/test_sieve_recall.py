import numpy as np
import pytest
from judges import compute_recall, create_simulated_oracle

import duelrank


@pytest.mark.slow
@pytest.mark.parametrize(("q", "min_recall"), [(0.02, 0.9), (0.2, 0.75)])
def test_sieve_recall_and_confidence_under_unknown_noise(q, min_recall):
    recalls, confidences = [], []
    for seed in range(3):
        oracle = create_simulated_oracle("flip", 20_000, q=q, seed=seed)
        result = duelrank.top_k(None, oracle, 35, budget=120_000, seed=seed)
        assert result.strategy == "auto (sieve)"
        assert result.comparisons <= 120_000
        recalls.append(compute_recall(result, oracle))
        confidences.append(result.parameters["confidence"])
    assert np.mean(recalls) >= min_recall
    assert np.mean(confidences) == pytest.approx(np.mean(recalls), abs=0.1)
