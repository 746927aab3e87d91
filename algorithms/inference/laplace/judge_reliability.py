"""How closely each of several judges follows the scores that they produce together.

A judge of slope a picks left with probability logistic(a * score difference + advantage). So 1 is a
typical judge, 0 answers at random and -1 in reverse. Scores and slopes are fitted alternately.
"""

import attrs
import numpy as np

from duelrank.algorithms.inference.config import JUDGES
from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace.newton import LaplaceFit, fit_with_prior
from duelrank.algorithms.inference.observations import Covariates
from duelrank.core.answers import Answers
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.arrays import FloatArray, IntArray
from duelrank.core.utils.logistic import attenuate_logit, compute_logistic

_SLOPE_GRID = np.arange(-12, 17) / 8
# The prior on the grid for each class of judge, of shape (classes, grid).
_PRIORS = np.array([np.exp(-0.5 * ((_SLOPE_GRID - mean) / sd) ** 2) for mean, sd in JUDGES.classes])
_PRIORS /= _PRIORS.sum(axis=1, keepdims=True)
_DEFAULT_MIXTURE = np.array(JUDGES.default_mixture)


@attrs.frozen(eq=False)
class JudgeReliability:
    """`judge_index` has shape (votes,), and indexes `names` and the other arrays.

    `slope` is the posterior mean, and `p_unreliable` the probability that the judge is careless or
    contrary. `infit` is the mean squared residual over its expected value: 1 for a typical judge.
    """

    names: list[str | None]
    judge_index: IntArray
    slope: FloatArray
    p_unreliable: FloatArray
    infit: FloatArray
    converged: bool = True

    def reweight_votes(self, votes: Answers) -> Answers:
        """Return `votes` with less weight for a low slope, and reversed for a negative one."""
        if len(self.names) < 2:  # no other judge to compare with
            return votes
        slope = self.slope[self.judge_index]
        outcome = votes.outcome ^ ((slope < 0) & (votes.outcome != Outcome.TIE.value))
        weight = votes.weights * np.minimum(np.abs(slope), 1)
        return votes.with_outcome(outcome).with_details(weight=weight)


def fit_judge_reliability(
    votes: Answers, item_count: int, sided: bool, covariates: Covariates | None = None
) -> JudgeReliability:
    """Fit a slope for each judge of `votes` on `item_count` items.

    `sided` allows an advantage. `covariates` are the standardized ones of the votes.
    """
    names = [name or None for name in votes.get_detail("judge").tolist()]
    index_of = {name: index for index, name in enumerate(dict.fromkeys(names))}
    judge_index = np.fromiter(map(index_of.__getitem__, names), np.int64, len(names))
    ones = np.ones(len(index_of))
    judges = JudgeReliability(list(index_of), judge_index, ones, np.zeros_like(ones), ones)
    if not len(votes):
        return judges
    advantage = DesignMatrix.from_votes(votes, item_count, sided).can_estimate_advantage()
    fit, mixture = None, _DEFAULT_MIXTURE
    for _ in range(JUDGES.max_iterations):
        weighted, previous = judges.reweight_votes(votes), judges.slope
        design = DesignMatrix.from_votes(weighted, item_count, advantage, covariates)
        fit = fit_with_prior(design, advantage, start=fit)
        prediction = _predict_left_out(fit, weighted, covariates or {})
        judges, mixture = _update_slopes(judges, mixture, votes, prediction)
        if (change := np.abs(judges.slope - previous).max()) < JUDGES.tolerance:
            break
    is_sparse = len(votes) < JUDGES.min_votes_per_item * item_count
    return attrs.evolve(judges, converged=is_sparse or bool(change <= JUDGES.max_residual))


@attrs.frozen(eq=False)
class _Prediction:
    """For each vote: the score difference, its variance, and the first side's advantage."""

    difference: FloatArray
    variance: FloatArray
    advantage: FloatArray

    def compute_logits(self, slope: float) -> FloatArray:
        return attenuate_logit(slope * self.difference + self.advantage, self.variance, slope)


def _predict_left_out(fit: LaplaceFit, votes: Answers, covariates: Covariates) -> _Prediction:
    """Predict each vote by approximate leave-one-out. In-sample fits overrate a random judge."""
    scores, variances = fit.coefficients.scores, fit.laplacian.approximate_variances()
    difference = scores[votes.left] - scores[votes.right]
    advantage = np.where(votes.is_neutral_ground, 0.0, fit.advantage)
    # A careless judge ignores the covariates as well, so the slope applies to their effect too.
    difference += fit.coefficients.compute_offsets(votes, covariates) - advantage
    mean, information, _ = fit.coefficients.compute_moments(difference + advantage)
    variance = variances[votes.left] + variances[votes.right]
    variance /= np.maximum(1 - variance * votes.weights * information, 0.05)
    difference -= variance * votes.weights * (votes.left_share - 0.5 - mean)
    return _Prediction(difference, variance, advantage)


def _update_slopes(
    judges: JudgeReliability, mixture: FloatArray, votes: Answers, prediction: _Prediction
) -> tuple[JudgeReliability, FloatArray]:
    """Return the updated `judges`, and the updated `mixture` weight of each class of judge."""
    won, weights = votes.left_share, votes.weights

    def sum_by_judge(values: FloatArray) -> FloatArray:
        return np.bincount(judges.judge_index, weights * values).astype(np.float64)

    logits = map(prediction.compute_logits, _SLOPE_GRID)
    log_likelihood = np.column_stack([sum_by_judge(won * x - np.logaddexp(0, x)) for x in logits])
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    posterior = likelihood * (mixture @ _PRIORS)
    evidence = posterior.sum(axis=1, keepdims=True)
    posterior /= evidence
    class_counts = (likelihood @ _PRIORS.T * mixture / evidence).sum(axis=0)
    probability = compute_logistic(prediction.compute_logits(1))
    expected = np.maximum(sum_by_judge(probability * (1 - probability)), 1e-12)
    updated = attrs.evolve(
        judges,
        slope=posterior @ _SLOPE_GRID,
        p_unreliable=posterior @ (JUDGES.unreliable_slope > _SLOPE_GRID),
        infit=sum_by_judge((won - probability) ** 2) / expected,
    )
    weight = JUDGES.mixture_pseudo_judges
    return updated, (class_counts + weight * _DEFAULT_MIXTURE) / (len(judges.names) + weight)
