"""An index as a whole: opening it, and beginning reads and writes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from nearkin.errors import InputError, NearkinError, damaged
from nearkin.runtime import feedback
from nearkin.store.catalogue import FILE, SCHEMA, Catalogue, Transaction
from nearkin.store.change import Change
from nearkin.store.documents import StoredDocuments
from nearkin.store.encodings import StoredEncodings, keys_in_use
from nearkin.store.faults import explained
from nearkin.store.manifest import Manifest
from nearkin.store.shelf import Shelf
from nearkin.store.snapshot import Snapshot


class Store:
    def __init__(self, path: str | os.PathLike[str] | None, *, create: bool = False) -> None:
        #: As the user wrote it.
        self.name = "the index" if path is None else os.fspath(path)
        self.folder = None if path is None else os.path.realpath(path)
        self.shelf, self.catalogue = Shelf(self.folder), Catalogue(self.folder)
        self.encodings = StoredEncodings(self.folder)
        self._latest: Snapshot | None = None
        self._documents: StoredDocuments | None = None
        with self._blaming(writing=False):
            if self.folder:
                self._check_folder(self.folder, create=create)
            try:
                self.catalogue.prepare(SCHEMA, blank=not self.shelf.names())
            except NearkinError:
                self.catalogue.close()  # which takes SQLite's side files away again
                raise

    def latest(self) -> Snapshot:
        """The last commit, by anyone."""
        known = self._latest
        if known and known.manifest.mark == self.catalogue.mark():
            return known
        with self.reading() as (_, snapshot):
            return snapshot

    @contextlib.contextmanager
    def reading(self, *, afresh: bool = False) -> Iterator[tuple[Transaction, Snapshot]]:
        """The catalogue and the arrays of one commit. `afresh` opens every file again."""
        failed = None
        while True:
            with self.catalogue.reading() as transaction:
                manifest = Manifest.read(transaction)
                with self._blaming(writing=False):
                    try:
                        snapshot = self._open(manifest, afresh=afresh)
                    except FileNotFoundError:  # a writer may have replaced the file just now
                        if failed == manifest.generation:
                            raise
                        failed = manifest.generation
                        continue
                yield transaction, snapshot
                return

    @contextlib.contextmanager
    def changing(self, *, merge: bool = False, rebuild: bool = False) -> Iterator[Change]:
        """All that the block changes is committed at its end, or none of it.

        `merge` leaves no trace of removed documents. `rebuild` reads none of the old arrays.
        """
        with self.catalogue.writing() as transaction:
            manifest = Manifest.read(transaction)
            old = {receipt.name for receipt in manifest.receipts}
            with self._blaming(writing=True):
                self.shelf.discard(set(self.shelf.names()) - old)  # what a crash has left
                before = Snapshot(manifest, [], None) if rebuild else self._open(manifest)
            change = Change(transaction, self.shelf, self.encodings, before)
            try:
                yield change
                with self._blaming(writing=True):
                    after = change.finish(merge=merge, rebuild=rebuild)
            except BaseException:
                self.shelf.discard(change.written)
                raise
        self._latest = after
        self.shelf.discard(old - {receipt.name for receipt in after.manifest.receipts})
        if merge or change.removed:
            self._erase_traces(thoroughly=merge)

    def documents_of(self, snapshot: Snapshot) -> StoredDocuments:
        """With ids and snippets, and nothing that takes a transaction."""
        known = self._documents
        if known is None or known.snapshot is not snapshot:
            known = self._documents = StoredDocuments(self.name, self.catalogue, snapshot, None)
        return known

    def close(self) -> None:
        self._latest = self._documents = None
        self.encodings.close()
        self.catalogue.close()

    def _open(self, manifest: Manifest, *, afresh: bool = False) -> Snapshot:
        known = None if afresh else self._latest
        if known is None or known.manifest != manifest:
            known = self._latest = Snapshot.open(manifest, self.shelf, known)
        return known

    def _erase_traces(self, *, thoroughly: bool) -> None:
        """The commit stands, whatever happens here."""
        cause = "A reader still has an older state open."
        try:
            erased = not thoroughly or self._erase_unused_encodings()
            if self.catalogue.erase_traces(thoroughly=thoroughly) and erased:
                return
        except NearkinError as error:
            cause = f"{error.__cause__ or 'Another writer is at work'}.".capitalize()
        if thoroughly:
            feedback.missed(f"Removed text may remain in {self.name}. {cause} Merge again later.")

    def _erase_unused_encodings(self) -> bool:
        """After the commit that let them go, and under the write lock, so no add needs them."""
        if not self.encodings.exists:
            return True
        with self.catalogue.writing() as transaction, self._blaming(writing=True):
            snapshot = self._open(Manifest.read(transaction))
            return self.encodings.erase_all_but(set(keys_in_use(transaction, snapshot)))

    def _check_folder(self, folder: str, *, create: bool) -> None:
        if os.path.isfile(self.catalogue.path):
            return
        if os.path.isdir(folder) and self.shelf.names() and not is_index(folder):
            raise damaged(self.catalogue.path, "it is missing")
        if not create:
            state = "is not an index" if os.path.exists(folder) else "does not exist"
            raise InputError(f"{self.name} {state}. nearkin add makes an index.")
        if not os.path.isfile(folder):
            with self._blaming(writing=True):
                os.makedirs(folder, exist_ok=True)
        others = os.path.isfile(folder) or any(own[0] != "." for own in os.listdir(folder))
        if others and not os.path.isfile(
            self.catalogue.path
        ):  # another process may just have begun
            raise InputError(
                f"{self.name} holds other things, and is not an index. Name the index first, as a "
                "new or empty folder, and then its sources."
            )

    @contextlib.contextmanager
    def _blaming(self, *, writing: bool) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, FileNotFoundError) and error.filename != self.folder:
                raise damaged(error.filename, "it is missing") from error
            raise explained(error, self.catalogue.path, writing=writing) from error


def is_index(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(path, FILE))


class Handle:
    """A Python object that stands for an open index."""

    _store: Store


IndexLike = Handle | str | os.PathLike[str]


def exists(index: IndexLike) -> bool:
    return isinstance(index, Handle) or is_index(index)


def store_of(index: IndexLike, *, create: bool = False) -> Store:
    if isinstance(index, Handle):
        return index._store
    if not isinstance(index, str | os.PathLike) or not os.fspath(index):
        raise InputError(f"An index is an Index or the path of a folder, not {index!r:.60}.")
    return Store(index, create=create)
