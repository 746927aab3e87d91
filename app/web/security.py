"""The hosts and origins that the server accepts, and the security headers of its responses."""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import attrs
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_value

_LOOPBACK_HOSTS = frozenset(("localhost", "127.0.0.1", "::1"))
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SECURITY_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        # A PDF is shown from a blob, whose frame inherits this policy.
        "frame-src 'self' blob:; object-src blob:; frame-ancestors 'self'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",  # a page's URL contains its secret
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex",
}


@attrs.frozen
class ServerAddress:
    """`base_url` is the prefix of every link. `allowed_hosts` are the valid Host header names."""

    base_url: str
    allowed_hosts: frozenset[str]
    is_loopback: bool

    @classmethod
    def from_listener(cls, listener: socket.socket, host: str, url: str | None) -> ServerAddress:
        """Return the address of `listener`, bound to `host`. `url` is its public origin, if any."""
        bound_address, port = listener.getsockname()[:2]
        ip_address = ipaddress.ip_address(bound_address)
        hostname = (socket.gethostname() if ip_address.is_unspecified else host).lower()
        url_host = f"[{hostname}]" if ":" in hostname else hostname
        base_url = url or f"http://{url_host}:{port}"
        allowed_hosts = {*_LOOPBACK_HOSTS, hostname, str(urlsplit(base_url).hostname)}
        if ip_address.is_unspecified:
            allowed_hosts.add(f"{hostname}.local")
        return cls(base_url, frozenset(allowed_hosts), ip_address.is_loopback)


def normalize_origin(url: str) -> str:
    """Return `url` as in an Origin header. Raise `InputError` if it is not an HTTP(S) origin."""
    with suppress(ValueError):
        parts = urlsplit(url.strip().lower())
        is_origin = not (parts.path.strip("/") or parts.query or parts.fragment or parts.username)
        if parts.scheme in _DEFAULT_PORTS and parts.hostname and is_origin and parts.port != 0:
            netloc = parts.netloc.encode("idna").decode()
            return f"{parts.scheme}://{netloc.removesuffix(f':{_DEFAULT_PORTS[parts.scheme]}')}"
    raise InputError(
        "--url must be a scheme and a host, such as https://study.example.org, got "
        f"{format_value(url)}."
    )


class SecurityMiddleware:
    """Adds security headers to `app`, and rejects hosts and origins other than `address`."""

    def __init__(self, app: ASGIApp, address: ServerAddress) -> None:
        self._app, self._address = app, address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        handler = self._check_request(scope) or self._app
        await handler(scope, receive, send_with_headers)

    def _check_request(self, scope: Scope) -> JSONResponse | None:
        """Return the error response for the request in `scope`, or None if it is allowed."""
        headers = Headers(scope=scope)
        if not self._is_allowed_host(host := headers.get("host", ""), scope):
            message = "This host name is not allowed. The organiser can add it with --url."
            return JSONResponse({"error": message}, 421)
        is_safe_method = scope["method"] in ("GET", "HEAD")
        # Navigation from a link in an email is cross-site too, and must be allowed.
        is_navigation = is_safe_method and headers.get("sec-fetch-dest") == "document"
        is_cross_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        allowed_origins = None, f"http://{host}", f"https://{host}", self._address.base_url
        if (is_cross_site and not is_navigation) or headers.get("origin") not in allowed_origins:
            return JSONResponse({"error": "Cross-site requests are not allowed."}, 403)
        # Forms cannot send this media type, and cross-origin scripts need a CORS preflight for it.
        media_type = headers.get("content-type", "").partition(";")[0]
        if not is_safe_method and media_type != "application/json":
            return JSONResponse({"error": "Content-Type must be application/json."}, 415)
        return None

    def _is_allowed_host(self, host: str, scope: Scope) -> bool:
        """Return whether the Host header `host` names this server, to prevent DNS rebinding."""
        with suppress(ValueError):
            parts = urlsplit(f"//{host}")
            allowed_hosts = scope["server"][0], *self._address.allowed_hosts
            is_well_formed = parts.netloc == host and parts.username is None
            return is_well_formed and parts.hostname in allowed_hosts
        return False
