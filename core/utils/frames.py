"""pandas and polars frames. They are recognized by their methods, so neither is imported."""

from collections.abc import Iterable
from typing import Any

lazy import pandas as pd


def create_data_frame(data: Any, index: Any = None) -> pd.DataFrame:
    """Return `pandas.DataFrame(data, index)`, or raise an `ImportError` with the remedy."""
    try:
        frame_class = pd.DataFrame  # the lazy import happens here
    except ImportError as error:
        raise ImportError("to_pandas needs pandas: pip install pandas") from error
    return frame_class(data, index)


def get_pandas_index(source: Any) -> Any:
    """Return the index of `source` if it is a pandas frame or Series, and otherwise None."""
    return source.index if hasattr(type(source), "iloc") else None


def list_columns(source: Any) -> list[tuple[Any, Any]] | None:
    """Return the name and Series of each column if `source` is a frame, and otherwise None."""
    if not hasattr(type(source), "columns"):
        return None
    if hasattr(type(source), "iloc"):
        return list(source.items())
    if hasattr(type(source), "collect_schema"):
        return [(column.name, column) for column in source.lazy().collect()]
    return None


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def replace_missing(values: Iterable[Any]) -> list[Any]:
    """Return `values` with None in place of each missing value."""
    return [None if is_missing(value) else value for value in values]
