"""Rows of unit length, sparse or dense, in float64. A blank row is all zeros."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Floats, Offsets, spans
from nearkin.runtime.jit import kernel, subroutine

#: So many numbers stay in the cache through several passes.
_CACHED_VALUES = 1 << 16


class SparseVectors(NamedTuple):
    """Row i has `values[starts[i]:stops[i]]` in the same stretch of `columns`.

    A row's columns are distinct and in any order. Rows need not adjoin, so a selection of rows
    shares the arrays of the whole.
    """

    starts: Offsets
    stops: Offsets
    columns: NDArray[np.uint32]
    values: Floats
    width: int
    signed: bool  #: whether a value may be negative

    @classmethod
    def of(
        cls, offsets: Offsets, columns: NDArray[np.uint32], values: Floats, width: int, signed: bool
    ) -> SparseVectors:
        """From rows that lie end to end."""
        return cls(offsets[:-1], offsets[1:], columns, values, width, signed)

    @property
    def height(self) -> int:
        return len(self.starts)

    @property
    def sizes(self) -> Offsets:
        return self.stops - self.starts

    @property
    def blank(self) -> NDArray[np.bool_]:
        return self.sizes == 0

    def take(self, rows: Any) -> SparseVectors:
        return self._replace(starts=self.starts[rows], stops=self.stops[rows])

    def row(self, row: int) -> tuple[NDArray[Any], Floats]:
        """The columns and values of a row's entries that are not 0."""
        entries = slice(self.starts[row], self.stops[row])
        return self.columns[entries], self.values[entries]

    def rows(self, rows: Offsets) -> Iterator[tuple[NDArray[Any], Floats]]:
        return map(self.row, rows.tolist())

    def packed(self) -> tuple[Offsets, NDArray[np.uint32], Floats]:
        """The offsets, columns and values of the rows, end to end."""
        offsets = np.concatenate([[0], np.cumsum(self.sizes)])
        entries: Any = slice(offsets[-1])
        if not np.array_equal(offsets[:-1], self.starts):
            entries = spans(self.starts, self.sizes)
        return offsets, self.columns[entries], self.values[entries]

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_matrix

        offsets, columns, values = self.packed()
        return csr_matrix((values, columns.view(np.int32), offsets), (self.height, self.width))

    def frequencies(self) -> NDArray[np.uint32]:
        """How many rows hold each column."""
        return column_frequencies(self.starts, self.stops, self.columns, self.width)

    def row_sums(self) -> Floats:
        offsets, _, values = self.packed()
        sums, filled = np.zeros(self.height), ~self.blank
        sums[filled] = np.add.reduceat(values, offsets[:-1][filled])
        return sums

    def narrowed(self) -> tuple[SparseVectors, Offsets]:
        """The same rows over only the columns that they use, and which those are."""
        used = self.frequencies() > 0
        offsets, columns, values = self.packed()
        columns = (np.cumsum(used, dtype=np.uint32) - np.uint32(1))[columns]
        narrow = SparseVectors.of(offsets, columns, values, int(used.sum()), self.signed)
        return narrow, np.flatnonzero(used)

    def transposed(self) -> SparseVectors:
        """A row for each column, with its entries in order. These rows are not of unit length."""
        size = int(self.sizes.sum())
        jit.expect(2 * size)
        starts = np.concatenate([[0], np.cumsum(self.frequencies(), dtype=np.int64)])[:-1]
        entries = np.empty(size, np.uint32), np.empty(size)
        flipped = SparseVectors(starts, starts.copy(), *entries, self.height, self.signed)
        _transpose(self, flipped)
        return flipped


