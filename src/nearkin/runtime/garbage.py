"""Spares Python's collector the rows of a result, which it would go over again and again."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """For a short block that makes many objects and no cycles. Whoever paused it resumes it."""
    if not gc.isenabled():
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
