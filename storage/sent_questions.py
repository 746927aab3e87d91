"""When each logged question was sent, and what was reserved for it."""

import json
from itertools import zip_longest
from typing import Any

import attrs
import numpy as np
import sqlalchemy as sa

from duelrank.core.answers import NO_ID, Answers, ItemBatch, to_detail_array
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.arrays import FloatArray, IntArray, to_id_array
from duelrank.storage import bulk, schema
from duelrank.storage.store import Store, StoredSession

_NO_QUESTION = -1


@attrs.frozen(eq=False)
class SentQuestions:
    """What a session's rows of `questions` add to its answers. A free oracle has no such rows.

    Attributes:
        send_times: For each answer, when its question was sent, in microseconds since 1970. If the
            question is not logged, this is the time of the answer.
        reservations: For each answer, the cost that its question reserved, or NaN.
        unanswered: The questions with no answer, as failed answers that cost their reservation.
        unanswered_legs: The index of the leg of each of those.
        unanswered_times: When each of those was sent.
    """

    send_times: IntArray
    reservations: FloatArray
    unanswered: Answers
    unanswered_legs: IntArray
    unanswered_times: IntArray


def read_sent_questions(
    store: Store, session: StoredSession, answer_times: IntArray
) -> SentQuestions:
    """Return the logged questions of `session` in `store`, whose answers have `answer_times`."""
    with store.database.transaction() as connection:

        def read_columns(table: sa.Table, *names: str) -> dict[str, list[Any]]:
            stored = [name for name in names if schema.exists_in_store(connection, table.c[name])]
            with bulk.read_batches(connection, table, session.id, stored) as batches:
                rows = [row for batch in batches for row in batch]
            return dict.fromkeys(names, [None] * len(rows)) | bulk.transpose_rows(rows, stored)

        names = ("time", "leg", "reserved", "judge", "left_id", "right_id", "item_ids")
        questions = read_columns(schema.questions, *names)
        seqs = np.full(len(answer_times), _NO_QUESTION, np.int64)
        if questions["time"]:
            column = read_columns(schema.answers, "question")["question"]
            seqs[:] = [_NO_QUESTION if seq is None else seq for seq in column]
    # The appended entries are those that _NO_QUESTION selects.
    times = np.array([*questions["time"], 0], np.int64)
    reservations = np.array([*questions["reserved"], None], np.float64)
    rows = np.flatnonzero(~np.isin(np.arange(len(times) - 1), seqs))
    unanswered = {name: [column[row] for row in rows] for name, column in questions.items()}
    return SentQuestions(
        np.where(seqs == _NO_QUESTION, answer_times, times[seqs]),
        reservations[seqs],
        _to_failed_answers(unanswered),
        np.array(unanswered["leg"], np.int64),
        times[rows],
    )


def _to_failed_answers(columns: dict[str, list[Any]]) -> Answers:
    rows = zip(columns["left_id"], columns["right_id"], columns["item_ids"], strict=True)
    id_lists = [[left, right] if text is None else json.loads(text) for left, right, text in rows]
    positions = list(zip_longest(*id_lists, fillvalue=NO_ID)) or [(), ()]
    details = {
        "cost": to_detail_array("cost", columns["reserved"]),
        "judge": to_detail_array("judge", columns["judge"]),
    }
    outcomes = np.full(len(id_lists), Outcome.FAILED, np.int8)
    return Answers.from_outcomes(ItemBatch(tuple(map(to_id_array, positions))), outcomes, details)
