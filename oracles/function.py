"""Any Python function as a judge."""

import copy
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Self

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.errors import InputError, OracleError
from duelrank.core.items import Items
from duelrank.core.oracle import Oracle, PartialBatchError
from duelrank.core.order import DEFAULT_LIST_SIZE, MAX_LIST_SIZE
from duelrank.core.outcomes import Outcome, to_answer
from duelrank.core.questions import Questions
from duelrank.core.utils.functions import bind_context, takes_one_argument
from duelrank.core.utils.text import format_value
from duelrank.core.utils.validation import validate_integer


class FunctionOracle(Oracle, kind="FunctionOracle"):
    """An oracle that calls a Python function.

    Args:
        fn: `fn(a, b)`, plain or async. It returns whether a is better, an Outcome or an Answer.
            A parameter named `context` receives the question's query or prompt.
        batched: Whether `fn` takes two arrays of items and returns an array of booleans. In a
            leaderboard, `context` is then an array too.
        fresh: Whether repeating a question gives new evidence.
        ordered: Whether (a, b) and (b, a) are different questions.
        max_call_cost: The maximum cost of one call.
    """

    def __init__(
        self,
        fn: Callable[[Any, Any], Any],
        batched: bool = False,
        fresh: bool = False,
        ordered: bool = False,
        max_call_cost: float | None = None,
    ) -> None:
        if not callable(fn):
            raise InputError(
                f"An oracle must be an Oracle or a function (a, b), not {format_value(fn)}."
            )
        if takes_one_argument(fn):
            raise InputError(
                "An oracle's function must take two items, but this one takes one argument. If it "
                "orders a list, wrap it in duelrank.ListwiseOracle, or give -o max_items=20."
            )
        self.fn = fn
        if inspect.iscoroutinefunction(fn):
            self.compare_async = fn
        self._contexts: Items | None = None
        self.batched = batched
        self.fresh = fresh
        self.ordered = ordered
        self.max_call_cost = max_call_cost

    def copy_for_run(self, list_size: int | None = None) -> Self:
        return copy.copy(self) if self.batched else self

    def prepare(self, items: Items, seed: int) -> None:
        self._items = items if self.batched else None

    def set_contexts(self, contexts: Items | None) -> None:
        self._contexts = contexts

    def compare(self, left: Any, right: Any, context: Any = None) -> Any:
        return bind_context(self.fn, context)(left, right)

    def compare_batch(self, questions: Questions) -> Answers | Awaitable[Answers]:
        assert self._items is not None
        context = None if self._contexts is None else self._contexts.payloads[0]
        if self._contexts is not None and questions.context_ids is not None:
            context = self._contexts.get_payloads(questions.context_ids)
        replies = bind_context(self.fn, context)(
            self._items.get_payloads(questions.left), self._items.get_payloads(questions.right)
        )
        if inspect.isawaitable(replies):
            return self._await_replies(questions, replies)
        return self._convert_replies(questions, replies)

    async def _await_replies(self, questions: Questions, replies: Awaitable[Any]) -> Answers:
        return self._convert_replies(questions, await replies)

    def _convert_replies(self, questions: Questions, replies: Any) -> Answers:
        # A list of Outcomes would turn into plain integers as an array.
        column = replies if isinstance(replies, list | tuple) else np.asarray(replies)
        if getattr(column, "ndim", 1) != 1 or len(column) != len(questions):
            raise OracleError(
                f"A batched oracle must return one boolean for each of its {len(questions):,} "
                f"pairs, not {format_value(replies)}."
            )
        if isinstance(column, np.ndarray) and column.dtype == bool:
            return questions.to_answers(np.where(column, Outcome.LEFT, Outcome.RIGHT))
        answers, errors = [], []
        for reply in column:
            try:
                answers.append(to_answer(reply))
            except InputError as error:
                answers.append(to_answer(Outcome.FAILED))
                errors.append(str(error))
        if errors:
            raise PartialBatchError(errors[0], questions.collect_answers(answers))
        return questions.collect_answers(answers)


class ListwiseOracle(Oracle, kind="ListwiseOracle"):
    """An oracle that calls a Python function to order several items at once.

    Args:
        fn: `fn(items)`, plain or async. It returns indices into that list, best first. Unlisted
            items are the worst, so [3] means that `items[3]` is the best, and an inner list holds
            tied items. It may also return an Order, an Outcome that is not a vote, or an Answer.
            A parameter named `context` receives the question's query or prompt.
        max_items: The most items in one call, at least 3.
        fresh: Whether repeating a question gives new evidence.
        max_call_cost: The maximum cost of one call.
        ordered: Whether another order of the same items is another question.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        max_items: int = DEFAULT_LIST_SIZE,
        fresh: bool = False,
        max_call_cost: float | None = None,
        ordered: bool = False,
    ) -> None:
        if not callable(fn):
            raise InputError(f"fn must be a function of a list of items, got {format_value(fn)}.")
        self.fn = fn
        if inspect.iscoroutinefunction(fn):
            self.order_async = fn
        self.max_items = validate_integer("max_items", max_items, 3, MAX_LIST_SIZE)
        self.fresh = fresh
        self.ordered = ordered
        self.max_call_cost = max_call_cost

    def order(self, items: list[Any], context: Any = None) -> Any:
        return bind_context(self.fn, context)(items)
