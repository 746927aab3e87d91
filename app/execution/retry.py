"""When a question is sent again after a transient error."""

import random
from typing import NamedTuple

from duelrank.core.errors import TryAgain
from duelrank.core.questions import Questions

INITIAL_DELAY = 0.5
MAX_DELAY = 120.0


class _ErrorStreak(NamedTuple):
    length: int
    success_count: int  # of all calls, at the streak's last error


class Pause:
    """The time until which a service has asked for no calls. Concurrent runs share it."""

    def __init__(self) -> None:
        self.end_time = 0.0


class RetryQueue:
    """Exponential back-off for each question. A delay that the service requests holds back all.

    `now` is always the time in seconds on a monotonic clock.

    Args:
        pause: Where a requested delay is kept.
    """

    def __init__(self, pause: Pause) -> None:
        self._entries: list[tuple[float, Questions]] = []  # sorted by due time
        self._pause = pause
        self._success_count = 0
        self._streaks: dict[tuple[int, ...], _ErrorStreak] = {}
        self._rng = random.Random()

    def __len__(self) -> int:
        return len(self._entries)

    def is_paused(self, now: float) -> bool:
        """Return whether calls are paused at the time `now`."""
        return now < self._pause.end_time

    def record_success(self, questions: Questions) -> None:
        """Count a successful call, and reset the failure streak of `questions`."""
        self._success_count += 1
        if self._streaks:
            self._streaks.pop(_get_key(questions), None)

    def schedule_retry(self, questions: Questions, error: TryAgain, now: float) -> float | None:
        """Queue `questions` after `error`, and return the delay, or None if no attempt is left.

        The delay is in seconds from the time `now`.
        """
        streak = self._streaks.get(_get_key(questions), _ErrorStreak(0, 0))
        # Being rate-limited while other calls succeed is contention, not an outage.
        is_contention = streak.success_count < self._success_count and not error.billed
        error_count = 1 if is_contention else streak.length + 1
        self._streaks[_get_key(questions)] = _ErrorStreak(error_count, self._success_count)
        if error_count >= error.tries or (error.wait or 0) > MAX_DELAY:
            return None
        if error.wait is None:
            delay = min(MAX_DELAY, INITIAL_DELAY * 2.0 ** min(error_count - 1, 30))
            delay *= self._rng.uniform(1, 1.25)
        else:
            delay = error.wait
            self._pause.end_time = max(self._pause.end_time, now + delay)
        self._entries.append((now + delay, questions))
        self._entries.sort(key=lambda entry: entry[0])
        return delay

    def get_delay(self, now: float) -> float | None:
        """Return the seconds from `now` until any pause ends and any retry is due, or else None."""
        if not self._entries:
            return self._pause.end_time - now if self.is_paused(now) else None
        return max(0, max(self._entries[0][0], self._pause.end_time) - now)

    def pop_due_questions(self, now: float) -> Questions | None:
        """Remove and return the first questions whose retry is due at `now`, or None."""
        return self._entries.pop(0)[1] if self.get_delay(now) == 0 else None


def _get_key(questions: Questions) -> tuple[int, ...]:
    contexts = () if questions.context_ids is None else (questions.context_ids,)
    return tuple(int(ids[0]) for ids in (*questions.item_ids, *contexts))
