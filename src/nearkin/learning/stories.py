"""Groups vectors into stories, at the threshold that suits them.

Each document is linked to its nearest neighbours, and the graph is cut into communities at one
threshold after another, from high to low. The cut that is kept is the one in which documents are
most clearly nearer to their own story than to the next.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin import join
from nearkin.join import Pairs
from nearkin.learning import communities
from nearkin.learning.communities import Graph
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Floats, Rows
from nearkin.runtime.keys import distinct, spread_sample
from nearkin.weights.groups import Groups, summed_cosines
from nearkin.weights.matrices import SparseVectors, Vectors, as_sparse

NEIGHBOURS = 30
#: The thresholds that are tried: twelve for each factor of ten.
THRESHOLDS = [float(f"{10 ** (-step / 12):.2g}") for step in range(3, 61)]

#: The mean cosine with its own story that a lone document is credited with.
_LONE = 0.45
#: In a collection of this many, how clean a cut is counts as much as how tight its stories are.
_FEW = 100
_HIGHEST_BACKGROUND = 0.7
#: What texts on different subjects score on average.
_UNRELATED = 0.02
_JUDGED_ROWS = 1000
#: The descent ends once a cut's merit is under this share of the best.
_GIVE_UP = 0.7
#: A best merit under this is chance, and a fall from it is no reason to end.
_CHANCE = 0.02
_FEWEST_PERIOD_ROWS = 64


class Timeline(NamedTuple):
    times: Floats  #: by row, in seconds; NaN where unknown
    window: float  #: the most that linked documents may be apart


class Grouping(NamedTuple):
    stories: Rows  #: by row; numbered from 0 in order of appearance
    threshold: float
    copies: Rows  #: by row; a number that only its copies share


def stories(
    vectors: Vectors, threshold: float | None, timeline: Timeline | None, *, centred: bool
) -> Grouping:
    """Vectors are `centred` if unrelated ones have a cosine of about 0. For others, all cosines
    are measured from the collection's own background."""
    if timeline:
        timeline = timeline._replace(times=_all_dated(vectors, timeline.times))
    nodes, firsts = _nodes(vectors, timeline)
    own = vectors.take(firsts)
    links = _links_within(own, timeline, nodes) if timeline else join.nearest(own, None, NEIGHBOURS)
    background = 0.0 if centred else _background(own)
    links = links.take(links.scores > background)
    # A link counts fully only between two documents that are each other's nearest.
    strengths = (links.scores - background) / (1 - background) / links.ranks() ** 0.5 / 2
    graph = Graph.of(len(firsts), links.left, links.right, strengths)
    if threshold is not None:
        *_, (_, found) = _cuts(graph, [*(own for own in THRESHOLDS if own > threshold), threshold])
        return Grouping(communities.connected(graph, found)[nodes], threshold, nodes)

    judge = _Judge(as_sparse(own), graph, background, centred=centred)
    best = -1.0, THRESHOLDS[0], np.arange(len(firsts))
    for tried, found in _cuts(graph, THRESHOLDS):
        merit, separable = judge.merit(found)
        best = (merit, tried, found) if merit > best[0] + 1e-12 else best
        # With few documents the merit is uneven, and trying every threshold takes no time.
        past = merit < _GIVE_UP * best[0] and best[0] > _CHANCE and graph.size > 5 * _FEW
        if past or not separable:
            break
    return Grouping(communities.connected(graph, best[2])[nodes], best[1], nodes)


def continued(grouping: Grouping, saved: Rows, last: int) -> Rows:
    """Story numbers for a new grouping of documents, of which some have a `saved` one (else 0).

    Those keep it, and their copies join them. Any other joins the saved story that has most
    documents in its group, among those that have half of theirs there; or else a new one, numbered
    after `last`. Without that half, an event's first reports would bind it to the story that they
    were least unlike.
    """
    (found, _, copies), known = grouping, np.flatnonzero(saved)
    pairs, counts = np.unique(found[known] << 32 | saved[known], return_counts=True)
    groups, numbers = pairs >> 32, pairs & 0xFFFFFFFF
    distinct_numbers, sizes = np.unique(saved[known], return_counts=True)
    at_home = np.flatnonzero(2 * counts >= sizes[np.searchsorted(distinct_numbers, numbers)])
    at_home = at_home[np.argsort(-counts[at_home], kind="stable")]
    heirs = np.zeros(found.max(initial=-1) + 1, np.int64)
    housed, largest = np.unique(groups[at_home], return_index=True)
    heirs[housed] = numbers[at_home[largest]]

    of_copy = np.zeros(len(saved), np.int64)
    of_copy[copies[known]] = saved[known]
    settled = np.where(saved > 0, saved, of_copy[copies])
    orphans = np.unique(found[(settled == 0) & (heirs[found] == 0)])
    heirs[orphans] = last + 1 + np.arange(len(orphans))
    return np.where(settled > 0, settled, heirs[found])


def _cuts(graph: Graph, thresholds: list[float]) -> Iterator[tuple[float, Rows]]:
    """Each starts from the one before, so a given threshold has the cut that it has when chosen."""
    found = np.arange(graph.size)
    with feedback.progress("Grouping", len(thresholds)) as advance:
        for threshold in thresholds:
            # As everywhere, a threshold includes its own value.
            found = communities.improved(graph, found, max(threshold - 5e-7, 0.0))
            advance(1)
            yield threshold, found


