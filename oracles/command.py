"""An oracle that runs a program, with no shell, once for each question."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from duelrank.core.errors import InputError, OracleError, TryAgain, Unserved
from duelrank.core.items import Items
from duelrank.core.oracle import Oracle
from duelrank.core.order import MAX_LIST_SIZE, Order
from duelrank.core.outcomes import Answer, Outcome, to_list_answer
from duelrank.core.utils.digests import compute_bytes_digest, compute_digest
from duelrank.core.utils.text import format_value
from duelrank.core.utils.validation import validate_integer, validate_number
from duelrank.oracles.content import format_argument, format_json
from duelrank.oracles.process_runner import ProcessRunner
from duelrank.oracles.redaction import redact_environment_secrets, redact_secrets

_EX_TEMPFAIL = 75
_PAIR_PLACEHOLDERS = ("{a}", "{b}")
_INDICES_PATTERN = re.compile(r"[0-9]+(?:[\s,]+[0-9]+)*")
_MAX_ARGUMENT_BYTES = 100_000
_SCRIPT_PATTERN = re.compile(r"(?i).*\.(py|sh|bash|[cm]?js|ts|rb|pl|r|jl|lua|php|awk|jq|jar)")
_OPTION_PATTERN = re.compile(r"-(?![\d.]+$)")
_OUTCOME_BY_NAME = {
    **{str(outcome): outcome for outcome in Outcome if outcome <= Outcome.SKIP},
    "a": Outcome.LEFT,
    "b": Outcome.RIGHT,
}


class CommandOracle(Oracle, kind="Command"):
    """A program that reads {"a": ..., "b": ...} and prints A, B or tie: command:./judge.sh.

    Args:
        command: The program and its arguments. The items replace the arguments {a} and {b}, and
            a query or prompt replaces {context}.
        timeout: Seconds after which the program and its children are killed and the call fails.
        fresh: Whether repeating a question gives new evidence.
        ordered: Whether (a, b) and (b, a) are different questions.
        max_call_cost: The maximum cost of one call.
        reuse: Whether to take the answers of other sessions with the same fingerprint.
        max_items: Above 2, the program reads {"items": [...]} and prints indices, best first. The
            items replace the argument {items}.
    """

    def __init__(
        self,
        command: str,
        /,
        timeout: float = 60.0,
        fresh: bool = False,
        ordered: bool = False,
        max_call_cost: float | None = None,
        reuse: bool = False,
        max_items: int = 2,
    ) -> None:
        try:
            program, *self._arguments = shlex.split(command)
        except ValueError as error:
            raise InputError("The command is empty, or has a quote that is not closed.") from error
        if (executable := shutil.which(os.path.expanduser(program))) is None:  # noqa: PTH111
            raise InputError(f"Program {redact_secrets(program)} is missing or not executable.")
        self.max_items = validate_integer("max_items", max_items, 2, MAX_LIST_SIZE)
        self._item_placeholders = ("{items}",) if self.max_items > 2 else _PAIR_PLACEHOLDERS
        self._validate_whole_arguments(*self._item_placeholders)
        if {*_PAIR_PLACEHOLDERS, "{items}"}.difference(self._item_placeholders) & {
            *self._arguments
        }:
            raise InputError(
                "Use the argument {items} with max_items above 2, and {a} and {b} otherwise. "
                f"Here max_items={self.max_items}."
            )
        self.fresh, self.ordered, self.max_call_cost = fresh, ordered, max_call_cost
        self.reuse = reuse
        self._executable = str(Path(executable).absolute())
        self._runner = ProcessRunner(Path.cwd(), validate_number("timeout", timeout, 1e-3, 1e6))
        self._settings = {
            "program": Path(program).name,
            "arguments": compute_digest(
                self._arguments
            ),  # hashed because they may contain a secret
            "code": _hash_scripts(program, Path(executable), self._arguments),
            **({"listwise": True} if self.max_items > 2 else {}),
        }

    def settings(self) -> Mapping[str, Any]:
        return self._settings

    def set_contexts(self, contexts: Items | None) -> None:
        if contexts is not None:
            self._validate_whole_arguments("{context}")
            self._validate_payloads(contexts, "Context", "{context}")
        elif "{context}" in self._arguments:
            raise InputError("The command has {context}, but the run has no query or prompts.")

    def prepare(self, items: Items, seed: int) -> None:
        self._validate_payloads(items, "Item", *self._item_placeholders)

    def compare(self, left: Any, right: Any, context: Any = None) -> Answer:
        return self._run_program({"a": left, "b": right}, context, parse_answer)

    def order(self, items: list[Any], context: Any = None) -> Answer:
        parse_output = partial(parse_answer, list_size=len(items))
        return self._run_program({"items": items}, context, parse_output)

    def close(self) -> None:
        self._runner.kill_processes()

    def _validate_whole_arguments(self, *placeholders: str) -> None:
        for argument in self._arguments:
            if argument not in placeholders and any(name in argument for name in placeholders):
                raise InputError(
                    f"{' and '.join(placeholders)} must be given as whole arguments, so that text "
                    "stays data."
                )

    def _validate_payloads(self, items: Items, noun: str, *placeholders: str) -> None:
        """Raise `InputError` unless each of `items` can be sent, and replace `placeholders`."""
        indices = [index for index, value in enumerate(self._arguments) if value in placeholders]
        parses_options = bool(indices) and "--" not in self._arguments[: indices[0]]
        for item, payload in enumerate(items.payloads):
            try:
                text = format_argument(payload)
                is_valid = "\0" not in text and len(os.fsencode(text)) <= _MAX_ARGUMENT_BYTES
            except UnicodeEncodeError:
                text, is_valid = "", False
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"{noun} {format_value(items.get_label(item))} is not JSON data."
                ) from error
            if indices and not is_valid:
                reason = "cannot be an argument. Have the program read standard input"
            elif parses_options and _OPTION_PATTERN.match(text):
                reason = f"would be parsed as an option. Put -- before {' and '.join(placeholders)}"
            else:
                continue
            raise InputError(f"{noun} {format_value(items.get_label(item))} {reason}.")

    def _run_program(
        self, fields: dict[str, Any], context: Any, parse_output: Callable[[str], Answer]
    ) -> Answer:
        """Send `fields` and `context` as JSON, and in the arguments that name them."""
        if context is not None:
            fields = {**fields, "context": context}
        payloads = {
            f"{{{name}}}": value if name == "items" else [value] for name, value in fields.items()
        }
        arguments = [
            format_argument(payload)
            for argument in self._arguments
            for payload in payloads.get(argument, [argument])
        ]
        request = f"{format_json(fields)}\n".encode()
        try:
            process = self._runner.run_process([self._executable, *arguments], request)
        except subprocess.TimeoutExpired:
            return Answer(
                Outcome.FAILED, note=f"No reply within timeout={self._runner.timeout:g} s."
            )
        except OSError as error:
            raise Unserved(f"{self._executable} cannot be run: {error.strerror}.") from error
        if process.returncode == 0:
            return parse_output(redact_environment_secrets(process.stdout))
        stderr = " ".join(redact_secrets(process.stderr).split())[-500:]
        message = f"{self._settings['program']} exited with status {process.returncode}. {stderr}"
        error_type = TryAgain if process.returncode == _EX_TEMPFAIL else OracleError
        raise error_type(message.strip())


def _hash_scripts(program: str, executable: Path, arguments: list[str]) -> str:
    """Hash only scripts: another file may be an output, and an installed binary gets upgraded."""
    scripts = [Path(argument) for argument in arguments if _SCRIPT_PATTERN.fullmatch(argument)]
    try:
        code = executable.read_bytes()
        sources = [code] if code.startswith(b"#!") or os.sep in program else []
        sources += [script.read_bytes() for script in scripts if script.is_file()]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error
    return compute_digest([compute_bytes_digest(source) for source in sources])


def parse_answer(output: str, list_size: int = 0) -> Answer:
    """Parse `output`: an outcome's name, or a JSON object with the fields of an Answer.

    For a list of `list_size` items it may be an order, alone or as the field "order". Any other
    output gives a failed answer whose note quotes it.
    """
    text = output.strip()
    try:
        fields = _parse_fields(text, list_size > 0)
        verdict: Outcome | Order
        if list_size and "order" in fields:
            verdict = _parse_order(fields.pop("order"), fields.pop("is_prefix", True))
        else:
            verdict = _OUTCOME_BY_NAME.get(str(fields.pop("outcome", "")).lower(), Outcome.FAILED)
        answer = Answer(verdict, **fields)
        if list_size:
            to_list_answer(answer, list_size)
    except (TypeError, ValueError, RecursionError) as error:
        return Answer(Outcome.FAILED, note=f"Invalid answer ({error}): {text}")
    if answer.outcome is Outcome.FAILED:
        expected = "indices such as [2, 0, 1]" if list_size else "A, B"
        note = f"Expected {expected}, tie or skip, got: {text or 'no output'}"
        return attrs.evolve(answer, note=note)
    return answer


def _parse_fields(text: str, is_listwise: bool) -> Any:
    if is_listwise and _INDICES_PATTERN.fullmatch(text):
        return {"order": [int(index) for index in text.replace(",", " ").split()]}
    if is_listwise and text.startswith("["):
        return {"order": json.loads(text)}
    return json.loads(text) if text.startswith("{") else {"outcome": text}


def _parse_order(indices: object, is_prefix: object) -> Order:
    if not isinstance(indices, list) or not isinstance(is_prefix, bool):
        raise InputError("order must be an array, and is_prefix true or false")
    return Order(indices, is_prefix)
