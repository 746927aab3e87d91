"""A study whose items are systems, and whose judges see two responses to one prompt."""

from collections import Counter
from typing import Any

from duelrank.core.items import Items
from duelrank.core.session_state import AssignedQuestion
from duelrank.oracles.content import load_browser_content
from duelrank.session.log import SessionLog
from duelrank.storage.files.responses import ResponseColumns, read_responses
from duelrank.web.content import prepare_content
from duelrank.web.source import SourceScan, SourceScanner


class ResponseTableScanner(SourceScanner):
    """Reads the `columns` of the table of responses at `location`, once.

    A session takes changes to its responses only when it is opened.
    """

    def __init__(self, location: str, columns: ResponseColumns) -> None:
        self._columns = columns
        super().__init__(location)

    def scan_source(self) -> SourceScan:
        return self.latest_scan

    def _read_source(self) -> SourceScan:
        items, responses = read_responses(self._location, self._columns)
        assert responses.payloads is not None
        for payload in (*responses.contexts.payloads, *responses.payloads[responses.is_present]):
            load_browser_content(payload)  # rejects a text that is too large
        return SourceScan(Items(items.labels), dict.fromkeys(items.labels), responses)


class ResponsePresenter:
    """Presents the questions of the leaderboard in `log`, without the names of its systems."""

    has_files = False

    def __init__(self, log: SessionLog) -> None:
        self._log = log
        self._revisions = Counter(
            cell
            for block in log.state.response_blocks[1:]
            for cell in zip(block.item_ids.tolist(), block.context_ids.tolist(), strict=True)
        )

    def get_revision(self, assigned: AssignedQuestion) -> int:
        """Return a number that grows whenever a response of `assigned` changes."""
        return sum(self._revisions[item_id, assigned.context_id] for item_id in assigned.pair)

    def serialize_question(self, assigned: AssignedQuestion) -> dict[str, Any]:
        """Return the "context", "left" and "right" from which a page renders `assigned`."""
        assert self._log.responses is not None
        (payloads,) = self._log.responses.get_payloads(assigned.question)
        left, right = map(prepare_content, payloads.items)
        return {
            "context": prepare_content(payloads.context).data,
            "left": {"kind": left.kind, "content": left.data},
            "right": {"kind": right.kind, "content": right.data},
        }
