"""Request validation, link secrets and security headers."""

import os
import shutil
from pathlib import Path

import pytest


def test_secret_is_rejected_for_other_role_or_judge(serve):
    study = serve()
    judge = study.add_judge()
    judge_secret, shared = (
        judge.link.removeprefix("/judge/"),
        study.shared_path.removeprefix("/join/"),
    )
    study.add_judge()
    for secret in (judge_secret, judge_secret.partition("-")[2], shared, "%C3%A9"):
        for path in ("", "/standings", "/votes.csv", "/ranking.csv", "/judges.csv"):
            assert study.request(f"/organiser/{secret}{path}").status == 404
        for action in ("judges", "exclude", "items", "reread", "withdraw"):
            study.request_json(f"/organiser/{secret}/{action}", {}, status=404)
    for secret in (f"1{judge_secret[1:]}", judge_secret[:-1], shared, "9" * 5000):
        study.request_json(f"/judge/{secret}/next", {}, status=404)
    study.request_json(f"/join/{judge_secret}/enrol", {}, status=404)
    assert study.add_judge().submit_vote(judge.build_vote()) == "superseded"
    assert study.get_standings()["comparisons"] == 0


def test_each_study_has_distinct_secrets(serve):
    studies = [serve(), serve(new=True), serve(store="other.db")]
    assert len({study.organiser_path for study in studies}) == 3
    assert os.name != "posix" or Path("duelrank.db.key").stat().st_mode & 0o077 == 0


def test_exports_reports_and_store_contain_no_secret(serve, cli):
    study = serve()
    judge = study.add_judge()
    judge.vote(count=12)
    names = ("votes", "ranking", "judges")
    outputs = [study.request(f"{study.organiser_path}/{name}.csv").content for name in names]
    study.stop()
    cli("report duelrank.db --output report.html")
    outputs += [cli(line).stdout_bytes for line in ("audit --format json", "export", "sessions")]
    outputs += [Path(name).read_bytes() for name in ("report.html", "duelrank.db")]
    secrets = [
        link[-32:].encode() for link in (judge.link, study.shared_path, study.organiser_path)
    ]
    secrets.append(Path("duelrank.db.key").read_bytes())
    assert b"judge 1" in outputs[0]
    assert not any(secret in content for secret in secrets for content in outputs)


@pytest.mark.parametrize("url", [None, "https://study.example"])
def test_unknown_host_and_cross_site_request_are_rejected(serve, url):
    study = serve(url=url)
    judge = study.add_judge()
    vote_path, vote_body = f"{judge.link}/vote", judge.build_vote()
    for host in ("other.example", "localhost.other.example", "other.example@localhost", "[", ""):
        assert study.request(judge.link, host=host).status == 421
    assert study.request(judge.link, host="study.example").status == (200 if url else 421)
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert study.request(vote_path, vote_body, origin=origin).status == 403
    assert study.request(vote_path, vote_body, sec_fetch_site="same-site").status == 403
    assert study.request(vote_path, vote_body, content_type="text/plain").status == 415
    embedded = {"sec_fetch_site": "cross-site", "sec_fetch_dest": "iframe"}
    assert study.request(judge.link, **embedded).status == 403
    assert study.request(judge.link, **{**embedded, "sec_fetch_dest": "document"}).status == 200
    assert study.get_standings()["comparisons"] == 0
    assert study.request(vote_path, vote_body, origin=url or study.base_url).status == 200


def test_invalid_body_is_rejected_and_question_stays_open(serve):
    study = serve(ties=False)
    judge = study.add_judge()
    vote_path, vote_body = f"{judge.link}/vote", judge.build_vote()
    for body in ("", "[]", "[" * 50_000, b"\xff"):
        study.request_json(vote_path, body, status=400)
    for change in ({"choice": "tie"}, {"choice": "failed"}, {"number": "0"}, {"number": False}):
        study.request_json(vote_path, {**vote_body, **change}, status=400)
    assert study.request(vote_path, {**vote_body, "padding": "x" * 70_000}).status == 413
    assert study.request(vote_path, iter([b" " * 70_000])).status == 413
    assert (
        "80"
        in study.request_json(f"{study.shared_path}/enrol", {"name": "x" * 81}, status=400)["error"]
    )
    assert study.add_judge("a\0\x1b\ud800").view["judge"] == r"a\x00\x1b\ud800"
    assert judge.submit_vote({**vote_body, "seconds": float("nan")}) == "counted"


def test_store_and_key_file_are_not_items(serve, write_file):
    write_file("a.txt", "one")
    write_file("b.txt", "two")
    assert serve(".").post_action("reread")["added"] == 0


def test_links_persist_after_directory_move(serve, write_file):
    write_file("here/items.txt", "1\n2")
    study = serve("here/items.txt", store="here/study.db")
    study.stop()
    shutil.move("here", "there")
    assert serve("there/items.txt", store="there/study.db").organiser_path == study.organiser_path


def test_pages_and_static_files_have_security_headers(serve):
    study = serve()
    for path, status, media_type in (
        (study.organiser_path, 200, "text/html"),
        ("/static/judge.js", 200, "text/javascript"),
        ("/static/common.css", 200, "text/css"),
        ("/static/icon.svg", 200, "image/svg+xml"),
        ("/static/absent.js", 404, "text/html"),
    ):
        response = study.request(path, accept="text/html")
        assert (response.status, response.headers.get_content_type()) == (status, media_type)
        assert response.getheader("content-security-policy").startswith("default-src 'self';")
        assert response.getheader("x-content-type-options") == "nosniff"
        assert response.getheader("cache-control") == "no-store"
