"""Each row's k best neighbours so far: the merge step of the nearest-neighbour join."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.join.pairs import Pairs
from nearkin.join.scores import HALF_STEP, MILLION
from nearkin.join.twins import Twins
from nearkin.runtime import threads
from nearkin.runtime.arrays import Floats, Floats32, Rows
from nearkin.runtime.jit import kernel, subroutine

#: A row of this is sorted, the worst first. An entry is a score above the complement of a
#: neighbour's row, so the greater is the better score or, in a tie, the earlier row. 0 is empty.
Rankings = NDArray[np.int64]

_LAST_ROW = 0xFFFFFFFF


def empty_rankings(rows: int, k: int) -> Rankings:
    return np.zeros((rows, k), np.int64)


@kernel
def offer_pairs(
    rankings: Rankings, pairs: Pairs, least: int, floors: Floats32, margins: Floats32
) -> None:
    """Offer each pair to its left row, and raise that row's floor to what it must now beat."""
    for i in range(len(pairs.left)):
        row = pairs.left[i]
        if pairs.millionths[i] >= least and offer(
            rankings[row], pairs.millionths[i], pairs.right[i]
        ):
            worst = (rankings[row, 0] >> 32) / MILLION
            floors[row] = max(floors[row], worst - HALF_STEP - margins[row])


def neighbours(rankings: Rankings, left: Twins, right: Twins, own_scores: Any, k: int) -> Pairs:
    """From the best groups of each group of twins to the best rows of each row, ordered.

    A row among the k best is in one of the k best groups, since its group's first row ranks no
    lower. `own_scores` gives the score between the twins of each group, or 0.
    """
    height = int(left.members.max(initial=-1)) + 1
    by_row = empty_rankings(height, k)
    longer = np.empty(k + 1, np.int64)

    def spread(groups: slice) -> None:
        own = left._replace(offsets=left.offsets[groups.start : groups.stop + 1])
        _spread(rankings[groups], own, right, own_scores[groups], longer.copy(), by_row)

    threads.run(spread, threads.shares(left.sizes * k))
    return unpacked(by_row)


def unpacked(rankings: Rankings) -> Pairs:
    """The rankings' pairs, ordered."""
    shares = threads.shares(np.full(len(rankings), rankings.shape[1]))
    edges = np.cumsum([0, *(np.count_nonzero(rankings[rows]) for rows in shares)]).tolist()
    size = edges[-1]
    pairs = Pairs(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int32))
    threads.run(
        lambda i: _unpack(rankings[shares[i]], shares[i].start, pairs.take(slice(edges[i], None))),
        range(len(shares)),
    )
    return pairs


@kernel
def take_ranking(rankings: Rankings, rows: Rows, scores: Floats) -> int:
    """Move the first ranking into `rows` and `scores`, best first. Returns its length."""
    ranking, size = rankings[0], 0
    while size < len(ranking) and ranking[-1 - size]:
        entry, ranking[-1 - size] = ranking[-1 - size], 0
        rows[size], scores[size] = _LAST_ROW - (entry & _LAST_ROW), (entry >> 32) / MILLION
        size += 1
    return size


@subroutine
def offer(ranking: Rows, score: Any, neighbour: Any) -> bool:
    entry = np.int64(score) << 32 | _LAST_ROW - neighbour
    if entry <= ranking[0]:
        return False
    for at in range(len(ranking) - 1):  # no branch to guess wrong, and several entries a step
        ranking[at] = min(max(ranking[at], entry), ranking[at + 1])
    ranking[-1] = max(ranking[-1], entry)
    return True


@kernel
def _spread(
    rankings: Rankings,
    left: Twins,
    right: Twins,
    own_scores: NDArray[np.int32],
    longer: Rows,
    by_row: Rankings,
) -> None:
    """A group's rows share one `longer` ranking, from which each leaves out itself or the worst."""
    for group in range(len(rankings)):
        members, longer[0] = left.members[left.offsets[group] : left.offsets[group + 1]], 0
        # The groups' first rows keep the groups' order, so they are sorted already.
        for at in range(rankings.shape[1]):
            entry = rankings[group, at]
            first = (
                right.members[right.offsets[_LAST_ROW - (entry & _LAST_ROW)]]
                if entry
                else _LAST_ROW
            )
            longer[at + 1] = entry >> 32 << 32 | _LAST_ROW - first
        for at in range(rankings.shape[1] - 1, -1, -1):
            entry = rankings[group, at]
            if entry == 0 or entry >> 32 < longer[0] >> 32:
                break
            other = _LAST_ROW - (entry & _LAST_ROW)
            for twin in right.members[right.offsets[other] + 1 : right.offsets[other + 1]]:
                if not offer(longer, entry >> 32, twin):
                    break
        for twin in members[: len(members) if own_scores[group] > 0 else 0]:
            if not offer(longer, own_scores[group], twin):
                break
        for row in members:
            ranking, itself = by_row[row], np.int64(own_scores[group]) << 32 | _LAST_ROW - row
            itself = itself if own_scores[group] > 0 else 0
            for at in range(len(ranking)):
                ranking[at] = longer[at + 1] if longer[at + 1] > itself else longer[at]


@kernel
def _unpack(rankings: Rankings, first: int, pairs: Pairs) -> None:
    size = 0
    for row in range(len(rankings)):
        for at in range(rankings.shape[1] - 1, -1, -1):
            entry = rankings[row, at]
            if entry:
                pairs.left[size] = first + row
                pairs.right[size] = _LAST_ROW - (entry & _LAST_ROW)
                pairs.millionths[size] = entry >> 32
                size += 1
