"""A self-join whose result need not fit in memory: it comes a strip of left rows at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nearkin import backends
from nearkin.join import forecast, routing
from nearkin.join.joins import TooManyPairs
from nearkin.join.pairs import Pairs
from nearkin.weights.parted import AnyVectors

#: What a pair takes in memory while it is found and sorted.
_WORKING_BYTES = 128


def strips(vectors: AnyVectors, k: int | None, threshold: float) -> Iterator[Pairs]:
    """End to end, they are what `nearest` gives or, without `k`, `above`."""
    backend, height = backends.current(), vectors.height
    if k is not None:
        k = min(k, max(height - 1, 1))
        whole = backend.fits(height * k * _WORKING_BYTES)
        step = max(height if whole else backend.memory // _WORKING_BYTES // k, 1)
        forecast.tell_size(vectors, k, threshold)
        for start in range(0, max(height, 1), step):
            yield _nearest(vectors, start, min(start + step, height), k, threshold)
        return
    rows, vectors = routing.contenders(vectors, threshold)
    cells = len(rows) * (len(rows) - 1) // 2
    forecast.tell_size(vectors, None, threshold)
    most = np.inf if backend.fits(cells * _WORKING_BYTES) else backend.memory // _WORKING_BYTES
    start, step = 0, max(len(rows), 1)
    while start < max(len(rows), 1):
        try:
            found = _above(vectors, start, start + step, threshold, most if step > 1 else np.inf)
        except TooManyPairs:
            step = max(step // 4, 1)
        else:
            yield found.renumbered(rows, rows)
            start, step = start + step, step * (1 + (4 * found.size < most))


def _nearest(vectors: AnyVectors, start: int, stop: int, k: int, threshold: float) -> Pairs:
    if stop - start == vectors.height:
        return routing.nearest(vectors, None, k, threshold)
    found = routing.nearest(vectors.take(slice(start, stop)), vectors, k + 1, threshold)
    found = found._replace(left=found.left + start)
    found = found.take(found.left != found.right)
    return found.take(found.ranks() <= k)


def _above(vectors: AnyVectors, start: int, stop: int, threshold: float, most: float) -> Pairs:
    own, rows = vectors.take(slice(start, stop)), np.arange(vectors.height)
    within = routing.above(own, None, threshold, most)
    if stop >= vectors.height:
        return within.renumbered(rows[start:], rows[start:]) if start else within
    later = routing.above(own, vectors.take(slice(stop, None)), threshold, most - within.size)
    parts = (
        within.renumbered(rows[start:], rows[start:]),
        later.renumbered(rows[start:], rows[stop:]),
    )
    return Pairs.concatenate(parts).ordered()
