"""Parquet."""

import pyarrow as pa
import pyarrow.parquet

from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.tables import ArrowTable, Table

#: Read whole, a column of long texts would be copied over and over as it grows.
_BATCH_ROWS = 2048


def read(file: File, reading: Reading) -> list[Table]:
    as_it_lies = file.content is None and not file.compression
    with pa.memory_map(file.name) if as_it_lies else pa.BufferReader(file.read()) as source:
        parquet = pyarrow.parquet.ParquetFile(source)
        batches = []
        for batch in parquet.iter_batches(_BATCH_ROWS):
            file.allowance.spend(batch.nbytes, file.name)
            batches.append(batch)
        return [ArrowTable(file.name, pa.Table.from_batches(batches, parquet.schema_arrow))]
