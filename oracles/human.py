"""An oracle that asks a person at the terminal."""

import os
import re
import signal
import sys
from collections.abc import Generator, Mapping
from contextlib import ExitStack, suppress
from typing import Any
lazy import termios
lazy import tty

from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text
lazy import click

from duelrank.core.errors import InputError
from duelrank.core.oracle import Oracle, Quit, Undo
from duelrank.core.outcomes import Answer, Outcome
from duelrank.core.utils.text import escape_unprintable, format_value
from duelrank.oracles.content import format_terminal_text

_KEY_HELP = "[1] left  [2] right  [t] tie  [s] skip  [u] undo  [q] save and quit"
_KEYS_BY_ACTION: dict[Outcome | type[Exception], tuple[str, ...]] = {
    Outcome.LEFT: ("1", "left", "\x1b[d", "\x1bod", "\xe0k"),
    Outcome.RIGHT: ("2", "right", "\x1b[c", "\x1boc", "\xe0m"),
    Outcome.TIE: ("t", "tie"),
    Outcome.SKIP: ("s", "skip"),
    Undo: ("u", "undo", "\x7f", "\x08"),
    Quit: ("q", "quit"),
}
_ACTION_BY_KEY = {key: action for action, keys in _KEYS_BY_ACTION.items() for key in keys}
# An escape sequence, such as an arrow key's, or one character.
_KEY_PATTERN = re.compile(r"\x1b[\[O][0-9;]*[A-Za-z~]|.", re.DOTALL)
_END_OF_INPUT = "\x04"


class HumanOracle(Oracle, kind="Human"):
    """A person at the terminal, who presses one key for each vote.

    Args:
        question: The text shown above each pair, and above its query or prompt.
        judge: The name that is logged with each answer.
        fresh: Whether repeating a question gives new evidence.
    """

    interactive = True

    def __init__(
        self, question: str = "Which is better?", judge: str | None = None, fresh: bool = False
    ) -> None:
        self.question = question
        self.judge = judge
        self.fresh = fresh
        self._progress = ""
        self._console = Console(stderr=True, highlight=False)
        self._keys: Generator[str] | None = None

    def settings(self) -> Mapping[str, Any]:
        return {"question": self.question, "judge": self.judge}

    def show_progress(self, text: str) -> None:
        self._progress = text

    def compare(self, left: Any, right: Any, context: Any = None) -> Answer:
        table = Table(box=box.ROUNDED, expand=True)
        for header in ("1", "2"):
            table.add_column(header, ratio=1, overflow="fold")
        table.add_row(Text(format_terminal_text(left)), Text(format_terminal_text(right)))
        title = Text.assemble(
            "\n", (escape_unprintable(self.question), "bold"), (f"  ({self._progress})", "dim")
        )
        panels = [] if context is None else [Panel(Text(format_terminal_text(context)))]
        self._console.print(title, *panels, table, Text(_KEY_HELP, "dim"))
        action = self._read_action()
        if not isinstance(action, Outcome):
            raise action
        return Answer(action, judge=self.judge)

    def _read_action(self) -> Outcome | type[Exception]:
        is_terminal = sys.stdin.isatty()
        if self._keys is None:
            self._keys = _read_terminal_keys() if is_terminal else _read_piped_tokens()
        for key in self._keys:
            if key.lower() in _ACTION_BY_KEY:
                return _ACTION_BY_KEY[key.lower()]
            # Ignoring a piped token would assign every later vote to the wrong pair.
            if not is_terminal:
                raise InputError(f"{format_value(key)} is not a vote. The choices are {_KEY_HELP}.")
        return Quit

    def close(self) -> None:
        if self._keys is not None:
            self._keys.close()
            self._keys = None


def _read_terminal_keys() -> Generator[str]:
    """Yield keys without waiting for Enter. Closing the generator restores the terminal."""
    if sys.platform == "win32":
        while True:
            yield click.getchar()
    descriptor = sys.stdin.fileno()
    with ExitStack() as cleanup:
        # Set for the whole run, so that a key pressed between prompts is neither echoed nor lost.
        previous_mode = tty.setcbreak(descriptor, termios.TCSANOW)
        cleanup.callback(termios.tcsetattr, descriptor, termios.TCSAFLUSH, previous_mode)
        # The shell resets the terminal after Ctrl-Z. Only the main thread may set a handler.
        with suppress(ValueError):
            previous_handler = signal.signal(
                signal.SIGCONT, lambda *_: tty.setcbreak(descriptor, termios.TCSANOW)
            )
            cleanup.callback(signal.signal, signal.SIGCONT, previous_handler or signal.SIG_DFL)
        while text := os.read(descriptor, 1024).decode(errors="replace"):
            for key in _KEY_PATTERN.findall(text):
                if key == _END_OF_INPUT:
                    return
                yield key


def _read_piped_tokens() -> Generator[str]:
    """Yield the tokens of stdin, read by line so that a program can answer interactively."""
    for line in sys.stdin:
        yield from line.lstrip("\ufeff").replace(",", " ").split()
