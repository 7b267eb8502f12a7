"""Sources that are too large to hold, or that a cluster's workers read.

They are read once, a part at a time. This process keeps the ids, and the back end the texts. The
other cells are read from the source again if they are needed.
"""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin import backends
from nearkin.backends import Handle
from nearkin.errors import InputError
from nearkin.runtime import feedback, threads
from nearkin.runtime.arrays import Rows
from nearkin.sources import formats, parts
from nearkin.sources.columns import Parts, Reading, Selection
from nearkin.sources.documents import Field
from nearkin.sources.files import MIB, Allowance, File
from nearkin.sources.objects import table_of
from nearkin.sources.reading import Outcome, read_all
from nearkin.sources.tables import DocumentTable, Table
from nearkin.sources.texts import ChainedTexts, EncodedTexts, KeptTexts
from nearkin.sources.walking import ARCHIVES, Found, Skipped, Unread

#: What a file takes in memory for each of its bytes, and what compression is taken to save.
_IN_MEMORY, _COMPRESSION = 6, 4
_LARGEST_PARTITION = 64 * MIB
_PARTITIONS_PER_SLOT = 4
#: What a table tells of itself, beside its cells.
_TRAITS = ("name", "ending", "typed", "separator", "shard", "of_files", "schema")


class _Chunk(NamedTuple):
    """What this process knows of one part of a table."""

    origin: str  #: the name of the file or archive
    traits: dict[str, Any]
    header: list[str]
    height: int
    numbers: Sequence[int]
    rewritable: bool
    ids: list[Any] | None
    fields: list[tuple[str, float, Rows]]  #: their names, weights and sizes


class StreamedTable(Table):
    """`again` reads its parts anew."""

    def __init__(self, chunks: list[_Chunk], again: Callable[[], Iterable[Table]]) -> None:
        vars(self).update(chunks[0].traits)
        self.header = chunks[0].header
        if any(own.header != self.header for own in chunks):
            self.header = list(dict.fromkeys(name for own in chunks for name in own.header))
        if any(own.traits["schema"] != self.schema for own in chunks):
            self.schema = None
        if all(own.rewritable for own in chunks):
            self.rewrite = lambda rows: b"".join(self.rewritten(rows))
        self.numbers = [number for own in chunks for number in own.numbers]
        self._height, self._again = sum(own.height for own in chunks), again

    def __len__(self) -> int:
        return self._height

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        key, cells = self.keys[column], list[Any]()
        for part, rows in self.pieces(np.arange(len(self))[:stop]):
            keys = part.keys
            cells += part.values(keys.index(key), len(rows)) if key in keys else [None] * len(rows)
        return cells

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        for part, own in self.pieces(rows) if len(rows) else ():
            yield from part.records(own)

    def pieces(self, rows: Rows) -> Iterator[tuple[Table, Rows]]:
        start, remaining = 0, iter(self._again())
        while not start or (len(rows) and start <= rows[-1]):
            with feedback.listening(feedback.Quiet()):
                part = next(remaining, None)
            if part is None:
                if len(rows):
                    raise _changed(self.name)
                return
            first, after = rows.searchsorted([start, start + len(part)])
            yield part, rows[first:after] - start
            start += len(part)


class _StreamedDocuments(StreamedTable):
    """Files that are one document each. Nothing is known of them but their paths and texts."""

    selection: Selection

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        texts = self.selection.fields[0].texts
        return texts.at(np.arange(len(self))[:stop]) if column else list(self.numbers[:stop])

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        texts = self.selection.fields[0].texts.each(rows)
        for row, text in zip(rows.tolist(), texts, strict=True):
            yield {"path": self.numbers[row], "text": text}

    pieces = Table.pieces


def is_due(found: Sequence[Found], reading: Reading) -> bool:
    """Only texts are streamed."""
    files = [own for own in found if isinstance(own, File)]
    matrices = any(formats.format_of(own, reading).module == "matrix" for own in files)
    if reading.images or reading.vectors or reading.bare or matrices:
        return False
    backend = backends.current()
    return backend.remote or not backend.fits(_IN_MEMORY * sum(map(_expanded, files)))


def of_files(found: Sequence[Found], reading: Reading) -> Iterator[Selection | Skipped | Unread]:
    backend = backends.current()
    partitions = list(_partitions(found, backend.slots)) if backend.remote else [found]
    origins = {own.name: (own, own.stamp()) for own in found if isinstance(own, File)}
    outcomes = list(backend.keep_each(functools.partial(_read, reading=reading), partitions))
    failed = {own.name for own, _ in outcomes if isinstance(own, Unread)}

    def again(origin: str, name: str) -> Iterator[Table]:
        file, stamp = origins[origin]
        if file.stamp() != stamp:
            raise _changed(origin)
        file.allowance = Allowance(file.size)
        for _, tables in read_all([file], reading, in_parts=True):
            yield from (own for own in tables if isinstance(own, Table) and own.name == name)

    def table_name(outcome: tuple[Any, Handle]) -> Any:
        own = outcome[0]
        return own if not isinstance(own, _Chunk) else own.traits["of_files"] or own.traits["name"]

    for name, run in itertools.groupby(outcomes, table_name):
        if isinstance(name, Skipped | Unread):
            yield name
        elif name not in failed:  # or a file that breaks off would count in part
            kept = list(run)
            yield _joined(kept, functools.partial(again, kept[0][0].origin, name))


