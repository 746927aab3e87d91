"""The probabilities of a win, a tie and a loss, from any model's estimate and its log.

It reads only what a session stores, so it serves plugins' models and stored results alike.
"""

from collections.abc import Mapping
from statistics import NormalDist

import attrs
import numpy as np

from duelrank.core.comparisons import Comparisons
from duelrank.core.model import SCALES, Estimate
from duelrank.core.utils.arrays import AnyArray, FloatArray
from duelrank.core.utils.logistic import attenuate_logit, compute_logistic

_MAX_CALIBRATION_PAIRS = 100_000
_SLOPE_GRID = 1.1 ** -np.arange(40.0)
_DEFAULT_SCORE_VARIANCE = 4.0
_SCORE_ITERATIONS = 60
_MIN_SLOPE_GAIN = 2.0  # in log likelihood, to overrule the scale of a model's own scores
_NU_BISECTION_STEPS = 30


@attrs.frozen(eq=False, kw_only=True)
class OutcomePredictor:
    """Predicts comparisons. Its arrays are by item id, and its effects are in log odds.

    Attributes:
        variances: The variances of the `scores`, which are taken as independent.
        coefficients: The effect of each covariate.
        lapse_rate: The probability of a loss that no difference in scores removes.
        score_nu: Davidson's nu, if the model fitted the scores with it.
        tie_nu: The nu that divides the expected share of a win between wins and ties.
    """

    scores: FloatArray
    variances: FloatArray
    advantage: float = 0.0
    coefficients: Mapping[str, float] = attrs.field(factory=dict)
    lapse_rate: float = 0.0
    score_nu: float = 0.0
    tie_nu: float = 0.0

    @classmethod
    def from_estimate(cls, estimate: Estimate, log: Comparisons) -> OutcomePredictor:
        """Return the predictor of `estimate`, calibrated on the votes in `log`."""
        pairs = _sample_pairs(log)
        if "score" in estimate.columns and len(estimate.order) + len(log.withdrawn) == len(
            log.items
        ):
            predictor = _read_scores(estimate, pairs)
        else:
            predictor = _fit_scores_to_order(estimate, pairs)
        return attrs.evolve(predictor, tie_nu=predictor.score_nu or _fit_tie_nu(predictor, pairs))

    def predict_shares(
        self, left: AnyArray, right: AnyArray, offsets: FloatArray | float = 0.0
    ) -> FloatArray:
        """Return P(win) + P(tie) / 2 of the ids `left` against `right`, with logit `offsets`."""
        logits = self.scores[left] - self.scores[right] + offsets
        variances = (self.variances[left] + self.variances[right]) * (left != right)
        return self._convert_logits(attenuate_logit(logits, variances))

    def _convert_logits(self, logits: FloatArray) -> FloatArray:
        shares = compute_logistic(logits)
        if self.score_nu:
            shares = 0.5 + (shares - 0.5) / (1 + self.score_nu * np.sqrt(shares * (1 - shares)))
        return self.lapse_rate + (1 - 2 * self.lapse_rate) * shares

    def predict_ties(self, shares: FloatArray) -> FloatArray:
        """Return P(tie) at `shares`, so that P(tie) = `tie_nu` * sqrt(P(win) * P(loss))."""
        product, nu = shares * (1 - shares), self.tie_nu
        root = np.sqrt(nu**2 * np.maximum(1 - 4 * product, 0) + 16 * product)
        return np.asarray(4 * product * nu / np.maximum(nu + root, 1e-300), np.float64)

    def compute_win_rates(self, reference: int, level: float) -> dict[str, FloatArray]:
        """Return each item's share against `reference`, and its bounds at `level`.

        The shares are at the estimated scores on neutral ground, so they fall with rank.
        """
        logits = self.scores - self.scores[reference]
        radius = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(
            self.variances + self.variances[reference]
        )
        radius[reference] = 0
        return {
            "win_rate": self._convert_logits(logits),
            "win_rate_low": self._convert_logits(logits - radius),
            "win_rate_high": self._convert_logits(logits + radius),
        }

    def predict_votes(self, pairs: Comparisons) -> FloatArray:
        """Return left's expected share of each vote in `pairs`, given position and covariates."""
        votes = pairs.answers
        offsets = np.where(votes.is_neutral_ground, 0.0, self.advantage)
        for name in self.coefficients.keys() & pairs.covariates.keys():
            offsets = offsets + self.coefficients[name] * pairs.covariates[name]
        return self.predict_shares(votes.left, votes.right, offsets)

    def scale_scores(self, slope: float) -> OutcomePredictor:
        """Return a copy with the scores and their errors multiplied by `slope`."""
        return attrs.evolve(self, scores=slope * self.scores, variances=slope**2 * self.variances)


