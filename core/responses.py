"""The responses of a leaderboard: what each item produced for each context."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from duelrank.core.answers import NO_ID, Answers, ItemBatch
from duelrank.core.covariates import compute_relative_difference
from duelrank.core.items import Items
from duelrank.core.questions import Payloads, Questions
from duelrank.core.utils.arrays import (
    AnyArray,
    BoolArray,
    FloatArray,
    IdArray,
    to_id_array,
    to_object_array,
)
from duelrank.core.utils.text import format_value

LENGTH = "length"
"""The name of the covariate that counts a response's characters."""


@attrs.frozen(eq=False)
class Responses:
    """Every array has the shape (items, contexts), apart from `categories`.

    Attributes:
        contexts: The prompts. One that was removed from a session keeps its id, with no responses.
        is_present: Whether the item has a response to the context.
        lengths: The number of characters in each response, or None if they are not text.
        covariates: The numbers that the ranking is controlled for, by name.
        categories: The category of each context, if there is a table for each.
        payloads: What the oracle is shown. A store keeps only the `content_hashes`.
        content_hashes: The hash of each response, if the session is stored.
        warnings: What was left out of the user's table.
    """

    contexts: Items
    is_present: BoolArray
    lengths: FloatArray | None = None
    covariates: Mapping[str, FloatArray] = attrs.field(factory=dict)
    categories: AnyArray | None = None
    payloads: AnyArray | None = None
    content_hashes: AnyArray | None = None
    warnings: tuple[str, ...] = ()

    @property
    def context_count(self) -> int:
        """The number of contexts that have a response."""
        return int(np.count_nonzero(self.is_present.any(axis=0)))

    def count_shared_contexts(self) -> IdArray:
        """Return the (items, items) counts of contexts that both have, with a zero diagonal."""
        is_present = self.is_present.astype(np.float32)  # for a fast matrix product
        counts = to_id_array(is_present @ is_present.T)
        np.fill_diagonal(counts, 0)
        return counts

    def select_items(self, ids: IdArray) -> Responses:
        """Return the responses of the items with `ids`. An id of `NO_ID` has none."""
        selected = self._select_cells(ids)
        return attrs.evolve(selected, is_present=selected.is_present & (ids != NO_ID)[:, None])

    def select_contexts(self, ids: IdArray, contexts: Items) -> Responses:
        """Return the responses to the contexts with `ids`, renamed `contexts`. `NO_ID` has none."""
        selected = self._select_cells((slice(None), ids))
        return attrs.evolve(
            selected,
            contexts=contexts,
            is_present=selected.is_present & (ids != NO_ID),
            categories=None if self.categories is None else self.categories[ids],
        )

    def _select_cells(self, index: Any) -> Responses:
        arrays = {
            name: array[index]
            for name in ("is_present", "lengths", "payloads", "content_hashes")
            if (array := getattr(self, name)) is not None
        }
        covariates = {name: values[index] for name, values in self.covariates.items()}
        return attrs.evolve(self, covariates=covariates, **arrays)

    def group_by_context(self, answers: Answers) -> Answers:
        """Return `answers` with the label of each one's context as its group."""
        if answers.context_ids is None:
            return answers
        return answers.with_details(
            group=to_object_array(self.contexts.labels)[answers.context_ids]
        )

    def compute_covariates(self, votes: Answers) -> dict[str, FloatArray]:
        """Return each covariate of `votes` on pairs, for the left response against the right.

        It is (a - b) / (a + b), or a - b for a column that has a negative value.
        """
        differences = {}
        for name, values in self.covariates.items():
            left, right = (values[ids, votes.context_ids] for ids in (votes.left, votes.right))
            is_signed = (self.is_present & (values < 0)).any()
            differences[name] = (
                left - right if is_signed else compute_relative_difference(name, left, right)
            )
        return differences

    def get_payloads(self, questions: Questions) -> list[Payloads]:
        """Return the responses and the context that the judge is shown for each of `questions`."""
        assert self.payloads is not None
        assert questions.context_ids is not None
        return [
            Payloads(self.payloads[ids, context_id].tolist(), self.contexts.payloads[context_id])
            for ids, context_id in zip(
                questions.list_item_ids(), questions.context_ids.tolist(), strict=True
            )
        ]

    @cached_property
    def _cells(self) -> tuple[IdArray, IdArray]:
        """The item id and the context id of each response, in the order of the response ids."""
        item_ids, context_ids = np.nonzero(self.is_present)
        return to_id_array(item_ids), to_id_array(context_ids)

    @cached_property
    def _response_ids(self) -> IdArray:
        return to_id_array(np.cumsum(self.is_present).reshape(self.is_present.shape) - 1)

    def to_items(self, items: Items) -> Items:
        """Return every response of `items` as an item, which is how an oracle sees them."""
        assert self.payloads is not None
        labels = _ResponseLabels(items, self.contexts, *self._cells)
        return Items(labels, self.payloads[self.is_present].tolist())

    def drop_responses(self, response_ids: Iterable[int]) -> Responses:
        """Return a copy without the responses that have `response_ids` in `to_items`."""
        if not len(ids := to_id_array(list(response_ids))):
            return self
        is_present = self.is_present.copy()
        is_present[self._cells[0][ids], self._cells[1][ids]] = False
        return attrs.evolve(self, is_present=is_present)

    def to_response_ids[Batch: ItemBatch](self, batch: Batch) -> Batch:
        """Return `batch` with the ids that its responses have in `to_items`."""
        ids = batch.get_id_matrix().T
        response_ids = np.where(ids == NO_ID, NO_ID, self._response_ids[ids, batch.context_ids])
        return attrs.evolve(batch, item_ids=tuple(to_id_array(response_ids)))

    def to_item_ids(self, answers: Answers) -> Answers:
        """Reverse `to_response_ids` for `answers`."""
        (item_ids, context_ids), ids = self._cells, answers.get_id_matrix().T
        positions = tuple(to_id_array(np.where(ids == NO_ID, NO_ID, item_ids[ids])))
        return attrs.evolve(answers, item_ids=positions, context_ids=context_ids[answers.left])


class _ResponseLabels(Sequence[str]):
    """Formats a label on demand, since only messages need one."""

    def __init__(
        self, items: Items, contexts: Items, item_ids: IdArray, context_ids: IdArray
    ) -> None:
        self._items, self._contexts = items, contexts
        self._item_ids, self._context_ids = item_ids, context_ids

    def __len__(self) -> int:
        return len(self._item_ids)

    def __getitem__(self, index: Any) -> Any:
        item = self._items.get_label(self._item_ids[index])
        return format_response(item, self._contexts.get_label(self._context_ids[index]))


def format_response(item: str, context: str) -> str:
    """Return how a message names the response of the label `item` to the label `context`."""
    return f"{item} on {format_value(context)}"
