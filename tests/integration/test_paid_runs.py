"""End-to-end runs with a paid judge: cost caps, killed processes and invalid replies."""

import asyncio
import json
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
from chat_server import PRICES, create_error_reply, create_faulty_order

import duelrank
from duelrank import Outcome


def start_process(command_line):
    command = [sys.executable, "-m", "duelrank", *command_line.split()]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def kill_process_when(process, condition):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.001)
    process.kill()
    process.communicate()


def test_max_cost_limits_call_count_across_a_kill(cli, write_file):
    write_file("items.txt", "\n".join("abcdefghijklmnopqrstuvwxyz"))
    judge = (
        'import time\ndef f(a, b):\n open("calls", "a").write("x")\n time.sleep(0.3)\n return True'
    )
    write_file("judge.py", judge)
    calls = Path(write_file("calls", ""))
    command_line = "sort items.txt --oracle python:judge.py:f -o max_call_cost=0.01 --max-cost 0.05"
    kill_process_when(
        start_process(f"{command_line} --workers 16"), lambda: len(calls.read_text()) >= 3
    )
    result = json.loads(cli(f"{command_line} --workers 16 --format json").stdout)
    assert 3 <= len(calls.read_text()) <= 5
    assert (result["cost"], result["stop_reason"]) == (0.05, "max_cost")


@pytest.mark.slow
def test_bill_stays_within_ledger_and_cap_with_reasoning_cache_writes_and_kills(
    server, llm_command, cli, write_file
):
    write_file("items.txt", "\n".join(str(number).zfill(1600) for number in range(200)))
    rng, max_cost = random.Random(0), 1.0
    command_line = (
        f"{llm_command} -o max_tokens=300 --workers 8 --budget 9999 --max-cost {max_cost}"
    )
    server.delay = lambda: rng.random() / 20
    server.get_reasoning_tokens = lambda: rng.randint(0, 310)
    for _ in range(3):
        call_count = len(server.charges) + rng.randint(10, 30)
        kill_process_when(
            start_process(command_line), lambda count=call_count: len(server.charges) >= count
        )
        assert server.bill <= duelrank.audit("duelrank.db").cost <= max_cost
    cli(command_line)
    audit = duelrank.audit("duelrank.db")
    assert audit.verified
    assert audit.unknown > 0
    assert server.bill <= audit.cost <= max_cost < audit.cost + 0.02


@pytest.mark.slow
def test_rerank_bill_stays_within_ledger_and_cap_with_faulty_orders_and_kills(
    server, cli, write_file
):
    rows = (
        f"q{query},Query {query},d{number},{number:0300},0"
        for query in range(12)
        for number in range(50)
    )
    write_file("candidates.csv", "\n".join(["query_id,query,doc_id,text,score", *rows]))
    rng, max_cost = random.Random(0), 0.4
    options = " ".join(f"-o {name}={value}" for name, value in PRICES.items())
    command_line = (
        f"rerank candidates.csv --oracle llm:mock -o base_url={server.url} {options} "
        f"--workers 4 --budget 20 --max-cost {max_cost}"
    )
    server.judge, server.delay = lambda *items: create_faulty_order(items, rng), lambda: 0.05
    for call_count in (3, 10):
        kill_process_when(
            start_process(command_line), lambda count=call_count: len(server.charges) >= count
        )
        assert server.bill <= duelrank.audit_store("duelrank.db").totals[0]["cost"] <= max_cost
    assert "--max-cost cut" in cli(command_line).stderr
    audit = duelrank.audit_store("duelrank.db")
    assert audit.verified
    assert server.bill < audit.totals[0]["cost"] <= max_cost


@pytest.mark.slow
def test_concurrent_reranks_with_faulty_orders_are_right_and_keep_their_caps(server, llm):
    rng, oracle = random.Random(0), llm(criterion=None)
    server.judge = lambda *items: create_faulty_order(items, rng)
    document_sets = [[str(number).zfill(size) for number in range(30)] for size in (2, 300, 1500)]

    async def rerank_all():
        options = {"k": 3, "max_cost": 0.15, "budget": 12, "seed": 1}
        return await asyncio.gather(
            *(duelrank.rerank_async("?", texts, oracle, **options) for texts in document_sets)
        )

    results = asyncio.run(rerank_all())
    assert results[0].top == ["29", "28", "27"]
    assert max(map(len, server.pairs)) == 20
    assert server.bill <= sum(result.cost for result in results) + 1e-12
    assert all(0 < result.cost <= 0.15 for result in results)
    assert oracle.max_items == 2


