"""Runs slow parsers in processes, since they hold the GIL or are not thread-safe."""

from __future__ import annotations

import collections
import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from nearkin.runtime import feedback, threads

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
                return work(item) if future is None else feedback.retold(*future.result())
            except pool.broken:
                pass
            # Every queued item fails with the one at fault, which only a run alone can single out.
            with contextlib.closing(_Pool(1)) as alone, contextlib.suppress(pool.broken):
                return feedback.retold(*alone.submit(work, item).result())
            return crashed(item)

        for item in items:
            if pending or (spent > START_AFTER and workers > 1 and slow(item) and _may_start()):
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


def _may_start() -> bool:
    """A worker of the caller's own `multiprocessing.Pool` may not start processes."""
    import multiprocessing

    return not multiprocessing.current_process().daemon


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
                return self._executor.submit(feedback.overheard, work, item)
        self._executor = loky.ProcessPoolExecutor(
            self._workers, initializer=_follow, initargs=(os.getpid(),)
        )
        with _holding_ctrl_c():  # the first item starts every process
            return self._executor.submit(feedback.overheard, work, item)

    def close(self) -> None:
        if self._executor is not None:
            queue: Any = getattr(self._executor, "_call_queue", None)
            self._executor.shutdown(kill_workers=True)
            # This thread is the last to hold the pool's semaphores, and loky does not wait for it.
            # An exit while it frees them prints a warning of a leak.
            if feeder := getattr(queue, "_thread", None):
                queue._reader.close()  # or it may wait for ever to send to a worker that is gone
                feeder.join(1)


@contextlib.contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Processes inherit the held signal, so Ctrl-C cannot break into one that is still starting."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # loky would start it within the block, which lifts the hold
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow(parent: int) -> None:
    """The terminal signals every process. The parent ends the others, without a traceback, and
    if it is killed before it can, they end themselves."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere a launcher may stand between the two
        threading.Thread(target=watch, daemon=True).start()
