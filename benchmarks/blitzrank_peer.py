"""BlitzRank as a peer for `duelrank bench --peer`. Run it with another environment's Python:

python3 -m venv /tmp/peer && /tmp/peer/bin/pip install networkx
/tmp/peer/bin/pip install --no-deps blitzrank
duelrank bench --peer "/tmp/peer/bin/python benchmarks/blitzrank_peer.py" ...
"""

import importlib.util
import json
import sys

# The package's own __init__ imports clients of model providers, which the algorithm does not need.
sys.modules["blitzrank"] = importlib.util.module_from_spec(importlib.util.find_spec("blitzrank"))
_PACKAGE = "blitzrank.engine.algorithms.tournament_graph"
oracles = importlib.import_module(f"{_PACKAGE}.compare_oracle")
sorting = importlib.import_module(f"{_PACKAGE}.tournament_graph_sort")


class PipeOracle(oracles.CompareOracle):
    async def _compare_k_async(self, items):
        print(json.dumps({"ask": [item.id for item in items]}), flush=True)
        items_by_id = {item.id: item for item in items}
        ordered = [items_by_id[item_id] for item_id in json.loads(sys.stdin.readline())]
        return oracles.OracleResult(oracles.make_edges_from_linear_order(ordered))


def main():
    task = json.loads(sys.stdin.readline())
    items = [oracles.Item(item_id) for item_id in task["items"]]
    config = sorting.TournamentGraphSortConfig(max_num_rounds=None)
    result = sorting.tournament_graph_sort(items, PipeOracle(task["max_items"]), task["k"], config)
    print(json.dumps({"top": [item.id for item in result.results[: task["k"]]]}), flush=True)


if __name__ == "__main__":
    main()
