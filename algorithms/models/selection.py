"""The selection of the default model."""

from collections.abc import Collection, Mapping
from typing import Any

import attrs
import numpy as np

from duelrank.algorithms.inference.config import PERMUTATIONS
from duelrank.core.comparisons import Comparisons
from duelrank.core.model import Diagnostics, Estimate, InputKind, Model, fit_model
lazy from duelrank.algorithms.inference.design_matrix import index_groups
lazy from duelrank.algorithms.inference.pairing import has_adaptive_pairs
lazy from duelrank.algorithms.inference.permutations.information import add_run_curve
lazy from duelrank.algorithms.inference.permutations.win_counts import are_counts, index_pairs
lazy from duelrank.algorithms.models.blend import Blend
lazy from duelrank.algorithms.models.bradley_terry import BradleyTerry
lazy from duelrank.algorithms.models.judges import Judges
lazy from duelrank.algorithms.models.plackett_luce import PlackettLuce
lazy from duelrank.algorithms.models.robust import Robust


@attrs.frozen
class ModelSelection:
    """A model's registered `name` and `options`, and a `note` if it is a substitute."""

    name: str
    note: str | None = None
    options: Mapping[str, Any] = attrs.field(factory=dict)


# benchmarks/order_models.py shows that both directions predict held-out orders best.
_FOR_ORDERS = ModelSelection("plackett-luce", options={"direction": "both"})


def select_model(
    log: Comparisons | None = None, *, option_names: Collection[str] = (), is_study: bool = False
) -> ModelSelection:
    """Select the model for a user who named none.

    Args:
        log: The comparisons. Without them the name may be "auto", which selects when it is fitted.
        option_names: The user's options, which are of bradley-terry or plackett-luce.
        is_study: Whether the log is that of a browser study, whose judges may be careless.
    """
    has_orders = log is not None and log.answers.has_lists
    if option_names:
        is_for_orders = has_orders and "ties" not in option_names
        return _FOR_ORDERS if is_for_orders else ModelSelection("bradley-terry")
    if is_study or (log is not None and log.is_study):
        return ModelSelection("judges")
    if log is None:
        return ModelSelection("auto")
    if log.covariates or log.responses:
        return ModelSelection("bradley-terry")
    if log.fresh is not None or log.prior:  # a strategy chose the pairs, or only robust can fit
        return ModelSelection("robust")
    if has_orders:
        return _FOR_ORDERS
    max_items, max_rows = PERMUTATIONS.auto_blend_max_items, PERMUTATIONS.auto_blend_max_rows
    if len(log) <= max_rows and _is_exported_run(log):
        note = "The pairs look chosen from earlier answers, so they are ranked as a run's are."
        return ModelSelection("robust", note)
    if len(log.items) > max_items or len(log) > max_rows:
        reason = f"Past {max_items} items or {max_rows:,} rows"
    elif not are_counts(log.votes().weights):
        reason = "Since the weights are not plain counts"
    else:
        return ModelSelection("blend")
    note = f"{reason}, Bradley-Terry is used alone and not blended with Gibbs."
    return ModelSelection("bradley-terry", note)


def _is_exported_run(log: Comparisons) -> bool:
    """Return whether `log` has adaptively chosen pairs, and no input that `robust` ignores."""
    votes = log.votes()
    if log.first_set_size is not None or votes.is_neutral_ground.any():
        return False
    is_grouped = "group" in votes.details and index_groups(votes)[1] < len(votes)
    return not is_grouped and has_adaptive_pairs(votes, len(log.items))


class Auto(Model):
    """`robust` for a run; `plackett-luce` for orders; else `blend`, or `bradley-terry` if large."""

    name = "auto"
    supported_inputs = frozenset(InputKind)  # the selected model gives its own warnings
    _selection: ModelSelection | None = None

    def fix_selection(self, log: Comparisons) -> Auto:
        """Return a model that ranks any comparisons with the model that `log` selects."""
        model = Auto()
        model._selection = select_model(log)
        return model

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        selection = self._selection or select_model(comparisons)
        if selection.name == "judges":
            return fit_model(Judges(), comparisons, k, level, rng)
        if selection is _FOR_ORDERS:
            return fit_model(PlackettLuce(**selection.options), comparisons, k, level, rng)
        # Only the selected class is imported: numba is slow to import, and large logs need none.
        name = selection.name
        model = Robust() if name == "robust" else Blend() if name == "blend" else BradleyTerry()
        is_exported_run = name == "robust" and selection.note is not None
        if is_exported_run:  # a run repeats a pair only if its judge is fresh
            pairs = index_pairs(comparisons.votes())
            comparisons = attrs.evolve(comparisons, fresh=bool(pairs.max() + 1 < len(pairs)))
        estimate = fit_model(model, comparisons, k, level, rng)
        if is_exported_run:
            estimate = add_run_curve(estimate, comparisons, deferred=True)
        return estimate.extend(Diagnostics(note=selection.note).to_parameters())
