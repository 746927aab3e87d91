"""Columns by number, by path and joined, and files with no header."""

import pandas as pd
import polars as pl
import pytest
from sample_files import build_parquet, build_workbook, read_orders, read_text

import duelrank
from duelrank.sources import load_log
from duelrank.storage.files.formats import records

HEADERLESS = "q1 docA docB docA\nq1 docB docC docB\nq1 docA docC docA\n"
BY_NUMBER = {"left": 2, "right": 3, "outcome": 4}
CODECS = "codec1,level1,codec2,level2,selected\njpeg,1,jpeg,4,1\nwebp,4,jpeg,1,2\nwebp,1,webp,4,1"


@pytest.mark.parametrize(
    "text",
    [
        HEADERLESS,
        HEADERLESS.replace(" ", ","),
        "# exported on 3 May by the night shift\n" + HEADERLESS,
        "Results\n\n" + HEADERLESS.replace(" ", "\t"),
        "query left right best\n" + HEADERLESS,
        [line.split() for line in HEADERLESS.splitlines()],
    ],
)
def test_read_log_selects_columns_by_number(text):
    assert read_orders(text, **BY_NUMBER) == ["docA>docB", "docB>docC", "docA>docC"]


def test_read_log_warns_of_row_skipped_above_data_with_no_header():
    log = read_text(HEADERLESS.replace(" ", "\xa0", 3), **BY_NUMBER)
    assert log.warnings == ("Left out 1 row at the top, as a title.",)


def test_rank_reads_workbook_with_no_header(write_file):
    rows = [line.split() for line in HEADERLESS.splitlines()]
    file = write_file("log.xlsx", build_workbook(Sheet=rows))
    assert len(load_log(file, BY_NUMBER)) == 3


def test_read_log_reports_row_numbers_of_file_with_no_header():
    with pytest.raises(duelrank.InputError, match="row 2 has the column 4 'maybe'"):
        read_text(HEADERLESS.replace("docC docB", "docC maybe"), **BY_NUMBER)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ([[0, 1], [0, 2], [1, 2]], {}, ["0>1", "0>2", "1>2"]),
        ([[0, 1], [0, 2]], {"winner": 2, "loser": 1}, ["1>0", "2>0"]),
        ([["P", "Q"], ["Q", "R"]], {}, ["P>Q", "Q>R"]),
        ([["loser", "winner"], ["Q", "R"]], {}, ["R>Q"]),
        ("0,1\nP,Q\n", {"winner": 0, "loser": 1}, ["P>Q"]),
        ("1,2\nP,Q\n", {"winner": 1, "loser": 2}, ["P>Q"]),
        ("P,Q\nR,S\n", {"winner": 1, "loser": 2, "header": "no"}, ["P>Q", "R>S"]),
        ("P,Q\nQ,S\n", {"winner": 1, "loser": 2, "header": True}, ["Q>S"]),
        ("2,1\n1,3\n", {"winner": 1, "loser": 2, "header": False}, ["2>1", "1>3"]),
        (
            "P,Q,1\nQ,R,2\n",
            {"left": 1, "right": 2, "outcome": 3, "meaning": "1=left,2=right"},
            ["P>Q", "R>Q"],
        ),
    ],
)
def test_read_log_decides_whether_first_row_is_header(text, options, expected):
    assert read_orders(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HEADERLESS, {}, "'q1', 'docA', 'docB', 'docA'.*--left 2 --right 3 --outcome 4"),
        ("P,Q\nR,S\n", {"winner": 1, "loser": 2}, "--header no if"),
        ("2,1\n1,3\n", {"winner": 1, "loser": 2}, "--header no if"),
        ("P,Q\nQ,R\n", {"winner": 1, "loser": 3}, "no column 3.*from 1 to 2"),
        ("P,Q\nQ,R\n", {"header": "maybe"}, "--header must be yes or no"),
        (CODECS, {"left": "codec1+levl1", "right": "codec2"}, "'levl1'. Did you mean 'level1'"),
        ("a,b,c,d\nx / y,z,p,q\nx,y / z,p,q", {"winner": "a+b", "loser": "c+d"}, "would merge"),
        ([{"a": {"x": "P"}, "b": "Q"}], {"winner": "a.y", "loser": "b"}, "no field 'a.y'"),
        (
            [{"a": [{"x": "P"}, {"x": "Q"}], "b": [{"x": "R"}, {"x": "S"}]}],
            {"winner": "a.x", "loser": "b.x"},
            "row 1 has 'a.x' and 'b.x' in different lists",
        ),
        ([{"a": {"x": "P", "y": "Q"}, "id": 1}], {}, "'id', 'a.x', 'a.y'"),
    ],
)
def test_read_log_reports_unresolved_columns(text, options, message):
    with pytest.raises(duelrank.InputError, match=message):
        read_text(text, **options)


