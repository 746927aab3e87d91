"""The loading and serving of item files."""

import os
from pathlib import Path

import pytest

from duelrank.core.errors import InputError


@pytest.fixture
def image_directory(write_file):
    for name in ("alpha", "beta"):
        write_file(f"items/{name}.svg", f"<svg><text>{len(name)}</text></svg>")
    return "items"


def test_only_item_files_are_served_without_file_names(serve, image_directory, write_file):
    study = serve(image_directory)
    write_file("items/later.svg", "<svg/>")
    view = study.add_judge().view
    url = view["pairs"][0]["left"]["url"]
    response = study.request(url)
    assert response.content.startswith(b"<svg>")
    assert response.getheader("content-security-policy").startswith("sandbox;")
    assert not any(name in f"{view}{response.getheaders()}" for name in ("alpha", "beta"))
    assert study.request(url, range="bytes=0-3").content == b"<svg"
    for path in ("/item/later.svg", "/item/0", "/item/..%2Fduelrank.db", "/static/..%2Fkeys.py"):
        assert study.request(path).status == 404


def test_edited_item_file_returns_410(serve, image_directory):
    study = serve(image_directory)
    pair = study.add_judge().view["pairs"][0]
    os.utime("items/alpha.svg", (0, 0))
    Path("items/beta.svg").write_text("<svg>something else</svg>")
    responses = [study.request(pair[side]["url"]) for side in ("left", "right")]
    assert sorted(response.status for response in responses) == [200, 410]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [(b"PK\x03\x04\0", "essay.docx", "cannot show"), (b"x" * 1_000_001, "long.txt", "up to 1 MB")],
    ids=["binary", "long"],
)
def test_unsupported_file_is_rejected_before_store_is_created(
    serve, image_directory, write_file, content, name, message
):
    write_file(f"items/{name}", content)
    with pytest.raises(InputError, match=message):
        serve(image_directory)
    assert not Path("duelrank.db").exists()
