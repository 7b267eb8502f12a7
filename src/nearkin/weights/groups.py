"""Rows in groups, and the sums of their vectors. No more than one sum is held at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import jit
from nearkin.runtime.arrays import Floats, Offsets, Rows
from nearkin.runtime.jit import kernel, subroutine
from nearkin.weights.matrices import SparseVectors


class Groups(NamedTuple):
    """Group g is `members[offsets[g]:offsets[g + 1]]`, ascending."""

    offsets: Offsets
    members: Rows

    @classmethod
    def of(cls, codes: NDArray[np.integer], count: int | None = None) -> Groups:
        """From each item's group."""
        sizes = np.bincount(codes, minlength=count or 0)
        packed = np.sort(codes.astype(np.int64) << 32 | np.arange(len(codes)))
        return cls(np.concatenate([[0], np.cumsum(sizes)]), packed & 0xFFFFFFFF)

    @property
    def sizes(self) -> Rows:
        return np.diff(self.offsets)

    @property
    def firsts(self) -> Rows:
        return self.members[self.offsets[:-1]]


def summed_cosines(vectors: SparseVectors, groups: Groups, rows: Rows, targets: Rows) -> Floats:
    """For each of `rows`, the sum of its cosines with the members of its target group."""
    jit.expect(2 * int(vectors.sizes.sum()) + int(vectors.sizes[rows].sum()))
    asked, sums = Groups.of(targets, len(groups.sizes)), np.empty(len(rows))
    _sum_cosines(vectors, groups, asked, rows, np.zeros(vectors.width), sums)
    return sums


def heaviest_columns(vectors: SparseVectors, groups: Groups, most: int) -> Rows:
    """For each group, the columns in which its sum is largest, padded with -1."""
    jit.expect(4 * int(vectors.sizes.sum()))
    columns = np.full((len(groups.sizes), most), -1, np.int64)
    _find_heaviest(vectors, groups, np.zeros(vectors.width), np.empty(most), columns)
    return columns


@subroutine
def _add_up(vectors: SparseVectors, rows: Rows, total: Floats) -> None:
    for row in rows:
        for at in range(np.uint64(vectors.starts[row]), np.uint64(vectors.stops[row])):
            total[vectors.columns[at]] += vectors.values[at]


@kernel
def _sum_cosines(
    vectors: SparseVectors, groups: Groups, asked: Groups, rows: Rows, total: Floats, sums: Floats
) -> None:
    for group in range(len(groups.offsets) - 1):
        if asked.offsets[group] == asked.offsets[group + 1]:
            continue
        members = groups.members[groups.offsets[group] : groups.offsets[group + 1]]
        _add_up(vectors, members, total)
        for i in asked.members[asked.offsets[group] : asked.offsets[group + 1]]:
            cosines = 0.0
            for at in range(np.uint64(vectors.starts[rows[i]]), np.uint64(vectors.stops[rows[i]])):
                cosines += total[vectors.columns[at]] * vectors.values[at]
            sums[i] = cosines
        for row in members:
            for column in vectors.columns[vectors.starts[row] : vectors.stops[row]]:
                total[column] = 0


@kernel
def _find_heaviest(
    vectors: SparseVectors, groups: Groups, total: Floats, weights: Floats, columns: Rows
) -> None:
    """Among equals, the column that the group has first."""
    for group in range(len(columns)):
        members = groups.members[groups.offsets[group] : groups.offsets[group + 1]]
        _add_up(vectors, members, total)
        for place in range(len(weights)):
            weights[place] = 0
        for row in members:
            for column in vectors.columns[vectors.starts[row] : vectors.stops[row]]:
                weight, total[column], place = total[column], 0, len(weights)
                while place > 0 and weight > weights[place - 1] + 1e-12:
                    place -= 1
                    if place + 1 < len(weights):
                        weights[place + 1] = weights[place]
                        columns[group, place + 1] = columns[group, place]
                    weights[place], columns[group, place] = weight, column
