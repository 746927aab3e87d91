"""`compare_rankings`: how two judges, or two rankings, differ."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from duelrank.algorithms.rank_agreement import (
    compute_kendall_tau,
    estimate_tau_interval,
    find_changed_ranks,
)
from duelrank.algorithms.vote_agreement import VoteAgreement, measure_vote_agreement
from duelrank.api import rank
from duelrank.core.errors import InputError
from duelrank.core.result import Result
from duelrank.core.utils.arrays import IntArray
from duelrank.core.utils.text import (
    escape_unprintable,
    format_count,
    format_labels,
)
from duelrank.core.utils.validation import validate_probability
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.log_columns import CovariatesArgument, LogColumns

_MAX_LISTED_CHANGES = 10
_MATCH_DESCRIPTIONS = {
    "key": "by the given column",
    "row": "row by row",
    "group": "by pair and group",
    "pair": "by pair alone",
}


@attrs.frozen
class PositionBias:
    """A judge's preference for the item shown first. A value is None where it is not known.

    Attributes:
        first_win_rate: The fraction of the decided votes that the first item won.
        first_advantage: The model's estimate, which allows for the items' strength.
    """

    first_win_rate: float | None
    first_advantage: float | None
    first_advantage_se: float | None


@attrs.frozen(eq=False, repr=False, kw_only=True)
class RankingComparison:
    """Two rankings, on the items that both rank.

    Attributes:
        names: What the summary calls the two sides.
        level: The probability that the interval covers, and that a listed rank change is real.
        kendall_tau: The rank correlation, from -1 to 1.
        kendall_tau_interval: Bounds on it for unlimited votes, or None if a model has no intervals.
        agreement: The agreement of the votes themselves.
        rows: For each item, its `rank_a` and `rank_b`, and whether it `differs` beyond its error.
    """

    results: tuple[Result, Result]
    names: tuple[str, str] = ("a", "b")
    level: float
    kendall_tau: float
    kendall_tau_interval: tuple[float, float] | None
    agreement: VoteAgreement
    position_bias: tuple[PositionBias, ...]
    rows: list[dict[str, Any]]
    warnings: list[str]

    @property
    def rank_changes(self) -> list[dict[str, Any]]:
        """The `rows` whose ranks really differ, largest change first."""
        changes = [row for row in self.rows if row["differs"]]
        return sorted(changes, key=lambda row: -abs(row["rank_a"] - row["rank_b"]))

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as JSON values."""
        return {
            "names": list(self.names),
            "methods": [result.method for result in self.results],
            "level": self.level,
            "kendall_tau": self.kendall_tau,
            "kendall_tau_interval": self.kendall_tau_interval and list(self.kendall_tau_interval),
            "agreement": attrs.asdict(self.agreement),
            "position_bias": [attrs.asdict(bias) for bias in self.position_bias],
            "rank_changes": [row["item"] for row in self.rank_changes],
            "warnings": list(self.warnings),
            "items": self.rows,
        }

    def describe(self) -> list[tuple[str, str]]:
        """Return a label and sentences on correlation, agreement, position and rank changes."""
        interval = ""
        if bounds := self.kendall_tau_interval:
            interval = f" ({self.level * 100:g}% interval {bounds[0]:z.2f} to {bounds[1]:z.2f})"
        items = format_count(len(self.rows), "item")
        lines = [
            ("Correlation", f"Kendall's tau is {self.kendall_tau:z.2f}{interval} over {items}."),
            ("Agreement", _describe_agreement(self.agreement)),
        ]
        for name, bias in zip(self.names, self.position_bias, strict=True):
            if bias.first_win_rate is not None:
                lines.append(("Position", _describe_position_bias(name, bias)))
        return [*lines, ("Ranks", _describe_changes(self.rank_changes))] if bounds else lines

    def format_cells(self) -> list[list[str]]:
        """Return a header and `rows` as printable text."""
        header = ["item", *(f"rank in {name}" for name in self.names), "differs"]
        marks = {True: "yes", False: "", None: "-"}
        cells = [
            [row["item"], row["rank_a"], row["rank_b"], marks[row["differs"]]] for row in self.rows
        ]
        return [[escape_unprintable(str(cell)) for cell in row] for row in (header, *cells)]

    def __repr__(self) -> str:
        notes = [text for _, text in self.describe()] + [
            f"Warning: {text}" for text in self.warnings
        ]
        return "\n".join(map(escape_unprintable, notes))


