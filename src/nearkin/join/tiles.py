"""Rough scores of sparse left rows against one block of right rows, and exact scores of pairs.

The right block becomes a tile. Its common (head) terms are dense columns, which vector
instructions add many rows at a time; the others are postings, which are added one by one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.join.candidates import PAUSE_AT, Bar, Candidates, scan, visit
from nearkin.join.pairs import Pairs
from nearkin.join.prefixes import Prefixes, TermOrder
from nearkin.join.scores import millionths
from nearkin.runtime import simd
from nearkin.runtime.arrays import Floats, Floats32, Offsets, Rows
from nearkin.runtime.jit import kernel, subroutine
from nearkin.runtime.keys import Numbers
from nearkin.runtime.simd import LANES
from nearkin.weights.matrices import SparseVectors

#: Scanning a row of scores costs about as much as visiting one in this many of them.
SCAN_SPEEDUP = 24
#: Head weights and their sums have 16 bits. A weight of 1 is this many steps: without signs, and
#: with them. What is left of the range is for weights that are rounded up.
_STEPS = 65000, 32500
#: Postings that are added at a time.
_GROUP = 4
#: Left rows that share a pass over the head, when it is too large to stay in the cache.
_BATCH = 48
_CACHED_HEAD_BYTES = 1 << 19


class Tile(NamedTuple):
    """A term's postings are in the order of their rows, and padded to whole groups with weights
    of 0 for the row after the last."""

    width: int  #: the number of right rows
    head: NDArray[np.int16]  #: by strip of LANES rows: each head term's weights, in steps
    signed: bool
    spans: Numbers  #: by term: the start and stop of its postings
    rows: Numbers
    weights: Floats32  #: a view of the same memory: each row is followed by its weight


class _Scratch(NamedTuple):
    scores: Floats32  #: for one left row; all 0 between rows
    head_scores: Floats32  #: for each left row of a batch
    touched: Numbers
    steps: NDArray[np.int16]  #: the head weights of a batch's rows, end to end


def head_error(terms: Offsets, signed: bool) -> Floats:
    """Bounds the error of a sum over so many head terms. Each product is cut off at a unit, and
    each weight is rounded by a step; a row's weights add up to at most the root of their number."""
    steps = _STEPS[signed]
    return (terms + np.sign(terms)) * (1 << 16) / steps**2 + 2.02 * np.sqrt(terms) / steps


