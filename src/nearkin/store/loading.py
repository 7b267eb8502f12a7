"""Any source to `Documents`, where a source may be an index."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator
from typing import Any

from nearkin.errors import InputError
from nearkin.options import Source
from nearkin.runtime import scope
from nearkin.sources import loading
from nearkin.sources.columns import Reading, gather, select, unnamed_columns
from nearkin.sources.documents import Documents
from nearkin.store.documents import StoredDocuments
from nearkin.store.folder import Handle, Store, is_index, store_of
from nearkin.weights.presets import portable


def load(source: Source, reading: Reading) -> Documents:
    """An index is read at its latest commit, which is held until the verb ends."""
    source = list(source) if isinstance(source, Iterator) else source
    items = source if isinstance(source, list | tuple) else [source]
    named = all(isinstance(own, Handle | os.PathLike) for own in items)
    if not (named and any(map(names_an_index, items))):
        return loading.load(source, reading)
    if len(items) == 1:
        return _load_index(store_of(items[0]), reading)
    parts = [load(own, reading) for own in items]
    if any(isinstance(part, StoredDocuments) and part.images for part in parts):
        raise InputError(
            "An index of images must be the only source. Add the others to it, or give them to "
            "--against or --queries."
        )
    selections = [select(table, reading) for part in parts for table in part.tables]
    documents = gather(selections, reading, from_files=True)
    documents.paths = [path for part in parts for path in part.paths]
    documents.unread = [name for part in parts for name in part.unread]
    return documents


def names_an_index(source: Any) -> bool:
    return isinstance(source, Handle) or (isinstance(source, os.PathLike) and is_index(source))


def _load_index(store: Store, reading: Reading) -> Documents:
    transaction, snapshot = scope.hold(store.reading())
    stored = StoredDocuments(store.name, store.catalogue, snapshot, transaction)
    stored.paths += [store.encodings.path, *reading.other_inputs]
    stored.encodings = store.encodings
    recorded, [table] = Reading.of(stored.recorded), stored.tables
    reading = reading.suited_to(table)
    if snapshot.manifest.guessed and not (reading.guess or reading.asked):
        raise unnamed_columns(table)
    if (reading.columns, reading.vectors) == (recorded.columns, recorded.vectors):
        reading = dataclasses.replace(reading, columns=(), vectors=())
    if reading.id == recorded.id:
        reading = dataclasses.replace(reading, id=None)
    if not (reading.asked or reading.id) or not len(stored):
        return stored
    documents = gather([select(table, reading)], reading, from_files=False)
    documents.paths = stored.paths
    if documents.fields:
        documents.recorded = portable(stored.recorded)
    return documents
