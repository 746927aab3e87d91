import math

import numpy as np
import pytest
from judges import create_simulated_oracle
from synthetic_logs import compute_rank_error, create_flip_oracle, get_win_counts

import duelrank
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.algorithms.inference.permutations.information import compute_curve
from duelrank.algorithms.inference.permutations.win_counts import split_in_halves


@pytest.mark.slow
@pytest.mark.parametrize("seed", [501, 503, 504])
def test_scores_converge_with_very_noisy_judge(seed):
    oracle = create_simulated_oracle("flip", 2000, q=0.4, seed=seed)
    posterior = GaussianPosterior(2000)
    posterior.add_votes(duelrank.top_k(None, oracle, 35, budget=120_000, seed=seed).log.votes())
    scores = []
    for _ in range(4):
        posterior.run_to_convergence()
        scores.append(posterior.mean)
    assert np.abs(np.diff(scores, axis=0)).max() < posterior.noise.score_sd / 2


@pytest.mark.slow
def test_sampled_and_mean_field_curves_match_exact_curve():
    rng, ratios = np.random.default_rng(0), []
    for seed in range(5):
        judge = create_flip_oracle(12, 0.2, seed)
        log = judge.passive_log().against(judge.passive_log(number=1))
        exact, sampled = (
            compute_curve(get_win_counts(log), split_in_halves(log, 1, rng), rng, mode)
            for mode in (False, True)
        )
        assert sampled.find_peak()[1] == pytest.approx(exact.find_peak()[1], abs=0.06)
        field = duelrank.rank(log, method="mean-field").parameters["beta"]
        ratios.append((sampled.beta / exact.beta, field / exact.beta))
    assert np.median(ratios, axis=0) == pytest.approx([1, 1.15], abs=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("q", [0.1, 0.25])
def test_beta_estimates_log_odds_of_flip_rate(q):
    results = [
        duelrank.rank(create_flip_oracle(50, q, seed).passive_log(), method="gibbs")
        for seed in range(3)
    ]
    beta = np.median([result.parameters["beta"] for result in results])
    assert beta == pytest.approx(math.log((1 - q) / q), rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise", "options", "winner"),
    [("flip", {"q": 0.1}, "gibbs"), ("thurstone", {"sigma": 10}, "bradley-terry")],
)
def test_auto_is_near_best_model_for_each_noise(noise, options, winner):
    errors = {"auto": 0, "gibbs": 0, "bradley-terry": 0}
    for seed in range(3):
        judge = create_simulated_oracle(noise, 40, seed=seed, **options)
        for method in errors:
            errors[method] += compute_rank_error(
                duelrank.rank(judge.passive_log(), method=method), judge
            )
    assert errors["auto"] < 1.15 * errors[winner] < max(errors.values())
