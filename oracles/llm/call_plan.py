"""Sizes a run's calls: the items that can be sent, the length of a list, and the reservation."""

import heapq
import logging
import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean, median_low
from typing import NamedTuple

import attrs

from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.utils.text import format_value
from duelrank.oracles.content import ItemContent, ItemTooLargeError, load_model_content
from duelrank.oracles.llm import token_estimates
from duelrank.oracles.llm.parameters import OutputLimits
from duelrank.oracles.llm.pricing import TokenPricing
from duelrank.oracles.llm.prompt import Prompt
from duelrank.oracles.llm.response_parser import TokenUsage

_logger = logging.getLogger(__name__)

type _FitPredicate = Callable[[Sequence[float]], bool]
"""Whether a call fits a limit, given the tokens of each of its items."""


class CallPlan(NamedTuple):
    """The properties that `Oracle.prepare` sets."""

    max_items: int
    max_call_cost: float | None
    expected_call_cost: float | None
    rejected_items: dict[int, str]


class _TokenCounts(NamedTuple):
    bound: float  # for the reservation
    overestimate: float  # for the context length, which the bound would mostly leave unused
    estimate: float  # for a dry run


@attrs.frozen
class CallPlanner:
    """Computes the size and the cost of calls before they are made.

    Attributes:
        prompt: What surrounds the items.
        choose_output_limits: Returns the limits on a reply that lists the given number of items.
        pricing: The model's prices, if they are known.
        image_tokens: The maximum billed tokens per image.
        context_length: The most tokens of a prompt and its reply, if the user gave that.
        min_reservation: The least amount to reserve for a call.
        is_cost_bounded: Whether token limits bound the cost of a call.
    """

    prompt: Prompt
    choose_output_limits: Callable[[int], OutputLimits]
    pricing: TokenPricing | None
    image_tokens: int
    context_length: int | None
    min_reservation: float
    is_cost_bounded: bool

    def get_output_limits(self, item_count: int) -> OutputLimits:
        """Return the limits on the reply to a question about `item_count` items."""
        return self.choose_output_limits(item_count if self.prompt.is_listwise else 0)

    def compute_reservation(
        self, item_tokens: Sequence[float], context_tokens: float | None
    ) -> float | None:
        """Return the most that a call can cost, or None if that is unknown.

        Args:
            item_tokens: An upper bound on the tokens of each item in the call.
            context_tokens: The same for its context, or None if it has none.
        """
        if self.pricing is None or not (self.is_cost_bounded or self.min_reservation):
            return self.min_reservation or None
        input_tokens = token_estimates.MAX_CHAT_TEMPLATE_TOKENS + self._count_input_tokens(
            self._get_max_tokens, item_tokens, context_tokens
        )
        max_tokens = self.get_output_limits(len(item_tokens)).max_tokens
        return max(self.min_reservation, self.pricing.compute_max_cost(input_tokens, max_tokens))

    def compute_max_cost(self, items: Sequence[ItemContent], context: ItemContent | None) -> float:
        """Return the reservation that a call on `items` and `context` needs, or 0 if unknown."""
        context_tokens = None if context is None else self._get_max_tokens(context)
        return self.compute_reservation([*map(self._get_max_tokens, items)], context_tokens) or 0

    def plan_calls(
        self, items: Items, contexts: Items | None, max_items: int, max_cost: float | None
    ) -> CallPlan:
        """Return a plan in which any list of the accepted items, on any context, fits the limits.

        Lists are shortened first. An item is rejected only if the shortest list would not fit.

        Args:
            items: The items of the run.
            contexts: Its queries or prompts, if any.
            max_items: The requested length of a list.
            max_cost: The run's cap, if any.
        """
        rejected_items: dict[int, str] = {}
        counts = dict(self._measure_payloads(items, "item", rejected_items))
        context_counts = (
            []
            if contexts is None
            else [count for _, count in self._measure_payloads(contexts, "context", None)]
        )
        min_size = min(max_items, 3)
        context_bound = max((count.bound for count in context_counts), default=None)
        limits: list[tuple[dict[int, float], _FitPredicate]] = []
        if self.context_length is not None:
            tokens = {item: count.overestimate for item, count in counts.items()}
            context_tokens = max((count.overestimate for count in context_counts), default=None)
            fits, oversized = self._apply_context_length(tokens, context_tokens, min_size)
            limits.append((tokens, fits))
            rejected_items |= oversized
        bounds = {item: count.bound for item, count in counts.items() if item not in rejected_items}
        if max_cost is not None and bounds:
            fits, oversized = self._apply_cap(bounds, context_bound, min_size, max_cost)
            limits.append((bounds, fits))
            rejected_items |= oversized
        accepted = [item for item in counts if item not in rejected_items]

        for tokens, fits in limits:
            largest = heapq.nlargest(max_items, map(tokens.__getitem__, accepted))
            if not fits(largest):
                max_items = max(min_size, _count_fitting_items(largest, fits))
        largest = heapq.nlargest(max_items, map(bounds.__getitem__, accepted))
        reservation = self.compute_reservation(_pad_to_pair(largest), context_bound)
        if max_cost is not None and (reservation or 0) > max(max_cost, self.min_reservation):
            _logger.warning(
                "A call's reservation of %g exceeds max_cost=%g. It covers the prompt, %d items "
                "of up to %s tokens, and max_tokens=%d of output.",
                reservation,
                max_cost,
                len(largest),
                f"{max(largest, default=0):,}",
                self.get_output_limits(len(largest)).max_tokens,
            )
        expected_cost = self._estimate_cost(
            [counts[item].estimate for item in accepted],
            [count.estimate for count in context_counts],
            # A leaderboard's items are responses, and a list has only those to one prompt.
            min(len(largest), max(2, math.ceil(len(accepted) / max(1, len(context_counts))))),
        )
        return CallPlan(max_items, reservation, expected_cost, rejected_items)

    def _measure_payloads(
        self, items: Items, noun: str, rejected_items: dict[int, str] | None
    ) -> Iterator[tuple[int, _TokenCounts]]:
        """Yield ids and sizes. An oversized payload goes to `rejected_items`, or is an error."""
        for item, payload in enumerate(items.payloads):
            try:
                content = load_model_content(payload)
            except InputError as error:
                if rejected_items is None or not isinstance(error, ItemTooLargeError):
                    label = format_value(items.get_label(item))
                    raise InputError(f"The {noun} {label} {error}.") from error
                rejected_items[item] = f"Each {error}."
            else:
                bound = self._get_max_tokens(content)
                overestimate = self._overestimate_tokens(content) if self.context_length else 0
                yield item, _TokenCounts(bound, overestimate, self._estimate_tokens(content))

    def _apply_context_length(
        self, tokens: Mapping[int, float], context_tokens: float | None, min_size: int
    ) -> tuple[_FitPredicate, dict[int, str]]:
        """Return the test for a call, and the items that fail it in a list of `min_size`."""

        def count_call_tokens(item_tokens: Sequence[float]) -> float:
            return (
                token_estimates.EXPECTED_CHAT_TEMPLATE_TOKENS
                + self._count_input_tokens(self._overestimate_tokens, item_tokens, context_tokens)
                + self.get_output_limits(len(item_tokens)).max_tokens
            )

        def fits(item_tokens: Sequence[float]) -> bool:
            return count_call_tokens(_pad_to_pair(item_tokens)) <= (self.context_length or 0)

        if not fits([0] * min_size):
            raise InputError(
                f"context_length={self.context_length} leaves no room for items: the prompt"
                f"{'' if context_tokens is None else ', the longest ' + self.prompt.context_tag} "
                f"and max_tokens={self.get_output_limits(min_size).max_tokens} need about "
                f"{count_call_tokens([0] * min_size):,.0f} tokens."
            )
        required = count_call_tokens(_pad_to_pair(heapq.nlargest(min_size, tokens.values())))
        reason = (
            f"They are too long for context_length={self.context_length}: a call on the "
            f"{min_size} longest items needs about {required:,.0f} tokens. Shorten them."
        )
        return fits, dict.fromkeys(_find_oversized_items(tokens, min_size, fits), reason)

    def _apply_cap(
        self,
        bounds: Mapping[int, float],
        context_tokens: float | None,
        min_size: int,
        max_cost: float,
    ) -> tuple[_FitPredicate, dict[int, str]]:
        """Return the test for a call, and the items that fail it in a list of `min_size`.

        Every call reserves for the largest items, and a run stops when a reservation no longer
        fits. So it must be within the cap, and within either half of the cap or twice that of
        `min_size` median items.
        """

        def compute_cost(item_tokens: Sequence[float]) -> float:
            return self.compute_reservation(_pad_to_pair(item_tokens), context_tokens) or 0

        median_cost = compute_cost([median_low(bounds.values())] * min_size)
        limit = min(max_cost, max(max_cost / 2, 2 * median_cost))

        def fits(item_tokens: Sequence[float]) -> bool:
            return compute_cost(item_tokens) <= limit

        oversized = _find_oversized_items(bounds, min_size, fits)
        if len(bounds) - len(oversized) < 2:  # the cap is too low for any call
            return fits, {}
        reservation = compute_cost(heapq.nlargest(min_size, bounds.values()))
        reason = (
            f"They are too large for max_cost={max_cost:g}: every call would reserve "
            f"{reservation:g}. Shorten them, or raise max_cost above {2 * reservation:g}."
        )
        return fits, dict.fromkeys(oversized, reason)

    def _estimate_cost(
        self, item_tokens: Sequence[float], context_tokens: Sequence[float], list_size: int
    ) -> float | None:
        if self.pricing is None or list_size < 2:
            return None
        input_tokens = token_estimates.EXPECTED_CHAT_TEMPLATE_TOKENS + self._count_input_tokens(
            self._estimate_tokens,
            [fmean(item_tokens)] * list_size,
            fmean(context_tokens) if context_tokens else None,
        )
        usage = TokenUsage(input_tokens, self.get_output_limits(list_size).expected_tokens)
        return self.pricing.get_prices(input_tokens).compute_cost(usage)

    def _count_input_tokens(
        self,
        count_tokens: Callable[[ItemContent], float],
        item_tokens: Sequence[float],
        context_tokens: float | None,
    ) -> float:
        overhead = self.prompt.build_overhead_text(len(item_tokens), context_tokens is not None)
        context_total = (context_tokens or 0) * self.prompt.count_context_uses()
        return count_tokens(ItemContent(overhead)) + context_total + sum(item_tokens)

    def _get_max_tokens(self, content: ItemContent) -> int:
        return token_estimates.get_max_tokens(content, self.image_tokens)

    def _estimate_tokens(self, content: ItemContent) -> float:
        estimate = token_estimates.estimate_tokens(content, self.prompt.image_detail)
        return min(estimate, self._get_max_tokens(content))

    def _overestimate_tokens(self, content: ItemContent) -> float:
        estimate = token_estimates.overestimate_tokens(content, self.prompt.image_detail)
        return min(estimate, self._get_max_tokens(content))


def _pad_to_pair(item_tokens: Sequence[float]) -> list[float]:
    return [*item_tokens, *[0] * (2 - len(item_tokens))]


def _count_fitting_items(item_tokens: Sequence[float], fits: _FitPredicate) -> int:
    """Return the length of the longest prefix of `item_tokens` that `fits`."""
    indices = range(len(item_tokens))
    return bisect_left(indices, True, key=lambda index: not fits(item_tokens[: index + 1]))


def _find_oversized_items(
    tokens: Mapping[int, float], list_size: int, fits: _FitPredicate
) -> list[int]:
    """Return the largest items of `tokens`, without which every list of `list_size` `fits`."""
    ascending = sorted(tokens.values())
    accepted_count = _count_fitting_items(ascending, lambda prefix: fits(prefix[-list_size:]))
    if accepted_count == len(ascending):
        return []
    return [item for item, count in tokens.items() if count >= ascending[accepted_count]]
