"""Runs slow parsers in processes, since they hold the GIL or are not thread-safe."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from nearkin.runtime import threads

T = TypeVar("T")
R = TypeVar("R")

#: Starting processes takes about this many seconds, so that much work is first done without.
START_AFTER = 0.5
_QUEUED_PER_PROCESS = 8


def in_order(
    work: Callable[[T], R], items: Iterable[T], slow: Callable[[T], bool], crashed: Callable[[T], R]
) -> Iterator[R]:
    """`work(item)` for each item, of which only a few are held at a time.

    `slow` items may go to other processes. One that kills its process gives `crashed(item)`.
    """
    workers, spent = threads.count(), 0.0
    pending: collections.deque[tuple[T, Any]] = collections.deque()
    with contextlib.closing(_Pool(workers)) as pool:

        def finish(item: T, future: Any) -> R:
            try:
                return work(item) if future is None else future.result()
            except pool.broken:
                pass
            # Every queued item fails with the one at fault, which only a run alone can single out.
            with contextlib.closing(_Pool(1)) as alone, contextlib.suppress(pool.broken):
                return alone.submit(work, item).result()
            return crashed(item)

        for item in items:
            if pending or (spent > START_AFTER and workers > 1 and slow(item)):
                pending.append((item, pool.submit(work, item) if slow(item) else None))
                if len(pending) > workers * _QUEUED_PER_PROCESS:
                    yield finish(*pending.popleft())
            else:
                start = time.perf_counter()
                result = work(item)
                spent += (time.perf_counter() - start) * slow(item)
                yield result
        while pending:
            yield finish(*pending.popleft())


class _Pool:
    """Starts on first use, and again after a crash. Unlike the standard library's pool, loky's
    does not run the caller's script again in each process."""

    broken: Any = ()

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._executor: Any = None

    def submit(self, work: Callable[[T], R], item: T) -> Any:
        import loky

        self.broken = loky.BrokenProcessPool
        if self._executor is not None:
            with contextlib.suppress(self.broken):
                return self._executor.submit(work, item)
        self._executor = loky.ProcessPoolExecutor(self._workers, initializer=_ignore_ctrl_c)
        return self._executor.submit(work, item)

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)


def _ignore_ctrl_c() -> None:
    """The terminal signals every process. The first one ends the others, without a traceback."""
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)
