"""Actions on a study's pages in Playwright, and item files for them."""

import io
import wave

from PIL import Image
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
ESSAY = "\n\n".join(f"Paragraph {n} argues the point at some length. " * 8 for n in range(12))


def wait_until_enabled(page, selector):
    """Wait for the button `selector`, and skip the delay that guards against a double click."""
    page.clock.fast_forward(700)
    expect(page.locator(selector)).to_be_enabled()


def wait_for_pair(page):
    """Wait until the page takes a vote, and return the text of both items."""
    expect(page.locator(".pair:visible [data-state=ready]")).to_have_count(2)
    wait_until_enabled(page, "#left")
    return tuple(page.locator(".pair:visible .content").all_inner_texts())


def press_key(page, key, expected_count):
    wait_for_pair(page)
    page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text(expected_count)


def trigger_poll(page):
    page.clock.fast_forward(5000)


def pause_clock(page):
    """Stop the page's timers, so that only `page.clock.run_for` advances them."""
    # The margin covers the real time that passes between the two calls.
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 30)


def get_center(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def encode_image(color, image_format="png", size=(30, 20)):
    buffer = io.BytesIO()
    Image.new("RGBA" if image_format == "png" else "RGB", size, color).save(buffer, image_format)
    return buffer.getvalue()


def encode_silence(seconds):
    with wave.open(buffer := io.BytesIO(), "wb") as recording:
        recording.setparams((1, 2, 8000, 0, "NONE", ""))
        recording.writeframes(bytes(16000 * seconds))
    return buffer.getvalue()
