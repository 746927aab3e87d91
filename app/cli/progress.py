"""The start message and the progress bar of a session in the terminal."""

import sys
from contextlib import ExitStack
from time import monotonic

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from duelrank.cli.output import print_message
from duelrank.cli.process_setup import reduce_gc_pauses
from duelrank.core.utils.text import format_count
from duelrank.execution.progress import format_progress
from duelrank.session.controller import SessionController
from duelrank.session.resume import StartMode

_REFRESH_INTERVAL = 0.05  # seconds


class ProgressDisplay:
    """A `ProgressCallback` that prints a start message, then updates a bar until `stack` closes."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._has_started = False
        self._bar: Progress | None = None
        self._next_refresh_time = 0.0

    def __call__(self, controller: SessionController) -> None:
        if not self._has_started:
            self._has_started = True
            self._start_display(controller)
        if self._bar is not None and monotonic() >= self._next_refresh_time:
            self._next_refresh_time = monotonic() + _REFRESH_INTERVAL
            completed, text = _estimate_completion(controller), format_progress(controller)
            self._bar.update(self._bar.task_ids[0], completed=completed, description=text)

    def _start_display(self, controller: SessionController) -> None:
        print_message(_format_start_message(controller))
        if reused_count := controller.log.spend.reused:
            answers = format_count(reused_count, "answer")
            print_message(f"It reuses {answers} from other sessions, at no cost.")
        if controller.config.oracle.interactive:
            reduce_gc_pauses()
        elif sys.stderr.isatty():
            columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True)
            self._stack.enter_context(self._bar).add_task("", total=1)


def _format_start_message(controller: SessionController) -> str:
    if controller.start_mode is StartMode.NEW_SESSION:
        return f"Started session {controller.name}. {controller.start_notice or ''}".strip()
    if controller.is_finished:
        hint = "" if controller.config.name else " --new starts a new session."
        return f"Session {controller.name} has finished; showing its result.{hint}"
    comparisons = format_count(controller.log.spend.comparisons, "comparison")
    message = f"Continuing session {controller.name} from {comparisons}"
    if controller.start_mode is StartMode.NEW_LEG:
        return f"{message}, in a new leg ({controller.log.leg.reason})."
    return f"{message}."


def _estimate_completion(controller: SessionController) -> float:
    """Return the fraction reached of the nearest stop condition, at most 0.99."""
    goal, progress = controller.log.leg.plan.goal, controller.progress
    conditions = (
        (controller.log.spend.comparisons, goal.budget),
        (controller.cost, goal.max_cost),
        (progress.confidence if progress else 0, goal.target_confidence),
    )
    return min(0.99, max((value / limit for value, limit in conditions if limit), default=0))
