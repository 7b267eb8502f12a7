"""Parquet."""

import pyarrow as pa
import pyarrow.parquet

from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.tables import ArrowTable, Table


def read(file: File, reading: Reading) -> list[Table]:
    parquet = pyarrow.parquet.ParquetFile(pa.BufferReader(file.read()))
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    file.allowance.spend(sum(group.total_byte_size for group in groups), file.name)
    return [ArrowTable(file.name, parquet.read())]
