"""The nearest-neighbour join against rows that were indexed ahead, for callers with few queries.

Postings hold weights from before idf and unit length, so they stay valid as a collection changes.
A cosine is the sum of `left value * factor * weight` over shared terms, times the right row's
`scale`. A scale of 0 takes a row out.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.join import best
from nearkin.join.candidates import Bar, Candidates, reached_by, scan
from nearkin.join.joins import LONG_RANKING
from nearkin.join.pairs import Pairs
from nearkin.join.scores import HALF_STEP, MILLION, float32_error, least_score, millionths
from nearkin.runtime import feedback, jit, simd, threads
from nearkin.runtime.arrays import Floats, Floats32
from nearkin.runtime.jit import kernel, subroutine
from nearkin.runtime.keys import ABSENT, Numbers, first_at_least
from nearkin.runtime.simd import LANES
from nearkin.weights.matrices import SparseVectors

#: An entry is a row above a level, which is the position of its weight in a table.
ROW_SHIFT = 16
LEVEL_MASK = (1 << ROW_SHIFT) - 1
MOST_ROWS = 1 << ROW_SHIFT

#: A term that one row in this many holds is quicker to add as a dense column.
_HEAD_SHARE = 8
_MOST_STEPS = 32767
#: Dense columns that are added in one pass over the scores.
_PASS = 8
#: Array items that NumPy handles in the time of one interpreted step, and the steps in a call.
_ITEMS_PER_STEP, _STEPS_PER_CALL = 100, 50
#: Entries of the left rows, times right rows, in the longest job.
_JOB_CELLS = 4e9


class Postings(NamedTuple):
    """Term t has the entries `offsets[t]` to `offsets[t + 1]`, in the order of their rows."""

    height: int
    offsets: Numbers
    entries: Numbers
    weights: Floats  #: by level; each is at least 1
    head_terms: Numbers  #: the common terms, ascending
    head: NDArray[np.int16]  #: for each of those, every row's weight in `step`s, in whole lanes
    step: float

    def of(self, term: int) -> Numbers:
        return self.entries[self.offsets[term] : self.offsets[term + 1]]


class Block(NamedTuple):
    """Postings as they count in one join."""

    postings: Postings
    first: int  #: what its first row is called in the result
    scales: Floats
    rough_scales: Floats32  #: the same, in whole lanes

    @classmethod
    def of(cls, postings: Postings, first: int, scales: Floats) -> Block:
        rough = simd.aligned_zeros(simd.padded(len(scales)))
        rough[: len(scales)] = scales
        return cls(postings, first, scales, rough)


class Scratch(NamedTuple):
    """What one thread needs for `probe`."""

    scores: Floats32  #: all 0 between left rows
    floors: Floats32  #: the left row's floor and margin, after a lane-aligned run of infinities
    found: Candidates
    exact: Floats
    head_places: NDArray[np.int64]
    head_values: Floats32

    @classmethod
    def room(cls, height: int, longest_row: int) -> Scratch:
        floors = simd.aligned_zeros(simd.padded(height) + 2)
        floors[:] = np.inf
        return cls(
            simd.aligned_zeros(simd.padded(height)),
            floors,
            Candidates.room(height),
            np.empty(height),
            np.empty(longest_row, np.int64),
            np.empty(longest_row, np.float32),
        )


def with_head(height: int, offsets: Numbers, entries: Numbers, weights: Floats) -> Postings:
    """Repeat the common terms as dense columns, unless 16 bits cannot tell their weights apart."""
    step = 2.0 ** np.ceil(np.log2(weights.max() / _MOST_STEPS))
    terms = np.flatnonzero((np.diff(offsets) > height // _HEAD_SHARE + 1) & (step <= 1))
    head = np.zeros(len(terms) * simd.padded(height), np.int16)
    postings = Postings(height, offsets, entries, weights, terms.astype(np.uint32), head, step)
    _fill_head(postings, np.rint(weights / step).astype(np.int16))
    return postings


def nearest_posted(
    left: SparseVectors,
    factors: Floats,
    blocks: Sequence[tuple[Block, Numbers]],
    k: int,
    threshold: float,
) -> Pairs:
    """As `nearest`. Each block comes with its term for each left column, or `ABSENT`."""
    least, height = least_score(threshold), sum(block.postings.height for block, _ in blocks)
    k, entries = min(k, max(height, 1)), int(left.sizes.sum())
    feedback.holding(left.height * k)
    items = (entries / _HEAD_SHARE + left.height) * height
    jit.expect(items / _ITEMS_PER_STEP + _STEPS_PER_CALL * (entries + left.height) * len(blocks))
    if not jit.compiled() or k > LONG_RANKING:
        rows = range(left.height)
        return Pairs.concatenate(_by_numpy(left, row, factors, blocks, k, least) for row in rows)

    rankings = best.empty_rankings(left.height, k)
    tallest = max((block.postings.height for block, _ in blocks), default=0)
    with feedback.progress("Searching", left.height) as advance:

        def work(rows: slice) -> None:
            own = left.take(rows)
            scratch = Scratch.room(tallest, int(own.sizes.max()))
            for block, terms in blocks:
                probe(own, factors, terms, block, scratch, rankings[rows], least)
            advance(own.height)

        cells = (left.sizes + 1) * height
        share = max(int(cells.sum()) / threads.count() / 2, _JOB_CELLS / 100)
        threads.run(work, threads.cut(cells, min(share, _JOB_CELLS)))
    return best.unpacked(rankings)


def _by_numpy(
    left: SparseVectors,
    row: int,
    factors: Floats,
    blocks: Sequence[tuple[Block, Numbers]],
    k: int,
    least: int,
) -> Pairs:
    """Every score of one left row. It needs no compiled code, however many rows there are."""
    columns, values = left.row(row)
    values, found = values * factors[columns], []
    for (postings, first, scales, _), terms in blocks:
        sums = np.zeros(postings.height)
        for term, value in zip(terms[columns].tolist(), values.tolist(), strict=True):
            if term != ABSENT:
                entries = postings.of(term)
                sums[entries >> ROW_SHIFT] += value * postings.weights[entries & LEVEL_MASK]
        rows = np.flatnonzero(sums > 0)
        scores = millionths(sums[rows] * scales[rows])
        bar = np.partition(scores, -k)[-k] if len(scores) > k else least
        hits = Pairs(np.full(len(rows), row), rows + first, scores)
        found.append(hits.take(scores >= max(bar, least)))
    return Pairs.concatenate(found).best(k)


@kernel
def _fill_head(postings: Postings, steps: NDArray[np.int16]) -> None:
    width = -(-postings.height // LANES) * LANES
    for i in range(len(postings.head_terms)):
        term = postings.head_terms[i]
        for entry in postings.entries[postings.offsets[term] : postings.offsets[term + 1]]:
            postings.head[i * width + (np.int64(entry) >> ROW_SHIFT)] = steps[entry & LEVEL_MASK]


@kernel
def probe(
    left: SparseVectors,
    factors: Floats,
    terms: Numbers,
    block: Block,
    scratch: Scratch,
    rankings: best.Rankings,
    least: int,
) -> None:
    """Offer each left row's ranking the block's rows that could enter it.

    No weight is under 1, so half a step is a relative error, and by Cauchy-Schwarz an absolute one.
    """
    height, floors, found, k = (
        block.postings.height,
        scratch.floors,
        scratch.found,
        rankings.shape[1],
    )
    bar = Bar(floors[-2:], floors, floors[-1:], k, False)
    for row in range(len(left.starts)):
        columns = left.columns[left.starts[row] : left.stops[row]]
        values = left.values[left.starts[row] : left.stops[row]]
        reached = _score_roughly(columns, values, factors, terms, block, scratch, k)
        if reached < 0:
            continue
        margin = float32_error(len(columns) + 2) + min(block.postings.step, 1) / 2
        needed = max(
            least / MILLION, (rankings[row, 0] >> 32) / MILLION, reached - margin - HALF_STEP
        )
        floor = needed - HALF_STEP - margin
        bar.left[0], bar.margins[0] = floor if left.signed else max(floor, HALF_STEP / 4), margin
        size = scan(scratch.scores, scratch.scores[:0], height, 0, bar, found, 0)
        rows, sums = found.right[:size], scratch.exact[:size]
        _sum_exactly(columns, values, factors, terms, block.postings, rows, sums, found.left)
        for i in range(size):
            score = millionths(sums[i] * block.scales[rows[i]])
            if score >= least:
                best.offer(rankings[row], score, block.first + rows[i])


@subroutine
def _score_roughly(
    columns: Any,
    values: Floats,
    factors: Floats,
    terms: Numbers,
    block: Block,
    scratch: Scratch,
    k: int,
) -> float:
    """Returns a rough score that `k` rows reach, or else 0; or -1 if no term is in the block."""
    postings, scores = block.postings, scratch.scores
    width, heads, held = len(block.rough_scales), 0, False
    for i in range(len(columns)):
        term = terms[columns[i]]
        if term != ABSENT:
            value, held = values[i] * factors[columns[i]], True
            place = first_at_least(postings.head_terms, term)
            if place < len(postings.head_terms) and postings.head_terms[place] == term:
                scratch.head_places[heads] = place * width
                scratch.head_values[heads] = value * postings.step
                heads += 1
            else:
                entries = postings.entries[postings.offsets[term] : postings.offsets[term + 1]]
                _add_entries(entries, postings.weights, value, scores)
    if not held:
        return -1.0
    highest = simd.spread(0)
    for first in range(0, max(heads, 1), _PASS):
        last = min(first + _PASS, heads)
        for start in range(0, width, LANES):
            total = simd.load(scores, start)
            for i in range(first, last):
                column = simd.load_integers(postings.head, scratch.head_places[i] + start)
                total = simd.add_product(total, simd.spread(scratch.head_values[i]), column)
            if last == heads:
                scales = simd.load(block.rough_scales, start)
                total = simd.add_product(simd.spread(0), total, scales)
                highest = simd.larger(highest, total)
            simd.store(scores, start, total)
    return reached_by(highest, k)


@subroutine
def _add_entries(entries: Numbers, weights: Floats, value: float, scores: Floats32) -> None:
    """Four rows are read before any is written, as in `tiles`."""
    whole = len(entries) & -4
    for at in range(0, whole, 4):
        a, sa = _added(entries[np.uint64(at)], weights, value, scores)
        b, sb = _added(entries[np.uint64(at + 1)], weights, value, scores)
        c, sc = _added(entries[np.uint64(at + 2)], weights, value, scores)
        d, sd = _added(entries[np.uint64(at + 3)], weights, value, scores)
        scores[a], scores[b], scores[c], scores[d] = sa, sb, sc, sd
    for entry in entries[whole:]:
        a, sa = _added(entry, weights, value, scores)
        scores[a] = sa


@subroutine
def _added(entry: Any, weights: Floats, value: float, scores: Floats32) -> tuple[Any, Any]:
    row = np.uint64(entry >> ROW_SHIFT)
    return row, scores[row] + np.float32(value * weights[np.uint64(entry & LEVEL_MASK)])


@subroutine
def _sum_exactly(
    columns: Any,
    values: Floats,
    factors: Floats,
    terms: Numbers,
    postings: Postings,
    rows: NDArray[np.int64],
    sums: Floats,
    places: NDArray[np.int64],
) -> None:
    """The rows are looked for in step with one another, so that their reads overlap."""
    for i in range(len(rows)):
        sums[i] = 0
    for at in range(len(columns)):
        term = terms[columns[at]]
        if term != ABSENT:
            value = values[at] * factors[columns[at]]
            entries = postings.entries[postings.offsets[term] : postings.offsets[term + 1]]
            for i in range(len(rows)):
                places[i] = 0
            size = len(entries)
            while size > 1:
                half = size >> 1
                for i in range(len(rows)):
                    found = np.int64(entries[np.uint64(places[i] + half)]) >> ROW_SHIFT
                    places[i] += half & ~((rows[i] - found) >> 63)
                size -= half
            for i in range(len(rows)):
                entry = np.int64(entries[np.uint64(places[i])])
                weight = postings.weights[np.uint64(entry & LEVEL_MASK)]
                sums[i] += value * weight * (entry >> ROW_SHIFT == rows[i])
