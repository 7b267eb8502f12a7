"""Items for users, from the cosines between the items' vectors of who likes them.

An item's vector has one more entry, that no other shares. It shrinks the cosines of items that few
have liked, so that two items with one admirer in common do not score 1.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin import join
from nearkin.join import Pairs
from nearkin.join.scores import millionths
from nearkin.join.sums import Holders, nearest_by_sums
from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Floats, Offsets, Rows
from nearkin.runtime.jit import kernel
from nearkin.weights.matrices import SparseVectors, Vectors

NEIGHBOURS = 30
#: The square of the entry that shrinks: as much as this many users of ordinary appetite.
SHRINKAGE = 6.0
#: Entries that are held at a time, for users who need more than each item's nearest.
_CELLS = 1 << 25
#: The least that a rating costs from its marking to a recommendation.
_STEPS_PER_RATING = 16


class Texts(NamedTuple):
    """How items that nobody has rated are reached."""

    vectors: Vectors  #: by item
    unrated: NDArray[np.bool_]


class Recommender:
    """`liked` and `had` have a row for each user, whose columns are items."""

    def __init__(self, liked: SparseVectors, had: SparseVectors, texts: Texts | None) -> None:
        self._liked, self._had, self._texts = liked, had, texts
        # A user who likes everything says little about any two items. These are squared weights.
        appetite = np.maximum(liked.sizes, 1)
        by_user = np.sqrt(appetite.sum() / max(liked.height, 1) / appetite)
        self._items = items = liked.transposed()
        np.take(by_user, items.columns, out=items.values)
        scales = (items.row_sums() + SHRINKAGE) ** -0.5
        items.values[:] *= np.repeat(scales, items.sizes)
        self._admirers = Holders(liked._replace(values=np.zeros(0)), scales)

    def alike(self, items: Rows, k: int) -> Pairs:
        """The `k` nearest to each of these items, by their places in `items`."""
        found = [self._by_ratings(items, k)]
        if self._texts:
            vectors, unrated = self._texts
            for chosen, allowed in ((unrated[items], None), (~unrated[items], unrated)):
                own = np.flatnonzero(chosen)
                near = join.nearest_among(vectors.take(items[own]), vectors, k + 1, 0, allowed)
                found.append(self._discounted(near._replace(left=own[near.left])))
        pairs = Pairs.concatenate(found)
        return pairs.take(pairs.right != items[pairs.left]).best(k)

    def for_users(self, users: Rows, k: int) -> tuple[Pairs, NDArray[np.bool_]]:
        """Each one's `k` best items, by their places in `users`, and who was `widened`.

        An item scores the mean of its cosines with the user's liked items. Only those with its
        nearest count, unless that leaves the user with fewer than `k`: then all do.
        """
        sources = Holders(self._sources, np.ones(self._items.height))
        found = nearest_by_sums(self._means(users), sources, self._had.take(users), k)
        widened = np.bincount(found.left, minlength=len(users)) < k
        short = np.flatnonzero(widened & ~self._liked.take(users).blank)
        if not len(short):
            return found, widened
        by_text = self._items.blank[found.right]
        parts = [found.take(~widened[found.left] | by_text)]
        means = self._means(users[short])
        for run in threads.cut(
            means._replace(values=self._items.sizes[means.columns].astype(np.float64)).row_sums(),
            _CELLS,
        ):
            # The mean of the liked items' vectors, with each item's entries kept apart.
            edges, items, shares = means.take(run).packed()
            offsets, admirers, values = self._items.take(items).packed()
            values = values * np.repeat(shares, np.diff(offsets))
            tastes = SparseVectors(
                offsets[edges[:-1]], offsets[edges[1:]], admirers, values, self._items.width, False
            )
            again = nearest_by_sums(tastes, self._admirers, self._had.take(users[short[run]]), k)
            parts.append(again._replace(left=short[run][again.left]))
        return Pairs.concatenate(parts).best(k), widened

    def reasons(self, user: int, items: Rows, *, widened: bool) -> list[tuple[Rows, Floats]]:
        """For each of the items, the user's own that led to it, and what each adds to its score."""
        own = np.sort(self._liked.row(user)[0]).astype(np.int64)
        offsets, targets, cosines = self._sources.take(own).packed()
        origins = np.repeat(own, np.diff(offsets))
        if widened and len(items):
            by_text = self._items.blank[targets]
            only = self._admirers._replace(
                scales=self._admirers.scales * np.isin(np.arange(self._items.height), items)
            )
            near = nearest_by_sums(self._items.take(own), only, self._themselves(own), len(items))
            origins = np.append(origins[by_text], own[near.left])
            targets, cosines = (
                np.append(targets[by_text], near.right),
                np.append(cosines[by_text], near.scores),
            )
        return [(origins[targets == item], cosines[targets == item] / len(own)) for item in items]

    @functools.cached_property
    def _neighbours(self) -> Pairs:
        return self._by_ratings(np.arange(self._items.height), NEIGHBOURS)

    @functools.cached_property
    def _by_text(self) -> Pairs:
        """The nearest rated items to each unrated one."""
        assert self._texts
        vectors, unrated = self._texts
        rows = np.flatnonzero(unrated)
        near = join.nearest_among(vectors.take(rows), vectors, NEIGHBOURS, 0, ~unrated)
        return self._discounted(near._replace(left=rows[near.left]))

    @functools.cached_property
    def _sources(self) -> SparseVectors:
        """By item: those that have it among their nearest, and the cosines."""
        pairs, size = self._neighbours, self._items.height
        if self._texts:
            pairs = Pairs.concatenate([pairs, self._by_text]).ordered()
        edges = np.searchsorted(pairs.left, np.arange(size + 1))
        columns = pairs.right.astype(np.uint32)
        return SparseVectors.of(edges, columns, pairs.scores, size, False).transposed()

    def _by_ratings(self, items: Rows, k: int) -> Pairs:
        return nearest_by_sums(self._items.take(items), self._admirers, self._themselves(items), k)

    def _themselves(self, items: Rows) -> SparseVectors:
        every = np.arange(self._items.height, dtype=np.uint32)
        return SparseVectors(items, items + 1, every, np.zeros(0), len(every), False)

    def _discounted(self, near: Pairs) -> Pairs:
        """Equal texts are taken to be as alike as a rated item and its nearest usually are."""
        nearest = self._neighbours.scores[self._neighbours.ranks() == 1]
        scores = millionths(near.scores * (np.median(nearest) if len(nearest) else 1))
        return near._replace(millionths=scores).take(scores > 0)

    def _means(self, users: Rows) -> SparseVectors:
        """Each one's liked items, with equal shares."""
        offsets, columns, _ = self._liked.take(users).packed()
        sizes = np.diff(offsets)
        shares = np.repeat(1 / np.maximum(sizes, 1), sizes)
        return SparseVectors.of(offsets, columns, shares, self._liked.width, False)


