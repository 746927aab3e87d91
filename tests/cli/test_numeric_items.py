"""The numbers of a text file, as a Python judge receives them."""

import json
import pickle
from pathlib import Path

import pytest

from duelrank.storage.content_hashes import compute_content_hashes
from duelrank.storage.files.items import read_items

TABLE = "name,size,price,code,title\na,9,1.50,007,1984\nb,10,NA,12,Emma\nc,-2,3e2,13,Ulysses\n"


def test_only_wholly_numeric_columns_become_numbers(write_file):
    items = read_items(write_file("items.csv", TABLE), with_numbers=True)
    assert items.payloads == [
        {"name": "a", "size": 9, "price": 1.5, "code": "007", "title": "1984"},
        {"name": "b", "size": 10, "price": "NA", "code": "12", "title": "Emma"},
        {"name": "c", "size": -2, "price": 300, "code": "13", "title": "Ulysses"},
    ]


def test_empty_cells_stay_none(write_file):
    path = write_file("items.csv", "name,size,note,blank\na,9,,\nb,,new,\nc,10\n")
    assert read_items(path, with_numbers=True).payloads == [
        {"name": "a", "size": 9, "note": None, "blank": None},
        {"name": "b", "size": None, "note": "new", "blank": None},
        {"name": "c", "size": 10, "note": None, "blank": None},
    ]


@pytest.mark.parametrize(("name", "text"), [("items.csv", TABLE), ("items.txt", "3.10\n3.9\n4")])
def test_numbers_keep_labels_and_content_hashes(write_file, name, text):
    texts, numbers = read_items(write_file(name, text)), read_items(name, with_numbers=True)
    assert numbers.payloads != texts.payloads
    assert numbers.labels == texts.labels
    assert compute_content_hashes(numbers) == compute_content_hashes(texts)


def test_number_prints_as_in_its_file(write_file):
    items = read_items(write_file("items.txt", "3.10\n3.9\n4"), with_numbers=True)
    assert [f"v{item}" for item in pickle.loads(pickle.dumps(items.payloads))] == [
        "v3.10",
        "v3.9",
        "v4",
    ]


def test_json_strings_stay_text(write_file):
    items = read_items(write_file("items.json", '["9", "10"]'), with_numbers=True)
    assert items.payloads == ["9", "10"]


def test_python_judge_compares_numbers_also_after_the_file_is_removed(cli, write_file):
    write_file("judge.py", "def compare(a, b):\n    return a > b\n")
    write_file("items.txt", "9\n10\n100\n8")
    cli("sort items.txt --oracle python:judge.py:compare --budget 2")
    Path("items.txt").unlink()
    items = json.loads(cli("resume --budget 6 --format json").stdout)["items"]
    assert [row["item"] for row in items] == ["100", "10", "9", "8"]
