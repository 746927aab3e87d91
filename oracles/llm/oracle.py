"""A language model as an oracle."""

import copy
import logging
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self
lazy import asyncio

import attrs

from duelrank.core.errors import InputError, Unserved, create_unknown_name_error
from duelrank.core.items import Items, Query
from duelrank.core.oracle import Oracle
from duelrank.core.order import DEFAULT_LIST_SIZE, MAX_LIST_SIZE
from duelrank.core.outcomes import Answer, Outcome
from duelrank.core.utils.digests import compute_digest
from duelrank.core.utils.validation import MAX_COST, validate_integer, validate_number
from duelrank.oracles.content import ItemTooLargeError, load_model_content
from duelrank.oracles.llm import parameters, pricing, token_estimates
from duelrank.oracles.llm.call_plan import CallPlanner
from duelrank.oracles.llm.completion_reader import MIN_LIST_SIZE, CompletionReader
from duelrank.oracles.llm.errors import Rejection
from duelrank.oracles.llm.prompt import Prompt, is_list_template, load_template
lazy from duelrank.oracles.llm.client import ChatClient, Response

_logger = logging.getLogger(__name__)

_ENVIRONMENT_VARIABLE_PATTERN = re.compile(r"[A-Z_][A-Z0-9_]*")
_MAX_TOKENS_FOR_SHORT_TIMEOUT = 4_096
_MAX_TOKEN_COUNT = 10**7


class _Request(NamedTuple):
    body: dict[str, Any]
    item_count: int
    limits: parameters.OutputLimits
    timeout: float


