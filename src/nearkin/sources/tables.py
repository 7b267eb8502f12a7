"""Rows under a header, whatever they were read from."""

from __future__ import annotations

import abc
import collections
import datetime
import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.runtime.arrays import Rows
from nearkin.sources.texts import ArrowTexts, ListTexts, Texts


class Section(NamedTuple):
    """Rows that come from one file."""

    name: str
    separator: str


class Table(abc.ABC):
    """Columns go by position, since a header may repeat a name or leave one out."""

    name: str  #: for messages and ids
    header: list[str]
    #: The ending of the format that it came in, such as `.csv`.
    ending: str = ""
    #: Whether people type this format's header themselves, and so may leave it out.
    typed: bool = False
    #: What stands between the cells of a text file.
    separator: str = ""
    #: What its rows are known by if they have no ids, where that is not 1, 2, 3.
    numbers: Sequence[int] = ()
    #: Its path within the source folder.
    shard: str = ""
    #: Whether it holds every row of its file, and not just those that damage has spared.
    whole: bool = True
    #: Of an index: its `Documents`, whose ids and texts were chosen when they were added.
    stored: Any = None
    #: Writes these rows in the format that it came in, where plain records would lose something.
    rewrite: Callable[[Rows], bytes] | None = None
    #: Its columns' types, if it came as Arrow.
    schema: Any = None

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def values(self, column: int, stop: int | None = None) -> list[Any]:
        """A column's cells as they came."""

    @abc.abstractmethod
    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        """These rows as they came, under `keys`."""

    def pieces(self, rows: Rows) -> Iterator[tuple[Table, Rows]]:
        """These ascending rows, as those of tables that are in memory."""
        yield self, rows

    def rewritten(self, rows: Rows) -> Iterator[bytes]:
        return (part.rewrite(own) for part, own in self.pieces(rows) if part.rewrite)

    def texts(self, columns: Sequence[int]) -> Texts:
        """These columns' cells as text, each on a line of its own."""
        return ListTexts(as_lines([self.values(column) for column in columns]))

    def coded(self, column: int) -> tuple[Rows, list[Any]]:
        """Each row's place among the column's distinct cells, and those in order of appearance."""
        cells = self.values(column)
        if not set(map(type, cells)) <= {str, int, float}:
            cells = [own if isinstance(own, Hashable) else as_text(own) for own in cells]
        codes = collections.defaultdict[Any, int](itertools.count().__next__)
        return np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells)), list(codes)

    def sections(self) -> tuple[Iterable[int], dict[int, Section]]:
        """Each row's section, and the sections by number."""
        return itertools.repeat(0), {0: Section(self.name, self.separator)}

    @functools.cached_property
    def of_files(self) -> bool:
        """Whether each row is a file: its path and its text."""
        return self.header == ["path", "text"] and bool(
            self.stored or isinstance(self, DocumentTable)
        )

    @functools.cached_property
    def derived(self) -> dict[Any, Any]:
        """A place to keep what has been worked out from the cells."""
        return {}

    @property
    def keys(self) -> list[str]:
        """The header, with a distinct name for every column."""
        keys: dict[str, None] = {}
        for number, name in enumerate(self.header, 1):
            key = name or f"column {number}"
            while key in keys:
                key += f" ({number})"
            keys[key] = None
        return list(keys)

    def find(self, name: str) -> int | None:
        """The column of this name: as written, or else in any case and spacing."""
        found = [i for i, own in enumerate(self.header) if own == name]
        found = found or [i for i, own in enumerate(self.keys) if loosely(own) == loosely(name)]
        if len(found) > 1:
            numbers = " and ".join(str(i + 1) for i in found)
            raise InputError(f"{self.name}: columns {numbers} are both named {name!r}. Rename one.")
        return found[0] if found else None

    def require(self, name: str) -> int:
        column = self.find(name)
        if column is None:
            raise InputError(f"{self.name} has no column {name!r}. {self.listing()}")
        return column

    def listing(self) -> str:
        shown = [repr(key if len(key) < 40 else key[:37] + "...") for key in self.keys[:30]]
        return f"Its columns are: {', '.join(shown)}{', ...' * (len(self.header) > 30)}."


class GridTable(Table):
    """Lists of cells, each as long as the header."""

    def __init__(self, name: str, header: list[str], rows: Sequence[Sequence[Any]]) -> None:
        self.name, self.header, self.rows = name, header, rows

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        return [row[column] for row in itertools.islice(self.rows, stop)]

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        keys = self.keys
        return (dict(zip(keys, self.rows[row], strict=True)) for row in rows.tolist())


class FrameTable(Table):
    """A pandas data frame."""

    def __init__(self, name: str, frame: Any) -> None:
        self.name, self.header, self._frame = name, list(map(str, frame.columns)), frame

    def __len__(self) -> int:
        return len(self._frame)

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        return list(self._frame.iloc[:stop, column].tolist())

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        keys, cells = self.keys, self._frame.iloc[rows].itertuples(index=False, name=None)
        return (
            (dict(zip(keys, row, strict=True)) for row in cells) if keys else iter([{}] * len(rows))
        )

    def coded(self, column: int) -> tuple[Rows, list[Any]]:
        if self._frame.dtypes.iloc[column] == np.dtype(object):  # whose cells may be lists
            return super().coded(column)
        codes, cells = self._frame.iloc[:, column].factorize(use_na_sentinel=False)
        return codes, cells.tolist()


