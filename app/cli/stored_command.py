"""The command that a leg stores, without secrets, so that `resume` can rebuild its oracle."""

from collections.abc import Mapping
from typing import Any

from duelrank.core.errors import InputError
from duelrank.oracles.redaction import REDACTED, is_secret_name, redact_secrets


def serialize_command(
    source: str | None,
    spec: str,
    options: Mapping[str, str],
    working_directory: str,
    workers: int | None,
) -> dict[str, Any]:
    """Return the command as JSON values, with secrets redacted. The keys must never change.

    Args:
        source: The ITEMS argument, or None if the oracle provides the items.
        spec: The value of `--oracle`.
        options: The oracle's options.
        working_directory: The directory against which relative paths are resolved.
        workers: The number of concurrent calls, or None for the default.
    """
    redacted_options = {
        name: REDACTED if is_secret_name(name) else redact_secrets(value)
        for name, value in options.items()
    }
    return {
        "items": source,
        "oracle": redact_secrets(spec),
        "options": redacted_options,
        "folder": working_directory,
        "workers": workers,
        "spec_hidden": redact_secrets(spec) != spec,
        "options_hidden": [name for name in options if redacted_options[name] != options[name]],
    }


def serialize_prior_sources(initial_scores: Any, features: Any) -> dict[str, Any]:
    """Return the command's entries for `--initial-scores` and `--features`.

    A source that contains a secret is left out, so `resume` keeps the values that it gave.
    """
    sources = {"initial_scores": initial_scores, "features": features}
    return {
        name: source
        for name, source in sources.items()
        if source and redact_secrets(str(source)) == str(source)
    }


def merge_oracle_options(
    command: Mapping[str, Any], overrides: Mapping[str, str], session_name: str
) -> dict[str, str]:
    """Return the oracle options of `command`, from the session `session_name`, with `overrides`.

    Raises:
        InputError: If `overrides` does not replace every redacted value.
    """
    if command["spec_hidden"]:
        raise InputError(
            f"The --oracle of session {session_name!r} contains a secret, which is not stored. Run "
            "its first command again to continue."
        )
    for name in command["options_hidden"]:
        if name not in overrides:
            raise InputError(f"Give -o {name}= again: it may hold a secret, so it is not stored.")
    return {**command["options"], **overrides}
