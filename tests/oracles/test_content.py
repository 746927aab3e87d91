from pathlib import Path

import numpy as np
import pytest

import duelrank
from duelrank.oracles.content import (
    format_argument,
    format_terminal_text,
    load_browser_content,
    load_model_content,
)

ROW = {"name": "é", "count": 0, "note": None}
WINDOWS_TEXT = b"\xef\xbb\xbfa\tb\r\nc\r\n"


def test_mapping_is_formatted_for_each_judge():
    assert format_argument(ROW) == '{"name": "\\u00e9", "count": 0, "note": null}'
    assert format_terminal_text(ROW) == "name: é\ncount: 0"
    assert load_browser_content(ROW).data == "name: é\ncount: 0"
    assert load_model_content(ROW).data == '{"name": "é", "count": 0, "note": null}'


def test_browser_shows_zero_and_false_and_omits_empty_fields():
    row = {"count": 0, "price": 0.0, "is_sold": False, "note": "", "owner": None}
    assert load_browser_content(row).data == "count: 0\nprice: 0.0\nis_sold: False"


def test_text_file_is_formatted_for_each_judge(write_file, tmp_path):
    file = Path(write_file("item.txt", WINDOWS_TEXT))
    assert format_argument(file) == str(tmp_path / "item.txt")
    assert format_terminal_text(file) == "a   b\nc"
    assert load_browser_content(file).data == "a\tb\nc\n"
    assert load_model_content(file).data == "a\tb\r\nc\r\n"


def test_image_file_is_formatted_for_each_judge(write_file):
    file = Path(write_file("item.PNG", b"\x89PNG\r\n"))
    assert format_terminal_text(file) == "item.PNG"
    content = load_browser_content(file)
    assert (content.kind, content.file, content.media_type) == ("image", file, "image/png")
    assert load_model_content(file).data == "data:image/png;base64,iVBORw0K"


def test_argument_converts_nested_arrays_and_paths(tmp_path):
    assert format_argument([np.arange(2), Path("a")]) == f'[[0, 1], "{tmp_path}/a"]'


@pytest.mark.parametrize("data", [b"a\0", b"\xff"])
def test_binary_file_is_rejected(write_file, data):
    file = Path(write_file("item.bin", data))
    with pytest.raises(duelrank.InputError, match="cannot show"):
        load_browser_content(file)
    with pytest.raises(duelrank.InputError, match="neither UTF-8 text nor"):
        load_model_content(file)
