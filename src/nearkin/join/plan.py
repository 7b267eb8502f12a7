"""What a join's jobs need, whatever the kind of vector, and how the jobs are laid out."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.join.candidates import Bar
from nearkin.join.pairs import Pairs
from nearkin.join.scores import HALF_STEP, MILLION
from nearkin.join.twins import Twins
from nearkin.runtime import feedback, simd, threads
from nearkin.runtime.arrays import Floats32, Rows

#: Processor cycles in the longest job. Ctrl-C waits for no more than that.
_JOB_CYCLES = 4e8
#: A job smaller than this costs more to hand out than another thread saves.
_SMALLEST_JOB_CYCLES = 2e6
_JOBS_PER_THREAD = 6


class Side(NamedTuple):
    """The rows of one side that take part: one for each group of twins."""

    twins: Twins
    groups: Rows  #: by row: its group
    margins: Floats32  #: by row: how far its rough scores can fall short of exact ones


class Job(NamedTuple):
    """A block of left rows against a block of right rows."""

    left: slice
    right: slice
    diagonal: bool

    @property
    def cells(self) -> float:
        cells = (self.left.stop - self.left.start) * (self.right.stop - self.right.start)
        return float(cells / (1 + self.diagonal))


class Plan(abc.ABC):
    """A join that is ready to run. In a self-join `left is right`, and each pair comes once."""

    left: Side
    right: Side
    #: Whether rough scores leave terms out, so that they only tell which pairs cannot be hits.
    pruned: bool = False
    signed: bool = True
    block_rows: int  #: the most right rows that a job should take
    cycles_per_cell: float  #: an estimate

    @abc.abstractmethod
    def candidates(self, job: Job, bar: Bar) -> Iterator[tuple[Rows, Rows]]:
        """Batches of the job's pairs that pass `bar`, counted from the start of its blocks."""

    @abc.abstractmethod
    def scores(self, left: Rows, right: Rows) -> NDArray[np.int32]:
        """The exact scores of these pairs of groups."""

    @property
    def symmetric(self) -> bool:
        return self.left is self.right

    def own_scores(self) -> NDArray[np.int32]:
        """By left group: the score between its twins, where those are pairs of this join."""
        scores = np.zeros(len(self.left.twins.sizes), np.int32)
        if self.symmetric:
            groups = np.flatnonzero(self.left.twins.sizes > 1)
            scores[groups] = self.scores(groups, groups)
        return scores

    def floors(self, least: int, *, both: bool = False) -> tuple[Floats32, Floats32]:
        """Each side's floors for pairs that score at least `least`. Unless `both` sides keep
        rankings, the left one's mostly decide alone."""
        left = starting_floors(self.left.margins, least, self.signed)
        if self.symmetric:
            return left, left
        right = starting_floors(self.right.margins, least, self.signed)
        return left, right if self.pruned or both else np.full_like(right, np.inf)

    def run(
        self, floors: tuple[Floats32, Floats32], k: int, merge: Callable[[Pairs], None]
    ) -> None:
        """Run every job, and pass its scored pairs of groups to `merge`, which may raise floors.

        Threads read and raise floors without a lock. Any value that a floor has had is valid, so
        a race costs some candidates and changes no result.
        """
        jobs = self.jobs()
        with feedback.progress("Comparing", sum(job.cells for job in jobs)) as advance:

            def work(job: Job) -> None:
                margins = self.left.margins[job.left]
                bar = Bar(
                    floors[0][job.left], floors[1][job.right.start :], margins, k, job.diagonal
                )
                for rows, others in self.candidates(job, bar):
                    left = self.left.groups[job.left][rows]
                    right = self.right.groups[job.right][others]
                    merge(Pairs(left, right, self.scores(left, right)))
                advance(job.cells)

            threads.run(work, jobs)

    def jobs(self) -> list[Job]:
        """Blocks that cover every pair once. Those on the diagonal come first: rows that stand
        together tend to be alike, and good neighbours found early spare later candidates."""
        height, width = len(self.left.groups), len(self.right.groups)
        if not height or not width:
            return []
        cycles = height * width / (1 + self.symmetric) * self.cycles_per_cell
        share = cycles / (threads.count() * _JOBS_PER_THREAD)
        cells = min(max(share, _SMALLEST_JOB_CYCLES), _JOB_CYCLES) / self.cycles_per_cell
        # A diagonal job is half a square. Other jobs are at least as tall as a quarter of their
        # width, so that they repay the indexing of their right block.
        widest = (2 * cells) ** 0.5 if self.symmetric else max(2 * cells**0.5, cells / height)
        blocks = _blocks(0, width, min(self.block_rows, widest))
        jobs = [Job(block, block, True) for block in blocks if self.symmetric]
        for block in blocks:
            first = block.stop if self.symmetric else 0
            tallest = 2 * cells / (block.stop - block.start)
            jobs += [Job(rows, block, False) for rows in _blocks(first, height, tallest)]
        return jobs


def starting_floors(margins: Floats32, least: int, signed: bool) -> Floats32:
    """Floors for a side, with room to read whole lanes past its end."""
    floors = simd.aligned_zeros(len(margins) + simd.LANES)
    floors[:] = np.inf
    # Without signs nothing cancels, so a rough score of 0 is an exact one.
    lowest = -np.inf if signed else HALF_STEP / 2
    floors[: len(margins)] = np.maximum(least / MILLION - HALF_STEP - margins, lowest)
    return floors


def _blocks(start: int, stop: int, most: float) -> list[slice]:
    """Blocks of about equal size, in whole lanes."""
    count = -(-(stop - start) // simd.padded(max(int(most), 1)))
    size = simd.padded(-(-(stop - start) // count)) if count else 1
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]
