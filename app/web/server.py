"""The ASGI application of a study, and the HTTP server that runs it."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from duelrank.core.errors import DuelrankError, InputError, StoreError
from duelrank.core.utils.text import escape_unstorable, format_value
from duelrank.web.keys import UnknownLinkError
from duelrank.web.monitor import StudyMonitor
from duelrank.web.routes.common import STATIC_DIRECTORY, create_page_response
from duelrank.web.routes.judge import JudgeRoutes
from duelrank.web.routes.organiser import OrganiserRoutes
from duelrank.web.security import SecurityMiddleware, ServerAddress
from duelrank.web.write_queue import WriteQueue

_MAX_BODY_BYTES = 64 * 1024


def create_app(
    write_queue: WriteQueue, address: ServerAddress, print_message: Callable[[str], None]
) -> ASGIApp:
    """Return the application that serves the study of `write_queue` at `address`.

    It calls `print_message` when the study finishes or reopens, and when an item changes.
    """
    monitor = StudyMonitor(write_queue, print_message)
    routes = [
        *JudgeRoutes(write_queue).create_routes(),
        *OrganiserRoutes(write_queue, monitor, address.base_url).create_routes(),
        Mount("/static", StaticFiles(directory=STATIC_DIRECTORY, follow_symlink=True)),
    ]
    handlers = dict.fromkeys((DuelrankError, HTTPException, ClientDisconnect), _handle_error)

    @asynccontextmanager
    async def run_monitor(_: Starlette) -> AsyncIterator[None]:
        task = asyncio.create_task(monitor.watch_study())
        yield
        task.cancel()

    app = Starlette(
        routes=routes,
        exception_handlers=handlers,
        lifespan=run_monitor,
        max_body_size=_MAX_BODY_BYTES,
    )
    return SecurityMiddleware(app, address)


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, InputError | ClientDisconnect):
        status, message = 404 if isinstance(error, UnknownLinkError) else 400, str(error)
    elif isinstance(error, StoreError):
        status, message = 503, str(error)
    else:
        status, message = 500, "The study cannot select a pair. The server's log has the details."
    if status == 404 and "text/html" in request.headers.get("accept", ""):
        return create_page_response("missing", status)
    return JSONResponse({"error": escape_unstorable(message)}, status)


def create_listener(host: str, port: int) -> socket.socket:
    """Return a TCP socket that listens on `host` and `port`. Port 0 selects a free port."""
    try:
        family, *_, socket_address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(socket_address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {format_value(host)}, port {port}: {reason}. "
            "Change --host or --port."
        ) from error
    # asyncio disables Nagle's algorithm, which adds 40 ms, only if the protocol is IPPROTO_TCP.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())


def create_server(app: ASGIApp) -> uvicorn.Server:
    """Return an HTTP server for `app` that has not been started."""
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # URLs contain secrets
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=120,  # longer than the usual interval between a judge's votes
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def run_server(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` on `listener` until the process is interrupted."""
    with suppress(KeyboardInterrupt):
        create_server(app).run([listener])
