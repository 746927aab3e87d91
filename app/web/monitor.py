"""The background task that watches a study's source and status, and reports their changes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from duelrank.core.errors import DuelrankError, InputError
from duelrank.core.utils.text import format_labels
from duelrank.web.items import ItemChange
from duelrank.web.standings import Standings
from duelrank.web.study import Study
from duelrank.web.write_queue import WriteQueue

_POLL_INTERVAL_SECONDS = 1.0
_SECONDS_PER_ITEM = 0.001  # added to the interval, since a scan reads the status of every file


class StudyMonitor:
    """Watches the study of `write_queue`, and passes what has changed to `print_message`."""

    def __init__(self, write_queue: WriteQueue, print_message: Callable[[str], None]) -> None:
        self._queue, self._print_message = write_queue, print_message
        self._standings = Standings(write_queue)
        self._source_error: str | None = None

    async def fetch_standings(self, allow_stale: bool = True) -> dict[str, Any]:
        """Return `Standings.fetch_data(allow_stale)`, with the error of the latest scan, if any."""
        data = await self._standings.fetch_data(allow_stale)
        return {**data, "source_error": self._source_error}

    async def scan_source(self) -> None:
        """Pause the items whose source has changed. If it cannot be read, keep the last scan."""
        try:
            await asyncio.to_thread(self._queue.study.scanner.scan_source)
            self._source_error = None
        except InputError as error:
            self._source_error = str(error)
        await self._queue.submit_job(Study.apply_latest_scan)

    async def watch_study(self) -> None:
        """Report the status, and then every change, until the task is cancelled."""
        reported_state, reported_changes = None, dict[str, ItemChange]()
        while True:
            with suppress(DuelrankError):  # the write queue has logged it
                await self.scan_source()
                status, changes = await self._queue.submit_job(
                    lambda study: (study.compute_status(), study.items.get_changes_by_label())
                )
                if labels := [label for label in changes if label not in reported_changes]:
                    self._print_message(
                        f"Warning: edited or removed, and no longer shown: {format_labels(labels)}."
                        " Withdraw or replace each on the organiser's page."
                    )
                reported_changes = changes
                if (state := (status.stop_reason, status.limits)) != reported_state:
                    await self._print_status()
                    reported_state = state
            item_count = len(self._queue.study.media.entries)
            await asyncio.sleep(_POLL_INTERVAL_SECONDS + item_count * _SECONDS_PER_ITEM)

    async def _print_status(self) -> None:
        data = await self.fetch_standings()
        sentences = [f"{data['headline']}.", data["reason"]]
        if data["confidence"] is not None:
            sentences.append(data["confidence_note"])
        if (split_half := data["reliability"]["split_half"]) is not None:
            sentences += [f"Split-half reliability is {split_half:.2f}.", data["reliability_note"]]
        self._print_message(" ".join(sentences))
