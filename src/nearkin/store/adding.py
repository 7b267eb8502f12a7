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
from nearkin.sources.columns import Reading, Selection
from nearkin.store import intake, rows
from nearkin.store.change import Change
from nearkin.store.holdings import Holdings, Origin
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
        self._placed = 0  #: documents that this add has given positions

    def reading(self, given: InputOptions) -> Reading:
        """The index's own columns apply to any table that has them."""
        reading, recorded = Reading.of(given), self.change.manifest.recorded
        return dataclasses.replace(
            reading.like(recorded),
            id=reading.id or recorded.get("id"),
            lenient=not reading.asked and bool(recorded.keys() & {"column", "vectors"}),
            usual_id=not reading.id,
        )

    def add_object(self, source: Source, given: InputOptions) -> None:
        parts: Any = [source]
        if isinstance(source, Iterator):
            parts = iter(lambda: list(itertools.islice(source, _ITEMS)), [])
        reading, delivery, row = self.reading(given), Delivery(self.change.manifest.numbers), 0
        for part in parts:
            selection = loading.select_object(part, reading)
            reading = settled(reading, selection)
            self.add_table(selection, delivery, row)
            row += len(selection.table)

    def add_table(self, selection: Selection, delivery: Delivery, first_row: int) -> None:
        """`first_row` is what a message calls the table's first."""
        table, change = selection.table, self.change
        if not len(table):
            return
        shape = self._shape(selection)
        feed = formats.FORMATS.get(table.ending) is formats.FEED
        for incoming in intake.batches(selection, shape, first_row, typed=not delivery.content_ids):
            batch, known = incoming.batch, list[int]()
            if not (batch.ids or delivery.content_ids):
                batch = batch._replace(ids=self._free_positions(len(batch.texts)))
            else:
                edits = feed and not batch.ids
                if not batch.ids and delivery.content_ids:
                    ids = delivery.content_ids(incoming, feed=feed, vectors=not shape.fields)
                    batch = batch._replace(ids=ids)
                batch, known = self._sift(batch, table.name, delivery, edits=edits)
            new = change.insert(batch)
            self.tally["added"] += len(new)
            change.amend(positions=change.manifest.positions + len(new))
            if delivery.origin:
                self.holdings.hold(delivery.origin, known, new, lasting=feed)
        if selection.fields or selection.table.header != ["vector"]:
            change.amend(columns=list(dict.fromkeys([*change.manifest.columns, *table.keys])))

    def _shape(self, selection: Selection) -> Shape:
        own, shape = intake.shape_of(selection), self.change.manifest.shape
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
            taken = named and rows.numbers_of(self.change.transaction, list(map(str, ids)))
            if not taken:
                self.change.amend(positions=first)
                return list(ids)
            first = max(map(int, taken)) + 1

    def _sift(
        self, batch: Batch, name: str, delivery: Delivery, *, edits: bool
    ) -> tuple[Batch, list[int]]:
        """The rows to insert, once their old versions are deleted, and the numbers of those that
        are there already. With `edits`, any row may be a new version of its namesake."""
        change, shape = self.change, self.change.manifest.shape
        assert shape
        ids = list(map(str, batch.ids))
        numbers = rows.numbers_of(change.transaction, ids)
        if not numbers and len(set(ids)) == len(ids):
            return batch, []
        found = rows.read(change.transaction, sorted(numbers.values())).rows()
        stored = {str(row.id): row for row in found}
        fresh: dict[str, Row] = {}
        held = {}
        for id, row in zip(ids, batch.rows(), strict=True):
            known = fresh.get(id) or stored.get(id)
            if known is None:
                fresh[id] = row
            elif intake.same(known, row, shape):
                self.tally["unchanged"] += 1
                if id not in fresh:
                    held[id] = numbers[id]
            else:
                if not (self._replace or edits):
                    repeated = id in fresh or id in held
                    self._refuse_clash(id, None if repeated else numbers[id], name, delivery)
                held.pop(id, None)
                fresh[id] = row
        replaced = [numbers[id] for id in fresh.keys() & numbers.keys()]
        change.delete(replaced)
        self.tally.update(added=-len(replaced), updated=len(replaced))
        change.amend(positions=change.manifest.positions - len(replaced))
        return Batch.of(list(fresh.values())), list(held.values())

    def _refuse_clash(self, id: str, number: int | None, name: str, delivery: Delivery) -> None:
        """Only the file that a document came from may change it."""
        origin = delivery.origin
        holders = {} if number is None else self.holdings.holders(number)
        last_reading = holders[origin.number][0] if origin and origin.number in holders else None
        if (
            number is None
            or number >= delivery.first_number
            or (origin and last_reading == origin.reading)
        ):
            raise InputError(
                f"The id {id!r} is on two different rows of {name}. Nothing was added. Make the "
                "ids distinct, name another column with --id, or leave them out with --id none."
            )
        if last_reading is None:
            source = f", from {next(iter(holders.values()))[1]}" if holders else ""
            raise InputError(
                f"The index has the id {id!r} already{source}, and {name} gives it other content. "
                "Nothing was added. Use --replace to overwrite it, or --id none to keep both."
            )


def settled(reading: Reading, selection: Selection) -> Reading:
    """A table's later parts take the text column that was guessed for its first."""
    if not selection.guessed:
        return reading
    loading.note_guess(selection.guessed)
    return dataclasses.replace(reading, columns=(selection.guessed,))
