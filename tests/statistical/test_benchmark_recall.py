import json

import pytest
from judges import create_simulated_oracle

import duelrank

pytestmark = pytest.mark.slow


def test_bench_recall_increases_with_budget_and_adaptive_selection(cli):
    command = "bench -k 4 --strategy auto --strategy random --per-item 2,20 --seeds 6 --format json"
    output = cli(command, "--oracle", "simulated:bradley-terry n=40 fresh=true", "--jobs=1").stdout
    rows = json.loads(output)
    recall = {(row["strategy"], row["budget"]): row["recall"] for row in rows}
    assert recall["random", 2] < recall["random", 20] <= recall["auto", 20]
    assert [row["per_item"] for row in rows] == [2, 20, 2, 20]
    assert 0 < rows[0]["recall_se"] < 0.2


def test_what_if_recall_is_higher_for_auto_than_random():
    log = create_simulated_oracle("bradley-terry", 20, fresh=True).passive_log(1500)
    auto, random, all_votes = duelrank.what_if(log, k=3, per_item=[5], seeds=12)
    assert random["recall"] < auto["recall"] <= all_votes["recall"] + 0.05
    assert auto["independent"]
    assert auto["recall_se"] > 0
    assert (all_votes["strategy"], all_votes["per_item"]) == ("(every vote)", 37.5)
