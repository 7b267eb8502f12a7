"""The documents that a server offers. They are always an index, if only a temporary one."""

from __future__ import annotations

import contextlib
import math
import os
import re
import tempfile
from collections.abc import Sequence
from typing import Any, Self

from nearkin.errors import InputError, NearkinError, OptionError
from nearkin.index import Index
from nearkin.options import RUNNING, Options, Source, flag
from nearkin.results.result import Summary
from nearkin.runtime import feedback, jit, scope
from nearkin.sources import formats
from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.images import ImageText
from nearkin.sources.loading import paths_in
from nearkin.sources.tables import printable
from nearkin.sources.walking import unpack
from nearkin.store.folder import Handle, store_of
from nearkin.store.loading import load, names_an_index


class ReadOnlyError(NearkinError):
    """A request would change a source that was not opened for that."""


class Collection:
    def __init__(self, source: Source, options: Options, write: bool) -> None:
        items = source if isinstance(source, list | tuple) and len(source) == 1 else [source]
        self.stored, self.empty_at_first = names_an_index(items[0]), source is None
        self.writable = write or self.empty_at_first
        paths = paths_in(source) if source is not None else ()
        self.name = ", ".join(printable(os.path.basename(os.path.abspath(own))) for own in paths)
        self._source, self._options = items[0] if self.stored else source, options
        #: Images that the index cannot find again, by their stored texts.
        self._images: dict[str, ImageText] = {}
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with self._cleanup:
            # On the disk, since an index in memory has one reader at a time.
            folder = tempfile.TemporaryDirectory(prefix="nearkin-", ignore_cleanup_errors=True)
            self.scratch = self._cleanup.enter_context(folder)
            jit.expect(math.inf)
            self.index = self._opened() if self.stored else self._filled()
            self._cleanup.callback(lambda: self.index.close())
            self._warm_up()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def __str__(self) -> str:
        if self.empty_at_first:
            return "an empty page, for files that you drop on it,"
        return feedback.counted(len(self.index), "document")

    @property
    def recorded(self) -> Options:
        return store_of(self.index).latest().manifest.recorded

    @property
    def contents(self) -> str:
        """A name for this state of the documents."""
        return store_of(self.index).latest().manifest.contents

    def told(self, message: str) -> str:
        """The message without the temporary folder, which means nothing to a client."""
        inside = re.escape(self.scratch + os.sep) + rf"\w+({re.escape(os.sep)})?"
        return re.sub(inside, lambda found: "" if found[1] else self.name or "The source", message)

    def changeable(self) -> Index:
        if not self.writable:
            raise ReadOnlyError("The documents are read-only. Start nearkin serve with --write.")
        return self.index

    def add_files(self, files: Sequence[File], options: Options) -> Summary:
        index = self.changeable()
        members = (member for file in files for member in unpack(file, formats.is_image))
        images = [
            ImageText.of(own)
            for own in members
            if isinstance(own, File) and formats.FORMATS.get(own.ending) is formats.IMAGE
        ]
        added = index.add(*files, **(self._options if self.empty_at_first else {}) | options)
        self._images |= {own: own for own in images}
        return added

    def clear(self) -> None:
        """Start again, so that the next files may be of another kind."""
        if not self.empty_at_first:
            raise ReadOnlyError("Only a server that started empty can be emptied.")
        self.index.remove(list(self.index))
        self.index, self._images = self._filled(), {}

    def image(self, id: str) -> ImageText | None:
        """Only ever the content that was indexed, whatever a file of that name now holds."""
        store = store_of(self.index)
        documents = store.documents_of(store.latest())
        for row in documents.find([id]).values() if documents.images else ():
            return self._images.get(documents.text(row)) or documents.image(row)
        return None

    def _opened(self) -> Index:
        for name in self._options.keys() - RUNNING:
            raise OptionError(f"An index is served as it was made. Leave out {flag(name)}.")
        source: Any = self._source
        return source if isinstance(source, Handle) else Index(source)  # type: ignore[return-value]

    def _filled(self) -> Index:
        if "dimensions" in self._options:
            raise OptionError("A request gives its own --dimensions. Leave it out here.")
        index = Index(tempfile.mkdtemp(dir=self.scratch))
        if self._source is not None:
            scope.run(self._add_source, index)
            self._source = None
        return index

    def _add_source(self, index: Index) -> None:
        documents = load(self._source, Reading.of(self._options))
        index.add(documents, **self._options)
        if documents.images:
            self._images = {own: own for own in documents.fields[0].texts}  # type: ignore[attr-defined]

    def _warm_up(self) -> None:
        """So that the first letters typed do not wait for kernels, checksums or a network."""
        snapshot = store_of(self.index).latest()
        for part in snapshot.parts:
            part.segment.file.verify()
        if snapshot.documents:
            with feedback.listening(feedback.Quiet()), contextlib.suppress(InputError):
                self.index.search(like=next(iter(self.index)), explain=True)
                self.index.search("nearkin", text=True)
