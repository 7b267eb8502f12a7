"""The terms behind scores."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearkin.join import Pairs
from nearkin.results.result import Share
from nearkin.runtime.arrays import Floats
from nearkin.weights.parted import AnyVectors
from nearkin.weights.parted_space import AnySpace

T = TypeVar("T")
Entries = tuple[NDArray[Any], Floats]

#: `--explain` lists this many terms for a pair.
EXPLAINED_TERMS = 10


def explain_pairs(space: AnySpace, left: AnyVectors, pairs: Pairs) -> list[list[Share]]:
    """The largest shares of each score, between rows of `left` and of the space's source."""
    if space.opaque:
        return [[] for _ in range(pairs.size)]
    shared = map(products, left.rows(pairs.left), space.source.rows(pairs.right))
    return heaviest(
        space, shared, EXPLAINED_TERMS, lambda term, share: Share(term, round(share, 6))
    )


def products(a: Entries, b: Entries) -> Entries:
    """The columns that two rows share, in the order of the first, and what each adds."""
    _, in_a, in_b = np.intersect1d(a[0], b[0], assume_unique=True, return_indices=True)
    order = np.argsort(in_a)
    return a[0][in_a[order]], a[1][in_a[order]] * b[1][in_b[order]]


def heaviest(
    space: AnySpace, rows: Iterable[Entries], most: int | None, make: Callable[[str, float], T]
) -> list[list[T]]:
    """Each row's largest entries, named. Among equals, the one that its text has first."""
    if space.opaque:
        return [[] for _ in rows]
    assert space.names
    columns, values = [np.zeros(0, np.int64)], []
    for own_columns, own_values in rows:
        order = np.argsort(-np.abs(own_values).round(12), kind="stable")[:most]
        columns.append(own_columns[order])
        values.append(own_values[order].tolist())
    names = iter(space.names(np.concatenate(columns)))
    return [list(map(make, itertools.islice(names, len(own)), own)) for own in values]
