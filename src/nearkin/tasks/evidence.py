"""The terms behind scores."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearkin.join import Pairs
from nearkin.results.result import Share
from nearkin.runtime.arrays import Floats, Rows, spans
from nearkin.weights.parted import AnyVectors
from nearkin.weights.parted_space import AnySpace

T = TypeVar("T")
Entries = tuple[NDArray[Any], Floats]

#: `--explain` lists this many terms for a pair.
EXPLAINED_TERMS = 10
_BATCH = 512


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
    assert space.names
    remaining = iter(rows)
    batches = iter(lambda: list(itertools.islice(remaining, _BATCH)), [])
    none = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64)
    chosen = zip(none, *(_largest(own, most) for own in batches), strict=True)
    columns, values, sizes = map(np.concatenate, chosen)
    cells = zip(space.names(columns), (values.round(6) if most else values).tolist(), strict=True)
    listed = list(map(tuple.__new__, itertools.repeat(kind), cells))  # type: ignore[arg-type]
    return [listed[a:b] for a, b in itertools.pairwise([0, *sizes.cumsum().tolist()])]


def _largest(rows: list[Entries], most: int | None) -> tuple[Rows, Floats, Rows]:
    """The columns and values of the rows' largest entries, end to end, and how many each has."""
    columns, values = map(np.concatenate, zip(*rows, strict=True))
    sizes = np.fromiter((len(own) for own, _ in rows), np.int64, len(rows))
    # One integer orders by row, and then by a magnitude in which rounding noise breaks no tie.
    scale = 1e12 / max(np.abs(values).max(initial=0), 1)
    keys = (np.repeat(np.arange(len(rows)), sizes) << 41) - np.rint(np.abs(values) * scale).astype(
        np.int64
    )
    shown = np.minimum(sizes, most) if most else sizes
    chosen = np.argsort(keys, kind="stable")[spans(sizes.cumsum() - sizes, shown)]
    return columns[chosen].astype(np.int64), values[chosen], shown
