import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


# Not for the session, because Playwright's event loop would block later tests of asyncio code.
@pytest.fixture(scope="module")
def browser():
    if not (executable := os.environ.get("DUELRANK_TEST_BROWSER") or shutil.which("chromium")):
        pytest.skip("install chromium, or set DUELRANK_TEST_BROWSER to its path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser):
    """Opens a link in a new tab. Fails on a page error or a request to another host.

    Tabs with the same `device` share their storage, and a clock that tests can pause or advance.
    """
    contexts, errors = {}, []

    def record_external_request(request):
        if request.url.startswith("http") and not request.url.startswith("http://127.0.0.1:"):
            errors.append(request.url)

    def open_link(study, link, device=None, routes=None):
        if (kind := str(device)) not in contexts:
            contexts[kind] = browser.new_context(**device or {})
            contexts[kind].on("weberror", lambda error: errors.append(error.error))
            contexts[kind].on("request", record_external_request)
            contexts[kind].clock.install()
        page = contexts[kind].new_page()
        for pattern, handler in (routes or {}).items():
            page.route(pattern, handler)
        page.goto(study.base_url + link, wait_until="domcontentloaded")
        return page

    yield open_link
    for context in contexts.values():
        context.close()
    assert errors == []
