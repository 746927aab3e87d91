"""A table of comparisons, from a session's log or from a file."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import attrs
import numpy as np
lazy import pandas as pd

from duelrank.core.answers import NO_ID, NUMBER_DETAILS, Answers
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.order import NO_RANK
from duelrank.core.orders import get_unordered_mask, select_voted_items, to_pair_votes
from duelrank.core.outcomes import Outcome
from duelrank.core.prior import PriorKnowledge
from duelrank.core.responses import Responses
from duelrank.core.utils.arrays import (
    AnyArray,
    BoolArray,
    FloatArray,
    IdArray,
    to_id_array,
    to_object_array,
)
from duelrank.core.utils.frames import create_data_frame
from duelrank.core.utils.text import format_count, format_value
from duelrank.core.warnings import CodedWarning, WarningCode

SIDE_SIGN = "(side sign)"
"""The extra column that is -1 where an answer's left item is its source row's right, and else 1.

A row with a verdict for each order of presentation gives such answers. Their other extra columns
are as the row has them, so a covariate such as length_a - length_b is multiplied by this sign.
"""
TEXT_PREFIX, NUMBER_PREFIX = "(text) ", "(number) "
"""Before the name of an extra column, these require its type, which is otherwise inferred."""


@attrs.frozen
class Row:
    """One logged answer. `left` and `right` are the keys of its items.

    For a question on more than two items, those and `outcome` concern only the first two. `shown`
    then has all the keys, and `order` the verdict: tuples of tied keys, best first.
    `unordered` has the keys that the judge put in no order among themselves, as the losers of a
    best-of-m question are. They form one entry of `order`. An item that was not judged is in none.
    In a leaderboard, `context` is the key of the question's context.
    """

    left: Any
    right: Any
    outcome: Outcome
    undone: bool = False
    judge: str | None = None
    cost: float | None = None
    latency: float | None = None
    note: str | None = None
    group: str | None = None
    probability: float | None = None
    weight: float | None = None
    round: float | None = None
    reused_session_id: float | None = None
    reused_seq: float | None = None
    extras: Any = attrs.field(default=None, converter=attrs.converters.optional(json.loads))
    shown: tuple[Any, ...] | None = None
    order: tuple[tuple[Any, ...], ...] | None = None
    unordered: tuple[Any, ...] = ()
    context: Any = None


@attrs.frozen(eq=False, repr=False)
class Comparisons:
    """All answers in log order, including those that are not votes. Iteration yields `Row`s.

    Attributes:
        undone: The indices of the retracted rows.
        sided: Whether the left item is the one that was shown first.
        fresh: The oracle's `fresh` property, or None if the log is not from a session.
        readings: A description of how each input file was interpreted.
        ordered: The oracle's `ordered` property.
        first_set_size: If this is two concatenated data sets, the number of votes in the first.
        withdrawn: The ids of the withdrawn items.
        is_study: Whether the log is that of a browser study, or is its export.
        prior: The items' initial scores and features, if any.
        extra_columns: The source's columns that the caller requested, and then also `SIDE_SIGN`.
            Each has a value for each answer: floats with NaN if it is numeric, or text with None.
        covariates: Numbers that may sway the judge, such as a difference in length. Each has a
            value for each answer, for the left item against the right.
        responses: In a leaderboard, the contexts that `answers.context_ids` refer to, and which
            items have a response to each.
    """

    items: Items
    answers: Answers
    undone: frozenset[int] = frozenset()
    sided: bool = True
    fresh: bool | None = None
    warnings: tuple[str, ...] = ()
    readings: tuple[str, ...] = ()
    ordered: bool = attrs.field(default=False, kw_only=True)
    first_set_size: int | None = attrs.field(default=None, kw_only=True)
    withdrawn: frozenset[int] = attrs.field(default=frozenset(), kw_only=True)
    is_study: bool = attrs.field(default=False, kw_only=True)
    prior: PriorKnowledge | None = attrs.field(default=None, kw_only=True)
    extra_columns: Mapping[str, AnyArray] = attrs.field(factory=dict, kw_only=True)
    covariates: Mapping[str, FloatArray] = attrs.field(factory=dict, kw_only=True)
    responses: Responses | None = attrs.field(default=None, kw_only=True)

    @classmethod
    def from_wins(cls, wins: Iterable[Any]) -> Comparisons:
        """Return the comparisons for `wins`, an iterable of (winner, loser) pairs."""
        id_by_key: dict[Any, int] = {}
        ids = []
        for number, pair in enumerate(wins, start=1):
            try:
                if isinstance(pair, str | bytes | dict | set):
                    raise TypeError(type(pair))
                winner, loser = pair
                if winner is None or loser is None or winner != winner or loser != loser:  # NaN
                    raise ValueError(pair)
                ids += [id_by_key.setdefault(key, len(id_by_key)) for key in (winner, loser)]
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"Comparison {number:,} must be a (winner, loser) pair, "
                    f"got {format_value(pair)}."
                ) from error
        if not ids:
            raise InputError("There are no comparisons to rank.")
        answers = Answers.from_pairs(ids[::2], ids[1::2], np.full(len(ids) // 2, Outcome.LEFT))
        return cls(Items.from_input(list(id_by_key)), answers, sided=False).drop_self_comparisons()

    @classmethod
    def concatenate(cls, logs: Sequence[Comparisons]) -> Comparisons:
        """Return the concatenation of `logs`, with items matched by label."""
        if len(logs) == 1:
            return logs[0]
        key_by_label = {
            label: key
            for log in logs
            for label, key in zip(log.items.labels, log.items.keys, strict=True)
        }
        items = Items([key_by_label[label] for label in sorted(key_by_label)])
        # The ids of contexts differ between logs, but the votes on one context stay a group.
        batches = [
            log.responses.group_by_context(log.answers) if log.responses else log.answers
            for log in logs
        ]
        starts = accumulate(map(len, logs), initial=0)
        return cls(
            items,
            Answers.concatenate(
                [
                    batch.remap_ids(log.map_ids_to(items))
                    for log, batch in zip(logs, batches, strict=True)
                ]
            ),
            frozenset(
                start + row for log, start in zip(logs, starts, strict=False) for row in log.undone
            ),
            sided=all(log.sided for log in logs),
            warnings=tuple(warning for log in logs for warning in log.warnings),
            readings=tuple(reading for log in logs for reading in log.readings),
            extra_columns={
                name: _concatenate_columns([log.extra_columns[name] for log in logs])
                for name in logs[0].extra_columns
                if all(name in log.extra_columns for log in logs)
            },
            covariates={
                name: np.concatenate(
                    [log.covariates.get(name, np.full(len(log), np.nan)) for log in logs]
                )
                for name in dict.fromkeys(name for log in logs for name in log.covariates)
            },
        )

    def against(self, other: Comparisons) -> Comparisons:
        """Return this log and `other` as the two data sets of approximation set coding."""
        if len(set(self.items.labels) & set(other.items.labels)) < 2 or not len(other.votes()):
            raise InputError("The two data sets must compare the same items, but share no pair.")
        return attrs.evolve(
            Comparisons.concatenate([self, other]), first_set_size=len(self.votes())
        )

    def drop_self_comparisons(self) -> Comparisons:
        """Return a copy without the rows that compare an item with itself, and with a warning."""
        is_self = self.answers.left == self.answers.right
        if not is_self.any():
            return self
        warning = CodedWarning(
            WarningCode.ROWS_SKIPPED,
            f"Left out {format_count(int(is_self.sum()), 'row')} comparing an item with itself.",
        )
        return attrs.evolve(self.select_rows(~is_self), warnings=(*self.warnings, warning))

    def select_rows(self, row_mask: BoolArray) -> Comparisons:
        """Return a copy with only the answers in `row_mask`, and the same items."""
        new_indices = np.cumsum(row_mask) - 1
        return attrs.evolve(
            self,
            answers=self.answers[row_mask],
            undone=frozenset(int(new_indices[row]) for row in self.undone if row_mask[row]),
            extra_columns={name: column[row_mask] for name, column in self.extra_columns.items()},
            covariates={name: values[row_mask] for name, values in self.covariates.items()},
        )

    def select_votes(self) -> Comparisons:
        """Return a copy with only the rows of `votes()`, so that its other columns match those."""
        if not self.undone and self.answers.is_vote.all():
            return self
        return self.with_answers(lambda log: log.votes())

    def with_answers(self, derive: Callable[[Comparisons], Answers]) -> Comparisons:
        """Return a copy with the answers that `derive` makes of this log's, and with none undone.

        `derive` may drop, reorder or split rows. Each keeps the other columns of its origin.
        """
        if not (self.extra_columns or self.covariates):
            return attrs.evolve(self, answers=derive(self), undone=frozenset())
        numbered = self.answers.with_details(origin=np.arange(len(self)))
        answers = derive(attrs.evolve(self, answers=numbered))
        details = dict(answers.details)
        origins = details.pop("origin", np.zeros(0, int))
        return attrs.evolve(
            self,
            answers=attrs.evolve(answers, details=details),
            undone=frozenset(),
            extra_columns={name: column[origins] for name, column in self.extra_columns.items()},
            covariates={name: values[origins] for name, values in self.covariates.items()},
        )

    def get_active_answers(self) -> Answers:
        """Return the answers that are not undone."""
        if not self.undone:
            return self.answers
        return self.answers[~np.isin(np.arange(len(self)), list(self.undone))]

    def votes(self) -> Answers:
        """Return the votes that are not undone, which are a model's input."""
        return self.get_active_answers().votes()

    def split_orders(self) -> Comparisons:
        """Return the active votes, with each order replaced by the pairs that it implies."""
        split = self.with_answers(lambda log: to_pair_votes(log.votes()))
        if (size := self.first_set_size) is None:
            return split
        return attrs.evolve(split, first_set_size=len(to_pair_votes(self.votes()[:size])))

    def apply_responses(self) -> Comparisons:
        """Return the active votes, grouped by context and with the covariates of `responses`."""
        if self.responses is None:
            return self
        log = self.split_orders() if self.responses.covariates else self.select_votes()
        votes = log.answers
        if votes.context_ids is None:  # there are no votes yet
            votes = attrs.evolve(votes, context_ids=votes.left)
        return attrs.evolve(
            log,
            answers=self.responses.group_by_context(votes),
            covariates={**self.responses.compute_covariates(votes), **log.covariates},
        )

    def select_items(self, ids: IdArray) -> Comparisons:
        """Return the active votes between the items with `ids`, renumbered in that order."""
        new_ids = np.full(len(self.items), -1, np.int32)
        new_ids[ids] = np.arange(len(ids))
        items = self.items.select(ids.tolist())
        return attrs.evolve(
            self.with_answers(lambda log: select_voted_items(log.votes(), new_ids)),
            items=items,
            withdrawn=frozenset(),
            warnings=(),
            prior=self.prior and self.prior.select_items(ids),
            responses=self.responses and self.responses.select_items(ids),
        )

    def drop_withdrawn_items(self) -> Comparisons:
        """Return a copy without the withdrawn items."""
        if not self.withdrawn:
            return self
        remaining = np.setdiff1d(np.arange(len(self.items)), list(self.withdrawn))
        return attrs.evolve(self.select_items(to_id_array(remaining)), warnings=self.warnings)

    def drop_undone_items(self) -> Comparisons:
        """Return a copy without the items whose only votes are undone."""
        if not self.undone or not len(votes := self.votes()):
            return self
        undone = self.answers[to_id_array(list(self.undone))]
        unvoted_ids = np.setdiff1d(undone.item_ids, np.append(votes.item_ids, NO_ID))
        return attrs.evolve(self, withdrawn=frozenset(unvoted_ids.tolist())).drop_withdrawn_items()

    def get_votes_between(self, items: Items) -> Answers:
        """Return the active votes between `items`, with the ids of `items`."""
        return select_voted_items(self.votes(), self.map_ids_to(items))

    def map_ids_to(self, items: Items) -> IdArray:
        """Return the id in `items` of each item of this log, or -1 if it is absent."""
        return to_id_array([items.ids_by_label.get(label, -1) for label in self.items.labels])

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, index: int) -> Row:
        index = range(len(self))[index]
        answers = self.answers
        details = {name: column.item(index) for name, column in answers.details.items()}
        return Row(
            self.items.keys[answers.left[index]],
            self.items.keys[answers.right[index]],
            Outcome(answers.outcome[index]),
            index in self.undone,
            context=self._get_context_key(index),
            **(self._describe_list(index) if len(answers.item_ids) > 2 else {}),
            **{
                name: value
                for name, value in details.items()
                if name not in NUMBER_DETAILS or not np.isnan(value)
            },
        )

    def _get_context_key(self, index: int) -> Any:
        if self.responses is None or self.answers.context_ids is None:
            return None
        return self.responses.contexts.keys[self.answers.context_ids[index]]

    def _describe_list(self, index: int) -> dict[str, Any]:
        """Return the fields of `Row` for the answer at `index`, if it is on a list."""
        answer = self.answers[index : index + 1]
        if not answer.has_lists:
            return {}
        keys = to_object_array([self.items.keys[id_] for id_ in answer.list_item_ids()[0]])
        if not answer.is_vote[0]:
            return {"shown": tuple(keys)}
        ranks = answer.get_rank_matrix()[:, : len(keys)]
        return {
            "shown": tuple(keys),
            "order": tuple(
                tuple(keys[ranks[0] == rank]) for rank in np.unique(ranks) if rank != NO_RANK
            ),
            "unordered": tuple(keys[get_unordered_mask(ranks)[0]]),
        }

    def __iter__(self) -> Iterator[Row]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        rows = format_count(len(self), "row")
        return f"<Comparisons: {rows}, {format_count(len(self.items), 'item')}>"

    def to_pandas(self) -> pd.DataFrame:
        """Return a data frame with one row per answer."""
        keys = to_object_array(list(self.items.keys))
        names = ["context"] * (self.responses is not None)
        names += ["shown", "order", "unordered"] * self.answers.has_lists
        rows = list(self) if names else []
        return create_data_frame(
            {
                "left": keys[self.answers.left].tolist(),
                "right": keys[self.answers.right].tolist(),
                "outcome": np.array([str(outcome) for outcome in Outcome])[self.answers.outcome],
                "undone": np.isin(np.arange(len(self)), list(self.undone)),
                **{name: to_object_array([getattr(row, name) for row in rows]) for name in names},
                **self.answers.details,
            }
        )


def _concatenate_columns(columns: Sequence[AnyArray]) -> AnyArray:
    """Concatenate extra `columns`. If any is text, the numbers of the others become text."""
    if all(column.dtype != object for column in columns):
        return np.concatenate(columns)
    values = [value for column in columns for value in column.tolist()]
    for index, value in enumerate(values):
        if isinstance(value, float):
            values[index] = None if np.isnan(value) else repr(value).removesuffix(".0")
    return to_object_array(values)
