"""In Chromium, no input casts a vote that the judge did not mean, and the page tells the truth."""

import pytest
from pages import (
    ESSAY,
    PHONE,
    encode_image,
    encode_silence,
    get_center,
    pause_clock,
    press_key,
    trigger_poll,
    wait_for_pair,
    wait_until_enabled,
)
from playwright.sync_api import expect

import duelrank
from duelrank.web import assignments

pytestmark = pytest.mark.slow

ACTIVE_VOTES = "SELECT judge, outcome FROM comparisons WHERE undone = 0 ORDER BY seq"


@pytest.mark.parametrize(
    ("suffix", "content", "selector", "initial_property"),
    [
        ("txt", ESSAY, ".content", ("scrollTop", 0)),
        ("wav", encode_silence(60), "audio", ("paused", True)),
    ],
    ids=["text", "audio"],
)
def test_space_after_click_scrolls_or_plays(
    serve, open_page, write_file, sql, suffix, content, selector, initial_property
):
    for name in "abc":
        write_file(f"items/{name}.{suffix}", content)
    study = serve("items")
    page = open_page(study, study.create_link())
    wait_for_pair(page)
    page.get_by_role("button", name="Choose A").click()
    expect(page.locator("#count")).to_have_text("1 vote")
    wait_for_pair(page)
    page.keyboard.press("Space")
    element = page.locator(f".pair:visible {selector}").first
    expect(element).not_to_have_js_property(*initial_property)
    assert len(sql(ACTIVE_VOTES)) == 1


def test_repeated_taps_cast_one_vote(serve, open_page, sql):
    study = serve()
    page = open_page(study, study.create_link(), PHONE)
    wait_for_pair(page)
    pause_clock(page)
    center = get_center(page.locator("#left"))
    for vote_count, intervals in enumerate([[300], [500], [400, 400, 400]], start=1):
        page.touchscreen.tap(*center)
        expect(page.locator("#count")).to_contain_text(f"{vote_count} vote")
        for milliseconds in intervals:
            page.clock.run_for(milliseconds)
            page.touchscreen.tap(*center)
        wait_for_pair(page)
        assert len(sql(ACTIVE_VOTES)) == vote_count


def test_lease_survives_restart_and_uncounted_vote_stays_on_screen(
    serve, open_page, sql, monkeypatch
):
    study = serve(budget=2)
    page = open_page(study, study.create_link("first"))
    wait_for_pair(page)
    study.stop()
    study = serve("items.txt", port=study.port)
    other = study.add_judge("other")
    other.vote("right")
    assert other.view["pairs"] == []
    press_key(page, "1", "1 vote")
    assert sql(ACTIVE_VOTES) == [("other", "right"), ("first", "left")]

    study.post_action("limits", budget=3)
    trigger_poll(page)
    wait_for_pair(page)
    monkeypatch.setattr(assignments, "monotonic", lambda now=assignments.monotonic: now() + 601)
    other.refresh_view()
    other.vote()
    page.keyboard.press("2")
    for _ in range(2):
        expect(page.get_by_role("alert")).to_contain_text("was not counted")
        expect(page.locator("#finished")).to_contain_text(
            "Your last vote was not counted. Your 1 other vote is saved."
        )
        page.reload()
    assert len(sql(ACTIVE_VOTES)) == 3


@pytest.mark.parametrize(
    ("suffix", "content", "selector"),
    [("png", encode_image("teal"), "img"), ("html", b"<p>A page</p>", "iframe")],
    ids=["image", "frame"],
)
def test_no_vote_until_both_items_load(
    serve, open_page, write_file, sql, suffix, content, selector
):
    for name in "ab":
        write_file(f"items/{name}.{suffix}", content)
    study, failed_requests, held_routes = serve("items"), [], []

    def handle_request(route):
        if len(failed_requests) < 4:
            failed_requests.append(route.abort())
        else:
            held_routes.append(route)
            page.evaluate("count => document.body.dataset.held = count", len(held_routes))

    page = open_page(study, study.create_link(), routes={"**/item/*": handle_request})
    expect(page.locator("body")).to_have_attribute("data-held", "2")
    expect(page.locator(".item-status span:visible")).to_have_text(["Loading…"] * 2)
    wait_until_enabled(page, "#skip")
    page.keyboard.press("1")
    expect(page.locator("#left")).to_be_disabled()
    page.unroute("**/item/*")  # which lets the held requests continue
    press_key(page, "2", "1 vote")
    assert sql(ACTIVE_VOTES) == [("judge 1", "right")]
    page.get_by_role("button", name="Undo").click()
    wait_for_pair(page)
    expect(page.locator(f".media {selector}")).to_have_count(2)


