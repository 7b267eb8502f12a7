"""Decides which requests are answered at all, and keeps other sites from using the answers."""

from __future__ import annotations

import contextlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nearkin.sources.files import MIB
from nearkin.web.replies import refusal

LARGEST_BODY, LARGEST_UPLOAD = 64 * MIB, 512 * MIB
MOST_REQUESTS = 256
UPLOAD_PATH, HEALTH_PATH = "/api/files", "/api/health"

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; "
        b"frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._requests = app, 0
        self._authorization = token and f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        most, size = LARGEST_UPLOAD if scope["path"] == UPLOAD_PATH else LARGEST_BODY, 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            _check_size(size, most)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            self._admit(scope["path"], Headers(scope=scope), most)
        except HTTPException as error:
            return await refusal(error)(scope, receive, marked)
        self._requests += 1
        try:
            await self._app(scope, counted, marked)
        finally:
            self._requests -= 1
        return None

    def _admit(self, path: str, headers: Headers, most: int) -> None:
        """The page's own files hold no data, and anyone may have them."""
        host = headers.get("host", "").lower()
        # A site can point its own name at this machine, but it cannot know a token.
        if not (self._authorization or _is_loopback(host)):
            raise HTTPException(403, "This server answers only to localhost. Give it a --token.")
        public = path in ("/", HEALTH_PATH) or path.startswith("/page/")
        origin = headers.get("origin", f"http://{host}").lower()
        foreign = not public and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or origin not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "Requests from other sites are refused.")
        given = headers.get("authorization", "").encode("latin-1")
        if self._authorization and not (public or hmac.compare_digest(given, self._authorization)):
            raise HTTPException(
                401,
                "Send the server's token, in the header Authorization: Bearer TOKEN.",
                {"WWW-Authenticate": "Bearer"},
            )
        _check_size(int(headers.get("content-length", 0)), most)
        if self._requests >= MOST_REQUESTS:
            raise busy(f"{MOST_REQUESTS} requests are under way, which is the limit.")


def busy(message: str) -> HTTPException:
    return HTTPException(429, f"{message} Try again in a moment.", {"Retry-After": "1"})


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise HTTPException(
            413, f"The request is past the limit of {most // MIB} MiB. Send it in parts."
        )


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return "@" not in host and (name == "localhost" or ipaddress.ip_address(name).is_loopback)
    return False
