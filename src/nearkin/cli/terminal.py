"""Notices and progress on standard error."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from nearkin.results.display import harmless
from nearkin.runtime.feedback import Advance, Listener

#: A job that ends within this many seconds shows no progress bar, and does not import one.
_PATIENCE = 0.5


class Terminal(Listener):
    def __init__(self) -> None:
        self.incomplete = False  #: whether some input was missed
        self._said: set[str] = set()
        self._show_from = time.monotonic() + _PATIENCE
        self._lock = threading.Lock()
        self._drawing = False  #: stages may be nested, and there is room for one bar

    def notice(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            print(harmless(message), file=sys.stderr)

    def remark(self, message: str) -> None:
        self.notice(message)

    def missed(self, message: str) -> None:
        self.incomplete = True
        self.notice(message)

    @contextlib.contextmanager
    def progress(self, activity: str, total: float) -> Iterator[Advance]:
        bar: Any = None
        done, watched = 0.0, sys.stderr.isatty()

        def advance(amount: float) -> None:
            nonlocal bar, done
            with self._lock:
                done += amount
                due = done < total and time.monotonic() > self._show_from
                if watched and due and not self._drawing:
                    bar, self._drawing = _start_bar(activity, total), True
                if bar:
                    bar.update(bar.task_ids[0], completed=done)

        # A stage's first step may be its longest, as with one slow server.
        timer = threading.Timer(_PATIENCE, advance, [0])
        try:
            if watched:
                timer.start()
            yield advance
        finally:
            timer.cancel()
            with self._lock:
                watched = False  # after Ctrl-C, a job that still runs must not start a bar
                if bar:
                    bar.stop()
                    self._drawing = False


def _start_bar(activity: str, total: float) -> Any:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, highlight=False)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    bar.add_task(activity, total=None if total == 1 else total)  # one step has no percentage
    bar.start()
    return bar
