"""Documents as the catalogue holds them. Whatever is read is checked against its checksum."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from nearkin.sources.records import from_json
from nearkin.store.catalogue import Transaction
from nearkin.store.faults import damaged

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


def storable(id: str) -> str:
    """An id as SQLite can hold it: with escapes for any halves of surrogate pairs."""
    return id if id.isascii() else id.encode(errors="backslashreplace").decode()


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogatepass")


def insert(transaction: Transaction, first: int, rows: Sequence[Row]) -> None:
    """Store rows under the numbers from `first` on."""
    crc32 = zlib.crc32
    documents = []
    for number, (id, body, fields, _) in enumerate(rows, first):
        body = (_TEXT if type(id) is str else _INTEGER) + body
        documents.append(
            (number, str(id), body, fields, crc32(fields, crc32(f"{id}{body}".encode())))
        )
    transaction.run_each("INSERT INTO documents VALUES(?, ?, ?, ?, ?)", documents)
    texts = [(number, crc32(row.text), row.text) for number, row in enumerate(rows, first)]
    transaction.run_each("INSERT INTO texts VALUES(?, ?, ?)", texts)


def numbers_of(transaction: Transaction, ids: Sequence[str]) -> dict[str, int]:
    return dict(transaction.run_among("SELECT id, number FROM documents WHERE id IN", ids))


def read_texts(transaction: Transaction, numbers: Sequence[int]) -> list[bytes]:
    found = _select(transaction, "checksum, text FROM texts", numbers)
    texts = [text for _, checksum, text in found]
    _verify(transaction, found, (type(own) is bytes and zlib.crc32(own) for own in texts))
    return texts


def read(transaction: Transaction, numbers: Sequence[int], *, texts: bool = True) -> list[Row]:
    found = _select(transaction, "checksum, id, body, fields FROM documents", numbers)
    checksums = (
        type(fields) is bytes and zlib.crc32(fields, zlib.crc32(f"{id}{body}".encode()))
        for _, _, id, body, fields in found
    )
    _verify(transaction, found, checksums)
    contents = read_texts(transaction, numbers) if texts else [b""] * len(found)
    return [
        Row(int(id) if body[0] == _INTEGER else id, body[1:], fields, text)
        for (_, _, id, body, fields), text in zip(found, contents, strict=True)
    ]


def _select(transaction: Transaction, what: str, numbers: Sequence[int]) -> list[Any]:
    """`numbers` ascend."""
    statement = f"SELECT number, {what} WHERE number"
    if numbers and numbers[-1] - numbers[0] + 1 == len(numbers):
        found = transaction.run(f"{statement} BETWEEN ? AND ?", numbers[0], numbers[-1])
    else:
        found = transaction.run_among(f"{statement} IN", numbers)
    if [own[0] for own in found] != list(numbers):
        raise damaged(transaction.path, "some of its documents are missing")
    return found


def _verify(transaction: Transaction, found: list[Any], checksums: Iterable[int]) -> None:
    for own, checksum in zip(found, checksums, strict=True):
        if checksum is False or own[1] != checksum:
            raise damaged(transaction.path, f"its document number {own[0]} is altered")
