"""Which files the documents came from, and whether the files still have them.

Several files may hold one document, and it is pruned only when none does. A file's readings are
numbered. A holding has lapsed when a later reading than its own got through the whole file.
"""

from __future__ import annotations

import os
import time
import zlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from nearkin.errors import damaged
from nearkin.options import InputOptions
from nearkin.sources.tables import Section
from nearkin.store.catalogue import Transaction

#: The reading of a holding that never lapses: a feed moves on, and its entries stay.
LASTING = 1 << 62

#: The source that stands for Python objects and standard input, whose holdings never lapse.
NO_FILE = 0

#: Addresses and `NO_FILE` have no home.
_FILES = "FROM sources WHERE home IS NOT NULL"
_HOLDINGS = "holdings JOIN sources ON source = number"
#: Made when it is first needed, so an index need not have it.
_OUTDATED = (
    "CREATE TABLE IF NOT EXISTS outdated(document INTEGER, source INTEGER, digest BLOB,"
    " PRIMARY KEY(document, source)) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS outdated_by_digest ON outdated(digest)",
)
#: A file may change again without a change of its times for a tick of their clock, in nanoseconds.
_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000


class Origin(NamedTuple):
    """A file that is being added."""

    number: int
    name: str  #: as it was first written, which its documents' ids go by
    options: InputOptions  #: that it was last read with
    stamp: str | None  #: of when that was, if the index still has all that the file had then
    reading: int  #: the number of its next reading
    separator: str = ""  #: between its cells, which bears on how its numbers are written


class Holding(NamedTuple):
    reading: int  #: the last in which the file had the document
    path: str
    outdated: bytes | None = None  #: the digest of the file's version, if another has edited it


#: By the id of a document that is being updated: its other holders, by their numbers.
Inheritance = dict[str, dict[int, Holding]]


def stamp_of(path: str) -> str | None:
    """What must stay the same for a file to need no reading."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    changed = status.st_ctime_ns
    if abs(time.time_ns() - changed) < (_TICK if changed % 10_000_000 else _COARSE_TICK):
        return None
    return f"{status.st_size} {status.st_mtime_ns} {changed}"


class Holdings:
    """Files go by their paths from the index's folder, so that the two can move together. Once
    the index has moved alone, a file is also known by the name that it was added under."""

    def __init__(self, transaction: Transaction, folder: str | None) -> None:
        self._transaction, self._run = transaction, transaction.run
        self._base = os.fsencode(folder or os.path.abspath(os.sep))
        self._home = zlib.crc32(self._base)

    def origin(self, real_path: str | None, name: str) -> Origin:
        """Without a `real_path`, `name` is an address."""
        written = os.fsencode(name)
        place, home = (self._place(real_path), self._home) if real_path else (written, None)
        select = "SELECT number, name, options, stamp, begun, place, home FROM sources WHERE"
        found = self._run(f"{select} place = ?", place)
        if not found:
            namesakes = self._run(f"{select} name = ? AND home != ?", written, home)
            found = [own for own in namesakes if _is_gone(self._path(own[5]))]
        if not found:
            insert = "INSERT INTO sources VALUES(NULL, ?, ?, ?, '{}', NULL, 0, 0, '')"
            self._run(insert, place, home, written)
            return Origin(self._run("SELECT last_insert_rowid()")[0][0], name, {}, None, 1)
        number, written, options, stamp, begun, *where = found[0]
        if where != [place, home]:
            update = "UPDATE sources SET place = ?, home = ? WHERE number = ?"
            self._run(update, place, home, number)
        try:
            return Origin(
                number, os.fsdecode(written), msgspec.json.decode(options), stamp, begun + 1
            )
        except (TypeError, msgspec.DecodeError):
            raise damaged(self._transaction.path, f"its record of {name} is altered") from None

    def hold(
        self, origin: Origin | None, known: Sequence[int], new: range, *, lasting: bool
    ) -> None:
        """Record that a source has these documents. One that only `NO_FILE` has needs no row."""
        among, select = self._transaction.run_among, "SELECT number, {}, {} FROM documents WHERE"
        alone = "NOT EXISTS (SELECT 1 FROM holdings WHERE document = number) AND" * bool(origin)
        among(
            f"INSERT OR IGNORE INTO holdings {select.format(NO_FILE, LASTING)} {alone} number IN",
            known,
        )
        if origin:
            select = select.format(origin.number, LASTING if lasting else origin.reading)
            among(f"INSERT OR REPLACE INTO holdings {select} number IN", known)
            self._run(
                f"INSERT INTO holdings {select} number >= ? AND number < ?", new.start, new.stop
            )

    def inherit(self, heirs: Inheritance, numbers: dict[str, int]) -> None:
        """When one of a document's files changes it, the others hold the new version."""
        for id, holders in heirs.items():
            for source, holding in holders.items():
                self._run(
                    "INSERT INTO holdings VALUES(?, ?, ?)", numbers[id], source, holding.reading
                )
                for statement in _OUTDATED:
                    self._run(statement)
                self._run(
                    "INSERT INTO outdated VALUES(?, ?, ?)", numbers[id], source, holding.outdated
                )

    def catch_up(self, origin: Origin, documents: Sequence[int]) -> None:
        """The file has the present versions of these, so a return to an old one is an edit."""
        if _has_outdated(self._transaction):
            delete = f"DELETE FROM outdated WHERE source = {origin.number} AND document IN"
            self._transaction.run_among(delete, documents)

    def end_reading(self, origin: Origin, *, whole: bool) -> None:
        self._run(
            "UPDATE sources SET options = ?, stamp = ?, begun = ?, finished = max(finished, ?),"
            " separator = ? WHERE number = ?",
            msgspec.json.encode(origin.options).decode(),
            origin.stamp if whole else None,
            origin.reading,
            origin.reading * whole,
            origin.separator,
            origin.number,
        )

    def count(self, origin: Origin) -> int:
        """The documents that a file has."""
        select = f"SELECT count(*) FROM {_HOLDINGS} WHERE source = ? AND reading >= finished"
        return int(self._run(select, origin.number)[0][0])

    def holders(self, document: int) -> dict[int, Holding]:
        """By the number of each source that has had it."""
        select = f"SELECT source, reading, place, home FROM {_HOLDINGS} WHERE document = ?"
        digests = {}
        if _has_outdated(self._transaction):
            digests = dict(
                self._run("SELECT source, digest FROM outdated WHERE document = ?", document)
            )
        return {
            source: Holding(
                reading,
                os.fsdecode(place if home is None else self._path(place)),
                digests.get(source),
            )
            for source, reading, place, home in self._run(select, document)
        }

    def end_vanished(self, place: str) -> list[int]:
        """Let the holdings lapse of the files at or under a path that are known to be gone."""
        real, written = (
            os.fsencode(os.path.join(own, "")) for own in (os.path.realpath(place), place)
        )
        vanished = []
        for number, own, home, name in self._run(f"SELECT number, place, home, name {_FILES}"):
            path, sep = self._path(own), os.fsencode(os.sep)
            namesake = home != self._home and (name + sep).startswith(written) and _is_gone(name)
            if ((path + sep).startswith(real) or namesake) and _is_gone(path):
                vanished.append(number)
        update = "UPDATE sources SET stamp = NULL, begun = begun + 1, finished = begun + 1"
        self._transaction.run_among(f"{update} WHERE number IN", vanished)
        return vanished

    def abandoned(self, sources: Sequence[int]) -> list[int]:
        """The documents that these files have let go, and that no other still has."""
        found = self._transaction.run_among(
            "SELECT document FROM holdings AS own JOIN sources ON own.source = number"
            f" WHERE reading < finished AND NOT EXISTS (SELECT 1 FROM {_HOLDINGS}"
            " WHERE document = own.document AND reading >= finished) AND source IN",
            sources,
        )
        return sorted({document for (document,) in found})

    def _place(self, real_path: str) -> bytes:
        try:
            return os.path.relpath(os.fsencode(real_path), self._base)
        except ValueError:  # on another drive
            return os.fsencode(real_path)

    def _path(self, place: bytes) -> bytes:
        return os.path.normpath(os.path.join(self._base, place))


