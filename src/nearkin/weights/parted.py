"""Vectors that a back end holds in parts. There is no list of all their terms: a part names its
own columns by their keys, and parts are given common columns only when they meet."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.backends import Backend, Handle
from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Floats, Offsets, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import Keys, KeyTable, Numbers
from nearkin.weights.matrices import DenseVectors, SparseVectors, Vectors

#: What a join takes for each entry of the larger of its two sides, in bytes.
_JOINING_BYTES = 96


class Keyed(NamedTuple):
    vectors: SparseVectors
    keys: Keys  #: by column

    def take(self, rows: Any) -> Keyed:
        """Without anything of the other rows."""
        vectors, used = self.vectors.take(rows).narrowed()
        return Keyed(vectors, self.keys[used])


Part = Keyed | DenseVectors


@dataclass(frozen=True)
class PartedVectors:
    """A selection of a collection's rows. The last three fields go by the collection's own."""

    backend: Backend
    chosen: Rows
    #: From ascending rows that lie between two edges to a handle of their `Part`.
    fetch: Callable[[Rows], Handle]
    all_sizes: Offsets
    edges: Rows

    @classmethod
    def of(cls, backend: Backend, vectors: Vectors) -> PartedVectors:
        """Vectors that this process has, to be sent as they are needed."""
        whole: Part
        if isinstance(vectors, DenseVectors):
            whole, sizes = vectors, ~vectors.blank * vectors.width
        else:
            whole, sizes = Keyed(vectors, np.arange(vectors.width, dtype=np.uint64)), vectors.sizes
        runs = threads.cut(sizes + 1, backend.task_memory / _JOINING_BYTES / 4)
        edges = [run.start for run in runs]

        def fetch(rows: Rows) -> Handle:
            return backend.sent(whole.take, rows)

        return cls(backend, np.arange(vectors.height), fetch, sizes, np.array([*edges, len(sizes)]))

    @property
    def height(self) -> int:
        return len(self.chosen)

    @property
    def sizes(self) -> Offsets:
        return self.all_sizes[self.chosen]

    @property
    def blank(self) -> NDArray[np.bool_]:
        return self.sizes == 0

    @property
    def most_entries(self) -> int:
        """Of a side of one task's join."""
        return self.backend.task_memory // _JOINING_BYTES

    def take(self, rows: Any) -> PartedVectors:
        return dataclasses.replace(self, chosen=self.chosen[rows])

    def runs(self) -> list[Rows]:
        """Positions of the rows, in sets that are each quick to gather."""
        order = np.argsort(self.chosen, kind="stable")
        cuts = np.unique(self.chosen[order].searchsorted(self.edges))
        return [order[start:stop] for start, stop in itertools.pairwise(cuts.tolist())]

    def gathered(self) -> Handle:
        """Of one `Part` with all the rows. There must be some."""
        runs = self.runs()
        parts, order = [self.fetch(self.chosen[run]) for run in runs], np.concatenate(runs)
        if len(parts) == 1 and (np.diff(order) > 0).all():
            return parts[0]
        return self.backend.task(_stacked, parts, np.argsort(order))

    def rows(self, rows: Rows) -> Iterator[tuple[NDArray[Any], Floats]]:
        """Each row's keys, as signed columns, and its values."""
        for run in threads.cut(self.sizes[rows] + 1, self.most_entries):
            distinct, places = np.unique(rows[run], return_inverse=True)
            vectors, keys = self.backend.result(self.take(distinct).gathered())
            for columns, values in map(vectors.row, places.tolist()):
                yield keys[columns].view(np.int64), values


AnyVectors = Vectors | PartedVectors


def aligned(parts: Sequence[Any], table: KeyTable | None = None) -> list[Vectors]:
    """`Part`s, with the same columns. An empty `table` gets their keys."""
    if isinstance(first := parts[0], DenseVectors) or (len(parts) == 1 and table is None):
        return [own.vectors if isinstance(own, Keyed) else own for own in parts]
    table, sides = KeyTable() if table is None else table, [first.vectors]
    jit.expect(len(first.keys))
    table.reserve(len(first.keys))
    table.add(first.keys)
    for vectors, keys in parts[1:]:
        offsets, columns, values = vectors.packed()
        moved = np.empty_like(columns)
        _move(columns, keys, table, moved)
        sides.append(SparseVectors.of(offsets, moved, values, 0, vectors.signed))
    return [own._replace(width=len(table)) for own in sides]


def _stacked(parts: list[Any], order: Rows) -> Part:
    """The parts' rows end to end, and then in `order`."""
    if isinstance(parts[0], DenseVectors):
        return DenseVectors(np.concatenate([own.values for own in parts])[order])
    offsets = np.concatenate([[0], *(own.vectors.sizes for own in parts)]).cumsum()
    columns, values = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1])
    # Room for half of the parts' terms spares most of the table's growing, and wastes little.
    table, start = KeyTable(sum(len(own.keys) for own in parts) // 2), 0
    signed = any(own.vectors.signed for own in parts)
    for vectors, keys in parts:
        _, own_columns, own_values = vectors.packed()
        entries = slice(start, start := start + len(own_columns))
        values[entries] = own_values
        _move(own_columns, keys, table, columns[entries])
    return Keyed(
        SparseVectors.of(offsets, columns, values, len(table), signed).take(order), table.keys
    )


def _move(columns: Numbers, keys: Keys, table: KeyTable, moved: Numbers) -> None:
    jit.expect(len(columns) + 4 * len(keys))
    _look_up(columns, table.add(keys), moved)


@kernel
def _look_up(columns: Numbers, numbers: Numbers, moved: Numbers) -> None:
    for i in range(len(columns)):
        moved[i] = numbers[columns[i]]
