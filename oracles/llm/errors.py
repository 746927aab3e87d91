"""Classifies a chat server's error: transient, fatal, or specific to one request."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from duelrank.core.errors import TryAgain, Unserved
from duelrank.oracles.llm.response_parser import get_nested_value

_MAX_MESSAGE_LENGTH = 300
_THROTTLING_STATUSES = (408, 409, 425, 429, 503, 529)
_NO_CREDIT_CODE_PATTERN = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_(?:hard_limit_reached|error)"
    r"|spend_limit_(?:exceeded|reached)|usage_limit_exceeded|\bbudget_exceeded"
)
# Anthropic reports these as an ordinary 400, with no code.
_NO_CREDIT_MESSAGE_PATTERN = re.compile(r"credit balance is too low|api usage limits")
_LENGTH_PATTERN = re.compile(
    r"context[_ ](?:length|size|window)|(?:prompt|input|string)[_ ](?:is )?too[_ ]long"
)
_ITEM_PATTERN = re.compile(
    rf"{_LENGTH_PATTERN.pattern}"
    r"|(?:request|image)[_ ]too[_ ]large|content_(?:filter|policy)|flagged|invalid_(?:prompt|image)"
)
_CONFIGURATION_PATTERN = re.compile(
    r"api[_ ]?key|unsupported[_ ](?:parameter|value)|unrecognized|unknown[_ ](?:param|field|name)"
    r"|reasoning.effort|(?:invalid|unknown)[_ ]model|valid model|model.{0,80}not.(?:found|exist)"
)
_TRANSIENT_FINISH_REASONS = ("error", "insufficient_system_resource")


class Rejection(NamedTuple):
    """The server refused one request, and may accept another.

    Attributes:
        error: The exception to raise, or whose message to log.
        reason: The error's codes, parameter and message, in lower case.
        is_item_error: The server named the content as the cause.
        is_fatal: Unless a parameter can be adapted, every request would get this error.
        may_be_billed: The server had started to process the request.
    """

    error: Unserved
    reason: str
    is_item_error: bool = False
    is_fatal: bool = False
    may_be_billed: bool = False

    @property
    def is_length_error(self) -> bool:
        """Whether the prompt exceeded the model's context length."""
        return _LENGTH_PATTERN.search(self.reason) is not None


def find_embedded_error(completion: Any) -> Any:
    """Return the error in `completion`, the body of a successful response, or None."""
    if not isinstance(completion, dict):
        return {"message": f"not a chat completion: {completion!r}"}
    error = completion.get("error") or get_nested_value(completion, dict, "choices", 0, "error")
    finish_reason = get_nested_value(completion, str, "choices", 0, "finish_reason")
    if not error and finish_reason in _TRANSIENT_FINISH_REASONS:
        return {"message": f"finish_reason is {finish_reason}"}
    return error or None


def classify_error(
    url: str,
    status: int,
    headers: Mapping[str, str],
    error: Mapping[str, Any],
    key_variable: str | None,
) -> Rejection | Unserved:
    """Return a `Rejection`, a `TryAgain`, or an `Unserved` that stops the run.

    Args:
        url: The server's base URL, for the message.
        status: The HTTP status. If it is 2xx, the code in `error` replaces it.
        headers: The response headers.
        error: The error object of the body. Its `message` has the API key redacted.
        key_variable: The environment variable that the key was read from, if any.
    """
    text = " ".join(error["message"].split())
    text = text[:_MAX_MESSAGE_LENGTH].rstrip(".")
    metadata = get_nested_value(error, dict, "metadata") or {}
    parameter = get_nested_value(error, str, "param") or ""
    code, error_type = (get_nested_value(error, (str, int), name) for name in ("code", "type"))
    codes = f"{code} {error_type} {metadata.get('error_type')}".lower()
    reason = f"{codes} {parameter} {text} {metadata.get('raw', '')}".lower()
    message, kind = f"{url} answered {status}: {text}.", f"HTTP {status}"
    is_embedded = status < 300
    if is_embedded:
        status = _infer_status(code, codes)
        kind = f"{kind} with error {status}"
    may_be_billed = is_embedded or status == 408 or status >= 500
    wait = _parse_retry_after(headers)
    retry_message = message if wait is None else f"{message} It asks for a wait of {wait:,.0f} s."

    if status == 402 and wait is not None:  # OpenRouter's budget for concurrent requests
        return TryAgain(retry_message, wait=wait, billed=is_embedded, tries=8, kind=kind)
    if (
        status == 402
        or _NO_CREDIT_CODE_PATTERN.search(codes)
        or (status == 400 and _NO_CREDIT_MESSAGE_PATTERN.search(reason))
        or (status == 403 and "limit_source" in metadata)
    ):
        return Unserved(f"The account is out of credit. {message}", kind=kind)
    if status != 401 and (
        status == 413 or _ITEM_PATTERN.search(reason) or metadata.keys() & {"reasons", "patterns"}
    ):
        item_error = Unserved(message, kind=kind)
        return Rejection(item_error, reason, is_item_error=True, may_be_billed=may_be_billed)
    if status in (401, 403):  # the server's message may quote part of the key
        advice = f"Check {key_variable}, and that it may use this model."
        if key_variable is None:
            advice = "No key was sent. Name the variable that holds it: -o key_env=NAME."
        denied = Unserved(f"{url} refused access ({status}). {advice}", kind=kind)
        return Rejection(denied, reason, is_fatal=True) if status == 403 else denied
    if status in _THROTTLING_STATUSES:
        billed = is_embedded or status == 408
        return TryAgain(retry_message, wait=wait, billed=billed, tries=8, kind=kind)
    if status >= 500:  # a gateway may fail after the model has done the work
        return TryAgain(retry_message, wait=wait, kind=kind)
    if status not in (400, 422):
        return Unserved(message, kind=kind)
    names_parameter = bool(parameter) and not parameter.startswith(("messages", "input", "prompt"))
    is_fatal = names_parameter or _CONFIGURATION_PATTERN.search(reason) is not None
    return Rejection(
        Unserved(message, kind=kind), reason, is_fatal=is_fatal, may_be_billed=may_be_billed
    )


def _infer_status(code: object, codes: str) -> int:
    if re.fullmatch(r"[45][0-9]{2}", str(code)):
        return int(str(code))
    return 400 if "invalid_request" in codes else 429 if "rate_limit" in codes else 502


def _parse_retry_after(headers: Mapping[str, str]) -> float | None:
    for name, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * seconds_per_unit)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
