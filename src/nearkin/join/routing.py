"""The two joins, for vectors of any size. Both return what brute force would, by left row and then
best first.

With `right=None` the rows of `left` meet one another, and no row meets itself. A score of 0 or
less is never a hit.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin import backends
from nearkin.join import forecast, joins, parted, screening
from nearkin.join.pairs import Pairs
from nearkin.runtime.arrays import Rows
from nearkin.weights.matrices import SparseVectors, as_sparse
from nearkin.weights.parted import AnyVectors, PartedVectors

#: A join of fewer pairs of rows is done sooner than its vectors are sent to a cluster.
FEWEST_SENT = 1 << 26


def nearest(left: AnyVectors, right: AnyVectors | None, k: int, threshold: float = 0) -> Pairs:
    """Each left row's `k` best right rows, among those that reach `threshold`."""
    forecast.tell_time(left, right, threshold)
    if sides := _in_parts(left, right):
        return parted.nearest(*sides, k, threshold)
    return joins.nearest(left, right, k, threshold)  # type: ignore[arg-type]


def nearest_among(
    left: AnyVectors, right: AnyVectors, k: int, threshold: float, allowed: NDArray[np.bool_] | None
) -> Pairs:
    """`nearest`, with only the `allowed` right rows."""
    if allowed is None or allowed.all():
        return nearest(left, right, k, threshold)
    rows = np.flatnonzero(allowed)
    found = nearest(left, right.take(rows), k, threshold)
    return found._replace(right=rows[found.right])


def above(
    left: AnyVectors, right: AnyVectors | None, threshold: float, limit: float = np.inf
) -> Pairs:
    """Every pair that reaches `threshold`. A self-join gives each once, the earlier row left.

    Raises `TooManyPairs` as soon as there are known to be more than `limit`.
    """
    forecast.tell_time(left, right, threshold)
    if sides := _in_parts(left, right):
        return parted.above(*sides, threshold, limit)
    return joins.above(left, right, threshold, limit)  # type: ignore[arg-type]


def contenders(vectors: AnyVectors, threshold: float) -> tuple[Rows, AnyVectors]:
    """Ascending rows that include all with a pair at `threshold`, and their vectors.

    Of parted vectors these are mostly so few that they can be held here from now on.
    """
    rows = np.arange(vectors.height)
    if not isinstance(vectors, PartedVectors):
        return rows, vectors
    while threshold >= screening.LOWEST_THRESHOLD and len(rows):
        fewer = screening.contenders(vectors, threshold)
        rows, vectors, before = rows[fewer], vectors.take(fewer), vectors.height
        # Among fewer rows, more terms are rare. It pays to go on for as long as half of them go.
        if 2 * len(rows) > before or vectors.sizes.sum() <= vectors.most_entries:
            break
    if len(rows) and not vectors.backend.remote and vectors.sizes.sum() <= vectors.most_entries:
        return rows, vectors.backend.result(vectors.gathered()).vectors
    return rows, vectors


def _in_parts(left: Any, right: Any) -> tuple[PartedVectors, PartedVectors | None] | None:
    if isinstance(left, PartedVectors):
        return left, right
    if left.height * (left if right is None else right).height < FEWEST_SENT:
        return None
    if not (backend := backends.current()).remote:
        return None
    sides = [left] if right is None else [left, right]
    if any(isinstance(own, SparseVectors) for own in sides):
        sides = list(map(as_sparse, sides))
    sent = [PartedVectors.of(backend, own) for own in sides]
    return sent[0], None if right is None else sent[1]
