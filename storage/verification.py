"""Checks of the stored data that a session's own hash chain does not cover."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from duelrank.core.answers import EVIDENCE_DETAILS, NO_ID, Answers
from duelrank.core.utils.arrays import AnyArray, BoolArray, to_object_array
from duelrank.core.utils.digests import compute_digest
from duelrank.storage import schema
from duelrank.storage.store import Store, StoredSession


def find_view_problems(store: Store) -> list[str]:
    """Return a message if the view `comparisons` of `store` differs from the schema's."""
    if store.database.has_view("comparisons", schema.COMPARISONS_QUERY):
        return []
    return ["The view comparisons is missing or was redefined, so queries of it are unreliable."]


def find_reuse_problems(store: Store, session: StoredSession, answers: Answers) -> Iterator[str]:
    """Check each reused answer against its source row, and verify each source's hash chain.

    Args:
        store: The store that contains `session`.
        session: The session that may have reused answers.
        answers: All answers of `session`, ordered by `seq`.
    """
    source_ids = answers.get_detail("reused_session_id")
    if np.isnan(source_ids).all():
        return
    for source_id in np.unique(source_ids[~np.isnan(source_ids)]).astype(int).tolist():
        if not (sources := store.list_sessions(id=source_id)):
            yield f"The source of reused answers, the session with id {source_id}, is missing."
            continue
        source, seqs = sources[0], np.flatnonzero(source_ids == source_id)
        if problems := store.find_chain_problems(source):
            yield f"The source of reused answers, session {source.name!r}, fails: {problems[0]}"
        elif not (matches := _match_source_rows(store, source, session, answers[seqs])).all():
            yield (
                f"Reused answers differ from their source rows in session {source.name!r}: "
                f"{(~matches).sum():,} of {len(seqs):,}, first at seq {seqs[~matches][0]}."
            )


def _match_source_rows(
    store: Store, source: StoredSession, session: StoredSession, copies: Answers
) -> BoolArray:
    with store.open_reader(source) as reader:
        source_answers = reader.read_answers()
    source_seqs = copies.get_detail("reused_seq")
    matches: BoolArray = (source_seqs >= 0) & (source_seqs < len(source_answers))
    if not matches.all():
        return matches
    originals = source_answers[source_seqs.astype(int)]
    matches &= copies.outcome == originals.outcome
    matches &= copies.count_items() == originals.count_items()
    # Equal counts leave only padding in the positions that one of the two lacks.
    for copied_ids, copied_keys, original_keys, copied_ranks, original_ranks in zip(
        copies.item_ids,
        _read_content_keys(store, session, copies),
        _read_content_keys(store, source, originals),
        copies.ranks,
        originals.ranks,
        strict=False,
    ):
        is_same = (copied_keys & original_keys).astype(bool)
        matches &= (is_same & (copied_ranks == original_ranks)) | (copied_ids == NO_ID)
    for name in (*EVIDENCE_DETAILS, "note"):
        copied, original = copies.get_detail(name), originals.get_detail(name)
        matches &= (copied == original) | ((copied != copied) & (original != original))  # NaN
    return matches


def _read_content_keys(store: Store, session: StoredSession, answers: Answers) -> list[AnyArray]:
    """Return, for each position of `answers`, the sets of hashes that its content has had."""
    if answers.context_ids is None:
        item_keys = _read_item_keys(store, session)
        return [item_keys[ids] for ids in answers.item_ids]
    with store.open_reader(session) as reader:
        contexts, blocks = reader.read_contexts(), reader.read_response_blocks()
        keys = defaultdict(set)
        for block in blocks:
            for item_id, context_id, content_hash in zip(
                block.item_ids.tolist(),
                block.context_ids.tolist(),
                block.content_hashes,
                strict=True,
            ):
                if content_hash is not None:
                    keys[item_id, context_id].add((contexts[context_id], content_hash))
    context_ids = answers.context_ids.tolist()
    return [
        to_object_array([keys[cell] for cell in zip(ids.tolist(), context_ids, strict=True)])
        for ids in answers.item_ids
    ]


def _read_item_keys(store: Store, session: StoredSession) -> AnyArray:
    """Return the set of hashes that each item has had. Labels and ids differ between sessions."""
    with store.open_reader(session) as reader:
        items, legs = reader.read_items(apply_edits=False), reader.read_legs()
    keys: dict[str, set[str]] = {label: set() for label in items}
    for hashes in (items, *(leg.edited_hashes or {} for leg in legs)):
        for label, content_hash in hashes.items():
            keys[label].add(content_hash or compute_digest(label))
    return to_object_array(list(keys.values()))
