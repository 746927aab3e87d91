"""Every form of `initial_scores` and `features`, and the errors for invalid ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import duelrank
from duelrank import InputError
from duelrank.core.items import Items
from duelrank.priors.resolve import resolve_prior
from duelrank.storage.files.items import read_items

NAN = float("nan")
LABELS = ["a", "b", "c"]
SCORES = [1.5, NAN, -2]
FEATURES = [[1, 2], [3, NAN], [5, 6]]
TABLE = {"name": ["c", "a", "b"], "x": [5, 1, 3], "y": [6, 2, None]}


def resolve(items=LABELS, **arguments):
    items = items if isinstance(items, Items) else Items.from_input(items)
    return resolve_prior(items, **arguments).apply(items, None)


@pytest.mark.parametrize(
    "scores",
    [
        SCORES,
        (1.5, None, -2),
        np.array(SCORES)[:, None],
        np.ma.array([1.5, 9, -2], mask=[0, 1, 0]),
        {"c": -2, "a": 1.5},
        pd.Series({"c": -2, "a": 1.5}),
        pd.Series([1.5, pd.NA, -2]),
        pl.Series([1.5, None, -2]),
        pd.DataFrame({"item": ["c", "a"], "rank": [2, 1], "score": [-2, 1.5]}),
        pl.DataFrame({"word": ["c", "a"], "bm25": [-2.0, 1.5]}),
    ],
)
def test_forms_of_initial_scores(scores):
    assert_array_equal(resolve(initial_scores=scores).initial_scores, SCORES)


@pytest.mark.parametrize(
    "features",
    [
        FEATURES,
        np.array(FEATURES),
        {"c": np.array([5, 6]), "a": [1, 2], "b": (3, None)},
        pd.DataFrame(FEATURES, columns=["x", "x"]),
        pd.DataFrame(TABLE),
        pd.DataFrame(TABLE).set_index("name"),
        pl.DataFrame(TABLE),
        pd.Series(list(np.array(FEATURES))),
        pl.Series(np.array(FEATURES)),
    ],
)
def test_forms_of_features(features):
    assert_array_equal(resolve(features=features).features, FEATURES)


@pytest.mark.parametrize("names", [["x", "y"], "x,y", "Vector", pd.Index(["x", "y"])])
@pytest.mark.parametrize("kind", ["pandas", "polars", "csv", "parquet"])
def test_columns_of_items(kind, names):
    columns = {"name": LABELS, "x": [1, 3, 5], "y": [2, None, 6], "s": [1.5, None, -2]}
    columns["vector"] = [[1, 2], [3, None], [5, 6]]
    pl.DataFrame(columns).write_parquet("items.parquet")
    Path("items.csv").write_text(
        'name,x,y,s,vector\na,1,2,1.5,"[1,2]"\nb,3,NA,,"[3,null]"\nc,5,6,-2,"[5,6]"'
    )
    frame_class = {"pandas": pd.DataFrame, "polars": pl.DataFrame}.get(kind)
    items = frame_class(columns) if frame_class else read_items(f"items.{kind}")
    prior = resolve(items, initial_scores="s", features=names)
    assert_array_equal(prior.initial_scores, SCORES)
    assert_array_equal(prior.features, FEATURES)


@pytest.mark.parametrize("index", [[2, 0, 1], list("xyz"), [[1, 1, 2], [1, 2, 1]]])
@pytest.mark.parametrize("select_items", [lambda frame: frame, lambda frame: frame["text"]])
def test_series_aligns_by_index_of_items(index, select_items):
    frame = pd.DataFrame({"text": LABELS, "s": SCORES}, index)
    prior = resolve(select_items(frame), initial_scores=frame["s"].iloc[::-1])
    assert_array_equal(prior.initial_scores, SCORES)


@pytest.mark.parametrize(
    ("source", "content"),
    [
        ("s.csv", "name,bm25\nc,-2\na,1.5\n"),
        ("s.csv", "word;bm25\nc;-2\na;1,5\nb;n/a\n\n"),
        ("s.csv", "c,-2\na,1.5\n"),
        ("s.csv", "rank,item,score,p_top\n1,a,1.5,1\n2,c,-2,0\n"),
        ("s.csv#y", "name,x,y\nc,0,-2\na,0,1.5\n"),
        ("s.txt", "1.5\nnan\n-2\n"),
        ("s.txt", "1.5\n\n-2\n"),
        ("s.json", '{"c": -2, "a": 1.5}'),
        ("s.json", "[1.5, null, -2]"),
        ("s.jsonl", '{"id": "c", "score": -2}\n{"id": "a", "score": 1.5}'),
    ],
)
def test_files_of_initial_scores(write_file, source, content):
    write_file(source.partition("#")[0], content)
    assert_array_equal(resolve(initial_scores=source).initial_scores, SCORES)


@pytest.mark.parametrize(
    ("source", "write"),
    [
        ("f.npy", lambda: np.save("f.npy", FEATURES)),
        ("f.npz", lambda: np.savez("f.npz", FEATURES)),
        ("f.npz#x", lambda: np.savez("f.npz", x=FEATURES[::-1], y=[1], words=LABELS[::-1])),
        ("f.txt", lambda: np.savetxt("f.txt", FEATURES)),
        ("f.csv", lambda: np.savetxt("f.csv", FEATURES, delimiter=",")),
        ("f.csv", lambda: pd.DataFrame(FEATURES).to_csv("f.csv", index=False)),
        ("f.csv", lambda: pd.DataFrame(FEATURES).to_csv("f.csv")),
        ("f.csv", lambda: pd.DataFrame(FEATURES, LABELS)[::-1].to_csv("f.csv")),
        ("f.parquet", lambda: pl.DataFrame(TABLE).write_parquet("f.parquet")),
        ("f.xlsx", lambda: pl.DataFrame(TABLE).write_excel("f.xlsx")),
    ],
)
def test_files_of_features(source, write):
    write()
    assert_array_equal(resolve(features=source).features, FEATURES)


def test_integer_labels_in_a_file_are_not_features(write_file):
    write_file("f.csv", "number,x,y\n30,5,6\n10,1,2\n20,3,\n")
    assert_array_equal(resolve([10, 20, 30], features=Path("f.csv")).features, FEATURES)


def test_labels_match_despite_normalization(write_file):
    write_file("s.csv", "name,score\nb ,2\ncafe\u0301,1\n")
    assert list(resolve(["cafe\u0301", "b "], initial_scores="s.csv").initial_scores) == [1, 2]


def test_result_and_session_give_same_scores_for_shared_items():
    result = duelrank.sort(list("abxy"), lambda a, b: a < b, store="s.db", session="cheap", seed=0)
    expected = [*(row["score"] for row in result.rows()[:2]), NAN]
    for source in (result, "cheap", "s.db", "s.db#cheap"):
        assert_array_equal(resolve(initial_scores=source, store="s.db").initial_scores, expected)


def test_eliminated_items_get_low_scores():
    result = duelrank.top_k(range(32), lambda a, b: a > b, k=2, strategy="halving", seed=0)
    assert len(result.estimate.order) < 32
    scores = resolve(range(32), initial_scores=result).initial_scores
    assert scores[:16].mean() < scores[16:].mean() < scores[31]


def test_imported_log_and_method_without_scores():
    wins = [("b", "c"), ("c", "a"), ("b", "a")]
    duelrank.import_log(wins, "s.db")
    for source in ("s.db#imported", duelrank.rank(wins, method="kemeny")):
        assert list(np.argsort(-resolve(initial_scores=source).initial_scores)) == [1, 2, 0]


@pytest.mark.parametrize("value", [{}, [None] * 3])
def test_no_known_value_is_no_prior(value):
    assert resolve(initial_scores=value, features=value) is None


def test_arrays_are_copied():
    features = np.ones((3, 2), np.float32)
    assert not np.shares_memory(resolve(features=features).features, features)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"initial_scores": [1, 2]}, "initial_scores has 2 rows for 3 items"),
        ({"features": np.ones((2, 3))}, "features has 2 rows for 3 items"),
        ({"features": np.ones((3, 2, 2))}, r"got the shape \(3, 2, 2\)"),
        ({"features": [[1], [1, 2], [1]]}, "length 2 for the item 'b'"),
        ({"initial_scores": 3}, "a number or a vector for each item, got 3"),
        ({"initial_scores": {1, 2, 3}}, "got a set"),
        ({"initial_scores": FEATURES}, "got 2 columns"),
        ({"initial_scores": {"a": 1, "z": 2}}, "labels that are not items: 'z'"),
        ({"initial_scores": pd.Series([1, 2], ["a", "a"])}, "twice: 'a'"),
        ({"initial_scores": duelrank.rank([("x", "y")])}, "not items: 'x', 'y'"),
        ({"initial_scores": [1, -np.inf, 2]}, "-inf for the item 'b'"),
        ({"features": [[1, 2], [1, 2], [1, 1e60]]}, "1e\\+60 for the item 'c' in column 1"),
        ({"initial_scores": [1, "high", 2]}, "'high' for the item 'b', which is not a number"),
        ({"initial_scores": np.array([1j, 2, 3])}, "not a number"),
        ({"features": pd.DataFrame({"x": [1, 2, 3], "c": list("rgb")})}, "column 'c', has 'r'"),
        ({"features": pd.DataFrame({"c": list("xyz"), "x": [1, 2, 3]})}, "column 'c', has labels"),
        ({"initial_scores": pd.DataFrame({"name": list("xyz"), "s": [1, 2, 3]})}, "not items: 'x'"),
        ({"initial_scores": "bm25"}, "'bm25', which is not a column of the items, a file or a"),
    ],
)
def test_invalid_value_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        resolve(**arguments)


def test_default_index_of_integer_items_is_ambiguous():
    with pytest.raises(InputError, match="the items or their positions"):
        resolve([2, 0, 1], initial_scores=pd.Series(SCORES))


@pytest.mark.parametrize(
    ("source", "content", "message"),
    [
        ("s.csv", "name,score\na,1\nb,high\n", "row 3 has the score 'high', which is not a number"),
        ("s.csv", "name,score\na,1\nb,inf\n", "column 'score', has inf for the item 'b'"),
        ("s.csv", "word,score\nx,1\ny,2\nz,3\n", "labels that are not items: 'x'"),
        ("s.csv", "name,x,y\na,1,2\n", "columns 'x', 'y', and none is called score"),
        ("s.csv#z", "name,x,y\na,1,2\n", "Unknown column .* 'z'"),
        ("s.csv", "name\na\nb\nc\n", "no column of values"),
        ("s.csv", "name,score\n", "has no rows"),
        ("s.csv", "name;x;score\na;2,5;1.200\nb;1;30", "'1.200', which could be thousands"),
        ("s.csv", "", "is empty"),
        ("s.npy", "1,2,3", "is damaged"),
        ("s.npz", "PK\x03\x04", "is damaged"),
        ("s.parquet", "PAR1", "damaged Parquet"),
    ],
)
def test_invalid_file_is_rejected(write_file, source, content, message):
    write_file(source.partition("#")[0], content)
    with pytest.raises(InputError, match=message):
        resolve(initial_scores=source)


def test_numpy_file_with_objects_or_several_arrays_is_rejected():
    np.save("f.npy", np.array([1, None, 2]))
    with pytest.raises(InputError, match="Python objects"):
        resolve(features="f.npy")
    np.savez("f.npz", x=FEATURES, y=FEATURES)
    with pytest.raises(InputError, match="the arrays 'x', 'y'"):
        resolve(features="f.npz")


@pytest.mark.parametrize(
    "create_items", [pl.DataFrame, pd.DataFrame, lambda columns: pd.Series(columns["text"])]
)
@pytest.mark.parametrize("texts", ["abcdefz", [0, 1, 5, 6, 7, 8, 9]])  # 1 is also its label
def test_earlier_result_follows_renumbered_rows(create_items, texts):
    frame = pd.DataFrame({"text": list(texts[:6])})
    first = duelrank.sort(frame, lambda a, b: a > b, budget=15, store="s.db")
    items = create_items({"text": [texts[index] for index in (5, 1, 6, 3)]})
    for source in (first, "s.db", duelrank.load_result("s.db")):
        result = duelrank.sort(items, lambda a, b: a > b, initial_scores=source, budget=1)
        best, worst, added, middle = result.log.prior.initial_scores
        assert best > middle > worst
        assert np.isnan(added)
