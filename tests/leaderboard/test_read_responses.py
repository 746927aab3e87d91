import json

import pandas as pd
import polars as pl
import pytest

from duelrank import InputError
from duelrank.storage.files.responses import ResponseColumns, read_responses

ROWS = [
    {"model": "1.10", "prompt": "Why?", "response": '  Because,\n"so".'},
    {"model": "1.1", "prompt": "Why?", "response": "None"},
    {"model": "1.1", "prompt": "How?", "response": "Like this."},
]


def read(table, **columns):
    items, responses = read_responses(table, ResponseColumns(**columns))
    cells = [
        [payload if is_present else None for payload, is_present in zip(*row, strict=True)]
        for row in zip(responses.payloads, responses.is_present, strict=True)
    ]
    return items.labels, responses.contexts.labels, cells


def write_json_lines(rows):
    pl.DataFrame(rows).write_ndjson("table.jsonl")
    return "table.jsonl"


def write_csv(rows):
    pl.DataFrame(rows).write_csv("table.csv")
    return "table.csv"


@pytest.mark.parametrize("convert", [list, pd.DataFrame, pl.DataFrame, write_csv, write_json_lines])
def test_every_form_keeps_responses_as_written(convert):
    assert read(convert(ROWS)) == (
        ["1.10", "1.1"],
        ["Why?", "How?"],
        [['  Because,\n"so".', None], ["None", "Like this."]],
    )


def test_spreadsheet_export_is_read(write_file):
    text = "\ufeffResults\r\n\r\nSystem;Prompt;Response\r\na;Why?;x\r\n;;\r\nb ;Why? ;y\r\n"
    assert read(write_file("t.csv", text), item="system") == (["a", "b"], ["Why?"], [["x"], ["y"]])


def test_conversation_in_json_stays_a_list(write_file):
    messages = [{"role": "user", "content": "Why?"}]
    rows = [{"model": name, "prompt": messages, "response": name} for name in "ab"]
    _, responses = read_responses(write_file("t.json", json.dumps(rows)), ResponseColumns())
    assert responses.contexts.payloads == [messages]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROWS[1], "Left out 1 duplicate row: 1.1 on 'Why?' (row 4)."),
        *(
            (
                {"model": "1.10", "prompt": "How?", "response": blank},
                "Left out 1 empty response: 1.10 on 'How?' (row 4).",
            )
            for blank in ("", " \n", None, float("nan"))
        ),
    ],
)
def test_skipped_row_is_named(row, message):
    assert read([*ROWS, row]) == read(ROWS)
    (warning,) = read_responses([*ROWS, row], ResponseColumns())[1].warnings
    assert warning.startswith(message)


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ([*ROWS, {**ROWS[1], "response": "Other"}], {}, r"different .* 1.1 on 'Why\?' \(row 4\)"),
        ([*ROWS, {**ROWS[1], "prompt": None}], {}, "row 4 has no prompt"),
        (ROWS[1:], {}, "has 1 item, and a leaderboard needs at least 2"),
        (ROWS, {"context": "question"}, "Unknown column 'question'.*The option context"),
        (ROWS, {"covariates": "response"}, "'response' must be numeric"),
        ([{**ROWS[0], "n": 1}, *ROWS[1:]], {"covariates": "n"}, "row 2 has no finite number"),
        (ROWS, {"by": "model"}, r"one value for each context.*'Why\?'"),
        ([{**row, "response": 1} for row in ROWS], {"covariates": "length"}, "no text to measure"),
        ({"a": "b"}, {}, "responses must be a path"),
    ],
)
def test_invalid_table_is_refused_with_its_cause(table, columns, message):
    with pytest.raises(InputError, match=message):
        read(table, **columns)
