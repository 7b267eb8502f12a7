"""Fetches feeds and pages by their addresses, within limits of time and size."""

from __future__ import annotations

import base64
import contextlib
import ipaddress
import mimetypes
import queue
import re
import socket
import threading
import time
import urllib.parse
from collections.abc import Mapping
from typing import Any, NamedTuple

from nearkin.errors import InputError
from nearkin.runtime import feedback
from nearkin.sources import formats, streams
from nearkin.sources.files import MIB, File, endings
from nearkin.sources.walking import ARCHIVES, Unread

#: For one address, from the first connection to the last byte.
MOST_SECONDS = 30.0
MOST_BYTES = 64 * MIB
_AT_ONCE = 8
_BROKE_OFF = "the connection broke off"
#: Validators that a server may send, and the conditions that send them back.
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/xml", "text/xml")


class Address(str):
    """An http or https address that is to be fetched."""

    __slots__ = ()

    @property
    def name(self) -> str:
        """Without its password or fragment: what is stored and shown."""
        scheme, rest = self.partition("#")[0].split("://", 1)
        return f"{scheme.lower()}://{re.sub('^[^/?]*@', '', rest)}"


class Fetched(NamedTuple):
    found: File | Unread | None  #: None if it has not changed
    stamp: str | None = None  #: to pass to the next fetch


def is_address(text: Any) -> bool:
    return isinstance(text, str) and text[:8].lower().startswith(("http://", "https://"))


def fetch_all(stamps: Mapping[Address, str | None]) -> dict[Address, Fetched]:
    """A few at a time. A socket's own timeout would start again with every byte that drips in, so
    each fetch has a thread that can be left behind."""
    waiting, done = list(stamps), {}
    running: dict[Address, float] = {}  #: their deadlines
    arrivals: queue.SimpleQueue[tuple[Address, Fetched]] = queue.SimpleQueue()

    def work(address: Address, deadline: float) -> None:
        arrivals.put((address, _attempt(address, stamps[address], deadline)))

    with feedback.progress("Fetching", len(waiting)) as advance:
        while waiting or running:
            while waiting and len(running) < _AT_ONCE:
                address = waiting.pop(0)
                running[address] = time.monotonic() + MOST_SECONDS
                threading.Thread(target=work, args=(address, running[address]), daemon=True).start()
            oldest = next(iter(running))
            try:
                address, fetched = arrivals.get(timeout=max(running[oldest] - time.monotonic(), 0))
            except queue.Empty:
                address, fetched = oldest, _failed(oldest, _too_slow())
            if running.pop(address, None):
                done[address] = fetched
                advance(1)
    return done


def _failed(address: Address, cause: str) -> Fetched:
    return Fetched(Unread(address.name, InputError(f"{address.name} cannot be fetched: {cause}.")))


def _too_slow() -> str:
    return f"it takes more than {MOST_SECONDS:g} seconds, which is the limit"


def _attempt(address: Address, stamp: str | None, deadline: float) -> Fetched:
    import http.client
    import urllib.error

    try:
        return _fetch(address, stamp, deadline)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code == 304 and stamp:
            return Fetched(None, stamp)
        return _failed(
            address,
            f"the server says {error.code} {error.reason:.80}".splitlines()[0].strip(),
        )
    except http.client.IncompleteRead:
        return _failed(address, _BROKE_OFF)
    except InputError as error:
        return Fetched(Unread(address.name, error))
    except Exception as error:  # a server can make the libraries raise almost anything
        cause = getattr(error, "reason", error)
        if isinstance(cause, TimeoutError):
            return _failed(address, _too_slow())
        return _failed(address, str(getattr(cause, "strerror", None) or cause)[:200].rstrip("."))


def _fetch(address: Address, stamp: str | None, deadline: float) -> Fetched:
    import urllib.request

    headers = {"User-Agent": "nearkin", "Accept-Encoding": "gzip"}
    if stamp:
        headers.update([stamp.split(": ", 1)])  # type: ignore[list-item]
    parts = urllib.parse.urlsplit(address.name)
    path, query = (urllib.parse.quote(own, safe="%/:=&?~+!$,;'@()*[]") for own in parts[2:4])
    target = parts._replace(netloc=parts.netloc.encode("idna").decode(), path=path, query=query)
    request = urllib.request.Request(target.geturl(), headers=headers)
    if login := urllib.parse.urlsplit(address).netloc.rpartition("@")[0]:
        secret = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", f"Basic {secret}")

    with _opener().open(request, timeout=MOST_SECONDS) as response:
        content = bytearray()
        while (response.length or 0) + len(content) <= MOST_BYTES and (
            piece := response.read1(MIB)
        ):
            content += piece
            if time.monotonic() > deadline:
                raise TimeoutError
        if (response.length or 0) + len(content) > MOST_BYTES:
            raise OSError(f"it is larger than {MOST_BYTES // MIB} MiB, which is the limit")
        if response.length:
            raise OSError(_BROKE_OFF)
    given = [name for name in _VALIDATORS if response.headers[name]]
    stamp = f"{_VALIDATORS[given[0]]}: {response.headers[given[0]]}" if given else None
    return Fetched(_as_file(address.name, bytes(content), response.headers), stamp)


def _as_file(name: str, content: bytes, headers: Any) -> File:
    """The format is told by the first bytes, else by the address, else by the server."""
    file = File(name, len(content), content, label=headers.get_content_charset())
    kind, written = headers.get_content_type(), endings(urllib.parse.urlsplit(name).path)[0]
    claimed = ".rss" if kind in _FEED_TYPES else mimetypes.guess_extension(kind)
    usable = [own for own in (written, claimed) if own in formats.FORMATS or own in ARCHIVES]
    file.ending, file.compression = ".html" if kind == "text/html" else [*usable, ""][0], ""
    streams.identify(file)
    if not file.ending:
        raise InputError(f"{name} is {kind}, which nearkin does not read.")
    return file


def _opener() -> Any:
    """Only for http and https, and never from a public address to a private one."""
    import urllib.request

    class Redirects(urllib.request.HTTPRedirectHandler):
        def redirect_request(self, request: Any, *given: Any) -> Any:
            response, target = given[0], given[-1]
            response.close()  # or the base class would read a body of any length
            if not is_address(target) or (
                _is_private(target) and not _is_private(request.full_url)
            ):
                raise OSError(f"it redirects to {target[:100]}, which is not followed")
            return super().redirect_request(request, *given)

    return urllib.request.build_opener(Redirects)


def _is_private(address: str) -> bool:
    with contextlib.suppress(OSError):  # behind a proxy, names may not be known here
        found = socket.getaddrinfo(urllib.parse.urlsplit(address).hostname, None)
        return any(not ipaddress.ip_address(own[4][0]).is_global for own in found)
    return False
