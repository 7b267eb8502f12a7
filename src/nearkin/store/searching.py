"""Queries against an index's postings."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from nearkin.join import Pairs
from nearkin.join.postings import LEVEL_MASK, ROW_SHIFT, Block, nearest_posted
from nearkin.options import By, Options
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Floats, Rows, spans
from nearkin.runtime.keys import ABSENT, Keys, Numbers
from nearkin.sources.documents import Documents
from nearkin.sources.texts import Texts
from nearkin.store.documents import StoredDocuments
from nearkin.store.snapshot import Snapshot
from nearkin.weights.groups import Groups
from nearkin.weights.matrices import SparseVectors, Vectors
from nearkin.weights.presets import differing, inherited, portable
from nearkin.weights.space import Space, embed_texts

#: Besides what it reads, a search verifies this many chunks, so that in time none has to.
_CHUNKS_AHEAD = 32


def postings_of(documents: Documents, options: Options, default: By) -> Snapshot | None:
    """The commit whose postings answer for these documents under these options, if any does."""
    if not isinstance(documents, StoredDocuments) or not documents.snapshot.manifest.recipe:
        return None
    recorded = documents.recorded
    if differing(portable(inherited(options, default, recorded)), recorded):
        return None
    if not documents.snapshot.manifest.searchable:
        feedback.notice(
            "This release cuts text into other terms than the index holds, so its texts are "
            "counted again for each search. Any add or remove brings it up to date."
        )
        return None
    return documents.snapshot


class Probe:
    """Some texts as vectors, weighted as the index's documents are."""

    def __init__(
        self, snapshot: Snapshot, texts: Texts, queries: Texts | None, *, named: bool
    ) -> None:
        assert snapshot.manifest.recipe
        self._snapshot, self._recipe = snapshot, snapshot.manifest.recipe
        self._terms: list[Numbers] = []
        self.space: Space = embed_texts(
            texts, queries, self._recipe, named=named, factors_of=self._look_up
        )

    def nearest(
        self, left: Vectors, k: int, threshold: float, allowed: NDArray[np.bool_] | None
    ) -> Pairs:
        """For rows in `space`, the best of the index's `allowed` rows."""
        assert isinstance(left, SparseVectors)
        snapshot, blocks = self._snapshot, self._snapshot.blocks
        for part, terms in zip(snapshot.parts, self._terms, strict=True):
            part.segment.verify(terms)
        if waiting := [
            part.segment.file for part in snapshot.parts if not part.segment.file.verified
        ]:
            waiting[0].verify(_CHUNKS_AHEAD)
        if allowed is not None:
            by_slot = np.zeros(sum(len(block.scales) for block in blocks), np.bool_)
            by_slot[snapshot.slots] = allowed
            blocks = [
                Block.of(
                    own.postings, own.first, own.scales * by_slot[own.first :][: len(own.scales)]
                )
                for own in blocks
            ]
        both = list(zip(blocks, self._terms, strict=True))
        found = nearest_posted(left, self._factors, both, k, threshold)
        return found._replace(right=snapshot.rows_in(found.right))

    def holders(self, columns: Rows) -> SparseVectors:
        """For each of these columns of `space`, the index's rows that hold it and their values."""
        snapshot, places, slots, values = self._snapshot, [], [], []
        for part, block, terms in zip(snapshot.parts, snapshot.blocks, self._terms, strict=True):
            part.segment.verify(terms[columns])
            held, postings = np.flatnonzero(terms[columns] != ABSENT), block.postings
            starts = postings.offsets[terms[columns[held]]].astype(np.int64)
            sizes = postings.offsets[terms[columns[held]] + 1] - starts
            entries = postings.entries[spans(starts, sizes)]
            rows = entries >> ROW_SHIFT
            own = postings.weights[entries & LEVEL_MASK] * block.scales[rows]
            own *= np.repeat(self._factors[columns[held]], sizes)
            places.append(np.repeat(held, sizes)[own > 0])
            slots.append(rows[own > 0].astype(np.int64) + block.first)
            values.append(own[own > 0])
        place, slot, value = (
            np.concatenate([np.zeros(0, np.int64), *own]) for own in (places, slots, values)
        )
        edges, order = Groups.of(place, len(columns))
        holding = snapshot.rows_in(slot[order]).astype(np.uint32)
        values_held = value[order].astype(np.float64)
        return SparseVectors.of(edges, holding, values_held, snapshot.documents, False)

    def _look_up(self, keys: Keys) -> Floats:
        frequency = np.zeros(len(keys), np.uint32)
        order = np.argsort(keys)  # in which they are found several times as fast
        ascending = keys[order]
        for part in self._snapshot.parts:
            held, places = part.segment.shared_with(ascending)
            self._terms.append(np.full(len(keys), ABSENT))
            self._terms[-1][order[places]] = held
            frequency[order[places]] += part.frequencies(held)
        factors = self._recipe.weighting.of_frequencies(frequency, self._snapshot.documents)
        self._factors = np.array(factors)
        return self._factors
