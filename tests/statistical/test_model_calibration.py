import math

import numpy as np
import pytest
from judges import compute_recall, create_simulated_oracle
from synthetic_logs import get_column, rank_bradley_terry, simulate_votes

import duelrank


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "method"),
    [(300, "bradley-terry"), (300, "robust"), (3000, "bradley-terry"), (3000, "robust")],
)
def test_rank_intervals_cover_true_ranks(n, method):
    oracle = create_simulated_oracle("bradley-terry", n, fresh=True)
    log = duelrank.sort(None, oracle, strategy="random", budget=10 * n, seed=1).log
    estimate = duelrank.rank(log, method=method, k=n // 10).estimate
    true_rank = np.argsort(oracle.true_order())[estimate.order] + 1
    columns = estimate.columns
    covered = (columns["rank_low"] <= true_rank) & (true_rank <= columns["rank_high"])
    assert 0.86 <= covered.mean() <= 0.96
    top_recall = (true_rank[: n // 10] <= n // 10).mean()
    assert columns["p_top"][: n // 10].mean() == pytest.approx(top_recall, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise", "options"),
    [("bradley-terry", {"fresh": True}), ("flip", {"q": 0.03}), ("flip", {"q": 0.1})],
)
def test_confidence_stop_reaches_target_recall(noise, options):
    oracles = [create_simulated_oracle(noise, 200, seed=seed, **options) for seed in range(30)]
    results = [duelrank.top_k(None, oracle, 10, seed=oracle.seed) for oracle in oracles]
    assert np.mean(list(map(compute_recall, results, oracles, strict=True))) >= 0.86
    assert np.mean([result.comparisons for result in results]) <= 15 * 200


@pytest.mark.slow
def test_confidence_accounts_for_top_items_lost_to_lapses():
    oracles = [create_simulated_oracle("flip", 5000, q=0.1, seed=seed) for seed in range(20)]
    results = [duelrank.top_k(None, oracle, 20, strategy="adaptive", seed=1) for oracle in oracles]
    assert np.mean(list(map(compute_recall, results, oracles, strict=True))) >= 0.83


@pytest.mark.slow
@pytest.mark.parametrize("in_order", [False, True])
def test_rank_intervals_cover_true_ranks_on_long_chain(in_order):
    rng, n = np.random.default_rng(5), 2500
    scores = -np.cumsum(rng.exponential(0.3, n)) if in_order else rng.normal(size=n)
    left = np.repeat(np.arange(n - 1), 20)
    result = rank_bradley_terry(simulate_votes(scores, left, left + 1, rng))
    truth = np.argsort(np.argsort(-scores)) + 1
    covered = (get_column(result, "rank_low") <= truth) & (truth <= get_column(result, "rank_high"))
    assert 0.87 <= covered.mean() <= 0.99
    assert result.parameters["prior"] == ("ladder" if in_order else "gaussian")


@pytest.mark.slow
def test_score_intervals_allow_for_a_ladder_too_flat_to_detect():
    rng, n, coverages = np.random.default_rng(5), 2000, []
    scores, left = np.linspace(1, -1, n), np.repeat(np.arange(n - 1), 10)
    for _ in range(5):
        result = rank_bradley_terry(simulate_votes(scores, left, left + 1, rng))
        errors = np.abs(get_column(result, "score") - scores)
        coverages.append(np.mean(errors <= 1.645 * get_column(result, "score_se")))
    assert np.mean(coverages) >= 0.85


@pytest.mark.slow
def test_ballot_errors_match_resampled_voters(write_file):
    rng = np.random.default_rng(0)

    def simulate_election():
        orders = np.argsort(-(np.linspace(1, 0, 8) + rng.gumbel(size=(150, 8)))) + 1
        return rank_bradley_terry(
            write_file("e.soc", "\n".join(f"1: {','.join(map(str, ballot))}" for ballot in orders))
        )

    results = [simulate_election() for _ in range(40)]
    between = np.std([get_column(result, "score") for result in results], axis=0, ddof=1)
    assert get_column(results[0], "score_se").mean() == pytest.approx(between.mean(), rel=0.15)


@pytest.mark.slow
def test_approximation_set_covers_true_order_at_its_level():
    covered_count = 0
    for seed in range(40):
        judge = create_simulated_oracle("flip", 10, q=0.2, seed=seed)
        result = duelrank.rank(judge.passive_log(), method="gibbs", beta=math.log(4))
        covered_count += judge.true_order() in result.approximation_set
        assert judge.true_order()[::-1] not in result.approximation_set
    assert 31 <= covered_count < 40


@pytest.mark.slow
@pytest.mark.parametrize("noise", [{"q": 0.25}, {"sigma": 6}])
def test_rank_intervals_cover_true_ranks_after_adaptive_run(noise):
    inside = []
    for seed in range(8):
        judge = create_simulated_oracle(
            "flip" if "q" in noise else "thurstone", 40, seed=seed, **noise
        )
        result = duelrank.sort(None, judge, budget=300, seed=seed)
        true = np.argsort(judge.true_order())[result.order] + 1
        columns = result.estimate.columns
        inside.append((columns["rank_low"] <= true) & (true <= columns["rank_high"]))
    assert 0.88 <= np.mean(inside) <= 0.99
