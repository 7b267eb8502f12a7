"""Decides for each incoming row whether it is new, known, a new version, or a clash."""

from __future__ import annotations

import collections
import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from nearkin.errors import InputError
from nearkin.options import InputOptions, Source
from nearkin.sources import formats, loading
from nearkin.sources.columns import Parts, Reading, Selection, select
from nearkin.sources.documents import Documents
from nearkin.sources.tables import Table
from nearkin.store import intake, rows
from nearkin.store.change import Change
from nearkin.store.holdings import Holding, Holdings, Inheritance, Origin
from nearkin.store.manifest import Shape
from nearkin.store.rows import Batch, Row

#: Items that are taken from a Python iterator at a time.
_ITEMS = 1 << 13


class Delivery(NamedTuple):
    """One file or Python object, which may come as several tables."""

    first_number: int  #: documents from this number on are its own
    content_ids: intake.ContentIds | None = None  #: None where rows go by their position
    origin: Origin | None = None


class Adding:
    """`tally` counts the documents that are `added`, `updated`, `unchanged` and `removed`."""

    def __init__(self, change: Change, holdings: Holdings, *, replace: bool) -> None:
        self.change, self.holdings, self._replace = change, holdings, replace
        self.tally = collections.Counter[str]()
        self.vanished: set[int] = set()  #: files that are gone, and are being pruned
        self._placed = 0  #: documents that this add has given positions

    def reading(self, given: InputOptions) -> Reading:
        """The index's own columns apply to any table that has them."""
        reading, recorded = Reading.of(given), self.change.manifest.recorded
        shape = self.change.manifest.shape
        return dataclasses.replace(
            reading.like(recorded),
            id=reading.id or recorded.get("id"),
            lenient=not reading.asked and bool(recorded.keys() & {"column", "vectors"}),
            usual_id=not reading.id,
            images=shape.images
            if shape
            else Reading.of(recorded).images
            if "by" in recorded
            else reading.images,
        )

    def add_object(self, source: Source, given: InputOptions) -> None:
        pieces: Any = [source]
        if isinstance(source, Iterator):
            pieces = iter(lambda: list(itertools.islice(source, _ITEMS)), [])
        parts, delivery = Parts(self.reading(given)), Delivery(self.change.manifest.numbers)
        for piece in pieces:
            row = parts.rows
            self.add_table(parts.select(loading.object_table(piece, parts.reading)), delivery, row)

    def add_loaded(self, documents: Documents, given: InputOptions) -> None:
        """Documents keep the ids that they have as a source, and their files' ways with numbers."""
        ids = iter(documents.ids)
        for table in documents.tables:
            selection = select(table, self.reading(given))
            selection = selection._replace(ids=list(itertools.islice(ids, len(table))))
            origin = self.holdings.origin(None, table.name)._replace(separator=table.separator)
            self.add_table(selection, Delivery(self.change.manifest.numbers, None, origin), 1)
            self.holdings.end_reading(origin, whole=True)

    def add_table(self, selection: Selection, delivery: Delivery, first_row: int) -> None:
        """`first_row` is what a message calls the table's first."""
        table, change = selection.table, self.change
        if not len(table):
            return
        shape = self._shape(selection)
        change.amend(guessed=change.manifest.guessed or not selection.sole)
        feed = formats.FORMATS.get(table.ending) is formats.FEED
        for incoming in intake.batches(selection, shape, first_row, typed=not delivery.content_ids):
            batch, known, heirs = incoming.batch, list[int](), Inheritance()
            if not (batch.ids or delivery.content_ids):
                batch = batch._replace(ids=self._free_positions(len(batch.texts)))
            else:
                edits = feed and not batch.ids
                if not batch.ids and delivery.content_ids:
                    ids = delivery.content_ids(incoming, feed=feed, vectors=not shape.fields)
                    batch = batch._replace(ids=ids)
                batch, known = self._sift(batch, table, delivery, heirs, edits=edits)
            new = change.insert(batch)
            if shape.images:
                change.images |= {own["text"]: own["text"] for own in incoming.records}
            self.tally["added"] += len(new)
            change.amend(positions=change.manifest.positions + len(new))
            self.holdings.hold(delivery.origin, known, new, lasting=feed)
            self.holdings.inherit(
                heirs, dict(zip(map(str, batch.ids), new, strict=True)) if heirs else {}
            )
        if selection.fields or selection.table.header != ["vector"]:
            change.amend(columns=list(dict.fromkeys([*change.manifest.columns, *table.keys])))

    def _shape(self, selection: Selection) -> Shape:
        own, shape = intake.shape_of(selection), self.change.manifest.shape
        if own.images and selection.table.stored:
            raise InputError(f"{selection.table.name} has no pixels to add. Add the images' files.")
        if shape and not shape.fits(own):
            raise InputError(
                f"Each row of {selection.table.name} is {own}, and each document of the index is "
                f"{shape}. Name the columns with --column or --vectors, or use another index."
            )
        self.change.amend(shape=shape or own)
        return shape or own

    def _free_positions(self, count: int) -> list[int]:
        """The next positions, or those past any that are some document's own id."""
        first, named = self.change.manifest.positions, self.change.manifest.numbers - self._placed
        self._placed += count
        while True:
            ids = range(first, first + count)
            taken = named and rows.numbers_of(
                self.change.transaction, list(map(str, ids)), mostly_new=True
            )
            if not taken:
                self.change.amend(positions=first)
                return list(ids)
            first = max(map(int, taken)) + 1

    def _sift(
        self, batch: Batch, table: Table, delivery: Delivery, heirs: Inheritance, *, edits: bool
    ) -> tuple[Batch, list[int]]:
        """The rows to insert, once their old versions are deleted, and the numbers of those that
        are there already. With `edits`, any row may be a new version of its namesake."""
        change, shape = self.change, self.change.manifest.shape
        assert shape
        ids = list(map(str, batch.ids))
        numbers = rows.numbers_of(change.transaction, ids, mostly_new=True)
        if not numbers and len(set(ids)) == len(ids):
            return batch, []
        found = rows.read(change.transaction, sorted(numbers.values())).rows()
        stored = {str(row.id): row for row in found}
        fresh: dict[str, Row] = {}
        held, behind, origin = {}, set(), delivery.origin
        for id, row in zip(ids, batch.rows(), strict=True):
            known = fresh.get(id) or stored.get(id)
            if known is None:
                fresh[id] = row
            elif intake.same(known, row, shape):
                self.tally["unchanged"] += 1
                if id not in fresh:
                    held[id] = numbers[id]
            else:
                number = None if id in fresh or id in held else numbers[id]
                holders = {} if number is None else self.holdings.holders(number)
                own = holders.get(origin.number) if origin else None
                if own and not self._replace and own.outdated == intake.version(row, shape):
                    # The file says what it said before, which must not undo another's edit.
                    self.tally["unchanged"] += 1
                    held[id], stored[id] = numbers[id], row
                    behind.add(id)
                    continue
                if edits or own:
                    heirs[id] = {
                        source: other._replace(
                            outdated=other.outdated or intake.version(known, shape)
                        )
                        for source, other in holders.items()
                        if other is not own
                    }
                if not (self._replace or edits):
                    self._refuse_clash(id, number, holders, table, delivery)
                held.pop(id, None)
                fresh[id] = row
        if origin:
            self.holdings.catch_up(origin, [held[id] for id in held.keys() - behind])
        replaced = [numbers[id] for id in fresh.keys() & numbers.keys()]
        change.supersede(replaced, [numbers[id] for id in heirs if id in numbers])
        self.tally.update(added=-len(replaced), updated=len(replaced))
        change.amend(positions=change.manifest.positions - len(replaced))
        return Batch.of(list(fresh.values())), list(held.values())

    def _refuse_clash(
        self,
        id: str,
        number: int | None,
        holders: dict[int, Holding],
        table: Table,
        delivery: Delivery,
    ) -> None:
        """Only a file that has had a document may change it, unless all such are being pruned."""
        origin = delivery.origin
        own = holders.get(origin.number) if origin else None
        again = origin and own and own.reading == origin.reading
        if number is None or number >= delivery.first_number or again:
            raise InputError(
                f"The id {id!r} is on two different rows of {table.name}. Nothing was added. Make "
                "the ids distinct, name another column with --id, or leave them out with --id none."
            )
        if not own and not (holders and holders.keys() <= self.vanished):
            files = [holding.path for holding in holders.values() if holding.path]
            both = "add it by another path" if table.of_files else "use --id none"
            raise InputError(
                f"The index has the id {id!r} already{f', from {files[0]}' if files else ''}, and "
                f"{table.name} gives it other content. Nothing was added. Use --replace to "
                f"overwrite it, or {both} to keep both."
            )
