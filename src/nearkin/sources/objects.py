"""Python objects as tables. pandas, Polars and SciPy are recognised without importing them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.sources import numbers
from nearkin.sources.images import as_document
from nearkin.sources.tables import (
    ArrowTable,
    FrameTable,
    GridTable,
    MatrixTable,
    RecordTable,
    Table,
    TextTable,
    as_text,
)
from nearkin.sources.texts import Texts

_NAME = "the source"
_LONGEST_PATH = 4096


def table_of(source: Any) -> Table:
    """Any source but a path."""
    library = type(source).__module__.partition(".")[0]
    if isinstance(source, str | bytes):
        raise InputError(
            f"The source is a single string, {source[:60]!r}. Pass pathlib.Path(...) to read a "
            "file or folder, or a list of strings for texts."
        )
    if library == "scipy" or (isinstance(source, np.ndarray) and source.dtype.kind not in "OUST"):
        return MatrixTable(_NAME, numbers.checked(source, _NAME))
    if library == "pandas" and hasattr(source, "columns"):
        return FrameTable(_NAME, source)
    if library == "polars":
        source = (source.collect() if hasattr(source, "collect") else source).to_arrow()
    if library in ("polars", "pyarrow"):
        import pyarrow as pa

        if isinstance(source, pa.Array | pa.ChunkedArray):
            source = pa.table([source], ["text"])
        return ArrowTable(_NAME, pa.table(source))
    if isinstance(source, Mapping):
        return _from_mapping(source)
    if not isinstance(source, Iterable):
        raise InputError(
            f"A source cannot be {source!r}. Pass a pathlib.Path, a list of strings or of dicts, "
            "a data frame or a matrix."
        )
    items: Any = source
    return _from_items(items.tolist() if hasattr(items, "tolist") else list(items))


def plain_texts(source: Any) -> Texts:
    """One column of texts, for an estimator."""
    table = table_of(source)
    if isinstance(table, MatrixTable) or len(table.header) != 1:
        raise InputError("Expected one column of texts, such as a list of strings.")
    return table.texts([0])


def refuse_file_names(texts: Iterable[Any], remedy: str) -> None:
    """Comparing files' names instead of their contents would give a plausible wrong answer."""
    first = None
    for text in texts:
        if not (isinstance(text, str) and len(text) < _LONGEST_PATH and os.path.isfile(text)):
            return
        first = first or text
    if first:
        raise InputError(f"{first!r} names a file, but a string is taken as text. {remedy}")


def _from_mapping(source: Mapping[Any, Any]) -> Table:
    """Columns by name, or texts by id."""
    columns = list(source.values())
    sized = [isinstance(own, Sized) and not isinstance(own, str | bytes) for own in columns]
    if not any(sized):
        return GridTable(_NAME, ["id", "text"], list(source.items()))
    if not all(sized) or any(isinstance(own, Mapping) for own in columns):
        raise InputError("A dict as a source holds texts by id, or columns by name.")
    columns = [own.to_pylist() if hasattr(own, "to_pylist") else own for own in columns]
    if len({len(column) for column in columns}) > 1:
        raise InputError("The source's columns differ in length.")
    return GridTable(_NAME, [str(name) for name in source], list(zip(*columns, strict=True)))


def _from_items(items: list[Any]) -> Table:
    kinds = set(map(type, items))
    if kinds <= {str}:
        return TextTable(_NAME, items)
    if all(kind.__module__.startswith("PIL.") for kind in kinds):
        return TextTable(_NAME, list(map(as_document, items)))
    if any(issubclass(kind, Mapping) for kind in kinds):
        if all(issubclass(kind, Mapping) or kind is type(None) for kind in kinds):
            return RecordTable(_NAME, [dict(item or {}) for item in items])
    elif all(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
        try:
            matrix = np.array(items)
        except ValueError:
            raise InputError("The source's rows differ in length, so they are no matrix.") from None
        return MatrixTable(_NAME, numbers.checked(matrix, _NAME))
    for row, item in enumerate(items):
        if not (isinstance(item, str | bytes | int | float | np.number) or as_text(item) == ""):
            raise InputError(
                f"Item {row} of the source is a {type(item).__name__}. Pass all strings, all "
                "dicts or all paths."
            )
    return TextTable(_NAME, list(map(as_text, items)))
