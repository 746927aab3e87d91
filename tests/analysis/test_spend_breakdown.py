import json

import duelrank
from duelrank import Answer, FunctionOracle, Outcome


def test_spend_by_each_heading_sums_to_session_totals(cli):
    def judge(a, b):
        return Answer(Outcome.SKIP if a + b == 9 else a > b, 0.5, judge=f"j{a % 2}", latency=2)

    oracle = FunctionOracle(judge, fresh=True)
    result = duelrank.top_k(
        range(10), oracle, 2, strategy="halving", budget=60, store="duelrank.db"
    )
    expected = {
        "comparisons": result.comparisons,
        "cost": result.cost,
        "seconds": 2 * len(result.log),
    }
    audit = json.loads(cli("audit --format json").stdout)
    for heading, multiplier in (("leg", 1), ("round", 1), ("judge", 1), ("item", 2)):
        for name, total in expected.items():
            assert sum(row[name] for row in audit[f"by_{heading}"]) == multiplier * total
    pairs = {frozenset((row.left, row.right)) for row in result.log if row.outcome != Outcome.SKIP}
    assert audit["repeats"] == result.comparisons - len(pairs) > 0
    assert audit["yardsticks"] == {
        "all_pairs": 45,
        "binary_insertion": 20,
        "one_round_of_voting": 2211,
    }
    assert "would take 45 comparisons" in cli("audit").stdout
    assert cli("audit --by judge --format csv").stdout.startswith("judge,comparisons")
