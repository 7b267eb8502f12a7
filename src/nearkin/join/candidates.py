"""From one left row's rough float32 scores to the pairs that are worth an exact score.

Every row has a floor, and a pair is a candidate if its rough score reaches the floor of either
row. The plans set the floors so that no pair that belongs in the result stays under both.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from nearkin.join.scores import HALF_STEP
from nearkin.runtime import simd
from nearkin.runtime.arrays import Floats32, Rows
from nearkin.runtime.jit import subroutine
from nearkin.runtime.simd import LANES

#: A kernel pauses once it holds this many candidates, so that their scores can raise the floors.
PAUSE_AT = 1 << 13
_BISECTIONS = 24


class Bar(NamedTuple):
    """What the pairs of a job must reach. The arrays go by the job's own rows."""

    left: Floats32  #: floors, which the kernels may raise
    right: Floats32  #: floors, readable up to whole lanes; infinite where they do not apply
    margins: Floats32  #: by left row: how far a rough score can be from the exact one
    k: int  #: if not 0, only a left row's k best pairs need to pass its floor
    diagonal: bool  #: both sides are the same rows, and each meets only those before it


class Candidates(NamedTuple):
    """Pairs of the job's own rows. `rough` holds the scores of the left row at hand."""

    left: Rows
    right: Rows
    rough: Floats32

    @classmethod
    def room(cls, width: int, rows_between_pauses: int = 1) -> Candidates:
        size = PAUSE_AT + rows_between_pauses * width
        rough = np.empty(width + 2 * LANES, np.float32)
        return cls(np.empty(size, np.int64), np.empty(size, np.int64), rough)


@subroutine
def scan(
    scores: Floats32, more: Floats32, width: int, row: int, bar: Bar, found: Candidates, size: int
) -> int:
    """Append `row`'s candidates among `scores[:width]`, and clear those. Returns the new size.

    `more` is added to the scores first, unless it is empty.
    """
    right = found.right[size:]
    hits, crowd = 0, LANES + 2 * bar.k
    floor, zeros = simd.spread(bar.left[row]), simd.spread(0)
    for start in range(0, width, LANES):
        total = simd.load(scores, start)
        if len(more):
            total = simd.add_product(total, simd.load(more, start), simd.spread(1))
        bits = simd.at_least(total, simd.smaller(floor, simd.load(bar.right, start)))
        if bits:
            simd.store(scores, start, total)
        while bits:
            column = np.uint64(start + simd.lowest_bit(bits))
            bits &= bits - np.uint64(1)
            if column < width:
                right[hits], found.rough[hits] = column, scores[column]
                hits += 1
        simd.store(scores, start, zeros)
        if bar.k and hits > crowd:
            hits = _thin_out(right, found.rough, hits, row, bar)
            crowd = 2 * (hits + bar.k)
            floor = simd.spread(bar.left[row])
    return _finish(hits, row, bar, found, size)


@subroutine
def visit(scores: Floats32, touched: Any, row: int, bar: Bar, found: Candidates, size: int) -> int:
    """`scan` for scores that are 0 outside the columns `touched`, which may repeat."""
    right = found.right[size:]
    hits, floor = 0, bar.left[row]
    for column in touched:
        score = scores[column]
        scores[column] = -np.inf  # under any floor, should the column come again
        if score >= min(floor, bar.right[column]):
            right[hits], found.rough[hits] = column, score
            hits += 1
    for column in touched:
        scores[column] = 0
    return _finish(hits, row, bar, found, size)


@subroutine
def reached_by(highest: simd.Lanes, k: int) -> float:
    """A score that `k` rows reach, or 0, from the highest in each lane: each is another row's."""
    reached = 0.0
    for bit in range(1, 16):
        enough = simd.count_bits(simd.at_least(highest, simd.spread(reached + 1 / (1 << bit)))) >= k
        reached += enough / (1 << bit)
    return reached


@subroutine
def _finish(hits: int, row: int, bar: Bar, found: Candidates, size: int) -> int:
    if bar.k and hits > bar.k + bar.k // 2:
        hits = _thin_out(found.right[size:], found.rough, hits, row, bar)
    for at in range(size, size + hits):
        found.left[at] = row
    return size + hits


@subroutine
def _thin_out(right: Rows, rough: Floats32, hits: int, row: int, bar: Bar) -> int:
    """Raise `row`'s floor towards its k-th best rough score, and drop the hits that then fail.

    Bisection finds a value that k hits reach. Their exact scores are within the row's margin of
    the rough ones, and so is that of any pair that could tie with them.
    """
    simd.store(rough, hits, simd.spread(-np.inf))
    low, high = np.float32(bar.left[row]), np.float32(1.001)
    for _ in range(_BISECTIONS):
        middle = np.float32((low + high) / 2)
        reached = 0
        for start in range(0, hits, LANES):
            reached += simd.count_bits(simd.at_least(simd.load(rough, start), simd.spread(middle)))
        low, high = (middle, high) if reached >= bar.k else (low, middle)
        if bar.k <= reached <= bar.k + bar.k // 8 + 1:
            break
    floor = max(bar.left[row], np.float32(low - 2 * (bar.margins[row] + HALF_STEP)))
    bar.left[row] = floor
    kept = 0
    for at in range(hits):
        column, score = right[at], rough[at]
        right[kept], rough[kept] = column, score
        kept += 1 if score >= min(floor, bar.right[column]) else 0
    return kept
