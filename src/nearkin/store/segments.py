"""A segment: the postings of a run of documents. It never changes; removals are kept beside it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearkin.backends.arrays import Arrays
from nearkin.join.postings import ROW_SHIFT, Postings, with_head
from nearkin.runtime import jit, simd, threads
from nearkin.runtime.arrays import Floats, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import ABSENT, Keys, Numbers, first_at_least
from nearkin.text.counting import Counts
from nearkin.text.words import NEWLINE
from nearkin.weights.weighting import Placed, Vocabulary, Weighting

Flags = NDArray[np.bool_]

#: A count below this is its own level.
_SMALL_COUNTS = 256
_FEW_IDS = 1000
_NONE_GONE = np.frombuffer(b"", np.uint32)


class Segment:
    def __init__(self, file: Arrays) -> None:
        self.file = file
        self.height = len(file.unverified("numbers"))
        self._asked = False
        self._ids: NDArray[Any] | None = None

    @functools.cached_property
    def numbers(self) -> Rows:
        """Its documents' numbers in the catalogue, ascending."""
        return self.file["numbers"]

    @functools.cached_property
    def sizes(self) -> Numbers:
        """The bytes of each document's text."""
        return self.file["sizes"]

    def ids_at(self, rows: Rows) -> NDArray[Any]:
        """A command asks once, for a few. Only a caller that comes back gets them all decoded."""
        if self._ids is None:
            lines, decoder = self.file["ids"], msgspec.json.Decoder()
            if not self._asked and len(rows) < _FEW_IDS:
                self._asked, edges = True, np.append(0, np.flatnonzero(lines == NEWLINE))
                own = (decoder.decode(lines[edges[row] : edges[row + 1]].data) for row in rows)
                return np.fromiter(own, object, len(rows))
            self._ids = np.array(decoder.decode_lines(lines.data), object)
        return self._ids[rows]

    @functools.cached_property
    def keys(self) -> Keys:
        """By term, ascending."""
        return self.file["keys"]

    @functools.cached_property
    def totals(self) -> Floats:
        """Each row's squared weights, summed."""
        return self.file["totals"]

    @functools.cached_property
    def postings(self) -> Postings:
        """Only the terms that have been through `verify` may be read."""
        file = self.file
        return Postings(
            self.height,
            file["offsets"],
            file.unverified("entries"),
            file["weights"],
            file["head_terms"],
            file.unverified("head"),
            float(file["step"][0]),
        )

    def verify(self, terms: Numbers) -> None:
        if not self.file.verified:
            postings, terms = self.postings, terms[terms != ABSENT]
            self.file.verify_items("entries", postings.offsets[terms], postings.offsets[terms + 1])
            starts = np.flatnonzero(np.isin(postings.head_terms, terms)) * simd.padded(self.height)
            self.file.verify_items("head", starts, starts + self.height)

    def terms_of(self, keys: Keys) -> Numbers:
        """Each key's term, or `ABSENT`."""
        if not len(self.keys):
            return np.full(len(keys), ABSENT)
        terms = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1).astype(np.uint32)
        terms[self.keys[terms] != keys] = ABSENT
        return terms

    def shared_with(self, keys: Keys) -> tuple[Rows, Rows]:
        """Its terms that are among ascending `keys`, and their places there."""
        if len(keys) <= len(self.keys):
            terms = self.terms_of(keys)
            places = np.flatnonzero(terms != ABSENT)
            return terms[places].astype(np.int64), places
        places = np.minimum(np.searchsorted(keys, self.keys), len(keys) - 1)
        held = np.flatnonzero(keys[places] == self.keys)
        return held, places[held]


