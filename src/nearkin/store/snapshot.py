"""One commit of an index, as its arrays show it. It stays valid whatever is committed later.

Its rows are the live documents, in the order in which they came. Slots count removed ones too.
"""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.backends.arrays import Arrays, Receipt
from nearkin.join.postings import Block
from nearkin.runtime.arrays import Floats, Rows
from nearkin.store import norms
from nearkin.store.manifest import Manifest
from nearkin.store.segments import Remains, Segment
from nearkin.store.shelf import Shelf


class Snapshot:
    def __init__(self, manifest: Manifest, parts: list[Remains], sums: Arrays | None) -> None:
        self.manifest, self.parts, self._sums = manifest, parts, sums
        self.documents = norms.Collection(parts).documents
        self._edges = list(itertools.accumulate((own.segment.height for own in parts), initial=0))
        #: What has been worked out from this commit, by whoever needs it.
        self.derived: dict[Any, Any] = {}

    @classmethod
    def open(cls, manifest: Manifest, shelf: Shelf, earlier: Snapshot | None) -> Snapshot:
        """Files that an `earlier` commit has open and verified are shared with it."""
        known = (
            {part.segment.file.receipt: part.segment for part in earlier.parts} if earlier else {}
        )

        def file(receipt: Receipt | None) -> Arrays | None:
            return shelf.open(receipt) if receipt else None

        parts = [
            Remains.of(
                known.get(own.segment) or Segment(shelf.open(own.segment)), file(own.removed)
            )
            for own in manifest.parts
        ]
        return cls(manifest, parts, file(manifest.sums))

    @property
    def files(self) -> list[Arrays]:
        files = [own for part in self.parts for own in (part.segment.file, part.file)]
        return [own for own in [*files, self._sums] if own]

    @functools.cached_property
    def sums(self) -> list[norms.Sums]:
        """By part."""
        return np.split(self._sums["sums"], self._edges[1:-1]) if self._sums and self.parts else []

    @functools.cached_property
    def blocks(self) -> list[Block]:
        """By part. Their rows are called by their slots."""
        assert self.manifest.recipe
        weighting = self.manifest.recipe.weighting
        return [
            Block.of(
                part.segment.postings, first, norms.scales(sums, part, self.documents, weighting)
            )
            for part, first, sums in zip(self.parts, self._edges, self.sums, strict=False)
        ]

    @functools.cached_property
    def factors(self) -> Floats:
        """By the number of documents that hold a term."""
        assert self.manifest.recipe
        possible = np.arange(self.documents + 1, dtype=np.uint32)
        return np.array(self.manifest.recipe.weighting.of_frequencies(possible, self.documents))

    @functools.cached_property
    def slots(self) -> Rows:
        """By row."""
        return np.flatnonzero(np.concatenate([[], *(part.live for part in self.parts)]))

    @functools.cached_property
    def numbers(self) -> Rows:
        """By row: the document's number in the catalogue."""
        return self._by_row([part.segment.numbers for part in self.parts])

    @functools.cached_property
    def sizes(self) -> Rows:
        return self._by_row([part.segment.sizes for part in self.parts])

    def rows_in(self, slots: Rows) -> Rows:
        return slots if self.documents == self._edges[-1] else self.slots.searchsorted(slots)

    def ids_at(self, rows: Rows) -> NDArray[Any]:
        slots = rows if self.documents == self._edges[-1] else self.slots[rows]
        if len(self.parts) == 1:
            return self.parts[0].segment.ids_at(slots)
        owners = np.searchsorted(self._edges, slots, "right") - 1
        ids = np.empty(len(rows), object)
        for owner in set(owners.tolist()):
            own = owners == owner
            ids[own] = self.parts[owner].segment.ids_at(slots[own] - self._edges[owner])
        return ids

    def _by_row(self, arrays: list[NDArray[Any]]) -> Rows:
        live = (own[part.live] for own, part in zip(arrays, self.parts, strict=True))
        return np.concatenate([np.zeros(0, np.int64), *live])