class DenseVectors(NamedTuple):
    values: Floats

    @property
    def height(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def blank(self) -> NDArray[np.bool_]:
        blank = np.asarray(~self.values[:, :1].any(axis=1))
        blank[blank] = ~self.values[blank].any(axis=1)
        return blank

    def take(self, rows: Any) -> DenseVectors:
        return DenseVectors(self.values[rows])

    def row(self, row: int) -> tuple[NDArray[Any], Floats]:
        """The columns and values of a row's entries that are not 0."""
        columns = np.flatnonzero(self.values[row])
        return columns, self.values[row, columns]

    def rows(self, rows: Offsets) -> Iterator[tuple[NDArray[Any], Floats]]:
        return map(self.row, rows.tolist())

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix(self.values)


Vectors = SparseVectors | DenseVectors


def unit_vectors(matrix: Any) -> Vectors:
    """Copy the rows of a NumPy array or SciPy CSR matrix of finite numbers, at unit length."""
    if isinstance(matrix, np.ndarray):
        values = np.empty(matrix.shape)

        def scale(rows: slice) -> None:
            for part in threads.cut(
                np.full(rows.stop - rows.start, matrix.shape[1]), _CACHED_VALUES
            ):
                own = values[rows][part]
                own[:] = matrix[rows][part]
                # Divided by the largest first, so that no square overflows or vanishes.
                if matrix.dtype.itemsize > 4:
                    largest = np.maximum(own.max(axis=1, initial=0), -own.min(axis=1, initial=0))
                    own /= np.where(largest > 0, largest, 1)[:, None]
                lengths = np.sqrt(np.einsum("ij,ij->i", own, own))
                own /= np.where(lengths > 0, lengths, 1)[:, None]

        threads.run(scale, threads.shares(np.full(len(matrix), matrix.shape[1])))
        return DenseVectors(values)

    jit.expect(4 * matrix.nnz)
    offsets = matrix.indptr.astype(np.int64)
    vectors = SparseVectors(
        offsets[:-1],
        offsets[1:].copy(),
        np.empty(offsets[-1], np.uint32),
        np.empty(offsets[-1], np.float64),
        int(matrix.shape[1]),
        bool(matrix.data.min(initial=0) < 0),
    )

    def convert(rows: slice) -> None:
        entries = slice(offsets[rows.start], offsets[rows.stop])
        vectors.columns[entries] = matrix.indices[entries]
        vectors.values[entries] = matrix.data[entries]
        _tidy_rows(vectors.take(rows), np.zeros(vectors.width, np.int64))

    threads.run(convert, threads.shares(np.diff(offsets) + 1))
    return vectors


def as_sparse(vectors: Vectors) -> SparseVectors:
    if isinstance(vectors, SparseVectors):
        return vectors
    rows, columns = np.nonzero(vectors.values)
    edges, values = (
        np.searchsorted(rows, np.arange(vectors.height + 1)),
        vectors.values[rows, columns],
    )
    signed = bool(values.min(initial=0) < 0)
    return SparseVectors.of(edges, columns.astype(np.uint32), values, vectors.width, signed)


def column_frequencies(
    starts: Offsets, stops: Offsets, columns: NDArray[np.uint32], width: int
) -> NDArray[np.uint32]:
    """How many of the rows hold each column."""

    def count(share: slice) -> NDArray[np.uint32]:
        counts = np.zeros(width, np.uint32)
        _count_columns(starts[share], stops[share], columns, counts)
        return counts

    # Each thread needs counts of its own, which only rows enough repay.
    sizes = stops - starts + 1
    shares = threads.shares(sizes) if sizes.sum() > 4 * width * threads.count() else [slice(None)]
    return functools.reduce(np.add, threads.run(count, shares))


@kernel
def _count_columns(starts: Offsets, stops: Offsets, columns: Any, counts: Any) -> None:
    for row in range(len(starts)):
        for column in columns[starts[row] : stops[row]]:
            counts[column] += 1


@kernel
def _transpose(vectors: SparseVectors, flipped: SparseVectors) -> None:
    for row in range(len(vectors.starts)):
        for at in range(np.uint64(vectors.starts[row]), np.uint64(vectors.stops[row])):
            column = vectors.columns[at]
            place = np.uint64(flipped.stops[column])
            flipped.columns[place], flipped.values[place] = row, vectors.values[at]
            flipped.stops[column] += 1


@kernel
def _tidy_rows(vectors: SparseVectors, places: Offsets) -> None:
    """Add up a row's repeated columns, as SciPy defines them, drop its zeros, and scale it."""
    columns, values = vectors.columns, vectors.values
    for row in range(len(vectors.starts)):
        start, stop = np.uint64(vectors.starts[row]), np.uint64(vectors.stops[row])
        for at in range(start, stop):
            if places[columns[at]] > vectors.starts[row]:
                values[places[columns[at]] - 1] += values[at]
                values[at] = 0
            else:
                places[columns[at]] = np.int64(at) + 1
        largest = 0.0
        size = vectors.starts[row]
        for at in range(start, stop):
            value = values[at]
            largest = max(largest, abs(value))
            columns[np.uint64(size)], values[np.uint64(size)] = columns[at], value
            size += 1 if value != 0 else 0
        vectors.stops[row] = size
        kept = values[vectors.starts[row] : size]
        squares = 0.0
        for i in range(len(kept)):
            kept[i] /= largest
        for value in kept:
            squares += value * value
        scale_to_unit(kept, squares)


@subroutine
def scale_to_unit(values: Floats, squares: float) -> None:
    if squares > 0:
        scale = 1 / np.sqrt(squares)
        for i in range(len(values)):
            values[i] *= scale
