"""Parquet."""

import math
from collections.abc import Iterator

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


def _tables(file: File, part_size: float) -> Iterator[Table]:
    as_it_lies = file.content is None and not file.compression
    with pa.OSFile(file.name) if as_it_lies else pa.BufferReader(file.read()) as source:
        parquet = pyarrow.parquet.ParquetFile(source, buffer_size=MIB, pre_buffer=False)
        batches: list[pa.RecordBatch] = []
        size = 0
        for batch in parquet.iter_batches(_BATCH_ROWS):
            file.allowance.spend(batch.nbytes, file.name)
            if size >= part_size:
                yield ArrowTable(file.name, pa.Table.from_batches(batches))
                batches, size = [], 0
            batches.append(batch)
            size += batch.nbytes
        yield ArrowTable(file.name, pa.Table.from_batches(batches, parquet.schema_arrow))
