"""A study server on loopback, and clients that send the same requests as its pages."""

import asyncio
import json
import threading
from http.client import HTTPConnection
from pathlib import Path
from queue import SimpleQueue

import pytest

from duelrank.core.budget import Goal
from duelrank.core.errors import StoreError
from duelrank.web.config import StudyConfig
from duelrank.web.security import ServerAddress
from duelrank.web.server import create_app, create_listener, create_server
from duelrank.web.study import Study
from duelrank.web.write_queue import WriteQueue


class HttpClient:
    def __init__(self, port):
        self.port = port
        self.base_url = f"http://127.0.0.1:{port}"

    def request(self, path, body=None, **headers):
        """Send a GET, or with `body` a POST. Return the response, with its body in `content`."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if body is not None:
            headers.setdefault("content-type", "application/json")
        body = json.dumps(body) if isinstance(body, dict) else body
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.content = response.read()
            return response
        finally:
            connection.close()

    def request_json(self, path, body=None, status=200):
        response = self.request(path, body)
        assert response.status == status, response.content
        return json.loads(response.content)


class JudgeClient:
    """The client of the judge with `link`. By default it votes for the larger number."""

    def __init__(self, client, link):
        self.client, self.link = client, link
        self.refresh_view()

    def refresh_view(self):
        self.view = self.client.request_json(f"{self.link}/next", {})
        return self.view

    @property
    def current_pair(self):
        return tuple(self.view["pairs"][0][side]["content"] for side in ("left", "right"))

    def build_vote(self, choice=None):
        choice = choice or (
            "left" if int(self.current_pair[0]) > int(self.current_pair[1]) else "right"
        )
        pair = self.view["pairs"][0]
        return {
            "number": pair["number"],
            "revision": pair["revision"],
            "choice": choice,
            "seconds": 1.5,
        }

    def submit_vote(self, vote_body):
        self.view = self.client.request_json(f"{self.link}/vote", vote_body)
        return self.view["receipt"]

    def vote(self, choice=None, count=1):
        for _ in range(count):
            assert self.submit_vote(self.build_vote(choice)) == "counted"

    def undo(self):
        self.view = self.client.request_json(f"{self.link}/undo", {"undo": self.view["undo"]})


class StudyServer(HttpClient):
    """Serves a study from a thread. An integer `source` is a count of numbered items."""

    def __init__(
        self, source=10, port=0, url=None, k=None, budget=None, confidence=None, **options
    ):
        if isinstance(source, int):
            Path("items.txt").write_text("\n".join(map(str, range(source))))
            source = "items.txt"
        goal = Goal(k, budget, None, confidence)
        config = StudyConfig(source=source, goal=goal, **{"seed": 1, **options})
        self.write_queue = WriteQueue(Study(config))
        listener = create_listener("127.0.0.1", port)
        super().__init__(listener.getsockname()[1])
        address = ServerAddress.from_listener(listener, "127.0.0.1", url)
        self._messages = SimpleQueue()
        self._server = create_server(create_app(self.write_queue, address, self._messages.put))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        keys = self.write_queue.study.keys
        self.organiser_path = f"/organiser/{keys.organiser_secret}"
        self.shared_path = f"/join/{keys.shared_secret}"

    def create_link(self, name=None):
        return self.request_json(f"{self.shared_path}/enrol", {"name": name})["link"]

    def add_judge(self, name=None):
        return JudgeClient(self, self.create_link(name))

    def get_standings(self):
        return self.request_json(f"{self.organiser_path}/standings")

    def get_scores(self):
        """Return each item's score from ranking.csv, which never uses a stale fit."""
        rows = self.request(f"{self.organiser_path}/ranking.csv").content.decode().splitlines()[1:]
        return {row.split(",")[0]: float(score) for row in rows if (score := row.split(",")[4])}

    def post_action(self, action, status=200, **body):
        return self.request_json(f"{self.organiser_path}/{action}", body, status)

    def wait_for_message(self, text):
        """Wait until the terminal has shown a message that contains `text`."""
        while text not in self._messages.get(timeout=60):
            pass

    def simulate_crash(self):
        """Make a job fail, so that the study is reloaded from the store with its leases open."""
        with pytest.raises(StoreError):
            asyncio.run(self.write_queue.submit_job(lambda _: 1 / 0))

    def stop(self):
        """Stop the server, and return the study's result."""
        if not self._thread.is_alive():
            return None
        self._server.should_exit = True
        self._thread.join()
        return self.write_queue.close()


def vote_until_finished(judges):
    """Let `judges` vote in turn until all are finished. Return the pairs of each."""
    pairs = {judge: [] for judge in judges}
    while active_judges := [judge for judge in judges if not judge.refresh_view()["finished"]]:
        for judge in active_judges:
            if judge.view["pairs"]:
                pairs[judge].append(judge.current_pair)
                judge.vote()
    return list(pairs.values())
