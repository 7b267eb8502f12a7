"""Reads many files, in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nearkin.errors import InputError
from nearkin.runtime import feedback
from nearkin.sources import formats
from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.tables import Table
from nearkin.sources.walking import Found, Skipped, Unread, unpack

Outcome = Table | Skipped | Unread


def read_all(found: Sequence[Found], reading: Reading) -> Iterator[Outcome]:
    with feedback.progress("Reading", len(found)) as advance:
        for outer in found:
            for own in unpack(outer, formats.readable):
                yield from _read(own, reading) if isinstance(own, File) else [own]
            advance(1)


def _read(file: File, reading: Reading) -> Sequence[Outcome]:
    try:
        return formats.read(file, reading)
    except InputError as error:
        return [Unread(file.name, error)]
