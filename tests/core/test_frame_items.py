"""Frames and Series as items, and joining a result back onto them."""

import pandas as pd
import polars as pl
import pytest

import duelrank
from duelrank import InputError
from duelrank.core.items import Items

COLUMNS = {"name": list("abcde"), "weight": [3, 5, 1, 4, 2]}
RANKS = [3, 1, 5, 2, 4]


def is_heavier(a, b):
    return a["weight"] > b["weight"]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5),
        pd.Index([4, 0, 3, 1, 2], name="id"),
        pd.Index(list("vwxyz")),
        pd.date_range("2020-01-01", periods=5),
        pd.MultiIndex.from_arrays([list("xxyyz"), [1, 2, 1, 2, 1]], names=["shop", "number"]),
    ],
)
def test_result_joins_onto_pandas_frame_by_index(index):
    frame = pd.DataFrame(COLUMNS, index)
    result = duelrank.sort(frame, is_heavier, seed=0)
    assert list(frame.join(result.to_pandas())["rank"]) == RANKS
    assert list(frame.loc[result.ranking, "name"]) == list("bdaec")


@pytest.mark.parametrize("frame_class", [pl.DataFrame, pl.LazyFrame])
def test_result_joins_onto_polars_frame_by_position(frame_class):
    result, frame = duelrank.sort(frame_class(COLUMNS), is_heavier, seed=0), pl.DataFrame(COLUMNS)
    joined = frame.with_row_index("item").join(pl.DataFrame(result.rows()), on="item")
    assert joined.sort("item")["rank"].to_list() == RANKS
    assert frame[result.ranking]["name"].to_list() == list("bdaec")


@pytest.mark.parametrize("index", [list("vwxyz"), [7, 7, 8, 8, 9]])
def test_series_lists_values_and_keeps_index(index):
    series = pd.Series(COLUMNS["weight"], index)
    result = duelrank.top_k(series, lambda a, b: a > b, k=2, seed=0)
    assert result.top == [5, 4]
    assert list(result.to_pandas().index) == [index[1], index[3]]


def test_series_continues_session_of_its_values():
    options = {"store": "s.db", "session": "s", "seed": 0}
    first = duelrank.sort(COLUMNS["weight"], max_wins := lambda a, b: a > b, **options)
    series = pd.Series(COLUMNS["weight"], list("vwxyz"))[::-1]
    second = duelrank.sort(series, max_wins, **options)
    assert second.comparisons == first.comparisons
    assert list(second.to_pandas().index) == list("wyvzx")


def test_index_survives_removed_and_reordered_rows():
    frame = pd.DataFrame(COLUMNS, list("vwxyz"))
    options = {"store": "s.db", "session": "s", "seed": 0, "accept_changes": True}
    duelrank.sort(frame, is_heavier, **options)
    result = duelrank.sort(frame.drop("w")[::-1], is_heavier, **options)
    assert list(result.to_pandas().index) == list("yvzx")


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Text": ["x", "y"], "bm25": [1, 2]}, ["x", "y"]),
        ({"word": ["x", "x"]}, ["x", "x"]),
        ({"a": [1.5, None], "b": ["x", "y"]}, [{"a": 1.5, "b": "x"}, {"a": None, "b": "y"}]),
    ],
)
def test_payload_is_text_column_or_whole_row(frame_class, columns, expected):
    assert Items.from_input(frame_class(columns)).payloads == expected


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (pd.DataFrame(COLUMNS, [7, 7, 8, 9, 10]), "repeats '7'. Call reset_index"),
        (pd.Series(["x", "x"]), "more than once: 'x'. Pass to_frame"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column named 'a'"),
        (pd.DataFrame({"text": ["x", None]}, ["p", "q"]), "The item 'q' has no 'text'"),
        (pd.DataFrame({"text": []}), "no items"),
        (pl.DataFrame(), "no columns"),
    ],
)
def test_invalid_frame_is_rejected(items, message):
    with pytest.raises(InputError, match=message):
        Items.from_input(items)