def marked(
    rows: Any, columns: Any, chosen: NDArray[np.bool_], shape: tuple[int, int]
) -> tuple[SparseVectors, SparseVectors]:
    """The cells that are `chosen`, and all the cells, as rows of ones. If a cell comes twice,
    its last mention decides."""
    jit.expect(_STEPS_PER_RATING * len(rows))
    starts = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=shape[0]))])[:-1]
    entries = np.empty(len(rows), np.uint32), np.ones(len(rows))
    some, every = (
        SparseVectors(starts, starts.copy(), *entries, shape[1], False) for _ in range(2)
    )
    _mark(rows, columns, chosen, some, every, np.zeros(shape[1], np.int64))
    return some, every


@kernel
def _mark(
    rows: Any, columns: Any, chosen: Any, some: SparseVectors, every: SparseVectors, seen: Offsets
) -> None:
    """A row's chosen cells come first, so the two share their arrays."""
    cells, flags = every.columns, every.values
    for i in range(len(rows) - 1, -1, -1):
        at = every.stops[rows[i]]
        cells[at], flags[at], every.stops[rows[i]] = columns[i], chosen[i], at + 1
    for row in range(len(every.starts)):
        middle = size = every.starts[row]
        for at in range(every.starts[row], every.stops[row]):
            column, flag, flags[at] = cells[at], flags[at], 1
            if seen[column] != row + 1:
                seen[column], cells[size] = row + 1, column
                if flag:
                    cells[size], cells[middle] = cells[middle], column
                    middle += 1
                size += 1
        some.stops[row], every.stops[row] = middle, size
