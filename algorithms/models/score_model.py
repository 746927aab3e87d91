"""What the models that Newton's method fits have in common: options, and the estimate of a fit."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from duelrank.algorithms.inference import rank_statistics
from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace import newton
from duelrank.algorithms.inference.laplace.covariance import Covariance
from duelrank.algorithms.inference.laplace.newton import LaplaceFit
from duelrank.algorithms.inference.observations import ADVANTAGE
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.items import Items
from duelrank.core.model import SCALES, Estimate, Model
from duelrank.core.utils.arrays import argsort_descending
from duelrank.core.utils.text import format_labels, format_value
from duelrank.core.warnings import CodedWarning, WarningCode, create_convergence_warning

_MIN_VOTES_FOR_SIDE_WARNING = 10
_MAX_BOUNDED_COEFFICIENT = 15
_WINLESS_SIDE = CodedWarning(
    WarningCode.ONE_SIDE_ALWAYS_WINS,
    "The same side won every comparison that was decided. The log is assumed to list winners on "
    "that side. If the judge always picks that side, the ranks are meaningless.",
)
_ONE_SIDED_JUDGE = CodedWarning(
    WarningCode.ONE_SIDE_ALWAYS_WINS,
    "The judge picked the same position in every comparison that it decided, so the ranks are "
    "meaningless.",
)


class ScoreModel(Model):
    """A model with a score for each item, and the Laplace approximation of their errors.

    Without the `prior` it is plain maximum likelihood. The first position's `advantage` is by
    default estimated if it is identifiable. Scores are on the `scale` "log-odds" or "elo", relative
    to their mean or a `reference` item.
    """

    _solver_name: str

    def __init__(
        self,
        prior: bool = True,
        advantage: bool | None = None,
        scale: str = "log-odds",
        reference: str | None = None,
    ) -> None:
        self.scale = str(scale).lower()
        if self.scale not in SCALES:
            raise create_unknown_name_error("scale", self.scale, SCALES)
        if prior not in (True, False) or advantage not in (True, False, None):
            values = format_value((prior, advantage))
            raise InputError(f"prior and advantage must be True or False, got {values}.")
        self.prior, self.advantage, self.reference = prior, advantage, reference

    def with_reference(self, reference: str | None) -> Self:
        """Return a copy whose scores are relative to the item `reference`, or to their mean."""
        model = copy.copy(self)
        model.reference = reference
        return model

    def _select_advantage(self, design: DesignMatrix) -> bool:
        """Return whether to fit the first position's advantage to `design`."""
        advantage = design.can_estimate_advantage()
        if self.advantage and not advantage:
            raise InputError(
                "advantage=True, but these votes cannot separate the first side's advantage from "
                "strength. That needs known sides, items that appear on both, and wins for both."
            )
        return advantage

    def _find_mode(self, initial: LaplaceFit, items: Items) -> LaplaceFit:
        """Iterate from `initial`, a fit of the votes on `items`, to the mode."""
        if self.prior:
            return newton.maximize_posterior(initial, update_prior=True)
        design, reason = initial.design, "the advantage or the probability of a tie is unbounded"
        if design.covariate_keys:
            reason = f"a covariate's coefficient, {reason}"
        has_ties = design.ties > 0
        labels = design.find_strong_components(
            (design.wins > 0) | has_ties, (design.losses > 0) | has_ties
        )
        if labels.any():
            outside = np.flatnonzero(labels != np.bincount(labels).argmax()).tolist()
            names = format_labels([items.get_label(item) for item in outside])
            reason = f"paths of wins do not lead both to and from {names}"
        else:
            with suppress(np.linalg.LinAlgError):
                fit = newton.maximize_posterior(initial.remove_priors())
                if (np.abs(fit.coefficients.shared_values) < _MAX_BOUNDED_COEFFICIENT).all():
                    return fit
        raise InputError(
            f"Maximum likelihood has no finite solution, because {reason}. Use prior=True."
        )

    def _build_estimate(
        self,
        log: Comparisons,
        fit: LaplaceFit,
        covariance: Covariance,
        k: int | None,
        level: float,
        rng: np.random.Generator,
    ) -> Estimate:
        """Return the estimate for the votes in `log`, from their `fit` and its `covariance`."""
        # Rounded so that floating-point error does not order equal scores. Adding 0 removes -0.
        scores, components = fit.scores.round(12) + 0.0, fit.design.components
        samples = rank_statistics.sample_ranks(scores, covariance.scale, rng)
        columns = rank_statistics.compute_rank_columns(samples, k, level, rng)
        warnings = rank_statistics.check_graph(log.answers, log.items, columns, components)
        if not (fit.converged and covariance.converged):
            warnings.append(create_convergence_warning(self._solver_name))
        order, se, (origin, unit) = argsort_descending(scores), covariance.se, SCALES[self.scale]
        parameters = self._get_parameters(fit, covariance)
        if self.reference is not None:
            reference = log.items.get_id(self.reference, "reference item")
            parameters["reference"] = log.items.get_label(reference)
            scores, se = scores - scores[reference], covariance.compute_contrast_se(reference)
        columns |= {"score": origin + unit * scores, "score_se": unit * se}
        columns = rank_statistics.sort_columns(columns, order)
        samples = rank_statistics.add_component_offsets(samples, components, rng)
        return Estimate(
            self.name, order, columns, parameters, tuple(warnings), samples.select_items(order)
        )

    def _get_parameters(self, fit: LaplaceFit, covariance: Covariance) -> dict[str, Any]:
        shared, unit = fit.coefficients.shared, SCALES[self.scale].unit
        is_sided = ADVANTAGE in shared
        return {
            "prior": "gaussian" if fit.prior_variance else "ladder" if self.prior else None,
            "scale": self.scale,
            "spread": unit * fit.prior_variance**0.5 if fit.prior_variance else None,
            "first_advantage": unit * shared[ADVANTAGE] if is_sided else None,
            "first_advantage_se": unit * covariance.shared_se[ADVANTAGE] if is_sided else None,
            "design_effect": covariance.design_effect,
        }


def check_sides(design: DesignMatrix, log: Comparisons) -> Sequence[str]:
    """Return a warning if the same side won every decided vote in `design`, which is of `log`."""
    is_suspect = design.counts.sum() >= _MIN_VOTES_FOR_SIDE_WARNING and design.has_winless_side
    # A run records the order of presentation, whereas a file may list the winner first.
    warning = _WINLESS_SIDE if log.fresh is None else _ONE_SIDED_JUDGE
    return [warning] if is_suspect else []