def compare_rankings(
    a: Any,
    b: Any,
    *,
    on: str | None = None,
    level: float = 0.9,
    covariates: CovariatesArgument = None,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> RankingComparison:
    """Compare two rankings, without pooling their votes.

    Args:
        a: A `Result`, or comparisons in any form that `rank` accepts.
        b: The other. Items are matched by label.
        on: The column that identifies a question in both logs. By default, logs of the same pairs
            in the same order are matched row by row, and others by pair and any group.
        level: The probability that the interval covers, and that a listed rank change is real.
        covariates: As for `rank`.
        columns: As for `rank`.
        **options: Further arguments of `rank`, such as `method`, for a side that is not a `Result`.
    """
    level = validate_probability("level", level)
    if on is not None and not isinstance(on, str):
        raise InputError(f"on must be the name of a column, got {on!r}.")
    if isinstance(a, Result) and isinstance(b, Result) and (covariates or columns or options):
        raise InputError("Both sides are results already, so only on and level apply.")
    log_columns, key_column = LogColumns.from_arguments(covariates, on), LogColumns({}, on)
    first, second = (
        side
        if isinstance(side, Result)
        else rank(log_columns.load_log(side, columns), level=level, **options)
        for side in (a, b)
    )
    keys = None
    if on is not None:
        logs = (key_column.load_log(result.log, None, lossless=True) for result in (first, second))
        keys = np.concatenate([key_column.get_categories(log) for log in logs])
    labels, indices, warnings = _match_items(first, second)
    ranks = [np.argsort(np.argsort(side_indices)) + 1 for side_indices in indices]
    tau = compute_kendall_tau(ranks[1][np.argsort(ranks[0])])
    interval, differs = None, [None] * len(labels)
    if first.estimate.orders and second.estimate.orders:
        rng = np.random.default_rng(0)
        # Shuffled, since two results with the same seed have correlated samples.
        samples = (
            rng.permutation(first.estimate.orders.ranks[:, indices[0]]),
            rng.permutation(second.estimate.orders.ranks[:, indices[1]]),
        )
        low, high = estimate_tau_interval(*samples, level, rng)
        interval = min(low, tau), max(high, tau)
        differs = (find_changed_ranks(*samples, 1 - level) & (ranks[0] != ranks[1])).tolist()
    values = zip(labels, ranks[0].tolist(), ranks[1].tolist(), differs, strict=True)
    return RankingComparison(
        results=(first, second),
        level=level,
        kendall_tau=tau,
        kendall_tau_interval=interval,
        agreement=measure_vote_agreement(first.log, second.log, keys),
        position_bias=(_measure_position_bias(first), _measure_position_bias(second)),
        rows=[
            dict(zip(("item", "rank_a", "rank_b", "differs"), row, strict=True)) for row in values
        ],
        warnings=warnings,
    )


def _match_items(first: Result, second: Result) -> tuple[list[str], list[IntArray], list[str]]:
    """Return the labels that both results rank, their indices in each order, and any warning."""
    index_by_labels = []
    for result in (first, second):
        labels, order = result.log.items.labels, result.estimate.order.tolist()
        index_by_labels.append({labels[item]: index for index, item in enumerate(order)})
    shared = [label for label in index_by_labels[0] if label in index_by_labels[1]]
    if len(shared) < 2:
        examples = " against ".join(format_labels(list(side), 3) for side in index_by_labels)
        raise InputError(f"The two rankings must share at least 2 items, got {examples}.")
    warnings: list[str] = []
    if others := sorted(index_by_labels[0].keys() ^ index_by_labels[1].keys()):
        count = format_count(len(others), "item")
        message = f"Left out {count} that only one side ranks: {format_labels(others)}."
        warnings.append(CodedWarning(WarningCode.UNCOMPARED_ITEMS, message))
    return (
        shared,
        [np.array([side[label] for label in shared]) for side in index_by_labels],
        warnings,
    )


def _measure_position_bias(result: Result) -> PositionBias:
    votes = result.log.split_orders().answers.get_decisive_votes()
    weights = votes.weights * ~votes.is_neutral_ground * result.log.sided
    return PositionBias(
        float(np.average(votes.left_share, weights=weights)) if weights.any() else None,
        result.estimate.parameters.get("first_advantage"),
        result.estimate.parameters.get("first_advantage_se"),
    )


def _describe_agreement(agreement: VoteAgreement) -> str:
    matching = f"matched {_MATCH_DESCRIPTIONS[agreement.matched_by]}"
    noun = "implied pair" if agreement.has_lists else "question"
    if agreement.with_ties is None:
        return f"The two share no {noun}, {matching}."
    shared = format_count(agreement.shared_count, f"shared {noun}")
    overall = f"{agreement.with_ties:.0%} of {shared}, {matching}"
    if agreement.decided is None or agreement.decided == agreement.with_ties:
        return f"They agree on {overall}."
    return (
        f"They agree on {agreement.decided:.0%} of the {agreement.decided_count:,} {noun}s that "
        f"both decided. Counting ties, they agree on {overall}."
    )


def _describe_position_bias(name: str, bias: PositionBias) -> str:
    sentence = f"In {name}, the item shown first won {bias.first_win_rate:.0%} of the decided votes"
    if bias.first_advantage is None:
        return f"{sentence}."
    se = f" (se {bias.first_advantage_se:.2f})" if bias.first_advantage_se else ""
    return f"{sentence}, an advantage of {bias.first_advantage:z.2f}{se}."


def _describe_changes(changes: list[dict[str, Any]]) -> str:
    if not changes:
        return "No item's rank differs by more than its uncertainty."
    labels = format_labels([row["item"] for row in changes], _MAX_LISTED_CHANGES)
    return f"The rank really differs for {format_count(len(changes), 'item')}: {labels}."
