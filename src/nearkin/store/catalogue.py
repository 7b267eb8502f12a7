"""Connections to an index's SQLite database, and transactions on them.

The database has a write-ahead log, so a reader keeps the commit that it began with and waits for
nobody. SQLite's write lock is the lock of the whole index.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nearkin.errors import InputError, OutputError, damaged
from nearkin.runtime import feedback
from nearkin.store.faults import FAULTS, code_of, explained

FILE = "catalogue.sqlite"
FORMAT = 1
#: How long a writer waits for another, in seconds.
PATIENCE = 60.0

TABLES = [
    "CREATE TABLE manifest(generation INTEGER, content BLOB, checksum INTEGER)",
    "CREATE TABLE documents(number INTEGER PRIMARY KEY, id TEXT UNIQUE, body TEXT, fields BLOB,"
    " checksum INTEGER)",
    "CREATE TABLE texts(number INTEGER PRIMARY KEY, checksum INTEGER, text BLOB)",
    "CREATE TABLE sources(number INTEGER PRIMARY KEY, place BLOB UNIQUE, home INTEGER, name BLOB,"
    " options TEXT, stamp TEXT, begun INTEGER, finished INTEGER, separator TEXT)",
    "CREATE TABLE stories(id TEXT PRIMARY KEY, story INTEGER, checksum INTEGER) WITHOUT ROWID",
    "CREATE TABLE holdings(document INTEGER, source INTEGER, reading INTEGER,"
    " PRIMARY KEY(document, source)) WITHOUT ROWID",
    # In place of checksums, indexes repeat every column of these two, for SQLite to compare.
    "CREATE INDEX holdings_by_source ON holdings(source, reading)",
    "CREATE INDEX sources_by_name"
    " ON sources(name, home, options, stamp, begun, finished, separator)",
]

_APPLICATION = int.from_bytes(b"NKIN")
SCHEMA = [
    *TABLES,
    "INSERT INTO sources VALUES(0, x'', NULL, x'', '{}', NULL, 0, 0, '')",
    f"INSERT INTO manifest VALUES(0, CAST('{{}}' AS BLOB), {zlib.crc32(b'{}')})",
]
_MARKS = [f"PRAGMA application_id = {_APPLICATION}", f"PRAGMA user_version = {FORMAT}"]
_MARK = "SELECT generation << 32 | checksum FROM manifest"
_SETTINGS = [
    "PRAGMA page_size = 65536",  # long texts are written twice as fast as on pages of 4 kB
    "PRAGMA secure_delete = ON",
    "PRAGMA synchronous = FULL",
    "PRAGMA trusted_schema = OFF",
    "PRAGMA wal_autocheckpoint = 256",
    "PRAGMA journal_size_limit = 16777216",
]
#: Opening for writing fails so in a read-only folder, and on a full disk.
_NO_ROOM = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
)
#: SQLite's own wait ignores Ctrl-C, so it is kept short and repeated.
_WAIT_STEP = 0.2
_MOST_PARAMETERS = 900

_open: weakref.WeakSet[Catalogue] = weakref.WeakSet()


class Transaction:
    """Statements on one connection, from any thread."""

    def __init__(self, connection: sqlite3.Connection, path: str, *, writing: bool) -> None:
        self.path, self.open, self._writing = path, True, writing
        self._connection, self._lock = connection, threading.Lock()

    def run(self, statement: str, *parameters: Any) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(statement, parameters).fetchall()
        except FAULTS as error:
            raise explained(error, self.path, writing=self._writing) from error

    def insert(self, into: str, *columns: Sequence[Any]) -> None:
        """Many rows to a statement, which is twice as fast as one."""
        width, values = (
            len(columns),
            list(itertools.chain.from_iterable(zip(*columns, strict=True))),
        )
        step, row = _MOST_PARAMETERS // width * width, f"({','.join('?' * width)})"
        for start in range(0, len(values), step):
            some = values[start : start + step]
            # Failing, and not aborting, spares SQLite a journal of each statement.
            self.run(
                f"INSERT OR FAIL INTO {into} VALUES {','.join([row] * (len(some) // width))}", *some
            )

    def run_among(self, statement: str, values: Sequence[Any]) -> list[Any]:
        """Run a statement that ends with `IN`."""
        rows = []
        for start in range(0, len(values), _MOST_PARAMETERS):
            some = values[start : start + _MOST_PARAMETERS]
            rows += self.run(f"{statement} ({','.join('?' * len(some))})", *some)
        return rows


class _Connection(sqlite3.Connection):
    identity: tuple[int, int] | None  #: of its file


class _Frozen(_Connection):
    """A connection that cannot notice later commits, and so serves only one transaction."""


class Catalogue:
    def __init__(self, folder: str | None, file: str = FILE) -> None:
        self.folder, self.path = folder, os.path.join(folder or "", file)
        self._address = Path(self.path).as_uri() if folder else None
        self._mode = "rwc"  #: once the catalogue has been prepared, it is never made again
        self._idle: list[_Connection] = []
        # A database in memory has a single connection, which threads take in turn.
        self._turn = threading.RLock()
        self._only = None if folder else self._configured(":memory:")
        weakref.finalize(self, _close_all, [self._only] if self._only else self._idle)
        _open.add(self)

    def close(self) -> None:
        """Close the connections that are not in use. Others are opened when they are needed."""
        _close_all(self._idle)

    def prepare(self, schema: Sequence[str], *, blank: bool) -> None:
        """Check the format. An empty database gets its tables, if the folder is `blank` too."""
        if self._format() == (0, 0, 0) and blank:
            with self.writing() as transaction:
                if not transaction.run("SELECT 1 FROM sqlite_master"):
                    for statement in [*schema, *_MARKS]:
                        transaction.run(statement)
        application, version, _ = self._format()
        self._mode = "rw"
        if application != _APPLICATION or version < 1:
            raise damaged(self.path, "it is not the catalogue of an index")
        if version > FORMAT:
            raise InputError(
                f"{os.path.dirname(self.path)} is an index of format {version}, and this nearkin "
                f"knows formats up to {FORMAT}. Upgrade nearkin."
            )

    def mark(self) -> int | None:
        """The `mark` of the latest manifest, if an open connection can tell it at once."""
        if self._only:
            with self._turn:
                return int(self._only.execute(_MARK).fetchone()[0])
        if (connection := self._take_idle()) is None:
            return None
        try:
            return int(connection.execute(_MARK).fetchone()[0])
        except (*FAULTS, TypeError):
            return None
        finally:
            self._idle.append(connection)

    @contextlib.contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._transaction(writing=False) as (connection, transaction):
            if not self._only:
                connection.execute("BEGIN")
                self._patiently(connection, "PRAGMA schema_version")  # which settles the commit
            yield transaction

    @contextlib.contextmanager
    def writing(self) -> Iterator[Transaction]:
        """Commits if the block ends well."""
        with self._transaction(writing=True) as (connection, transaction):
            self._patiently(connection, "PRAGMA journal_mode = WAL")
            self._patiently(connection, "BEGIN IMMEDIATE")
            yield transaction
            connection.execute("COMMIT")

    def erase_traces(self, *, thoroughly: bool) -> bool:
        """Empty the log, which holds old pages, and if asked write the whole database anew.

        Says whether that worked: a reader of an older commit prevents it.
        """
        with self._transaction(writing=True) as (connection, _):
            if thoroughly:
                self._patiently(connection, "VACUUM")
            deadline = time.monotonic() + PATIENCE * thoroughly
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(_WAIT_STEP / 10)
        return True

    def _format(self) -> tuple[int, int, int]:
        with self.reading() as transaction:
            names = ("application_id", "user_version", "schema_version")
            application, version, schema = (transaction.run(f"PRAGMA {own}")[0][0] for own in names)
        return application, version, schema

    @contextlib.contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[tuple[sqlite3.Connection, Transaction]]:
        try:
            with self._turn if self._only else contextlib.nullcontext():
                connection = self._only or self._connect(writing=writing)
                nested = connection.in_transaction
                transaction = Transaction(connection, self.path, writing=writing)
                try:
                    yield connection, transaction
                finally:
                    transaction.open = False
                    if not nested:
                        connection.rollback()
                    if isinstance(connection, _Frozen):
                        connection.close()
                    elif not self._only:
                        self._idle.append(connection)
        except sqlite3.Error as error:
            raise explained(error, self.path, writing=writing) from error

    def _take_idle(self) -> _Connection | None:
        """If the folder has been replaced, the connections are to another index's catalogue."""
        while self._idle:
            with contextlib.suppress(IndexError):
                connection = self._idle.pop()
                if connection.identity == _identity(self.path):
                    return connection
                connection.close()
        return None

    def _connect(self, *, writing: bool) -> _Connection:
        if connection := self._take_idle():
            return connection
        try:
            return self._configured(f"{self._address}?mode={self._mode}")
        except sqlite3.Error as error:
            log = f"{self.path}-wal"
            logged = os.path.exists(log) and os.path.getsize(log) > 0
            if writing or logged or code_of(error) not in _NO_ROOM:
                raise
        return self._configured(f"{self._address}?immutable=1", _Frozen)

    def _configured(self, address: str, kind: type[_Connection] = _Connection) -> _Connection:
        identity = _identity(self.path)
        connection = sqlite3.connect(
            address,
            timeout=_WAIT_STEP,
            isolation_level=None,
            check_same_thread=False,
            factory=kind,
            uri=True,
        )
        connection.identity = identity or _identity(self.path)
        try:
            for statement in [*_SETTINGS, "PRAGMA schema_version"]:
                self._patiently(connection, statement)
        except BaseException:
            connection.close()
            raise
        return connection

    def _patiently(self, connection: sqlite3.Connection, statement: str) -> None:
        start, folder, said = time.monotonic(), os.path.dirname(self.path), False
        while True:
            try:
                connection.execute(statement).fetchall()
                return
            except UnicodeDecodeError as error:
                raise explained(error, self.path, writing=False) from error
            except sqlite3.Error as error:
                if code_of(error) != sqlite3.SQLITE_BUSY:
                    raise
            waited = time.monotonic() - start
            if waited > PATIENCE:
                raise OutputError(
                    f"Another writer has held {folder} for {PATIENCE:g} seconds. Nothing was "
                    "changed; try again when it has finished."
                )
            if waited > _WAIT_STEP and not said:
                said = True
                feedback.remark(f"Waiting for another writer of {folder}.")
            time.sleep(_WAIT_STEP / 20)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _close_all(connections: list[_Connection]) -> None:
    with contextlib.suppress(IndexError):
        while True:
            connections.pop().close()


def _before_fork() -> None:
    """A child would take its parent's connections for its own, and not hold their locks."""
    for catalogue in list(_open):
        catalogue.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
