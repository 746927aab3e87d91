"""The tuned constants of the models.

Changing a value changes results, and for `EpConfig` also the questions that strategies ask. No
benchmark sweeps a single constant: those named here measure a class's values as a whole.
"""

import attrs


@attrs.frozen
class LaplaceConfig:
    """Bradley-Terry by Newton's method.

    benchmarks/interval_coverage.py justifies the priors and the covariance sampling, and
    benchmarks/ranking_speed.py the linear solver. No benchmark covers the identifiability of the
    advantage or the limits of Newton's method.
    """

    default_prior_variance: float = 4.0
    # A leaderboard has few items, often close ones, and selects its pairs. With the wider default,
    # `benchmarks/leaderboard.py stopping` states a higher confidence than it reaches.
    leaderboard_prior_variance: float = 0.05
    prior_pseudo_items: int = 2  # the weight of the default, in well-measured items
    prior_variance_range: tuple[float, float] = (1e-4, 1e4)
    max_skew_variance: float = 2.0  # above this, the first-order skew correction overshoots
    advantage_precision: float = 1.0
    log_nu_precision: float = 0.1
    covariate_precision: float = 0.25  # of the effect of a covariate's median magnitude
    min_covariate_residual: float = 1e-4  # the fraction of its variation that nothing else explains
    design_effect_pseudo_groups: int = 4  # the weight of the pooled effect, in an item's groups

    min_reversed_votes: int = 5
    min_reversed_fraction: float = 0.05
    diffusion_steps: int = 12
    diffusion_tolerance: float = 1e-4

    max_newton_iterations: int = 100
    safe_step: float = 1.0  # a change in logits that cannot overshoot
    max_step: float = 20.0

    max_dense_items: int = 400
    max_separate_columns: int = 4
    max_jacobi_iterations: int = 40
    max_banded_iterations: int = 2000
    max_band_entries: int = 30_000_000
    truncated_bandwidth: int = 4

    pilot_samples: int = 4
    sample_batch_size: int = 20
    sample_count_range: tuple[int, int] = (40, 400)
    max_sampled_cells: int = 40_000_000
    # With a smaller fraction of their variance due to opponents, scores count as independent.
    min_coupled_fraction: float = 0.2


@attrs.frozen
class EpConfig:
    """Expectation propagation, and the confidence that is derived from it.

    `duelrank bench` (recall and stated confidence, in docs/benchmarks.md) and
    `benchmarks/approximate_sorting.py adaptive` (interval coverage) justify most values, and
    benchmarks/position_bias.py those on item biases and probabilities. No benchmark covers
    `max_residual` or the order test, whose threshold is a significance level.
    """

    sweeps_per_update: int = 2
    max_final_updates: int = 20
    final_step: float = 0.5  # undamped, a very noisy judge can make a score oscillate
    tolerance: float = 1e-4  # on an update's mean squared change, in posterior variances
    max_residual: float = 0.04  # a last change above this is reported as non-convergence
    max_negative_curvature: float = 0.15  # unbounded, outliers keep a sweep from converging

    default_score_sd: float = 2.0
    default_lapse_rate: float = 0.05
    default_item_bias_sd: float = 0.6
    default_margin: float = 1.5
    default_tie_margin: float = 0.5
    advantage_prior_variance: float = 0.25
    lapse_prior_votes: int = 4  # per item
    repeat_correlations: tuple[float, ...] = (0, 0.02, 0.05, 0.1, 0.17, 0.28, 0.45, 0.7)
    confident_probability: float = 0.75  # from this stated probability, a win is by the margin

    bet_fractions: tuple[float, ...] = (0.2, 0.45, 0.9)  # for weak to strong judges
    min_forecast_strength: float = 0.3
    order_log_bayes_factor: float = 3.5  # a factor of 33: random votes reach it once in 33 runs
    final_log_bayes_factor: float = 8.0  # after which no more forecasts are scored
    no_order_log_bayes_factor: float = 0.3
    min_forecasts_to_reject: int = 50
    # The log odds of an order are a line in the log Bayes factor. It is steep, since the bets
    # understate the evidence, and it starts high, since a judge is trusted until it can be tested.
    order_logit_slope: float = 6.0
    order_logit_intercept: float = -1.0
    initial_order_logit: float = 5.0  # is added at first, and decays with the forecasts
    items_per_trust_half_life: int = 8  # the half-life, in forecasts, is the item count over this
    untested_sd_factor: float = 1.3  # until an order is detected, the fit relies on its prior

    min_tail_z: float = 1.5
    prior_triangle_checks: int = 10  # after c checks, the expected error rate is 1 / (c + this)
    gain_items: int = 64  # nearest the cutoff, whose remaining questions are valued
    boundary_items: int = 12
    boundary_sweeps: int = 1200


