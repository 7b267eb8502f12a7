"""Tasks on this process's threads. What is kept goes to the disk once memory is short."""

from __future__ import annotations

import contextlib
import functools
import itertools
import mmap
import pickle
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from nearkin.backends.arrays import Arrays, laid_out
from nearkin.backends.backend import Backend, Handle
from nearkin.errors import OutputError
from nearkin.runtime import feedback, threads

#: The share of the memory that kept values may take.
_KEPT_SHARE = 8
_TASKS_PER_THREAD = 16


class _Call(functools.partial[Any]):
    """A handle. It is worked out anew at each use."""


def _value(argument: Any) -> Any:
    if type(argument) is list:
        nested = len(argument) > 1 and all(isinstance(own, _Call) for own in argument)
        return threads.run(_value_alone, argument) if nested else list(map(_value, argument))
    if isinstance(argument, _Call):
        return argument.func(*map(_value, argument.args))
    return argument


def _value_alone(argument: Any) -> Any:
    with threads.limit(1):
        return _value(argument)


class Local(Backend):
    def __init__(self, size: str | int | None) -> None:
        super().__init__(size)
        self._held, self._lock = 0, threading.Lock()
        self._idle_spills: list[_Spill] = []  #: threads write at once, each to a file of its own

    @property
    def here(self) -> Local:
        return self

    def task(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        return _Call(function, *arguments)

    sent = task

    def adopted(self, delayed: Any) -> Handle:
        return _Call(delayed.compute)

    def result(self, handle: Handle) -> Any:
        return self._run(_value, [handle], large=True)[0]

    def results(
        self, handles: Iterable[Handle], *, large: bool = False
    ) -> Iterator[tuple[int, Any]]:
        remaining, step = iter(handles), 1 if large else threads.count() * _TASKS_PER_THREAD
        batches = iter(lambda: list(itertools.islice(remaining, step)), [])
        return enumerate(own for batch in batches for own in self._run(_value, batch, large=large))

    def keep(
        self, handles: Sequence[Handle], activity: str, *, large: bool = False, hot: bool = False
    ) -> list[Handle]:
        with feedback.progress(activity, len(handles)) as advance:

            def work(handle: Handle) -> Handle:
                kept = self.held(_value(handle), hot=hot)
                advance(1)
                return kept

            return self._run(work, handles, large=large)

    def keep_each(
        self, function: Callable[[Any], Iterable[tuple[Any, Any]]], items: Sequence[Any]
    ) -> Iterator[tuple[Any, Handle]]:
        for item in items:
            yield from ((first, self.held(second)) for first, second in function(_value(item)))

    def held(self, value: Any, *, hot: bool = False) -> Handle:
        """A handle of a value that is at hand."""
        buffers: list[Any] = []
        outline = b"" if hot else pickle.dumps(value, 5, buffer_callback=buffers.append)
        pieces = [
            np.frombuffer(own, np.uint8) for own in (outline, *(own.raw() for own in buffers))
        ]
        size = sum(map(len, pieces))
        with self._lock:
            if hot or self.fits(_KEPT_SHARE * (self._held + size)):
                self._held += size
                return _Call(lambda: value)
            spill = self._idle_spills.pop() if self._idle_spills else _Spill()
        handle = _Call(spill.add(pieces))
        self._idle_spills.append(spill)
        return handle

    def _run(self, work: Callable[[Any], Any], items: Sequence[Any], *, large: bool) -> list[Any]:
        def alone(item: Any) -> Any:
            with feedback.listening(feedback.Quiet()), threads.limit(None if large else 1):
                return work(item)

        return list(map(alone, items)) if large else threads.run(alone, items)


class _Spill:
    """Array files end to end, in one file without a name: no one else can read or change it, and
    it goes with its last handle or with the process, however that ends."""

    def __init__(self) -> None:
        import tempfile

        self._folder, self._size = tempfile.gettempdir(), 0
        with self._blaming():
            self._file = tempfile.TemporaryFile(prefix="nearkin-")  # noqa: SIM115
        weakref.finalize(self, _close, self._file)
        feedback.remark(f"Keeping what does not fit in memory under {self._folder}.")

    def add(self, arrays: list[Any]) -> Callable[[], Any]:
        """From a pickle and its buffers to a function that maps them in again."""
        names = list(map(str, range(len(arrays))))
        pieces, receipt = laid_out("", dict(zip(names, arrays, strict=True)), checked=False)
        with self._blaming():
            start = self._file.seek(self._size + -self._size % mmap.ALLOCATIONGRANULARITY)
            self._file.writelines(pieces)
            self._file.flush()
            self._size = start + receipt.size

        def load() -> Any:
            # Private pages, so that kernels see arrays of the type that they were compiled for.
            view = mmap.mmap(
                self._file.fileno(), receipt.size, access=mmap.ACCESS_COPY, offset=start
            )
            outline, *buffers = map(Arrays(self._folder, view, receipt).unverified, names)
            return pickle.loads(outline.data, buffers=buffers)

        return load

    @contextlib.contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"What does not fit in memory cannot be kept under {self._folder}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room, or raise --memory."
            ) from error


def _close(file: Any) -> None:
    with contextlib.suppress(OSError):  # it may still hold what a full disk refused
        file.close()
