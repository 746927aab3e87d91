"""How items look and behave on the judge's page in Chromium."""

import io

import pytest
from pages import (
    ESSAY,
    PHONE,
    encode_image,
    encode_silence,
    get_center,
    press_key,
    wait_for_pair,
    wait_until_enabled,
)
from PIL import Image
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


@pytest.fixture
def open_items(serve, open_page, write_file):
    """Serves the `files`, given by name, and opens a judge's page."""

    def run(files, device=None):
        for name, content in files.items():
            write_file(f"items/{name}", content)
        study = serve("items")
        return open_page(study, study.create_link(), device)

    return run


def test_essay_expands_to_fill_phone(open_items):
    page = open_items({"a.txt": ESSAY, "b.md": ESSAY}, PHONE)
    wait_for_pair(page)
    page.get_by_role("button", name="Expand A").tap()
    assert page.locator(".expanded .content").bounding_box()["height"] > 580
    expect(page.locator("#left")).to_be_hidden()
    page.keyboard.press("1")
    page.get_by_role("button", name="Show B").tap()
    expect(page.locator(".expanded h2")).to_have_text("B")
    page.get_by_role("button", name="Close").tap()
    press_key(page, "s", "0 votes")
    expect(page.locator("#live-region")).to_contain_text("Skipped")


def test_dark_transparent_photo_is_visible_and_opens_on_tap(open_items):
    image = encode_image((0, 0, 0, 0), size=(900, 1200))
    page = open_items({"a.png": image, "b.png": image}, {**PHONE, "color_scheme": "dark"})
    wait_for_pair(page)
    photo = page.get_by_alt_text("Image B")
    initial_height = photo.bounding_box()["height"]
    assert Image.open(io.BytesIO(photo.screenshot())).convert("L").getpixel((20, 20)) > 180
    photo.tap()
    assert photo.bounding_box()["height"] > 2 * initial_height


@pytest.mark.parametrize(
    ("suffix", "content"),
    [("wav", encode_silence(60)), ("pdf", encode_image("teal", "pdf")), ("html", b"<p>A page")],
    ids=["wav", "pdf", "html"],
)
def test_shortcuts_work_after_click_in_item(open_items, suffix, content):
    page = open_items({f"{name}.{suffix}": content for name in "ab"})
    wait_for_pair(page)
    x, y = get_center(media := page.locator(".media > *").last)
    page.mouse.click(media.bounding_box()["x"] + 26 if suffix == "wav" else x, y)  # its play button
    expect(page.locator(".content").last).to_be_focused()
    press_key(page, "ArrowRight", "1 vote")


def test_empty_item_is_labelled(open_items):
    page = open_items({"a.txt": " \n", "b.png": b""})
    assert wait_for_pair(page) == ("This item is empty.",) * 2


def test_undecodable_item_can_only_be_skipped(open_items):
    page = open_items({"a.mp4": b"not a video", "b.txt": "text"})
    expect(page.get_by_text("This browser cannot show this item. Please skip.")).to_be_visible()
    wait_until_enabled(page, "#skip")
    expect(page.locator("#left")).to_be_disabled()


def test_next_pair_is_prefetched(open_items):
    page = open_items(
        {f"{name}.png": encode_image(name) for name in ("red", "teal", "tan", "blue")}
    )
    expect(page.locator(".prefetched [data-state=ready]")).to_have_count(2)
    prefetched_pair = page.locator(".prefetched").element_handle()
    assert not prefetched_pair.is_visible()
    press_key(page, "1", "1 vote")
    assert prefetched_pair.is_visible()
