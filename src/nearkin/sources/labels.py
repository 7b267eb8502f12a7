"""Each document's label: from a column, from the folder that it lies in, or from a list."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Sequence, Sized
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows
from nearkin.sources.documents import Documents
from nearkin.sources.tables import Table, as_text, as_texts, plainly

USUAL_COLUMN = "label"
_UNKNOWN = ("", "?")


class Labels(NamedTuple):
    codes: Rows  #: by document: the position of its label among `names`, or -1
    names: list[Any]  #: in order of appearance
    samples: Rows  #: by label: a document that spells it as `names` does
    depth: int = -1  #: which part of a document's path is its label, if any is

    def at(self, codes: Rows) -> list[Any]:
        names = [*self.names, None]
        return [names[code] for code in codes.tolist()]


def read_labels(documents: Documents, label: Any) -> Labels:
    """`label` names a column, or lists the labels. Case and spacing make no difference, and a
    label takes its commonest spelling."""
    cells, depth = _cells(documents, label)
    if not {list, tuple, dict, np.ndarray}.isdisjoint(map(type, cells)):
        several = (own for own in cells if isinstance(own, Sized) and not isinstance(own, str))
        if (mixed := next((own for own in several if len(own) > 1), None)) is not None:
            raise InputError(f"A document has the labels {mixed!s:.60}, and classify needs one.")
    spellings = list(map(str.strip, as_texts(list(cells))))
    firsts = dict(zip(reversed(spellings), reversed(range(len(spellings))), strict=True))
    samples: dict[str, int] = {}
    for spelling, _ in collections.Counter(spellings).most_common():
        if spelling not in _UNKNOWN:
            samples.setdefault(plainly(spelling), firsts[spelling])
    order = dict.fromkeys(
        plainly(own) for own in sorted(firsts, key=firsts.__getitem__) if own not in _UNKNOWN
    )
    numbers = {plain: number for number, plain in enumerate(order)}
    by_spelling = {spelling: numbers.get(plainly(spelling), -1) for spelling in firsts}
    codes = np.fromiter(map(by_spelling.__getitem__, spellings), np.int64, len(spellings))
    rows = [samples[plain] for plain in order]
    return Labels(codes, [_name(cells[row]) for row in rows], np.array(rows, np.int64), depth)


def names_at(table: Table, samples: Rows, depth: int, label: str | None) -> list[Any]:
    """The `names` that `read_labels` gave, without reading every row's label."""
    if not len(samples):
        return []
    if depth >= 0:
        paths = _paths(table)
        return [PurePath(paths[row]).parts[depth].strip() for row in samples.tolist()]
    rows, key = np.sort(samples), table.keys[table.require(label or USUAL_COLUMN)]
    records = dict(zip(rows.tolist(), table.records(rows), strict=True))
    return [_name(records[row][key]) for row in samples.tolist()]


def _name(cell: Any) -> Any:
    """Numbers stay numbers. pandas makes floats of whole ones in a column that has gaps."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if isinstance(cell, int | float) else as_text(cell).strip()


def _cells(documents: Documents, label: Any) -> tuple[Sequence[Any], int]:
    if not (label is None or isinstance(label, str)):
        given = label.to_pylist() if hasattr(label, "to_pylist") else list(label)
        if len(given) != len(documents):
            counts = (
                feedback.counted(len(given), "label"),
                feedback.counted(len(documents), "document"),
            )
            raise InputError(f"There are {counts[0]} for {counts[1]}. Give one for each.")
        return given, -1
    tables = [table for table in documents.tables if len(table)]
    columns = [table.find(label or USUAL_COLUMN) for table in tables]
    if label is None and all(column is None for column in columns) and tables:
        by_folder = _folders([path for table in tables for path in _paths(table)])
        if by_folder:
            return by_folder
    if tables and all(column is None for column in columns):
        hint = "Name it with --label, or put the documents in a subfolder for each label."
        raise InputError(
            f"{tables[0].name} has no column {label or USUAL_COLUMN!r}. {hint} "
            + tables[0].listing()
        )
    cells = (
        [None] * len(own) if at is None else own.values(at)
        for own, at in zip(tables, columns, strict=True)
    )
    return [cell for own in cells for cell in own], -1


def _paths(table: Table) -> list[str]:
    """Each row's file."""
    paths = table.values(0) if table.of_files else [""] * len(table)
    if all(paths):
        return paths
    by_row, files = table.sections()  # an index may have both documents and tables' rows
    return [
        path or (files[own].name if own in files else "")
        for path, own in zip(paths, by_row, strict=False)
    ]


def _folders(paths: list[str]) -> tuple[list[str], int] | None:
    """The first folder in which the paths differ. A file above it has no label."""
    folders = {path: PurePath(path).parts[:-1] for path in set(paths) - {""}}
    levels = (len(set(level)) == 1 for level in zip(*folders.values(), strict=False))
    depth = len(list(itertools.takewhile(bool, levels)))
    names = ["".join(folders.get(path, ())[depth : depth + 1]) for path in paths]
    return (names, depth) if any(names) else None
