"""The rows that a verb returns."""

from __future__ import annotations

import abc
import collections
import functools
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from nearkin.results import display, reports, saving, views
from nearkin.results.columns import LazyColumn
from nearkin.runtime import garbage
from nearkin.runtime.arrays import Rows
from nearkin.sources.documents import Documents
from nearkin.sources.files import endings
from nearkin.text.terms import TermRules

_BATCH, _RANKED_BATCH = 1 << 14, 1 << 20
_SHOWN_ROWS = 20
#: A hit's excerpt is chosen from so much of its text.
_SEARCHED_CHARACTERS = 20_000


class Share(NamedTuple):
    """What a shared term adds to a score."""

    term: str
    share: float


class Weight(NamedTuple):
    """A term's value in a unit vector."""

    term: str
    weight: float


class Example(NamedTuple):
    """A labelled document that is near to another."""

    id: Any
    label: Any
    score: float


class Passage(NamedTuple):
    """Where two texts have the same words, in characters from 0, and the left one's."""

    left_start: int
    left_end: int
    right_start: int
    right_end: int
    text: str


class Reason(NamedTuple):
    """An item of a user's, and what it adds to another's score."""

    item: Any
    title: str | None
    share: float


class Reference(NamedTuple):
    """A column whose values are the ids of these rows, or None for the row -1."""

    documents: Documents
    rows: Rows | LazyColumn
    gaps: bool = False  #: whether a row may be -1

    def ids(self) -> NDArray[Any] | LazyColumn:
        if isinstance(self.rows, LazyColumn):
            return LazyColumn(len(self.rows), lambda which: self.documents.ids_at(self.rows[which]))
        if not self.gaps:
            return self.documents.ids_at(self.rows)
        ids = np.full(len(self.rows), None, object)
        ids[self.rows >= 0] = self.documents.ids_at(self.rows[self.rows >= 0]).tolist()
        return ids


Columns = Mapping[str, Reference | NDArray[Any] | LazyColumn | list[Any]]


