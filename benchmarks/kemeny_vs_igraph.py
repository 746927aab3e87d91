"""`kemeny` compared with igraph's heuristic, on 1,000 items with 10% flips.

`python benchmarks/kemeny_vs_igraph.py PYTHON`, where PYTHON is an interpreter that has igraph.
"""

import json
import subprocess
import sys
import time

import duelrank

IGRAPH_SCRIPT = """
import igraph, json, sys
print(len(igraph.Graph(json.load(sys.stdin), directed=True).feedback_arc_set(method="eades")))
"""

if __name__ == "__main__":
    for comparison_count in (5000, 20_000, 100_000, None):
        log = duelrank.make_oracle("simulated:flip", n=1000, q=0.1, seed=9).passive_log(
            comparison_count
        )
        edges = json.dumps(
            list(
                zip(*(side.tolist() for side in log.votes().get_winners_and_losers()), strict=True)
            )
        )
        igraph_disagreements = int(
            subprocess.check_output([sys.argv[1], "-c", IGRAPH_SCRIPT], input=edges, text=True)
        )
        start_time = time.perf_counter()
        disagreements = duelrank.rank(log, method="kemeny").parameters["disagreements"]
        seconds = time.perf_counter() - start_time
        print(
            f"{len(log):,} comparisons: {disagreements:,} disagreements in {seconds:.1f} s, "
            f"against {igraph_disagreements:,}: "
            f"{1 - disagreements / igraph_disagreements:.0%} fewer"
        )
