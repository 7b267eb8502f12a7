"""Runs requests on threads. Searches have their own, so that no long job holds them up."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from nearkin.errors import NearkinError, OutputError
from nearkin.options import Options, running
from nearkin.runtime import feedback, scope
from nearkin.web.collection import ReadOnlyError
from nearkin.web.guard import busy
from nearkin.web.replies import reply

MOST_JOBS = 2
#: Rows in a result, and pairs that a job may hold on its way to one.
MOST_ROWS, MOST_PAIRS = 1_000_000, 32_000_000

_SEARCH_THREADS = 4

Call = Callable[[], dict[str, Any] | Response]


class _Watcher(feedback.Quiet):
    """Collects a request's notices, and stops its work once that is too large or unwanted."""

    def __init__(self, most_pairs: int) -> None:
        self.notices: dict[str, None] = {}
        self.wanted, self._most_pairs = True, most_pairs

    def notice(self, message: str) -> None:
        self.notices[message] = None

    def holding(self, pairs: int) -> None:
        check_rows(pairs, self._most_pairs)

    @contextlib.contextmanager
    def progress(self, activity: str, total: float) -> Iterator[feedback.Advance]:
        def advance(amount: float) -> None:
            if not self.wanted:
                raise HTTPException(400, "The client has left.")

        yield advance


def check_rows(count: int, most: int) -> None:
    if count > most:
        raise HTTPException(
            413,
            f"This would give over {most:,} rows, which is the limit. Raise threshold, lower k, or "
            "run the command instead.",
        )


class Work:
    def __init__(self, options: Options, told: Callable[[str], str]) -> None:
        self._options, self._told = options, told
        self._searches = ThreadPoolExecutor(_SEARCH_THREADS, "nearkin-search")
        self._jobs = ThreadPoolExecutor(MOST_JOBS, "nearkin-job")
        self._running: set[_Watcher] = set()

    async def quickly(self, call: Call) -> Response:
        """For work that takes about as long as a search. It waits its turn."""
        run = asyncio.get_running_loop().run_in_executor
        return await run(
            self._searches,
            self._answer,
            call,
            _Watcher(MOST_ROWS),
            {"threads": self._options.get("threads")},
        )

    async def as_job(self, call: Call, request: Request, *, listing: bool = False) -> Response:
        """It is refused if it cannot start now. With `listing`, each pair becomes a row."""
        if len(self._running) >= MOST_JOBS:
            raise busy(f"{MOST_JOBS} long jobs are running, which is the limit.")
        watcher, loop = _Watcher(MOST_ROWS if listing else MOST_PAIRS), asyncio.get_running_loop()
        self._running.add(watcher)
        job = loop.run_in_executor(self._jobs, self._answer, call, watcher, self._options)
        job.add_done_callback(lambda _: self._running.discard(watcher))
        leaving = asyncio.create_task(_departure(request, watcher))
        try:
            return await job
        except asyncio.CancelledError as error:  # or Uvicorn logs it as a fault
            raise HTTPException(503, "The server is stopping.") from error
        finally:
            watcher.wanted = False
            leaving.cancel()

    def close(self) -> None:
        for pool in (self._searches, self._jobs):
            pool.shutdown(wait=False, cancel_futures=True)

    def _answer(self, call: Call, watcher: _Watcher, options: Mapping[str, Any]) -> Response:
        try:
            with feedback.listening(watcher), running(options):
                content = scope.run(call)
        except NearkinError as error:
            status = {ReadOnlyError: 403, OutputError: 409}.get(type(error), 400)
            raise HTTPException(status, self._told(str(error))) from error
        except MemoryError as error:
            raise HTTPException(413, "Out of memory. Raise threshold, or lower k.") from error
        if isinstance(content, Response):
            return content
        notices = list(map(self._told, watcher.notices))
        return reply(content | {"notices": notices} if notices else content)


async def _departure(request: Request, watcher: _Watcher) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    watcher.wanted = False
