"""Decides which documents share a segment.

Every segment costs a search a little, and making one costs its size. Neighbours of like size are
joined until they are full, so a document is counted again only a logarithmic number of times.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.join.postings import MOST_ROWS
from nearkin.runtime.arrays import Rows
from nearkin.store.segments import Remains

#: The text in a full segment. It bounds the memory and the time of any one merge.
MOST_BYTES = 96 << 20
#: A segment is joined to the next if it is at most this many times as full.
_LIKE_SIZE = 3
#: A segment is made again when more than this share of its rows is removed.
_MOST_REMOVED = 0.3


class Run(NamedTuple):
    """The documents of one segment to be."""

    numbers: Rows
    sizes: NDArray[Any]
    part: Remains | None = None  #: the segment that holds just these already

    @property
    def fullness(self) -> float:
        return max(len(self.numbers) / MOST_ROWS, int(self.sizes.sum()) / MOST_BYTES)

    def joined(self, other: Run) -> Run:
        return Run(np.append(self.numbers, other.numbers), np.append(self.sizes, other.sizes))


def plan(parts: Sequence[Remains], new: Run, *, thoroughly: bool) -> list[Run]:
    """`thoroughly` leaves no removed row, and no two neighbours that would fit into one."""
    runs: list[Run] = []
    for run in [*_remaining(parts, 0 if thoroughly else _MOST_REMOVED), *fitted(new)]:
        while runs and (thoroughly or runs[-1].fullness <= _LIKE_SIZE * run.fullness):
            if runs[-1].fullness + run.fullness > 1:
                break
            run = runs.pop().joined(run)
        runs.append(run)
    return runs


def fitted(run: Run) -> Iterator[Run]:
    """Cut a run into full segments and a rest."""
    ends, start = np.cumsum(run.sizes), 0
    while start < len(ends):
        stop = int(np.searchsorted(ends, ends[start] - run.sizes[start] + MOST_BYTES, "right"))
        stop = min(max(stop, start + 1), start + MOST_ROWS)
        yield Run(run.numbers[start:stop], run.sizes[start:stop])
        start = stop


def _remaining(parts: Sequence[Remains], most_removed: float) -> Iterator[Run]:
    for part in parts:
        segment, count = part.segment, np.count_nonzero(part.live)
        if count == segment.height:
            yield Run(segment.numbers, segment.sizes, part)
        elif count:
            sound = segment.height - count <= most_removed * segment.height
            yield Run(segment.numbers[part.live], segment.sizes[part.live], part if sound else None)