class TextTable(Table):
    """Just texts."""

    def __init__(self, name: str, strings: list[str]) -> None:
        self.name, self.header, self._strings = name, ["text"], strings

    def __len__(self) -> int:
        return len(self._strings)

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        return self._strings if stop is None else self._strings[:stop]

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        return ({"text": self._strings[row]} for row in rows.tolist())

    def texts(self, columns: Sequence[int]) -> Texts:
        return ListTexts(self._strings)


class MatrixTable(Table):
    """Ready vectors, and their ids if they came with any."""

    def __init__(self, name: str, matrix: Any, ids: list[Any] | None = None) -> None:
        if ids is not None and len(ids) != matrix.shape[0]:
            raise InputError(f"{name} has {len(ids):,} ids for {matrix.shape[0]:,} rows.")
        self.name, self.matrix, self.ids = name, matrix, ids
        self.header = ["vector"] if ids is None else ["id", "vector"]

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        return [record[self.header[column]] for record in self.records(np.arange(len(self))[:stop])]

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        for row in rows.tolist():
            own = self.matrix[[row]]
            vector = (own if isinstance(own, np.ndarray) else own.toarray())[0].tolist()
            yield (
                {"vector": vector} if self.ids is None else {"id": self.ids[row], "vector": vector}
            )


class DocumentTable(GridTable):
    """Files that are one document each: their paths and texts."""

    def __init__(self, name: str, text: str) -> None:
        self.documents = [(name, text)]
        super().__init__(name, ["path", "text"], self.documents)


class RecordTable(Table):
    """Dictionaries, which need not all have the same keys."""

    def __init__(self, name: str, records: list[dict[Any, Any]]) -> None:
        keys = dict.fromkeys(itertools.chain.from_iterable(records))
        if not all(type(key) is str for key in keys):
            records = [{str(key): own for key, own in record.items()} for record in records]
        self.name, self.header, self._records = name, list(dict.fromkeys(map(str, keys))), records

    @property
    def keys(self) -> list[str]:
        return self.header

    def __len__(self) -> int:
        return len(self._records)

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        key = self.header[column]
        return [record.get(key) for record in itertools.islice(self._records, stop)]

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        return (self._records[row] for row in rows.tolist())


class ArrowTable(Table):
    def __init__(self, name: str, table: Any) -> None:
        self.name, self.arrow, self.header = name, table, list(table.column_names)
        self.schema = table.schema

    def __len__(self) -> int:
        return int(self.arrow.num_rows)

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        return self._cells(self.arrow.column(column)[:stop])

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        for batch in self.arrow.take(rows).rename_columns(self.keys).to_batches(1 << 14):
            yield from self._cells(batch)

    def _cells(self, arrow: Any) -> list[Any]:
        """Arrow holds values that Python cannot, such as dates past the year 9999."""
        try:
            return list(arrow.to_pylist())
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"{self.name} has a value that cannot be read ({error}). Correct it, or leave "
                "its column out."
            ) from None

    def coded(self, column: int) -> tuple[Rows, list[Any]]:
        import pyarrow as pa

        cells = self.arrow.column(column)
        if pa.types.is_nested(cells.type) or pa.types.is_dictionary(cells.type) or not len(cells):
            return super().coded(column)
        coded = cells.combine_chunks().dictionary_encode("encode")
        return np.from_dlpack(coded.indices).astype(np.int64), self._cells(coded.dictionary)

    def texts(self, columns: Sequence[int]) -> Texts:
        import pyarrow as pa

        cells = [self.arrow.column(column) for column in columns]
        if any(own.type not in (pa.string(), pa.large_string()) for own in cells):
            return super().texts(columns)
        return ArrowTexts(cells)


def printable(name: str) -> str:
    """A file's name, with any bytes that are not text written as escapes."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


@functools.lru_cache(maxsize=1024)
def loosely(name: str) -> str:
    """A column's name without its case and spacing."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def plainly(text: str) -> str:
    """A value without its case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def as_lines(columns: list[list[Any]]) -> list[str]:
    """Each row's cells as one text, a line each."""
    cells = list(map(as_texts, columns))
    return cells[0] if len(cells) == 1 else list(map("\n".join, zip(*cells, strict=True)))


def as_texts(values: list[Any]) -> list[str]:
    kinds = set(map(type, values))
    return values if kinds <= {str} else list(map(str if kinds == {int} else as_text, values))


def as_text(value: Any) -> str:
    """A cell as people would read it. Spreadsheets and pandas store 7 as 7.0, and a gap as NaN."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, dict):
        return as_text(list(value.values()))
    if isinstance(value, list | tuple | np.ndarray):
        return "\n".join(map(as_text, value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)
