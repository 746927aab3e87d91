import gzip
import json

import pandas as pd
import polars as pl
import pytest
from sample_files import (
    FRAME,
    GRID,
    PLAIN_CSV,
    ROWS,
    build_parquet,
    build_workbook,
    get_rows,
    read_rows,
)

import duelrank
from duelrank.storage.files.formats import table


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV,
        "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
        PLAIN_CSV.replace("\n", "\r"),
        PLAIN_CSV.replace(",", ";"),
        PLAIN_CSV.replace(",", "\t"),
        PLAIN_CSV.replace(",", " , "),
        PLAIN_CSV.replace("\n", ",,\n,,,\n\n"),
        PLAIN_CSV.replace("ë", "e\u0308"),
        PLAIN_CSV.replace("\n001", "\nleft,right,winner\n001"),
        PLAIN_CSV.replace(",", "  "),
        PLAIN_CSV.replace("Zoë,NA", '"Zoë" , "NA"'),
        "sep=;\n# by hand; do not edit; really; ever\n" + PLAIN_CSV.replace(",", ";"),
        gzip.compress(PLAIN_CSV.encode()),
        *(
            FRAME.to_json(orient=shape, indent=1)
            for shape in ("records", "columns", "split", "table")
        ),
        json.dumps({"name": "Week 1", "games": FRAME.to_dict("records")}),
        json.dumps(FRAME.to_dict("list")),
        json.dumps(GRID),
        build_parquet(pl.DataFrame(FRAME.to_dict("list")).with_columns(turns=pl.lit([1, 2]))),
        build_workbook(
            Notes=[["Week 1"]], Votes=[["Results"], [], *GRID[:2], [], ["001", 1, "right"], GRID[3]]
        ),
        "Results, week 1\n\n" + PLAIN_CSV,
        "Model A,MODEL_B,Winner\nZoë,NA,model_a\n001,1,Model B\nnan,tie,tie (bothbad)",
        "arg1,arg2,value,goldLabel\nZoë,NA,a1,a2\n001,1,a2,a1\nnan,tie,equal,a1",
        '{"left":"Zoë","right":"NA","winner":"left"}\n\n{"left":"001","right":1,"winner":"right"}\n'
        '{"left":"nan","right":"tie","winner":"tie"}',
    ],
    ids=lambda _: "",
)
def test_rank_reads_every_format_like_plain_csv(write_file, text):
    assert get_rows(duelrank.rank(write_file("log.csv", text))) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("left,right,winner\n", "no comparisons"),
        ("left,right,winner\n\na,b,maybe\n", "row 3 has the winner 'maybe'"),
        ("left,right,winner\na,b,1\n", "row 2 has the winner '1'"),
        ("left,right,winner\na,,left\n", "row 2 has no right"),
        ("left,right,winner\na,b,a\ntie,b,tie\n", "row 3 .* could be an outcome or the item"),
        ("left,right,winner\nSmith, J,b,left\n", "row 2 has more cells"),
        ('left,right,winner\n"a,b,left\nc,d,left\n', "row 2 has a quote"),
        ("left,right,winner,winner\na,b,left,right\n", "more than one column"),
        (gzip.compress(PLAIN_CSV.encode())[:-9], "corrupt gzip"),
        (b"PAR1 and no more", "corrupt Parquet"),
        (b"PK\x03\x04 and no more", "corrupt workbook"),
        ('{"winner": "a", "loser": "b"}\n{"winner": "a", ', "row 2 is not a JSON object"),
        ('[{"winner": "a", "loser": "b"},\n]', "line 1 is not JSON"),
        (PLAIN_CSV.encode("cp1252"), "not UTF-8"),
        (PLAIN_CSV.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda _: "",
)
def test_rank_reports_cause_of_unreadable_file(write_file, content, message):
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.rank(write_file("log.csv", content))


def test_read_log_rejects_too_many_rows(monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    with pytest.raises(duelrank.InputError, match="holds 3 comparisons, and the limit is 2"):
        read_rows("winner,loser\nP,Q\nP,Q\nP,Q")


@pytest.mark.parametrize("names", [(0, 1), ("A", "B")])
def test_rank_keeps_frame_rows_equal_to_column_names(names):
    first, second = names
    frame = pd.DataFrame([names, names, (second, first)], columns=names)
    assert duelrank.rank(frame, columns={"winner": first, "loser": second}).comparisons == 3


@pytest.mark.parametrize("distinct_count", [3, 50_000])
def test_long_columns_encode_values_in_order_of_appearance(distinct_count):
    texts = [f"item {-row % distinct_count}" for row in range(100_000)] + [None]
    parsed = table.convert_frame(pl.DataFrame({"first": texts, "second": texts[::-1]}))
    parsed.encode_columns(parsed.names)
    for name, expected in (("first", texts), ("second", texts[::-1])):
        column = parsed.get_column(name)
        assert column.to_texts().tolist() == expected
        assert column.values.to_list() == [text or "" for text in dict.fromkeys(expected)]
