"""The two joins over vectors in memory. `routing` says what they return."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Sequence

import numpy as np

from nearkin.join import best, few, twins
from nearkin.join.dense import DensePlan
from nearkin.join.pairs import Pairs
from nearkin.join.plan import Plan
from nearkin.join.scores import HALF_STEP, MILLION, least_score
from nearkin.join.sparse import SparsePlan
from nearkin.runtime import feedback, jit
from nearkin.runtime.arrays import Rows
from nearkin.weights.matrices import DenseVectors, SparseVectors, Vectors, as_sparse

_SHORT_RANKING = 64
#: A place in a ranking longer than this costs more to fill than a hit does to sort.
LONG_RANKING = 1024
#: Rankings with more places than this, in all, are worth trying to do without.
LARGE_RANKINGS = 1 << 24


class TooManyPairs(Exception):  # noqa: N818 - a signal to the caller, not a fault
    """`above` stopped, because the result would pass its `limit`."""


def nearest(left: Vectors, right: Vectors | None, k: int, threshold: float = 0) -> Pairs:
    k = min(k, max((left if right is None else right).height, 1))
    if k > LONG_RANKING or (k > _SHORT_RANKING and left.height * k > LARGE_RANKINGS):
        # Such rankings are slow, and may stay nearly empty. List the hits, unless far more.
        with contextlib.suppress(TooManyPairs):
            pairs = above(left, right, threshold, 2 * left.height * k)
            return Pairs.concatenate([pairs, pairs.flipped()] if right is None else [pairs]).best(k)
    feedback.holding(left.height * k)
    if (
        isinstance(left, SparseVectors)
        and isinstance(right, SparseVectors)
        and few.applies(left, right)
    ):
        return few.nearest(left, right, k, least_score(threshold))
    return nearest_on_each_side(left, right, k, threshold, [None])[0]


def nearest_on_each_side(
    left: Vectors, right: Vectors | None, k: int, threshold: float, needed: Sequence[Rows | None]
) -> list[Pairs]:
    """`nearest` for the left rows and, if `needed` has a second item, for the right ones as well.

    An item may have a score for each of its side's rows, below which no pair is wanted.
    """
    jit.expect(left.height * k * k)
    least = least_score(threshold)
    plan = planned(left, right, least)
    sides = (plan.left, plan.right)[: len(needed)]
    floors = plan.floors(least, both=len(sides) == 2)
    rankings = [best.empty_rankings(len(side.twins.sizes), k) for side in sides]
    # A pruned plan's floors stay where they are. In any other, row i is group i.
    rising = [
        np.zeros((2, len(side.twins.sizes)), np.float32) if plan.pruned else (own, side.margins)
        for side, own in zip(sides, floors, strict=False)
    ]
    for side, scores, (own, margins) in zip(sides, needed, rising, strict=True):
        if scores is not None and len(margins):
            lowest = np.minimum.reduceat(scores[side.twins.members], side.twins.offsets[:-1])
            own[: len(lowest)] = np.maximum(
                own[: len(lowest)], lowest / MILLION - HALF_STEP - margins
            )
    lock = threading.Lock()

    def merge(pairs: Pairs) -> None:
        with lock:
            best.offer_pairs(rankings[0], pairs, least, *rising[0])
            if plan.symmetric or len(sides) == 2:
                best.offer_pairs(rankings[-1], pairs.flipped(), least, *rising[-1])

    plan.run(floors, 0 if plan.pruned else k, merge)
    within = plan.own_scores()
    own_scores = [within * (within >= least), np.zeros(len(rankings[-1]), np.int32)]
    groups = plan.left.twins, plan.right.twins
    found = [
        best.neighbours(own, groups[i], groups[1 - i], own_scores[i], k)
        for i, own in enumerate(rankings)
    ]
    return [
        own if scores is None else own.take(own.millionths >= scores[own.left])
        for own, scores in zip(found, needed, strict=True)
    ]


def first_copies(vectors: Vectors) -> Rows:
    """For each row, the first that is a copy of it. A blank row is no copy."""
    if isinstance(vectors, DenseVectors):
        groups = twins.dense_twins(vectors)
    else:
        jit.expect(2 * int(vectors.sizes.sum()))
        groups = twins.sparse_twins(vectors, np.ones(vectors.width, np.bool_))
    firsts = np.arange(vectors.height)
    firsts[groups.members] = np.repeat(groups.firsts, groups.sizes)
    return firsts


def above(left: Vectors, right: Vectors | None, threshold: float, limit: float = np.inf) -> Pairs:
    least = least_score(threshold)
    plan = planned(left, right, least)
    left_sizes, right_sizes = plan.left.twins.sizes, plan.right.twins.sizes
    own = plan.own_scores()
    alike = np.flatnonzero(own >= least)
    within = Pairs(alike, alike, own[alike])
    found: list[Pairs] = []
    total = int(left_sizes[alike] @ (left_sizes[alike] - 1)) // 2
    lock = threading.Lock()

    def merge(pairs: Pairs) -> None:
        nonlocal total
        hits = pairs.take(pairs.millionths >= least)
        with lock:
            found.append(hits)
            total += int(left_sizes[hits.left] @ right_sizes[hits.right])
        check()

    def check() -> None:
        if total > limit:
            raise TooManyPairs
        feedback.holding(total)

    check()
    plan.run(plan.floors(least), 0, merge)
    pairs = twins.expand(Pairs.concatenate(found), plan.left.twins, plan.right.twins)
    if plan.symmetric:
        earlier, later = np.minimum(pairs.left, pairs.right), np.maximum(pairs.left, pairs.right)
        within = twins.expand(within, plan.left.twins, plan.left.twins)
        between = Pairs(earlier, later, pairs.millionths)
        pairs = Pairs.concatenate([between, within.take(within.left < within.right)])
    return pairs.ordered()


def planned(left: Vectors, right: Vectors | None, least: int) -> Plan:
    if isinstance(left, DenseVectors) and not isinstance(right, SparseVectors):
        return DensePlan(left, right)
    return SparsePlan(as_sparse(left), None if right is None else as_sparse(right), least)
