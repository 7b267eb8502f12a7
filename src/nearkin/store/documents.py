"""An index as a source. Its texts and cells are read from the catalogue as they are needed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.runtime import threads
from nearkin.runtime.arrays import Rows
from nearkin.sources.documents import Documents, Field
from nearkin.sources.files import File
from nearkin.sources.formats import is_image
from nearkin.sources.images import ImageText, data_address
from nearkin.sources.records import from_json
from nearkin.sources.tables import Section, Table, loosely
from nearkin.sources.texts import Encoded, Texts
from nearkin.store import holdings, matrices, rows
from nearkin.store.catalogue import Catalogue, Transaction
from nearkin.store.manifest import Shape
from nearkin.store.snapshot import Snapshot

#: From documents' numbers to their texts.
Reader = Callable[[list[int]], list[bytes]]

#: Bytes that are read from the catalogue at a time, and what a row is taken to add to its text.
_BATCH_SIZE, _ROW_SIZE = 1 << 24, 256


class StoredTexts(Texts):
    """The texts of these documents or, of several that each has, the one at `field`."""

    def __init__(self, read: Reader, numbers: Rows, sizes: Rows, field: int | None = None) -> None:
        self._read, self._numbers, self._sizes, self._field = read, numbers, sizes, field

    def __getitem__(self, row: int) -> str:
        return rows.decoded(self._texts(slice(row, row + 1))[0])

    def _lengths(self) -> Rows:
        return self._sizes.astype(np.int64)

    def encode(self, which: slice) -> Encoded:
        texts = self._texts(which)
        return np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *map(len, texts)])

    def _texts(self, which: slice) -> list[bytes]:
        texts = self._read(self._numbers[which].tolist())
        if self._field is None:
            return texts
        return [text.split(rows.FIELD_SEPARATOR)[self._field] for text in texts]


class StoredDocuments(Documents):
    """One commit's documents. Without an open `transaction`, they have only ids and snippets."""

    def __init__(
        self, name: str, catalogue: Catalogue, snapshot: Snapshot, transaction: Transaction | None
    ) -> None:
        self.snapshot, self._catalogue, self._transaction = snapshot, catalogue, transaction
        self.folder = catalogue.folder
        self._shape = shape = snapshot.manifest.shape or Shape([("text", 1)])
        fields = [
            Field(own, weight, _LateTexts(self._texts, number))
            for number, (own, weight) in enumerate(shape.fields)
        ]
        super().__init__(_Ids(snapshot), fields, recorded=snapshot.manifest.recorded)
        self.paths = [catalogue.path, *(file.path for file in snapshot.files)]
        if transaction:
            self.tables = [_StoredTable(name, transaction, self)]
            if not fields:
                self.matrix = self._matrix(transaction)

    @property
    def images(self) -> bool:
        return self._shape.images

    @property
    def transaction(self) -> Transaction:
        assert self._transaction
        return self._transaction

    def ids_at(self, rows: Rows) -> NDArray[Any]:
        return self.snapshot.ids_at(rows)

    def find(self, ids: Sequence[str]) -> dict[str, int]:
        wanted = list(map(rows.storable, ids))
        with self._reading() as transaction:
            numbers = rows.numbers_of(transaction, wanted)
            unknown = set(wanted) - numbers.keys()
            if unknown and transaction is self._transaction and unknown & set(map(str, self.ids)):
                raise rows.altered_ids(transaction)
        known = self.snapshot.numbers
        places = {own: int(known.searchsorted(number)) for own, number in numbers.items()}
        return {own: at for own, at in places.items() if numbers[own] in known[at : at + 1]}

    def text(self, row: int) -> str:
        """For display, which may come after the document has been removed."""
        with self._reading() as transaction:
            number = int(self.snapshot.numbers[row])
            if not transaction.run("SELECT 1 FROM texts WHERE number = ?", number):
                return ""
            [text] = rows.read_texts(transaction, [number])
        return " | ".join(map(rows.decoded, text.split(rows.FIELD_SEPARATOR)))

    def records(self, which: Rows) -> Iterator[dict[str, Any]]:
        """For display too: a document that has been removed has no cells."""
        for numbers in batches_of(self.snapshot, which):
            with self._reading() as transaction:
                select = "SELECT number FROM documents WHERE number IN"
                present = [number for (number,) in transaction.run_among(select, numbers)]
                found = dict(zip(present, rows.read(transaction, present).rows(), strict=True))
            yield from (found[own].record() if own in found else {} for own in numbers)

    def picture(self, row: int) -> str | None:
        return data_address(self.image(row))

    def image(self, row: int) -> ImageText | None:
        """The image that a document stands for, if a file that it came from still has it."""
        with self._reading() as transaction:
            files = holdings.Holdings(transaction, self.folder)
            holders = files.holders(int(self.snapshot.numbers[row]))
        for path in (own.path for own in holders.values() if is_image(own.path)):
            with contextlib.suppress(InputError):
                if (image := ImageText.of(File.at(path))) == self.text(row):
                    return image
        return None

    def _reading(self) -> contextlib.AbstractContextManager[Transaction]:
        """Its own commit while that is held, and afterwards the latest."""
        if self._transaction and self._transaction.open:
            return contextlib.nullcontext(self._transaction)
        return self._catalogue.reading()

    def _texts(self, field: int) -> Texts:
        snapshot, which = self.snapshot, field if len(self.fields) > 1 else None
        read = functools.partial(rows.read_texts, self.transaction)
        return StoredTexts(read, snapshot.numbers, snapshot.sizes, which)

    def _matrix(self, transaction: Transaction) -> Any:
        derived = self.snapshot.derived
        if "matrix" not in derived:
            vectors = rows.read_texts(transaction, self.snapshot.numbers.tolist())
            derived["matrix"] = matrices.from_bytes(vectors, self._shape)
        return derived["matrix"]


