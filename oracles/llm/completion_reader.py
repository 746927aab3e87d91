"""Converts a chat completion to an answer, with its cost and the metadata to log."""

from collections.abc import Mapping
from typing import Any

from duelrank.core.errors import Unserved
from duelrank.core.order import Order
from duelrank.core.outcomes import Answer, Outcome
from duelrank.oracles.llm import pricing, response_parser, truncation
from duelrank.oracles.llm.order_parser import parse_order
from duelrank.oracles.llm.response_parser import TokenUsage, get_nested_value
lazy from duelrank.oracles.llm.client import ChatClient

MIN_LIST_SIZE = 3  # to which `context_length` can shorten a list
_MAX_VERDICT_TOKENS = 3  # a limit this low is meant to truncate the reply after its verdict
_MAX_NOTE_LENGTH = 100_000


class CompletionReader:
    """Reads the completions of one run.

    Args:
        model: The model's name, for a server that does not return it.
        token_pricing: The model's prices, if they are known.
        client: The client, whose key must not be logged.
    """

    def __init__(
        self, model: str, token_pricing: pricing.TokenPricing | None, client: ChatClient
    ) -> None:
        self._model, self._pricing, self._client = model, token_pricing, client
        self._has_vote = False
        self._exhausted_max_tokens: int | None = None
        self._truncated_list_tokens: int | None = None

    def check_token_limits(self) -> None:
        """Raise `Unserved` if further calls would be billed and lose their prompt or verdict."""
        if token_count := self._truncated_list_tokens:
            raise Unserved(
                f"{self._client.url} truncated a list to {token_count:,} tokens. Raise the "
                f"server's context length, or give -o context_length={token_count} for shorter "
                "lists.",
                kind="context_length",
            )
        if self._exhausted_max_tokens and not self._has_vote:
            raise Unserved(
                f"{self._model} spent all of max_tokens={self._exhausted_max_tokens} on reasoning. "
                "Give -o max_tokens=4096, or -o reasoning_effort=none if the model allows it.",
                kind="max_tokens",
            )

    def build_answer(
        self,
        body: Mapping[str, Any],
        completion: Mapping[str, Any],
        list_size: int,
        assumes_no_reasoning: bool,
    ) -> Answer:
        """Return the answer in `completion`, which has failed unless it states a verdict.

        Args:
            body: The request.
            completion: The server's response.
            list_size: The number of items to order, or 0 for a pair's verdict.
            assumes_no_reasoning: Whether the request's token limit left no room for reasoning.
        """
        verdict, note = self._read_reply(body, completion, list_size, assumes_no_reasoning)
        cost, cost_extras = self._compute_cost(completion, response_parser.parse_usage(completion))
        extras = {
            **cost_extras,
            "finish_reason": self._get_text(completion, "choices", 0, "finish_reason"),
            "system_fingerprint": self._get_text(completion, "system_fingerprint"),
            # Without a temperature the server samples at its own default.
            "repeatable": None if "temperature" in body else False,
        }
        probability = None
        self._has_vote |= verdict is not None
        if isinstance(verdict, Outcome):
            probability = response_parser.compute_left_probability(completion, verdict)
        return Answer(
            Outcome.FAILED if verdict is None else verdict,
            cost,
            note,
            judge=self._get_text(completion, "model") or self._model,
            probability=probability,
            extras={name: value for name, value in extras.items() if value is not None},
        )

    def _read_reply(
        self,
        body: Mapping[str, Any],
        completion: Mapping[str, Any],
        list_size: int,
        assumes_no_reasoning: bool,
    ) -> tuple[Outcome | Order | None, str | None]:
        """Return the verdict, if any, and the note to log."""
        message = get_nested_value(completion, dict, "choices", 0, "message")
        if message is None:
            return None, f"Not a chat completion: {self._client.redact_key(str(completion))[:1000]}"
        if (note := self._check_prompt(body, completion, list_size)) is not None:
            return None, note
        if refusal := self._get_text(message, "refusal"):
            return None, f"Refused: {refusal}"
        reply = get_nested_value(message, str, "content") or ""
        text = self._get_text(message, "content") or ""
        finish_reason = get_nested_value(completion, str, "choices", 0, "finish_reason")
        if finish_reason == "content_filter":
            return None, f"Stopped by a content filter. The reply: {text!r}."
        max_tokens = body.get("max_tokens") or body["max_completion_tokens"]
        is_truncated = finish_reason == "length"
        verdict: Outcome | Order | None = None
        if list_size:
            verdict = parse_order(reply, list_size, is_truncated)
        elif not is_truncated or max_tokens <= _MAX_VERDICT_TOKENS:
            verdict = response_parser.parse_verdict(reply)
        if verdict is not None:
            return verdict, text
        if is_truncated:
            if assumes_no_reasoning and (not text.strip() or text.lstrip().startswith("<think>")):
                self._exhausted_max_tokens = max_tokens
            note = f"Cut off at max_tokens={max_tokens}; raise that option. The reply: {text!r}."
            return None, note
        expected = f"an order of {list_size} items" if list_size else "A, B or tie"
        return None, f"Not {expected}: {text}" if text else "An empty reply."

    def _check_prompt(
        self, body: Mapping[str, Any], completion: Mapping[str, Any], list_size: int
    ) -> str | None:
        """Return a note if `completion` answers a truncated `body`, with `list_size` items."""
        is_certain = truncation.has_too_few_tokens(body, completion)
        if not is_certain and not truncation.is_at_context_limit(completion):
            return None
        token_count = truncation.count_read_tokens(completion)
        # The other lists are as long, and their failures would be blamed on their items.
        if is_certain and list_size > MIN_LIST_SIZE:
            self._truncated_list_tokens = token_count
        return (
            f"The server truncated the prompt to {token_count:,} tokens. Raise its context length, "
            f"or give -o context_length={token_count}."
        )

    def _select_pricing(self, completion: Mapping[str, Any]) -> pricing.TokenPricing | None:
        """Return the prices of `completion`. A local address alone may be a paid gateway's."""
        is_free = (
            (self._pricing is None or self._pricing.is_provider_assumed)
            and self._client.is_local
            and response_parser.is_from_inference_engine(completion)
            and not self._model.endswith("cloud")  # which Ollama forwards to its hosted service
        )
        return pricing.LOCAL_PRICING if is_free else self._pricing

    def _compute_cost(
        self, completion: Mapping[str, Any], usage: TokenUsage | None
    ) -> tuple[float | None, dict[str, Any]]:
        """Return the cost, if known, and the extras from which it can be recomputed."""
        counts = usage._asdict() if usage else {}
        extras = {name: count for name, count in counts.items() if count or name == "output_tokens"}
        service_tier = self._get_text(completion, "service_tier")
        if service_tier != pricing.DEFAULT_SERVICE_TIER:
            extras["service_tier"] = service_tier
        if (reported_cost := response_parser.parse_reported_cost(completion)) is not None:
            return reported_cost, {**extras, "cost_source": "server"}
        if (token_pricing := self._select_pricing(completion)) is None or usage is None:
            return None, extras
        prices = token_pricing.get_prices(usage.input_tokens, service_tier)
        extras |= {"cost_source": token_pricing.source, "prices": prices.select_applied(usage)}
        return prices.compute_cost(usage), extras

    def _get_text(self, document: Any, *path: str | int) -> str | None:
        text: str | None = get_nested_value(document, str, *path)
        return text and self._client.redact_key(text)[:_MAX_NOTE_LENGTH]