def release(
    transaction: Transaction, documents: Sequence[int], inherited: Collection[int] = ()
) -> None:
    """The documents are going. Files that still have them must be read the next time, unless a
    new version is `inherited`."""
    select = f"SELECT DISTINCT source FROM {_HOLDINGS} WHERE reading >= finished AND document IN"
    lost = list(set(documents).difference(inherited))
    sources = [source for (source,) in transaction.run_among(select, lost)]
    transaction.run_among("UPDATE sources SET stamp = NULL WHERE number IN", sources)
    transaction.run_among("DELETE FROM holdings WHERE document IN", documents)
    if _has_outdated(transaction):
        transaction.run_among("DELETE FROM outdated WHERE document IN", documents)


def last_fetch(transaction: Transaction, address: str) -> tuple[InputOptions, str | None]:
    """The options that an address was last read with, and its stamp."""
    found = transaction.run(
        "SELECT options, stamp FROM sources WHERE place = ?", os.fsencode(address)
    )
    return (msgspec.json.decode(found[0][0]), found[0][1]) if found else ({}, None)


def sections(transaction: Transaction) -> tuple[dict[int, int], dict[int, Section]]:
    """The file of each document that has one, and the files."""
    files = transaction.run(
        f"SELECT number, name, separator FROM sources WHERE number != {NO_FILE}"
    )
    by_document = dict(
        transaction.run("SELECT document, max(source) FROM holdings GROUP BY document")
    )
    return by_document, {number: Section(os.fsdecode(name), own) for number, name, own in files}


def forget_unused(transaction: Transaction) -> None:
    """A file's name is kept no longer than its documents."""
    unused = "NOT EXISTS (SELECT 1 FROM holdings WHERE source = number)"
    transaction.run(f"DELETE FROM sources WHERE number != {NO_FILE} AND {unused}")


def _has_outdated(transaction: Transaction) -> bool:
    return bool(transaction.run("SELECT 1 FROM sqlite_master WHERE name = 'outdated'"))


def _is_gone(path: bytes) -> bool:
    """A file that merely cannot be reached is not."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
