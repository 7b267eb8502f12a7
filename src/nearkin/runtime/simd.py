"""Processor instructions for kernels. These definitions run as they are when kernels are
interpreted; `compiler` replaces each with the instruction that it describes.

None of them checks bounds once compiled, so arrays are padded to whole `LANES`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: Items handled at a time: one for each bit of a comparison's result.
LANES = 64
_CACHE_LINE = 64

Lanes = NDArray[np.float32]
#: Lanes of 16 bits, of which twice as many fit a register. Sums wrap around.
Shorts = NDArray[np.int16]


def padded(count: int) -> int:
    """`count`, rounded up to whole lanes."""
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + _CACHE_LINE // 4, np.float32)
    skip = -room.ctypes.data % _CACHE_LINE // 4
    return room[skip : skip + size].reshape(shape)


def load(array: NDArray[np.float32], at: Any) -> Lanes:
    return array[at : at + LANES].reshape(LANES).copy()


def load_integers(array: NDArray[np.int16], at: Any) -> Lanes:
    return array[at : at + LANES].reshape(LANES).astype(np.float32)


def load_shorts(array: NDArray[np.int16], at: Any) -> Shorts:
    return array[at : at + LANES].reshape(LANES).copy()


def spread_short(value: Any) -> Shorts:
    return np.full(LANES, value, np.int16)


def add_high_product(total: Shorts, a: Shorts, b: Shorts, signed: bool) -> Shorts:
    """Adds the products over 2**16, rounded down."""
    return total + (_widened(a, signed) * _widened(b, signed) >> 16).astype(np.int16)


def either(a: Shorts, b: Shorts) -> Shorts:
    """The bits of both."""
    return a | b


def as_floats(total: Shorts, seen: Shorts, signed: bool) -> Lanes:
    """One more where `seen` is not 0."""
    return (_widened(total, signed) + (seen != 0)).astype(np.float32)


def store(array: NDArray[np.float32], at: Any, lanes: Lanes) -> None:
    array[at : at + LANES] = lanes


def spread(value: Any) -> Lanes:
    return np.full(LANES, value, np.float32)


def add_product(total: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """It may be fused, and so rounded once or twice."""
    return total + a * b


def plus(a: Lanes, b: Lanes) -> Lanes:
    return a + b


def times(a: Lanes, b: Lanes) -> Lanes:
    return a * b


def smaller(a: Lanes, b: Lanes) -> Lanes:
    return np.minimum(a, b)


def larger(a: Lanes, b: Lanes) -> Lanes:
    return np.maximum(a, b)


def at_least(a: Lanes, b: Lanes) -> np.uint64:
    """Bit i tells whether a[i] >= b[i]."""
    return _bits(a >= b)


def bytes_between(data: NDArray[np.uint8], at: Any, first: Any, last: Any) -> np.uint64:
    """Bit i tells whether first <= data[at + i] <= last."""
    return _bits(data[at : at + LANES] - np.uint8(first) <= last - first)


def copy_bytes(
    source: NDArray[np.uint8], at: Any, target: NDArray[np.uint8], to: Any, set_bits: int
) -> None:
    target[to : to + LANES] = source[at : at + LANES] | np.uint8(set_bits)


def lowest_bit(bits: np.uint64) -> int:
    """The position of the lowest bit that is set, or 64 if none is."""
    return (int(bits) & -int(bits)).bit_length() - 1 if bits else 64


def count_bits(bits: np.uint64) -> int:
    return int(bits).bit_count()


def eight_bytes(data: NDArray[np.uint8], at: Any) -> np.uint64:
    """The little-endian integer that starts at any byte."""
    word: np.uint64 = data[at : at + 8].view("<u8")[0]
    return word


def prefetch(array: NDArray[Any], at: Any) -> None:
    """Start to bring an item into the cache. The interpreter is too slow to gain from it."""


def _widened(shorts: Shorts, signed: bool) -> NDArray[np.int64]:
    return (shorts if signed else shorts.view(np.uint16)).astype(np.int64)


def _bits(flags: NDArray[np.bool_]) -> np.uint64:
    bits: np.uint64 = np.packbits(flags, bitorder="little").view("<u8")[0]
    return bits
