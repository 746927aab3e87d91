"""A request's parameters: their defaults, and their adaptation to what the server accepts."""

import json
import logging
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from duelrank.core.errors import InputError
from duelrank.oracles.llm.response_parser import get_nested_value

_logger = logging.getLogger(__name__)

# These could change the bill or the shape of the response, so `extra` may not set them.
_RESERVED_FIELDS = {
    *("model", "models", "messages", "n", "best_of", "stream", "temperature", "service_tier"),
    *("max_tokens", "max_completion_tokens", "n_predict", "tools", "web_search_options"),
}
# These are allowed in `extra`, but add charges that token prices do not cover.
_SURCHARGED_FIELDS = {
    "audio",
    "cache_control",
    "plugins",
    "prediction",
    "search_parameters",
    "speed",
}
_ONE_WORD_MAX_TOKENS = 16
_EXPLANATION_MAX_TOKENS = 512  # a custom prompt may ask for an explanation first
_REASONING_MAX_TOKENS = 4_096
_HIGH_EFFORT_MAX_TOKENS = 16_384
_REASONING_TOKENS_PER_ITEM = 400
_MAX_TOKENS_PER_LISTED_ITEM = 8  # as in "12. Item 17" on a line of its own
_EXPECTED_TOKENS_PER_LISTED_ITEM = 3
_EXPECTED_VERDICT_TOKENS = 2
_TOP_LOGPROBS = 5  # the maximum that some servers allow
_REASONING_MODEL_PATTERN = re.compile(
    r"gpt-?(?:[5-9]|oss)|\bo[1-9]\b|gemini-(?:2\.5|[3-9])|grok-(?:3-mini|[4-9])|qwen-?[3-9]|qwq"
    r"|deepseek-(?:r1|v[4-9])|claude-[a-z]+-[5-9]|glm-|kimi-k|minimax-m|magistral|reason|think",
    re.IGNORECASE,
)
_SEARCH_MODEL_PATTERN = re.compile(r"search|sonar|:online", re.IGNORECASE)


