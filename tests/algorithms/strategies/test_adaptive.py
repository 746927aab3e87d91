import numpy as np
from judges import create_simulated_oracle

import duelrank


def test_large_batch_concentrates_on_few_items():
    oracle = create_simulated_oracle("bradley-terry", 4000, fresh=True, seed=3)
    result = duelrank.top_k(None, oracle, 5, strategy="adaptive", budget=24_000, seed=3)
    recent_counts = result.log.answers[-2000:].count_by_item(4000)
    assert np.sort(recent_counts)[-20:].sum() > recent_counts.sum() / 3
