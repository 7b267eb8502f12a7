"""Many short strings in one buffer, where kernels can hash and copy them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.jit import kernel, subroutine
from nearkin.runtime.keys import GOLDEN, Keys, mix
from nearkin.runtime.simd import LANES, bytes_between, copy_bytes, eight_bytes, lowest_bit

NEWLINE = 10
#: Two masks that keep the first n of sixteen bytes.
_FIRST_BYTES = (np.tri(17, 16, -1, np.uint8) * np.uint8(0xFF)).view(np.uint64)


class Words(NamedTuple):
    """Word i is the UTF-8 in `data[starts[i]:stops[i]]`. No word holds a line break.

    LANES spare bytes follow the last word, so that kernels can read that many at a time.
    """

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]

    @classmethod
    def from_lines(cls, lines: bytes) -> Words:
        """From bytes in which each word ends with a newline."""
        data = np.zeros(len(lines) + LANES, np.uint8)
        data[: len(lines)] = np.frombuffer(lines, np.uint8)
        stops = np.flatnonzero(data == NEWLINE)
        return cls(data, np.concatenate([[0], stops + 1])[:-1], stops)

    @classmethod
    def from_strings(cls, words: Iterable[str]) -> Words:
        return cls.from_lines("\n".join([*words, ""]).encode(errors="replace"))

    @classmethod
    def concatenate(cls, parts: Sequence[Words]) -> Words:
        shifts = np.cumsum([0, *(len(part.data) for part in parts)])
        return cls(
            np.concatenate([part.data for part in parts]),
            np.concatenate([part.starts + shifts[i] for i, part in enumerate(parts)]),
            np.concatenate([part.stops + shifts[i] for i, part in enumerate(parts)]),
        )

    @property
    def size(self) -> int:
        return len(self.starts)

    def take(self, which: Any) -> Words:
        return Words(self.data, self.starts[which], self.stops[which])

    def replace(self, which: NDArray[np.int64], new: Words) -> Words:
        starts, stops = self.starts.copy(), self.stops.copy()
        starts[which], stops[which] = new.starts + len(self.data), new.stops + len(self.data)
        return Words(np.concatenate([self.data, new.data]), starts, stops)

    def lines(self) -> bytes:
        """Each word, and a newline."""
        size = int((self.stops - self.starts).sum()) + self.size
        lines = np.empty(size + LANES, np.uint8)
        copy_lines(self, lines, self.size)
        return lines[:size].tobytes()

    def strings(self) -> list[str]:
        return self.lines().decode(errors="replace").split("\n")[:-1]

    def keys(self) -> Keys:
        """A 64-bit hash of each word, the same on every machine and in every run."""
        keys = np.empty(self.size, np.uint64)
        _hash_words(self, keys)
        return keys

    def hold(self, first: int, last: int) -> NDArray[np.bool_]:
        """Which words hold a byte from `first` to `last`."""
        found = np.empty(self.size, np.bool_)
        _find_bytes(self, first, last, found)
        return found


@kernel
def copy_lines(words: Words, lines: NDArray[np.uint8], count: int) -> int:
    """Write the first `count` words, each with a newline. Returns the size of that."""
    size = 0
    for i in range(count):
        start, stop = words.starts[i], words.stops[i]
        for at in range(start, stop, LANES):
            copy_bytes(words.data, at, lines, size + at - start, 0)
        size += stop - start + 1
        lines[size - 1] = NEWLINE
    return size


@kernel
def _find_bytes(words: Words, first: int, last: int, found: NDArray[np.bool_]) -> None:
    for i in range(len(found)):
        found[i] = False
        for at in range(words.starts[i], words.stops[i], LANES):
            place = lowest_bit(bytes_between(words.data, at, first, last))
            found[i] |= place < min(words.stops[i] - at, LANES)


@kernel
def _hash_words(words: Words, keys: Keys) -> None:
    for i in range(len(keys)):
        keys[i] = word_key(words.data, words.starts[i], words.stops[i])


@subroutine
def word_key(data: NDArray[np.uint8], at: int, stop: int) -> np.uint64:
    """Sixteen bytes a round, so that nearly every word takes the loop once, and predictably."""
    key = GOLDEN
    while True:
        masks = _FIRST_BYTES[np.uint64(min(stop - at, 16))]
        key = mix(key ^ eight_bytes(data, at) & masks[0])
        key ^= eight_bytes(data, at + 8) & masks[1]
        at += 16
        if at >= stop:
            return key
        key = mix(key)
