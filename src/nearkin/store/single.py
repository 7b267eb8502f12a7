"""One text as a query, in as few calls as can be: the short cut beside `searching`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.join import best
from nearkin.join.joins import LONG_RANKING
from nearkin.join.postings import Scratch, probe
from nearkin.join.scores import least_score
from nearkin.runtime import jit
from nearkin.runtime.arrays import Floats, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import ABSENT, GOLDEN, HALF, Keys, Numbers, first_at_least
from nearkin.runtime.simd import LANES
from nearkin.sources.documents import Documents
from nearkin.store.folder import Store
from nearkin.store.snapshot import Snapshot
from nearkin.text.single import analyser
from nearkin.text.words import NEWLINE, word_key
from nearkin.weights.matrices import SparseVectors, scale_to_unit

_MOST_TERMS, _MOST_BYTES = 1 << 13, 1 << 16
_RANKS = np.arange(1, LONG_RANKING + 1)
_RANKS.flags.writeable = False


class Found(NamedTuple):
    documents: Documents
    ranks: Rows
    rows: Rows
    scores: Floats


def nearest(store: Store, text: str, k: int, threshold: float) -> Found | None:
    """The hits, if the short cut applies.

    It needs compiled kernels and verified files, which a process that searches often soon has.
    """
    snapshot = store.latest()
    searchers: list[_Searcher] | None = snapshot.derived.get(_Searcher)
    if searchers is None:
        verified = all(part.segment.file.verified for part in snapshot.parts)
        if not (verified and jit.compiled() and snapshot.manifest.searchable):
            return None
        searchers = snapshot.derived[_Searcher] = []
    if k > LONG_RANKING:
        return None
    try:
        searcher = searchers.pop()
    except IndexError:
        searcher = _Searcher(snapshot)
    slots, scores = np.empty(k, np.int64), np.empty(k)
    size = searcher.find(text, least_score(threshold), slots, scores)
    searchers.append(searcher)  # not after an error, which may have left its buffers unclean
    if size is None:
        return None
    if size < k:
        slots, scores = slots[:size], scores[:size]
    return Found(store.documents_of(snapshot), _RANKS[:size], snapshot.rows_in(slots), scores)


class _Query(NamedTuple):
    """By distinct term. `size` holds their number."""

    size: Rows
    keys: Keys
    counts: Numbers
    frequency: Numbers


class _Searcher:
    """Buffers for one search at a time, and the kernels bound to them."""

    def __init__(self, snapshot: Snapshot) -> None:
        assert snapshot.manifest.recipe
        self._rules, weighting, _ = snapshot.manifest.recipe
        self._lines, factors = bytearray(_MOST_BYTES + LANES), np.empty(_MOST_TERMS)
        starts, size = np.zeros((2, 1), np.int64)
        columns, values = np.arange(_MOST_TERMS, dtype=np.uint32), np.empty(_MOST_TERMS)
        left = SparseVectors(starts, size, columns, values, _MOST_TERMS, False)
        query = _Query(
            size, np.empty(_MOST_TERMS, np.uint64), *np.empty((2, _MOST_TERMS), np.uint32)
        )
        tallest = max((block.postings.height for block in snapshot.blocks), default=0)
        scratch, self._rankings = Scratch.room(tallest, _MOST_TERMS), best.empty_rankings(1, 1)

        lines, slots = np.frombuffer(self._lines, np.uint8), np.empty(4 * _MOST_TERMS, np.uint32)
        self._tally = _tally.bound(lines, slots, query, then=[0])
        self._weighing: list[Callable[[], None]] = []
        self._probing: list[Callable[[best.Rankings, int], None]] = []
        for part, block in zip(snapshot.parts, snapshot.blocks, strict=True):
            terms, offsets = np.empty(_MOST_TERMS, np.uint32), block.postings.offsets
            self._weighing.append(
                _look_up.bound(query, part.segment.keys, offsets, part.gone, terms)
            )
            fixed = left, factors, terms, block, scratch
            self._probing.append(probe.bound(*fixed, then=[self._rankings, 0]))
        by_count = weighting.tabulated(np.arange(_MOST_TERMS + 1))
        self._weighing.append(_weigh.bound(query, by_count, snapshot.factors, factors, values))
        self._take = best.take_ranking.bound(then=[self._rankings, starts, factors])

    def find(self, text: str, least: int, slots: Rows, scores: Floats) -> int | None:
        """Fill `slots` and `scores` with the best hits. Returns how many, or None to decline."""
        words = analyser(self._rules).terms(text)
        if not words or len(words) > _MOST_TERMS:
            return None
        lines = b"\n".join(words) + b"\n"
        if len(lines) > _MOST_BYTES:
            return None
        self._lines[: len(lines)] = lines
        self._tally(len(words))
        for step in self._weighing:
            step()
        if self._rankings.size != len(slots):
            self._rankings = best.empty_rankings(1, len(slots))
        for each in self._probing:
            each(self._rankings, least)
        return self._take(self._rankings, slots, scores)


@kernel
def _tally(lines: NDArray[np.uint8], slots: Numbers, query: _Query, words: int) -> None:
    """Count the distinct words, in order of appearance."""
    room, size, start = np.uint64(4 * words), 0, 0
    for at in range(room):
        slots[at] = ABSENT
    for _ in range(words):
        stop = start
        while lines[stop] != NEWLINE:
            stop += 1
        key, start = word_key(lines, start, stop), stop + 1
        place = (key * GOLDEN >> HALF) * room >> HALF
        while slots[place] != ABSENT and query.keys[slots[place]] != key:
            place = (place + np.uint64(1)) % room
        if slots[place] == ABSENT:
            slots[place], query.keys[size] = size, key
            query.counts[size] = query.frequency[size] = 0
            size += 1
        query.counts[slots[place]] += 1
    query.size[0] = size


@kernel
def _look_up(query: _Query, keys: Keys, offsets: Numbers, gone: Numbers, terms: Numbers) -> None:
    """Find the query's terms in one segment, and add up their frequencies."""
    for i in range(query.size[0]):
        term = first_at_least(keys, query.keys[i])
        terms[i] = ABSENT
        if term < len(keys) and keys[term] == query.keys[i]:
            terms[i] = term
            query.frequency[i] += offsets[term + 1] - offsets[term]
            if len(gone):
                query.frequency[i] -= gone[term]


@kernel
def _weigh(
    query: _Query, by_count: Floats, by_frequency: Floats, factors: Floats, values: Floats
) -> None:
    squares = 0.0
    for i in range(query.size[0]):
        factors[i] = by_frequency[query.frequency[i]]
        values[i] = by_count[query.counts[i]] * factors[i]
        squares += values[i] * values[i]
    scale_to_unit(values[: query.size[0]], squares)
