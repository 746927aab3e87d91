"""Conversion of a session's events to rows."""

import base64
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from duelrank.core.answers import NO_ID, Answers, ItemBatch
from duelrank.core.outcomes import Outcome
from duelrank.core.prior_arrays import DTYPES, ArrayBlock
from duelrank.core.questions import Questions
from duelrank.core.response_blocks import ContextKey, ResponseBlock
from duelrank.core.session_state import Leg, LegResult, LoggedRound, Retraction
from duelrank.core.utils.arrays import AnyArray, BoolArray, IntArray
from duelrank.core.utils.digests import to_canonical_json
from duelrank.core.warnings import get_warning_code
from duelrank.storage import schema
from duelrank.storage.chain_writer import ChainWriter

_MAX_ARRAY_ROW_BYTES = 1 << 18
_OUTCOME_NAMES = np.array([str(outcome) for outcome in Outcome], object)


def get_timestamp() -> int:
    """Return Unix time in microseconds. An integer has the same digest in every database."""
    return time.time_ns() // 1000


def _serialize_optional(value: object) -> str | None:
    return None if value is None else to_canonical_json(value)


def _get_item_columns(batch: ItemBatch) -> dict[str, Any]:
    contexts = batch.context_ids
    return {
        "left_id": batch.left,
        "right_id": batch.right,
        "item_ids": _serialize_positions(batch, batch.item_ids),
        "context_id": None if contexts is None else np.where(contexts == NO_ID, np.nan, contexts),
    }


def _serialize_positions(
    batch: ItemBatch, positions: tuple[AnyArray, ...], has_value: BoolArray | bool = True
) -> list[str | None] | None:
    """Return `positions` as a JSON list for each row of `batch` that has more than two items."""
    if len(positions) == 2:
        return None
    lengths = np.where(has_value, batch.count_items(), 0).tolist()
    rows = zip(np.transpose(positions).tolist(), lengths, strict=True)
    return [to_canonical_json(row[:length]) if length > 2 else None for row, length in rows]


