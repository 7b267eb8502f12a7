"""The two joins over parted vectors: a task for each pair of blocks, and a merge.

A task is the join in memory, so its scores are the same wherever it runs.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.backends import Handle
from nearkin.join import best, joins
from nearkin.join.joins import TooManyPairs
from nearkin.join.pairs import Pairs
from nearkin.join.scores import least_score
from nearkin.runtime import feedback, jit, threads
from nearkin.runtime.arrays import Rows
from nearkin.weights.matrices import Vectors
from nearkin.weights.parted import Part, PartedVectors, aligned

#: With so many tasks for each worker thread, none waits long for the last.
_TASKS_PER_SLOT = 8
#: A smaller block is not worth a task of its own.
FEWEST_ENTRIES = 1 << 17


class _Block(NamedTuple):
    rows: Rows
    part: Handle


class _Job(NamedTuple):
    left: _Block
    right: _Block | None  #: None on the diagonal

    @property
    def parts(self) -> list[Handle]:
        return [own.part for own in self if own]

    @property
    def cells(self) -> float:
        return len(self.left.rows) * (
            len(self.right.rows) if self.right else len(self.left.rows) / 2
        )

    def placed(self, pairs: Pairs) -> Pairs:
        return pairs.renumbered(self.left.rows, (self.right or self.left).rows)


def above(
    left: PartedVectors, right: PartedVectors | None, threshold: float, limit: float
) -> Pairs:
    found, total = [], 0
    for job, pairs in _run(left, right, lambda job: (_above, threshold, limit - total)):
        found.append(job.placed(pairs))
        if (total := total + pairs.size) > limit:
            raise TooManyPairs
        feedback.holding(total)
    return Pairs.concatenate(found).ordered()


def nearest(left: PartedVectors, right: PartedVectors | None, k: int, threshold: float) -> Pairs:
    """Each task is told what its rows must reach by then, which spares it most exact scores."""
    k = min(k, max((left if right is None else right).height, 1))
    feedback.holding(left.height * k)
    jit.expect(left.height * k * k)
    rankings, least = best.empty_rankings(left.height, k), least_score(threshold)
    unused = np.zeros((2, left.height), np.float32)

    def call(job: _Job) -> tuple[Any, ...]:
        sides = [job.left, job.right] if right is None and job.right else [job.left]
        return _nearest, k, threshold, tuple(rankings[own.rows, 0] >> 32 for own in sides)

    for job, (forward, *backward) in _run(left, right, call):
        for pairs in (
            job.placed(forward),
            *(job.placed(own.flipped()).flipped() for own in backward),
        ):
            best.offer_pairs(rankings, pairs, least, *unused)
    return best.unpacked(rankings)


def _run(
    left: PartedVectors, right: PartedVectors | None, call: Callable[[_Job], tuple[Any, ...]]
) -> Iterator[tuple[_Job, Any]]:
    """`call` gives a job's function, and its arguments after the parts."""
    backend, sides = left.backend, [left] if right is None else [left, right]
    most = left.most_entries
    if backend.slots > 1:
        across = math.ceil(math.sqrt(_TASKS_PER_SLOT * backend.slots * (1 + (right is None))))
        share = max(int(side.sizes.sum()) for side in sides) / across + 1
        most = min(most, max(int(share), FEWEST_ENTRIES))
    blocks = [_blocks(side, most) for side in sides]
    if right is None:
        jobs = [_Job(own, None) for own in blocks[0]]
        jobs += itertools.starmap(_Job, itertools.combinations(blocks[0], 2))
    else:
        jobs = list(itertools.starmap(_Job, itertools.product(*blocks)))

    def task(job: _Job) -> Handle:
        function, *arguments = call(job)
        return backend.task(function, job.parts, *arguments)

    with feedback.progress("Comparing", sum(job.cells for job in jobs)) as advance:
        for place, result in backend.results(map(task, jobs), large=True):
            advance(jobs[place].cells)
            yield jobs[place], result


def _blocks(vectors: PartedVectors, most: int) -> list[_Block]:
    filled = np.flatnonzero(~vectors.blank)
    rows = [filled[run] for run in threads.cut(vectors.sizes[filled], most)]
    parts = [vectors.take(own).gathered() for own in rows]
    kept = vectors.backend.keep(parts, "Gathering", large=True, hot=len(parts) == 1)
    return list(map(_Block, rows, kept))


def _above(parts: list[Part], threshold: float, limit: float) -> Pairs:
    return joins.above(*_sides(parts), threshold, limit)


def _nearest(parts: list[Part], k: int, threshold: float, needed: tuple[Rows, ...]) -> list[Pairs]:
    return joins.nearest_on_each_side(*_sides(parts), k, threshold, needed)


def _sides(parts: list[Part]) -> tuple[Vectors, Vectors | None]:
    left, *right = aligned(parts)
    return left, right[0] if right else None
