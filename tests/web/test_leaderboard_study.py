"""People as the judges of a leaderboard."""

import json
from collections import Counter

import pytest
from pages import PHONE, press_key, wait_for_pair
from playwright.sync_api import expect
from studies import JudgeClient

import duelrank
from duelrank.core.errors import InputError
from duelrank.storage.files.responses import ResponseColumns

QUALITIES = {"system-a": 10, "system-b": 20, "system-c": 30}


@pytest.fixture
def serve_table(serve, write_file):
    """Serves a table in which a response is its system's quality plus the prompt's number."""

    def start(qualities=QUALITIES, prompt_count=3, missing=(), **options):
        rows = [
            f"{system},Prompt <{prompt}>,{quality + prompt}"
            for system, quality in qualities.items()
            for prompt in range(prompt_count)
            if (system, prompt) not in missing
        ]
        write_file("responses.csv", "\n".join(["model,prompt,response", *rows]))
        return serve("responses.csv", columns=ResponseColumns(), **options)

    return start


def answer_all(judge):
    """Vote until no question is left, and return the prompt and the responses of each."""
    questions = []
    while judge.view["pairs"]:
        assert "system" not in json.dumps(judge.view)
        questions.append((judge.view["pairs"][0]["context"], *sorted(judge.current_pair)))
        judge.vote()
    return questions


def test_each_judge_gets_each_pair_once_on_each_shared_prompt(serve_table):
    study = serve_table(missing=[("system-a", 0)], quota=100)
    study.add_judge().vote(count=4)
    for judge in (study.add_judge(), study.add_judge()):
        assert judge.view["quota"] == 7
        questions = answer_all(judge)
        assert len(set(questions)) == len(questions) == 7
        assert all(prompt[-2] == left[-1] == right[-1] for prompt, left, right in questions)
    standings, result = study.get_standings(), study.stop()
    assert [row["item"] for row in standings["items"]] == result.ranking == [*reversed(QUALITIES)]
    assert duelrank.audit("duelrank.db").problems == []


def test_prompts_are_used_evenly(serve_table):
    study = serve_table(prompt_count=8, budget=16)
    counts = Counter(prompt for prompt, *_ in answer_all(study.add_judge()))
    assert len(counts) == 8
    assert max(counts.values()) <= 3


@pytest.mark.slow
def test_undo_and_lease_keep_prompt_across_restart(serve_table):
    study = serve_table()
    judge = study.add_judge()
    question = {**judge.view["pairs"][0], "number": None}
    judge.vote()
    judge.undo()
    study.simulate_crash()
    study.stop()
    study = serve_table({"system-d": 40, **QUALITIES}, prompt_count=4)
    judge = JudgeClient(study, judge.link)
    assert {**judge.view["pairs"][0], "number": None} == question
    study.post_action("withdraw", item="system-b", withdrawn=True)
    judge.refresh_view()
    assert len(set(answer_all(judge))) == 12
    assert study.get_standings()["finished"]
    assert "restart" in study.post_action("items", 400, items="system-e")["error"]
    assert study.stop().ranking == ["system-d", "system-c", "system-a"]
    assert duelrank.audit("duelrank.db").problems == []


@pytest.mark.slow
def test_edited_responses_need_consent_and_take_no_stale_vote(serve_table):
    study = serve_table({"a": 10, "b": 20})
    judge = study.add_judge()
    judge.vote()
    stale_vote = judge.build_vote()
    study.stop()
    with pytest.raises(InputError, match="--accept-changes"):
        serve_table({"a": 30, "b": 20})
    study = serve_table({"a": 30, "b": 20}, accept_changes=True)
    judge = JudgeClient(study, judge.link)
    assert (judge.submit_vote(stale_vote), judge.view["votes"]) == ("closed", 0)
    assert len(answer_all(judge)) == 3
    assert study.stop().ranking == ["a", "b"]


def test_column_option_selects_leaderboard(cli, write_file):
    write_file("responses.csv", "model,prompt,response\na,p,1\nb,p,2")
    assert "'question'" in cli("serve responses.csv --context question --port 0", code=2).stderr


@pytest.mark.slow
def test_page_shows_prompt_above_anonymous_responses(serve_table, open_page):
    study = serve_table()
    page = open_page(study, study.create_link(), PHONE)
    left, right = wait_for_pair(page)
    prompt = page.get_by_role("region", name="Prompt")
    expect(prompt).to_contain_text(f"Prompt <{left[-1]}>")
    assert prompt.bounding_box()["y"] < page.get_by_label("Item A").bounding_box()["y"]
    assert "system" not in page.content()
    press_key(page, "1", "1 vote")
    organiser = open_page(study, study.organiser_path)
    systems = {str(quality)[0]: system for system, quality in QUALITIES.items()}
    expect(organiser.locator("#ranking tbody th")).to_contain_text(
        [systems[left[0]], systems[right[0]]]
    )
    expect(organiser.get_by_label("New items")).to_be_hidden()
