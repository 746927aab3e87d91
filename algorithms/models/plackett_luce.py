"""Plackett-Luce: Bradley-Terry for orders of any number of items.

The prior, the solver and the errors are Bradley-Terry's. docs/models.md has the method.
"""

import numpy as np

from duelrank.algorithms.inference.laplace.covariance import estimate_clustered_covariance
from duelrank.algorithms.inference.laplace.newton import LaplaceFit
from duelrank.algorithms.inference.order_likelihood import OrderLikelihood
from duelrank.algorithms.models.score_model import ScoreModel, check_sides
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import create_unknown_name_error
from duelrank.core.model import Estimate, InputKind

_DIRECTIONS = ("top", "both")


class PlackettLuce(ScoreModel):
    """Scores and rank intervals from orders: full, partial, best-worst or with ties.

    `direction` is "top", where each order is a series of choices of the best remaining item, or
    "both", which averages that with choices of the worst. `ScoreModel` has the other options.
    """

    name = "plackett-luce"
    supported_inputs = frozenset(
        {InputKind.TIES, InputKind.WEIGHTS, InputKind.GROUPS, InputKind.ORDERS}
    )
    _solver_name = "The Plackett-Luce fit"

    def __init__(
        self,
        direction: str = "top",
        prior: bool = True,
        advantage: bool | None = None,
        scale: str = "log-odds",
        reference: str | None = None,
    ) -> None:
        super().__init__(prior, advantage, scale, reference)
        self.direction = str(direction).lower()
        if self.direction not in _DIRECTIONS:
            raise create_unknown_name_error("direction", self.direction, _DIRECTIONS)

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        log = comparisons.select_votes()
        sided = log.sided and self.advantage is not False
        orders = OrderLikelihood.from_votes(
            log.answers, len(log.items), sided, self.direction == "both"
        )
        initial = LaplaceFit.from_zeros(orders, self._select_advantage(orders.design))
        fit = self._find_mode(initial, log.items)
        covariance = estimate_clustered_covariance(
            fit, log.answers, lambda: orders.compute_residuals(fit.coefficients), rng
        )
        estimate = self._build_estimate(log, fit, covariance, k, level, rng)
        return estimate.extend({"direction": self.direction}, check_sides(orders.design, log))