def of_frame(frame: Any, reading: Reading) -> Selection:
    """A Dask data frame or series."""
    backend, partitions = backends.current(), frame.to_delayed()
    work = functools.partial(_read_frame, reading=reading)
    kept = list(backend.keep_each(work, list(map(backend.adopted, partitions))))
    return _joined(
        kept, lambda: (table_of(backend.result(backend.adopted(own))) for own in partitions)
    )


def _expanded(file: File) -> int:
    packed = file.compression or file.ending in (*ARCHIVES, ".parquet", ".xlsx")
    return file.size * (_COMPRESSION if packed else 1)


def _partitions(found: Sequence[Found], slots: int) -> Iterator[Sequence[Found]]:
    """Runs of files, and of a Parquet file's row groups, that a worker can find by itself."""
    pieces: list[Found] = []
    for own in found:
        if isinstance(own, File):
            own.location = own.location or os.path.abspath(own.name)
        cut = isinstance(own, File) and own.ending == ".parquet" and own.size > parts.PART_SIZE
        pieces += formats.row_groups(own) if cut and isinstance(own, File) else [own]
    sizes = np.array([1 + (_expanded(own) if isinstance(own, File) else 0) for own in pieces])
    most = min(sizes.sum() / (_PARTITIONS_PER_SLOT * slots), _LARGEST_PARTITION)
    return (pieces[run] for run in threads.cut(sizes, most))


def _read(found: Sequence[Found], reading: Reading) -> Iterator[tuple[Any, Any]]:
    name, chooser = None, Parts(reading)
    for origin, outcome in _in_runs(read_all(found, reading, in_parts=True)):
        if not isinstance(outcome, Table):
            yield outcome, None
            continue
        if outcome.name != name:
            name, chooser = outcome.name, Parts(reading)
        try:
            yield _extracted(origin, chooser.select(outcome))
        except InputError as error:
            yield Unread(outcome.name, error), None


def _read_frame(frame: Any, reading: Reading) -> Iterator[tuple[Any, Any]]:
    if reading.vectors:
        raise InputError("A Dask data frame gives texts. For its vectors, pass frame.compute().")
    yield _extracted("", Parts(reading).select(table_of(frame)))


def _in_runs(read: Iterable[tuple[Found, Iterable[Outcome]]]) -> Iterator[tuple[str, Outcome]]:
    """Documents that follow one another become one table, of about the size of a part."""
    run, size = None, 0
    for origin, outcome in ((origin.name, own) for origin, outcomes in read for own in outcomes):
        if run and (size > parts.PART_SIZE or not isinstance(outcome, DocumentTable | Skipped)):
            yield "", run
            run, size = None, 0
        if isinstance(outcome, DocumentTable):
            size += len(outcome.documents[0][1])
            if run:
                run.documents += outcome.documents
            run = run or outcome
        else:
            yield origin, outcome
    if run:
        yield "", run


def _extracted(origin: str, selection: Selection) -> tuple[_Chunk, list[EncodedTexts]]:
    table, fields = selection.table, selection.fields
    chunk = _Chunk(
        origin,
        {name: getattr(table, name) for name in _TRAITS},
        table.header,
        len(table),
        table.values(0) if table.of_files else table.numbers,
        table.rewrite is not None,
        selection.ids,
        [(own.name, own.weight, own.texts.sizes) for own in fields],
    )
    return chunk, [EncodedTexts.of(own.texts, slice(0, len(table))) for own in fields]


def _joined(kept: list[tuple[_Chunk, Handle]], again: Callable[[], Iterable[Table]]) -> Selection:
    chunks, backend = [chunk for chunk, _ in kept], backends.current()
    table = (_StreamedDocuments if chunks[0].traits["of_files"] else StreamedTable)(chunks, again)
    ids = None
    if any(own.ids is not None for own in chunks):
        ids = [id for own in chunks for id in own.ids or [None] * own.height]
    fields = [
        Field(
            name,
            weight,
            ChainedTexts([KeptTexts(backend, own, i, chunk.fields[i][2]) for chunk, own in kept]),
        )
        for i, (name, weight, _) in enumerate(chunks[0].fields)
    ]
    selection = Selection(table, ids, fields)
    if isinstance(table, _StreamedDocuments):
        table.selection = selection
    return selection


def _changed(name: str) -> InputError:
    return InputError(f"{name} has changed since it was read. Run this again.")
