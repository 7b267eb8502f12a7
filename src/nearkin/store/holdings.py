"""Which files the documents came from, and whether the files still have them.

Several files may hold one document, and it is pruned only when none does. A file's readings are
numbered. A holding has lapsed when a later reading than its own got through the whole file.
"""

from __future__ import annotations

import os
import time
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from nearkin.options import InputOptions
from nearkin.store.catalogue import Transaction
from nearkin.store.faults import damaged

#: The reading of a holding that never lapses: a feed moves on, and its entries stay.
LASTING = 1 << 62

_HOLDINGS = "holdings JOIN sources ON source = number"
#: A file may change again without a change of its times for a tick of their clock, in nanoseconds.
_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000


class Origin(NamedTuple):
    """A file that is being added."""

    number: int
    name: str  #: as it was first written, which its documents' ids go by
    options: InputOptions  #: that it was last read with
    stamp: str | None  #: of when that was, if the index still has all that the file had then
    reading: int  #: the number of its next reading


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

    def origin(self, real_path: str, name: str) -> Origin:
        place, written = self._place(real_path), os.fsencode(name)
        select = "SELECT number, name, options, stamp, begun, place, home FROM sources WHERE"
        found = self._run(f"{select} place = ?", place)
        if not found:
            namesakes = self._run(f"{select} name = ? AND home != ?", written, self._home)
            found = [own for own in namesakes if _is_gone(self._path(own[5]))]
        if not found:
            insert = "INSERT INTO sources VALUES(NULL, ?, ?, ?, '{}', NULL, 0, 0)"
            self._run(insert, place, self._home, written)
            return Origin(self._run("SELECT last_insert_rowid()")[0][0], name, {}, None, 1)
        number, written, options, stamp, begun, *where = found[0]
        if where != [place, self._home]:
            update = "UPDATE sources SET place = ?, home = ? WHERE number = ?"
            self._run(update, place, self._home, number)
        try:
            return Origin(
                number, os.fsdecode(written), msgspec.json.decode(options), stamp, begun + 1
            )
        except (TypeError, msgspec.DecodeError):
            raise damaged(self._transaction.path, f"its record of {name} is altered") from None

    def hold(self, origin: Origin, known: Sequence[int], new: range, *, lasting: bool) -> None:
        """Record that the file has these documents now."""
        reading = LASTING if lasting else origin.reading
        select = f"SELECT number, {origin.number}, {reading} FROM documents WHERE number"
        self._transaction.run_among(f"INSERT OR REPLACE INTO holdings {select} IN", known)
        self._run(f"INSERT INTO holdings {select} >= ? AND number < ?", new.start, new.stop)

    def end_reading(self, origin: Origin, *, whole: bool) -> None:
        self._run(
            "UPDATE sources SET options = ?, stamp = ?, begun = ?, finished = max(finished, ?)"
            " WHERE number = ?",
            msgspec.json.encode(origin.options).decode(),
            origin.stamp if whole else None,
            origin.reading,
            origin.reading * whole,
            origin.number,
        )

    def count(self, origin: Origin) -> int:
        """The documents that a file has."""
        select = f"SELECT count(*) FROM {_HOLDINGS} WHERE source = ? AND reading >= finished"
        return int(self._run(select, origin.number)[0][0])

    def holders(self, document: int) -> dict[int, tuple[int, str]]:
        """By the number of each file that has had it: the last such reading, and the name."""
        select = f"SELECT source, reading, name FROM {_HOLDINGS} WHERE document = ?"
        found = self._run(select, document)
        return {source: (reading, os.fsdecode(name)) for source, reading, name in found}

    def end_vanished(self, folder: str) -> list[int]:
        """Let the holdings lapse of the files that are known to be gone from a folder."""
        real, written = (
            os.fsencode(os.path.join(own, "")) for own in (os.path.realpath(folder), folder)
        )
        vanished = []
        for number, place, home, name in self._run("SELECT number, place, home, name FROM sources"):
            path = self._path(place)
            namesake = home != self._home and name.startswith(written) and _is_gone(name)
            if (path.startswith(real) or namesake) and _is_gone(path):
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


def release(transaction: Transaction, documents: Sequence[int]) -> None:
    """The documents are going. Files that still have them must be read the next time."""
    select = f"SELECT DISTINCT source FROM {_HOLDINGS} WHERE reading >= finished AND document IN"
    sources = [source for (source,) in transaction.run_among(select, documents)]
    transaction.run_among("UPDATE sources SET stamp = NULL WHERE number IN", sources)
    transaction.run_among("DELETE FROM holdings WHERE document IN", documents)


def forget_unused(transaction: Transaction) -> None:
    """A file's name is kept no longer than its documents."""
    unused = "NOT EXISTS (SELECT 1 FROM holdings WHERE source = number)"
    transaction.run(f"DELETE FROM sources WHERE {unused}")


def _is_gone(path: bytes) -> bool:
    """A file that merely cannot be reached is not."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
