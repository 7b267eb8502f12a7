"""Starts the server."""

import contextlib
import importlib.util
import ipaddress
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from typing import Annotated, Unpack

from nearkin.errors import OptionError
from nearkin.options import FLAG, NAME, Kind, Option, Options, Source, verb
from nearkin.runtime import feedback

TOKEN_VARIABLE = "NEARKIN_TOKEN"

_PACKAGES = ("fastapi", "uvicorn", "python_multipart")
_PORT = Kind("a port from 0 to 65535", lambda value: value in range(1 << 16), int)
_SHORTEST_TOKEN = 16
#: A search needs the GIL some tens of times, and waits this long for a job to let go of it.
_SWITCH_INTERVAL = 0.0005


@verb
def serve(
    source: Source = None,
    *,
    host: Annotated[
        str, Option(NAME, "ADDRESS", "where to listen; any but this machine's own needs a token")
    ] = "127.0.0.1",
    port: Annotated[int, Option(_PORT, "N", "the port, or 0 for any that is free")] = 8765,
    token: Annotated[
        str | None,
        Option(
            NAME, "SECRET", f"what clients must send (default: ${TOKEN_VARIABLE}, or a new one)"
        ),
    ] = None,
    write: Annotated[bool, Option(FLAG, "", "let clients add and remove documents")] = False,
    **options: Unpack[Options],
) -> None:
    """Open a web page and an HTTP API over a source, or over files that are dropped on it.

    It runs until it is interrupted. Only a stored index is ever changed, and only with `write`.
    """
    if not all(map(importlib.util.find_spec, _PACKAGES)):
        raise OptionError("serve needs the extra web. Install it with: pip install 'nearkin[web]'")
    import secrets

    import uvicorn

    from nearkin.web.application import application
    from nearkin.web.collection import Collection

    token = token or os.environ.get(TOKEN_VARIABLE)
    if token and not (len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable()):
        raise OptionError(
            f"A token must be {_SHORTEST_TOKEN} or more ASCII letters, digits or signs."
        )
    with (
        _bound(host, port) as listener,
        _as_a_server(),
        Collection(source, options, write) as served,
    ):
        address, port = listener.getsockname()[:2]
        fragment = ""
        if not (token or ipaddress.ip_address(address).is_loopback):
            token = secrets.token_urlsafe(24)
            fragment = f"#token={token}"
        app = application(served, token, options)
        settings = uvicorn.Config(
            app,
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=1,
        )
        listener.listen()
        shown = f"[{address}]" if ":" in address else address
        feedback.notice(f"Serving {served} at http://{shown}:{port}/{fragment} until Ctrl-C.")
        with contextlib.closing(app.state.work):
            uvicorn.Server(settings).run([listener])


def _bound(host: str, port: int) -> socket.socket:
    """Before the source is read, so that a port in use costs no wait."""
    listener = None
    try:
        *kind, _, address = socket.getaddrinfo(host, port, proto=socket.IPPROTO_TCP)[0]
        listener = socket.socket(*kind)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener:
            listener.close()
        cause = getattr(error, "strerror", error)
        raise OptionError(
            f"Cannot listen on {host}, port {port}: {cause}. Give another --host or --port."
        ) from error
    return listener


@contextlib.contextmanager
def _as_a_server() -> Iterator[None]:
    """Threads take short turns, and being terminated cleans up as Ctrl-C does."""
    with contextlib.ExitStack() as undo:
        undo.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL)
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, before)
        yield
