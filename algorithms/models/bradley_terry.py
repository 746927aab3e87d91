"""Bradley-Terry: P(i beats j) = logistic(s_i - s_j + the effects of position and covariates).

The scores have a Gaussian prior with an estimated variance, which keeps unbeaten items finite.
Their uncertainty is the Laplace approximation at the mode. docs/models.md has the method.
"""

import math
from functools import partial

import attrs
import numpy as np

from duelrank.algorithms.inference.config import LAPLACE
from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace import newton
from duelrank.algorithms.inference.laplace.confounding import find_confounded_covariates
from duelrank.algorithms.inference.laplace.covariance import (
    Covariance,
    estimate_clustered_covariance,
    widen_covariate_errors,
)
from duelrank.algorithms.inference.laplace.newton import LaplaceFit
from duelrank.algorithms.inference.likelihood import LOG_NU, PairLikelihood
from duelrank.algorithms.inference.observations import (
    Covariates,
    get_covariate_key,
    standardize_covariates,
)
from duelrank.algorithms.models.score_model import ScoreModel, check_sides
from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import create_unknown_name_error
from duelrank.core.model import SCALES, Estimate, InputKind
from duelrank.core.utils.text import format_value
from duelrank.core.warnings import CodedWarning, WarningCode

_FLAT_VARIANCE_RATIO = 0.9  # of posterior to prior, above which neighbours look equal
_TIE_MODELS = ("half", "davidson")


class BradleyTerry(ScoreModel):
    """Scores, standard errors and rank intervals from wins, losses and ties.

    `ties` is "half" (half a win each) or "davidson". `ScoreModel` has the other options.
    """

    name = "bradley-terry"
    supported_inputs = frozenset(
        {InputKind.TIES, InputKind.WEIGHTS, InputKind.GROUPS, InputKind.COVARIATES}
    )
    _solver_name = "The Bradley-Terry fit"

    def __init__(
        self,
        ties: str = "half",
        prior: bool = True,
        advantage: bool | None = None,
        scale: str = "log-odds",
        reference: str | None = None,
    ) -> None:
        super().__init__(prior, advantage, scale, reference)
        self.ties = str(ties).lower()
        if self.ties not in _TIE_MODELS:
            raise create_unknown_name_error("model of ties", self.ties, _TIE_MODELS)

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        log = comparisons.select_votes()
        fit, covariance, design, scales, confounded = self._fit_votes(log, rng)
        estimate = self._build_estimate(log, fit, covariance, k, level, rng)
        nu = math.exp(fit.coefficients.shared.get(LOG_NU, -math.inf))
        estimate = estimate.extend(
            {"nu": nu if self.ties == "davidson" else None}, check_sides(design, log)
        )
        effects, warnings = {}, []
        for name in log.covariates:
            effects[name] = _describe_covariate(
                name, fit, covariance, SCALES[self.scale].unit, scales
            )
            if reason := confounded.get(get_covariate_key(name)):
                message = f"The covariate {format_value(name)} is left out, because {reason}."
                warnings.append(CodedWarning(WarningCode.CONFOUNDED_COVARIATE, message))
        return estimate.extend({"covariates": effects}, warnings) if effects else estimate

    def fit_posterior(
        self, comparisons: Comparisons, rng: np.random.Generator
    ) -> tuple[LaplaceFit, Covariance]:
        """Return the mode and the covariance behind `fit(comparisons, ...)`, which uses `rng`."""
        return self._fit_votes(comparisons.select_votes(), rng)[:2]

    def _fit_votes(
        self, log: Comparisons, rng: np.random.Generator
    ) -> tuple[LaplaceFit, Covariance, DesignMatrix, dict[str, float], dict[str, str]]:
        """Also return the design, and by key each covariate's scale and why it is left out."""
        votes, sided = log.answers, log.sided and self.advantage is not False
        covariates, scales = standardize_covariates(log.covariates)
        design = DesignMatrix.from_votes(votes, len(log.items), sided, covariates)
        advantage = self._select_advantage(design)
        confounded = find_confounded_covariates(design, advantage, scales)
        davidson = self.ties == "davidson" and bool(design.ties.any())
        likelihood = PairLikelihood(design.drop_covariates(confounded))
        initial = LaplaceFit.from_zeros(likelihood, advantage, davidson)
        if log.responses is not None:
            initial = attrs.evolve(initial, default_variance=LAPLACE.leaderboard_prior_variance)
        fit = self._find_mode(initial, log.items)
        covariance = _estimate_covariance(fit, votes, covariates, rng)
        if ladder := _fit_ladder(fit, votes, covariates, rng):
            fit, covariance = ladder
        return fit, covariance, design, scales, confounded


def _describe_covariate(
    name: str, fit: LaplaceFit, covariance: Covariance, unit: float, scales: dict[str, float]
) -> dict[str, float | None]:
    """Return the coefficient of the covariate `name` and its standard error, if it was fitted."""
    if (key := get_covariate_key(name)) not in fit.coefficients.shared:
        return {"coefficient": None, "se": None}
    return {
        "coefficient": unit * fit.coefficients.shared[key] / scales[key],
        "se": unit * covariance.shared_se[key] / scales[key],
    }


def _estimate_covariance(
    fit: LaplaceFit, votes: Answers, covariates: Covariates, rng: np.random.Generator
) -> Covariance:
    compute_residuals = partial(fit.coefficients.compute_residuals, votes, covariates)
    covariance = estimate_clustered_covariance(fit, votes, compute_residuals, rng)
    return widen_covariate_errors(covariance, fit, votes, covariates)


def _fit_ladder(
    fit: LaplaceFit, votes: Answers, covariates: Covariates, rng: np.random.Generator
) -> tuple[LaplaceFit, Covariance] | None:
    """Return a fit with a flat prior, if it shows a trend that the Gaussian prior of `fit` hid.

    Where items are compared only with close opponents, each wins about half its votes. A prior
    estimated from those makes all scores equal, however far apart the ends of the ladder are. If
    such a trend can be neither shown nor ruled out, return `fit` with the flat prior's covariance.
    """
    design = fit.design
    if fit.prior_variance is None or not len(design.low) or not design.is_slow_mixing(fit.scores):
        return None
    ladder = newton.refit_with_flat_prior(fit)
    explained = 2 * design.item_count * fit.prior_variance
    variance_ratio = fit.laplacian.approximate_variances().mean() / fit.prior_variance
    is_flat = variance_ratio > _FLAT_VARIANCE_RATIO
    if (squares := ladder.scores @ ladder.scores) <= explained and not is_flat:
        return None
    covariance = _estimate_covariance(ladder, votes, covariates, rng)
    if squares > explained + 5 * covariance.se @ covariance.se:
        return ladder, covariance
    return (fit, covariance) if is_flat else None
