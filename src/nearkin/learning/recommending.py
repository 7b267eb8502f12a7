"""Items for users, from the cosines between the items' vectors of who likes them.

An item's vector has one more entry, that no other shares. It shrinks the cosines of items that few
have liked, so that two items with one admirer in common do not score 1.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin import join
from nearkin.join import Pairs, best
from nearkin.join.scores import millionths
from nearkin.runtime import feedback, jit, threads
from nearkin.runtime.arrays import Floats, Rows
from nearkin.runtime.jit import kernel
from nearkin.weights.groups import Groups
from nearkin.weights.matrices import SparseVectors, Vectors

NEIGHBOURS = 30
#: The square of the entry that shrinks: as much as this many users of ordinary appetite.
SHRINKAGE = 6.0
_JOB_STEPS = 1 << 25


class Texts(NamedTuple):
    """How items that nobody has rated are reached."""

    vectors: Vectors  #: by item
    unrated: Rows


class Recommender:
    """`liked` and `had` have a row for each user, with 1 in the columns of the items."""

    def __init__(self, liked: SparseVectors, had: SparseVectors, texts: Texts | None) -> None:
        self._liked, self._had, self._texts = liked, had, texts
        # A user who likes everything says little about any two items.
        appetite = np.maximum(liked.sizes, 1)
        by_user = (appetite.mean() / appetite) ** 0.25 if liked.height else np.zeros(0)
        items = liked.transposed()
        _weigh(items, by_user)
        self._items = items

    def alike(self, items: Rows, k: int) -> Pairs:
        """The `k` nearest to each of these items, by their places in `items`."""
        found = [join.nearest(self._items.take(items), self._items, k + 1)]
        if self._texts:
            vectors, unrated = self._texts
            new, is_unrated = np.isin(items, unrated), np.isin(np.arange(vectors.height), unrated)
            for own, allowed in ((np.flatnonzero(new), None), (np.flatnonzero(~new), is_unrated)):
                near = join.nearest_among(vectors.take(items[own]), vectors, k + 1, 0, allowed)
                found.append(self._discounted(near._replace(left=own[near.left])))
        pairs = Pairs.concatenate(found)
        return pairs.take(pairs.right != items[pairs.left]).best(k)

    def for_users(self, users: Rows, k: int) -> tuple[Pairs, NDArray[np.bool_]]:
        """Each one's `k` best items, by their places in `users`, and who was `widened`.

        An item scores the mean of its cosines with the user's liked items. Only those with its
        nearest count, unless that leaves the user with fewer than `k`: then all do.
        """
        found = self._ranked(users, self._sources, k)
        widened = np.bincount(found.left, minlength=len(users)) < k
        short = np.flatnonzero(widened & ~self._liked.take(users).blank)
        if not len(short):
            return found, widened
        parts = [found.take(~widened[found.left])]
        for run in threads.cut(self._liked.sizes[users[short]] * self._items.height, _JOB_STEPS):
            own = users[short[run]]
            again = self._ranked(own, self._all_sources(own), k)
            parts.append(again._replace(left=short[run][again.left]))
        return Pairs.concatenate(parts).ordered(), widened

    def reasons(self, user: int, items: Rows, *, widened: bool) -> list[tuple[Rows, Floats]]:
        """For each of the items, the user's own that led to it, and what each adds to its score."""
        sources = self._all_sources(np.array([user])) if widened and len(items) else self._sources
        own = self._liked.row(user)[0].astype(np.int64)
        offsets, targets, cosines = sources.take(own).packed()
        origins = np.repeat(own, np.diff(offsets))
        return [(origins[targets == item], cosines[targets == item] / len(own)) for item in items]

    @functools.cached_property
    def _neighbours(self) -> Pairs:
        return join.nearest(self._items, None, NEIGHBOURS)

    @functools.cached_property
    def _by_text(self) -> Pairs:
        """The nearest to each unrated item."""
        if not self._texts:
            return Pairs.concatenate([])
        vectors, unrated = self._texts
        rated = ~np.isin(np.arange(vectors.height), unrated)
        near = join.nearest_among(vectors.take(unrated), vectors, NEIGHBOURS, 0, rated)
        return self._discounted(near._replace(left=unrated[near.left]))

    @functools.cached_property
    def _sources(self) -> SparseVectors:
        """By item: those that have it among their nearest, and the cosines."""
        return self._as_rows(Pairs.concatenate([self._neighbours, self._by_text]).flipped())

    def _all_sources(self, users: Rows) -> SparseVectors:
        """As `_sources` with no limit on the nearest, for only the items that these users like."""
        items = np.flatnonzero(self._liked.take(users).frequencies())
        near = join.above(self._items.take(items), self._items, 0)
        return self._as_rows(
            Pairs.concatenate([near._replace(left=items[near.left]), self._by_text.flipped()])
        )

    def _discounted(self, near: Pairs) -> Pairs:
        """Equal texts are taken to be as alike as a rated item and its nearest usually are."""
        nearest = self._neighbours.scores[self._neighbours.ranks() == 1]
        near = near._replace(
            millionths=millionths(near.scores * (np.median(nearest) if len(nearest) else 1))
        )
        return near.take(near.millionths > 0)

    def _as_rows(self, pairs: Pairs) -> SparseVectors:
        size = self._items.height
        edges, order = Groups.of(pairs.left, size)
        return SparseVectors(
            edges[:-1],
            edges[1:],
            pairs.right[order].astype(np.uint32),
            pairs.scores[order],
            size,
            False,
        )

    def _ranked(self, users: Rows, sources: SparseVectors, k: int) -> Pairs:
        liked, had, width = self._liked.take(users), self._had.take(users), sources.width
        k = min(k, max(width, 1))
        steps = (
            liked.sizes * (1 + sources.sizes.sum() / max(np.count_nonzero(sources.sizes), 1))
        ).astype(np.int64) + k
        jit.expect(2 * int(steps.sum()))
        with feedback.progress("Recommending", len(users)) as advance:

            def rank(rows: slice) -> Pairs:
                own = liked.take(rows)
                rankings = best.empty_rankings(own.height, k)
                _rank(
                    own,
                    had.take(rows),
                    sources,
                    np.zeros(width),
                    np.empty(width + 1, np.uint32),
                    rankings,
                )
                advance(own.height)
                found = best.unpacked(rankings)
                return found._replace(left=found.left + rows.start)

            share = max(int(steps.sum()) // threads.count() + 1, _JOB_STEPS >> 7)
            return Pairs.concatenate(threads.run(rank, threads.cut(steps, min(share, _JOB_STEPS))))


@kernel
def _weigh(items: SparseVectors, by_user: Floats) -> None:
    """The entry that shrinks is left out, since it meets nothing."""
    for item in range(len(items.starts)):
        squares = SHRINKAGE
        for at in range(np.uint64(items.starts[item]), np.uint64(items.stops[item])):
            items.values[at] = by_user[items.columns[at]]
            squares += items.values[at] ** 2
        for at in range(np.uint64(items.starts[item]), np.uint64(items.stops[item])):
            items.values[at] /= np.sqrt(squares)


@kernel
def _rank(
    liked: SparseVectors,
    had: SparseVectors,
    sources: SparseVectors,
    sums: Floats,
    touched: Rows,
    rankings: best.Rankings,
) -> None:
    for user in range(len(rankings)):
        own, size = liked.columns[liked.starts[user] : liked.stops[user]], 0
        for item in own:
            for at in range(np.uint64(sources.starts[item]), np.uint64(sources.stops[item])):
                target = sources.columns[at]
                so_far = sums[target]
                sums[target], touched[np.uint64(size)] = so_far + sources.values[at], target
                size += so_far == 0
        for item in had.columns[had.starts[user] : had.stops[user]]:
            sums[item] = 0
        for target in touched[:size]:
            if sums[target] > 0:
                best.offer(
                    rankings[user], max(millionths(sums[target] / len(own)), 1), np.int64(target)
                )
            sums[target] = 0
