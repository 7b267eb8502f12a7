"""64-bit keys, and a table that numbers them in order of first appearance."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.jit import kernel, subroutine
from nearkin.runtime.simd import lowest_bit, prefetch

Keys = NDArray[np.uint64]
Numbers = NDArray[np.uint32]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
LOW_HALF = np.uint64(0xFFFFFFFF)
HALF = np.uint64(32)
#: What `KeyTable.find` gives for a key that the table lacks.
ABSENT = np.uint32(0xFFFFFFFF)

_ONE = np.uint64(1)
_LOOK_AHEAD = 32
#: A table of more keys than this does not fit the cache.
_CACHED = 1 << 17
#: A table of this many keys grows by less, since its memory now matters more than its copying.
_LARGE = 1 << 20


@subroutine
def mix(key: Any) -> Any:
    """A one-to-one scramble in which every bit moves every other (the SplitMix64 finalizer)."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@subroutine
def first_at_least(ascending: NDArray[Any], value: Any) -> int:
    """`searchsorted` for kernels, with no branch that depends on the data."""
    start, size = 0, len(ascending)
    while size > 1:
        half = size >> 1
        start += half * int(ascending[np.uint64(start + half - 1)] < value)
        size -= half
    return start + int(size > 0 and ascending[np.uint64(start)] < value)


def spread_sample(count: int, size: int) -> NDArray[np.int64]:
    """Up to `size` ascending positions below `count`, spread evenly but without a period."""
    if count <= size:
        return np.arange(count)
    return np.unique((np.arange(size) * (5**0.5 - 1) / 2 % 1 * count).astype(np.int64))


class KeyTable:
    """Numbers distinct keys from 0. An open-addressing hash table that is at most half full."""

    def __init__(self, expected: int = 0) -> None:
        self._size = 0
        self._allocate(expected)

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> Keys:
        """The distinct keys, by their numbers."""
        return self._keys[: self._size]

    def add(self, keys: Keys) -> Numbers:
        """Each key's number. New keys take the next ones."""
        numbers = np.empty(len(keys), np.uint32)
        self.add_into(keys, numbers)
        return numbers

    def add_into(self, keys: Keys, numbers: Numbers) -> Numbers:
        """Write each key's number to `numbers`. Returns where each new key first appears."""
        firsts = np.empty(len(keys), np.uint32)
        done, before = 0, self._size
        while True:
            table = _Table(self._slots, self._keys, self._size)
            done, self._size = _number(table, keys, done, numbers, firsts[self._size - before :])
            if done == len(keys):
                return firsts[: self._size - before]
            self.reserve(self._size * (4 if self._size < _LARGE else 2))

    def reserve(self, expected: int) -> None:
        """Make room for this many keys in all."""
        if expected > len(self._keys):
            known, self._size = self.keys, 0
            self._allocate(expected)
            self.add(known)

    def find(self, keys: Keys) -> Numbers:
        """Each key's number, or `ABSENT`."""
        numbers = np.empty(len(keys), np.uint32)
        _number(_Table(self._slots, self._keys, self._size), keys, 0, numbers, numbers[:0])
        return numbers

    def _allocate(self, expected: int) -> None:
        room = 1 << max(expected - 1, 255).bit_length()
        self._keys = np.empty(room, np.uint64)
        self._slots = np.zeros(2 * room, np.uint64)


def distinct(keys: Keys) -> tuple[Numbers, Numbers]:
    """Number keys in order of first appearance. Returns the numbers, and where each first is."""
    numbers = np.empty(len(keys), np.uint32)
    return numbers, KeyTable(len(keys)).add_into(keys, numbers)


class _Table(NamedTuple):
    #: Half of a key's hash above its number plus one, so a probe seldom reads `keys` in vain.
    slots: Keys
    keys: Keys
    size: int


@kernel
def _number(
    table: _Table, keys: Keys, start: int, numbers: Numbers, firsts: Numbers
) -> tuple[int, int]:
    """Number `keys[start:]` until the table is full. Returns how far it came, and the new size.

    With no room in `firsts`, it only looks the keys up.
    """
    slots, known, size = table
    mask = np.uint64(len(slots) - 1)
    shift = np.uint64(64 - lowest_bit(mask + _ONE))
    for i in range(np.uint64(start), np.uint64(len(keys))):
        if i + _LOOK_AHEAD < len(keys):
            prefetch(slots, keys[np.uint64(i + _LOOK_AHEAD)] * GOLDEN >> shift)
            if size > _CACHED:  # by now that slot has come for a nearer key, and names its key
                slot = slots[keys[np.uint64(i + _LOOK_AHEAD // 2)] * GOLDEN >> shift]
                prefetch(known, slot & LOW_HALF)
        key = keys[i]
        hashed = key * GOLDEN
        tag = hashed << HALF
        at = hashed >> shift
        while True:
            slot = slots[at]
            number = (slot & LOW_HALF) - _ONE
            if slot == 0:
                if len(firsts):
                    if size == len(known):
                        return int(np.int64(i)), size
                    number = np.uint64(size)
                    known[number], firsts[size - table.size] = key, i
                    slots[at] = tag | (number + _ONE)
                    size += 1
                break
            if (slot ^ tag) <= LOW_HALF and known[number] == key:
                break
            at = (at + _ONE) & mask
        numbers[i] = number & LOW_HALF
    return len(keys), size
