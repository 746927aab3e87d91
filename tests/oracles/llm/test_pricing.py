"""The ledger is never below the bill. An oracle with a provider's URL is built but never called."""

import json
from datetime import UTC, datetime

import genai_prices
import pytest
from chat_server import CACHE_READ_PRICE
from PIL import Image

import duelrank
from duelrank.oracles.llm.pricing import find_list_pricing
from duelrank.oracles.llm.response_parser import TokenUsage

OPENAI_URL = "https://api.openai.com/v1"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
LONG_ITEMS = [str(number).zfill(2000) for number in range(12)]


@pytest.fixture
def create_oracle(server):
    return lambda model, **options: duelrank.make_oracle(
        f"llm:{model}", base_url=server.url, criterion="larger", **options
    )


def test_cache_writes_are_charged_and_stay_within_cap(server, llm):
    result = duelrank.sort(LONG_ITEMS, llm(), max_cost=0.1)
    assert result.stop_reason == "max_cost"
    assert server.bill == pytest.approx(result.cost)
    assert result.cost <= 0.1
    assert all(row.extras["cache_write_tokens"] for row in result.log)


def test_cache_reads_are_discounted_only_at_a_given_price(server, llm):
    llm().compare(*LONG_ITEMS[:2])
    assert llm().compare(*LONG_ITEMS[:2]).cost > server.charges[-1]
    answer = llm(cache_read_price=CACHE_READ_PRICE).compare(*LONG_ITEMS[:2])
    assert answer.cost == pytest.approx(server.charges[-1])


def test_extras_hold_token_counts_and_prices_of_every_class(server, create_oracle):
    details = {
        "prompt_tokens_details": {"cached_tokens": 300, "cache_write_tokens": 500},
        "completion_tokens_details": {"reasoning_tokens": 90},
    }
    server.script = [{"content": "A", "usage": {**USAGE, **details}}]
    oracle = create_oracle(
        "m", input_price=2, output_price=8, cache_read_price=1, cache_write_price=3
    )
    row = duelrank.sort(range(2), oracle, budget=1).log[0]
    assert row.cost == pytest.approx((200 * 2 + 300 * 1 + 500 * 3 + 100 * 8) / 1e6)
    assert row.extras == {
        **{"input_tokens": 1000, "cache_read_tokens": 300, "cache_write_tokens": 500},
        **{"output_tokens": 100, "reasoning_tokens": 90, "cost_source": "options"},
        "prices": {"input": 2, "output": 8, "cache_read": 1, "cache_write": 3, "reasoning": 8},
        **{"finish_reason": "stop", "system_fingerprint": "fp"},
    }


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"cost": 0.5}, 0.5),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 5 * 10**9}, 0.5),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.4}}, 0.5),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        *(({"cost": invalid}, 0.003) for invalid in (0, -1, "0.5", float("nan"), 10**400)),
        # Reasoning that is billed but left out of completion_tokens:
        ({"total_tokens": 1300}, 0.005),
        ({"completion_tokens_details": {"reasoning_tokens": 200}}, 0.005),
    ],
)
def test_cost_prefers_valid_reported_cost_to_token_prices(server, llm, fields, expected):
    server.script = [{"content": "A", "usage": {**USAGE, **fields}}]
    answer = llm().compare(1, 2)
    assert answer.cost == pytest.approx(expected)
    assert (answer.extras["cost_source"] == "server") == (expected == 0.5)


def test_known_model_needs_no_price_options_under_cap(server, create_oracle, caplog):
    result = duelrank.sort(range(4), create_oracle("gpt-6-luna"), max_cost=1)
    extras = result.log[0].extras
    assert extras["prices"] == {"input": 0.1, "output": 0.5}
    assert extras["cost_source"] == f"genai-prices {genai_prices.__version__}"
    assert result.cost == pytest.approx(server.bill / 20)
    assert "list prices of openai" in caplog.text


def test_explicit_prices_override_list_prices(server, create_oracle, caplog):
    oracle = create_oracle("gpt-6-luna", input_price=2, output_price=10)
    assert duelrank.sort(range(4), oracle, max_cost=1).cost == server.bill
    assert not caplog.records


def test_service_tier_is_pinned_and_reported_tier_is_charged(server, create_oracle):
    server.script = [
        {"content": "A", "usage": USAGE, "service_tier": tier} for tier in ("default", "priority")
    ]
    default, priority = (create_oracle("gpt-6-luna").compare(1, 2) for _ in range(2))
    assert server.requests[0]["service_tier"] == "default"
    assert priority.cost == pytest.approx(2 * default.cost)
    assert priority.extras["service_tier"] == "priority"


