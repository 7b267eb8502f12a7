"""The array files of one index."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import NDArray

from nearkin.backends.arrays import Arrays, Receipt, laid_out
from nearkin.errors import damaged

_NAME = re.compile(r"\d+-\d+\.(segment|removed|sums)")


class Shelf:
    """Where an index keeps its array files: a folder or, without one, memory."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._in_memory: dict[str, bytes] = {}

    def names(self) -> list[str]:
        listed = os.listdir(self._folder) if self._folder else self._in_memory
        return list(filter(_NAME.fullmatch, listed))

    def path(self, name: str) -> str:
        return os.path.join(self._folder or "", name)

    def write(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
        """The file is on the disk when this returns, and its name after `sync`."""
        pieces, receipt = laid_out(name, arrays)
        if self._folder:
            with open(self.path(name), "xb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
        else:
            self._in_memory[name] = b"".join(pieces)
        written = self.open(receipt)
        written.trust()
        return written

    def sync(self) -> None:
        if self._folder and os.name == "posix":  # elsewhere a folder cannot be opened
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def open(self, receipt: Receipt) -> Arrays:
        path = self.path(receipt.name)
        if not _NAME.fullmatch(receipt.name):
            raise damaged(path, "an index has no file of such a name")
        if not self._folder:
            return Arrays(path, self._in_memory[receipt.name], receipt)
        with open(path, "rb") as file:
            if (size := os.fstat(file.fileno()).st_size) != receipt.size:
                raise damaged(path, f"it has {size:,} bytes, and should have {receipt.size:,}")
            return Arrays(path, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), receipt)

    def discard(self, names: Collection[str]) -> None:
        """Readers that have a file mapped keep its content. Where that forbids deleting it, a
        later writer tries again."""
        for name in names:
            if self._in_memory.pop(name, None) is None and self._folder:
                with contextlib.suppress(OSError):
                    os.remove(self.path(name))
