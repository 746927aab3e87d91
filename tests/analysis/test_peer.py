import json
import sys

PEER = """
import json, sys
items = json.loads(input())["items"]
print(json.dumps({"ask": items}), flush=True)
print(json.dumps({"top": json.loads(input())[:2]}), flush=True)
"""
COMMAND = "bench -k 2 --seeds 2 --jobs 1 --per-item none --strategy sliding-window --format json"
ORACLE = "simulated:normal n=6 sigma=0 max_items=6"


def test_bench_runs_a_peer_beside_the_strategies(cli, write_file):
    peer = f"{sys.executable} {write_file('mine.py', PEER)}"
    rows = json.loads(cli(COMMAND, "--oracle", ORACLE, "--peer", peer).stdout)
    assert [row["strategy"] for row in rows] == ["sliding-window", "mine"]
    assert [rows[1][name] for name in ("recall", "calls", "items_shown", "rounds")] == [1, 1, 6, 1]


def test_peer_that_ends_early_is_named(cli):
    result = cli(COMMAND, "--oracle", ORACLE, "--peer", f"{sys.executable} -c input()", code=1)
    assert "ended without a result" in result.stderr
