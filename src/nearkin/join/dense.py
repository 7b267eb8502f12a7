"""Plans a dense join: BLAS gives the rough scores, in float32, a block at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from nearkin.join.candidates import PAUSE_AT, Bar, Candidates, scan
from nearkin.join.pairs import Pairs
from nearkin.join.plan import Job, Plan, Side
from nearkin.join.scores import float32_error, millionths
from nearkin.join.twins import dense_twins
from nearkin.runtime import jit, simd, threads
from nearkin.runtime.arrays import Floats, Floats32, Rows
from nearkin.runtime.jit import kernel
from nearkin.weights.matrices import DenseVectors

#: Left rows in one matrix product: enough for BLAS to run at full speed.
_PRODUCT_ROWS = 1024


class DensePlan(Plan):
    block_rows = 2048

    def __init__(self, left: DenseVectors, right: DenseVectors | None):
        sides = [left] if right is None else [left, right]
        jit.expect(left.height * sides[-1].height * left.width / 8)
        self.cycles_per_cell = left.width / 16 + 0.5
        self._values = [side.values for side in sides]
        twins = [dense_twins(side) for side in sides]
        self._rows = [own.firsts for own in twins]
        error = float32_error(left.width)
        taking_part = [
            Side(own, np.arange(len(rows)), np.full(len(rows), error, np.float32))
            for own, rows in zip(twins, self._rows, strict=True)
        ]
        self.left, self.right = taking_part[0], taking_part[-1]

    def run(
        self, floors: tuple[Floats32, Floats32], k: int, merge: Callable[[Pairs], None]
    ) -> None:
        """The jobs are the threads, so BLAS must not start more."""
        with threads.single_threaded_blas() if jit.compiled() else contextlib.nullcontext():
            super().run(floors, k, merge)

    def candidates(self, job: Job, bar: Bar) -> Iterator[tuple[Rows, Rows]]:
        rows, others = self._rows[0][job.left], self._rows[-1][job.right]
        right = np.zeros((simd.padded(len(others)), self._values[-1].shape[1]), np.float32)
        _narrow(self._values[-1], others, right)
        room = simd.aligned_zeros(min(len(rows), _PRODUCT_ROWS) * len(right))
        narrow = np.empty((_PRODUCT_ROWS, right.shape[1]), np.float32)
        found = Candidates.room(len(others))
        for first in range(0, len(rows), _PRODUCT_ROWS):
            left = narrow[: len(rows) - first]
            _narrow(self._values[0], rows[first : first + len(left)], left)
            reach = simd.padded(first + len(left)) if job.diagonal else len(right)
            scores = room[: len(left) * reach].reshape(len(left), reach)
            np.matmul(left, right[:reach].T, out=scores)
            done = 0
            while done < len(left):
                count, size = _select(scores[done:], first + done, len(others), bar, found)
                done += count
                yield found.left[:size], found.right[:size]

    def scores(self, left: Rows, right: Rows) -> NDArray[np.int32]:
        pairs = Pairs(self._rows[0][left], self._rows[-1][right], np.empty(len(left), np.int32))
        _score_exactly(self._values[0], self._values[-1], pairs)
        return pairs.millionths


@kernel
def _narrow(values: Floats, rows: Rows, narrow: Floats32) -> None:
    for i in range(len(rows)):
        source, target = values[rows[i]], narrow[i]
        for at in range(len(target)):
            target[at] = source[at]


@kernel
def _select(
    scores: Floats32, first: int, width: int, bar: Bar, found: Candidates
) -> tuple[int, int]:
    """Find candidates in rows of scores. Returns how many rows are done, and the candidates."""
    done = size = 0
    while done < len(scores) and size < PAUSE_AT:
        row = first + done
        own = scores[done]
        size = scan(own, own[:0], row if bar.diagonal else width, row, bar, found, size)
        done += 1
    return done, size


@kernel
def _score_exactly(left: Floats, right: Floats, pairs: Pairs) -> None:
    """Four sums in a fixed order: quicker than one, and the same on every processor."""
    whole = left.shape[1] // 4 * 4
    for i in range(len(pairs.left)):
        a, b = left[pairs.left[i]], right[pairs.right[i]]
        s0 = s1 = s2 = s3 = 0.0
        for at in range(0, whole, 4):
            s0 += a[at] * b[at]
            s1 += a[at + 1] * b[at + 1]
            s2 += a[at + 2] * b[at + 2]
            s3 += a[at + 3] * b[at + 3]
        for at in range(whole, len(a)):
            s0 += a[at] * b[at]
        pairs.millionths[i] = millionths((s0 + s1) + (s2 + s3))
