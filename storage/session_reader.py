"""Conversion of a session's rows to the types of `core`."""

import base64
import json
from typing import Any

import attrs
import numpy as np
import sqlalchemy as sa

from duelrank.core.answers import (
    ANSWER_DETAILS,
    CONTINUATION,
    NO_ID,
    NOT_REPEATABLE,
    NUMBER_DETAILS,
    Answers,
)
from duelrank.core.budget import Goal, StopReason
from duelrank.core.model import ESTIMATE_COLUMNS, Estimate
from duelrank.core.outcomes import Outcome
from duelrank.core.prior_arrays import DTYPES, ArrayBlock
from duelrank.core.rank_distribution import parse_rank_distribution
from duelrank.core.response_blocks import ContextKey, ResponseBlock
from duelrank.core.session_state import (
    AssignedQuestion,
    Leg,
    LegResult,
    LoggedRound,
    Plan,
    Retraction,
    RetractionState,
    SessionState,
)
from duelrank.core.utils.arrays import AnyArray, to_id_array, to_object_array
from duelrank.core.warnings import CodedWarning, WarningCode, restore_warning_code
from duelrank.storage import bulk, schema

_OUTCOME_CODES = {str(outcome): outcome.value for outcome in Outcome}


class SessionReader:
    """Reads the rows of `session_id`, in the open transaction of `connection`."""

    def __init__(self, connection: sa.Connection, session_id: int) -> None:
        self._connection = connection
        self._session_id = session_id

    def _select(self, table: sa.Table, *columns: Any) -> sa.Select[Any]:
        columns = columns or tuple(
            column
            if schema.exists_in_store(self._connection, column)
            else sa.null().label(column.name)
            for column in table.c
        )
        return sa.select(*columns).where(table.c.session_id == self._session_id)

    def _select_ordered(self, table: sa.Table, *names: str) -> sa.Select[Any]:
        return self._select(table, *(table.c[name] for name in names)).order_by(table.c.seq)

    def _count_rows(self, table: sa.Table) -> int:
        return int(self._connection.scalar(self._select(table, sa.func.count())))

    def read_items(self, apply_edits: bool = True) -> dict[str, str | None]:
        """Return each label's content hash in id order. Without `apply_edits`, the original."""
        names = ("label", "content_hash")
        with bulk.read_batches(self._connection, schema.items, self._session_id, names) as batches:
            hashes = {label: content_hash for rows in batches for label, content_hash in rows}
        for leg in self.read_legs() if apply_edits else ():
            hashes |= leg.edited_hashes or {}
        return hashes

    def read_legs(self) -> list[Leg]:
        return list(map(_parse_leg, self._connection.execute(self._select_ordered(schema.legs))))

    def read_last_leg_time(self) -> int:
        """Return when the latest leg was opened, in microseconds of Unix time."""
        return int(
            self._connection.scalar(self._select(schema.legs, sa.func.max(schema.legs.c.time)))
        )

    def read_history(self) -> SessionState:
        judges = list(self._connection.scalars(self._select_ordered(schema.judges, "name")))
        return SessionState(
            legs=self.read_legs(),
            answers=self.read_answers(),
            retractions=self.read_retractions(),
            unanswered_reservations=self._read_unanswered_reservations(),
            question_count=self._count_rows(schema.questions),
            conclusion=self._read_conclusion(),
            rounds=self._read_rounds(),
            judges=judges,
            assigned_questions=self._read_offers() if judges else [],
            array_blocks=self._read_array_blocks(),
            contexts=self.read_contexts(),
            response_blocks=self.read_response_blocks(),
        )

    def read_history_until(self, leg: int) -> SessionState | None:
        """Return the history at the end of `leg`, or None if that leg has no result.

        The later legs must not have changed the items, the prior or the retractions.
        """
        if (conclusion := self._read_conclusion(leg)) is None:
            return None
        history = self.read_history()
        return attrs.evolve(
            history,
            legs=history.legs[: leg + 1],
            answers=history.answers[: conclusion.answers_before],
            unanswered_reservations=self._read_unanswered_reservations(leg),
            conclusion=conclusion,
            rounds=[round_ for round_ in history.rounds if round_.leg <= leg],
        )

    def read_contexts(self) -> list[ContextKey]:
        """Return a leaderboard's contexts in id order, or a reranking's query."""
        if not schema.exists_in_store(self._connection, schema.contexts):
            return []
        query = self._select_ordered(schema.contexts, *ContextKey._fields)
        return list(map(ContextKey._make, self._connection.execute(query)))

    def read_response_blocks(self) -> list[ResponseBlock]:
        """Return the rows of `responses`, as one block for each leg that has any."""
        table, names = (
            schema.responses,
            ["leg", "item_id", "context_id", "content_hash", "covariates"],
        )
        if not schema.exists_in_store(self._connection, table):
            return []
        with bulk.read_batches(self._connection, table, self._session_id, names) as batches:
            chunks = [np.array(rows, object) for rows in batches]
        if not chunks:
            return []
        rows = np.concatenate(chunks)
        legs, item_ids, context_ids = to_id_array(rows[:, :3].T)
        if min(item_ids.min(), context_ids.min()) < 0:
            raise LookupError("A response has a negative id.")
        return [
            ResponseBlock(leg, item_ids[mask], context_ids[mask], rows[mask, 3], rows[mask, 4])
            for leg in np.unique(legs).tolist()
            for mask in [legs == leg]
        ]

    def _read_array_blocks(self) -> list[ArrayBlock]:
        """Return the rows of `arrays`, with each run of consecutive items as one block."""
        if not schema.exists_in_store(self._connection, schema.arrays):
            return []
        runs: list[tuple[int, str, int, int, bytearray]] = []
        next_key = None
        for row in self._connection.execute(self._select_ordered(schema.arrays)):
            if (key := (row.leg, row.name, row.width, row.first_item_id)) != next_key:
                runs.append((*key, bytearray()))
            runs[-1][-1].extend(data := base64.b64decode(row.data, validate=True))
            item_count = len(data) // max(1, row.width * DTYPES[row.name].itemsize)
            next_key = (*key[:-1], row.first_item_id + item_count)
        blocks = []
        for leg, name, width, first_item_id, buffer in runs:
            values = np.frombuffer(buffer, DTYPES[name]).reshape(-1 if width else 0, width)
            blocks.append(ArrayBlock(leg, name, first_item_id, values))
        return blocks

    def read_retractions(self) -> list[Retraction]:
        return [
            Retraction(kind=row.kind, answer=row.answer, item_id=row.item_id, judge=row.judge)
            for row in self._connection.execute(self._select_ordered(schema.retractions))
        ]

    def _read_offers(self) -> list[tuple[AssignedQuestion, Outcome | None]]:
        rows = self._connection.execute(self._select_ordered(schema.answers, "question", "outcome"))
        outcomes = {row.question: Outcome(_OUTCOME_CODES[row.outcome]) for row in rows}
        return [
            (
                AssignedQuestion(row.seq, row.left_id, row.right_id, row.judge, row.context_id),
                outcomes.get(row.seq),
            )
            for row in self._connection.execute(self._select_ordered(schema.questions))
        ]

    def read_reusable_answers(self) -> Answers:
        """Return the votes that the session's first fingerprint determines, with their source rows.

        Votes that are reused, retracted, or marked as not repeatable are left out.
        """
        answers = self.read_answers()
        is_reusable = answers.is_vote & np.isnan(answers.get_detail("reused_seq"))
        is_reusable &= ~answers.has_extra(NOT_REPEATABLE)
        for leg in self.read_legs():
            if leg.fingerprint is not None:
                is_reusable[leg.answers_before :] = False
        is_reusable[
            list(RetractionState.from_retractions(self.read_retractions()).get_positions(answers))
        ] = False
        return answers.with_details(
            reused_session_id=np.full(len(answers), float(self._session_id)),
            reused_seq=np.arange(len(answers), dtype=float),
        )[is_reusable]

    def _read_rounds(self) -> list[LoggedRound]:
        return [
            LoggedRound(
                row.leg,
                row.round,
                row.answers_before,
                to_id_array(json.loads(row.survivors)),
                row.voters and to_id_array(json.loads(row.voters)),
                json.loads(row.extras),
            )
            for row in self._connection.execute(self._select_ordered(schema.rounds))
        ]

    def _read_unanswered_reservations(self, last_leg: int | None = None) -> list[float | None]:
        questions, question_seq = schema.questions, schema.answers.c.question
        answered = self._select(schema.answers, question_seq).where(question_seq.is_not(None))
        # An anti-join by EXCEPT needs no index on answers.question.
        unanswered = sa.except_(self._select(questions, questions.c.seq), answered)
        query = self._select(questions, questions.c.reserved).where(questions.c.seq.in_(unanswered))
        if last_leg is not None:
            query = query.where(questions.c.leg <= last_leg)
        return list(self._connection.scalars(query))

    def read_answers(self) -> Answers:
        """Return every row of `answers`, ordered by `seq`."""
        table = schema.answers
        used = bulk.find_used_columns(self._connection, table, self._session_id)
        optional = [
            "item_ids",
            "ranks",
            "context_id",
            *map(schema.get_answer_column, ANSWER_DETAILS),
        ]
        names = ["left_id", "right_id", "outcome", *(name for name in optional if name in used)]
        with bulk.read_batches(self._connection, table, self._session_id, names) as batches:
            chunks = [_parse_answers(bulk.transpose_rows(rows, names)) for rows in batches]
        answers = Answers.concatenate(chunks)
        if len(answers) and (
            min(answers.left.min(), answers.right.min()) < 0
            or max(ids.max() for ids in answers.item_ids) >= self._count_rows(schema.items)
        ):
            raise LookupError("An answer refers to an item id that does not exist.")
        return answers

    def read_last_result(self, leg: int | None = None) -> sa.Row[Any] | None:
        """Return the latest row of `results` in `leg`, or by default in any, if there is one."""
        query = self._select(schema.results).order_by(schema.results.c.seq.desc()).limit(1)
        if leg is not None:
            query = query.where(schema.results.c.leg == leg)
        return self._connection.execute(query).first()

    def _read_conclusion(self, leg: int | None = None) -> LegResult | None:
        if (result := self.read_last_result(leg)) is None:
            return None
        query = self._select_ordered(schema.ranks, "item_id", *ESTIMATE_COLUMNS)
        rows = self._connection.execute(query.where(schema.ranks.c.result == result.seq))
        order, *columns = zip(*rows, strict=True)
        estimate = Estimate(
            result.method,
            to_id_array(order),
            {
                name: np.array(values)
                for name, values in zip(ESTIMATE_COLUMNS, columns, strict=True)
                if values[0] is not None
            },
            json.loads(result.parameters),
            _parse_warnings(result),
            result.approximation_set
            and parse_rank_distribution(json.loads(result.approximation_set)),
        )
        stop = StopReason(result.stop_reason)
        return LegResult(
            result.leg, result.answers_before, stop, result.strategy, result.level, estimate
        )

    def read_totals(self) -> tuple[int, float]:
        """Return the comparison count and the total cost, without loading the answers."""
        # The query and not the view, which may have been redefined.
        view = sa.text(schema.COMPARISONS_QUERY).columns(session=sa.Text, seq=sa.Integer).subquery()
        name = sa.select(schema.sessions.c.name).filter_by(id=self._session_id).scalar_subquery()
        is_continuation = schema.answers.c.extras.contains(CONTINUATION)
        continuations = self._select(schema.answers, schema.answers.c.seq).where(is_continuation)
        is_counted = (view.c.session == name) & view.c.seq.not_in(continuations)
        count = self._connection.scalar(sa.select(sa.func.count()).where(is_counted))
        cost_query = self._select(schema.answers, sa.func.sum(schema.answers.c.cost))
        cost = self._connection.scalar(cost_query) or 0.0
        reserved = sum(filter(None, self._read_unanswered_reservations()))
        return count or 0, round(cost + reserved, 12)


