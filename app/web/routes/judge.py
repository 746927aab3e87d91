"""The endpoints under a judge's link and the shared link, and those of item files."""

import asyncio
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from duelrank.core.errors import create_unknown_name_error
from duelrank.core.outcomes import Outcome
from duelrank.web.judge_view import describe_study, record_vote, refresh_view, undo_answer
from duelrank.web.keys import UnknownLinkError, verify_secret
from duelrank.web.routes.common import create_page_response, read_json_fields
from duelrank.web.study import Study
from duelrank.web.write_queue import WriteQueue

_OUTCOME_BY_CHOICE = {str(outcome): outcome for outcome in Outcome if outcome <= Outcome.SKIP}
_MAX_LATENCY_SECONDS = 24 * 3600


class JudgeRoutes:
    """The endpoints that judges use, for the study of `write_queue`."""

    def __init__(self, write_queue: WriteQueue) -> None:
        self._queue, self._study = write_queue, write_queue.study

    def create_routes(self) -> list[Route]:
        return [
            Route("/judge/{secret}", self._get_judge_page),
            Route("/judge/{secret}/next", self._assign_questions, methods=["POST"]),
            Route("/judge/{secret}/vote", self._record_vote, methods=["POST"]),
            Route("/judge/{secret}/undo", self._undo_answer, methods=["POST"]),
            Route("/join/{secret}", self._get_join_page),
            Route("/join/{secret}/study", self._describe_study),
            Route("/join/{secret}/enrol", self._add_judge, methods=["POST"]),
            Route("/item/{secret}", self._get_item_file),
        ]

    async def _get_judge_page(self, request: Request) -> Response:
        self._verify_judge_secret(request)
        return create_page_response("judge")

    async def _assign_questions(self, request: Request) -> Response:
        secret = self._verify_judge_secret(request)
        view = await self._queue.submit_job(
            lambda study: refresh_view(study, study.get_judge(secret))
        )
        return JSONResponse(view)

    async def _record_vote(self, request: Request) -> Response:
        secret = self._verify_judge_secret(request)
        number, revision, choice, seconds = await read_json_fields(
            request, number=int, revision=int | None, choice=str, seconds=int | float | None
        )
        choices = [name for name in _OUTCOME_BY_CHOICE if name != "tie" or self._study.allows_ties]
        if choice not in choices:
            raise create_unknown_name_error("choice", choice[:20], choices)
        if seconds is not None and not 0 <= seconds <= _MAX_LATENCY_SECONDS:
            seconds = None  # the vote is valid even if the client's clock is wrong

        outcome = _OUTCOME_BY_CHOICE[choice]

        def run_job(study: Study) -> dict[str, Any]:
            judge = study.get_judge(secret)
            return record_vote(study, judge, number, revision or 0, outcome, seconds)

        return JSONResponse(await self._queue.submit_job(run_job))

    async def _undo_answer(self, request: Request) -> Response:
        secret = self._verify_judge_secret(request)
        (position,) = await read_json_fields(request, undo=int)
        view = await self._queue.submit_job(
            lambda study: undo_answer(study, study.get_judge(secret), position)
        )
        return JSONResponse(view)

    async def _get_join_page(self, request: Request) -> Response:
        verify_secret(request.path_params["secret"], self._study.keys.shared_secret)
        return create_page_response("join")

    async def _describe_study(self, request: Request) -> Response:
        verify_secret(request.path_params["secret"], self._study.keys.shared_secret)
        return JSONResponse(await self._queue.submit_job(describe_study))

    async def _add_judge(self, request: Request) -> Response:
        verify_secret(request.path_params["secret"], self._study.keys.shared_secret)
        (name,) = await read_json_fields(request, name=str | None)
        judge = await self._queue.submit_job(lambda study: study.enrol_judge(name))
        return JSONResponse({"link": self._study.get_judge_path(judge), "judge": judge.name})

    async def _get_item_file(self, request: Request) -> Response:
        # The secret is only a dictionary key, so no part of the request becomes a file path.
        media = self._study.media
        item_id = media.item_ids_by_secret.get(request.path_params["secret"])
        if item_id is None or item_id in self._study.assignments.retracted.items:
            raise UnknownLinkError
        is_partial = "range" in request.headers or request.method == "HEAD"
        return await asyncio.to_thread(media.create_response, item_id, is_partial)

    def _verify_judge_secret(self, request: Request) -> str:
        """Return the secret in `request`. An invalid one is rejected before a job is queued."""
        secret: str = request.path_params["secret"]
        self._study.get_judge(secret)
        return secret
