"""A table's rows as the catalogue stores them, with their ids."""

from __future__ import annotations

import collections
import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.runtime import threads
from nearkin.sources.columns import Selection, written_ids
from nearkin.sources.images import ImageText
from nearkin.sources.records import json_lines
from nearkin.sources.tables import MatrixTable, as_lines, as_text, loosely
from nearkin.store import matrices
from nearkin.store.manifest import Shape
from nearkin.store.rows import FIELD_SEPARATOR, Batch, Row, encoded, storable

LARGEST_TEXT = 512 << 20
#: Text that is stored at a time, and what a row is taken to add to its text.
BATCH_SIZE, _ROW_SIZE = 1 << 22, 256
_ID_DIGITS = 16


class Incoming(NamedTuple):
    batch: Batch  #: without ids, if the table has none
    records: list[dict[str, Any]]


def shape_of(selection: Selection) -> Shape:
    if selection.fields:
        fields = [(field.name, float(field.weight)) for field in selection.fields]
        stored = selection.table.stored
        images = stored.images if stored else isinstance(selection.fields[0].texts[0], ImageText)
        return Shape(fields, images=images)
    return Shape([], selection.matrix.shape[1], not isinstance(selection.matrix, np.ndarray))


def batches(
    selection: Selection, shape: Shape, first_row: int, *, typed: bool
) -> Iterator[Incoming]:
    """`first_row` is what a message calls the table's first. `typed` keeps integer ids so."""
    table, ids = selection.table, selection.ids
    if ids is not None:
        given, ids = ids, list(map(storable, written_ids(table, ids, first_row)))
        if typed and set(map(type, given)) != {str}:
            ids = [int(a) if _is_integer(a) else b for a, b in zip(given, ids, strict=True)]
    sizes = np.full(len(table), _ROW_SIZE + 8 * shape.width * (not shape.sparse))
    for field in selection.fields:
        sizes += field.texts.sizes
    for part in threads.cut(sizes, BATCH_SIZE):
        batch, records = _batch(selection, shape, part)
        if max(map(len, batch.texts + batch.fields)) > LARGEST_TEXT:
            limit = LARGEST_TEXT >> 20
            raise InputError(f"{table.name} has a row of over {limit} MiB, the limit. Split it.")
        yield Incoming(batch._replace(ids=ids[part]) if ids else batch, records)


def content(record: dict[str, Any]) -> str:
    """What a row says, whatever the format, the order of its columns or their spelling."""
    cells = [(loosely(name), as_text(value).strip()) for name, value in record.items()]
    return "\0".join([f"{name}\0{cell}" for name, cell in sorted(cells) if cell]).replace("\r", "")


def same(a: Row, b: Row, shape: Shape) -> bool:
    return a[1:] == b[1:] or version(a, shape) == version(b, shape)


def version(row: Row, shape: Shape) -> bytes:
    """A digest of what a row says, and of what is compared."""
    text = row.text.strip().replace(b"\r", b"") if shape.fields else row.text
    return hashlib.sha256(hashlib.sha256(text).digest() + encoded(content(row.record()))).digest()


class ContentIds:
    """Ids for the rows of one file that has none. Equal rows are told apart by a count."""

    def __init__(self) -> None:
        self._seen = collections.Counter[str]()

    def __call__(self, incoming: Incoming, *, feed: bool, vectors: bool) -> list[str]:
        ids = []
        for record, text in zip(incoming.records, incoming.batch.texts, strict=True):
            # An entry that is edited stays the same entry. A bare number could be any feed's guid.
            if feed and record["guid"] and (record["url"] or ":" in record["guid"]):
                record = {"guid": record["guid"], "url": record["url"]}
            said = encoded(content(record)) + text * vectors
            digest = hashlib.sha256(said).hexdigest()[:_ID_DIGITS]
            count = self._seen[digest] = self._seen.get(digest, 0) + 1
            ids.append(digest if count == 1 else f"{digest}-{count}")
        return ids


def _is_integer(value: Any) -> bool:
    return (type(value) is int or isinstance(value, np.integer)) and abs(int(value)) < 1 << 63


def _batch(selection: Selection, shape: Shape, part: slice) -> Incoming:
    table, rows = selection.table, np.arange(part.start, part.stop)
    records: list[dict[str, Any]] = [{}] * len(rows)
    if not isinstance(table, MatrixTable):
        records = list(table.records(rows))
    bodies, cells, keys = [""] * len(rows), records, table.keys
    columns = [
        as_lines([[record.get(keys[own]) for record in records] for own in field.columns])
        if field.columns
        else [field.texts[row] for row in rows.tolist()]
        for field in selection.fields
    ]
    if not columns:
        texts = matrices.to_bytes(selection.matrix[part], shape)
    elif len(columns) > 1:
        clean = ([encoded(text.replace("\0", " ")) for text in own] for own in columns)
        texts = list(map(FIELD_SEPARATOR.join, zip(*clean, strict=True)))
    else:
        texts = list(map(encoded, columns[0]))
        body = keys[selection.fields[0].columns[-1]] if selection.fields[0].columns else "text"
        if body and body.isprintable():
            bodies, cells = _without_bodies(records, columns[0], body)
    return Incoming(Batch([], bodies, json_lines(cells).split(b"\n")[:-1], texts), records)


def _without_bodies(
    records: list[dict[str, Any]], texts: list[str], body: str
) -> tuple[list[str], list[dict[str, Any]]]:
    """A cell that a row's text ends with is not stored twice."""
    bodies, cells = [body] * len(records), list(map(dict.copy, records))
    for row, (record, text) in enumerate(zip(cells, texts, strict=True)):
        cell = record.get(body)
        if cell is text or (type(cell) is str and text.endswith(cell)):
            record[body] = len(text) - len(cell)
        else:
            bodies[row] = ""
    return bodies, cells