class Remains(NamedTuple):
    """A segment, less the documents that have been removed from it."""

    segment: Segment
    live: Flags  #: by row
    gone: Numbers  #: by term: how many removed rows hold it; empty if none is removed
    file: Arrays | None  #: that holds those two

    @classmethod
    def of(cls, segment: Segment, removed: Arrays | None = None) -> Remains:
        if removed is None:
            return cls(segment, np.ones(segment.height, np.bool_), _NONE_GONE, None)
        return cls(segment, removed["live"], removed["gone"], removed)

    def frequencies(self, terms: NDArray[Any]) -> Numbers:
        """How many live rows hold each term."""
        offsets = self.segment.postings.offsets
        held = offsets[terms + 1] - offsets[terms]
        return held - self.gone[terms] if len(self.gone) else held

    def without(self, rows: Rows) -> Remains:
        """Also without these rows. The result has no file yet."""
        live = self.live.copy()
        live[rows] = False
        offsets, entries = self.segment.postings.offsets, self.segment.file["entries"]
        dead = np.flatnonzero(~live[entries >> ROW_SHIFT])
        return Remains(
            self.segment, live, np.diff(np.searchsorted(dead, offsets)).astype("u4"), None
        )


def frequencies_in(parts: Iterable[Remains], keys: Keys) -> Numbers:
    """How many live documents hold each of the ascending keys."""
    total = np.zeros(len(keys), np.uint32)
    for part in parts:
        terms, places = part.segment.shared_with(keys)
        total[places] += part.frequencies(terms)
    return total


def segment_arrays(
    numbers: Rows, sizes: Rows, ids: Sequence[Any], blocks: Iterable[Counts], weighting: Weighting
) -> dict[str, NDArray[Any]]:
    """The content of a segment's file. Without `blocks`, it has no terms."""
    keys, totals, postings = _invert(len(numbers), blocks, weighting)
    return {
        "numbers": numbers,
        "sizes": sizes.astype(np.uint32),
        "ids": np.frombuffer(msgspec.json.Encoder().encode_lines(ids), np.uint8),
        "totals": totals,
        "keys": keys,
        "offsets": postings.offsets,
        "weights": postings.weights,
        "step": np.array([postings.step]),
        "head_terms": postings.head_terms,
        "head": postings.head,
        "entries": postings.entries,
    }


def _invert(
    height: int, blocks: Iterable[Counts], weighting: Weighting
) -> tuple[Keys, Floats, Postings]:
    vocabulary = Vocabulary()
    placed = [(vocabulary.add(block), block.document_frequency) for block in blocks]
    order = np.argsort(vocabulary.table.keys)
    offsets = np.zeros(len(order) + 1, np.uint32)
    np.cumsum(vocabulary.frequencies[order], out=offsets[1:])
    large = [block.counts[block.counts >= _SMALL_COUNTS] for block, _ in placed]
    counts = np.unique(np.concatenate([np.arange(_SMALL_COUNTS, dtype=np.uint32), *large]))
    weights = weighting.tabulated(counts)

    # Each block writes its rows after those of the blocks before it, so all can run at once.
    ends = np.empty(len(order), np.uint32)
    ends[order] = offsets[:-1]
    jobs, first = [], 0
    for block, frequency in placed:
        held = np.flatnonzero(frequency)
        cursors = np.zeros(len(frequency), np.uint32)
        cursors[held] = ends[block.columns[held]]
        ends[block.columns[held]] += frequency[held]
        jobs.append((block, first, cursors))
        first += block.height
    entries, totals = np.empty(offsets[-1], np.uint32), np.zeros(height)
    jit.expect(2 * len(entries))
    threads.run(lambda job: _scatter(*job, counts, weights, entries, totals), jobs)
    return vocabulary.table.keys[order], totals, with_head(height, offsets, entries, weights)


@kernel
def _scatter(
    block: Placed,
    first: int,
    cursors: Numbers,
    counts: Numbers,
    weights: Floats,
    entries: Numbers,
    totals: Floats,
) -> None:
    for row in range(len(block.offsets) - 1):
        total = 0.0
        for term in block.terms[block.offsets[row] : block.offsets[row + 1]]:
            simd.prefetch(entries, cursors[term])
        for at in range(np.uint64(block.offsets[row]), np.uint64(block.offsets[row + 1])):
            term, level = block.terms[at], np.int64(block.counts[at])
            if level >= _SMALL_COUNTS:
                level = np.int64(first_at_least(counts, level))
            place = cursors[term]
            cursors[term] = place + 1
            entries[place] = (first + row) << ROW_SHIFT | level
            total += weights[np.uint64(level)] ** 2
        totals[first + row] = total
