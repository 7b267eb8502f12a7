"""Plans a sparse join: how much of each row to index, which terms go dense, how wide a tile is.

All three come from trying the join on a sample of rows. They change its speed, never its result.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.join import tiles
from nearkin.join.candidates import Bar
from nearkin.join.pairs import Pairs
from nearkin.join.plan import Job, Plan, Side, starting_floors
from nearkin.join.prefixes import (
    Prefixes,
    TermOrder,
    cut_prefixes,
    order_terms,
    shortfall,
    with_head,
)
from nearkin.join.scores import HALF_STEP, MILLION, float32_error
from nearkin.join.twins import sparse_twins
from nearkin.runtime import jit
from nearkin.runtime.arrays import Rows
from nearkin.runtime.keys import spread_sample
from nearkin.weights.matrices import SparseVectors, column_frequencies

# What each step costs, roughly, in processor cycles.
_POSTING = 1.5  # adding one posting
_HEAD_CELL = 0.05  # adding a head term's weight to one right row
_SCANNED_CELL = 0.12
_LOOKUP = 25  # finding a term's postings in a tile
_CANDIDATE = 60  # reaching a candidate's row
_EXACT_PRODUCT = 2

#: Tails to try, as shares of the threshold. A shorter one means more postings, fewer candidates.
_TAILS = (0.96, 0.88, 0.78, 0.65, 0.5, 0.3)
#: A row of float32 scores this long stays in the fastest cache, and a tile this large in the last.
_CACHED_SCORES = 8192
_CACHED_TILE_BYTES = 1 << 22
#: A join of so few pairs of rows is done sooner than a sample of it is tried.
_FEW_CELLS = 1 << 15
_WIDEST_TILE = 1 << 18
_LARGEST_HEAD_BYTES = 1 << 25


class _Strategy(NamedTuple):
    tail: float
    head: NDArray[np.int64]
    width: int
    rough_cycles: float  #: for each pair of rows, as is the next
    exact_cycles: float

    @property
    def cycles(self) -> float:
        return self.rough_cycles + self.exact_cycles


class SparsePlan(Plan):
    def __init__(self, left: SparseVectors, right: SparseVectors | None, least: int):
        sides = [left] if right is None else [left, right]
        jit.expect(6 * sum(int(side.sizes.sum()) for side in sides))
        frequencies = [side.frequencies() for side in sides]
        self._shared = (frequencies[0] > 0) & (frequencies[-1] > int(right is None))
        products = frequencies[0][self._shared].astype(np.float32)
        products *= frequencies[-1][self._shared] - np.uint32(right is None)
        jit.expect(float(products.sum()) + left.height * sides[-1].height / 8)

        self.signed = any(side.signed for side in sides)
        twins = [sparse_twins(side, self._shared) for side in sides]
        self._vectors = [side.take(own.firsts) for side, own in zip(sides, twins, strict=True)]
        order = order_terms(self._shared, products)
        strategy = _choose(self._vectors, order, least, self.signed)
        self.pruned = strategy.tail > 0
        self.block_rows, self.cycles_per_cell = strategy.width, strategy.cycles
        self._order = with_head(order, strategy.head)

        self._prefixes, taking_part = [], []
        for vectors, own in zip(self._vectors, twins, strict=True):
            prefixes = cut_prefixes(vectors, self._order, strategy.tail)
            groups = np.flatnonzero(prefixes.stops > prefixes.starts)
            self._prefixes.append(prefixes.take(groups))
            taking_part.append(Side(own, groups, _margins(self._prefixes[-1], least, self.signed)))
        self.left, self.right = taking_part[0], taking_part[-1]
        self._scratch = threading.local()

    def candidates(self, job: Job, bar: Bar) -> Iterator[tuple[Rows, Rows]]:
        left, right = self._prefixes[0].take(job.left), self._prefixes[-1].take(job.right)
        return tiles.rough_candidates(left, right, self._order, bar, self.signed)

    def scores(self, left: Rows, right: Rows) -> NDArray[np.int32]:
        if not hasattr(self._scratch, "row"):
            self._scratch.row = np.zeros(len(self._shared))
        pairs = Pairs(left, right, np.empty(len(left), np.int32))
        vectors = self._vectors
        tiles.score_exactly(vectors[0], vectors[-1], self._shared, self._scratch.row, pairs)
        return pairs.millionths


def _margins(prefixes: Prefixes, least: int, signed: bool) -> NDArray[np.float32]:
    rounding = float32_error(prefixes.stops - prefixes.starts)
    steps = tiles.head_error(prefixes.middles - prefixes.starts, signed)
    return np.asarray(
        shortfall(prefixes.tails, least / MILLION - HALF_STEP) + rounding + steps, np.float32
    )


def _choose(sides: list[SparseVectors], order: TermOrder, least: int, signed: bool) -> _Strategy:
    """Shorten the tail for as long as that pays, and weigh the best against no cut at all."""
    if sides[0].height * sides[-1].height <= _FEW_CELLS:
        return _Strategy(0, np.zeros(0, np.int64), _CACHED_SCORES, _POSTING, 0)
    # So many rows that their pairs are a few times the rows of the whole.
    samples = [side.take(spread_sample(side.height, int(3 * side.height**0.5))) for side in sides]
    heights = sides[0].height, sides[-1].height
    row_length = samples[-1].sizes.sum() / max(samples[-1].height, 1)

    def attempt(tail: float) -> _Strategy:
        prefixes = [cut_prefixes(sample, order, tail) for sample in samples]
        strategy = _estimate(prefixes, order, tail, heights)
        if tail == 0:  # nearly every candidate is a hit, which any strategy has to score
            return strategy
        share = _candidate_share(prefixes, order, least, signed)
        return strategy._replace(exact_cycles=share * (_CANDIDATE + _EXACT_PRODUCT * row_length))

    best = attempt(0)
    if least < MILLION // 100 or not jit.compiled():
        return best
    last = np.inf
    for tail in _TAILS:
        strategy = attempt(tail * least / MILLION)
        best = min(best, strategy, key=lambda strategy: strategy.cycles)
        if strategy.cycles > last or strategy.exact_cycles < strategy.rough_cycles / 4:
            break
        last = strategy.cycles
    return best


def _estimate(
    samples: list[Prefixes], order: TermOrder, tail: float, heights: tuple[int, int]
) -> _Strategy:
    """The best head and tile width for prefixes like these, and what their rough scores cost."""
    symmetric = len(samples) == 1
    counts = [column_frequencies(own.starts, own.stops, own.terms, order.size) for own in samples]
    terms = np.flatnonzero(counts[0] != 0)
    # The chance that a left row holds each term, and that another, on the right, does.
    left = counts[0][terms] / max(len(samples[0].starts), 1)
    right = (counts[-1][terms] - float(symmetric)) / max(len(samples[-1].starts) - symmetric, 1)
    dense = right * _POSTING > _HEAD_CELL
    # Not `@`: it would wake BLAS, whose threads then spin on our cores for a tenth of a second.
    postings = float(np.sum(left * right, where=~dense))
    scanned = min(left[dense].sum() + postings * tiles.SCAN_SPEEDUP, 1)
    cycles = _POSTING * postings + _HEAD_CELL * left[dense].sum() + _SCANNED_CELL * scanned

    # As wide as the caches hold, or wider if looking terms up would be most of the work.
    row_bytes = 2 * dense.sum() + 8 * left[~dense].sum() + 1
    cached = min(_CACHED_TILE_BYTES / row_bytes, _CACHED_SCORES)
    lookups = _LOOKUP * (left[~dense].sum() + 1)
    width = np.clip(2 * lookups / (cycles + 1e-9), cached, _WIDEST_TILE)
    width = min(width, _LARGEST_HEAD_BYTES / 2 / max(dense.sum(), 1), max(heights[1], 1))
    cycles += lookups / width + lookups / max(min(heights), 1)  # probing, and indexing
    return _Strategy(tail, terms[dense], int(width) + 1, float(cycles), 0.0)


def _candidate_share(samples: list[Prefixes], order: TermOrder, least: int, signed: bool) -> float:
    """The share of the samples' pairs that would have to be scored exactly."""
    margins = [_margins(sample, least, signed) for sample in samples]
    floors = [starting_floors(own, least, signed) for own in margins]
    bar = Bar(floors[0], floors[-1], margins[0], 0, len(samples) == 1)
    batches = tiles.rough_candidates(samples[0], samples[-1], order, bar, signed)
    pairs = len(margins[0]) * len(margins[-1]) / (1 + bar.diagonal)
    return sum(len(rows) for rows, _ in batches) / max(pairs, 1)
