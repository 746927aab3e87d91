"""Validation and conversion of a factory's options, which the command line gives as strings."""

import inspect
import typing
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from attrs.converters import to_bool

from duelrank.core.errors import InputError, create_unknown_name_error


def _parse_integer(text: str) -> int:
    """Parse an integer, also in scientific notation such as 1e6."""
    if text.lstrip("+-").isdigit():
        return int(text)
    if not float(text).is_integer():
        raise ValueError(text)
    return int(float(text))


# An option of any other type reaches the factory as a string.
_PARSERS: dict[type, tuple[Callable[[str], Any], str]] = {
    bool: (to_bool, "true or false"),
    int: (_parse_integer, "an integer"),
    float: (float, "a number"),
}


def get_parameters(factory: Callable[..., Any]) -> list[Parameter]:
    """Return the parameters of `factory`, whose annotations may use type-checking-only imports."""
    return list(inspect.signature(factory, annotation_format=Format.FORWARDREF).parameters.values())


def call_factory[T](
    factory_name: str,
    factory: Callable[..., T],
    options: Mapping[str, Any],
    argument: str | None = None,
) -> T:
    """Validate `options` against the signature of `factory`, and call it.

    Args:
        factory_name: The name that error messages use.
        factory: A class or function.
        options: Keyword arguments. A string is converted by its parameter's annotation or default.
        argument: The text after the spec's colon, for the first positional-only parameter.
    """
    parameters = get_parameters(factory)
    positional = [p for p in parameters if p.kind is p.POSITIONAL_ONLY]
    keyword_kinds = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    keywords = {p.name: p for p in parameters if p.kind in keyword_kinds}
    if argument is not None and not positional:
        raise InputError(f"{factory_name} takes no argument after a colon, got {argument!r}.")
    if argument is None and positional and positional[0].default is Parameter.empty:
        raise InputError(f"{factory_name} needs a {positional[0].name} after a colon.")
    unknown = options.keys() - keywords.keys()
    if unknown and not any(p.kind is p.VAR_KEYWORD for p in parameters):
        raise create_unknown_name_error(f"option of {factory_name}:", min(unknown), keywords)
    converted = dict(options)
    for name, parameter in keywords.items():
        if isinstance(options.get(name), str):
            converted[name] = parse_option(name, options[name], _get_type(factory, parameter))
        elif name not in options and parameter.default is Parameter.empty:
            raise InputError(f"{factory_name} needs the option {name}.")
    return factory(**converted) if argument is None else factory(argument, **converted)


def _get_type(factory: Callable[..., Any], parameter: Parameter) -> Any:
    if parameter.annotation is Parameter.empty:
        return type(parameter.default)
    if isinstance(parameter.annotation, str):
        return ForwardRef(parameter.annotation).evaluate(owner=factory, format=Format.FORWARDREF)
    return parameter.annotation


def parse_option(name: str, text: str, annotation: Any) -> Any:
    """Convert `text`, the value of option `name`, to the first parsable type in `annotation`."""
    for option_type in typing.get_args(annotation) or (annotation,):
        if option_type in _PARSERS:
            parse, expected = _PARSERS[option_type]
            try:
                return parse(text.strip())
            except ValueError as error:
                raise InputError(f"The option {name} must be {expected}, got {text!r}.") from error
    return text
