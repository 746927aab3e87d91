"""Detects from a reply's token count that the server dropped a part of the prompt."""

import re
from collections.abc import Mapping
from typing import Any

from duelrank.oracles.llm.response_parser import get_nested_value, is_from_ollama

_MIN_CONTEXT_LENGTH = 1_000  # a lower count comes from a server that omits cached tokens
# Each match takes at least one token. Chinese and Japanese have no spaces.
_WORD_PATTERN = re.compile(r"[\u3040-\u9fff]{1,3}|[^\s\u3040-\u9fff]+")
_MIN_TOKENS_PER_WORD = 0.9
# Ollama cuts a prompt to its context length or half of that, plus one of these, by its version.
_OLLAMA_OFFSETS = range(-1, 3)


def has_too_few_tokens(body: Mapping[str, Any], completion: Mapping[str, Any]) -> bool:
    """Return whether `completion` counts fewer input tokens than the request `body` can have."""
    token_count = count_read_tokens(completion)
    return token_count >= _MIN_CONTEXT_LENGTH and (
        token_count < _MIN_TOKENS_PER_WORD * _count_words(body)
    )


def is_at_context_limit(completion: Mapping[str, Any]) -> bool:
    """Return whether Ollama counts a power of two of input tokens in `completion`.

    That reveals a cut too small for `has_too_few_tokens`, but can also be a coincidence.
    """
    token_count = count_read_tokens(completion)
    return (
        is_from_ollama(completion)
        and token_count >= _MIN_CONTEXT_LENGTH
        and any((token_count - offset).bit_count() == 1 for offset in _OLLAMA_OFFSETS)
    )


def count_read_tokens(completion: Mapping[str, Any]) -> int:
    """Return the input tokens of `completion`, with those that some gateways list separately."""
    names = ("prompt_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return sum(get_nested_value(completion, int, "usage", name) or 0 for name in names)


def _count_words(body: Mapping[str, Any]) -> int:
    texts = []
    for message in body["messages"]:
        content = message["content"]
        texts += [content] if isinstance(content, str) else [p.get("text", "") for p in content]
    return sum(_WORD_PATTERN.subn("", text)[1] for text in texts)
