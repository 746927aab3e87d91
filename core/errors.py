"""Exception types, one per source of error. Their messages are shown to the user."""

from collections.abc import Iterable
lazy from difflib import get_close_matches
lazy from importlib.util import find_spec

lazy from duelrank.core.result import Result


class DuelrankError(Exception):
    """The base class of duelrank's errors. During a run, `result` holds the partial result."""

    result: Result | None = None
    advice = ""  # how to continue; set by the command line


class InputError(DuelrankError, ValueError):
    """An argument, option or file is invalid."""


class OracleError(DuelrankError, RuntimeError):
    """The oracle raised an exception, or returned an invalid answer."""


class Unserved(OracleError):
    """Raised by an oracle whose service refused a call, unbilled and regardless of the pair.

    The run stops, and can be resumed.

    Args:
        message: Shown to the user, and not stored.
        kind: A short error category, which is stored.
    """

    def __init__(self, message: str = "", *, kind: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind


class TryAgain(Unserved):
    """Raised by an oracle on a transient error, to retry the question after a back-off.

    Args:
        message: Shown to the user, and not stored.
        wait: The delay in seconds that the service requested.
        billed: Whether to charge `max_call_cost` for the failed attempt.
        tries: The number of consecutive failed attempts after which the run stops.
        kind: A short error category, which is stored.
    """

    def __init__(
        self,
        message: str = "The judge is busy.",
        *,
        wait: float | None = None,
        billed: bool = True,
        tries: int = 6,
        kind: str | None = None,
    ) -> None:
        super().__init__(message, kind=kind)
        self.wait = None if wait is None else max(0.0, float(wait))
        self.billed = billed
        self.tries = tries


class StrategyError(DuelrankError, RuntimeError):
    """A strategy violated its contract."""


class StoreError(DuelrankError, RuntimeError):
    """The store cannot be read or written."""


class Interrupted(KeyboardInterrupt):
    """Raised on Ctrl-C, after every answer is logged. `result` holds the partial result."""

    result: Result | None = None
    advice = ""  # how to continue; set by the command line


def create_missing_extra_error(feature: str, package: str, extra: str) -> InputError:
    """Return the error that `feature` needs `package`, which the optional `extra` installs."""
    return InputError(f'{feature} needs {package}. In the checkout: pip install ".[{extra}]"')


def require_extra(feature: str, package: str, extra: str) -> None:
    """Raise `InputError` if `package`, which `feature` needs and `extra` installs, is missing.

    Call it before a lazy import, which would otherwise fail at its first use.
    """
    if find_spec(package) is None:
        raise create_missing_extra_error(feature, package, extra)


def create_unknown_name_error(kind: str, name: str, known_names: Iterable[str]) -> InputError:
    """Return the error that `name` is not among the `known_names` of `kind`, with a suggestion."""
    choices = sorted(known_names)
    if not choices:
        return InputError(f"Unknown {kind} {name!r}. There are none.")
    hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, choices, n=1))
    listing = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {listing}.")
