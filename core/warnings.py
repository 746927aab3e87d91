"""Warnings: a message for the user, with a code for programs to branch on."""

import enum
from collections.abc import Iterable
from typing import Self


class WarningCode(enum.StrEnum):
    """The kind of a warning. Values are stored, so they never change; messages may."""

    # Models
    NO_ORDER = "no_order"
    ALL_TIES = "all_ties"
    TIED_RANKS = "tied_ranks"
    TIERS = "tiers"
    CYCLIC_PREFERENCES = "cyclic_preferences"
    UNCOMPARED_ITEMS = "uncompared_items"
    DISCONNECTED_COMPONENTS = "disconnected_components"
    POSITION_BIAS = "position_bias"
    ONE_SIDE_ALWAYS_WINS = "one_side_always_wins"
    RANDOM_JUDGES = "random_judges"
    CONTRARY_JUDGES = "contrary_judges"
    BETA_LOWER_BOUND = "beta_lower_bound"
    NOT_CONVERGED = "not_converged"
    WEIGHTS_SCALED = "weights_scaled"
    UNUSED_INPUT = "unused_input"
    CONFOUNDED_COVARIATE = "confounded_covariate"
    # Runs
    SURVIVORS_ONLY = "survivors_only"
    ELIMINATION_STOPPED = "elimination_stopped"
    FAILING_ITEMS = "failing_items"
    REJECTED_ITEMS = "rejected_items"
    CONFIDENCE_NOT_REACHED = "confidence_not_reached"
    MAX_COST_TOO_LOW = "max_cost_too_low"
    UNANSWERED_QUESTIONS = "unanswered_questions"
    UNFINISHED = "unfinished"
    DATA_SETS_POOLED = "data_sets_pooled"
    # Readers
    ROWS_SKIPPED = "rows_skipped"
    INPUT_ASSUMPTION = "input_assumption"


class CodedWarning(str):
    """A warning's message with its `code`. It compares, prints and serializes as the message."""

    code: WarningCode

    def __new__(cls, code: WarningCode, message: str) -> Self:
        warning = super().__new__(cls, message)
        warning.code = code
        return warning

    def __reduce__(self) -> tuple[type[Self], tuple[WarningCode, str]]:
        return type(self), (self.code, str(self))


def get_warning_code(warning: str) -> WarningCode | None:
    """Return the code of `warning`, or None for a plain string such as a plugin may give."""
    return warning.code if isinstance(warning, CodedWarning) else None


def has_warning(warnings: Iterable[str], *codes: WarningCode) -> bool:
    """Return whether any of `warnings` has one of `codes`."""
    return any(get_warning_code(warning) in codes for warning in warnings)


def restore_warning_code(message: str) -> str:
    """Return a `message` that release 0.1.0 stored without a code, as a `CodedWarning`.

    Only the codes that the program branches on are restored. Other messages stay plain strings.
    """
    if message.startswith("No order detected:"):
        return CodedWarning(WarningCode.NO_ORDER, message)
    if message.startswith("Every comparison is a tie"):
        return CodedWarning(WarningCode.ALL_TIES, message)
    return message


def create_convergence_warning(solver: str) -> CodedWarning:
    """Return the warning that the solver described by `solver` reached its iteration limit."""
    message = f"{solver} did not converge within its iteration limit, so ranks may be inaccurate."
    return CodedWarning(WarningCode.NOT_CONVERGED, message)
