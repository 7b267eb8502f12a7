"""Named arrays in one immutable file, which is mapped into memory and verified as it is used.

A file is the arrays, each starting on a multiple of 64 bytes; a JSON footer that gives their
places and a CRC-32 of every chunk of them; and the footer's length, in eight bytes.
"""

from __future__ import annotations

import mmap
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearkin.errors import damaged

CHUNK = 1 << 17
_ALIGNMENT = 64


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


def laid_out(
    name: str, arrays: Mapping[str, NDArray[Any]], *, checked: bool = True
) -> tuple[list[Any], Receipt]:
    """A file's bytes, in pieces. One that will not outlast its process need not be `checked`."""
    footer = _Footer({}, CHUNK, [])
    pieces = list(_before_footer(arrays, footer, checked))
    encoded = msgspec.json.encode(footer)
    pieces += [encoded, len(encoded).to_bytes(8, "little")]
    return pieces, Receipt(name, sum(map(len, pieces)), zlib.crc32(encoded))


def _before_footer(
    arrays: Mapping[str, NDArray[Any]], footer: _Footer, checked: bool
) -> Iterator[Any]:
    """The footer is filled in on the way."""
    size = 0
    for name, array in arrays.items():
        footer.arrays[name] = array.dtype.str, list(array.shape), size
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        for piece in (data, memoryview(bytes(-len(data) % _ALIGNMENT))):
            yield piece
            while checked and len(piece):
                room = CHUNK - size % CHUNK
                before = footer.checksums.pop() if room < CHUNK else 0
                footer.checksums.append(zlib.crc32(piece[:room], before))
                size, piece = size + min(room, len(piece)), piece[room:]
            size += len(piece)
