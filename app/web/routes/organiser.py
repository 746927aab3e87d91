"""The endpoints under the organiser's link."""

import asyncio
import codecs
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from duelrank.analysis.study import StudyLimits
from duelrank.core.errors import InputError
from duelrank.core.prior_arrays import NO_PRIOR_UPDATE
from duelrank.core.result import COLUMNS
from duelrank.core.utils.text import escape_unstorable, format_value
from duelrank.core.utils.validation import validate_integer
from duelrank.storage.files.export import format_csv
from duelrank.storage.files.source import normalize_text
from duelrank.web.config import resolve_source_prior
from duelrank.web.items import NewItems, load_entry, resolve_file_names
from duelrank.web.keys import verify_secret
from duelrank.web.monitor import StudyMonitor
from duelrank.web.routes.common import create_page_response, read_json_fields
from duelrank.web.source import SourceScan
from duelrank.web.study import MAX_JUDGES, Study
from duelrank.web.write_queue import WriteQueue
lazy from duelrank.import_export import export_votes

type Endpoint = Callable[[Request], Awaitable[Response]]

# The "link" column is omitted because it contains secrets.
_JUDGE_COLUMNS = (
    *("judge", "votes", "skips", "seconds", "left_share"),
    *("reliability", "doubt", "infit", "flag", "excluded"),
)


