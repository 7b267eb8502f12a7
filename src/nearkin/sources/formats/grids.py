"""Finds the header in the cells of a spreadsheet or a delimited file."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from nearkin.runtime import feedback
from nearkin.sources.columns import Reading
from nearkin.sources.tables import as_text, loosely

#: A header stands among this many first rows that are not blank.
_HEADER_ROWS = 30
_TITLE_ROWS = 5

Grid = Sequence[Sequence[Any]]


def filled(row: Sequence[Any]) -> int:
    return sum(1 for cell in row if cell != "" and as_text(cell).strip())


def is_blank(row: Sequence[Any]) -> bool:
    return not any(cell != "" and as_text(cell).strip() for cell in row)


def names_in(row: Sequence[Any], names: frozenset[str]) -> int:
    return len(
        names.intersection(
            loosely(cell) for cell in row if isinstance(cell, str) and len(cell) < 200
        )
    )


def find_header(rows: Grid, reading: Reading) -> int | None:
    """The header's position, or None if all is blank. Rows above it are a title and notes."""
    top = list(itertools.islice((i for i, row in enumerate(rows) if filled(row)), _HEADER_ROWS))
    if not top:
        return None
    sizes = [filled(rows[i]) for i in top]
    hits = [names_in(rows[i], reading.expected) for i in top]
    best = hits.index(max(hits))
    # A cell of data may say "text" too, so the rows above must not look like the table's own.
    if hits[best] and (
        best == 0
        or hits[best] > 1
        or names_in(rows[top[best]], reading.asked)
        or max(sizes[:best]) < sizes[best]
        or (best <= _TITLE_ROWS and top[best] - 1 not in top and top[best - 1] - top[0] == best - 1)
    ):
        return top[best]
    for i, size in zip(top, sizes, strict=True):
        # pandas leaves the heading of its index empty.
        unnamed_index = len(rows[i]) > 1 and rows[i][0] == "" and size == len(rows[i]) - 1
        if 2 * (size + unnamed_index) > max(sizes):
            return i
    raise AssertionError("the fullest row always qualifies")


def note_title(name: str, rows: Grid, header: int) -> None:
    if title := next((row for row in rows[:header] if filled(row)), None):
        words = " ".join(map(as_text, title)).strip()[:50]
        feedback.notice(
            f"{name}: taking row {header + 1} as the header, under the title {words!r}."
        )
