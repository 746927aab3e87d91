"""What a session asked, and of whom."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import attrs

from duelrank.core.session_state import Leg
from duelrank.storage.store import StoredSession
from duelrank.storage.transfers import is_imported
lazy from duelrank.oracles.llm.prompt import DEFAULT_CRITERIA, DEFAULT_TEMPLATES
lazy from duelrank.sources import LoadedSource

LLM_KIND = "Llm"
JUDGE_UNIT = "judge's unit"  # what tables call the unit of a cost that has no currency

_JUDGE_NAMES = {
    "Command": "a command",
    "FunctionOracle": "a Python function",
    "Human": "a person at the terminal",
    "ListwiseOracle": "a Python function that orders lists",
    "People": "people in a browser",
    "Replay": "a replayed log",
    "Traits": "the program that ran the session",
    "import": "an imported log",
}


@attrs.frozen
class JudgeDescription:
    """A judge and its instructions. The field names are keys of the audit's JSON.

    Attributes:
        question: The criterion of a model, or the question that people saw.
        judge: The `--oracle` argument, or else the kind of judge.
        model: The model that was requested.
        server: The URL of the model's server.
        prompt: The model's prompt template, unless it is the default.
        system_prompt: The model's system message.
    """

    question: str | None
    judge: str
    model: str | None
    server: str | None
    prompt: str | None
    system_prompt: str | None


@attrs.frozen
class SessionDescription:
    """What a session was for. The field names are keys of the audit's JSON.

    Attributes:
        started: When the session was created, in UTC and ISO format.
        goal: "sort" or "top K", or None for an imported log.
        items: The number of items.
        context: What every question also showed: "query", "prompt" or nothing.
        query: The query of a `rerank` session, if it is text.
        prompts: The number of prompts of a leaderboard.
        source: The file or directory of the items, if a command named one.
        strategy: The strategy of the last leg.
        currency: The unit of its costs, or None if the judge counts in a unit of its own.
        judges: The first judge, followed by each accepted change to it.
    """

    started: str
    goal: str | None
    items: int
    context: str | None
    query: str | None
    prompts: int | None
    source: str | None
    strategy: str | None
    currency: str | None
    judges: list[JudgeDescription]


def get_currency(fingerprint: Mapping[str, Any]) -> str | None:
    """Return the currency of the costs of the oracle with `fingerprint`, if it is known."""
    return "USD" if fingerprint.get("kind") == LLM_KIND else None


def list_fingerprints(session: StoredSession, legs: Sequence[Leg]) -> list[Mapping[str, Any]]:
    """Return the fingerprint of the oracle of `session` in each of its `legs`."""
    fingerprint = session.settings["oracle"]
    return [fingerprint := leg.fingerprint or fingerprint for leg in legs]


def describe_goal(session: StoredSession, legs: Sequence[Leg]) -> str | None:
    """Return the goal of the last of the `legs` of `session`, or None for an imported log."""
    k = legs[-1].plan.goal.k
    return None if is_imported(session) else "sort" if k is None else f"top {k}"


def describe_session(session: StoredSession, record: LoadedSource) -> SessionDescription:
    """Return the description of `session`, whose log and history are in `record`."""
    assert record.history is not None
    legs, responses = record.history.legs, record.log.responses
    contexts = record.history.contexts
    plan, is_run = legs[-1].plan, not is_imported(session)
    command = next((leg.command for leg in reversed(legs) if leg.command), {})
    context = "prompt" if responses else "query" if "query" in record.fingerprint else None
    judges = (
        _describe_judge(fingerprint, command, context)
        for fingerprint in list_fingerprints(session, legs)
    )
    return SessionDescription(
        started=datetime.fromtimestamp(session.time // 10**6, UTC).isoformat(),
        goal=describe_goal(session, legs),
        items=plan.item_count - len(record.log.withdrawn),
        context=context,
        query=contexts[0].label if contexts and context == "query" else None,
        prompts=responses.context_count if responses else None,
        source=command.get("items"),
        strategy=plan.strategy if is_run else None,
        currency=get_currency(session.settings["oracle"]),
        judges=list(dict.fromkeys(judges)),
    )


def _describe_judge(
    fingerprint: Mapping[str, Any], command: Mapping[str, Any], context: str | None
) -> JudgeDescription:
    def get_text(key: str) -> str | None:
        value = fingerprint.get(key)  # A plugin's settings may have any type.
        return value if isinstance(value, str) else None

    kind, prompt = fingerprint["kind"], get_text("prompt")
    question = get_text("criterion") or get_text("question")
    if kind == LLM_KIND:
        judge = f"llm:{fingerprint['model']}"
        if not question and context and "{criterion}" in (prompt or ""):
            question = DEFAULT_CRITERIA[context]
        prompt = None if prompt in DEFAULT_TEMPLATES else prompt
    elif "oracle" in command and kind != "People":
        judge = command["oracle"]
    else:
        judge = _JUDGE_NAMES.get(kind, kind)
    model, server, system_prompt = map(get_text, ("model", "base_url", "system_prompt"))
    return JudgeDescription(question, judge, model, server, prompt, system_prompt)
