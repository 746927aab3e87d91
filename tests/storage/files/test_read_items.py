import gzip
import io
import json

import polars as pl
import pytest
from sample_files import (
    build_parquet,
    build_workbook,
)

import duelrank
from duelrank.core.items import Items
from duelrank.storage.content_hashes import compute_content_hashes
from duelrank.storage.files.items import read_items


@pytest.mark.parametrize(
    ("name", "content", "payloads"),
    [
        ("items.txt", "\ufeff a \r\n\r\nb, c\r\n", {"a": "a", "b, c": "b, c"}),
        ("items.csv", "My list\nID;Text\n01;first\n02;second", {"01": "first", "02": "second"}),
        ("items.csv", "name,size\nx,3\n", {"x": {"name": "x", "size": "3"}}),
        ("items.csv", "name,id,text\nx,1,a\nx,2,b\n", {"1": "a", "2": "b"}),
        ("items.csv", "item\nx\ny\n", {"x": "x", "y": "y"}),
        ("items.json", '["x", 1.10]', {"x": "x", "1.10": 1.1}),
        ("items.txt.gz", gzip.compress(b"x\n"), {"x": "x"}),
        (
            "items.xlsx",
            build_workbook(List=[["Mine"], [], ["Name"], [7], [], ["x "]]),
            {"7": 7, "x": "x"},
        ),
        ("items.parquet", build_parquet(pl.DataFrame({"id": [1], "text": ["a"]})), {"1": "a"}),
    ],
    ids=lambda _: "",
)
def test_read_items_returns_labels_and_payloads(write_file, name, content, payloads):
    items = read_items(write_file(name, content))
    assert dict(zip(items.labels, items.payloads, strict=True)) == payloads


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("items.txt", "\n \n", "no items"),
        ("items.txt", "a\nb\na \n", "more than once: 'a'"),
        ("items.csv", "apple\npear\n", "Head one column label"),
        ("items.csv", "product,price\nchair,10\ntitle,20\ndesk,30\n", "Head one column label"),
        ("items.csv", "id,text\n1,a\n2,\n", "row 3 has no text"),
    ],
)
def test_read_items_reports_cause_of_invalid_file(write_file, name, content, message):
    with pytest.raises(duelrank.InputError, match=message):
        read_items(write_file(name, content))


def test_read_items_lists_visible_files_of_directory(write_file):
    for name in ("b.txt", "a.png", ".DS_Store", "Thumbs.db"):
        write_file(f"things/{name}", "x")
    assert read_items("things").labels == ["a.png", "b.txt"]


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.txt", "```\nfig\nkiwi\n```\n", ["fig", "kiwi"]),
        ("a.csv", "```csv\r\nname,price\r\nfig,1\r\nkiwi,2\r\n```", ["fig", "kiwi"]),
        ("a.csv", "name,price\nfig,1.5\nkiwi,2\nTotal,3.5", ["fig", "kiwi"]),
        ("a.csv", "name,price\nShell,1.5\nEni,2\nTotal,1.7", ["Shell", "Eni", "Total"]),
    ],
)
def test_read_items_skips_markdown_fence_and_total_row(write_file, name, content, labels):
    assert read_items(write_file(name, content)).labels == labels


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "Job Title\nData Scientist\nSous Chef", ["Data Scientist", "Sous Chef"]),
        ("a.csv", "Item Description\nRed hat\nBig blue box", ["Red hat", "Big blue box"]),
        ("a.json", '[9, 1.10, "7"]', [9, 1.1, "7"]),
        (
            "a.jsonl",
            '{"id": 1, "new": true, "tags": [2], "zip": "01"}',
            [{"id": 1, "new": True, "tags": [2], "zip": "01"}],
        ),
        ("a.parquet", build_parquet({"size": [9, 10]}), [9, 10]),
        ("a.parquet", build_parquet({"name": ["x"], "size": [0.5]}), [{"name": "x", "size": 0.5}]),
        (
            "a.xlsx",
            build_workbook(Sheet=[["List"], [], ["name", "size"], ["007", 1e-10], ["x", True]]),
            [{"name": "007", "size": 1e-10}, {"name": "x", "size": True}],
        ),
        ("a.txt", "name\ttext\nx\tone\ny\ttwo", ["one", "two"]),
        ("a.txt", "name\nrank", ["name", "rank"]),
        ("a.txt", "Paris, France\nRome, Italy", ["Paris, France", "Rome, Italy"]),
    ],
    ids=lambda _: "",
)
def test_read_items_keeps_values_and_types(write_file, name, content, expected):
    assert json.dumps(read_items(write_file(name, content)).payloads) == json.dumps(expected)


def test_read_items_rejects_first_item_that_resembles_header(write_file):
    with pytest.raises(duelrank.InputError, match="Head one column"):
        read_items(write_file("a.csv", "Item one\nItem two\nItem three"))


@pytest.mark.parametrize(
    ("name", "content", "text_payloads"),
    [
        ("a.json", "[1.10, 2]", {"1.10": "1.10", "2": "2"}),
        ("a.json", '[{"id": 1, "size": 2.50}]', {"1": {"id": "1", "size": "2.50"}}),
        ("a.parquet", build_parquet({"id": [1], "size": [2.0]}), {"1": {"id": "1", "size": "2"}}),
        (
            "a.xlsx",
            build_workbook(Sheet=[["id", "size"], [1, 1 / 3]]),
            {"1": {"id": "1", "size": "0.333333333"}},
        ),
    ],
    ids=lambda _: "",
)
def test_content_hashes_of_typed_items_equal_stored_text_hashes(
    write_file, name, content, text_payloads
):
    assert compute_content_hashes(read_items(write_file(name, content))) == compute_content_hashes(
        Items.from_input(text_payloads)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,price\nfig,1\nkiwi,2\n", ["fig", "kiwi"]),
        ("Job Title;Pay\nfig;1\nkiwi;2\n", ["fig", "kiwi"]),
        ("name\nfig\nkiwi\n", ["fig", "kiwi"]),
        ("[\n9,\n10\n]", ["9", "10"]),
        ("fig, 1\nkiwi, 2\n", ["fig, 1", "kiwi, 2"]),
    ],
)
def test_read_items_detects_table_on_standard_input(monkeypatch, text, expected):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert read_items("-").labels == expected


def test_resume_does_not_replace_numbers_with_labels(cli, write_file, tmp_path):
    write_file("judge.py", "def compare(a, b):\n    return a > b\n")
    write_file("items.json", "[9, 10, 100, 25, 3, 1000]")
    output = cli("top items.json -k 2 --oracle python:judge.py:compare --format json").stdout
    assert json.loads(output)["top"] == ["1000", "100"]
    (tmp_path / "items.json").unlink()
    assert "items.json cannot be read" in cli("resume", code=2).stderr