def _sample_pairs(log: Comparisons) -> Comparisons:
    """Return the votes of `log` as pairs, or a fixed sample if they are many."""
    log = log.apply_responses().select_votes()
    if (fraction := _MAX_CALIBRATION_PAIRS / max(1, log.answers.count_pairs())) < 1:
        draws = np.random.default_rng(0).random(len(log))
        log = log.select_rows(draws <= max(fraction, draws.min()))
    return attrs.evolve(log, first_set_size=None).split_orders()


def _read_scores(estimate: Estimate, pairs: Comparisons) -> OutcomePredictor:
    """Return the predictor that the scores and parameters of `estimate` describe."""
    parameters, columns = estimate.parameters, estimate.columns
    unit = SCALES.get(str(parameters.get("scale")), SCALES["log-odds"]).unit
    scores, variances = np.zeros((2, len(pairs.items)))
    scores[estimate.order] = columns["score"] / unit
    if "score_se" in columns:
        variances[estimate.order] = (columns["score_se"] / unit) ** 2
        if len(reference := estimate.order[columns["score_se"] == 0]) == 1 and variances.any():
            # Each error is of a difference from the reference, so it includes the reference's own.
            shared = variances[variances > 0].min() / 2
            variances = np.maximum(variances - shared, 0)
            variances[reference] = shared
    predictor = OutcomePredictor(
        scores=scores,
        variances=variances,
        advantage=(parameters.get("first_advantage") or 0.0) / unit,
        coefficients={
            name: (effect["coefficient"] or 0.0) / unit
            for name, effect in parameters.get("covariates", {}).items()
        },
        lapse_rate=parameters.get("lapse") or 0.0,
        score_nu=parameters.get("nu") or 0.0,
    )
    return _shrink_scores(predictor, pairs)


def _shrink_scores(predictor: OutcomePredictor, pairs: Comparisons) -> OutcomePredictor:
    """Return `predictor` with a slope below 1 on its scores, if that clearly fits `pairs` better.

    Another likelihood, such as one with a margin for ties, may spread the scores too far for this
    one. A slope above 1 would only undo the model's shrinkage.
    """
    observed, weights, likelihoods = pairs.answers.left_share, pairs.answers.weights, []
    for slope in _SLOPE_GRID:
        shares = predictor.scale_scores(slope).predict_votes(pairs).clip(1e-12, 1 - 1e-12)
        likelihoods.append(
            weights @ (observed * np.log(shares) + (1 - observed) * np.log1p(-shares))
        )
    likelihoods[0] += _MIN_SLOPE_GAIN
    return predictor.scale_scores(_SLOPE_GRID[np.argmax(likelihoods)])


def _fit_scores_to_order(estimate: Estimate, pairs: Comparisons) -> OutcomePredictor:
    """Return a predictor for a model with no scores, from rough ones that are sorted to its order.

    A slope on the ranks would overstate, since the order was fitted to the same votes.
    """
    votes, item_count = pairs.answers, len(pairs.items)
    ids, weights, observed = np.concatenate(votes.item_ids), votes.weights, votes.left_share
    scores, prior_variance = np.zeros(item_count), _DEFAULT_SCORE_VARIANCE
    for _ in range(_SCORE_ITERATIONS):  # damped Jacobi steps, with an estimated Gaussian prior
        shares = compute_logistic(scores[votes.left] - scores[votes.right])
        residual, curvature = weights * (observed - shares), weights * shares * (1 - shares)
        gradient = np.bincount(ids, np.concatenate((residual, -residual)), item_count)
        variances = 1 / (np.bincount(ids, np.tile(curvature, 2), item_count) + 1 / prior_variance)
        scores += 0.5 * variances * (gradient - scores / prior_variance)
        squares = float(scores @ scores + variances.sum())
        prior_variance = (squares + _DEFAULT_SCORE_VARIANCE) / (item_count + 1)
    descending, ranked_count = np.sort(scores)[::-1], len(estimate.order)
    scores = np.full(item_count, descending[min(ranked_count, item_count - 1) :].mean())
    scores[estimate.order] = descending[:ranked_count]
    return _shrink_scores(OutcomePredictor(scores=scores, variances=variances), pairs)


def _fit_tie_nu(predictor: OutcomePredictor, pairs: Comparisons) -> float:
    """Return the nu at which `predictor` expects as many ties as `pairs` has."""
    weights = pairs.answers.weights
    if not (tie_count := weights @ (pairs.answers.left_share == 0.5)):
        return 0.0
    # One more decisive vote, so that a few ties do not make a tie certain.
    tie_count *= weights.sum() / (weights.sum() + 1)
    shares, low, high = predictor.predict_votes(pairs), -15.0, 15.0
    for _ in range(_NU_BISECTION_STEPS):
        middle = (low + high) / 2
        expected = weights @ attrs.evolve(predictor, tie_nu=np.exp(middle)).predict_ties(shares)
        low, high = (middle, high) if expected < tie_count else (low, middle)
    return float(np.exp(low))
