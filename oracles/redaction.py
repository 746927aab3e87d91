"""Removal of API keys and passwords from text that is stored or shown."""

import os
import re

REDACTED = "***"

_NAME = r"(?:api_?key|key|token|secret|passw(?:or)?d|auth|authorization|credentials?)"
_SECRET_NAME_PATTERN = re.compile(rf"(?:^|[_-]){_NAME}$", re.IGNORECASE)
_SECRET_PREFIXES = (
    rf"--(?:[\w-]*[_-])?{_NAME}[= ]\s*",  # a command-line option
    rf"(?<![a-z]){_NAME}=",  # a query parameter or an environment variable
    rf"""(?<![a-z]){_NAME}\\?["']\s*:\s*\\?""",  # a JSON key
    rf"(?:authorization|cookie|api_?key|\w-{_NAME}): *(?:(?:Basic|Bearer|Token) +)?",  # a header
    r": *Bearer ",
    r"(?<!\S)(?:-u|--user)[= ]\s*[^\s:]+:",  # curl's user:password
)
_PREFIXED_SECRET_PATTERN = re.compile(
    rf"""({"|".join(_SECRET_PREFIXES)})(?:"[^"]*"|'[^']*'|[^\s&"']+)""", re.IGNORECASE
)
_URL_PASSWORD_PATTERN = re.compile(r"(://[^:/@\s]*:)\S*@")
# A shorter value is a placeholder such as "none", which also occurs in ordinary text.
_MIN_SECRET_LENGTH = 8


def is_secret_name(name: str) -> bool:
    """Return whether an option or environment variable called `name` usually holds a secret."""
    return _SECRET_NAME_PATTERN.search(name) is not None


def redact_values(text: str, *secrets: str) -> str:
    """Replace each of `secrets` in `text` with REDACTED."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, REDACTED)
    return text


def redact_environment_secrets(text: str) -> str:
    """Redact from `text` the values of environment variables with names such as API_KEY."""
    secrets = (os.environ[name].strip() for name in os.environ if is_secret_name(name))
    return redact_values(text, *secrets)


def redact_secrets(text: str) -> str:
    """Redact from `text` environment secrets, URL passwords and values such as --token's."""
    text = _URL_PASSWORD_PATTERN.sub(rf"\1{REDACTED}@", redact_environment_secrets(text))
    return _PREFIXED_SECRET_PATTERN.sub(rf"\1{REDACTED}", text)
