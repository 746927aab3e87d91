"""Parses a chat completion. Servers differ, so every field is optional."""

import json
import math
import re
from typing import Any, NamedTuple

from duelrank.core.outcomes import Outcome
from duelrank.core.utils.validation import MAX_COST

_OUTCOMES = {"a": Outcome.LEFT, "b": Outcome.RIGHT, "tie": Outcome.TIE}
_BRACKETED_OUTCOMES = {**_OUTCOMES, "c": Outcome.TIE}  # [[C]] is MT-Bench's tie
_MARKUP_CHARACTERS = " \t\r\n*_`\"'[](){}<>.#$\\"
_MARKUP = f"[{re.escape(_MARKUP_CHARACTERS)}]*+"
_CHOICE = r"(?:item[ _])?(a|b|tie)"
_FLAGS = re.IGNORECASE | re.ASCII | re.MULTILINE
_BARE_PATTERN = re.compile(rf"{_MARKUP}{_CHOICE}{_MARKUP}", _FLAGS)
# Each alternative has one group, which is the choice.
_MARKER_PATTERN = re.compile(
    r"\[\[ ?(?:item[ _])?(a|b|c|tie) ?\]\]"
    rf"|\\boxed ?\{{ ?(?:\\(?:text|textbf|mathrm|mathbf)\{{)?{_CHOICE} ?\}}"
    rf"|(?<![a-z])(?:answer|verdict|winner)(?:{_MARKUP}:| is\b:?){_MARKUP}{_CHOICE}"
    r"""(?=[ \t\r*_`"'\])}>]*+(?:$|[.,;!]))""",
    _FLAGS,
)
# Before a marker and in its clause, these show that it is negated, hypothetical or quoted.
_QUALIFIER_PATTERN = re.compile(
    r"\b(?:not|never|cannot|neither|nor|or|if|whether|than|says?|said|wrong|incorrect|wors[et]"
    r"|weaker|los(?:ing|er|es))\b|n['\u2019]t\b|\w +[\"'\u201c]$",
    re.IGNORECASE,
)
_CLAUSE_BOUNDARY_PATTERN = re.compile(r"[.,;!?\n]")
_JSON_VERDICT_KEYS = ("winner", "verdict", "answer", "final_answer", "choice", "better")
_MAX_TOKEN_COUNT = 10**9
_TICKS_PER_DOLLAR = 1e10  # xAI's unit of cost


class TokenUsage(NamedTuple):
    """Billed tokens. The cache counts are part of the input, and reasoning of the output."""

    input_tokens: float
    output_tokens: float
    cache_read_tokens: float = 0
    cache_write_tokens: float = 0
    reasoning_tokens: float = 0


def get_nested_value(document: Any, value_type: type | tuple[type, ...], *path: str | int) -> Any:
    """Return the value at `path` in `document` if it is a `value_type`, and otherwise None."""
    try:
        for key in path:
            document = document[key]
    except LookupError, TypeError:
        return None
    return document if isinstance(document, value_type) else None


def remove_reasoning(text: str) -> str:
    """Return what follows the last `</think>` in `text`, which is nothing if reasoning goes on."""
    text = text.rpartition("</think>")[2].strip()
    return "" if "<think>" in text else text


def parse_verdict(text: str) -> Outcome | None:
    """Return the verdict of the reply `text`, or None unless it states exactly one.

    The verdict is the whole reply, a field of a final JSON object, or a marker such as `[[A]]`,
    `\\boxed{A}` or `Answer: A` that ends the reply. Reasoning before `</think>` is ignored.
    """
    text = remove_reasoning(text)
    if (verdict := _parse_bare_verdict(text)) is not None:
        return verdict
    text, json_verdicts = _split_final_json(text)
    markers = list(_MARKER_PATTERN.finditer(text))
    verdicts = {_BRACKETED_OUTCOMES[marker[marker.lastindex or 0].lower()] for marker in markers}
    if len(verdicts | json_verdicts) != 1:
        return None
    if json_verdicts:
        return json_verdicts.pop()
    return verdicts.pop() if _is_conclusive(markers[-1]) else None


def _parse_bare_verdict(value: object) -> Outcome | None:
    match = _BARE_PATTERN.fullmatch(value) if isinstance(value, str) else None
    return _OUTCOMES[match[1].lower()] if match else None


def _split_final_json(text: str) -> tuple[str, set[Outcome | None]]:
    """Return the text before a final JSON object, and the values of its verdict fields."""
    for start in (text.find("{"), text.rfind("\n{") + 1):
        if not text.startswith("{", start):
            continue
        try:  # as pairs, so that a repeated key is seen
            fields = json.loads(text[start:].rstrip("` \r\n"), object_pairs_hook=list)
        except ValueError, RecursionError:
            continue
        values = [value for key, value in fields if key.lower() in _JSON_VERDICT_KEYS]
        return text[:start], set(map(_parse_bare_verdict, values)) or {None}
    return text, set()


