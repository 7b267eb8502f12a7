"""The terms behind scores."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearkin.join import Pairs
from nearkin.results.result import Share, Weight
from nearkin.runtime import garbage, threads
from nearkin.runtime.arrays import Floats, Rows, spans
from nearkin.weights.matrices import as_sparse
from nearkin.weights.parted import AnyVectors
from nearkin.weights.parted_space import AnySpace
from nearkin.weights.space import Space

T = TypeVar("T")
Entries = tuple[NDArray[Any], Floats]

#: `--explain` lists this many terms for a pair.
EXPLAINED_TERMS = 10
_BATCH = 512


class _Run(NamedTuple):
    """Rows' entries end to end, and how many each has."""

    columns: NDArray[Any]
    values: Floats
    sizes: Rows


def explain_pairs(space: AnySpace, left: AnyVectors, pairs: Pairs) -> list[list[Share]]:
    """The largest shares of each score, between rows of `left` and of the space's source."""
    if space.opaque:
        return [[] for _ in range(pairs.size)]
    shared = map(products, left.rows(pairs.left), space.source.rows(pairs.right))
    return heaviest(space, shared, EXPLAINED_TERMS, Share)


def products(a: Entries, b: Entries) -> Entries:
    """The columns that two rows share, in the order of the first, and what each adds."""
    _, in_a, in_b = np.intersect1d(a[0], b[0], assume_unique=True, return_indices=True)
    order = np.argsort(in_a)
    return a[0][in_a[order]], a[1][in_a[order]] * b[1][in_b[order]]


def heaviest(
    space: AnySpace, rows: Iterable[Entries], most: int | None, kind: type[T]
) -> list[list[T]]:
    """Each row's largest entries, as named tuples of a term and its value. Among equals, the one
    that its text has first. Values are rounded, unless all are listed and so must add up."""
    if space.opaque:
        return [[] for _ in rows]
    remaining = iter(rows)
    batches = iter(lambda: list(itertools.islice(remaining, _BATCH)), [])
    return _listed(space, [_largest(_end_to_end(own), most) for own in batches], most, kind)


def heaviest_weights(space: Space, rows: Rows, most: int) -> list[list[Weight]]:
    """`heaviest` for these rows of the source."""
    if space.opaque:
        return [[] for _ in rows]

    def largest(start: int) -> _Run:
        own = as_sparse(space.source.take(rows[start : start + _BATCH]))
        _, columns, values = own.packed()
        return _largest(_Run(columns, values, own.sizes), most)

    return _listed(space, threads.run(largest, range(0, len(rows), _BATCH)), most, Weight)


def _end_to_end(rows: list[Entries]) -> _Run:
    columns, values = zip(*rows, strict=True)
    return _Run(np.concatenate(columns), np.concatenate(values), np.array(list(map(len, values))))


def _largest(run: _Run, most: int | None) -> _Run:
    columns, values, sizes = run
    # One integer orders by row, and then by a magnitude in which rounding noise breaks no tie.
    scale = 1e12 / max(np.abs(values).max(initial=0), 1)
    magnitudes = np.rint(np.abs(values) * scale).astype(np.int64)
    keys = (np.repeat(np.arange(len(sizes)), sizes) << 41) - magnitudes
    shown = np.minimum(sizes, most) if most else sizes
    chosen = np.argsort(keys, kind="stable")[spans(sizes.cumsum() - sizes, shown)]
    return _Run(columns[chosen].astype(np.int64), values[chosen], shown)


def _listed(space: AnySpace, runs: list[_Run], most: int | None, kind: type[T]) -> list[list[T]]:
    assert space.names
    none = _Run(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64))
    columns, values, sizes = map(np.concatenate, zip(none, *runs, strict=True))
    cells = zip(space.names(columns), (values.round(6) if most else values).tolist(), strict=True)
    with garbage.paused():
        listed = list(map(tuple.__new__, itertools.repeat(kind), cells))  # type: ignore[arg-type]
        return [listed[a:b] for a, b in itertools.pairwise([0, *sizes.cumsum().tolist()])]
