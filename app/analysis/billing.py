"""Build a session's ledger, by working out how the cost of each logged call is known."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np

from duelrank.analysis.description import LLM_KIND, get_currency
from duelrank.analysis.ledger import (
    COST_DECIMALS,
    TOKEN_CLASSES,
    TOKENS_PER_PRICE,
    CallGroup,
    CostBasis,
    Ledger,
    LedgerEntry,
)
from duelrank.analysis.spend import get_call_mask, get_leg_indices
from duelrank.core.answers import Answers
from duelrank.core.outcomes import Status
from duelrank.core.session_state import Leg
from duelrank.core.utils.arrays import AnyArray, IntArray
from duelrank.sources import LoadedSource
from duelrank.storage.sent_questions import SentQuestions
lazy from duelrank.oracles.llm.pricing import count_tokens_by_class
lazy from duelrank.oracles.llm.response_parser import TokenUsage

_MICROSECONDS_PER_DAY = 86_400 * 10**6
_EPOCH = date(1970, 1, 1)


class _Call(NamedTuple):
    """The facts that determine a call's charge. `status` is None if no reply was logged."""

    leg: int
    day: int | None
    status: int | None
    cost: float | None
    reservation: float | None
    item_count: int
    judge: str | None = None
    extras: str | None = None


def build_ledger(
    session: LoadedSource, questions: SentQuestions, fingerprints: Sequence[Mapping[str, Any]]
) -> tuple[Ledger, int]:
    """Return the ledger of `session`, and the number of calls that their unit prices contradict.

    Args:
        session: The session's log and history.
        questions: Its logged questions.
        fingerprints: The oracle's fingerprint in each leg.
    """
    assert session.history is not None
    calls = _count_answered_calls(session, questions)
    calls.update(_list_unanswered_calls(questions))
    models = _find_default_models(calls, fingerprints)
    totals: dict[CallGroup, Counter[str]] = defaultdict(Counter)
    costs: dict[CallGroup, list[float]] = defaultdict(list)
    mispriced_count = 0
    for call, count in calls.items():
        fingerprint = fingerprints[call.leg]
        is_llm, extras = fingerprint["kind"] == LLM_KIND, _parse_extras(call.extras)
        tokens = _count_tokens(extras)
        prices = _find_prices(call, tokens, extras, session.history.legs[call.leg])
        mispriced_count += count * (is_llm and "prices" in extras and not prices)
        basis = CostBasis.TOKENS if prices else _classify_call(call, is_llm, tokens, extras)
        if basis is CostBasis.PER_CALL:
            prices = {str(basis): call.cost or 0.0}
        group = CallGroup(
            None if call.day is None else (_EPOCH + timedelta(call.day)).isoformat(),
            fingerprint.get("base_url") if is_llm else None,
            call.judge or models[call.leg],
            get_currency(fingerprint),
            basis,
            tuple(prices.items()),
        )
        for name, value in {"calls": 1, "items": call.item_count, **tokens}.items():
            totals[group][name] += count * value
        costs[group].append(count * round(call.cost or 0.0, COST_DECIMALS))
    entries = tuple(
        LedgerEntry(group, sums.pop("calls"), sums.pop("items"), sums, math.fsum(costs[group]))
        for group, sums in totals.items()
    )
    return Ledger(entries), mispriced_count


def _count_answered_calls(session: LoadedSource, questions: SentQuestions) -> Counter[_Call]:
    assert session.history is not None
    answers, rows = session.log.answers, get_call_mask(session.log.answers)
    days: list[Any] = [None] * int(rows.sum())
    if session.timestamps is not None:
        days = _to_days(questions.send_times[rows])
    columns = zip(
        get_leg_indices(session.history)[rows].tolist(),
        days,
        answers.status[rows].tolist(),
        _to_optional(answers.get_detail("cost")[rows]),
        _to_optional(questions.reservations[rows]),
        answers.count_items()[rows].tolist(),
        *(column[rows].tolist() for column in _get_usage_columns(answers)),
        strict=True,
    )
    return Counter({_Call(*values): count for values, count in Counter(columns).items()})


def _get_usage_columns(answers: Answers) -> tuple[AnyArray, AnyArray]:
    """Return each answer's judge and extras, or None for both unless a model may have answered."""
    has_usage = answers.has_extra('"input_tokens":') | answers.has_extra('"cost_source":')
    judges, extras = (answers.get_detail(name).copy() for name in ("judge", "extras"))
    judges[~has_usage] = extras[~has_usage] = None
    return judges, extras