def _is_conclusive(marker: re.Match[str]) -> bool:
    before, after = marker.string[: marker.start()], marker.string[marker.end() :]
    if not before and marker[0].startswith("[[") and after.lstrip(" \r").startswith("\n"):
        return True  # the verdict on a line of its own, and then the explanation
    if re.match(r'\w+"', marker[0]):
        return False  # a field of malformed JSON
    clause = _CLAUSE_BOUNDARY_PATTERN.split(before)[-1]
    return not after.strip(_MARKUP_CHARACTERS) and not _QUALIFIER_PATTERN.search(clause)


def parse_usage(completion: Any) -> TokenUsage | None:
    """Return the token counts of `completion`, or None if it has no credible ones."""

    def get_count(*path: str) -> int:
        return int(get_nested_value(completion, int, "usage", *path) or 0)

    input_tokens = get_count("prompt_tokens")
    output_tokens = get_nested_value(completion, int, "usage", "completion_tokens")
    if not input_tokens or output_tokens is None:  # a server that does not count may send zeros
        return None
    reasoning_tokens = get_count("completion_tokens_details", "reasoning_tokens")
    # Some servers bill reasoning but leave it out of `completion_tokens`.
    if reasoning_tokens > output_tokens:
        output_tokens += reasoning_tokens
    usage = TokenUsage(
        input_tokens,
        max(output_tokens, get_count("total_tokens") - input_tokens),
        get_count("prompt_tokens_details", "cached_tokens"),
        get_count("prompt_tokens_details", "cache_write_tokens")
        or get_count("cache_creation_input_tokens"),
        reasoning_tokens,
    )
    return usage if 0 <= min(usage) <= max(usage) < _MAX_TOKEN_COUNT else None


def is_from_ollama(completion: Any) -> bool:
    """Return whether Ollama produced `completion`."""
    return bool(get_nested_value(completion, str, "system_fingerprint") == "fp_ollama")


def is_from_inference_engine(completion: Any) -> bool:
    """Return whether Ollama or llama.cpp produced `completion`. Neither of them bills a call."""
    has_timings = get_nested_value(completion, int, "timings", "prompt_n") is not None
    return has_timings or is_from_ollama(completion)


def parse_reported_cost(completion: Any) -> float | None:
    """Return the dollars that the server reports for `completion`, if it reports more than 0."""

    def get_amount(*path: str) -> float:
        amount = get_nested_value(completion, (int, float), "usage", *path)
        return float(amount) if amount is not None and 0 < amount < MAX_COST / 2 else 0.0

    cost = (
        get_amount("cost")
        or get_amount("cost", "total_cost")
        or get_amount("cost_in_usd_ticks") / _TICKS_PER_DOLLAR
    )
    if get_nested_value(completion, bool, "usage", "is_byok"):
        # With the user's own provider key, OpenRouter's `cost` is only its fee.
        upstream_cost = get_amount("cost_details", "upstream_inference_cost")
        return cost + upstream_cost if upstream_cost else None
    return cost or None


def compute_left_probability(completion: Any, verdict: Outcome) -> float | None:
    """Return the probability that A is better, from the alternatives to the token of `verdict`.

    A tie counts half to each side. None if `completion` has no such alternatives.
    """
    tokens = get_nested_value(completion, list, "choices", 0, "logprobs", "content") or []
    outcomes = _BRACKETED_OUTCOMES if "[[" in "".join(map(_get_text, tokens)) else _OUTCOMES

    def get_outcome(token: Any) -> Outcome | None:
        return outcomes.get(_get_text(token).strip(_MARKUP_CHARACTERS).lower())

    words = [token for token in tokens if re.search(r"^(?!<.{2,}>$).*\w", _get_text(token))]
    candidates = [token for token in words if get_outcome(token) is verdict]
    # In an explanation that follows the verdict, an "A" may be any word.
    if not candidates or (len(candidates) > 1 and candidates[-1] is not words[-1]):
        return None
    alternatives: dict[str, tuple[Outcome | None, float]] = {}
    for token in (candidates[-1], *(get_nested_value(candidates[-1], list, "top_logprobs") or [])):
        logprob = get_nested_value(token, (int, float), "logprob")
        if logprob is not None and logprob <= 1e-6:
            alternatives[_get_text(token)] = get_outcome(token), math.exp(max(logprob, -700))
    mass: dict[Outcome | None, float] = {Outcome.TIE: 0.0}
    for outcome, probability in alternatives.values():
        mass[outcome] = mass.get(outcome, 0.0) + probability
    if len(alternatives) < 2 or not mass.get(verdict):
        return None
    # An unlisted side has at most the lowest listed probability, and at most the remainder.
    lowest = min(probability for _, probability in alternatives.values())
    unlisted = max(0.0, min(1 - sum(mass.values()), lowest))
    left, right = (mass.get(side, unlisted) for side in (Outcome.LEFT, Outcome.RIGHT))
    return (left + mass[Outcome.TIE] / 2) / (left + right + mass[Outcome.TIE])


def _get_text(token: Any) -> str:
    return get_nested_value(token, str, "token") or ""
