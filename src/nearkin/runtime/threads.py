"""Runs kernels side by side. They release the GIL, so plain threads do.

Each call has threads of its own: nothing is shared between callers or left over after a fork.
"""

from __future__ import annotations

import collections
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
    """`work(item)` for each item, started in order. An error or Ctrl-C drops those not started.

    The caller takes part, so that no short stage waits for a sleeping core to wake.
    """
    threads = min(count(), len(items))
    if threads <= 1 or not jit.compiled():
        return [work(item) for item in items]
    waiting, results = collections.deque(enumerate(items)), {}
    errors: dict[int, BaseException] = {}

    def take_part(caught: type[BaseException]) -> None:
        while True:
            try:
                place, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[place] = work(item)
            except caught as error:
                waiting.clear()
                errors[place] = error

    helpers = [
        threading.Thread(
            None, contextvars.copy_context().run, "nearkin", (take_part, BaseException)
        )
        for _ in range(threads - 1)
    ]
    try:
        for helper in helpers:
            helper.start()
        take_part(Exception)  # Ctrl-C does not wait for the others
        for helper in helpers:
            helper.join()
        if errors:
            raise errors[min(errors)]
    finally:
        waiting.clear()
        errors.clear()  # their tracebacks hold this frame, and with it the work's arrays
    return [results[place] for place in range(len(items))]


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