@pytest.mark.parametrize("reference", ["codec{0}+level{0}", "codec{0},level{0}"])
def test_read_log_joins_columns_into_item(reference):
    orders = read_orders(CODECS, left=reference.format(1), right=reference.format(2))
    assert orders == ["jpeg / 1>jpeg / 4", "jpeg / 1>webp / 4", "webp / 1>webp / 4"]


def test_read_log_prefers_column_whose_name_has_separator():
    text = '"a+b",a,b,"c.d"\nP,x,y,Q'
    assert read_orders(text, winner="a+b", loser="c.d") == ["P>Q"]


GAME = {"teams": [{"name": "P", "score": 1}, {"name": "Q", "score": 2}]}
MATCH = {"team1": "P", "team2": "Q", "score": {"ht": [1, 0], "ft": [1, 2]}}


@pytest.mark.parametrize(
    ("document", "options"),
    [
        ([MATCH], {}),
        ([MATCH], {"score": "score.ft"}),
        ([MATCH], {"left_score": "score.ft[0]", "right_score": "score.ft.1"}),
        ({"rounds": [{"name": "1", "matches": [MATCH]}]}, {}),
        ([{**MATCH, "score": {"ft": ["1", 2.0]}}], {}),
        ([GAME], {}),
        (
            [
                {
                    "teams": {"home": {"id": "P"}, "away": {"id": "Q"}},
                    "goals": {"home": 0, "away": 1},
                }
            ],
            {},
        ),
        ([{"home": {"id": 1, "name": "P"}, "away": {"id": 2, "name": "Q"}, "winner": "away"}], {}),
        ([{"x": {"a": "Q", "b": "P"}, "id": 1}], {"winner": "x.a", "loser": "x.b"}),
        ([{"left": "P", "right": "Q", "meta": {"count": 7}, "vote": {"choice": "right"}}], {}),
    ],
)
def test_read_log_finds_nested_fields(document, options):
    assert read_orders(document, **options) == ["Q>P"]


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame, build_parquet])
def test_load_log_finds_nested_fields_of_frames(write_file, frame_class):
    frame = frame_class([MATCH, MATCH])
    source = write_file("log.parquet", frame) if isinstance(frame, bytes) else frame
    log = load_log(source, None, extra_columns=["score.ht.0"])
    assert [str(row.outcome) for row in log] == ["right"] * 2
    assert log.extra_columns["score.ht.0"].tolist() == [1, 1]


IMAGES = {
    "image": [{"bytes": b"\x89PNG", "path": "a.png"}] * 100,
    "caption": ["x", "y"] * 50,
    "winner": ["P", "Q"] * 50,
    "loser": ["Q", "R"] * 50,
}


def test_load_log_decodes_only_parquet_columns_with_role(write_file, monkeypatch):
    decoded, cast_to_text = set(), records.cast_to_text
    monkeypatch.setattr(records, "cast_to_text", lambda c: decoded.add(c.name) or cast_to_text(c))
    assert len(load_log(write_file("log.parquet", build_parquet(IMAGES)), None)) == 100
    assert decoded == {"winner", "loser"}


def test_import_keeps_digest_of_nested_binary_column(write_file):
    log = load_log(write_file("log.parquet", build_parquet(IMAGES)), None, lossless=True)
    assert log[1].extras["caption"] == "y"
    assert '"path": "a.png"' in log[1].extras["image"]
