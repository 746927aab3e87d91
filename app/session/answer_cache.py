"""Answers that other sessions of the store have already received from the same oracle."""

import logging
from collections.abc import Callable
from pathlib import Path

import attrs
import numpy as np

from duelrank.core.answers import EVIDENCE_DETAILS, NO_ANSWERS, NO_ID, Answers
from duelrank.core.oracle import OracleProperties
from duelrank.core.utils.arrays import to_id_array
from duelrank.core.utils.digests import compute_digest
from duelrank.session.log import SessionLog
from duelrank.storage.content_hashes import PARTIAL_HASH_PREFIX
lazy from duelrank.storage.session_reader import SessionReader
lazy from duelrank.storage.store import Store, StoredSession

_COPIED_DETAILS = (*EVIDENCE_DETAILS, "note", "reused_session_id", "reused_seq")

type VoteMatcher = Callable[[SessionReader], Answers]
"""Returns another session's reusable votes on what this session has, with this session's ids."""

logger = logging.getLogger(__name__)


def find_reusable_answers(
    store: Store,
    sources: list[StoredSession],
    oracle: OracleProperties,
    log: SessionLog,
    match_votes: VoteMatcher,
) -> Answers:
    """Return the votes of `sources` on the questions that `log` lacks, at no cost.

    Args:
        store: The store of `sources`.
        sources: The sessions with the same fingerprint, oldest first. The latest answer is used.
        oracle: The properties of the judge.
        log: The session that receives the answers.
        match_votes: Finds a source's votes on the content of `log`.
    """
    # This includes undone votes, so that they are not copied back.
    known_keys = set(_list_question_keys(log.state.answers.votes(), oracle))
    batches = []
    for source in reversed(sources):
        with store.open_reader(source) as reader:
            if not len(votes := match_votes(reader)):
                continue
            if problems := store.find_chain_problems(source):
                logger.warning(
                    "The answers of session %r are not reused, because it fails verification. %s",
                    source.name,
                    problems[0],
                )
                continue
        rows = []
        for row, key in enumerate(_list_question_keys(votes, oracle)):
            # Two of the source's items may have the same content, and so one id here.
            if key not in known_keys and len(set(key[1:])) == len(key[1:]):
                known_keys.add(key)
                rows.append(row)
        batches.append(votes[to_id_array(rows)].trim_padding())
    votes = Answers.concatenate(batches)
    details = {name: column for name, column in votes.details.items() if name in _COPIED_DETAILS}
    return attrs.evolve(votes, details={**details, "cost": np.zeros(len(votes))})


def _list_question_keys(votes: Answers, oracle: OracleProperties) -> list[tuple[int, ...]]:
    """Return the context id and then the item ids of each of `votes`."""
    contexts = [NO_ID] * len(votes) if votes.context_ids is None else votes.context_ids.tolist()
    return [
        (context, *(ids if oracle.ordered else sorted(ids)))
        for context, ids in zip(contexts, votes.list_item_ids(), strict=True)
    ]


def create_item_matcher(
    log: SessionLog, content_hashes: list[str | None], oracle: OracleProperties
) -> VoteMatcher:
    """Return the matcher for the items of `log`, which have `content_hashes`, and `oracle`."""
    items = log.items
    by_label_and_hash: dict[tuple[str, str | None], int] = {}
    by_hash: dict[str, int] = {}
    # For these payload types the oracle sees the content only, so the label may differ.
    content_types = (
        (str, bytes, int, float, Path) if oracle.reads_files else (str, bytes, int, float)
    )
    for item_id, (label, content_hash) in enumerate(zip(items.labels, content_hashes, strict=True)):
        if not (content_hash or "").startswith(PARTIAL_HASH_PREFIX):
            by_label_and_hash[label, content_hash] = item_id
            if isinstance(items.payloads[item_id], content_types):
                by_hash.setdefault(content_hash or compute_digest(label), item_id)

    def find_id(label: str, content_hash: str | None) -> int:
        default = by_hash.get(content_hash or compute_digest(label), -1)
        return by_label_and_hash.get((label, content_hash), default)

    def match_votes(reader: SessionReader) -> Answers:
        new_ids = to_id_array([find_id(*entry) for entry in reader.read_items().items()])
        if np.count_nonzero(new_ids >= 0) < 2:
            return NO_ANSWERS
        return reader.read_reusable_answers().remap_ids(new_ids)

    return match_votes
