"""The two joins. Both return what brute force would, by left row and then best first.

With `right=None` the rows of `left` meet one another, and no row meets itself. A score of 0 or
less is never a hit.
"""

from __future__ import annotations

import contextlib
import threading

import numpy as np
from numpy.typing import NDArray

from nearkin.join import best, twins
from nearkin.join.dense import DensePlan
from nearkin.join.pairs import Pairs
from nearkin.join.plan import Plan
from nearkin.join.scores import least_score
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
    """Each left row's `k` best right rows, among those that reach `threshold`."""
    k = min(k, max((left if right is None else right).height, 1))
    if k > LONG_RANKING or (k > _SHORT_RANKING and left.height * k > LARGE_RANKINGS):
        # Such rankings are slow, and may stay nearly empty. List the hits, unless far more.
        with contextlib.suppress(TooManyPairs):
            pairs = above(left, right, threshold, 2 * left.height * k)
            return Pairs.concatenate([pairs, pairs.flipped()] if right is None else [pairs]).best(k)

    feedback.holding(left.height * k)
    jit.expect(left.height * k * k)
    least = least_score(threshold)
    plan = _plan(left, right, least)
    rankings = best.empty_rankings(len(plan.left.twins.sizes), k)
    floors = plan.floors(least)
    # A pruned plan's floors stay where they are. In any other, row i is group i.
    rising = (
        np.zeros((2, len(rankings)), np.float32) if plan.pruned else (floors[0], plan.left.margins)
    )
    lock = threading.Lock()

    def merge(pairs: Pairs) -> None:
        with lock:
            best.offer_pairs(rankings, pairs, least, *rising)
            if plan.symmetric:
                best.offer_pairs(rankings, pairs.flipped(), least, *rising)

    plan.run(floors, 0 if plan.pruned else k, merge)
    own = plan.own_scores()
    return best.neighbours(rankings, plan.left.twins, plan.right.twins, own * (own >= least), k)


def nearest_among(
    left: Vectors, right: Vectors, k: int, threshold: float, allowed: NDArray[np.bool_] | None
) -> Pairs:
    """`nearest`, with only the `allowed` right rows."""
    if allowed is None or allowed.all():
        return nearest(left, right, k, threshold)
    rows = np.flatnonzero(allowed)
    found = nearest(left, right.take(rows), k, threshold)
    return found._replace(right=rows[found.right])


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
    """Every pair that reaches `threshold`. A self-join gives each once, the earlier row left.

    Raises `TooManyPairs` as soon as there are known to be more than `limit`.
    """
    least = least_score(threshold)
    plan = _plan(left, right, least)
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


def _plan(left: Vectors, right: Vectors | None, least: int) -> Plan:
    if isinstance(left, DenseVectors) and not isinstance(right, SparseVectors):
        return DensePlan(left, right)
    return SparsePlan(as_sparse(left), None if right is None else as_sparse(right), least)
