"""What a back end does."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from nearkin.backends import memory
from nearkin.runtime import feedback

#: Stands for a value, wherever that is. Only its back end knows more.
Handle = Any

#: Nobody's default allowance is less, so a job of this size need not find out what it is.
_ALWAYS_FITS = 32 << 20


class Backend(abc.ABC):
    """Tasks are pure functions of their arguments, so they may run anywhere, and more than once."""

    remote = False

    def __init__(self, size: str | int | None) -> None:
        self._given = None if size is None else memory.size_in_bytes(size)

    @functools.cached_property
    def memory(self) -> int:
        """The bytes that this process may take for data."""
        return memory.for_data(self._given)

    @property
    @abc.abstractmethod
    def here(self) -> Any:
        """The `Local` back end of this process, with the same memory."""

    @property
    def task_memory(self) -> int:
        """The same for a large task."""
        return self.memory

    @property
    def slots(self) -> int:
        """How many large tasks run at once."""
        return 1

    def fits(self, size: float) -> bool:
        """Whether work that takes so many bytes is simply done here, and in one piece."""
        return (size <= _ALWAYS_FITS and not self._given) or size <= self.memory

    @abc.abstractmethod
    def task(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        """A call. An argument that is a handle, or a list of them, arrives as its value."""

    @abc.abstractmethod
    def sent(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        """A call that only this process can make, such as for a part of its own data."""

    @abc.abstractmethod
    def adopted(self, delayed: Any) -> Handle:
        """For a `dask.delayed`."""

    @abc.abstractmethod
    def result(self, handle: Handle) -> Any: ...

    @abc.abstractmethod
    def results(
        self, handles: Iterable[Handle], *, large: bool = False
    ) -> Iterator[tuple[int, Any]]:
        """Each handle's position and value, in any order. Handles are taken as they are needed.

        A `large` task may take all of `task_memory`, and several threads.
        """

    @abc.abstractmethod
    def keep(
        self, handles: Sequence[Handle], activity: str, *, large: bool = False, hot: bool = False
    ) -> list[Handle]:
        """Work values out for many uses. `hot` ones are read at random, and stay in memory."""

    @abc.abstractmethod
    def keep_each(
        self, function: Callable[[Any], Iterable[tuple[Any, Any]]], items: Sequence[Any]
    ) -> Iterator[tuple[Any, Handle]]:
        """`function(item)` yields pairs. Give the first of each, in order, and keep the second."""

    def all(self, handles: Sequence[Handle], activity: str) -> list[Any]:
        """The values, in order."""
        values = [None] * len(handles)
        with feedback.progress(activity, len(handles)) as advance:
            for place, value in self.results(handles):
                values[place] = value
                advance(1)
        return values
