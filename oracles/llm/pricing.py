"""Token prices, the cost of a call, and its upper bound."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import attrs
lazy import genai_prices

from duelrank.core.errors import InputError, require_extra
from duelrank.core.utils.validation import validate_number
from duelrank.oracles.llm.response_parser import TokenUsage

DEFAULT_SERVICE_TIER = "default"
_CACHE_WRITE_MULTIPLIER = 1.25  # of the input price, at OpenAI and Anthropic


class TokenPrices(NamedTuple):
    """Dollars per million tokens of each class, and dollars per `request`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    reasoning: float
    request: float = 0.0

    def compute_cost(self, usage: TokenUsage) -> float:
        """Return the dollars that a call with `usage` costs."""
        counts = count_tokens_by_class(usage)
        token_cost = sum(count * float(getattr(self, name)) for name, count in counts.items())
        return token_cost / 1e6 + self.request

    def select_applied(self, usage: TokenUsage) -> dict[str, float]:
        """Return, by name, the prices that contribute to the cost of `usage`."""
        counts = {**count_tokens_by_class(usage), "request": self.request}
        return {name: getattr(self, name) for name, count in counts.items() if count}


def count_tokens_by_class(usage: TokenUsage) -> dict[str, float]:
    """Split `usage` into classes that do not overlap, named as the fields of `TokenPrices`."""
    cached_tokens = usage.cache_read_tokens + usage.cache_write_tokens
    return {
        "input": max(0, usage.input_tokens - cached_tokens),
        "output": usage.output_tokens - usage.reasoning_tokens,
        "cache_read": usage.cache_read_tokens,
        "cache_write": usage.cache_write_tokens,
        "reasoning": usage.reasoning_tokens,
    }


@attrs.frozen
class TokenPricing:
    """A model's prices.

    Attributes:
        schedules: By service tier, the prices that apply above each count of input tokens.
        source: Where the prices come from, as stored with each answer.
        provider: The id of the provider whose list prices these are, if they are list prices.
        is_provider_assumed: The provider was inferred from the model's name, not from the URL.
    """

    schedules: Mapping[str, Mapping[int, TokenPrices]]
    source: str
    provider: str | None = None
    is_provider_assumed: bool = False

    def get_prices(self, input_tokens: float, service_tier: str | None = None) -> TokenPrices:
        """Return the prices of a call with `input_tokens` that is served at `service_tier`."""
        schedule = self.schedules.get(service_tier or "", self.schedules[DEFAULT_SERVICE_TIER])
        return schedule[max((start for start in schedule if start < input_tokens), default=0)]

    def compute_max_cost(self, input_tokens: float, output_tokens: float) -> float:
        """Return the highest cost of up to `input_tokens` and `output_tokens`, of any classes."""
        schedule = self.schedules[DEFAULT_SERVICE_TIER]
        prices = _compute_max_prices(
            [schedule[start] for start in schedule if start < input_tokens]
        )
        input_cost = input_tokens * max(prices.input, prices.cache_read, prices.cache_write)
        output_cost = output_tokens * max(prices.output, prices.reasoning)
        return (input_cost + output_cost) / 1e6 + prices.request


LOCAL_PRICING = TokenPricing({DEFAULT_SERVICE_TIER: {0: TokenPrices(0, 0, 0, 0, 0)}}, "local")


def create_explicit_pricing(
    input_price: float | None,
    output_price: float | None,
    cache_read_price: float | None,
    cache_write_price: float | None,
) -> TokenPricing | None:
    """Return the pricing that the options give, or None if none of them is given.

    Args:
        input_price: Dollars per million input tokens.
        output_price: Dollars per million output tokens, reasoning included.
        cache_read_price: By default `input_price`, so that no discount is assumed.
        cache_write_price: By default 1.25 times `input_price`.
    """
    options = (input_price, output_price, cache_read_price, cache_write_price)
    if all(price is None for price in options):
        return None
    if input_price is None or output_price is None:
        raise InputError("Give both input_price and output_price, or no price option at all.")

    def validate_price(name: str, price: float | None, default: float = 0.0) -> float:
        return default if price is None else validate_number(name, price, 0, 1e9)

    input_price = validate_price("input_price", input_price)
    output_price = validate_price("output_price", output_price)
    default_write_price = _CACHE_WRITE_MULTIPLIER * input_price
    prices = TokenPrices(
        input=input_price,
        output=output_price,
        cache_read=validate_price("cache_read_price", cache_read_price, input_price),
        cache_write=validate_price("cache_write_price", cache_write_price, default_write_price),
        reasoning=output_price,
    )
    return TokenPricing({DEFAULT_SERVICE_TIER: {0: prices}}, "options")


def find_list_pricing(model: str, base_url: str) -> TokenPricing | None:
    """Return the list prices that are bundled with genai-prices, or None if it has none.

    Args:
        model: The model's name, as sent in requests.
        base_url: Selects the provider. For an unknown server, such as a gateway, `model` does.
    """
    require_extra("An LLM judge without price options", "genai_prices", "llm")
    snapshot = genai_prices.data_snapshot.get_snapshot()
    provider_url: str | None = base_url
    try:
        snapshot.find_provider(None, None, base_url)
    except LookupError:
        provider_url = None
    try:
        provider, model_info = snapshot.find_provider_model(model, None, None, provider_url)
    except LookupError:
        return None
    variants = model_info.price_variants or ()
    service_tiers = {variant.when.get("service_tier", DEFAULT_SERVICE_TIER) for variant in variants}
    now = datetime.now(UTC)
    schedules = {}
    for tier in {DEFAULT_SERVICE_TIER, *service_tiers}:
        # Some prices depend on the time of day. The highest keeps the ledger above the bill.
        hourly_prices = [
            model_info.get_prices(now + timedelta(hours=hour), {"service_tier": tier})
            for hour in range(25)
        ]
        schedules[tier] = _build_schedule(hourly_prices)
    source = f"genai-prices {genai_prices.__version__}"
    return TokenPricing(schedules, source, provider.id, is_provider_assumed=provider_url is None)


def _build_schedule(model_prices: Sequence[Any]) -> dict[int, TokenPrices]:
    starts = {
        tier.start
        for model_price in model_prices
        for price in vars(model_price).values()
        for tier in getattr(price, "tiers", ())
    }
    return {
        start: _compute_max_prices([_convert_prices(price, start + 1) for price in model_prices])
        for start in {0, *starts}
    }


def _convert_prices(model_price: Any, input_tokens: int) -> TokenPrices:
    def get_price(key: str, default: float = 0.0) -> float:
        if (price := getattr(model_price, key)) is None:
            return default
        return float(genai_prices.types.calc_unit_price(price, 1, input_tokens, 1))

    input_price = max(get_price("input_mtok"), get_price("input_image_mtok"))
    output_price = get_price("output_mtok")
    return TokenPrices(
        input=input_price,
        output=output_price,
        cache_read=get_price("cache_read_mtok", input_price),
        cache_write=get_price("cache_write_mtok", _CACHE_WRITE_MULTIPLIER * input_price),
        reasoning=get_price("output_reasoning_mtok", output_price),
        request=get_price("requests_kcount") / 1000,
    )


def _compute_max_prices(candidates: Sequence[TokenPrices]) -> TokenPrices:
    return TokenPrices(*map(max, zip(*candidates, strict=True)))