def rough_candidates(
    left: Prefixes, right: Prefixes, order: TermOrder, bar: Bar, signed: bool
) -> Iterator[tuple[Rows, Rows]]:
    """Batches of candidates, in the order of their left rows. Each is valid until the next."""
    width = len(right.starts)
    postings = int((right.stops - right.middles).sum())
    room = simd.aligned_zeros(2 * (postings + (_GROUP - 1) * min(postings, order.size)) + 1)
    tile = Tile(
        width,
        simd.aligned_zeros(simd.padded(width) // LANES, order.head * LANES // 2).view(np.int16),
        signed,
        np.zeros((order.size, 2), np.uint32),
        room.view(np.uint32),
        room[1:],
    )
    _fill(tile, right, bar.diagonal)
    batch = _BATCH if tile.head.nbytes > _CACHED_HEAD_BYTES else 1
    scratch = _Scratch(
        simd.aligned_zeros(simd.padded(width + 1)),
        # Rows of an odd number of strips do not compete for the same sets of the cache.
        simd.aligned_zeros(batch, simd.padded(width) | LANES),
        np.empty(width // SCAN_SPEEDUP + 1, np.uint32),
        np.empty(batch * order.head, np.int16),
    )
    found = Candidates.room(width, batch)
    row = 0
    while row < len(left.starts):
        row, size = _probe(left, row, tile, bar, scratch, found)
        yield found.left[:size], found.right[:size]


@kernel
def _fill(tile: Tile, right: Prefixes, diagonal: bool) -> None:
    """On the diagonal the postings start out hidden, and each row shows its own once it is done."""
    spans = tile.spans
    for row in range(tile.width):
        for at in range(right.starts[row], right.middles[row]):
            place = right.terms[at] * LANES + row % LANES
            tile.head[row // LANES, place] = _in_steps(right.weights[at], tile.signed)
        for term in right.terms[right.middles[row] : right.stops[row]]:
            spans[term, 0] += 1
    total = 0
    for term in range(len(spans)):
        count = np.int64(spans[term, 0])
        spans[term, 0] = spans[term, 1] = total
        if count:
            total += 2 * ((count + _GROUP - 1) & -_GROUP)  # type: ignore[assignment]
            for at in range(total - 2 * _GROUP, total, 2):
                tile.rows[at] = tile.width
    for row in range(tile.width):
        for term in right.terms[right.middles[row] : right.stops[row]]:
            simd.prefetch(tile.rows, spans[term, 1])
        for at in range(np.uint64(right.middles[row]), np.uint64(right.stops[row])):
            place = spans[right.terms[at], 1]
            spans[right.terms[at], 1] = place + 2
            tile.rows[place], tile.weights[place] = row, right.weights[at]
    if diagonal:
        for term in range(len(spans)):
            spans[term, 1] = spans[term, 0]


@kernel
def _probe(
    left: Prefixes, first: int, tile: Tile, bar: Bar, scratch: _Scratch, found: Candidates
) -> tuple[int, int]:
    """Find candidates from left row `first` on. Returns the next row to do, and how many."""
    scores, size = scratch.scores, 0
    while first < len(left.starts) and size < PAUSE_AT:
        stop = min(first + len(scratch.head_scores), len(left.starts))
        reach = stop if bar.diagonal else tile.width
        if tile.signed:  # two calls, so that each is compiled with its own instructions
            _score_head(left, first, stop, reach, tile, scratch, True)
        else:
            _score_head(left, first, stop, reach, tile, scratch, False)
        for row in range(first, stop):
            width = row if bar.diagonal else tile.width
            terms = left.terms[left.middles[row] : left.stops[row]]
            weights = left.weights[left.middles[row] : left.stops[row]]
            headed = left.middles[row] > left.starts[row]
            for term in terms:
                simd.prefetch(tile.rows, tile.spans[term, 0])
            if not headed and _postings_at_most(terms, tile, width // SCAN_SPEEDUP):
                count = 0
                for i in range(len(terms)):
                    for at in range(tile.spans[terms[i], 0], tile.spans[terms[i], 1], 2):
                        other = tile.rows[np.uint64(at)]
                        scores[other] += weights[i] * tile.weights[np.uint64(at)]
                        scratch.touched[count] = other
                        count += 1
                size = visit(scores, scratch.touched[:count], row, bar, found, size)
            else:
                for i in range(len(terms)):
                    _add_postings(tile, terms[i], weights[i], scores)
                more = scratch.head_scores[row - first][: width + LANES if headed else 0]
                size = scan(scores, more, width, row, bar, found, size)
                # On the diagonal, a group of postings may have reached past the hidden ones.
                for start in range(width & -LANES, tile.width, LANES):
                    simd.store(scores, start, simd.spread(0))
            if bar.diagonal:
                for term in terms:
                    tile.spans[term, 1] += 2
        first = stop
    return first, size


@subroutine
def _in_steps(weight: np.float32, signed: bool) -> np.int16:
    """Rounded away from 0, so that a term that is there is seen to be."""
    steps = np.int64(np.ceil(abs(weight) * (_STEPS[1] if signed else _STEPS[0])))
    return np.int16(((steps if weight > 0 else -steps) + 0x8000 & 0xFFFF) - 0x8000)


@subroutine
def _score_head(
    left: Prefixes, first: int, stop: int, reach: int, tile: Tile, scratch: _Scratch, signed: bool
) -> None:
    """Strip by strip, so that the sums stay in registers and the strip in the cache.

    A row that shares any term gets one unit more, so that a score above 0 stays there.
    """
    size, steps = 0, _STEPS[1] if signed else _STEPS[0]
    for row in range(first, stop):
        for weight in left.weights[left.starts[row] : left.middles[row]]:
            scratch.steps[size] = _in_steps(weight, signed)
            size += 1
    unit = simd.spread((1 << 16) / steps / steps)
    # A batch's rows read a strip in no order, so each fetches its share of the next one.
    share = tile.head.shape[1] // (stop - first) if stop - first > 1 else 0
    for start in range(0, reach if size else 0, LANES):
        strip, size = tile.head[start // LANES], 0
        for row in range(first, stop):
            ahead = len(strip) + (row - first) * share
            for at in range(ahead, ahead + share, LANES // 2):
                simd.prefetch(strip, at)
            terms, weights = left.terms[left.starts[row] : left.middles[row]], scratch.steps[size:]
            total = seen = simd.spread_short(0)
            for i in range(len(terms)):
                column = simd.load_shorts(strip, np.int64(terms[i]) * LANES)
                total = simd.add_high_product(total, simd.spread_short(weights[i]), column, signed)
                seen = simd.either(seen, column)
            size += len(terms)
            scores = simd.times(simd.as_floats(total, seen, signed), unit)
            simd.store(scratch.head_scores[row - first], start, scores)


@subroutine
def _add_postings(tile: Tile, term: np.uint32, weight: np.float32, scores: Floats32) -> None:
    """A whole group is read before any of it is written: some processors will not load past a
    store whose address they do not know yet."""
    rows, weights = tile.rows, tile.weights
    at, stop = np.int64(tile.spans[term, 0]), np.int64(tile.spans[term, 1])
    while at < stop:
        i, j, k, m = np.uint64(at), np.uint64(at + 2), np.uint64(at + 4), np.uint64(at + 6)
        a, b, c, d = rows[i], rows[j], rows[k], rows[m]
        sa, sb = scores[a] + weight * weights[i], scores[b] + weight * weights[j]
        sc, sd = scores[c] + weight * weights[k], scores[d] + weight * weights[m]
        scores[a], scores[b], scores[c], scores[d] = sa, sb, sc, sd
        at += 2 * _GROUP


@subroutine
def _postings_at_most(terms: Numbers, tile: Tile, most: int) -> bool:
    for term in terms:
        most -= np.int64(tile.spans[term, 1] - tile.spans[term, 0]) >> 1  # type: ignore[assignment]
        if most < 0:
            return False
    return True


@kernel
def score_exactly(
    left: SparseVectors,
    right: SparseVectors,
    shared: NDArray[np.bool_],
    dense: Floats,
    pairs: Pairs,
) -> None:
    """Fill in the pairs' scores. `dense`, all zeros before and after, holds a left row."""
    i = 0
    while i < len(pairs.left):
        row = pairs.left[i]
        start, stop = np.uint64(left.starts[row]), np.uint64(left.stops[row])
        for at in range(start, stop):
            dense[left.columns[at]] = left.values[at] * shared[left.columns[at]]
        while i < len(pairs.left) and pairs.left[i] == row:
            other = pairs.right[i]
            upcoming = right.starts[pairs.right[min(i + 2, len(pairs.left) - 1)]]
            simd.prefetch(right.columns, upcoming)
            simd.prefetch(right.values, upcoming)
            cosine = 0.0
            for at in range(np.uint64(right.starts[other]), np.uint64(right.stops[other])):
                cosine += dense[right.columns[at]] * right.values[at]
            pairs.millionths[i] = millionths(cosine)
            i += 1
        for at in range(start, stop):
            dense[left.columns[at]] = 0