def parse_extra(extra: str | Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the request fields of the option `extra`, which is a JSON object or its text."""
    try:
        fields = json.loads(extra if isinstance(extra, str) else json.dumps(extra or {}))
    except TypeError, ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise InputError('extra must be a JSON object, such as {"seed": 1}.')
    for name in sorted(fields.keys() & _RESERVED_FIELDS):
        raise InputError(f"extra cannot set {name}, on which the cost or the reply depends.")
    return fields


def get_reasoning_effort(fields: Mapping[str, Any]) -> str | None:
    """Return the effort that the request `fields` set, in OpenAI's or OpenRouter's form."""
    effort: str | None = get_nested_value(fields, str, "reasoning_effort")
    return effort or get_nested_value(fields, str, "reasoning", "effort")


def is_reasoning_expected(model: str, effort: str | None) -> bool:
    """Return whether `model` is known to reason at `effort`, where None is its own default."""
    if effort is not None:
        return effort != "none"
    return "non-reasoning" not in model and _REASONING_MODEL_PATTERN.search(model) is not None


class OutputLimits(NamedTuple):
    """The length of a reply, in tokens.

    Attributes:
        max_tokens: The limit that is sent and reserved.
        fallback_max_tokens: The limit for a request in which `max_tokens` does not fit.
        expected_tokens: The likely length, for a dry run.
        assumes_no_reasoning: `max_tokens` is a default that leaves no room for reasoning.
    """

    max_tokens: int
    fallback_max_tokens: int
    expected_tokens: float
    assumes_no_reasoning: bool = False


def choose_output_limits(
    model: str,
    fields: Mapping[str, Any],
    list_size: int,
    *,
    max_tokens: int | None,
    context_length: int | None,
    has_custom_prompt: bool,
    has_explicit_prices: bool,
) -> OutputLimits:
    """Return the limits on a reply.

    Args:
        model: The model's name.
        fields: The request's fields, which may set a reasoning effort.
        list_size: The number of items that the reply lists, which is 0 for a pair's verdict.
        max_tokens: The user's limit, or None for the default.
        context_length: The tokens that the prompt and the reply share, if the user gave that.
        has_custom_prompt: Whether the prompt may ask for more than the verdict.
        has_explicit_prices: Whether the user priced the model. The limit is then reserved at those
            prices for every call. In that case, and with a `context_length`, it allows for
            reasoning only if that is expected.
    """
    verdict_limit = _ONE_WORD_MAX_TOKENS + _MAX_TOKENS_PER_LISTED_ITEM * list_size
    verdict_length = _EXPECTED_VERDICT_TOKENS + _EXPECTED_TOKENS_PER_LISTED_ITEM * list_size

    def estimate_length(limit: int) -> float:
        return min(limit, verdict_length) if limit <= verdict_limit else limit / 2

    if max_tokens is not None:
        return OutputLimits(max_tokens, max_tokens, estimate_length(max_tokens))
    reply_limit = verdict_limit
    if has_custom_prompt:
        reply_limit += _EXPLANATION_MAX_TOKENS - _ONE_WORD_MAX_TOKENS
    reply_length = estimate_length(reply_limit)
    effort = get_reasoning_effort(fields)
    expects_reasoning = is_reasoning_expected(model, effort)
    if effort == "none" or ((has_explicit_prices or context_length) and not expects_reasoning):
        return OutputLimits(reply_limit, reply_limit, reply_length, assumes_no_reasoning=True)
    limit = _HIGH_EFFORT_MAX_TOKENS if effort in ("high", "xhigh", "max") else _REASONING_MAX_TOKENS
    if expects_reasoning:
        limit = max(limit, min(_REASONING_TOKENS_PER_ITEM * list_size, _HIGH_EFFORT_MAX_TOKENS))
    limit = max(reply_limit, min(limit, context_length // 2) if context_length else limit)
    return OutputLimits(limit, reply_limit, reply_length + expects_reasoning * limit / 8)


def lower_token_limit(
    body: Mapping[str, Any], reason: str, fallback_max_tokens: int
) -> dict[str, Any] | None:
    """Return `body` with `fallback_max_tokens`, if the server's `reason` quotes its limit."""
    name = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
    if body[name] > fallback_max_tokens and re.search(rf"\b{body[name]}\b", reason):
        return {**body, name: fallback_max_tokens}
    return None


def explain_unbounded_cost(model: str, fields: Mapping[str, Any]) -> str | None:
    """Return why token limits do not bound a call to `model` with `fields`, or None if they do."""
    if "grok" in model.lower() and is_reasoning_expected(model, get_reasoning_effort(fields)):
        return f"xAI does not apply max_tokens to the reasoning of {model}"
    if _SEARCH_MODEL_PATTERN.search(model.rpartition("/")[2]):
        return f"{model} is also billed for its web searches"
    surcharged = fields.keys() & _SURCHARGED_FIELDS
    if get_nested_value(fields, str, "prompt_cache_options", "ttl") not in (None, "30m"):
        surcharged.add("prompt_cache_options")
    return f"the field {min(surcharged)} in extra has a price of its own" if surcharged else None


class RequestParameters:
    """The fields of a request other than its messages. It remembers what the server rejected.

    Args:
        fields: Always sent: the model, and the user's own fields.
        temperature: Sent unless the server rejects it.
        logprobs: Whether to request token probabilities, unless the server rejects that.
        service_tier: Sent if given, unless the server rejects it.
    """

    def __init__(
        self,
        fields: Mapping[str, Any],
        *,
        temperature: float,
        logprobs: bool,
        service_tier: str | None,
    ) -> None:
        self._fields, self._logprobs = fields, logprobs
        self._adaptable: dict[str, Any] = {"temperature": temperature}
        if service_tier:
            self._adaptable["service_tier"] = service_tier
        self._rejected_names: set[str] = set()

    def build_body(
        self, messages: list[dict[str, Any]], max_tokens: int, *, is_listwise: bool
    ) -> dict[str, Any]:
        """Return the body of a request with `messages`, for a reply of up to `max_tokens`.

        If the request `is_listwise`, it does not ask for token probabilities, which go unused.
        """
        # Of the two names for the limit, max_tokens is the one that no server silently ignores.
        adaptable = {"max_tokens": max_tokens, **self._adaptable}
        if self._logprobs and not is_listwise:
            adaptable |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        return {**self._remove_rejected(adaptable), **self._fields, "messages": messages}

    def adapt_body(self, body: Mapping[str, Any], reason: str) -> dict[str, Any] | None:
        """Return `body` without the parameter that the server's `reason` names, if it names one."""
        keywords = {"max_tokens": "max_completion_tokens"}
        for name in ("max_tokens", "logprobs", "temperature", "service_tier"):
            if name in body and name not in self._fields and keywords.get(name, name) in reason:
                if name == "temperature" and name not in self._rejected_names:
                    _logger.warning(
                        "The server rejects temperature for this model, so its answers are not "
                        "repeatable and are not shared with other sessions."
                    )
                self._rejected_names.add(name)
                return self._remove_rejected(body)
        return None

    def _remove_rejected(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        accepted = dict(fields)
        rejected_names = self._rejected_names.copy()  # other threads add to it
        if "max_tokens" in rejected_names and "max_tokens" in accepted:
            accepted["max_completion_tokens"] = accepted["max_tokens"]
        if "logprobs" in rejected_names:
            rejected_names.add("top_logprobs")
        return {name: value for name, value in accepted.items() if name not in rejected_names}
