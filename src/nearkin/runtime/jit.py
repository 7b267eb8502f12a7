"""Kernels: plain functions over arrays, which are compiled once there is enough work to repay it.

Importing Numba takes longer than a small job does, so a kernel starts out interpreted. Callers
announce their work with `expect`; when the total passes what loading the compiled code would
cost, the process switches to it for good. Both modes run the same source and agree exactly.

Kernels never allocate. Their callers pass in every array, which keeps reference counting out of
the inner loops and compilation short.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

#: About as many loop steps as the interpreter runs in the time that loading Numba takes.
INTERPRETED_STEPS = 400_000

_steps_left: float = INTERPRETED_STEPS
_subroutines: list[Callable[..., Any]] = []
_lock = threading.Lock()


def expect(steps: float) -> None:
    """Announce that kernels are about to run roughly this many steps of their inner loops."""
    global _steps_left
    _steps_left -= steps


def compiled() -> bool:
    """Whether kernels now run as machine code, without the GIL."""
    return _steps_left < 0


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that kernels call. It is compiled into each of them."""
    _subroutines.append(function)
    return function


class kernel(Generic[P, R]):  # noqa: N801 - a decorator, named like `property`
    """Mark a function that Python calls, and that is compiled when that pays."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._dispatcher: Callable[P, R] | None = None
        functools.update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if not compiled():
            with np.errstate(over="ignore"):  # hashes wrap around on purpose
                return self._function(*args, **kwargs)
        return (self._dispatcher or self._build())(*args, **kwargs)

    def bound(self, *fixed: Any, then: Sequence[Any] = ()) -> Callable[..., R]:
        """The compiled kernel with its first arguments filled in, for very many small calls.

        Finding the types of arguments is most of the cost of such a call, and is done only now.
        The others must always have the types of `then`.
        """
        from nearkin.runtime import compiler

        entry = compiler.entry_point(self._dispatcher or self._build(), [*fixed, *then])
        return functools.partial(entry, *fixed)

    def _build(self) -> Callable[P, R]:
        with _lock:
            from nearkin.runtime import compiler

            self._dispatcher = self._dispatcher or compiler.build(self._function, _subroutines)
            return self._dispatcher
