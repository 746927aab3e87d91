"""The abstract model, the inputs that it declares, and the estimate that it returns."""

import enum
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.outcomes import Outcome
from duelrank.core.prior import PriorKnowledge
from duelrank.core.rank_distribution import RankDistribution
from duelrank.core.utils.arrays import AnyArray, IdArray
from duelrank.core.utils.options import get_constructor_options
from duelrank.core.utils.text import format_count, format_labels
from duelrank.core.warnings import CodedWarning, WarningCode

ESTIMATE_COLUMNS: tuple[str, ...] = ("rank_low", "rank_high", "score", "score_se", "p_top")


class Scale(NamedTuple):
    """The `origin` of a scale of scores, and its `unit`s per unit of log odds."""

    origin: float
    unit: float


SCALES = {"log-odds": Scale(0.0, 1.0), "elo": Scale(1000.0, 400 / math.log(10))}


@attrs.frozen(kw_only=True)
class Diagnostics:
    """The entries of an estimate's `parameters` that the program reads. None means not reported.

    The field names are the public and stored keys, so they never change.

    Attributes:
        confidence: The expected recall of the top k, or fraction of correctly ordered pairs.
        survivors: The number of candidates returned, where it may differ from k.
        beta: The inverse temperature of the Gibbs distribution.
        capacity: The information that two data sets share, in nats per item.
        curve_is_supplementary: Whether `beta` and `capacity` were added to a model that has none.
        initial_score_agreement: The correlation of the initial scores with the judge's scores.
        prior_explained_variance: The fraction of the scores' variance that the prior predicts.
        note: Sentences for the result's summary.
        guarantee: Whether the strategy's published guarantee applies; `guarantee_note` says why.
    """

    confidence: float | None = None
    survivors: int | None = None
    beta: float | None = None
    capacity: float | None = None
    curve_is_supplementary: bool | None = None
    initial_score_agreement: float | None = None
    prior_explained_variance: float | None = None
    note: str | None = None
    guarantee: bool | None = None
    guarantee_note: str | None = None

    def to_parameters(self) -> dict[str, Any]:
        return attrs.asdict(self, filter=lambda _, value: value is not None)


@attrs.frozen(eq=False)
class Estimate:
    """A model's output.

    Attributes:
        method: The model's name.
        order: Item ids, best first.
        columns: Any of `ESTIMATE_COLUMNS`, each aligned with `order`. Scores are in log odds.
        parameters: JSON values, which the result shows and a session stores.
        warnings: Messages for the user, as `CodedWarning`s or plain strings.
        orders: The distribution behind the intervals, with the items as in `order`.
        compute_deferred_parameters: Returns further parameters, which are slow to compute and do
            not affect the ranking. `Result.parameters` calls it, and a session does not store them.
    """

    method: str
    order: IdArray
    columns: Mapping[str, AnyArray] = attrs.field(factory=dict)
    parameters: Mapping[str, Any] = attrs.field(factory=dict)
    warnings: tuple[str, ...] = ()
    orders: RankDistribution | None = None
    compute_deferred_parameters: Callable[[], Mapping[str, Any]] = dict

    @property
    def diagnostics(self) -> Diagnostics:
        """The typed view of `parameters`."""
        names = attrs.fields_dict(Diagnostics)
        return Diagnostics(**{name: self.parameters.get(name) for name in names})

    def extend(self, parameters: Mapping[str, Any], warnings: Iterable[str] = ()) -> Estimate:
        """Return a copy with `parameters` merged in and `warnings` appended."""
        parameters = {**self.parameters, **parameters}
        return attrs.evolve(self, parameters=parameters, warnings=(*self.warnings, *warnings))


class InputKind(enum.StrEnum):
    """What a vote may carry beyond a winner and a loser, and what may be known of an item."""

    TIES = "ties"
    WEIGHTS = "weights"
    PROBABILITIES = "probabilities"
    GROUPS = "groups"
    ORDERS = "orders"
    INITIAL_SCORES = "initial scores"
    FEATURES = "features"
    COVARIATES = "covariates"


class Model(ABC):
    """Turns a table of comparisons into ranks with uncertainty.

    `supported_inputs` declares what `fit` uses. Any other input in a log gives the user a warning.
    Without `InputKind.ORDERS`, `fit` receives the pairs that each order implies.
    """

    supported_inputs: frozenset[InputKind] = frozenset({InputKind.TIES})
    name: str = ""

    def get_options(self) -> Mapping[str, Any]:
        """Return the options that a stored session logs, as JSON values."""
        return get_constructor_options(self, InputError)

    @abstractmethod
    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        """Rank every item.

        Args:
            comparisons: The items and their votes.
            k: The size of the top set for the column `p_top`, or None for no such column.
            level: The probability that a rank interval covers the true rank.
            rng: The only source of randomness, so that a seed determines the result.
        """


def fit_model(
    model: Model, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
) -> Estimate:
    """Call `model.fit`, and add a warning for each kind of input that the model does not use.

    `comparisons`, `k`, `level` and `rng` are passed to `Model.fit`.
    """
    comparisons = comparisons.apply_responses()
    supported = model.supported_inputs | {InputKind.ORDERS}
    is_split = comparisons.answers.has_lists and InputKind.ORDERS not in model.supported_inputs
    log = comparisons.split_orders() if is_split else comparisons
    estimate, warnings = model.fit(log, k, level, rng), []
    if is_split and InputKind.GROUPS not in supported:
        message = (
            f"The method {estimate.method} counts the pairs of each order as independent votes, "
            "which overstates the evidence."
        )
        warnings.append(CodedWarning(WarningCode.UNUSED_INPUT, message))
        supported |= {InputKind.GROUPS}
    for kind in InputKind:
        if kind not in supported and (uses := _describe_uses(log, kind)):
            message = f"The method {estimate.method} ignores the {uses}."
            warnings.append(CodedWarning(WarningCode.UNUSED_INPUT, message))
    return estimate.extend({}, warnings)


def _describe_uses(comparisons: Comparisons, kind: InputKind) -> str | None:
    """Return a phrase for the input of this `kind` in `comparisons`, or None if there is none."""
    prior = comparisons.prior or PriorKnowledge()
    by_kind = {InputKind.INITIAL_SCORES: prior.initial_scores, InputKind.FEATURES: prior.features}
    if kind in by_kind:
        return None if by_kind[kind] is None else f"{kind}, which the method robust uses"
    if kind is InputKind.COVARIATES:
        if not (names := list(comparisons.covariates)):
            return None
        noun = "covariate" if len(names) == 1 else kind
        return f"{noun} {format_labels(names)}, which the method bradley-terry uses"
    count = _count_uses(comparisons.votes(), kind)
    return f"{kind} in {format_count(count, 'row')}" if count else None


def _count_uses(votes: Answers, kind: InputKind) -> int:
    """Count the `votes` with input of this `kind`. Unit weights and singleton groups are none."""
    if kind is InputKind.TIES:
        return int(np.count_nonzero(votes.outcome == Outcome.TIE.value))
    if kind is InputKind.WEIGHTS:
        return int(np.count_nonzero(votes.weights != 1))
    if kind is InputKind.PROBABILITIES:
        return int(np.count_nonzero(~np.isnan(votes.details.get("probability", ()))))
    names = list(filter(None, votes.details.get("group", ())))
    return len(names) if len(set(names)) < len(names) else 0
