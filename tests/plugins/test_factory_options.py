from pathlib import Path

import pytest

import duelrank
from duelrank.plugins.options import call_factory


def get_arguments(count: int | None = None, rate=0.5, strict: bool = True, path: Path = ""):
    return {"count": count, "rate": rate, "strict": strict, "path": path}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [("count", "1e6", 10**6), ("rate", "2", 2.0), ("strict", " No", False), ("path", "7", "7")],
)
def test_string_is_converted_by_annotation_or_default(name, text, expected):
    value = call_factory("sample", get_arguments, {name: text})[name]
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": "1.5"}, "count must be an integer, got '1.5'"),
        ({"strict": "maybe"}, "strict must be true or false"),
        ({"rat": "1"}, "Did you mean 'rate'"),
    ],
)
def test_invalid_option_raises_input_error(options, message):
    with pytest.raises(duelrank.InputError, match=message):
        call_factory("sample", get_arguments, options)
