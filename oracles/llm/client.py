"""Sends one request to a chat server, and decides which server gets the API key."""

import asyncio
import ipaddress
import json
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from duelrank.core.errors import InputError, TryAgain, Unserved, create_missing_extra_error
from duelrank.oracles.llm.errors import Rejection, classify_error, find_embedded_error
from duelrank.oracles.redaction import redact_values

try:
    import httpx2
    import openai
except ImportError as error:
    raise create_missing_extra_error("An LLM judge", "the openai package", "llm") from error

_OPENAI_URL = "https://api.openai.com/v1"
_PATH = "/chat/completions"
_PUBLIC_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "user-agent",
}
_UNSENT_ERROR_TYPES = ("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError")

type Response = dict[str, Any] | Rejection


class ChatClient:
    """A synchronous and asynchronous client that never retries, so that every attempt is logged.

    Args:
        base_url: The server. By default $OPENAI_BASE_URL, or else OpenAI.
        key_env: The environment variable with the API key. By default the default server gets
            $OPENAI_API_KEY, and any other server gets no key.
    """

    def __init__(self, base_url: str | None, key_env: str | None) -> None:
        default_url = os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL
        self.url = _validate_url(base_url or default_url)
        self.is_openai = self.url == _OPENAI_URL
        self.is_local = _is_local(urlsplit(self.url).hostname or "")
        self._is_default_server = urlsplit(self.url)[:2] == urlsplit(default_url)[:2]
        self._key_env = key_env
        self._key_variable = key_env or ("OPENAI_API_KEY" if self._is_default_server else None)
        self._key = os.environ.get(self._key_variable or "", "").strip()
        self._lock = threading.Lock()
        self._sync_client: openai.OpenAI | None = None
        # An async client's connections belong to the event loop that opened them.
        self._async_clients: dict[asyncio.AbstractEventLoop, openai.AsyncOpenAI] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle neither the key nor connections: another process reads its own environment."""
        return type(self), (self.url, self._key_env)

    def redact_key(self, text: str) -> str:
        """Return `text` with the API key replaced."""
        return redact_values(text, self._key)

    def send_request(self, body: Mapping[str, Any], timeout: float) -> Response:
        """Post `body`, and return the completion or the server's rejection of this request.

        `timeout` is the maximum seconds without data from the server.

        Raises:
            TryAgain: The error is transient.
            Unserved: No request can succeed until the user acts.
        """
        self._check_key()
        try:
            result = self._get_sync_client().post(
                _PATH, body=body, cast_to=httpx2.Response, options={"timeout": timeout}
            )
        except (openai.APIStatusError, openai.APIConnectionError) as error:
            response = self._convert_error(error)
        else:
            response = self._parse_response(result)
        return _raise_if_error(response)

    async def send_request_async(self, body: Mapping[str, Any], timeout: float) -> Response:
        """As `send_request(body, timeout)`, on the running event loop."""
        self._check_key()
        try:
            result = await self._get_async_client().post(
                _PATH, body=body, cast_to=httpx2.Response, options={"timeout": timeout}
            )
        except (openai.APIStatusError, openai.APIConnectionError) as error:
            response = self._convert_error(error)
        else:
            response = self._parse_response(result)
        return _raise_if_error(response)

    async def close_async(self) -> None:
        """Close the connections of the running event loop. A later request opens new ones."""
        with self._lock:
            client = self._async_clients.pop(asyncio.get_running_loop(), None)
        if client is not None:
            await client.close()

    def _get_sync_client(self) -> openai.OpenAI:
        with self._lock:
            if self._sync_client is None:
                http_types = openai.DefaultHttpxClient, httpx2.HTTPTransport
                options = self._build_sdk_options(*http_types, self._set_headers)
                self._sync_client = openai.OpenAI(**options)
            return self._sync_client

    def _get_async_client(self) -> openai.AsyncOpenAI:
        loop = asyncio.get_running_loop()
        with self._lock:
            if loop not in self._async_clients:
                for closed_loop in [other for other in self._async_clients if other.is_closed()]:
                    del self._async_clients[closed_loop]
                http_types = openai.DefaultAsyncHttpxClient, httpx2.AsyncHTTPTransport
                options = self._build_sdk_options(*http_types, self._set_headers_async)
                self._async_clients[loop] = openai.AsyncOpenAI(**options)
            return self._async_clients[loop]

    def _build_sdk_options(
        self, client_type: type, transport_type: type, request_hook: object
    ) -> dict[str, Any]:
        http_options = {"follow_redirects": False, "event_hooks": {"request": [request_hook]}}
        if _is_loopback(urlsplit(self.url).hostname or ""):
            # With a transport of its own, the client ignores the proxy variables.
            http_options["transport"] = transport_type(limits=openai.DEFAULT_CONNECTION_LIMITS)
        try:
            http_client = client_type(**http_options)
        except ImportError, ValueError, httpx2.InvalidURL:  # the message may quote a password
            raise Unserved(
                "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. Its URL must "
                "start with http://, https:// or socks5://, and SOCKS needs: pip install socksio",
                kind="bad proxy",
            ) from None
        return {
            "base_url": self.url,
            "api_key": "unset",
            "max_retries": 0,
            "http_client": http_client,
        }

    def _set_headers(self, request: httpx2.Request) -> None:
        # The SDK adds headers from OPENAI_* variables, which are as private as the key.
        for name in list(request.headers):
            if name == "authorization" or not (self._is_default_server or name in _PUBLIC_HEADERS):
                del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    async def _set_headers_async(self, request: httpx2.Request) -> None:
        self._set_headers(request)

    def _check_key(self) -> None:
        if not self._key and (self._key_env or self.is_openai):
            raise Unserved(f"Set {self._key_variable} to your API key.", kind="no key")
        if not (self._key.isascii() and self._key.isprintable()):
            message = f"{self._key_variable} contains characters that are invalid in an API key."
            raise Unserved(message, kind="bad key")

    def _convert_error(
        self, error: openai.APIStatusError | openai.APIConnectionError
    ) -> Response | Unserved:
        if isinstance(error, openai.APIStatusError):
            return self._classify_error(error.response, error.body)
        kind = type(error.__cause__ or error).__name__
        if kind in _UNSENT_ERROR_TYPES:
            return TryAgain(f"{self.url} cannot be reached.", billed=False, tries=4, kind=kind)
        return TryAgain(f"No reply came from {self.url} ({kind}).", kind=kind)

    def _parse_response(self, response: httpx2.Response) -> Response | Unserved:
        completion: Any = response.text
        with suppress(ValueError, RecursionError):
            completion = json.loads(completion)
        if (error := find_embedded_error(completion)) is not None:
            return self._classify_error(response, error)
        return dict(completion)

    def _classify_error(self, response: httpx2.Response, error: Any) -> Rejection | Unserved:
        if isinstance(error, list) and error and isinstance(error[0], dict):  # as Google sends it
            error = error[0].get("error")
        if isinstance(error, dict) and isinstance(error.get("message"), str) and error["message"]:
            error = {**error, "message": self.redact_key(error["message"])}
        else:
            fields = error if isinstance(error, dict) else {}
            error = {**fields, "message": self.redact_key(str(error or "no reason"))}
        status, headers = response.status_code, response.headers
        return classify_error(self.url, status, headers, error, self._key_variable)


def _raise_if_error(response: Response | Unserved) -> Response:
    # Outside the `except` block, so that the SDK's error, which may quote the key, is not chained.
    if isinstance(response, Unserved):
        raise response
    return response


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _is_local(host: str) -> bool:
    """Return whether `host` is this machine or on a private network."""
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or _is_loopback(host) or host.endswith((".local", ".internal"))


def _validate_url(url: str) -> str:
    """An error does not quote `url`, which may contain a key."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable():
        raise InputError("base_url must be a URL such as http://localhost:8080/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            "base_url is stored, so it may contain no password or query. Put the key in an "
            "environment variable, and name that with -o key_env=NAME."
        )
    return url.rstrip("/")
