"""Sample logs and file builders for the tests of the readers."""

import io
import json
from pathlib import Path

import pandas as pd
import polars as pl
import xlsxwriter

from duelrank import Outcome
from duelrank.storage.files.comparisons.reader import read_log

PLAIN_CSV = "left,right,winner\nZoë,NA,left\n001,1,right\nnan,tie,tie\n"
ROWS = [("Zoë", "NA", Outcome.LEFT), ("001", "1", Outcome.RIGHT), ("nan", "tie", Outcome.TIE)]
GRID = [line.split(",") for line in PLAIN_CSV.splitlines()]
FRAME = pd.DataFrame(GRID[1:], columns=GRID[0])
# P beats Q, R beats P, and Q draws with R.
GAMES = [("P", "Q", "left"), ("P", "R", "right"), ("Q", "R", "tie")]


def build_workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return buffer.getvalue()


def build_games_csv(header, *results, separator=","):
    rows = [f"{left},{right}," for left, right, _ in GAMES]
    lines = [
        header,
        *(row.replace(",", separator) + result for row, result in zip(rows, results, strict=True)),
    ]
    return "\n".join(lines)


def build_parquet(columns):
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_parquet(buffer)
    return buffer.getvalue()


def get_rows(result):
    return [(row.left, row.right, row.outcome) for row in result.log]


def read_text(text, name="log.csv", **options):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else json.dumps(text).encode())
    return read_log(name, options)


def format_order(row):
    """Return the verdict of `row` as in "P>Q=R>S?T", where ? separates items in no order."""
    if row.shown is None:
        sides = {Outcome.LEFT: "{0}>{1}", Outcome.RIGHT: "{1}>{0}", Outcome.TIE: "{0}={1}"}
        return sides[row.outcome].format(row.left, row.right)
    return ">".join(("?" if group == row.unordered else "=").join(group) for group in row.order)


def read_orders(text, name="log.csv", **options):
    return list(map(format_order, read_text(text, name, **options)))


def read_rows(text, name="log.csv", **options):
    return [(row.left, row.right, str(row.outcome)) for row in read_text(text, name, **options)]
