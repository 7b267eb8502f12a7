"""Finds the rows that can reach a threshold with no other, in a few passes over parted vectors.

If a row's terms that some group of rows lacks altogether make up m of its squared length, then no
row of that group has a cosine above the root of 1 - m with it. Most documents have enough rare
words and word pairs for that to rule out every group, and so they take part in no pair of blocks.

A group's terms are a bitmap of their hashes. A collision can only make a row seem to have a chance.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.backends import Handle
from nearkin.join.scores import HALF_STEP, MILLION, least_score
from nearkin.runtime import feedback, jit, threads
from nearkin.runtime.arrays import Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import GOLDEN, Keys, Numbers
from nearkin.runtime.simd import prefetch
from nearkin.weights.matrices import SparseVectors
from nearkin.weights.parted import Keyed, PartedVectors

Bytes = NDArray[np.uint8]

#: Below the first threshold too few rows are ruled out, and from the second nearly all are.
LOWEST_THRESHOLD, SURE_THRESHOLD = 0.8, 0.95
#: Groups that one pass tests: a bit of a byte for each.
_GROUPS = 8
#: A larger group has more of everyone's terms, and a smaller one means more passes.
_GROUP_ENTRIES = 42 << 20
_CELLS_PER_ENTRY = 3
#: Squares are summed in these units, four sums to an integer, and are rounded down.
_UNITS = 65000
_SPREAD = np.array(
    [sum((bits >> i & 1) << 16 * i for i in range(4)) for bits in range(16)], np.uint64
)
_LOOK_AHEAD = 32


class _Bitmaps(NamedTuple):
    """By hash: whether one of a group's rows has such a term, and whether two have."""

    once: Bytes
    twice: Bytes


def contenders(vectors: PartedVectors, threshold: float) -> Rows:
    """The rows that may reach `threshold` with another."""
    backend, runs, sizes = vectors.backend, vectors.runs(), vectors.sizes
    entries = np.array([sizes[run].sum() + 1 for run in runs], np.int64)
    passes = int(entries.sum()) // (_GROUPS * min(_GROUP_ENTRIES, 2 * vectors.most_entries)) + 1
    most = entries.sum() / (_GROUPS * passes) + 1
    groups = [range(own.start, own.stop) for own in threads.cut(entries, most)]
    largest = max((int(entries[own].sum()) for own in groups), default=0)
    bits = min((_CELLS_PER_ENTRY * largest + 64).bit_length(), 31)
    allowance = int((1 - (least_score(threshold) / MILLION - HALF_STEP) ** 2) * _UNITS) + 1
    possible = np.zeros(vectors.height, np.bool_)

    def part(run: int) -> Handle:
        return vectors.take(runs[run]).gathered()

    def test(slab: list[range]) -> None:
        cells = [[backend.task(_cells, part(run), bits) for run in own] for own in slab]
        marking = [backend.task(_marked, own, bits) for own in cells]
        bitmaps = backend.keep(marking, "Screening", hot=True)
        [table] = backend.keep([backend.task(_interleaved, bitmaps)], "Screening", hot=True)
        homes = {run: (i, bitmaps[i]) for i, own in enumerate(slab) for run in own}
        due = [run for run in range(len(runs)) if not possible[runs[run]].all()]
        tasks = (
            backend.task(_reaching, part(run), table, allowance, *homes.get(run, ())) for run in due
        )
        with feedback.progress("Screening", len(due)) as advance:
            for place, flags in backend.results(tasks):
                possible[runs[due[place]]] |= flags
                advance(1)

    for first in range(0, len(groups), _GROUPS):
        test(groups[first : first + _GROUPS])
    return np.flatnonzero(possible)


def _hashes(keys: Keys, bits: int) -> Numbers:
    return (keys * GOLDEN >> np.uint64(64 - bits)).astype(np.uint32)