def _parse_answers(columns: dict[str, list[Any]]) -> Answers:
    details = {
        name: np.array(values, float) if name in NUMBER_DETAILS else to_object_array(values)
        for name in ANSWER_DETAILS
        if (values := columns.get(schema.get_answer_column(name))) is not None
    }
    outcomes = [_OUTCOME_CODES[outcome] for outcome in columns["outcome"]]
    answers = Answers.from_pairs(columns["left_id"], columns["right_id"], outcomes, details)
    if "context_id" in columns:
        context_ids = [NO_ID if id_ is None else id_ for id_ in columns["context_id"]]
        answers = attrs.evolve(answers, context_ids=to_id_array(context_ids))
    if "item_ids" in columns:
        item_ids = _parse_positions(columns["item_ids"], answers.item_ids, 2)
        ranks = _parse_positions(columns.get("ranks", []), answers.ranks, len(item_ids))
        answers = attrs.evolve(answers, item_ids=item_ids, ranks=ranks)
    return answers


def _parse_positions(
    texts: list[str | None], pairs: tuple[AnyArray, ...], min_width: int
) -> tuple[AnyArray, ...]:
    """Return an array per position, from the JSON lists in `texts` and otherwise from `pairs`."""
    lists = {row: json.loads(text) for row, text in enumerate(texts) if text is not None}
    width = max([min_width, *map(len, lists.values())])
    positions = np.full((width, len(pairs[0])), NO_ID, np.promote_types(pairs[0].dtype, np.int16))
    positions[:2] = pairs
    for row, values in lists.items():
        positions[: len(values), row] = values
    return tuple(positions)


def _parse_warnings(result: sa.Row[Any]) -> tuple[str, ...]:
    messages = json.loads(result.warnings)
    if result.warning_codes is None:
        return tuple(map(restore_warning_code, messages))
    return tuple(
        message if code is None else CodedWarning(WarningCode(code), message)
        for code, message in zip(json.loads(result.warning_codes), messages, strict=True)
    )


def _parse_leg(row: sa.Row[Any]) -> Leg:
    plan = Plan(
        goal=Goal(row.k, row.budget, row.max_cost, row.confidence, row.max_rounds),
        item_count=row.item_count,
        strategy=row.strategy,
        options=json.loads(row.options),
        seed=row.seed,
        max_call_cost=row.max_call_cost,
        release=row.release,
        method=row.method,
        method_options=row.method_options and json.loads(row.method_options),
    )
    return Leg(
        plan=plan,
        reason=row.reason,
        answers_before=row.answers_before,
        retractions_before=row.retractions_before,
        command=row.command and json.loads(row.command),
        fingerprint=row.fingerprint and json.loads(row.fingerprint),
        edited_hashes=row.edited_hashes and json.loads(row.edited_hashes),
    )
