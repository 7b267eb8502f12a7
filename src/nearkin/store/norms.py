"""Keeps every document's length right as the collection changes, without visiting all its terms.

With idf = A - b, where A = 1 + ln(1 + N) and b = ln(1 + df), a squared length is
A² S0 - 2A S1 + S2, and Sn sums w² bⁿ over the document's terms. A commit changes A, and the b of
only some terms. The sums are fixed-point shares of the document's total w²: integers lose nothing
when a term's old part is taken out, so no history of changes makes them drift.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.join.postings import LEVEL_MASK, ROW_SHIFT, Postings
from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Floats, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import Keys, Numbers
from nearkin.store.segments import Remains, frequencies_in
from nearkin.weights.weighting import Weighting

#: S0, S1 and S2 for each row.
Sums = NDArray[np.int64]

#: b² stays under 2⁹ for any 32-bit df.
_ONE = 2.0**53


class Collection(NamedTuple):
    parts: Sequence[Remains]

    @property
    def documents(self) -> int:
        return sum(int(np.count_nonzero(part.live)) for part in self.parts)


def scales(sums: Sums, part: Remains, documents: int, weighting: Weighting) -> Floats:
    """One over each row's length; 0 for a row that is blank or removed."""
    a = 1 + weighting.idf * np.log(1 + documents)
    squares = (sums[:, 0] * (a * a) - sums[:, 1] * (2 * a) + sums[:, 2]) * part.segment.totals
    counts = part.live & (squares > 0)
    return np.sqrt(np.divide(_ONE, squares, out=np.zeros(len(sums)), where=counts))


def updated(
    before: Collection,
    known: Sequence[Sums | None],
    after: Collection,
    touched: Sequence[Keys],
    weighting: Weighting,
) -> Sums:
    """The sums of the rows `after` a commit, from those `known` for each part that is not new.

    `touched` holds every key that the commit has added or removed somewhere.
    """
    if weighting.has_shares and before.documents != after.documents:  # the limits have moved
        touched = [part.segment.keys for part in after.parts]
    keys = np.sort(np.concatenate([np.zeros(0, np.uint64), *touched]))
    keys = keys[np.concatenate([keys[:1] == keys[:1], keys[1:] != keys[:-1]])]
    new = _powers(frequencies_in(after.parts, keys), after.documents, weighting)
    old = new
    if any(own is not None for own in known):
        old = _powers(frequencies_in(before.parts, keys), before.documents, weighting)
    differs = (old != new).any(axis=1)

    edges = np.cumsum([0, *(part.segment.height for part in after.parts)])
    sums, jobs = np.empty((edges[-1], 3), np.int64), []
    for part, start, own in zip(after.parts, edges, known, strict=False):
        terms, places = part.segment.shared_with(keys)
        if own is not None:
            terms, places = terms[differs[places]], places[differs[places]]
        offsets = part.segment.postings.offsets
        jit.expect(4 * int((offsets[terms + 1] - offsets[terms]).sum()))
        jobs.append((part.segment, terms, places, own, sums[start : start + part.segment.height]))

    def update(job: int) -> None:
        segment, terms, places, own, out = jobs[job]
        out[:] = 0 if own is None else own
        segment.verify(terms.astype(np.uint32))
        units = _ONE / np.maximum(segment.totals, 1)
        earlier = old[:0] if own is None else old[places]
        _replace(segment.postings, terms, earlier, new[places], units, out)
        if own is None and job < len(jobs) - 1:  # so that a large build never holds them all
            segment.file.put_aside()

    threads.run(update, range(len(jobs)))
    return sums


def _powers(frequency: Numbers, documents: int, weighting: Weighting) -> Floats:
    """b⁰, b¹ and b² of each term, or zeros where it is outside the limits on df."""
    counts = weighting.of_frequencies(frequency, documents) > 0
    b = np.log1p(frequency, dtype=np.float64) * (counts & weighting.idf)
    return np.column_stack([counts, b, b * b])


@kernel
def _replace(
    postings: Postings, terms: Rows, old: Floats, new: Floats, units: Floats, sums: Sums
) -> None:
    """Replace each term's part in the sums of the rows that hold it. `old` may be empty."""
    for i in range(len(terms)):
        o0, o1, o2 = (old[i, 0], old[i, 1], old[i, 2]) if len(old) else (0.0, 0.0, 0.0)
        n0, n1, n2 = new[i, 0], new[i, 1], new[i, 2]
        for entry in postings.entries[postings.offsets[terms[i]] : postings.offsets[terms[i] + 1]]:
            row = np.uint64(entry >> ROW_SHIFT)
            share = postings.weights[np.uint64(entry & LEVEL_MASK)] ** 2 * units[row]
            if n0 != o0:
                sums[row, 0] += np.int64(share * n0) - np.int64(share * o0)
            sums[row, 1] += np.int64(share * n1) - np.int64(share * o1)
            sums[row, 2] += np.int64(share * n2) - np.int64(share * o2)
