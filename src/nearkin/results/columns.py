"""Columns of a result that is too large to hold. Their values are made as they are read."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin import backends
from nearkin.join import Pairs
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows


class LazyColumn:
    def __init__(self, height: int, at: Callable[[slice | Rows], NDArray[Any]]) -> None:
        self._height, self._at = height, at

    def __len__(self) -> int:
        return self._height

    def __getitem__(self, which: slice | Rows) -> NDArray[Any]:
        return self._at(which)


def pair_columns(runs: Iterator[Pairs]) -> Callable[[Callable[[Pairs], Any]], Any]:
    """A function that makes a column of what it is told to take from the runs' pairs."""
    held = collections.deque(itertools.islice(runs, 2))
    if len(held) == 1:
        return lambda values: values(held[0])
    return _KeptPairs(itertools.chain((held.popleft() for _ in range(2)), runs)).column


class _KeptPairs:
    """Runs of pairs end to end, on this machine's disk as far as memory is short."""

    def __init__(self, runs: Iterable[Pairs]) -> None:
        self._store, self._runs = backends.current().here, []
        edges = [0]
        for run in runs:
            edges.append(edges[-1] + run.size)
            feedback.holding(edges[-1])
            self._runs.append(self._store.held(run))
        self._edges = np.array(edges)

    def column(self, values: Callable[[Pairs], Any]) -> LazyColumn:
        return LazyColumn(int(self._edges[-1]), lambda which: values(self._take(which)))

    def _take(self, which: slice | Rows) -> Pairs:
        places = np.arange(*which.indices(self._edges[-1])) if isinstance(which, slice) else which
        owners = self._edges.searchsorted(places, "right") - 1
        order = np.argsort(owners, kind="stable")
        found = Pairs.concatenate(
            self._store.result(self._runs[own]).take(places[owners == own] - self._edges[own])
            for own in np.flatnonzero(np.bincount(owners)).tolist()
        )
        return found.take(np.argsort(order, kind="stable"))
