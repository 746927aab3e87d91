import csv
import io
import json
import shutil
from itertools import cycle

import pytest
from chat_server import CACHE_READ_PRICE, CACHE_WRITE_PRICE, create_error_reply

import duelrank
from duelrank import Answer, FunctionOracle, Session

STORE = "duelrank.db"
DAY = 86_400 * 10**6
JANUARY_31 = 22_310 * DAY  # 2031-01-31


@pytest.fixture
def set_clock(monkeypatch):
    def run(*times):
        clock = cycle(times)
        for module in ("session_writer", "store"):
            monkeypatch.setattr(f"duelrank.storage.{module}.get_timestamp", lambda: next(clock))

    return run


def sort_numbers(oracle, session="s", count=4):
    return duelrank.sort(range(count), oracle, strategy="all-pairs", store=STORE, session=session)


def list_charges(session="s", store=STORE):
    rows = duelrank.audit(store, session).spend_by("charge")
    return {row["charge"]: (row["quantity"], row["unit_price"], row["amount"]) for row in rows}


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_charges_by_token_class_reproduce_server_bill(server, llm):
    server.judge, server.get_reasoning_tokens = lambda a, b: "A", lambda: 30
    oracle = llm(cache_read_price=CACHE_READ_PRICE, max_tokens=100, temperature=1)
    items = ["a", "b", "c" * 4000]
    duelrank.sort(items, oracle, strategy="all-pairs", budget=12, store=STORE, session="s")
    charges, call_count = list_charges(), len(server.charges)
    assert {name: price for name, (_, price, _) in charges.items()} == {
        "input": 2,
        "cache_read": CACHE_READ_PRICE,
        "cache_write": CACHE_WRITE_PRICE,
        "output": 10,
        "reasoning": 10,
    }
    assert (charges["output"][0], charges["reasoning"][0]) == (2 * call_count, 30 * call_count)
    assert sum(count * price for count, price, _ in charges.values()) / 1e6 == pytest.approx(
        server.bill
    )
    spend = duelrank.audit(STORE).spend
    assert (spend["calls"], spend["output_tokens"]) == (call_count, 32 * call_count)
    assert (spend["confirmed_cost"], spend["currency"]) == (pytest.approx(server.bill), "USD")


@pytest.mark.usefixtures("_short_retry_delays")
def test_unconfirmed_calls_are_listed_apart_and_bound_the_bill(server, llm, cli, sql):
    server.script = [
        create_error_reply(500, billed=True),
        create_error_reply(429),
        {"content": "A", "usage": {}},
        "No verdict.",
    ]
    result = sort_numbers(llm())
    [(reservation,)] = sql("SELECT DISTINCT reserved FROM questions")
    charges, spend = list_charges(), duelrank.audit(STORE).spend
    for name in ("failed", "no_amount"):
        assert charges[name] == (1, None, pytest.approx(reservation))
    assert (spend["calls"], spend["free_calls"]) == (len(server.requests), 1)
    assert spend["confirmed_cost"] == pytest.approx(sum(server.charges[2:]))
    assert spend["confirmed_cost"] < server.bill < spend["cost"] == result.cost
    assert [row["model"] for row in duelrank.audit(STORE).spend_by("model")] == ["mock-1"]
    output = cli("audit").stdout
    headings = ["Criterion  larger", "The answer", "Confirmed charges", "Unconfirmed charges"]
    offsets = [output.index(text) for text in (*headings, "Checks", "How consistent")]
    assert offsets == sorted(offsets)


def test_amount_reported_by_server_has_tokens_and_no_unit_price(server, llm):
    usage = {"prompt_tokens": 50, "completion_tokens": 1, "cost": 0.0001}
    server.judge = lambda a, b: {"content": "A", "usage": usage}
    sort_numbers(llm(), count=2)
    assert list_charges() == {
        "input": (100, None, None),
        "output": (2, None, None),
        "reported": (2, None, 0.0002),
    }


def test_model_without_price_is_not_reported_as_free(server, llm, cli):
    sort_numbers(llm(input_price=None, output_price=None), count=2)
    assert list_charges()["unpriced"] == (2, None, None)
    assert "plus 2 calls of unknown cost" in cli("audit").stdout


def test_cost_that_contradicts_its_prices_fails_audit(llm, monkeypatch):
    monkeypatch.setattr("duelrank.oracles.llm.pricing.TokenPrices.compute_cost", lambda *_: 1e-5)
    sort_numbers(llm(), count=2)
    audit = duelrank.audit(STORE)
    assert audit.problems == [
        "The cost of 2 calls is not the logged tokens times the logged prices."
    ]
    assert sum(row["amount"] or 0 for row in audit.spend_by("charge")) == audit.cost