class LlmOracle(Oracle, kind="Llm"):
    """A model on any OpenAI-compatible server: llm:MODEL with -o criterion=TEXT.

    Args:
        model: The model's name on the server.
        criterion: What "better" means. With a query or prompts it has a default.
        prompt: A template with {a} and {b}, or {items}, and optionally {criterion} and {context}.
        prompt_file: The path of a file that contains such a template.
        base_url: The server. By default $OPENAI_BASE_URL, or else OpenAI.
        key_env: The environment variable that holds the API key.
        input_price: Dollars per million input tokens. By default the list price.
        output_price: Dollars per million output tokens. By default the list price.
        max_call_cost: The minimum reservation for a call, in dollars.
        image_tokens: The maximum billed tokens per image.
        max_tokens: The limit on output tokens, reasoning included.
        temperature: Above 0, a repeated question counts as new evidence.
        logprobs: Whether to request token probabilities.
        extra: More request fields, as a JSON object or its text.
        timeout: The maximum seconds without data from the server. By default 120, or 600 if
            `max_tokens` exceeds 4,096.
        reuse: Whether to take the answers of other sessions.
        system_prompt: The text of a system message.
        reasoning_effort: Sent as the field of that name. By default the model chooses.
        image_detail: "high", the default, or "low".
        cache_read_price: Dollars per million input tokens that are read from a cache.
        cache_write_price: Dollars per million input tokens that are written to a cache.
        max_items: The most items in one call. By default 2, or 20 in `rerank` or with {items}.
        context_length: The most tokens of a prompt and its reply. Lists are shortened to fit it.
    """

    ordered = True
    reads_files = True
    _max_cost: float | None
    _expected_call_cost: float | None
    _contexts: Items | None

    def __init__(
        self,
        model: str,
        /,
        criterion: str | None = None,
        prompt: str | None = None,
        prompt_file: str | None = None,
        base_url: str | None = None,
        key_env: str | None = None,
        input_price: float | None = None,
        output_price: float | None = None,
        max_call_cost: float = 0.0,
        image_tokens: int | None = None,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        logprobs: bool = True,
        extra: str | Mapping[str, Any] | None = None,
        timeout: float | None = None,
        reuse: bool = True,
        system_prompt: str | None = None,
        reasoning_effort: str | None = None,
        image_detail: str | None = None,
        cache_read_price: float | None = None,
        cache_write_price: float | None = None,
        max_items: int | None = None,
        context_length: int | None = None,
    ) -> None:
        template = load_template(prompt, prompt_file)
        if key_env is not None and not _ENVIRONMENT_VARIABLE_PATTERN.fullmatch(key_env):
            raise InputError("key_env is the name of a variable, such as MY_API_KEY, not a key.")
        if image_detail not in (None, *token_estimates.MAX_PATCHES_BY_DETAIL):
            known_details = token_estimates.MAX_PATCHES_BY_DETAIL
            raise create_unknown_name_error("image_detail", str(image_detail), known_details)
        temperature = validate_number("temperature", temperature, 0, 2)
        if max_tokens is not None:
            max_tokens = validate_integer("max_tokens", max_tokens, 1, _MAX_TOKEN_COUNT)
        if context_length is not None:
            context_length = validate_integer("context_length", context_length, 1, 10**9)
        if timeout is not None:
            timeout = validate_number("timeout", timeout, 1e-3, 86_400)
        if max_items is not None:
            max_items = validate_integer("max_items", max_items, 2, MAX_LIST_SIZE)
        elif template is not None and not is_list_template(template):
            max_items = 2
        extra_fields = parameters.parse_extra(extra)
        fields = {"model": model, **extra_fields}
        if reasoning_effort:
            if parameters.get_reasoning_effort(extra_fields):
                raise InputError("Give reasoning_effort as an option or in extra, not both.")
            fields["reasoning_effort"] = reasoning_effort
        self.reuse, self.fresh = reuse, temperature > 0
        self._model, self._timeout = model, timeout
        self._has_fixed_max_items = max_items is not None
        self._requested_max_items = max_items or (2 if template is None else DEFAULT_LIST_SIZE)
        self._client = ChatClient(base_url, key_env)
        optional_settings = {
            "system_prompt": system_prompt,
            "reasoning_effort": reasoning_effort,
            "image_detail": image_detail,
        }
        self._settings = {
            "model": model,
            "base_url": self._client.url,
            "criterion": criterion,
            "temperature": temperature,
            "extra": compute_digest(extra_fields),  # which may contain a key
            # Only when given, so that the fingerprints of stored sessions still match.
            **{name: value for name, value in optional_settings.items() if value},
        }

        explicit_pricing = pricing.create_explicit_pricing(
            input_price, output_price, cache_read_price, cache_write_price
        )
        self._pricing = explicit_pricing or pricing.find_list_pricing(model, self._client.url)
        provider = self._pricing.provider if self._pricing else None
        if image_tokens is None:
            image_tokens = token_estimates.get_default_image_tokens(model, provider)
        # Otherwise an OpenAI project's own setting could select a more expensive tier.
        pins_service_tier = self._client.is_openai or provider == "openai"
        self._parameters = parameters.RequestParameters(
            fields,
            temperature=temperature,
            logprobs=logprobs,
            service_tier=pricing.DEFAULT_SERVICE_TIER if pins_service_tier else None,
        )

        min_reservation = validate_number("max_call_cost", max_call_cost, 0, MAX_COST)
        self._unbounded_reason = parameters.explain_unbounded_cost(model, fields)
        remedy = "Give -o max_call_cost=DOLLARS, the amount to reserve for each call."
        if self._pricing is None and self._unbounded_reason is None:
            self._unbounded_reason = f"no price is known for {model}"
            remedy = "Give -o input_price= and -o output_price=, in dollars per million tokens."
        self.pricing_hint = f"Here {self._unbounded_reason}. {remedy}"
        is_listwise = self._requested_max_items > 2
        self._planner = CallPlanner(
            Prompt(template, is_listwise, criterion, system_prompt, image_detail or "high"),
            partial(
                parameters.choose_output_limits,
                model,
                fields,
                max_tokens=max_tokens,
                context_length=context_length,
                has_custom_prompt=template is not None,
                has_explicit_prices=explicit_pricing is not None,
            ),
            self._pricing,
            validate_integer("image_tokens", image_tokens, 1, _MAX_TOKEN_COUNT),
            context_length,
            min_reservation,
            is_cost_bounded=self._unbounded_reason is None,
        )
        self._reset_run_state()

    def settings(self) -> Mapping[str, Any]:
        return {**self._settings, "prompt": self._planner.prompt.template}

    @property
    def expected_call_cost(self) -> float | None:
        return self._expected_call_cost or self.max_call_cost

    def copy_for_run(self, list_size: int | None = None) -> Self:
        """The copy shares the connections, and what is known about the server's parameters."""
        oracle = copy.copy(self)
        if list_size is not None and not self._has_fixed_max_items:
            oracle._requested_max_items = list_size
            oracle._update_prompt(is_listwise=list_size > 2)
        oracle._reset_run_state()
        return oracle

    def set_max_cost(self, max_cost: float | None) -> None:
        self._max_cost = max_cost

    def set_contexts(self, contexts: Items | None) -> None:
        self._contexts = contexts
        self._update_prompt(context_tag="query" if isinstance(contexts, Query) else "prompt")

    def prepare(self, items: Items, seed: int) -> None:
        """Check that `items` can be sent, and size the lists and the reservation to the largest."""
        self._planner.prompt.validate_context(self._contexts is not None)
        plan = self._planner.plan_calls(
            items, self._contexts, self._requested_max_items, self._max_cost
        )
        self.max_items, self.max_call_cost, self._expected_call_cost, self.rejected_items = plan
        self._is_prepared = True
        self._warn_about_cost()

    def compare(self, left: Any, right: Any, context: Any = None) -> Answer:
        """As `order([left, right], context)`. Unless `max_items` exceeds 2, it gives an outcome."""
        return self.order([left, right], context)

    async def compare_async(self, left: Any, right: Any, context: Any = None) -> Answer:
        """As `compare(left, right, context)`, on the running event loop."""
        return await self.order_async([left, right], context)

    def order(self, items: list[Any], context: Any = None) -> Answer:
        """Ask the model about the payloads `items` and `context`. At most one request is billed."""
        step = self._build_request(items, context)
        while not isinstance(step, Answer):
            step = self._handle_response(step, self._client.send_request(step.body, step.timeout))
        return step

    async def order_async(self, items: list[Any], context: Any = None) -> Answer:
        """As `order(items, context)`, on the running event loop."""
        step = await asyncio.to_thread(self._build_request, items, context)  # it may read files
        while not isinstance(step, Answer):
            response = await self._client.send_request_async(step.body, step.timeout)
            step = self._handle_response(step, response)
        return step

    async def close_async(self) -> None:
        """Close the connections of the running event loop. The oracle remains usable."""
        await self._client.close_async()

    def _reset_run_state(self) -> None:
        self.max_items = self._requested_max_items
        self.max_call_cost = self._planner.compute_reservation([0] * self.max_items, None)
        self._expected_call_cost = None
        self._max_cost = self._contexts = None
        self._is_prepared = False
        self._reader = CompletionReader(self._model, self._pricing, self._client)

    def _update_prompt(self, **changes: Any) -> None:
        prompt = attrs.evolve(self._planner.prompt, **changes)
        self._planner = attrs.evolve(self._planner, prompt=prompt)

    def _warn_about_cost(self) -> None:
        if self._unbounded_reason and self.max_call_cost is None:
            _logger.warning(
                "The cost of a call cannot be bounded, so the recorded cost may be below the "
                "bill. %s",
                self.pricing_hint,
            )
        elif self._unbounded_reason:
            _logger.warning(
                "The cost of a call cannot be bounded: %s. A money cap holds only while no call "
                "costs more than its reservation of %g.",
                self._unbounded_reason,
                self.max_call_cost,
            )
        elif self._pricing and self._pricing.is_provider_assumed:
            _logger.warning(
                "Using the list prices of %s for %s%s. If %s charges other prices, give "
                "-o input_price= and -o output_price=.",
                self._pricing.provider,
                self._model,
                ", unless Ollama or llama.cpp replies" if self._client.is_local else "",
                self._client.url,
            )

    def _build_request(self, items: Sequence[Any], context: Any) -> _Request | Answer:
        """Return the request, or the failed answer if an item is too large to send."""
        self._reader.check_token_limits()
        planner = self._planner
        try:
            contents = list(map(load_model_content, items))
            context_content = None if context is None else load_model_content(context)
        except ItemTooLargeError as error:
            return Answer(Outcome.FAILED, 0.0, f"An item {error}.")
        except InputError as error:
            raise Unserved(f"An item {error}.") from error
        if self._is_prepared and self.max_call_cost is not None:
            # A file may have changed since the reservation was computed from it.
            max_cost = planner.compute_max_cost(contents, context_content)
            if max_cost > self.max_call_cost:
                raise Unserved(
                    f"An item changed during the run: the call could cost {max_cost:g}, "
                    f"which exceeds max_call_cost={self.max_call_cost:g}."
                )
        limits = planner.get_output_limits(len(items))
        messages = planner.prompt.build_messages(contents, context_content)
        body = self._parameters.build_body(
            messages, limits.max_tokens, is_listwise=planner.prompt.is_listwise
        )
        # The server is silent until the reply is complete, and bills it anyway.
        default_timeout = 600 if limits.max_tokens > _MAX_TOKENS_FOR_SHORT_TIMEOUT else 120
        return _Request(body, len(items), limits, self._timeout or default_timeout)

    def _handle_response(self, request: _Request, response: Response) -> _Request | Answer:
        """Return the answer, or the request to send instead of `request`, which was not billed."""
        body, limits = request.body, request.limits
        if not isinstance(response, Rejection):
            list_size = request.item_count if self._planner.prompt.is_listwise else 0
            return self._reader.build_answer(body, response, list_size, limits.assumes_no_reasoning)
        adapted = parameters.lower_token_limit(body, response.reason, limits.fallback_max_tokens)
        if adapted is None and not response.is_item_error:
            adapted = self._parameters.adapt_body(body, response.reason)
        if adapted and not response.may_be_billed:
            return request._replace(body=adapted)
        if response.is_fatal and not adapted:
            raise response.error
        if (
            response.is_length_error
            and request.item_count > MIN_LIST_SIZE
            and not response.may_be_billed
        ):
            # The other lists are as long, and their failures would be blamed on their items.
            raise Unserved(
                f"A list of {request.item_count} items is too long for {self._model}. Set "
                f"-o context_length=TOKENS to the model's limit or less. {response.error}",
                kind="context_length",
            )
        return Answer(Outcome.FAILED, None if response.may_be_billed else 0.0, str(response.error))
