"""Runs kernels side by side. They release the GIL, so plain threads do.

Each call has a pool of its own: nothing is shared between callers or left over after a fork.
"""

from __future__ import annotations

import contextlib
import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import jit

T = TypeVar("T")
R = TypeVar("R")

#: Less work than this, in array items, does not repay starting a thread.
_SMALLEST_SHARE = 100_000
_limit: contextvars.ContextVar[int | None] = contextvars.ContextVar("threads", default=None)


@contextlib.contextmanager
def limit(threads: int | None) -> Iterator[None]:
    """Use this many threads within the block. `None` leaves the number as it is."""
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def count() -> int:
    """The number of threads to use: as limited, or else one for each core that we may run on."""
    if threads := _limit.get():
        return threads
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work(item)` for each item, started in order. An error or Ctrl-C drops those not started."""
    threads = min(count(), len(items))
    if threads <= 1 or not jit.compiled():
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    pick_core, all_started = _core_picker(threads), threading.Event()

    def prepare() -> None:
        """A thread that set to work at once could keep the caller from starting the next."""
        all_started.wait()
        if pick_core:
            pick_core()

    pool = ThreadPoolExecutor(threads, "nearkin", initializer=prepare)
    try:
        futures = [pool.submit(contextvars.copy_context().run, work, item) for item in items]
        all_started.set()
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        all_started.set()


def _core_picker(threads: int) -> Callable[[], None] | None:
    """When the pool is to fill every core, a function that gives each thread one of its own.

    Threads that hand each other the GIL look to Linux as if they belonged on one core, and it
    can take longer than a whole stage to move them apart.
    """
    if not hasattr(os, "sched_getaffinity") or len(cores := os.sched_getaffinity(0)) != threads:
        return None

    def pick() -> None:
        with contextlib.suppress(OSError):  # a sandbox may forbid it
            os.sched_setaffinity(0, [cores.pop()])

    return pick


def cut(sizes: NDArray[Any], most: float) -> list[slice]:
    """Cut items into runs of about equal total size: as few as keep that near or under `most`."""
    ends = np.cumsum(sizes)
    total = int(ends[-1]) if len(ends) else 0
    runs = -int(-total // max(most, 1))
    inner = np.searchsorted(ends, np.arange(1, runs) * (total / max(runs, 1)), side="right")
    edges = sorted({0, *inner.tolist(), len(sizes)})
    return list(itertools.starmap(slice, itertools.pairwise(edges)))


def shares(sizes: NDArray[Any]) -> list[slice]:
    """Cut items into one run for each thread, or fewer if there is little to do."""
    return cut(sizes, max(int(sizes.sum()) // count() + 1, _SMALLEST_SHARE))


_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit = contextlib.ExitStack()


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to the calling thread. The setting is the process's, so the last user resets it."""
    from threadpoolctl import threadpool_limits

    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit.enter_context(threadpool_limits(1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()