class _Ids(Sequence[Any]):
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def __len__(self) -> int:
        return self._snapshot.documents

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        ids = self._snapshot.ids_at(np.array(chosen, np.int64, ndmin=1)).tolist()
        return ids if isinstance(chosen, range) else ids[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._snapshot.ids_at(np.arange(len(self))).tolist())


class _LateTexts(Texts):
    """Texts that cost nothing until they are used, as most searches never do."""

    def __init__(self, make: Callable[[int], Texts], field: int) -> None:
        self._make, self._field = make, field

    def __getitem__(self, row: int) -> str:
        return self._make(self._field)[row]

    def _lengths(self) -> Rows:
        return self._make(self._field).sizes - 1

    def encode(self, which: slice) -> Encoded:
        return self._make(self._field).encode(which)


class _StoredTable(Table):
    def __init__(self, name: str, transaction: Transaction, documents: StoredDocuments) -> None:
        self.name, self.stored = name, documents
        self._transaction, self._snapshot = transaction, documents.snapshot
        # Files may spell one column's name in different ways. The first spelling stands for all.
        firsts: dict[str, str] = {}
        names = documents.snapshot.manifest.columns
        self._spelled = {name: firsts.setdefault(loosely(name), name) for name in names}
        self.header = list(firsts.values())
        self.derived = documents.snapshot.derived

    def __len__(self) -> int:
        return self._snapshot.documents

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        name, cells = self.header[column], []
        for numbers in batches_of(self._snapshot, np.arange(len(self))[:stop]):
            found = rows.read(self._transaction, numbers, texts=False)
            records: Iterator[dict[str, Any]] = map(from_json, found.fields)
            if name in map(self._spelled.get, set(found.bodies)):
                records = map(rows.Row.record, rows.read(self._transaction, numbers).rows())
            cells += [record.get(name) for record in self._respelled(records)]
        return cells

    def records(self, which: Rows) -> Iterator[dict[str, Any]]:
        for numbers in batches_of(self._snapshot, which):
            found = rows.read(self._transaction, numbers).rows()
            yield from self._respelled(map(rows.Row.record, found))

    def sections(self) -> tuple[Iterable[int], dict[int, Section]]:
        by_document, files = holdings.sections(self._transaction)
        return (
            by_document.get(own, holdings.NO_FILE) for own in self._snapshot.numbers.tolist()
        ), files

    def _respelled(self, records: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """A record that has two spellings has two columns, and keeps both."""

        def respell(record: dict[str, Any]) -> dict[str, Any]:
            own = {self._spelled.get(name, name): cell for name, cell in record.items()}
            return own if len(own) == len(record) else record

        return records if len(self.header) == len(self._spelled) else map(respell, records)


def batches_of(snapshot: Snapshot, which: Rows) -> Iterator[list[int]]:
    """The numbers of these rows, as many at a time as are fit to be read together."""
    for part in threads.cut(snapshot.sizes[which] + _ROW_SIZE, _BATCH_SIZE):
        yield snapshot.numbers[which[part]].tolist()
