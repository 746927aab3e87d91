"""Latency from a vote to the next pair, with 200 judges on 1,000 items.

Run `python benchmarks/study_latency.py [SECONDS] [--images]`. Each judge votes every 2 s over a
connection of its own, and undoes one vote in a hundred. The organiser's page is open throughout.
With --images the judges also fetch their pairs' files, of 50 kB each.
"""

import asyncio
import json
import os
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import numpy as np

JUDGE_COUNT, ITEM_COUNT, VOTE_INTERVAL_SECONDS, UNDO_PROBABILITY = 200, 1000, 2.0, 0.01


class Connection:
    """A minimal HTTP client, so that the simulated judges use little CPU time."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def send_request(self, path, body=None):
        content = "" if body is None else json.dumps(body)
        self.writer.write(
            f"{'POST' if content else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
            f"{content}".encode()
        )
        headers = await self.reader.readuntil(b"\r\n\r\n")
        assert headers.split()[1] == b"200", headers
        return await self.reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))

    async def request_json(self, path, body=None):
        return json.loads(await self.send_request(path, body))


async def simulate_judge(port, link, seconds, latencies, acknowledged):
    rng, scores = random.Random(link), {}
    await asyncio.sleep(rng.uniform(0, VOTE_INTERVAL_SECONDS))
    connection = Connection(*await asyncio.open_connection("127.0.0.1", port))
    view, scheduled_time = await connection.request_json(f"{link}/next", {}), time.perf_counter()

    async def get_score(item):
        if "url" in item and item["url"] not in scores:
            scores[item["url"]] = float((await connection.send_request(item["url"])).split()[0])
        return scores[item["url"]] if "url" in item else float(item["content"])

    for _ in range(round(seconds / VOTE_INTERVAL_SECONDS)):
        score_differences = [
            await get_score(pair["left"]) - await get_score(pair["right"]) for pair in view["pairs"]
        ]
        choice = "left" if rng.random() < 1 / (1 + np.exp(-score_differences[0])) else "right"
        scheduled_time += VOTE_INTERVAL_SECONDS
        await asyncio.sleep(scheduled_time - time.perf_counter())
        vote = {"number": view["pairs"][0]["number"], "choice": choice}
        view = await connection.request_json(f"{link}/vote", vote)
        # Measured from the scheduled time, to avoid coordinated omission.
        latencies.append(time.perf_counter() - scheduled_time)
        assert view["receipt"] == "counted"
        acknowledged[view["judge"], choice] += 1
        if rng.random() < UNDO_PROBABILITY:
            view = await connection.request_json(f"{link}/undo", {"undo": view["undo"]})
    connection.writer.close()


async def run_judges(port, organiser_path, seconds):
    connection = Connection(*await asyncio.open_connection("127.0.0.1", port))
    links = [
        row["link"]
        for row in (await connection.request_json(f"{organiser_path}/standings"))["judges"]
    ]
    latencies, acknowledged = [], Counter()
    judges = asyncio.gather(
        *(simulate_judge(port, link, seconds, latencies, acknowledged) for link in links)
    )
    while not judges.done():
        await connection.send_request(f"{organiser_path}/standings")
        await asyncio.sleep(2)
    await judges
    return 1000 * np.array(latencies), acknowledged


def write_items(directory, as_images):
    scores = np.random.default_rng(0).normal(0, 2, ITEM_COUNT).tolist()
    if not as_images:
        (directory / "items").write_text("\n".join(map(str, scores)))
        return
    (directory / "items").mkdir()
    for item, score in enumerate(scores):
        (directory / "items" / f"{item}.png").write_text(f"{score} ".ljust(50_000))


if __name__ == "__main__":
    seconds = next((int(argument) for argument in sys.argv[1:] if argument.isdigit()), 120)
    command = [sys.executable, *f"-m duelrank serve items --judges {JUDGE_COUNT} --port 0".split()]
    with tempfile.TemporaryDirectory() as directory:
        write_items(Path(directory), "--images" in sys.argv)
        command += ["--store", "study.db"]
        with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as server:
            try:
                startup_output = "".join(takewhile(lambda line: "Ready" not in line, server.stderr))
                port, organiser_path = re.search(r":(\d+)(/organiser/\S+)", startup_output).groups()
                latencies, acknowledged = asyncio.run(
                    run_judges(int(port), organiser_path, seconds)
                )
            finally:
                server.kill()
        with closing(sqlite3.connect(Path(directory, "study.db"))) as store:
            stored = Counter(store.execute("SELECT judge, outcome FROM comparisons"))
    median, p95, p99, maximum = np.percentile(latencies, [50, 95, 99, 100])
    print(
        f"{len(latencies):,} votes: median {median:.0f} ms, 95% {p95:.0f} ms (target 100), 99% "
        f"{p99:.0f} ms, max {maximum:.0f} ms. After a kill, {(acknowledged - stored).total()} "
        f"lost and {(stored - acknowledged).total()} extra. Load {os.getloadavg()[0]:.1f}."
    )
