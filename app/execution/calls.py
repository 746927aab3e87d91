"""One call to an oracle. An exception becomes a failed answer, so that the call is logged."""

import inspect
import os
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, NamedTuple
lazy import asyncio

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.errors import OracleError, TryAgain, Unserved
from duelrank.core.oracle import Oracle, PartialBatchError, Quit, Undo
from duelrank.core.outcomes import Answer, Outcome, Status, to_answer, to_list_answer
from duelrank.core.questions import Payloads, Questions
from duelrank.core.utils.arrays import encode_pairs
from duelrank.core.utils.functions import bind_context
from duelrank.core.utils.text import format_value

_LOOP_LOCK = threading.Lock()


class Reply(NamedTuple):
    """The answer to one question, its `latency` in seconds, and the `error` raised, if any."""

    answer: Answer
    latency: float
    error: BaseException | None = None


class CallResult(NamedTuple):
    """The `answers` to a call's `questions`, and the `error` raised, if any."""

    questions: Questions
    answers: Answers
    error: BaseException | None = None


def call_oracle(oracle: Oracle, questions: Questions, payloads: Payloads | None) -> CallResult:
    """Ask `oracle` the one question on `payloads` or, if that is None, all `questions` at once."""
    if payloads is not None:
        return combine_replies(questions, [ask_question(oracle, payloads)])
    try:
        return validate_batch(questions, _resolve(oracle.compare_batch(questions)))
    except (Exception, SystemExit) as error:
        return create_failure(questions, error)


def get_method(
    oracle: Oracle, payloads: Payloads, prefer_async: bool = False
) -> tuple[Callable[..., Any], Sequence[Any]]:
    """Return the method of `oracle` that answers a question on `payloads`, and its arguments.

    With `prefer_async`, that is its async version if it has one.
    """
    is_listwise = oracle.max_items > 2
    method: Callable[..., Any] = oracle.order if is_listwise else oracle.compare
    if prefer_async:
        method = getattr(oracle, "order_async" if is_listwise else "compare_async", method)
    arguments = [list(payloads.items)] if is_listwise else payloads.items
    return bind_context(method, payloads.context), arguments


def convert_reply(oracle: Oracle, payloads: Payloads, reply: object) -> Answer:
    """Return the `reply` of `oracle` to the question on `payloads`, or raise `InputError`."""
    return to_list_answer(reply, len(payloads.items)) if oracle.max_items > 2 else to_answer(reply)


def ask_question(oracle: Oracle, payloads: Payloads) -> Reply:
    """Ask `oracle` about `payloads`. `Undo` and `Quit` propagate."""
    start_time = time.perf_counter()
    try:
        method, arguments = get_method(oracle, payloads)
        answer = convert_reply(oracle, payloads, _resolve(method(*arguments)))
    except Undo, Quit:
        raise
    except (Exception, SystemExit) as error:
        return Reply(_create_failed_answer(error), time.perf_counter() - start_time, error)
    return Reply(answer, time.perf_counter() - start_time)


def combine_replies(questions: Questions, replies: Sequence[Reply]) -> CallResult:
    """Return the `replies` to `questions` as one result, with the error of the last reply."""
    answers = questions.collect_answers([reply.answer for reply in replies])
    latencies = [
        latency if answer.latency is None else answer.latency for answer, latency, _ in replies
    ]
    answers = answers.with_details(latency=np.array(latencies, np.float64))
    return CallResult(questions, answers, replies[-1].error)


def validate_batch(questions: Questions, answers: object) -> CallResult:
    """Raise `OracleError` unless `answers` has a valid answer to each of `questions`, in order."""
    if not isinstance(answers, Answers) or not _is_aligned(answers, questions):
        raise OracleError(f"compare_batch must answer each question, got {format_value(answers)}.")
    return CallResult(questions, answers)


def create_failure(questions: Questions, error: BaseException) -> CallResult:
    """Return the result of a call with `questions` that raised `error`."""
    if isinstance(error, PartialBatchError):
        return CallResult(questions, error.answers, error)
    answers = questions.collect_answers([_create_failed_answer(error)] * len(questions))
    return CallResult(questions, answers, error)


def _is_aligned(answers: Answers, questions: Questions) -> bool:
    if (
        len(answers) != len(questions)
        or answers.has_status(Status.WITHDRAWN, Status.UNSERVED).any()
    ):
        return False
    if questions.has_lists:
        return answers.list_item_ids() == questions.list_item_ids()
    return (answers.left is questions.left and answers.right is questions.right) or np.array_equal(
        encode_pairs(answers.left, answers.right), encode_pairs(questions.left, questions.right)
    )


def _create_failed_answer(error: BaseException) -> Answer:
    # Only the error's type is logged, because its message may contain a key or a password.
    if not isinstance(error, Unserved):
        return Answer(Outcome.FAILED, note=type(error).__name__)
    is_billed = isinstance(error, TryAgain) and error.billed
    return Answer(Outcome.FAILED, None if is_billed else 0.0, error.kind or type(error).__name__)


def _resolve(reply: Any) -> Any:
    """Return `reply` or, if it is awaitable, its result."""
    if reply is True or reply is False or not inspect.isawaitable(reply):
        return reply
    with _LOOP_LOCK:  # workers that start together would each create a loop
        loop = _start_background_loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(_await_reply(reply), loop).result()


async def _await_reply(reply: Awaitable[Any]) -> Any:
    try:
        return await reply
    except SystemExit as error:  # which would stop the loop, and leave its callers waiting
        raise OracleError(repr(error)) from error


@cache
def _start_background_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """Return the loop for async judges of the sync API. An async client is bound to one loop.

    It is cached by `process_id`, because a forked process inherits the loop without its thread.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="duelrank-async", daemon=True).start()
    return loop
