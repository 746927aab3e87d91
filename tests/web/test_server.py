"""The `serve` command, as a process."""

import json
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPException

import pytest
from studies import HttpClient, JudgeClient

import duelrank


@contextmanager
def start_server_process(port):
    command = (
        f"-m duelrank serve items.txt --judges 4 --strategy random --format json --port {port}"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *command.split()], **pipes) as process:
        try:
            stderr_text = ""
            while "Ready" not in stderr_text and (line := process.stderr.readline()):
                stderr_text += line
            links = re.findall(r"http://127\.0\.0\.1:(\d+)(\S+)", stderr_text)
            assert len(links) == 6, stderr_text
            yield process, HttpClient(int(links[0][0])), [path for _, path in links]
        finally:
            process.kill()


@pytest.mark.slow
def test_killed_server_keeps_acknowledged_votes_and_links(write_file, sql):
    write_file("items.txt", "\n".join(map(str, range(100))))
    acknowledged = []

    def vote_until_disconnected(judge):
        with suppress(OSError, HTTPException):
            while True:
                vote_body, pair = judge.build_vote(), judge.current_pair
                judge.submit_vote(vote_body)
                acknowledged.append((judge.view["judge"], *pair, vote_body["choice"]))

    with start_server_process(0) as (process, client, links), ThreadPoolExecutor(4) as pool:
        judges = [JudgeClient(client, link) for link in links[2:]]
        voters = [pool.submit(vote_until_disconnected, judge) for judge in judges]
        while len(acknowledged) < 60 and not any(voter.done() for voter in voters):
            time.sleep(0.01)
        process.kill()
    stored = sql("SELECT judge, left_item, right_item, outcome FROM comparisons")
    assert len(acknowledged) >= 60
    assert set(acknowledged) <= set(stored)

    with start_server_process(client.port) as (process, client, restarted_links):
        assert restarted_links == links
        for judge in judges:  # pages resend the vote that got no response
            assert judge.submit_vote(judge.build_vote()) in ("counted", "repeated")
        process.send_signal(signal.SIGTERM)
        stdout_text = process.communicate(timeout=60)[0]
    assert (process.returncode, json.loads(stdout_text)["comparisons"]) == (
        130,
        len(acknowledged) + 4,
    )
    audit = duelrank.audit("duelrank.db")
    assert (audit.problems, audit.unknown) == ([], 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("one.txt", "from 2 to 20,000 items"),
        ("-", "must be a file or directory"),
        ("two.txt --quota -1", "at least 0"),
        ("two.txt --lease nan", "--lease must be"),
        ("two.txt --url study.example/path", "a scheme and a host"),
        ("two.txt --store :memory:", "--store must be persistent"),
    ],
)
def test_serve_rejects_invalid_arguments(cli, write_file, arguments, message):
    write_file("one.txt", "a")
    write_file("two.txt", "a\nb")
    assert message in cli(f"serve {arguments} --port 0", code=2).stderr


def test_port_conflict_and_resume_errors_name_the_fix(cli, serve):
    study = serve()
    assert "--port" in cli(f"serve items.txt --port {study.port}", code=2).stderr
    assert "duelrank serve" in cli("resume", code=2).stderr


def test_missing_web_extra_prints_install_command(cli_without):
    assert cli_without("uvicorn", "serve items.txt").stderr.endswith('pip install ".[web]"\n')
