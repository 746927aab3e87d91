"""The judge's and the organiser's pages in Chromium."""

import pytest
from pages import PHONE, press_key, wait_for_pair
from playwright.sync_api import expect

import duelrank

SCRIPT = "<script>document.documentElement.setAttribute('ran', '')</script>"
MARKUP = "<img src=x onerror=\"document.documentElement.setAttribute('ran', '')\">"


@pytest.mark.slow
def test_undo_and_exclusion_match_log_without_those_votes(serve, open_page, sql, write_file):
    study = serve(6)
    for judge in (study.add_judge(), study.add_judge()):
        judge.vote(count=8)
    study.add_judge("careless").vote("left", count=5)
    page = open_page(study, study.create_link())
    pair = wait_for_pair(page)
    press_key(page, "2", "1 vote")
    press_key(page, "u", "0 votes")
    assert wait_for_pair(page) == pair
    organiser = open_page(study, study.organiser_path)
    organiser.get_by_role("button", name="Exclude: careless").click()
    expect(organiser.get_by_role("row", name="careless")).to_contain_text("excluded")

    rows = sql("SELECT left_item, right_item, outcome, judge, undone FROM comparisons ORDER BY seq")
    assert [row[-1] for row in rows] == [0] * 16 + [1] * 6
    lines = ["left,right,outcome,judge", *(",".join(row[:4]) for row in rows[:16])]
    expected = duelrank.rank(write_file("kept.csv", "\n".join(lines)), method="judges")
    assert study.get_scores() == pytest.approx(
        {row["item"]: row["score"] for row in expected.rows()}
    )
    expect(organiser.locator("#ranking bdi")).to_have_text(expected.ranking)


@pytest.mark.slow
def test_concurrent_clicks_record_one_vote_per_judge(serve, open_page, sql):
    study = serve()
    links = [study.create_link() for _ in range(12)]
    pages = [open_page(study, link) for link in (*links, links[0])]
    for page in pages:
        wait_for_pair(page)
    double_click_script = """timestamp => setTimeout(() => {
        for (const click of [1, 2]) document.getElementById("left").click();
    }, timestamp - Date.now())"""
    timestamp = pages[0].evaluate("Date.now() + 400")
    for page in pages:
        page.evaluate(double_click_script, timestamp)
    for page in pages:
        expect(page.locator("#count")).to_have_text("1 vote")
    assert sql("SELECT COUNT(*), COUNT(DISTINCT judge) FROM comparisons") == [(12, 12)]


@pytest.mark.slow
def test_quota_persists_after_tab_closes_on_phone(serve, open_page, sql):
    study = serve(quota=5)
    page = open_page(study, study.shared_path, PHONE)
    page.get_by_label("Your name").fill("marker")
    page.get_by_role("button", name="Start").tap()
    for count in range(5):
        if count == 2:
            page.close()
            page = open_page(study, study.shared_path, PHONE)
        expect(page.get_by_text(f"{count} of 5", exact=True)).to_be_visible()
        expect(page.get_by_role("button", name="Skip")).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name="Choose B").tap()
    expect(page.get_by_role("heading", name="Thank you")).to_be_focused()
    assert sql("SELECT judge, outcome FROM comparisons") == [("marker", "right")] * 5
    organiser = open_page(study, study.organiser_path, PHONE)
    expect(organiser.get_by_role("row", name="marker")).to_contain_text("5 of 5")
    assert organiser.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.slow
def test_skip_shows_new_pair_and_keeps_scores(serve, open_page, sql):
    study = serve()
    study.add_judge().vote(count=15)
    page, initial_scores = open_page(study, study.create_link()), study.get_scores()
    skipped = wait_for_pair(page)
    for _ in range(5):  # the second item, both choices, the tie, and then the skip
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Skipped. 0 votes. A: ")
    assert set(wait_for_pair(page)) != set(skipped)
    assert study.get_scores() == initial_scores
    expect(page.get_by_role("button", name="Skip")).to_be_focused()
    press_key(page, "t", "1 vote")
    assert sql("SELECT outcome FROM answers WHERE judge = 'judge 2'") == [("skip",), ("tie",)]


@pytest.mark.slow
def test_markup_in_items_names_and_question_runs_no_script(serve, open_page, write_file):
    write_file("items/a.html", f"<p>A page</p>{SCRIPT}")
    write_file("items/b.svg", f"<svg xmlns='http://www.w3.org/2000/svg'>{SCRIPT}</svg>")
    write_file(
        "items/c.md", f"**Bold** {MARKUP} [link](javascript:1) ![](http://other.example/x.png)"
    )
    study = serve("items", question=MARKUP)
    study.post_action("items", items=MARKUP)
    judge = study.add_judge(MARKUP)
    pages = [open_page(study, judge.link), open_page(study, study.organiser_path)]
    expect(pages[1].get_by_role("rowheader", name=MARKUP)).to_have_count(2)
    expect(pages[0].get_by_role("heading", level=1)).to_have_text(MARKUP)
    items = [pair[side] for pair in judge.view["pairs"] for side in ("left", "right")]
    pages += [open_page(study, item["url"]) for item in items if "url" in item]
    assert len(pages) == 4  # the first two pairs hold all four items
    expect(pages[0].frame_locator("iframe").locator("p")).to_have_text("A page")
    expect(pages[0].locator(".markdown strong")).to_have_text("Bold")
    assert pages[0].locator("img[src=x], .markdown img, [href^=javascript]").count() == 0
    assert not any(frame.locator("[ran]").count() for page in pages for frame in page.frames)


@pytest.mark.slow
def test_organiser_page_adds_withdraws_and_exports(serve, open_page):
    study = serve(3)
    study.add_judge().vote(count=3)
    page = open_page(study, study.organiser_path)
    page.get_by_label("New items").fill("7")
    page.get_by_role("button", name="Add items").click()
    expect(page.get_by_role("button", name="Withdraw: 7")).to_be_enabled()
    page.get_by_role("button", name="Withdraw: 7").press("Enter")
    expect(page.get_by_role("button", name="Restore: 7")).to_be_focused()
    page.get_by_role("button", name="Add judges").click()
    expect(page.locator("#judges tbody th")).to_have_text(["judge 1", "judge 2"])
    with page.expect_download() as download:
        page.get_by_role("link", name="votes").click()
    download.value.save_as(name := download.value.suggested_filename)
    assert (name, duelrank.rank(name).ranking) == ("votes.csv", ["2", "1", "0"])
