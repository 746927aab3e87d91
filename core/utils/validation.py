"""Validation of numeric arguments. Each function raises an `InputError` that contains `name`."""

import math
from decimal import Decimal
from numbers import Integral, Real

from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_value

MAX_COST = 1e15
_MAX_INT64 = 2**63 - 1  # the limit of a database integer column


def validate_integer(name: str, value: object, minimum: int, maximum: int = _MAX_INT64) -> int:
    """Return `value` as an int from `minimum` to `maximum`, inclusive. Errors call it `name`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be an integer, got {format_value(value)}.")
    number = int(value)
    if number < minimum:
        raise InputError(f"{name} must be at least {minimum:,}, got {number:,}.")
    if number > maximum:
        raise InputError(f"{name} must be at most {maximum:,}, got {number:,}.")
    return number


def validate_number(name: str, value: object, minimum: float, maximum: float = math.inf) -> float:
    """Return `value` as a finite float from `minimum` to `maximum`, inclusive.

    Errors call it `name`.
    """
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and minimum <= number <= maximum:
            return number
    bounds = f"between {minimum:g} and {maximum:g}".replace("e+", "e")
    if maximum == math.inf:
        bounds = f"a finite number of at least {minimum:g}"
    raise InputError(f"{name} must be {bounds}, got {format_value(value)}.")


def validate_probability(name: str, value: object) -> float:
    """Return `value` as a float strictly between 0 and 1. Errors call it `name`."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(
            f"{name} must be above 0 and below 1, such as 0.9, got {format_value(value)}."
        )
    return float(value)