def _cells(part: Keyed, bits: int) -> Numbers:
    """The hash of each term, above whether several of the rows have it."""
    jit.expect(int(part.vectors.sizes.sum()))
    frequencies = part.vectors.frequencies()
    cells: Numbers = _hashes(part.keys, bits) << np.uint32(1)
    cells |= frequencies > 1
    return cells[frequencies > 0]


def _marked(runs: list[Numbers], bits: int) -> _Bitmaps:
    bitmaps = _Bitmaps(*np.zeros((2, 1 << bits - 3), np.uint8))
    for cells in runs:
        jit.expect(len(cells))
        _mark(cells, bitmaps)
    return bitmaps


def _interleaved(groups: list[_Bitmaps]) -> Bytes:
    """By hash: a bit for each group that has such a term."""
    table = np.zeros(len(groups[0].once), np.uint64)
    spread = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)
    jit.expect(len(table))
    for group, (once, _) in enumerate(groups):
        _add_group(once, spread << np.uint64(group), table)
    return table.view(np.uint8)


def _reaching(
    part: Keyed, table: Bytes, most: int, home: int = 0, bitmaps: _Bitmaps | None = None
) -> NDArray[np.bool_]:
    """Which rows some group lacks no more than `most` of. With `bitmaps`, they are in `home`."""
    vectors, hashes = part.vectors, _hashes(part.keys, len(table).bit_length() - 1)
    jit.expect(3 * int(vectors.sizes.sum()))
    lacking, flags = np.empty(len(hashes), np.uint8), np.empty(vectors.height, np.bool_)
    _look_up(hashes, table, bitmaps.twice if bitmaps else table[:0], home, lacking)
    _sum_lacking(vectors, lacking, most, flags)
    return flags & ~vectors.blank


@kernel
def _mark(cells: Numbers, bitmaps: _Bitmaps) -> None:
    once, twice = bitmaps
    for i in range(len(cells)):
        upcoming = cells[min(i + _LOOK_AHEAD, len(cells) - 1)] >> 4
        prefetch(once, upcoming)
        prefetch(twice, upcoming)
        at, bit = np.uint64(cells[i] >> 4), np.uint8(1 << (cells[i] >> 1 & 7))
        twice[at] |= bit if cells[i] & 1 else once[at] & bit
        once[at] |= bit


@kernel
def _add_group(once: Bytes, spread: Keys, table: Keys) -> None:
    for i in range(len(once)):
        table[i] |= spread[once[i]]


@kernel
def _look_up(hashes: Numbers, table: Bytes, twice: Bytes, home: int, lacking: Bytes) -> None:
    """A row's own group lacks a term unless it has it twice."""
    for i in range(len(hashes)):
        upcoming = hashes[min(i + _LOOK_AHEAD, len(hashes) - 1)]
        prefetch(table, upcoming)
        lacking[i] = ~table[hashes[i]]
        if len(twice):
            prefetch(twice, upcoming >> 3)
            lacking[i] |= np.uint8(
                (twice[np.uint64(hashes[i] >> 3)] >> (hashes[i] & 7) & 1 ^ 1) << home
            )


@kernel
def _sum_lacking(
    vectors: SparseVectors, lacking: Bytes, most: int, flags: NDArray[np.bool_]
) -> None:
    for row in range(len(flags)):
        low = high = np.uint64(0)
        for at in range(np.uint64(vectors.starts[row]), np.uint64(vectors.stops[row])):
            square = np.uint64(np.int64(vectors.values[at] * vectors.values[at] * _UNITS))
            groups = lacking[vectors.columns[at]]
            low += _SPREAD[np.uint64(groups & 15)] * square
            high += _SPREAD[np.uint64(groups >> 4)] * square
        flags[row] = False
        for shift in range(0, 64, 16):
            least = min(
                low >> np.uint64(shift) & np.uint64(0xFFFF),
                high >> np.uint64(shift) & np.uint64(0xFFFF),
            )
            flags[row] |= np.int64(least) <= most
