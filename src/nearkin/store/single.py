"""One text as a query, in as few calls as can be: the short cut beside `searching`."""

from __future__ import annotations

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.join import Pairs, best
from nearkin.join.joins import LONG_RANKING
from nearkin.join.postings import MOST_ROWS, Scratch, probe
from nearkin.join.scores import least_score
from nearkin.runtime import jit
from nearkin.runtime.arrays import Floats
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import ABSENT, GOLDEN, HALF, Keys, Numbers, first_at_least
from nearkin.runtime.simd import LANES
from nearkin.sources.documents import Documents
from nearkin.store.folder import Store
from nearkin.store.snapshot import Snapshot
from nearkin.text.single import Analyser
from nearkin.text.words import NEWLINE, word_key
from nearkin.weights.matrices import SparseVectors, scale_to_unit

_MOST_TERMS = 1 << 13
_PADDING = bytes(LANES)


class _Query(NamedTuple):
    """By distinct term."""

    keys: Keys
    counts: Numbers
    frequency: Numbers


class _Bench:
    """One thread's buffers, which serve every index."""

    def __init__(self) -> None:
        self.analysers: dict[str, Analyser] = {}
        self.query = _Query(
            np.empty(_MOST_TERMS, np.uint64), *np.empty((2, _MOST_TERMS), np.uint32)
        )
        self.slots = np.empty(4 * _MOST_TERMS, np.uint32)
        self.terms: list[Numbers] = []  #: for each segment
        self.factors, self.scratch = np.empty(_MOST_TERMS), Scratch.room(MOST_ROWS, _MOST_TERMS)
        starts, stops = np.zeros((2, 1), np.int64)
        columns, values = np.arange(_MOST_TERMS, dtype=np.uint32), np.empty(_MOST_TERMS)
        self.left = SparseVectors(starts, stops, columns, values, _MOST_TERMS, False)


_local = threading.local()


def nearest(store: Store, text: str, k: int, threshold: float) -> tuple[Documents, Pairs] | None:
    """The hits, if the short cut applies.

    It needs compiled kernels and verified files, which a process that searches often soon has.
    """
    snapshot = store.latest()
    searcher: _Searcher | None = snapshot.derived.get(_Searcher)
    if searcher is None:
        verified = all(part.segment.file.verified for part in snapshot.parts)
        if not (verified and jit.compiled() and snapshot.manifest.searchable):
            return None
        searcher = snapshot.derived[_Searcher] = _Searcher(snapshot)
    found = searcher.nearest(text, k, least_score(threshold)) if k <= LONG_RANKING else None
    if found is None:
        return None
    rows = snapshot.rows_in(found.right)
    return store.documents_of(snapshot), Pairs(found.left, rows, found.millionths)


class _Searcher:
    def __init__(self, snapshot: Snapshot) -> None:
        assert snapshot.manifest.recipe
        self._rules, weighting, _ = snapshot.manifest.recipe
        self._blocks = snapshot.blocks
        self._by_count = weighting.tabulated(np.arange(_MOST_TERMS + 1))
        possible = np.arange(snapshot.documents + 1, dtype=np.uint32)
        self._by_frequency = np.array(weighting.of_frequencies(possible, snapshot.documents))
        self._dictionaries = [
            (part.segment.keys, part.segment.postings.offsets, part.gone) for part in snapshot.parts
        ]

    def nearest(self, text: str, k: int, least: int) -> Pairs | None:
        """Hits by their slots."""
        try:
            bench: _Bench = _local.bench
        except AttributeError:
            bench = _local.bench = _Bench()
        analyser = bench.analysers.get(self._rules.fingerprint)
        if analyser is None:
            analyser = bench.analysers[self._rules.fingerprint] = Analyser(self._rules)
        words = analyser.terms(text)
        if not words or len(words) > _MOST_TERMS:
            return None
        query, terms, factors, left = bench.query, bench.terms, bench.factors, bench.left
        while len(terms) < len(self._blocks):
            terms.append(np.empty(_MOST_TERMS, np.uint32))

        lines = np.frombuffer(b"\n".join([*words, _PADDING]), np.uint8)
        size = _tally(lines, len(words), bench.slots, query)
        for dictionary, own in zip(self._dictionaries, terms, strict=False):
            _look_up(query, size, *dictionary, own)
        _weigh(query, size, self._by_count, self._by_frequency, factors, left)
        rankings = best.empty_rankings(1, k)
        for block, own in zip(self._blocks, terms, strict=False):
            probe(left, factors, own, block, least, rankings, bench.scratch)
        return best.unpacked(rankings)


@kernel
def _tally(lines: NDArray[np.uint8], words: int, slots: Numbers, query: _Query) -> int:
    """Count the distinct words, in order of appearance. Returns how many there are."""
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
    return size


@kernel
def _look_up(
    query: _Query, size: int, keys: Keys, offsets: Numbers, gone: Numbers, terms: Numbers
) -> None:
    """Find the query's terms in one segment, and add up their frequencies."""
    for i in range(size):
        term = first_at_least(keys, query.keys[i])
        terms[i] = ABSENT
        if term < len(keys) and keys[term] == query.keys[i]:
            terms[i] = term
            query.frequency[i] += offsets[term + 1] - offsets[term]
            if len(gone):
                query.frequency[i] -= gone[term]


@kernel
def _weigh(
    query: _Query,
    size: int,
    by_count: Floats,
    by_frequency: Floats,
    factors: Floats,
    left: SparseVectors,
) -> None:
    squares = 0.0
    for i in range(size):
        factors[i] = by_frequency[query.frequency[i]]
        left.values[i] = by_count[query.counts[i]] * factors[i]
        squares += left.values[i] * left.values[i]
    scale_to_unit(left.values[:size], squares)
    left.stops[0] = size