class Result(Sequence[Any]):
    """Named rows: iterate over them, index them, or convert them to a data frame.

    `unread` lists the input files that could not be read, and that the result leaves out.
    """

    #: From a width in characters to a report for people, beside the rows.
    report: Callable[[int], str] | None = None
    #: The columns that a table shows, if not all.
    _shown: Collection[str] = ()
    #: The endings of the files that it can be saved as.
    endings: ClassVar[Sequence[str]] = tuple(saving.WRITERS)

    def __init__(self, columns: Columns, *read: Documents) -> None:
        self._references: dict[str, Reference] = {}
        self._columns: dict[str, Any] = {}  #: arrays, or `LazyColumn`s
        for name, own in columns.items():
            if isinstance(own, Reference):
                self._references[name] = own
                own = own.ids()
            elif isinstance(own, list):
                own = np.fromiter(own, object, len(own))
            self._columns[name] = own
        self._inputs: list[str] = []
        self.unread: list[str] = []
        for documents in read:
            self._inputs += documents.paths
            self.unread += documents.unread

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    @overload
    def __getitem__(self, index: int) -> Any: ...

    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            row = range(len(self))[index]
            return self[row : row + 1][0]
        cells = [column[index].tolist() for column in self._columns.values()]
        # As a named tuple's `_make` does, without a call of Python code for each row.
        kinds = itertools.repeat(_row_type(self.fields))
        with garbage.paused():
            return list(map(tuple.__new__, kinds, zip(*cells, strict=True)))

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]

    def to_arrow(self) -> Any:
        """A `pyarrow.Table`."""
        import pyarrow as pa

        return pa.table({name: saving.arrow_array(self._plain(name)) for name in self.fields})

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`. pandas must be installed."""
        import pandas as pd

        columns = {name: self._plain(name) for name in self.fields}
        for name, own in self._references.items():
            if own.gaps:  # pandas would turn whole numbers with gaps into floats
                columns[name] = pd.Series(columns[name], dtype=object)
        return pd.DataFrame(columns)

    def to_polars(self) -> Any:
        """A `polars.DataFrame`. Polars must be installed."""
        import polars as pl

        return pl.from_arrow(self.to_arrow())

    def records(self) -> Iterator[dict[str, Any]]:
        """The rows as dictionaries of plain values."""
        for start in range(0, len(self), _BATCH):
            yield from self._records(slice(start, start + _BATCH), self.fields)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rows, whole or not at all, in the format that `path` ends with."""
        saving.check_target(path, self._inputs, self.endings)
        self._write(path, endings(os.fspath(path))[0])

    def table(self, most: int | None = None, width: int = 120) -> str:
        """The first rows as aligned text, with a snippet of each document."""
        return display.text_table(self._cells(most), len(self), width)

    def __repr__(self) -> str:
        return self.table(_SHOWN_ROWS)

    def _repr_html_(self) -> str:
        return display.html_table(self._cells(_SHOWN_ROWS), len(self))

    def _write(self, path: saving.Target, ending: str) -> None:
        saving.save(path, saving.Sheet(self.fields, self.records(), report=True))

    def _records(self, which: slice | Rows, fields: Sequence[str]) -> list[dict[str, Any]]:
        cells = [self._plain(name, which) for name in fields]
        rows = zip(*(own if isinstance(own, list) else own.tolist() for own in cells), strict=True)
        return _as_dicts(fields, rows)

    def _carded(self, which: Rows, cards: views.Cards) -> list[dict[str, Any]]:
        """These rows for a view, with cards in place of ids."""
        records = self._records(
            which, [own for own in self._shown or self.fields if own in self.fields]
        )
        for name, (documents, rows, _) in self._references.items():
            for record, card in zip(
                records, cards.of(documents, rows[which].tolist()), strict=True
            ):
                record[name] = card
                cards.terms[card] |= {own["term"] for own in record.get("terms", ())}
        return records

    def _plain(self, name: str, rows: slice | Rows = slice(None)) -> Any:
        column = self._columns[name][rows]
        if name in ("terms", "nearest", "passages", "because"):
            return [_as_dicts(items[0]._fields, items) if items else [] for items in column]
        return column.tolist() if column.dtype == object else column

    def _glance(self, most: int | None) -> slice | Rows:
        """The rows that a table shows."""
        return slice(most)

    def _cells(self, most: int | None) -> list[display.Column]:
        shown, which = [], self._glance(most)
        for name, column in self._columns.items():
            if self._shown and name not in self._shown:
                continue
            shown.append(display.column(name, column[which].tolist()))
            documents, rows, _ = self._references.get(name, (None, column, False))
            if documents and documents.fields and not documents.images:
                texts = [documents.text(row) if row >= 0 else "" for row in rows[which].tolist()]
                shown.append(display.snippets(texts))
        return shown


class Drawn(Result):
    """A result that the page can draw, and that can be saved as an HTML report."""

    endings = (*Result.endings, *reports.ENDINGS)

    def __init__(self, columns: Columns, *read: Documents, rules: TermRules | None = None) -> None:
        """`rules` are those of the column `terms`."""
        super().__init__(columns, *read)
        self._rules = rules

    @abc.abstractmethod
    def view(self) -> views.View:
        """What the page needs to draw it."""

    def _write(self, path: saving.Target, ending: str) -> None:
        if ending in reports.ENDINGS:
            reports.save_report(path, self.view())
        else:
            super()._write(path, ending)


class Links(Drawn):
    """Pairs of a `left` and a `right` document."""

    _kind = "pairs"

    def view(self) -> views.View:
        cards, scores = views.Cards(), self._columns["score"]
        best, linked = np.zeros(0, np.int64), 0
        for start in range(0, len(self), _RANKED_BATCH):
            own = scores[start : start + _RANKED_BATCH]
            order = np.argsort(-np.append(scores[best], own), kind="stable")[: views.MOST_ROWS]
            best = np.append(best, start + np.arange(len(own)))[order]
            linked += int(np.count_nonzero(own))
        return {
            "kind": self._kind,
            "total": len(self),
            "linked": linked,
            "rows": self._carded(best, cards),
            "cards": cards.listed(rules=self._rules),
        }


class Hits(Result):
    """The documents that a search has found."""

    def view(self, terms: Collection[str], rules: TermRules) -> views.View:
        """What the page needs to draw it, with `terms` marked."""
        cards = views.Cards()
        rows = self._carded(np.arange(len(self)), cards)
        listed = cards.listed(_SEARCHED_CHARACTERS, pictures=False)
        return {"rows": rows, "cards": [views.excerpted(own, terms, rules) for own in listed]}


class Summary(Result):
    """A single row, whose fields are attributes of the result too."""

    def __init__(self, fields: Mapping[str, Any], unread: Sequence[str] = ()) -> None:
        super().__init__({name: [value] for name, value in fields.items()})
        self.unread = list(unread)

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_columns", ()):
            return self._columns[name][0]
        raise AttributeError(name)

    def table(self, most: int | None = None, width: int = 120) -> str:
        """A line for each field."""
        return display.listing(self[0]._asdict())


def _as_dicts(fields: Sequence[str], rows: Iterable[Any]) -> list[dict[str, Any]]:
    return list(map(dict, map(zip, itertools.repeat(fields), rows)))


@functools.cache
def _row_type(fields: tuple[str, ...]) -> Any:
    def reduce(row: Any) -> Any:
        return _unpickle_row, (fields, tuple(row))

    bases = (collections.namedtuple("Row", fields),)
    return type("Row", bases, {"__slots__": (), "__reduce__": reduce})


def _unpickle_row(fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _row_type(fields)(*values)