def test_rerunning_a_finished_command_makes_no_calls(server, llm_command, cli):
    first = json.loads(cli(f"{llm_command} --workers 4 --format json").stdout)
    request_count = len(server.requests)
    assert json.loads(cli(f"{llm_command} --workers 4 --format json").stdout) == first
    assert len(server.requests) == request_count
    assert first["cost"] == duelrank.audit("duelrank.db").cost == server.bill


@pytest.mark.parametrize(
    ("file", "expected_message"), [("essays/2", "content of '2'"), ("ask", "prompt")]
)
def test_resume_error_names_edited_item_or_prompt(server, cli, write_file, file, expected_message):
    for number in "123":
        write_file(f"essays/{number}", number)
    write_file("ask", "A or B? {a} {b}")
    options = f"-o base_url={server.url} -o prompt_file=ask --budget 1 --session s"
    cli(f"sort essays --oracle llm:mock {options}")
    write_file(file, Path(file).read_text() + "0")
    assert expected_message in cli("resume s --budget 3", code=2).stderr
    assert len(server.requests) == 1


INVALID_REPLIES = ["", None, "C", {"content": "A", "refusal": "I cannot."}]


@pytest.mark.parametrize("reply", INVALID_REPLIES)
def test_invalid_reply_is_charged_and_is_not_a_vote(server, llm, reply):
    server.script = [reply]
    result = duelrank.sort(range(4), llm())
    assert result.log[0].outcome is Outcome.FAILED
    assert (result.cost, result.comparisons) == (server.bill, len(server.requests) - 1)
    assert result.ranking == [3, 2, 1, 0]


@pytest.mark.parametrize(("reply", "n"), [*((reply, 30) for reply in INVALID_REPLIES), ("C", 2)])
def test_consecutive_invalid_replies_stop_the_run(server, llm, reply, n):
    server.judge = lambda a, b: reply
    with pytest.raises(duelrank.OracleError, match=r"with no vote\. The last: ") as raised:
        duelrank.sort(range(n), llm())
    assert len(server.requests) <= 10
    assert (raised.value.result.comparisons, raised.value.result.cost) == (0, server.bill)


def test_labelled_answer_and_tie_are_parsed(server, llm):
    server.script = ["Answer: B", "tie"]
    log = duelrank.sort(range(9), llm(), budget=2).log
    assert [(row.outcome, row.note) for row in log] == [
        (Outcome.RIGHT, "Answer: B"),
        (Outcome.TIE, "tie"),
    ]


def test_opposite_verdicts_on_swapped_pair_are_wins_for_same_item(server, llm, sql):
    server.script = ["A", "B"]
    result = duelrank.sort(["p", "q"], llm(), budget=2, store="duelrank.db")
    x, y = server.pairs[0]
    rows = sql("SELECT left_item, right_item, outcome FROM comparisons ORDER BY seq")
    assert rows == [(x, y, "left"), (y, x, "right")]
    assert server.pairs[1] == (y, x)
    assert result.ranking == [x, y]


@pytest.mark.parametrize("code", ["insufficient_quota", "project_spend_limit_exceeded"])
def test_run_resumes_after_exhausted_credit(server, llm_command, cli, code):
    server.script = ["tie", create_error_reply(429, code, "Slow down.")]
    assert "duelrank resume run-1" in cli(f"{llm_command} --budget 9", code=1).stderr
    assert len(server.requests) == 2
    result = json.loads(cli("resume --format json").stdout)
    assert (result["comparisons"], result["cost"]) == (9, server.bill)


def test_retry_after_header_delays_the_retry(server, llm):
    server.script = [
        create_error_reply(429, "rate_limit_exceeded", "Out of quota.", {"Retry-After": 2})
    ]
    result = duelrank.sort(range(9), llm(), budget=1)
    rejected_request, retried_request = server.requests
    assert retried_request["time"] - rejected_request["time"] >= 2
    assert retried_request["messages"] == rejected_request["messages"]
    assert (result.comparisons, result.cost) == (1, server.bill)


def test_constant_verdict_gives_overlapping_intervals_and_bias_warning(server, llm):
    server.judge = lambda a, b: "A"
    result = duelrank.sort(range(10), llm(), budget=90)
    assert max(row["rank_low"] for row in result.rows()) <= min(
        row["rank_high"] for row in result.rows()
    )
    assert result.parameters["first_advantage"] > 1
    assert any("shown first" in warning for warning in result.warnings)


def test_sort_is_exact_and_repeats_no_question(server, llm_command, cli):
    result = json.loads(cli(f"{llm_command} --budget 200 --workers 4 --format json").stdout)
    assert [row["item"] for row in result["items"]] == list("9876543210")
    assert len(set(server.pairs)) == len(server.pairs) == result["comparisons"]
