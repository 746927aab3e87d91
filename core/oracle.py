"""The base class of oracles, which answer questions."""

from collections.abc import Awaitable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Self

import attrs

from duelrank.core.answers import Answers
from duelrank.core.errors import OracleError
from duelrank.core.items import Items
from duelrank.core.order import Order
from duelrank.core.outcomes import Answer, Outcome
from duelrank.core.questions import Questions
from duelrank.core.utils.arrays import IdArray


class Undo(Exception):
    """Raised by `compare` to retract the previous vote."""


class Quit(Exception):
    """Raised by `compare` to save and stop."""


class PartialBatchError(OracleError):
    """Raised by `compare_batch` to stop the run with `message`, after logging `answers`."""

    def __init__(self, message: str, answers: Answers) -> None:
        super().__init__(message)
        self.answers = answers

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.answers)


@attrs.frozen(eq=False)
class AvailablePairs:
    """The `pairs` that an oracle can answer, as (m, 2) ids, and the answer `counts` of each."""

    pairs: IdArray
    counts: IdArray


class OracleProperties:
    """The properties of a judge that a session needs, whether or not it calls the judge itself."""

    fresh: bool = False
    """Whether repeating a pair gives independent evidence. If not, no pair is asked twice."""

    ordered: bool = False
    """Whether (a, b) and (b, a) are different questions, as are two orders of a longer list."""

    max_items: int = 2
    """The most items in one question. Above 2, every question goes to `order`, pairs too.

    `prepare` may lower it to no less than 3, so that the longest items fit one call.
    """

    max_call_cost: float | None = None
    """The maximum cost of one call. `max_cost` requires it. `prepare` may update it."""

    pricing_hint: str = "Set max_call_cost, as -o max_call_cost=0.01 does on the command line."
    """The advice shown if `max_cost` is set while `max_call_cost` is None."""

    sided: bool = True
    """Whether an answer's left item was shown first. False for a log of (winner, loser) pairs."""

    free: bool = False
    """Whether calls cost nothing to repeat, so that questions need no write-ahead logging."""

    batched: bool = False
    """Whether questions are sent to `compare_batch`, many per call."""

    interactive: bool = False
    """Whether a person answers at the terminal, so that questions are sent one at a time."""

    reads_files: bool = False
    """Whether the oracle judges a file item by its content, and not by its path."""

    origin: Mapping[str, str] | None = None
    """Set by the loader of a Python file: the judge's name, and the digest of the file."""

    reuse: bool = False
    """Whether the fingerprint and the items determine the answers, so sessions can share them."""

    rejected_items: Mapping[int, str] = MappingProxyType({})
    """By item id, why the item cannot be judged. `prepare` sets it, and the session omits them."""

    _kind: ClassVar[str] = "Traits"  # the stored kind of a `Session`, whose caller is the judge

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        """`kind` is stored in the fingerprint. Give it so that the class can be renamed."""
        super().__init_subclass__(**options)
        cls._kind = kind or cls.__name__

    @property
    def expected_call_cost(self) -> float | None:
        """The mean cost of a call, for a dry run's estimate. It is read after `prepare`."""
        return self.max_call_cost

    @property
    def is_python_code(self) -> bool:
        """Whether this is a user's own function or class, which gets a file's numbers as such."""
        return self.origin is not None

    @property
    def is_identified(self) -> bool:
        """Whether the fingerprint tells this judge from others. A plain function's does not."""
        return bool(self.origin or self.settings())

    @property
    def shares_answers(self) -> bool:
        """Whether to reuse the answers of other stored sessions with the same fingerprint."""
        return self.reuse and not self.fresh and self.is_identified

    def fingerprint(self) -> dict[str, Any]:
        """Return the oracle's identity as JSON. A session resumes only if it is unchanged."""
        declared = {"fresh": self.fresh, "ordered": self.ordered, "sided": self.sided}
        return {"kind": self._kind, **declared, **(self.origin or {}), **self.settings()}

    def settings(self) -> Mapping[str, Any]:
        """Return the JSON settings that determine the answers. They are stored: omit secrets."""
        return {}

    def own_items(self) -> Items | None:
        """Return the items to rank if the user gives none, or None if there are none."""
        return None

    def copy_for_run(self, list_size: int | None = None) -> Self:
        """Return the object that one run prepares and calls. By default that is this oracle.

        An oracle that keeps a run's state in its attributes must return a copy, so that concurrent
        runs can share it. Only the original is closed, when the last of those runs ends.

        Args:
            list_size: The `max_items` to use, if the oracle can take lists and the user set none.
        """
        return self

    def set_max_cost(self, max_cost: float | None) -> None:
        """Receive the session's cap `max_cost`, or None without one. Called before `prepare`."""

    def set_contexts(self, contexts: Items | None) -> None:
        """Receive the run's `Query` or its prompts, if it has any. Called before `prepare`."""

    def prepare(self, items: Items, seed: int) -> AvailablePairs | None:
        """Return the answerable pairs, or None for all. Called before the first question.

        Args:
            items: The items of the run.
            seed: The session's seed, for an oracle that uses random numbers.
        """
        return None


class Oracle(OracleProperties):
    """Implement `compare`, or `order` with `max_items` above 2, or `compare_batch` with `batched`.

    Each may be async. An oracle with a sync `compare` or `order` may also define `compare_async` or
    `order_async`, which async runs then use. Any of these four that has a parameter named `context`
    receives the question's query or prompt there, if the run has one.
    """

    def compare(self, left: Any, right: Any) -> bool | Outcome | Answer:
        """Compare the payloads `left` and `right`. Return True if `left` is better."""
        raise NotImplementedError(f"{type(self).__name__} does not implement compare")

    def order(self, items: list[Any]) -> Sequence[Any] | Order | Outcome | Answer:
        """Return indices into the payloads `items`, best first. Unlisted items are the worst."""
        raise NotImplementedError(f"{type(self).__name__} does not implement order")

    def compare_batch(self, questions: Questions) -> Answers | Awaitable[Answers]:
        """Return an answer to each of `questions`, in order. A pair's sides may be swapped."""
        raise NotImplementedError(f"{type(self).__name__} does not implement compare_batch")

    def show_progress(self, text: str) -> None:
        """Display the progress `text`. Called before each question to an interactive oracle."""

    def close(self) -> None:
        """Release resources. Called when a run ends, even after an error."""

    async def close_async(self) -> None:
        """Called on the caller's event loop when an async run ends, after `close`."""
