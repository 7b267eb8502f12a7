"""What every source comes to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nearkin.errors import InputError
from nearkin.sources.tables import Table
from nearkin.sources.texts import Texts


class Field(NamedTuple):
    """A text of each document that becomes a vector of its own."""

    name: str
    weight: float
    texts: Texts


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

    def __len__(self) -> int:
        return len(self.ids)

    def __bool__(self) -> bool:
        return True

    def text(self, row: int) -> str:
        return " | ".join(own.texts[row] for own in self.fields)

    def rows_of(self, ids: Sequence[Any]) -> list[int]:
        """Find rows by id. 7 and "7" are the same id."""
        rows = {str(own): row for row, own in enumerate(self.ids)}
        for wanted in ids:
            if str(wanted) not in rows:
                some = ", ".join(map(str, self.ids[:3]))
                raise InputError(f"No document has the id {wanted!r}. The ids are like: {some}")
        return [rows[str(wanted)] for wanted in ids]
