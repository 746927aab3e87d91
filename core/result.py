"""The result of a run or of ranking a log."""

import html
import math
from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any

import attrs
import numpy as np
lazy import pandas as pd

from duelrank.core.approximation import ApproximationSet
from duelrank.core.budget import StopReason
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.core.model import ESTIMATE_COLUMNS, Estimate
from duelrank.core.prediction import OutcomePredictor
from duelrank.core.session_state import LoggedRound
from duelrank.core.utils.arrays import AnyArray, IdArray, IntArray, to_id_array
from duelrank.core.utils.frames import create_data_frame
from duelrank.core.utils.text import (
    escape_unprintable,
    escape_unstorable,
    format_count,
    format_table,
    format_value,
)
from duelrank.core.utils.validation import validate_number

COLUMNS = ("item", "rank", *ESTIMATE_COLUMNS, "comparisons")

_STANDARD_PARAMETERS = ("beta", "capacity", "first_advantage", "disagreements")
_PREVIEW_ROWS = 20
_STOP_MESSAGES = {
    StopReason.BUDGET: "The budget is spent.",
    StopReason.MAX_COST: "The money cap allows no further call.",
    StopReason.MAX_ROUNDS: "The last round is over.",
    StopReason.CONFIDENCE: "The confidence was reached.",
    StopReason.STALLED: "More answers had stopped helping.",
    StopReason.EXHAUSTED: "No pair is left to ask.",
    StopReason.COMPLETE: "The strategy has nothing more to ask.",
    StopReason.QUIT: "Stopped on request.",
    StopReason.INTERRUPTED: "Interrupted.",
    StopReason.FAILED: "The run failed.",
}


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Result:
    """A ranking with its uncertainty, its cost, and the log that it was computed from.

    Attributes:
        k: The number of top items requested, or None for the full order.
        level: The probability that each rank interval covers.
        comparisons: The number of answered questions, without the reused ones.
        reused: The number of answers that were copied from other sessions.
        session: The session's name, if it is stored.
        rounds: The rounds of an elimination strategy.
        unadjusted: The result without covariates, if this one allows for any.
        adjusted: For a leaderboard that allows for no covariate, the result at equal length.
        by_group: The result for each category, if those were requested.
    """

    log: Comparisons
    estimate: Estimate
    k: int | None
    level: float
    comparisons: int
    cost: float = 0.0
    reused: int = 0
    session: str | None = None
    strategy: str | None = None
    stop_reason: StopReason | None = None
    warnings: list[str] = attrs.field(factory=list)
    rounds: Sequence[LoggedRound] = ()
    unadjusted: Result | None = None
    adjusted: Result | None = None
    by_group: Mapping[Any, Result] = attrs.field(factory=dict)

    @property
    def method(self) -> str:
        return self.estimate.method

    @property
    def parameters(self) -> dict[str, Any]:
        defaults = dict.fromkeys(_STANDARD_PARAMETERS)
        return {**defaults, **self.estimate.parameters, **self._deferred_parameters}

    @cached_property
    def _deferred_parameters(self) -> Mapping[str, Any]:
        return self.estimate.compute_deferred_parameters()

    @property
    def _top_count(self) -> int | None:
        """`k`, or the number of survivors if the strategy returns all of them."""
        survivors = self.estimate.diagnostics.survivors
        return self.k if self.k is None or survivors is None else survivors

    @cached_property
    def order(self) -> IdArray:
        """The item ids, best first. Eliminated items come last, and withdrawn ones are omitted."""
        ranked = self.estimate.order
        excluded = np.concatenate((ranked, to_id_array(list(self.log.withdrawn))))
        return to_id_array(
            np.concatenate((ranked, np.delete(np.arange(len(self.log.items)), excluded)))
        )

    @property
    def ranking(self) -> list[Any]:
        """The item keys, best first."""
        return [self.log.items.keys[item] for item in self.order.tolist()]

    @property
    def top(self) -> list[Any]:
        """The keys of the best `k` items, or of all items if `k` is None."""
        return [self.log.items.keys[item] for item in self.order[: self._top_count].tolist()]

    @cached_property
    def approximation_set(self) -> ApproximationSet | None:
        """The plausible orders of the ranked items, or None if the method provides none."""
        if (orders := self.estimate.orders) is None:
            return None
        ranked = self.log.items.select(self.estimate.order.tolist())
        return ApproximationSet(ranked, orders, self.level)

    @cached_property
    def _predictor(self) -> OutcomePredictor:
        return OutcomePredictor.from_estimate(self.estimate, self.log)

    def predict_outcome(
        self,
        left: Any,
        right: Any,
        *,
        neutral: bool = False,
        covariates: Mapping[str, float] | None = None,
    ) -> dict[str, float]:
        """Return the probabilities of "left", "tie" and "right" in one more comparison.

        Args:
            left: The key of the item that is shown first, or is at home.
            right: The key of the other item.
            neutral: Whether to leave out the first position's advantage.
            covariates: The values of fitted covariates, for left against right. The default is 0.
        """
        left_id, right_id = (np.array([self.log.items.get_id(key)]) for key in (left, right))
        if withdrawn := self.log.withdrawn & {left_id.item(), right_id.item()}:
            label = self.log.items.get_label(min(withdrawn))
            raise InputError(f"The item {format_value(label)} was withdrawn, so it has no rank.")
        predictor = self._predictor
        offset = 0.0 if neutral else predictor.advantage
        for name, value in (covariates or {}).items():
            if name not in predictor.coefficients:
                raise create_unknown_name_error("covariate", str(name), predictor.coefficients)
            offset += predictor.coefficients[name] * validate_number(name, value, -math.inf)
        shares = predictor.predict_shares(left_id, right_id, offset)
        share, tie = shares.item(), predictor.predict_ties(shares).item()
        return {
            "left": max(0.0, share - tie / 2),
            "tie": tie,
            "right": max(0.0, 1 - share - tie / 2),
        }

    @cached_property
    def _optional_columns(self) -> dict[str, AnyArray]:
        """The columns that only a reference or covariates add, by item id."""
        columns: dict[str, AnyArray] = {}
        if (reference := self.estimate.parameters.get("reference")) is not None:
            reference_id = self.log.items.get_id(reference)
            columns |= self._predictor.compute_win_rates(reference_id, self.level)
        for name, other in self._alternatives.items():
            ranks = np.full(len(self.log.items), None)
            ranks[other.log.map_ids_to(self.log.items)[other.order]] = range(
                1, len(other.order) + 1
            )
            columns[f"{name}_rank"] = ranks
        return columns

    @property
    def _alternatives(self) -> dict[str, Result]:
        results = {"unadjusted": self.unadjusted, "adjusted": self.adjusted}
        return {name: result for name, result in results.items() if result is not None}

    def rows(self, everything: bool = False, limit: int | None = None) -> list[dict[str, Any]]:
        """Return a dict of `COLUMNS` per item, best first. Its `item` is the item's key.

        A reference item adds `win_rate`, `win_rate_low` and `win_rate_high`, and covariates add
        `unadjusted_rank`. A leaderboard with no covariates has `adjusted_rank`.

        Args:
            everything: Whether a top-k run lists all items, and not only the k that it found.
            limit: The maximum number of rows.
        """
        return self._build_rows(self._get_row_indices(everything, limit))

    def _get_row_indices(self, everything: bool, limit: int | None) -> IntArray:
        is_top_only = self.strategy is not None and not everything
        return np.arange(len(self.order))[: self._top_count if is_top_only else None][:limit]

    def get_row(self, item_id: int) -> dict[str, Any]:
        """Return the row of the item with `item_id`."""
        return self._build_rows(np.flatnonzero(self.order == item_id))[0]

    def _build_rows(self, indices: IntArray) -> list[dict[str, Any]]:
        columns = {**dict.fromkeys(COLUMNS, ()), **self._build_columns(indices)}
        return [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]

    def _build_columns(self, indices: IntArray) -> dict[str, list[Any]]:
        """Return the columns at `indices` of `order`. The estimate's omit unranked items."""
        order, ranked = self.order[indices], indices[indices < len(self.estimate.order)]
        columns = {name: values[ranked] for name, values in self.estimate.columns.items()}
        columns["rank"] = ranked + 1
        votes = self.log.votes().drop_continuations()
        columns["comparisons"] = votes.count_by_item(len(self.log.items))[order]
        columns |= {name: values[order] for name, values in self._optional_columns.items()}
        keys = [self.log.items.keys[item] for item in order.tolist()]
        return {"item": keys, **{name: values.tolist() for name, values in columns.items()}}

    def to_dict(self, everything: bool = False) -> dict[str, Any]:
        """Return the result as JSON values. `everything` is as for `rows`."""
        rows = [
            {**row, "item": escape_unstorable(str(row["item"]))} for row in self.rows(everything)
        ]
        document = {
            "session": self.session,
            "strategy": self.strategy,
            "method": self.method,
            "comparisons": self.comparisons,
            "cost": self.cost,
            "reused": self.reused,
            "stop_reason": self.stop_reason and self.stop_reason.value,
            "warnings": list(self.warnings),
            "parameters": self.parameters,
            "k": self.k,
            "level": self.level,
            "top": self.k and [row["item"] for row in rows[: self._top_count]],
            "items": rows,
        }
        document |= {name: other.to_dict(everything) for name, other in self._alternatives.items()}
        if self.by_group:
            document["by_group"] = {
                escape_unstorable(str(value)): group.to_dict(everything)
                for value, group in self.by_group.items()
            }
        return document

    def to_pandas(self, everything: bool = False) -> pd.DataFrame:
        """Return `rows(everything)` as a data frame, with the items' pandas index, if any."""
        index, ids = self.log.items.index, self.order[self._get_row_indices(everything, None)]
        return create_data_frame(self.rows(everything), None if index is None else index.take(ids))

    def summary(self) -> str:
        """Return a few sentences on what was ranked, the method, the cost and the stop reason."""
        items = format_count(len(self.log.items) - len(self.log.withdrawn), "item")
        subject = items if self.k is None else f"The best {self.k:,} of {items}"
        if (top_count := self._top_count) and top_count != self.k:
            subject = f"{format_count(top_count, 'candidate')} for the best {self.k:,} of {items}"
        if context_count := self.estimate.parameters.get("contexts"):
            subject += f" on {format_count(context_count, 'prompt')}"
        cost = f" costing {self.cost:,.6g}" if self.cost else ""
        reused = f" and {format_count(self.reused, 'reused answer')}" if self.reused else ""
        strategy = f"strategy {self.strategy}, " if self.strategy else ""
        sentences = [
            f"{subject} from {format_count(self.comparisons, 'comparison')}{cost}{reused} "
            f"({strategy}method {self.method})."
        ]
        answer_count = self.comparisons + self.reused
        if self.log.undone and (undone_count := answer_count - len(self.log.votes())):
            verb = "counts" if undone_count == 1 else "count"
            sentences.append(f"Of those, {undone_count:,} no longer {verb}.")
        sentences += self.describe_stop()
        diagnostics = self.estimate.diagnostics
        if diagnostics.confidence is not None:
            is_full_order = self.k in (None, len(self.log.items))
            measure = "share of pairs in order" if is_full_order else "recall"
            sentences.append(f"Expected {measure}: {diagnostics.confidence:.2f}.")
        if diagnostics.capacity is not None and not diagnostics.curve_is_supplementary:
            capacity, beta = diagnostics.capacity, diagnostics.beta
            sentences.append(f"Capacity {capacity:.2f} nats per item, at beta* {beta:.2f}.")
        sentences += self.describe_prior() + self.describe_covariates()
        if diagnostics.note:
            sentences.append(diagnostics.note)
        if diagnostics.guarantee_note:
            verb = "applies" if diagnostics.guarantee else "does not apply"
            sentences.append(f"The paper's guarantee {verb}: {diagnostics.guarantee_note}.")
        return " ".join(sentences)

    def describe_stop(self) -> list[str]:
        """Return a sentence on why the run stopped, or none if this is not a run's result."""
        if self.stop_reason is StopReason.STALLED and self.log.responses is not None:
            return ["More answers on these prompts would add little."]
        return [_STOP_MESSAGES[self.stop_reason]] if self.stop_reason else []

    def describe_prior(self) -> list[str]:
        """Return sentences on how well the initial scores and features agreed with the judge."""
        prior, diagnostics, sentences = self.log.prior, self.estimate.diagnostics, []
        if prior is None or not len(self.log.votes()):
            return []
        if (agreement := diagnostics.initial_score_agreement) is not None:
            sentences.append(
                f"The initial scores have an estimated correlation of {agreement:z.2f} with the "
                "judge."
            )
        explained = diagnostics.prior_explained_variance
        if prior.features is not None and explained is not None:
            subject = "The" if agreement is None else "With them, the"
            sentences.append(
                f"{subject} features explain about {explained:.0%} of the variance in quality."
            )
        return sentences

    def describe_covariates(self) -> list[str]:
        """Return a sentence on the effect of each covariate that was fitted."""
        subject, fitted = ("adjusted ranks", self.adjusted) if self.adjusted else ("ranks", self)
        return [
            f"The {subject} allow for {format_value(name)}, whose coefficient is "
            f"{effect['coefficient']:z.3g} (se {effect['se']:.2g})."
            for name, effect in fitted.estimate.parameters.get("covariates", {}).items()
            if effect["coefficient"] is not None
        ]

    def format_cells(
        self, everything: bool = False, limit: int | None = None, keys: Container[str] | None = None
    ) -> list[list[str]]:
        """Return a header and `rows(everything, limit)` as printable text.

        `keys` selects columns by their key in a row. An interval's key is that of its lower bound.
        """
        return list(map(list, zip(*self.format_columns(everything, limit, keys), strict=True)))

    def format_columns(
        self, everything: bool = False, limit: int | None = None, keys: Container[str] | None = None
    ) -> list[list[str]]:
        """Return `format_cells(everything, limit, keys)` by column."""
        unit = "Elo" if self.estimate.parameters.get("scale") == "elo" else "log-odds"
        column_specs = (
            ("rank", "{}", "rank"),
            ("item", "{}", "item"),
            (f"{self.level * 100:g}% ranks", "{}-{}", "rank_low", "rank_high"),
            (f"score ({unit})", "{:z.2f}", "score"),
            ("std. error", "{:.2f}", "score_se"),
            (f"P(top {self.k})", "{:.2f}", "p_top"),
            ("win rate", "{:.3f}", "win_rate"),
            (f"{self.level * 100:g}% win rates", "{:.3f}-{:.3f}", "win_rate_low", "win_rate_high"),
            ("unadjusted rank", "{}", "unadjusted_rank"),
            ("adjusted rank", "{}", "adjusted_rank"),
            ("comparisons", "{}", "comparisons"),
        )
        columns = self._build_columns(self._get_row_indices(everything, limit))
        columns["item"] = [escape_unprintable(str(key)) for key in columns["item"]]
        texts = [
            [title, *map(template.format, *(columns[name] for name in names), strict=True)]
            for title, template, *names in column_specs
            if columns.get(names[0]) and (keys is None or names[0] in keys)
        ]
        length = max(map(len, texts), default=0)
        for column in texts:
            column += [""] * (length - len(column))
        return texts

    def _build_preview(self) -> tuple[list[list[str]], list[str]]:
        cells = self.format_cells(limit=_PREVIEW_ROWS + 1)
        ellipsis = ["..."] if len(cells) > _PREVIEW_ROWS + 1 else []
        warnings = [f"Warning: {escape_unprintable(warning)}" for warning in self.warnings]
        return cells[: _PREVIEW_ROWS + 1], ellipsis + warnings

    def __repr__(self) -> str:
        cells, notes = self._build_preview()
        return "\n".join([self.summary(), *format_table(cells), *notes])

    def _repr_html_(self) -> str:
        def format_elements(tag: str, texts: list[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        (header, *body), notes = self._build_preview()
        summary, footer = format_elements("p", [self.summary()]), format_elements("p", notes)
        rows = "".join(f"<tr>{format_elements('td', row)}</tr>" for row in body)
        # The classes stop notebooks from reading dollar signs in labels as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{summary}'
            f"<table><tr>{format_elements('th', header)}</tr>{rows}</table>{footer}</div>"
        )
