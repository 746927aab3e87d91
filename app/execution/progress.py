"""Reporting the progress of a run."""

import logging
import time
from collections.abc import Callable

from duelrank.core.utils.text import format_count
from duelrank.session.controller import SessionController

type ProgressCallback = Callable[[SessionController], None]
"""Called once the session is open, and after each commit."""

_LOG_INTERVAL = 1.0  # seconds

logger = logging.getLogger(__name__)


class ProgressLogger:
    """The default `ProgressCallback`, which logs at INFO level once per `_LOG_INTERVAL`."""

    def __init__(self) -> None:
        self._next_log_time = 0.0

    def __call__(self, controller: SessionController) -> None:
        if not controller.config.emits_events or not logger.isEnabledFor(logging.INFO):
            return
        if (now := time.monotonic()) >= self._next_log_time:
            self._next_log_time = now + _LOG_INTERVAL
            logger.info("%s", format_progress(controller))


def format_progress(controller: SessionController) -> str:
    """Return the comparisons, cost and confidence of `controller`, each with its limit."""
    goal, comparisons = controller.log.leg.plan.goal, controller.log.spend.comparisons
    if goal.budget is None:
        parts = [format_count(comparisons, "comparison")]
    else:
        parts = [f"{comparisons:,} of {format_count(goal.budget, 'comparison')}"]
    if controller.cost:
        limit = f" of {goal.max_cost:g}" if goal.max_cost else ""
        parts.append(f"cost {controller.cost:.4g}{limit}")
    if controller.progress is not None:
        limit = f" of {goal.target_confidence:g}" if goal.target_confidence else ""
        parts.append(f"confidence {controller.progress.confidence:.2f}{limit}")
    return ", ".join(parts)
