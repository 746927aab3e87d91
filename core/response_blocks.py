"""The stored form of a leaderboard's responses: the changes that each leg makes to them."""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import attrs
import numpy as np

from duelrank.core.items import Items
from duelrank.core.responses import Responses
from duelrank.core.utils.arrays import AnyArray, FloatArray, IdArray, to_object_array
from duelrank.core.utils.digests import to_canonical_json

# The keys of a response's JSON are stored data.
_LENGTH, _CONTROLLED, _CATEGORY = "length", "controlled", "category"


class ContextKey(NamedTuple):
    """What identifies a context. Its `content_hash` is None if its `label` is its content."""

    label: str
    content_hash: str | None


@attrs.frozen(eq=False)
class ResponseBlock:
    """The responses that `leg` adds, replaces or removes, as arrays of one length.

    Attributes:
        content_hashes: The hash of each response, or None where it is removed.
        descriptions: The JSON of each response's length, covariates and category.
    """

    leg: int
    item_ids: IdArray
    context_ids: IdArray
    content_hashes: AnyArray
    descriptions: AnyArray


def serialize_descriptions(responses: Responses) -> AnyArray:
    """Return the (items, contexts) JSON that describes `responses`, with None for missing ones."""
    is_present, names = responses.is_present, list(responses.covariates)

    @cache
    def serialize(length: float | None, category: str | None, *covariates: float) -> str:
        entries = {
            _LENGTH: None if length is None else int(length),
            _CATEGORY: category,
            _CONTROLLED: dict(zip(names, covariates, strict=True)) or None,
        }
        return to_canonical_json(
            {key: value for key, value in entries.items() if value is not None}
        )

    columns = [
        np.broadcast_to(np.asarray(values), is_present.shape)[is_present].tolist()
        for values in (responses.lengths, responses.categories, *responses.covariates.values())
    ]
    descriptions = np.full(is_present.shape, None)
    descriptions[is_present] = to_object_array(list(map(serialize, *columns, strict=True)))
    return descriptions


def merge_blocks(
    blocks: Iterable[ResponseBlock], item_count: int, context_count: int
) -> tuple[AnyArray, AnyArray]:
    """Return the hashes and descriptions after `blocks`, as (`item_count`, `context_count`)."""
    hashes, descriptions = np.full((2, item_count, context_count), None)
    for block in blocks:
        hashes[block.item_ids, block.context_ids] = block.content_hashes
        descriptions[block.item_ids, block.context_ids] = block.descriptions
    return hashes, descriptions


def assemble_responses(
    blocks: Sequence[ResponseBlock], contexts: Sequence[ContextKey], item_count: int
) -> Responses | None:
    """Return the responses of `item_count` items to `contexts` after `blocks`, if there are any."""
    if not blocks:
        return None
    hashes, descriptions = merge_blocks(blocks, item_count, len(contexts))
    is_present, parse = hashes.astype(bool), cache(json.loads)
    entries = list(map(parse, descriptions[is_present].tolist()))

    def to_matrix(values: list[Any]) -> FloatArray:
        matrix = np.full(is_present.shape, np.nan)
        matrix[is_present] = values
        return matrix

    # The rows of a withdrawn item are not updated, so the latest rows say which keys there are.
    written = [block for block in blocks if block.content_hashes.any()]
    latest = parse(next(filter(None, written[-1].descriptions)))
    lengths = categories = None
    if _LENGTH in latest:
        lengths = to_matrix([entry.get(_LENGTH, np.nan) for entry in entries])
    covariates = {
        name: to_matrix([entry.get(_CONTROLLED, {}).get(name, np.nan) for entry in entries])
        for name in latest.get(_CONTROLLED, ())
    }
    if _CATEGORY in latest:
        categories = np.full(len(contexts), None)
        for block in written:
            for context_id, text in zip(
                block.context_ids.tolist(), block.descriptions, strict=True
            ):
                if text is not None:
                    categories[context_id] = parse(text).get(_CATEGORY)
    labels = Items([context.label for context in contexts])
    return Responses(labels, is_present, lengths, covariates, categories, content_hashes=hashes)
