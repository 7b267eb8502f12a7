"""Linear support vector machines, one for each label against the rest, trained side by side.

This is dual coordinate descent on the squared hinge loss (Hsieh and others, 2008), as in LIBLINEAR,
except that one pass over a row serves 64 labels at once, each in a lane of its own.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nearkin.runtime import feedback, jit, simd, threads
from nearkin.runtime.arrays import Floats, Floats32, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import Numbers, mix
from nearkin.runtime.simd import LANES
from nearkin.weights.matrices import SparseVectors

#: The price of a row on the wrong side of its margin: LIBLINEAR's C.
_COST = 1.5
#: Every row has one more column, of this value, whose weight is the intercept.
_BIAS = 0.5
#: Training ends when a pass moves no row's margin by more than this.
_TOLERANCE = 0.2
_MOST_PASSES = 100
#: The floats in a line of the cache.
_LINE = 16
#: Entries in one call of the kernel. Ctrl-C waits for no more.
_ENTRIES = 1 << 23


class _Problem(NamedTuple):
    """The rows without their terms that no other holds, which only add to a row's own margin."""

    starts: Rows
    stops: Rows
    places: Numbers  #: of each entry's weights, in strides; 0 is the intercept's
    values: Floats32
    private: Floats32  #: by row: the squares of the terms that were left out


class _State(NamedTuple):
    """Of the machines that are trained together."""

    lanes: Rows  #: by row: its label's, which may be outside them
    used: int  #: lanes
    stride: int  #: from one term's weights, or one row's coefficients, to the next's
    weights: Floats32
    coefficients: Floats32
    scratch: Floats32  #: room for a row's lanes, and then a 1 in each that is used


def train(
    vectors: SparseVectors, scales: Floats, codes: Rows, labels: int
) -> tuple[Floats32, Floats]:
    """The coefficients by row and label, and the intercepts.

    Each column is multiplied by its scale, and each row then brought to unit length. A label's
    weights are the sum of the scaled rows, before that, times their coefficients.
    """
    jit.expect(60 * (int(vectors.sizes.sum()) + 4 * vectors.height) * simd.padded(labels) / LANES)
    problem, lengths, width = _prepared(vectors, scales)
    found = np.empty((vectors.height, labels), np.float32)
    firsts = range(0, labels, LANES)

    with feedback.progress("Training", len(firsts)) as advance:

        def train_lanes(first: int) -> None:
            count, left = min(labels - first, LANES), 1.0
            # With few labels, neighbours' lanes overlap, so that the weights stay in the cache.
            stride = -(-count // _LINE) * _LINE
            state = _State(
                codes - first,
                count,
                stride,
                simd.aligned_zeros(width * stride + LANES),
                simd.aligned_zeros(vectors.height * stride + LANES),
                simd.aligned_zeros(2 * LANES),
            )
            state.scratch[LANES : LANES + count] = 1
            for number in range(_MOST_PASSES):
                order = np.argsort(mix(np.arange(len(codes), dtype=np.uint64) + (number << 32)))
                runs = threads.cut((problem.stops - problem.starts)[order], _ENTRIES)
                moved = [_descend(problem, order[run], state) for run in runs]
                advance(left / 4)
                left -= left / 4
                if not any(moved):
                    break
            own = state.coefficients[:-LANES].reshape(-1, stride)
            found[:, first : first + count] = own[:, :count]
            advance(left)

        threads.run(train_lanes, firsts)
    return (found / lengths[:, None]).astype(np.float32), found.sum(
        axis=0, dtype=np.float64
    ) * _BIAS**2


def _prepared(vectors: SparseVectors, scales: Floats) -> tuple[_Problem, Floats, int]:
    shared = vectors.frequencies() > 1
    places = np.where(shared, np.cumsum(shared), 0).astype(np.uint32)
    room = int(vectors.sizes.sum()) + vectors.height
    problem = _Problem(
        np.empty(vectors.height, np.int64),
        np.empty(vectors.height, np.int64),
        np.empty(room, np.uint32),
        np.empty(room, np.float32),
        np.empty(vectors.height, np.float32),
    )
    lengths = np.empty(vectors.height)
    _rescale(vectors, scales, places, problem, lengths)
    return problem, lengths, int(shared.sum()) + 1


@kernel
def _rescale(
    vectors: SparseVectors, scales: Floats, places: Numbers, problem: _Problem, lengths: Floats
) -> None:
    size = 0
    for row in range(len(lengths)):
        start, stop = np.uint64(vectors.starts[row]), np.uint64(vectors.stops[row])
        squares = private = 0.0
        for at in range(start, stop):
            squares += (vectors.values[at] * scales[vectors.columns[at]]) ** 2
        lengths[row] = np.sqrt(squares)
        problem.starts[row], problem.places[size], problem.values[size] = size, 0, _BIAS
        size += 1
        for at in range(start, stop):
            column = vectors.columns[at]
            value = vectors.values[at] * scales[column] / lengths[row]
            if places[column]:
                problem.places[size], problem.values[size] = places[column], value
                size += 1
            else:
                private += value * value
        problem.stops[row], problem.private[row] = size, private


@kernel
def _descend(problem: _Problem, order: Rows, state: _State) -> bool:
    """Make each row's coefficients the best, given the others. Says whether any moved much.

    No product is fused with its sum, so every processor and the interpreter agree to the bit.
    """
    lanes, used, stride, weights, coefficients, scratch = state
    ridge = 1 / (2 * _COST)
    rate, moved = np.float32(1 / (1 + _BIAS * _BIAS + ridge)), np.uint64(0)
    zero, minus, much = simd.spread(0), simd.spread(-1), simd.spread(_TOLERANCE * rate)
    for row in order:
        start, stop = np.uint64(problem.starts[row]), np.uint64(problem.stops[row])
        old = simd.load(coefficients, row * stride)
        total = simd.times(old, simd.spread(problem.private[row] + np.float32(ridge)))
        for at in range(start, stop):
            own = simd.load(weights, np.int64(problem.places[at]) * stride)
            total = simd.plus(total, simd.times(own, simd.spread(problem.values[at])))
        # The row's label wants a margin of 1 and a positive coefficient; the others, the opposite.
        simd.store(scratch, 0, simd.plus(old, simd.times(total, simd.spread(-rate))))
        lane = lanes[row] if 0 <= lanes[row] < used else -1
        positive = max(scratch[max(lane, 0)] + rate, np.float32(0))
        aimed = simd.plus(simd.load(scratch, 0), simd.spread(-rate))
        simd.store(scratch, 0, simd.smaller(aimed, zero))
        if lane >= 0:
            scratch[lane] = positive
        step = simd.plus(simd.load(scratch, 0), simd.times(old, minus))
        step = simd.times(step, simd.load(scratch, LANES))
        size = simd.larger(step, simd.times(step, minus))
        moved |= simd.at_least(size, much)
        if ~simd.at_least(zero, size):
            simd.store(coefficients, row * stride, simd.plus(old, step))
            for at in range(start, stop):
                place = np.int64(problem.places[at]) * stride
                change = simd.times(step, simd.spread(problem.values[at]))
                simd.store(weights, place, simd.plus(simd.load(weights, place), change))
    return bool(moved)
