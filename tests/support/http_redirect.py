"""Routes HTTP requests to a mock server, so that a stored `base_url` needs no fixed port."""

import os
from contextlib import contextmanager
from unittest import mock

import httpx2

STORED_BASE_URL = "http://judge.invalid/v1"


@contextmanager
def redirect_requests(server):
    """Send every request of the OpenAI SDK to `server`, regardless of its URL."""
    handle_request = httpx2.HTTPTransport.handle_request

    def redirect(transport, request):
        request.url = request.url.copy_with(host="127.0.0.1", port=server.server_port)
        return handle_request(transport, request)

    environment = {
        name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")
    }
    with (
        mock.patch.object(httpx2.HTTPTransport, "handle_request", redirect),
        mock.patch.dict(os.environ, environment, clear=True),
    ):
        yield
