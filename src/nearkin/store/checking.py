"""Reads every byte of an index against its checksums."""

from __future__ import annotations

import numpy as np

from nearkin.runtime import feedback
from nearkin.store import rows
from nearkin.store.arrays import Shelf
from nearkin.store.catalogue import Transaction
from nearkin.store.documents import batches_of
from nearkin.store.faults import damaged
from nearkin.store.snapshot import Snapshot


def check(transaction: Transaction, snapshot: Snapshot, shelf: Shelf) -> None:
    """Raises an error that names the first damaged file."""
    receipts = snapshot.manifest.receipts
    with feedback.progress("Checking", len(receipts) + len(snapshot.parts)) as advance:
        for receipt in receipts:
            shelf.open(receipt).verify()  # afresh, since it may have changed while it was open
            advance(1)
        [(verdict,)] = transaction.run("PRAGMA integrity_check(1)")
        if verdict != "ok":
            raise damaged(transaction.path, " ".join(verdict.split())[:100])
        for table in ("documents", "texts"):
            if transaction.run(f"SELECT count(*) FROM {table}") != [(snapshot.documents,)]:
                raise damaged(transaction.path, "it does not hold the documents that it lists")
        for numbers in batches_of(snapshot, np.arange(snapshot.documents)):
            rows.read(transaction, numbers)
            advance(len(snapshot.parts) * len(numbers) / snapshot.documents)
