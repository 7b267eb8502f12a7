"""The nearest-neighbour join by adding up every product in float64, with no rough scores.

It suits rows that are so long, or results so dense, that scoring candidates a second time would
cost more than the first, and right rows that a left row must not have.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nearkin.join import best
from nearkin.join.candidates import reached_by
from nearkin.join.pairs import Pairs
from nearkin.join.scores import HALF_STEP, millionths
from nearkin.runtime import feedback, jit, simd, threads
from nearkin.runtime.arrays import Floats, Floats32, Offsets
from nearkin.runtime.jit import kernel, subroutine
from nearkin.runtime.keys import Numbers
from nearkin.runtime.simd import LANES
from nearkin.weights.matrices import SparseVectors

#: Products in the longest job, and in the shortest that is worth a thread.
_MOST_STEPS, _FEWEST_STEPS = 1 << 28, 1 << 19
#: Going through this many sums costs as much as noting that one has been touched.
_SCAN_SPEEDUP = 4


class Holders(NamedTuple):
    """The right rows, by column. No value is negative."""

    rows: SparseVectors  #: for each column, the right rows that hold it; without values, all are 1
    scales: Floats  #: a factor for each right row


class _Scratch(NamedTuple):
    sums: Floats  #: by right row; all 0 between left rows
    touched: Numbers
    scores: Floats32  #: of the touched rows, or of all


def nearest_by_sums(left: SparseVectors, right: Holders, excluded: SparseVectors, k: int) -> Pairs:
    """Each left row's `k` best right rows, but for the columns of its row in `excluded`.

    A left row may have a column several times.
    """
    width, steps = len(right.scales), np.empty(left.height, np.int64)
    k = min(k, max(width, 1))
    feedback.holding(left.height * k)
    jit.expect(int(left.sizes.sum()))
    _count_products(left, right.rows.sizes, steps)
    total = int(steps.sum()) + k * left.height
    jit.expect(2 * total)
    with feedback.progress("Comparing", total) as advance:

        def work(rows: slice) -> Pairs:
            rankings = best.empty_rankings(rows.stop - rows.start, k)
            rough = simd.aligned_zeros(simd.padded(width) + LANES)
            scratch = _Scratch(np.zeros(width), np.empty(width + 1, np.uint32), rough)
            _rank(left.take(rows), steps[rows], right, excluded.take(rows), scratch, rankings)
            advance(int(steps[rows].sum()) + rankings.size)
            found = best.unpacked(rankings)
            return found._replace(left=found.left + rows.start)

        share = np.clip(total / threads.count() / 4, _FEWEST_STEPS, _MOST_STEPS)
        costs = steps + np.minimum(steps * _SCAN_SPEEDUP, width) + 32 * k
        return Pairs.concatenate(
            threads.run(work, threads.cut(costs, share * costs.sum() / max(total, 1)))
        )


@kernel
def _count_products(left: SparseVectors, sizes: Offsets, steps: Offsets) -> None:
    for row in range(len(steps)):
        steps[row] = 0
        for column in left.columns[left.starts[row] : left.stops[row]]:
            steps[row] += sizes[column]


@kernel
def _rank(
    left: SparseVectors,
    steps: Offsets,
    right: Holders,
    excluded: SparseVectors,
    scratch: _Scratch,
    rankings: best.Rankings,
) -> None:
    (holders, scales), (sums, touched, scores) = right, scratch
    for row in range(len(rankings)):
        size, few = 0, steps[row] * _SCAN_SPEEDUP < len(sums)
        for at in range(left.starts[row], left.stops[row]):
            upcoming = left.columns[min(at + 2, left.stops[row] - 1)]
            simd.prefetch(holders.columns, holders.starts[upcoming])
            start, stop = holders.starts[left.columns[at]], holders.stops[left.columns[at]]
            others = holders.columns[start:stop]
            for other in others if few else others[:0]:
                touched[np.uint64(size)] = other
                size += int(sums[other] == 0)
            _add(others, holders.values[start:stop], left.values[at], sums)
        for other in excluded.columns[excluded.starts[row] : excluded.stops[row]]:
            sums[other] = 0
        if few:
            for i in range(size):
                scores[i] = sums[touched[i]] * scales[touched[i]]
        else:
            size = len(sums)
            for i in range(size):
                scores[i] = sums[i] * scales[i]
        simd.store(scores, size, simd.spread(0))
        highest = simd.spread(0)
        for start in range(0, size, LANES):
            highest = simd.larger(highest, simd.load(scores, start))
        floor = simd.spread(
            max(reached_by(highest, rankings.shape[1]) - 3 * HALF_STEP, HALF_STEP / 2)
        )
        for start in range(0, size, LANES):
            bits = simd.at_least(simd.load(scores, start), floor)
            while bits:
                place = start + simd.lowest_bit(bits)
                bits &= bits - np.uint64(1)
                hit = np.int64(touched[place]) if few else np.int64(place)
                score = millionths(sums[hit] * scales[hit])
                if score > 0:
                    best.offer(rankings[row], score, hit)
        for other in touched[: size if few else 0]:
            sums[other] = 0
        for i in range(0 if few else size):
            sums[i] = 0


@subroutine
def _add(rows: Numbers, values: Floats, factor: float, sums: Floats) -> None:
    """Four sums are read before any is written, as in `tiles`."""
    whole = len(rows) & -4
    for at in range(0, whole, 4):
        i, j, k, m = np.uint64(at), np.uint64(at + 1), np.uint64(at + 2), np.uint64(at + 3)
        a, b, c, d = rows[i], rows[j], rows[k], rows[m]
        p, q, r, s = (
            (values[i], values[j], values[k], values[m]) if len(values) else (1.0, 1.0, 1.0, 1.0)
        )
        p, q, r, s = (
            sums[a] + factor * p,
            sums[b] + factor * q,
            sums[c] + factor * r,
            sums[d] + factor * s,
        )
        sums[a], sums[b], sums[c], sums[d] = p, q, r, s
    for at in range(whole, len(rows)):
        sums[rows[at]] += factor * values[at] if len(values) else factor
