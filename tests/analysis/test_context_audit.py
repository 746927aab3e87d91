"""Audits of sessions whose questions have a query or a prompt."""

import csv
import io

import pytest
from chat_server import PRICES, order_descending
from leaderboards import ResponseJudge, create_rows

import duelrank
from duelrank import FunctionOracle, ListwiseOracle, build_leaderboard

STORED = {"store": "duelrank.db", "session": "s", "seed": 0}


@pytest.mark.slow
def test_queries_of_rerank_run_are_one_line_of_store_and_sum_to_bill(server, cli, write_file):
    server.judge = order_descending
    rows = [f"q{query},query {query},d{i},{i},0" for query in range(5) for i in range(4)]
    write_file("in.csv", "\n".join(["query_id,query,doc_id,text,score", *rows]))
    prices = " ".join(f"-o {name}={price}" for name, price in PRICES.items())
    cli(f"rerank in.csv -k 2 --oracle llm:mock -o base_url={server.url} {prices} --session run")
    duelrank.sort(range(3), lambda a, b: a > b, store="duelrank.db", session="run-2")
    store_table, run_table = cli("audit").stdout, cli("audit run").stdout
    [group_line] = [line for line in store_table.splitlines() if "run/ (5 sessions)" in line]
    assert float(group_line.split()[-2]) == pytest.approx(server.bill)
    assert "relevance to the query" in group_line
    assert (store_table.count("run/q"), run_table.count("run/q")) == (0, 5)
    *sessions, total = csv.DictReader(io.StringIO(cli("audit run/ --format csv").stdout))
    assert (len(sessions), float(total["cost"])) == (5, pytest.approx(server.bill))
    assert "for one query" in cli("audit run/q0").stdout


def test_leaderboard_audit_tells_prompts_apart(cli):
    oracle = FunctionOracle(ResponseJudge(), ordered=True)
    build_leaderboard(create_rows(3, 4, noise=3), oracle, strategy="all-pairs", budget=24, **STORED)
    audit = duelrank.audit("duelrank.db")
    assert (audit.problems, audit.unchecked, audit.yardsticks) == ([], [], {"all_pairs": 12})
    # The judge is consistent on each prompt, although the better item differs between prompts.
    assert (audit.repeats, audit.judges.self_agreement.hits) == (12, 12)
    assert audit.judges.self_agreement.of == 12
    assert "sort 3 items by their responses to 4 prompts" in cli("audit").stdout


@pytest.mark.slow
@pytest.mark.parametrize("has_lists", [False, True])
def test_leaderboard_is_loaded_replayed_and_reported(cli, has_lists):
    oracle = ListwiseOracle(ResponseJudge().order, 3) if has_lists else ResponseJudge()
    result = build_leaderboard(create_rows(4, 12, noise=2), oracle, budget=30, **STORED)
    assert duelrank.load_result("duelrank.db").to_dict() == result.to_dict()
    last = duelrank.how_it_settled("duelrank.db").looks[-1]
    assert last["confidence"] == pytest.approx(result.parameters["confidence"], abs=0.02)
    assert duelrank.what_if("duelrank.db", "random", per_item=[2], seeds=1)[0]["per_item"] == 2
    cli("report s --output report.html")


@pytest.mark.slow
def test_audit_replays_rounds_of_leaderboard():
    rows = create_rows(8, 10, noise=2)
    build_leaderboard(rows, ResponseJudge(), k=2, strategy="halving", budget=100, **STORED)
    assert "follow from the comparisons" in duelrank.audit("duelrank.db").checks[-1]
