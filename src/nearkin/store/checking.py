"""Reads every byte of an index against its checksums."""

from __future__ import annotations

import itertools

import numpy as np

from nearkin.errors import damaged
from nearkin.runtime import feedback
from nearkin.store import rows, stories
from nearkin.store.catalogue import TABLES, Transaction
from nearkin.store.documents import batches_of
from nearkin.store.encodings import StoredEncodings, keys_in_use
from nearkin.store.snapshot import Snapshot


def check(transaction: Transaction, snapshot: Snapshot, encodings: StoredEncodings) -> None:
    """Raises an error that names the first damaged file. The snapshot must be newly opened."""
    with feedback.progress("Checking", len(snapshot.files) + len(snapshot.parts)) as advance:
        for file in snapshot.files:
            file.verify()
            file.put_aside()
            advance(1)
        declared = {sql for (sql,) in transaction.run("SELECT sql FROM sqlite_master")}
        if not declared.issuperset(TABLES):
            raise damaged(transaction.path, "the definition of its tables is altered")
        [(verdict,)] = transaction.run("PRAGMA integrity_check(1)")
        if verdict != "ok":
            raise damaged(transaction.path, " ".join(verdict.split())[:100])
        # SQLite's check compares an index's entries, and can pass one that it cannot read.
        transaction.run("SELECT total(document + source + reading) FROM holdings")
        for table in ("documents", "texts"):
            if transaction.run(f"SELECT count(*) FROM {table}") != [(snapshot.documents,)]:
                raise damaged(transaction.path, "it does not hold the documents that it lists")
        stories.read(transaction, [])
        for numbers in batches_of(snapshot, np.arange(snapshot.documents)):
            rows.read(transaction, numbers)
            advance(len(snapshot.parts) * len(numbers) / snapshot.documents)
        keys = keys_in_use(transaction, snapshot)
        while some := set(itertools.islice(keys, 1024)):
            if len(encodings.find(list(some))) < len(some):
                raise damaged(encodings.path, "some of its vectors are missing")
