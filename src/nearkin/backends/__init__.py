"""Where the blocks of a large job live, and who runs its tasks: this process, or Dask's workers."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from nearkin.backends.backend import Backend, Handle
from nearkin.backends.local import Local

__all__ = ["Backend", "Handle", "Local", "current", "using"]

_current: ContextVar[Backend | None] = ContextVar("backend", default=None)


def current() -> Backend:
    return _current.get() or Local(None)


@contextlib.contextmanager
def using(memory: str | int | None, scheduler: Any) -> Iterator[None]:
    """Use what these options ask for within the block."""
    backend: Backend = Local(memory)
    if scheduler is not None:
        from nearkin.backends.cluster import Cluster

        backend = Cluster(memory, scheduler)
    token = _current.set(backend)
    try:
        yield
    finally:
        _current.reset(token)
