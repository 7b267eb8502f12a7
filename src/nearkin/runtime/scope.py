"""Keeps things open for as long as a verb runs, such as the commit of an index that it reads."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_held: ContextVar[list[contextlib.AbstractContextManager[Any]]] = ContextVar("held")


def run(work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `work`, and then leave every context that it has asked to `hold`."""
    held: list[contextlib.AbstractContextManager[Any]] = []
    token = _held.set(held)
    try:
        return work(*args, **kwargs)
    finally:
        _held.reset(token)
        while held:
            held.pop().__exit__(None, None, None)


def hold(context: contextlib.AbstractContextManager[T]) -> T:
    """Enter a context until the work that is being `run` ends."""
    held = _held.get()
    value = context.__enter__()
    held.append(context)
    return value
