"""The nearest-neighbour join for a few left rows: one exact pass over the right ones.

Indexing the right rows, as a plan does, would take longer than that.
"""

from __future__ import annotations

import numpy as np

from nearkin.join import best
from nearkin.join.pairs import Pairs
from nearkin.join.scores import HALF_STEP, MILLION, millionths
from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Floats
from nearkin.runtime.jit import kernel
from nearkin.weights.matrices import SparseVectors

#: Each right row costs a look at every left row's sum, and common terms are not added side by side.
_MOST_ROWS = 128
#: With fewer right rows for each left one, indexing them is not what takes the time.
_LEAST_RATIO = 16


def applies(left: SparseVectors, right: SparseVectors) -> bool:
    return left.height <= min(_MOST_ROWS, right.height // _LEAST_RATIO)


def nearest(left: SparseVectors, right: SparseVectors, k: int, least: int) -> Pairs:
    jit.expect(2 * int(right.sizes.sum()) + left.height * right.height)
    holders = left.transposed()

    def work(rows: slice) -> Pairs:
        rankings, sums = best.empty_rankings(left.height, k), np.zeros(left.height)
        floors = np.full(left.height, least / MILLION - HALF_STEP)
        _rank(holders, right.take(rows), least, sums, floors, rankings)
        found = best.unpacked(rankings)
        return found._replace(right=found.right + rows.start)

    return Pairs.concatenate(threads.run(work, threads.shares(right.sizes + 1))).best(k)


@kernel
def _rank(
    holders: SparseVectors,
    right: SparseVectors,
    least: int,
    sums: Floats,
    floors: Floats,
    rankings: best.Rankings,
) -> None:
    for other in range(len(right.starts)):
        for at in range(np.uint64(right.starts[other]), np.uint64(right.stops[other])):
            column, value = right.columns[at], right.values[at]
            for held in range(np.uint64(holders.starts[column]), np.uint64(holders.stops[column])):
                sums[holders.columns[held]] += value * holders.values[held]
        reached = 0
        for row in range(len(sums)):
            reached += sums[row] >= floors[row]
        for row in range(len(sums) if reached else 0):
            if sums[row] >= floors[row] and millionths(sums[row]) >= least:
                best.offer(rankings[row], millionths(sums[row]), other)
                # A later row must do better than the worst, since a tie goes to the earlier.
                floors[row] = max(floors[row], (rankings[row, 0] >> 32) / MILLION)
        for row in range(len(sums)):
            sums[row] = 0
