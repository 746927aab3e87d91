"""Matching another leaderboard session's votes to this one's responses, by their content."""

import attrs
import numpy as np

from duelrank.core.answers import NO_ANSWERS, NO_ID, Answers
from duelrank.core.response_blocks import merge_blocks
from duelrank.core.utils.arrays import AnyArray, IdArray, to_id_array
from duelrank.session.answer_cache import VoteMatcher
from duelrank.session.log import SessionLog
from duelrank.session.response_changes import ResponseChanges
from duelrank.storage.content_hashes import PARTIAL_HASH_PREFIX
lazy from duelrank.storage.session_reader import SessionReader


def create_response_matcher(log: SessionLog, table: ResponseChanges) -> VoteMatcher:
    """Return the matcher for the items of `log`, whose responses and contexts are in `table`."""
    responses = table.responses
    assert responses.content_hashes is not None
    hashes = np.where(responses.is_present, responses.content_hashes, "")
    context_ids = {
        key: id_ for id_, key in enumerate(table.contexts) if _is_complete(key.content_hash)
    }

    def match_votes(reader: SessionReader) -> Answers:
        new_contexts = to_id_array([context_ids.get(key, NO_ID) for key in reader.read_contexts()])
        if (new_contexts == NO_ID).all() or not len(votes := reader.read_reusable_answers()):
            return NO_ANSWERS
        # An edit undoes the votes on a response, so the others concern its latest content.
        labels = list(reader.read_items())
        old_hashes, _ = merge_blocks(reader.read_response_blocks(), len(labels), len(new_contexts))
        old_hashes[:, new_contexts == NO_ID] = None
        new_hashes = hashes[:, new_contexts]
        new_ids = _match_items(log, labels, old_hashes, new_hashes)
        is_same = (old_hashes == new_hashes[new_ids]) & (new_ids != NO_ID)[:, None]
        is_same[is_same] = list(map(_is_complete, old_hashes[is_same]))
        assert votes.context_ids is not None
        ids = votes.get_id_matrix()
        is_valid = (is_same[ids, votes.context_ids[:, None]] | (ids == NO_ID)).all(axis=1)
        votes = attrs.evolve(votes, context_ids=new_contexts[votes.context_ids])
        return votes[is_valid].remap_ids(new_ids)

    return match_votes


def _is_complete(content_hash: str | None) -> bool:
    return content_hash is None or not content_hash.startswith(PARTIAL_HASH_PREFIX)


def _match_items(
    log: SessionLog, labels: list[str], old_hashes: AnyArray, new_hashes: AnyArray
) -> IdArray:
    """Return the id in `log` of each item of another session, which has `labels`, or `NO_ID`.

    An item is the one with its label, or else with most of its responses, as after a renaming. To
    match single responses would sample an item mostly where it says what others say. The hashes of
    the two sessions have a row for each item, and the same columns.
    """
    new_ids = []
    for label, row in zip(labels, old_hashes, strict=True):
        item_id, half_count = log.items.ids_by_label.get(label, NO_ID), np.count_nonzero(row) / 2
        if item_id == NO_ID or np.count_nonzero(new_hashes[item_id] == row) <= half_count:
            match_counts = np.count_nonzero(new_hashes == row, axis=1)
            item_id = int(match_counts.argmax()) if match_counts.max() > half_count else item_id
        new_ids.append(item_id)
    return to_id_array(new_ids)
