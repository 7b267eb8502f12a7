"""One write to an index: rows go in and out of the catalogue, and then the arrays are derived.

New files are on the disk before the catalogue's commit names them, and old ones are deleted only
after it. So a crash leaves the old commit or the new one, and at worst some unused files.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearkin.backends.arrays import Arrays
from nearkin.errors import InputError
from nearkin.join.postings import MOST_ROWS
from nearkin.runtime import feedback
from nearkin.sources.records import from_json
from nearkin.store import holdings, merging, norms, rows
from nearkin.store.catalogue import Transaction
from nearkin.store.documents import StoredTexts
from nearkin.store.encodings import StoredEncodings, texts_in
from nearkin.store.manifest import Part
from nearkin.store.merging import Run
from nearkin.store.segments import Remains, Segment, segment_arrays
from nearkin.store.shelf import Shelf
from nearkin.store.snapshot import Snapshot
from nearkin.text.jobs import counted
from nearkin.weights.presets import recipe
from nearkin.weights.weighting import Weighting


class Change:
    def __init__(
        self, transaction: Transaction, shelf: Shelf, encodings: StoredEncodings, before: Snapshot
    ) -> None:
        self.transaction, self.manifest = transaction, before.manifest
        self.removed: list[int] = []  #: documents' numbers
        self.written: list[str] = []  #: files' names
        self.documents = before.documents  #: how many there are, once it is finished
        self.images: dict[str, str] = {}  #: the new ones, with their pixels, by their stored texts
        self.unread: list[tuple[Any, InputError]] = []  #: ids of new images that proved damaged
        self._shelf, self._encodings, self._before = shelf, encodings, before
        # By number: the first of the new documents, which need not be read back.
        self._ids_at_hand: dict[int, Any] = {}
        self._texts_at_hand: dict[int, bytes] = {}
        self._at_hand_size = 0

    def amend(self, **values: Any) -> None:
        """Change fields of the manifest."""
        self.manifest = msgspec.structs.replace(self.manifest, **values)

    def insert(self, batch: rows.Batch) -> range:
        """Returns the rows' numbers."""
        numbers = range(self.manifest.numbers, self.manifest.numbers + len(batch.ids))
        rows.insert(self.transaction, numbers, batch)
        self.amend(numbers=numbers.stop)
        self._at_hand_size += sum(map(len, batch.texts))
        if self._at_hand_size <= merging.MOST_BYTES and len(self._texts_at_hand) < MOST_ROWS:
            self._ids_at_hand.update(zip(numbers, batch.ids, strict=True))
            self._texts_at_hand.update(zip(numbers, batch.texts, strict=True))
        return numbers

    def delete(self, numbers: Sequence[int]) -> None:
        """Remove documents for good."""
        if self.manifest.stories.saves:
            ids = self.transaction.run_among("SELECT id FROM documents WHERE number IN", numbers)
            self.transaction.run_among("DELETE FROM stories WHERE id IN", [id for (id,) in ids])
        self.supersede(numbers)

    def supersede(self, numbers: Sequence[int], inherited: Sequence[int] = ()) -> None:
        """Remove documents that new versions are to replace."""
        holdings.release(self.transaction, numbers, inherited)
        for table in ("documents", "texts"):
            self.transaction.run_among(f"DELETE FROM {table} WHERE number IN", numbers)
        self.removed += numbers

    @contextlib.contextmanager
    def undone_by(self, kind: type[Exception]) -> Iterator[None]:
        """An error of this kind takes back what the block did, and only that."""
        manifest, removed = self.manifest, len(self.removed)
        self.transaction.run("SAVEPOINT step")
        try:
            yield
        except kind:
            self.transaction.run("ROLLBACK TO step")
            self.transaction.run("RELEASE step")
            self.amend(**msgspec.structs.asdict(manifest) | {"numbers": self.manifest.numbers})
            del self.removed[removed:]
            raise
        self.transaction.run("RELEASE step")

    def finish(self, *, merge: bool, rebuild: bool) -> Snapshot:
        """Write the arrays and the manifest. The caller commits."""
        before = self._before
        rebuild = rebuild or (before.manifest.recipe is not None and not before.manifest.searchable)
        holdings.forget_unused(self.transaction)
        if self.manifest == before.manifest and not (self.removed or merge or rebuild):
            return before
        new = self._new(rebuild=rebuild)
        self._settle_options(new)
        if self.manifest.encoder and self._encode(new):
            new = self._new(rebuild=rebuild)

        earlier = [] if rebuild else before.parts
        parts, touched = self._without_removed(earlier)
        runs = merging.plan(parts, new, thoroughly=merge)
        size = sum(int(run.sizes.sum()) for run in runs if not run.part)
        with feedback.progress("Indexing", size) as advance:
            parts = []
            for run in runs:
                parts.append(self._saved(run.part) if run.part else self._build(run, advance))
                touched += [] if run.part else [parts[-1].segment.keys]

        sums, used = None, self.manifest.recipe
        if used and parts:
            known = {part.segment: own for part, own in zip(earlier, before.sums, strict=False)}
            content = norms.updated(
                norms.Collection(earlier),
                [known.get(part.segment) for part in parts],
                norms.Collection(parts),
                touched,
                used.weighting,
            )
            sums = self._write("sums", {"sums": content})
        self._shelf.sync()
        if len(new.numbers) or self.removed:
            self.amend(contents=os.urandom(16).hex())
        if merge:
            self._forget_unused_columns(runs)
        self.amend(
            generation=before.manifest.generation + 1,
            analysis=used.terms.fingerprint if used else None,
            parts=[
                Part(own.segment.file.receipt, own.file.receipt if own.file else None)
                for own in parts
            ],
            sums=sums and sums.receipt,
        )
        self.manifest.write(self.transaction)
        self.documents = norms.Collection(parts).documents
        return Snapshot(self.manifest, parts, sums)

    def _new(self, *, rebuild: bool) -> Run:
        statement = "SELECT number, length(text) FROM texts WHERE number >= ?"
        found = self.transaction.run(statement, 0 if rebuild else self._before.manifest.numbers)
        return Run(*np.array(found, np.int64).reshape(-1, 2).T.copy())

    def _settle_options(self, new: Run) -> None:
        """The first documents that need a language decide it, and a model keeps its revision."""
        manifest = self.manifest
        if manifest.encoder:
            self.amend(options=manifest.options | manifest.encoder.pinned()._asdict())
        elif manifest.shape and manifest.shape.fields:
            texts = StoredTexts(self._texts, new.numbers, new.sizes)
            language = recipe(manifest.recorded, "topic", texts).language
            settled = {"by": "topic"} | ({"language": language} if language else {})
            self.amend(options=settled | manifest.options)

    def _encode(self, new: Run) -> bool:
        """Says whether any of the documents have been taken out again, as damaged images."""
        encoder = self.manifest.encoder
        assert encoder
        for run in merging.fitted(new):
            texts = texts_in(self.manifest, self._texts(run.numbers.tolist()))
            unread = encoder.encode(
                [self.images.get(own, own) for own in texts], self._encodings
            ).unread
            damaged = run.numbers[list(unread)].tolist()
            ids = rows.read(self.transaction, damaged, texts=False).ids
            self.unread += zip(ids, unread.values(), strict=True)
            self.delete(damaged)
        return bool(self.unread)

    def _forget_unused_columns(self, runs: list[Run]) -> None:
        used: set[str] = set()
        for run in runs:
            fields = rows.read(self.transaction, run.numbers.tolist(), texts=False).fields
            used.update(*map(from_json, set(fields)))
        self.amend(columns=[name for name in self.manifest.columns if name in used])

    def _without_removed(self, parts: list[Remains]) -> tuple[list[Remains], list[Any]]:
        """The parts, and the keys of the terms that they have lost rows of."""
        removed, remaining, touched = np.array(self.removed, np.int64), [], []
        for part in parts:
            numbers = part.segment.numbers
            own = removed[(removed >= numbers[0]) & (removed <= numbers[-1])]
            remaining.append(part.without(np.searchsorted(numbers, own)) if len(own) else part)
            if len(own):
                lost = remaining[-1].gone != (part.gone if len(part.gone) else 0)
                touched.append(part.segment.keys[lost])
        return remaining, touched

    def _saved(self, part: Remains) -> Remains:
        if part.file or part.live.all():
            return part
        return Remains.of(
            part.segment, self._write("removed", {"live": part.live, "gone": part.gone})
        )

    def _build(self, run: Run, advance: feedback.Advance) -> Remains:
        numbers = run.numbers.tolist()
        ids = _at_hand(self._ids_at_hand, numbers)
        ids = ids or rows.read(self.transaction, numbers, texts=False).ids
        used = self.manifest.recipe
        texts = StoredTexts(self._texts, run.numbers, run.sizes)
        blocks = counted(texts, used.terms, advance, merging.MOST_BYTES) if used else ()
        weighting = used.weighting if used else Weighting()
        content = segment_arrays(run.numbers, run.sizes, ids, blocks, weighting)
        return Remains.of(Segment(self._write("segment", content)))

    def _texts(self, numbers: list[int]) -> list[bytes]:
        return _at_hand(self._texts_at_hand, numbers) or rows.read_texts(self.transaction, numbers)

    def _write(self, ending: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
        self.written.append(f"{self.manifest.generation + 1}-{len(self.written)}.{ending}")
        return self._shelf.write(self.written[-1], arrays)


def _at_hand(known: dict[int, Any], numbers: list[int]) -> list[Any]:
    """Of all the numbers, or else of none."""
    try:
        return list(map(known.__getitem__, numbers))
    except KeyError:
        return []
