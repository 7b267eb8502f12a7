"""Twins: rows that score alike against every other row, so that one can stand for all.

Copies are twins. So are sparse rows that differ only in terms that no other row holds.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from nearkin.join.pairs import Pairs
from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Rows, spans
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import GOLDEN, HALF, Keys, distinct
from nearkin.weights.groups import Groups
from nearkin.weights.matrices import DenseVectors, SparseVectors

Flags = NDArray[np.bool_]


#: Groups of twins are in the order of their first rows. A row that cannot score is in none.
Twins = Groups


def sparse_twins(vectors: SparseVectors, shared: Flags) -> Twins:
    """Group rows that are equal in the `shared` columns."""
    digests = np.empty(vectors.height, np.uint64)
    threads.run(
        lambda rows: _digest(
            vectors.take(rows), vectors.values.view(np.uint64), shared, digests[rows]
        ),
        threads.shares(vectors.sizes + 1),
    )
    rows, suspects = _suspects(digests)
    equal = np.empty(len(rows), np.bool_)
    _compare(vectors, shared, rows, suspects, equal)
    return _grouped(rows, np.where(equal, suspects, rows))


def dense_twins(vectors: DenseVectors) -> Twins:
    """Group equal rows."""
    values = vectors.values
    jit.expect(2 * values.size)
    digests = np.empty(vectors.height, np.uint64)
    threads.run(
        lambda rows: _digest_dense(values[rows].view(np.uint64), digests[rows]),
        threads.shares(np.full(vectors.height, vectors.width)),
    )
    rows, suspects = _suspects(np.where(vectors.blank, np.uint64(0), digests | np.uint64(1)))
    later = np.flatnonzero(rows != suspects)
    unequal = later[(values[rows[later]] != values[suspects[later]]).any(axis=1)]
    suspects[unequal] = rows[unequal]
    return _grouped(rows, suspects)


def expand(pairs: Pairs, left: Twins, right: Twins) -> Pairs:
    """From pairs of groups to all the pairs of their rows."""
    for twins in (left, right):
        sizes = twins.sizes[pairs.left]
        rows = twins.members[spans(twins.offsets[pairs.left], sizes)]
        pairs = Pairs(np.repeat(pairs.right, sizes), rows, np.repeat(pairs.millionths, sizes))
    return pairs


def _suspects(digests: Keys) -> tuple[Rows, Rows]:
    """The rows whose digest is not 0, and for each the first row with the same digest."""
    rows = np.flatnonzero(digests)
    numbers, firsts = distinct(digests[rows])
    return rows, rows[firsts][numbers]


def _grouped(rows: Rows, firsts: Rows) -> Twins:
    packed = np.sort(firsts << 32 | rows)
    members = packed & 0xFFFFFFFF
    return Twins(np.append(np.flatnonzero(members == packed >> 32), len(rows)), members)


@kernel
def _digest(vectors: SparseVectors, bits: Keys, shared: Flags, digests: Keys) -> None:
    """Hash each row's shared entries, in their order. A row that has none gets 0."""
    for row in range(len(digests)):
        digest = place = np.uint64(0)
        for at in range(np.uint64(vectors.starts[row]), np.uint64(vectors.stops[row])):
            column = vectors.columns[at]
            counts = np.uint64(shared[column])
            place += counts
            entry = (bits[at] + (place << HALF) + np.uint64(column)) * GOLDEN
            digest += (entry ^ (entry >> HALF)) * counts
        digests[row] = digest | np.uint64(1) if place else np.uint64(0)


@kernel
def _digest_dense(bits: Keys, digests: Keys) -> None:
    for row in range(len(digests)):
        digest, own = np.uint64(0), bits[row]
        for at in range(len(own)):
            entry = (own[at] ^ (own[at] >> HALF) ^ np.uint64(at) << HALF) * GOLDEN
            digest += entry ^ (entry >> HALF)
        digests[row] = digest


@kernel
def _compare(vectors: SparseVectors, shared: Flags, rows: Rows, others: Rows, equal: Flags) -> None:
    columns, values = vectors.columns, vectors.values
    for i in range(len(rows)):
        a, a_stop = vectors.starts[rows[i]], vectors.stops[rows[i]]
        b, b_stop = vectors.starts[others[i]], vectors.stops[others[i]]
        while rows[i] != others[i]:
            if a < a_stop and not shared[columns[a]]:
                a += 1
            elif b < b_stop and not shared[columns[b]]:
                b += 1
            elif a < a_stop and b < b_stop and columns[a] == columns[b] and values[a] == values[b]:
                a += 1
                b += 1
            else:
                break
        equal[i] = a == a_stop and b == b_stop
