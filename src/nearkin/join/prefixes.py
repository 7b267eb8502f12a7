"""Sparse rows cut down to the part that a join must index and probe, in float32.

Order the terms from rare to common, and cut each row where the norm of what remains (its tail)
is small. Of two rows, take the one that is cut sooner: every term that they share before that
cut is in both prefixes, and the rest of their cosine is at most that row's tail. So a pair that
reaches a threshold t has a prefix score of at least t less the tail of one of its rows. The
common terms, which cause nearly all the work of a join, are mostly in the tails.

The bound is the l2-norm prefix filter of Anastasiu and Karypis (L2AP, 2014).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import simd, threads
from nearkin.runtime.arrays import Floats, Offsets
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import Numbers
from nearkin.weights.matrices import SparseVectors

#: Terms are ordered only this finely, so that a row's cut takes no sorting.
LEVELS = 63
#: The level of a term that cannot add to any score.
UNSHARED = LEVELS


class TermOrder(NamedTuple):
    """By column of the vectors."""

    levels: NDArray[np.uint8]  #: from 0, the rarest
    terms: Numbers  #: shared columns, renumbered without gaps
    size: int  #: how many there are
    head: int  #: terms below this are common enough to be scored as dense columns


class Prefixes(NamedTuple):
    """Row i has the head terms `starts[i]:middles[i]` and the others `middles[i]:stops[i]`."""

    starts: Offsets
    middles: Offsets
    stops: Offsets
    terms: Numbers
    weights: NDArray[np.float32]
    tails: NDArray[np.float32]  #: the norm of what was cut off

    def take(self, rows: object) -> Prefixes:
        by_row = ("starts", "middles", "stops", "tails")
        return self._replace(**{name: getattr(self, name)[rows] for name in by_row})


def order_terms(shared: NDArray[np.bool_], products: NDArray[np.float32]) -> TermOrder:
    """Order the shared columns by the products that each would cost, on a logarithmic scale."""
    logarithms = np.log2(products)
    levels = np.full(len(shared), UNSHARED, np.uint8)
    levels[shared] = logarithms * ((LEVELS - 1) / max(logarithms.max(initial=0), 1))
    terms = np.zeros(len(shared), np.uint32)
    terms[shared] = np.arange(len(products), dtype=np.uint32)
    return TermOrder(levels, terms, len(products), 0)


def with_head(order: TermOrder, head: NDArray[np.int64]) -> TermOrder:
    """Renumber the terms so that those of `head` come first."""
    if not len(head):
        return order
    renumbered = np.arange(max(order.size, 1), dtype=np.uint32)
    displaced = np.setdiff1d(np.arange(len(head)), head)
    arriving = head[head >= len(head)]
    renumbered[displaced], renumbered[arriving] = arriving, displaced
    return TermOrder(order.levels, renumbered[order.terms], order.size, len(head))


def shortfall(tails: NDArray[np.float32], threshold: float) -> Floats:
    """How far under `threshold` the prefix score of a pair that reaches it can be.

    It is less than the tail, since what the other row spends on the prefix it lacks for the tail.
    Angles add: the other row is within arccos(threshold) of this one, and this one arcsin(tail)
    from its own prefix.
    """
    tail = tails.astype(np.float64)
    prefix = np.sqrt(1 - tail**2)
    return threshold - prefix * (threshold * prefix - np.sqrt(1 - threshold**2) * tail)


def cut_prefixes(vectors: SparseVectors, order: TermOrder, longest_tail: float) -> Prefixes:
    """Cut each row as early as leaves it a tail of at most `longest_tail`."""
    sizes = vectors.sizes
    # Each thread fills its own stretch from the front. Pages that it leaves cost no memory.
    places = np.concatenate([[0], np.cumsum(sizes + 1)])
    prefixes = Prefixes(
        np.empty(vectors.height, np.int64),
        np.empty(vectors.height, np.int64),
        np.empty(vectors.height, np.int64),
        np.empty(places[-1], np.uint32),
        np.empty(places[-1], np.float32),
        np.empty(vectors.height, np.float32),
    )

    def cut(rows: slice) -> None:
        squares, start = np.zeros(LEVELS + 1), int(places[rows.start])
        _cut(vectors.take(rows), order, longest_tail**2, squares, prefixes.take(rows), start)

    threads.run(cut, threads.shares(sizes + 1))
    return prefixes


@kernel
def _cut(
    vectors: SparseVectors,
    order: TermOrder,
    most_squares: float,
    squares: Floats,
    prefixes: Prefixes,
    size: int,
) -> None:
    terms, weights = prefixes.terms, prefixes.weights
    for row in range(len(vectors.starts)):
        start, stop = np.uint64(vectors.starts[row]), np.uint64(vectors.stops[row])
        last_level, tail = LEVELS - 1, 0.0
        if most_squares > 0:
            present = np.uint64(1)  # a bit for each level, from the commonest, after UNSHARED's
            for at in range(start, stop):
                level = np.uint64(UNSHARED - order.levels[vectors.columns[at]])
                squares[level] += vectors.values[at] * vectors.values[at]
                present |= np.uint64(1) << level
            present ^= np.uint64(1)
            last_level, total = -1, 0.0
            while present:
                bit = simd.lowest_bit(present)
                present &= present - np.uint64(1)
                total += squares[bit]
                squares[bit] = 0
                tail = total if total <= most_squares else tail
                last_level = max(last_level, UNSHARED - bit if total > most_squares else -1)
        prefixes.tails[row] = np.sqrt(tail)

        prefixes.starts[row] = middle = first = size
        for at in range(start, stop):
            column = vectors.columns[at]
            terms[np.uint64(size)], weights[np.uint64(size)] = column, vectors.values[at]
            size += 1 if np.int64(order.levels[column]) <= last_level else 0
        for at in range(np.uint64(first), np.uint64(size)):  # renumber, and move the head forward
            term, weight, front = order.terms[terms[at]], weights[at], np.uint64(middle)
            terms[at], weights[at] = terms[front], weights[front]
            terms[front], weights[front] = term, weight
            middle += 1 if term < order.head else 0
        prefixes.middles[row], prefixes.stops[row] = middle, size
