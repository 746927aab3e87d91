"""The options of a strategy or a model, in the form in which a session logs them."""

import inspect
import json
from annotationlib import Format
from typing import Any

import numpy as np

from duelrank.core.utils.text import format_value


def get_constructor_options(instance: object, error_type: type[Exception]) -> dict[str, Any]:
    """Return the attributes of `instance` named by its constructor, as they read back from JSON.

    Raises:
        error_type: If a parameter has no attribute, or its value is not JSON.
    """
    options = {}
    for name in inspect.signature(type(instance), annotation_format=Format.FORWARDREF).parameters:
        value = getattr(instance, name, ...)
        if not _is_json_value(value):
            actual = format_value(value) if hasattr(instance, name) else "no such attribute"
            raise error_type(
                f"Cannot log the option {name} of {type(instance).__name__}: self.{name} must be "
                f"a JSON value, got {actual}. Set it, or override get_options()."
            )
        options[name] = json.loads(json.dumps(value, default=np.generic.item))
    return options


def _is_json_value(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json_value(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_json_value, value))
    return isinstance(value, str | int | float | np.integer | np.floating | np.bool | None)
