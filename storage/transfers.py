"""Importing logs into sessions, and reading answer timestamps for an export."""

from contextlib import closing

import numpy as np
import sqlalchemy as sa

from duelrank.core.budget import Goal
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.session_state import Leg, Plan, Retraction, RetractionKind
from duelrank.core.utils.arrays import IntArray
from duelrank.core.utils.digests import compute_bytes_digest, compute_digest
from duelrank.storage import bulk, schema
from duelrank.storage.store import Store, StoredSession
lazy from duelrank.storage.overlap import find_new_rows

IMPORT = "import"


def is_imported(session: StoredSession) -> bool:
    """Return whether `session` holds imported logs, and not a run."""
    return bool(session.settings["oracle"]["kind"] == IMPORT)


def import_comparisons(store: Store, name: str, log: Comparisons, may_extend: bool) -> Comparisons:
    """Add `log` atomically to `store` as a leg of the session `name`.

    New rows for an existing session are an error unless `may_extend` is set.
    Returns the part of `log` that was added: the rows that the session did not hold already.
    """
    store.database.prepare_to_write(durable=True)
    with store.database.transaction(write=True):
        oracle = {"kind": IMPORT, "sided": log.sided, "fresh": None, "ordered": False}
        session = (
            store.list_sessions(name=name) or [store.create_session(name, None, {"oracle": oracle})]
        )[0]
        if not is_imported(session):
            raise InputError(f"Session {name!r} is a run, not an import. Choose another name.")
        with store.open_reader(session) as reader:
            legs, stored_labels = reader.read_legs(), list(reader.read_items())
        fingerprint = _compute_fingerprint(log)
        imported = {leg.plan.options["votes"] for leg in legs}
        # Release 0.1.0 stored ballots as the pairs that they imply.
        may_be_split = imported and log.answers.has_lists and not log.sided
        if fingerprint in imported or (
            may_be_split and _compute_fingerprint(log.split_orders()) in imported
        ):
            return log.select_rows(np.zeros(len(log), bool))
        repeated_legs: list[int] = []
        if legs:
            is_new, repeated_legs = find_new_rows(store.read_log(session), legs, log)
            log = log.select_rows(is_new)
            if not len(log):
                return log
            _check_extension(session, log, may_extend)
        items = Items(list(dict.fromkeys(stored_labels + log.items.labels)))
        answer_count, retraction_count = (
            _count_rows(store, session, table) for table in (schema.answers, schema.retractions)
        )
        options = {
            "votes": fingerprint,
            "readings": log.readings,
            "warnings": log.warnings,
            "extends": repeated_legs,
        }
        plan = Plan(Goal(), len(items), IMPORT, options, 0, None)
        with closing(store.open_writer(session)) as writer:
            writer.add_items(
                items.labels[len(stored_labels) :], [None] * (len(items) - len(stored_labels))
            )
            writer.add_leg(Leg(plan, IMPORT, answer_count, retraction_count, None))
            writer.add_answers(len(legs), log.answers.remap_ids(log.map_ids_to(items)), None, None)
            for index in sorted(log.undone):
                writer.add_retraction(Retraction(RetractionKind.UNDO, answer_count + index))
    return log


def _check_extension(session: StoredSession, log: Comparisons, may_extend: bool) -> None:
    if not may_extend:
        raise InputError(
            f"There is already a session named {session.name!r}, with other comparisons. Name it "
            "with --session to add to it, or give a new name."
        )
    # A sided log can extend an unsided session: its sides are stored, but the model ignores them.
    if session.settings["oracle"]["sided"] and not log.sided:
        raise InputError(
            f"Session {session.name!r} says which item was first or at home, and this log does "
            "not. Import it under another name."
        )


def _compute_fingerprint(log: Comparisons) -> str:
    answers = log.answers
    parts = [np.array((answers.left, answers.right, answers.outcome), "<i4").tobytes()]
    if answers.has_lists:
        parts.append(
            np.array((answers.get_id_matrix(), answers.get_rank_matrix()), "<i4").tobytes()
        )
    for _, column in sorted(answers.details.items()):
        is_text = column.dtype == object
        parts.append(compute_digest(column.tolist()).encode() if is_text else column.tobytes())
    return compute_digest([log.items.labels, sorted(log.undone), *map(compute_bytes_digest, parts)])


def _count_rows(store: Store, session: StoredSession, table: sa.Table) -> int:
    with store.database.transaction() as connection:
        query = sa.select(sa.func.count()).where(table.c.session_id == session.id)
        return connection.scalar(query) or 0


def read_answer_times(store: Store, session: StoredSession) -> IntArray | None:
    """Return the timestamp of each answer of `session` in `store`, or None for an import."""
    if is_imported(session):
        return None
    with (
        store.database.transaction() as connection,
        bulk.read_batches(connection, schema.answers, session.id, ["time"]) as batches,
    ):
        return np.array([time for rows in batches for (time,) in rows], np.int64)
