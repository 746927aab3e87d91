"""A leaderboard's estimate, with the confidence that stops its run."""

import attrs
import numpy as np

from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Diagnostics, Estimate, InputKind, Model, fit_model
from duelrank.core.rank_distribution import compute_expected_accuracy


def fit_leaderboard(
    model: Model, log: Comparisons, k: int | None, level: float, rng: np.random.Generator
) -> Estimate:
    """As `fit_model(model, log, k, level, rng)`, for a `log` that has responses."""
    context_ids = log.votes().context_ids
    context_count = 0 if context_ids is None else len(np.unique(context_ids))
    if InputKind.GROUPS in model.supported_inputs and "probability" in log.answers.details:
        # A leaderboard is about the verdicts. No model that allows for contexts reads more.
        details = {name: v for name, v in log.answers.details.items() if name != "probability"}
        log = attrs.evolve(log, answers=attrs.evolve(log.answers, details=details))
    estimate = fit_model(model, log, k, level, rng)
    estimate = estimate.extend({"contexts": context_count})
    if estimate.diagnostics.confidence is not None or estimate.orders is None:
        return estimate
    confidence = compute_expected_accuracy(estimate.orders.ranks, k)
    return estimate.extend(Diagnostics(confidence=confidence).to_parameters())