def test_pending_vote_is_shown_and_survives_reload(serve, open_page, sql):
    study = serve()
    page = open_page(study, study.create_link(), routes={"**/vote": lambda _: None})  # it hangs
    pair = wait_for_pair(page)
    page.get_by_role("button", name="Choose B").click()
    expect(page.locator("#right")).to_contain_class("pending")
    expect(page.get_by_role("alert")).to_contain_text(f"vote for B (“{pair[1]}”) is not saved yet")
    expect(page.locator("#left")).to_be_disabled()
    page.mouse.click(*get_center(page.locator("#left")))
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("is not saved yet")
    study.stop()
    page.close()

    study = serve("items.txt", port=study.port)
    page = open_page(study, study.get_standings()["judges"][0]["link"])
    expect(page.locator("#count")).to_have_text("1 vote")
    expect(page.get_by_role("alert", include_hidden=True)).to_be_empty()
    assert sql("SELECT left_item, right_item, outcome FROM comparisons") == [(*pair, "right")]


def test_vote_is_retried_after_server_restart(serve, open_page, sql):
    study = serve()
    page = open_page(study, study.create_link())
    pair = wait_for_pair(page)
    study.stop()
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("alert")).to_contain_text("not saved yet")
    serve("items.txt", port=study.port)
    expect(page.locator("#count")).to_have_text("1 vote")
    assert sql("SELECT left_item, right_item, outcome FROM comparisons") == [(*pair, "left")]


def test_last_vote_of_budget_can_be_undone_and_cast_again(serve, open_page, sql):
    study = serve(budget=1)
    page = open_page(study, study.create_link("ann"))
    pair = wait_for_pair(page)
    press_key(page, "1", "1 vote")
    page.get_by_role("button", name="Undo").click()
    assert wait_for_pair(page) == pair
    press_key(page, "2", "1 vote")
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    assert sql(ACTIVE_VOTES) == [("ann", "right")]
    assert study.stop().stop_reason == "budget"
    assert duelrank.audit("duelrank.db").problems == []


def test_stale_tab_reports_that_nothing_changed(serve, open_page, sql):
    study = serve()
    judge = study.add_judge("ann")
    judge.vote("left")
    page = open_page(study, judge.link)
    wait_for_pair(page)
    judge.vote("left")
    press_key(page, "u", "2 votes")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was undone")
    expect(page.locator("#live-region")).not_to_contain_text("Undone")
    judge.vote("left")
    press_key(page, "2", "3 votes")
    expect(page.get_by_role("alert")).to_contain_text("not counted, because you had already")
    assert sql(ACTIVE_VOTES) == [("ann", "left")] * 3


def test_first_judge_returns_on_shared_computer(serve, open_page):
    def join_as(name):
        page.get_by_label("Your name").fill(name)
        page.get_by_role("button", name="Start").click()

    study = serve(quota=3, question="Which is larger?")
    page = open_page(study, study.shared_path)
    expect(page.locator("main")).to_contain_text("Which is larger?")
    expect(page.locator("main")).to_contain_text("You are asked for 3 votes.")
    join_as("Ann")
    press_key(page, "1", "1 of 3")
    page.get_by_role("link", name="Not you?").click()
    join_as("Bob")
    expect(page.locator("#count")).to_have_text("0 of 3")
    page.goto(study.base_url + study.shared_path)
    page.get_by_role("link", name="Continue as Ann").click()
    expect(page.locator("#count")).to_have_text("1 of 3")
    page.get_by_role("link", name="Not you?").click()
    join_as(" bob")
    expect(page.locator("#judge")).to_have_text("Bob")

    page = open_page(study, study.shared_path, PHONE)
    join_as("ANN")
    expect(page.get_by_role("alert")).to_contain_text("already joined under that name")
    assert [row["judge"] for row in study.get_standings()["judges"]] == ["Ann", "Bob"]
