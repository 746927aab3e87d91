import time
from email.utils import formatdate

import pytest
from chat_server import ChatServer, choose_larger, create_error_reply
from judges import RecordingJudge, get_comparisons, get_reservation

import duelrank
from duelrank import FunctionOracle, Outcome, TryAgain

pytestmark = pytest.mark.usefixtures("_short_retry_delays")
SESSION_OPTIONS = {"store": "duelrank.db", "session": "s", "seed": 1}


def test_transient_errors_are_logged_and_do_not_change_questions(server, llm, sql):
    without_errors = duelrank.sort(range(9), llm(), seed=1)
    server.charges.clear()
    server.script = [
        create_error_reply(429),
        create_error_reply(503),
        create_error_reply(502, billed=True),
    ]
    with_errors = duelrank.sort(range(9), oracle := llm(), **SESSION_OPTIONS)
    assert get_comparisons(with_errors)[3:] == get_comparisons(without_errors)
    assert sql("SELECT outcome, note, cost FROM answers WHERE seq < 3 ORDER BY seq") == [
        ("unserved", "HTTP 429", 0),
        ("unserved", "HTTP 503", 0),
        ("unserved", "HTTP 502", get_reservation(oracle, range(9))),
    ]
    assert sql("SELECT count(*) FROM questions") == [(len(with_errors.log),)]
    assert server.bill <= with_errors.cost == duelrank.audit("duelrank.db").cost


def test_timed_out_call_is_charged_max_call_cost(server, llm):
    server.script, oracle = [{"content": "A", "delay": 1.5}], llm(timeout=0.5)
    first = duelrank.sort(range(2), oracle, budget=1).log[0]
    assert (first.outcome, first.cost) == (Outcome.UNSERVED, get_reservation(oracle, range(2)))


@pytest.mark.parametrize("workers", [1, 16])
def test_retries_respect_max_cost(server, llm, workers):
    server.judge = lambda a, b: create_error_reply(500, billed=True)
    result = duelrank.sort(range(40), llm(), max_cost=0.005, workers=workers)
    assert 0 < server.bill <= result.cost <= 0.005
    assert result.stop_reason == "max_cost"


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429])
@pytest.mark.slow
def test_outage_stops_the_run_and_closes_no_pair(server, llm, status):
    server.judge = lambda a, b: create_error_reply(status, message="API key not valid.")
    for _ in range(4):
        with pytest.raises(duelrank.OracleError, match=str(status)):
            duelrank.sort(range(2), llm(), **SESSION_OPTIONS)
    assert len(server.requests) == (32 if status == 429 else 4)
    server.judge = choose_larger
    result = duelrank.sort(range(2), llm(), **SESSION_OPTIONS)
    assert (result.ranking, result.cost) == ([1, 0], server.bill)
    assert result.comparisons > 0


def test_unreachable_server_is_not_charged(llm):
    with ChatServer() as stopped_server:
        oracle = llm(base_url=stopped_server.url)
    with pytest.raises(duelrank.OracleError, match="cannot be reached") as raised:
        duelrank.sort(range(9), oracle)
    assert raised.value.result.cost == 0


def test_context_length_error_fails_only_that_question(server, llm):
    server.script = [create_error_reply(400, "context_length_exceeded")]
    result = duelrank.sort(range(9), llm(), budget=5)
    assert (result.log[0].outcome, result.comparisons) == (Outcome.FAILED, 5)


def test_rate_limit_delays_every_worker(server, llm):
    server.script = [
        {**create_error_reply(429, headers={"retry-after-ms": 400, "Retry-After": 999}), "delay": 0}
    ]
    server.delay = lambda: 0.2
    result = duelrank.sort(range(99), llm(), budget=40, workers=16)
    assert server.requests[16]["time"] - server.requests[0]["time"] >= 0.4
    assert (result.comparisons, result.cost) == (40, server.bill)


def test_retry_after_above_the_limit_stops_the_run(server, llm):
    retry_date = formatdate(time.time() + 3600, usegmt=True)
    server.script = [create_error_reply(429, headers={"Retry-After": retry_date})]
    with pytest.raises(duelrank.OracleError, match=r"a wait of 3,[56]\d\d s"):
        duelrank.sort(range(9), llm())