@pytest.mark.parametrize("input_tokens", [2000, 272_000, 272_001])
@pytest.mark.parametrize(
    ("model", "url"),
    [
        ("gpt-6-luna", OPENAI_URL),
        ("claude-haiku-5-5", "https://api.anthropic.com/v1"),
        ("grok-4.3", "https://api.x.ai/v1"),
        ("openai/gpt-6-luna", "https://openrouter.ai/api/v1"),
    ],
)
def test_list_pricing_agrees_with_genai_prices(model, url, input_tokens):
    counts = {"input_tokens": input_tokens, "output_tokens": 50}
    counts |= {"cache_read_tokens": 300, "cache_write_tokens": 0 if "grok" in model else 1200}
    expected = genai_prices.calc_price(genai_prices.Usage(**counts), model, provider_api_url=url)
    pricing = find_list_pricing(model, url)
    cost = pricing.get_prices(input_tokens).compute_cost(TokenUsage(**counts))
    assert cost == pytest.approx(float(expected.total_price))
    assert cost <= pricing.compute_max_cost(input_tokens, 50)
    assert not pricing.is_provider_assumed


def test_time_of_day_prices_are_charged_at_their_highest():
    url, usage = "https://api.deepseek.com", genai_prices.Usage(input_tokens=10**6)
    hourly = [
        genai_prices.calc_price(
            usage,
            "deepseek-chat",
            provider_api_url=url,
            genai_request_timestamp=datetime.now(UTC).replace(hour=hour),
        ).total_price
        for hour in range(24)
    ]
    assert find_list_pricing("deepseek-chat", url).get_prices(1).input == float(max(hourly))


def test_unlisted_cache_write_price_defaults_above_input_price():
    prices = find_list_pricing("grok-4.3", "https://api.x.ai/v1").get_prices(1)
    assert prices.cache_write == 1.25 * prices.input


def test_known_provider_does_not_borrow_prices_of_another():
    assert find_list_pricing("claude-haiku-5-5", OPENAI_URL) is None


UNBOUNDED = [
    ("unlisted", {}, "input_price"),
    ("grok-4.3", {}, "reasoning of grok-4.3.*max_call_cost"),
    ("m:online", {"input_price": 1, "output_price": 1}, "web searches.*max_call_cost"),
    ("gpt-6-luna", {"extra": {"prompt_cache_options": {"ttl": "12h"}}}, "max_call_cost"),
]


@pytest.mark.parametrize(("model", "options", "message"), UNBOUNDED)
def test_unbounded_cost_refuses_cap_unless_max_call_cost_is_given(
    server, create_oracle, caplog, model, options, message
):
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.sort(range(3), create_oracle(model, **options), max_cost=1)
    assert not server.requests
    duelrank.sort(range(3), create_oracle(model, **options, max_call_cost=0.1), max_cost=1)
    assert "holds only while no call costs more than its reservation of 0.1" in caplog.text


@pytest.mark.parametrize(("model", "options"), [case[:2] for case in UNBOUNDED])
def test_unbounded_cost_is_logged_before_first_call(server, create_oracle, caplog, model, options):
    server.judge = lambda a, b: "A" if "cannot be bounded" in caplog.text else "no notice yet"
    result = duelrank.sort(range(2), create_oracle(model, **options), budget=1)
    assert result.log[0].note == "A"
    assert [(record.levelname, record.name.split(".")[0]) for record in caplog.records] == [
        ("WARNING", "duelrank")
    ]


@pytest.mark.parametrize(
    ("size", "option", "image_tokens"),
    [((320, 320), "", 120), ((4000, 3000), "", 3000), ((4000, 3000), "-o image_detail=low", 307)],
)
def test_dry_run_prices_images_by_size_and_detail(
    server, cli, tmp_path, size, option, image_tokens
):
    (tmp_path / "photos").mkdir()
    for number in range(3):
        Image.new("1", size).save(f"photos/{number}.png")
    options = f"-o base_url={server.url} -o criterion=x -o reasoning_effort=none {option}"
    command_line = f"sort photos --oracle llm:gpt-6-luna {options} --dry-run --format json"
    forecast = json.loads(cli(command_line).stdout)
    input_tokens = forecast["cost"] / forecast["calls"] / 0.1e-6
    assert 2 * image_tokens < input_tokens < 2 * image_tokens + 150
    assert 2 * 3000 * 0.125e-6 < forecast["max_call_cost"] < 2 * 6000 * 0.125e-6
    assert not server.requests
