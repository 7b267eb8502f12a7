"""Adds files and folders to an index, reading only those that have changed."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from nearkin.errors import InputError
from nearkin.options import FilePath, InputOptions, TypedPath
from nearkin.sources import loading
from nearkin.sources.columns import Parts, Reading, Selection
from nearkin.sources.files import File
from nearkin.sources.images import decoded
from nearkin.sources.reading import Outcome, of_one_kind, read_all
from nearkin.sources.tables import DocumentTable
from nearkin.sources.walking import Found, Skipped, Unread
from nearkin.sources.web import Address, Fetched
from nearkin.store.adding import Adding, Delivery
from nearkin.store.holdings import Origin, stamp_of
from nearkin.store.intake import ContentIds


class _Due(NamedTuple):
    found: Found
    options: InputOptions
    origin: Origin | None = None  #: as it will be once it has been read


class _UnreadError(Exception):
    """A file has proved bad, perhaps part of the way through."""


class Refreshing:
    def __init__(self, adding: Adding, given: InputOptions) -> None:
        self.unread: list[Unread] = []
        self._adding, self._holdings, self._given = adding, adding.holdings, given
        self._skipped: list[str] = []
        self._some_read = False
        self._whole: list[int] = []  #: the files that are known in full

    def add(
        self,
        sources: Sequence[FilePath | Address | File],
        fetched: Mapping[Address, Fetched],
        *,
        prune: bool,
    ) -> None:
        paths = [own for own in sources if isinstance(own, os.PathLike)]
        for path in list(paths) if prune else ():
            vanished = self._holdings.end_vanished(os.fspath(path))
            self._adding.vanished.update(vanished)
            if vanished and not os.path.lexists(path):
                paths.remove(path)
        addresses = {own: fetched[own] for own in sources if isinstance(own, Address)}
        sent = [_Due(own, self._given) for own in sources if isinstance(own, File)]
        all_due = [*self._due(paths), *self._due_from_afar(addresses), *sent]
        images = of_one_kind(
            [own.found for own in all_due], self._adding.reading(self._given)
        ).images
        for options, run in itertools.groupby(all_due, lambda own: own.options):
            due, reading = {own.found.name: own for own in run}, self._adding.reading(options)
            reading = dataclasses.replace(reading, images=images)
            outcomes = read_all([own.found for own in due.values()], reading, in_parts=True)
            for name, members in itertools.groupby(outcomes, lambda own: own[0].name):
                self._add_file(due[name], (own for _, own in members), reading)
        if prune:
            abandoned = self._holdings.abandoned([*self._whole, *self._adding.vanished])
            self._adding.change.delete(abandoned)
            self._adding.tally["removed"] += len(abandoned)
            self._some_read |= bool(self._adding.vanished)
        names = [own if isinstance(own, os.PathLike) else TypedPath(own.name) for own in sources]
        loading.report(self._some_read, self.unread, self._skipped, names)

    def _due(self, paths: Sequence[FilePath]) -> Iterator[_Due]:
        reading, found, places = self._adding.reading(self._given), [], {}
        for path in paths:
            real = os.path.realpath(path)
            for own in loading.files_at(path, reading):
                found.append(own)
                if isinstance(own, File) and own.content is None:
                    places[own.name] = os.path.join(real, own.shard) if own.incidental else real
        for own in loading.each_once(found):
            if isinstance(own, File) and own.name in places:
                origin = self._holdings.origin(places[own.name], own.name)
                yield from self._unless_unchanged(own, origin, stamp_of(own.name))
            else:
                yield _Due(own, self._given)

    def _due_from_afar(self, addresses: Mapping[Address, Fetched]) -> Iterator[_Due]:
        for address, (found, stamp) in {
            own.name: fetched for own, fetched in addresses.items()
        }.items():
            if isinstance(found, Unread):
                yield _Due(found, self._given)
            else:
                yield from self._unless_unchanged(
                    found, self._holdings.origin(None, address), stamp
                )

    def _unless_unchanged(
        self, file: File | None, origin: Origin, stamp: str | None
    ) -> Iterator[_Due]:
        options = overlaid(origin.options, self._given)
        if file is None or (
            stamp and file.content is None and (stamp, options) == (origin.stamp, origin.options)
        ):
            self._adding.tally["unchanged"] += self._holdings.count(origin)
            self._whole.append(origin.number)
            self._some_read = True
        else:
            file.encoding = options.get("encoding")
            yield _Due(file, options, origin._replace(options=options, stamp=stamp))

    def _add_file(self, due: _Due, members: Iterable[Iterable[Outcome]], reading: Reading) -> None:
        adding, origin, whole = self._adding, due.origin, True
        delivery = Delivery(adding.change.manifest.numbers, ContentIds(), origin)
        for outcomes in members:
            tally, some_read = adding.tally.copy(), self._some_read
            try:
                with adding.change.undone_by(_UnreadError):
                    for selection, first_row in self._selections(outcomes, due, reading):
                        adding.add_table(selection, delivery, first_row)
                        whole, self._some_read = whole and selection.table.whole, True
                        origin = origin and _as_read(origin, due.found.name, selection)
            except _UnreadError:
                adding.tally, self._some_read, whole = tally, some_read, False
        if origin:
            self._holdings.end_reading(origin, whole=whole)
            self._whole += [origin.number] * whole

    def _selections(
        self, outcomes: Iterable[Outcome], due: _Due, reading: Reading
    ) -> Iterator[tuple[Selection, int]]:
        """Each table, and the number of its first row."""
        name, parts = None, Parts(reading)
        for outcome in outcomes:
            if isinstance(outcome, Skipped):
                self._skipped.append(outcome.name)
                continue
            if isinstance(outcome, Unread):
                self.unread.append(outcome)
                raise _UnreadError
            if isinstance(outcome, DocumentTable) and due.origin:
                [(path, text)] = outcome.documents
                outcome.documents[0] = due.origin.name + path.removeprefix(due.found.name), text
            if outcome.name != name:  # another sheet, and not the next part
                name, parts = outcome.name, Parts(reading)
            row = parts.rows + 1
            try:
                selection = parts.select(outcome)
                if reading.images and due.origin and due.origin.reading > 1:
                    decoded(outcome.values(1)[0], 1)  # before it takes the place of a sound one
            except InputError as error:
                self.unread.append(Unread(outcome.name, error))
                raise _UnreadError from None
            yield selection, row


def _as_read(origin: Origin, name: str, selection: Selection) -> Origin:
    """A guess is made once, or a change in the file could silently move its text elsewhere."""
    options = origin.options
    if selection.guessed and selection.table.name == name:  # and not one of its sheets or members
        options = options | {"column": [selection.guessed]}
    return origin._replace(options=options, separator=selection.table.separator)


def overlaid(earlier: InputOptions, given: InputOptions) -> InputOptions:
    """A file is read as it was before, except where this call says otherwise."""
    chosen = {"column", "vectors"} if given.keys() & {"column", "vectors"} else set()
    kept = {name: value for name, value in earlier.items() if name not in chosen}
    return cast(InputOptions, kept | dict(given))