def _list_unanswered_calls(questions: SentQuestions) -> Iterator[_Call]:
    for leg, day, reservation, item_count in zip(
        questions.unanswered_legs.tolist(),
        _to_days(questions.unanswered_times),
        _to_optional(questions.unanswered.get_detail("cost")),
        questions.unanswered.count_items().tolist(),
        strict=True,
    ):
        yield _Call(leg, day, None, reservation, reservation, item_count)


def _to_days(times: IntArray) -> list[int]:
    return list((times // _MICROSECONDS_PER_DAY).tolist())


def _to_optional(numbers: AnyArray) -> list[float | None]:
    values = numbers.astype(object)
    values[np.isnan(numbers)] = None
    return list(values.tolist())


def _find_default_models(
    calls: Mapping[_Call, int], fingerprints: Sequence[Mapping[str, Any]]
) -> list[str | None]:
    """Return, for each leg, the model of the calls whose reply names none.

    A server answers for an alias under a dated name, which is the one on its invoice.
    """
    requested = [
        fingerprint.get("model") if fingerprint["kind"] == LLM_KIND else None
        for fingerprint in fingerprints
    ]
    served = defaultdict(set)
    for call in calls:
        if call.judge is not None:
            served[requested[call.leg]].add(call.judge)
    return [next(iter(served[name])) if len(served[name]) == 1 else name for name in requested]


def _parse_extras(text: str | None) -> Mapping[str, Any]:
    return {} if text is None else dict(json.loads(text))


def _is_amount(value: object) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf  # type: ignore[operator]


def _count_tokens(extras: Mapping[str, Any]) -> dict[str, int]:
    """Return the counts in `extras` by token class. Any judge may log them, so they are checked."""
    if "input_tokens" not in extras:
        return {}
    counts = [extras.get(name, 0) for name in TokenUsage._fields]
    if not all(map(_is_amount, counts)):
        return {}
    return {
        name: round(count) for name, count in count_tokens_by_class(TokenUsage(*counts)).items()
    }


def _find_prices(
    call: _Call, tokens: Mapping[str, int], extras: Mapping[str, Any], leg: Leg
) -> dict[str, float]:
    """Return the unit prices at which `tokens` give the cost of `call`, or none if unknown."""
    prices = extras.get("prices")
    if "cost_source" not in extras and leg.command is not None and prices is None:
        prices = _parse_price_options(leg.command.get("options", {}))
    if not tokens or call.cost is None or not isinstance(prices, dict):
        return {}
    applied = {name: prices.get(name) for name in TOKEN_CLASSES if tokens[name]}
    applied |= {"request": prices["request"]} if "request" in prices else {}
    if not all(map(_is_amount, applied.values())):
        return {}
    cost = sum(tokens[name] * prices[name] for name in applied if name != "request")
    cost = cost / TOKENS_PER_PRICE + prices.get("request", 0)
    is_consistent = math.isclose(cost, call.cost, abs_tol=10**-COST_DECIMALS)
    return {name: float(prices[name]) for name in applied} if is_consistent else {}


def _parse_price_options(options: Mapping[str, str]) -> dict[str, float] | None:
    """Return the prices in a command's `options`. Release 0.1.0 stored them nowhere else."""
    try:
        return {name: float(options[f"{name}_price"]) for name in ("input", "output")}
    except KeyError, ValueError:
        return None


def _classify_call(
    call: _Call, is_llm: bool, tokens: Mapping[str, int], extras: Mapping[str, Any]
) -> CostBasis:
    """Return the basis of the cost of a `call` that has no unit prices for its `tokens`."""
    if call.cost == 0 or (call.cost is None and not is_llm):
        return CostBasis.REPORTED if tokens and call.cost == 0 else CostBasis.FREE
    if call.status is None:
        return CostBasis.NO_REPLY
    if call.cost != call.reservation or "cost_source" in extras:
        return CostBasis.REPORTED
    if tokens and call.cost is None:
        return CostBasis.UNPRICED
    if call.status in (Status.FAILED, Status.UNSERVED) and not tokens:
        return CostBasis.FAILED
    return CostBasis.NO_AMOUNT if is_llm else CostBasis.PER_CALL
