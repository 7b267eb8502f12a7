"""What nearkin says while it works: notices, remarks and progress.

In Python, notices and remarks go to the `nearkin` logger and progress is not shown. The command
installs a listener of its own.
"""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
Advance = Callable[[float], None]


class Listener:
    """Hears about one call's work, possibly from several threads."""

    def notice(self, message: str) -> None:
        logging.getLogger("nearkin").warning(message)

    def remark(self, message: str) -> None:
        logging.getLogger("nearkin").info(message)

    def missed(self, message: str) -> None:
        self.notice(message)

    def holding(self, pairs: int) -> None:
        """A listener may stop the work here, or at any step of its progress, by raising."""

    @contextlib.contextmanager
    def progress(self, activity: str, total: float) -> Iterator[Advance]:
        yield lambda amount: None


class Quiet(Listener):
    def notice(self, message: str) -> None:
        """Nobody hears of it."""

    def remark(self, message: str) -> None:
        """Nor of this."""


_listener = ContextVar("listener", default=Listener())  # noqa: B039 - it holds no state


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send everything that is said within the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def notice(message: str) -> None:
    """Tell of something in the input that bears on the result."""
    _listener.get().notice(message)


def remark(message: str) -> None:
    """Tell of a routine step or choice."""
    _listener.get().remark(message)


def missed(message: str) -> None:
    """Tell of something that was asked for, and that the work goes on without."""
    _listener.get().missed(message)


def unread(message: str) -> None:
    """Tell of an input that could not be read."""
    missed(f"Not read: {message}")


def holding(pairs: int) -> None:
    """Tell that a join is about to hold this many pairs in all."""
    _listener.get().holding(pairs)


def progress(activity: str, total: float) -> contextlib.AbstractContextManager[Advance]:
    """Track a stage of work. The block gets a function to call with each amount done."""
    return _listener.get().progress(activity, total)


def overheard(work: Callable[[T], R], item: T) -> tuple[R, list[str]]:
    """A result with its notices, for a caller whose listener is in another process."""
    notices: list[str] = []

    class Recorder(Listener):
        def notice(self, message: str) -> None:
            notices.append(message)

    with listening(Recorder()):
        return work(item), notices


def retold(result: R, notices: list[str]) -> R:
    for message in notices:
        notice(message)
    return result


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