def test_function_judge_has_fixed_reported_and_unanswered_calls(store):
    with Session(range(6), max_call_cost=0.5, store=store, session="s") as session:
        first, second, _ = session.ask(3)
        session.tell(first, True)
        session.tell(second, Answer(True, 0.25, extras={"input_tokens": "many", "prices": 3}))
    assert list_charges(store=store) == {
        "per_call": (1, 0.5, 0.5),
        "reported": (1, None, 0.25),
        "no_reply": (1, None, 0.5),
    }
    audit = duelrank.audit(store)
    assert audit.verified
    for heading, multiplier in (("leg", 1), ("round", 1), ("judge", 1), ("item", 2), ("day", 1)):
        assert sum(row["cost"] for row in audit.spend_by(heading)) == multiplier * 1.25


def test_released_store_takes_unit_prices_from_its_command(project):
    shutil.copy(project / "tests/data/stores/f58ba22/llm.db", STORE)
    charges, audit = list_charges("run-1"), duelrank.audit(STORE, "run-1")
    assert (charges["input"][1], charges["output"][1]) == (2, 10)
    assert charges["input"][2] + charges["output"][2] == pytest.approx(audit.cost)
    assert audit.description.judges[0].question == "larger"


def test_call_belongs_to_the_day_on_which_it_was_sent(set_clock, cli):
    with Session(range(6), max_call_cost=1, store=STORE) as session:
        set_clock(JANUARY_31 + DAY - 1)
        first, second = session.ask(2)
        set_clock(JANUARY_31 + DAY)
        for question in (first, second, *session.ask(1)):
            session.tell(question, True)
    rows = read_csv(cli("audit --by day --format csv").stdout)
    assert [(row["day"], row["cost"]) for row in rows] == [
        ("2031-01-31", "2.0"),
        ("2031-02-01", "1.0"),
    ]
    for option, expected_cost in (("--until 2031-01-31", 2), ("--since 2031-02-01", 1)):
        audit = json.loads(cli(f"audit {option} --format json").stdout)
        assert (audit["spend"]["cost"], audit["cost"]) == (expected_cost, 3)


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("--since January", "since must be a date"),
        ("--since 2031-02-01 --until 2031-01-31", "is after"),
        ("--since 2031-02-01 --by leg", "do not apply"),
        ("--all --by leg", "name a session"),
        ("--all s", "cannot be combined"),
    ],
)
def test_audit_rejects_invalid_scope(cli, options, expected_text):
    sort_numbers(lambda a, b: a > b)
    assert expected_text in cli(f"audit {options}", code=2).stderr


@pytest.mark.slow
def test_store_csv_has_row_per_session_and_total_per_currency(server, llm, cli, store):
    for name in ("first", "reusing"):
        duelrank.sort(range(4), llm(criterion="=1+1"), store=store, session=name, seed=0)
    duelrank.sort(
        range(2), FunctionOracle(lambda a, b: a > b, max_call_cost=3), store=store, session="own"
    )
    duelrank.export_log(store, "first", "first.csv")
    duelrank.import_log("first.csv", store, "copy")
    *sessions, dollars, other = read_csv(cli("audit --format csv").stdout)
    assert [row["session"] for row in sessions] == ["first", "reusing", "own", "copy"]
    assert (sessions[0]["question"], sessions[3]["cost"]) == ("'=1+1", "")
    assert (float(dollars["cost"]), int(dollars["calls"])) == (server.bill, len(server.charges))
    assert (dollars["currency"], other["currency"], other["cost"]) == ("USD", "", "3.0")
    assert cli("audit").stdout.count("(total)") == 2


def test_store_audit_lists_only_sessions_with_calls_in_period(set_clock):
    for day, name in enumerate(("january", "february")):
        set_clock(JANUARY_31 + day * DAY)
        sort_numbers(FunctionOracle(lambda a, b: a > b, max_call_cost=1), name)
    audit = duelrank.audit_store(STORE, since="2031-02-01")
    assert ([row["session"] for row in audit.sessions], audit.session_count) == (["february"], 2)
    assert [row["cost"] for row in audit.totals] == [6]


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("answers", "cost = 0"),
        ("answers", "outcome = 'unknown'"),
        ("answers", "question = 99"),
        ("answers", "time = 1e18"),
        ("questions", "time = 1e18"),
        ("ranks", "item_id = 99"),
        ("ranks", "item_id = -9"),
    ],
)
@pytest.mark.slow
def test_store_audit_continues_after_corrupt_session(cli, sql, table, change):
    for name in ("corrupt", "intact"):
        sort_numbers(FunctionOracle(lambda a, b: a > b, max_call_cost=1), name)
    sql(f"UPDATE {table} SET {change} WHERE session_id = 1 AND seq = 2")
    rows = read_csv(cli("audit --format csv", code=1).stdout)
    assert [row["verified"] for row in rows] == ["False", "True", "False"]
    assert f"Session 'corrupt': Rows of {table}" in cli("audit", code=1).stdout
    assert "FAILED" in cli("audit corrupt", code=1).stdout
