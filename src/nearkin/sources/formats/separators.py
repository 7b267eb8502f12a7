"""Works out what separates the cells of a delimited file, and where its header is."""

from __future__ import annotations

import csv
import io
import itertools
import re
from typing import NamedTuple

from nearkin.errors import InputError
from nearkin.sources.columns import Reading
from nearkin.sources.formats.grids import filled, find_header, names_in

#: In a tie the first wins: text holds commas far more often than tabs.
_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 200
#: The separator of a file with one column: a character that text does not hold.
ONE_COLUMN = "\x1f"

csv.field_size_limit(2**31 - 1)  # the default refuses a cell of 128 kB


class Layout(NamedTuple):
    separator: str
    rows: list[list[str]]  #: the first ones
    header: int  #: its position among them
    #: Whether quotes after spaces open a cell, as in `1, "a, b"`.
    spaced: bool
    ending: str  #: of the first line, which rows are written back with
    #: The line of a stray quote, if one is known. It makes all quotes mere text.
    stray: int = 0

    @property
    def body(self) -> list[list[str]]:
        return [row for row in self.rows[self.header + 1 :] if filled(row)]

    @property
    def agreement(self) -> float:
        """The share of rows that have as many cells as the header."""
        width, body = len(self.rows[self.header]), self.body
        return sum(len(row) == width for row in body) / len(body) if body else 1


def find_layout(head: str, name: str, reading: Reading) -> Layout | None:
    """From a file's beginning. None if it is blank."""
    stated = re.match(r'"?sep=(.)"?[,;\t]*\r?\n', head)  # Excel's own hint
    separators = stated[1] if stated else _SEPARATORS
    layouts = [_layout(head, own, reading, bool(stated)) for own in separators]
    single = _layout(head, ONE_COLUMN, reading, bool(stated))
    tables = [own for own in layouts if own and len(own.rows[own.header]) > 1]
    if single is None or not tables:
        return single if any(layouts) else None

    def named(layout: Layout) -> int:
        return names_in(layout.rows[layout.header], reading.expected)

    best = max(tables, key=lambda own: (named(own), own.agreement, len(own.rows[own.header])))
    first = next(row for row in best.rows if filled(row))
    if len(first) > 1 or named(best) > named(single):
        return best

    # The first row is one cell: a title above a table, or the header of texts with commas.
    if named(single) or best.agreement < 1:
        return single
    if best.spaced:  # as in prose
        return single
    if best.separator != "," or not filled(best.rows[best.header - 1]):
        return best
    raise InputError(
        f"{name}: the first row, {first[0][:40]!r}, could be a title above a table or the header "
        "of one column whose cells hold commas. Name the text's column with --column."
    )


def _layout(head: str, separator: str, reading: Reading, stated: bool) -> Layout | None:
    spaced = separator != "\t" and _typed_with_spaces(head, separator)
    rows = _rows(head, separator, spaced)
    if stated and rows:
        rows[0] = []
    header = find_header(rows, reading)
    # A line break inside a cell need not be of the file's own kind.
    first = re.match(r'(?:"[^"]*+"|[^\r\n])*+\r\n', head)
    ending = "\r\n" if first else "\n"
    return None if header is None else Layout(separator, rows, header, spaced, ending)


def _rows(head: str, separator: str, spaced: bool) -> list[list[str]]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=spaced)
    return list(itertools.islice(reader, _SAMPLE_ROWS))


def _typed_with_spaces(head: str, separator: str) -> bool:
    """Whether every separator in the first row of several cells has a space after it."""
    header = next((line for line in io.StringIO(head) if separator in line), "")
    return 0 < header.count(separator) == header.count(f"{separator} ")
