"""A column's cells, read as the numbers or dates that people wrote."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Floats
from nearkin.sources import dates, numbers
from nearkin.sources.tables import Section, Table, as_text

#: The section of the cells that are numbers already, and follow no file's way of writing them.
_TYPED = -1
_SAMPLE = 100


class Cells:
    """The distinct values, as `texts`. Item i is the value `codes[i]` in the row `rows[i]`; a cell
    that is a list has an item for each of its own. A table without the column has blanks."""

    def __init__(self, table: Table, name: str) -> None:
        column = table.find(name)
        cells = [None] * len(table) if column is None else table.values(column)
        items = [(own or [None]) if isinstance(own, list | tuple) else [own] for own in cells]
        by_row, self._sections = table.sections()
        values = (
            (_TYPED if isinstance(item, int | float) else section, as_text(item).strip())
            for own, section in zip(items, by_row, strict=False)
            for item in own
        )
        known: dict[tuple[int, str], int] = {}
        self.codes = np.fromiter((known.setdefault(own, len(known)) for own in values), np.int64)
        self.rows = np.repeat(np.arange(len(cells)), list(map(len, items)))
        self.texts, self._section_of = [text for _, text in known], [own for own, _ in known]
        self.height, self._name, self.place = len(cells), name, f"{table.name}, column {name!r}"

    @classmethod
    def of(cls, table: Table, name: str) -> Cells:
        if (cls, name) not in table.derived:
            table.derived[cls, name] = cls(table, name)
        return table.derived[cls, name]

    @functools.cached_property
    def are_dates(self) -> bool:
        filled = list(filter(None, self.texts))
        sample = filled[:: len(filled) // _SAMPLE + 1]
        return 2 * sum(map(dates.looks_like_one, sample)) > len(sample)

    @functools.cached_property
    def numbers(self) -> Floats:
        """By value; NaN for any that is none."""
        return self._read(lambda texts, own: numbers.read_cells(texts, own.name, own.separator))

    @functools.cached_property
    def moments(self) -> Floats:
        """By value, in seconds since 1970; NaN for any that is no date."""
        return self._read(lambda texts, own: dates.timestamps(texts, own.name))

    def times(self) -> Floats:
        """By row, for a column that must be dates, and so may hold counts of seconds or days."""
        written = np.array([dates.is_number(text) for text in self.texts], np.bool_)
        moments = np.full(len(written), np.nan) if written.all() else self.moments.copy()
        if written.any():
            moments[written] = dates.from_numbers(self.numbers[written])
        self.check(moments, "date")
        times = np.full(self.height, np.nan)
        np.fmin.at(times, self.rows, moments[self.codes])
        return times

    def check(self, values: Floats, kind: str) -> None:
        """Tell of the values that could not be read. It is an error if none could."""
        unread = [
            self.texts[code][:40] for code in np.flatnonzero(np.isnan(values)) if self.texts[code]
        ]
        if unread and np.isnan(values).all():
            raise InputError(f"{self.place} holds text such as {unread[0]!r}, which is no {kind}.")
        if unread:
            count = feedback.counted(len(unread), "value")
            feedback.notice(
                f"{self.place}: {count} such as {unread[0]!r} taken as blank, being no {kind}."
            )

    def _read(self, reader: Callable[[list[str], Section], Sequence[Any]]) -> Floats:
        """Each file has its own decimal mark, and its own order of day and month."""
        by_section = collections.defaultdict(list)
        for code, (section, text) in enumerate(zip(self._section_of, self.texts, strict=True)):
            if text:
                by_section[section].append(code)
        values = np.full(len(self.texts), np.nan)
        for section, codes in by_section.items():
            name, separator = self._sections.get(section, ("", ""))
            place = Section(f"{name}, column {self._name!r}" if name else self.place, separator)
            read = reader([self.texts[code] for code in codes], place)
            values[codes] = [own if isinstance(own, float) else np.nan for own in read]
        return values
