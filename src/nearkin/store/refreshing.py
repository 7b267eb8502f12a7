"""Adds files and folders to an index, reading only those that have changed."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from nearkin.errors import InputError
from nearkin.options import FilePath, InputOptions
from nearkin.sources import loading
from nearkin.sources.columns import Reading, Selection, select
from nearkin.sources.files import File
from nearkin.sources.reading import Outcome, read_all
from nearkin.sources.tables import DocumentTable
from nearkin.sources.walking import Found, Skipped, Unread
from nearkin.store.adding import Adding, Delivery, settled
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

    def add(self, paths: Sequence[FilePath], *, prune: bool) -> None:
        for options, run in itertools.groupby(list(self._due(paths)), lambda own: own.options):
            due, reading = {own.found.name: own for own in run}, self._adding.reading(options)
            outcomes = read_all([own.found for own in due.values()], reading, in_parts=True)
            for name, members in itertools.groupby(outcomes, lambda own: own[0].name):
                self._add_file(due[name], (own for _, own in members), reading)
        if prune:
            for folder in filter(os.path.isdir, paths):
                self._whole += self._holdings.end_vanished(os.fspath(folder))
            abandoned = self._holdings.abandoned(self._whole)
            self._adding.change.delete(abandoned)
            self._adding.tally["removed"] += len(abandoned)
            self._some_read |= bool(abandoned)
        loading.report(self._some_read, self.unread, self._skipped, paths)

    def _due(self, paths: Sequence[FilePath]) -> Iterator[_Due]:
        reading, found, places = self._adding.reading(self._given), [], {}
        for path in paths:
            real = os.path.realpath(path)
            for own in loading.files_at(path, reading):
                found.append(own)
                if isinstance(own, File) and own.content is None:
                    places[own.name] = os.path.join(real, own.shard) if own.incidental else real
        for own in loading.each_once(found):
            if not isinstance(own, File) or own.name not in places:
                yield _Due(own, self._given)
                continue
            origin, stamp = self._holdings.origin(places[own.name], own.name), stamp_of(own.name)
            options = _overlaid(origin.options, self._given)
            if stamp and (stamp, options) == (origin.stamp, origin.options):
                self._adding.tally["unchanged"] += self._holdings.count(origin)
                self._whole.append(origin.number)
                self._some_read = True
            else:
                own.encoding = options.get("encoding")
                yield _Due(own, options, origin._replace(options=options, stamp=stamp))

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
            except _UnreadError:
                adding.tally, self._some_read, whole = tally, some_read, False
        if origin:
            self._holdings.end_reading(origin, whole=whole)
            self._whole += [origin.number] * whole

    def _selections(
        self, outcomes: Iterable[Outcome], due: _Due, reading: Reading
    ) -> Iterator[tuple[Selection, int]]:
        """Each table, and the number of its first row."""
        name, own_reading, row = None, reading, 1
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
                name, own_reading, row = outcome.name, reading, 1
            try:
                selection = select(outcome, own_reading)
            except InputError as error:
                self.unread.append(Unread(outcome.name, error))
                raise _UnreadError from None
            own_reading = settled(own_reading, selection)
            yield selection, row
            row += len(outcome)


def _overlaid(earlier: InputOptions, given: InputOptions) -> InputOptions:
    """A file is read as it was before, except where this call says otherwise."""
    chosen = {"column", "vectors"} if given.keys() & {"column", "vectors"} else set()
    kept = {name: value for name, value in earlier.items() if name not in chosen}
    return cast(InputOptions, kept | dict(given))
