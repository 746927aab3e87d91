"""An oracle's answer to one question."""

import enum
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from duelrank.core.errors import InputError
from duelrank.core.order import Order
from duelrank.core.utils.digests import to_canonical_json
from duelrank.core.utils.text import format_value
from duelrank.core.utils.validation import MAX_COST, validate_number


class Status(enum.IntEnum):
    """A question's final state, independent of its verdict. `Outcome` explains the values."""

    VOTED = 0
    SKIPPED = 3
    UNAVAILABLE = 4
    FAILED = 5
    WITHDRAWN = 6
    UNSERVED = 7


class Outcome(enum.IntEnum):
    """The verdict on a pair, or else its status. The first three count as comparisons."""

    LEFT = 0
    RIGHT = 1
    TIE = 2
    SKIP = 3  # the judge declined this pair
    UNAVAILABLE = 4  # the source has no answer for this pair
    FAILED = 5  # the call failed, and may be retried
    WITHDRAWN = 6  # the session cancelled the question, at no cost
    UNSERVED = 7  # the service was unavailable or overloaded, regardless of the pair

    @property
    def status(self) -> Status:
        return Status.VOTED if self <= Outcome.TIE else Status(self)

    def __str__(self) -> str:
        return self.name.lower()


def _to_outcome(value: object) -> Outcome:
    if isinstance(value, Outcome) and value < Outcome.WITHDRAWN:
        return value
    if isinstance(value, bool | np.bool_):
        return Outcome.LEFT if value else Outcome.RIGHT
    raise InputError(
        f"{format_value(value)} is not an answer. Give True if the left item is better, "
        "False if the right item is, a duelrank.Outcome or a duelrank.Answer."
    )


def _to_verdict(value: Any) -> Outcome | Order:
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
        value = Order(value)
    if isinstance(value, Order):
        return value if value.is_informative else Outcome.SKIP
    return _to_outcome(value)


@attrs.frozen
class Answer:
    """An outcome with optional metadata to log.

    Attributes:
        outcome: An `Outcome`, or a bool that is True if the left item is better. A listwise oracle
            gives an `Order`, or the list of indices to make one from.
        cost: The cost of the call. By default the oracle's `max_call_cost`, or 0 without one.
        note: Free text, such as the judge's reasoning.
        judge: The name of the judge that answered.
        group: A label shared by correlated answers.
        probability: The judge's probability that the left item is better.
        latency: The duration of the call in seconds.
        extras: Further metadata, as a JSON object.
    """

    outcome: Outcome | Order = attrs.field(converter=_to_verdict)
    cost: float | None = None
    note: str | None = None
    judge: str | None = attrs.field(default=None, kw_only=True)
    group: str | None = attrs.field(default=None, kw_only=True)
    probability: float | None = attrs.field(default=None, kw_only=True)
    latency: float | None = attrs.field(default=None, kw_only=True)
    extras: Mapping[str, Any] | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.cost is not None:
            validate_number("Answer.cost", self.cost, 0, MAX_COST)
        if self.latency is not None:
            validate_number("Answer.latency", self.latency, 0)
        if self.probability is not None:
            validate_number("Answer.probability", self.probability, 0, 1)
        if self.extras is not None:
            try:
                to_canonical_json(dict(self.extras))
            except (TypeError, ValueError) as error:
                raise InputError(f"Answer.extras must be a JSON object: {error}") from error


_PLAIN_ANSWERS = tuple(Answer(outcome) for outcome in Outcome if outcome < Outcome.WITHDRAWN)


def to_answer(reply: object) -> Answer:
    """Convert `reply`, a bool, an `Outcome` or an `Answer`. Raise `InputError` for other values."""
    if reply is True or reply is False:
        return _PLAIN_ANSWERS[not reply]
    if isinstance(reply, Answer) and isinstance(reply.outcome, Outcome):
        return reply
    return _PLAIN_ANSWERS[_to_outcome(reply)]


def to_list_answer(reply: object, item_count: int) -> Answer:
    """Convert a listwise oracle's `reply` on `item_count` items, or raise `InputError`."""
    if isinstance(reply, Answer):
        answer = reply
    elif isinstance(reply, Order | Outcome | list | tuple | range) or np.ndim(reply):  # type: ignore[arg-type]
        answer = Answer(reply)
    else:
        raise InputError(
            f"{format_value(reply)} is not an order. Give a list of indices into the items, best "
            "first, such as [2, 0, 1], or [2] for the best item alone."
        )
    if isinstance(answer.outcome, Order):
        answer.outcome.compute_ranks(item_count)
    elif answer.outcome < Outcome.TIE and item_count > 2:
        raise InputError(f"The outcome {answer.outcome} cannot order {item_count} items.")
    return answer
