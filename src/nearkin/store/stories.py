"""The stories that `cluster --save` has given documents. They go by id, so an update keeps one."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from nearkin.errors import OutputError, damaged
from nearkin.runtime.arrays import Rows
from nearkin.store.catalogue import Transaction
from nearkin.store.change import Change
from nearkin.store.manifest import Stories


def read(transaction: Transaction, ids: Sequence[Any]) -> Rows:
    """Each document's story, or 0."""
    found = transaction.run("SELECT id, story, checksum FROM stories")
    if any(_checksum(id, story) != checksum for id, story, checksum in found):
        raise damaged(transaction.path, "its list of stories is altered")
    stories = {id: story for id, story, _ in found}
    return np.fromiter((stories.get(str(id), 0) for id in ids), np.int64, len(ids))


def write(
    change: Change,
    ids: Sequence[Any],
    stories: Rows,
    before: Stories,
    after: Stories,
    *,
    fresh: bool,
) -> None:
    """Give stories to those of the documents that are still there."""
    if change.manifest.stories != before:
        raise OutputError("Another cluster --save has just saved its stories. Run this one again.")
    run, names, numbers = change.transaction.run, list(map(str, ids)), stories.tolist()
    if fresh:
        run("DELETE FROM stories")
    change.transaction.insert("stories", names, numbers, list(map(_checksum, names, numbers)))
    run("DELETE FROM stories WHERE id NOT IN (SELECT id FROM documents)")
    change.amend(stories=after)


def _checksum(id: str, story: int) -> int:
    return zlib.crc32(f"{story} {id}".encode())
