"""One-to-one links between two sets of rows, with the greatest total score."""

from __future__ import annotations

import numpy as np

from nearkin import join
from nearkin.join import Pairs
from nearkin.join.scores import MILLION
from nearkin.runtime import threads
from nearkin.runtime.arrays import Rows
from nearkin.weights.groups import Groups
from nearkin.weights.parted import AnyVectors

CANDIDATES = 20
#: Links that are solved at a time, where they fall into parts that share no row.
_BATCH = 1 << 13


def one_to_one(left: AnyVectors, right: AnyVectors, threshold: float) -> Pairs:
    """Exact matches are linked first. The others choose among each row's best few, and rows that
    are left over try again among one another, with more, until no two of them reach `threshold`."""
    found, k = [_exact(left, right)], CANDIDATES
    rows, others = np.arange(left.height), np.arange(right.height)
    while True:
        rows, others = np.setdiff1d(rows, found[-1].left), np.setdiff1d(others, found[-1].right)
        a, b = left.take(rows), right.take(others)
        forward = join.nearest(a, b, k, threshold)
        if not forward.size:
            return Pairs.concatenate(found).ordered()
        backward = join.nearest(b, a, k, threshold).flipped()
        found.append(
            best_assignment(Pairs.concatenate([forward, backward])).renumbered(rows, others)
        )
        rows, others, k = rows[np.unique(forward.left)], others[np.unique(backward.right)], 2 * k


def best_assignment(links: Pairs) -> Pairs:
    """The links, no two with a row in common, whose scores have the greatest sum."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import connected_components

    links = links.take(np.unique(links.left << 32 | links.right, return_index=True)[1])
    height, width = int(links.left.max()) + 1, int(links.right.max()) + 1
    graph = csr_matrix(
        (np.ones(links.size), (links.left, links.right + height)), [height + width] * 2
    )
    parts = Groups.of(connected_components(graph, directed=False)[1][links.left])
    runs = threads.cut(parts.sizes, _BATCH)
    batches = (parts.members[parts.offsets[run.start] : parts.offsets[run.stop]] for run in runs)
    return Pairs.concatenate(_solved(links.take(np.sort(own))) for own in batches if len(own))


def _solved(links: Pairs) -> Pairs:
    """`links` ascend by left row and then by right. Each left row gets a column of its own, which
    stands for no link, so that a full matching exists."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    left, right = (np.unique(own, return_inverse=True)[1] for own in links[:2])
    rows, width = np.arange(left.max() + 1), right.max() + 1
    costs = np.append(MILLION - links.millionths, np.full(len(rows), MILLION)) + 1.0
    matrix = csr_matrix((costs, (np.append(left, rows), np.append(right, rows + width))))
    chosen, columns = min_weight_full_bipartite_matching(matrix)
    wanted = (chosen.astype(np.int64) << 32 | columns)[columns < width]
    return links.take(np.searchsorted(left << 32 | right, wanted))


def _exact(left: AnyVectors, right: AnyVectors) -> Pairs:
    """Among equal rows, the first on the left gets the first on the right, and so on."""
    forward = join.nearest(left, right, 1, 1.0)
    leaders = np.unique(forward.right)
    backward = join.nearest(right, right.take(leaders), 1, 1.0)
    keys = _in_turn(forward.right), _in_turn(leaders[backward.right])
    _, ours, theirs = np.intersect1d(*keys, assume_unique=True, return_indices=True)
    return Pairs(forward.left[ours], backward.left[theirs], forward.millionths[ours])


def _in_turn(leaders: Rows) -> Rows:
    """Each row's leader, above the number of earlier rows that have it."""
    groups, turns = Groups.of(leaders), np.empty(len(leaders), np.int64)
    turns[groups.members] = np.arange(len(leaders)) - np.repeat(groups.offsets[:-1], groups.sizes)
    return leaders << 32 | turns