class SessionWriter(ChainWriter):
    """Each method commits before it returns, unless it is called within `transaction`."""

    def add_items(self, labels: list[str], hashes: Sequence[str | None]) -> None:
        """Append an item for each of `labels`, with its content hash from `hashes`."""
        self.append_rows(schema.items, len(labels), {"label": labels, "content_hash": list(hashes)})

    def add_contexts(self, contexts: Sequence[ContextKey]) -> None:
        """Append `contexts`, which are a session's query or new prompts."""
        columns = {
            "label": [context.label for context in contexts],
            "content_hash": [context.content_hash for context in contexts],
        }
        self.append_rows(schema.contexts, len(contexts), columns)

    def add_responses(self, contexts: Sequence[ContextKey], block: ResponseBlock) -> None:
        """Append new `contexts`, and then the responses of `block`."""
        response_columns = {
            "leg": block.leg,
            "item_id": block.item_ids,
            "context_id": block.context_ids,
            "content_hash": block.content_hashes,
            "covariates": block.descriptions,
        }
        with self.transaction():
            self.add_contexts(contexts)
            self.append_rows(schema.responses, len(block.item_ids), response_columns)

    def add_leg(self, leg: Leg) -> None:
        """Append `leg`, with its plan and goal."""
        plan, goal = leg.plan, leg.plan.goal
        row = {
            "time": get_timestamp(),
            "reason": leg.reason,
            "goal": "sort" if goal.k is None else "top",
            "k": goal.k,
            "budget": goal.budget,
            "max_cost": goal.max_cost,
            "confidence": goal.confidence,
            "max_rounds": goal.max_rounds,
            "item_count": plan.item_count,
            "strategy": plan.strategy,
            "options": to_canonical_json(plan.options),
            "seed": plan.seed,
            "max_call_cost": plan.max_call_cost,
            "release": plan.release,
            "command": _serialize_optional(leg.command),
            "answers_before": leg.answers_before,
            "retractions_before": leg.retractions_before,
            "method": plan.method,
            "method_options": _serialize_optional(plan.method_options),
            "fingerprint": _serialize_optional(leg.fingerprint),
            "edited_hashes": _serialize_optional(leg.edited_hashes),
        }
        self.append_rows(schema.legs, 1, row)

    def add_array_block(self, block: ArrayBlock) -> None:
        """Append `block` in base64, as rows that are small enough to be hashed one at a time."""
        values = np.ascontiguousarray(block.values, DTYPES[block.name])
        step = max(1, _MAX_ARRAY_ROW_BYTES // max(1, values[:1].nbytes))
        with self.transaction():
            for start in range(0, max(1, len(values)), step):
                row = {
                    "leg": block.leg,
                    "name": block.name,
                    "first_item_id": block.first_item_id + start,
                    "width": values.shape[1],
                    "data": base64.b64encode(values[start : start + step].tobytes()).decode(),
                }
                self.append_rows(schema.arrays, 1, row)

    def add_judge(self, name: str) -> None:
        """Append a study's judge called `name`."""
        self.append_rows(schema.judges, 1, {"time": get_timestamp(), "name": name})

    def add_questions(
        self, leg: int, questions: Questions, reserved: float | None, judge: str | None
    ) -> None:
        """Append `questions`, before they are sent.

        Args:
            leg: The index of the current leg.
            questions: The pairs to be asked.
            reserved: The cost charged for each question until it has an answer.
            judge: In a study, the name of the judge who is asked.
        """
        columns = {
            "leg": leg,
            "time": get_timestamp(),
            **_get_item_columns(questions),
            "reserved": reserved,
            "judge": judge,
        }
        self.append_rows(schema.questions, len(questions), columns)

    def add_answers(
        self, leg: int, answers: Answers, question_seqs: IntArray | None, round_number: int | None
    ) -> None:
        """Append `answers`.

        Args:
            leg: The index of the leg that they belong to.
            answers: The outcomes and their optional columns.
            question_seqs: The `seq` of each answer's question, if questions are logged.
            round_number: The current round, if the strategy has rounds.
        """
        columns = {
            "leg": leg,
            "time": get_timestamp(),
            **_get_item_columns(answers),
            "ranks": _serialize_positions(answers, answers.ranks, answers.is_vote),
            "outcome": _OUTCOME_NAMES[answers.outcome],
            "question": question_seqs,
            "round": round_number,
            **{schema.get_answer_column(name): values for name, values in answers.details.items()},
        }
        self.append_rows(schema.answers, len(answers), columns)

    def add_round(self, logged_round: LoggedRound) -> None:
        """Append `logged_round`, which has ended."""
        voters = logged_round.voters
        row = {
            "leg": logged_round.leg,
            "round": logged_round.number,
            "answers_before": logged_round.answers_before,
            "survivors": to_canonical_json(logged_round.survivors.tolist()),
            "voters": None if voters is None else to_canonical_json(voters.tolist()),
            "extras": to_canonical_json(logged_round.extras),
        }
        self.append_rows(schema.rounds, 1, row)

    def add_retraction(self, retraction: Retraction) -> None:
        """Append `retraction`."""
        row = {
            "time": get_timestamp(),
            "kind": retraction.kind.value,
            "answer": retraction.answer,
            "item_id": retraction.item_id,
            "judge": retraction.judge,
        }
        self.append_rows(schema.retractions, 1, row)

    def add_conclusion(self, conclusion: LegResult) -> None:
        """Append `conclusion` as one row of `results`, and a row of `ranks` for each item."""
        estimate = conclusion.estimate
        row = {
            "leg": conclusion.leg,
            "time": get_timestamp(),
            "answers_before": conclusion.answers_before,
            "stop_reason": str(conclusion.stop),
            "strategy": conclusion.strategy,
            "method": estimate.method,
            "level": conclusion.level,
            "parameters": to_canonical_json(estimate.parameters),
            "warnings": to_canonical_json(estimate.warnings),
            "warning_codes": to_canonical_json(list(map(get_warning_code, estimate.warnings))),
            "approximation_set": estimate.orders and to_canonical_json(estimate.orders.to_json()),
        }
        item_count = len(estimate.order)
        ranks = {
            "rank": np.arange(1, item_count + 1),
            "item_id": estimate.order,
            **estimate.columns,
        }
        with self.transaction():
            result_seq = self.append_rows(schema.results, 1, row)
            self.append_rows(schema.ranks, item_count, {"result": result_seq, **ranks})
