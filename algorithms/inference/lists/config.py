"""The constants of inference on orders. benchmarks/listwise.py measures them together."""

import attrs


@attrs.frozen
class ListConfig:
    """Scores, noise and position effects are in standard deviations of the scores."""

    noise_sd: float = 0.5  # the median of a log-normal prior
    noise_log_sd: float = 0.7
    min_noise_sd: float = 0.03
    max_noise_sd: float = 20.0
    lapse_rate: float = 0.01  # the median of a logit-normal prior
    lapse_logit_sd: float = 1.2
    max_lapse_rate: float = 0.4
    position_sd: float = 0.3  # of the difference between the first and the last position
    order_log_odds: float = 2.0  # against a judge that only guesses, before any vote
    sweeps_per_update: int = 4
    max_final_updates: int = 30
    tolerance: float = 1e-3  # of the mean squared change of the scores, in standard errors
    max_residual: float = 0.05
    variance_factor: float = 1.15  # for the errors that items of one list share
    top_outlier_rate: float = 0.2  # of the top k, which the confidence assumes a prior to miss
    tier_grid_size: int = 16
    max_tier_items: int = 400  # the best measured, which the check for tiers reads
    tier_log_odds: float = -1.5  # before any vote
    min_tier_log_odds: float = -2.0  # below which a tier is not allowed for
    tier_widths: tuple[float, ...] = (0.0, 0.2, 0.4, 0.8)  # relative to the noise
    tier_width_weights: tuple[float, ...] = (0.91, 0.03, 0.03, 0.03)
    max_samples: int = 400
    max_sampled_scores: int = 2_000_000
    min_tie_rate: float = 0.6  # among uncertain pairs, from which the judge declares them tied
    max_tie_votes: int = 100  # the latest, which estimate that rate
    prior_checks: float = 2.0  # passed checks of transitivity that a judge is credited with
    min_checks: int = 4  # from which a judge with no cycle is verified


LISTS = ListConfig()
