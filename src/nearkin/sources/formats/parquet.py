"""Parquet."""

import contextlib
import copy
import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from nearkin.sources import parts
from nearkin.sources.columns import Reading
from nearkin.sources.files import MIB, File
from nearkin.sources.tables import ArrowTable, Table

#: Read whole, a column of long texts would be copied over and over as it grows.
_BATCH_ROWS = 2048


def read(file: File, reading: Reading) -> list[Table]:
    return list(_tables(file, math.inf))


def read_parts(file: File, reading: Reading) -> Iterator[Table]:
    return _tables(file, parts.PART_SIZE)


def row_groups(file: File) -> list[File]:
    """The file once for each of its row groups."""
    with _opened(file) as parquet:
        count = parquet.num_row_groups
    pieces = [copy.copy(file) for _ in range(count)]
    for number, piece in enumerate(pieces):
        piece.row_groups, piece.size = [number], file.size // count
    return pieces or [file]


@contextlib.contextmanager
def _opened(file: File) -> Iterator[Any]:
    whole = file.content is not None or file.compression
    with contextlib.nullcontext(pa.BufferReader(file.read())) if whole else file.open() as source:
        yield pyarrow.parquet.ParquetFile(source, buffer_size=MIB, pre_buffer=False)


def _tables(file: File, part_size: float) -> Iterator[Table]:
    with _opened(file) as parquet:
        batches: list[pa.RecordBatch] = []
        size = 0
        for batch in parquet.iter_batches(_BATCH_ROWS, file.row_groups):
            file.allowance.spend(batch.nbytes, file.name)
            batch.validate(full=True)  # the reader takes any bytes for text
            if size >= part_size:
                yield ArrowTable(file.name, pa.Table.from_batches(batches))
                batches, size = [], 0
            batches.append(batch)
            size += batch.nbytes
        yield ArrowTable(file.name, pa.Table.from_batches(batches, parquet.schema_arrow))