@attrs.frozen
class TierConfig:
    """The model of items in tiers. benchmarks/calibration.py justifies these values."""

    concentration: float = 1.0  # of the Dirichlet process
    merging_sweeps: int = 24
    merging_exponent: float = 1.4
    min_merged_fraction: float = 0.02  # of the items, in each of two tiers that merge in one move
    gaussian_burn_in_sweeps: int = 3
    evidence_draws: int = 1200  # items times sweeps
    evidence_sweep_range: tuple[int, int] = (3, 12)
    fine_concentration: float = 10.0
    fine_log_odds_per_item: float = 0.05  # a prior, since the bound is looser for many small tiers
    max_fine_log_odds: float = 5.0
    # Of tiers against Gaussian scores. Among few items, the votes of either favour tiers a little.
    prior_log_odds: tuple[float, float] = (-1.5, 1.5)
    prior_item_counts: tuple[int, int] = (16, 40)
    warning_log_odds: float = 3.0
    sample_draws: int = 100_000  # items times samples
    sample_count_range: tuple[int, int] = (20, 100)
    max_sampled_cells: int = 1_000_000
    min_tie_fraction: float = 0.7
    tied_recall_exponent: int = 2  # about doubles the expected misses
    decisive_log_odds: float = 20.0
    min_single_tier_fraction: float = 0.75
    min_level_probability: float = 0.5  # at which neighbours in the order are reported as tied


@attrs.frozen
class CycleConfig:
    """The test of one scale. benchmarks/calibration.py justifies these values."""

    window_size: int = 300  # around the cutoff of a top k
    max_path_count: float = 4e6  # of two steps, beyond which some items are skipped
    min_z_score: float = 4.0
    min_variance: float = 0.064
    min_strength: float = 0.08  # many votes also detect noise that is merely not logistic
    # A sort of many items asks few pairs as far apart as the cycles reach.
    sort_item_counts: tuple[int, int] = (100, 500)
    sort_variance_factors: tuple[float, float] = (1.0, 1.6)


@attrs.frozen
class JudgeConfig:
    """The reliability of each judge. benchmarks/unreliable_judges.py justifies these values.

    No benchmark covers `max_residual` or `min_votes_per_item`, which only control a warning.
    """

    # The prior on a judge's slope is a mixture of careful, random and contrary judges.
    classes: tuple[tuple[float, float], ...] = ((1, 0.25), (0, 0.1), (-1, 0.25))  # mean, sd
    default_mixture: tuple[float, ...] = (0.88, 0.08, 0.04)
    mixture_pseudo_judges: int = 25  # the weight of the default, in well-measured judges
    max_iterations: int = 30
    tolerance: float = 0.01  # on the largest change in a slope
    max_residual: float = 0.1  # a last change above this is reported as non-convergence
    min_votes_per_item: int = 2  # with fewer, slopes are unidentified and need not converge
    unreliable_slope: float = 0.4
    contrary_slope: float = -0.4
    min_flag_probability: float = 0.6
    min_flag_votes: int = 10
    split_half_repeats: int = 12


@attrs.frozen
class PermutationConfig:
    """Distributions over permutations, and the blend.

    benchmarks/approximate_sorting.py justifies the sampler, the information curve and the blend,
    and benchmarks/kemeny_vs_igraph.py the annealing. The work limits and the size at which `auto`
    stops blending only bound the running time, and no benchmark justifies their exact values.
    """

    sample_count: int = 1000
    sparse_sweep_cost: int = 10  # of one opponent, in positions of the dense sweep
    max_beta: float = 12.0
    beta_grid_ratio: float = 1.4
    burn_in_sweeps: int = 10
    plateau_tolerance: float = 0.005  # nats per item
    max_exact_work: float = 2e8
    max_split_work: int = 120_000  # splits times the cost of a sweep
    adaptive_moves: int = 1500  # items times sweeps, for each data set and beta of a run's curve
    adaptive_sweep_range: tuple[int, int] = (6, 15)
    second_set_work: int = 160  # simulated data sets times items
    max_run_curve_items: int = 400
    mean_field_iterations: int = 100
    sinkhorn_iterations: int = 10
    annealing_steps: int = 40
    annealing_work: float = 1e9  # about two seconds of sweeps
    cuts_per_item: int = 60
    blend_folds: int = 5
    min_blend_gain: float = 3.0  # in held-out log likelihood, with each pair counted once
    min_gibbs_weight: float = 0.35  # a smaller optimum only corrects for lapses
    # Gibbs is sampled only if its screen has a gain: or, for a log in which at most this fraction
    # of the pairs' majorities contradict the order, at most this small loss.
    max_consistent_upset_fraction: float = 0.05
    min_consistent_screen_gain: float = -1.0
    split_pair_significance: float = 0.01
    auto_blend_max_items: int = 400
    auto_blend_max_rows: int = 100_000


LAPLACE, EP, JUDGES, PERMUTATIONS = LaplaceConfig(), EpConfig(), JudgeConfig(), PermutationConfig()
TIERS, CYCLES = TierConfig(), CycleConfig()
