"""`Index`: a collection that is kept open, to be added to and searched many times."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, Self, Unpack

import numpy as np

from nearkin.errors import OptionError
from nearkin.options import Source, TermOptions
from nearkin.results.result import Result, Summary
from nearkin.sources.tables import as_text
from nearkin.store import rows
from nearkin.store.folder import Handle, Store
from nearkin.tasks.add import add
from nearkin.tasks.info import info
from nearkin.tasks.remove import remove
from nearkin.tasks.search import search


class Index(Handle):
    """The index in the folder `path`, which is made if need be, or without one an index in memory.

    `options` are recorded for a new index, and must agree with those of an existing one. Any
    number of threads and processes may use an index, and each call sees its latest commit. Every
    verb takes it as a source.

    >>> index = Index()
    >>> index.add(["river flood", "river bridge", "volcano ash"]).added
    3
    >>> index.remove(0).documents
    2
    >>> [hit.id for hit in index.search("rivers")]
    [1]
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, **options: Unpack[TermOptions]
    ) -> None:
        self._store = Store(path, create=True)
        if options:
            add(self, **options)

    def add(self, *sources: Source, **options: Any) -> Summary:
        """See `nearkin.add`."""
        return add(self, *sources, **options)

    def remove(self, *ids: Any, **options: Any) -> Summary:
        """See `nearkin.remove`."""
        return remove(self, *ids, **options)

    def search(self, query: Any = None, **options: Any) -> Result:
        """See `nearkin.search`."""
        return search(self, query, **options)

    def info(self, *, check: bool = False) -> Summary:
        """See `nearkin.info`."""
        return info(self, check=check)

    def merge(self) -> None:
        """Join the segments, and erase every trace of removed documents from the index's files."""
        remove(self, merge=True)

    def close(self) -> None:
        """Let go of the index's files. A later call opens them again."""
        self._store.close()

    def __len__(self) -> int:
        return self._store.latest().documents

    def __contains__(self, id: Any) -> bool:
        with self._store.reading() as (transaction, _):
            return bool(rows.numbers_of(transaction, [rows.storable(as_text(id))]))

    def __getitem__(self, id: Any) -> dict[str, Any]:
        """A document's fields, as they were added."""
        with self._store.reading() as (transaction, _):
            numbers = rows.numbers_of(transaction, [rows.storable(as_text(id))])
            if not numbers:
                raise KeyError(id)
            return rows.read(transaction, list(numbers.values())).rows()[0].record()

    def __iter__(self) -> Iterator[Any]:
        """The ids, from the oldest document to the newest."""
        snapshot = self._store.latest()
        return iter(snapshot.ids_at(np.arange(snapshot.documents)).tolist())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._store.folder is None:
            raise OptionError("An index in memory cannot be sent elsewhere. Give it a folder.")
        return Index, (self._store.folder,)

    def __repr__(self) -> str:
        return f"Index({self._store.name!r})" if self._store.folder else "Index()"
