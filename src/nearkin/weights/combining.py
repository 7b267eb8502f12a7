"""New vectors from others: means of rows, several columns as one, and blocks kept apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearkin.runtime import jit
from nearkin.runtime.arrays import Offsets, spans
from nearkin.runtime.keys import KeyTable
from nearkin.weights.matrices import DenseVectors, SparseVectors, Vectors, as_sparse, unit_vectors

_ROUNDING_NOISE = 1e-14


def blend(vectors: Vectors, towards: Sequence[int], away: Sequence[int]) -> Vectors:
    """One row: the mean of the rows `towards`, less the mean of the rows `away`, at unit length."""
    total = np.zeros(vectors.width)
    order = []
    for rows, sign in ((towards, 1), (away, -1)):
        for row in rows:
            columns, values = vectors.row(row)
            total[columns] += sign * values / len(rows)
            order += columns.tolist()
    total[np.abs(total) < _ROUNDING_NOISE] = 0
    if isinstance(vectors, DenseVectors):
        return unit_vectors(total[None])
    columns = np.array([column for column in dict.fromkeys(order) if total[column]], np.uint32)
    values = total[columns] / np.linalg.norm(total)
    starts, stops = np.array([0], np.int64), np.array([len(columns)], np.int64)
    return SparseVectors(starts, stops, columns, values, vectors.width, bool((values < 0).any()))


def drawn_towards(queries: Vectors, vectors: Vectors, weights: Any) -> Vectors:
    """Each query, plus the direction of a sum of `vectors` by a SciPy matrix of `weights`."""
    if isinstance(queries, DenseVectors) and isinstance(vectors, DenseVectors):
        return unit_vectors(queries.values + unit_vectors(weights @ vectors.values).values)
    used = np.unique(weights.indices)
    sums = unit_vectors(weights[:, used] @ vectors.take(used).to_scipy())
    return unit_vectors(queries.to_scipy() + sums.to_scipy())


def side_by_side(parts: Sequence[Vectors], scales: Sequence[float]) -> SparseVectors:
    """Each row's parts, scaled and joined into one unit vector.

    A row that lacks its main part, the first of the heaviest, stays as short as the rest makes it.
    Otherwise any two nameless rows with the same town would score 1.
    """
    from scipy.sparse import hstack

    scaled = [part.to_scipy() * scale for part, scale in zip(parts, scales, strict=True)]
    joined, weights = as_sparse(unit_vectors(hstack(scaled, format="csr"))), np.square(scales)
    short = np.flatnonzero(parts[int(np.argmax(weights))].blank)
    present = weights @ np.array([~part.take(short).blank for part in parts]) / weights.sum()
    sizes = joined.sizes[short]
    joined.values[spans(joined.starts[short], sizes)] *= np.repeat(np.sqrt(present), sizes)
    return joined


def within_blocks(
    sides: Sequence[Vectors], blocks: Sequence[Offsets], table: KeyTable | None = None
) -> list[SparseVectors]:
    """The same rows with columns of their own for each block, so that one join compares all
    the blocks and no two. A row of block -1 becomes blank. `table` gets each new column's block
    above its old one."""
    table, moved = KeyTable() if table is None else table, []
    for side, own in zip(map(as_sparse, sides), blocks, strict=True):
        side = side._replace(stops=np.where(own < 0, side.starts, side.stops))
        offsets, columns, values = side.packed()
        jit.expect(len(columns))
        keys = np.repeat(own, side.sizes) << 32 | columns
        moved.append(
            SparseVectors.of(offsets, table.add(keys.view(np.uint64)), values, 0, side.signed)
        )
    return [side._replace(width=len(table)) for side in moved]
