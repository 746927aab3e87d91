"""`Session`, for callers that run their own loop."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, overload

import attrs
import numpy as np

from duelrank.core.budget import Goal
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.model import Model
from duelrank.core.oracle import OracleProperties
from duelrank.core.order import Order
from duelrank.core.outcomes import Answer, Outcome, to_answer, to_list_answer
from duelrank.core.questions import Questions
from duelrank.core.result import Result
from duelrank.core.strategy import Strategy
from duelrank.core.utils.validation import validate_integer
from duelrank.priors.resolve import resolve_prior
from duelrank.session.config import SessionConfig
from duelrank.session.controller import SessionController
from duelrank.session.non_votes import NonVoteMonitor


@attrs.frozen(eq=False)
class Question:
    """The `items` to compare, in the order in which to show them, and their `labels`.

    It unpacks as the payloads. For a pair, `left` is shown first.
    """

    number: int
    items: tuple[Any, ...]
    labels: tuple[str, ...]

    @property
    def left(self) -> Any:
        return self.items[0]

    @property
    def right(self) -> Any:
        return self.items[1]

    @property
    def left_label(self) -> str:
        return self.labels[0]

    @property
    def right_label(self) -> str:
        return self.labels[1]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


class Session:
    """`ask` for questions and `tell` their answers, in any order.

    Use it from one thread at a time, and close it if it has a store.

    Args:
        items: A sequence, a range, a frame, or a mapping from label to payload.
        k: The number of top items to find, or None to sort.
        fresh, ordered, max_call_cost: The properties of the judge, as for `FunctionOracle`.
        max_items: The most items in one question. Above 2, answers are orders, as for
            `ListwiseOracle`.
        initial_scores, features, strategy, method, budget, max_cost, confidence, max_rounds, store,
            session, seed, accept_changes: As for `top_k`.
    """

    def __init__(
        self,
        items: Iterable[Any] | Mapping[Any, Any],
        k: int | None = None,
        *,
        initial_scores: Any = None,
        features: Any = None,
        strategy: str | Strategy = "auto",
        method: str | Model = "auto",
        budget: float | None = None,
        max_cost: float | None = None,
        confidence: float | None = None,
        max_rounds: int | None = None,
        store: str | os.PathLike[str] | None = None,
        session: str | None = None,
        seed: int | None = None,
        accept_changes: bool = False,
        fresh: bool = False,
        ordered: bool = False,
        max_call_cost: float | None = None,
        max_items: int = 2,
    ) -> None:
        judge = OracleProperties()
        judge.fresh, judge.ordered, judge.max_call_cost = fresh, ordered, max_call_cost
        judge.max_items = max_items
        goal = Goal(k, budget, max_cost, confidence, max_rounds)  # type: ignore[arg-type]
        session_items = Items.from_input(items)
        prior = resolve_prior(session_items, initial_scores, features, store)
        self._controller = SessionController(
            SessionConfig(
                session_items,
                judge,
                goal,
                strategy,
                seed,
                store,
                session,
                method,
                accept_changes,
                prior,
            )
        )
        self._non_votes = NonVoteMonitor(self._controller)
        self._is_closed = False
        try:
            self._advance()
        except BaseException:
            self.close()
            raise

    @property
    def name(self) -> str | None:
        """The session's name in its store, or None without a store."""
        return self._controller.name

    @property
    def comparisons(self) -> int:
        """The number of votes so far."""
        return self._controller.log.spend.comparisons

    @property
    def cost(self) -> float:
        """The money spent, plus `max_call_cost` for each open question."""
        return self._controller.cost

    @property
    def finished(self) -> bool:
        """Whether no question is open and none remains to be asked."""
        return self._controller.is_finished

    @overload
    def ask(self) -> Question | None: ...

    @overload
    def ask(self, count: int) -> list[Question]: ...

    def ask(self, count: int | None = None) -> Question | list[Question] | None:
        """Return the next question or None, or with `count` a list of at most that many."""
        self._check_not_closed()
        limit = 1 if count is None else validate_integer("count", count, 0)
        questions: list[Question] = []
        while len(questions) < limit:
            if not len(batch := self._controller.select_questions(limit - len(questions))):
                self._advance()
                break
            questions += self._convert_questions(batch)
        return next(iter(questions), None) if count is None else questions

    def __iter__(self) -> Iterator[Question]:
        return iter(self.ask, None)

    def tell(
        self, question: Question | int, answer: bool | Outcome | Answer | Sequence[Any] | Order
    ) -> None:
        """Record the `answer` to an open `question`, given as itself or by its number.

        True means that left is better. With `max_items` above 2, give indices into the question's
        `items`, best first. If the store fails, the question stays open.
        """
        batch = self._get_open_question(question)
        if self._controller.config.oracle.max_items > 2:
            reply = to_list_answer(answer, int(batch.count_items()[0]))
        else:
            reply = to_answer(answer)
        answers = batch.collect_answers([reply])
        self._controller.record_answers(batch, answers)
        self._non_votes.record_answers(answers)
        self._advance()

    def withdraw(self, question: Question | int) -> None:
        """Close an open `question` that incurred no cost."""
        self._controller.withdraw_questions(self._get_open_question(question))
        self._advance()

    def undo(self) -> bool:
        """Retract the latest vote or skip, and return whether there was one. It is asked next."""
        self._check_not_closed()
        if self._controller.open_questions:
            raise InputError("Answer or withdraw the open questions before undo().")
        is_undone = len(self._controller.undo_last_answer()) > 0
        self._advance()
        return is_undone

    def result(self) -> Result:
        """Return the ranking so far. Its `stop_reason` is None until the session has finished."""
        return self._controller.get_result()

    def close(self) -> None:
        """Release the store. Questions that are still open stay charged at `max_call_cost`."""
        self._is_closed = True
        self._controller.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _advance(self) -> None:
        """Prefetch questions or conclude, so that reading `finished` has no side effects."""
        if not self._controller.open_questions and not self._controller.log.conclusion:
            self._controller.prefetch_questions()
            if self._controller.is_finished:
                self._controller.conclude()

    def _convert_questions(self, batch: Questions) -> list[Question]:
        items = self._controller.log.items
        return [
            Question(
                number,
                tuple([items.payloads[item_id] for item_id in ids]),
                tuple(map(items.get_label, ids)),
            )
            for number, ids in zip(batch.number.tolist(), batch.list_item_ids(), strict=True)
        ]

    def _get_open_question(self, question: Question | int) -> Questions:
        self._check_not_closed()
        number = question.number if isinstance(question, Question) else question
        batch = (
            self._controller.open_questions.get(number)
            if isinstance(number, int | np.integer)
            else None
        )
        if batch is None:
            raise InputError(f"Question {number!r} is not open: it was closed, or never asked.")
        if isinstance(question, Question):
            labels = map(self._controller.log.items.get_label, batch.list_item_ids()[0])
            if tuple(labels) != question.labels:
                raise InputError(f"Question {number} is from another session.")
        return batch

    def _check_not_closed(self) -> None:
        if self._is_closed:
            raise InputError("The session is closed.")
