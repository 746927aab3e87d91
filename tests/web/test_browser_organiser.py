"""The organiser's page in Chromium."""

import codecs
import csv
import json
from pathlib import Path

import pytest
from pages import PHONE, get_center, pause_clock, trigger_poll, wait_for_pair, wait_until_enabled
from playwright.sync_api import expect
from studies import JudgeClient

import duelrank

pytestmark = pytest.mark.slow


def click_action(page, name):
    wait_until_enabled(page, "#reload-items")
    page.get_by_role("button", name=name, exact=True).click()


def download_rows(page, name):
    """Download the file `name`.csv, and return its rows."""
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    download.value.save_as(path := Path(download.value.suggested_filename))
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_status_line_gives_state_reason_confidence_and_forecast(serve, open_page):
    study = serve(12, budget=40, strategy="random")
    judges = [study.add_judge() for _ in range(2)]
    judges[0].vote(count=20)
    judges[1].vote(count=10)
    judges[1].vote("right", count=5)
    page = open_page(study, study.organiser_path)
    status = page.locator("#status")
    expect(status).to_contain_text("Collecting votes. The budget allows 5 more votes.")
    standings = study.get_standings()
    expect(status).to_contain_text(standings["confidence_note"])
    assert standings["confidence_note"].startswith("The confidence is 0.")
    expect(status).to_contain_text(f"Roughly {standings['forecast']['vote_count']} more votes")
    expect(page.locator("#split-half-note")).to_have_text(standings["reliability_note"])
    judges[1].vote(count=4)
    judges[0].vote()
    trigger_poll(page)
    expect(status).to_contain_text("Finished. The budget of 40 votes is spent.")
    study.wait_for_message("Finished. The budget of 40 votes is spent. The confidence is")


def test_limits_are_raised_and_lack_of_room_is_reported(serve, open_page):
    study = serve(budget=2, quota=2)
    judge = study.add_judge()
    judge.vote(count=2)
    judge_page = open_page(study, judge.link, PHONE)
    expect(judge_page.get_by_role("heading", name="Thank you")).to_be_visible()
    page = open_page(study, study.organiser_path)
    expect(page.get_by_label("Budget")).to_have_value("2")
    page.get_by_label("New items").fill("10")
    click_action(page, "Add items")
    expect(page.get_by_role("alert")).to_contain_text("No votes are left for new items")
    click_action(page, "Add judges")
    expect(page.get_by_role("alert")).to_contain_text("No votes are left for new judges")
    page.get_by_label("Budget").fill("1")
    click_action(page, "Save limits")
    expect(page.get_by_role("alert")).to_contain_text("The budget must be")
    page.get_by_label("Budget").fill("9")
    page.get_by_label("Quota").fill("4")
    click_action(page, "Save limits")
    expect(page.locator("#votes")).to_have_text("2 of 9")
    expect(page.locator("#headline")).to_have_text("Collecting votes.")
    trigger_poll(judge_page)
    wait_for_pair(judge_page)
    expect(judge_page.locator("#count")).to_have_text("2 of 4")


def test_ranking_updates_under_resting_pointer(serve, open_page):
    study = serve(3)
    page = open_page(study, study.organiser_path)
    page.get_by_role("button", name="Withdraw: 0").hover()
    study.add_judge().vote(count=3)
    trigger_poll(page)
    expect(page.locator("#ranking bdi")).to_have_text(["2", "1", "0"])


def test_double_click_acts_once(serve, open_page):
    def click_twice(name, selector, expected_text):
        wait_until_enabled(page, "#reload-items")
        center = get_center(page.get_by_role("button", name=name, exact=True))
        page.mouse.click(*center)
        expect(page.locator(selector)).to_contain_text(expected_text)
        page.clock.run_for(400)
        page.mouse.click(*center)

    study = serve(5)
    study.add_judge("ann").vote(count=10)
    page = open_page(study, study.organiser_path)
    expect(page.locator("#ranking tbody tr")).to_have_count(5)
    pause_clock(page)
    click_twice("Withdraw: 4", "#ranking", "withdrawn")
    click_twice("Exclude: ann", "#judges", "excluded")
    click_twice("Add judges", "#judges", "judge 2")
    wait_until_enabled(page, "#reload-items")
    standings = study.get_standings()
    assert standings["withdrawn"] == ["4"]
    assert [row["excluded"] for row in standings["judges"]] == [True, False]


def test_typed_file_name_adds_file(serve, open_page, write_file):
    write_file("items/1.txt", "1")
    write_file("items/2.txt", "2")
    study = serve("items")
    page = open_page(study, study.organiser_path)
    expect(page.locator("#ranking tbody tr")).to_have_count(2)
    page.get_by_label("New items").fill("essay.TXT")
    click_action(page, "Add items")
    expect(page.get_by_role("alert")).to_contain_text("There is no file 'essay.TXT'")
    write_file("items/Essay.txt", "3")
    click_action(page, "Add items")
    expect(page.locator("#ranking bdi")).to_have_text(["1.txt", "2.txt", "Essay.txt"])
    study.add_judge().vote(count=3)
    assert study.stop().ranking == ["Essay.txt", "2.txt", "1.txt"]


