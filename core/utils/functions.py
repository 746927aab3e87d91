"""Passing a query or prompt to a judge's function that asks for one."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

# Reading a signature takes longer than all else that a question needs.
_names_by_function: WeakKeyDictionary[Callable[..., Any], list[str]] = WeakKeyDictionary()


def bind_context(function: Callable[..., Any], context: Any) -> Callable[..., Any]:
    """Return `function` with `context` bound to its parameter of that name, if both exist."""
    if context is None or "context" not in (names := _list_parameter_names(function)):
        return function
    if names[0] == "context":
        return partial(function, context)
    return partial(function, context=context)


def takes_one_argument(function: Callable[..., Any]) -> bool:
    """Return whether `function` is a plain function of one argument, apart from `context`."""
    if not inspect.isfunction(function) or function.__code__.co_flags & inspect.CO_VARARGS:
        return False
    return len(set(_list_parameter_names(function)) - {"context"}) == 1


def _list_parameter_names(function: Callable[..., Any]) -> list[str]:
    if inspect.ismethod(function):
        return _list_parameter_names(function.__func__)[1:]
    if inspect.isfunction(function) and function in _names_by_function:
        return _names_by_function[function]
    try:
        names = list(inspect.signature(function).parameters)
    except ValueError:  # some built-in functions have no signature
        return []
    if inspect.isfunction(function):
        _names_by_function[function] = names
    return names
