"""What every source comes to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.options import Options
from nearkin.runtime.arrays import Rows
from nearkin.sources.images import ImageText, data_address
from nearkin.sources.tables import Table
from nearkin.sources.texts import Texts


class Field(NamedTuple):
    """A text of each document that becomes a vector of its own."""

    name: str
    weight: float
    texts: Texts
    columns: Sequence[int] = ()  #: of its table; their cells are the text's lines


class Encodings(Protocol):
    """Where what a network makes of texts and images is kept, by keys."""

    def find(self, keys: Sequence[bytes]) -> dict[bytes, bytes]: ...

    def keep(self, encodings: Mapping[bytes, bytes]) -> None: ...


@dataclass
class Documents:
    """Rows with ids, and either texts or ready vectors."""

    ids: Sequence[Any]
    fields: list[Field]
    matrix: Any = None  #: a NumPy array or SciPy CSR matrix of finite numbers
    dimensions: Sequence[str] = ()  #: names for the matrix's columns
    tables: list[Table] = field(default_factory=list)  #: the rows as they came, end to end
    paths: list[str] = field(default_factory=list)  #: every file that was opened
    folders: bool = False  #: whether any part of the source is a folder
    unread: list[str] = field(default_factory=list)  #: names of files that could not be read
    #: Of an index: the options that its documents were added with.
    recorded: Options = field(default_factory=Options)
    encodings: Encodings | None = None  #: of an index

    def __len__(self) -> int:
        return len(self.ids)

    def __bool__(self) -> bool:
        return True

    @property
    def images(self) -> bool:
        """Whether the texts stand for images."""
        return bool(self.fields and len(self) and isinstance(self.fields[0].texts[0], ImageText))

    def text(self, row: int) -> str:
        return " | ".join(own.texts[row] for own in self.fields)

    def texts(self, rows: Rows) -> Iterator[str]:
        return map(" | ".join, zip(*(own.texts.each(rows) for own in self.fields), strict=True))

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        """The cells of these ascending rows, as they came."""
        start = 0
        for table in self.tables:
            first, after = rows.searchsorted([start, start + len(table)])
            yield from table.records(rows[first:after] - start)
            start += len(table)

    def picture(self, row: int) -> str | None:
        """A small copy of an image as a data address, unless its pixels cannot be had."""
        return data_address(self.fields[0].texts[row])

    def ids_at(self, rows: Rows) -> NDArray[Any]:
        if isinstance(self.ids, range):
            return rows
        if len(rows) < len(self.ids):
            return np.fromiter(map(self.ids.__getitem__, rows.tolist()), object, len(rows))
        return np.fromiter(self.ids, object, len(self.ids))[rows]

    def find(self, ids: Sequence[str]) -> dict[str, int]:
        """The rows of those of the ids that exist."""
        wanted = set(ids)
        return {own: row for row, own in enumerate(map(str, self.ids)) if own in wanted}

    def rows_of(self, ids: Sequence[Any]) -> list[int]:
        """Find rows by id. 7 and "7" are the same id."""
        rows = self.find(list(map(str, ids)))
        for wanted in ids:
            if str(wanted) not in rows:
                some = ", ".join(map(str, self.ids[:3]))
                raise InputError(f"No document has the id {wanted!r}. The ids are like: {some}")
        return [rows[str(wanted)] for wanted in ids]