def test_changed_files_are_replaced_or_withdrawn_across_restart(serve, open_page, write_file):
    for name in "1234":
        write_file(f"items/{name}.txt", name)
    study = serve("items")
    judge = study.add_judge()
    judge.vote(count=6)
    page = open_page(study, study.organiser_path)
    write_file("items/1.txt", "9")
    Path("items/2.txt").unlink()
    study.wait_for_message("'2.txt'")
    trigger_poll(page)
    expect(page.locator("#changed-items td:first-of-type")).to_have_text(["edited", "removed"])

    study.stop()
    study = serve("items", port=study.port)
    page.on("dialog", lambda dialog: dialog.accept())
    click_action(page, "Replace: 1.txt")
    expect(page.locator("#changed-items tbody tr")).to_have_count(1)
    page.locator("#changes").get_by_role("button", name="Withdraw: 2.txt").click()
    expect(page.locator("#changes")).to_be_hidden()
    JudgeClient(study, judge.link).vote(count=2)
    assert study.stop().ranking == ["1.txt", "4.txt", "3.txt"]
    assert duelrank.audit("duelrank.db").problems == []


def test_outputs_agree_with_page(serve, open_page, write_file, cli):
    write_file("items.txt", "Zoë\nÉmile\n李\nÅsa\nBob\nGone")
    study = serve("items.txt", question="Which <b>name</b> is better?", strategy="random")
    for name, choice, count in (("José", "left", 13), ("Ann", "right", 9), ("Careless", "tie", 5)):
        study.add_judge(name).vote(choice, count)
    study.post_action("exclude", judge="Careless", excluded=True)  # which returns a lease
    study.post_action("withdraw", item="Gone", withdrawn=True)
    study.post_action("items", items="Late")
    page = open_page(study, study.organiser_path)
    expect(page.locator("#ranking tbody tr")).to_have_count(7)
    *order, unvoted, withdrawn = page.locator("#ranking bdi").all_inner_texts()
    assert (unvoted, withdrawn) == ("Late", "Gone")
    expect(page.locator("#ranking tbody td:first-child")).to_have_text([*"12345", "–", "–"])  # noqa: RUF001

    ranks = [(row["item"], row["rank"]) for row in download_rows(page, "ranking")]
    assert ranks == [*zip(order, "12345", strict=True), ("Late", "")]
    assert download_rows(page, "judges")[0]["judge"] == "José"
    votes = download_rows(page, "votes")
    assert {row["outcome"] for row in votes} == {"left", "right", "tie"}
    assert {row["undone"] for row in votes if "Gone" in row.values()} == {"true"}
    assert duelrank.rank("votes.csv").ranking == order
    ranked = json.loads(cli("rank --session run-1 --format json").stdout)["items"]
    assert [(row["item"], str(row["rank"] or "")) for row in ranked] == ranks

    figures = [page.locator(f"#{name}").inner_text() for name in ("confidence", "split-half")]
    intervals = page.locator("#ranking tbody td:nth-of-type(2)").all_inner_texts()[:5]
    for is_stopped in (False, True):
        if is_stopped:
            study.stop()
        duelrank.write_report("duelrank.db", "report.html")
        report = page.context.new_page()
        report.set_content(Path("report.html").read_text())
        expect(report.locator("body")).to_contain_text("Which <b>name</b> is better?")
        section = report.locator("#study")
        for text in ("José", "Late", "Gone", *figures):
            expect(section).to_contain_text(text)
        expect(section.get_by_role("row", name="Careless")).to_contain_text("excluded")
        for label, interval in zip(order, intervals, strict=True):
            expect(report.get_by_role("row", name=label).last).to_contain_text(interval)
        expect(report.get_by_role("row", name="Late")).to_have_count(0)


def test_search_ignores_accents_and_long_labels_fit_phone(serve, open_page, write_file):
    long_word = "Donaudampfschifffahrt" * 30
    write_file("items.txt", f"Zoë\nŁódź\n{long_word}\nBob")
    study = serve("items.txt", question=long_word[:200])
    link = study.create_link(long_word[:80])
    page = open_page(study, study.organiser_path, PHONE)
    for query, expected_labels in (("zoe", ["Zoë"]), ("LODZ", ["Łódź"]), ("bób", ["Bob"])):
        page.get_by_label("Find an item").fill(query)
        expect(page.locator("#ranking bdi")).to_have_text(expected_labels)
    page.get_by_label("Find an item").fill("nobody")
    expect(page.get_by_text("No item matches “nobody”.")).to_be_visible()
    page.get_by_label("Find an item").fill("")
    click_action(page, f"Withdraw: {long_word}")
    expect(page.locator("#toast")).to_be_in_viewport(ratio=1)
    assert page.locator("#ranking tbody tr").last.bounding_box()["height"] < 200
    judge_page, join_page = (open_page(study, path, PHONE) for path in (link, study.shared_path))
    wait_for_pair(judge_page)
    expect(judge_page.locator("#skip")).to_be_in_viewport(ratio=1)
    expect(join_page.locator("#question")).not_to_be_empty()
    for each_page in (page, judge_page, join_page):
        assert each_page.evaluate("document.documentElement.scrollWidth") == 360