class OrganiserRoutes:
    """The organiser's endpoints for the study of `write_queue` and its `monitor`.

    Links start with `base_url`.
    """

    def __init__(self, write_queue: WriteQueue, monitor: StudyMonitor, base_url: str) -> None:
        self._queue, self._study, self._base_url = write_queue, write_queue.study, base_url
        self._monitor = monitor

    def create_routes(self) -> list[Route]:
        return [
            self._create_route("GET", "", self._get_page),
            self._create_route("GET", "/standings", self._get_standings),
            self._create_route("GET", "/votes.csv", self._export_votes),
            self._create_route("GET", "/ranking.csv", self._export_ranking),
            self._create_route("GET", "/judges.csv", self._export_judges),
            self._create_route("POST", "/judges", self._add_judges),
            self._create_route("POST", "/exclude", self._set_excluded),
            self._create_route("POST", "/items", self._add_typed_items),
            self._create_route("POST", "/reread", self._add_source_items),
            self._create_route("POST", "/withdraw", self._set_withdrawn),
            self._create_route("POST", "/replace", self._replace_item),
            self._create_route("POST", "/limits", self._set_limits),
        ]

    def _create_route(self, method: str, path: str, endpoint: Endpoint) -> Route:
        async def authorize_request(request: Request) -> Response:
            verify_secret(request.path_params["secret"], self._study.keys.organiser_secret)
            return await endpoint(request)

        return Route(f"/organiser/{{secret}}{path}", authorize_request, methods=[method])

    async def _get_page(self, _: Request) -> Response:
        return create_page_response("organiser")

    async def _get_standings(self, _: Request) -> Response:
        return JSONResponse({**await self._monitor.fetch_standings(), "base": self._base_url})

    async def _export_votes(self, _: Request) -> Response:
        config = self._study.config
        # The lambda defers the lazy import to the worker thread.
        content = await asyncio.to_thread(lambda: export_votes(config.store, config.name))
        return _create_csv_response(content)

    async def _export_ranking(self, _: Request) -> Response:
        return await self._export_table("items", COLUMNS)

    async def _export_judges(self, _: Request) -> Response:
        return await self._export_table("judges", _JUDGE_COLUMNS)

    async def _export_table(self, name: str, columns: tuple[str, ...]) -> Response:
        records = (await self._monitor.fetch_standings(allow_stale=False))[name]
        rows = [[record.get(column) for column in columns] for record in records]
        return _create_csv_response(format_csv([columns, *rows]).encode())

    async def _add_judges(self, request: Request) -> Response:
        """Add a judge for each line of the field `names`, and `count` unnamed judges."""
        text, count = await read_json_fields(request, names=str | None, count=int | None)
        unnamed_count = validate_integer("count", count or 0, 0, MAX_JUDGES)
        names = [*_split_lines(text or ""), *[None] * unnamed_count]

        def add_judges(study: Study) -> dict[str, Any]:
            added_count = len(study.add_judges(names))
            warning = study.compute_status().describe_judge_shortage()
            return {"added": added_count, "warning": warning}

        return JSONResponse(await self._queue.submit_job(add_judges))

    async def _set_limits(self, request: Request) -> Response:
        values = await read_json_fields(
            request, budget=int | None, quota=int | None, confidence=int | float | None
        )
        await self._queue.submit_job(lambda study: study.set_limits(StudyLimits(*values)))
        return JSONResponse({})

    async def _set_excluded(self, request: Request) -> Response:
        name, is_excluded = await read_json_fields(request, judge=str, excluded=bool)
        await self._queue.submit_job(lambda study: study.set_excluded(name, is_excluded))
        return JSONResponse({})

    async def _set_withdrawn(self, request: Request) -> Response:
        label, is_withdrawn = await read_json_fields(request, item=str, withdrawn=bool)
        await self._queue.submit_job(lambda study: study.items.set_withdrawn(label, is_withdrawn))
        return JSONResponse({})

    async def _replace_item(self, request: Request) -> Response:
        (label,) = await read_json_fields(request, item=str)
        scan = await asyncio.to_thread(self._study.scanner.scan_source)
        if label not in scan.hashes:
            raise InputError(f"{self._study.config.source} has no item {format_value(label)}.")
        entry = await asyncio.to_thread(load_entry, scan, label)

        def replace_item(study: Study) -> None:
            study.items.replace_item(label, entry)
            study.apply_latest_scan()

        await self._queue.submit_job(replace_item)
        return JSONResponse({})

    async def _add_typed_items(self, request: Request) -> Response:
        """Add each line of the field `items`: the source's item of that name, or else the text."""
        (text,) = await read_json_fields(request, items=str)
        if not (labels := _split_lines(text)):
            raise InputError("The list of items is empty. Enter one item per line.")
        await self._monitor.scan_source()
        scan = self._study.scanner.latest_scan
        if self._study.scanner.is_directory:
            labels = resolve_file_names(labels, scan)
        return await self._add_items(scan, list(dict.fromkeys(labels)))

    async def _add_source_items(self, _: Request) -> Response:
        scan = await asyncio.to_thread(self._study.scanner.scan_source)
        await self._queue.submit_job(Study.apply_latest_scan)
        return await self._add_items(scan, scan.items.labels)

    async def _add_items(self, scan: SourceScan, labels: list[str]) -> Response:
        if scan.responses is not None:
            raise InputError("To add systems or prompts, add rows to the table and restart.")
        new_labels = await self._queue.submit_job(lambda study: study.items.find_new_labels(labels))

        def load_items() -> tuple[NewItems, NewItems]:
            in_source = [label for label in new_labels if label in scan.hashes]
            typed = [label for label in new_labels if label not in scan.hashes]
            config = self._study.config
            prior = resolve_source_prior(config, scan.items) if in_source else NO_PRIOR_UPDATE
            return NewItems.from_source(scan, in_source, prior), NewItems.from_text(typed)

        batches = await asyncio.to_thread(load_items)

        def add_items(study: Study) -> dict[str, Any]:
            added_count = study.items.add_items(*batches)
            warning = study.compute_status().describe_item_shortage(added_count)
            return {"added": added_count, "warning": warning if added_count else None}

        return JSONResponse(await self._queue.submit_job(add_items))


def _split_lines(text: str) -> list[str]:
    return list(filter(None, map(normalize_text, escape_unstorable(text).split("\n"))))


def _create_csv_response(content: bytes) -> Response:
    # Without a byte order mark, Excel decodes a file with the system's legacy code page.
    headers = {"content-disposition": "attachment"}
    return Response(codecs.BOM_UTF8 + content, headers=headers, media_type="text/csv")
