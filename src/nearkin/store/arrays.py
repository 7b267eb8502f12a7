"""Named arrays in one immutable file, which is mapped into memory and verified as it is used.

A file is the arrays, each starting on a multiple of 64 bytes; a JSON footer that gives their
places and a CRC-32 of every chunk of them; and the footer's length, in eight bytes.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearkin.store.faults import damaged

CHUNK = 1 << 17
_ALIGNMENT = 64
_NAME = re.compile(r"\d+-\d+\.(segment|removed|sums)")


class Receipt(msgspec.Struct, frozen=True):
    """What it takes to find a file again, and to know that it is the same."""

    name: str
    size: int
    checksum: int  #: of the footer


class _Footer(msgspec.Struct):
    arrays: dict[str, tuple[str, list[int], int]]  #: type, shape and offset
    chunk: int
    checksums: list[int]


class Arrays:
    """An open file. No value is handed out before its chunk has been verified."""

    def __init__(self, path: str, content: Any, receipt: Receipt) -> None:
        self.path, self.receipt = path, receipt
        view = memoryview(content)
        start = len(view) - 8 - int.from_bytes(view[-8:], "little")
        if start < 0 or zlib.crc32(view[start:-8]) != receipt.checksum:
            raise damaged(path, "its list of contents is altered")
        self._data = view[:start]
        self._footer = msgspec.json.decode(view[start:-8], type=_Footer)
        self._unverified = set(range(len(self._footer.checksums)))

    @property
    def verified(self) -> bool:
        return not self._unverified

    def __getitem__(self, name: str) -> NDArray[Any]:
        array = self.unverified(name)
        self.verify_items(name, np.array([0]), np.array([array.size]))
        return array

    def unverified(self, name: str) -> NDArray[Any]:
        """For callers that `verify_items` before they read them."""
        kind, shape, offset = self._footer.arrays[name]
        return np.ndarray(shape, kind, self._data, offset)

    def verify_items(self, name: str, starts: NDArray[Any], stops: NDArray[Any]) -> None:
        if self._unverified:
            kind, _, offset = self._footer.arrays[name]
            size, chunk = np.dtype(kind).itemsize, self._footer.chunk
            firsts = (offset + starts.astype(np.int64) * size) // chunk
            afters = -(-(offset + stops.astype(np.int64) * size) // chunk)
            for first, after in set(zip(firsts.tolist(), afters.tolist(), strict=True)):
                self._verify(range(first, after))

    def verify(self, most: int | None = None) -> None:
        """Verify all that is left, or so many chunks of it."""
        self._verify(list(self._unverified)[:most])

    def put_aside(self) -> None:
        """Stop counting its pages as this process's memory, until they are next read."""
        if isinstance(self._data.obj, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self._data.obj.madvise(mmap.MADV_DONTNEED)

    def trust(self) -> None:
        self._unverified = set()

    def _verify(self, chunks: Iterable[int]) -> None:
        size = self._footer.chunk
        for chunk in self._unverified.intersection(chunks):
            data = self._data[chunk * size : (chunk + 1) * size]
            if zlib.crc32(data) != self._footer.checksums[chunk]:
                raise damaged(self.path, f"its content near byte {chunk * size:,} is altered")
            self._unverified.discard(chunk)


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
        footer = _Footer({}, CHUNK, [])
        pieces = list(_laid_out(arrays, footer))
        encoded = msgspec.json.encode(footer)
        pieces += [encoded, len(encoded).to_bytes(8, "little")]
        if self._folder:
            with open(self.path(name), "xb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
        else:
            self._in_memory[name] = b"".join(pieces)
        written = self.open(Receipt(name, sum(map(len, pieces)), zlib.crc32(encoded)))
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


def _laid_out(arrays: Mapping[str, NDArray[Any]], footer: _Footer) -> Iterator[Any]:
    """The bytes before the footer, which is filled in on the way."""
    size = 0
    for name, array in arrays.items():
        footer.arrays[name] = array.dtype.str, list(array.shape), size
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        for piece in (data, memoryview(bytes(-len(data) % _ALIGNMENT))):
            yield piece
            while len(piece):
                room = CHUNK - size % CHUNK
                before = footer.checksums.pop() if room < CHUNK else 0
                footer.checksums.append(zlib.crc32(piece[:room], before))
                size, piece = size + min(room, len(piece)), piece[room:]