@pytest.mark.parametrize("workers", [1, 3])
def test_function_oracle_can_request_a_retry(workers):
    judge = RecordingJudge(override_call=20, override=TryAgain(billed=False))
    oracle = FunctionOracle(judge, max_call_cost=1)
    result = duelrank.sort(range(50), oracle, budget=60, workers=workers)
    assert (len(judge.calls), result.comparisons, result.cost) == (61, 60, 60)


def create_error_with_fields(status, **fields):
    return {**create_error_reply(status), "error": {"message": "No.", **fields}}


ITEM_ERRORS = {
    "anthropic_too_long": create_error_reply(
        400, message="prompt is too long: 215000 tokens > 200000 maximum"
    ),
    "openai_too_long": create_error_with_fields(
        400, code="context_length_exceeded", param="messages"
    ),
    "oversized_image": create_error_reply(400, message="image exceeds 5 MB maximum"),
    "unknown_wording": create_error_reply(422, message="Invalid input."),
    "payload_too_large": create_error_reply(413),
    "above_rate_limit": create_error_reply(
        429, message="Request too large for this model on tokens per min."
    ),
    "flagged": create_error_with_fields(
        403, metadata={"reasons": ["violence"], "flagged_input": "x"}
    ),
    "flagged_quoting_a_parameter": create_error_reply(
        400, message="Input was flagged: 'high temperature'."
    ),
    "server_error": create_error_reply(
        500, message="The request exceeds the available context size."
    ),
    "in_200_body": {"body": {"error": {"code": 400, "message": "context_length_exceeded"}}},
    "content_filter": {"content": "A", "finish_reason": "content_filter"},
}


@pytest.mark.parametrize("name", ITEM_ERRORS)
@pytest.mark.slow
def test_rejected_item_in_first_pair_does_not_block_the_session(server, llm, name):
    duelrank.sort(range(12), llm(), budget=1, seed=1)
    item = server.pairs[0][0]
    server.charges.clear()
    server.judge = lambda a, b: ITEM_ERRORS[name] if item in (a, b) else choose_larger(a, b)
    result = duelrank.sort(range(12), llm(), seed=1)
    assert result.log[0].outcome is Outcome.FAILED
    assert result.ranking == [*(n for n in range(11, -1, -1) if n != int(item)), int(item)]
    assert f"'{item}'" in result.warnings[0]
    assert "temperature" in server.requests[-1]
    assert server.bill <= result.cost


def test_unknown_400_on_every_question_stops_the_run_unbilled(server, llm):
    server.judge = lambda a, b: create_error_reply(400, message="Something is wrong.")
    with pytest.raises(duelrank.OracleError, match="Something is wrong") as raised:
        duelrank.sort(range(30), llm())
    assert len(server.requests) <= 120
    assert raised.value.result.cost == 0


@pytest.mark.parametrize(
    "reply",
    [
        {"body": {"error": {"code": 502, "message": "Provider returned error"}}},
        {"body": {"error": {"code": 429, "message": "Rate limited upstream"}}},
        {"body": {"error": {"type": "overloaded_error"}}},
        {"body": {"error": "busy"}},
        {"body": {"choices": [{"error": {"code": 503}, "message": {"content": "A"}}]}},
        {"content": "A", "finish_reason": "error"},
        {"body": ""},
        create_error_reply(402, message="In-flight budget exhausted.", headers={"Retry-After": 0}),
    ],
)
def test_transient_error_is_retried_in_every_response_format(server, llm, reply):
    server.script = [reply] * 4
    result = duelrank.sort(range(2), llm(), budget=1)
    assert [row.outcome for row in result.log][:-1] == [Outcome.UNSERVED] * 4
    assert result.comparisons == 1
    assert server.bill <= result.cost


@pytest.mark.parametrize(
    "reply",
    [
        create_error_reply(
            400, message="Your credit balance is too low to access the Anthropic API."
        ),
        create_error_reply(402),
        create_error_with_fields(403, metadata={"limit_source": "openrouter_key_limit"}),
        create_error_with_fields(422, type="budget_exceeded"),
    ],
)
def test_exhausted_credit_stops_the_run_after_votes(server, llm, reply):
    server.script = ["A", reply]
    with pytest.raises(duelrank.OracleError, match="out of credit"):
        duelrank.sort(range(9), llm())
    assert len(server.requests) == 2
