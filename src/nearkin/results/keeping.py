"""Writes the rows that `dedup` keeps, with every column and value as they came."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import OutputError
from nearkin.results import saving
from nearkin.results.matrices import MATRIX_ENDINGS, save_matrix
from nearkin.runtime.arrays import Rows
from nearkin.sources import numbers
from nearkin.sources.documents import Documents
from nearkin.sources.files import endings
from nearkin.sources.tables import MatrixTable, Table

Part = tuple[Table, Rows]


def keeper(path: saving.Target, documents: Documents) -> Callable[[NDArray[np.bool_]], None]:
    """Check now that the rows can go to `path`. Returns a function that takes which to keep."""
    name, tables = os.fspath(path), documents.tables
    saving.check_target(name, documents.paths, None)
    ending = endings(name)[0]
    files = [table.of_files for table in tables]
    into_folder = documents.folders or os.path.isdir(name) or name.endswith(os.sep)

    write: Callable[[list[Part]], None]
    if tables and all(files):
        if ending in MATRIX_ENDINGS or os.path.isdir(name) or name.endswith(os.sep):
            raise OutputError(
                f"For documents, --keep writes a list of paths. {name} cannot hold it."
            )
        write = lambda parts: _write_paths(name, parts, documents.unread)  # noqa: E731
    elif ending in saving.WRITERS or ending in MATRIX_ENDINGS:
        _check_writable(name, tables, ending)
        write = lambda parts: _write_file(name, parts, ending)  # noqa: E731
    elif len(tables) == 1 and not into_folder:
        _check_writable(name, tables, tables[0].ending)
        write = lambda parts: _write_file(name, parts, tables[0].ending)  # noqa: E731
    else:
        _check_shards(name, tables)
        write = lambda parts: _write_shards(name, parts)  # noqa: E731

    def keep(kept: NDArray[np.bool_]) -> None:
        edges = itertools.pairwise(itertools.accumulate(map(len, tables), initial=0))
        write([(own, np.flatnonzero(kept[a:b])) for own, (a, b) in zip(tables, edges, strict=True)])

    return keep


def _check_writable(name: str, tables: list[Table], ending: str) -> None:
    if ending in MATRIX_ENDINGS:
        possible = all(isinstance(table, MatrixTable) for table in tables)
    else:
        possible = ending in saving.WRITERS or all(table.rewrite for table in tables)
    if not possible:
        raise OutputError(
            f"These rows cannot be written to {name} as {ending or 'they came'}. End the name with "
            f"one of {', '.join(saving.WRITERS)}."
        )


def _check_shards(name: str, tables: list[Table]) -> None:
    single = f"To write one file instead, end the name with one of {', '.join(saving.WRITERS)}."
    if os.path.exists(name) and (not os.path.isdir(name) or os.listdir(name)):
        raise OutputError(f"{name} is in the way: the kept shards need a new or empty folder.")
    shards = [table.shard for table in tables]
    if any(table.of_files or not table.shard for table in tables):
        raise OutputError(f"The source is not a set of record files to write to {name}. {single}")
    if len(set(shards)) < len(shards):
        raise OutputError(f"Two of the source's tables would have one name in {name}. {single}")
    for table in tables:
        _check_writable(name, [table], table.ending)


def _write_paths(name: str, parts: list[Part], unread: list[str]) -> None:
    """A file that could not be read is no known duplicate, so it is listed too."""
    kept = [path for table, rows in parts for path in map(table.values(0).__getitem__, rows)]
    paths = list(dict.fromkeys(kept + unread))
    if endings(name)[0] in saving.WRITERS:
        saving.save(name, saving.Sheet(["path"], ({"path": path} for path in paths), report=True))
        return
    if broken := next((path for path in paths if "\n" in path or "\r" in path), None):
        raise OutputError(
            f"The name {broken!r} holds a line break. End {name} with .jsonl instead."
        )
    with saving.writing(name) as stream:
        stream.write(b"".join(os.fsencode(path) + b"\n" for path in paths))


def _write_file(name: str, parts: list[Part], ending: str) -> None:
    if ending in MATRIX_ENDINGS:
        matrices = [(table, rows) for table, rows in parts if isinstance(table, MatrixTable)]
        ids = [table.ids[row] for table, rows in matrices if table.ids for row in rows]
        matrix = numbers.stacked([table.matrix[rows] for table, rows in matrices])
        save_matrix(name, ending, matrix, **({"ids": ids} if ids else {}))
        return
    with saving.writing(name) as stream:
        schema = parts[0][0].schema if parts else None
        if ending == ".parquet" and schema and all(table.schema == schema for table, _ in parts):
            pieces: Any = (piece for table, rows in parts for piece in table.pieces(rows))
            saving.write_arrow(stream, schema, (table.arrow.take(rows) for table, rows in pieces))
            return
        # Files of these formats are still one when put end to end.
        joinable = len(parts) == 1 or ending in (".jsonl", ".ndjson")
        if joinable and all(table.rewrite and table.ending == ending for table, _ in parts):
            stream.writelines(own for table, rows in parts for own in table.rewritten(rows))
        else:
            fields = list(dict.fromkeys(key for table, _ in parts for key in table.keys))
            records = (record for table, rows in parts for record in table.records(rows))
            saving.WRITERS[ending](stream, saving.Sheet(fields, records, report=False))


def _write_shards(name: str, parts: list[Part]) -> None:
    with saving.replacing(name) as draft:
        os.mkdir(draft)
        for table, rows in parts:
            shard = os.path.join(draft, table.shard)
            os.makedirs(os.path.dirname(shard), exist_ok=True)
            _write_file(shard, [(table, rows)], table.ending)
