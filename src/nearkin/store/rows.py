"""Documents as the catalogue holds them. Whatever is read is checked against its checksum."""

from __future__ import annotations

import contextlib
import operator
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from nearkin.errors import InputError, damaged
from nearkin.sources.records import from_json
from nearkin.store.catalogue import Transaction

#: Between the texts of a document that has several.
FIELD_SEPARATOR = b"\0"
#: In the column `body`: the id is a Python integer.
_INTEGER, _TEXT = "#", ":"


class Row(NamedTuple):
    id: str | int
    #: The name of the cell that `text` ends with, if any. `fields` has its offset in its place.
    body: str
    fields: bytes  #: every cell, as a JSON object
    text: bytes  #: what is compared: UTF-8, or a vector

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = from_json(self.fields)
        if self.body:
            record[self.body] = decoded(self.text)[record[self.body] :]
        return record


class Batch(NamedTuple):
    """Rows, by column."""

    ids: list[Any]
    bodies: list[str]
    fields: list[bytes]
    texts: list[bytes]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Batch:
        return cls(*([row[i] for row in rows] for i in range(len(cls._fields))))  # type: ignore[arg-type]

    def rows(self) -> list[Row]:
        return list(map(Row, *self))


def storable(id: str) -> str:
    """An id as SQLite can hold it: with escapes for any halves of surrogate pairs."""
    return id if id.isascii() else id.encode(errors="backslashreplace").decode()


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogatepass")


def insert(transaction: Transaction, numbers: range, batch: Batch) -> None:
    # Ids may come in any order, so all of their b-tree has to stay in the cache. In KiB.
    transaction.run(f"PRAGMA cache_size = -{8192 + numbers.stop // 16}")
    ids = list(map(str, batch.ids))
    kinds = [_TEXT if type(id) is str else _INTEGER for id in batch.ids]
    bodies = list(map(operator.add, kinds, batch.bodies))
    checksums = _checksums(ids, bodies, batch.fields)
    transaction.insert("documents", numbers, ids, bodies, batch.fields, checksums)
    transaction.insert("texts", numbers, list(map(zlib.crc32, batch.texts)), batch.texts)


def numbers_of(
    transaction: Transaction, ids: Sequence[str], *, mostly_new: bool = False
) -> dict[str, int]:
    """SQLite's index of the ids has no checksum, so each row that it leads to must agree.

    A search that an altered id misleads ends beside it, so an absent id's neighbours must agree
    too. That is too slow for ids that are `mostly_new`.
    """
    own_id = "SELECT id FROM documents NOT INDEXED WHERE number = listed.number"
    select = f"SELECT id, number, ({own_id}) FROM documents AS listed WHERE id"
    found = transaction.run_among(f"{select} IN", ids)
    numbers = {id: number for id, number, _ in found}
    for absent in () if mostly_new else set(ids) - numbers.keys():
        found += transaction.run(f"{select} > ? ORDER BY id LIMIT 1", absent)
        found += transaction.run(f"{select} < ? ORDER BY id DESC LIMIT 1", absent)
    if any(id != own for id, _, own in found):
        raise altered_ids(transaction)
    return numbers


def altered_ids(transaction: Transaction) -> InputError:
    return damaged(transaction.path, "its list of ids is altered")


def read_texts(transaction: Transaction, numbers: Sequence[int]) -> list[bytes]:
    checksums, texts = _select(transaction, "texts", ["checksum", "text"], numbers)
    _verify(transaction, numbers, checksums, lambda: list(map(zlib.crc32, texts)))
    return texts


def read(transaction: Transaction, numbers: Sequence[int], *, texts: bool = True) -> Batch:
    """`numbers` ascend."""
    names = ["checksum", "id", "body", "fields"]
    checksums, ids, bodies, fields = _select(transaction, "documents", names, numbers)
    _verify(transaction, numbers, checksums, lambda: _checksums(ids, bodies, fields))
    return Batch(
        [int(id) if body[0] == _INTEGER else id for id, body in zip(ids, bodies, strict=True)],
        [body[1:] for body in bodies],
        fields,
        read_texts(transaction, numbers) if texts else [b""] * len(ids),
    )


def _checksums(ids: list[str], bodies: list[str], fields: list[bytes]) -> list[int]:
    names = map(str.encode, map(operator.add, ids, bodies))
    return list(map(zlib.crc32, fields, map(zlib.crc32, names)))


def _select(
    transaction: Transaction, table: str, columns: list[str], numbers: Sequence[int]
) -> list[list[Any]]:
    statement = f"SELECT number, {', '.join(columns)} FROM {table} WHERE number"
    if numbers and numbers[-1] - numbers[0] + 1 == len(numbers):
        found = transaction.run(f"{statement} BETWEEN ? AND ?", numbers[0], numbers[-1])
    else:
        found = transaction.run_among(f"{statement} IN", numbers)
    own, *cells = (list(map(operator.itemgetter(i), found)) for i in range(len(columns) + 1))
    if own != list(numbers):
        raise damaged(transaction.path, "some of its documents are missing")
    return cells


def _verify(
    transaction: Transaction,
    numbers: Sequence[int],
    stored: list[int],
    computed: Callable[[], list[int]],
) -> None:
    with contextlib.suppress(TypeError):  # damage can change a cell's type
        if computed() == stored:
            return
    raise damaged(transaction.path, f"a document numbered {numbers[0]} to {numbers[-1]} is altered")
