"""The options with which the user says how to read a log."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from duelrank.core.errors import InputError, create_unknown_name_error

SCORE_ROLES, WINS_ROLES = ("left_score", "right_score"), ("left_wins", "right_wins")
ITEM_ROLES = ("left", "right", "winner", "loser", "shown", "ranking")
ORDER_ROLES = ("shown", "ranking", "ranks", "worst")
OUTCOME_ROLES = ("outcome", "swapped", *SCORE_ROLES, "score", *WINS_ROLES)
OPTIONAL_ROLES = ("ties", "count", "weight", "judge", "group", "neutral", "probability", "valid")
COLUMN_ROLES = tuple(
    dict.fromkeys((*ITEM_ROLES, *ORDER_ROLES, *OUTCOME_ROLES, *OPTIONAL_ROLES, "side", "game"))
)
# The roles that several columns can have at once.
PLURAL_ROLES = ("outcome", "shown", "ranking", "ranks")
READER_OPTIONS = (*COLUMN_ROLES, "meaning", "rows", "sheet", "header")


def normalize_options(options: Mapping[str, Any]) -> dict[str, str]:
    """Return `options` as text, with "" for None and commas between the entries of a list."""
    if unknown := options.keys() - set(READER_OPTIONS):
        raise create_unknown_name_error("column role", min(unknown), READER_OPTIONS)

    def to_text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(str, value))
        return "" if value is None else str(value)

    return {name: to_text(value) for name, value in options.items()}


def format_option(role: str) -> str:
    """Return the command-line option for `role`."""
    return "--" + role.replace("_", "-")


@contextmanager
def suggest_disabling(role: str) -> Iterator[None]:
    """Add to an InputError how to disable `role`, whose column may be recognized by mistake."""
    try:
        yield
    except InputError as error:
        hint = f"To rank without that column, give {format_option(role)} ''."
        raise InputError(f"{error} {hint}") from None
