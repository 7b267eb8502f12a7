"""The vectors that a network has given an index's texts and images, by a digest of each.

They have a database of their own, whose commits do not wait for the add that they are part of.
So an add that is interrupted keeps what it has encoded.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from nearkin.errors import damaged
from nearkin.store import rows
from nearkin.store.catalogue import Catalogue, Transaction
from nearkin.store.documents import batches_of
from nearkin.store.manifest import Manifest
from nearkin.store.snapshot import Snapshot

FILE = "encodings.sqlite"
_SCHEMA = ["CREATE TABLE encodings(key BLOB PRIMARY KEY, checksum INTEGER, content BLOB)"]


def keys_in_use(transaction: Transaction, snapshot: Snapshot) -> Iterator[bytes]:
    if encoder := snapshot.manifest.encoder:
        for numbers in batches_of(snapshot, np.arange(snapshot.documents)):
            yield from (
                encoder.key(own)
                for own in texts_in(snapshot.manifest, rows.read_texts(transaction, numbers))
                if own.strip()
            )


def texts_in(manifest: Manifest, stored: list[bytes]) -> list[str]:
    """Each text of each document."""
    several = manifest.shape and len(manifest.shape.fields) > 1
    return [
        rows.decoded(own)
        for text in stored
        for own in (text.split(rows.FIELD_SEPARATOR) if several else [text])
    ]


class StoredEncodings:
    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._database: Catalogue | None = None

    @property
    def path(self) -> str:
        return os.path.join(self._folder or "", FILE)

    def find(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        if not self.exists:
            return {}
        with self._opened().reading() as transaction:
            found = transaction.run_among("SELECT * FROM encodings WHERE key IN", keys)
        if any(
            type(content) is not bytes or zlib.crc32(key + content) != own
            for key, own, content in found
        ):
            raise damaged(self.path, "one of its vectors is altered")
        return {key: content for key, _, content in found}

    def keep(self, encodings: Mapping[bytes, bytes]) -> None:
        """The caller holds the index's write lock."""
        if encodings:
            checksums = [zlib.crc32(key + content) for key, content in encodings.items()]
            with self._opened().writing() as transaction:
                transaction.run_among("DELETE FROM encodings WHERE key IN", list(encodings))
                transaction.insert(
                    "encodings", list(encodings), checksums, list(encodings.values())
                )

    def erase_all_but(self, keys: Collection[bytes]) -> bool:
        """Says whether no trace of the others is left."""
        with self._opened().writing() as transaction:
            unused = [
                key for (key,) in transaction.run("SELECT key FROM encodings") if key not in keys
            ]
            transaction.run_among("DELETE FROM encodings WHERE key IN", unused)
        return self._opened().erase_traces(thoroughly=True)

    def close(self) -> None:
        if self._database:
            self._database.close()

    @property
    def exists(self) -> bool:
        return os.path.exists(self.path) if self._folder else self._database is not None

    def _opened(self) -> Catalogue:
        if self._database is None or not self.exists:
            database = Catalogue(self._folder, FILE)
            database.prepare(_SCHEMA, blank=True)
            self._database = database
        return self._database