def _background(vectors: Vectors) -> float:
    """The cosine that three pairs in four reach. A handful of documents tells less."""
    sample = vectors.take(spread_sample(vectors.height, _FEW))
    pairs, scores = sample.height * (sample.height - 1) // 2, join.above(sample, None, 0).scores
    if sample.height < 3 or len(scores) <= 3 * pairs // 4:
        return 0.0
    return min(
        float(np.sort(scores)[::-1][3 * pairs // 4]),
        _HIGHEST_BACKGROUND * min(sample.height / 8, 1),
    )


class _Judge:
    """A cut's merit is like its silhouette. Let a be a document's mean cosine with its own story,
    b that with the nearest other, and s its story's size. The merit is the mean of (a - b)² ∛s;
    without s, the tight knots of near-copies inside a large story would win.

    In a small collection, events seldom resemble one another. There a cut also earns a - b where
    b is slight beside a, however loose its stories are.

    Vectors that are not centred, such as a network's, give a mere common subject a fair cosine.
    Their a and b are squared first, which sets an event apart from that.
    """

    def __init__(
        self, vectors: SparseVectors, graph: Graph, background: float, *, centred: bool
    ) -> None:
        self._vectors, self._rows = vectors, spread_sample(graph.size, _JUDGED_ROWS)
        self._background, self._power = background, 1 if centred else 2
        #: A mean cosine that is not well above this makes no cut clean.
        self._slight = 0.01 if centred else 0.3 + background / (1 - background)
        ends = np.repeat(np.arange(graph.size), np.diff(graph.offsets))
        self._links = ends, graph.neighbours
        judged = np.isin(ends, self._rows)
        self._judged = np.searchsorted(self._rows, ends[judged]), graph.neighbours[judged]

    def merit(self, found: Rows) -> tuple[float, bool]:
        """Also says whether any link still leads from one story to another."""
        groups, rows, (places, others) = Groups.of(found), self._rows, self._judged
        sizes, own = groups.sizes, found[rows]
        across = found[others] != own[places]
        rivals = (places[across] << 32 | found[others[across]]).astype(np.uint64)
        rivals = rivals[distinct(rivals)[1]].astype(np.int64)
        places, targets = rivals >> 32, rivals & 0xFFFFFFFF
        sums = summed_cosines(
            self._vectors, groups, np.append(rows, rows[places]), np.append(own, targets)
        )
        sums[: len(rows)] -= 1  # each row's cosine with itself
        means = sums / np.maximum(np.append(sizes[own] - 1, sizes[targets]), 1)
        means = np.maximum((means - self._background) / (1 - self._background), 0) ** self._power
        inside = np.where(sizes[own] > 1, means[: len(rows)], _LONE**self._power)
        # A story that has swallowed most of the collection has no rival left to show it up.
        outside = np.where(2 * sizes[own] > len(found), _UNRELATED, 0)
        np.maximum.at(outside, places, means[len(rows) :])
        lead = np.maximum(inside - outside, 0)
        clean = (lead / (inside + self._slight)) ** 4 * _FEW / max(len(found), 1)
        merits = lead * (lead + clean) * np.cbrt(sizes[own])
        separable = len(rivals) > 0 or (found[self._links[0]] != found[self._links[1]]).any()
        return float(merits.sum()) / max(len(rows), 1), bool(separable)


def _nodes(vectors: Vectors, timeline: Timeline | None) -> tuple[Rows, Rows]:
    """Each row's node, and each node's first row. Copies are one node, unless far apart in time."""
    firsts = join.first_copies(vectors)
    if timeline:
        order = np.lexsort((timeline.times, firsts))
        apart = (np.diff(firsts[order]) != 0) | (np.diff(timeline.times[order]) > timeline.window)
        firsts[order] = np.concatenate([[0], np.cumsum(apart)])[: len(order)]
    numbers, rows = distinct(firsts.astype(np.uint64))
    return numbers.astype(np.int64), rows.astype(np.int64)


def _all_dated(vectors: Vectors, times: Floats) -> Floats:
    """A document without a date takes that of the nearest with one."""
    unknown = np.flatnonzero(np.isnan(times))
    filled = np.nan_to_num(times)
    if 0 < len(unknown) < len(times):
        found = join.nearest_among(vectors.take(unknown), vectors, 1, 0, ~np.isnan(times))
        filled[unknown[found.left]] = times[found.right]
    return filled


def _links_within(vectors: Vectors, timeline: Timeline, nodes: Rows) -> Pairs:
    """Each node's nearest among those near it in time, found a period at a time."""
    starts, ends = np.full(vectors.height, np.inf), np.full(vectors.height, -np.inf)
    np.minimum.at(starts, nodes, timeline.times)
    np.maximum.at(ends, nodes, timeline.times)
    order, window, found = np.argsort(starts, kind="stable"), timeline.window, []
    times, edges = starts[order], [0]
    while edges[-1] < len(order):
        stop = int(np.searchsorted(times, times[edges[-1]] + window, "right"))
        edges.append(max(stop, edges[-1] + _FEWEST_PERIOD_ROWS))
    for first, stop in itertools.pairwise(edges):
        rows = np.sort(order[first:stop])
        near = (ends >= starts[rows].min() - window) & (starts <= ends[rows].max() + window)
        # Some neighbours will prove too far from a particular row, so more are asked for.
        k = 2 * NEIGHBOURS + _FEWEST_PERIOD_ROWS * (len(rows) <= _FEWEST_PERIOD_ROWS)
        own = join.nearest_among(vectors.take(rows), vectors, k, 0, near)
        left, right = rows[own.left], own.right
        gaps = np.maximum(starts[left] - ends[right], starts[right] - ends[left])
        found.append(
            own._replace(left=left).take((gaps <= window) & (left != right)).best(NEIGHBOURS)
        )
    return Pairs.concatenate(found).ordered()
